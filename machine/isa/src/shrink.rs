//! Finds the shortest encoding of an instruction.
//!
//! Guarantees the same results in every register, SCC included. Leaves an [`Operand::Literal`] a
//! literal, and an instruction that it cannot shorten as it was.

use rgcn_gpus::{Feature, Target};

use crate::Opcode::*;
use crate::table::flag;
use crate::{
    Encoding, Format, Inst, Modifiers, Opcode, Operand, OperandType, OutputModifier, Reg, RegFile,
};

/// Rewrites an instruction to its shortest form.
#[inline(always)]
pub fn shrink(inst: &mut Inst, target: Target) {
    match inst.opcode.format() {
        Format::Valu if !matches!(inst.encoding, Encoding::Dual(_)) => vector(inst, target),
        Format::Sop1 | Format::Sop2 | Format::Sopc => {
            if let Some(shorter) = scalar(inst, target) {
                *inst = shorter;
            }
        }
        _ => {}
    }
}

/// A 32-bit constant that would take a literal.
fn long_constant(operand: Operand, target: Target) -> Option<u32> {
    let Operand::Const(constant) = operand else {
        return None;
    };
    u32::try_from(constant.bits())
        .ok()
        .filter(|&bits| !OperandType::B32.is_inline(bits.into(), target))
}

fn fits_signed_16(bits: u32) -> bool {
    i16::try_from(bits as i32).is_ok()
}

/// The same instruction with its first two sources the other way round.
pub fn commute(inst: &Inst, target: Target) -> Option<Inst> {
    let mods = inst.mods;
    if mods.has_dpp() || mods.has_sdwa() || matches!(inst.encoding, Encoding::Dual(_)) {
        return None;
    }
    let mut result = Inst {
        opcode: inst.opcode.commuted(target)?,
        mods: mods.commuted(),
        ..*inst
    };
    result.srcs.swap(0, 1);
    Some(result)
}

#[inline(never)]
fn scalar(inst: &Inst, target: Target) -> Option<Inst> {
    let inst = if long_constant(inst.srcs[1], target).is_some() {
        *inst
    } else {
        let constant = long_constant(inst.srcs[0], target)?;
        if inst.opcode == SMovB32 {
            return match constant.reverse_bits() {
                _ if fits_signed_16(constant) => Some(Inst {
                    opcode: SMovkI32,
                    ..*inst
                }),
                reversed => inline_form(inst, SBrevB32, reversed, target),
            };
        }
        commute(inst, target)?
    };
    let (register, constant) = (inst.srcs[0].reg()?, long_constant(inst.srcs[1], target)?);
    let (signed, unsigned) = match inst.opcode {
        SAddI32 => (Some(SAddkI32), None),
        SMulI32 => (Some(SMulkI32), None),
        SCmpEqI32 | SCmpEqU32 => (Some(SCmpkEqI32), Some(SCmpkEqU32)),
        SCmpLgI32 | SCmpLgU32 => (Some(SCmpkLgI32), Some(SCmpkLgU32)),
        SCmpGtI32 => (Some(SCmpkGtI32), None),
        SCmpGeI32 => (Some(SCmpkGeI32), None),
        SCmpLtI32 => (Some(SCmpkLtI32), None),
        SCmpLeI32 => (Some(SCmpkLeI32), None),
        SCmpGtU32 => (None, Some(SCmpkGtU32)),
        SCmpGeU32 => (None, Some(SCmpkGeU32)),
        SCmpLtU32 => (None, Some(SCmpkLtU32)),
        SCmpLeU32 => (None, Some(SCmpkLeU32)),
        _ => return None,
    };
    let opcode = signed
        .filter(|_| fits_signed_16(constant))
        .or(unsigned.filter(|_| constant <= 0xffff))?;
    let fits = !register.is_read_only() && inst.defs[0].is_none_or(|def| def == register);
    (fits && opcode.is_available(target)).then_some(Inst { opcode, ..inst })
}

/// A move of a literal, as an operation on an inline constant.
fn inline_form(inst: &Inst, opcode: Opcode, constant: u32, target: Target) -> Option<Inst> {
    let mut result = Inst { opcode, ..*inst };
    result.srcs[0] = Operand::imm(constant);
    OperandType::B32
        .is_inline(constant.into(), target)
        .then_some(result)
}

fn is_vgpr(operand: Operand) -> bool {
    operand.reg().is_some_and(|reg| reg.file == RegFile::Vgpr)
}

