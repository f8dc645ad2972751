//! Reshapes the graph for calls: one exit for a function, and a loop around each call whose callee
//! differs between lanes.

use rgcn_ir::{
    Block, Builder, Cfg, Function, FunctionId, Inst, IntCond, Op, Terminator, Type, Value,
};

use crate::analysis::Uniformity;

/// Leads every lane to one last block, which returns with a `results` instruction. Says whether
/// that was still to do.
pub(super) fn merge_exits(function: &mut Function, cfg: &Cfg) -> bool {
    let last = cfg
        .order()
        .last()
        .and_then(|&block| function.insts(block).last());
    if last.is_some_and(|&value| function[value].op == Op::Results) {
        return false;
    }
    let is_exit = |block: &Block| function.terminator(*block).edges().is_empty();
    let exits: Vec<_> = cfg.order().iter().copied().filter(is_exit).collect();
    let mut is_left = vec![false; cfg.loops.len()];
    for &block in cfg.order() {
        for edge in function.terminator(block).edges() {
            let around = std::iter::successors(cfg.loop_of(block), |&id| cfg.loops[id].parent);
            around
                .take_while(|&id| !cfg.loop_contains(id, edge.to))
                .for_each(|id| is_left[id.as_u32() as usize] = true);
        }
    }
    let endless: Vec<_> = cfg
        .loops
        .iter()
        .filter(|(id, _)| !is_left[id.as_u32() as usize])
        .collect();
    let undefined: Vec<_> = function
        .results
        .clone()
        .into_iter()
        .map(|ty| function.undef(ty))
        .collect();
    let values_of = |function: &Function, block| match function.terminator(block) {
        Terminator::Return(values) => values.as_slice(&function.lists).to_vec(),
        _ => undefined.clone(),
    };
    let mut builder = Builder {
        position: rgcn_ir::Position::UNKNOWN,
        function,
        block: Block::ENTRY,
    };

    let values = if let ([only], []) = (&exits[..], &endless[..]) {
        builder.block = *only;
        values_of(builder.function, *only)
    } else {
        let exit = builder.function.add_block();
        for &block in &exits {
            builder.block = block;
            builder.jump(exit, &values_of(builder.function, block));
        }
        // Without an edge to the exit, never taken, an endless loop might come after it.
        for (_, this) in endless {
            let (back, latch) = (
                cfg.predecessors(this.header)[1],
                builder.function.add_block(),
            );
            let to_latch = builder.function.edge(latch, &[]);
            let edges = builder.function.blocks[back.from].terminator.edges_mut();
            let again = std::mem::replace(&mut edges[back.index as usize], to_latch);
            let (cond, never) = (
                builder.constant(Type::I1, 1),
                builder.function.edge(exit, &undefined),
            );
            builder.function.blocks[latch].terminator = Terminator::Branch {
                cond,
                edges: [again, never],
            };
        }
        builder.block = exit;
        undefined
            .iter()
            .map(|&value| builder.function.add_param(exit, builder.function.ty(value)))
            .collect()
    };
    builder.op(Op::Results, Type::VOID, &values);
    builder.ret(&[]);
    true
}

/// Each round of a loop calls for all lanes that have the first one's callee. `signatures` are the
/// indirect ones, sorted. Says whether it added any loop.
pub(super) fn add_loops(
    function: &mut Function,
    cfg: &Cfg,
    uniformity: &Uniformity,
    signatures: &[FunctionId],
) -> bool {
    let mut calls = Vec::new();
    for &block in cfg.order() {
        for (position, &value) in function.insts(block).iter().enumerate() {
            let inst = &function[value];
            if inst.op == Op::Call
                && signatures.binary_search(&inst.callee()).is_ok()
                && uniformity.is_divergent(function.operands(value)[0])
            {
                calls.push((block, position));
            }
        }
    }
    // Last first, so that splitting a block leaves the earlier positions as they are.
    calls
        .iter()
        .rev()
        .for_each(|&(block, position)| add_loop(function, block, position));
    !calls.is_empty()
}

fn add_loop(function: &mut Function, block: Block, position: usize) {
    let [header, serve, latch, rest] = [(); 4].map(|()| function.add_block());
    let (call, after) = (
        function.insts(block)[position],
        function.insts(block)[position + 1..].to_vec(),
    );
    let is_result =
        |value: &Value| function[*value].op == Op::CallResult && function[*value].args[0] == call;
    let (results, others): (Vec<_>, Vec<_>) = after.into_iter().partition(is_result);
    others
        .into_iter()
        .for_each(|value| function.place(rest, value));
    function.blocks[block].insts.truncate(position);
    function.blocks[rest].terminator = function.blocks[block].terminator;

    let mut builder = Builder {
        position: function.position_of(call),
        function,
        block,
    };
    builder.jump(header, &[]);
    builder.block = header;
    let own = builder.function.operands(call)[0];
    let first = builder.unary(Op::ReadFirstLane, own);
    let is_served = builder.icmp(IntCond::Eq, own, first);
    let nothing = vec![builder.function.undef(Type::I32); results.len()];
    builder.branch(is_served, (serve, &[]), (latch, &nothing));

    builder.block = serve;
    builder.function.operands_mut(call)[0] = first;
    builder.function.place(serve, call);
    let served: Vec<_> = results
        .iter()
        .map(|&result| builder.push(builder.function[result]))
        .collect();
    builder.jump(latch, &served);

    builder.block = latch;
    for result in results {
        let merged = builder.function.add_param(latch, Type::I32);
        builder
            .function
            .replace(result, Inst::new(Op::Opaque, Type::I32, &[merged]));
        builder.function.place(latch, result);
    }
    builder.branch(is_served, (rest, &[]), (header, &[]));
}
