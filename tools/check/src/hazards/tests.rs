//! One test for each rule, which finds the edge between code that breaks it and code that does not.

use rgcn_gpus::Target;
use rgcn_isa::parse::parse;
use rgcn_isa::{Inst, Operand, Reg};

use super::{Facts, Hazard, Tracker};
use crate::Rule::{self, *};

fn target(name: &str) -> Target {
    match name.strip_suffix("-wave64") {
        Some(name) => Target::parse(name).unwrap().with_wave_size(64).unwrap(),
        None => Target::parse(name).unwrap(),
    }
}

fn inst(name: &str, text: &str) -> Inst {
    parse(text, target(name))
        .unwrap_or_else(|error| panic!("{text}: {error}"))
        .inst
}

/// The first hazard in some instructions, which have semicolons between them.
fn hazard(name: &str, code: &str) -> Option<Hazard> {
    let mut tracker = Tracker::new(target(name));
    let mut insts = code
        .split(';')
        .filter(|text| !text.trim().is_empty())
        .map(|text| inst(name, text));
    insts.find_map(|inst| tracker.step(&Facts::of(&inst, target(name))).err())
}

fn broken(name: &str, code: &str) -> Option<Rule> {
    hazard(name, code).map(|hazard| hazard.rule)
}

/// Checks the exact number of wait states that each target needs between two pieces of code.
#[track_caller]
fn needs(rule: Rule, first: &str, second: &str, targets: &[(&str, usize)]) {
    for &(name, count) in targets {
        let apart = |count: usize| {
            broken(
                name,
                &format!("{first}; {} {second}", "s_nop 0;".repeat(count)),
            )
        };
        assert_eq!(apart(count), None, "{name}");
        assert!(
            count == 0 || apart(count - 1) == Some(rule),
            "{name}: {:?}",
            apart(count - 1)
        );
    }
}

/// Checks that `_` in some code must be replaced by one of the cures, and that none of the others
/// does.
#[track_caller]
fn cured_by(rule: Rule, name: &str, code: &str, cures: &[&str], others: &[&str]) {
    let with = |between: &str| broken(name, &code.replace("; _;", &format!("; {between};")));
    cures
        .iter()
        .for_each(|cure| assert_eq!(with(cure), None, "{cure}"));
    others
        .iter()
        .chain(&[""])
        .for_each(|other| assert_eq!(with(other), Some(rule), "{other}"));
}

/// The limit that an instruction breaks once it is changed, or is moved to another target.
fn limit(
    written_for: &str,
    text: &str,
    change: impl FnOnce(&mut Inst),
    name: &str,
) -> Option<Rule> {
    let mut inst = inst(written_for, text);
    change(&mut inst);
    Tracker::new(target(name))
        .step(&Facts::of(&inst, target(name)))
        .err()
        .map(|hazard| hazard.rule)
}

#[test]
fn an_s_nop_counts_one_more_than_its_operand() {
    let code = "v_cmp_eq_u32 vcc, v0, v1; _; v_div_fmas_f32 v0, v1, v2, v3";
    cured_by(
        DivFmas,
        "gfx900",
        code,
        &["s_nop 3", "s_nop 1; v_mov_b32 v9, 0; s_mov_b32 s0, 0"],
        &["s_nop 2"],
    );
}

#[test]
fn vmem_scalar() {
    let load = "buffer_load_dword v1, off, s[0:3], s4";
    needs(
        VmemScalar,
        "v_readfirstlane_b32 s4, v0",
        load,
        &[("gfx700", 5), ("gfx803", 5), ("gfx942", 5), ("gfx1030", 0)],
    );
    needs(
        VmemScalar,
        "v_cmpx_eq_u32 vcc, v2, v3",
        load,
        &[("gfx900", 5)],
    );
    needs(
        VmemScalar,
        "v_cmpx_eq_u32 vcc, v2, v3",
        "ds_read_b32 v0, v1",
        &[("gfx900", 0)],
    );
    needs(
        VmemScalar,
        "v_readfirstlane_b32 m0, v0",
        "buffer_load_dword off, s[0:3], 0 lds",
        &[("gfx942", 5)],
    );
    let set_scratch = "v_readfirstlane_b32 flat_scratch_lo, v0";
    needs(
        VmemScalar,
        set_scratch,
        "flat_load_dword v2, v[0:1]",
        &[("gfx900", 5)],
    );
    needs(VmemScalar, set_scratch, load, &[("gfx900", 0)]);
    needs(VmemScalar, "s_mov_b32 s4, 0", load, &[("gfx900", 0)]);
}

