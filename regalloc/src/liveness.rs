//! Finds the instructions that are needed, where each value dies, and what is live into each block.
//!
//! One backward walk does it all, because in this layout a use follows its definition. It ignores
//! backward edges: in SSA, a value from outside a loop that is live into its header is live in all
//! of it, and nothing else changes (Boissinot and others, "Computing Liveness Sets for SSA-Form
//! Programs", 2011). So such a value never dies inside the loop, and each loop has one more set.

mod edges;
mod long_lived;
mod tally;
mod walk;

use rgcn_gpus::Target;
use rgcn_isa::mir::{Bank, Function, Span, VReg};
use rgcn_isa::{Buffers, lengthen, refill};

use crate::Error;
use crate::cfg::{Cfg, Graph, NO_BLOCK};
use crate::demand::Counts;
use crate::sets::{Word, WorkSet};
use crate::steps::{LANE_EXIT, OpcodeTraits, Step, WAVE_EXIT};
pub(crate) use long_lived::Thresholds;
use walk::Walk;

/// The positions of a virtual dword's life.
#[derive(Clone, Copy, Default)]
pub(crate) struct Life {
    /// For a parameter, the position just before its block. For an input, zero.
    pub def: u32,
    /// For a parameter, no earlier than the last edge that binds it.
    pub last_use: u32,
}

/// Two runs of the same width that need no move if they are in the same registers, the second dying
/// where the first is defined. A part that is defined on its own has one with itself, to keep
/// its register together.
#[derive(Clone, Copy)]
pub(crate) struct Affinity(pub VReg, pub VReg);

#[derive(Default)]
pub(crate) struct Liveness {
    /// They are filled in from the end, so those ahead of the entry block mean nothing.
    pub steps: Vec<Step>,
    /// The steps of each block. A block that the wave cannot reach has none.
    pub blocks: Vec<Span>,
    /// For each operand of a step, the dwords that are not live after it.
    pub dying: Vec<u32>,
    /// The same for the scalar arguments of lane edges.
    pub dying_args: Vec<u32>,
    pub lives: Vec<Life>,
    /// From the last position to the first.
    pub affinities: Vec<Affinity>,
    /// The most registers that one instruction needs for its own operands.
    pub floor: Counts,
    /// The widest definition.
    pub widest: Counts,
    /// The dwords of the AGPR bank.
    pub agprs: WorkSet,
    pub thresholds: Thresholds,
    /// The sets below leave these out, but for a block's own parameters.
    pub long_lived: long_lived::LongLived,
    /// What is live into each block, parameters included, if no backward edge is taken.
    live_in: [Vec<Span>; 2],
    /// For a header, what is live in all of its loop.
    live_through: [Vec<Span>; 2],
    pool: Vec<Word>,
    scratch: walk::Scratch,
    pub opcodes: OpcodeTraits,
}

impl Liveness {
    pub fn compute(&mut self, function: &Function, target: Target, cfg: &Cfg) -> Result<(), Error> {
        self.reset(function, target);
        self.scratch.find_loop_definitions(function, cfg);
        self.long_lived.find(function, cfg, self.thresholds);
        let mut position = self.steps.len() as u32;
        for block in (0..function.layout.len() as u32).rev() {
            let end = position;
            if cfg.node(Graph::Wave, block).is_reached() {
                let mir = function.block(function.layout[block as usize]);
                let (before_exit, after_exit) =
                    (mir.insts.start..mir.body.end, mir.body.end..mir.insts.end);
                position = Walk::new(self, function, target, cfg, block, end)
                    .run(before_exit, after_exit)?;
            }
            self.blocks[block as usize] = Span {
                start: position,
                end,
            };
        }
        self.finish(function, cfg)
    }

    /// Computes everything again, for the instructions of each block in the order that `order` has
    /// at its positions.
    pub fn reorder(
        &mut self,
        function: &Function,
        target: Target,
        cfg: &Cfg,
        order: &[u32],
    ) -> Result<(), Error> {
        let old_blocks = std::mem::take(&mut self.blocks);
        self.reset(function, target);
        let mut position = self.steps.len() as u32;
        for (block, old) in old_blocks.iter().enumerate().rev() {
            let (end, insts) = (position, &order[old.range()]);
            if let Some(exit) = insts.iter().rposition(|&inst| inst == LANE_EXIT) {
                let (before_exit, after_exit) = (&insts[..exit], &insts[exit + 1..insts.len() - 1]);
                let walk = Walk::new(self, function, target, cfg, block as u32, end);
                position = walk.run(before_exit.iter().copied(), after_exit.iter().copied())?;
            }
            self.blocks[block] = Span {
                start: position,
                end,
            };
        }
        self.finish(function, cfg)
    }

    /// Nothing is computed again after this.
    pub fn done_with_scratch(&mut self, buffers: Buffers) {
        buffers.done_with(&mut self.scratch);
        buffers.done_with(&mut self.long_lived.counts);
    }

    /// Adds to `set` what is live at the start of a block, with its parameters and without other
    /// long-lived values.
    #[inline(always)]
    pub fn add_live_in(&self, cfg: &Cfg, graph: Graph, block: u32, set: &mut WorkSet) {
        set.add_words(&self.pool[self.live_in[graph as usize][block as usize].range()]);
        let header = cfg.node(graph, block).header;
        if header != NO_BLOCK {
            set.add_words(&self.pool[self.live_through[graph as usize][header as usize].range()]);
        }
    }

