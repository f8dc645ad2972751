//! A short cut for most arithmetic: single dwords, no modifiers, and in the vector unit one scalar
//! value at most.
//!
//! It accepts less than the general encoder does, and leaves the rest, errors included, to that.

use rgcn_gpus::{Feature, Target};

use super::Encoded;
use crate::layout::{self, code, prefix};
use crate::opcode::DUAL_OPCODES;
use crate::table::{Family, Row, ShortForm, flag};
use crate::{Encoding, Format, Inst, Operand, OperandType, Reg, RegFile};

/// The codes of an instruction's operands, or of one half's.
struct Fields {
    result: u32,
    srcs: [u32; 3],
    literal: Option<u32>,
}

impl Fields {
    #[inline(always)]
    fn of(row: &Row, def: Option<Reg>, srcs: &[Operand], target: Target) -> Option<Fields> {
        let def =
            def.filter(|def| row.has(flag::PLAIN) && (def.file, def.count) == (RegFile::Vgpr, 1))?;
        let (mut fields, mut scalars) = (
            Fields {
                result: def.index.into(),
                srcs: [0; 3],
                literal: None,
            },
            0,
        );
        for (position, (&src, field)) in (0..).zip(srcs.iter().zip(&mut fields.srcs)) {
            *field = match src {
                _ if position >= row.src_count => src.is_none().then_some(0)?,
                _ if row.tied == Some(position) => (src == Operand::Reg(def)).then_some(0)?,
                Operand::Reg(Reg {
                    file: RegFile::Vgpr,
                    index,
                    count: 1,
                }) => code::FIRST_VGPR + u32::from(index),
                Operand::Reg(Reg {
                    file: RegFile::Sgpr,
                    index: index @ ..super::COMMON_SGPRS,
                    count: 1,
                }) => {
                    scalars += 1;
                    index.into()
                }
                Operand::Const(constant) => {
                    match OperandType::B32.inline_code(constant.bits(), target) {
                        Some(code) => code,
                        None => {
                            (fields.literal, scalars) =
                                (Some(u32::try_from(constant.bits()).ok()?), scalars + 1);
                            code::LITERAL
                        }
                    }
                }
                _ => return None,
            };
        }
        (scalars <= 1).then_some(fields)
    }

    /// The two sources of a 32-bit encoding, whose second must be a VGPR.
    #[inline(always)]
    fn short_sources(&self, row: &Row) -> Option<u32> {
        (row.src_count == 1 || self.srcs[1] >= code::FIRST_VGPR)
            .then_some(self.srcs[0] | (self.srcs[1] & 0xff) << 9)
    }
}

#[inline]
pub(super) fn encode(inst: &Inst, target: Target) -> Option<Encoded> {
    let (row, family) = (inst.opcode.row(), Family::of(target));
    if !row.has(flag::PLAIN | flag::PLAIN_SCALAR) || !inst.mods.is_none() {
        return None;
    }
    let number = row.number(target, family)?;
    if row.has(flag::PLAIN_SCALAR) {
        return scalar(inst, row, number, target);
    }
    let first = Fields::of(row, inst.defs[0], &inst.srcs[..3], target)?;
    if let Encoding::Dual(second) = inst.encoding {
        let second_row = Some(second.row()).filter(|row| row.number(target, family).is_some())?;
        return dual(
            inst,
            [
                (row, first),
                (
                    second_row,
                    Fields::of(second_row, inst.defs[1], &inst.srcs[3..], target)?,
                ),
            ],
            target,
        );
    }
    if inst.defs[1].is_some() || inst.srcs[3..].iter().any(|src| !src.is_none()) {
        return None;
    }
    let encoded = if inst.encoding == Encoding::E32 {
        let operands = first.result << 17 | first.short_sources(row)?;
        match ShortForm::of(number, family)? {
            (ShortForm::Vop2, number) => Encoded::one(number << 25 | operands),
            (ShortForm::Vop1, number) => Encoded::one(prefix::VOP1 | number << 9 | operands),
            (ShortForm::Vopc, _) => return None,
        }
    } else if first.literal.is_none() || target.has(Feature::Vop3Literal) {
        let ([a, b, c], (number_shift, _)) = (first.srcs, layout::vop3_shifts(family));
        Encoded::two(
            prefix::vop3(family) | number << number_shift | first.result,
            a | b << 9 | c << 18,
        )
    } else {
        return None;
    };
    Some(encoded.followed_by(first.literal))
}

#[inline]
fn scalar(inst: &Inst, row: &Row, number: u32, target: Target) -> Option<Encoded> {
    let register = |reg: Reg| {
        let is_common = reg.file == RegFile::Sgpr && reg.index < super::COMMON_SGPRS
            || reg == Reg::VCC_LO
            || reg == Reg::EXEC_LO;
        (is_common && reg.count == 1).then_some(u32::from(reg.index))
    };
    let mut literal = None;
    let mut source = |operand: Operand| match operand {
        Operand::Reg(reg) => register(reg),
        Operand::Const(constant) => OperandType::B32
            .inline_code(constant.bits(), target)
            .or_else(|| {
                literal
                    .replace(u32::try_from(constant.bits()).ok()?)
                    .is_none()
                    .then_some(code::LITERAL)
            }),
        _ => None,
    };
    let word = match (row.format, inst.defs, inst.srcs) {
        _ if inst.encoding != Encoding::Full || inst.srcs[2..].iter().any(|src| !src.is_none()) => {
            return None;
        }
        (Format::Sop1, [Some(def), None], [a, Operand::None, ..]) => {
            prefix::SOP1 | register(def)? << 16 | number << 8 | source(a)?
        }
        (Format::Sop2, [Some(def), None], [a, b, ..]) => {
            prefix::SOP2 | number << 23 | register(def)? << 16 | source(b)? << 8 | source(a)?
        }
        (Format::Sopc, [None, None], [a, b, ..]) => {
            prefix::SOPC | number << 16 | source(b)? << 8 | source(a)?
        }
        _ => return None,
    };
    Some(Encoded::one(word).followed_by(literal))
}

fn dual(
    inst: &Inst,
    [(x_row, x), (y_row, y)]: [(&Row, Fields); 2],
    target: Target,
) -> Option<Encoded> {
    let Encoding::Dual(second) = inst.encoding else {
        return None;
    };
    let number = |opcode| {
        DUAL_OPCODES
            .iter()
            .position(|&other| other == Some(opcode))
            .map(|number| number as u32)
    };
    let numbers = number(inst.opcode).filter(|&number| number < 16)? << 22 | number(second)? << 17;
    let shares_bank = |at: usize| {
        x.srcs[at].min(y.srcs[at]) >= code::FIRST_VGPR && (x.srcs[at] ^ y.srcs[at]) % 4 == 0
    };
    let is_legal = target.has(Feature::Vopd)
        && !target.is_wave64()
        && x.literal.zip(y.literal).is_none_or(|(x, y)| x == y)
        && (x.result ^ y.result) & 1 == 1
        && !shares_bank(0)
        && !shares_bank(1);
    let first = prefix::VOPD | numbers | x.short_sources(x_row)?;
    let second = x.result << 24 | y.result >> 1 << 17 | y.short_sources(y_row)?;
    is_legal.then(|| Encoded::two(first, second).followed_by(x.literal.or(y.literal)))
}
