//! Memory accesses that cannot race. A work-item writes its own slices only, apart from cells that
//! are exchanged between barriers and counters whose updates commute.

use super::body::{Body, INTS, Spread};
use super::launch::{CELL, COUNTERS, SLICE};
use rgcn_ir::{Access, AtomicOp, Flags, IntCond, Op, Order, Scope, Space, Type, Value};
use rgcn_isa::Opcode;
use std::collections::BTreeSet;

/// Every place starts at a multiple of this.
pub const PLACE_ALIGN: u32 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The same for all work-items, and never written.
    ReadOnly,
    /// One work-item's own.
    Slice,
    /// A stack slot that is used in ways that let it live in registers.
    Promotable,
}

#[derive(Clone, Copy)]
pub struct Place {
    pub base: Value,
    pub size: u32,
    pub kind: Kind,
}

/// What only a kernel has.
#[derive(Clone)]
pub struct Shared {
    pub local_id: Value,
    /// How many work-items every group has at least.
    pub fewest_items: u32,
    /// The group's arrays of cells.
    pub cells: Vec<Value>,
    pub counters: Vec<Value>,
}

/// The one operation and type of each counter.
const COUNTER_USES: [(AtomicOp, Type); COUNTERS as usize] = [
    (AtomicOp::Add, Type::I32),
    (AtomicOp::Add, Type::I64),
    (AtomicOp::Xor, Type::I32),
    (AtomicOp::Sub, Type::I16),
    (AtomicOp::UMax, Type::I32),
    (AtomicOp::SMin, Type::I64),
    (AtomicOp::Xor, Type::I8),
    (AtomicOp::Sub, Type::I32),
];

