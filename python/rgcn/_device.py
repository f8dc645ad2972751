"""Memory on the simulator that lasts between launches."""

import weakref
from typing import Any

from . import _native


class Device:
    """The memory of one simulated GPU. Simulators that are given the same device share its buffers."""

    def __init__(self) -> None:
        self._memory = _native.Memory()

    def alloc(self, contents: Any, *, name: str | None = None) -> "Buffer":
        """A new buffer with a copy of an array, or with this many zero bytes. Reports call it by its `name`.

        It is freed when neither it nor a slice of it is referred to.
        """
        data = bytes(contents) if isinstance(contents, int) else memoryview(contents).tobytes()
        buffer = Buffer(self, self._memory.alloc(data, 0, name, None), len(data))
        weakref.finalize(buffer, self._memory.free, buffer.address)
        return buffer

    def pipe(self, packet_bytes: int, packets: int) -> "Buffer":
        """An empty OpenCL pipe, for one kernel to write and another to read."""
        return self.alloc(_native.pipe(packet_bytes, packets))


class Buffer:
    """Bytes on a device, from `Device.alloc`. As an argument it is a pointer, and a slice is a view."""

    def __init__(self, device: Device, address: int, size: int) -> None:
        self.device = device
        self.address = address
        self._size = size
        self._whole: Buffer | None = None

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, part: slice) -> "Buffer":
        if not isinstance(part, slice) or part.step not in (None, 1):
            raise TypeError("a buffer takes only a slice of adjacent bytes")
        span = range(self._size)[part]
        view = Buffer(self.device, self.address + span.start, len(span))
        view._whole = self
        return view

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a buffer cannot be copied or pickled; use `read`")

    def read(self) -> bytes:
        """A copy of the contents."""
        return self.device._memory.read(self.address, self._size)

    def write(self, contents: Any) -> None:
        """Replaces the first bytes with those of an array."""
        data = memoryview(contents).tobytes()
        if len(data) > self._size:
            raise ValueError(f"{len(data)} bytes do not fit a buffer of {self._size}")
        self.device._memory.write(self.address, data)
