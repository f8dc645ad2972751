//! `f32` arithmetic that converts from `f16` and to it by itself.

use rgcn_gpus::Feature;
use rgcn_ir::{Inst, Op, Type, Value};
use rgcn_isa::Modifiers;
use rgcn_isa::Opcode::{self, VFmaMixF32};
use rgcn_isa::mir::{Bank, Operand};

use crate::lowering::Lowering;

impl<'a> Lowering<'a> {
    fn widened_half(&self, operand: Value) -> Option<Value> {
        self.defined_by(operand, Op::FConvert)
            .map(|cast| cast.args[0])
            .filter(|&half| self.ty(half) == Type::F16)
    }

    /// A sum or a product, if that saves the conversion of an operand.
    pub fn mixed_precision(
        &mut self,
        inst: &Inst,
        operands: [Value; 3],
        signs: Modifiers,
    ) -> Option<Operand> {
        let count = match inst.op {
            _ if inst.ty != Type::F32 || !self.target.has(Feature::FmaMix) => return None,
            Op::Fma => 3,
            Op::FAdd | Op::FSub | Op::FMul => 2,
            _ => return None,
        };
        let saves = |&operand: &Value| {
            self.widened_half(operand).is_some()
                && (inst.op == Op::Fma || self.foldable(operand, Op::FConvert).is_some())
        };
        operands[..count].iter().any(saves).then(|| {
            let (sources, mods) = self.mixed_sources(inst.op, operands, signs);
            self.valu_with(VFmaMixF32, &sources, mods)
        })
    }

    /// The product or `fma` behind a value that is only rounded to `f16`.
    pub fn mixed_product(&self, value: Value) -> Option<&'a Inst> {
        (self
            .foldable(value, Op::FMul)
            .or_else(|| self.foldable(value, Op::Fma)))
        .filter(|_| self.target.has(Feature::FmaMix) && !self.analysis.usage.sets_mode)
    }

    /// Puts a [mixed product](Self::mixed_product) in one half of `rest`.
    pub fn rounded_product(&mut self, opcode: Opcode, product: Value, rest: Operand) -> Operand {
        let (operands, signs) = self.strip_signs(self.function.operands(product));
        let ([a, b, c], mods) = self.mixed_sources(self.function[product].op, operands, signs);
        // One that is shared would have to be copied.
        let rest = if rest == Operand::Undef {
            self.mir.undef(Bank::Vgpr, 1).into()
        } else {
            rest
        };
        self.valu_with(opcode, &[a, b, c, rest], mods)
    }

    fn mixed_sources(
        &mut self,
        op: Op,
        operands: [Value; 3],
        signs: Modifiers,
    ) -> ([Operand; 3], Modifiers) {
        // As `a * 1 + b` or `a * b + -0`, which are exact.
        let (places, filler, negation): (&[usize], _, _) = match op {
            Op::FAdd => (&[0, 2], 1f32.to_bits(), 0),
            Op::FSub => (&[0, 2], 1f32.to_bits(), 4),
            Op::FMul => (&[0, 1], 0, 4),
            _ => (&[0, 1, 2], 0, 0),
        };
        let mut sources = [Operand::imm(filler); 3];
        let mut mods = Modifiers::NONE.with_neg(negation);
        for (position, (&place, &operand)) in places.iter().zip(&operands).enumerate() {
            mods.neg ^= (signs.neg >> position & 1) << place;
            mods.abs |= (signs.abs >> position & 1) << place;
            let stripped = self
                .widened_half(operand)
                .map(|half| self.strip_signs(&[half]));
            sources[place] = match stripped.map(|([half, ..], inner)| (self.origin(half), inner)) {
                Some(((dword, start), inner)) if dword.vreg().is_some() => {
                    mods.neg ^= (inner.neg & !(signs.abs >> position)) << place;
                    mods.abs |= inner.abs << place;
                    mods.op_sel_hi |= 1 << place;
                    mods.op_sel |= u8::from(start == 16) << place;
                    dword
                }
                _ => self.operand(operand),
            };
        }
        // It is unsettled whether an inline constant reads as `f16` or `f32` here, and LLVM avoids
        // them too.
        for source in sources
            .iter_mut()
            .filter(|source| source.constant().is_some_and(|bits| bits != 0))
        {
            *source = self.in_bank(*source, Bank::Sgpr, 1).into();
        }
        (sources, mods)
    }
}
