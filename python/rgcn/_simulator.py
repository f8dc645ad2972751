"""Running kernels on the strict simulator."""

import struct
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from . import _buffers, _native
from ._compiler import CodeObject

_FLOAT_FORMATS = {2: "<e", 4: "<f", 8: "<d"}


class SimulatorError(Exception):
    """A kernel broke one of the simulator's rules. The message names the instruction and the lane."""


@dataclass(frozen=True)
class Local:
    """An argument that points to this many bytes of LDS."""

    size: int


@dataclass(frozen=True, kw_only=True)
class Statistics:
    """What a launch did. An instruction counts once for each wave.

    The cycles are an estimate that only compares code. They are 0 unless the launch asks for `stats`.
    """

    waves: int
    instructions: int
    cycles: int


class Simulator:
    """A code object from any compiler, loaded on the simulator. It releases the GIL while it runs."""

    def __init__(self, code: CodeObject | bytes) -> None:
        self._native = _native.Simulator(bytes(code))
        self._argument_sizes = dict(self._native.kernels)

    def run(
        self,
        *arguments: Any,
        kernel: str | None = None,
        groups: int | Sequence[int] = 1,
        group_size: int | Sequence[int] | None = None,
        dynamic_lds: int = 0,
        dynamic_stack: int = 16384,
        allow_undefined_stores: bool = False,
        perturb: bool = False,
        seed: int = 0,
        step_limit: int = 1_000_000_000,
        stats: bool = False,
    ) -> Statistics:
        """Launches a kernel, by default the only one, and updates its buffers in place.

        An argument is a contiguous array, such as NumPy's, for a buffer; an int, a float or a NumPy scalar for
        a number; bytes for a vector or structure; `Local` for a pointer to LDS; or None for a null pointer.
        Arrays that overlap share their memory. The work-group is by default the one that the kernel requires,
        or else one wave. What the kernel prints goes to `sys.stdout`.
        """
        if kernel is None and len(self._argument_sizes) == 1:
            (kernel,) = self._argument_sizes
        if kernel is None or kernel not in self._argument_sizes:
            raise ValueError(f"`kernel` must name one of: {', '.join(self._argument_sizes)}")
        sizes = self._argument_sizes[kernel]
        if len(arguments) != len(sizes):
            raise ValueError(f"`{kernel}` takes {len(sizes)} arguments, not {len(arguments)}")

        values = [_pack(argument, size) for argument, size in zip(arguments, sizes, strict=True)]
        buffers = _buffers.share(
            {at: value for at, value in enumerate(values) if isinstance(value, memoryview)}
        )
        pointers = {
            at: (index, offset)
            for index, buffer in enumerate(buffers)
            for at, offset in buffer.offsets.items()
        }
        packed = [pointers[at] if isinstance(value, memoryview) else value for at, value in enumerate(values)]
        settings = {
            "groups": _three(groups),
            "group_size": None if group_size is None else _three(group_size),
            "dynamic_lds": dynamic_lds,
            "dynamic_stack": dynamic_stack,
            "allow_undefined_stores": allow_undefined_stores,
            "perturb": perturb,
            "seed": seed,
            "step_limit": step_limit,
            "estimate_cycles": stats,
        }
        before = [(buffer.contents, buffer.aligned_offset) for buffer in buffers]
        printed, report, after, (waves, instructions, cycles) = self._native.run(
            kernel, packed, before, settings
        )
        if printed:
            sys.stdout.write(printed)
        if report is not None:
            raise SimulatorError(report)
        changes = [
            change for buffer, new in zip(buffers, after, strict=True) for change in buffer.changes(new)
        ]
        if any(memory.readonly for memory, _, _ in changes):
            raise ValueError(f"`{kernel}` wrote to a read-only array")
        for change in changes:
            _buffers.update(*change)
        return Statistics(waves=waves, instructions=instructions, cycles=cycles)


def _three(sizes: int | Sequence[int]) -> list[int]:
    given = list(sizes) if isinstance(sizes, Sequence) else [sizes]
    if not 1 <= len(given) <= 3 or min(given) < 1:
        raise ValueError(f"expected one to three positive sizes, not {sizes}")
    return given + [1] * (3 - len(given))


def _pack(argument: Any, size: int) -> memoryview | bytes | tuple[int]:
    """An array's memory, or any other argument as the native module takes it."""
    if argument is None:
        return bytes(size)
    if isinstance(argument, Local):
        return (argument.size,)
    if isinstance(argument, bytes):
        return argument
    if isinstance(argument, int):
        if not -(1 << 8 * size - 1) <= argument < 1 << 8 * size:
            raise ValueError(f"{argument} does not fit an argument of {size} bytes")
        return argument.to_bytes(size, "little", signed=argument < 0)
    if type(argument) is float:
        if size not in _FLOAT_FORMATS:
            raise ValueError(f"an argument of {size} bytes cannot be a float")
        return struct.pack(_FLOAT_FORMATS[size], argument)
    view = memoryview(argument)
    if view.ndim == 0 and view.readonly:
        return view.tobytes()
    if not view.c_contiguous:
        raise ValueError("an array must be contiguous, in row-major order")
    return view
