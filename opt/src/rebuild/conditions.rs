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
        if let Some(edges) = [[a, b], [b, a]]
            .into_iter()
            .find(|edges| is_bypass(&edges[0]))
        {
            self.tables.bypasses.resize(output.index(), None);
            self.tables.bypasses.push(Some(edges.map(|edge| edge.id)));
        }
    }

    /// A `select` of the source that chooses again what a branch has chosen, as Triton's pipelined
    /// loops do for each accumulator.
    pub(super) fn select_again(&mut self, select: Inst) -> Option<Value> {
        let [cond, if_set, if_clear] = select.args.map(|arg| self.value(arg));
        self.choose_at_join(cond, if_set, (1, if_clear))
            .or_else(|| self.choose_at_join(cond, if_clear, (0, if_set)))
    }

    /// A parameter that is `other` where the branch on `cond` went `way`, and else is `param`.
    fn choose_at_join(
        &mut self,
        cond: Value,
        param: Value,
        (way, other): (u32, Value),
    ) -> Option<Value> {
        let function = &*self.folder.function;
        let join =
            (function[param].op == Op::Param).then(|| Block::from_u32(function[param].imm()))?;
        let [bypass, arm] = (*self.tables.bypasses.get(join.index())?)?;
        let is_same = matches!(*function.terminator(bypass.from), Terminator::Branch { cond: own, .. } if own == cond);
        if !is_same || bypass.index != way {
            return None;
        }
        let place = function.params(join).binary_search(&param).ok()?;
        let [passed, computed] = [bypass, arm].map(|edge| function.args(edge.of(function))[place]);
        if passed == other {
            return Some(param);
        }
        // What is older than the join's parameters, and is used in it, dominates it. An integer
        // would lose what is known of its bits.
        let ty = function.ty(param);
        if join != self.folder.block || other >= function.params(join)[0] || !ty.is_float() {
            return None;
        }
        for (edge, arg) in [(bypass, other), (arm, computed)] {
            (self.folder.function).push_edge_arg(edge.from, edge.index as usize, arg);
        }
        Some(self.folder.add_param(join, ty))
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
