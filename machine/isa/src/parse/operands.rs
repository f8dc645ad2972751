//! From the operands as written to the places that [`Inst`] has for them.

use half::{bf16, f16};
use rgcn_gpus::{Feature, Generation, Target};
use smallvec::{SmallVec, smallvec};

use super::ParseError;
use super::arguments::{Kind, Written};
use crate::Opcode::*;
use crate::table::{Varying, flag};
use crate::{
    Cache, Constant, Format, Inst, MemoryKind, Modifiers, Operand, OperandClass, OperandType, Reg,
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Slot {
    Def(usize),
    Src(usize),
    Immediate,
    /// The offset of a prefetch.
    Offset,
}

/// Where in the text each operand stands.
pub(super) struct Places {
    pub defs: [usize; Inst::MAX_DEFS],
    pub srcs: [usize; Inst::MAX_SRCS],
}

/// The operands in the order of the text. The cache policy must be set, for it says whether an
/// atomic returns.
fn slots(inst: &Inst, target: Target) -> SmallVec<[Slot; 8]> {
    let opcode = inst.opcode;
    let returns = !opcode.row().defs[0].optional || inst.mods.cache.contains(Cache::GLC);
    let has_data = opcode.src(3).class == OperandClass::Vgpr;
    let swap = usize::from(opcode.row().has_on(Varying::Swapped, target.family()));
    let order: &[usize] = match opcode.format() {
        Format::Ds => &[0, 1 + swap, 2 - swap],
        Format::Flat | Format::Global | Format::Scratch => &[0, 2, 1],
        Format::Mubuf => &[3, 0, 1, 2],
        _ => &[0, 1, 2, 3, 4],
    };
    let is_written = returns && !(opcode.format() == Format::Mubuf && has_data);
    let defs = (0..2)
        .filter(|&position| is_written && opcode.def_dwords(position, target) > 0)
        .map(Slot::Def);
    let srcs = order.iter().filter(|&&at| {
        !matches!(
            opcode.src(at).class,
            OperandClass::Absent | OperandClass::Tied
        )
    });
    let mut slots: SmallVec<_> = defs
        .chain(srcs.map(|&position| Slot::Src(position)))
        .collect();
    match opcode {
        SSetregB32 | SSetregImm32B32 => slots = smallvec![Slot::Immediate, Slot::Src(0)],
        _ if opcode.is_prefetch() => slots.insert(1, Slot::Offset),
        _ if opcode.is_salu() && opcode.has_simm16() => slots.push(Slot::Immediate),
        _ => {}
    }
    slots
}

/// Fills in the operands, and returns the label of a branch.
pub(super) fn assign<'a>(
    inst: &mut Inst,
    written: &[Written<'a>],
    start: usize,
    target: Target,
) -> Result<(Option<&'a str>, Places), ParseError> {
    let (opcode, row) = (inst.opcode, inst.opcode.row());
    let mut slots = slots(inst, target);
    let expected = slots.len();
    if written.len() < expected {
        // VCC may go without saying, and so may a scalar load's offset of zero.
        let vcc = Reg::vcc(target.lane_mask_dwords() as u8);
        slots.retain(|slot| {
            match *slot {
                Slot::Def(at) if row.defs[at].ty == OperandType::Mask => inst.defs[at] = Some(vcc),
                Slot::Src(at) if row.srcs[at].ty == OperandType::Mask => inst.srcs[at] = vcc.into(),
                Slot::Src(1) if row.format == Format::Smem && !opcode.is_prefetch() => {}
                _ => return true,
            }
            false
        });
    }
    if written.len() != slots.len() {
        let offset = written.get(expected).map_or(start, |extra| extra.offset);
        let plural = if expected == 1 { "" } else { "s" };
        return Err(ParseError::new(
            offset,
            format_args!(
                "`{}` takes {expected} operand{plural} here",
                opcode.mnemonic(target)
            ),
        ));
    }

    let mut places = Places {
        defs: [start; Inst::MAX_DEFS],
        srcs: [start; Inst::MAX_SRCS],
    };
    let mut label = None;
    for (&slot, operand) in slots.iter().zip(written) {
        let is_plain = !(operand.neg || operand.abs || operand.sext);
        match (slot, operand.kind) {
            (Slot::Def(position), Kind::Reg(reg)) if is_plain => {
                (inst.defs[position], places.defs[position]) = (Some(reg), operand.offset);
                inst.mods.op_sel |= if operand.is_high {
                    [Modifiers::DST_HIGH, 1][position]
                } else {
                    0
                };
            }
            (Slot::Immediate, Kind::Label(name)) => label = Some(name),
            (Slot::Immediate, Kind::Integer(value))
                if is_plain && value.is_fixed && (-0x8000..=0xffff).contains(&value.number) =>
            {
                inst.mods = inst.mods.with_simm16(value.number as u16);
            }
            (Slot::Offset, Kind::Integer(value))
                if is_plain && value.is_fixed && i32::try_from(value.number).is_ok() =>
            {
                inst.mods = inst.mods.with_offset(value.number as i32);
            }
            (Slot::Src(position), _) if source(inst, position, operand, target).is_some() => {
                places.srcs[position] = operand.offset
            }
            _ => {
                return Err(ParseError::new(
                    operand.offset,
                    "this operand is of the wrong kind, or out of range",
                ));
            }
        }
    }
    complete(inst, target);
    Ok((label, places))
}

/// Adds what the text implies, and settles on the decoder's form where there are two.
fn complete(inst: &mut Inst, target: Target) {
    let opcode = inst.opcode;
    for (position, spec) in opcode.srcs().iter().enumerate() {
        if spec.class == OperandClass::Tied {
            let is_first = opcode.tied_source() == Some(position);
            inst.srcs[position] = inst.defs[usize::from(!is_first)].into();
            let is_high = is_first && inst.mods.op_sel & Modifiers::DST_HIGH != 0;
            inst.mods.op_sel |=
                u8::from(is_high && spec.ty.is_16_bit() && target.has(Feature::True16)) << position;
        } else if inst.srcs[position] == Reg::NULL.into() && spec.optional {
            inst.srcs[position] = Operand::None;
        }
    }
    if opcode.format() == Format::Mubuf
        && target.generation() >= Generation::Gfx12
        && inst.srcs[2] == Reg::NULL.into()
    {
        inst.srcs[2] = Operand::imm(0);
    }
    if opcode.memory() == Some(MemoryKind::Atomic) && opcode.is_vmem() {
        if opcode.format() == Format::Mubuf && inst.mods.cache.contains(Cache::GLC) {
            inst.defs[0] = inst.srcs[3]
                .reg()
                .map(|data| data.with_count(opcode.def_dwords(0, target)));
        }
        inst.mods.cache.remove(Cache::GLC);
    }
}

fn source(inst: &mut Inst, position: usize, written: &Written, target: Target) -> Option<()> {
    let (format, ty) = (inst.opcode.format(), inst.src_type(position));
    if written.neg || written.abs {
        (format == Format::Valu || inst.opcode.is_mix()).then_some(())?;
        inst.mods.neg |= u8::from(written.neg) << position;
        inst.mods.abs |= u8::from(written.abs) << position;
    }
    if written.sext {
        let mut sdwa = inst.mods.sdwa()?;
        *sdwa.sign_extend.get_mut(position)? = true;
        inst.mods = inst.mods.with_sdwa(sdwa);
    }
    inst.mods.op_sel |= u8::from(written.is_high) << position;
    let constant = |bits, is_literal| {
        if is_literal {
            Operand::Literal(Constant::new(bits))
        } else {
            Operand::imm64(bits)
        }
    };
    inst.srcs[position] = match written.kind {
        Kind::Off => Operand::None,
        Kind::Reg(reg) if reg.is_read_only() && reg.count > 1 => {
            reg.with_count(inst.src_dwords(position, target)).into()
        }
        Kind::Reg(reg) => reg.into(),
        Kind::Integer(value)
            if format == Format::Smem && position == 1 && !inst.opcode.is_prefetch() =>
        {
            let unit = if target.generation() == Generation::Gfx7 {
                4
            } else {
                1
            };
            inst.mods = inst
                .mods
                .with_offset(i32::try_from(value.number).ok()?.checked_mul(unit)?);
            Operand::None
        }
        Kind::Integer(value) if format == Format::Sopk && inst.opcode != SSetregImm32B32 => {
            let bits = (-0x8000..=0xffff)
                .contains(&value.number)
                .then_some(value.number as u16)?;
            Operand::imm(if inst.opcode.row().has(flag::UNSIGNED) {
                bits.into()
            } else {
                bits as i16 as u32
            })
        }
        Kind::Integer(value) if !value.is_fixed => {
            constant(ty.literal_value(value.number as u32), true)
        }
        Kind::Integer(value) => {
            constant(integer_bits(value.number, ty, target)?, written.is_literal)
        }
        Kind::Float(float) => constant(float_bits(float, ty, target), written.is_literal),
        Kind::Label(_) => return None,
    };
    Some(())
}

fn integer_bits(number: i64, ty: OperandType, target: Target) -> Option<u64> {
    let fits = |bits: u32| (-1 << (bits - 1)..1 << bits).contains(&number);
    match ty.constant_bits(target) {
        // Unless it is inline, a short number is the literal itself, and so the high word of an
        // f64.
        64 if fits(32) && !ty.is_inline(number as u64, target) => {
            Some(ty.literal_value(number as u32))
        }
        64 => Some(number as u64),
        bits => fits(bits).then_some(number as u64 & ((1 << bits) - 1)),
    }
}

fn float_bits(float: f64, ty: OperandType, target: Target) -> u64 {
    let single = u64::from((float as f32).to_bits());
    match ty {
        OperandType::B16 if ty.is_inline(single, target) => single,
        // LLVM's inline 1/(2 pi) for bf16 is rounded towards zero.
        OperandType::Bf16 | OperandType::PkBf16 if OperandType::F32.is_inline(single, target) => {
            single >> 16
        }
        OperandType::Bf16 | OperandType::PkBf16 => bf16::from_f64(float).to_bits().into(),
        OperandType::B16 | OperandType::F16 | OperandType::PkF16 => {
            f16::from_f64(float).to_bits().into()
        }
        _ if ty.constant_bits(target) == 64 => float.to_bits(),
        _ => single,
    }
}
