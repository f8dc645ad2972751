//! Sums up each loop for the walk, which decides how to build it.
//!
//! Requires a reducible function. A loop that may be unrolled with tests left in it is *closed*:
//! what follows takes the loop's values only through parameters, so that the exits of several
//! iterations can meet. The graph stays valid.

mod closing;
mod indices;
mod induction;

use cranelift_entity::EntityRef;
use rgcn_ir::{
    Block, Cfg, EdgeId, Function, Inst, LoopId, Op, Space, Terminator, Type, Unroll, Value, refill,
};
use smallvec::SmallVec;

use crate::alias::root_of;
use indices::{follows_counters, parameters_behind};
pub(crate) use induction::{Counter, staying_edge};

/// The most instructions that a loop is unrolled to.
pub(crate) const MAX_UNROLLED: u64 = 400;
/// The same for a nest that no optimiser has seen. Its copies share what follows the inner counter.
const MAX_UNROLLED_NEST: u64 = 700;
/// The same where it reads LDS, whose indices then become offsets and whose loads merge.
const MAX_UNROLLED_FOR_LDS: u64 = 1400;
/// The same where that may let a stack slot be promoted.
const MAX_UNROLLED_FOR_PROMOTION: u64 = 4096;
/// The same where the source asks for it.
const MAX_UNROLLED_BY_REQUEST: u64 = 1 << 15;
/// The most instructions, and the most iterations, that make one iteration of a loop that stays a
/// loop, unless the source says otherwise.
const MAX_PARTLY_UNROLLED: u64 = 160;
const MAX_FACTOR: u64 = 8;
/// A loop with more instructions, and a count that nobody knows, gains no more from that factor than
/// from half of it.
const MAX_SHORT: u64 = 10;
/// The most iterations of a loop that is unrolled for a bound on its count, and not the count.
const MAX_BOUNDED_COUNT: u64 = 2;
/// The iterations that an inner loop is taken to have, if the loop around it will settle them.
const TYPICAL_COUNT: u64 = 4;
/// The most instructions in all copies of a loop that is unswitched.
const MAX_UNSWITCHED: u64 = 256;
/// A loop with more exits is not closed.
const MAX_EXITS: u32 = 32;
/// A loop with more levels of loops inside it is not unrolled.
const MAX_HEIGHT: usize = 8;
/// A loop that stores to more objects is taken to store anywhere.
const MAX_WRITTEN: usize = 8;

#[derive(Clone, Default)]
pub(crate) struct Summary {
    /// Its instructions, but for those that tend to fold or be promoted, once its inner loops are unrolled.
    pub size: u64,
    /// Its one back edge, if that is in no inner loop.
    pub back_edge: Option<EdgeId>,
    pub counter: Option<Counter>,
    pub exits: u32,
    /// The levels of loops inside it.
    pub height: usize,
    pub is_convergent: bool,
    /// The pointers that its plain stores start from, each with the space of the store.
    pub written: SmallVec<[(Value, Space); 2]>,
    /// Whether it has effects besides those.
    pub writes_anywhere: bool,
    /// Empty unless it is closed: the blocks outside it whose immediate dominator is inside.
    pub frontier: SmallVec<[Block; 2]>,
    /// Its last exit.
    pub exit: Option<EdgeId>,
    /// Whether it ends, and has nothing to show for it unless its counter is used afterwards.
    pub is_idle: bool,
    /// The blocks whose branches stay inside it, and seem to go the same way in every iteration.
    pub switches: SmallVec<[Block; 2]>,
    /// Whether no optimiser seems to have been over it.
    is_fresh: bool,
    loads_from_afar: bool,
    /// Whether such a load needs no result of an earlier iteration, so that several can overlap.
    streams: bool,
    reads_lds: bool,
    is_closed: bool,
    awaits_rotation: bool,
    /// Whether it is sure to be unrolled in full.
    vanishes: bool,
    indexes_stack: bool,
    keeps_inner: bool,
    hint: Unroll,
}

