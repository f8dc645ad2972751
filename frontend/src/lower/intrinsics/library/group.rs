//! Functions of a sub-group, which is a wave, and of a whole work-group.

use rgcn_ir::{Access, Class, IntCond, Op, Type, Typing, Value};

use super::{Call, Code, Function, Lowerer, Parts, Use};
use crate::fault::Result;
use crate::syntax::{Combination, Extent, Ref};

pub(super) fn function(name: &[u8]) -> Option<Function> {
    if let Some(name) = name.strip_prefix(b"work_group_") {
        return match name {
            b"any" | b"all" => Some(|l, u| l.work_group_vote(u)),
            b"broadcast" => Some(|l, u| l.work_group_broadcast(u.call)),
            _ => collective(name).and(Some(|l, u| l.collective_function(u, true))),
        };
    }
    let Some(name) = name.strip_prefix(b"sub_group_") else {
        return position_function(name);
    };
    Some(match name.strip_prefix(b"non_uniform_").unwrap_or(name) {
        b"any" => |l, u| l.vote(u.call, false),
        b"all" => |l, u| l.vote(u.call, true),
        b"all_equal" => |l, u| l.all_equal(u.call),
        b"elect" => |l, u| l.elect(u.call),
        b"broadcast_first" => |l, u| l.read_first_lane(u.call),
        b"broadcast" => |l, u| l.read_lane(u.call),
        b"shuffle" => |l, u| l.lane_shuffle(u.call, None),
        b"shuffle_xor" => |l, u| l.lane_shuffle(u.call, Some(Op::Xor)),
        b"shuffle_up" => |l, u| l.lane_shuffle(u.call, Some(Op::Sub)),
        b"shuffle_down" | b"rotate" => |l, u| l.lane_shuffle(u.call, Some(Op::Add)),
        b"ballot" => |l, u| {
            let cond = l
                .args(u.call)
                .and_then(|[cond]| l.condition(u.call, cond))?;
            let mask = l.code.builder.cast(Op::Ballot, l.wave().mask_type(), cond);
            l.finish_as_ballot(u.call, mask)
        },
        b"inverse_ballot" | b"ballot_bit_extract" => |l, u| {
            l.of_ballot(u.call, |code, mask, lane| {
                let shifted = code.binary(Op::LShr, mask, lane);
                code.resize(shifted, Type::I1, false)
            })
        },
        b"ballot_bit_count" => {
            |l, u| l.of_ballot(u.call, |code, mask, _| code.same(Op::Ctpop, &[mask]))
        }
        b"ballot_inclusive_scan" => |l, u| {
            l.of_ballot(u.call, |code, mask, lane| {
                count_within(code, mask, lane, b"le")
            })
        },
        b"ballot_exclusive_scan" => |l, u| {
            l.of_ballot(u.call, |code, mask, lane| {
                count_within(code, mask, lane, b"lt")
            })
        },
        b"ballot_find_lsb" => {
            |l, u| l.of_ballot(u.call, |code, mask, _| code.same(Op::Cttz, &[mask]))
        }
        b"ballot_find_msb" => |l, u| {
            l.of_ballot(u.call, |code, mask, _| {
                let zeros = code.same(Op::Ctlz, &[mask]);
                code.binary_const(Op::Xor, zeros, u64::from(code.ty(mask).bits() - 1))
            })
        },
        name => return collective(name).and(Some(|l, u| l.collective_function(u, false))),
    })
}

