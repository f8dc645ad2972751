//! Dynamic `alloca`.
//!
//! Each lane keeps the top of its own stack in a slot, so lanes may allocate and free at different
//! times. The wave's stack pointer only ever rises to cover them, and falls when the function
//! returns.

use rgcn_ir::{Access, Builder, Flags, Inst, IntCond, Op, StackSlot, Type, Value};

use super::signature::STACK_ALIGN;
use super::{PRIVATE, alias};

/// Adds the slot, and gives its address.
pub(super) fn start(builder: &mut Builder<'_>) -> Value {
    let slot = builder.function.slots.push(StackSlot { size: 4, align: 4 });
    let (top, bottom) = (
        builder.function.stack_addr(slot),
        builder.op(Op::StackTop, PRIVATE, &[]),
    );
    builder.store(top, bottom, Access::aligned(4));
    top
}

/// Appends what `value` does. `top` is absent in a function that allocates nothing.
pub(super) fn lower(builder: &mut Builder<'_>, value: Value, top: Option<Value>) {
    let Inst {
        op,
        args: [operand, ..],
        ..
    } = builder.function[value];
    let result = match (op, top) {
        (Op::StackRestore, None) => return,
        (Op::StackRestore, Some(top)) => return builder.store(top, operand, Access::aligned(4)),
        (_, None) => builder.function.undef(PRIVATE),
        (Op::StackSave, Some(top)) => builder.load(PRIVATE, top, Access::aligned(4)),
        (_, Some(top)) => allocate(builder, top, operand),
    };
    builder.function.replace(value, alias(PRIVATE, result));
    builder.function.place(builder.block, value);
}

fn allocate(builder: &mut Builder<'_>, top: Value, bytes: Value) -> Value {
    let start = builder.load(PRIVATE, top, Access::aligned(4));
    let padded = builder.binary_const(Op::Add, bytes, (STACK_ALIGN - 1).into());
    let rounded = builder.binary_const(Op::And, padded, (!(STACK_ALIGN - 1)).into());
    let end = builder.binary_with(Op::PtrAdd, Flags::NSW, start, rounded);
    builder.store(top, end, Access::aligned(4));

    let [test, raise, done] = [(); 3].map(|()| builder.function.add_block());
    builder.jump(test, &[]);
    builder.block = test;
    let covered = builder.op(Op::StackTop, PRIVATE, &[]);
    let is_beyond = builder.icmp(IntCond::Ugt, end, covered);
    builder.branch(is_beyond, (raise, &[]), (done, &[]));
    builder.block = raise;
    let first = builder.unary(Op::ReadFirstLane, end);
    builder.op(Op::SetStackTop, Type::VOID, &[first]);
    builder.jump(test, &[]);
    builder.block = done;
    start
}
