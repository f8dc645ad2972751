"""Writes kernels of real applications as folders SET/GFX that `compare-code` reads.

Each kernel gets NAME.raw.ll from before LLVM's optimiser, NAME.ll from after it, LLVM's NAME.hsaco, and an
entry in launch.json. It gets the entry only if LLVM's code runs on the simulator and changes a buffer.
"""

import argparse
import json
import math
import re
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import corpus
import llama
import probes
import rocprim
import toolchain
from kernels import Buffer, Kernel, Unit
from toolchain import ToolError

WAVE_SIZES = {"gfx942": 64, "gfx1100": 32}


def check_launch(rgcn: Path, code_object: Path, kernel: Kernel, arguments: list[str]) -> None:
    output = toolchain.run(rgcn, "run", code_object, *arguments).decode()
    changed = False
    for position, text in re.findall(r"^(\d+): (.*)", output, re.M):
        buffer = kernel.arguments[int(position)]
        assert isinstance(buffer, Buffer)
        if "?" in text or not all(math.isfinite(float(word)) for word in text.split()):
            raise ToolError(f"argument {position} ends with a value that is undefined or not finite")
        # The simulator prints the shortest decimal that identifies a float of its type.
        slack = 1e-2 if "f" in buffer.element else 0
        changed |= not all(
            math.isclose(float(word), buffer.pattern[index % len(buffer.pattern)], rel_tol=slack)
            for index, word in enumerate(text.split())
        )
    if not changed:
        raise ToolError("the launch changes no buffer")


def write_unit(unit: Unit, folder: Path, options: argparse.Namespace) -> int:
    """Returns the number of kernels whose launch is not valid."""
    folder.mkdir(parents=True, exist_ok=True)
    if not options.launches_only:
        for kernel, raw in toolchain.raw_modules(unit, folder.name, options.device_libs):
            toolchain.write_forms(folder / kernel.name, raw, folder.name)
    index = folder / "launch.json"
    entries = json.loads(index.read_text()) if index.exists() else {}
    failures = 0
    for kernel in unit.kernels:
        stem = folder / kernel.name
        arguments = kernel.run_arguments(toolchain.launch_bound(stem.with_suffix(".raw.ll").read_text()))
        try:
            check_launch(options.rgcn, stem.with_suffix(".hsaco"), kernel, arguments)
            entries[kernel.name] = {"compile": [], "run": arguments}
        except ToolError as error:
            print(f"{stem}: {error}".strip(), file=sys.stderr)
            entries.pop(kernel.name, None)
            failures += 1
    index.write_text(json.dumps(entries, sort_keys=True))
    return failures


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rgcn", type=Path, required=True, help="the command that checks the launches")
    parser.add_argument("--device-libs", type=Path, required=True, help="the folder of ROCm's ocml.bc")
    parser.add_argument("--hip", type=Path, required=True, help="the folder that holds hip/hip_fp16.h")
    parser.add_argument("--llama", type=Path, help="llama.cpp's source tree")
    parser.add_argument("--rocprim", type=Path, help="the folder that holds rocprim/rocprim.hpp")
    parser.add_argument("--corpus", type=Path, help="the sources of the outside inputs' HIP kernels")
    parser.add_argument("--match", default="", help="only where this expression occurs in SET/GFX/NAME")
    parser.add_argument("--launches-only", action="store_true", help="keep the folder's modules and code")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    # What clang adds when it finds ROCm installed.
    hip = ["-isystem", str(options.hip), "-include", "__clang_hip_runtime_wrapper.h", "-DNDEBUG"]
    hip += ["-D__HIP_PLATFORM_AMD__", "-Xclang", "-internal-isystem", "-Xclang", toolchain.wrappers()]
    sets: dict[str, tuple[Callable[[Path, int], list[Unit]], Path | None]] = {
        "probes": (probes.units, Path(__file__).parent),
        "hip": (corpus.units, options.corpus),
        "rocprim": (rocprim.units, options.rocprim),
        "llama": (llama.units, options.llama),
    }
    failures = 0
    for name, (units, sources) in sets.items():
        for target, wave in WAVE_SIZES.items():
            for unit in units(sources, wave) if sources else []:
                wanted = [k for k in unit.kernels if re.search(options.match, f"{name}/{target}/{k.name}")]
                # clang has dropped this macro, which HIP 6 and rocPRIM 5 need.
                flags = [*unit.flags, *hip, f"-D__AMDGCN_WAVEFRONT_SIZE={wave}"]
                # The corpus has a header of its own in place of HIP's.
                unit = replace(unit, kernels=wanted, flags=unit.flags if name == "hip" else flags)
                if wanted:
                    failures += write_unit(unit, options.folder / name / target, options)
    return 1 if failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ToolError as error:
        sys.exit(str(error))
