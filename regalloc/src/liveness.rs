//! Finds the instructions that are needed, and the values that are live into each block.
//!
//! One backward walk does both, because in this layout a use follows its definition. It ignores backward edges:
//! in SSA, what is live into a loop's header is live in all of the loop, and nothing else changes (Boissinot and
//! others, "Computing Liveness Sets for SSA-Form Programs", 2011). So each loop has one more set.
//!
//! The result is a list of *steps*. The index of a step is the *position* that later passes speak of.

use rgcn_isa::mir::{Edge, Function, Inst, Op, Operand, Span};

use crate::Error;
use crate::cfg::{Cfg, Graph, NO_BLOCK};
use crate::constraints::{copy_parts, has_effects, reads_scc, writes_scc};
use crate::sets::{Word, WorkSet, all_dwords, refill};

/// The index of an instruction, or one of the two exits that every block has.
pub(crate) type Step = u32;
pub(crate) const LANE_EXIT: Step = u32::MAX - 1;
pub(crate) const WAVE_EXIT: Step = u32::MAX;

#[derive(Default)]
pub(crate) struct Liveness {
    pub steps: Vec<Step>,
    /// For each position, whether SCC is live ahead of it. The scheduler's last pass leaves it stale.
    pub scc_is_live: Vec<bool>,
    /// The steps of each block. A block that the wave cannot reach has none.
    pub blocks: Vec<Span>,
    /// What is live into each block, parameters included, if no backward edge is taken.
    live_in: [Vec<Span>; 2],
    /// For a header, what is live in all of its loop.
    live_through: [Vec<Span>; 2],
    pool: Vec<Word>,
    live: [WorkSet; 2],
    /// The values that are defined in the block at hand or after it.
    defined: WorkSet,
}

impl Liveness {
    pub fn compute(&mut self, function: &Function, cfg: &Cfg) -> Result<(), Error> {
        let block_count = function.layout.len();
        self.steps.clear();
        self.scc_is_live.clear();
        self.pool.clear();
        refill(&mut self.blocks, block_count, Span::default());
        self.defined.reset(function.dword_count());
        for graph in 0..2 {
            self.live[graph].reset(function.dword_count());
            refill(&mut self.live_in[graph], block_count, Span::default());
            refill(&mut self.live_through[graph], block_count, Span::default());
        }

        for block in (0..block_count as u32).rev() {
            let start = self.steps.len() as u32;
            if cfg.node(Graph::Wave, block).is_reached() {
                self.walk_block(function, cfg, block)?;
            }
            self.blocks[block as usize] = Span { start, end: self.steps.len() as u32 };
        }
        self.steps.reverse();
        self.scc_is_live.reverse();
        let count = self.steps.len() as u32;
        self.blocks
            .iter_mut()
            .for_each(|span| *span = Span { start: count - span.end, end: count - span.start });

        for graph in Graph::BOTH {
            let undefined = &mut self.live[graph as usize];
            function.inputs.iter().for_each(|&(input, _)| undefined.remove(input));
            if let Some(dword) = undefined.iter().next() {
                return Err(Error::Undefined(function.owner(dword)));
            }
            self.extend_through_loops(function, cfg, graph);
        }
        Ok(())
    }

    /// Brings `scc_is_live` up to date with a new order of the steps.
    pub fn refresh_scc(&mut self, function: &Function) {
        for (span, &id) in self.blocks.iter().zip(&function.layout) {
            let mut is_live = function.block(id).terminator.reads_scc();
            for position in span.range().rev() {
                if let Some(inst) = function.insts().get(self.steps[position] as usize) {
                    is_live = is_live && !writes_scc(inst) || reads_scc(function, inst);
                }
                self.scc_is_live[position] = is_live;
            }
        }
    }

    /// Adds to `set` what is live at the start of a block, its parameters included.
    #[inline]
    pub fn add_live_in(&self, cfg: &Cfg, graph: Graph, block: u32, set: &mut WorkSet) {
        set.add_words(&self.pool[self.live_in[graph as usize][block as usize].range()]);
        let header = cfg.node(graph, block).header;
        if header != NO_BLOCK {
            set.add_words(&self.pool[self.live_through[graph as usize][header as usize].range()]);
        }
    }

    /// The positions of the loop that has this header.
    pub fn loop_span(&self, cfg: &Cfg, graph: Graph, header: u32) -> Span {
        let last = cfg.node(graph, header).loop_end;
        Span { start: self.blocks[header as usize].start, end: self.blocks[last as usize].end }
    }