#[test]
fn lane_index() {
    needs(
        LaneIndex,
        "v_readfirstlane_b32 s4, v0",
        "v_readlane_b32 s0, v1, s4",
        &[("gfx700", 4), ("gfx950", 4)],
    );
    needs(
        LaneIndex,
        "v_readfirstlane_b32 s4, v0",
        "v_writelane_b32 v1, s4, 0",
        &[("gfx900", 0)],
    );
}

#[test]
fn div_fmas() {
    let scale = "v_div_scale_f32 v0, vcc, v1, v1, v2";
    needs(
        DivFmas,
        scale,
        "v_div_fmas_f32 v3, v4, v5, v6",
        &[("gfx700", 4), ("gfx942", 4), ("gfx1030-wave64", 0)],
    );
}

#[test]
fn dpp_source() {
    needs(
        DppSource,
        "v_mov_b32 v1, 0",
        "v_mov_b32 v0, v1 row_shr:1",
        &[("gfx803", 2), ("gfx942", 2), ("gfx1030", 0)],
    );
}

#[test]
fn dpp_exec() {
    needs(
        DppExec,
        "v_cmpx_eq_u32 vcc, v2, v3",
        "v_mov_b32 v0, v1 row_shr:1",
        &[("gfx900", 5)],
    );
    needs(
        DppExec,
        "s_mov_b64 exec, -1",
        "v_mov_b32 v0, v1 row_shr:1",
        &[("gfx900", 0)],
    );
}

#[test]
fn wide_store_data() {
    let write = "v_mov_b32 v4, 0";
    needs(
        WideStoreData,
        "flat_store_dwordx3 v[0:1], v[2:4]",
        write,
        &[("gfx700", 1), ("gfx90a", 1), ("gfx942", 2)],
    );
    needs(
        WideStoreData,
        "flat_store_dwordx2 v[0:1], v[4:5]",
        write,
        &[("gfx900", 0)],
    );
    needs(
        WideStoreData,
        "buffer_store_dwordx4 v[4:7], off, s[0:3], 0",
        write,
        &[("gfx900", 1)],
    );
    needs(
        WideStoreData,
        "buffer_store_dwordx4 v[4:7], off, s[0:3], s4",
        write,
        &[("gfx90a", 0), ("gfx942", 1), ("gfx950", 1)],
    );
}

#[test]
fn setreg() {
    let set = "s_setreg_b32 hwreg(1, 4, 2), s1";
    needs(
        SetReg,
        set,
        "s_getreg_b32 s0, hwreg(1)",
        &[("gfx700", 2), ("gfx900", 2)],
    );
    needs(SetReg, set, set, &[("gfx700", 2), ("gfx803", 2)]);
    needs(SetReg, set, "s_getreg_b32 s1, hwreg(2)", &[("gfx900", 0)]);
}

#[test]
fn vskip() {
    let set = "s_setreg_b32 hwreg(1, 28, 1), s1";
    needs(
        Vskip,
        set,
        "v_mov_b32 v0, 0",
        &[("gfx700", 2), ("gfx950", 2), ("gfx1030", 0)],
    );
    needs(
        Vskip,
        "s_setreg_b32 hwreg(1), s1",
        "ds_read_b32 v0, v1",
        &[("gfx900", 2)],
    );
    needs(Vskip, set, "s_mov_b64 s[2:3], exec", &[("gfx900", 0)]);
    needs(
        Vskip,
        "s_setreg_b32 hwreg(1, 0, 28), s1",
        "v_mov_b32 v0, 0",
        &[("gfx900", 0)],
    );
}

#[test]
fn m0_use() {
    let set = "s_mov_b32 m0, 0";
    needs(
        M0Use,
        set,
        "s_sendmsg 1",
        &[("gfx700", 1), ("gfx803", 1), ("gfx900", 1)],
    );
    needs(
        M0Use,
        set,
        "s_movrels_b32 s0, s1",
        &[("gfx803", 0), ("gfx900", 1)],
    );
    needs(
        M0Use,
        set,
        "buffer_load_dword off, s[0:3], 0 lds",
        &[("gfx942", 1)],
    );
    needs(M0Use, set, "ds_read_b32 v0, v1", &[("gfx803", 0)]);
}