impl Body<'_> {
    fn space(&self, pointer: Value) -> Space {
        self.ty(pointer).space().unwrap()
    }

    /// Adds an `i32`, signed unless it is known to be small.
    pub fn advance(&mut self, pointer: Value, offset: Value, extension: Op, flags: Flags) -> Value {
        let ty = self.space(pointer).offset_type();
        let offset = match self.b.function.constant_bits(offset) {
            Some(bits) => self.b.constant(ty, Type::I32.sign_extend(bits) as u64),
            None if ty == Type::I32 => offset,
            None => self.b.cast(extension, ty, offset),
        };
        self.b.binary_with(Op::PtrAdd, flags, pointer, offset)
    }

    pub fn at(&mut self, pointer: Value, offset: u32) -> Value {
        let (offset, flags) = (self.word(offset), self.pick(&[Flags::NSW, Flags::empty()]));
        self.advance(pointer, offset, Op::SExt, flags)
    }

    pub fn element(&mut self, array: Value, index: Value, size: u32) -> Value {
        let size = self.word(size);
        let offset = self
            .b
            .binary_with(Op::Mul, Flags::NSW | Flags::NUW, index, size);
        let extension = self.pick(&[Op::ZExt, Op::SExt]);
        self.advance(array, offset, extension, Flags::NSW)
    }

    fn flatten(&mut self, pointer: Value) -> Value {
        match self.space(pointer) {
            Space::Flat | Space::Buffer => pointer,
            _ => self.b.cast(Op::SpaceCast, Type::ptr(Space::Flat), pointer),
        }
    }

    /// The start of one of the work-item's slices, as a pointer of this type.
    pub fn slice(&mut self, ty: Type) -> Value {
        let value = self.one_slice(ty);
        if self.chance(15) {
            let (cond, other) = (self.leaf(Type::I1), self.one_slice(ty));
            self.b.select(cond, value, other)
        } else if self.chance(8) && ty != Type::ptr(Space::Buffer) {
            let via = if self.chance(50) || ty == Type::ptr(Space::Flat) {
                ty.as_int()
            } else {
                Type::ptr(Space::Flat)
            };
            let op = if via.is_ptr() {
                Op::SpaceCast
            } else {
                Op::Bitcast
            };
            let there = self.b.cast(op, via, value);
            self.b.cast(op, ty, there)
        } else {
            value
        }
    }

    fn one_slice(&mut self, ty: Type) -> Value {
        let named = self
            .pointers
            .iter()
            .filter(|named| named.ty == ty)
            .copied()
            .collect();
        if let Some(named) = self.pick_any(named).filter(|_| self.chance(40)) {
            return self.get(named.variable);
        }
        let is_flat = ty == Type::ptr(Space::Flat);
        let suits = |base: &Value| {
            if is_flat {
                self.space(*base) != Space::Buffer
            } else {
                self.ty(*base) == ty
            }
        };
        let slices = self
            .places
            .iter()
            .filter(|place| place.kind == Kind::Slice)
            .map(|place| place.base);
        let base = self
            .pick_any(slices.filter(suits).collect())
            .expect("a slice in that space");
        if is_flat { self.flatten(base) } else { base }
    }

    /// The type of a pointer that [`Body::slice`] can give.
    pub fn slice_type(&mut self) -> Type {
        let slices = self.places.iter().filter(|place| place.kind == Kind::Slice);
        let ty = self
            .pick_any(slices.map(|place| self.ty(place.base)).collect())
            .expect("a slice");
        if self.chance(20) {
            Type::ptr(Space::Flat)
        } else {
            ty
        }
    }

    fn place(&mut self, writable: bool) -> Place {
        let suits = |place: &&Place| {
            if writable {
                place.kind != Kind::ReadOnly
            } else {
                place.kind == Kind::ReadOnly
            }
        };
        match self
            .pick_any(self.places.iter().filter(suits).copied().collect())
            .expect("a place")
        {
            place @ Place {
                kind: Kind::Slice, ..
            } => {
                let ty = self.slice_type();
                Place {
                    base: self.slice(ty),
                    ..place
                }
            }
            place @ Place {
                kind: Kind::ReadOnly,
                ..
            } if self.chance(10) => Place {
                base: self.flatten(place.base),
                ..place
            },
            place => place,
        }
    }

    /// An address within a place for `size` bytes, aligned to `align`.
    fn address(&mut self, place: Place, size: u32, align: u32, depth: u32) -> Value {
        let room = (place.size - size) / align;
        if room == 0 || place.kind == Kind::Promotable || self.chance(35) {
            let offset = self.below(room + 1) * align;
            return self.at(place.base, offset);
        }
        let mask = ((1 << (1 + self.below(room)).ilog2()) - 1) | 1;
        let fixed = self.below(room - mask + 1) * align;
        let index = self.tree(Type::I32, depth.min(1));
        let index = self.b.binary_const(Op::And, index, mask.into());
        if mask >= 3 && self.space(place.base) != Space::Buffer && self.chance(2 * self.taste.twins)
        {
            let element = self.twin_address(place.base, index, mask, align);
            return self.at(element, fixed);
        }
        let offset = self.b.binary_const(Op::Shl, index, align.ilog2().into());
        let detour = self.pick(&[16, 256, 4096, 8192, 70_000, 1 << 24]);
        let none = Flags::empty();
        // Buffers check the sum of their offsets without wrapping.
        match self.below(if self.space(place.base) == Space::Buffer {
            3
        } else {
            6
        }) {
            0 | 1 => {
                let extension = self.pick(&[Op::ZExt, Op::SExt]);
                let pointer = self.advance(place.base, offset, extension, Flags::NSW);
                self.at(pointer, fixed)
            }
            2 => {
                let offset = self.b.binary_const(Op::Add, offset, fixed.into());
                self.advance(place.base, offset, Op::ZExt, none)
            }
            3 => {
                let (end, zero) = (self.at(place.base, fixed + mask * align), self.word(0));
                let back = self.b.binary(Op::Sub, zero, offset);
                self.advance(end, back, Op::SExt, Flags::NSW)
            }
            // The pointer in between lies outside the object.
            _ => {
                let is_below = self.chance(50);
                let detour = if is_below {
                    u32::wrapping_neg(detour)
                } else {
                    detour
                };
                let away = self.b.binary_const(Op::Add, offset, detour.into());
                let (outside, back) = (
                    self.advance(place.base, away, Op::SExt, none),
                    self.word(fixed.wrapping_sub(detour)),
                );
                // A 64-bit address is far from zero, so the way back up does not wrap.
                let never_wraps = is_below && self.ty(outside).bits() == 64 && self.chance(70);
                self.advance(
                    outside,
                    back,
                    Op::SExt,
                    if never_wraps { Flags::NUW } else { none },
                )
            }
        }
    }

    fn plain_access(&mut self, place: Place, ty: Type, depth: u32) -> (Value, Access) {
        let natural = Access::aligned(ty.bytes()).align().min(PLACE_ALIGN);
        let align = if self.chance(75) {
            natural
        } else {
            1 << self.below(5)
        };
        let mut address = self.address(place, ty.bytes(), align, depth);
        if self.space(address) == Space::Buffer && self.chance(40) {
            let (cond, zero, far) = (self.leaf(Type::I1), self.word(0), self.word(1 << 31));
            let offset = self.b.select(cond, zero, far);
            address = self.b.binary(Op::PtrAdd, address, offset);
        } else if self.space(address) == Space::Buffer && self.chance(20) {
            address = self.rebuilt(address);
        }
        let mut access = Access::aligned(align);
        let is_read_only = place.kind == Kind::ReadOnly;
        for (flag, percent) in [
            (Access::VOLATILE, 4),
            (Access::NONTEMPORAL, 4),
            (Access::INVARIANT, 20 * u64::from(is_read_only)),
        ] {
            if place.kind != Kind::Promotable && self.chance(percent) {
                access = access.with(flag);
            }
        }
        (address, access)
    }

    pub fn load(&mut self, ty: Type, depth: u32) -> Value {
        let writable = self.spread == Spread::Any && self.chance(65);
        let place = self.place(writable);
        let (address, access) = self.plain_access(place, ty, depth);
        self.b.load(ty, address, access)
    }

    pub fn memory_statement(&mut self) {
        if self.chance(self.taste.atomics) {
            return if self.chance(30) {
                self.count()
            } else {
                self.atomic()
            };
        }
        match self.below(20) {
            0 => self.copy(),
            8 if !self.taste.for_llvm => self.aside(),
            1 | 2 => {
                if let Some(named) = self.pick_any(self.pointers.clone()) {
                    let pointer = self.slice(named.ty);
                    self.set(named.variable, pointer);
                }
            }
            3..8 => self.neighbours(),
            _ => {
                let ty = self.data_type();
                let spread = self.any_spread();
                let value = self.with_spread(spread, |this| this.operand(ty, 2));
                let (value, place) = (self.clean(value), self.place(true));
                let (address, access) = self.plain_access(place, ty, 1);
                self.b.store(address, value, access);
            }
        }
    }

    /// An instruction that changes no result, but that others must be scheduled around.
    fn aside(&mut self) {
        let (op, immediate) = match self.below(7) {
            4 => (Op::ScheduleBarrier, self.pick(&[0, 1, 8])),
            5 => (Op::ScheduleGroup, 8 | self.below(4) << 12),
            6 => (Op::ScheduleStrategy, self.below(2)),
            0 => (Op::Sleep, self.below(3)),
            1 => (Op::SetPriority, self.below(4)),
            2 => (
                Op::Fence,
                Access::default()
                    .with_order(self.pick(&Order::ALL[2..]), self.pick(Scope::ALL))
                    .0,
            ),
            _ => (Op::WaveBarrier, 0),
        };
        self.b.op_with_imm(op, Type::VOID, &[], immediate);
    }

    /// The same buffer address, made another way.
    fn rebuilt(&mut self, address: Value) -> Value {
        let descriptor = self
            .b
            .op(Op::BufferDescriptor, Type::DESCRIPTOR, &[address]);
        let offset = self.b.op(Op::BufferOffset, Type::I32, &[address]);
        let part = self.with_spread(Spread::Steady, |this| this.leaf(Type::I32));
        let part = self.b.binary_const(Op::And, part, 48);
        let part = self.b.binary(Op::UMin, part, offset);
        let (part, ty) = (self.b.binary_const(Op::And, part, 48), self.ty(address));
        let rest = self.b.binary(Op::Sub, offset, part);
        let pointer = self.b.op(Op::BufferPtr, ty, &[descriptor, rest]);
        self.b.binary(Op::BufferScalarOffset, pointer, part)
    }

    /// Accesses to adjacent addresses, which invite merging, with others in between that may forbid
    /// it.
    fn neighbours(&mut self) {
        let (ty, count, writable) = (self.scalar_type(), 2 + self.below(5), self.chance(70));
        let align = self.pick(&[ty.bytes(), PLACE_ALIGN]);
        let spread = if writable {
            Spread::Any
        } else {
            self.any_spread()
        };
        let place = self.place(writable);
        let start = self.with_spread(spread, |this| {
            this.address(place, ty.bytes() * count, align, 1)
        });
        let stores = if writable {
            self.pick(&[0, 50, 100])
        } else {
            0
        };
        for step in 0..count {
            let offset = if self.chance(75) {
                step
            } else {
                self.below(count)
            } * ty.bytes();
            let (address, access) = (
                self.at(start, offset),
                Access::aligned(align).at_offset(offset),
            );
            if self.chance(stores) {
                let value = self.clean_tree(ty, 0);
                self.b.store(address, value, access);
            } else {
                let value = self.b.load(ty, address, access);
                self.observe(value);
            }
            if self.chance(10) {
                self.memory_statement();
            }
        }
    }

    fn copy(&mut self) {
        let (size, align) = (
            self.pick(&[1, 3, 4, 7, 12, 16, 31, 40, 64]),
            1 << self.below(5),
        );
        let op = self.pick(&[Op::MemSet, Op::MemCopy, Op::MemMove]);
        let to = self.place(true);
        let second = if op == Op::MemSet {
            self.operand(Type::I8, 1)
        } else {
            let from = self.place(op == Op::MemMove);
            self.address(from, size, align, 0)
        };
        let ty = self.pick(&[Type::I32, Type::I64]);
        let mut length = self.b.constant(ty, size.into());
        if to.kind != Kind::Promotable && self.chance(35) {
            let noise = self.leaf(ty);
            length = self.b.binary(Op::And, noise, length);
        }
        let to = self.address(to, size, align, 0);
        self.b.op_with_imm(
            op,
            Type::VOID,
            &[to, second, length],
            Access::aligned(align).0,
        );
    }

    fn ordered(&mut self, ty: Type, orders: &[Order]) -> Access {
        let order = if self.chance(60) {
            Order::Relaxed
        } else {
            self.pick(orders)
        };
        let access = Access::aligned(ty.bytes()).with_order(order, self.pick(&Scope::ALL[2..]));
        if self.chance(50) {
            access.with(Access::NO_FINE_GRAINED).with(Access::NO_REMOTE)
        } else {
            access
        }
    }

    /// An atomic access that no other work-item contends for.
    fn atomic(&mut self) {
        let op = self.pick(AtomicOp::ALL);
        let is_float = op >= AtomicOp::FAdd && !self.taste.flushes;
        let op = if op >= AtomicOp::FAdd && !is_float {
            AtomicOp::Add
        } else {
            op
        };
        let floats = [
            Type::F32,
            Type::F32,
            Type::F64,
            Type::F16,
            Type::F16.with_lanes(2),
            Type::BF16.with_lanes(2),
        ];
        let ty = if is_float {
            self.pick(&floats)
        } else {
            self.pick(&INTS)
        };
        let place = self.place(true);
        let address = self.address(place, ty.bytes(), ty.bytes(), 1);
        let (operand, plain) = (self.clean_tree(ty, 1), Access::aligned(ty.bytes()));
        let operand = if matches!(op, AtomicOp::FAdd | AtomicOp::FSub) {
            self.finite(operand)
        } else {
            operand
        };
        if is_float {
            let first = self.clean_tree(ty, 0);
            self.b.store(address, first, plain);
        }
        let access = self.ordered(ty, &Order::ALL[1..]);
        let old = match self.below(if is_float { 1 } else { 8 }) {
            5 => {
                let access = self.ordered(ty, &[Order::Release, Order::SeqCst]);
                return self.b.store(address, operand, access);
            }
            6 => {
                let access = self.ordered(ty, &[Order::Acquire, Order::SeqCst]);
                self.b.load(ty, address, access)
            }
            7 => {
                let (present, cond) = (self.b.load(ty, address, plain), self.leaf(Type::I1));
                let (expected, new) = (self.b.select(cond, present, operand), self.leaf(ty));
                self.b
                    .op_with_imm(Op::CompareSwap, ty, &[address, expected, new], access.0)
            }
            _ => self.b.op_with_imm(
                Op::Atomic,
                ty,
                &[address, operand],
                access.with_atomic_op(op).0,
            ),
        };
        if self.chance(65) {
            self.observe(old);
        }
        if is_float {
            let new = self.b.load(ty, address, plain);
            let new = self.clean(new);
            self.b.store(address, new, plain);
        }
    }

    /// Updates a counter that all work-items share.
    fn count(&mut self) {
        let Some(shared) = self.shared.clone() else {
            return;
        };
        let (array, index) = (self.pick(&shared.counters), self.below(COUNTERS));
        let (op, ty) = COUNTER_USES[index as usize];
        let array = if self.chance(20) {
            self.flatten(array)
        } else {
            array
        };
        let (address, spread) = (self.at(array, index * 8), self.any_spread());
        let operand = self.with_spread(spread, |this| this.operand(ty, 1));
        let access = Access::aligned(8)
            .with_order(Order::Relaxed, Scope::Agent)
            .with_atomic_op(op);
        self.b
            .op_with_imm(Op::Atomic, ty, &[address, operand], access.0);
    }

    pub fn synchronise(&mut self) {
        let fence = |order| Access::default().with_order(order, Scope::WorkGroup).0;
        self.b
            .op_with_imm(Op::Fence, Type::VOID, &[], fence(Order::Release));
        if !self.taste.for_llvm && self.chance(30) {
            self.b.op(Op::BarrierSignal, Type::VOID, &[]);
            self.b.op(Op::BarrierWait, Type::VOID, &[]);
        } else {
            self.b.op(Op::Barrier, Type::VOID, &[]);
        }
        self.b
            .op_with_imm(Op::Fence, Type::VOID, &[], fence(Order::Acquire));
    }

    /// Every work-item of the group publishes a value, and reads some of the others'.
    pub fn exchange(&mut self) {
        let Some(shared) = self.shared.clone() else {
            return;
        };
        if !self.taste.for_llvm
            && Opcode::GlobalLoadLdsB32.is_available(self.target)
            && self.chance(40)
        {
            self.fill_directly(&shared);
        }
        let ty = Some(self.data_type())
            .filter(|ty| ty.bytes() <= CELL)
            .unwrap_or(Type::I32);
        let (cells, value) = (self.pick(&shared.cells), self.clean_tree(ty, 1));
        let cells = if self.chance(15) {
            self.flatten(cells)
        } else {
            cells
        };
        let own = self.element(cells, shared.local_id, CELL);
        self.b.store(own, value, Access::aligned(CELL));
        self.synchronise();
        for _ in 0..=self.below(2) {
            let spread = self.pick(&[Spread::Group, Spread::Any]);
            let index = self.with_spread(spread, |this| this.operand(Type::I32, 1));
            let index = self
                .b
                .binary_const(Op::And, index, (1 << shared.fewest_items.ilog2()) - 1);
            let other = self.element(cells, index, CELL);
            let value = self.b.load(ty, other, Access::aligned(CELL));
            self.observe(value);
        }
        self.synchronise();
    }

    /// Each wave loads straight into its own cells of the arrays in LDS, and reads them back later.
    fn fill_directly(&mut self, shared: &Shared) {
        let is_readable =
            |place: &Place| matches!(self.space(place.base), Space::Global | Space::Buffer);
        let sources = Vec::from_iter(self.places.iter().copied().filter(is_readable));
        let first = self.b.unary(Op::ReadFirstLane, shared.local_id);
        let lane = self.b.binary(Op::Sub, shared.local_id, first);
        let (op, mut filled) = (
            self.pick(&[Op::LoadToLocal, Op::LoadToLocalAsync]),
            Vec::new(),
        );
        for cells in BTreeSet::from_iter(shared.cells.iter().copied()) {
            let source = self.pick_any(sources.clone());
            let Some(source) = source.filter(|_| self.space(cells) == Space::Local) else {
                continue;
            };
            let bytes = self.pick(&[1, 2, 4, 4]);
            let operands = [
                self.address(source, bytes, bytes, 1),
                self.element(cells, first, CELL),
                self.word(bytes),
            ];
            self.b.op_with_imm(op, Type::VOID, &operands, 0);
            self.b.op(Op::Mark, Type::VOID, &[]);
            filled.push(self.element(operands[1], lane, 4));
        }
        for (left, own) in (0..filled.len() as u32).rev().zip(filled) {
            if op == Op::LoadToLocalAsync {
                self.b.op_with_imm(Op::WaitMarks, Type::VOID, &[], left);
            }
            let value = self.b.load(Type::I32, own, Access::aligned(4));
            self.observe(value);
        }
        self.synchronise();
    }

    /// A question about a pointer whose answer does not depend on where things are laid out.
    pub fn pointer_test(&mut self) -> Value {
        let ty = Some(self.slice_type())
            .filter(|&ty| ty != Type::ptr(Space::Buffer))
            .unwrap_or(Type::ptr(Space::Flat));
        let (pointer, cond) = (self.slice(ty), self.leaf(Type::I1));
        let null = self.b.constant(ty, self.space(pointer).null());
        let maybe = self.b.select(cond, pointer, null);
        let flat = self.flatten(maybe);
        match self.pick(&[Op::IsLocal, Op::IsPrivate, Op::ICmp, Op::SpaceCast]) {
            Op::SpaceCast if flat != maybe => {
                let back = self.b.cast(Op::SpaceCast, ty, flat);
                self.b.icmp(IntCond::Eq, back, null)
            }
            Op::ICmp | Op::SpaceCast => {
                let null = self.b.constant(Type::ptr(Space::Flat), 0);
                self.b.icmp(IntCond::Ne, flat, null)
            }
            op => self.b.op(op, Type::I1, &[flat]),
        }
    }

    /// Gives a slice its first contents.
    pub fn add_slice(&mut self, base: Value, kind: Kind, seed: Value) {
        let ty = Type::I32.with_lanes(self.pick(&[2, 4, 8]));
        let lanes: Vec<_> = (0..ty.lanes())
            .map(|lane| self.b.binary_const(Op::Add, seed, u64::from(lane) << 23))
            .collect();
        let value = self.b.op(Op::Build, ty, &lanes);
        for offset in (0..SLICE).step_by(ty.bytes() as usize) {
            let address = self.at(base, offset);
            self.b.store(
                address,
                value,
                Access::aligned(PLACE_ALIGN).at_offset(offset),
            );
        }
        self.places.push(Place {
            base,
            size: SLICE,
            kind,
        });
    }
}
