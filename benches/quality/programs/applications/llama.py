"""Translation units over llama.cpp's HIP sources. The launches are for those in llama-cpp-python 0.3.38."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import llama_operators
import llama_products
from kernels import Kernel, Unit


def up_to_last(kernels: Sequence[Kernel], path: Path) -> str:
    """Leaves out the host code after the kernels, which would instantiate hundreds more of them."""
    text = path.read_text()
    end = 0
    for kernel in kernels:
        name = kernel.function.partition("<")[0]
        definition = re.search(rf"__global__[^{{;]*?\b{name}\([^;]*?\{{.*?^\}}", text, re.S | re.M)
        if not definition:
            raise SystemExit(f"{path} does not define {name}")
        end = max(end, definition.end())
    # A kernel may stand inside a conditional section.
    depth = len(re.findall(r"^\s*#\s*if", text[:end], re.M)) - len(
        re.findall(r"^\s*#\s*endif", text[:end], re.M)
    )
    return text[:end] + "\n" + "#endif\n" * depth


def with_each_header_once(source: str) -> str:
    """Some headers have no guard."""
    lines = source.splitlines()
    return "\n".join(
        line
        for index, line in enumerate(lines)
        if not (line.startswith('#include "') and line in lines[:index])
    )


def units(tree: Path, wave: int) -> list[Unit]:
    sources = tree / "ggml/src/ggml-cuda"
    folders = [sources, sources.parent, tree / "ggml/include", Path(__file__).with_name("include")]
    flags = ["-DGGML_USE_HIP", "-DGGML_HIP_NO_VMM", *(f"-I{folder}" for folder in folders)]
    # HIP 6.2 has only this form of the type. No kernel here uses it.
    flags.append("-D__hip_fp8_e4m3=__hip_fp8_e4m3_fnuz")

    def unit(files: Mapping[str, Sequence[Kernel]]) -> Unit:
        source = "".join(
            f'#include "{name}"\n' if name.endswith(".cuh") else up_to_last(kernels, sources / name)
            for name, kernels in files.items()
        )
        return Unit(
            with_each_header_once(source), [kernel for kernels in files.values() for kernel in kernels], flags
        )

    return [unit(llama_operators.files(wave)), unit(llama_products.files(wave))]
