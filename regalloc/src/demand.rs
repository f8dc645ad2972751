//! Finds where each value dies, how many registers are needed, and which values would like to share one.
//!
//! Walks the steps backward, from the sets of [`crate::liveness`]. It is run again if the scheduler moves anything.

use rgcn_gpus::Target;
use rgcn_isa::mir::{Bank, Binding, Edge, Function, Inst, Op, Operand, VReg};

use crate::Code;
use crate::cfg::{Cfg, Graph, NO_BLOCK};
use crate::constraints::{Placement, alignment, copy_parts};
use crate::liveness::{LANE_EXIT, WAVE_EXIT};
use crate::sets::{WorkSet, all_dwords, refill};

/// A number of registers for each [`Bank`].
pub(crate) type Counts = [u32; 3];

const WIDE_TUPLE: u8 = 4;

pub(crate) fn max_counts(a: Counts, b: Counts) -> Counts {
    [a[0].max(b[0]), a[1].max(b[1]), a[2].max(b[2])]
}

/// The positions of a virtual dword's life.
#[derive(Clone, Copy, Default)]
pub(crate) struct Life {
    pub def: u32,
    /// For a parameter, no earlier than the last edge that binds it.
    pub last_use: u32,
}

/// Two runs of the same width that need no move if they are in the same registers, the second dying where the
/// first is defined. A part that is defined on its own wishes to be with itself, to keep its register together.
#[derive(Clone, Copy)]
pub(crate) struct Wish(pub VReg, pub VReg);

#[derive(Default)]
pub(crate) struct Demand {
    /// For each operand, the dwords that are not live after its instruction.
    pub dying: Vec<u32>,
    /// The same for the scalar arguments of lane edges.
    pub dying_args: Vec<u32>,
    pub lives: Vec<Life>,
    pub wishes: Vec<Wish>,
    /// For each bank and position, the registers that are in use ahead of that step or during it.
    pub pressure: [Vec<u32>; 3],
    /// The most values that are live at once.
    pub peak: Counts,
    /// The most registers that one instruction needs for its own operands.
    pub floor: Counts,
    /// The widest definition.
    pub widest: Counts,
    /// For each block, how many values are live at its start.
    pub at_start: Vec<Counts>,
    pub block_peaks: Vec<Counts>,
    /// For each header, the peak of its loop, in the banks of the graph that it is a header of.
    pub loop_peaks: Vec<Counts>,
    live: [WorkSet; 2],
    edge_live: WorkSet,
    edge_params: WorkSet,
    needed_params: Vec<u32>,
    agprs: WorkSet,
    /// The dwords that are on their way into a wide tuple.
    elements: WorkSet,
    counts: Counts,
    /// What the instruction at hand needs while it runs.
    during: Counts,
    block_peak: Counts,
}

impl Demand {
    pub fn compute(&mut self, code: Code) {
        let Code { function, target, cfg, .. } = code;
        let (dwords, block_count) = (function.dword_count(), function.layout.len());
        refill(&mut self.dying, function.operands().len(), 0);
        refill(&mut self.dying_args, function.binding_count(), 0);
        refill(&mut self.lives, dwords, Life::default());
        refill(&mut self.at_start, block_count, [0; 3]);
        refill(&mut self.block_peaks, block_count, [0; 3]);
        self.pressure.iter_mut().for_each(|pressure| pressure.resize(code.liveness.steps.len(), 0));
        self.wishes.clear();
        (self.peak, self.floor, self.widest) = ([0; 3], [1, 1, 0], [0; 3]);
        self.live.iter_mut().for_each(|set| set.reset(dwords));
        [&mut self.edge_live, &mut self.edge_params, &mut self.agprs, &mut self.elements]
            .into_iter()
            .for_each(|set| set.reset(dwords));
        if target.addressable_agprs() > 0 {
            let owners = (0..dwords as u32).map(|dword| (dword, function.owner(dword)));
            let agprs = owners.filter(|&(dword, owner)| owner.bank() == Bank::Agpr && owner.first() == dword);
            agprs.for_each(|(_, owner)| self.agprs.insert(owner));
        }

        for block in (0..block_count as u32).rev() {
            self.walk_block(code, block);
        }
        for &(input, reg) in &function.inputs {
            let floor = &mut self.floor[input.bank() as usize];
            *floor = (*floor).max(reg.end() as u32);
        }
        self.find_loop_peaks(cfg);
    }

