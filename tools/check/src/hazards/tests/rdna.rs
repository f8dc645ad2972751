//! The hazards from gfx10 on.

use super::*;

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
