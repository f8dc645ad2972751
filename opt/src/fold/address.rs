//! Rules for pointers. Addresses become `(base + index) + constant`, and casts to flat move toward
//! their users, where they meet the accesses that no longer need them.

use rgcn_ir::{Flags, Inst, Op, Space, Type, Value};
use smallvec::SmallVec;

use super::Folder;

/// How many operations deep an index is searched for constant terms.
const MAX_OFFSET_DEPTH: u32 = 6;
/// How many additions an access looks through for the space of its address.
const MAX_POINTER_CHAIN: usize = 8;

/// How an index relates to the offset that it is part of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Widening {
    /// It is as wide, so that sums may wrap.
    None,
    Signed,
    Unsigned,
}

impl Widening {
    /// Whether the operation on widened operands gives the widened result.
    pub(crate) fn commutes_with(self, inst: Inst) -> bool {
        match self {
            Widening::None => true,
            Widening::Signed => inst.flags.contains(Flags::NSW),
            Widening::Unsigned => inst.flags.contains(Flags::NUW),
        }
    }

    /// Whether the instruction, widened, is the sum of its widened operands.
    pub(crate) fn splits(self, inst: Inst) -> bool {
        inst.op == Op::Add && self.commutes_with(inst)
            || inst.op == Op::Or && inst.flags.contains(Flags::DISJOINT)
    }

    /// How the operand of an extension is widened, if both steps can be made as one.
    pub(crate) fn through(self, inst: Inst) -> Option<Widening> {
        match inst.op {
            Op::SExt if self != Widening::Unsigned => Some(Widening::Signed),
            Op::ZExt => Some(Widening::Unsigned),
            _ => None,
        }
    }
}

