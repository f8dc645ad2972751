//! Places the parameters that carry cells between blocks.

use cranelift_entity::EntityRef;
use rgcn_ir::{Block, Cfg, Function, refill};

use super::{NONE, Promotion};
use crate::loops::Loops;

/// Slots are left alone once the edges would get this many arguments for each value of the
/// function.
const MAX_ARGUMENTS_PER_VALUE: usize = 16;

impl Promotion {
    pub(super) fn find_stores(&mut self, cfg: &Cfg) {
        self.stores.reset(self.cells.len());
        for access in &self.accesses {
            let (first, block) = (self.first_byte(access.origin), access.block.as_u32());
            let mut offset = 0;
            while offset < access.ty.bytes() {
                let id = self.bytes[first + offset as usize].cell as usize;
                let cell = &mut self.cells[id];
                let is_first = cell.last_store == NONE && !cell.is_read_across_blocks;
                let scope = if is_first && access.is_store {
                    Some(access.block)
                } else {
                    cell.scope
                };
                cell.scope = scope.filter(|&scope| cfg.dominates(scope, access.block));
                if cell.last_store != block && access.is_store {
                    cell.last_store = block;
                    self.stores.push(id, block);
                }
                cell.is_read_across_blocks |= cell.last_store != block;
                offset += cell.ty.bytes();
            }
        }
    }

    pub(super) fn place_parameters(&mut self, function: &Function, cfg: &Cfg, loops: &Loops) {
        self.frontiers.reset(function.blocks.len());
        for &join in cfg.order() {
            let dominator = cfg.immediate_dominator(join);
            // What back edges would add comes to this: a store in a loop reaches the loop's header.
            let around = cfg
                .loop_headed_by(join)
                .map_or(cfg.loop_of(join), |id| cfg.loops[id].parent);
            if let Some(id) = around {
                self.frontiers
                    .push(join.index(), cfg.loops[id].header.as_u32());
            }
            for edge in cfg
                .predecessors(join)
                .iter()
                .filter(|edge| cfg.index(edge.from) < cfg.index(join))
            {
                let mut block = Some(edge.from);
                while let Some(runner) = block.filter(|_| block != dominator) {
                    if self.frontiers.items(runner.index()).next() == Some(join.as_u32()) {
                        break;
                    }
                    self.frontiers.push(runner.index(), join.as_u32());
                    block = cfg.immediate_dominator(runner);
                }
            }
        }
        // The exits of several iterations meet after a closed loop.
        for id in cfg.loops.keys() {
            for &join in &loops[id].frontier {
                let dominators = std::iter::successors(cfg.immediate_dominator(join), |&block| {
                    cfg.immediate_dominator(block)
                });
                for block in dominators.take_while(|&block| cfg.loop_contains(id, block)) {
                    self.frontiers.push(block.index(), join.as_u32());
                }
            }
        }
        refill(&mut self.marks, function.blocks.len(), NONE);
        let (mut arguments, most) = (
            0,
            self.arguments_left
                .min(MAX_ARGUMENTS_PER_VALUE * function.value_count()),
        );
        for cell in (0..self.cells.len())
            .rev()
            .filter(|&cell| self.cells[cell].is_read_across_blocks)
        {
            if arguments > most {
                self.slots[self.cells[cell].slot as usize].has_escaped = true;
                continue;
            }
            self.worklist.extend(self.stores.items(cell));
            let scope = self.cells[cell].scope;
            let is_in_scope = |&join: &u32| {
                let join = Block::from_u32(join);
                scope.is_none_or(|scope| scope != join && cfg.dominates(scope, join))
            };
            while let Some(block) = self.worklist.pop() {
                let block = Block::from_u32(block);
                let own_header = cfg.loop_headed_by(block).map(|_| block.as_u32());
                for join in self
                    .frontiers
                    .items(block.index())
                    .chain(own_header)
                    .filter(is_in_scope)
                {
                    if std::mem::replace(&mut self.marks[join as usize], cell as u32) != cell as u32
                    {
                        self.parameters.push(join as usize, cell as u32);
                        self.worklist.push(join);
                        arguments += cfg.predecessors(Block::from_u32(join)).len();
                    }
                }
            }
        }
        self.arguments_left = self.arguments_left.saturating_sub(arguments);
    }
}
