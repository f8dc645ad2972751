"""llama.cpp's matrix products and attention, by source file."""

import struct
from collections.abc import Sequence

from ggml import ONE, blocks_in, bytes_in, divisor, quantized, structure, type_name
from kernels import NULL, TO_THE_BOUND, Argument, Buffer, Kernel, floats, i64, integers

NO_FUSION = structure("80x")
# The ratio and three strides for the one channel, and for the one sample.
ONE_MATRIX: list[Argument] = [ONE, 0, 0, 0] * 2
ALL_LDS = 65536


def mmvf(source: str, element: str, accumulator: str, columns: int, wave: int) -> Kernel:
    rows, depth = 4, 2048
    arguments: list[Argument] = [floats(element, rows * depth), floats("f32", columns * depth, seed=1), NULL]
    arguments += [NO_FUSION, Buffer("f32", rows * columns), depth // 2, ONE, depth, depth // 2, rows]
    function = f"mul_mat_vec_f<{source}, {accumulator}, {columns}, 128>"
    return Kernel(
        f"mmvf_{element}_{columns}", function, [rows], [128], [*arguments, *ONE_MATRIX, 0], 4 * wave
    )


def mmvq(kind: str, columns: int, wave: int) -> Kernel:
    rows, depth = 16, 8192
    arguments: list[Argument] = [quantized(kind, rows * depth), quantized("q8_1", columns * depth, 1), NULL]
    arguments += [NO_FUSION, Buffer("f32", rows * columns), depth, ONE]
    arguments += [blocks_in(kind, depth), blocks_in("q8_1", depth), rows, *ONE_MATRIX, 0]
    function = f"mul_mat_vec_q<{type_name(kind)}, {columns}, false>"
    return Kernel(f"mmvq_{kind}_{columns}", function, [2], [wave, TO_THE_BOUND], arguments)


def mmq_activations(kind: str, blocks: int) -> Buffer:
    """Blocks of four words of scales and 128 bytes. The scales are pairs of f16 or single f32, by `kind`."""
    pattern: list[float] = []
    for seed in range(7):
        scales = floats("f32", 8, 1 / 32, 1 / 4, seed).pattern
        is_halves = kind in ("q4_0", "q5_1", "q2_K", "q4_K", "q5_K")
        packed = struct.pack("<8e", *scales[:8]) if is_halves else struct.pack("<4f", *scales[:4])
        pattern += [*struct.unpack("<4I", packed), *integers("u32", 32, 0, 2**32 - 1, seed).pattern[:32]]
    return Buffer("u32", 36 * blocks, pattern)


def mmq(kind: str, columns: int, checks_rows: bool, wave: int) -> Kernel:
    """One tile. It is 128 rows high in waves of 64, and 64 in waves of 32."""
    rows, depth = 2 * wave - (5 if checks_rows else 0), 1024
    # The kernel copies whole multiples of its work-group, so the activations are padded.
    activations = mmq_activations(kind, columns * depth // 128 + 16)
    arguments: list[Argument] = [quantized(kind, rows * depth), NULL, activations, NULL, NULL]
    arguments += [Buffer("f32", rows * columns), NULL, NULL, 0, 0.0, NULL, NULL]
    arguments += [divisor(blocks_in(kind, depth)), rows, columns, blocks_in(kind, depth), columns, rows]
    arguments += [ONE, ONE, 0, 0, 0, ONE, ONE, 0, 0, 0, ONE]
    function = f"mul_mat_q<{type_name(kind)}, {columns}, {str(checks_rows).lower()}, GGML_PREC_Q8, false>"
    return Kernel(f"mmq_{kind}_{columns}", function, [1], [wave, TO_THE_BOUND], arguments, ALL_LDS)


def attention_arguments(width: int, queries: int, heads: int, kind: str) -> list[Argument]:
    """The heads share 512 keys and values."""
    keys = 512
    row = bytes_in(kind, width)
    cache = [
        floats("f16", keys * width, seed=n) if kind == "f16" else quantized(kind, keys * width, n)
        for n in (1, 2)
    ]
    arguments: list[Argument] = [floats("f32", heads * queries * width), *cache]
    arguments += [floats("f16", queries * keys, -2, 0, 3), NULL, NULL, NULL]
    arguments += [Buffer("f32", heads * queries * width), NULL, width**-0.5, 0.0, 1.0, 1.0, heads, 0.0]
    arguments += [width, divisor(queries), heads, 1, 4 * width, 4 * width * queries, 0]
    strides: list[Argument] = [row, row * keys, *i64(0)]
    arguments += [width, keys, 1, 1, *strides, *strides]
    return [*arguments, queries, 1, 1, 2 * keys, *i64(0, 0)]


def attention_by_vector(width: int, queries: int, kind: str) -> Kernel:
    function = f"flash_attn_ext_vec<{width}, {queries}, {type_name(kind)}, {type_name(kind)}, false>"
    arguments = attention_arguments(width, queries, 1, kind)
    return Kernel(f"attention_vec_{width}_{kind}", function, [1], [32, TO_THE_BOUND], arguments)


def attention_by_tile(width: int, queries: int, heads: int) -> Kernel:
    function = f"flash_attn_tile<{width}, {width}, {queries}, {heads}, false>"
    arguments = attention_arguments(width, queries, heads, "f16")
    return Kernel(f"attention_tile_{width}", function, [1], [32, TO_THE_BOUND], arguments)


def attention_by_matrix(width: int, queries: int, heads: int, wave: int) -> Kernel:
    function = f"flash_attn_ext_f16<{width}, {width}, {queries}, {heads}, false, false, false>"
    arguments = attention_arguments(width, queries, heads, "f16")
    return Kernel(f"attention_mma_{width}", function, [1], [wave, TO_THE_BOUND], arguments, ALL_LDS)


def files(wave: int) -> dict[str, Sequence[Kernel]]:
    by_vector = [("q4_0", 1), ("q8_0", 4), ("q5_1", 2), ("q2_K", 1), ("q3_K", 1), ("q4_K", 1), ("q4_K", 8)]
    by_vector += [("q6_K", 2), ("iq1_s", 1), ("iq2_xxs", 1), ("iq3_s", 1), ("iq4_xs", 2)]
    by_tile = [("q4_0", 32, False), ("q8_0", 64, False), ("q4_K", 32, True), ("q6_K", 16, False)]
    by_tile += [("iq2_xxs", 16, False)]
    return {
        "mmvf.cu": [
            mmvf("float", "f32", "float", 1, wave),
            mmvf("half", "f16", "float", 4, wave),
            mmvf("nv_bfloat16", "bf16", "float", 2, wave),
        ],
        "mmvq.cu": [mmvq(kind, columns, wave) for kind, columns in by_vector],
        "mmq.cuh": [mmq(kind, columns, checks_rows, wave) for kind, columns, checks_rows in by_tile],
        "fattn-vec.cuh": [attention_by_vector(64, 2, "f16"), attention_by_vector(128, 1, "q4_0")],
        "fattn-tile.cuh": [attention_by_tile(64, 8, 2), attention_by_tile(128, 1, 4)],
        "fattn-mma-f16.cuh": [attention_by_matrix(64, 16, 4, wave)],
    }
