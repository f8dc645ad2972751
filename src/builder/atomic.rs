//! Atomic operations, fences and barriers.

use super::{Access, AtomicOp, KernelBuilder, Order, Scope, Type, Value};
use rgcn_frontend::syntax::{Op, flag};

/// Atomic operations, fences and barriers.
impl KernelBuilder<'_> {
    /// Combines the value at `pointer` with `value` atomically, and gives the old value. A vector
    /// of up to 8 bytes is updated as a whole if it is swapped or has floats, and any other lane by
    /// lane.
    #[track_caller]
    pub fn atomic(
        &mut self,
        op: AtomicOp,
        pointer: Value,
        value: Value,
        order: Order,
        scope: Scope,
    ) -> Value {
        let access = Access::aligned(atomic_unit(op, value.ty()).bytes()).atomic(order, scope);
        self.atomic_with(op, pointer, value, access)
    }

    /// The same on the given terms, which must be [atomic](Access::atomic). Facts such as
    /// [`coarse_grained`](Access::coarse_grained) let more operations be one instruction.
    #[track_caller]
    pub fn atomic_with(
        &mut self,
        op: AtomicOp,
        pointer: Value,
        value: Value,
        access: Access,
    ) -> Value {
        let (ty, unit) = (value.ty(), atomic_unit(op, value.ty()));
        self.check_update(pointer, unit, access);
        let flags = access.flags | if unit == ty { 0 } else { flag::ELEMENTWISE };
        self.emit(
            Op::AtomicRmw(op.front(), access.front()),
            flags,
            ty,
            &[pointer, value],
        )
    }

    /// Stores `new` if the value at `pointer` has the bits of `expected`, atomically, and gives the
    /// old value.
    #[track_caller]
    pub fn compare_swap(
        &mut self,
        pointer: Value,
        expected: Value,
        new: Value,
        order: Order,
        scope: Scope,
    ) -> Value {
        let access = Access::aligned(new.ty().bytes()).atomic(order, scope);
        self.compare_swap_with(pointer, expected, new, access)
    }

    /// The same on the given terms, which must be [atomic](Access::atomic).
    #[track_caller]
    pub fn compare_swap_with(
        &mut self,
        pointer: Value,
        expected: Value,
        new: Value,
        access: Access,
    ) -> Value {
        let ty = self.one_type(&[expected, new], |_| true, "this takes values of one type");
        self.check_update(pointer, ty, access);
        let word = rgcn_ir::Type::int(ty.as_plain().bits()).map_or(Type::I32, Type::plain);
        let operands = [
            pointer,
            self.bitcast(word, expected),
            self.bitcast(word, new),
        ];
        let outcome = self.structure(&[word, Type::I1]);
        let outcome = self.emit(
            Op::CmpXchg(access.front()),
            access.flags,
            outcome,
            &operands,
        );
        let old = self.member(outcome, 0);
        self.bitcast(ty, old)
    }

    /// Orders the accesses before and after it.
    #[track_caller]
    pub fn fence(&mut self, order: Order, scope: Scope) {
        self.require(order != Order::Relaxed, "a fence cannot be relaxed");
        let access = Access::aligned(1).atomic(order, scope);
        self.emit(Op::Fence(access.front()), 0, Type::VOID, &[]);
    }

    /// Waits for the whole work-group, and makes each work-item's earlier stores visible to the
    /// others. All work-items must reach it.
    #[track_caller]
    pub fn barrier(&mut self) {
        self.fenced(rgcn_ir::Op::Barrier, Scope::WorkGroup);
    }

    /// The same among the lanes of a wave.
    #[track_caller]
    pub fn wave_barrier(&mut self) {
        self.fenced(rgcn_ir::Op::WaveBarrier, Scope::Wave);
    }

    #[track_caller]
    fn fenced(&mut self, barrier: rgcn_ir::Op, scope: Scope) {
        self.fence(Order::Release, scope);
        self.direct(barrier, Type::VOID, &[]);
        self.fence(Order::Acquire, scope);
    }

    #[track_caller]
    fn check_update(&mut self, pointer: Value, ty: Type, access: Access) {
        self.require_writable(pointer);
        self.require(access.order.is_some(), "the access must be atomic");
        self.check_access(ty, access);
    }
}

/// The part of a value that is updated at once.
fn atomic_unit(op: AtomicOp, ty: Type) -> Type {
    let is_whole = (op == AtomicOp::Swap || ty.is_float()) && matches!(ty.bytes(), 1 | 2 | 4 | 8);
    if is_whole || ty.lanes() == 1 {
        ty
    } else {
        ty.lane()
    }
}
