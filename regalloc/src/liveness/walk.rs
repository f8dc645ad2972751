//! The backward walk through the instructions of one block.
//!
//! It starts with what the block's edges need. A result ends the lives of its dwords and a source
//! starts them, so a source that was not live dies at that instruction. An instruction with no live
//! result and no effect gets no step, and its sources are not read.

use rgcn_gpus::Target;
use rgcn_isa::RegFile;
use rgcn_isa::mir::{Assembly, Bank, Function, Inst, Op, Operand, Span, VReg};
use rgcn_isa::refill;

use super::tally::{PerBank, Tally};
use super::{Affinity, Liveness};
use crate::Error;
use crate::cfg::{Cfg, Graph, NO_BLOCK};
use crate::constraints::{Placement, alignment, copy_parts};
use crate::demand::{Counts, max_counts};
use crate::location::PhysReg;
use crate::sets::{WorkSet, all_dwords, by_width, count, ones};
use crate::steps::{LANE_EXIT, Step, Traits, WAVE_EXIT};

/// The elements of a tuple of this width are computed in place.
const WIDE_TUPLE: u8 = 4;
/// More than any operands could free, and still within a [`PerBank`] with them.
const MOST_CLOBBERED: u32 = 1 << 14;

/// What a later instruction wants of a dword.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    None,
    /// It is on its way into a wide tuple.
    Element,
    /// It is read from a fixed register.
    Fixed,
}

#[derive(Default)]
pub(super) struct Scratch {
    pub live: [WorkSet; 2],
    pub edge_live: WorkSet,
    pub edge_params: WorkSet,
    /// The values that are live out of the block at hand.
    live_out: WorkSet,
    /// Of the values that cross an edge, those that are defined in the block at hand or after it.
    defined: WorkSet,
    /// For each dword that is defined in a loop, one more than its block. Zero for the others.
    pub loop_blocks: Vec<u32>,
    pub roles: Vec<Role>,
}

impl Scratch {
    pub fn reset(&mut self, dwords: usize) {
        let others = [
            &mut self.edge_live,
            &mut self.edge_params,
            &mut self.live_out,
            &mut self.defined,
        ];
        self.live
            .iter_mut()
            .chain(others)
            .for_each(|set| set.reset(dwords));
        refill(&mut self.roles, dwords, Role::None);
    }

    pub fn find_loop_definitions(&mut self, function: &Function, cfg: &Cfg) {
        refill(
            &mut self.loop_blocks,
            if cfg.has_loops() {
                function.dword_count()
            } else {
                0
            },
            0,
        );
        for (block, &id) in (0..).zip(&function.layout).filter(|_| cfg.has_loops()) {
            let nodes = Graph::BOTH.map(|graph| cfg.node(graph, block));
            if nodes.iter().all(|node| node.header == NO_BLOCK) {
                continue;
            }
            let mut note = |def: VReg| {
                def.ids()
                    .for_each(|dword| self.loop_blocks[dword as usize] = block + 1)
            };
            nodes
                .iter()
                .flat_map(|node| function.bindings(node.params))
                .for_each(|binding| note(binding.param));
            for inst in &function.insts()[function.block(id).insts.range()] {
                function
                    .defs(inst)
                    .iter()
                    .filter_map(|def| def.vreg())
                    .for_each(&mut note);
            }
        }
    }

    /// Those of the dwords in `which` that are defined inside the loop that has this header, if any
    /// does.
    #[inline(always)]
    pub fn defined_within(&self, header: u32, vreg: VReg, which: u32) -> u32 {
        if header == NO_BLOCK {
            return which;
        }
        let is_inside = |&offset: &u32| self.loop_blocks[(vreg.first() + offset) as usize] > header;
        ones(which.into())
            .filter(is_inside)
            .fold(0, |inside, offset| inside | 1 << offset)
    }
}

