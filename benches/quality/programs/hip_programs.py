"""Writes the LLVM IR of each kernel in kernels.hip: hip_programs.py FOLDER DEVICE_LIBRARIES.

`NAME.raw.ll` is from before LLVM's optimiser.
"""

import re
import subprocess
import sys
from pathlib import Path


def write(folder: Path, target: str, libraries: Path) -> None:
    header, *kernels = re.split(
        r"^(?=KERNEL)", Path(__file__).with_name("kernels.hip").read_text(), flags=re.M
    )
    folder.mkdir(parents=True, exist_ok=True)
    for kernel in kernels:
        name = re.findall(r"\) (\w+)\(", kernel)[0]
        flags = [
            "--cuda-device-only",
            "-nogpuinc",
            f"--rocm-device-lib-path={libraries}",
            f"--offload-arch={target}",
        ]
        command = ["clang-22", "-x", "hip", *flags, "-O3", "-S", "-emit-llvm", "-"]
        for suffix, more in [(".ll", []), (".raw.ll", ["-Xclang", "-disable-llvm-passes"])]:
            output = ["-o", str(folder / f"{name}{suffix}")]
            subprocess.run(command + more + output, input=header + kernel, text=True, check=True)


if __name__ == "__main__":
    for target in ["gfx900", "gfx942", "gfx1100"]:
        write(Path(sys.argv[1], "more-hip", target), target, Path(sys.argv[2]))