impl Summary {
    pub(crate) fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// The most iterations for which it is unrolled in full.
    pub(crate) fn most_iterations(&self) -> u64 {
        let requested = MAX_UNROLLED_BY_REQUEST / self.size;
        match self.hint {
            _ if self.height > MAX_HEIGHT => 0,
            Unroll::Full => requested,
            Unroll::By(count) => requested.min(count.into()),
            Unroll::Unstated if self.indexes_stack => MAX_UNROLLED_FOR_PROMOTION / self.size,
            Unroll::Unstated if self.keeps_inner => 0,
            Unroll::Unstated if self.reads_lds && self.is_fresh && !self.loads_from_afar => {
                MAX_UNROLLED_FOR_LDS / self.size
            }
            Unroll::Unstated if self.height == 1 && self.is_fresh => MAX_UNROLLED_NEST / self.size,
            Unroll::Unstated => MAX_UNROLLED / self.size,
        }
    }

    /// The most iterations that may make one.
    fn most_factor(&self) -> u64 {
        match self.hint {
            _ if self.height != 0 || self.exits != 1 => 1,
            Unroll::Unstated => (MAX_PARTLY_UNROLLED / self.size).min(MAX_FACTOR),
            Unroll::Full => (MAX_UNROLLED / self.size).min(MAX_FACTOR),
            Unroll::By(_) => self.most_iterations(),
        }
    }

    /// The best of those up to `most` that divides the number of iterations.
    pub(crate) fn dividing_factor(&self, iterations: u64, most: u64) -> u64 {
        (2..=self.most_factor().min(most).min(iterations / 2))
            .rfind(|factor| iterations.is_multiple_of(*factor))
            .unwrap_or(1)
    }

    /// The factor for which it is worth having a second loop for the iterations that are left.
    pub(crate) fn batch_size(&self, iterations: Option<u64>) -> u64 {
        let size = match self.hint {
            Unroll::By(_) => self.most_factor(),
            Unroll::Unstated if iterations.is_none() && self.size > MAX_SHORT => {
                1 << self.most_factor().clamp(1, MAX_FACTOR / 2).ilog2()
            }
            _ => 1 << self.most_factor().max(1).ilog2(),
        };
        let pays = match iterations {
            Some(count) if matches!(self.hint, Unroll::By(_)) => !count.is_multiple_of(size.max(1)),
            Some(count) => count >= 4 * size && self.dividing_factor(count, size) * 2 < size,
            None => self.hint != Unroll::Unstated || self.is_fresh && self.streams && size > 2,
        };
        let counts_up = self.counter.is_some_and(|counter| counter.counts_up());
        if pays && counts_up && !self.is_convergent {
            size
        } else {
            1
        }
    }

    /// Whether batches are better than a copy for each iteration that may run, with so many tests
    /// left between the copies.
    pub(crate) fn prefers_batches(&self, tests: u64) -> bool {
        let size = self.batch_size(None);
        self.hint == Unroll::Unstated && !self.indexes_stack && size > 1 && tests >= size
    }

    /// Settles what the walk may try, and closes the loop if that needs it.
    fn choose_treatments(
        &mut self,
        function: &Function,
        header: Block,
        back_edge: EdgeId,
        iterations: Option<u64>,
    ) {
        let (counter, params) = (self.counter, function.params(header).len());
        let tests_first = counter.is_some_and(|counter| counter.test_block != back_edge.from);
        self.is_fresh |= tests_first;

        self.vanishes =
            self.exits == 1 && iterations.is_some_and(|count| count <= self.most_iterations());

        let is_plain = self.height == 0 && !self.is_convergent;
        let doublings = (MAX_UNSWITCHED / self.size).checked_ilog2();
        let most_switches = doublings.filter(|_| is_plain && self.is_fresh).unwrap_or(0);
        self.switches.truncate(most_switches as usize);
        let has_versions = self.batch_size(iterations) > 1 || !self.switches.is_empty();
        self.awaits_rotation = has_versions && tests_first;

        let has_effect = self.writes_anywhere || !self.written.is_empty();
        let ends = counter.is_some_and(|counter| counter.ends(function, back_edge));
        self.is_idle = is_plain && ends && !has_effect && self.exits == 1 && params == 1;

        // With no parameter, its counter is still in a slot.
        let can_close = params != 0 && self.exits <= MAX_EXITS && self.back_edge.is_some();
        self.is_closed = can_close
            && (has_versions || self.is_idle || self.unrolls_with_tests(function, iterations));
    }