pub(super) struct Walk<'a> {
    pub out: &'a mut Liveness,
    pub function: &'a Function,
    target: Target,
    pub cfg: &'a Cfg,
    pub block: u32,
    /// For each graph, the header of the innermost loop.
    pub headers: [u32; 2],
    /// That of the step at hand.
    pub position: u32,
    pub scc_is_live: bool,
    /// The block's part of [`Liveness::floor`].
    floor: PerBank,
}

impl<'a> Walk<'a> {
    pub fn new(
        out: &'a mut Liveness,
        function: &'a Function,
        target: Target,
        cfg: &'a Cfg,
        block: u32,
        end: u32,
    ) -> Self {
        let headers = [
            cfg.node(Graph::Wave, block).header,
            cfg.node(Graph::Lane, block).header,
        ];
        let scc_is_live = function
            .block(function.layout[block as usize])
            .terminator
            .reads_scc();
        Walk {
            out,
            function,
            target,
            cfg,
            block,
            headers,
            position: end - 1,
            scc_is_live,
            floor: PerBank::default(),
        }
    }

    /// Takes the instructions on either side of the lane exit, and returns the block's first
    /// position.
    pub fn run<I: DoubleEndedIterator<Item = u32> + ExactSizeIterator>(
        mut self,
        before_exit: I,
        after_exit: I,
    ) -> Result<u32, Error> {
        if self.out.long_lived.is_empty() {
            self.out.scratch.live.iter_mut().for_each(WorkSet::clear);
        } else {
            self.keep_long_lived();
        }
        self.out.scratch.live_out.clear();
        let is_empty = after_exit.len() + before_exit.len() == 0;
        for (graph, exit, insts) in [
            (Graph::Wave, WAVE_EXIT, after_exit),
            (Graph::Lane, LANE_EXIT, before_exit),
        ] {
            let mut step = Step::exit(exit);
            self.leave(graph, &mut step);
            self.push(step);
            if is_empty {
                continue;
            }
            let scratch = &mut self.out.scratch;
            scratch.live_out.add_set(&scratch.live[graph as usize]);
            for index in insts.rev() {
                let inst = &self.function.insts()[index as usize];
                let traits = self.out.opcodes.of(inst, self.target);
                self.instruction(index, inst, traits);
            }
        }
        if self.scc_is_live {
            return Err(Error::Malformed("a block reads SCC before it writes it"));
        }
        self.out.floor = max_counts(self.out.floor, self.floor.counts());
        self.enter()?;
        Ok(self.position + 1)
    }

    /// Starts the live sets with the long-lived values that are live at the block's end.
    #[cold]
    fn keep_long_lived(&mut self) {
        let Liveness {
            long_lived,
            scratch,
            lives,
            ..
        } = &mut *self.out;
        for dword in long_lived.ending_in(self.block) {
            scratch.live[Graph::of(self.function.owner(dword).bank()) as usize].insert_one(dword);
            lives[dword as usize].last_use = lives[dword as usize].last_use.max(self.position);
        }
        scratch
            .live
            .iter_mut()
            .for_each(|live| live.clear_except(&long_lived.bits));
    }

    /// Saves what is live without the long-lived values, and ends the lives of the parameters among those.
    #[cold]
    fn save_short_lived(&mut self, graph: Graph) -> Span {
        let Liveness {
            long_lived,
            scratch,
            pool,
            ..
        } = &mut *self.out;
        let (live, short_lived) = (&mut scratch.live[graph as usize], &mut scratch.edge_live);
        short_lived.add_set(live);
        short_lived.subtract_bits(&long_lived.bits);
        let params = self
            .function
            .bindings(self.cfg.node(graph, self.block).params);
        for dword in params
            .iter()
            .flat_map(|binding| binding.param.ids())
            .filter(|&dword| long_lived.contains(dword))
        {
            live.take_one(dword);
            short_lived.insert_one(dword);
        }
        let saved = short_lived.save(pool);
        short_lived.clear();
        saved
    }