#[test]
fn scalar_forwarding() {
    let select = "v_cndmask_b32 v0, v1, v2, vcc";
    needs(
        ScalarForwarding,
        "v_cmp_eq_u32 vcc, v0, v1",
        select,
        &[("gfx90a", 0), ("gfx942", 2), ("gfx950", 2)],
    );
}

#[test]
fn lane_source() {
    needs(
        LaneSource,
        "v_mov_b32 v0, 0",
        "v_readfirstlane_b32 s0, v0",
        &[("gfx90a", 0), ("gfx942", 1)],
    );
}

#[test]
fn lane_exec() {
    needs(
        LaneExec,
        "v_cmpx_eq_u32 vcc, v2, v3",
        "v_writelane_b32 v0, s0, 1",
        &[("gfx90a", 0), ("gfx942", 4)],
    );
}

#[test]
fn trans_forwarding() {
    needs(
        TransForwarding,
        "v_rcp_f32 v0, v1",
        "v_mul_f32 v2, v0, v0",
        &[("gfx90a", 0), ("gfx942", 1)],
    );
    needs(
        TransForwarding,
        "v_rcp_f32 v0, v1",
        "v_sqrt_f32 v2, v0",
        &[("gfx942", 0)],
    );
}

#[test]
fn partial_write() {
    needs(
        PartialWrite,
        "v_mov_b32 v0, v1 dst_sel:WORD_1",
        "v_mov_b32 v2, v0",
        &[("gfx90a", 0), ("gfx942", 1)],
    );
    needs(
        PartialWrite,
        "v_fma_f16 v0, v1, v2, v3 op_sel:[0,0,0,1]",
        "v_mov_b32 v0, 0",
        &[("gfx942", 1)],
    );
    needs(
        PartialWrite,
        "v_cvt_sr_fp8_f32 v0, v1, v2 op_sel:[0,0,1,0]",
        "v_mov_b32 v2, v0",
        &[("gfx942", 1)],
    );
    for mix in [
        "v_fma_mixlo_f16 v0, v1, v2, v3",
        "v_fma_mixhi_f16 v0, v1, v2, v3",
    ] {
        needs(
            PartialWrite,
            mix,
            "v_mov_b32 v2, v0",
            &[("gfx90a", 0), ("gfx942", 1), ("gfx9-4-generic", 1)],
        );
    }
    needs(
        PartialWrite,
        "v_fma_mix_f32 v0, v1, v2, v3",
        "v_mov_b32 v2, v0",
        &[("gfx942", 0)],
    );
    needs(
        PartialWrite,
        "v_cvt_scalef32_pk_fp4_f32 v0, v1, v2, v3",
        "v_mov_b32 v2, v0",
        &[("gfx950", 1)],
    );
    needs(
        PartialWrite,
        "v_mov_b32 v0, v1 src0_sel:WORD_1",
        "v_mov_b32 v2, v0",
        &[("gfx942", 0)],
    );
}

#[test]
fn dot_result() {
    let dot = "v_dot4_u32_u8 v0, v1, v2, v0";
    needs(
        DotResult,
        dot,
        "v_mov_b32 v3, v0",
        &[("gfx908", 0), ("gfx90a", 3), ("gfx950", 3)],
    );
    needs(DotResult, dot, "v_mov_b32 v0, 0", &[("gfx90a", 3)]);
    needs(
        DotResult,
        dot,
        "v_dot4_u32_u8 v3, v0, v2, v3",
        &[("gfx90a", 3)],
    );
    needs(DotResult, dot, dot, &[("gfx90a", 0)]);
}

#[test]
fn permlane_swap() {
    needs(
        PermlaneSwap,
        "v_mov_b32 v1, 0",
        "v_permlane32_swap_b32 v0, v1",
        &[("gfx950", 2)],
    );
    needs(
        PermlaneSwap,
        "v_cmpx_eq_u32 vcc, v2, v3",
        "v_permlane16_swap_b32 v0, v1",
        &[("gfx950", 4)],
    );
}

