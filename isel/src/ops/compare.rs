//! Comparisons, logic on their results, and selects.
//!
//! Every `i1` gets a lane mask. A scalar user of a scalar comparison repeats it instead, so SCC
//! never has to be kept, and the mask is dropped if nothing else wants it.

use rgcn_ir::{FloatCond, Inst, IntCond, Op, Type, Value};
use rgcn_isa::Modifiers;
use rgcn_isa::Opcode::{self, *};
use rgcn_isa::mir::Operand;

use crate::lowering::Lowering;
use crate::values::{Dwords, Upper, is_vector};

/// In the order of [`IntCond`].
#[rustfmt::skip]
const INTEGER_COMPARISONS: [[Opcode; 4]; 10] = [
    [SCmpEqU32, VCmpEqU16, VCmpEqU32, VCmpEqU64],
    [SCmpLgU32, VCmpNeU16, VCmpNeU32, VCmpNeU64],
    [SCmpLtU32, VCmpLtU16, VCmpLtU32, VCmpLtU64],
    [SCmpGeU32, VCmpGeU16, VCmpGeU32, VCmpGeU64],
    [SCmpGtU32, VCmpGtU16, VCmpGtU32, VCmpGtU64],
    [SCmpLeU32, VCmpLeU16, VCmpLeU32, VCmpLeU64],
    [SCmpLtI32, VCmpLtI16, VCmpLtI32, VCmpLtI64],
    [SCmpGeI32, VCmpGeI16, VCmpGeI32, VCmpGeI64],
    [SCmpGtI32, VCmpGtI16, VCmpGtI32, VCmpGtI64],
    [SCmpLeI32, VCmpLeI16, VCmpLeI32, VCmpLeI64],
];

/// In the order of [`FloatCond`], without its first and last.
#[rustfmt::skip]
const FLOAT_COMPARISONS: [[Opcode; 3]; 14] = [
    [VCmpEqF16, VCmpEqF32, VCmpEqF64],
    [VCmpGtF16, VCmpGtF32, VCmpGtF64],
    [VCmpGeF16, VCmpGeF32, VCmpGeF64],
    [VCmpLtF16, VCmpLtF32, VCmpLtF64],
    [VCmpLeF16, VCmpLeF32, VCmpLeF64],
    [VCmpLgF16, VCmpLgF32, VCmpLgF64],
    [VCmpOF16, VCmpOF32, VCmpOF64],
    [VCmpUF16, VCmpUF32, VCmpUF64],
    [VCmpNlgF16, VCmpNlgF32, VCmpNlgF64],
    [VCmpNleF16, VCmpNleF32, VCmpNleF64],
    [VCmpNltF16, VCmpNltF32, VCmpNltF64],
    [VCmpNgeF16, VCmpNgeF32, VCmpNgeF64],
    [VCmpNgtF16, VCmpNgtF32, VCmpNgtF64],
    [VCmpNeqF16, VCmpNeqF32, VCmpNeqF64],
];

