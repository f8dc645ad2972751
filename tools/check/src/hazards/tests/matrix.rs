//! The wait states around MFMA.

use super::*;

fn cdna(counts: [usize; 4]) -> Vec<(&'static str, usize)> {
    ["gfx908", "gfx90a", "gfx942", "gfx950"]
        .into_iter()
        .zip(counts)
        .collect()
}

#[test]
fn mfma_input() {
    needs(MfmaInput, "v_mov_b32 v0, 0", SINGLE, &cdna([2; 4]));
    needs(
        MfmaInput,
        "v_cmpx_eq_u32 vcc, v2, v3",
        SINGLE,
        &cdna([4; 4]),
    );
    needs(
        MfmaInput,
        "v_mov_b32 v0, 0",
        "v_accvgpr_write_b32 a0, v0",
        &cdna([2, 0, 0, 0]),
    );
}

#[test]
fn mfma_result_read() {
    let read = "v_accvgpr_read_b32 v9, a1";
    needs(MfmaResultRead, DENSE, read, &cdna([18, 19, 11, 12]));
    needs(MfmaResultRead, SINGLE, read, &cdna([10, 11, 10, 10]));
    needs(
        MfmaResultRead,
        SINGLE,
        "v_mfma_f32_16x16x4f32 a[8:11], a0, v1, a[8:11]",
        &cdna([4, 11, 10, 10]),
    );
    needs(
        MfmaResultRead,
        DOUBLE,
        read,
        &[("gfx90a", 11), ("gfx950", 19)],
    );
    needs(
        MfmaResultRead,
        DOUBLE,
        "ds_write_b32 v0, a0",
        &[("gfx90a", 18)],
    );
    needs(MfmaResultRead, SMALL_DOUBLE, read, &[("gfx90a", 6)]);
    needs(
        MfmaResultRead,
        SMALL_DOUBLE,
        "ds_write_b32 v0, a0",
        &[("gfx942", 9)],
    );
}

#[test]
fn mfma_result_write() {
    needs(
        MfmaResultWrite,
        DENSE,
        "v_accvgpr_write_b32 a1, 0",
        &cdna([15, 19, 11, 12]),
    );
}

#[test]
fn mfma_accumulator_write() {
    needs(
        MfmaAccumulatorWrite,
        DENSE,
        "v_accvgpr_write_b32 a16, 0",
        &cdna([13, 15, 7, 7]),
    );
    needs(
        MfmaAccumulatorWrite,
        SINGLE,
        "v_accvgpr_write_b32 a16, 0",
        &cdna([5, 7, 0, 0]),
    );
}

#[test]
fn mfma_chain() {
    needs(
        MfmaChain,
        DENSE,
        "v_mfma_f32_16x16x16f16 a[32:35], v[0:1], v[2:3], a[0:3]",
        &cdna([2, 16, 9, 10]),
    );
    needs(
        MfmaChain,
        SINGLE,
        "v_mfma_f32_16x16x4f32 a[32:35], v0, v1, a[2:5]",
        &cdna([2, 8, 8, 8]),
    );
    needs(
        MfmaChain,
        SINGLE,
        "v_mfma_f32_16x16x4f32 a[0:3], v0, v1, a[0:3]",
        &cdna([0; 4]),
    );
    let short = "v_mfma_f32_4x4x1f32 a[0:3], v0, v1, a[0:3]";
    needs(MfmaChain, short, short, &cdna([0, 0, 2, 2]));
    needs(MfmaChain, SMALL_DOUBLE, SMALL_DOUBLE, &[("gfx90a", 4)]);
    needs(
        MfmaChain,
        DOUBLE,
        SMALL_DOUBLE,
        &[("gfx90a", 9), ("gfx950", 17)],
    );
}

#[test]
fn an_accumulator_is_forwarded_only_to_the_same_instruction() {
    let half = "v_mfma_f32_16x16x16f16 a[0:3], v[0:1], v[2:3], a[0:3]";
    let single = "v_mfma_f32_16x16x4f32 a[0:3], v0, v1, a[0:3]";
    needs(MfmaChain, half, half, &cdna([0; 4]));
    needs(MfmaChain, half, single, &cdna([0, 0, 5, 6]));
    needs(MfmaChain, single, half, &cdna([0; 4]));
    needs(
        MfmaChain,
        "v_mfma_f32_16x16x32_f16 a[0:3], v[0:3], v[4:7], a[0:3]",
        half,
        &[("gfx950", 6)],
    );
    let bytes = "v_mfma_f32_16x16x128_f8f6f4 a[0:3], v[0:7], v[8:15], a[0:3]";
    let mixed = "v_mfma_f32_16x16x128_f8f6f4 a[0:3], v[0:7], v[8:11], a[0:3] blgp:4";
    needs(MfmaChain, bytes, bytes, &[("gfx950", 0)]);
    needs(MfmaChain, bytes, mixed, &[("gfx950", 10)]);
}

#[test]
fn a_generic_family_waits_as_long_as_its_slowest_member() {
    let read = "v_accvgpr_read_b32 v9, a1";
    needs(MfmaResultRead, DENSE, read, &[("gfx9-4-generic", 12)]);
    needs(
        MfmaResultRead,
        DOUBLE,
        read,
        &[("gfx942", 11), ("gfx9-4-generic", 19)],
    );
    needs(
        MfmaResultWrite,
        DENSE,
        "v_accvgpr_write_b32 a1, 0",
        &[("gfx9-4-generic", 12)],
    );
    needs(
        MfmaChain,
        DOUBLE,
        SMALL_DOUBLE,
        &[("gfx942", 9), ("gfx9-4-generic", 17)],
    );
}

#[test]
fn mfma_f64() {
    needs(
        MfmaF64,
        DOUBLE,
        "v_fma_f64 v[8:9], v[8:9], v[8:9], v[8:9]",
        &[("gfx90a", 2)],
    );
    needs(
        MfmaF64,
        &format!("v_mov_b32 v9, 0; {DOUBLE}"),
        "ds_write_b32 v8, v9",
        &[("gfx90a", 1), ("gfx942", 0)],
    );
}

#[test]
fn accvgpr_move() {
    needs(
        AccvgprMove,
        "v_accvgpr_write_b32 a16, 0",
        SINGLE,
        &[("gfx908", 1)],
    );
    needs(
        AccvgprMove,
        "v_accvgpr_write_b32 a0, 0",
        "v_accvgpr_read_b32 v0, a0",
        &cdna([3, 0, 0, 0]),
    );
    needs(
        AccvgprMove,
        "v_accvgpr_read_b32 v0, a0",
        "ds_write_b32 v1, v0",
        &cdna([2, 0, 0, 0]),
    );
    needs(
        AccvgprMove,
        "v_accvgpr_write_b32 a0, 0",
        "v_accvgpr_write_b32 a0, 1",
        &cdna([3, 0, 0, 0]),
    );
    let hidden = "v_mov_b32 v2, 0; v_accvgpr_read_b32 v0, a0";
    needs(
        AccvgprMove,
        hidden,
        "ds_write_b32 v1, v2",
        &cdna([1, 0, 0, 0]),
    );
}
