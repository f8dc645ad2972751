"""Compiles variants of llama.cpp's Vulkan shaders to SPIR-V, and lists those for which rgcn uses scratch."""

import argparse
import random
import re
import subprocess
import tempfile
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

# COOPMAT2 is NVIDIA's extension.
FEATURES = [
    f"-DGGML_VULKAN_{name}_GLSLC_SUPPORT"
    for name in ("INTEGER_DOT", "BFLOAT16", "COOPMAT", "FLOAT_E2M1", "FLOAT_E4M3")
]
TIMEOUT_SECONDS = 300


@dataclass(frozen=True)
class Variant:
    name: str
    source: Path
    # For glslc, without the output.
    arguments: list[str]


def run(*command: str | Path, check: bool = True) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    if check and done.returncode:
        raise SystemExit(f"{command[0]}: {done.stderr}")
    return done


def variants(shaders: Path) -> list[Variant]:
    """Builds llama.cpp's own generator, and gives it a glslc that only records its arguments."""
    with tempfile.TemporaryDirectory() as name:
        generator, recorder, log = (Path(name, file) for file in ("generator", "glslc", "log"))
        run("c++", "-std=c++17", "-pthread", *FEATURES, shaders / "vulkan-shaders-gen.cpp", "-o", generator)
        recorder.write_text(f"#!/bin/sh\nIFS='\t'\necho \"$*\" >>'{log}'\n")
        recorder.chmod(0o755)
        outputs = ["--output-dir", name, "--target-hpp", f"{name}/out.hpp", "--target-cpp", f"{name}/out.cpp"]
        for source in shaders.glob("*.comp"):
            run(generator, "--glslc", recorder, "--source", source, *outputs)
        commands = log.read_text().splitlines()
    found = []
    for command in commands:
        source, output = re.findall(r"([^\t]+)\t-o\t([^\t]+)", command)[0]
        arguments = re.sub(r"\t(-o\t[^\t]+|-MD|-MF\t[^\t]+)", "", command).split("\t")
        found.append(Variant(Path(output).stem, Path(source), arguments))
    return sorted(found, key=lambda variant: variant.name)


def shuffled(population: list[Variant], seed: int) -> list[Variant]:
    """The source files take turns, so that the few with hundreds of variants do not crowd out the rest."""
    by_source: dict[Path, list[Variant]] = {}
    for variant in random.Random(seed).sample(population, len(population)):
        by_source.setdefault(variant.source, []).append(variant)
    return [variant for variant in chain.from_iterable(zip_longest(*by_source.values())) if variant]


def report(modules: list[Path], rgcn: Path, target: str) -> None:
    scratch, refusals = {}, []
    for module in modules:
        done = run(rgcn, "compile", module, "--mcpu", target, "--stats", "-o", "/dev/null", check=False)
        if done.returncode:
            refusals.append(done.stderr.partition("\n")[0])
        elif size := int(re.findall(r"(\d+) of scratch", done.stderr)[0]):
            scratch[module.stem] = size
    for name, size in sorted(scratch.items(), key=lambda item: -item[1]):
        print(f"{size:6} bytes of scratch: {name}")
    for message in refusals:
        print(message)
    print(f"{len(modules) - len(refusals)} of {len(modules)} compile, and {len(scratch)} use scratch")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="every .spv file in it is reported on")
    parser.add_argument("--rgcn", type=Path, required=True)
    parser.add_argument("--mcpu", default="gfx1100")
    parser.add_argument("--llama", type=Path, help="llama.cpp's source tree; without it, nothing is added")
    parser.add_argument("--glslc", default="glslc")
    parser.add_argument("--match", default="", help="only the variants in whose name this expression occurs")
    parser.add_argument("--sample", type=int, metavar="COUNT", help="only this many [default: all]")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.llama:
        options.folder.mkdir(parents=True, exist_ok=True)
        every = variants(options.llama / "ggml/src/ggml-vulkan/vulkan-shaders")
        wanted = [variant for variant in every if re.search(options.match, variant.name)]
        for variant in shuffled(wanted, options.seed)[: options.sample]:
            run(options.glslc, *variant.arguments, "-o", options.folder / f"{variant.name}.spv")
    modules = sorted(options.folder.glob("*.spv"))
    if not modules:
        parser.error(f"{options.folder} has no .spv file")
    report(modules, options.rgcn, options.mcpu)


if __name__ == "__main__":
    main()
