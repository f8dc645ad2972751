//! Building vectors and taking them apart. Whole dwords cost nothing; smaller lanes are shifted and packed.

use rgcn_ir::{Inst, Op, Value};
use rgcn_isa::Opcode::{SPackLlB32B16, VPermB32};
use rgcn_isa::mir::Operand;

use crate::lowering::Lowering;
use crate::values::{Dwords, Upper, is_vector};

impl Lowering<'_> {
    pub fn select_build(&mut self, value: Value, inst: &Inst) {
        let lane_bits = inst.ty.lane_bits();
        let lanes_per_dword = (32 / lane_bits).max(1) as usize;
        let mut dwords = Dwords::new();
        let mut lanes = Dwords::new();
        let mut pieces = self.function.operands(value);
        while let [piece, rest @ ..] = pieces {
            if lanes.is_empty() && self.ty(*piece).bits().is_multiple_of(32) {
                dwords.extend(self.dwords(*piece));
            } else if let Some(dword) = pieces.get(..lanes_per_dword).and_then(|run| self.original_dword(run))
                && lanes.is_empty()
            {
                dwords.push(dword);
                pieces = &pieces[lanes_per_dword..];
                continue;
            } else {
                for start in (0..self.ty(*piece).bits()).step_by(lane_bits as usize) {
                    let dword = self.dword(*piece, start / 32);
                    lanes.push(self.shifted_down(dword, start % 32));
                    if lanes.len() == lanes_per_dword {
                        dwords.push(self.pack(&lanes, lane_bits));
                        lanes.clear();
                    }
                }
            }
            pieces = rest;
        }
        if !lanes.is_empty() {
            dwords.push(self.pack(&lanes, lane_bits));
        }
        self.define_parts(value, &dwords);
    }

    /// The dword that these lanes were extracted from, if they fill one in order.
    fn original_dword(&mut self, lanes: &[Value]) -> Option<Operand> {
        let first = self.defined_by(lanes[0], Op::Extract).filter(|inst| !inst.ty.is_vector())?;
        let start = first.imm() * first.ty.bits();
        let follows =
            |(index, &lane): (u32, &Value)| self.function[lane] == first.with_imm(first.imm() + index);
        (start.is_multiple_of(32) && (0..).zip(lanes).all(follows))
            .then(|| self.dword(first.args[0], start / 32))
    }

    fn shifted_down(&mut self, dword: Operand, bits: u32) -> Operand {
        if dword == Operand::Undef { dword } else { self.shift_by(Op::LShr, dword, bits) }
    }

    /// Up to a dword's worth of lanes, each in the low bits of its operand.
    fn pack(&mut self, lanes: &[Operand], lane_bits: u32) -> Operand {
        match *lanes {
            [low, high] => self.join(low, high, lane_bits),
            [a, b, ref rest @ ..] => {
                let (low, high) = (self.join(a, b, 8), self.pack(rest, 8));
                self.join(low, high, 16)
            }
            _ => lanes[0],
        }
    }

    /// The low `bits` (8 or 16) of `low`, followed by as many of `high`.
    pub fn join(&mut self, low: Operand, high: Operand, bits: u32) -> Operand {
        let has_constant = low.constant().is_some() || high.constant().is_some();
        match (low, high) {
            (_, Operand::Undef) => low,
            (Operand::Undef, _) => self.shift_by(Op::Shl, high, bits),
            _ if (is_vector(low) || is_vector(high)) && self.has(VPermB32) => self.valu(
                VPermB32,
                &[high, low, Operand::imm(if bits == 16 { 0x0504_0100 } else { 0x0c0c_0400 })],
            ),
            _ if bits == 16 && !has_constant && self.has(SPackLlB32B16) => {
                self.salu(SPackLlB32B16, &[low, high])
            }
            _ => {
                let low = self.bit_field(low, 0, bits, false);
                let high = self.shift_by(Op::Shl, high, bits);
                self.logic(Op::Or, low, high)
            }
        }
    }

    pub fn select_extract(&mut self, value: Value, inst: &Inst) {
        let start = inst.imm() * inst.ty.lane_bits();
        let dwords: Dwords = (start / 32..(start + inst.ty.bits()).div_ceil(32))
            .map(|index| self.dword(inst.args[0], index))
            .collect();
        self.define_bits(value, &dwords, start % 32);
    }

    /// Defines a value as the bits of `dwords` from `start` on, which is below 32.
    pub fn define_bits(&mut self, value: Value, dwords: &[Operand], start: u32) {
        let ty = self.ty(value);
        if let [only] = *dwords {
            let bits = self.shifted_down(only, start);
            return match bits.constant() {
                Some(bits) => {
                    self.define_narrow(value, Operand::imm64(bits & ((1 << ty.bits()) - 1)), Upper::Zero)
                }
                None if start + ty.bits() == 32 => self.define_narrow(value, bits, Upper::Zero),
                None => self.define(value, bits),
            };
        }
        let parts: Dwords = (0..ty.dwords() as usize)
            .map(|index| match dwords.get(index + 1) {
                Some(&above) if start > 0 => self.funnel_shift(above, dwords[index], Operand::imm(start)),
                _ => self.shifted_down(dwords[index], start),
            })
            .collect();
        self.define_parts(value, &parts);
    }
}