#[inline(always)]
fn vector(inst: &mut Inst, target: Target) {
    let mods = inst.mods;
    let keeps_signs = mods.neg | mods.abs == 0 || mods.dpp().is_some();
    if !keeps_signs || mods.clamp || mods.omod != OutputModifier::None || mods.has_sdwa() {
        return;
    }
    let other_opcode = match inst.opcode {
        VMovB32 => long_constant(inst.srcs[0], target).and_then(|constant| {
            inline_form(inst, VBfrevB32, constant.reverse_bits(), target)
                .or_else(|| inline_form(inst, VNotB32, !constant, target))
        }),
        VFmaF32 => multiply_add(inst, [VFmacF32, VFmaakF32, VFmamkF32], target),
        VMadF32 => multiply_add(inst, [VMacF32, VMadakF32, VMadmkF32], target),
        VFmaF16 => multiply_add(inst, [VFmacF16, VFmaakF16, VFmamkF16], target),
        VFmaF64 => accumulate(inst, VFmacF64),
        _ => None,
    };
    match other_opcode {
        None => _ = shorten(inst, target),
        Some(mut other) => {
            if shorten(&mut other, target) {
                *inst = other;
            }
        }
    }
}

/// Gives an instruction its 32-bit encoding, with its sources exchanged if need be. Says whether it
/// could.
#[inline(always)]
fn shorten(inst: &mut Inst, target: Target) -> bool {
    if !inst.opcode.has_e32(target) || inst.mods.has_dpp() && !inst.opcode.has_dpp(target) {
        return false;
    }
    let second = 1 + usize::from(matches!(inst.opcode, VFmamkF32 | VMadmkF32 | VFmamkF16));
    let is_in_order = is_vgpr(inst.srcs[second])
        || inst.srcs[1].is_none()
        || inst.defs[1].is_some_and(Reg::is_vector);
    if !is_in_order {
        if !is_vgpr(inst.srcs[0]) {
            return false;
        }
        let commuted = commute(inst, target)
            .filter(|commuted| commuted.opcode.has_e32(target) && fits_e32(commuted, target));
        let Some(commuted) = commuted else {
            return false;
        };
        *inst = commuted;
    } else if !fits_e32(inst, target) {
        return false;
    }
    inst.encoding = Encoding::E32;
    true
}

#[inline(always)]
fn fits_e32(inst: &Inst, target: Target) -> bool {
    masks_are_vcc(inst) && halves_fit(inst, target)
}

fn accumulate(inst: &Inst, opcode: Opcode) -> Option<Inst> {
    let same_half = (inst.mods.op_sel & 4 != 0) == (inst.mods.op_sel & Modifiers::DST_HIGH != 0);
    (inst.srcs[2].reg() == inst.defs[0] && same_half).then_some(Inst { opcode, ..*inst })
}

/// The forms of `a * b + c` in which `c` is the result, `c` is a literal, or `b` is a literal.
fn multiply_add(
    inst: &Inst,
    [in_place, literal_c, literal_b]: [Opcode; 3],
    target: Target,
) -> Option<Inst> {
    let is_literal = |position: usize| matches!(inst.srcs[position], Operand::Const(c) if !inst.opcode.is_inline(position, c.bits(), target));
    accumulate(inst, in_place).or_else(|| match [0, 1, 2].map(is_literal) {
        [false, false, true] => Some(Inst {
            opcode: literal_c,
            ..*inst
        }),
        [false, true, false] => Some(Inst {
            opcode: literal_b,
            ..*inst
        }),
        [true, false, false] => Some(Inst {
            opcode: literal_b,
            ..commute(inst, target)?
        }),
        _ => None,
    })
}

/// Whether every lane mask is VCC, as the 32-bit encodings imply.
#[inline(always)]
pub(crate) fn masks_are_vcc(inst: &Inst) -> bool {
    let row = inst.opcode.row();
    let is_vcc = |reg: Option<Reg>| reg.is_none_or(|reg| reg.overlaps(Reg::VCC_LO));
    !row.has(flag::MASKS)
        || (row.defs[0].ty != OperandType::Mask || is_vcc(inst.defs[0]))
            && (row.defs[1].ty != OperandType::Mask || is_vcc(inst.defs[1]))
            && (row.srcs[2].ty != OperandType::Mask || is_vcc(inst.srcs[2].reg()))
}

/// Whether a 32-bit encoding can name every 16-bit operand and its half.
#[inline]
fn halves_fit(inst: &Inst, target: Target) -> bool {
    if !inst.opcode.row().has(flag::HALVES) || !target.has(Feature::True16) {
        return inst.mods.op_sel == 0;
    }
    let row = inst.opcode.row();
    let operands = (0..3)
        .map(|at| (row.srcs[at].ty, inst.srcs[at]))
        .chain([(row.defs[0].ty, inst.defs[0].into())]);
    operands
        .enumerate()
        .all(|(bit, (ty, operand))| match operand {
            Operand::Reg(reg) if ty.is_16_bit() && reg.is_vector() => reg.index < 128,
            _ => inst.mods.op_sel >> bit & 1 == 0,
        })
}