    fn walk_block(&mut self, code: Code, block: u32) {
        let Code { function, target, cfg, liveness } = code;
        let span = liveness.blocks[block as usize];
        self.live.iter_mut().for_each(WorkSet::clear);
        (self.counts, self.block_peak) = ([0; 3], [0; 3]);
        for position in (span.start..span.end).rev() {
            match liveness.steps[position as usize] {
                WAVE_EXIT => self.leave(code, Graph::Wave, block, position),
                LANE_EXIT => self.leave(code, Graph::Lane, block, position),
                index => {
                    let inst = &function.insts()[index as usize];
                    if inst.op == Op::Copy {
                        self.copy(function, inst, position);
                    } else {
                        self.instruction(function, inst, position, target);
                    }
                }
            }
            let pressure = max_counts(std::mem::take(&mut self.during), self.counts);
            (0..3).for_each(|bank| self.pressure[bank][position as usize] = pressure[bank]);
            self.block_peak = max_counts(self.block_peak, pressure);
        }
        for graph in Graph::BOTH {
            for binding in function.bindings(cfg.node(graph, block).params) {
                binding.param.ids().for_each(|dword| self.lives[dword as usize].def = span.start);
            }
        }
        self.at_start[block as usize] = self.counts;
        self.block_peaks[block as usize] = self.block_peak;
        self.peak = max_counts(self.peak, self.block_peak);
    }

    /// Makes live what the edges out of a block need.
    fn leave(&mut self, code: Code, graph: Graph, block: u32, position: u32) {
        let Code { function, cfg, liveness, .. } = code;
        for edge in cfg.edges(function, graph, block) {
            let to = cfg.target(edge);
            if edge.bindings.is_empty() {
                liveness.add_live_in(cfg, graph, to, &mut self.live[graph as usize]);
                continue;
            }
            // Kept apart, since the other edge of a fork may need the old value of a parameter of this one.
            liveness.add_live_in(cfg, graph, to, &mut self.edge_live);
            self.bind(code, edge, to > block, position);
            self.live[graph as usize].add_set(&self.edge_live);
            self.edge_live.clear();
        }
        let live = &self.live[graph as usize];
        match graph {
            Graph::Wave => self.counts[Bank::Sgpr as usize] = live.len(),
            Graph::Lane => {
                self.counts[Bank::Agpr as usize] = live.count_common(&self.agprs);
                self.counts[Bank::Vgpr as usize] = live.len() - self.counts[Bank::Agpr as usize];
            }
        }
    }

    /// Turns `edge_live` from what is live after an edge's bindings to what is live before them.
    fn bind(&mut self, code: Code, edge: Edge, is_forward: bool, position: u32) {
        let bindings = code.function.bindings(edge.bindings);
        self.needed_params.clear();
        self.edge_params.clear();
        for &Binding { param, .. } in bindings {
            // Liveness kept the arguments of a backward edge before it knew which parameters are needed.
            self.needed_params.push(if is_forward {
                self.edge_live.members_of(param)
            } else {
                all_dwords(param)
            });
            self.edge_live.remove(param);
            self.edge_params.insert(param);
            self.note_use(param, position);
            if param.dwords() != code.function.owner(param.first()).dwords() {
                self.wishes.push(Wish(param, param));
            }
        }
        for (number, &Binding { param, arg }) in bindings.iter().enumerate() {
            let Some(arg) = arg.vreg() else { continue };
            let needed = self.needed_params[number] & all_dwords(arg);
            if Graph::of(arg.bank()) != Graph::of(param.bank()) {
                let dying = self.read(arg, needed, position);
                self.dying_args[edge.bindings.start as usize + number] = dying;
                continue;
            }
            let is_free = self.edge_live.members_of(arg) == 0;
            self.edge_live.insert_some(arg, needed);
            self.note_use(arg, position);
            // Two parameters of one block are live together, however they rotate.
            let is_sibling = self.edge_params.members_of(arg) != 0;
            if needed != 0
                && is_free
                && !is_sibling
                && (arg.bank(), arg.dwords()) == (param.bank(), param.dwords())
            {
                self.wishes.push(Wish(param, arg));
            }
        }
    }

    fn copy(&mut self, function: &Function, inst: &Inst, position: u32) {
        let (Some(def), srcs) = (function.defs(inst)[0].vreg(), function.srcs(inst)) else { return };
        let needed = self.define(function, def, inst.def_range().start, position);
        let floor = &mut self.floor[def.bank() as usize];
        *floor = (*floor).max(def.dwords().into());
        for (source, offset, dwords) in copy_parts(srcs, def.dwords()) {
            let (Operand::Virtual(src), 1..) = (srcs[source], dwords) else { continue };
            let src = src.part(0, dwords);
            let needed = needed >> offset & all_dwords(src);
            let dying = self.read(src, needed, position);
            self.dying[inst.src_range().start + source] = dying;
            if dying == needed && needed != 0 && src.bank() == def.bank() {
                self.wishes.push(Wish(def.part(offset, dwords), src));
                if def.dwords() >= WIDE_TUPLE {
                    self.elements.insert(src);
                }
            }
        }
    }