impl Folder<'_> {
    /// The pointer that a flat pointer was cast from.
    pub(crate) fn narrower_pointer(&self, pointer: Value) -> Option<Value> {
        self.operand_of(Op::SpaceCast, pointer)
            .filter(|_| self.ty(pointer) == Type::ptr(Space::Flat))
    }

    /// The pointer that this one is a constant away from, in whatever space, that constant, and
    /// whether both lie in one object.
    pub(crate) fn displacement(&self, pointer: Value) -> (Value, i64, bool) {
        let (mut base, mut offset, mut is_in_bounds) = (pointer, 0i64, true);
        for _ in 0..MAX_POINTER_CHAIN {
            if let Some(narrow) = self.narrower_pointer(base) {
                base = narrow;
            } else if let Some((inner, bits)) = self.with_constant(Op::PtrAdd, base) {
                offset = offset.wrapping_add(self.ty(base).as_int().sign_extend(bits));
                is_in_bounds &= self.inst(base).flags.contains(Flags::NSW);
                base = inner;
            } else {
                break;
            }
        }
        (base, offset, is_in_bounds)
    }

    /// The constant `a - b`, for two pointers into one object.
    pub(super) fn distance(&self, a: Value, b: Value) -> Option<i64> {
        match (self.displacement(a), self.displacement(b)) {
            ((base, a, true), (other, b, true)) if base == other => a.checked_sub(b),
            _ => None,
        }
    }

    pub(super) fn fold_ptr_add(&mut self, inst: Inst) -> Option<Value> {
        let [pointer, offset, _] = inst.args;
        let constant = self.bits(offset);
        if constant == Some(0) {
            return Some(pointer);
        }
        let inner = self.inst(pointer);
        if inner.op == Op::BufferPtr && constant.is_none() {
            let sum = self.binary(Op::Add, inner.args[1], offset);
            return Some(self.op(Op::BufferPtr, inst.ty, &[inner.args[0], sum]));
        }
        // These stay outermost when an access is split.
        if matches!(inner.op, Op::BufferScalarOffset | Op::BufferIndex) {
            let moved = self.op(Op::PtrAdd, inst.ty, &[inner.args[0], offset]);
            return Some(self.op(inner.op, inst.ty, &[moved, inner.args[1]]));
        }
        if let Some(narrow) = self.narrower_pointer(pointer) {
            // Outside its object, a 32-bit address would wrap where the flat one leaves the
            // aperture.
            return (inst.flags.contains(Flags::NSW) || self.ty(narrow).bits() == 64).then(|| {
                let sum = self.add_narrowed(inst.flags, narrow, offset);
                self.cast_to_space(Space::Flat, sum)
            });
        }
        let ty = self.ty(offset);
        let (base, first, mut flags) = match self.with_constant(Op::PtrAdd, pointer) {
            Some((base, first)) => (base, first, inst.flags & inner.flags),
            None if constant.is_some() => return None,
            None => (pointer, 0, inst.flags),
        };
        let (indexed, total) = if let Some(second) = constant {
            (base, first.wrapping_add(second))
        } else {
            let (index, second) = self
                .split_offset(ty, offset, Widening::None, 0)
                .unwrap_or((offset, 0));
            if first == 0 && index == offset {
                return (self.factor_scale(pointer, offset))
                    .or_else(|| self.regroup_index(pointer, offset));
            }
            let total = first.wrapping_add(second);
            // The new intermediate pointer lies between the old ones only if both steps go upward,
            // and do not wrap around to an offset that an object could have.
            if !self.is_non_negative(index) || total & ty.lane_mask() > ty.lane_mask() >> 2 {
                flags = Flags::empty();
            }
            (self.binary_with(Op::PtrAdd, flags, base, index), total)
        };
        let total = self.constant(ty, total);
        Some(self.binary_with(Op::PtrAdd, flags, indexed, total))
    }

    /// `p + a * size + b * size` as `p + (a + b) * size`, since a wide product takes several
    /// instructions. Each term stays in the loop and in the unit where it was.
    fn factor_scale(&mut self, pointer: Value, offset: Value) -> Option<Value> {
        let (second, size) = self
            .with_constant(Op::Mul, offset)
            .filter(|_| self.ty(offset) == Type::I64)?;
        let inner = Some(self.inst(pointer)).filter(|inner| inner.op == Op::PtrAdd)?;
        let (first, _) = self
            .with_constant(Op::Mul, inner.args[1])
            .filter(|term| term.1 == size)?;
        let class = |value| (self.known(value).loop_depth, self.known(value).is_uniform);
        let is_wide = |term| !matches!(self.inst(term).op, Op::SExt | Op::ZExt);
        (class(first) == class(second) && is_wide(first) && is_wide(second)).then(|| {
            let sum = self.binary(Op::Add, first, second);
            let offset = self.binary_const(Op::Mul, sum, size);
            self.binary(Op::PtrAdd, inner.args[0], offset)
        })
    }

    fn add_narrowed(&mut self, flags: Flags, pointer: Value, offset: Value) -> Value {
        let offset = self.cast(Op::Trunc, self.ty(pointer).as_int(), offset);
        self.binary_with(Op::PtrAdd, flags, pointer, offset)
    }

    /// Writes `value`, widened to `ty`, as a variable of that type plus a constant, if it has a
    /// constant term.
    pub(super) fn split_offset(
        &mut self,
        ty: Type,
        value: Value,
        widening: Widening,
        depth: u32,
    ) -> Option<(Value, u64)> {
        if depth == MAX_OFFSET_DEPTH || !self.known(value).has_offset {
            return None;
        }
        let inst = self.inst(value);
        let [a, b, _] = inst.args;
        let widened_bits = |bits: u64| match widening {
            Widening::Signed => inst.ty.sign_extend(bits) as u64,
            _ => bits,
        };
        match inst.op {
            Op::SExt | Op::ZExt => self.split_offset(ty, a, widening.through(inst)?, depth + 1),
            Op::Add | Op::Or if widening.splits(inst) => {
                let left = self.split_offset(ty, a, widening, depth + 1);
                if let Some(bits) = self.bits(b) {
                    let (a, inner) = left.unwrap_or_else(|| (self.widened(ty, a, widening), 0));
                    return Some((a, inner.wrapping_add(widened_bits(bits))));
                }
                let right = self.split_offset(ty, b, widening, depth + 1);
                left.or(right)?;
                let (a, first) = left.unwrap_or_else(|| (self.widened(ty, a, widening), 0));
                let (b, second) = right.unwrap_or_else(|| (self.widened(ty, b, widening), 0));
                Some((self.binary(Op::Add, a, b), first.wrapping_add(second)))
            }
            // A swizzle flips some bits, and sets others that only choose a part of the tile.
            Op::Xor => {
                let (bits, possible) = (self.bits(b)?, self.known(a).possible_bits());
                let flipped = self.binary_const(Op::Xor, a, bits & possible);
                Some((
                    self.widened(ty, flipped, widening),
                    widened_bits(bits & !possible),
                ))
            }
            Op::Shl | Op::Mul if widening.commutes_with(inst) => {
                let bits = self.bits(b)?;
                let factor = if inst.op == Op::Shl {
                    1u64.checked_shl(bits as u32)?
                } else {
                    widened_bits(bits)
                };
                let (a, constant) = self.split_offset(ty, a, widening, depth + 1)?;
                let operand = if inst.op == Op::Shl { bits } else { factor };
                Some((
                    self.binary_const(inst.op, a, operand),
                    constant.wrapping_mul(factor),
                ))
            }
            _ => None,
        }
    }

    pub(crate) fn widened(&mut self, ty: Type, value: Value, widening: Widening) -> Value {
        self.cast(
            if widening == Widening::Signed {
                Op::SExt
            } else {
                Op::ZExt
            },
            ty,
            value,
        )
    }

    pub(super) fn fold_space_cast(&mut self, inst: &mut Inst) -> Option<Value> {
        let pointer = inst.args[0];
        if self.is_object_address(pointer) {
            inst.flags |= Flags::NON_ZERO;
        }
        let narrow = self.narrower_pointer(pointer)?;
        let from = self.ty(narrow);
        (from == inst.ty || from.bits() + inst.ty.bits() == 128)
            .then(|| self.cast(Op::SpaceCast, inst.ty, narrow))
    }

    /// Whether the pointer is plainly into a variable or a stack slot, and so not null.
    pub(super) fn is_object_address(&self, mut pointer: Value) -> bool {
        for _ in 0..MAX_POINTER_CHAIN {
            match self.inst(pointer) {
                Inst {
                    op: Op::GlobalAddr | Op::StackAddr,
                    ..
                } => return true,
                Inst {
                    op: Op::PtrAdd,
                    flags,
                    args,
                    ..
                } if flags.contains(Flags::NSW) => pointer = args[0],
                _ => break,
            }
        }
        false
    }

    pub(super) fn fold_space_test(&mut self, inst: Inst) -> Option<Value> {
        let narrow = self.narrower_pointer(inst.args[0])?;
        let space = if inst.op == Op::IsLocal {
            Space::Local
        } else {
            Space::Private
        };
        Some(match self.ty(narrow) == Type::ptr(space) {
            true if self.is_object_address(narrow) => self.constant(Type::I1, 1),
            true => self.icmp_const(rgcn_ir::IntCond::Ne, narrow, space.null()),
            false => self.constant(Type::I1, 0),
        })
    }

    pub(super) fn fold_flat_select(&mut self, cond: Value, a: Value, b: Value) -> Option<Value> {
        let narrow =
            [a, b].map(|pointer| self.narrower_pointer(pointer).map(|narrow| self.ty(narrow)));
        let ty = match narrow {
            [Some(first), Some(second)] if first == second => first,
            [Some(first), Some(second)] if first.bits() + second.bits() == 128 => {
                Type::ptr(Space::Global)
            }
            [Some(ty), None] if self.bits(b) == Some(0) => ty,
            [None, Some(ty)] if self.bits(a) == Some(0) => ty,
            _ => return None,
        };
        let [a, b] = [a, b].map(|pointer| self.cast(Op::SpaceCast, ty, pointer));
        let chosen = self.select(cond, a, b);
        Some(self.cast_to_space(Space::Flat, chosen))
    }

    /// The address of an access, in the narrowest space that it is known to be in.
    pub(crate) fn narrowest_address(&mut self, address: Value) -> Value {
        if self.ty(address) != Type::ptr(Space::Flat) {
            return address;
        }
        let mut offsets = SmallVec::<[Value; MAX_POINTER_CHAIN]>::new();
        let mut base = address;
        while self.inst(base).op == Op::PtrAdd && offsets.len() < MAX_POINTER_CHAIN {
            offsets.push(self.inst(base).args[1]);
            base = self.inst(base).args[0];
        }
        self.narrower_pointer(base).map_or(address, |narrow| {
            offsets.iter().rev().fold(narrow, |sum, &offset| {
                self.add_narrowed(Flags::empty(), sum, offset)
            })
        })
    }

    /// The same for a write. Constant memory cannot be written, but a path that never runs may try.
    pub(crate) fn written_address(&mut self, address: Value) -> Value {
        let narrow = self.narrowest_address(address);
        if self.ty(narrow) == Type::ptr(Space::Constant) {
            self.cast_to_space(Space::Global, narrow)
        } else {
            narrow
        }
    }

    pub(super) fn fold_access(&mut self, inst: &mut Inst) -> Option<Value> {
        inst.args[0] = if inst.op == Op::Load {
            self.narrowest_address(inst.args[0])
        } else {
            self.written_address(inst.args[0])
        };
        let (access, alignment) = (inst.access(), self.known(inst.args[0]).alignment());
        if alignment > access.align() {
            *inst = inst.with_imm(access.with_align(alignment).0);
        }
        let stores_nothing =
            inst.op == Op::Store && access.is_plain() && self.is_undef(inst.args[1]);
        stores_nothing.then(|| self.undef(Type::VOID))
    }
}
