"""llama.cpp's kernels other than products and attention, by source file."""

import math
from collections.abc import Sequence

from ggml import BLOCKS, ONE, bytes_in, divisor, quantized, structure
from kernels import NULL, TO_THE_BOUND, Argument, Buffer, Kernel, floats, i64, integers

ROWS, COLUMNS = 3, 1024
COUNT = ROWS * COLUMNS
INPUT, OUTPUT, HALF_OUTPUT = floats("f32", COUNT, -2, 2), Buffer("f32", COUNT), Buffer("f16", COUNT)


def norms() -> list[Kernel]:
    rows: list[Argument] = [INPUT, OUTPUT, COLUMNS, 1, 1, *i64(COLUMNS, COUNT, COUNT), 1e-5]
    weights = [*i64(0, 0, 0), divisor(COLUMNS), ONE, ONE, ONE]
    fused = [*rows, floats("f32", COLUMNS), *weights, floats("f32", COLUMNS, seed=1), *weights, 1.0]
    return [
        Kernel("norm", "norm_f32<256>", [ROWS], [256], [*rows, NULL, NULL], 256),
        Kernel("group_norm", "group_norm_f32<1024>", [1], [1024], [INPUT, OUTPUT, COUNT, COUNT, 1e-5], 256),
        Kernel("rms_norm", "rms_norm_f32<float, 256, 1, false, true, true>", [ROWS], [256], fused, 128),
        Kernel("rms_norm_vec", "rms_norm_f32<float, 128, 2, true, true>", [ROWS], [128], fused, 128),
    ]


def rope(name: str, element: str, sections: list[Argument]) -> Kernel:
    """Three tokens with two heads of 512, of which 448 turn."""
    strides = [512, 1024, COUNT]
    arguments: list[Argument] = [INPUT, Buffer(element, COUNT), 512, 2, 3, *strides, *strides, 448, 0]
    arguments += [integers("i32", 12, 1, 40), 0.5, 1.0, 1.0, "f32=8,40", 0.96, NULL]
    arguments += [*sections, NULL, 0, "u8=0"]
    destination = "half" if element == "f16" else "float"
    return Kernel(name, f"{name}<true, false, float, {destination}>", [6], [1, 256], arguments)


def softmax(name: str, template_arguments: str, size: int) -> Kernel:
    shape = [COLUMNS, ROWS, ROWS, COLUMNS, ROWS, 1, 1, 2 * COLUMNS, 2 * COUNT, 2 * COUNT, 1, 1]
    parameters = structure("qI4x12q4f", 1, 1, *shape, 0.5, 0, 1, 1)
    arguments: list[Argument] = [INPUT, floats("f16", COUNT, -2, 0), NULL, OUTPUT, parameters]
    return Kernel(
        name, f"soft_max_f32<{template_arguments}, half>", [ROWS], [size], arguments, 4 * COLUMNS + 128
    )


