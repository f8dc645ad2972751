"""Turns HIP source into one module for each kernel, before and after LLVM's optimiser, and LLVM's code."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from kernels import Kernel, Unit

TIMEOUT_SECONDS = 600
MARKER = "rgcn_wanted_"


class ToolError(Exception):
    pass


def run(*command: str | Path, stdin: bytes = b"") -> bytes:
    done = subprocess.run(command, input=stdin, capture_output=True, timeout=TIMEOUT_SECONDS)
    if done.returncode:
        raise ToolError(f"{command[0]}: {done.stderr.decode()}")
    return done.stdout


def front_end(unit: Unit, target: str, device_libraries: Path) -> str:
    """A variable points to each kernel. That instantiates it, and tells its mangled name."""
    markers = "".join(
        f'extern "C" {{ __attribute__((device)) auto {MARKER}{kernel.name} = &{kernel.function}; }}\n'
        for kernel in unit.kernels
    )
    command = ["clang-22", "-x", "hip", "-std=c++17", "-w", "--cuda-device-only", "-nogpuinc"]
    command += [f"--offload-arch={target}", f"--rocm-device-lib-path={device_libraries}", *unit.flags]
    command += ["-O3", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm", "-", "-o", "-"]
    return run(*command, stdin=f"{unit.source}\n{markers}".encode()).decode()


def raw_modules(unit: Unit, target: str, device_libraries: Path) -> Iterator[tuple[Kernel, str]]:
    """Each kernel of the unit, with only what it reaches."""
    module = front_end(unit, target, device_libraries)
    symbols = dict(re.findall(rf"^@{MARKER}(\w+) = .*? ptr @([\w.]+)", module, re.M))
    # These would keep every variable and every kernel alive.
    module = re.sub(rf"^@({MARKER}\w+|llvm\.(compiler\.)?used) = .*", "", module, flags=re.M)
    bitcode = run("llvm-as-22", stdin=module.encode())
    for kernel in unit.kernels:
        root = f"-internalize-public-api-list={symbols[kernel.name]}"
        yield kernel, run("opt-22", "-S", "-passes=internalize,globaldce", root, stdin=bitcode).decode()


def write_forms(stem: Path, raw: str, target: str) -> None:
    optimized = run("opt-22", "-S", "-O3", stdin=raw.encode())
    relocatable = stem.with_suffix(".o")
    run("llc-22", "-O3", f"-mcpu={target}", "-filetype=obj", "-o", relocatable, stdin=optimized)
    run("ld.lld-22", "-shared", "--no-undefined", relocatable, "-o", stem.with_suffix(".hsaco"))
    relocatable.unlink()
    stem.with_suffix(".ll").write_bytes(optimized)
    stem.with_suffix(".raw.ll").write_text(raw)


def launch_bound(module: str) -> int:
    return int(re.findall(r'"amdgpu-flat-work-group-size"="\d+,(\d+)"', module)[0])


def wrappers() -> str:
    """The folder of clang's headers that make the C++ library's work on the device."""
    return run("clang-22", "-print-resource-dir").decode().strip() + "/include/cuda_wrappers"
