//! Instructions as text, in the syntax of LLVM's assembler.
//!
//! What can be encoded prints as text that assembles to the same bytes. On gfx12, `v_mov_b16`,
//! `v_swap_b16` and the high halves of most one- and two-source instructions need the assembler's
//! `+real-true16`.

mod image;
mod memory;
mod scalar;
mod vector;

use std::fmt::{self, Display, Formatter};

use rgcn_gpus::{Family, Target};

pub(crate) use vector::selects_byte;

use crate::operand::INLINE_FLOAT_NAMES;
use crate::{Inst, Operand, OperandClass, OperandType};

impl Inst {
    /// The instruction as assembly. A branch shows its distance in dwords.
    pub fn display(&self, target: Target) -> impl Display + use<> {
        Assembly {
            inst: *self,
            target,
        }
    }
}

struct Assembly {
    inst: Inst,
    target: Target,
}

impl Display for Assembly {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (inst, target) = (self.inst, self.target);
        let mut printer = Printer {
            f,
            inst,
            target,
            family: target.family(),
            separator: " ",
        };
        if inst.opcode.is_valu() {
            return printer.vector();
        }
        printer.f.write_str(inst.opcode.mnemonic(target))?;
        if inst.opcode.is_salu() {
            printer.scalar()
        } else {
            printer.memory()
        }
    }
}

struct Printer<'a, 'f> {
    f: &'a mut Formatter<'f>,
    inst: Inst,
    target: Target,
    family: Family,
    /// What goes before the next operand.
    separator: &'static str,
}

impl Printer<'_, '_> {
    fn operand(&mut self, text: impl Display) -> fmt::Result {
        write!(
            self.f,
            "{}{text}",
            std::mem::replace(&mut self.separator, ", ")
        )
    }

    fn word_if(&mut self, condition: bool, text: impl Display) -> fmt::Result {
        if condition {
            write!(self.f, " {text}")
        } else {
            Ok(())
        }
    }

    /// `name:value`, unless the value is zero.
    fn setting(&mut self, name: &str, value: impl Into<i64>) -> fmt::Result {
        let value = value.into();
        self.word_if(value != 0, format_args!("{name}:{value}"))
    }

    fn source(&self, position: usize) -> Source {
        Source {
            operand: self.inst.srcs[position],
            ty: self.inst.src_type(position),
            may_inline: self.inst.opcode.src(position).class != OperandClass::Constant,
            target: self.target,
        }
    }

    /// The positions of the sources that the assembler wants to see.
    fn shown_sources(&self) -> impl Iterator<Item = usize> + use<> {
        let inst = self.inst;
        (0..Inst::MAX_SRCS).filter(move |&at| {
            !inst.srcs[at].is_none() && inst.opcode.src(at).class != OperandClass::Tied
        })
    }
}

struct Source {
    operand: Operand,
    ty: OperandType,
    may_inline: bool,
    target: Target,
}

impl Display for Source {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let bits = match self.operand {
            Operand::None => return f.write_str("off"),
            Operand::Reg(reg) => return reg.fmt(f),
            Operand::Const(constant) | Operand::Literal(constant) => constant.bits(),
        };
        let literal = self.ty.literal(bits).map_or(bits, u64::from);
        match self
            .ty
            .inline_code(bits, self.target)
            .filter(|_| self.may_inline)
        {
            Some(_) if matches!(self.operand, Operand::Literal(_)) => {
                write!(f, "lit({literal:#x})")
            }
            Some(code @ ..=192) => write!(f, "{}", code - 128),
            Some(code @ ..=208) => write!(f, "-{}", code - 192),
            Some(248) if self.ty.constant_bits(self.target) == 64 => {
                f.write_str("0.15915494309189532")
            }
            Some(code) => f.write_str(INLINE_FLOAT_NAMES[code as usize - 240]),
            None => write!(f, "{literal:#x}"),
        }
    }
}
