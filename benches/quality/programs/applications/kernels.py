"""A kernel with its launch, and the arguments of `rgcn run` that describe the launch."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

# Buffers repeat a pattern of this length. It is prime, so that no two rows of a tile are alike.
PERIOD = 251

# As the last of a work-group's dimensions: whatever brings it to the kernel's launch bound.
TO_THE_BOUND = 0


@dataclass(frozen=True)
class Buffer:
    element: str
    count: int
    pattern: Sequence[float] = (0,)

    def __str__(self) -> str:
        return f"{self.element}x{self.count}={commas(self.pattern[: self.count])}"


# A plain `int` is an i32, a `float` an f32, and a `str` is in the syntax of `rgcn run`.
Argument = Buffer | int | float | str
NULL = "null"


@dataclass(frozen=True)
class Kernel:
    name: str
    # The C++ expression for the `__global__` function.
    function: str
    groups: Sequence[int]
    group_size: Sequence[int]
    arguments: Sequence[Argument]
    dynamic_lds: int = 0

    def run_arguments(self, launch_bound: int) -> list[str]:
        size = [launch_bound // self.group_size[0] if n == TO_THE_BOUND else n for n in self.group_size]
        options = ["--groups", commas(self.groups), "--group-size", commas(size)]
        return [*options, "--dynamic-lds", str(self.dynamic_lds), *map(spelled, self.arguments)]


@dataclass(frozen=True)
class Unit:
    """One run of clang."""

    source: str
    kernels: Sequence[Kernel]
    flags: Sequence[str] = field(default_factory=list)


def commas(values: Iterable[float]) -> str:
    return ",".join(map(str, values))


def spelled(argument: Argument) -> str:
    if isinstance(argument, int):
        return f"i32={argument}"
    return f"f32={argument}" if isinstance(argument, float) else str(argument)


def i64(*values: int) -> list[str]:
    return [f"i64={value}" for value in values]


def integers(element: str, count: int, low: int, high: int, seed: int = 0) -> Buffer:
    """From `low` to `high`, both included."""
    draw = random.Random(f"{element} {count} {seed}")
    return Buffer(element, count, [draw.randint(low, high) for _ in range(PERIOD)])


def floats(element: str, count: int, low: float = -1, high: float = 1, seed: int = 0) -> Buffer:
    """Multiples of 1/32, which every float type holds exactly."""
    steps = integers(element, count, round(32 * low), round(32 * high), seed)
    return Buffer(element, count, [step / 32 for step in steps.pattern])


def small_halves(count: int, seed: int = 0) -> Buffer:
    """Quantised blocks of any layout: each 16 bits are also an f16 from 1/256 to 1/8, and so a fit scale."""
    return integers("u16", count, 0x1C00, 0x2FFF, seed)