fn position_function(name: &[u8]) -> Option<Function> {
    Some(match name {
        b"get_sub_group_local_id" | b"lane" => {
            |l, u| l.position_in_group(u.call, |l| l.code.lane_id())
        }
        b"get_max_sub_group_size" => {
            |l, u| l.position_in_group(u.call, |l| l.code.constant(Type::I32, l.wave().size.into()))
        }
        b"get_sub_group_id" => |l, u| l.position_in_group(u.call, |l| l.wave_index()),
        b"get_num_sub_groups" | b"get_enqueued_num_sub_groups" => {
            |l, u| l.position_in_group(u.call, |l| l.wave_count())
        }
        b"get_sub_group_size" => |l, u| {
            l.position_in_group(u.call, |l| {
                let (size, volume, index) =
                    (u64::from(l.wave().size), l.group_volume(), l.wave_index());
                let before = l.code.binary_const(Op::Mul, index, size);
                let rest = l.code.binary(Op::Sub, volume, before);
                l.code.binary_const(Op::UMin, rest, size)
            })
        },
        b"get_sub_group_eq_mask"
        | b"get_sub_group_ge_mask"
        | b"get_sub_group_gt_mask"
        | b"get_sub_group_le_mask"
        | b"get_sub_group_lt_mask" => |l, u| {
            let lane = l.code.lane_id();
            let lane = l.code.resize(lane, l.wave().mask_type(), false);
            let mask = lanes_that_are(&mut l.code, &u.name[14..16], lane);
            l.finish_as_ballot(u.call, mask)
        },
        b"wfany" => |l, u| l.vote(u.call, false),
        b"wfall" => |l, u| l.vote(u.call, true),
        b"wfsame" => |l, u| l.all_equal(u.call),
        _ => return None,
    })
}

/// The extent and the operation's name in `reduce_add`, `scan_inclusive_logical_or` and their kin.
fn collective(name: &[u8]) -> Option<(Extent, &[u8])> {
    let forms: [(&[u8], _); 4] = [
        (b"reduce_", Extent::All),
        (b"clustered_reduce_", Extent::All),
        (b"scan_inclusive_", Extent::Inclusive),
        (b"scan_exclusive_", Extent::Exclusive),
    ];
    let (extent, operation) = forms
        .iter()
        .find_map(|&(prefix, extent)| Some((extent, name.strip_prefix(prefix)?)))?;
    let plain = operation.strip_prefix(b"logical_").unwrap_or(operation);
    matches!(
        plain,
        b"add" | b"mul" | b"min" | b"max" | b"and" | b"or" | b"xor"
    )
    .then_some((extent, operation))
}

/// The mask of the lanes that are `eq`, `lt`, `le`, `gt` or `ge` to `lane`.
fn lanes_that_are(code: &mut Code<'_>, relation: &[u8], lane: Value) -> Value {
    let from_zero = match relation {
        b"eq" => 1,
        b"ge" | b"lt" => u64::MAX,
        _ => u64::MAX << 1,
    };
    let from_zero = code.constant(code.ty(lane), from_zero);
    let mask = code.binary(Op::Shl, from_zero, lane);
    if relation.starts_with(b"l") {
        code.not(mask)
    } else {
        mask
    }
}

fn count_within(code: &mut Code<'_>, mask: Value, lane: Value, relation: &[u8]) -> Value {
    let lanes = lanes_that_are(code, relation, lane);
    let counted = code.binary(Op::And, mask, lanes);
    code.same(Op::Ctpop, &[counted])
}

impl Use<'_> {
    /// The operation that a reduction or a scan names.
    pub(super) fn combining(&self, operation: &[u8], ty: Type) -> Option<Op> {
        Some(match (operation, ty.is_float()) {
            (b"add", true) => Op::FAdd,
            (b"add", false) => Op::Add,
            (b"mul", true) => Op::FMul,
            (b"mul", false) => Op::Mul,
            (b"min", _) => self.minimum(ty),
            (b"max", _) => self.maximum(ty),
            (b"and", false) => Op::And,
            (b"or", false) => Op::Or,
            (b"xor", false) => Op::Xor,
            _ => return None,
        })
    }
}

