"""Tensor programs, each with its inputs and what NumPy makes of them."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from tinygrad import Tensor, dtypes

RANDOM = np.random.default_rng(1)
PROGRAMS = {}


def floats(*shape, low=-2.0, high=2.0, dtype=np.float32):
    return RANDOM.uniform(low, high, shape).astype(dtype)


def integers(*shape, low=-100, high=100, dtype=np.int32):
    return RANDOM.integers(low, high, shape).astype(dtype)


def program(name, inputs, ours, reference=None, tolerance=2e-5):
    """Without a reference, the same expression runs on NumPy's arrays."""
    PROGRAMS[name] = (inputs, ours, reference or ours, tolerance)


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def convolve(x, w, stride=1, padding=0):
    padded = np.pad(x, [(0, 0), (0, 0), (padding, padding), (padding, padding)])
    windows = sliding_window_view(padded, w.shape[2:], axis=(2, 3))[:, :, ::stride, ::stride]
    return np.einsum("nchwij,ocij->nohw", windows, w)


def attend(q, k, v, mask=0):
    q, k, v = (each.astype(np.float32) for each in (q, k, v))
    return softmax(q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1]) + mask) @ v


def wide_product(a, b):
    return a.astype(np.float64) @ b.astype(np.float64)


A, B, POSITIVE = floats(24, 40), floats(24, 40), floats(24, 40, low=0.1, high=4)

program("add", [A, B], lambda a, b: a + b)
program("multiply-add", [A, B], lambda a, b: a * b - a)
program("divide", [A, POSITIVE], lambda a, b: a / b)
program("broadcast", [A, floats(40)], lambda a, b: a * b + 1)
program("power", [POSITIVE, B], lambda a, b: a**b, tolerance=1e-4)
program("compare", [A, B], lambda a, b: a < b)
program("where", [A, B], lambda a, b: (a > 0).where(a, b), lambda a, b: np.where(a > 0, a, b))
program("clip", [A], lambda a: a.clip(-1, 0.5))
for name in ["exp", "sin", "cos", "tanh", "floor", "ceil", "abs", "sign", "round"]:
    program(name, [A * 3], getattr(Tensor, name), getattr(np, name))
for name in ["log", "sqrt", "reciprocal"]:
    program(name, [POSITIVE], getattr(Tensor, name), getattr(np, name))
program("relu", [A], Tensor.relu, lambda a: np.maximum(a, 0))
program("sigmoid", [A], Tensor.sigmoid, lambda a: 1 / (1 + np.exp(-a)))
program("gelu", [A], Tensor.gelu, lambda a: a / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (a + 0.044715 * a**3))))

program("sum", [floats(5000)], lambda a: a.sum(), tolerance=1e-4)
program("sum-rows", [A], lambda a: a.sum(axis=1))
program("sum-columns", [floats(300, 17)], lambda a: a.sum(axis=0))
program("max", [A], lambda a: a.max(axis=1))
program("mean", [A], lambda a: a.mean(axis=0))
program("variance", [A], lambda a: a.var(axis=1), lambda a: a.var(axis=1, ddof=1))
program("argmax", [A], lambda a: a.argmax(axis=1))
program("any", [A], lambda a: (a > 1.9).any(axis=1))
program("cumsum", [floats(3, 300)], lambda a: a.cumsum(axis=1), tolerance=1e-4)
program("softmax", [floats(8, 200)], Tensor.softmax, softmax, tolerance=1e-6)
program("log-softmax", [A], Tensor.log_softmax, lambda a: np.log(softmax(a)))
program(
    "layernorm", [A], Tensor.layernorm, lambda a: (a - a.mean(1)[:, None]) / np.sqrt(a.var(1) + 1e-5)[:, None]
)