    fn instruction(&mut self, function: &Function, inst: &Inst, position: u32, target: Target) {
        let operands = function.operands();
        // An operand takes whole aligned windows, and there may be a gap between the sources and a definition.
        let room = |vreg: VReg| match vreg.dwords() {
            1 => 1,
            dwords => u32::from(dwords.next_multiple_of(alignment(vreg.bank(), dwords, target))),
        };
        let (mut floor, mut written) = ([0; 3], [0; 3]);
        for index in inst.def_range() {
            let Some(def) = operands[index].vreg() else { continue };
            self.define(function, def, index, position);
            written[def.bank() as usize] += u32::from(def.dwords());
            floor[def.bank() as usize] +=
                room(def) + u32::from(alignment(def.bank(), def.dwords(), target) - 1);
        }
        let mut during = self.counts;
        for index in inst.src_range() {
            let Some(src) = operands[index].vreg() else { continue };
            self.dying[index] = all_dwords(src) & !self.live[Graph::of(src.bank()) as usize].members_of(src);
            floor[src.bank() as usize] += room(src);
        }
        for src in function.srcs(inst).iter().filter_map(|src| src.vreg()) {
            self.read(src, all_dwords(src), position);
        }
        self.floor = max_counts(self.floor, floor);

        let placement = Placement::of(inst, target);
        let mut overwrites = false;
        for (def, source) in
            [placement.ties[0].or(placement.accumulator), placement.ties[1]].into_iter().enumerate()
        {
            let (Some(source), Some(def)) = (source, function.defs(inst).get(def).and_then(|def| def.vreg()))
            else {
                continue;
            };
            let index = inst.src_range().start + usize::from(source);
            let Some(src) = function.srcs(inst).get(usize::from(source)).and_then(|src| src.vreg()) else {
                continue;
            };
            if src.bank() == def.bank() && self.dying[index] & all_dwords(def) == all_dwords(def) {
                self.wishes.push(Wish(def, src.part(0, def.dwords())));
                overwrites = true;
            } else {
                during = self.counts;
            }
        }
        if placement.is_early_clobber && !overwrites {
            during = self.counts;
        } else if !overwrites {
            self.compute_element_in_place(function, inst);
        }
        self.during = [0, 1, 2].map(|bank| during[bank] + written[bank]);
    }

    /// Lets an element of a wide tuple take the register of a source, so that the tuple's window is found early,
    /// before single values have cut up the free registers.
    #[inline]
    fn compute_element_in_place(&mut self, function: &Function, inst: &Inst) {
        let [Operand::Virtual(def)] = *function.defs(inst) else { return };
        if def.dwords() > 1 || !self.elements.contains(def.first()) {
            return;
        }
        let srcs = function.srcs(inst).iter().zip(&self.dying[inst.src_range()]).rev();
        let mut dying = srcs.filter(|(_, dying)| **dying != 0).filter_map(|(src, _)| src.vreg());
        if let Some(src) =
            dying.find(|src| src.bank() == def.bank() && function.owner(src.first()).dwords() == 1)
        {
            self.wishes.push(Wish(def, src));
            self.elements.insert(src);
        }
    }

    /// Returns the dwords that are live afterwards.
    #[inline]
    fn define(&mut self, function: &Function, def: VReg, operand: usize, position: u32) -> u32 {
        let live = &mut self.live[Graph::of(def.bank()) as usize];
        let needed = live.members_of(def);
        live.remove(def);
        self.widest[def.bank() as usize] = self.widest[def.bank() as usize].max(def.dwords().into());
        self.counts[def.bank() as usize] -= needed.count_ones();
        self.dying[operand] = all_dwords(def) & !needed;
        def.ids().for_each(|dword| self.lives[dword as usize].def = position);
        if def.dwords() != function.owner(def.first()).dwords() {
            self.wishes.push(Wish(def, def));
        }
        needed
    }

    /// Makes some dwords of `src` live, and returns those that were not.
    #[inline]
    fn read(&mut self, src: VReg, which: u32, position: u32) -> u32 {
        let live = &mut self.live[Graph::of(src.bank()) as usize];
        let new = which & !live.members_of(src);
        if new != 0 {
            live.insert_some(src, new);
            self.counts[src.bank() as usize] += new.count_ones();
        }
        self.note_use(src, position);
        new
    }

    #[inline]
    fn note_use(&mut self, vreg: VReg, position: u32) {
        for dword in vreg.ids() {
            let last_use = &mut self.lives[dword as usize].last_use;
            *last_use = position.max(*last_use);
        }
    }

    fn find_loop_peaks(&mut self, cfg: &Cfg) {
        refill(&mut self.loop_peaks, self.block_peaks.len(), [0; 3]);
        for graph in Graph::BOTH {
            for block in (0..self.block_peaks.len()).rev() {
                let node = cfg.node(graph, block as u32);
                if node.header == NO_BLOCK {
                    continue;
                }
                for &bank in graph.banks() {
                    let bank = bank as usize;
                    let peak = self.block_peaks[block][bank].max(self.loop_peaks[node.header as usize][bank]);
                    self.loop_peaks[node.header as usize][bank] = peak;
                    if let Some(outer) = self.loop_peaks.get_mut(node.outer_header as usize) {
                        outer[bank] = outer[bank].max(peak);
                    }
                }
            }
        }
    }
}
