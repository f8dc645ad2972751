//! Remembers the branches that lead to the current block, so that a test is not made twice.

use cranelift_entity::EntityRef;
use rgcn_ir::{Block, Inst, Op, Terminator, Value};

use super::Walk;

/// How many conditions are remembered, and how deeply one is taken apart.
const MAX_ASSUMPTIONS: usize = 8;
const MAX_DEPTH: u32 = 2;

impl Walk<'_> {
    /// Notes what a condition of the output is in the current scope.
    pub(super) fn assume(&mut self, cond: Value, holds: bool) {
        let assumptions = &mut self.tables.assumptions;
        while assumptions
            .pop_if(|last| !self.folder.is_open(last.0))
            .is_some()
        {}
        self.assume_parts(cond, holds, 0);
    }

    fn assume_parts(&mut self, cond: Value, holds: bool, depth: u32) {
        self.tables
            .assumptions
            .push((self.folder.scope, cond, holds));
        let inst = self.folder.inst(cond);
        if inst.op == if holds { Op::And } else { Op::Or } && depth < MAX_DEPTH {
            for &part in &inst.args[..2] {
                self.assume_parts(part, holds, depth + 1);
            }
        }
    }

    /// After the edges to a block of the source have been joined, notes one that comes straight from
    /// its dominator's branch.
    pub(super) fn note_bypass(&mut self, join: Block) {
        let (cfg, output) = (self.source.cfg, self.folder.block);
        let [a, b] = self.tables.joined[..] else {
            return;
        };
        let is_bypass = |edge: &super::WaitingEdge| {
            cfg.immediate_dominator(join) == Some(edge.origin)
                && cfg.loop_of(edge.origin) == cfg.loop_of(join)
                && matches!(
                    self.folder.function.terminator(edge.id.from),
                    Terminator::Branch { .. }
                )
                // Otherwise selects have taken the branch's place.
                && edge.id.from != output
        };
        if let Some(edge) = [a, b].into_iter().find(is_bypass) {
            self.tables.bypasses.resize(output.index(), None);
            self.tables.bypasses.push(Some(edge.id));
        }
    }

    /// A `select` of the source that chooses again what a branch has chosen, as Triton's pipelined
    /// loops do for each accumulator.
    pub(super) fn select_again(&mut self, select: Inst) -> Option<Value> {
        let [cond, if_set, if_clear] = select.args.map(|arg| self.value(arg));
        let function = &*self.folder.function;
        [(if_set, if_clear, 1), (if_clear, if_set, 0)].into_iter().find_map(|(param, other, way)| {
            let block = (function[param].op == Op::Param).then(|| Block::from_u32(function[param].imm()))?;
            let edge = (*self.tables.bypasses.get(block.index())?)?;
            let is_same = matches!(*function.terminator(edge.from), Terminator::Branch { cond: own, .. } if own == cond);
            let place = function.params(block).binary_search(&param).ok()?;
            (is_same && edge.index == way && function.args(edge.of(function))[place] == other).then_some(param)
        })
    }

    pub(super) fn assumed(&self, cond: Value) -> Option<bool> {
        let latest = self.tables.assumptions.iter().rev().take(MAX_ASSUMPTIONS);
        latest
            .filter(|it| self.folder.is_open(it.0))
            .find_map(|&(_, known, holds)| match known == cond {
                true => Some(holds),
                false => self.folder.are_opposite(known, cond).then_some(!holds),
            })
    }
}