    fn enter(&mut self) -> Result<(), Error> {
        for graph in Graph::BOTH {
            let (node, scratch) = (self.cfg.node(graph, self.block), &mut self.out.scratch);
            let live = &mut scratch.live[graph as usize];
            if !node.is_reached() {
                if live.words().next().is_some() {
                    return Err(Error::Malformed(
                        "a block that no lane reaches has vector operands",
                    ));
                }
                continue;
            }
            // A value is not live on a path that skips its definition.
            scratch.live_out.subtract(live);
            live.subtract(&scratch.defined);
            self.out.live_in[graph as usize][self.block as usize] =
                if self.out.long_lived.is_empty() {
                    live.save(&mut self.out.pool)
                } else {
                    self.save_short_lived(graph)
                };
            for binding in self.function.bindings(node.params) {
                self.out.scratch.defined.insert(binding.param);
                self.out
                    .note_definition(self.function, binding.param, self.position);
            }
        }
        let scratch = &mut self.out.scratch;
        scratch.defined.add_set(&scratch.live_out);
        Ok(())
    }

    #[inline]
    pub fn push(&mut self, mut step: Step) {
        step.traits
            .set(Traits::SCC_IS_LIVE_BEFORE, self.scc_is_live);
        self.out.steps[self.position as usize] = step;
        self.position -= 1;
    }

    #[inline(always)]
    fn instruction(&mut self, index: u32, inst: &Inst, traits: Traits) {
        let function = self.function;
        let mut tally = Tally {
            traits,
            ..Tally::default()
        };
        let (needed, has_result) = match *function.defs(inst) {
            [Operand::Virtual(def)] => {
                let operand = inst.def_range().start;
                (
                    by_width!(def, self.write_result(def, operand, &mut tally)),
                    true,
                )
            }
            [] => (0, false),
            ref defs => {
                let needed;
                (needed, tally) = self.write_results(inst, tally);
                (needed, defs.iter().any(|def| !def.is_none()))
            }
        };
        // Then it must be there for some effect that it does not name.
        if !has_result && !traits.intersects(Traits::WRITES_SCC | Traits::WRITES_MEMORY) {
            tally.traits |= Traits::PINNED;
        }
        let sets_scc = || tally.traits.contains(Traits::WRITES_SCC);
        if needed == 0
            && !tally.traits.intersects(Traits::EFFECTS)
            && !(self.scc_is_live && sets_scc())
        {
            return;
        }

        let mut is_early = false;
        if traits.contains(Traits::COPY) {
            tally.freed = self.read_copied(inst, needed);
        } else {
            self.read_sources(inst, &mut tally);
            if traits.contains(Traits::PLACED) {
                is_early = self.note_tie_affinities(inst);
                if let Op::Assembly(number) = inst.op {
                    let assembly = &function.assemblies[number as usize];
                    let clobbered = self.assembly(inst, assembly, tally.floor.counts());
                    for bank in Bank::ALL {
                        let count = clobbered[bank as usize].min(MOST_CLOBBERED);
                        tally.written.add(bank, count);
                    }
                }
            } else if tally.is_element
                && tally.written.get(Bank::Vgpr) == 1
                && tally.freed.get(Bank::Vgpr) > 0
            {
                self.compute_element_in_place(inst);
            }
        }
        self.floor = self.floor.max(tally.floor);
        if tally
            .traits
            .intersects(Traits::READS_SCC | Traits::WRITES_SCC)
        {
            self.scc_is_live = tally.traits.contains(Traits::READS_SCC);
        }
        self.push(tally.step(index, is_early));
    }

    /// [`Self::write_result`] for the few instructions with several results, or a fixed one.
    #[inline(never)]
    fn write_results(&mut self, inst: &Inst, mut tally: Tally) -> (u32, Tally) {
        let mut needed = 0;
        for (operand, def) in inst.def_range().zip(self.function.defs(inst)) {
            tally.traits |= match *def {
                Operand::Fixed(..) => Traits::HAS_FIXED_OPERAND,
                Operand::Physical(reg) => Traits::of_physical_def(reg),
                _ => Traits::empty(),
            };
            if let Some(def) = def.vreg() {
                needed |= self.write_result(def, operand, &mut tally);
            }
        }
        (needed, tally)
    }

