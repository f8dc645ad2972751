//! What can be checked without an outside judge. The bytes and text given here are those of
//! `llvm-mc`.

use rgcn_gpus::Target;

use crate::Opcode::*;
use crate::*;

fn target(name: &str) -> Target {
    Target::parse(name).unwrap()
}

fn v(index: u8) -> Reg {
    Reg::vgpr(index, 1)
}

fn s(index: u8) -> Reg {
    Reg::sgpr(index, 1)
}

fn problem(inst: Inst, name: &str) -> Option<Problem> {
    Encoded::of(&inst, target(name))
        .err()
        .map(|error| error.problem)
}

fn shrunk(mut inst: Inst, name: &str) -> String {
    shrink(&mut inst, target(name));
    assert_eq!(problem(inst, name), None);
    inst.display(target(name)).to_string()
}

/// Each target takes every fourth opcode, so that most opcodes are seen on three. The judge takes
/// them all.
fn every_sample(mut check: impl FnMut(Inst, Target)) {
    for (index, target) in Target::principal().enumerate() {
        for &opcode in Opcode::ALL
            .iter()
            .skip(index % 4)
            .step_by(4)
            .filter(|opcode| opcode.is_available(target))
        {
            samples::variations(opcode, target)
                .into_iter()
                .for_each(|inst| check(inst, target));
        }
    }
}

#[test]
fn every_sample_decodes_to_itself() {
    every_sample(|inst, target| {
        let mut bytes = Vec::new();
        encode(&inst, target, &mut bytes).unwrap();
        assert_eq!(decode(&bytes, target), Ok((inst, bytes.len())), "{target}");
        assert_eq!(
            decode(&bytes[..bytes.len() - 1], target),
            Err(DecodeError::Truncated)
        );
    });
}

#[test]
fn every_sample_parses_from_its_text() {
    every_sample(|inst, target| {
        let text = inst.display(target).to_string();
        let parsed = parse::parse(&text, target).map(|parsed| Encoded::of(&parsed.inst, target));
        assert_eq!(parsed, Ok(Encoded::of(&inst, target)), "{target}: {text}");
    });
}

#[test]
fn the_parser_takes_what_people_write() {
    for (name, written, printed) in [
        ("gfx900", "v_add_f32 v0, -abs(v1), 2.5e-1 + 0", None),
        (
            "gfx900",
            "v_add_f32 v0, 2.5e-1, v[1 + 2 * 2]",
            Some("v_add_f32_e32 v0, 0x3e800000, v5"),
        ),
        (
            "gfx900",
            "V_ADD_F32 v0, v1, -abs(s2)",
            Some("v_add_f32_e64 v0, v1, -|s2|"),
        ),
        (
            "gfx908",
            "v_accvgpr_write a0, v1",
            Some("v_accvgpr_write_b32 a0, v1"),
        ),
        (
            "gfx1100",
            "v_add_u32 v0, v1, v2",
            Some("v_add_nc_u32_e32 v0, v1, v2"),
        ),
        ("gfx1100", "ds_cmpst_b32 v0, v1, v2", None),
        (
            "gfx900",
            "v_cmp_lt_f32 v1, v2",
            Some("v_cmp_lt_f32_e32 vcc, v1, v2"),
        ),
        (
            "gfx900",
            "s_waitcnt vmcnt(0) & lgkmcnt(1)",
            Some("s_waitcnt vmcnt(0) lgkmcnt(1)"),
        ),
        (
            "gfx900",
            "s_load_dwordx2 [s2,s3], s[0:1]",
            Some("s_load_dwordx2 s[2:3], s[0:1], 0x0"),
        ),
        (
            "gfx900",
            "s_getreg_b32 s0, hwreg(HW_REG_HW_ID)",
            Some("s_getreg_b32 s0, hwreg(4, 0, 32)"),
        ),
        (
            "gfx900",
            "ds_swizzle_b32 v0, v1 offset:swizzle(SWAP,16)",
            Some("ds_swizzle_b32 v0, v1 offset:16415"),
        ),
        (
            "gfx900",
            "v_mov_b32 v0, v1 row_shr:1 bound_ctrl:0",
            Some("v_mov_b32_dpp v0, v1 row_shr:1 row_mask:0xf bank_mask:0xf bound_ctrl:1"),
        ),
        (
            "gfx1100",
            "global_load_dword v0, v[2:3], off",
            Some("global_load_b32 v0, v[2:3], off"),
        ),
    ] {
        let parsed = parse::parse(written, target(name)).ok();
        assert_eq!(
            parsed
                .map(|parsed| parsed.inst.display(target(name)).to_string())
                .as_deref(),
            printed
        );
    }
    assert_eq!(
        parse::parse("s_cbranch_scc1 1b", target("gfx900"))
            .unwrap()
            .label,
        Some("1b")
    );
}

