//! Addresses, stack slots, loads, stores, atomics and fences.

use rgcn_ir::{Access, Flags, IntCond, Op, Order, Scope, Space, StackSlot, Type, Value};

use super::integer::Int;
use super::{Lowerer, Parts};
use crate::fault::{Result, bail};
use crate::syntax::{self, Align, Inst, Ref, RmwOp, SyncScope, TypeId, TypeKind, flag};

/// The IR's terms for an access to `space`, or with no space for a fence.
#[inline]
fn terms(source: syntax::Access, flags: u32, natural_align: u64, space: Option<Space>) -> Access {
    let access =
        Access::aligned(source.align.or(natural_align).min(Access::MAX_ALIGN.into()) as u32);
    if flags == 0 && source.order == syntax::Order::NotAtomic {
        access
    } else {
        with_facts(access, source, flags, space)
    }
}

#[inline(never)]
fn with_facts(
    mut access: Access,
    source: syntax::Access,
    flags: u32,
    space: Option<Space>,
) -> Access {
    let order = match source.order {
        syntax::Order::NotAtomic => None,
        syntax::Order::Unordered | syntax::Order::Monotonic => Some(Order::Relaxed),
        syntax::Order::Acquire => Some(Order::Acquire),
        syntax::Order::Release => Some(Order::Release),
        syntax::Order::AcqRel => Some(Order::AcqRel),
        syntax::Order::SeqCst => Some(Order::SeqCst),
    };
    let scope = match source.scope {
        SyncScope::Thread => Scope::Lane,
        SyncScope::Wave => Scope::Wave,
        SyncScope::WorkGroup => Scope::WorkGroup,
        SyncScope::Agent => Scope::Agent,
        SyncScope::System => Scope::System,
    };
    if let Some(order) = order {
        access = access.with_order(order, scope);
    }
    let number = (flags & !flag::SCOPED) >> flag::DATA_TYPE_SHIFT;
    access = match (order, flags & flag::SCOPED) {
        (Some(_), _) => access,
        (None, 0) => access.with_data_type(rgcn_ir::DataType::from_bits(number)),
        (None, _) => {
            access.with_restriction(number / Access::RESTRICTIONS, number % Access::RESTRICTIONS)
        }
    };
    let fenced = flags & (flag::FENCE_LOCAL | flag::FENCE_GLOBAL);
    let only = |own: Space| source.one_space && space == Some(own);
    let facts = [
        (flags & flag::VOLATILE != 0, Access::VOLATILE),
        (flags & flag::NONTEMPORAL != 0, Access::NONTEMPORAL),
        (flags & flag::INVARIANT != 0, Access::INVARIANT),
        (flags & flag::NO_FINE_GRAINED != 0, Access::NO_FINE_GRAINED),
        (flags & flag::NO_REMOTE != 0, Access::NO_REMOTE),
        (
            flags & flag::IGNORE_DENORMALS != 0,
            Access::IGNORE_DENORMALS,
        ),
        (flags & flag::NOT_PRIVATE != 0, Access::NOT_PRIVATE),
        (
            only(Space::Global) || space.is_none() && fenced == flag::FENCE_GLOBAL,
            Access::SKIPS_LOCAL,
        ),
        (
            only(Space::Local) || space.is_none() && fenced == flag::FENCE_LOCAL,
            Access::SKIPS_GLOBAL,
        ),
    ];
    facts
        .into_iter()
        .filter(|fact| fact.0)
        .fold(access, |access, fact| access.with(fact.1))
}

/// The offset and the type of each access that together cover `bytes`.
fn pieces(bytes: u32) -> impl Iterator<Item = (u32, Type)> {
    let piece = move |offset: u32| {
        let size = (bytes - offset).checked_ilog2()?.min(3) as usize;
        Some((offset, [Type::I8, Type::I16, Type::I32, Type::I64][size]))
    };
    std::iter::successors(piece(0), move |&(offset, ty)| piece(offset + ty.bytes()))
}

