"""One launch of a Triton kernel on the simulator."""

import struct
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from triton.backends.driver import decompose_descriptor, expand_signature

import rgcn
from rgcn import _buffers, _native
from rgcn._simulator import Finding, Settings, pointer, write_back

from ._arrays import Allocation, live_tensors, locate
from ._source import quote

_FLOAT_FORMATS = {"fp16": "<e", "f16": "<e", "fp32": "<f", "f32": "<f", "fp64": "<d", "f64": "<d"}


@dataclass(frozen=True)
class Parameter:
    """One argument of the machine code, with Triton's name for its type."""

    name: str
    type: str
    value: Any


def flatten(name: str, type: Any, value: Any) -> Iterator[Parameter]:
    """What an argument of the Python function comes to."""
    if isinstance(type, tuple):
        for index, part in enumerate(zip(type, value, strict=True)):
            yield from flatten(f"{name}[{index}]", *part)
    elif type.startswith("tensordesc"):
        for part in zip(
            expand_signature([type], None, "tensordesc"), decompose_descriptor(value), strict=True
        ):
            yield Parameter(name, *part)
    elif type != "constexpr":
        yield Parameter(name, type, value)


def _number(parameter: Parameter, size: int) -> bytes:
    if parameter.type == "bf16":
        return struct.pack("<f", parameter.value)[2:]
    if parameter.type not in _FLOAT_FORMATS:
        return (int(parameter.value or 0) % (1 << 8 * size)).to_bytes(size, "little")
    try:
        return struct.pack(_FLOAT_FORMATS[parameter.type], parameter.value)
    except OverflowError:
        return struct.pack(_FLOAT_FORMATS[parameter.type], parameter.value * float("inf"))


@dataclass(frozen=True)
class Kernel:
    simulator: _native.Simulator
    name: str

    def launch(self, parameters: list[Parameter], settings: Settings, allow_races: bool) -> int:
        """Runs the kernel, updates its arrays, and returns the estimated cycles."""
        # Each array normally lies alone in the address space, so that no stray access can land in another. If the
        # kernel follows an address that it got as a number, it runs again with the host's addresses.
        reached: list[Allocation] = []
        tensors = None
        while True:
            attempt = _Attempt(self, parameters, reached, settings)
            if attempt.stop is None or (address := attempt.stop.outside) is None:
                break
            tensors = live_tensors() if tensors is None else tensors
            found = next((it for it in tensors if it.start <= address < it.start + it.size), None)
            if found is None or any(found is it for it in reached):
                break
            reached.append(found)

        sys.stdout.write(attempt.printed)
        races = (finding for finding in attempt.findings if finding.is_race and not allow_races)
        if (stop := attempt.stop or next(races, None)) is not None:
            failed = next(
                (f"{line}\n" for line in attempt.printed.splitlines() if "assertion failed" in line), ""
            )
            raise stop._replace(text=failed + _describe(stop)).error()
        write_back(self.name, attempt.memory, attempt.copies, attempt.addresses)
        for finding in attempt.findings:
            warnings.warn(_describe(finding), rgcn.SimulatorWarning, stacklevel=1)
        return attempt.cycles


def _describe(finding: Finding) -> str:
    line = f"\n  from {finding.origin}"
    return finding.text.replace(line, line + quote(finding.origin))


class _Attempt:
    """A run on copies of the arrays, and of the tensors that the kernel has been seen to reach."""

    def __init__(
        self, kernel: Kernel, parameters: list[Parameter], reached: list[Allocation], settings: Settings
    ) -> None:
        arrays = {
            at: locate(parameter.value)
            for at, parameter in enumerate(parameters)
            if parameter.type.startswith("*") and not isinstance(parameter.value, int | None)
        }
        allocations = {at: allocation for at, (_, allocation) in arrays.items()}
        allocations |= enumerate(reached, len(parameters))
        self.memory = _native.Memory()
        self.copies = _buffers.share({at: it.view() for at, it in allocations.items() if it.size})
        self.addresses = []
        moved: dict[int, int] = {}
        for copy in self.copies:
            names = [f"`{parameters[at].name}`" for at in sorted(copy.offsets) if at in arrays]
            name, start = " and ".join(dict.fromkeys(names)) or "a tensor", copy.host_address
            # Triton relies on the alignment that it saw.
            address = self.memory.alloc(copy.contents, -start % 16, name, start if reached else None)
            self.memory.pad(address)
            self.addresses.append(address)
            moved |= dict.fromkeys(copy.offsets, address - start)

        sizes = dict(kernel.simulator.kernels)[kernel.name]
        packed: list[bytes | tuple[int]] = [
            pointer(arrays[at][0] + moved[at] if at in moved else 0)
            if at in arrays
            else _number(parameter, size)
            for at, (parameter, size) in enumerate(zip(parameters, sizes, strict=True))
        ]
        self.printed, stop, findings, (_, _, self.cycles) = kernel.simulator.run(
            self.memory, kernel.name, packed, vars(settings)
        )
        self.stop = None if stop is None else Finding(*stop)
        self.findings = [Finding(*finding) for finding in findings]
