"""Runs Csmith's programs as unoptimised kernels on the simulator, and demands the host's checksum."""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TARGETS = ["gfx942", "gfx1100", "gfx900", "gfx1201"]
# clang's IR for -O3 has lifetimes and type-based aliasing, and that for -O0 has neither.
FORMS = {"O3": ["-O3", "-Xclang", "-disable-llvm-passes"], "O0": ["-O0"]}
CSMITH_OPTIONS = ["--no-argc", "--max-funcs", "6"]

# The host alone decides which programs are too long, so a loop that rgcn makes endless is a failure.
BLOCK_LIMIT = 200_000
STEP_LIMIT = 500 * BLOCK_LIMIT
TOO_LONG = 99
TIMEOUT_SECONDS = 120

CLANG = ["clang-22", "-w", "-ffreestanding", f"-I{Path(__file__).resolve().parent}"]


class ToolError(Exception):
    pass


def run(folder: Path, *command: str | Path, allowed: int = 0) -> str:
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired as error:
        raise ToolError(str(error)) from error
    if done.returncode not in (0, allowed):
        raise ToolError(done.stderr.strip() or f"{command[0]} ends with status {done.returncode}")
    return done.stdout


def host_checksum(folder: Path) -> str:
    """Empty if the program is too long."""
    counting = ["-fsanitize-coverage=bb,no-prune,trace-pc", "-fno-sanitize-link-runtime"]
    counting += [f"-DBLOCK_LIMIT={BLOCK_LIMIT}", f"-DTOO_LONG={TOO_LONG}"]
    run(folder, *CLANG, *counting, "program.c", "-o", "host")
    return run(folder, "./host", allowed=TOO_LONG).strip()


def fault(folder: Path, rgcn: Path, target: str, form: str, expected: str) -> str | None:
    device = ["--target=amdgcn-amd-amdhsa", f"-mcpu={target}", "-nogpulib", "-idirafter", "/usr/include"]
    run(folder, *CLANG, *device, *FORMS[form], "-S", "-emit-llvm", "program.c", "-o", f"{form}.ll")
    # One work-item, since the variables are global. Copies of structures include their padding.
    launch = ["--group-size", "1", "--allow-undefined-stores", "--step-limit", str(STEP_LIMIT), "u64x1"]
    try:
        run(folder, rgcn, "compile", f"{form}.ll", "--mcpu", target, "-o", f"{form}.hsaco")
        run(folder, rgcn, "check", f"{form}.hsaco")
        output = run(folder, rgcn, "run", f"{form}.hsaco", *launch)
    except ToolError as error:
        return str(error).splitlines()[0]
    found = re.findall(r"^0: (\S+)", output, re.M)[0]
    return None if found == expected else f"the checksum is {found}, and the host's is {expected}"


def outcome(seed: int, options: argparse.Namespace) -> str:
    target = options.mcpu or TARGETS[seed % len(TARGETS)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run(folder, "csmith", "--seed", str(seed), *CSMITH_OPTIONS, "-o", "program.c")
        expected = host_checksum(folder)
        if not expected:
            return "too long"
        faults = {form: fault(folder, options.rgcn.resolve(), target, form, expected) for form in FORMS}
        if not any(faults.values()):
            return "agree"
        kept = shutil.copytree(folder, options.failures / f"csmith-{seed}", dirs_exist_ok=True)
    for form, message in faults.items():
        if message:
            print(f"seed {seed}, {target}, {kept}/{form}.ll: {message}", flush=True)
    return "fail"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rgcn", type=Path)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=50, help="how many seeds")
    parser.add_argument("--mcpu", help="the processor [default: the seed chooses one of four]")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--failures", type=Path, default=Path("target/failures"), help="where those are kept")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    with ThreadPoolExecutor(options.jobs) as pool:
        counts = Counter(pool.map(lambda seed: outcome(seed, options), seeds))
    print(f"{counts['agree']} agree, {counts['fail']} fail, {counts['too long']} are skipped as too long")
    return 0 if counts["agree"] and not counts["fail"] else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ToolError as error:
        sys.exit(str(error))
