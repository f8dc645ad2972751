//! Shuffles, reductions and scans across a wave and across a work-group.
//!
//! The IR cannot wake inactive lanes. So a wave with all its lanes active exchanges values in a
//! logarithmic number of steps, and any other visits its active lanes in turn.

use rgcn_gpus::{Feature, Target};
use rgcn_ir::{Access, Dpp, IntCond, Op, Space, Type, Value};

use super::Lowerer;
use super::code::Code;
use crate::syntax::{Combination, Extent};

/// The bytes of each wave's slot in the shared memory that work-group functions use.
const SLOT_BYTES: u64 = 8;

/// The lanes that DPP moves values among.
const ROW: u32 = 16;
/// The controls that swap neighbouring runs of 1, 2, 4 and 8 lanes, given that each run agrees.
const ROW_EXCHANGES: [u16; 4] = [0xb1, 0x4e, 0x141, 0x140];
/// The controls that fetch from 1, 2, 4 and 8 lanes below.
const ROW_SHIFTS: [u16; 4] = [0x111, 0x112, 0x114, 0x118];

#[derive(Clone, Copy)]
pub(super) struct Wave {
    pub size: u32,
    has_dpp: bool,
    /// Whether all lanes are known to be active here.
    is_full: bool,
}

impl Wave {
    pub fn mask_type(self) -> Type {
        if self.size == 64 {
            Type::I64
        } else {
            Type::I32
        }
    }
}