    /// Whether it may be unrolled in full with more than one exit left.
    fn unrolls_with_tests(&self, function: &Function, iterations: Option<u64>) -> bool {
        let most = self.most_iterations();
        match iterations {
            Some(count) => self.exits > 1 && count.max(1) <= most,
            None if self.hint != Unroll::Unstated || self.indexes_stack => most > 1,
            None => self.counter.is_some_and(|counter| {
                let limit = match function[counter.bound] {
                    inst if matches!(inst.op, Op::UMin | Op::And) => inst.args[1],
                    _ => counter.bound,
                };
                let bound = function.constant_bits(limit).unwrap_or(u64::MAX);
                bound.div_ceil(counter.step) <= most.min(MAX_BOUNDED_COUNT)
            }),
        }
    }

    fn add_written(&mut self, place: (Value, Space)) {
        if self.written.len() == MAX_WRITTEN {
            self.writes_anywhere = true;
        } else if !self.written.contains(&place) {
            self.written.push(place);
        }
    }

    /// `iterations` is how many of them the inner loop has, if that shows already. Its copies have
    /// `shared` instructions in common.
    fn add_inner(
        &mut self,
        inner: &Summary,
        iterations: Option<u64>,
        shared: impl FnOnce() -> u64,
    ) {
        let is_wanted = inner.indexes_stack || inner.hint == Unroll::Full;
        let copies = iterations
            .or(is_wanted.then_some(TYPICAL_COUNT))
            .filter(|&count| count <= inner.most_iterations());
        self.size += inner.size;
        if let Some(copies @ 2..) = copies {
            let shared = if inner.is_fresh && inner.height == 0 {
                shared()
            } else {
                0
            };
            self.size += inner.size.saturating_sub(shared) * (copies - 1);
        }
        self.height = self.height.max(inner.height + 1);
        self.keeps_inner |= copies.is_none() || inner.keeps_inner;
        self.is_convergent |= inner.is_convergent;
        self.writes_anywhere |= inner.writes_anywhere;
        inner
            .written
            .iter()
            .for_each(|&place| self.add_written(place));
    }
}

#[derive(Default)]
pub(crate) struct Loops {
    summaries: Vec<Summary>,
    closer: closing::Closer,
}

impl std::ops::Index<LoopId> for Loops {
    type Output = Summary;

    fn index(&self, id: LoopId) -> &Summary {
        &self.summaries[id.index()]
    }
}

impl Loops {
    /// Returns whether any block got a parameter. `is_fresh` says that the input had not been
    /// optimised.
    pub(crate) fn run(&mut self, function: &mut Function, cfg: &Cfg, is_fresh: bool) -> bool {
        refill(
            &mut self.summaries,
            cfg.loops.len(),
            Summary {
                is_fresh,
                ..Summary::default()
            },
        );
        if cfg.loops.is_empty() {
            return false;
        }
        for &block in cfg.order() {
            if let Some(id) = cfg.loop_of(block) {
                self.add_block(function, cfg, id, block);
            }
        }
        for (id, this) in &cfg.loops {
            let mut summary = std::mem::take(&mut self.summaries[id.index()]);
            let iterations = finish(&mut summary, function, cfg, id);
            if let Some(parent) = this.parent {
                let shared = || invariants(function, cfg, id);
                self.summaries[parent.index()].add_inner(&summary, iterations, shared);
            }
            self.summaries[id.index()] = summary;
        }
        let has_changed = self.summaries.iter().any(Summary::is_closed)
            && self.closer.run(function, cfg, &mut self.summaries);
        if has_changed {
            let counters = self
                .summaries
                .iter_mut()
                .filter_map(|it| it.counter.as_mut());
            counters.for_each(|counter| counter.reread_bound(function));
        }
        has_changed
    }

