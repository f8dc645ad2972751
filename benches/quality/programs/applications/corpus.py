"""Launches for the HIP sources among the outside inputs."""

from pathlib import Path

from kernels import Argument, Buffer, Kernel, Unit, commas, floats, i64, integers, small_halves


def black_scholes(element: str) -> Kernel:
    inputs = [floats(element, 500, 0.5, 3, seed) for seed in range(3)]
    outputs = [Buffer(element, 500)] * 2
    name = f"black_scholes_{element}"
    return Kernel(name, name, [4], [128], [*inputs, *outputs, f"{element}=0.05", f"{element}=0.3", 500])


def raytrace() -> list[Argument]:
    # Centre, radius, colour and mirror.
    spheres = [0, -101, 4, 100, 0.75, 0.75, 0.25, 0.25, -1, 0, 4, 1, 0.875, 0.25, 0.25, 0.75]
    spheres += [1.125, 0, 4.5, 1, 0.25, 0.875, 0.25, 0.5, 0.25, -0.75, 2.5, 0.25, 0.25, 0.25, 0.875, 0]
    camera = "f32=" + commas([0, 0, 0, 0.48, 0.8, -0.36, 0.1])
    return [Buffer("f32", 32, spheres), 4, camera, Buffer("u32", 22 * 14), 22, 14, 6]


def units(sources: Path, wave: int) -> list[Unit]:
    def plain(name: str, groups: list[int], size: list[int], *arguments: Argument) -> Kernel:
        return Kernel(name, name, groups, size, arguments)

    def transpose(name: str, element: str) -> Kernel:
        arguments: list[Argument] = [integers(element, 45 * 37, 0, 999), Buffer(element, 45 * 37), 45, 37]
        return Kernel(f"transpose_{element}", f"transpose<{name}>", [2, 2], [32, 8], arguments)

    total = Buffer("f32", 1)
    view = ["f64=-2", "f64=-1.2", "f64=0.11"]
    matrices = [floats("f32", count) for count in (70 * 53, 53 * 75, 70 * 75)]
    halves = [floats("f16", 900), floats("f16", 300, 0.5, 1.5), Buffer("f16", 900)]
    bins = [Buffer("u64", 256), Buffer("u32", 1)]
    blocks = [small_halves(3 * 150 * 9), small_halves(150 * 18)]
    starts, columns = Buffer("i32", 6, [0, 3, 3, 150, 214, 300]), integers("i32", 300, 0, 49)
    csr = [starts, columns, floats("f32", 300), floats("f32", 50), Buffer("f32", 5)]
    coo = [integers("i32", 300, 0, 19, 1), columns, floats("f64", 300), floats("f64", 50), Buffer("f64", 20)]
    files = {
        "bitonic": [plain("bitonic", [2], [256], integers("u64", 1024, 0, 2**64 - 1))],
        "black_scholes": [black_scholes("f32"), black_scholes("f64")],
        "histogram": [plain("histogram", [2], [96], integers("u8", 700, 0, 255), *bins, 700)],
        "mandelbrot": [plain("mandelbrot", [2, 3], [16, 8], Buffer("u8", 3 * 30 * 21), 30, 21, *view, 37)],
        "quant_dot": [
            plain("matvec_q4_q8", [3], [wave], *blocks, Buffer("f32", 3), 150),
            plain("quantise_q8", [2], [128], floats("f32", 256, -4, 4), Buffer("u8", 8 * 36)),
        ],
        "raytrace": [plain("raytrace", [2, 2], [16, 8], *raytrace())],
        "reduce": [
            plain("reduce_atomic", [1], [256], floats("f32", 1000, 0, 1), total, *i64(1000)),
            plain("reduce_last_block", [5], [128], floats("f32", 600, 0, 1), Buffer("f32", 5), total, 600),
        ],
        "rmsnorm_dpp": [plain("rmsnorm_dpp", [3], [wave], *halves, 150, 1e-5)],
        "sgemm": [plain("sgemm", [2, 2], [16, 16], *matrices, 70, 75, 53, 1.5, -0.5)],
        "spmv": [plain("spmv_csr", [3], [2 * wave], *csr, 5), plain("spmv_coo", [3], [128], *coo, 300)],
        "transpose": [transpose("float", "f32"), transpose("u16", "u16")],
    }
    return [Unit(f'#include "{name}.hip"', kernels, [f"-I{sources}"]) for name, kernels in files.items()]
