"""The launches of rocprim.hip, and of the device-level kernels of rocPRIM 5.3."""

from pathlib import Path

from kernels import NULL, Argument, Buffer, Kernel, Unit, floats, i64, integers

SIZE = 256
ELEMENTS = {
    "int": "i32",
    "unsigned": "u32",
    "uint64_t": "u64",
    "short": "i16",
    "float": "f32",
    "double": "f64",
}
# A function object without members still takes a byte.
EMPTY = "u8=0"


def data(kind: str, count: int) -> Buffer:
    element = ELEMENTS[kind]
    if element.startswith("f"):
        return floats(element, count, -64, 64)
    return integers(element, count, 0, 2 ** int(element[1:]) - 1 if element.startswith("u") else 30000)


def tile(name: str, kind: str, items: int, algorithm: str = "") -> Kernel:
    count = 2 * SIZE * items
    choice = f", rp::{name}_algorithm::{algorithm}" if algorithm else ""
    return Kernel(
        "_".join(filter(None, [name, algorithm.removeprefix("using_"), ELEMENTS[kind]])),
        f"{name}<{kind}, {items}{choice}>",
        [2],
        [SIZE],
        [data(kind, count), Buffer(ELEMENTS[kind], count)],
    )


def device_kernels() -> list[Kernel]:
    def kernel(name: str, function: str, groups: int, *arguments: Argument) -> Kernel:
        return Kernel(f"device_{name}", f"rp::detail::{function}", [groups], [SIZE], arguments)

    # No length is a whole number of tiles, so the code for a partial one runs too.
    reduce = "block_reduce_kernel<true, Reduction, float, float *, float *, float, rp::plus<float>>"
    scan = "single_scan_kernel<true, Scan, int *, int *, rp::plus<int>, int>"
    by_segment = "segmented_reduce_kernel<Reduction, int *, int *, int *, int, rp::minimum<int>>"
    scan_segments = (
        "segmented_scan_kernel<false, Scan, float, float *, float *, int *, float, rp::plus<float>>"
    )
    radix = "sort_single_kernel<SIZE, 6, false, float *, float *, NoValues, NoValues>"
    digits = "fill_digit_counts_kernel<SIZE, 8, 6, false, unsigned *, unsigned>"
    sort = "block_sort_kernel<SIZE, 4, int *, int *, NoValues, NoValues, unsigned, rp::less<int>>"
    merge = "block_merge_kernel<SIZE, int *, int *, NoValues, NoValues, unsigned, rp::less<int>>"
    merge_path = "block_merge_kernel<SIZE, 4, int *, int *, NoValues, NoValues, unsigned, rp::less<int>>"
    numbers, reals = data("int", 9000), data("float", 9000)
    sums, real_sums = Buffer("i32", 9000), Buffer("f32", 9000)
    segments = [Buffer("i32", 2, [0, 300]), Buffer("i32", 2, [300, 9000])]
    runs = Buffer("i32", 1024, [*range(0, 1536, 3), *range(200, 1224, 2)])
    in_runs: list[Argument] = [runs, Buffer("i32", 1024), NULL, NULL, 1000, 512, EMPTY]
    return [
        kernel("reduce", reduce, 3, reals, *i64(9000), Buffer("f32", 3), 1.0, EMPTY),
        kernel("scan", scan, 1, numbers, *i64(4000), 1, sums, EMPTY),
        kernel("segmented_reduce", by_segment, 2, numbers, Buffer("i32", 2), *segments, EMPTY, 1 << 30),
        kernel("segmented_scan", scan_segments, 2, reals, real_sums, *segments, 0.0, EMPTY),
        kernel("radix_sort", radix, 1, reals, real_sums, NULL, NULL, 1500, 0, 32),
        kernel("count_digits", digits, 1, data("unsigned", 5000), 5000, Buffer("u32", 64), 3, 6, 3, 1),
        kernel("merge_sort_tiles", sort, 2, numbers, sums, NULL, NULL, 2000, EMPTY),
        kernel("merge_by_search", merge, 4, *in_runs),
        kernel("merge_by_path", merge_path, 1, *in_runs, Buffer("u32", 2, [0, 512])),
    ]


def units(headers: Path, wave: int) -> list[Unit]:
    kernels = [
        tile("radix_sort_keys", "unsigned", 8),
        tile("radix_sort_keys", "double", 2),
        tile("radix_sort_pairs", "int", 4),
        tile("bitonic_sort", "float", 4),
        tile("bitonic_sort", "uint64_t", 1),
        tile("warp_sort", "int", 1),
        tile("warp_sort", "float", 4),
        tile("block_scan", "int", 8, "using_warp_scan"),
        tile("block_scan", "double", 4, "reduce_then_scan"),
        tile("block_reduce", "float", 8, "using_warp_reduce"),
        tile("block_reduce", "uint64_t", 4, "raking_reduce"),
        tile("warp_scan", "short", 4),
        tile("warp_reduce", "double", 2),
    ]
    # This version knows waves of 32 only as those of gfx10, whose DPP has the same limits.
    flags = [f"-I{headers}", *(["-D__gfx1030__"] if wave == 32 else [])]
    # Its host code reads a field that HIP has dropped, and one line has a `template` too many.
    flags += ["-DgcnArch=major", "-Wno-missing-template-arg-list-after-template-kw"]
    return [Unit(Path(__file__).with_name("rocprim.hip").read_text(), kernels + device_kernels(), flags)]