    /// Ends the lives of a result's dwords, and returns those that had one.
    #[inline(always)]
    fn write_result(&mut self, def: VReg, operand: usize, tally: &mut Tally) -> u32 {
        let bank = def.bank();
        let live = self.out.scratch.live[Graph::of(def.bank()) as usize].take(def);
        self.out.dying[operand] = all_dwords(def) & !live;
        self.out.note_definition(self.function, def, self.position);
        tally.born.add(bank, count(live));
        tally.written.add(bank, def.dwords().into());
        tally.floor.add(bank, self.room(def, true));
        if def.dwords() > 2 {
            tally.traits |= Traits::WIDE;
        } else {
            match self.out.scratch.roles[def.first() as usize] {
                Role::None => {}
                Role::Element => tally.is_element = true,
                Role::Fixed => tally.traits |= Traits::FEEDS_FIXED_OPERAND,
            }
        }
        live
    }

    /// Counts the registers that inline assembly names, and returns how many it clobbers. Its
    /// operands need `room`.
    #[cold]
    fn assembly(&mut self, inst: &Inst, assembly: &Assembly, room: Counts) -> Counts {
        let (defs, srcs) = (self.function.defs(inst), self.function.srcs(inst));
        let floor = &mut self.out.floor;
        let fixed = defs.iter().chain(srcs).filter_map(|operand| {
            if let Operand::Fixed(_, reg) = operand {
                Some((reg, true))
            } else {
                None
            }
        });
        let mut clobbered = [0; 3];
        for (reg, is_operand) in assembly
            .clobbers
            .iter()
            .map(|reg| (reg, false))
            .chain(fixed)
        {
            let Some(place) = PhysReg::of(*reg).filter(|_| reg.file != RegFile::Special) else {
                continue;
            };
            let (bank, count) = (place.bank as usize, if is_operand { 0 } else { reg.count });
            clobbered[bank] += u32::from(count);
            // Clobbering every SGPR is fine, as long as no operand needs one.
            if place.bank.is_vector() || room[bank] > 0 {
                floor[bank] = floor[bank]
                    .max(reg.end() as u32)
                    .max(room[bank] + clobbered[bank]);
            }
        }
        for (def, tie) in defs.iter().zip(&assembly.ties) {
            let src = tie.and_then(|source| srcs[usize::from(source)].vreg());
            self.out
                .affinities
                .extend(def.vreg().zip(src).map(|(def, src)| Affinity(def, src)));
        }
        clobbered
    }

    /// An operand takes whole aligned windows, and there may be a gap between the sources and a
    /// definition.
    #[inline(always)]
    fn room(&self, vreg: VReg, is_def: bool) -> u32 {
        if vreg.dwords() == 1 {
            return 1;
        }
        let gap = alignment(vreg.bank(), vreg.dwords(), self.target) - 1;
        u32::from(((vreg.dwords() + gap) & !gap) + if is_def { gap } else { 0 })
    }

    #[inline(always)]
    fn read_sources(&mut self, inst: &Inst, tally: &mut Tally) {
        for (operand, src) in (inst.src_range().start..).zip(self.function.srcs(inst)) {
            if let Operand::Virtual(src) | Operand::Fixed(src, _) = *src {
                by_width!(src, self.read_source(src, operand, tally));
            }
            if matches!(src, Operand::Fixed(..) | Operand::Physical(_)) {
                tally.traits |= self.note_register_source(src);
            }
        }
    }

    /// The traits of a source that names a physical register.
    #[cold]
    fn note_register_source(&mut self, src: &Operand) -> Traits {
        match *src {
            Operand::Fixed(src, _) => {
                self.out.scratch.roles[src.first() as usize] = Role::Fixed;
                Traits::HAS_FIXED_OPERAND
            }
            Operand::Physical(reg) => Traits::of_physical_src(reg),
            _ => Traits::empty(),
        }
    }

    #[inline(always)]
    fn read_source(&mut self, src: VReg, operand: usize, tally: &mut Tally) {
        let dying = self.read(src, all_dwords(src));
        self.out.dying[operand] = dying;
        tally.freed.add(src.bank(), count(dying));
        tally.floor.add(src.bank(), self.room(src, false));
    }