impl Lowering<'_> {
    pub fn select_comparison(&mut self, value: Value, inst: &Inst) {
        let [a, b, _] = inst.args;
        let mask = match inst.op {
            Op::ICmp
                if self.ty(a) == Type::I16
                    && self.has(VCmpEqU16)
                    && (self.is_vector(a) || self.is_vector(b)) =>
            {
                self.valu_of(INTEGER_COMPARISONS[inst.int_cond() as usize][1], [a, b])
            }
            Op::ICmp => {
                let sources = self.compared_operands(inst);
                self.compare(inst.int_cond(), self.ty(a).bits(), sources)
            }
            Op::FClass => {
                let Some(opcode) =
                    self.by_precision(inst, a, [VCmpClassF16, VCmpClassF32, VCmpClassF64])
                else {
                    return;
                };
                let classes = self.operand(b);
                let classes = classes
                    .constant()
                    .map_or(classes, |bits| Operand::imm64(bits & 0x3ff));
                let (source, mods) = self.float_sources(&[a]);
                self.valu_with(opcode, &[source[0], classes], mods)
            }
            _ => match inst.float_cond() {
                cond @ (FloatCond::False | FloatCond::True) => {
                    self.constant_mask(cond == FloatCond::True)
                }
                cond => {
                    let Some(opcode) =
                        self.by_precision(inst, a, FLOAT_COMPARISONS[cond as usize - 1])
                    else {
                        return;
                    };
                    self.float_instruction(opcode, &[a, b])
                }
            },
        };
        self.define(value, mask);
    }

    fn compared_operands(&mut self, inst: &Inst) -> [Operand; 2] {
        let operands = [inst.args[0], inst.args[1]];
        if self.ty(operands[0]).bits() >= 32 {
            return operands.map(|operand| self.operand(operand));
        }
        operands.map(|operand| self.extended(operand, inst.int_cond().is_signed()))
    }

    fn scalar_comparison(&self, cond: IntCond, bits: u32) -> Option<Opcode> {
        let opcode = match (bits, cond) {
            (..=32, _) => INTEGER_COMPARISONS[cond as usize][0],
            (_, IntCond::Eq) => SCmpEqU64,
            (_, IntCond::Ne) => SCmpLgU64,
            _ => return None,
        };
        self.has(opcode).then_some(opcode)
    }

    /// The lane mask for a comparison of 32 or 64 bits.
    pub fn compare(&mut self, cond: IntCond, bits: u32, sources: [Operand; 2]) -> Operand {
        match self
            .scalar_comparison(cond, bits)
            .filter(|_| !sources.into_iter().any(is_vector))
        {
            Some(opcode) => {
                self.salu(opcode, &sources);
                self.salu(
                    self.for_masks(SCselectB32, SCselectB64),
                    &[self.constant_mask(true), self.constant_mask(false)],
                )
            }
            None => self.valu(
                INTEGER_COMPARISONS[cond as usize][if bits > 32 { 3 } else { 2 }],
                &sources,
            ),
        }
    }

    /// Looks through a negation of an `i1`, and says whether there was one.
    pub fn peel_not(&self, value: Value) -> (Value, bool) {
        match self.defined_by(value, Op::Xor) {
            Some(inst) if self.function.constant_bits(inst.args[1]) == Some(1) => {
                (inst.args[0], true)
            }
            _ => (value, false),
        }
    }

    /// Sets SCC from a uniform `i1`, and says whether SCC is its opposite.
    pub fn set_scc(&mut self, cond: Value) -> bool {
        let (cond, inverted) = self.peel_not(cond);
        if let Some(inst) = self.defined_by(cond, Op::ICmp)
            && !self.is_vector(inst.args[0])
            && !self.is_vector(inst.args[1])
            && let Some(opcode) =
                self.scalar_comparison(inst.int_cond(), self.ty(inst.args[0]).bits())
        {
            let sources = self.compared_operands(inst);
            self.salu(opcode, &sources);
        } else {
            let mask = self.mask(cond);
            self.active_lanes_of(mask);
        }
        inverted
    }

    /// Whether a vector comparison computed the `i1` with the lanes that are active at its user.
    pub fn is_clear_in_inactive_lanes(&self, flag: Value, user: Value) -> bool {
        let inst = &self.function[flag];
        let compares = match inst.op {
            Op::ICmp => inst.args[..2]
                .iter()
                .any(|&side| self.is_vector(side) && self.ty(side).bits() >= 32),
            op => op == Op::FCmp && !matches!(inst.float_cond(), FloatCond::True),
        };
        compares
            && self.analysis.uniformity.block_index(flag)
                == self.analysis.uniformity.block_index(user)
    }

    /// Clears a mask's inactive lanes, and sets SCC if any lane is left.
    pub fn active_lanes_of(&mut self, mask: Operand) -> Operand {
        self.salu(self.for_masks(SAndB32, SAndB64), &[mask, self.exec()])
    }

    /// `and` or `or` with a scalar comparison that needs no mask of its own.
    fn mask_by_scc(&mut self, op: Op, test: Value, other: Value) -> Option<Operand> {
        let (inst, uses) = (
            self.defined_by(test, Op::ICmp)?,
            self.analysis.usage.of(test),
        );
        let is_scalar = !self.is_vector(inst.args[0]) && !self.is_vector(inst.args[1]);
        if op == Op::Xor
            || !is_scalar
            || uses.count != 1
            || uses.in_other_block
            || self.peel_not(other).1
        {
            return None;
        }
        let opcode = self.scalar_comparison(inst.int_cond(), self.ty(inst.args[0]).bits())?;
        let (other, sources) = (self.mask(other), self.compared_operands(inst));
        let arms = match op {
            Op::And => [other, self.constant_mask(false)],
            _ => [self.constant_mask(true), other],
        };
        self.salu(opcode, &sources);
        Some(self.salu(self.for_masks(SCselectB32, SCselectB64), &arms))
    }

    pub fn select_mask_logic(&mut self, value: Value, inst: &Inst) {
        let (mut a, mut b) = (inst.args[0], inst.args[1]);
        if let Some(result) =
            (self.mask_by_scc(inst.op, a, b)).or_else(|| self.mask_by_scc(inst.op, b, a))
        {
            return self.define(value, result);
        }
        if self.peel_not(a).1 {
            (a, b) = (b, a);
        }
        let (b, inverted) = self.peel_not(b);
        let (wave32, wave64) = match (inst.op, inverted) {
            (Op::And, false) => (SAndB32, SAndB64),
            (Op::And, true) => (SAndNot1B32, SAndNot1B64),
            (Op::Or, false) => (SOrB32, SOrB64),
            (Op::Or, true) => (SOrNot1B32, SOrNot1B64),
            (_, false) => (SXorB32, SXorB64),
            (_, true) => (SXnorB32, SXnorB64),
        };
        let sources = [self.mask(a), self.mask(b)];
        let result = self.salu(self.for_masks(wave32, wave64), &sources);
        self.define(value, result);
    }

    pub fn select_choice(&mut self, value: Value, inst: &Inst) {
        let [cond, a, b] = inst.args;
        if inst.ty == Type::I1 {
            let [cond, a, b] = [cond, a, b].map(|operand| self.mask(operand));
            let set = self.salu(self.for_masks(SAndB32, SAndB64), &[a, cond]);
            let clear = self.salu(self.for_masks(SAndNot1B32, SAndNot1B64), &[b, cond]);
            let result = self.salu(self.for_masks(SOrB32, SOrB64), &[set, clear]);
            return self.define(value, result);
        }
        let (stripped, signs) = self.strip_signs(&[b, a]);
        if inst.ty == Type::F32
            && signs != Modifiers::NONE
            && stripped.into_iter().any(|arm| self.is_vector(arm))
        {
            let sources = [
                self.operand(stripped[0]),
                self.operand(stripped[1]),
                self.mask(cond),
            ];
            let result = self.valu_with(VCndmaskB32, &sources, signs);
            return self.define(value, result);
        }
        let by = self.prepare_choice(cond, self.is_vector(a) || self.is_vector(b));
        if inst.ty.dwords() == 1 {
            let upper = if self.upper(a) == self.upper(b) {
                self.upper(a)
            } else {
                Upper::Unspecified
            };
            let (a, b) = (self.operand(a), self.operand(b));
            let result = self.choose(by, a, b);
            return self.define_narrow(value, result, upper);
        }
        let (a, b) = (self.dwords(a), self.dwords(b));
        let dwords: Dwords = a
            .into_iter()
            .zip(b)
            .map(|(a, b)| self.choose(by, a, b))
            .collect();
        self.define_parts(value, &dwords);
    }

    /// Readies a condition for [`Self::choose`]: its lane mask, or none if it is in SCC, and
    /// whether it is inverted.
    pub fn prepare_choice(&mut self, cond: Value, has_vector_arm: bool) -> (Option<Operand>, bool) {
        if !has_vector_arm && !self.is_divergent(cond) {
            return (None, self.set_scc(cond));
        }
        let (cond, inverted) = self.peel_not(cond);
        (Some(self.mask(cond)), inverted)
    }

    pub fn choose(
        &mut self,
        (mask, inverted): (Option<Operand>, bool),
        set: Operand,
        clear: Operand,
    ) -> Operand {
        if inverted {
            self.choose_dword(mask, clear, set)
        } else {
            self.choose_dword(mask, set, clear)
        }
    }

    /// Chooses by a lane mask, or without one by SCC.
    pub fn choose_dword(&mut self, mask: Option<Operand>, set: Operand, clear: Operand) -> Operand {
        match mask {
            _ if set == clear => set,
            Some(mask) => self.valu(VCndmaskB32, &[clear, set, mask]),
            None => self.salu(SCselectB32, &[set, clear]),
        }
    }
}
