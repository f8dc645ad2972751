"""The launches of probes.hip."""

import re
from pathlib import Path

from kernels import Buffer, Kernel, Unit, floats, integers

INPUTS = {
    "float": floats("f32", 16384),
    "int": integers("i32", 16384, 0, 9999),
    "uint64_t": integers("u64", 16384, 0, 2**64 - 1),
}


def units(sources: Path, wave: int) -> list[Unit]:
    source = (sources / "probes.hip").read_text()
    kernels = [
        Kernel(name, name, [1], [128], [Buffer(INPUTS[element].element, 2048), INPUTS[element], 37])
        for name, element in re.findall(r"^(?:PROBE\(|__global__ .* void )(\w+)(?:, |\()(\w+)", source, re.M)
    ]
    return [Unit(source, kernels)]