#[test]
fn stale_vccz() {
    cured_by(
        StaleVccz,
        "gfx900",
        "s_mov_b32 vcc_lo, 0; _; s_cbranch_vccz 1",
        &["s_mov_b64 vcc, vcc"],
        &["s_nop 7"],
    );
    let code = "s_load_dword s0, s[2:3], 0; v_cmp_eq_u32 vcc, v0, v1; _; s_cbranch_vccnz 1";
    cured_by(
        StaleVccz,
        "gfx700",
        code,
        &["s_waitcnt lgkmcnt(0); s_mov_b64 vcc, vcc"],
        &["s_mov_b64 vcc, vcc", "s_waitcnt 0"],
    );
    assert_eq!(broken("gfx803", &code.replace("_;", "")), None);
    let code = "v_cmp_eq_u32 vcc, v0, v1; s_load_dword s0, s[2:3], 0; _; s_cbranch_vccnz 1";
    cured_by(
        StaleVccz,
        "gfx700",
        code,
        &["s_waitcnt lgkmcnt(0); s_mov_b64 vcc, vcc"],
        &["s_waitcnt 0"],
    );
}

#[test]
fn clause_replay() {
    let load = "global_load_dword v2, v[0:1], off";
    needs(
        ClauseReplay,
        load,
        "global_load_dword v0, v[4:5], off",
        &[("gfx900", 1), ("gfx900:xnack-", 0)],
    );
    needs(
        ClauseReplay,
        load,
        "global_store_dword v[4:5], v3, off",
        &[("gfx900", 1)],
    );
    needs(
        ClauseReplay,
        load,
        "global_load_dword v[4:5], off lds",
        &[("gfx900", 1)],
    );
    let after_store = format!("global_store_dword v[0:1], v2, off; {load}");
    needs(
        ClauseReplay,
        &after_store,
        "global_load_dword v3, v[0:1], off",
        &[("gfx900", 1)],
    );
    needs(
        ClauseReplay,
        load,
        "global_load_dword v3, v[0:1], off",
        &[("gfx900", 0)],
    );
    needs(
        ClauseReplay,
        "s_load_dword s0, s[0:1], 0",
        "s_load_dword s4, s[2:3], 0",
        &[("gfx942", 1)],
    );
    needs(
        ClauseReplay,
        "s_load_dword s0, s[0:1], 0",
        load,
        &[("gfx942", 0)],
    );
}

#[test]
fn long_clause_replay() {
    let run = format!(
        "s_load_dword s4, s[0:1], 0; {}",
        "s_load_dword s5, s[2:3], 0;".repeat(5)
    );
    needs(
        LongClauseReplay,
        &run,
        "s_load_dword s0, s[2:3], 0",
        &[("gfx900", 1)],
    );
}

/// 16 passes up to gfx90a, and then 8 on the dense pipeline.
const DENSE: &str = "v_mfma_f32_32x32x8f16 a[0:15], v[0:1], v[2:3], a[16:31]";
/// 8 passes everywhere.
const SINGLE: &str = "v_mfma_f32_16x16x4f32 a[0:3], v0, v1, a[16:19]";
const DOUBLE: &str = "v_mfma_f64_16x16x4f64 a[0:7], v[0:1], v[2:3], a[0:7]";
const SMALL_DOUBLE: &str = "v_mfma_f64_4x4x4f64 a[0:1], v[0:1], v[2:3], a[0:1]";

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

#[test]
fn atomic_denorm_mode() {
    let (atomic, set) = ("global_atomic_fmax v[0:1], v2, off", "s_denorm_mode 15");
    needs(
        AtomicDenormMode,
        atomic,
        set,
        &[("gfx1030", 3), ("gfx10-3-generic", 3), ("gfx1100", 0)],
    );
    let cures = [
        "s_nop 2",
        "v_nop",
        "s_waitcnt lgkmcnt(0)",
        "s_waitcnt_vscnt null, 0",
    ];
    cured_by(
        AtomicDenormMode,
        "gfx1030",
        &format!("{atomic}; _; {set}"),
        &cures,
        &["s_nop 1", VA_VDST],
    );
    needs(
        AtomicDenormMode,
        "flat_atomic_fmin_x2 v[0:1], v[2:3]",
        set,
        &[("gfx1030", 3)],
    );
    needs(
        AtomicDenormMode,
        "global_atomic_add v[0:1], v2, off",
        set,
        &[("gfx1030", 0)],
    );
    needs(
        AtomicDenormMode,
        "ds_add_f32 v0, v1",
        set,
        &[("gfx1030", 0)],
    );
}

#[test]
fn dealloc_nop() {
    for name in ["gfx1100", "gfx1201"] {
        let code = "s_nop 0; s_mov_b32 s0, 0; _; s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)";
        cured_by(DeallocNop, name, code, &["s_nop 0"], &["v_nop"]);
    }
    assert_eq!(broken("gfx1100", "s_sendmsg sendmsg(MSG_INTERRUPT)"), None);
}