#[test]
fn a_parse_error_has_its_place() {
    let deep = format!("s_mov_b32 s0, {}", "(".repeat(10_000));
    for (text, offset, message) in [
        ("  v_frob v0", 2, "unknown instruction `v_frob`"),
        ("s_delay_alu 0", 0, "gfx900 has no `s_delay_alu`"),
        ("v_add_f32 v0, v1", 0, "takes 3 operands"),
        (
            "v_add_f32 v0, v1, v[2:3]",
            18,
            "wrong kind, width or alignment",
        ),
        ("v_add_f32 v0, s1, s2", 0, "too many scalar values"),
        ("v_mov_b32 v256, 0", 10, "no such register"),
        ("s_mov_b32 s0, 1 / 0", 16, "no result"),
        ("s_mov_b32 s0, far", 14, "`far` is not defined"),
        (
            "ds_read_b32 v0, v1 offset0:1",
            19,
            "`offset0` is not valid here",
        ),
        (&deep, 78, "nested too deeply"),
    ] {
        let error = parse::parse(text, target("gfx900")).unwrap_err();
        assert!(
            error.offset == offset && error.message.contains(message),
            "{text}: {error:?}"
        );
    }
}

#[test]
fn mangled_text_is_an_error_or_an_instruction() {
    let mut count = 0;
    every_sample(|inst, target| {
        count += 1;
        if count % 16 == 0 {
            let mut text = inst.display(target).to_string();
            let at = count / 16 % text.len();
            text.replace_range(
                at..=at,
                ["", "-", "[", "999999999999", "é", "\"", ":", "|", " 1,"][count / 16 % 9],
            );
            assert!(
                parse::parse(&text, target).map_or(true, |parsed| Encoded::of(
                    &parsed.inst,
                    target
                )
                .is_ok())
            );
        }
    });
}

#[test]
fn statements_lose_their_comments() {
    let found: Vec<_> = parse::statements("a ; b\n.ascii \";\\\"\" // c\nd /* e\n*/ f").collect();
    assert_eq!(
        found,
        [(0, "a "), (6, ".ascii \";\\\"\" "), (24, "d "), (33, " f")]
    );
}

#[test]
fn shrinking_never_lengthens_or_breaks_an_instruction() {
    every_sample(|inst, target| {
        let mut short = inst;
        shrink(&mut short, target);
        let dwords = |inst: &Inst| Encoded::of(inst, target).map(|encoded| encoded.words().len());
        let (before, after) = (dwords(&inst).unwrap(), dwords(&short));
        assert!(
            after.is_ok_and(|after| after <= before),
            "{target}: {}: {after:?}",
            inst.display(target)
        );
    });
}

#[test]
fn every_opcode_is_on_some_target_and_commutes_back() {
    for &opcode in Opcode::ALL {
        assert!(
            Target::principal().any(|target| opcode.is_available(target)),
            "{opcode:?}"
        );
        for target in Target::principal().filter(|&target| opcode.is_available(target)) {
            assert!(
                opcode
                    .commuted(target)
                    .is_none_or(|other| other.commuted(target) == Some(opcode))
            );
        }
    }
}

#[test]
fn junk_decodes_to_an_error_or_to_something_that_prints() {
    let mut state = 0x9e37_79b9_7f4a_7c15_u128;
    for target in Target::principal() {
        let mut decoded = 0;
        for _ in 0..20_000 {
            state = state
                .wrapping_mul(0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645)
                .wrapping_add(1);
            let Ok((mut inst, _)) = decode(&(state ^ state >> 64).to_le_bytes(), target) else {
                continue;
            };
            decoded += 1;
            assert!(!inst.display(target).to_string().is_empty());
            if Encoded::of(&inst, target).is_ok() {
                shrink(&mut inst, target);
                assert!(
                    Encoded::of(&inst, target).is_ok(),
                    "{target}: {}",
                    inst.display(target)
                );
            }
        }
        assert!(decoded > 5_000, "{target}: {decoded}");
    }
}

#[test]
fn one_meaning_has_each_generations_name_and_bytes() {
    let add = Inst::binary(VAddNcU32, v(1), s(2), v(3)).with_encoding(Encoding::E32);
    for (name, text, word) in [
        ("gfx900", "v_add_u32_e32 v1, s2, v3", 0x6802_0602),
        ("gfx1100", "v_add_nc_u32_e32 v1, s2, v3", 0x4a02_0602),
    ] {
        assert_eq!(add.display(target(name)).to_string(), text);
        assert_eq!(Encoded::of(&add, target(name)).unwrap().words(), [word]);
    }
    assert_eq!(problem(add, "gfx803"), Some(Problem::Unavailable));
}

