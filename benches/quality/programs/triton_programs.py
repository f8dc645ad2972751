"""Writes the LLVM IR of some Triton kernels, and their launches: triton_programs.py FOLDER.

Each runs as one work-group, with 64 for each integer. `NAME.raw.ll` is from before LLVM's optimiser.
"""

import json
import sys
from pathlib import Path
from typing import Any
from unittest import mock

import triton
import triton.language as tl
from triton._C.libtriton import llvm
from triton.backends.compiler import GPUTarget


@triton.jit
def layer_norm(out, x, gain, bias, n, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    inside = at < 12 * n
    row = tl.load(x + tl.program_id(0) * n + at, mask=inside, other=0).to(tl.float32)
    centred = tl.where(inside, row - tl.sum(row) / (12 * n), 0)
    scale = 1 / tl.sqrt(tl.sum(centred * centred) / (12 * n) + 1e-5)
    result = centred * scale * tl.load(gain + at, mask=inside) + tl.load(bias + at, mask=inside)
    tl.store(out + tl.program_id(0) * n + at, result, mask=inside)


@triton.jit
def gated_unit(out, gate, value, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    g = tl.load(gate + at, mask=at < 15 * n).to(tl.float32)
    tl.store(out + at, g * tl.sigmoid(g) * tl.load(value + at, mask=at < 15 * n), mask=at < 15 * n)


@triton.jit
def cross_entropy(loss, logits, n, BLOCK: tl.constexpr):
    most, total = -1e30, 0.0
    for first in range(0, 32 * n, BLOCK):
        x = tl.load(logits + first + tl.arange(0, BLOCK))
        new = tl.maximum(most, tl.max(x))
        total, most = total * tl.exp(most - new) + tl.sum(tl.exp(x - new)), new
    tl.store(loss + tl.program_id(0), most + tl.log(total))


@triton.jit
def running_sum(out, x, n, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(out + at, tl.cumsum(tl.load(x + at, mask=at < 15 * n, other=0)), mask=at < 15 * n)


@triton.jit
def best_index(out, x, n, BLOCK: tl.constexpr):
    tl.store(
        out + tl.arange(0, 8), tl.argmax(tl.load(x + tl.arange(0, 8)[:, None] * n + tl.arange(0, BLOCK)), 1)
    )


@triton.jit
def transpose(out, x, n, BLOCK: tl.constexpr):
    i, j = tl.arange(0, BLOCK)[:, None], tl.arange(0, BLOCK)[None, :]
    tl.store(out + j * n + i, tl.load(x + i * n + j, mask=(i < n) & (j < n)), mask=(i < n) & (j < n))


@triton.jit
def rotary(out, x, angle, n, BLOCK: tl.constexpr):
    at = tl.arange(0, 4)[:, None] * 2 * n + tl.arange(0, BLOCK)
    a, b, turn = tl.load(x + at), tl.load(x + at + n), tl.load(angle + tl.arange(0, BLOCK))
    tl.store(out + at, a * tl.cos(turn) - b * tl.sin(turn))
    tl.store(out + at + n, b * tl.cos(turn) + a * tl.sin(turn))


@triton.jit
def quantize(out, scales, x, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    row = tl.load(x + at).to(tl.float32)
    scale = tl.max(tl.abs(row)) / 127
    tl.store(out + at, tl.clamp(row / scale, -127, 127).to(tl.int8))
    tl.store(scales + tl.program_id(0), scale)


@triton.jit
def gather_rows(out, table, index, n, BLOCK: tl.constexpr):
    rows = tl.arange(0, 16)
    chosen = tl.load(index + rows).to(tl.int64) % n
    tl.store(
        out + rows[:, None] * n + tl.arange(0, BLOCK),
        tl.load(table + chosen[:, None] * n + tl.arange(0, BLOCK)),
    )


@triton.jit
def product_relu(c, a, b, bias, n, BLOCK: tl.constexpr):
    i, k = tl.arange(0, BLOCK), tl.arange(0, 16)
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for first in range(0, n, 16):
        total = tl.dot(
            tl.load(a + i[:, None] * n + first + k), tl.load(b + (first + k)[:, None] * n + i), total
        )
    tl.store(c + i[:, None] * n + i, tl.maximum(total + tl.load(bias + i), 0))


@triton.jit
def sort_row(out, x, BLOCK: tl.constexpr):
    tl.store(out + tl.arange(0, BLOCK), tl.sort(tl.load(x + tl.arange(0, BLOCK))))


@triton.jit
def adam(weight, mean, variance, gradient, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < 15 * n
    g = tl.load(gradient + at, mask=inside)
    m = 0.9 * tl.load(mean + at, mask=inside) + 0.1 * g
    v = 0.999 * tl.load(variance + at, mask=inside) + 0.001 * g * g
    tl.store(weight + at, tl.load(weight + at, mask=inside) - 0.001 * m / (tl.sqrt(v) + 1e-8), mask=inside)
    tl.store(mean + at, m, mask=inside)
    tl.store(variance + at, v, mask=inside)


# A name, the kernel, the elements behind its pointers, and BLOCK.
PROGRAMS = [
    ("layer_norm", layer_norm, "fp16 fp16 fp16 fp16", 1024),
    ("layer_norm_bf16", layer_norm, "bf16 bf16 fp32 fp32", 1024),
    ("gated_unit", gated_unit, "fp16 fp16 fp16", 1024),
    ("gated_unit_bf16", gated_unit, "bf16 bf16 bf16", 1024),
    ("cross_entropy", cross_entropy, "fp32 fp32", 512),
    ("running_sum", running_sum, "fp32 fp32", 1024),
    ("best_index", best_index, "i32 fp32", 256),
    ("transpose", transpose, "fp16 fp16", 64),
    ("rotary", rotary, "fp32 fp32 fp32", 64),
    ("quantize", quantize, "i8 fp32 fp16", 1024),
    ("gather_rows", gather_rows, "fp16 fp16 i32", 64),
    ("product_relu", product_relu, "fp16 fp16 fp16 fp16", 64),
    ("product_relu_f32", product_relu, "fp32 fp32 fp32 fp32", 32),
    ("sort_row", sort_row, "fp32 fp32", 256),
    ("adam", adam, "fp32 fp32 fp32 fp32", 1024),
]


def compile_keeping_raw(source: Any, target: GPUTarget, raw: Path) -> Any:
    optimize = llvm.optimize_module

    def keep_and_optimize(module: Any, *arguments: Any, **options: Any) -> None:
        raw.write_text(str(module))
        optimize(module, *arguments, **options)

    triton.knobs.compilation.always_compile = True
    with mock.patch.object(llvm, "optimize_module", keep_and_optimize):
        return triton.compile(source, target=target)


def write(folder: Path, target: GPUTarget) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    launches = {}
    for name, kernel, pointees, block in PROGRAMS:
        elements, names = pointees.split(), kernel.arg_names
        types = (
            [f"*{element}" for element in elements]
            + ["i32"] * (len(names) - 1 - len(elements))
            + ["constexpr"]
        )
        facts = {(at,): [["tt.divisibility", 16]] for at in range(len(names) - 1)}
        for at in range(len(elements)):
            facts[(at,)].append(["tt.pointer_range", 32])
        source = triton.compiler.ASTSource(
            kernel, dict(zip(names, types, strict=True)), {"BLOCK": block}, facts
        )
        compiled = compile_keeping_raw(source, target, folder / f"{name}.raw.ll")
        (folder / f"{name}.ll").write_text(compiled.asm["llir"])
        launches[name] = {"dynamic_lds_bytes": compiled.metadata.shared, "elements": elements}
    (folder / "launch.json").write_text(json.dumps(launches))


if __name__ == "__main__":
    for processor, wave_size in [("gfx942", 64), ("gfx1100", 32)]:
        write(Path(sys.argv[1], "more-triton", processor), GPUTarget("hip", processor, wave_size))