const VA_VDST: &str = "s_waitcnt_depctr depctr_va_vdst(0)";
const VA_SDST: &str = "s_waitcnt_depctr depctr_va_sdst(0)";
const VA_VCC: &str = "s_waitcnt_depctr depctr_va_vcc(0)";
const SA_SDST: &str = "s_waitcnt_depctr depctr_sa_sdst(0)";

fn valus(count: usize) -> String {
    "v_mov_b32 v9, 0;".repeat(count)
}

#[test]
fn trans_use() {
    let code = "v_rcp_f32 v0, v1; _; v_mul_f32 v2, v0, v0";
    let cures = [
        VA_VDST,
        &valus(6),
        "ds_load_b32 v8, v8",
        "v_rcp_f32 v8, v1; v_rcp_f32 v9, v1",
    ];
    cured_by(
        TransUse,
        "gfx1100",
        code,
        &cures,
        &[&valus(5), "v_rcp_f32 v8, v1", "s_delay_alu 5", SA_SDST],
    );
    assert_eq!(broken("gfx1151", &code.replace("_;", "")), None);
    assert_eq!(
        broken("gfx1100", "v_exp_f16 v0.h, v1.l; v_mov_b16 v2.l, v0.l"),
        None
    );
    assert_eq!(
        broken("gfx1100", "v_exp_f16 v0.h, v1.l; v_mov_b16 v2.l, v0.h"),
        Some(TransUse)
    );
}

#[test]
fn partial_forwarding() {
    let late = "v_mov_b32 v0, 0; s_mov_b64 exec, -1; v_mov_b32 v1, 0; _; v_add_f32 v2, v0, v1";
    cured_by(
        PartialForwarding,
        "gfx1100-wave64",
        late,
        &[VA_VDST, &valus(5)],
        &[&valus(4)],
    );
    let early = "v_mov_b32 v0, 0; _; s_mov_b64 exec, -1; v_mov_b32 v1, 0; v_add_f32 v2, v0, v1";
    cured_by(
        PartialForwarding,
        "gfx1151-wave64",
        early,
        &[&valus(3)],
        &[&valus(2)],
    );
    assert_eq!(broken("gfx1100", &late.replace("_;", "")), None);
    let wide = late.replace("v_add_f32 v2, v0, v1", "v_add_f64 v[2:3], v[0:1], v[4:5]");
    cured_by(PartialForwarding, "gfx1100-wave64", &wide, &[VA_VDST], &[]);
}

#[test]
fn a_swap_replaces_both_earlier_results() {
    let after = |swap| format!("v_mov_b32 v0, 0; s_mov_b64 exec, -1; {swap}; v_add_f32 v2, v0, v1");
    assert_eq!(broken("gfx1100-wave64", &after("v_swap_b32 v1, v0")), None);
    assert_eq!(
        broken("gfx1100-wave64", &after("v_swap_b32 v1, v3")),
        Some(PartialForwarding)
    );
}

#[test]
fn mask_write() {
    let by_salu = "v_cndmask_b32 v0, v1, v2, s[2:3]; s_mov_b64 s[2:3], 0; _; s_mov_b32 s0, s3";
    cured_by(MaskWrite, "gfx1100-wave64", by_salu, &[SA_SDST], &[VA_SDST]);
    let by_valu =
        "v_cndmask_b32 v0, v1, v2, vcc; v_cmp_eq_u32 vcc, v0, v1; _; v_cndmask_b32 v0, v1, v2, vcc";
    cured_by(
        MaskWrite,
        "gfx1100-wave64",
        by_valu,
        &[VA_VCC],
        &[VA_SDST, SA_SDST],
    );
    assert_eq!(
        broken(
            "gfx1100-wave64",
            "v_mov_b32 v0, s2; s_mov_b32 s2, 0; s_mov_b32 s0, s2"
        ),
        None
    );
}

#[test]
fn cmpx_permlane() {
    for name in ["gfx1100", "gfx1201"] {
        let code = "v_cmpx_eq_u32 v0, v1; _; v_permlane16_b32 v2, v3, 0, 0";
        cured_by(
            CmpxPermlane,
            name,
            code,
            &[&valus(1)],
            &["v_nop", "s_nop 7", VA_VDST],
        );
    }
}