HALVES = [floats(64, 64, dtype=np.float16), floats(64, 64, dtype=np.float16)]
program("matmul", [floats(32, 48), floats(48, 64)], lambda a, b: a @ b)
program("matmul-odd", [floats(13, 29), floats(29, 7)], lambda a, b: a @ b)
program("matmul-batched", [floats(3, 8, 20), floats(3, 20, 12)], lambda a, b: a @ b)
program("matvec", [floats(64), floats(64, 96)], lambda a, b: a @ b)
program("matmul-integer", [integers(16, 24), integers(24, 16)], lambda a, b: a @ b)
program("tensor-cores-f16", HALVES, lambda a, b: a @ b, wide_product, tolerance=4e-3)
program(
    "tensor-cores-f32", HALVES, lambda a, b: a.matmul(b, dtype=dtypes.float), wide_product, tolerance=1e-4
)
program(
    "tensor-cores-bf16",
    [integers(64, 64).astype(np.float32), integers(64, 64).astype(np.float32)],
    lambda a, b: a.cast(dtypes.bfloat16)
    .realize()
    .matmul(b.cast(dtypes.bfloat16).realize(), dtype=dtypes.float),
    wide_product,
)

IMAGES, FILTERS = floats(2, 3, 12, 12), floats(4, 3, 3, 3)
program("conv", [IMAGES, FILTERS], Tensor.conv2d, convolve)
program(
    "conv-padded",
    [IMAGES, FILTERS],
    lambda x, w: x.conv2d(w, stride=2, padding=1),
    lambda x, w: convolve(x, w, 2, 1),
)
program("max-pool", [IMAGES], Tensor.max_pool2d, lambda x: x.reshape(2, 3, 6, 2, 6, 2).max(axis=(3, 5)))
program("average-pool", [IMAGES], Tensor.avg_pool2d, lambda x: x.reshape(2, 3, 6, 2, 6, 2).mean(axis=(3, 5)))

HEADS = [floats(1, 2, 32, 16) for _ in range(3)]
CAUSAL = np.triu(np.full((32, 32), -np.inf), 1)
program("attention", HEADS, Tensor.scaled_dot_product_attention, attend)
program(
    "attention-causal",
    HEADS,
    lambda *qkv: Tensor.scaled_dot_product_attention(*qkv, is_causal=True),
    lambda *qkv: attend(*qkv, CAUSAL),
)
program(
    "attention-f16",
    [each.astype(np.float16) for each in HEADS],
    Tensor.scaled_dot_product_attention,
    attend,
    tolerance=1e-2,
)

program("slice", [A], lambda a: a[3:20:2, ::-3] + 1)
program("transpose", [A], lambda a: a.T + 1)
program("lookup", [A, integers(50, low=-24, high=24)], lambda a, index: a[index])
program(
    "gather",
    [A, integers(24, 5, low=0, high=40)],
    lambda a, index: a.gather(1, index),
    lambda a, index: np.take_along_axis(a, index, 1),
)
program("pad", [A], lambda a: a.pad(((1, 2), (3, 0))), lambda a: np.pad(a, ((1, 2), (3, 0))))
program("concatenate", [A, B], lambda a, b: a.cat(b, dim=1), lambda a, b: np.concatenate([a, b], 1))
program("triangle", [A], Tensor.triu, np.triu)

for dtype in [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]:
    limits = np.iinfo(dtype)
    inputs = [RANDOM.integers(limits.min, limits.max, 200, dtype=dtype), integers(200, low=1, dtype=dtype)]
    program(dtype.__name__, inputs, lambda a, b: (a * b + a // b) ^ (a % b) ^ (a >> 3))
for dtype, tolerance in [(np.float16, 4e-3), (np.float64, 1e-12)]:
    program(
        dtype.__name__,
        [A.astype(dtype), POSITIVE.astype(dtype)],
        lambda a, b: a * b + a / b,
        tolerance=tolerance,
    )
program("bool", [A > 0, B > 0], lambda a, b: (a & ~b) | (a ^ b))
program(
    "bfloat16",
    [A],
    lambda a: (a.cast(dtypes.bfloat16) * 2).realize().float(),
    lambda a: a * 2,
    tolerance=1e-2,
)
program(
    "casts",
    [A * 50],
    lambda a: a.cast(dtypes.int16).cast(dtypes.double),
    lambda a: a.astype(np.int16).astype(np.float64),
)
