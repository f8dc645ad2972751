"""The data formats that llama.cpp's kernels take."""

import struct

from kernels import Buffer, commas, small_halves

# The values and the bytes in a block of each type.
BLOCKS = {
    "f16": (1, 2),
    "q4_0": (32, 18),
    "q5_0": (32, 22),
    "q5_1": (32, 24),
    "q8_0": (32, 34),
    "q8_1": (32, 36),
    "q2_K": (256, 84),
    "q3_K": (256, 110),
    "q4_K": (256, 144),
    "q5_K": (256, 176),
    "q6_K": (256, 210),
    "iq1_s": (256, 50),
    "iq2_xxs": (256, 66),
    "iq3_s": (256, 110),
    "iq4_nl": (32, 18),
    "iq4_xs": (256, 136),
}


def type_name(kind: str) -> str:
    return f"GGML_TYPE_{kind.upper()}"


def blocks_in(kind: str, values: int) -> int:
    return values // BLOCKS[kind][0]


def bytes_in(kind: str, values: int) -> int:
    return blocks_in(kind, values) * BLOCKS[kind][1]


def quantized(kind: str, values: int, seed: int = 0) -> Buffer:
    return small_halves(bytes_in(kind, values) // 2, seed)


def divisor(value: int) -> str:
    """The multiplier and shift of Granlund and Montgomery's division, and the divisor itself."""
    shift = (value - 1).bit_length()
    return "u32=" + commas([2**32 * (2**shift - value) // value + 1, shift, value])


def structure(layout: str, *fields: float) -> str:
    """`layout` is in the notation of `struct`, with the padding spelled out."""
    return "u8=" + commas(struct.pack("<" + layout, *fields))


ONE = divisor(1)