    /// How many values [`Self::add_live_in`] would add, if the block is in no loop.
    #[inline]
    pub fn count_live_in(&self, cfg: &Cfg, graph: Graph, block: u32) -> Option<u32> {
        let words = &self.pool[self.live_in[graph as usize][block as usize].range()];
        (cfg.node(graph, block).header == NO_BLOCK)
            .then(|| words.iter().map(|word| word.bits.count_ones()).sum())
    }

    /// The dwords that are live in all of the loop that has this header, but for long-lived ones.
    pub fn live_through(&self, graph: Graph, header: u32) -> impl Iterator<Item = u32> + '_ {
        let words = &self.pool[self.live_through[graph as usize][header as usize].range()];
        words.iter().flat_map(|word| word.members())
    }

    /// The positions of the loop that has this header.
    pub fn loop_span(&self, cfg: &Cfg, graph: Graph, header: u32) -> Span {
        let last = cfg.node(graph, header).loop_end;
        Span {
            start: self.blocks[header as usize].start,
            end: self.blocks[last as usize].end,
        }
    }

    pub fn block_at(&self, position: u32) -> u32 {
        let block = self.blocks.partition_point(|span| span.end <= position);
        block.min(self.blocks.len() - 1) as u32
    }

    /// The last position at which a value is live: its last use, or the end of a loop that holds
    /// that use but not the definition.
    pub fn end_of_life(&self, cfg: &Cfg, graph: Graph, life: Life) -> u32 {
        let mut header = cfg.node(graph, self.block_at(life.last_use)).header;
        let mut end = life.last_use;
        while header != NO_BLOCK {
            let span = self.loop_span(cfg, graph, header);
            if span.start <= life.def {
                break;
            }
            (header, end) = (cfg.node(graph, header).outer_header, span.end);
        }
        end
    }

    /// The block that defines a value. A parameter's position is just ahead of its own.
    pub fn defining_block(&self, def: u32) -> u32 {
        self.block_at((def + 1).max(self.blocks[0].start))
    }

    fn reset(&mut self, function: &Function, target: Target) {
        let (dwords, block_count) = (function.dword_count(), function.layout.len());
        // Position zero is for the inputs.
        self.steps.resize(
            1 + function.insts().len() + 2 * block_count,
            Step::exit(WAVE_EXIT),
        );
        lengthen(&mut self.dying, function.operands().len());
        refill(&mut self.dying_args, function.binding_count(), 0);
        refill(&mut self.lives, dwords, Life::default());
        refill(&mut self.blocks, block_count, Span::default());
        for graph in 0..2 {
            refill(&mut self.live_in[graph], block_count, Span::default());
            refill(&mut self.live_through[graph], block_count, Span::default());
        }
        self.affinities.clear();
        self.pool.clear();
        self.agprs.reset(dwords);
        (self.floor, self.widest) = ([1, 1, 0], [0; 3]);
        self.scratch.reset(dwords);
        self.opcodes.set_target(target);
    }

    fn finish(&mut self, function: &Function, cfg: &Cfg) -> Result<(), Error> {
        for &(input, reg) in &function.inputs {
            let floor = &mut self.floor[input.bank() as usize];
            *floor = (*floor).max(reg.end() as u32);
            self.scratch.live[Graph::of(input.bank()) as usize].remove(input);
        }
        for graph in Graph::BOTH {
            let is_undefined = |&dword: &u32| self.lives[dword as usize].def == 0;
            if let Some(dword) = self.scratch.live[graph as usize].iter().find(is_undefined) {
                return Err(Error::Undefined(function.owner(dword)));
            }
            self.extend_through_loops(function, cfg, graph);
        }
        Ok(())
    }

    fn extend_through_loops(&mut self, function: &Function, cfg: &Cfg, graph: Graph) {
        let (set, through) = (
            &mut self.scratch.live[graph as usize],
            &mut self.live_through[graph as usize],
        );
        for header in 0..through.len() {
            let node = cfg.node(graph, header as u32);
            if !node.is_header() {
                continue;
            }
            set.clear();
            set.add_words(&self.pool[self.live_in[graph as usize][header].range()]);
            function
                .bindings(node.params)
                .iter()
                .for_each(|binding| set.remove(binding.param));
            if node.outer_header != NO_BLOCK {
                set.add_words(&self.pool[through[node.outer_header as usize].range()]);
            }
            through[header] = set.save(&mut self.pool);
        }
    }

    #[inline(always)]
    fn note_definition(&mut self, function: &Function, def: VReg, position: u32) {
        if def.dwords() == 1 {
            self.lives[def.first() as usize].def = position;
        } else {
            self.lives[def.first() as usize..def.ids().end as usize]
                .iter_mut()
                .for_each(|life| life.def = position);
            let widest = &mut self.widest[def.bank() as usize];
            *widest = (*widest).max(def.dwords().into());
        }
        let owner = function.owner(def.first());
        if def.dwords() < owner.dwords() && def.first() == owner.first() {
            self.affinities.push(Affinity(def, def));
        }
        if def.bank() == Bank::Agpr {
            self.agprs.insert(def);
        }
    }
}
