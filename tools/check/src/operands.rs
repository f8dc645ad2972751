//! The limits on the operands of a single instruction.

use rgcn_gpus::{Feature, Generation, Target};
use rgcn_isa::Opcode::*;
use rgcn_isa::{Format, Inst, MatrixUnit, MemoryKind, Operand, OperandClass, Reg};
use smallvec::SmallVec;

use crate::rule::{Hazard, Rule};

type Limit = fn(&Inst, Target) -> bool;

/// The first limit that an instruction breaks. Those that the simulator tolerates come last.
pub fn broken_limit(inst: &Inst, target: Target) -> Option<Rule> {
    const VALU_LIMITS: &[(Rule, Limit)] = &[
        (Rule::Literal, has_illegal_literal),
        (Rule::ConstantBus, overloads_constant_bus),
        (Rule::SdwaScalar, has_scalar_sdwa),
        (Rule::DualIssue, has_dual_conflict),
        (Rule::ResultOverlap, has_overlapping_result),
        (Rule::MfmaConstant, has_constant_accumulator),
        (Rule::Fp8Conversion, converts_fp8_plainly),
        (Rule::DotOpSel, swizzles_dot_factor),
        (Rule::ScalarTransConstant, has_inline_half_in_scalar_trans),
        (Rule::VopdParity, has_dual_sources_of_one_parity),
        (Rule::PackedF32OpSel, has_faulty_packed_op_sel),
    ];
    const OTHER_LIMITS: &[(Rule, Limit)] = &[
        (Rule::NegativeScratchOffset, has_negative_scratch_offset),
        (Rule::ClauseLength, is_long_clause),
        (Rule::NegativeScalarOffset, has_negative_scalar_offset),
    ];
    if inst
        .def_regs()
        // Two of its results make one operand of six registers, so it may start anywhere.
        .filter(|_| inst.opcode != DsLoadB96TrB6)
        .chain(inst.src_regs())
        .any(|reg| is_misaligned(reg, target))
    {
        return Some(Rule::Alignment);
    }
    let limits = if inst.opcode.is_valu() {
        VALU_LIMITS
    } else {
        OTHER_LIMITS
    };
    limits
        .iter()
        .find(|(_, is_broken)| is_broken(inst, target))
        .map(|&(rule, _)| rule)
}

/// `shift-amount`, for a wave that has this many VGPRs and AGPRs in all.
pub(crate) fn misread_shift_amount(inst: &Inst, vectors: u32, target: Target) -> Option<Hazard> {
    let amount = inst.srcs[0]
        .reg()
        .filter(|_| is_wide_shift(inst) && target.has(Feature::Shift64HighRegBug))?;
    (amount.is_vector() && amount.end() as u32 == vectors).then(|| Hazard {
        // LLVM 22 knows the bug only on gfx90a.
        is_tolerated: target.has(Feature::Gfx940Insts),
        ..Hazard::new(Rule::ShiftAmount, Some(amount))
    })
}

fn is_misaligned(reg: Reg, target: Target) -> bool {
    let alignment = match reg.count {
        _ if reg.is_read_only() => 1,
        0 | 1 => 1,
        _ if reg.is_vector() => 1 + u8::from(target.has(Feature::AlignedVgprTuples)),
        2 => 2,
        _ => 4,
    };
    !reg.index.is_multiple_of(alignment)
}

fn has_literal(inst: &Inst, target: Target) -> bool {
    if let Some(halves) = inst.halves() {
        return halves.iter().any(|half| has_literal(half, target));
    }
    inst.srcs
        .iter()
        .enumerate()
        .any(|(position, src)| match src {
            Operand::Const(constant) => {
                inst.opcode.src(position).class == OperandClass::Constant
                    || !inst.src_type(position).is_inline(constant.bits(), target)
            }
            other => matches!(other, Operand::Literal(_)),
        })
}

fn has_illegal_literal(inst: &Inst, target: Target) -> bool {
    let has_room = inst.is_e32(target) || target.generation() >= Generation::Gfx10;
    (!has_room || inst.mods.has_sdwa() || inst.mods.has_dpp()) && has_literal(inst, target)
}

fn overloads_constant_bus(inst: &Inst, target: Target) -> bool {
    let mut scalars: SmallVec<[Reg; 8]> = inst
        .src_regs()
        .filter(|reg| reg.is_scalar() && !reg.is_null())
        .collect();
    // The lane number of `v_writelane` takes another way if it is in M0.
    scalars.retain(|reg| !(inst.opcode == VWritelaneB32 && *reg == Reg::M0));
    scalars.extend(
        inst.opcode
            .reads_vcc()
            .then(|| Reg::vcc(target.lane_mask_dwords() as u8)),
    );
    scalars.extend(inst.opcode.reads_m0(target).then_some(Reg::M0));
    scalars.sort_unstable();
    scalars.dedup();
    let is_narrow = target.generation() < Generation::Gfx10 || is_wide_shift(inst);
    scalars.len() + usize::from(has_literal(inst, target)) > if is_narrow { 1 } else { 2 }
}

fn is_wide_shift(inst: &Inst) -> bool {
    matches!(inst.opcode, VLshlrevB64 | VLshrrevB64 | VAshrrevI64)
}