#[test]
fn wmma_overlap() {
    let first = "v_wmma_f32_16x16x16_f16 v[0:7], v[8:15], v[16:23], v[0:7]";
    let code = format!("{first}; _; v_wmma_f32_16x16x16_f16 v[24:31], v[8:15], v[0:7], v[24:31]");
    cured_by(WmmaOverlap, "gfx1100", &code, &["v_nop"], &["s_nop 7"]);
    assert_eq!(broken("gfx1100", &format!("{first}; {first}")), None);
}

#[test]
fn sgpr_read() {
    cured_by(
        SgprRead,
        "gfx1201",
        "v_mov_b32 v0, s2; s_mov_b32 s3, 0; _; s_mov_b32 s0, s3",
        &[SA_SDST, "s_load_b32 s8, s[4:5], 0"],
        &[VA_SDST, "global_load_b32 v2, v[0:1], off"],
    );
    let by_valu = "v_mov_b32 v0, s2; v_readfirstlane_b32 s2, v0; _; v_mov_b32 v0, s2";
    cured_by(
        SgprRead,
        "gfx1201",
        by_valu,
        &[VA_SDST, "s_mov_b32 s8, s9", "s_mov_b32 s8, ttmp7"],
        &[VA_VCC, SA_SDST],
    );
    let vcc = "v_mov_b32 v0, vcc_lo; v_cmp_eq_u32 v0, v1; _; v_cndmask_b32 v0, v1, v2";
    cured_by(SgprRead, "gfx1201-wave64", vcc, &[VA_VCC], &[VA_SDST]);
    assert_eq!(
        broken(
            "gfx1201",
            "v_mov_b32 v0, s2; s_mov_b32 s4, 0; v_mov_b32 v0, s4"
        ),
        None
    );
}

#[test]
fn sgpr_across_call() {
    let code = "v_cndmask_b32 v0, v1, v2, vcc; s_swappc_b64 s[30:31], s[0:1]; s_mov_b64 vcc, 0; _; s_mov_b64 s[0:1], vcc";
    cured_by(SgprAcrossCall, "gfx1100-wave64", code, &[SA_SDST], &[]);
    let code = "v_mov_b32 v0, s30; s_swappc_b64 s[30:31], s[0:1]; _; s_setpc_b64 s[30:31]";
    cured_by(SgprAcrossCall, "gfx1201", code, &[SA_SDST], &[]);
}

#[test]
fn constant_bus() {
    assert_eq!(
        limit("gfx1030", "v_add_f32 v0, s0, s1", |_| {}, "gfx900"),
        Some(ConstantBus)
    );
    assert_eq!(
        limit("gfx1030", "v_add_f32 v0, s0, s0", |_| {}, "gfx900"),
        None
    );
    assert_eq!(
        limit("gfx1030", "v_div_fmas_f32 v0, s0, v1, v2", |_| {}, "gfx900"),
        Some(ConstantBus)
    );
    let to_scalar = |inst: &mut Inst| inst.srcs[0] = Reg::sgpr(9, 1).into();
    assert_eq!(
        limit(
            "gfx1030",
            "v_fma_f32 v0, v1, s0, 1000",
            to_scalar,
            "gfx1030"
        ),
        Some(ConstantBus)
    );
    assert_eq!(
        limit(
            "gfx1030",
            "v_lshlrev_b64 v[0:1], v2, s[0:1]",
            to_scalar,
            "gfx1030"
        ),
        Some(ConstantBus)
    );
}

#[test]
fn literal() {
    assert_eq!(
        limit("gfx1030", "v_mul_lo_u32 v0, v1, 1000", |_| {}, "gfx900"),
        Some(Literal)
    );
    assert_eq!(
        limit("gfx1030", "v_mul_lo_u32 v0, v1, 64", |_| {}, "gfx900"),
        None
    );
}

#[test]
fn alignment() {
    assert_eq!(
        limit("gfx908", "v_cvt_f64_f32 v[1:2], v0", |_| {}, "gfx90a"),
        Some(Alignment)
    );
    let shift = |inst: &mut Inst| inst.defs[0] = Some(Reg::sgpr(2, 4));
    assert_eq!(
        limit(
            "gfx900",
            "s_load_dwordx4 s[4:7], s[0:1], 0",
            shift,
            "gfx900"
        ),
        Some(Alignment)
    );
}

#[test]
fn sdwa_scalar() {
    assert_eq!(
        limit(
            "gfx900",
            "v_mov_b32 v0, s1 src0_sel:BYTE_1",
            |_| {},
            "gfx803"
        ),
        Some(SdwaScalar)
    );
}

