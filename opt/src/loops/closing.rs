//! Makes the values of closed loops leave them through parameters, as in loop-closed SSA form.
//!
//! Every use outside such a loop is dominated by one block of its frontier, and that block gets the
//! parameter.

use cranelift_entity::EntityRef;
use hashbrown::HashMap;
use rgcn_ir::{Block, Cfg, Function, Terminator, Value, refill};

use super::{Summary, loops_between};

#[derive(Default)]
pub(super) struct Closer {
    /// For each value, the block that defines it.
    homes: Vec<Block>,
    params: HashMap<(Block, Value), Value>,
    /// The keys of `params`, oldest first.
    added: Vec<(Block, Value)>,
}

impl Closer {
    pub(super) fn run(
        &mut self,
        function: &mut Function,
        cfg: &Cfg,
        loops: &mut [Summary],
    ) -> bool {
        refill(&mut self.homes, function.value_count(), Block::ENTRY);
        self.params.clear();
        self.added.clear();
        for &block in &cfg.order()[1..] {
            for value in function.params(block).iter().chain(function.insts(block)) {
                self.homes[value.index()] = block;
            }
            let dominator = cfg.immediate_dominator(block).unwrap_or(Block::ENTRY);
            for id in loops_between(cfg, dominator, block) {
                let summary = &mut loops[id.index()];
                summary.frontier.extend(summary.is_closed.then_some(block));
            }
        }
        for &block in cfg.order() {
            self.rewrite_uses(function, cfg, loops, block);
        }
        let mut next = 0;
        while let Some(&(block, value)) = self.added.get(next) {
            next += 1;
            for edge in cfg.predecessors(block) {
                let arg = self.reach(function, cfg, loops, value, edge.from);
                function.push_edge_arg(edge.from, edge.index as usize, arg);
            }
        }
        next != 0
    }

    fn rewrite_uses(
        &mut self,
        function: &mut Function,
        cfg: &Cfg,
        loops: &[Summary],
        block: Block,
    ) {
        for index in 0..function.insts(block).len() {
            let user = function.insts(block)[index];
            for place in 0..function.operands(user).len() {
                let operand = function.operands(user)[place];
                function.operands_mut(user)[place] =
                    self.reach(function, cfg, loops, operand, block);
            }
        }
        let mut terminator = *function.terminator(block);
        if let Terminator::Branch { cond, .. } = &mut terminator {
            *cond = self.reach(function, cfg, loops, *cond, block);
        }
        for edge in terminator.edges_mut() {
            for place in 0..function.args(edge).len() {
                let arg = self.reach(function, cfg, loops, function.args(edge)[place], block);
                edge.args.as_mut_slice(&mut function.lists)[place] = arg;
            }
        }
        function.blocks[block].terminator = terminator;
    }

    /// What stands for `value` in the block `user`.
    fn reach(
        &mut self,
        function: &mut Function,
        cfg: &Cfg,
        loops: &[Summary],
        mut value: Value,
        user: Block,
    ) -> Value {
        while let Some(&exit) = loops_between(cfg, self.homes[value.index()], user)
            .flat_map(|id| &loops[id.index()].frontier)
            .find(|&&exit| cfg.dominates(exit, user))
        {
            value = *self.params.entry((exit, value)).or_insert_with(|| {
                self.added.push((exit, value));
                self.homes.push(exit);
                function.add_param(exit, function.ty(value))
            });
        }
        value
    }
}
