//! Lets one lane do an atomic for the whole wave, where all lanes give it the same address and
//! operand.
//!
//! The memory would otherwise serve the lanes one after another. The others work out what they
//! would have read, had the lanes gone in order. A divergent operand is left alone: reducing it
//! takes several instructions for each lane.

use rgcn_gpus::Target;
use rgcn_ir::{
    Access, AtomicOp, Block, Builder, Cfg, Function, Inst, IntCond, Op, Space, Type, Value,
};

use super::split_block;
use crate::analysis::{Analysis, Uniformity};

/// The operation that gives the old value of a later lane from that of the first.
fn combination(op: AtomicOp) -> Option<Op> {
    Some(match op {
        AtomicOp::Add => Op::Add,
        AtomicOp::Sub => Op::Sub,
        AtomicOp::And => Op::And,
        AtomicOp::Or => Op::Or,
        AtomicOp::SMin => Op::SMin,
        AtomicOp::SMax => Op::SMax,
        AtomicOp::UMin => Op::UMin,
        AtomicOp::UMax => Op::UMax,
        _ => return None,
    })
}

fn suits(function: &Function, uniformity: &Uniformity, inst: &Inst) -> Option<Op> {
    let op = (inst.op == Op::Atomic).then(|| combination(inst.access().atomic_op()))??;
    let has_type = inst.ty == Type::I32 || inst.ty == Type::I64 && matches!(op, Op::Add | Op::Sub);
    let is_shared = matches!(
        function.ty(inst.args[0]).space(),
        Some(Space::Global | Space::Local)
    );
    let is_uniform = inst.args[..2]
        .iter()
        .all(|&operand| !uniformity.is_divergent(operand));
    (has_type && is_shared && is_uniform && !inst.access().has(Access::VOLATILE)).then_some(op)
}

/// Whether the block runs only for the work-item or the lane with a certain number: one is elected
/// already.
fn is_for_one_item(function: &Function, cfg: &Cfg, block: Block) -> bool {
    let &[edge] = cfg.predecessors(block) else {
        return false;
    };
    let rgcn_ir::Terminator::Branch { cond, .. } = *function.terminator(edge.from) else {
        return false;
    };
    let test = function[cond];
    test.op == Op::ICmp
        && test.int_cond() == [IntCond::Eq, IntCond::Ne][edge.index as usize]
        && matches!(
            function[test.args[0]].op,
            Op::WorkItemId | Op::MaskCountLo | Op::MaskCountHi
        )
}

/// Says whether it changed anything, which leaves `cfg` and the analyses out of date.
pub(super) fn elect_lanes(
    function: &mut Function,
    cfg: &Cfg,
    analysis: &Analysis,
    target: Target,
) -> bool {
    let Analysis {
        uniformity, usage, ..
    } = analysis;
    let mut atomics = Vec::new();
    for &block in cfg
        .order()
        .iter()
        .filter(|&&block| !is_for_one_item(function, cfg, block))
    {
        for (position, &value) in function.insts(block).iter().enumerate() {
            atomics.extend(
                suits(function, uniformity, &function[value]).map(|op| (block, position, op)),
            );
        }
    }
    // Last first, so that splitting a block leaves the earlier positions as they are.
    for &(block, position, op) in atomics.iter().rev() {
        let is_used = usage.of(function.insts(block)[position]).count > 0;
        elect(function, (block, position), op, is_used, target);
    }
    !atomics.is_empty()
}

fn elect(
    function: &mut Function,
    (block, position): (Block, usize),
    op: Op,
    is_used: bool,
    target: Target,
) {
    let (atomic, rest) = split_block(function, block, position);
    let (inst, [alone, join]) = (function[atomic], [(); 2].map(|()| function.add_block()));
    let (ty, operand) = (inst.ty, inst.args[1]);
    let mut builder = Builder {
        position: function.position_of(atomic),
        function,
        block,
    };
    let (everyone, zero) = (
        builder.constant(Type::I1, 1),
        builder.constant(Type::I32, 0),
    );
    let mask = builder.op(Op::Ballot, Type::I32, &[everyone]);
    let mut rank = builder.binary(Op::MaskCountLo, mask, zero);
    let mut count = builder.unary(Op::Ctpop, mask);
    if target.is_wave64() {
        let whole = builder.op(Op::Ballot, Type::I64, &[everyone]);
        let halves = builder.cast(Op::Bitcast, Type::I32.with_lanes(2), whole);
        let high = builder.extract(halves, 1);
        let above = builder.unary(Op::Ctpop, high);
        (rank, count) = (
            builder.binary(Op::MaskCountHi, high, rank),
            builder.binary(Op::Add, count, above),
        );
    }
    let is_first = builder.icmp(IntCond::Eq, rank, zero);
    let nothing = is_used.then(|| builder.function.undef(ty));
    builder.branch(is_first, (alone, &[]), (join, nothing.as_slice()));

    let accumulates = matches!(op, Op::Add | Op::Sub);
    let times = |builder: &mut Builder<'_>, count: Value| {
        let count = if ty == Type::I64 {
            builder.cast(Op::ZExt, ty, count)
        } else {
            count
        };
        let is_one = builder.function.constant_bits(operand) == Some(1);
        if is_one {
            count
        } else {
            builder.binary(Op::Mul, count, operand)
        }
    };
    builder.block = alone;
    let total = if accumulates {
        times(&mut builder, count)
    } else {
        operand
    };
    let old = builder.push(inst);
    builder.function.operands_mut(old)[1] = total;
    builder.jump(join, is_used.then_some(old).as_slice());

    builder.block = join;
    if is_used {
        let merged = builder.function.add_param(join, ty);
        let first = builder.unary(Op::ReadFirstLane, merged);
        let own = if accumulates {
            Inst::new(op, ty, &[first, times(&mut builder, rank)])
        } else {
            Inst::new(
                Op::Select,
                ty,
                &[is_first, first, builder.binary(op, first, operand)],
            )
        };
        builder.function.replace(atomic, own);
        builder.function.place(join, atomic);
    }
    builder.jump(rest, &[]);
}