fn has_scalar_sdwa(inst: &Inst, target: Target) -> bool {
    let is_scalar = |src: &Operand| !src.is_none() && !src.reg().is_some_and(Reg::is_vector);
    inst.mods.has_sdwa()
        && target.generation() == Generation::Gfx8
        && inst.srcs[..2].iter().any(is_scalar)
}

/// Whether two VGPRs are alike modulo `banks`.
fn share_bank(x: Option<Reg>, y: Option<Reg>, banks: u8) -> bool {
    x.zip(y)
        .is_some_and(|(x, y)| x.is_vector() && y.is_vector() && x.index % banks == y.index % banks)
}

fn has_dual_conflict(inst: &Inst, target: Target) -> bool {
    let Some([x, y]) = inst.halves() else {
        return false;
    };
    let is_gfx12 = target.generation() == Generation::Gfx12;
    let sources_share = |position: usize, banks| {
        let (x, y) = (x.srcs[position].reg(), y.srcs[position].reg());
        // On gfx12 one read of a VGPR serves both halves.
        share_bank(x, y, banks) && !(is_gfx12 && x == y)
    };
    // On gfx12 the second of two moves reads through the port of the third source.
    let are_moves = is_gfx12 && [x.opcode, y.opcode] == [VMovB32; 2];
    target.is_wave64()
        || share_bank(x.defs[0], y.defs[0], 2)
        || sources_share(0, 4) && !are_moves
        || sources_share(1, 4)
        || sources_share(2, 2)
}

fn has_dual_sources_of_one_parity(inst: &Inst, target: Target) -> bool {
    let Some([x, y]) = inst.halves() else {
        return false;
    };
    target.has(Feature::VopdInterlockHazard)
        && (0..2).any(|position| share_bank(x.srcs[position].reg(), y.srcs[position].reg(), 2))
}

fn has_overlapping_result(inst: &Inst, target: Target) -> bool {
    let Some(result) = inst.defs[0].filter(|_| inst.opcode.is_early_clobber(target)) else {
        return false;
    };
    inst.srcs.iter().enumerate().any(|(position, src)| {
        let accumulates =
            inst.opcode.matrix().is_some() && position >= 2 && src.reg() == Some(result);
        // LLVM makes a 32-bit multiply-add of `v_mad_u64_u32`, with junk in the high half of the
        // addend.
        let is_addend = matches!(inst.opcode, VMadU64U32 | VMadI64I32) && position == 2;
        !accumulates
            && src
                .reg()
                .is_some_and(|reg| if is_addend { reg.with_count(1) } else { reg }.overlaps(result))
    })
}

fn has_constant_accumulator(inst: &Inst, target: Target) -> bool {
    target.has(Feature::MfmaInlineLiteralBug)
        && inst
            .opcode
            .matrix()
            .is_some_and(|matrix| matrix.unit == MatrixUnit::Mfma)
        && inst.srcs[2].constant().is_some()
}

fn converts_fp8_plainly(inst: &Inst, target: Target) -> bool {
    target.has(Feature::CvtFp8Vop1Bug)
        && matches!(inst.opcode, VCvtF32Fp8 | VCvtF32Bf8)
        && !inst.mods.has_sdwa()
}

fn has_faulty_packed_op_sel(inst: &Inst, target: Target) -> bool {
    let [first, second, third] = [1, 2, 4].map(|bit| inst.mods.op_sel & bit != 0);
    target.has(Feature::PackedF32OpSelBug)
        && match inst.opcode {
            VPkAddF32 | VPkMulF32 => second && !first,
            VPkFmaF32 => second || third,
            _ => false,
        }
}

fn swizzles_dot_factor(inst: &Inst, target: Target) -> bool {
    const FACTORS: u8 = 0b11;
    let opcode = inst.opcode;
    if !opcode.is_dot()
        || !(target.has(Feature::Gfx940Insts) || target.generation() >= Generation::Gfx11)
    {
        return false;
    }
    let has_op_sel_hi = opcode.format() == Format::Vop3p && opcode.name().starts_with("v_dot2_");
    inst.mods.op_sel & FACTORS != 0 || has_op_sel_hi && inst.mods.op_sel_hi & FACTORS != FACTORS
}

fn has_inline_half_in_scalar_trans(inst: &Inst, target: Target) -> bool {
    matches!(
        inst.opcode,
        VSExpF16 | VSLogF16 | VSRcpF16 | VSRsqF16 | VSSqrtF16
    ) && inst.srcs[0].constant().is_some()
        && !has_literal(inst, target)
}

/// With an SGPR beside it only the sum counts, which the simulator checks.
fn has_negative_scalar_offset(inst: &Inst, _: Target) -> bool {
    inst.opcode.format() == Format::Smem
        && inst.opcode.memory() == Some(MemoryKind::Load)
        && inst.mods.offset() < 0
        && inst.srcs[1].reg().is_none_or(Reg::is_null)
}

fn has_negative_scratch_offset(inst: &Inst, target: Target) -> bool {
    target.has(Feature::NegativeScratchOffsetBug)
        && inst.opcode.format() == Format::Scratch
        && inst.mods.offset() < 0
        && inst.srcs[1].reg().is_some()
}

fn is_long_clause(inst: &Inst, target: Target) -> bool {
    let most = if target.generation() == Generation::Gfx10 {
        63
    } else {
        32
    };
    inst.opcode == SClause && (inst.mods.simm16() & 63) + 1 > most
}
