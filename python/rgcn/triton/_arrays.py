"""PyTorch's tensors and NumPy's arrays as pointers into the host's memory."""

import ctypes
import functools
import gc
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from triton.runtime import Autotuner, JITFunction, TensorWrapper


@dataclass(frozen=True)
class Allocation:
    """The memory that an array is a view of. A kernel may reach all of it, as on a GPU."""

    start: int
    size: int
    is_writable: bool
    #: Keeps the memory alive.
    owner: Any

    def view(self) -> memoryview:
        view = memoryview((ctypes.c_ubyte * self.size).from_address(self.start))
        return view if self.is_writable else view.toreadonly()


def locate(array: Any) -> tuple[int, Allocation]:
    """The address of an array's first element, and its allocation."""
    if isinstance(array, TensorWrapper):
        array = array.base
    if isinstance(array, np.ndarray):
        if not array.dtype.isnative:
            raise ValueError("an array must be little-endian")
        whole = array
        while isinstance(whole.base, np.ndarray):
            whole = whole.base
        start, end = np.lib.array_utils.byte_bounds(whole)
        return array.ctypes.data, Allocation(start, end - start, array.flags.writeable, whole)
    if not hasattr(array, "untyped_storage"):
        raise TypeError(f"a pointer must be a PyTorch tensor or a NumPy array, not {type(array).__name__}")
    if array.device.type != "cpu":
        raise ValueError(f"the simulator takes tensors on the CPU, not on {array.device}")
    storage = array.untyped_storage()
    return array.data_ptr(), Allocation(storage.data_ptr(), storage.nbytes(), True, storage)


def live_tensors() -> list[Allocation]:
    """The allocations of all of PyTorch's plain CPU tensors."""
    if (torch := sys.modules.get("torch")) is None:
        return []
    tensors = (item for item in gc.get_objects() if type(item) in (torch.Tensor, torch.nn.Parameter))
    return [locate(it)[1] for it in tensors if it.is_cpu and it.layout == torch.strided]


class _Array(np.ndarray[Any, Any]):
    """An array with what Triton asks of a tensor."""

    def data_ptr(self) -> int:
        return self.ctypes.data

    def ptr_range(self) -> int:
        # Up to 2 GiB, Triton takes offsets to be unsigned numbers of 32 bits.
        return sys.maxsize if min(self.strides, default=0) < 0 else locate(self)[1].size

    def zero_(self) -> None:
        self.fill(0)

    def clone(self) -> "_Array":
        return self.copy()

    def copy_(self, other: "_Array") -> None:
        self[...] = other


def _adapt(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.view(_Array)
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, tuple):
        items = [_adapt(item) for item in value]
        return getattr(value, "_make", tuple)(items)
    return value


@functools.cache
def accept_numpy() -> None:
    """Lets launches take NumPy's arrays and scalars, which Triton refuses before a driver sees them."""

    def adapting(run: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(run)
        def adapted(self: Any, /, *arguments: Any, **named: Any) -> Any:
            return run(
                self, *map(_adapt, arguments), **{name: _adapt(value) for name, value in named.items()}
            )

        return adapted

    for kind in (JITFunction, Autotuner):
        kind.run = adapting(kind.run)