def conversions() -> list[Kernel]:
    sizes = {"q3_K": 64, "q4_K": 32, "q6_K": 64, "iq2_xxs": 32, "iq3_s": 32, "iq4_xs": 32}
    kernels = [
        Kernel(
            f"dequantize_{kind}",
            f"dequantize_block_{kind}<half>",
            [COUNT // 256],
            [size],
            [quantized(kind, COUNT), HALF_OUTPUT],
        )
        for kind, size in sizes.items()
    ]
    shape = [*i64(COLUMNS, ROWS, 1), ONE, *i64(COLUMNS // 32, 0, 0)]
    function = "dequantize_block<QK5_0, QR5_0, dequantize_q5_0, float>"
    return [
        *kernels,
        Kernel("dequantize_q5_0", function, [2], [256], [quantized("q5_0", COUNT), OUTPUT, *shape]),
    ]


def copy(kind: str, function: str) -> Kernel:
    values, size = BLOCKS[kind]
    total = bytes_in(kind, COUNT)
    source = i64(COLUMNS, ROWS, 1, 4, 4 * COLUMNS, 4 * COUNT, 4 * COUNT)
    destination = i64(COLUMNS, ROWS, 1, size, total // ROWS, total, total)
    arguments: list[Argument] = [INPUT, Buffer("u16", total // 2), *i64(COUNT), *source, *destination]
    return Kernel(f"copy_{kind}", function, [math.ceil(COUNT / values / 64)], [64], arguments)


def get_rows() -> Kernel:
    row = bytes_in("q8_0", COLUMNS)
    arguments: list[Argument] = [quantized("q8_0", 8 * COLUMNS), Buffer("i32", ROWS, [5, 0, 7]), OUTPUT]
    arguments += [*i64(COLUMNS, 1), ONE, *i64(COLUMNS, COUNT, COUNT, row, 8 * row, 8 * row, 1, ROWS, ROWS)]
    return Kernel("get_rows", "k_get_rows<QK8_0, QR8_0, dequantize_q8_0, float>", [ROWS, 2], [256], arguments)


def im2col() -> Kernel:
    """32 channels of 4 by 4, and a window of 3 by 3 with a border."""
    arguments: list[Argument] = [floats("f32", 512), Buffer("f16", 16 * 288)]
    arguments += [*i64(32, 4, 4, 4, 4, 3, 3, 1, 16, 512, 4, 9, 288), *[1] * 6]
    return Kernel("im2col", "im2col_kernel<half>", [4, 4], [64], arguments)


def quantizations() -> list[Kernel]:
    output, shape = Buffer("u32", COUNT // 32 * 9), i64(COLUMNS, COLUMNS, COUNT, COUNT, COLUMNS)
    for_mmq = "quantize_mmq_q8_1<MMQ_Q8_1_DS_LAYOUT_DS4, false>"
    return [
        Kernel("quantize_q8_1", "quantize_q8_1", [4, ROWS], [256], [INPUT, output, *shape, ROWS, ONE]),
        Kernel("quantize_mmq", for_mmq, [ROWS, 2], [128], [INPUT, NULL, output, *shape, ROWS, 1, 0]),
    ]


def broadcast() -> Kernel:
    weights = floats("f32", COLUMNS)
    arguments: list[Argument] = [
        INPUT,
        weights,
        OUTPUT,
        COLUMNS,
        ROWS,
        1,
        ONE,
        divisor(COLUMNS),
        ONE,
        ONE,
        ONE,
    ]
    arguments += [COLUMNS, COUNT, COUNT, 1, COLUMNS, COUNT, COUNT, 1, COLUMNS, COLUMNS, COLUMNS, weights]
    function = "k_bin_bcast<op_mul, float, float, float, const float *>"
    return Kernel("broadcast_mul", function, [4, ROWS], [128], arguments)


def experts(wave: int) -> Kernel:
    arguments: list[Argument] = [floats("f32", 1024, -4, 4), Buffer("f32", 64), Buffer("i32", 1024), NULL]
    arguments += [8, 8, 1e-4, 1.0, structure("4B2i", 0, 0, 1, 0, 1, 1)]
    return Kernel("top_experts", "topk_moe_cuda<128, false>", [1], [wave, TO_THE_BOUND], arguments)


def state_convolution() -> Kernel:
    """128 channels, 13 tokens and 4 taps."""
    arguments: list[Argument] = [floats("f32", 128 * 16), floats("f32", 128 * 4), NULL, 4, 64, 128 * 64, 16]
    arguments += [Buffer("f32", 128 * 13), 4, 512, 512 * 13, *i64(13)]
    return Kernel("ssm_conv", "ssm_conv_f32<true, 128, 4>", [1], [128], arguments)


def recurrence() -> Kernel:
    """One head of 64, for six tokens."""
    inputs = [floats("f32", 6 * 64, seed=seed) for seed in range(5)]
    arguments: list[Argument] = [1, 6, 64, 1, *inputs, floats("f32", 64 * 64), Buffer("f32", 70 * 64)]
    return Kernel("rwkv_wkv", "rwkv_wkv_f32<64>", [1], [64], arguments)


def files(wave: int) -> dict[str, Sequence[Kernel]]:
    strides = [1, COLUMNS, COUNT, COUNT]
    sums: list[Argument] = [INPUT, OUTPUT, *i64(COLUMNS, ROWS, 1, 1, *strides, *strides)]
    order: list[Argument] = [INPUT, Buffer("i32", 400), 200, 256]
    gated: list[Argument] = [INPUT, floats("f32", COUNT), OUTPUT, *i64(COUNT, COLUMNS, COLUMNS, COLUMNS)]
    rotated: list[Argument] = [INPUT, OUTPUT, *i64(COUNT // 256), 0.0625]
    # Eight channels of 16 by 16, averaged over windows of 3 by 3 at every second place.
    pooled: list[Argument] = [16, 16, 8, 8, 3, 3, 2, 2, 1, 1, 512, INPUT, Buffer("f32", 512), 1]
    enlarged: list[Argument] = [INPUT, OUTPUT, 4, 32, 256, 512, 8, 8, 16, 16, 2, 1, 2.0, 2.0, 1.0, 1.0, 0.5]
    return {
        "norm.cu": norms(),
        "rope.cu": [rope("rope_neox", "f16", []), rope("rope_multi", "f32", ["i32=64,80,80,0", "u8=0"])],
        "softmax.cu": [
            softmax("softmax", "true, 0, 0", 256),
            softmax("softmax_1024", "true, 1024, 1024", 1024),
        ],
        "convert.cu": conversions(),
        "cpy.cu": [
            copy("f16", "cpy_scalar<cpy_1_scalar<float, half>>"),
            copy("q8_0", "cpy_f32_q<cpy_blck_f32_q8_0, QK8_0>"),
            copy("q5_0", "cpy_f32_q<cpy_blck_f32_q5_0, QK5_0>"),
        ],
        "argsort.cu": [Kernel("argsort", "k_argsort_f32_i32<GGML_SORT_ORDER_DESC>", [2], [256], order, 1024)],
        "argmax.cu": [
            Kernel("argmax", "argmax_f32", [ROWS], [256], [INPUT, Buffer("i32", ROWS), *i64(COLUMNS)])
        ],
        "im2col.cu": [im2col()],
        "getrows.cu": [get_rows()],
        "quantize.cu": quantizations(),
        "binbcast.cu": [broadcast()],
        "unary.cu": [Kernel("gated_gelu", "unary_gated_op_kernel<op_gelu, float>", [12], [256], gated)],
        "topk-moe.cu": [experts(wave)],
        "ssm-conv.cu": [state_convolution()],
        "cumsum.cu": [Kernel("cumsum", "cumsum_kernel<float>", [ROWS], [128], sums, 1024)],
        "wkv.cu": [recurrence()],
        "fwht.cu": [Kernel("hadamard", "fwht_cuda<256, float>", [3], [wave, 4], rotated)],
        "pool2d.cu": [Kernel("pool2d", "pool2d_nchw_kernel<float, float>", [2], [256], pooled)],
        "upscale.cu": [Kernel("upscale_bicubic", "upscale_f32_bicubic", [2], [256], enlarged)],
    }
