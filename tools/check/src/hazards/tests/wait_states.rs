//! The wait states of GCN and CDNA.

use super::*;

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
        "global_load_lds_dword v0, s[0:1]",
        &[("gfx90a", 0), ("gfx942", 1)],
    );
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
        "global_load_lds_dword v0, s[0:1]",
        &[("gfx90a", 0), ("gfx942", 1)],
    );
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
