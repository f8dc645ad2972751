//! The rules for single instructions.

use super::*;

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