    /// Whether a loop can be unrolled in part, or unswitched, once it tests at the bottom.
    pub(crate) fn awaits_rotation(&self) -> bool {
        self.summaries.iter().any(|summary| summary.awaits_rotation)
    }

    /// Whether no loop is left to measure again once its code has been folded.
    pub(crate) fn all_vanish(&self) -> bool {
        self.summaries.iter().all(|summary| summary.vanishes)
    }

    /// Whether unrolling may make an index into a slot constant.
    pub(crate) fn index_stack(&self) -> bool {
        self.summaries.iter().any(|summary| summary.indexes_stack)
    }

    fn add_block(&mut self, function: &Function, cfg: &Cfg, id: LoopId, block: Block) {
        let edges = function.terminator(block).edges();
        for (index, edge) in (0..).zip(edges) {
            for left in loops_between(cfg, block, edge.to) {
                self.summaries[left.index()].exits += 1;
                self.summaries[left.index()].exit = Some(EdgeId { from: block, index });
            }
        }
        let summary = &mut self.summaries[id.index()];
        summary.size += (function.insts(block).len() + edges.len() / 2) as u64;
        if summary.switches.len() < summary.switches.inline_size()
            && is_switch(function, cfg, id, block)
        {
            summary.switches.push(block);
        }
        let mut has_index = false;
        for &value in function.insts(block) {
            let inst = &function[value];
            if inst.op.is_pure() {
                summary.size -= u64::from(tends_to_fold(inst.op));
                has_index |= inst.op == Op::PtrAdd && !function.slots.is_empty();
                continue;
            }
            summary.size -= u64::from(is_slot_access(function, inst));
            summary.is_convergent |= inst.op.is_convergent();
            summary.reads_lds |=
                inst.op == Op::Load && function.ty(inst.args[0]) == Type::ptr(Space::Local);
            let space = || function.ty(inst.args[0]).space();
            if inst.op == Op::Load && matches!(space(), Some(Space::Global | Space::Buffer)) {
                summary.loads_from_afar = true;
                summary.streams = summary.streams || follows_counters(function, cfg, id, value);
            }
            if inst.op == Op::Store && inst.access().is_plain() {
                let space = space().unwrap_or(Space::Flat);
                summary.add_written((root_of(function, inst.args[0]), space));
            } else {
                summary.writes_anywhere |= inst.has_effect();
            }
        }
        for &value in function.insts(block).iter().filter(|_| has_index) {
            let inst = &function[value];
            if inst.op == Op::PtrAdd
                && !function[inst.args[1]].op.is_floating()
                && is_on_stack(function, value)
            {
                self.mark_counters(function, cfg, inst.args[1]);
            }
        }
    }

    /// Notes the loops whose unrolling may make an index into a slot constant.
    fn mark_counters(&mut self, function: &Function, cfg: &Cfg, index: Value) {
        for param in parameters_behind(function, index) {
            if let Some(id) = cfg.loop_headed_by(Block::from_u32(function[param].imm())) {
                self.summaries[id.index()].indexes_stack = true;
            }
        }
    }
}

/// The loops that hold `inside` but not `outside`, innermost first, as far out as any is unrolled.
fn loops_between(cfg: &Cfg, inside: Block, outside: Block) -> impl Iterator<Item = LoopId> + '_ {
    std::iter::successors(cfg.loop_of(inside), |&id| cfg.loops[id].parent)
        .take_while(move |&id| !cfg.loop_contains(id, outside))
        .take(MAX_HEIGHT + 1)
}

