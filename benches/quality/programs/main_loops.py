"""Asks llvm-mca for the cycles of each kernel's main loop, in rgcn's code and in its maker's.

A folder is named for its target, and holds `NAME.ll`, `NAME.hsaco` and a `launch.json` with each kernel's options.
The main loop is the one with the most matrix instructions. Cycles are counted for each of those, so
that unrolling makes no difference.
"""

import argparse
import json
import re
import subprocess
import tempfile
from pathlib import Path
from statistics import geometric_mean

ITERATIONS = 20
TIMEOUT_SECONDS = 3
INSTRUCTION = re.compile(r"^\t(.*?) *// ([0-9A-F]+):", re.MULTILINE)
BRANCH = re.compile(r"s_c?branch\w* (\d+)")
MATRIX = re.compile(r"v_(mfma|smfmac|wmma|swmmac)")

# From gfx12 both halves of a pair may read one register, which LLVM 22's assembler refuses.
SHARED_SOURCE = re.compile(r"(v_dual_\w+ v\d+, )(\S+), (\S+)( :: v_dual_\w+ v\d+, )(\S+), (\S+)$")


def run(*command: str | Path, text: str = "") -> str:
    return subprocess.run(
        command, input=text, stdout=subprocess.PIPE, text=True, check=True, timeout=TIMEOUT_SECONDS
    ).stdout


def products(code: list[str]) -> int:
    return sum(bool(MATRIX.match(line)) for line in code)


def features(target: str) -> list[str]:
    return ["--mattr=+real-true16"] if re.match(r"gfx1[12]..", target) else []


def main_loop(code_object: Path, target: str) -> list[str]:
    """Of the loops that hold no other with products, the one with the most."""
    listing = run("llvm-objdump-22", "-d", *features(target), code_object)
    code = [(int(address, 16), line) for line, address in INSTRUCTION.findall(listing)]
    loops = {}
    for end, line in code:
        if (branch := BRANCH.match(line)) and int(branch[1]) >= 0x8000:
            start = end + 4 * (int(branch[1]) - 0xFFFF)
            body = [line for address, line in code if start <= address <= end]
            if products(body) and "s_endpgm" not in body:
                loops[start, end] = body
    innermost = (
        body
        for (start, end), body in loops.items()
        if not any(start <= a and b <= end and (a, b) != (start, end) for a, b in loops)
    )
    return max(innermost, key=products, default=[])


def apart(pair: re.Match[str]) -> str:
    """Gives the second half the neighbour of each register that the first reads too."""
    sources = [
        f"v{int(own[1:]) ^ 1}" if own == other and re.fullmatch(r"v\d+", own) else own
        for own, other in ((pair[5], pair[2]), (pair[6], pair[3]))
    ]
    return f"{pair[1]}{pair[2]}, {pair[3]}{pair[4]}{', '.join(sources)}"


def cycles(loop: list[str], target: str) -> float:
    options = ["-mtriple=amdgcn-amd-amdhsa", f"-mcpu={target}", f"-iterations={ITERATIONS}"]
    text = "\n".join(SHARED_SOURCE.sub(apart, line) for line in loop)
    report = run("llvm-mca-22", *options, *features(target), "--instruction-info=false", text=text)
    return int(re.findall(r"Total Cycles: +(\d+)", report)[0]) / ITERATIONS / products(loop)


def ratio(source: Path, options: list[str], rgcn: Path) -> float | None:
    target = source.parent.name
    if not (theirs := main_loop(source.with_suffix(".hsaco"), target)):
        return None
    with tempfile.NamedTemporaryFile() as output:
        run(rgcn, "compile", source, "--mcpu", target, *options, "-o", output.name)
        ours = main_loop(Path(output.name), target)
    if not ours:
        print(f"{source}: rgcn's code has no such loop")
        return None
    try:
        return cycles(ours, target) / cycles(theirs, target)
    except subprocess.TimeoutExpired:
        print(f"{source}: llvm-mca does not finish")
        return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--rgcn", type=Path, required=True)
    arguments = parser.parse_args()
    for folder in arguments.folders:
        ratios = []
        for name, entry in json.loads((folder / "launch.json").read_text()).items():
            source = folder / f"{name}.ll"
            if source.with_suffix(".hsaco").exists() and (
                found := ratio(source, entry["compile"], arguments.rgcn)
            ):
                print(f"{source} {found:.2f}")
                ratios.append(found)
        if ratios:
            print(f"{folder}: {geometric_mean(ratios):.2f} over {len(ratios)} loops")


if __name__ == "__main__":
    main()