impl Code<'_> {
    pub fn lane_id(&mut self) -> Value {
        let [ones, zero] = [u64::MAX, 0].map(|bits| self.constant(Type::I32, bits));
        let low = self.same(Op::MaskCountLo, &[ones, zero]);
        self.same(Op::MaskCountHi, &[ones, low])
    }

    pub fn active_lanes(&mut self, wave: Wave) -> Value {
        let always = self.constant(Type::I1, 1);
        self.builder.cast(Op::Ballot, wave.mask_type(), always)
    }

    /// A loop over the active lanes, lowest first. `step` takes the total, a lane and that lane's
    /// `value`.
    pub fn fold_lanes(
        &mut self,
        wave: Wave,
        value: Value,
        start: Value,
        step: impl FnOnce(&mut Self, [Value; 3]) -> Value,
    ) -> Value {
        let (active, ty) = (self.active_lanes(wave), self.ty(start));
        let function = &mut *self.builder.function;
        let (body, exit) = (function.add_block(), function.add_block());
        let (left, total) = (
            function.add_param(body, wave.mask_type()),
            function.add_param(body, ty),
        );
        self.builder.jump(body, &[active, start]);
        self.builder.block = body;
        let lane = self.same(Op::Cttz, &[left]);
        let lane = self.resize(lane, Type::I32, false);
        let theirs = self.same(Op::ReadLane, &[value, lane]);
        let total = step(self, [total, lane, theirs]);
        let less = self.binary_const(Op::Sub, left, 1);
        let left = self.binary(Op::And, left, less);
        let again = self.icmp_const(IntCond::Ne, left, 0);
        self.builder
            .branch(again, (body, &[left, total]), (exit, &[]));
        self.builder.block = exit;
        total
    }

    /// The scalar `value` of the lane `lane`, modulo the wave's size.
    pub fn fetch_from_lane(&mut self, value: Value, lane: Value) -> Value {
        let ty = self.ty(value);
        let bits = self.bitcast(value, ty.as_int());
        let int = self.int(bits);
        let int = self.int_resize(&int, ty.bits().max(32), false);
        let mut fetched = self.int_constant(int.bits, 0);
        for offset in (0..int.bits).step_by(32) {
            let word = self.field(&int, offset, 32).low();
            let word = self.same(Op::Shuffle, &[word, lane]);
            let word = self.int(word);
            self.deposit(&mut fetched, offset, &word);
        }
        let bits = self.resize(fetched.low(), ty.as_int(), false);
        self.bitcast(bits, ty)
    }

    fn identity_of(&mut self, op: Op, ty: Type) -> Value {
        match op {
            Op::FMul => self.float(ty, 1.0),
            Op::FMin => self.float(ty, f64::INFINITY),
            Op::FMax => self.float(ty, f64::NEG_INFINITY),
            Op::Mul => self.constant(ty, 1),
            Op::And | Op::UMin => self.constant(ty, u64::MAX),
            Op::SMin => self.constant(ty, ty.lane_mask() >> 1),
            Op::SMax => self.constant(ty, 1 << (ty.bits() - 1)),
            _ => self.constant(ty, 0),
        }
    }

    pub fn combine_lanes(&mut self, wave: Wave, combination: Combination, value: Value) -> Value {
        if !wave.has_dpp {
            return self.combine_active_lanes(wave, combination, value);
        }
        if wave.is_full {
            return self.combine_all_lanes(wave, combination, value);
        }
        let (active, ty) = (self.active_lanes(wave), self.ty(value));
        let is_full = self.icmp_const(IntCond::Eq, active, u64::MAX);
        let [full, partial, join] = [(); 3].map(|()| self.builder.function.add_block());
        self.builder.branch(is_full, (full, &[]), (partial, &[]));
        for (block, combine) in [
            (full, Self::combine_all_lanes as fn(&mut Self, _, _, _) -> _),
            (partial, Self::combine_active_lanes),
        ] {
            self.builder.block = block;
            let result = combine(self, wave, combination, value);
            self.builder.jump(join, &[result]);
        }
        self.builder.block = join;
        self.builder.function.add_param(join, ty)
    }

    fn combine_active_lanes(
        &mut self,
        wave: Wave,
        Combination {
            op,
            extent,
            cluster,
        }: Combination,
        value: Value,
    ) -> Value {
        let (own, identity) = (self.lane_id(), self.identity_of(op, self.ty(value)));
        self.fold_lanes(wave, value, identity, |code, [total, lane, theirs]| {
            let counts = match extent {
                Extent::All if cluster == wave.size => code.constant(Type::I1, 1),
                Extent::All => {
                    let distance = code.binary(Op::Xor, lane, own);
                    code.icmp_const(IntCond::Ult, distance, cluster.into())
                }
                Extent::Inclusive => code.icmp(IntCond::Ule, lane, own),
                Extent::Exclusive => code.icmp(IntCond::Ult, lane, own),
            };
            let combined = code.same(op, &[total, theirs]);
            code.select(counts, combined, total)
        })
    }

    /// DPP combines each row, and the rows' totals then go through scalars.
    fn combine_all_lanes(
        &mut self,
        wave: Wave,
        Combination {
            op,
            extent,
            cluster,
        }: Combination,
        mut value: Value,
    ) -> Value {
        let ty = self.ty(value);
        let moved = |code: &mut Self, old, value, control| {
            let dpp = Dpp {
                control,
                row_mask: 15,
                bank_mask: 15,
                bound_ctrl: false,
            };
            code.builder
                .op_with_imm(Op::Dpp, ty, &[old, value], dpp.bits())
        };
        let identity = self.identity_of(op, ty);
        let (controls, steps) = if extent == Extent::All {
            (ROW_EXCHANGES, cluster.ilog2())
        } else {
            (ROW_SHIFTS, 4)
        };
        for control in controls.into_iter().take(steps as usize) {
            let theirs = moved(self, identity, value, control);
            value = self.same(op, &[theirs, value]);
        }
        if cluster <= ROW {
            return value;
        }
        let total = |code: &mut Self, row: u32| {
            let last = code.constant(Type::I32, (ROW * row + ROW - 1).into());
            code.builder.op(Op::ReadLane, ty, &[value, last])
        };
        let reaches =
            |code: &mut Self, own, row: u32| code.icmp_const(IntCond::Uge, own, (ROW * row).into());
        if extent == Extent::All {
            let pair = |code: &mut Self, first| {
                let totals = [total(code, first), total(code, first + 1)];
                code.same(op, &totals)
            };
            let low = pair(self, 0);
            if wave.size == 2 * ROW {
                return low;
            }
            let high = pair(self, 2);
            if cluster == wave.size {
                return self.same(op, &[low, high]);
            }
            let own = self.lane_id();
            let is_high = reaches(self, own, 2);
            return self.select(is_high, high, low);
        }
        let (own, mut so_far, mut below) = (self.lane_id(), identity, identity);
        for row in 1..wave.size / ROW {
            let previous = total(self, row - 1);
            so_far = if row == 1 {
                previous
            } else {
                self.same(op, &[so_far, previous])
            };
            let counts = reaches(self, own, row);
            below = self.select(counts, so_far, below);
        }
        let within = if extent == Extent::Exclusive {
            moved(self, identity, value, ROW_SHIFTS[0])
        } else {
            value
        };
        self.same(op, &[below, within])
    }

    pub fn store_if(&mut self, cond: Value, pointer: Value, value: Value) {
        self.store_with_if(
            cond,
            pointer,
            value,
            Access::aligned(self.ty(value).bytes()),
        );
    }

    pub fn store_with_if(&mut self, cond: Value, pointer: Value, value: Value, access: Access) {
        let [taken, join] = [(); 2].map(|()| self.builder.function.add_block());
        self.builder.branch(cond, (taken, &[]), (join, &[]));
        self.builder.block = taken;
        self.builder.store(pointer, value, access);
        self.builder.jump(join, &[]);
        self.builder.block = join;
    }
}

