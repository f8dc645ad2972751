//! Whether promotion will show how to build a loop.

use rgcn_ir::{Block, Cfg, Function, Op, Terminator, Value};
use smallvec::SmallVec;

use super::Promotion;

/// A test that depends on more values than this is taken to depend on a slot.
const MAX_TERMS: usize = 32;

impl Promotion {
    /// Whether a test that leaves a loop reads a promoted slot, which may hold its counter or its
    /// bound.
    pub(crate) fn steers_loops(&self, function: &Function, cfg: &Cfg) -> bool {
        let steers = |&block: &Block| match (cfg.loop_of(block), function.terminator(block)) {
            (Some(id), Terminator::Branch { cond, edges }) => {
                edges.iter().any(|edge| !cfg.loop_contains(id, edge.to))
                    && self.feeds(function, cfg, *cond)
            }
            _ => false,
        };
        !self.cells.is_empty() && !cfg.loops.is_empty() && cfg.order().iter().any(steers)
    }

    fn feeds(&self, function: &Function, cfg: &Cfg, cond: Value) -> bool {
        let mut terms = SmallVec::<[Value; 2 * MAX_TERMS]>::from_slice(&[cond]);
        for next in 0..MAX_TERMS {
            let Some(&value) = terms.get(next) else {
                return false;
            };
            let mut add = |term: Value| {
                if !function[term].op.is_floating() && !terms.contains(&term) {
                    terms.push(term);
                }
            };
            let inst = &function[value];
            match inst.op {
                Op::Load if self.is_promoted(inst.args[0]) => return true,
                Op::Load => {}
                Op::Param => {
                    let block = Block::from_u32(inst.imm());
                    let Ok(place) = function.params(block).binary_search(&value) else {
                        return true;
                    };
                    let edges = cfg.predecessors(block).iter().take(MAX_TERMS);
                    edges.for_each(|edge| add(function.args(edge.of(function))[place]));
                }
                _ => (function.operands_of(inst).iter()).for_each(|&operand| add(operand)),
            }
        }
        true
    }
}
