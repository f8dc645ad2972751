"""Compiles darktable's OpenCL kernels with rgcn and with LLVM, and compares them on the simulator.

The arguments are made up from each parameter's name and type. A kernel is compared if LLVM's code runs
with them and changes an image.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

SIDE = 16
CLANG = ["clang-22", "-x", "cl", "-cl-std=CL1.2", "-target", "amdgcn-amd-amdhsa", "-O2", "-w"]
# darktable's own options.
CLANG += ["-cl-fast-relaxed-math", "-DAMD=1", "-cl-kernel-arg-info"]
# rgcn is given clang's IR with ROCm's libraries linked in, as LLVM is, and without them.
INPUTS = ("linked", "bare")


class Result(NamedTuple):
    arrays: dict[int, NDArray[np.float64]]
    cycles: int


def output(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def parameters(code: Path) -> dict[str, list[dict[str, str]]]:
    """The metadata of each kernel's explicit arguments."""
    kernels = {}
    for kernel in output("llvm-readelf-22", "--notes", code).split("\n  - .")[1:]:
        listed = re.split(r"\n    \.", kernel)
        fields = [dict(re.findall(r"\.(\w+): +'?([^'\n]+)", it)) for it in listed[0].split("\n      - ")[1:]]
        name = next(line.split()[1] for line in listed if line.startswith("name:"))
        kernels[name] = [it for it in fields if not it["value_kind"].startswith("hidden")]
    return kernels


def argument(parameter: dict[str, str], folder: Path) -> str:
    kind, size, name = parameter["value_kind"], int(parameter["size"]), parameter.get("name", "")
    if kind == "image":
        is_written = parameter["access"] == "write_only"
        return f"image=f32x{SIDE}x{SIDE}x4" if is_written else f"image={folder / 'image.npy'}"
    if kind == "global_buffer":
        return str(folder / "buffer.npy") if "float" in parameter["type_name"] else "i32x4096=1,0,2,1"
    if kind == "dynamic_shared_pointer":
        return "local=8192"
    if "float" in parameter["type_name"]:
        return "f32=" + ",".join(["0.75"] * (size // 4))
    is_side = re.search("width|height|^[wh]d?$|^ht$|size", name)
    number = SIDE if is_side else 0x94949494 if name == "filters" else 1
    return "u32=" + ",".join([str(number)] * (size // 4))


def run(rgcn: Path, code: Path, kernel: str, arguments: list[str]) -> Result | None:
    launch = ["--kernel", kernel, "--groups", "2,2", "--group-size", "8,8", "--step-limit", "2000000"]
    command = [str(rgcn), "run", str(code), "--stats", "--allow-undefined-stores", *launch, *arguments]
    ran = subprocess.run(command, capture_output=True, text=True)
    if ran.returncode:
        return None
    lines = dict(line.split(": ") for line in ran.stdout.replace("?", "nan").splitlines())
    arrays = {int(key): np.array(text.split(), float) for key, text in lines.items() if key.isdigit()}
    return Result(arrays, int(lines["estimated cycles"]))


def agree(ours: Result | None, theirs: Result) -> bool:
    """Relaxed arithmetic leaves the results undefined where LLVM's are not finite."""
    return ours is not None and all(
        np.allclose(ours.arrays[at][np.isfinite(array)], array[np.isfinite(array)], rtol=1e-3, atol=1e-4)
        for at, array in theirs.arrays.items()
    )


def build(source: Path, target: str, rgcn: Path, libraries: Path, folder: Path) -> None:
    """Leaves a checked code object for each input, and LLVM's."""
    for name, option in zip(INPUTS, [f"--rocm-device-lib-path={libraries}", "-nogpulib"], strict=True):
        module, code = folder / f"{name}.bc", folder / f"{name}.hsaco"
        output(*CLANG, f"-mcpu={target}", option, "-c", "-emit-llvm", source, "-o", module)
        output(rgcn, "compile", module, "--mcpu", target, "--link", libraries / "ocml.bc", "-o", code)
        output(rgcn, "check", code)
    output("llc-22", f"-mcpu={target}", "-filetype=obj", folder / "linked.bc", "-o", folder / "llvm.o")
    output("ld.lld-22", "-shared", folder / "llvm.o", "-o", folder / "llvm.hsaco")


def compare(sources: list[Path], target: str, rgcn: Path, libraries: Path, folder: Path) -> None:
    compiled, tried = 0, 0
    ratios: dict[str, dict[str, float]] = {name: {} for name in INPUTS}
    for source in sources:
        build(source, target, rgcn, libraries, folder)
        for kernel, declared in parameters(folder / "llvm.hsaco").items():
            compiled += 1
            arguments = [argument(parameter, folder) for parameter in declared]
            written = [at for at, parameter in enumerate(declared) if parameter.get("access") == "write_only"]
            theirs = run(rgcn, folder / "llvm.hsaco", kernel, arguments) if written else None
            if theirs is None or not any(np.nan_to_num(theirs.arrays[at]).any() for at in written):
                continue
            tried += 1
            for name in INPUTS:
                ours = run(rgcn, folder / f"{name}.hsaco", kernel, arguments)
                if ours and agree(ours, theirs):
                    ratios[name][f"{source.stem}/{kernel}"] = ours.cycles / theirs.cycles
                else:
                    print(f"{target}, {name}: {source.stem}/{kernel} {'differs' if ours else 'stops'}")
    print(f"{target}: {compiled} kernels compile and pass the checker; {tried} are compared")
    for name, by_kernel in ratios.items():
        worst = sorted(by_kernel, key=by_kernel.__getitem__, reverse=True)[:4]
        print(
            f"  {name}: {len(by_kernel)} agree, in {geometric_mean(by_kernel.values()):.3f} of LLVM's cycles; "
            + ", ".join(f"{kernel} {by_kernel[kernel]:.2f}" for kernel in worst)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", type=Path, help="such as /usr/share/darktable/kernels")
    parser.add_argument("--rgcn", type=Path, required=True)
    parser.add_argument("--device-libs", type=Path, required=True, help="the folder of ROCm's bitcode")
    parser.add_argument("--targets", default="gfx900,gfx1030,gfx1100,gfx1201")
    parser.add_argument("--match", default="", help="a pattern for the files' names")
    options = parser.parse_args()
    sources = sorted(path for path in options.kernels.glob("*.cl") if re.search(options.match, path.name))
    if not sources:
        sys.exit("no file matches")
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "image.npy"), random.uniform(0.05, 0.95, (SIDE, SIDE, 4)).astype(np.float32))
        np.save(Path(folder, "buffer.npy"), random.uniform(0.05, 0.95, 4096).astype(np.float32))
        for target in options.targets.split(","):
            compare(sources, target, options.rgcn, options.device_libs, Path(folder))


if __name__ == "__main__":
    main()
