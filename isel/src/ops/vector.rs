//! Building vectors and taking them apart. Whole dwords cost nothing; smaller lanes are shifted and
//! packed.

use rgcn_ir::{Inst, Op, Value};
use rgcn_isa::Opcode::{SPackLlB32B16, VPermB32};
use rgcn_isa::mir::Operand;
use smallvec::SmallVec;

use crate::lowering::Lowering;
use crate::values::{Dwords, Upper, is_vector};

/// A lane of 8 or 16 bits: the dword that it is in, and the bit where it starts.
type Lane = (Operand, u32);

/// The selector with which `v_perm_b32` gives a zero byte.
const ZERO_BYTE: u32 = 0x0c;

impl Lowering<'_> {
    pub fn select_build(&mut self, value: Value, inst: &Inst) {
        let lane_bits = inst.ty.lane_bits();
        let mut dwords = Dwords::new();
        let mut lanes = SmallVec::<[Lane; 4]>::new();
        let mut pieces = self.function.operands(value);
        while let Some(&piece) = pieces.split_off_first() {
            let ty = self.ty(piece);
            if let Some(&next) = pieces
                .first()
                .filter(|_| lanes.is_empty() && ty.bits() == 16)
                && lane_bits == 16
                && self.ty(next) == ty
                && let Some(both) = self.halves_in_place([piece, next])
            {
                dwords.push(both);
                pieces = &pieces[1..];
                continue;
            }
            if lanes.is_empty() && ty.bits().is_multiple_of(32) {
                (0..ty.dwords()).for_each(|index| dwords.push(self.dword(piece, index)));
                continue;
            }
            for start in (0..ty.bits()).step_by(lane_bits as usize) {
                lanes.push(if ty.is_vector() {
                    (self.dword(piece, start / 32), start % 32)
                } else {
                    self.origin(piece)
                });
                if lanes.len() as u32 * lane_bits == 32 {
                    dwords.push(self.pack(&lanes, lane_bits));
                    lanes.clear();
                }
            }
        }
        if !lanes.is_empty() {
            dwords.push(self.pack(&lanes, lane_bits));
        }
        self.define_parts(value, &dwords);
    }

    fn shifted_down(&mut self, dword: Operand, bits: u32) -> Operand {
        if dword == Operand::Undef {
            dword
        } else {
            self.shift_by(Op::LShr, dword, bits)
        }
    }

    /// Up to a dword's worth of lanes.
    fn pack(&mut self, lanes: &[Lane], lane_bits: u32) -> Operand {
        let (first, start) = lanes[0];
        let follows = |(index, &lane): (u32, &Lane)| {
            lane == (first, start + index * lane_bits) || lane.0 == Operand::Undef
        };
        if (0..).zip(lanes).all(follows) {
            return self.shifted_down(first, start);
        }
        if let Some(packed) = self.permute_bytes(lanes, lane_bits) {
            return packed;
        }
        let half = lanes.len().div_ceil(2);
        let (low, high) = (
            self.pack(&lanes[..half], lane_bits),
            self.pack(&lanes[half..], lane_bits),
        );
        self.join(low, high, half as u32 * lane_bits)
    }

    /// One instruction for lanes that come from at most two dwords.
    fn permute_bytes(&mut self, lanes: &[Lane], lane_bits: u32) -> Option<Operand> {
        if !self.has(VPermB32) || !lanes.iter().any(|lane| is_vector(lane.0)) {
            return None;
        }
        let mut sources = SmallVec::<[Operand; 4]>::new();
        let mut selectors = [ZERO_BYTE; 4];
        let lane_bytes = lane_bits as usize / 8;
        for (&(dword, start), selectors) in lanes.iter().zip(selectors.chunks_mut(lane_bytes)) {
            if dword == Operand::Undef || dword == Operand::imm(0) {
                continue;
            }
            if !sources.contains(&dword) {
                sources.push(dword);
            }
            let first = 4 * sources.iter().position(|&source| source == dword)? as u32 + start / 8;
            (first..)
                .zip(selectors)
                .for_each(|(byte, selector)| *selector = byte);
        }
        let selectors = Operand::imm(u32::from_le_bytes(selectors.map(|selector| selector as u8)));
        (sources.len() <= 2).then(|| {
            self.valu(
                VPermB32,
                &[sources[sources.len() - 1], sources[0], selectors],
            )
        })
    }

    /// The low `bits` (8 or 16) of `low`, followed by as many of `high`.
    pub fn join(&mut self, low: Operand, high: Operand, bits: u32) -> Operand {
        let has_constant = low.constant().is_some() || high.constant().is_some();
        match (low, high) {
            (_, Operand::Undef) => low,
            (Operand::Undef, _) => self.shift_by(Op::Shl, high, bits),
            _ if (is_vector(low) || is_vector(high)) && self.has(VPermB32) => self.valu(
                VPermB32,
                &[
                    high,
                    low,
                    Operand::imm(if bits == 16 { 0x0504_0100 } else { 0x0c0c_0400 }),
                ],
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
        if start % 32 + inst.ty.bits() <= 32 {
            let dword = self.dword(inst.args[0], start / 32);
            return self.define_bits(value, &[dword], start % 32);
        }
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
                Some(bits) => self.define_narrow(
                    value,
                    Operand::imm64(bits & ((1 << ty.bits()) - 1)),
                    Upper::Zero,
                ),
                None if start + ty.bits() == 32 => self.define_narrow(value, bits, Upper::Zero),
                None => self.define(value, bits),
            };
        }
        let parts: Dwords = (0..ty.dwords() as usize)
            .map(|index| match dwords.get(index + 1) {
                Some(&above) if start > 0 => {
                    self.funnel_shift(above, dwords[index], Operand::imm(start))
                }
                _ => self.shifted_down(dwords[index], start),
            })
            .collect();
        self.define_parts(value, &parts);
    }
}
