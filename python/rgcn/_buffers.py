"""Host arrays as the simulator's buffers. Arrays that overlap share one buffer, as they share memory on a GPU."""

import ctypes
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

# The widest access of a GPU, and what host allocators guarantee.
_ALIGNMENT = 16

_updating = threading.Lock()


@dataclass(frozen=True)
class _Array:
    position: int
    address: int
    data: memoryview

    @property
    def end(self) -> int:
        return self.address + len(self.data)


class Copy:
    """A copy of the host memory that a run of overlapping arrays covers. They come in order of address."""

    def __init__(self, arrays: list[_Array]) -> None:
        start = self.host_address = arrays[0].address
        # Where the kernel's argument at each position points.
        self.offsets = {array.position: array.address - start for array in arrays}
        # Aligning the best-aligned array leaves each of the others at least as aligned as on the host.
        self.aligned_offset = max(arrays, key=lambda array: _alignment(array.address)).address - start
        self._pieces = list(_disjoint_pieces(arrays))
        self.contents = b"".join(self._pieces)

    def changes(self, contents: bytes) -> Iterator[tuple[memoryview, bytes, bytes]]:
        """The host memory in which `contents` differ from the copy, with its old and its new bytes."""
        if contents == self.contents:
            return
        start = 0
        for piece in self._pieces:
            old, new = self.contents[start : start + len(piece)], contents[start : start + len(piece)]
            if new != old:
                yield piece, old, new
            start += len(piece)


def share(views: Mapping[int, memoryview]) -> list[Copy]:
    """The buffers for contiguous arrays, by their arguments' positions. The first argument's comes first."""
    arrays = [
        _Array(position, address_of(view), view.cast("B") if view.nbytes else memoryview(b""))
        for position, view in views.items()
    ]
    runs: list[list[_Array]] = []
    end = 0
    for array in sorted(arrays, key=lambda array: (array.address, -array.end)):
        if not runs or array.address >= end and array.address != runs[-1][0].address:
            runs.append([])
        runs[-1].append(array)
        end = max(end, array.end)
    return sorted(map(Copy, runs), key=lambda buffer: min(buffer.offsets))


def update(memory: memoryview, old: bytes, new: bytes) -> None:
    """Stores the bytes that changed. Another thread, or another mapping of a file, may have changed the rest."""
    with _updating:
        current = memory.tobytes()
        if current != old:
            new = bytes(c if n == o else n for c, o, n in zip(current, old, new, strict=True))
        memory[:] = new


def _disjoint_pieces(arrays: list[_Array]) -> Iterator[memoryview]:
    """The memory between each two bounds of the arrays, writable if any of them can write it."""
    for start, end in pairwise(sorted({bound for array in arrays for bound in (array.address, array.end)})):
        covering = (array for array in arrays if array.address <= start < array.end)
        array = min(covering, key=lambda array: array.data.readonly)
        yield array.data[start - array.address : end - array.address]


def _alignment(address: int) -> int:
    return min(address & -address, _ALIGNMENT)


class _PyBuffer(ctypes.Structure):
    """CPython's `Py_buffer`, which has room to spare here."""

    _fields_ = (("address", ctypes.c_size_t), ("rest", ctypes.c_uint64 * 10))


def address_of(view: memoryview) -> int:
    # `ctypes.from_buffer` refuses read-only memory, and Python 3.10's stable ABI has no buffers for Rust to use.
    exported = _PyBuffer()
    ctypes.pythonapi.PyObject_GetBuffer(ctypes.py_object(view), ctypes.byref(exported), 0)
    address: int = exported.address
    ctypes.pythonapi.PyBuffer_Release(ctypes.byref(exported))
    return address
