"""Runs llama.cpp's cooperative-matrix products on the simulator, and compares them with NumPy's."""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

M, N, K = 160, 136, 96
BLOCK = 32
# The work-items of a group, its tile of the result, and each wave's.
TILES = {"medium": (128, 64, 32, 32), "large": (128, 128, 64, 64)}
# ggml's numbers.
Q4_0, Q8_0 = 2, 8


def weights(kind: int | None, random: np.random.Generator) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """The bytes of a random matrix A, and its values."""
    if kind is None:
        halves = random.uniform(-1, 1, (M, K)).astype(np.float16)
        return halves.view(np.uint8), halves.astype(np.float32)
    scales = random.uniform(0.01, 0.02, (M * K // BLOCK, 1)).astype(np.float16)
    packed = random.integers(0, 256, (len(scales), BLOCK if kind == Q8_0 else BLOCK // 2), np.uint8)
    quants = (
        packed.view(np.int8) if kind == Q8_0 else np.hstack([packed & 15, packed >> 4]).astype(np.int8) - 8
    )
    return np.hstack([scales.view(np.uint8), packed]), (scales.astype(np.float32) * quants).reshape(M, K)


def check(rgcn: Path, module: Path, kind: int | None, tile: str, target: str) -> bool:
    items, side, wave_rows, wave_columns = TILES[tile]
    constants = {
        0: items,
        1: side,
        2: side,
        3: BLOCK,
        4: wave_rows,
        5: wave_columns,
        7: 16,
        8: 16,
        9: 16,
        10: 32,
    }
    constants |= {11: 1} | ({} if kind is None else {12: kind})
    random = np.random.default_rng(0)
    stored, a = weights(kind, random)
    b = random.uniform(-1, 1, (N, K)).astype(np.float16)
    # One batch, whose divisors are all 1, and no split of K.
    pushed = [M, N, K, K, K, M, M * K, N * K, M * N, 0, 1, K, 1, 1, 1, 1, N, 0, 0, 0, 0, 0, 0, 1, 1, 1, 0, 0]
    with tempfile.TemporaryDirectory() as name:
        code, left, right = (Path(name, file) for file in ("code.hsaco", "a.npy", "b.npy"))
        # The shader reads whole tiles.
        np.save(left, np.concatenate([stored.ravel(), np.zeros(stored.size, np.uint8)]))
        np.save(right, np.vstack([b, np.zeros_like(b)]))
        settings = [f"--specialize={key}={value}" for key, value in constants.items()]
        compiled = subprocess.run(
            [rgcn, "compile", module, "--mcpu", target, "--stats", "-o", code, *settings],
            capture_output=True,
            text=True,
            check=True,
        )
        arguments = [left, right, f"f32x{M * N}", "null", "u32=" + ",".join(map(str, pushed))]
        ran = subprocess.run(
            [rgcn, "run", code, "--groups", f"{-(-M // side)},{-(-N // side)}", *map(str, arguments)],
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
    found = np.array(ran.stdout.splitlines()[2].split()[1:], np.float32).reshape(N, M)
    expected = b.astype(np.float32) @ a.T
    error = float(np.abs(found - expected).max() / np.abs(expected).max())
    scratch = int(re.findall(r"(\d+) of scratch", compiled.stderr)[0])
    print(f"{target} {module.stem} type {kind} {tile}: error {error:.1e}, {scratch} bytes of scratch")
    return error < (5e-3 if "f16acc" in module.stem else 5e-4) and scratch == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="what llama_shaders.py has filled")
    parser.add_argument("--rgcn", type=Path, required=True)
    options = parser.parse_args()
    results = [
        check(options.rgcn, options.folder / f"matmul_{name}{sums}_cm1.spv", kind, tile, target)
        for target in ("gfx1100", "gfx1201")
        for name, kind in (("f16", None), ("quant_f16", Q4_0), ("quant_f16", Q8_0))
        for sums in ("", "_f16acc")
        for tile in TILES
    ]
    raise SystemExit(not all(results))


if __name__ == "__main__":
    main()
