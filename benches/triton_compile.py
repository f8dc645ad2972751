"""Times `triton.compile` with Triton's own back end and with rgcn, side by side and with no cache.

The figures are CPU times, each the least of several rounds.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal

import triton
from triton.backends.amd import compiler as amd

import rgcn.triton
from rgcn.triton._backend import Backend

sys.path.insert(0, str(Path(__file__).parents[1] / "python/tests"))
import triton_kernels as kernels

COMPILERS: tuple[Literal["llvm", "rgcn"], ...] = ("llvm", "rgcn")

# A name, the kernel, the elements behind its pointers, its constants, and its waves.
Case = tuple[str, Any, list[str], dict[str, Any], int]


def cases() -> Iterator[Case]:
    for element, result, m, n, k, waves, gelu in [
        ("fp16", "fp16", 64, 64, 64, 4, False),
        ("fp16", "fp16", 128, 128, 64, 4, False),
        ("fp16", "fp16", 128, 128, 32, 4, True),
        ("fp16", "fp16", 256, 128, 64, 8, False),
        ("fp16", "fp16", 256, 256, 32, 8, False),
        ("bf16", "bf16", 128, 128, 64, 4, False),
        ("bf16", "bf16", 128, 256, 32, 8, True),
        ("bf16", "fp32", 32, 256, 64, 4, False),
        ("i8", "i32", 128, 128, 128, 4, False),
        ("fp32", "fp32", 64, 64, 32, 4, False),
    ]:
        constants = {"M": m, "N": n, "K": k, "GELU": gelu, "a_step": 1, "b_column": 1}
        yield (
            f"gemm{'+gelu' * gelu} {element} {m}x{n}x{k}",
            kernels.gemm,
            [result, element, element],
            constants,
            waves,
        )
    for element, m, n, d, causal in [
        ("fp16", 128, 64, 64, True),
        ("fp16", 128, 64, 128, False),
        ("bf16", 128, 32, 128, True),
        ("bf16", 64, 64, 64, False),
    ]:
        constants = {"M": m, "N": n, "D": d, "CAUSAL": causal}
        yield (
            f"attention {element} {m}x{n}x{d}",
            kernels.attention,
            [element, "fp32", *[element] * 3],
            constants,
            4,
        )
    for element, d in [("fp16", 64), ("bf16", 128)]:
        for kernel, results, m, n in [
            (kernels.attention_backward_kv, 2, 32, 64),
            (kernels.attention_backward_q, 1, 64, 32),
        ]:
            elements = [*[element] * (results + 2), "fp32", *[element] * 3]
            yield (
                f"{kernel.__name__} {element} {d}",
                kernel,
                elements,
                {"M": m, "N": n, "D": d, "CAUSAL": True},
                4,
            )
    for element, block, waves in [("fp16", 4096, 4), ("bf16", 16384, 8)]:
        constants = {"BLOCK": block}
        yield f"softmax {element} {block}", kernels.softmax, [element] * 2, constants, waves
        elements = [element, "fp32", "fp32", *[element] * 3]
        yield f"layer_norm {element} {block}", kernels.layer_norm, elements, constants, waves
        elements = [element, "fp32", "fp32", *[element] * 3, "fp32", "fp32"]
        yield (
            f"layer_norm_backward {element} {block}",
            kernels.layer_norm_backward,
            elements,
            constants,
            waves,
        )


def source(kernel: Any, elements: list[str], constants: dict[str, Any]) -> Any:
    """As a launch with aligned tensors and sizes would specialise it."""
    signature, facts = {}, {}
    for at, name in enumerate(kernel.arg_names):
        if name in constants:
            signature[name] = "constexpr"
        elif name in ("scale", "epsilon"):
            signature[name] = "fp32"
        else:
            is_pointer = at < len(elements)
            signature[name] = f"*{elements[at]}" if is_pointer else "i32"
            facts[(at,)] = [["tt.divisibility", 16], *[["tt.pointer_range", 32]] * is_pointer]
    return triton.compiler.ASTSource(kernel, signature, constants, facts)


spent: Counter[str] = Counter()


def timed(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(*arguments: Any, **named: Any) -> Any:
        start = time.process_time_ns()
        result = function(*arguments, **named)
        spent[name] += time.process_time_ns() - start
        return result

    return wrapper


def measure(case: Case, target: str, compiler: Literal["llvm", "rgcn"]) -> tuple[float, float]:
    """The milliseconds of the whole compilation, and of the stages that differ."""
    _, kernel, elements, constants, waves = case
    rgcn.triton.use_simulator(target, compiler=compiler)
    with tempfile.TemporaryDirectory() as triton.knobs.cache.dir:
        spent.clear()
        timed("whole", triton.compile)(source(kernel, elements, constants), options={"num_warps": waves})
    return spent["whole"] / 1e6, spent["stages"] / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=["gfx942", "gfx950", "gfx1100", "gfx1201"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--match", default="", help="only the kernels whose names contain this")
    options = parser.parse_args()
    for name in ("link_extern_libs", "optimize_module"):
        setattr(amd.llvm, name, timed("stages", getattr(amd.llvm, name)))
    for name in ("make_amdgcn", "make_hsaco"):
        setattr(amd.HIPBackend, name, staticmethod(timed("stages", getattr(amd.HIPBackend, name))))
        setattr(Backend, name, timed("stages", getattr(Backend, name)))

    chosen = [case for case in cases() if options.match in case[0]]
    for compiler in COMPILERS:
        # The first compilation of a process loads libraries, and hashes Triton itself.
        measure(chosen[0], options.targets[0], compiler)
    for target in options.targets:
        print(
            f"\n{target + ', ms':38}{'whole: LLVM':>12}{'rgcn':>8}{'times':>7}{'stages: LLVM':>14}{'rgcn':>8}{'times':>7}"
        )
        rows = []
        for case in chosen:
            rounds = [
                [measure(case, target, compiler) for compiler in COMPILERS] for _ in range(options.rounds)
            ]
            rows.append([min(each[side][part] for each in rounds) for part in (0, 1) for side in (0, 1)])
            show(case[0], rows[-1])
        show(f"all {len(rows)}", [sum(column) for column in zip(*rows, strict=True)])
        show("geometric mean", [statistics.geometric_mean(column) for column in zip(*rows, strict=True)])


def show(name: str, row: list[float]) -> None:
    whole, our_whole, stages, our_stages = row
    print(
        f"{name:38}{whole:12.0f}{our_whole:8.0f}{whole / our_whole:7.2f}{stages:14.0f}{our_stages:8.1f}{stages / our_stages:7.1f}"
    )


if __name__ == "__main__":
    main()
