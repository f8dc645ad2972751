//! Jump threading for `while (a && b)`: where `a` fails, the loop is left at once, and not by way of
//! a truth that is tested again. That test of `a` can then count the loop.
//!
//! Requires the graph, and leaves it out of date. Every block stays in its loops, so convergent
//! operations keep their lanes.

use cranelift_entity::EntityRef;
use rgcn_ir::{Block, Cfg, EdgeId, Function, Terminator};

use crate::dead::Sweeper;
use crate::loops::staying_edge;

/// Returns whether anything changed. `is_swept` says that the sweeper's counts are current.
pub(crate) fn run(
    function: &mut Function,
    cfg: &Cfg,
    sweeper: &mut Sweeper,
    mut is_swept: bool,
) -> bool {
    let mut shortcuts = Vec::new();
    for &block in cfg.order().iter().filter(|_| !cfg.loops.is_empty()) {
        if !is_swept && exit_of(function, cfg, block).is_some() {
            sweeper.run(function, cfg);
            is_swept = true;
        }
        if let Some(exit) = exit_of(function, cfg, block)
            && sweeper.uses()[function.params(block)[0].index()] == 1
        {
            let edges = cfg.predecessors(block).iter();
            let edges = edges.filter(|&&edge| can_skip(function, cfg, edge, exit));
            shortcuts.extend(edges.map(|&edge| (edge, exit)));
        }
    }
    for &(edge, exit) in &shortcuts {
        let exit = *exit.of(function);
        let args = function.args(&exit).to_vec();
        let shortcut = function.edge(exit.to, &args);
        function.blocks[edge.from].terminator.edges_mut()[edge.index as usize] = shortcut;
    }
    !shortcuts.is_empty()
}

/// The edge out of the loop, if the block only tests its parameter. Without a load or an effect
/// ahead of it, selects do better.
fn exit_of(function: &Function, cfg: &Cfg, from: Block) -> Option<EdgeId> {
    let Terminator::Branch { cond, .. } = *function.terminator(from) else {
        return None;
    };
    if function.params(from) != [cond] || !function.insts(from).is_empty() {
        return None;
    }
    let id = cfg
        .loop_of(from)
        .filter(|&id| cfg.loops[id].header != from)?;
    let index = 1 - staying_edge(function, cfg, id, from)? as u32;
    let arms = cfg.predecessors(from).iter().map(|edge| edge.from);
    let arms = arms.filter(|&arm| Some(arm) != cfg.immediate_dominator(from));
    let mut insts = arms.flat_map(|arm| function.insts(arm));
    (insts.any(|&value| !function[value].op.is_pure())).then_some(EdgeId { from, index })
}

/// Whether an edge is sure to go on by `exit`, and its block has another way around the loop.
fn can_skip(function: &Function, cfg: &Cfg, edge: EdgeId, exit: EdgeId) -> bool {
    let truth = function.constant_bits(function.args(edge.of(function))[0]);
    let edges = function.terminator(edge.from).edges();
    let id = cfg.loop_of(exit.from);
    truth == Some(1 - u64::from(exit.index))
        && cfg.loop_of(edge.from) == id
        && (edges.iter()).any(|other| other.to != exit.from && cfg.loop_of(other.to) == id)
}
