"""Times launches of Triton kernels on the simulator, with all of its checks, on one thread and on all."""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import rgcn.triton

sys.path.insert(0, str(Path(__file__).parents[1] / "python/tests"))
import triton_kernels as kernels


def launches() -> dict[str, Callable[[], object]]:
    a, b, c, d = (
        np.random.default_rng(seed).normal(size=(1024, 1024)).astype(np.float16) for seed in range(4)
    )
    out, logs, side = np.empty_like(a), np.empty(4096, np.float32), 1024
    return {
        "softmax, 1 row of 64": lambda: kernels.softmax[(1,)](logs[:64].copy(), a[0].copy(), 64, 64, 64),
        "softmax, 1024 rows of 1024": lambda: kernels.softmax[(side,)](out, a, side, side, side),
        "gemm, 1024 cubed": lambda: kernels.gemm[(64,)](
            out, a, b, side, side, side, side, 1, side, 1, 128, 128, 64
        ),
        "attention, 4 heads of 1024 by 64": lambda: kernels.attention[(8, 4)](
            out, logs, b, c, d, side, 0.1, 128, 64, 64, True
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=["gfx942", "gfx1100"])
    for target in parser.parse_args().targets:
        for name, launch in launches().items():
            figures = []
            for threads in (1, None):
                rgcn.triton.use_simulator(target, threads=threads)
                launch()
                wall, cpu = min(measure(launch) for _ in range(3))
                figures.append(f"{wall:8.1f} ms ({cpu:.1f} of CPU)")
            print(f"{target:8}{name:34}one thread {figures[0]}, all {figures[1]}")


def measure(launch: Callable[[], object]) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    launch()
    return 1e3 * (time.perf_counter() - wall), 1e3 * (time.process_time() - cpu)


if __name__ == "__main__":
    main()