    fn walk_block(&mut self, function: &Function, cfg: &Cfg, position: u32) -> Result<(), Error> {
        let block = function.block(function.layout[position as usize]);
        self.live.iter_mut().for_each(WorkSet::clear);
        let mut scc_is_live = block.terminator.reads_scc();

        self.push(WAVE_EXIT, scc_is_live);
        self.leave(function, cfg, Graph::Wave, position);
        self.walk_insts(function, Span { start: block.body.end, end: block.insts.end }, &mut scc_is_live);
        self.push(LANE_EXIT, scc_is_live);
        self.leave(function, cfg, Graph::Lane, position);
        self.walk_insts(function, Span { start: block.insts.start, end: block.body.end }, &mut scc_is_live);
        if scc_is_live {
            return Err(Error::Malformed("a block reads SCC before it writes it"));
        }

        for graph in Graph::BOTH {
            let (node, live) = (cfg.node(graph, position), &mut self.live[graph as usize]);
            if !node.is_reached() && live.words().next().is_some() {
                return Err(Error::Malformed("a block that no lane reaches has vector operands"));
            }
            live.subtract(&self.defined);
            self.live_in[graph as usize][position as usize] = live.save(&mut self.pool);
            function.bindings(node.params).iter().for_each(|binding| self.defined.insert(binding.param));
        }
        Ok(())
    }

    #[inline]
    fn push(&mut self, step: Step, scc_is_live: bool) {
        self.steps.push(step);
        self.scc_is_live.push(scc_is_live);
    }

    fn leave(&mut self, function: &Function, cfg: &Cfg, graph: Graph, block: u32) {
        let is_forward = |edge: Edge| cfg.target(edge) > block;
        for edge in cfg.edges(function, graph, block).filter(|&edge| is_forward(edge)) {
            let live_in = self.live_in[graph as usize][cfg.target(edge) as usize];
            self.live[graph as usize].add_words(&self.pool[live_in.range()]);
        }
        // The parameters of forward edges stay in the set for now: they count as `defined`.
        for edge in cfg.edges(function, graph, block) {
            for binding in function.bindings(edge.bindings) {
                let Some(arg) = binding.arg.vreg() else { continue };
                let all = all_dwords(arg);
                let needed =
                    if is_forward(edge) { self.live[graph as usize].members_of(binding.param) } else { all };
                self.live[Graph::of(arg.bank()) as usize].insert_some(arg, needed & all);
            }
        }
    }

    fn walk_insts(&mut self, function: &Function, insts: Span, scc_is_live: &mut bool) {
        for index in insts.range().rev() {
            let inst = &function.insts()[index];
            let mut live_dwords = 0;
            for def in function.defs(inst).iter().filter_map(|def| def.vreg()) {
                live_dwords |= self.live[Graph::of(def.bank()) as usize].members_of(def);
                self.defined.insert(def);
            }
            let writes_scc = writes_scc(inst);
            if live_dwords == 0 && !(writes_scc && *scc_is_live) && !has_effects(function, inst) {
                continue;
            }
            *scc_is_live = *scc_is_live && !writes_scc || reads_scc(function, inst);
            self.push(index as Step, *scc_is_live);
            if inst.op == Op::Copy {
                self.read_copied(function, inst, live_dwords);
                continue;
            }
            for src in function.srcs(inst).iter().filter_map(|src| src.vreg()) {
                self.live[Graph::of(src.bank()) as usize].insert(src);
            }
        }
    }

    /// A copy reads only the dwords that are needed of it.
    fn read_copied(&mut self, function: &Function, inst: &Inst, live_dwords: u32) {
        let srcs = function.srcs(inst);
        for (position, offset, dwords) in copy_parts(srcs, function.defs(inst)[0].dwords()) {
            if let (Operand::Virtual(src), 1..) = (srcs[position], dwords) {
                let needed = live_dwords >> offset & all_dwords(src);
                self.live[Graph::of(src.bank()) as usize].insert_some(src, needed);
            }
        }
    }

    fn extend_through_loops(&mut self, function: &Function, cfg: &Cfg, graph: Graph) {
        let (set, through) = (&mut self.live[graph as usize], &mut self.live_through[graph as usize]);
        for header in 0..through.len() {
            let node = cfg.node(graph, header as u32);
            if !node.is_header() {
                continue;
            }
            set.clear();
            set.add_words(&self.pool[self.live_in[graph as usize][header].range()]);
            function.bindings(node.params).iter().for_each(|binding| set.remove(binding.param));
            if node.outer_header != NO_BLOCK {
                set.add_words(&self.pool[through[node.outer_header as usize].range()]);
            }
            through[header] = set.save(&mut self.pool);
        }
    }
}