    /// A copy reads only the dwords that are needed of it. Returns how many die.
    fn read_copied(&mut self, inst: &Inst, needed: u32) -> PerBank {
        let mut freed = PerBank::default();
        let (Some(def), srcs) = (self.function.defs(inst)[0].vreg(), self.function.srcs(inst))
        else {
            return freed;
        };
        for (source, offset, dwords) in copy_parts(srcs, def.dwords()) {
            self.out.dying[inst.src_range().start + source] = 0;
            let (Operand::Virtual(src), 1..) = (srcs[source], dwords) else {
                continue;
            };
            let src = src.part(0, dwords);
            let needed = needed >> offset & all_dwords(src);
            let dying = by_width!(src, self.read(src, needed & all_dwords(src)));
            self.out.dying[inst.src_range().start + source] = dying;
            freed.add(src.bank(), count(dying));
            if dying == needed && needed != 0 && src.bank() == def.bank() {
                self.out
                    .affinities
                    .push(Affinity(def.part(offset, dwords), src));
                if def.dwords() >= WIDE_TUPLE {
                    self.out.scratch.roles[src.first() as usize] = Role::Element;
                }
            }
        }
        freed
    }

    /// Makes some dwords of `src` live, and returns those that die here. Of several operands of one
    /// instruction that name a dword, the first has it die.
    #[inline(always)]
    pub fn read(&mut self, src: VReg, which: u32) -> u32 {
        let graph = Graph::of(src.bank()) as usize;
        let new = self.out.scratch.live[graph].insert_some(src, which);
        if new == 0 {
            return 0;
        }
        self.note_use(src, new);
        self.out
            .scratch
            .defined_within(self.headers[graph], src, new)
    }

    #[inline(always)]
    pub fn note_use(&mut self, vreg: VReg, which: u32) {
        for offset in ones(which.into()) {
            let last_use = &mut self.out.lives[(vreg.first() + offset) as usize].last_use;
            *last_use = self.position.max(*last_use);
        }
    }

    /// Returns whether the definitions need registers of their own while the sources are still
    /// there.
    fn note_tie_affinities(&mut self, inst: &Inst) -> bool {
        let placement = Placement::of(inst, self.target);
        let (defs, srcs) = (self.function.defs(inst), self.function.srcs(inst));
        let mut is_early = placement.is_early_clobber;
        for (def, source) in defs.iter().zip([
            placement.ties[0].or(placement.accumulator),
            placement.ties[1],
        ]) {
            let Some(source) = source.map(usize::from) else {
                continue;
            };
            let (Some(def), Some(src)) = (def.vreg(), srcs.get(source).and_then(|src| src.vreg()))
            else {
                continue;
            };
            let dies = self.out.dying[inst.src_range().start + source] & all_dwords(def)
                == all_dwords(def);
            is_early = !(dies && src.bank() == def.bank());
            if !is_early {
                self.out
                    .affinities
                    .push(Affinity(def, src.part(0, def.dwords())));
            }
        }
        is_early
    }

    /// Lets an element of a wide tuple take the register of a source, so that the tuple's window is
    /// found early, before single values have cut up the free registers.
    fn compute_element_in_place(&mut self, inst: &Inst) {
        let [Operand::Virtual(def)] = *self.function.defs(inst) else {
            return;
        };
        if self.out.scratch.roles[def.first() as usize] != Role::Element || def.dwords() > 1 {
            return;
        }
        let srcs = self
            .function
            .srcs(inst)
            .iter()
            .zip(&self.out.dying[inst.src_range()])
            .rev();
        let mut dying = srcs.filter_map(|(src, &dying)| src.vreg().filter(|_| dying != 0));
        if let Some(src) = dying
            .find(|src| src.bank() == def.bank() && self.function.owner(src.first()).dwords() == 1)
        {
            self.out.affinities.push(Affinity(def, src));
            self.out.scratch.roles[src.first() as usize] = Role::Element;
        }
    }
}
