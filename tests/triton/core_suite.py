"""Runs Triton's own `test_core.py` on the simulator, with Triton's code and with rgcn's, and compares the outcomes.

Each case's outcome is kept as it ends, so a run can be stopped and taken up again. It needs PyTorch and pytest.
"""

import argparse
import itertools
import json
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pytest

COMPILERS = ("rgcn", "llvm")
RETRIED = "retried"
# A few cases launch millions of waves.
MOST_SECONDS = 60
TOO_LONG = f"it takes more than {MOST_SECONDS} s"


class Outcomes:
    """The last outcome of each case for one target and compiler, with its message."""

    def __init__(self, folder: Path, target: str, compiler: str) -> None:
        self._path = folder / f"{target}-{compiler}.jsonl"
        lines = self._path.read_text().splitlines() if self._path.exists() else []
        last = {case: (outcome, message) for case, outcome, message, _ in map(json.loads, lines)}
        self.cases = {case: entry for case, entry in last.items() if entry[0] != RETRIED}

    def add(self, case: str, outcome: str, message: str = "", seconds: float = 0) -> None:
        with self._path.open("a") as file:
            print(json.dumps([case, outcome, message, round(seconds, 2)]), file=file)


class Plugin:
    """Chooses the cases that have yet to run, and records them."""

    def __init__(self, outcomes: Outcomes, count: int, seed: int) -> None:
        self._outcomes, self._count, self._seed = outcomes, count, seed
        self._started = 0.0

    def pytest_collection_modifyitems(self, items: list[pytest.Function]) -> None:
        # The functions take turns, so that any count from their number up touches all of them.
        functions = defaultdict(list)
        for item in sorted(items, key=lambda item: item.name):
            functions[item.originalname].append(item)
        for name, cases in functions.items():
            random.Random(f"{self._seed} {name}").shuffle(cases)
        turns = (item for turn in itertools.zip_longest(*functions.values()) for item in turn if item)
        items[:] = [it for it in itertools.islice(turns, self._count) if it.name not in self._outcomes.cases]

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        import torch

        torch.manual_seed(self._seed)
        self._outcomes.add(item.name, "failed", "the process died")
        self._started = time.process_time()
        signal.signal(signal.SIGPROF, lambda *_: pytest.fail(TOO_LONG))
        signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)

    def pytest_runtest_teardown(self) -> None:
        signal.setitimer(signal.ITIMER_PROF, 0)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            crash = getattr(report.longrepr, "reprcrash", None)
            message = f"{crash.message[:1000]} (line {crash.lineno})" if crash else report.longreprtext[-200:]
            seconds = time.process_time() - self._started
            self._outcomes.add(report.nodeid.partition("::")[2], report.outcome, message, seconds)


def put_cuda_on_the_cpu(target: str) -> None:
    """The suite asks for tensors on "cuda", and counts on a copy when it moves one."""
    import torch

    def is_cuda(value: Any) -> bool:
        return isinstance(value, str | torch.device) and str(value).startswith("cuda")

    def redirect(
        _: Any, function: Callable[..., Any], types: Any, arguments: Any = (), named: Any = None
    ) -> Any:
        if function in (torch.Tensor.cuda, torch.Tensor.cpu):
            return arguments[0].clone()
        named = named or {}
        if function is torch.Tensor.to and any(map(is_cuda, [*arguments, *named.values()])):
            named["copy"] = True
        arguments = ["cpu" if is_cuda(value) else value for value in arguments]
        return function(
            *arguments, **{key: "cpu" if is_cuda(value) else value for key, value in named.items()}
        )

    type("OnCpu", (torch.overrides.TorchFunctionMode,), {"__torch_function__": redirect})().__enter__()
    torch.cuda.get_device_capability = lambda *_: (int(target[3:-2]), int(target[-2]))
    torch.cuda.synchronize = lambda *_: None
    torch.cuda.device = lambda _: nullcontext()
    torch.set_num_threads(1)


def work(options: argparse.Namespace, target: str, compiler: str) -> int:
    import rgcn.triton

    os.environ["TRITON_CACHE_DIR"] = str(options.results / "cache")
    rgcn.triton.use_simulator(target, compiler=compiler, threads=1, step_limit=200_000_000)  # type: ignore[arg-type]
    put_cuda_on_the_cpu(target)
    plugin = Plugin(Outcomes(options.results, target, compiler), options.count, options.seed)
    suite = options.checkout / "python/test/unit/language" / options.file
    flags = [
        "-q",
        "--tb=line",
        "--no-summary",
        "--disable-warnings",
        "-p",
        "no:cacheprovider",
        "-c",
        os.devnull,
    ]
    return pytest.main(
        [str(suite), *flags, f"--rootdir={options.checkout}", f"--confcutdir={options.checkout}"], [plugin]
    )


def run(options: argparse.Namespace, target: str, compiler: str) -> None:
    outcomes = Outcomes(options.results, target, compiler)
    for case, (outcome, message) in outcomes.cases.items():
        if options.retry and outcome == "failed" and TOO_LONG not in message:
            outcomes.add(case, RETRIED)
    known = -1
    # A case may take its process with it.
    while known < (known := len(Outcomes(options.results, target, compiler).cases)):
        status = subprocess.run(
            [sys.executable, *sys.argv, "--work", target, compiler], check=False
        ).returncode
        if status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED):
            return
    sys.exit(f"The suite cannot run for {target} with {compiler}.")


def report(folder: Path, target: str) -> int:
    """Prints the counts, and returns how many cases fail with rgcn's code alone."""
    ours, theirs = (Outcomes(folder, target, compiler).cases for compiler in COMPILERS)
    for compiler, cases in zip(COMPILERS, (ours, theirs), strict=True):
        counts = Counter(outcome for outcome, _ in cases.values())
        functions = len({case.partition("[")[0] for case in cases})
        print(f"{target}, {compiler}: {len(cases)} cases of {functions} functions, {dict(counts)}")
    worse = [case for case in ours if ours[case][0] != "passed" and theirs.get(case, [""])[0] == "passed"]
    for case in sorted(worse):
        print(f"  only with rgcn: {case}: {ours[case][1].splitlines()[0][:150]}")
    return len(worse)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="of Triton's repository")
    parser.add_argument(
        "--file", default="test_core.py", help="another of its files, for another `--results`"
    )
    parser.add_argument("--targets", nargs="+", default=["gfx942", "gfx1100"])
    parser.add_argument("--compilers", nargs="*", choices=COMPILERS, default=COMPILERS)
    parser.add_argument("--count", type=int, help="the size of the sample; by default every case runs")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--results", type=Path, default=Path("target/triton-core"))
    parser.add_argument("--retry", action="store_true", help="run again the cases that have failed")
    parser.add_argument("--work", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    options.results.mkdir(parents=True, exist_ok=True)
    if options.work:
        return work(options, *options.work)
    for target, compiler in itertools.product(options.targets, options.compilers):
        run(options, target, compiler)
    return int(sum(report(options.results, target) for target in options.targets) > 0)


if __name__ == "__main__":
    sys.exit(main())
