"""Triton programs on the simulator, against NumPy."""

import itertools
import os

import numpy as np
import pytest
import triton
import triton_kernels as kernels
from numpy.testing import assert_allclose

import rgcn
import rgcn.triton

TARGETS = ["gfx942", "gfx950", "gfx1100", "gfx1201"]


def random(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(dtype)


def softmax_of(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def softmax():
    x, out = random(37, 1000)[:, 3:784], np.empty((37, 781), np.float32)
    kernels.softmax[(37,)](out, x, 1000, 781, 1024)
    assert_allclose(out, softmax_of(x), rtol=1e-5)


def layer_norm():
    rows, columns = 21, 1500
    x, dy, gain, bias = (random(rows, columns, dtype=np.float16, seed=seed) for seed in range(4))
    out, dx, (means, scales) = np.empty_like(x), np.empty_like(x), np.empty((2, rows), np.float32)
    dgain, dbias = np.zeros((2, columns), np.float32)
    kernels.layer_norm[(rows,)](out, means, scales, x, gain[0], bias[0], columns, 1e-5, 2048)
    kernels.layer_norm_backward[(rows,)](dx, dgain, dbias, dy, x, gain[0], means, scales, columns, 2048)

    x, dy = x.astype(float), dy.astype(float)
    scale = (x.var(1, keepdims=True) + 1e-5) ** -0.5
    normal, gained = (x - x.mean(1, keepdims=True)) * scale, dy * gain[0]
    assert_allclose(out, normal * gain[0] + bias[0], rtol=1e-3, atol=1e-5)
    slope = gained - normal * (normal * gained).mean(1, keepdims=True) - gained.mean(1, keepdims=True)
    assert_allclose(dx, slope * scale, rtol=1e-3, atol=1e-5)
    assert_allclose([dgain, dbias], [(dy * normal).sum(0), dy.sum(0)], atol=1e-4)


def tuned_gemm():
    tiles = [(16, 16, 16, 1), (64, 64, 32, 4)]
    configs = [triton.Config({"M": m, "N": n, "K": k}, num_warps=warps) for m, n, k, warps in tiles]
    tuned = triton.autotune(configs, key=["m", "n", "k"])(kernels.gemm)
    m, n, k = 123, 192, 208
    a, b = random(m, k, dtype=np.float16), random(n, k, dtype=np.float16, seed=1).T
    c = np.empty((m, n), np.float32)
    tuned[lambda tile: (triton.cdiv(m, tile["M"]) * triton.cdiv(n, tile["N"]),)](c, a, b, m, n, k, k, 1, 1, k)
    assert_allclose(c, a.astype(float) @ b.astype(float), atol=1e-4)
    # The small tile loads each element four times as often.
    assert tuned.best_config is configs[1]


def attention(causal=True):
    heads, length, d, scale = 2, 150, 64, 0.2
    q, k, v, dout = (random(heads, length, d, dtype=np.float16, seed=seed) for seed in range(4))
    out, dq, dk, dv = np.empty((4, heads, length, d), np.float16)
    logs = np.empty((heads, length), np.float32)
    common = (out, logs, q, k, v, length, scale, 64, 32, d, causal)
    kernels.attention[(triton.cdiv(length, 64), heads)](*common)
    kernels.attention_backward_kv[(triton.cdiv(length, 32), heads)](dk, dv, dout, *common)
    kernels.attention_backward_q[(triton.cdiv(length, 64), heads)](dq, dout, *common)

    q, k, v, dout = (each.astype(float) for each in (q, k, v, dout))
    weights = softmax_of(np.where(np.tri(length, dtype=bool) | (not causal), q @ k.mT * scale, -np.inf))
    slopes = weights * (dout @ v.mT - (weights @ v * dout).sum(-1, keepdims=True)) * scale
    expected = [weights @ v, slopes @ k, slopes.mT @ q, weights.mT @ dout]
    assert_allclose([out, dq, dk, dv], expected, rtol=2e-3, atol=5e-3)


def unmasked_attention():
    attention(causal=False)


PROGRAMS = [softmax, layer_norm, tuned_gemm, attention, unmasked_attention]

# RGCN_FULL=1 runs every program on every target. Otherwise the targets take turns.
CASES = (
    itertools.product(PROGRAMS, TARGETS)
    if os.environ.get("RGCN_FULL")
    else zip(PROGRAMS, TARGETS[::-1], strict=False)
)


@pytest.mark.filterwarnings("error::rgcn.SimulatorWarning")
@pytest.mark.parametrize(("program", "target"), list(CASES))
def test_a_program_matches_numpy(program, target, monkeypatch):
    loaded = []
    monkeypatch.setattr(
        triton.knobs.runtime,
        "kernel_load_start_hook",
        lambda _, __, name, files, ___: loaded.append(files[f"{name}.hsaco"]),
    )
    rgcn.triton.use_simulator(target)
    program()
    assert loaded
    for path in loaded:
        with open(path, "rb") as file:
            assert rgcn.check(file.read()) == []
