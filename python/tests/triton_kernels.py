"""The layers of a transformer in Triton, for the tests and for `benches/triton_compile.py`."""

import triton
import triton.language as tl

LOG2_E = tl.constexpr(1.4426950408889634)


@triton.jit
def softmax(out, x, stride, columns, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    row = tl.load(x + tl.program_id(0) * stride + at, mask=at < columns, other=-float("inf")).to(tl.float32)
    powers = tl.exp(row - tl.max(row))
    tl.store(out + tl.program_id(0) * columns + at, powers / tl.sum(powers), mask=at < columns)


@triton.jit
def layer_norm(out, means, scales, x, gain, bias, columns, epsilon, BLOCK: tl.constexpr):
    row, at = tl.program_id(0), tl.arange(0, BLOCK)
    inside = at < columns
    values = tl.load(x + row * columns + at, mask=inside, other=0).to(tl.float32)
    mean = tl.sum(values) / columns
    centred = tl.where(inside, values - mean, 0)
    scale = tl.rsqrt(tl.sum(centred * centred) / columns + epsilon)
    result = centred * scale * tl.load(gain + at, mask=inside) + tl.load(bias + at, mask=inside)
    tl.store(out + row * columns + at, result, mask=inside)
    tl.store(means + row, mean)
    tl.store(scales + row, scale)


@triton.jit
def layer_norm_backward(dx, dgain, dbias, dy, x, gain, means, scales, columns, BLOCK: tl.constexpr):
    row, at = tl.program_id(0), tl.arange(0, BLOCK)
    inside = at < columns
    slope = tl.load(dy + row * columns + at, mask=inside, other=0).to(tl.float32)
    scale = tl.load(scales + row)
    values = tl.load(x + row * columns + at, mask=inside, other=0).to(tl.float32)
    normal = tl.where(inside, (values - tl.load(means + row)) * scale, 0)
    gained = slope * tl.load(gain + at, mask=inside, other=0)
    result = (gained - (normal * tl.sum(normal * gained) + tl.sum(gained)) / columns) * scale
    tl.store(dx + row * columns + at, result, mask=inside)
    tl.atomic_add(dgain + at, slope * normal, mask=inside, sem="relaxed")
    tl.atomic_add(dbias + at, slope, mask=inside, sem="relaxed")


@triton.jit
def gemm(
    c, a, b, m, n, k, a_row, a_step, b_step, b_column,
    M: tl.constexpr, N: tl.constexpr, K: tl.constexpr, GELU: tl.constexpr = False,
):  # fmt: skip
    # Programs go down bands of eight tiles, so that neighbours share columns of B.
    band_size = 8 * tl.cdiv(n, N)
    first = tl.program_id(0) // band_size * 8
    height = min(tl.cdiv(m, M) - first, 8)
    within = tl.program_id(0) % band_size
    rows = (first + within % height) * M + tl.arange(0, M)
    columns = within // height * N + tl.arange(0, N)
    steps = tl.arange(0, K)
    a += (rows % m)[:, None] * a_row + steps * a_step
    b += steps[:, None] * b_step + (columns % n) * b_column
    total = tl.zeros((M, N), tl.int32 if a.dtype.element_ty == tl.int8 else tl.float32)
    for done in range(0, k, K):
        left = tl.load(a, mask=steps < k - done, other=0.0)
        right = tl.load(b, mask=steps[:, None] < k - done, other=0.0)
        total = tl.dot(left, right, total, out_dtype=total.dtype)
        a += K * a_step
        b += K * b_step
    if GELU:
        total *= 0.5 + 0.5 * tl.erf(total * 0.7071067811865476)
    tl.store(c + rows[:, None] * n + columns, total, mask=(rows < m)[:, None] & (columns < n))


@triton.jit
def _rows(base, first, length, COUNT: tl.constexpr, D: tl.constexpr):
    """Pointers to some rows of this program's head, and their mask."""
    rows = first + tl.arange(0, COUNT)
    return base + (tl.program_id(1) * length + rows)[:, None] * D + tl.arange(0, D), (rows < length)[:, None]


@triton.jit
def _load_rows(base, first, length, COUNT: tl.constexpr, D: tl.constexpr):
    pointers, inside = _rows(base, first, length, COUNT, D)
    return tl.load(pointers, mask=inside, other=0.0)


@triton.jit
def _store_rows(base, first, length, values):
    pointers, inside = _rows(base, first, length, values.shape[0], values.shape[1])
    tl.store(pointers, values, mask=inside)


@triton.jit
def _scores(q, k, row, column, length, scale, CAUSAL: tl.constexpr):
    """As powers of two."""
    rows, columns = row + tl.arange(0, q.shape[0]), column + tl.arange(0, k.shape[0])
    visible = (columns < length)[None, :]
    if CAUSAL:
        visible &= columns <= rows[:, None]
    return tl.where(visible, tl.dot(q, k.T) * (scale * LOG2_E), -float("inf"))


@triton.jit
def attention(
    out, logs, queries, keys, values, length, scale,
    M: tl.constexpr, N: tl.constexpr, D: tl.constexpr, CAUSAL: tl.constexpr,
):  # fmt: skip
    row = tl.program_id(0) * M
    q = _load_rows(queries, row, length, M, D)
    most, total = tl.full((M,), -float("inf"), tl.float32), tl.zeros((M,), tl.float32)
    result = tl.zeros((M, D), tl.float32)
    for column in range(0, min(row + M, length) if CAUSAL else length, N):
        scores = _scores(q, _load_rows(keys, column, length, N, D), row, column, length, scale, CAUSAL)
        new = tl.maximum(most, tl.max(scores, 1))
        weights, decay = tl.exp2(scores - new[:, None]), tl.exp2(most - new)
        result = tl.dot(
            weights.to(q.dtype), _load_rows(values, column, length, N, D), result * decay[:, None]
        )
        most, total = new, total * decay + tl.sum(weights, 1)
    _store_rows(out, row, length, result / total[:, None])
    rows = row + tl.arange(0, M)
    tl.store(logs + tl.program_id(1) * length + rows, most + tl.log2(total), mask=rows < length)


@triton.jit
def _slopes(q, k, v, out, dout, logs, row, column, length, scale, CAUSAL: tl.constexpr):
    """A tile's weights, the gradient of its scores, and that of its rows of the output."""
    do = _load_rows(dout, row, length, q.shape[0], q.shape[1])
    o = _load_rows(out, row, length, q.shape[0], q.shape[1])
    rows = row + tl.arange(0, q.shape[0])
    log = tl.load(logs + tl.program_id(1) * length + rows, mask=rows < length, other=float("inf"))
    weights = tl.exp2(_scores(q, k, row, column, length, scale, CAUSAL) - log[:, None])
    slopes = weights * (tl.dot(do, v.T) - tl.sum(o.to(tl.float32) * do, 1)[:, None]) * scale
    return weights.to(q.dtype), slopes.to(q.dtype), do


@triton.jit
def attention_backward_kv(
    dkeys, dvalues, dout, out, logs, queries, keys, values, length, scale,
    M: tl.constexpr, N: tl.constexpr, D: tl.constexpr, CAUSAL: tl.constexpr,
):  # fmt: skip
    column = tl.program_id(0) * N
    k, v = _load_rows(keys, column, length, N, D), _load_rows(values, column, length, N, D)
    dk, dv = tl.zeros((N, D), tl.float32), tl.zeros((N, D), tl.float32)
    for row in range(column // M * M if CAUSAL else 0, length, M):
        q = _load_rows(queries, row, length, M, D)
        weights, slopes, do = _slopes(q, k, v, out, dout, logs, row, column, length, scale, CAUSAL)
        dk, dv = tl.dot(slopes.T, q, dk), tl.dot(weights.T, do, dv)
    _store_rows(dkeys, column, length, dk)
    _store_rows(dvalues, column, length, dv)


@triton.jit
def attention_backward_q(
    dqueries, dout, out, logs, queries, keys, values, length, scale,
    M: tl.constexpr, N: tl.constexpr, D: tl.constexpr, CAUSAL: tl.constexpr,
):  # fmt: skip
    row = tl.program_id(0) * M
    q = _load_rows(queries, row, length, M, D)
    dq = tl.zeros((M, D), tl.float32)
    for column in range(0, min(row + M, length) if CAUSAL else length, N):
        k, v = _load_rows(keys, column, length, N, D), _load_rows(values, column, length, N, D)
        dq = tl.dot(_slopes(q, k, v, out, dout, logs, row, column, length, scale, CAUSAL)[1], k, dq)
    _store_rows(dqueries, row, length, dq)