#[test]
fn dual_issue() {
    let dual = "v_dual_add_f32 v0, v2, v4 :: v_dual_add_f32 v1, v3, v5";
    assert_eq!(limit("gfx1100", dual, |_| {}, "gfx1100"), None);
    assert_eq!(
        limit("gfx1100", dual, |_| {}, "gfx1100-wave64"),
        Some(DualIssue)
    );
    assert_eq!(
        limit(
            "gfx1100",
            dual,
            |inst| inst.srcs[4] = Reg::vgpr(8, 1).into(),
            "gfx1100"
        ),
        Some(DualIssue)
    );
}

#[test]
fn only_gfx12_reads_one_vgpr_for_both_halves() {
    let dual = "v_dual_add_f32 v0, v2, v4 :: v_dual_add_f32 v1, v3, v5";
    let same = |inst: &mut Inst| inst.srcs[4] = inst.srcs[1];
    assert_eq!(limit("gfx1100", dual, same, "gfx1100"), Some(DualIssue));
    assert_eq!(limit("gfx1201", dual, same, "gfx1201"), None);
}

#[test]
fn vopd_parity() {
    for dual in [
        "v_dual_add_f32 v0, v2, v4 :: v_dual_add_f32 v1, v4, v5",
        "v_dual_add_f32 v0, 1.0, v5 :: v_dual_mul_f32 v1, 1.0, v7",
        "v_dual_mov_b32 v0, v2 :: v_dual_mov_b32 v1, v4",
    ] {
        let found =
            ["gfx1100", "gfx1151", "gfx11-generic", "gfx1201"].map(|name| broken(name, dual));
        assert_eq!(
            found,
            [Some(VopdParity), Some(VopdParity), Some(VopdParity), None],
            "{dual}"
        );
    }
    assert_eq!(
        broken(
            "gfx1100",
            "v_dual_add_f32 v0, v2, v5 :: v_dual_add_f32 v1, v3, v4"
        ),
        None
    );
    assert_eq!(
        broken(
            "gfx1100",
            "v_dual_add_f32 v0, s2, v5 :: v_dual_add_f32 v1, v4, v6"
        ),
        None
    );
}

#[test]
fn packed_f32_op_sel() {
    let faulty = |name: &str, text: &str, count: u8| -> Vec<u8> {
        let breaks = |&op_sel: &u8| {
            limit(name, text, |inst| inst.mods.op_sel = op_sel, name) == Some(PackedF32OpSel)
        };
        (0..count).filter(breaks).collect()
    };
    for name in ["gfx950", "gfx9-4-generic"] {
        assert_eq!(
            faulty(name, "v_pk_add_f32 v[0:1], v[2:3], v[4:5]", 4),
            [0b10]
        );
        assert_eq!(
            faulty(name, "v_pk_mul_f32 v[0:1], v[2:3], v[4:5]", 4),
            [0b10]
        );
        assert_eq!(
            faulty(name, "v_pk_fma_f32 v[0:1], v[2:3], v[4:5], v[6:7]", 8),
            [2, 3, 4, 5, 6, 7]
        );
        assert_eq!(faulty(name, "v_pk_fma_f16 v0, v2, v4, v6", 8), []);
    }
    assert_eq!(
        faulty("gfx942", "v_pk_fma_f32 v[0:1], v[2:3], v[4:5], v[6:7]", 8),
        []
    );
}

#[test]
fn dot_op_sel() {
    let dot = "v_dot2_f32_f16 v0, v1, v2, v3";
    for (name, rule) in [
        ("gfx90a", None),
        ("gfx942", Some(DotOpSel)),
        ("gfx1030", None),
        ("gfx1201", Some(DotOpSel)),
    ] {
        assert_eq!(broken(name, dot), None);
        assert_eq!(limit(name, dot, |inst| inst.mods.op_sel = 2, name), rule);
        assert_eq!(limit(name, dot, |inst| inst.mods.op_sel_hi = 6, name), rule);
    }
    assert_eq!(broken("gfx1100", "v_dot2_f16_f16 v0.h, v1, v2, v3.h"), None);
}

#[test]
fn scalar_trans_constant() {
    let found = [
        "v_s_exp_f16 s0, 1.0",
        "v_s_exp_f16 s0, 0x1234",
        "v_s_exp_f16 s0, s1",
        "v_s_exp_f32 s0, 1.0",
    ]
    .map(|text| broken("gfx1201", text));
    assert_eq!(found, [Some(ScalarTransConstant), None, None, None]);
}

