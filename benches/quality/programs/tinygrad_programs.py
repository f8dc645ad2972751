"""Writes the LLVM IR of some tinygrad programs, and their launches: tinygrad_programs.py FOLDER GFX."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tinygrad import Tensor, dtypes
from tinygrad.helpers import DEV, PARALLEL, Target
from tinygrad.runtime import ops_null
from tinygrad.runtime.support import compiler_llvm


def t(*shape: int, dtype: Any = dtypes.float) -> Tensor:
    return Tensor.empty(*shape, dtype=dtype)


def h(*shape: int) -> Tensor:
    return t(*shape, dtype=dtypes.half)


def gradient(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    return function(x).sum().gradient(x)[0]


PROGRAMS: dict[str, Callable[[], Tensor]] = {
    "conv3": lambda: t(2, 16, 32, 32).conv2d(t(32, 16, 3, 3), t(32), padding=1).relu(),
    "conv_strided": lambda: h(2, 3, 64, 64).conv2d(h(16, 3, 7, 7), stride=2, padding=3),
    "conv_depthwise": lambda: t(1, 32, 28, 28).conv2d(t(32, 1, 5, 5), groups=32, padding=2).hardswish(),
    "conv_transposed": lambda: t(1, 8, 14, 14).conv_transpose2d(t(8, 8, 4, 4), stride=2, padding=1),
    "conv1d": lambda: t(4, 8, 250).conv2d(t(12, 8, 9), dilation=2),
    "average_pool": lambda: t(4, 16, 30, 30).avg_pool2d(3, 2, padding=1),
    "pool_gradient": lambda: gradient(lambda x: x.max_pool2d(2) * 2, t(2, 8, 16, 16)),
    "batch_norm": lambda: t(4, 16, 14, 14).batchnorm(t(16), t(16), t(16), t(16).rsqrt()),
    "variance": lambda: t(64, 300).std(1),
    "log_softmax": lambda: h(32, 1000).log_softmax(),
    "softmax_gradient": lambda: gradient(lambda x: x.softmax() * t(16, 96), t(16, 96)),
    "batched_product": lambda: t(6, 48, 40) @ t(6, 40, 56),
    "transposed_product": lambda: h(96, 128).T @ h(96, 64),
    "double_product": lambda: t(32, 32, dtype=dtypes.double) @ t(32, 32, dtype=dtypes.double),
    "outer_product": lambda: t(250, 1) * t(1, 130) + t(130),
    "causal_attention": lambda: t(1, 4, 32, 24).scaled_dot_product_attention(
        t(1, 4, 32, 24), t(1, 4, 32, 24), is_causal=True
    ),
    "mish": lambda: t(4096).mish(),
    "sine": lambda: t(2000).sin() * t(2000).cos(),
    "erf": lambda: h(4096).erf(),
    "bf16_arithmetic": lambda: (t(4096, dtype=dtypes.bfloat16) * t(4096, dtype=dtypes.bfloat16)).silu(),
    "bits": lambda: (t(4096, dtype=dtypes.uint) >> 3 ^ t(4096, dtype=dtypes.uint) << 5) % 1000,
    "long_sum": lambda: (t(64, 100, dtype=dtypes.long) * 3).sum(1),
    "byte_maximum": lambda: t(128, 256, dtype=dtypes.uchar).max(0),
    "one_hot": lambda: t(64, dtype=dtypes.int).one_hot(100),
    "gather": lambda: t(32, 100).gather(1, t(32, 20, dtype=dtypes.int)),
    "sort": lambda: t(8, 8).sort()[0],
    "upsample": lambda: t(1, 4, 15, 15).interpolate((40, 40), mode="linear"),
    "reflect": lambda: t(2, 3, 20, 20).pad((2, 2, 2, 2), mode="reflect"),
    "lower_triangle": lambda: t(8, 50, 50).tril().flip(2).contiguous(),
    "permute": lambda: h(6, 10, 14, 18).permute(3, 1, 0, 2).contiguous(),
    "running_maximum": lambda: t(16, 40).cummax(1)[0],
    "gated_step": lambda: (t(8, 64) @ t(64, 64)).sigmoid() * (t(8, 64) @ t(64, 64)).tanh(),
}


def main(folder: Path, target: str) -> None:
    launches: dict[str, Any] = {}
    sources: list[str] = []
    name = ""

    def launch(program: Any, *buffers: int, global_size: Any, local_size: Any, **_: Any) -> None:
        if program.source not in sources:
            sources.append(program.source)
            stem = f"{name}_{len(sources)}"
            (folder / f"{stem}.ll").write_text(program.source)
            sizes = {"workgroups": global_size, "workgroup_size": local_size or (1, 1, 1)}
            launches[stem] = {**sizes, "buffer_bytes": buffers}

    # The device that runs nothing is given the text in place of code, and sizes in place of buffers.
    compiler_llvm.AMDLLVMCompiler.compile = lambda _, source: source.encode()
    compiler_llvm.AMDLLVMCompiler.compile_cached = compiler_llvm.AMDLLVMCompiler.compile
    ops_null.NullAllocator._alloc = lambda _, size, options: size
    ops_null.NullAllocator._offset = lambda _, buffer, size, offset: size
    ops_null.NullProgram.__init__ = lambda program, _, code: setattr(program, "source", code.lib.decode())
    ops_null.NullProgram.__call__ = launch
    PARALLEL.value = 0
    DEV.value = Target(device="NULL", renderer="AMDLLVM", arch=target)

    folder.mkdir(parents=True, exist_ok=True)
    for name, program in PROGRAMS.items():
        program().realize()
    (folder / "launch.json").write_text(json.dumps(launches))


if __name__ == "__main__":
    main(Path(sys.argv[1], "tinygrad", sys.argv[2]), sys.argv[2])