impl Lowerer<'_> {
    fn position_in_group(
        &mut self,
        call: &Call<'_>,
        compute: fn(&mut Lowerer<'_>) -> Value,
    ) -> Result<Parts> {
        let value = compute(self);
        self.finish_as_int(call, value)
    }

    pub(super) fn condition(&mut self, call: &Call<'_>, arg: Ref) -> Result<Value> {
        if self.type_of(arg) == crate::syntax::TypeId::I1 {
            return self.scalar(arg);
        }
        self.int_argument(call, arg, Type::I32)
            .map(|value| self.code.icmp_const(IntCond::Ne, value, 0))
    }

    /// Whether `cond` holds in all active lanes, or else in any.
    fn poll(&mut self, cond: Value, all: bool) -> Value {
        let cond = if all { self.code.not(cond) } else { cond };
        let mask = self
            .code
            .builder
            .cast(Op::Ballot, self.wave().mask_type(), cond);
        self.code
            .icmp_const(if all { IntCond::Eq } else { IntCond::Ne }, mask, 0)
    }

    pub(in crate::lower) fn elect(&mut self, call: &Call<'_>) -> Result<Parts> {
        let lane = self.code.lane_id();
        let first = self.code.same(Op::ReadFirstLane, &[lane]);
        let is_first = self.code.icmp(IntCond::Eq, lane, first);
        self.finish_as_int(call, is_first)
    }

    pub(in crate::lower) fn vote(&mut self, call: &Call<'_>, all: bool) -> Result<Parts> {
        let cond = self
            .args(call)
            .and_then(|[cond]| self.condition(call, cond))?;
        let outcome = self.poll(cond, all);
        self.finish_as_int(call, outcome)
    }

    fn all_equal(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [value] = self.args(call)?;
        let (ty, value) = (
            self.number_type(call, self.type_of(value))?,
            self.operand(value)?,
        );
        let mut equal = self.code.constant(Type::I1, 1);
        for lane in self.values(value) {
            let lane = if ty == Type::I1 {
                self.code.resize(lane, Type::I32, false)
            } else {
                lane
            };
            let first = self.code.same(Op::ReadFirstLane, &[lane]);
            let same = if ty.is_float() {
                self.code.builder.fcmp(rgcn_ir::FloatCond::Oeq, lane, first)
            } else {
                self.code.icmp(IntCond::Eq, lane, first)
            };
            equal = self.code.binary(Op::And, equal, same);
        }
        let outcome = self.poll(equal, true);
        self.finish_as_int(call, outcome)
    }

    /// The second argument is the source lane, or else what `op` combines with the own lane to find
    /// it.
    pub(in crate::lower) fn lane_shuffle(
        &mut self,
        call: &Call<'_>,
        op: Option<Op>,
    ) -> Result<Parts> {
        let [value, lane] = self.args(call)?;
        let mut lane = self.int_argument(call, lane, Type::I32)?;
        if let Some(op) = op {
            let own = self.code.lane_id();
            lane = self.code.binary(op, own, lane);
        }
        self.move_data(call, &[value], false, |code, data| {
            code.fetch_from_lane(data[0], lane)
        })
    }

    /// A ballot is four words, of which a wave fills one or two.
    fn finish_as_ballot(&mut self, call: &Call<'_>, mask: Value) -> Result<Parts> {
        self.require(
            call,
            self.native(call.inst.ty) == Some(Type::I32.with_lanes(4)),
        )?;
        let mask = self.code.int(mask);
        let mask = self.code.int_resize(&mask, 128, false);
        self.push_from_bits(&mask, call.inst.ty)
    }

    /// `compute` takes the wave's part of a ballot, and in the same type the lane that the call
    /// names or its own.
    fn of_ballot(
        &mut self,
        call: &Call<'_>,
        compute: fn(&mut Code<'_>, Value, Value) -> Value,
    ) -> Result<Parts> {
        let [ballot] = self.first_args(call)?;
        let (ty, mask_type) = (self.type_of(ballot), self.wave().mask_type());
        self.require(call, self.native(ty) == Some(Type::I32.with_lanes(4)))?;
        let ballot = self.operand(ballot)?;
        let mask = self.bits_of(ballot, ty).low();
        let lane = match call.args.get(1) {
            Some(&lane) => self.int_argument(call, lane, Type::I32)?,
            None => self.code.lane_id(),
        };
        let [mask, lane] = [mask, lane].map(|value| self.code.resize(value, mask_type, false));
        let result = compute(&mut self.code, mask, lane);
        self.finish_as_int(call, result)
    }

    fn collective_function(&mut self, used: &Use<'_>, whole_group: bool) -> Result<Parts> {
        let call = used.call;
        let name = used
            .name
            .splitn(3, |&byte| byte == b'_')
            .last()
            .unwrap_or_default();
        let found = collective(name.strip_prefix(b"non_uniform_").unwrap_or(name));
        let (extent, operation) = found.ok_or_else(|| self.mismatch(call))?;
        let ty = self.number_type(call, call.inst.ty)?;
        let cluster = match call.args.get(1) {
            Some(&size) => self.immediate(call, size)?,
            None => Combination::WHOLE_WAVE,
        };
        let op = used
            .combining(operation.strip_prefix(b"logical_").unwrap_or(operation), ty)
            .ok_or_else(|| self.mismatch(call))?;
        let combination = Combination {
            op,
            extent,
            cluster,
        };
        let logical = operation.starts_with(b"logical_");
        self.combine(call, combination, whole_group, logical)
    }

    /// A `logical` operation takes any number but zero as one.
    pub(in crate::lower) fn combine(
        &mut self,
        call: &Call<'_>,
        mut combination: Combination,
        whole_group: bool,
        logical: bool,
    ) -> Result<Parts> {
        let ([value], wave) = (self.first_args(call)?, self.wave());
        let ty = match self.native_lane(call.inst.ty) {
            Some(Type::BF16) => Type::BF16,
            _ => self.number_type(call, call.inst.ty)?,
        };
        let logical = logical || ty == Type::I1;
        let on_floats = combination.op.typing() == Typing::Same(Class::Float);
        combination.cluster = combination.cluster.min(wave.size);
        self.require(
            call,
            self.type_of(value) == call.inst.ty
                && combination.cluster.is_power_of_two()
                && on_floats == ty.is_float()
                && !(logical && on_floats),
        )?;
        let (value, mark) = (self.operand(value)?, self.mark());
        for mut lane in self.values(value) {
            if logical {
                let truth = if ty == Type::I1 {
                    lane
                } else {
                    self.code.icmp_const(IntCond::Ne, lane, 0)
                };
                lane = self.code.resize(truth, Type::I32, false);
            }
            let mut result = if whole_group {
                self.combine_work_group(combination, lane)
            } else {
                self.code.combine_lanes(wave, combination, lane)
            };
            if logical {
                let truth = self.code.resize(result, Type::I1, false);
                result = self.code.resize(truth, ty, false);
            }
            self.push(result);
        }
        Ok(self.since(mark))
    }

    fn work_group_vote(&mut self, used: &Use<'_>) -> Result<Parts> {
        let cond = self
            .args(used.call)
            .and_then(|[cond]| self.condition(used.call, cond))?;
        let (op, word) = (
            if used.name.ends_with(b"all") {
                Op::And
            } else {
                Op::Or
            },
            self.code.resize(cond, Type::I32, false),
        );
        let outcome = self.combine_work_group(
            Combination {
                op,
                extent: Extent::All,
                cluster: self.wave().size,
            },
            word,
        );
        self.finish_as_int(used.call, outcome)
    }

    /// `value`, then the local id of its owner along one to three axes.
    fn work_group_broadcast(&mut self, call: &Call<'_>) -> Result<Parts> {
        let ([value], ty) = (
            self.first_args(call)?,
            self.number_type(call, call.inst.ty)?,
        );
        self.require(
            call,
            ty != Type::I1
                && self.type_of(value) == call.inst.ty
                && (2..=4).contains(&call.args.len()),
        )?;
        let mut is_owner = self.code.constant(Type::I1, 1);
        for axis in 0..3 {
            let wanted = match call.args.get(1 + axis) {
                Some(&id) => self.int_argument(call, id, Type::I32)?,
                None => self.code.constant(Type::I32, 0),
            };
            let own = self
                .code
                .builder
                .op_with_imm(Op::WorkItemId, Type::I32, &[], axis as u32);
            let matches = self.code.icmp(IntCond::Eq, own, wanted);
            is_owner = self.code.binary(Op::And, is_owner, matches);
        }
        let (value, shared, mark) = (self.operand(value)?, self.shared_slots(), self.mark());
        for lane in self.values(value) {
            self.code.store_if(is_owner, shared, lane);
            self.work_group_barrier();
            let result = self
                .code
                .builder
                .load(ty, shared, Access::aligned(ty.bytes()));
            self.work_group_barrier();
            self.push(result);
        }
        Ok(self.since(mark))
    }
}