#[test]
fn generic_families_have_only_what_all_their_members_do() {
    let has = |opcode: Opcode, name| opcode.is_available(target(name));
    assert!(has(VMadMixF32, "gfx900") && !has(VFmaMixF32, "gfx900"));
    assert!(has(VFmaMixF32, "gfx904") && !has(VMadMixF32, "gfx904"));
    assert!(!has(VFmaMixF32, "gfx9-generic") && !has(VMadMixF32, "gfx9-generic"));
    assert!(has(VCvtF32Fp8, "gfx942") && !has(VCvtF32Fp8, "gfx9-4-generic"));
}

#[test]
fn illegal_operands_are_errors() {
    let two_scalars = Inst::binary(VAddF32, v(0), s(1), s(2));
    assert_eq!(problem(two_scalars, "gfx900"), Some(Problem::ConstantBus));
    assert_eq!(problem(two_scalars, "gfx1030"), None);
    let literal = Inst::binary(VMulLoU32, v(0), v(1), Operand::imm(1000));
    assert_eq!(problem(literal, "gfx900"), Some(Problem::Literal));
    let literals = Inst::binary(SAddU32, s(0), Operand::imm(1000), Operand::imm(1001));
    assert_eq!(problem(literals, "gfx900"), Some(Problem::TwoLiterals));
    let odd_pair = Inst::unary(SMovB64, Reg::sgpr(1, 2), Operand::imm(0));
    assert_eq!(problem(odd_pair, "gfx900"), Some(Problem::Definition(0)));
    let odd_vectors = Inst::unary(VCvtF32F64, v(0), Reg::vgpr(1, 2));
    assert_eq!(problem(odd_vectors, "gfx90a"), Some(Problem::Source(0)));
    assert_eq!(problem(odd_vectors, "gfx908"), None);
    let untied = Inst::new(VFmacF32, &[v(0)], &[v(1).into(), v(2).into(), v(3).into()]);
    assert_eq!(problem(untied, "gfx1100"), Some(Problem::Source(2)));
    let wide = Inst::unary(SMovB64, Reg::sgpr(0, 2), Operand::imm64(1 << 32));
    assert_eq!(problem(wide, "gfx900"), Some(Problem::Constant(0)));
    let far = Inst::unary(GlobalLoadB32, v(0), Reg::vgpr(2, 2))
        .with_mods(Modifiers::NONE.with_offset(2048));
    assert_eq!(problem(far, "gfx1030"), Some(Problem::Offset));
    let negated = Inst::binary(VAndB32, v(0), v(1), v(2)).with_mods(Modifiers::NONE.with_neg(1));
    assert_eq!(problem(negated, "gfx900"), Some(Problem::Modifier));
    let same_bank = Inst::dual(
        &Inst::unary(VMovB32, v(0), v(2)),
        &Inst::unary(VMovB32, v(1), v(6)),
    );
    assert_eq!(problem(same_bank, "gfx1100"), Some(Problem::DualRegisters));
    let times = |def, a, b| Inst::binary(VMulF32, v(def), v(a), v(b));
    let one_vgpr = Inst::dual(&times(0, 2, 4), &times(1, 2, 5));
    assert_eq!(problem(one_vgpr, "gfx1100"), Some(Problem::DualRegisters));
    assert_eq!(problem(one_vgpr, "gfx1201"), None);
    let one_bank = Inst::dual(&times(0, 2, 4), &times(1, 6, 5));
    assert_eq!(problem(one_bank, "gfx1201"), Some(Problem::DualRegisters));
}

#[test]
fn inline_constants_depend_on_the_type_and_the_target() {
    let (old, new) = (target("gfx700"), target("gfx900"));
    assert!(OperandType::B16.is_inline(0xfff0, new) && !OperandType::B32.is_inline(0xfff0, new));
    assert!(OperandType::F16.is_inline(0x3c00, new) && !OperandType::B16.is_inline(0x3c00, new));
    assert!(
        OperandType::F32.is_inline(0x3e22_f983, new)
            && !OperandType::F32.is_inline(0x3e22_f983, old)
    );
    assert!(
        OperandType::B64.is_inline(u64::MAX, new) && !OperandType::B64.is_inline(0xffff_ffff, new)
    );
    assert!(
        OperandType::F64.fits_literal(3f64.to_bits())
            && !OperandType::F64.fits_literal(0.1f64.to_bits())
    );
}

