//! Logic, bit fields and bit counts.

use rgcn_ir::{Flags, Inst, Op, Type, Value};
use rgcn_isa::Modifiers;
use rgcn_isa::Opcode::*;
use rgcn_isa::mir::Operand;

use crate::lowering::Lowering;
use crate::values::{Derived, Dwords, Upper, is_vector};

const ONES: u64 = u32::MAX as u64;

impl Lowering<'_> {
    pub fn select_logic(&mut self, value: Value, inst: &Inst) {
        let [a, b, _] = inst.args;
        if let Some(result) = match inst.op {
            Op::And => self.masked_shift(inst).or_else(|| self.and_not(inst)),
            _ => self.chosen_bits(inst).or_else(|| self.fused(inst)),
        }
        .or_else(|| self.by_truth_table(inst))
        {
            return self.define(value, result);
        }
        if inst.ty == Type::I32
            && (self.is_vector(a) || self.is_vector(b))
            && self.function.constant_bits(b) != Some(ONES)
            && let Some(result) = self.word_operation(inst)
        {
            return self.define(value, result);
        }
        let zeros = [a, b].map(|operand| self.upper(operand) == Upper::Zero);
        let is_zero_above = if inst.op == Op::And {
            zeros[0] || zeros[1]
        } else {
            zeros[0] && zeros[1]
        };
        let (a, b) = (self.operand(a), self.operand(b));
        let result = self.logic(inst.op, a, b);
        self.define_narrow(
            value,
            result,
            if is_zero_above {
                Upper::Zero
            } else {
                Upper::Unspecified
            },
        );
    }

    /// Any two operations of logic in one instruction.
    fn by_truth_table(&mut self, inst: &Inst) -> Option<Operand> {
        /// The truth tables of the three sources.
        const SOURCES: [u16; 3] = [0xf0, 0xcc, 0xaa];
        if inst.ty != Type::I32 || !self.has(VBitop3B32) {
            return None;
        }
        let [a, b, _] = inst.args;
        let (inner, other) = [(a, b), (b, a)].into_iter().find_map(|(inner, other)| {
            let op = Some(self.function[inner].op)
                .filter(|op| matches!(op, Op::And | Op::Or | Op::Xor))?;
            Some((self.foldable(inner, op)?, other))
        })?;
        let sources = [inner.args[0], inner.args[1], other].map(|value| self.operand(value));
        // Each would take an instruction of its own.
        let is_literal = |source: &Operand| {
            (source.constant()).is_some_and(|bits| !VBitop3B32.is_inline(0, bits, self.target))
        };
        let apply = |op, a: u16, b: u16| match op {
            Op::And => a & b,
            Op::Or => a | b,
            _ => a ^ b,
        };
        let table = apply(inst.op, apply(inner.op, SOURCES[0], SOURCES[1]), SOURCES[2]);
        (!sources.iter().any(is_literal))
            .then(|| self.valu_with(VBitop3B32, &sources, Modifiers::NONE.with_simm16(table)))
    }

    fn and_not(&mut self, inst: &Inst) -> Option<Operand> {
        let [kept, cleared] = self.with_inverse(inst, ONES)?.map(|it| self.operand(it));
        Some(self.without_bits(kept, cleared))
    }

    /// The `a` and `b` of `a & !b`, where nothing else needs `!b`.
    fn with_inverse(&self, inst: &Inst, ones: u64) -> Option<[Value; 2]> {
        let [a, b, _] = inst.args;
        [(a, b), (b, a)].into_iter().find_map(|(kept, other)| {
            let not = self
                .defined_by(other, Op::Xor)
                .filter(|_| self.analysis.usage.of(other).count == 1)?;
            (self.function.constant_bits(not.args[1]) == Some(ones)).then_some([kept, not.args[0]])
        })
    }

    fn without_bits(&mut self, kept: Operand, cleared: Operand) -> Operand {
        if is_vector(kept) || is_vector(cleared) {
            self.valu(VBfiB32, &[cleared, Operand::imm(0), kept])
        } else {
            self.salu(SAndNot1B32, &[kept, cleared])
        }
    }

    /// The bits of one value where a mask is set and of another elsewhere: `m & a | !m & b`, or
    /// `(a ^ b) & m ^ b`.
    fn chosen_bits(&mut self, inst: &Inst) -> Option<Operand> {
        let both_ways = |inst: &Inst| [(inst.args[0], inst.args[1]), (inst.args[1], inst.args[0])];
        let other_operand = |inst: &Inst, one| {
            both_ways(inst)
                .into_iter()
                .find(|pair| pair.0 == one)
                .map(|pair| pair.1)
        };
        let sources = both_ways(inst).into_iter().find_map(|(masked, rest)| {
            both_ways(self.foldable(masked, Op::And)?)
                .into_iter()
                .find_map(|(inner, other)| {
                    let xor = self.defined_by(inner, Op::Xor)?;
                    if self.function.constant_bits(xor.args[1]) == Some(ONES) {
                        Some([
                            xor.args[0],
                            other_operand(self.foldable(rest, Op::And)?, xor.args[0])?,
                            other,
                        ])
                    } else {
                        Some([
                            other,
                            other_operand(xor, rest).filter(|_| inst.op == Op::Xor)?,
                            rest,
                        ])
                    }
                })
        })?;
        (inst.ty == Type::I32).then(|| self.valu_of(VBfiB32, sources))
    }

    /// `(x >> offset) & low bits` as a bit field.
    fn masked_shift(&mut self, inst: &Inst) -> Option<Operand> {
        let mask = self
            .function
            .constant_bits(inst.args[1])
            .filter(|_| inst.ty == Type::I32)?;
        let shift = self.foldable(inst.args[0], Op::LShr)?;
        let offset = self.function.constant_bits(shift.args[1])?;
        let width = mask.count_ones();
        (mask > 0 && (mask + 1).is_power_of_two() && offset + u64::from(width) < 32).then(|| {
            let source = self.operand(shift.args[0]);
            self.bit_field(source, offset as u32, width, false)
        })
    }

    pub fn select_wide_logic(&mut self, value: Value, inst: &Inst) {
        if (inst.op, inst.ty) == (Op::And, Type::I64)
            && let Some(operands) = self.with_inverse(inst, u64::MAX)
        {
            let [kept, cleared] = operands.map(|operand| self.halves(operand));
            let result = [0, 1].map(|half| self.without_bits(kept[half], cleared[half]));
            return self.define_parts(value, &result);
        }
        let [a, b] = [inst.args[0], inst.args[1]].map(|operand| self.dwords(operand));
        if a.len() == 2
            && a.iter()
                .chain(&b)
                .all(|&dword| dword.vreg().is_some() && !is_vector(dword))
        {
            let opcode = match inst.op {
                Op::And => SAndB64,
                Op::Or => SOrB64,
                _ => SXorB64,
            };
            let sources = [self.operand(inst.args[0]), self.operand(inst.args[1])];
            let result = self.salu(opcode, &sources);
            return self.define(value, result);
        }
        let result: Dwords = a
            .iter()
            .zip(&b)
            .map(|(&a, &b)| self.logic(inst.op, a, b))
            .collect();
        self.define_parts(value, &result);
    }

    /// `and`, `or` or `xor` of dwords.
    pub fn logic(&mut self, op: Op, a: Operand, b: Operand) -> Operand {
        let (a, b) = if a.constant().is_some() {
            (b, a)
        } else {
            (a, b)
        };
        match (op, a.constant(), b.constant()) {
            (Op::And, Some(a), Some(b)) => Operand::imm64(a & b),
            (Op::Or, Some(a), Some(b)) => Operand::imm64(a | b),
            (_, Some(a), Some(b)) => Operand::imm64(a ^ b),
            (Op::And, _, Some(0)) | (Op::Or, _, Some(ONES)) => b,
            (Op::And, _, Some(ONES)) | (_, _, Some(0)) => a,
            (_, _, Some(ONES)) => self.alu(SNotB32, VNotB32, &[a]),
            (Op::And, ..) => self.alu(SAndB32, VAndB32, &[a, b]),
            (Op::Or, ..) => self.alu(SOrB32, VOrB32, &[a, b]),
            _ => self.alu(SXorB32, VXorB32, &[a, b]),
        }
    }

    /// Bits `offset..offset + width` of a dword, extended. The width is from 1 to 31.
    pub fn bit_field(&mut self, source: Operand, offset: u32, width: u32, signed: bool) -> Operand {
        let right = if signed { Op::AShr } else { Op::LShr };
        if offset + width == 32 || source.constant().is_some() {
            let top = self.shift_by(Op::Shl, source, 32 - offset - width);
            return self.shift_by(right, top, 32 - width);
        }
        match (offset, width, signed, is_vector(source)) {
            (0, _, false, _) => self.logic(Op::And, source, Operand::imm((1 << width) - 1)),
            (0, 8, true, false) => self.salu(SSextI32I8, &[source]),
            (0, 16, true, false) => self.salu(SSextI32I16, &[source]),
            (.., false) => self.salu(
                if signed { SBfeI32 } else { SBfeU32 },
                &[source, Operand::imm(width << 16 | offset)],
            ),
            _ => self.valu(
                if signed { VBfeI32 } else { VBfeU32 },
                &[source, Operand::imm(offset), Operand::imm(width)],
            ),
        }
    }

    /// The low dword of `high:low >> amount`, for an amount below 32.
    pub fn funnel_shift(&mut self, high: Operand, low: Operand, amount: Operand) -> Operand {
        if [high, low, amount].into_iter().any(is_vector) {
            let amount = amount
                .constant()
                .map_or(amount, |bits| Operand::imm(bits as u32 % 32));
            return self.valu(VAlignbitB32, &[high, low, amount]);
        }
        let amount = self.logic(Op::And, amount, Operand::imm(31));
        let pair = self.pair([low, high]);
        self.salu(SLshrB64, &[pair, amount]).dword(0)
    }

    /// The bits of `set` where `mask` has ones, and those of `clear` elsewhere.
    pub fn blend(&mut self, mask: u32, set: Operand, clear: Operand) -> Operand {
        if is_vector(set) || is_vector(clear) {
            return self.valu(VBfiB32, &[Operand::imm(mask), set, clear]);
        }
        let set = self.logic(Op::And, set, Operand::imm(mask));
        let clear = self.logic(Op::And, clear, Operand::imm(!mask));
        self.logic(Op::Or, set, clear)
    }

    pub fn select_bit_operation(&mut self, value: Value, inst: &Inst) {
        let sources: Dwords = self
            .function
            .operands(value)
            .iter()
            .map(|&operand| self.operand(operand))
            .collect();
        let x = sources[0];
        let result = match inst.op {
            Op::UMulHi => match self.values.recall(Derived::Product(x, sources[1])) {
                Some(product) => product.dword(1),
                None => self.alu(SMulHiU32, VMulHiU32, &sources),
            },
            Op::SMulHi => self.alu(SMulHiI32, VMulHiI32, &sources),
            Op::FunnelShr => self.funnel_shift(x, sources[1], sources[2]),
            Op::BitReverse => self.alu(SBrevB32, VBfrevB32, &sources),
            Op::LeadingSignBits => self.alu(SClsI32, VClsI32, &sources),
            Op::Ctpop if is_vector(x) => self.valu(VBcntU32B32, &[x, Operand::imm(0)]),
            Op::Ctpop => self.salu(SBcnt1I32B32, &sources),
            Op::ByteSwap if self.has(VPermB32) => {
                self.valu(VPermB32, &[Operand::imm(0), x, Operand::imm(0x0001_0203)])
            }
            Op::ByteSwap => {
                let [by_8, by_24] =
                    [8, 24].map(|amount| self.funnel_shift(x, x, Operand::imm(amount)));
                self.blend(0x00ff_00ff, by_24, by_8)
            }
            Op::Ctlz | Op::Cttz => {
                let (scalar, vector) = if inst.op == Op::Ctlz {
                    (SClzI32U32, VClzI32U32)
                } else {
                    (SCtzI32B32, VCtzI32B32)
                };
                // The hardware answers -1 for zero.
                let count = self.alu(scalar, vector, &sources);
                if inst.flags.contains(Flags::NON_ZERO) {
                    count
                } else {
                    self.alu(SMinU32, VMinU32, &[count, Operand::imm(32)])
                }
            }
            _ => {
                let signed = inst.op == Op::SBitField;
                match (sources[1].constant(), sources[2].constant()) {
                    (Some(offset @ 0..32), Some(width @ 1..32)) if offset + width <= 32 => {
                        self.bit_field(x, offset as u32, width as u32, signed)
                    }
                    _ => self.valu(if signed { VBfeI32 } else { VBfeU32 }, &sources),
                }
            }
        };
        self.define(value, result);
    }
}
