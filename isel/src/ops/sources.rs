//! Folds what computes an operand into the instruction that reads it: a negation or absolute value,
//! the choice of a byte or half of a register, or a move between lanes.

use rgcn_gpus::{Feature, Generation};
use rgcn_ir::{Op, Type, Value};
use rgcn_isa::mir::Operand;
use rgcn_isa::{Dpp, Modifiers, Opcode, Sdwa, SdwaSelect};

use crate::lowering::Lowering;
use crate::values::{Upper, is_vector};

/// Some bytes of a dword.
#[derive(Clone, Copy)]
pub(crate) struct Field {
    pub dword: Operand,
    pub offset: u32,
    pub bits: u32,
    pub signed: bool,
}

impl Field {
    fn sdwa(self) -> SdwaSelect {
        use SdwaSelect::*;
        if self.bits == 8 {
            [Byte0, Byte1, Byte2, Byte3][self.offset as usize / 8]
        } else {
            [Word0, Word1][self.offset as usize / 16]
        }
    }
}

impl Lowering<'_> {
    /// Strips negations and absolute values off up to three values, and gives the modifiers that
    /// stand for them.
    pub fn strip_signs(&self, values: &[Value]) -> ([Value; 3], Modifiers) {
        let mut stripped = [values[0]; 3];
        let mut mods = Modifiers::NONE;
        for (position, &(mut value)) in values.iter().enumerate() {
            if let Some(negation) = self.defined_by(value, Op::FNeg) {
                mods.neg |= 1 << position;
                value = negation.args[0];
            }
            if let Some(magnitude) = self.defined_by(value, Op::FAbs) {
                mods.abs |= 1 << position;
                value = magnitude.args[0];
            }
            stripped[position] = value;
        }
        (stripped, mods)
    }

    /// Up to three values as sources with their modifiers.
    pub fn float_sources(&mut self, values: &[Value]) -> ([Operand; 3], Modifiers) {
        let (stripped, mods) = self.strip_signs(values);
        let mut sources = [Operand::None; 3];
        for (source, &value) in sources.iter_mut().zip(&stripped[..values.len()]) {
            *source = self.operand(value);
        }
        (sources, mods)
    }

    pub fn float_instruction(&mut self, opcode: Opcode, values: &[Value]) -> Operand {
        let (stripped, mods) = self.strip_signs(values);
        self.valu_folding(opcode, &stripped[..values.len()], mods)
    }

    /// A vector instruction on up to three values, with whatever else its encodings can take over.
    pub fn valu_folding(&mut self, opcode: Opcode, values: &[Value], mods: Modifiers) -> Operand {
        let mut sources = [Operand::None; 3];
        let sources = &mut sources[..values.len()];
        let mut may_fold = false;
        for (source, &value) in sources.iter_mut().zip(values) {
            *source = self.operand(value);
            may_fold |= matches!(
                self.function[value].op,
                Op::Extract
                    | Op::Bitcast
                    | Op::Trunc
                    | Op::ZExt
                    | Op::SExt
                    | Op::And
                    | Op::LShr
                    | Op::AShr
                    | Op::Dpp
            );
        }
        if may_fold && let Some(result) = self.with_dpp(opcode, values, sources, mods) {
            return result;
        }
        let mods = if may_fold {
            self.choose_fields(opcode, values, sources, mods)
        } else {
            mods
        };
        self.valu_with(opcode, sources, mods)
    }

    fn choose_fields(
        &mut self,
        opcode: Opcode,
        values: &[Value],
        sources: &mut [Operand],
        mut mods: Modifiers,
    ) -> Modifiers {
        // LLVM's assembler for gfx12 has no name for the high half of a register.
        if opcode.has_op_sel(self.target) && !self.is_at_least(Generation::Gfx12) {
            for (position, &value) in values.iter().enumerate() {
                if let Some(dword) = self.high_half(value).filter(|&dword| is_vector(dword)) {
                    sources[position] = dword;
                    mods.op_sel |= 1 << position;
                }
            }
            return mods;
        }
        let takes_scalars = self.target.has(Feature::SdwaScalar);
        if !opcode.has_sdwa(self.target)
            || opcode.defs().len() > 1
            || opcode.is_compare() && !takes_scalars
        {
            return mods;
        }
        let is_legal = |(position, &source): (usize, &Operand)| {
            is_vector(source)
                || takes_scalars
                    && source
                        .constant()
                        .is_none_or(|bits| opcode.is_inline(position, bits, self.target))
        };
        if values.len() > 2 || !sources.iter().enumerate().all(is_legal) {
            return mods;
        }
        let mut sdwa = Sdwa::default();
        for (position, &value) in values.iter().enumerate() {
            let field = match self.ty(value).bits() {
                16 => match self.high_half(value) {
                    Some(dword) => Some(Field {
                        dword,
                        offset: 16,
                        bits: 16,
                        signed: false,
                    }),
                    None => self
                        .field(value)
                        .filter(|_| !opcode.src(position).ty.is_float()),
                },
                32 if !opcode.src(position).ty.is_float() => self.field(value),
                _ => None,
            };
            if let Some(field) = field.filter(|field| is_vector(field.dword)) {
                (sources[position], sdwa.src[position]) = (field.dword, field.sdwa());
                sdwa.sign_extend[position] = field.signed;
            }
        }
        if sdwa == Sdwa::default() {
            mods
        } else {
            mods.with_sdwa(sdwa)
        }
    }

    /// The dword that a narrow value was taken from, and the bit where it starts there.
    pub fn origin(&mut self, mut value: Value) -> (Operand, u32) {
        let bits = self.ty(value).bits();
        if let Some(cast) = self.defined_by(value, Op::Bitcast) {
            value = cast.args[0];
        }
        let inst = &self.function[value];
        let (whole, start) = match inst.op {
            Op::Extract if !inst.ty.is_vector() => (inst.args[0], inst.imm() * bits),
            Op::Trunc => self
                .constant_shift(inst.args[0], bits)
                .unwrap_or((value, 0)),
            _ => (value, 0),
        };
        (self.dword(whole, start / 32), start % 32)
    }

    /// What is shifted right and by how much, if `bits` whole and aligned bits of it end up lowest.
    fn constant_shift(&self, value: Value, bits: u32) -> Option<(Value, u32)> {
        let inst =
            Some(&self.function[value]).filter(|inst| matches!(inst.op, Op::LShr | Op::AShr))?;
        let amount = self.function.constant_bits(inst.args[1])?.min(64) as u32;
        (amount.is_multiple_of(bits) && amount + bits <= inst.ty.bits())
            .then_some((inst.args[0], amount))
    }

    /// The dword whose high half a value is.
    pub fn high_half(&mut self, value: Value) -> Option<Operand> {
        let (dword, start) = (self.ty(value).bits() == 16).then(|| self.origin(value))?;
        (start == 16).then_some(dword)
    }

    /// The byte or half that an integer is an extension of, unless it took no instruction.
    pub fn field(&mut self, value: Value) -> Option<Field> {
        let inst = Some(&self.function[value]).filter(|inst| {
            inst.ty == Type::I32 || inst.ty == Type::I16 && matches!(inst.op, Op::ZExt | Op::SExt)
        })?;
        let source = inst.args[0];
        let signed = matches!(inst.op, Op::SExt | Op::AShr);
        let constant = || self.function.constant_bits(inst.args[1]);
        let ((dword, offset), bits) = match inst.op {
            Op::ZExt | Op::SExt if self.ty(source) != Type::I1 => {
                let (dword, offset) = self.origin(source);
                if offset == 0
                    && self.upper(source) == if signed { Upper::Sign } else { Upper::Zero }
                {
                    return None;
                }
                ((dword, offset), self.ty(source).bits())
            }
            Op::LShr | Op::AShr => {
                let amount = constant().filter(|amount| matches!(amount, 16 | 24))? as u32;
                ((self.operand(source), amount), 32 - amount)
            }
            Op::And => {
                let bits = constant()
                    .filter(|mask| matches!(mask, 0xff | 0xffff))?
                    .count_ones();
                let (whole, offset) = self.constant_shift(source, bits).unwrap_or((source, 0));
                ((self.operand(whole), offset), bits)
            }
            _ => return None,
        };
        Some(Field {
            dword,
            offset,
            bits,
            signed,
        })
    }

    /// The instruction with a DPP move folded into it, if that move writes all lanes.
    fn with_dpp(
        &mut self,
        opcode: Opcode,
        values: &[Value],
        sources: &[Operand],
        mods: Modifiers,
    ) -> Option<Operand> {
        let (position, inst) = values.iter().enumerate().find_map(|(position, &value)| {
            let value = self
                .foldable(value, Op::Bitcast)
                .map_or(value, |cast| cast.args[0]);
            self.foldable(value, Op::Dpp).map(|inst| (position, inst))
        })?;
        let rgcn_ir::Dpp {
            control,
            row_mask,
            bank_mask,
            bound_ctrl,
        } = rgcn_ir::Dpp::from_bits(inst.imm());
        let writes_all = row_mask == 15
            && bank_mask == 15
            && (bound_ctrl || self.function[inst.args[0]].op == Op::Undef);
        let opcode = if position == 0 {
            Some(opcode)
        } else {
            opcode.commuted(self.target)
        }?;
        let is_simple = values.len() == 2
            && mods == Modifiers::NONE
            && opcode.defs().len() == 1
            && !opcode.is_compare();
        if !writes_all
            || !is_simple
            || inst.ty.bits() != 32
            || !opcode.has_dpp(self.target)
            || !opcode.has_e32(self.target)
        {
            return None;
        }
        let moved = self.operand(inst.args[1]);
        let other = Some(sources[1 - position]).filter(|&other| is_vector(other))?;
        let sources = [self.vgpr(moved), other];
        let dpp = Dpp {
            control,
            row_mask,
            bank_mask,
            bound_ctrl: true,
            fetch_inactive: false,
        };
        Some(self.valu_with(opcode, &sources, mods.with_dpp(dpp)))
    }
}
