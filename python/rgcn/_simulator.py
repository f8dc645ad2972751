"""Running kernels on the strict simulator."""

import struct
import sys
import threading
import warnings
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, NamedTuple

from . import _buffers, _native
from ._compiler import CodeObject
from ._device import Buffer, Device
from ._images import Image, PlacedImage, Sampler

_FLOAT_FORMATS = {2: "<e", 4: "<f", 8: "<d"}


class SimulatorError(Exception):
    """A kernel broke one of the simulator's rules. The message names the instruction and the lane."""

    #: The instruction's place in the program, as "file:line:column", if the code object has line tables.
    origin: str | None = None


class SimulatorWarning(UserWarning):
    """A race, a barrier that only some waves reach, or a hazard that LLVM's code has too."""


class Finding(NamedTuple):
    """One of the simulator's reports."""

    text: str
    origin: str | None
    is_race: bool
    #: The address of an access outside global memory.
    outside: int | None

    def error(self) -> SimulatorError:
        error = SimulatorError(self.text)
        error.origin = self.origin
        return error


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A launch, as the native module takes it."""

    groups: Sequence[int] = (1, 1, 1)
    group_size: Sequence[int] | None = None
    dynamic_lds: int = 0
    dynamic_stack: int = 16384
    allow_undefined_stores: bool = False
    perturb: bool = False
    seed: int = 0
    step_limit: int = 1_000_000_000
    estimate_cycles: bool = False
    find_global_races: bool = False
    replicates_loads: bool = False
    threads: int = 0
    begins: bool = True
    ends: bool = True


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
    """A code object from any compiler, loaded on the simulator. It releases the GIL while it runs.

    With no `device`, each launch starts anew. With one, launches take its buffers, and the code object's variables
    last from the first launch until `unload`.
    """

    def __init__(self, code: CodeObject | bytes, *, device: Device | None = None) -> None:
        self._native = _native.Simulator(bytes(code))
        self._argument_sizes = dict(self._native.kernels)
        self._device = device
        self._has_begun = False
        self._running = threading.Lock()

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
        global_races: bool = False,
        threads: int | None = None,
    ) -> Statistics:
        """Launches a kernel, by default the only one, and updates its buffers in place.

        An argument is a contiguous array, such as NumPy's, or a `Buffer` for a pointer; an int, a float or a
        NumPy scalar for a number; bytes for a vector or structure; `Local` for a pointer to LDS; an `Image` or
        a `Sampler`; or None for a null pointer. Arrays that overlap share their memory. The work-group is by
        default the one that the kernel requires, or else one wave. What the kernel prints goes to `sys.stdout`.
        """
        if kernel is None and len(self._argument_sizes) == 1:
            (kernel,) = self._argument_sizes
        if kernel is None or kernel not in self._argument_sizes:
            raise ValueError(f"`kernel` must name one of: {', '.join(self._argument_sizes)}")
        sizes = self._argument_sizes[kernel]
        if len(arguments) != len(sizes):
            raise ValueError(f"`{kernel}` takes {len(sizes)} arguments, not {len(arguments)}")

        if any(isinstance(each, Buffer) and each.device is not self._device for each in arguments):
            raise ValueError("a buffer belongs to a device that this simulator was not given")
        if threads is not None and threads < 1:
            raise ValueError("`threads` must be at least 1")

        values = [_pack(argument, size) for argument, size in zip(arguments, sizes, strict=True)]
        copies = _buffers.share(
            {at: value for at, value in enumerate(values) if isinstance(value, memoryview)}
        )
        memory = (self._device or Device())._memory
        with self._running, ExitStack() as allocated:
            addresses = []
            pointers: dict[int, bytes] = {}
            for copy in copies:
                addresses.append(memory.alloc(copy.contents, copy.aligned_offset, None, None))
                allocated.callback(memory.free, addresses[-1])
                pointers |= {at: pointer(addresses[-1] + offset) for at, offset in copy.offsets.items()}
            images: dict[Image, PlacedImage] = {}
            for at, image in enumerate(arguments):
                if isinstance(image, Image):
                    if image not in images:
                        images[image] = PlacedImage(image, self._native, memory)
                        allocated.callback(images[image].native.free)
                    values[at] = pointer(images[image].native.address)
            packed = [
                pointers[at] if isinstance(value, memoryview) else value for at, value in enumerate(values)
            ]
            settings = Settings(
                groups=_three(groups),
                group_size=None if group_size is None else _three(group_size),
                dynamic_lds=dynamic_lds,
                dynamic_stack=dynamic_stack,
                allow_undefined_stores=allow_undefined_stores,
                perturb=perturb,
                seed=seed,
                step_limit=step_limit,
                estimate_cycles=stats,
                find_global_races=global_races,
                threads=threads or 0,
                begins=not self._has_begun,
                ends=self._device is None,
            )
            statistics, findings = self._launch(memory, kernel, packed, settings)
            write_back(kernel, memory, copies, addresses, images.values())
        for finding in findings:
            warnings.warn(finding.text, SimulatorWarning, stacklevel=2)
        return statistics

    def unload(self) -> None:
        """Runs the destructors that a device has put off. The next launch starts anew."""
        with self._running:
            if self._device is not None and self._has_begun:
                self._launch(self._device._memory, None, [], Settings(begins=False))

    def _launch(
        self,
        memory: _native.Memory,
        kernel: str | None,
        arguments: list[bytes | tuple[int]],
        settings: Settings,
    ) -> tuple[Statistics, list[Finding]]:
        printed, stop, findings, counts = self._native.run(memory, kernel, arguments, vars(settings))
        self._has_begun = not settings.ends
        if printed:
            sys.stdout.write(printed)
        if stop is not None:
            raise Finding(*stop).error()
        waves, instructions, cycles = counts
        return Statistics(waves=waves, instructions=instructions, cycles=cycles), [
            Finding(*it) for it in findings
        ]


def pointer(address: int) -> bytes:
    return address.to_bytes(8, "little")


def write_back(
    kernel: str,
    memory: _native.Memory,
    copies: list[_buffers.Copy],
    addresses: list[int],
    images: Iterable[PlacedImage] = (),
) -> None:
    """Brings a launch's changes to the host's arrays: all of them, or none."""
    changes = [
        change
        for copy, address in zip(copies, addresses, strict=True)
        for change in copy.changes(memory.read(address, len(copy.contents)))
    ]
    changes += [change for image in images for change in image.changes()]
    if any(host.readonly for host, _, _ in changes):
        raise ValueError(f"`{kernel}` wrote to a read-only array")
    for change in changes:
        _buffers.update(*change)


def _three(sizes: int | Sequence[int]) -> list[int]:
    given = list(sizes) if isinstance(sizes, Sequence) else [sizes]
    if not 1 <= len(given) <= 3 or min(given) < 1:
        raise ValueError(f"expected one to three positive sizes, not {sizes}")
    return given + [1] * (3 - len(given))


def _pack(argument: Any, size: int) -> memoryview | bytes | tuple[int]:
    """An array's memory, or any other argument as the native module takes it."""
    if argument is None or isinstance(argument, Image):
        return bytes(size)
    if isinstance(argument, Sampler):
        return memoryview(_native.sampler(argument._fields()))
    if isinstance(argument, Buffer):
        return pointer(argument.address)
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
