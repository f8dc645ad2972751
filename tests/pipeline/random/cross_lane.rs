//! Operations across lanes, arranged so that no result depends on an inactive lane.

use super::body::{Body, Spread};
use rgcn_gpus::Feature;
use rgcn_ir::{Dpp, IntCond, Native, NativeArgument, NativeKind, Op, Type, Value};
use rgcn_isa::Opcode;

impl Body<'_> {
    pub fn cross_lane(&mut self, ty: Type, depth: u32) -> Value {
        let varying =
            |this: &mut Self, ty| this.with_spread(Spread::Any, |this| this.clean_tree(ty, depth));
        if self.spread == Spread::Any && ty == Type::I32 && self.chance(80) {
            let value = varying(self, ty);
            return self.shuffle(value);
        }
        match self.below(4) {
            0 | 1 if matches!(ty, Type::I32 | Type::I64) => {
                let cond = varying(self, Type::I1);
                self.b.op(Op::Ballot, ty, &[cond])
            }
            0 if self.spread == Spread::Any && self.target.has(Feature::Dpp) && ty.bits() <= 64 => {
                let value = varying(self, ty);
                self.dpp(value)
            }
            2 => {
                let (value, active) = (varying(self, ty), self.active_lanes());
                let above = self.b.unary(Op::Ctlz, active);
                let above = self.resize(above, Type::I32);
                let last = self.b.binary_const(Op::Xor, above, 63);
                self.b.op(Op::ReadLane, ty, &[value, last])
            }
            _ => {
                let value = varying(self, ty);
                self.b.unary(Op::ReadFirstLane, value)
            }
        }
    }

    /// Whether it is certain which lanes run together here. LLVM promises less than rgcn does.
    pub fn has_known_lanes(&self) -> bool {
        !self.in_tangle
            && (!self.taste.for_llvm
                || self.control == Spread::Group && self.shared.is_some() && self.exits.is_empty())
    }

    fn active_lanes(&mut self) -> Value {
        let always = self.b.constant(Type::I1, 1);
        self.b.op(Op::Ballot, Type::I64, &[always])
    }

    fn count_below(&mut self, [low, high]: [Value; 2]) -> Value {
        let zero = self.word(0);
        let count = self.b.binary(Op::MaskCountLo, low, zero);
        self.b.binary(Op::MaskCountHi, high, count)
    }

    fn lane_id(&mut self) -> Value {
        let all = self.word(u32::MAX);
        self.count_below([all; 2])
    }

    fn uniform(&mut self, ty: Type) -> Value {
        self.with_spread(Spread::Group, |this| this.operand(ty, 1))
    }

    fn shuffle(&mut self, value: Value) -> Value {
        let target = self.target;
        if !self.taste.for_llvm && self.chance(20) {
            return self.rare_shuffle(value);
        }
        match self.below(12) {
            0..4 if target.has(Feature::Dpp) => self.dpp(value),
            3 | 5 if !self.taste.for_llvm => {
                let lane = self.leaf(Type::I32);
                self.b.binary(Op::Shuffle, value, lane)
            }
            4 | 5 if target.has(Feature::DsPermute) => {
                // Waves of 64 on RDNA permute within halves.
                let (lane, choice) = (self.lane_id(), self.leaf(Type::I32));
                let choice = self.b.binary_const(
                    Op::And,
                    choice,
                    if target.has(Feature::Wave32) { 31 } else { 63 },
                );
                let other = self.b.binary(Op::Xor, lane, choice);
                let address = self.b.binary_const(Op::Shl, other, 2);
                let op = self.pick(&[Op::BackPermute, Op::BackPermute, Op::Permute]);
                self.b.binary(op, address, value)
            }
            6 if target.has(Feature::Permlane16) => {
                let operands = [
                    self.leaf(Type::I32),
                    value,
                    self.uniform(Type::I32),
                    self.uniform(Type::I32),
                ];
                let (op, controls) = (
                    self.pick(&[Op::Permlane16, Op::PermlaneX16]),
                    self.pick(&[0, 2]),
                );
                self.b.op_with_imm(op, Type::I32, &operands, controls)
            }
            7 if target.has(Feature::Dpp8) => {
                let flip = self.below(8);
                let pattern = (0..8).map(|lane| (lane ^ flip) << (3 * lane)).sum();
                let moved = self.b.op_with_imm(Op::Dpp8, Type::I32, &[value], pattern);
                self.if_partner_is_active(flip, moved, value)
            }
            8 if target.has(Feature::Permlane64) => {
                let moved = self.b.unary(Op::Permlane64, value);
                self.if_partner_is_active(target.wave_size() - 32, moved, value)
            }
            0 | 9 => {
                let (new, lane) = (self.uniform(Type::I32), self.uniform(Type::I32));
                let lane = self
                    .b
                    .binary_const(Op::And, lane, (target.wave_size() - 1).into());
                self.b.op(Op::WriteLane, Type::I32, &[new, lane, value])
            }
            1 | 10 if self.chance(50) => {
                let mask = self.uniform(if target.is_wave64() {
                    Type::I64
                } else {
                    Type::I32
                });
                let (is_set, other) = (
                    self.b.op(Op::InverseBallot, Type::I1, &[mask]),
                    self.leaf(Type::I32),
                );
                self.b.select(is_set, value, other)
            }
            1 | 10 => {
                let active = self.active_lanes();
                let halves = self.b.cast(Op::Bitcast, Type::I32.with_lanes(2), active);
                let halves = [0, 1].map(|half| self.b.extract(halves, half));
                let rank = self.count_below(halves);
                self.b.binary(Op::Add, rank, value)
            }
            _ => {
                let pattern = if self.chance(50) {
                    self.below(0x8000)
                } else {
                    0x8000 | self.below(256)
                };
                self.b
                    .op_with_imm(Op::Swizzle, Type::I32, &[value], pattern)
            }
        }
    }

    fn rare_shuffle(&mut self, value: Value) -> Value {
        let (target, other) = (self.target, self.clean_tree(Type::I32, 0));
        match self.below(4) {
            0 | 1 if target.has(Feature::Dpp) => self.with_all_lanes(value),
            2 if target.has(Feature::PermlaneSwap) => {
                let (op, row) = self.pick(&[(Op::Permlane16Swap, 16), (Op::Permlane32Swap, 32)]);
                let pair = self
                    .b
                    .op_with_imm(op, Type::I32.with_lanes(2), &[value, other], 0);
                let [a, b] = [0, 1].map(|lane| self.b.extract(pair, lane));
                let difference = self.b.binary(Op::Sub, a, b);
                self.if_partner_is_active(row, difference, value)
            }
            2 if Opcode::VPermlane16VarB32.is_available(target) => {
                let (op, selector) = (
                    self.pick(&[Op::Permlane16Var, Op::PermlaneX16Var]),
                    self.clean_tree(Type::I32, 0),
                );
                let controls = self.pick(&[0, 2]);
                self.b
                    .op_with_imm(op, Type::I32, &[other, value, selector], controls)
            }
            _ if Opcode::VBitop3B32.is_available(target) => {
                let table = Native::new(NativeKind::VBitop3B32)
                    .with_control(NativeArgument::Immediate, self.below(256));
                let operands = [value, other, self.leaf(Type::I32)];
                self.b
                    .op_with_imm(Op::Native, Type::I32, &operands, table.bits())
            }
            _ => {
                let kind = self.pick(&[NativeKind::SWqmB32, NativeKind::SQuadmaskB32]);
                let first = self.b.unary(Op::ReadFirstLane, value);
                let mask =
                    self.b
                        .op_with_imm(Op::Native, Type::I32, &[first], Native::new(kind).bits());
                self.b.binary(Op::Xor, mask, other)
            }
        }
    }

    /// Combines neighbours, inactive ones included.
    fn with_all_lanes(&mut self, value: Value) -> Value {
        let filler = self.below(100);
        let filler = self.word(filler);
        let mut total = self.b.binary(Op::SetInactive, value, filler);
        for _ in 0..=self.below(3) {
            let control = self.pick(&[0xb1, 0x111, 0x104, 0x123, 0x140]);
            let dpp = Dpp {
                control,
                row_mask: 15,
                bank_mask: 15,
                bound_ctrl: self.chance(50),
            };
            let moved = self
                .b
                .op_with_imm(Op::Dpp, Type::I32, &[filler, total], dpp.bits());
            let op = self.pick(&[Op::Add, Op::Xor, Op::UMax, Op::Mul, Op::Sub]);
            total = self.b.binary(op, total, moved);
            if self.chance(25) {
                let lane = self.lane_id();
                total = self.b.binary(Op::Add, total, lane);
            }
        }
        self.b.unary(Op::WholeWave, total)
    }

    fn if_partner_is_active(&mut self, flip: u32, moved: Value, otherwise: Value) -> Value {
        let (lane, active) = (self.lane_id(), self.active_lanes());
        let partner = self.b.binary_const(Op::Xor, lane, flip.into());
        let partner = self.b.cast(Op::ZExt, Type::I64, partner);
        let shifted = self.b.binary(Op::LShr, active, partner);
        let (bit, zero) = (
            self.b.binary_const(Op::And, shifted, 1),
            self.b.constant(Type::I64, 0),
        );
        let is_active = self.b.icmp(IntCond::Ne, bit, zero);
        self.b.select(is_active, moved, otherwise)
    }

    fn dpp(&mut self, value: Value) -> Value {
        let amount = 1 + self.below(15);
        let mut controls = vec![
            self.below(256),
            0x100 + amount,
            0x110 + amount,
            0x120 + amount,
            0x140,
            0x141,
        ];
        if self.target.has(Feature::DppBroadcasts) {
            controls.extend([0x130 + amount / 4 * 4, 0x142, 0x143]);
        } else if self.target.has(Feature::Dpp8) {
            controls.extend([0x150 + amount, 0x160 + amount]);
        }
        let control = self.pick(&controls) as u16;
        let [rows, bank_mask] = [(); 2].map(|()| {
            if self.chance(60) {
                15
            } else {
                self.below(16) as u8
            }
        });
        let row_mask = match control {
            0x142 => rows & 0xe,
            0x143 => rows & 0xc,
            _ => rows,
        };
        let dpp = Dpp {
            control,
            row_mask,
            bank_mask,
            bound_ctrl: self.chance(50),
        };
        let ty = self.ty(value);
        let old = self.operand(ty, 0);
        let old = self.clean(old);
        self.b.op_with_imm(Op::Dpp, ty, &[old, value], dpp.bits())
    }
}
