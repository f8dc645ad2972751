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
    /// For each value, the block that defines it, or the entry if that is in no closed loop.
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
        let mut end_of_closed = 0;
        for &block in &cfg.order()[1..] {
            end_of_closed = (cfg
                .loop_headed_by(block)
                .filter(|id| loops[id.index()].is_closed))
            .map_or(end_of_closed, |id| {
                end_of_closed.max(cfg.loops[id].blocks.end)
            });
            if cfg.index(block) < end_of_closed {
                for values in [function.params(block), function.insts(block)] {
                    values
                        .iter()
                        .for_each(|value| self.homes[value.index()] = block);
                }
            }
            let dominator = cfg.immediate_dominator(block).unwrap_or(Block::ENTRY);
            for id in loops_between(cfg, dominator, block) {
                let summary = &mut loops[id.index()];
                summary.frontier.extend(summary.is_closed.then_some(block));
            }
        }
        let exits = loops.iter().filter_map(|summary| summary.frontier.first());
        let first_exit = exits.map(|&exit| cfg.index(exit) as usize).min();
        for &block in &cfg.order()[first_exit.unwrap_or(cfg.order().len())..] {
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
            let is_near =
                |operand: &Value| [Block::ENTRY, block].contains(&self.homes[operand.index()]);
            if function.operands(user).iter().all(is_near) {
                continue;
            }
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