impl Lowerer<'_> {
    pub(super) fn element_pointer(
        &mut self,
        source: TypeId,
        inst: &Inst,
        operands: &[Ref],
    ) -> Result<Parts> {
        if !self.types.is_vector(inst.ty) {
            let mut pointer = self.address_operand(operands[0])?;
            let mut walk = Walk::new(source, inst);
            for &index in &operands[1..] {
                let index = self.scalar_index(index, pointer)?;
                pointer = self.step(&mut walk, pointer, index)?;
            }
            let pointer = self.code.offset(pointer, walk.offset, walk.flags);
            return Ok(self.push(pointer));
        }
        let (parts, mark) = (self.operands(operands)?, self.mark());
        for lane in 0..self.part_count(inst.ty)? {
            let mut pointer = self.part(parts[0], lane.min(parts[0].len - 1));
            self.check_address(pointer)?;
            let mut walk = Walk::new(source, inst);
            for (&index, &parts) in operands.iter().zip(&parts).skip(1) {
                let ty = self.type_of(index);
                let lane = if self.types.is_vector(ty) { lane } else { 0 };
                let index = self.lane_of_index(parts, ty, lane, pointer);
                pointer = self.step(&mut walk, pointer, index)?;
            }
            let pointer = self.code.offset(pointer, walk.offset, walk.flags);
            self.push(pointer);
            self.check_size()?;
        }
        Ok(self.since(mark))
    }

    #[inline(always)]
    fn scalar_index(&mut self, index: Ref, pointer: Value) -> Result<Index> {
        let ty = self.type_of(index);
        Ok(match (self.literal(index), ty) {
            (Some(bits), TypeId::I32) => Index::Known(i64::from(bits as i32) as u64),
            (Some(bits), TypeId::I64) => Index::Known(bits),
            _ => {
                let parts = self.operand(index)?;
                self.lane_of_index(parts, ty, 0, pointer)
            }
        })
    }

    #[inline(always)]
    fn lane_of_index(&mut self, index: Parts, ty: TypeId, lane: u32, pointer: Value) -> Index {
        let index = if let TypeId::I32 | TypeId::I64 = ty {
            self.part(index, 0)
        } else {
            let index = self.int_lane(index, self.lane_bits(ty), lane);
            let bits = self.code.offset_type(pointer).bits();
            self.code.int_resize(&index, bits, true).low()
        };
        match self.code.known(index) {
            Some(bits) => Index::Known(self.code.ty(index).sign_extend(bits) as u64),
            None => Index::Computed(index),
        }
    }

    /// Applies one index of a `getelementptr`.
    #[inline(always)]
    fn step(&mut self, walk: &mut Walk, pointer: Value, index: Index) -> Result<Value> {
        let stride = match self.types.kind(walk.ty) {
            _ if std::mem::take(&mut walk.is_first) => self.shape(walk.ty)?.size,
            TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => {
                walk.ty = element;
                self.shape(element)?.size
            }
            TypeKind::Struct { fields, .. } => {
                let field = match index {
                    Index::Known(field) if field < fields.len.into() => field,
                    _ => bail!(
                        self.at,
                        "`getelementptr` needs a constant that names a field of `{}`",
                        self.types.name(walk.ty)
                    ),
                };
                walk.offset = walk
                    .offset
                    .wrapping_add(self.types.offsets(fields)[field as usize]);
                walk.ty = self.types.members(fields)[field as usize];
                return Ok(pointer);
            }
            _ => bail!(
                self.at,
                "`getelementptr` cannot index into `{}`",
                self.types.name(walk.ty)
            ),
        };
        Ok(match index {
            Index::Known(index) => {
                walk.offset = walk.offset.wrapping_add(index.wrapping_mul(stride));
                pointer
            }
            // The steps keep their order, because `inbounds` speaks of each partial sum.
            Index::Computed(index) => {
                let offset = std::mem::take(&mut walk.offset);
                let pointer = self.code.offset(pointer, offset, walk.flags);
                self.code.indexed(pointer, index, stride, walk.flags)
            }
        })
    }

    #[inline]
    pub(super) fn check_address(&self, pointer: Value) -> Result<()> {
        if !self.code.ty(pointer).is_ptr() {
            bail!(
                self.at,
                "a buffer descriptor (`addrspace(8)`) is not an address; cast it to `addrspace(7)`"
            );
        }
        Ok(())
    }

    /// An operand that is a scalar pointer.
    #[inline]
    pub(super) fn address_operand(&mut self, operand: Ref) -> Result<Value> {
        let pointer = self.scalar(operand)?;
        self.check_address(pointer).map(|()| pointer)
    }

    /// The pointer through which to write. Writing constant memory is undefined, but LLVM compiles
    /// it.
    pub(super) fn writable(&mut self, pointer: Value) -> Value {
        match self.code.ty(pointer).space() {
            Some(Space::Constant) => self.code.space_cast(pointer, Space::Global),
            _ => pointer,
        }
    }

    /// The private address of a new stack slot.
    pub(super) fn stack_slot(&mut self, size: u64, align: u64) -> Result<Value> {
        if size.max(align) >= rgcn_ir::MAX_SIZE.into() {
            bail!(
                self.at,
                "an `alloca` or `byval` of {size} bytes, aligned to {align}, is too large"
            );
        }
        let function = &mut *self.code.builder.function;
        let slot = function.slots.push(StackSlot {
            size: size as u32,
            align: align as u32,
        });
        Ok(function.stack_addr(slot))
    }

    pub(super) fn alloca(
        &mut self,
        ty: TypeId,
        align: Align,
        result: TypeId,
        operands: &[Ref],
    ) -> Result<Parts> {
        let count = match operands.first() {
            Some(&count) => self
                .int_operand(count)
                .map(|count| self.code.known(count.low()))?,
            None => Some(1),
        };
        let (shape, to) = (self.shape(ty)?, self.part_type(result)?);
        if !matches!(to.space(), Some(Space::Private | Space::Flat)) {
            bail!(
                self.at,
                "an `alloca` must be in the private or the flat address space"
            );
        }
        // LLVM prefers eight bytes for a structure, and a program may rely on what `alloca` gets.
        let is_structure = matches!(self.types.kind(ty), TypeKind::Struct { .. });
        let align = align.or(if is_structure {
            shape.align.max(8)
        } else {
            shape.align
        });
        let slot = match count.filter(|_| !self.buffers.flow.may_repeat(self.rank)) {
            Some(count) => self.stack_slot(shape.size.saturating_mul(count), align)?,
            None => self.dynamic_alloca(shape.size, align, operands.first().copied())?,
        };
        let pointer = self.space_cast(slot, to)?;
        Ok(self.push(pointer))
    }

    /// The terms of an instruction that accesses a value of type `ty` through `pointer`.
    #[inline(always)]
    pub(super) fn access(
        &self,
        source: syntax::Access,
        inst: &Inst,
        ty: TypeId,
        pointer: Value,
    ) -> Result<Access> {
        let mut flags = inst.flags;
        if flags & flag::SCOPED != 0 && !self.scopes_last {
            flags &= (1 << flag::DATA_TYPE_SHIFT) - 1;
        }
        let mut natural = self.shape(ty)?.align;
        if source.order != syntax::Order::NotAtomic {
            natural = self.types.bits(ty) / 8;
            if Type::int(self.types.bits(ty).min(128) as u32).is_none_or(|ty| ty == Type::I1) {
                bail!(
                    self.at,
                    "an atomic `{}` of `{}` is not supported",
                    inst.op.name(),
                    self.types.name(ty)
                );
            } else if source.align.or(natural) < natural {
                bail!(
                    self.at,
                    "an atomic `{}` must be aligned to its size",
                    inst.op.name()
                );
            }
        }
        Ok(terms(source, flags, natural, self.code.ty(pointer).space()))
    }

    pub(super) fn load_instruction(
        &mut self,
        source: syntax::Access,
        inst: &Inst,
        address: Ref,
    ) -> Result<Parts> {
        if address.is_constant()
            && let Some(parts) = self.control_constant(address, inst.ty)
        {
            return Ok(parts);
        }
        let pointer = self.address_operand(address)?;
        if inst.flags & flag::ELEMENTWISE != 0 {
            let element = self.types.lanes(inst.ty).0;
            let access = self.access(source, inst, element, pointer)?;
            return self.each_element(inst.ty, pointer, access, |lowerer, _, pointer, access| {
                lowerer.load(element, pointer, access)
            });
        }
        self.load(
            inst.ty,
            pointer,
            self.access(source, inst, inst.ty, pointer)?,
        )
    }

    pub(super) fn store_instruction(
        &mut self,
        source: syntax::Access,
        inst: &Inst,
        operands: &[Ref],
    ) -> Result<()> {
        let (pointer, parts, ty) = (
            self.address_operand(operands[0])?,
            self.operand(operands[1])?,
            self.type_of(operands[1]),
        );
        let pointer = self.writable(pointer);
        if inst.flags & flag::ELEMENTWISE != 0 {
            let element = self.types.lanes(ty).0;
            let access = self.access(source, inst, element, pointer)?;
            let store = |lowerer: &mut Self, lane, pointer, access| {
                lowerer.store(element, parts.slice(lane, 1), pointer, access)?;
                Ok(Parts::default())
            };
            return self.each_element(ty, pointer, access, store).map(drop);
        }
        self.store(ty, parts, pointer, self.access(source, inst, ty, pointer)?)
    }

    /// The pointer and terms for the piece of an access that starts `offset` bytes in.
    fn piece(&mut self, pointer: Value, access: Access, offset: u64) -> (Value, Access) {
        (
            self.further(pointer, offset),
            access.at_offset(offset as u32),
        )
    }

    /// Nothing can be added to a buffer pointer once it has an index or a scalar offset, so those
    /// are applied again.
    fn further(&mut self, pointer: Value, offset: u64) -> Value {
        let inst = self.code.builder.function[pointer];
        if offset == 0 || !matches!(inst.op, Op::BufferIndex | Op::BufferScalarOffset) {
            return self.code.offset(pointer, offset, Flags::empty());
        }
        let inner = self.further(inst.args[0], offset);
        self.code
            .builder
            .op(inst.op, inst.ty, &[inner, inst.args[1]])
    }

    /// The IR type of a value that one access can move.
    #[inline(always)]
    fn accessible(&self, ty: TypeId) -> Option<Type> {
        self.native(ty)
            .filter(|ty| ty.bits() <= Type::MAX_ACCESS_BITS)
    }

    #[inline]
    pub(super) fn load(&mut self, ty: TypeId, pointer: Value, access: Access) -> Result<Parts> {
        let Some(native) = self.accessible(ty) else {
            return self.load_pieces(ty, pointer, access);
        };
        let value = self.code.builder.load(native, pointer, access);
        Ok(self.push_lanes(value))
    }

    #[inline(never)]
    fn load_pieces(&mut self, ty: TypeId, pointer: Value, access: Access) -> Result<Parts> {
        let mark = self.mark();
        for (leaf, offset) in self.leaves(ty)? {
            if let Some(lane) = self.dense_lane(leaf).or(self.native(leaf)) {
                let (count, step) = (self.part_count(leaf)?, Type::MAX_ACCESS_BITS / lane.bits());
                for start in (0..count).step_by(step as usize) {
                    let (pointer, access) =
                        self.piece(pointer, access, offset + u64::from(start * lane.bytes()));
                    let value = self.code.builder.load(
                        lane.with_lanes(step.min(count - start)),
                        pointer,
                        access,
                    );
                    self.push_lanes(value);
                }
                continue;
            }
            let bytes = self.types.bits(leaf).div_ceil(8) as u32;
            let mut int = self.code.int_constant(8 * bytes, 0);
            for (start, ty) in pieces(bytes) {
                let (pointer, access) = self.piece(pointer, access, offset + u64::from(start));
                let value = self.code.builder.load(ty, pointer, access);
                let piece = self.code.int(value);
                self.code.deposit(&mut int, 8 * start, &piece);
            }
            if leaf == TypeId::I1 {
                let bit = self.code.resize(int.low(), Type::I1, false);
                self.push(bit);
            } else {
                self.push_from_bits(&int, leaf)?;
            }
        }
        Ok(self.since(mark))
    }

    pub(super) fn store(
        &mut self,
        ty: TypeId,
        parts: Parts,
        pointer: Value,
        access: Access,
    ) -> Result<()> {
        if self.accessible(ty).is_some() {
            let value = self.gather(parts);
            self.code.builder.store(pointer, value, access);
            return Ok(());
        }
        let mut first = 0;
        for (leaf, offset) in self.leaves(ty)? {
            let parts = parts.slice(first, self.part_count(leaf)?);
            first += parts.len;
            if let Some(lane) = self.dense_lane(leaf).or(self.native(leaf)) {
                let step = Type::MAX_ACCESS_BITS / lane.bits();
                for start in (0..parts.len).step_by(step as usize) {
                    let value = self.gather(parts.slice(start, step.min(parts.len - start)));
                    let (pointer, access) =
                        self.piece(pointer, access, offset + u64::from(start * lane.bytes()));
                    self.code.builder.store(pointer, value, access);
                }
                continue;
            }
            let int = if leaf == TypeId::I1 {
                self.bit_as_byte(parts)
            } else {
                self.bits_of(parts, leaf)
            };
            let int = self
                .code
                .int_resize(&int, int.bits.next_multiple_of(8), false);
            for (start, ty) in pieces(int.bits / 8) {
                let value = self.code.field(&int, 8 * start, ty.bits()).low();
                let (pointer, access) = self.piece(pointer, access, offset + u64::from(start));
                self.code.builder.store(pointer, value, access);
            }
        }
        Ok(())
    }

    fn bit_as_byte(&mut self, parts: Parts) -> Int {
        let bit = self.part(parts, 0);
        let byte = self.code.resize(bit, Type::I8, false);
        self.code.int(byte)
    }

    /// An operand of an atomic operation as one IR value: a float as it is if `keep_float`, else an
    /// integer.
    pub(super) fn atomic_operand(&mut self, operand: Ref, keep_float: bool) -> Result<Value> {
        let (ty, parts) = (self.type_of(operand), self.operand(operand)?);
        Ok(self.atomic_value(parts, ty, keep_float))
    }

    fn atomic_value(&mut self, parts: Parts, ty: TypeId, keep_float: bool) -> Value {
        if keep_float {
            self.gather(parts)
        } else {
            self.bits_of(parts, ty).low()
        }
    }

    /// Emits an `atomic` or a `cmpswap`, and pushes the old value as a `ty`.
    pub(super) fn atomic(
        &mut self,
        op: Op,
        ty: TypeId,
        operands: &[Value],
        access: Access,
    ) -> Result<(Value, Parts)> {
        let old = self
            .code
            .builder
            .op_with_imm(op, self.code.ty(operands[1]), operands, access.0);
        if self.native(ty) == Some(self.code.ty(old)) {
            return Ok((old, self.push_lanes(old)));
        }
        let int = self.code.int(old);
        Ok((old, self.push_from_bits(&int, ty)?))
    }

    pub(super) fn read_modify_write(
        &mut self,
        op: RmwOp,
        source: syntax::Access,
        inst: &Inst,
        operands: &[Ref],
    ) -> Result<Parts> {
        let pointer = self.address_operand(operands[0])?;
        let ((element, lanes), bytes) = (self.types.lanes(inst.ty), self.types.bits(inst.ty) / 8);
        // One instruction takes a pair of 16-bit floats, which is atomic in each lane too.
        let is_pair = op.is_float() && bytes == 4 && source.align.or(bytes) >= bytes;
        let splits = inst.flags & flag::ELEMENTWISE != 0 && !is_pair;
        let ty = if splits { element } else { inst.ty };
        let access = self
            .access(source, inst, ty, pointer)?
            .with_atomic_op(op.ir());
        let (pointer, parts) = (self.writable(pointer), self.operand(operands[1])?);
        let update = |lowerer: &mut Self, parts, pointer, access| {
            let value = lowerer.atomic_value(parts, ty, op.is_float());
            Ok(lowerer.atomic(Op::Atomic, ty, &[pointer, value], access)?.1)
        };
        if splits {
            self.each_element(
                inst.ty,
                pointer,
                access,
                |lowerer, lane, pointer, access| {
                    update(lowerer, parts.slice(lane, 1), pointer, access)
                },
            )
        } else if op.is_float() && lanes > 2 {
            self.swap_in_loop(ty, pointer, parts, access)
        } else if op.is_float() || op == RmwOp::Xchg || lanes == 1 {
            update(self, parts, pointer, access)
        } else {
            bail!(
                self.at,
                "`atomicrmw {}` of `{}` must be `elementwise`",
                op.name(),
                self.types.name(ty)
            );
        }
    }

    pub(super) fn compare_exchange(
        &mut self,
        source: syntax::Access,
        inst: &Inst,
        operands: &[Ref],
    ) -> Result<Parts> {
        let (pointer, ty) = (
            self.address_operand(operands[0])?,
            self.type_of(operands[1]),
        );
        let access = self.access(source, inst, ty, pointer)?;
        let (expected, new) = (
            self.atomic_operand(operands[1], false)?,
            self.atomic_operand(operands[2], false)?,
        );
        let (pointer, mark) = (self.writable(pointer), self.mark());
        let (old, _) = self.atomic(Op::CompareSwap, ty, &[pointer, expected, new], access)?;
        let swapped = self.code.icmp(IntCond::Eq, old, expected);
        self.push(swapped);
        Ok(self.since(mark))
    }

    pub(super) fn fence(&mut self, source: syntax::Access, flags: u32) -> Parts {
        self.code
            .builder
            .op_with_imm(Op::Fence, Type::VOID, &[], terms(source, flags, 1, None).0);
        Parts::default()
    }
}

/// An index of a `getelementptr`, which is signed.
#[derive(Clone, Copy)]
enum Index {
    Known(u64),
    Computed(Value),
}

/// The state of a `getelementptr` between two indices.
struct Walk {
    ty: TypeId,
    is_first: bool,
    /// Constant bytes that are still to be added.
    offset: u64,
    flags: Flags,
}

impl Walk {
    fn new(source: TypeId, inst: &Inst) -> Self {
        Self {
            ty: source,
            is_first: true,
            offset: 0,
            flags: element_flags(inst),
        }
    }
}

/// The flags of the arithmetic of a `getelementptr`.
#[inline]
fn element_flags(inst: &Inst) -> Flags {
    let mut flags = Flags::empty();
    flags.set(Flags::NSW, inst.flags & flag::IN_BOUNDS != 0);
    flags.set(Flags::NUW, inst.flags & flag::NUW != 0);
    flags
}