/// A guess, from the walk's way of numbering: what is older than the header's parameters is outside.
fn is_switch(function: &Function, cfg: &Cfg, id: LoopId, block: Block) -> bool {
    let Terminator::Branch { cond, edges } = function.terminator(block) else {
        return false;
    };
    let first = function.params(cfg.loops[id].header).first();
    let is_outside = |value: &Value| Some(value) < first || function[*value].op.is_floating();
    let operands = function.operands(*cond);
    edges.iter().all(|edge| cfg.loop_contains(id, edge.to))
        && (is_outside(cond)
            || function[*cond].op.is_pure()
                && !operands.is_empty()
                && operands.iter().all(is_outside))
}

fn tends_to_fold(op: Op) -> bool {
    matches!(op, Op::PtrAdd | Op::SpaceCast | Op::Bitcast | Op::ZExt)
}

/// How much of a loop's size does not change between iterations, by the same guess.
fn invariants(function: &Function, cfg: &Cfg, id: LoopId) -> u64 {
    const MOST: usize = 32;
    let this = &cfg.loops[id];
    let first = function.params(this.header).first();
    let blocks = &cfg.order()[this.blocks.start as usize..this.blocks.end as usize];
    let mut found = SmallVec::<[Value; MOST]>::new();
    for &value in blocks.iter().flat_map(|&block| function.insts(block)) {
        let is_invariant = |operand: &Value| {
            Some(operand) < first || function[*operand].op.is_floating() || found.contains(operand)
        };
        if found.len() < MOST
            && function[value].op.is_pure()
            && function.operands(value).iter().all(is_invariant)
        {
            found.push(value);
        }
    }
    found.retain(|value| !tends_to_fold(function[*value].op));
    found.len() as u64
}

fn is_slot_access(function: &Function, inst: &Inst) -> bool {
    matches!(inst.op, Op::Load | Op::Store)
        && !function.slots.is_empty()
        && is_on_stack(function, inst.args[0])
}

fn is_on_stack(function: &Function, pointer: Value) -> bool {
    function[root_of(function, pointer)].op == Op::StackAddr
}

/// Completes a summary that has all blocks and inner loops, and gives the number of iterations if
/// that is constant already.
fn finish(summary: &mut Summary, function: &Function, cfg: &Cfg, id: LoopId) -> Option<u64> {
    let header = cfg.loops[id].header;
    summary.size += 1;
    summary.hint = function.blocks[header].unroll;
    let edges = |is_back: bool| {
        (cfg.predecessors(header).iter().copied())
            .filter(move |edge| cfg.loop_contains(id, edge.from) == is_back)
    };
    let mut back_edges = edges(true);
    let back_edge = back_edges.next().filter(|_| back_edges.next().is_none())?;
    summary.back_edge = Some(back_edge).filter(|edge| cfg.loop_of(edge.from) == Some(id));
    summary.counter = Counter::find(function, cfg, id, back_edge);
    let starts = function.args(edges(false).next()?.of(function));
    summary.indexes_stack |=
        !function.slots.is_empty() && starts.iter().any(|&start| is_on_stack(function, start));
    let iterations = summary.counter.and_then(|counter| {
        let start = starts[counter.place];
        let [first, bound] = [start, counter.bound].map(|end| function.constant_bits(end));
        let repeats = counter.repeats(first?, bound?, function.ty(start).lane_mask() >> 1)?;
        Some(counter.iterations(cfg.loops[id].header, back_edge, repeats))
    });
    summary.choose_treatments(function, header, back_edge, iterations);
    iterations.or_else(|| {
        cfg.loops[id].parent.filter(|_| summary.exits == 1)?;
        induction::few_iterations(function, cfg, (id, back_edge), starts)
    })
}