#[test]
fn shrink_commutes_to_reach_a_short_encoding() {
    assert_eq!(
        shrunk(Inst::binary(VSubF32, v(0), v(1), s(2)), "gfx900"),
        "v_subrev_f32_e32 v0, s2, v1"
    );
    let compare = |mask| Inst::binary(VCmpLtU32, mask, v(1), Operand::imm(5));
    assert_eq!(
        shrunk(compare(Reg::VCC), "gfx900"),
        "v_cmp_gt_u32_e32 vcc, 5, v1"
    );
    assert_eq!(
        shrunk(compare(Reg::sgpr(0, 2)), "gfx900"),
        "v_cmp_lt_u32_e64 s[0:1], v1, 5"
    );
    assert_eq!(
        shrunk(Inst::binary(VAddF16, v(128), v(1), v(2)), "gfx1100"),
        "v_add_f16_e64 v128.l, v1.l, v2.l"
    );
}

#[test]
fn shrink_finds_the_forms_of_a_multiply_add() {
    let fma = |srcs: [Operand; 3]| shrunk(Inst::new(VFmaF32, &[v(0)], &srcs), "gfx1100");
    let (a, b, constant) = (v(1).into(), v(2).into(), Operand::imm(0x1234));
    assert_eq!(fma([a, b, v(0).into()]), "v_fmac_f32_e32 v0, v1, v2");
    assert_eq!(fma([a, b, constant]), "v_fmaak_f32 v0, v1, v2, 0x1234");
    assert_eq!(fma([constant, a, b]), "v_fmamk_f32 v0, v1, 0x1234, v2");
    assert_eq!(
        fma([a, constant, s(3).into()]),
        "v_fma_f32 v0, v1, 0x1234, s3"
    );
}

#[test]
fn shrink_avoids_literals() {
    let mov = |operand: Operand| shrunk(Inst::unary(SMovB32, s(0), operand), "gfx900");
    assert_eq!(mov(Operand::imm(-300i32 as u32)), "s_movk_i32 s0, 0xfed4");
    assert_eq!(mov(Operand::imm(1 << 31)), "s_brev_b32 s0, 1");
    assert_eq!(mov(Operand::imm(0x8000)), "s_mov_b32 s0, 0x8000");
    assert_eq!(mov(Operand::literal(300)), "s_mov_b32 s0, 0x12c");
    assert_eq!(
        shrunk(
            Inst::binary(SAddI32, s(0), Operand::imm(300), s(0)),
            "gfx900"
        ),
        "s_addk_i32 s0, 0x12c"
    );
    let compare = Inst::new(SCmpLtU32, &[], &[Operand::imm(0x8000), s(1).into()]);
    assert_eq!(shrunk(compare, "gfx1100"), "s_cmpk_gt_u32 s1, 0x8000");
    assert_eq!(shrunk(compare, "gfx1201"), "s_cmp_lt_u32 0x8000, s1");
}

#[test]
fn counters_move_between_generations() {
    let wait = Waitcnt {
        vm: 17,
        lgkm: 0,
        ..Waitcnt::NONE
    };
    let packed = ["gfx803", "gfx900", "gfx1100"].map(|name| wait.pack(target(name)));
    assert_eq!(packed, [0x007f, 0x4071, 0x4407]);
    assert_eq!(
        Waitcnt::unpack(0x4071, target("gfx900")),
        Waitcnt { exp: 7, ..wait }
    );
    assert_eq!(
        Depctr {
            va_vdst: 0,
            ..Depctr::NONE
        }
        .pack(),
        0x0f9f
    );
    assert_eq!(
        Depctr {
            va_sdst: 0,
            ..Depctr::NONE
        }
        .pack(),
        0xf19f
    );
    assert_eq!(hwreg_fields(hwreg(1, 4, 2)), (1, 4, 2));
}

#[test]
fn an_mfma_takes_fewer_passes_on_later_chips() {
    let passes = |opcode: Opcode, name| {
        opcode
            .matrix()
            .unwrap()
            .passes(Mfma::default(), target(name))
    };
    assert_eq!(
        [
            passes(VMfmaF32_32x32x8F16, "gfx90a"),
            passes(VMfmaF32_32x32x8F16, "gfx942")
        ],
        [16, 8]
    );
    assert_eq!(
        [
            passes(VMfmaF32_32x32x2F32, "gfx942"),
            passes(VMfmaF32_4x4x4_16bF16, "gfx942")
        ],
        [16, 2]
    );
}
