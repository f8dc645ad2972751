//! Ends the life of each loop counter before its next value is made, so that the two can share a
//! register and the back edge needs no move.
//!
//! Requires invariants hoisted, each loop entered by one jump, and no dead instructions.

use cranelift_entity::EntityRef;
use rgcn_ir::{Cfg, EdgeId, Function, Inst, IntCond, Op, Terminator, Value};
use smallvec::SmallVec;

use crate::dead::retain;
use crate::fold::FolderMemory;
use crate::hoist::Hoister;

/// `uses` counts the uses of each value.
pub(crate) fn run(
    function: &mut Function,
    (cfg, hoister): (&Cfg, &Hoister),
    facts: &FolderMemory,
    uses: &[u8],
) {
    for this in cfg.loops.values() {
        let &[entry, back] = cfg.predecessors(this.header) else {
            continue;
        };
        let is_single = |value: Value| uses.get(value.index()) == Some(&1);
        let is_outside = |value: Value| hoister.is_ahead_of(value, this.blocks.start);
        let steps = steps(function, back);
        let mut last: SmallVec<[Value; 8]> = steps.iter().map(|step| step.1).collect();
        last.retain(|next| is_single(*next));
        if let Terminator::Branch { cond, .. } = *function.terminator(back.from)
            && function[cond].op == Op::ICmp
            && is_single(cond)
            && is_outside(function[cond].args[1])
            && function.insts(back.from).contains(&cond)
            && let Some(&(_, next)) = steps.iter().find(|step| step.0 == function[cond].args[0])
            && test_next(function, facts, cond, next, entry)
        {
            last.push(cond);
        }
        if last.is_empty() {
            continue;
        }
        let mut insts = function.blocks[back.from].insts;
        let here = function
            .insts(back.from)
            .iter()
            .filter(|value| last.contains(value));
        let mut last: SmallVec<[Value; 8]> = here.copied().collect();
        last.sort_by_key(|&value| function[value].op == Op::ICmp);
        retain(function, &mut insts, |_, value| !last.contains(&value));
        function.blocks[back.from].insts = insts;
        last.into_iter()
            .for_each(|value| function.place(back.from, value));
    }
}

/// The parameters that a back edge adds to, each with its sum.
fn steps(function: &Function, back: EdgeId) -> SmallVec<[(Value, Value); 8]> {
    /// The sums are searched for one by one.
    const MAX_STEPS: usize = 64;
    let edge = back.of(function);
    let pairs = (function.params(edge.to).iter().copied()).zip(function.args(edge).iter().copied());
    let adds = |&(param, next): &(Value, Value)| {
        matches!(function[next].op, Op::Add | Op::PtrAdd)
            && function[next].args[..2].contains(&param)
    };
    pairs.filter(adds).take(MAX_STEPS).collect()
}

/// Makes the test of a counter one of its next value, if it can. A scalar branch repeats its
/// comparison at the very end of the block.
fn test_next(
    function: &mut Function,
    facts: &FolderMemory,
    cond: Value,
    next: Value,
    entry: EdgeId,
) -> bool {
    let (test, sum) = (function[cond], function[next]);
    let [counter, bound, _] = test.args;
    let Some(step) = function
        .constant_bits(sum.args[1])
        .filter(|_| sum.op == Op::Add)
    else {
        return false;
    };
    let limit = sum.ty.lane_mask() >> 1;
    let stays_small = |value| facts.known(value).max.saturating_add(step) <= limit;
    let is_equality = matches!(test.int_cond(), IntCond::Eq | IntCond::Ne);
    if !(is_equality || stays_small(counter) && stays_small(bound)) {
        return false;
    }
    let bound = match function.constant_bits(bound) {
        Some(bits) => function.constant(sum.ty, bits.wrapping_add(step)),
        None => {
            let inst = Inst::new(Op::Add, sum.ty, &[bound, sum.args[1]]);
            function.append(entry.from, inst, function.position_of(cond))
        }
    };
    // The last sum went unused, and was free to wrap.
    function.replace(next, sum.with_flags(rgcn_ir::Flags::empty()));
    function.replace(
        cond,
        Inst::new(Op::ICmp, test.ty, &[next, bound]).with_imm(test.imm()),
    );
    true
}
