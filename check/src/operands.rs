//! The limits on the operands of a single instruction.

use rgcn_gpus::{Feature, Generation, Target};
use rgcn_isa::Opcode::*;
use rgcn_isa::{Inst, MatrixUnit, Operand, OperandClass, Reg};
use smallvec::SmallVec;

use crate::Rule;

type Limit = fn(&Inst, Target) -> bool;

/// The first limit that an instruction breaks.
pub fn broken_limit(inst: &Inst, target: Target) -> Option<Rule> {
    const VALU_LIMITS: [(Rule, Limit); 7] = [
        (Rule::Literal, has_illegal_literal),
        (Rule::ConstantBus, overloads_constant_bus),
        (Rule::SdwaScalar, has_scalar_sdwa),
        (Rule::DualIssue, has_dual_conflict),
        (Rule::ResultOverlap, has_overlapping_result),
        (Rule::MfmaConstant, has_constant_accumulator),
        (Rule::Fp8Conversion, converts_fp8_plainly),
    ];
    if inst.def_regs().chain(inst.src_regs()).any(|reg| is_misaligned(reg, target)) {
        return Some(Rule::Alignment);
    }
    let limits = if inst.opcode.is_valu() { &VALU_LIMITS[..] } else { &[] };
    limits.iter().find(|(_, is_broken)| is_broken(inst, target)).map(|&(rule, _)| rule)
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
    inst.srcs.iter().enumerate().any(|(position, src)| match src {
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
    let mut scalars: SmallVec<[Reg; 8]> =
        inst.src_regs().filter(|reg| reg.is_scalar() && !reg.is_null()).collect();
    // The lane number of `v_writelane` takes another way if it is in M0.
    scalars.retain(|reg| !(inst.opcode == VWritelaneB32 && *reg == Reg::M0));
    scalars.extend(inst.opcode.reads_vcc().then(|| Reg::vcc(target.lane_mask_dwords() as u8)));
    scalars.extend(inst.opcode.reads_m0(target).then_some(Reg::M0));
    scalars.sort_unstable();
    scalars.dedup();
    let is_narrow = target.generation() < Generation::Gfx10 || is_wide_shift(inst);
    scalars.len() + usize::from(has_literal(inst, target)) > if is_narrow { 1 } else { 2 }
}

pub(crate) fn is_wide_shift(inst: &Inst) -> bool {
    matches!(inst.opcode, VLshlrevB64 | VLshrrevB64 | VAshrrevI64)
}

fn has_scalar_sdwa(inst: &Inst, target: Target) -> bool {
    let is_scalar = |src: &Operand| !src.is_none() && !src.reg().is_some_and(Reg::is_vector);
    inst.mods.has_sdwa() && target.generation() == Generation::Gfx8 && inst.srcs[..2].iter().any(is_scalar)
}

fn has_dual_conflict(inst: &Inst, target: Target) -> bool {
    let Some([x, y]) = inst.halves() else { return false };
    let share = |x: Option<Reg>, y: Option<Reg>, banks: u8| {
        x.zip(y).is_some_and(|(x, y)| x.is_vector() && y.is_vector() && x.index % banks == y.index % banks)
    };
    let sources_share = |position: usize, banks| share(x.srcs[position].reg(), y.srcs[position].reg(), banks);
    // On gfx12 the second of two moves reads through the port of the third source.
    let are_moves = target.generation() == Generation::Gfx12 && [x.opcode, y.opcode] == [VMovB32; 2];
    target.is_wave64()
        || share(x.defs[0], y.defs[0], 2)
        || sources_share(0, 4) && !are_moves
        || sources_share(1, 4)
        || sources_share(2, 2)
}

fn has_overlapping_result(inst: &Inst, target: Target) -> bool {
    let Some(result) = inst.defs[0].filter(|_| inst.opcode.is_early_clobber(target)) else { return false };
    inst.srcs.iter().enumerate().any(|(position, src)| {
        let accumulates = inst.opcode.matrix().is_some() && position >= 2 && src.reg() == Some(result);
        // LLVM makes a 32-bit multiply-add of `v_mad_u64_u32`, with junk in the high half of the addend.
        let is_addend = matches!(inst.opcode, VMadU64U32 | VMadI64I32) && position == 2;
        !accumulates
            && src.reg().is_some_and(|reg| if is_addend { reg.with_count(1) } else { reg }.overlaps(result))
    })
}

fn has_constant_accumulator(inst: &Inst, target: Target) -> bool {
    target.has(Feature::MfmaInlineLiteralBug)
        && inst.opcode.matrix().is_some_and(|matrix| matrix.unit == MatrixUnit::Mfma)
        && inst.srcs[2].constant().is_some()
}

fn converts_fp8_plainly(inst: &Inst, target: Target) -> bool {
    target.has(Feature::CvtFp8Vop1Bug)
        && matches!(inst.opcode, VCvtF32Fp8 | VCvtF32Bf8)
        && !inst.mods.has_sdwa()
}
