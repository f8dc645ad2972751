//! A shuffle across the whole wave, where `ds_bpermute_b32` is missing or stays within 32 lanes.

use rgcn_gpus::{Feature, Generation};
use rgcn_ir::{IntCond, Op, Type, Value};

use crate::fold::Folder;

impl Folder<'_> {
    pub(super) fn expand_shuffle(&mut self, value: Value, lane: Value) -> Value {
        let target = self.setting.target;
        let stays_in_halves = target.is_wave64() && target.generation() >= Generation::Gfx10;
        if target.has(Feature::DsPermute) && !stays_in_halves {
            return self.fetch(value, lane);
        }
        let lane = self.binary_const(Op::And, lane, 63);
        let always = self.constant(Type::I1, 1);
        let active = self.op(Op::Ballot, Type::I64, &[always]);
        // A value crosses to the other half by way of a lane there, which must be active.
        let crosses = match target.has(Feature::Permlane64) {
            true => self.icmp_const(IntCond::Eq, active, u64::MAX),
            false => self.constant(Type::I1, 0),
        };
        let [fetched] = self.either(crosses, |folder, crosses| {
            [if crosses {
                folder.fetch_from_either_half(value, lane)
            } else {
                folder.visit(active, value, lane)
            }]
        });
        fetched
    }

    fn fetch(&mut self, value: Value, lane: Value) -> Value {
        let address = self.binary_const(Op::Shl, lane, 2);
        self.binary(Op::BackPermute, address, value)
    }

    fn fetch_from_either_half(&mut self, value: Value, lane: Value) -> Value {
        let swapped = self.unary(Op::Permlane64, value);
        let [near, far] = [value, swapped].map(|value| self.fetch(value, lane));
        let (all, zero) = (self.int32(-1), self.int32(0));
        let low = self.binary(Op::MaskCountLo, all, zero);
        let own = self.binary(Op::MaskCountHi, all, low);
        let distance = self.binary(Op::Xor, own, lane);
        let is_near = self.icmp_const(IntCond::Ult, distance, 32);
        self.select(is_near, near, far)
    }

    /// Offers the value of each active lane in turn.
    fn visit(&mut self, active: Value, value: Value, lane: Value) -> Value {
        let zero = self.int32(0);
        let [_, fetched] = self.repeat([active, zero], |folder, [left, found]| {
            let source = folder.unary(Op::Cttz, left);
            let source = folder.cast(Op::Trunc, Type::I32, source);
            let offered = folder.binary(Op::ReadLane, value, source);
            let is_wanted = folder.icmp(IntCond::Eq, source, lane);
            let found = folder.select(is_wanted, offered, found);
            let less = folder.binary_const(Op::Sub, left, 1);
            let left = folder.binary(Op::And, left, less);
            (folder.icmp_const(IntCond::Ne, left, 0), [left, found])
        });
        fetched
    }
}