#[test]
fn negative_scalar_offset() {
    for name in ["gfx900", "gfx950", "gfx1030", "gfx1100", "gfx1201"] {
        assert_eq!(
            broken(name, "s_load_dword s4, s[0:1], -4"),
            Some(NegativeScalarOffset)
        );
        assert_eq!(broken(name, "s_load_dword s4, s[0:1], 0"), None);
        assert_eq!(broken(name, "s_load_dword s4, s[0:1], s2 offset:-4"), None);
    }
}

#[test]
fn negative_scratch_offset() {
    let lower = |inst: &mut Inst| inst.mods = inst.mods.with_offset(-4);
    let found = |name, text| limit(name, text, lower, name);
    assert_eq!(
        found("gfx942", "scratch_load_dword v0, off, s0"),
        Some(NegativeScratchOffset)
    );
    assert_eq!(found("gfx942", "scratch_load_dword v0, v1, off"), None);
    assert_eq!(found("gfx1100", "scratch_load_dword v0, off, s0"), None);
}

#[test]
fn clause_length() {
    for (name, longest) in [("gfx1030", 63), ("gfx1100", 32), ("gfx1201", 32)] {
        assert_eq!(broken(name, &format!("s_clause {}", longest - 1)), None);
        assert_eq!(
            broken(name, &format!("s_clause {longest}")),
            Some(ClauseLength)
        );
    }
}

#[test]
fn only_what_older_compilers_write_is_tolerated() {
    let half = "v_mfma_f32_16x16x16f16 a[0:3], v[0:1], v[2:3], a[0:3]";
    let read = "v_accvgpr_read_b32 v9, a1";
    let dual = "v_dual_add_f32 v1, 1.0, v5 :: v_dual_add_f32 v2, 1.0, v7";
    for (name, tolerated, other) in [
        (
            "gfx942",
            format!("{half}; v_mfma_f32_16x16x4f32 a[0:3], v0, v1, a[0:3]"),
            format!("{half}; v_mfma_f32_16x16x4f32 a[8:11], v0, v1, a[2:5]"),
        ),
        (
            "gfx9-4-generic",
            format!("{DENSE}; s_nop 10; {read}"),
            format!("{DENSE}; s_nop 9; {read}"),
        ),
        (
            "gfx942",
            "v_fma_mixlo_f16 v0, v1, v2, v3; v_mov_b32 v2, v0".into(),
            "v_mov_b32 v0, v1 dst_sel:WORD_1; v_mov_b32 v2, v0".into(),
        ),
        // A warning must not hide a failure at the same instruction.
        ("gfx1100", dual.into(), format!("v_rcp_f32 v5, v0; {dual}")),
    ] {
        let found =
            [&tolerated, &other].map(|code| hazard(name, code).map(|hazard| hazard.is_tolerated));
        assert_eq!(found, [Some(true), Some(false)], "{tolerated}");
    }
}

#[test]
fn result_overlap() {
    let mad = "v_mad_u64_u32 v[0:1], null, v1, v2, 0";
    assert_eq!(
        [broken("gfx1100", mad), broken("gfx1151", mad)],
        [Some(ResultOverlap), None]
    );
    assert_eq!(
        broken(
            "gfx90a",
            "v_mfma_f32_32x32x8f16 a[0:15], v[0:1], v[2:3], a[8:23]"
        ),
        Some(ResultOverlap)
    );
    assert_eq!(
        broken(
            "gfx1100",
            "v_wmma_f32_16x16x16_f16 v[0:7], v[0:7], v[8:15], 0"
        ),
        Some(ResultOverlap)
    );
}

#[test]
fn mfma_constant() {
    let zero = |inst: &mut Inst| inst.srcs[2] = Operand::imm(0);
    assert_eq!(
        [
            limit("gfx90a", SINGLE, zero, "gfx908"),
            limit("gfx90a", SINGLE, zero, "gfx90a")
        ],
        [Some(MfmaConstant), None]
    );
}

#[test]
fn fp8_conversion() {
    assert_eq!(
        broken("gfx942", "v_cvt_f32_fp8 v0, v1"),
        Some(Fp8Conversion)
    );
    assert_eq!(
        broken("gfx942", "v_cvt_f32_fp8 v0, v1 src0_sel:BYTE_0"),
        None
    );
    assert_eq!(broken("gfx950", "v_cvt_f32_fp8 v0, v1"), None);
}
