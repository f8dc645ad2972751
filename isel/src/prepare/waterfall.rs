//! Puts a loop around each buffer access whose descriptor or scalar offset differs between lanes.
//!
//! The hardware reads both from SGPRs. Each round takes those of the first active lane, and serves
//! all lanes that have the same.

use rgcn_ir::{Block, Builder, Cfg, Function, Inst, IntCond, Op, Space, Type, Value};

use super::split_block;
use crate::analysis::Uniformity;

/// An address, taken apart.
struct BufferAddress {
    pointer: Value,
    scalar_offset: Option<Value>,
    index: Option<Value>,
}

impl BufferAddress {
    fn of(function: &Function, access: Value) -> Option<BufferAddress> {
        let is_access = function[access].op.is_access();
        let mut pointer = is_access.then(|| function.operands(access)[0])?;
        if function.ty(pointer).space() != Some(Space::Buffer) {
            return None;
        }
        let [index, scalar_offset] = [Op::BufferIndex, Op::BufferScalarOffset].map(|op| {
            let inst = Some(function[pointer]).filter(|inst| inst.op == op)?;
            pointer = inst.args[0];
            Some(inst.args[1])
        });
        Some(BufferAddress {
            pointer,
            scalar_offset,
            index,
        })
    }

    fn needs_loop(&self, function: &Function, uniformity: &Uniformity) -> bool {
        let mut root = &function[self.pointer];
        while root.op == Op::PtrAdd {
            root = &function[root.args[0]];
        }
        root.op != Op::BufferPtr
            || self
                .scalar_offset
                .into_iter()
                .chain([root.args[0]])
                .any(|value| uniformity.is_divergent(value))
    }
}

/// Says whether it added any loop, which leaves `cfg` and `uniformity` out of date.
pub(super) fn add_loops(function: &mut Function, cfg: &Cfg, uniformity: &Uniformity) -> bool {
    let mut accesses = Vec::new();
    for &block in cfg.order() {
        for (position, &value) in function.insts(block).iter().enumerate() {
            if let Some(address) = BufferAddress::of(function, value)
                && address.needs_loop(function, uniformity)
            {
                accesses.push((block, position, address));
            }
        }
    }
    // Last first, so that splitting a block leaves the earlier positions as they are.
    for (block, position, address) in accesses.iter().rev() {
        add_loop(function, *block, *position, address);
    }
    !accesses.is_empty()
}

fn add_loop(function: &mut Function, block: Block, position: usize, address: &BufferAddress) {
    let inst = function[function.insts(block)[position]];
    let wanted = |builder: &mut Builder<'_>| {
        let descriptor = builder.cast(Op::BufferDescriptor, Type::DESCRIPTOR, address.pointer);
        let offset = builder.cast(Op::BufferOffset, Type::I32, address.pointer);
        let mut wanted: Vec<Value> = (0..4)
            .map(|lane| builder.extract(descriptor, lane))
            .collect();
        wanted.extend(address.scalar_offset);
        (wanted, offset)
    };
    serve_in_turns(
        function,
        block,
        position,
        wanted,
        |builder, first, offset| {
            let pointer_type = Type::ptr(Space::Buffer);
            let descriptor = builder.op(Op::Build, Type::DESCRIPTOR, &first[..4]);
            let mut pointer = builder.op(Op::BufferPtr, pointer_type, &[descriptor, offset]);
            for (op, operand) in [
                (Op::BufferScalarOffset, first.get(4).copied()),
                (Op::BufferIndex, address.index),
            ] {
                pointer = operand.map_or(pointer, |operand| {
                    builder.op(op, pointer_type, &[pointer, operand])
                });
            }
            let result = builder.push(inst);
            builder.function.operands_mut(result)[0] = pointer;
            result
        },
    );
}

/// Replaces the access at a position with a loop. `wanted` gives the dwords that must be uniform,
/// and whatever else it has computed ahead of the loop. `serve` makes the access from the first
/// active lane's.
pub(super) fn serve_in_turns<T>(
    function: &mut Function,
    block: Block,
    position: usize,
    wanted: impl FnOnce(&mut Builder<'_>) -> (Vec<Value>, T),
    serve: impl FnOnce(&mut Builder<'_>, &[Value], T) -> Value,
) {
    let (access, rest) = split_block(function, block, position);
    let (ty, [header, body, latch]) = (function.ty(access), [(); 3].map(|()| function.add_block()));

    let mut builder = Builder {
        position: function.position_of(access),
        function,
        block,
    };
    let (wanted, computed) = wanted(&mut builder);
    builder.jump(header, &[]);

    builder.block = header;
    let first: Vec<Value> = wanted
        .iter()
        .map(|&dword| builder.unary(Op::ReadFirstLane, dword))
        .collect();
    let mut is_served = builder.icmp(IntCond::Eq, wanted[0], first[0]);
    for (&own, &first) in wanted.iter().zip(&first).skip(1) {
        let is_same = builder.icmp(IntCond::Eq, own, first);
        is_served = builder.binary(Op::And, is_served, is_same);
    }
    let has_result = ty != Type::VOID;
    let nothing = has_result.then(|| builder.function.undef(ty));
    builder.branch(is_served, (body, &[]), (latch, nothing.as_slice()));

    builder.block = body;
    let result = serve(&mut builder, &first, computed);
    builder.jump(latch, has_result.then_some(result).as_slice());

    builder.block = latch;
    if has_result {
        let merged = builder.function.add_param(latch, ty);
        builder
            .function
            .replace(access, Inst::new(Op::Opaque, ty, &[merged]));
        builder.function.place(latch, access);
    }
    builder.branch(is_served, (rest, &[]), (header, &[]));
}