impl Lowerer<'_> {
    pub(super) fn wave(&self) -> Wave {
        let target = self.linker.options.target;
        let is_at_start = self.rank == 0 && self.code.builder.function.kernel.is_some();
        let size = self
            .body
            .facts
            .required_work_group_size
            .filter(|_| self.body.facts.uniform_work_group_size);
        let fills_waves = size.is_some_and(|size| {
            size.into_iter()
                .fold(1, u32::wrapping_mul)
                .is_multiple_of(target.wave_size())
        });
        Wave {
            size: target.wave_size(),
            has_dpp: target.has(Feature::Dpp),
            is_full: is_at_start && fills_waves,
        }
    }

    /// The wave's place in its work-group.
    pub(super) fn wave_index(&mut self) -> Value {
        let index = self.local_index();
        let index = self
            .code
            .binary_const(Op::LShr, index, self.wave().size.ilog2().into());
        self.code.same(Op::ReadFirstLane, &[index])
    }

    pub(super) fn wave_count(&mut self) -> Value {
        let (volume, size) = (self.group_volume(), self.wave().size);
        let rounded = self.code.binary_const(Op::Add, volume, (size - 1).into());
        self.code
            .binary_const(Op::LShr, rounded, size.ilog2().into())
    }

    /// Local memory with one slot for each wave. A barrier ends each use of it.
    pub(super) fn shared_slots(&mut self) -> Value {
        let waves = Target::MAX_WORK_GROUP_SIZE / self.wave().size;
        let global = self.linker.shared_slots(u64::from(waves) * SLOT_BYTES);
        self.code.builder.function.global_addr(global, Space::Local)
    }

    /// Each wave publishes its total, and then adds up those of the waves that it needs.
    pub(super) fn combine_work_group(&mut self, combination: Combination, value: Value) -> Value {
        let (wave, op, ty) = (self.wave(), combination.op, self.code.ty(value));
        let (slots, index, count) = (self.shared_slots(), self.wave_index(), self.wave_count());
        let slot = |code: &mut Code<'_>, index| {
            let offset = code.binary_const(Op::Mul, index, SLOT_BYTES);
            code.binary(Op::PtrAdd, slots, offset)
        };
        let code = &mut self.code;
        let total = code.combine_lanes(
            wave,
            Combination {
                op,
                extent: Extent::All,
                cluster: wave.size,
            },
            value,
        );
        let (start, end) = match combination.extent {
            Extent::All => (code.identity_of(op, ty), count),
            _ => (code.combine_lanes(wave, combination, value), index),
        };
        let (lane, own_slot) = (code.lane_id(), slot(code, index));
        let is_first = code.icmp_const(IntCond::Eq, lane, 0);
        code.store_if(is_first, own_slot, total);
        self.work_group_barrier();

        let code = &mut self.code;
        let [head, body, exit] = [(); 3].map(|()| code.builder.function.add_block());
        let [other, result] = [Type::I32, ty].map(|ty| code.builder.function.add_param(head, ty));
        let zero = code.constant(Type::I32, 0);
        code.builder.jump(head, &[zero, start]);
        code.builder.block = head;
        let more = code.builder.icmp(IntCond::Ult, other, end);
        code.builder.branch(more, (body, &[]), (exit, &[]));
        code.builder.block = body;
        let address = slot(code, other);
        let theirs = code.builder.load(ty, address, Access::aligned(ty.bytes()));
        let next = [
            code.binary_const(Op::Add, other, 1),
            code.same(op, &[result, theirs]),
        ];
        code.builder.jump(head, &next);
        code.builder.block = exit;
        self.work_group_barrier();
        result
    }
}
