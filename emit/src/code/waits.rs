//! Decides where the wave waits for memory, and for what count.
//!
//! Guarantees, on every path of the wave, that no instruction reads or overwrites a register that a
//! load has yet to write, that the kinds named by an `Item::Wait` are complete there, that no
//! scalar load is in flight at a vector store, that loads into LDS have landed where markers say,
//! and that VCCZ is fresh at a branch on it.
//!
//! A counter's operations finish in order, so the result of one with `n` younger ones behind it has
//! arrived when the count is `n` or less. Where paths join, the smallest `n` holds. Registers are
//! tracked whole, and whatever EXEC was.

mod counters;
mod landing;
mod samples;

use super::counts::{COUNTERS, Counts, LDS, NO_WAIT, VECTOR};
use super::dataflow::{Analysis, Solver};
use super::footprint::{AGPR_ROTATION, Footprint, SLOTS, slots};
use super::step::{Code, Node, Step};
use super::traits::Traits;
use counters::{Counters, Kinds};
use rgcn_gpus::{Feature, Generation, Target};
use rgcn_isa::program::{Item, Pending};
use rgcn_isa::{Format, Inst, Opcode, Reg};
use std::ops::Range;

/// A register that a load has yet to write, and the counts at which it has.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Outstanding {
    slot: u16,
    counts: Counts,
}

/// What holds for the wave as a whole.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Summary {
    /// The kinds of operation that may be in flight on each counter.
    in_flight: [Kinds; COUNTERS],
    is_vccz_stale: bool,
}

#[derive(Clone, Default)]
struct Entry {
    summary: Summary,
    /// A part of [`Waits::pool`], by ascending slot.
    registers: Range<usize>,
}

#[derive(Default)]
pub(super) struct Waits {
    entries: Vec<Entry>,
    pool: Vec<Outstanding>,
    /// For each slot and counter, the number of the operation that writes it. Valid only while the
    /// slot is marked.
    writers: Vec<[u32; COUNTERS]>,
}

impl Waits {
    pub fn insert(
        &mut self,
        code: &mut Code,
        items: &mut Vec<Item>,
        target: Target,
        solver: &mut Solver,
    ) {
        let may_sample = code.traits.contains(Traits::SAMPLE) || code.frame.has_foreign_callers;
        if may_sample && target.has(Feature::SplitWaitCounters) {
            self.solve(code, items, target, true, solver);
            samples::insert_waits(code, items, target);
        }
        self.solve(code, items, target, false, solver);
    }

    fn solve(
        &mut self,
        code: &mut Code,
        items: &[Item],
        target: Target,
        are_samples: bool,
        solver: &mut Solver,
    ) {
        let counters = Counters::of(target, are_samples);
        self.entries.clear();
        self.entries.resize(code.nodes.len(), Entry::default());
        self.pool.clear();
        self.writers.resize(SLOTS, [0; COUNTERS]);
        if code.frame.is_function {
            self.entries[0].summary.in_flight =
                counters.left_in_flight(code.frame.has_foreign_callers);
        }
        let mut tracker = Tracker {
            buffers: self,
            nodes: &code.nodes,
            steps: &mut code.steps,
            items,
            target,
            counters,
            summary: Summary::default(),
            marked: [0; SLOTS / 64],
            footprint: Footprint::NONE,
            issued: [0; COUNTERS],
            finished: [0; COUNTERS],
            announced: 0,
        };
        solver.solve(&code.nodes, &mut tracker);
    }
}

/// Makes one wait of two that have only an arithmetic instruction between them. That then starts
/// later, by no more than the second wait would have taken to issue.
fn join_neighbours(step: &mut Step, next: &mut Step) {
    let is_short = step.traits.contains(Traits::PLAIN_VALU)
        && !step.traits.intersects(Traits::WMMA | Traits::TRANS);
    if is_short && step.before.counts != Counts::NONE {
        step.before.counts = step
            .before
            .counts
            .min(std::mem::replace(&mut next.before.counts, Counts::NONE));
    }
}

/// Lets an LDS wait also cover the next, if only a few LDS instructions lie between them and enough
/// stay in flight to keep the LDS busy. `run` ends with the step that waits.
fn join_across_lds(run: &mut [Step]) {
    const MOST_BETWEEN: usize = 3;
    const FEWEST_IN_FLIGHT: u8 = 8;
    let Some((step, earlier)) = run.split_last_mut() else {
        return;
    };
    let count = step.before.counts.0[LDS];
    if count == NO_WAIT || count < FEWEST_IN_FLIGHT {
        return;
    }
    let first = (earlier.iter_mut().rev().take(MOST_BETWEEN).zip(1..))
        .take_while(|(step, _)| step.traits.contains(Traits::LDS))
        .find(|(step, _)| step.before.counts.0[LDS] != NO_WAIT);
    if let Some((first, between)) = first {
        let joined = &mut first.before.counts.0[LDS];
        *joined = (count - between).min(*joined);
        step.before.counts.0[LDS] = NO_WAIT;
    }
}

/// What a memory instruction may write. As in LLVM, that is all the data of a buffer's
/// compare-and-swap.
fn result_of(inst: &Inst) -> Option<Reg> {
    let data = inst.srcs[3]
        .reg()
        .filter(|_| inst.opcode.format() == Format::Mubuf);
    inst.defs[0].map(|result| data.unwrap_or(result))
}

/// The state within one node.
struct Tracker<'a> {
    buffers: &'a mut Waits,
    nodes: &'a [Node],
    steps: &'a mut [Step],
    items: &'a [Item],
    target: Target,
    counters: Counters,
    summary: Summary,
    /// A bit for each slot that may be outstanding.
    marked: [u64; SLOTS / 64],
    /// That of the marked slots.
    footprint: Footprint,
    /// The number of each counter's latest operation, and of the latest that is known to have
    /// finished.
    issued: [u32; COUNTERS],
    finished: [u32; COUNTERS],
    /// The objects that the next load into LDS writes, if a marker has named them.
    announced: u8,
}

impl Analysis for Tracker<'_> {
    fn visit(&mut self, node: usize) {
        // Numbering starts high enough that every operation from before the node has a positive
        // number.
        const LATEST: u32 = NO_WAIT as u32;
        let entry = &self.buffers.entries[node];
        self.summary = entry.summary;
        (self.marked, self.issued, self.finished) =
            ([0; SLOTS / 64], [LATEST; COUNTERS], [0; COUNTERS]);
        for outstanding in &self.buffers.pool[entry.registers.clone()] {
            let slot = usize::from(outstanding.slot);
            self.marked[slot / 64] |= 1 << (slot % 64);
            self.buffers.writers[slot] =
                outstanding.counts.0.map(|count| LATEST - u32::from(count));
        }
        self.fold_marks();
        let steps = std::mem::take(&mut self.steps);
        let run = &mut steps[self.nodes[node].steps.clone()];
        for at in 0..run.len() {
            self.advance(&mut run[at]);
            if run[at].before.counts != Counts::NONE
                && let [.., previous, step] = &mut run[..=at]
            {
                join_neighbours(previous, step);
                join_across_lds(&mut run[..=at]);
            }
        }
        self.steps = steps;
    }

    fn flow_into(&mut self, node: usize, widen: bool) -> bool {
        let old = self.buffers.entries[node].clone();
        let summary = Summary {
            in_flight: std::array::from_fn(|at| {
                old.summary.in_flight[at] | self.summary.in_flight[at]
            }),
            is_vccz_stale: old.summary.is_vccz_stale || self.summary.is_vccz_stale,
        };
        let start = self.buffers.pool.len();
        let grew = self.append_union(old.registers, widen);
        let entry = &mut self.buffers.entries[node];
        entry.summary = summary;
        if grew {
            entry.registers = start..self.buffers.pool.len();
        } else {
            self.buffers.pool.truncate(start);
        }
        grew || summary != old.summary
    }
}

impl Tracker<'_> {
    /// Appends to the pool the union of a list and the current state, and says whether it differs
    /// from the list.
    fn append_union(&mut self, mut old: Range<usize>, widen: bool) -> bool {
        let mut grew = false;
        for word in 0..self.marked.len() {
            let mut bits = self.marked[word];
            while bits != 0 {
                let slot = word * 64 + bits.trailing_zeros() as usize;
                bits &= bits - 1;
                let mut counts = self.counts_for(slot);
                if counts == Counts::NONE {
                    continue;
                }
                let pool = &mut self.buffers.pool;
                let mut before = Counts::NONE;
                while let Some(&earlier) = pool[old.clone()]
                    .first()
                    .filter(|it| usize::from(it.slot) <= slot)
                {
                    old.start += 1;
                    if usize::from(earlier.slot) == slot {
                        before = earlier.counts;
                    } else {
                        pool.push(earlier);
                    }
                }
                counts = counts.min(before);
                grew |= counts != before;
                if widen && counts != before {
                    counts.0 = counts
                        .0
                        .map(|count| if count == NO_WAIT { count } else { 0 });
                }
                pool.push(Outstanding {
                    slot: slot as u16,
                    counts,
                });
            }
        }
        self.buffers.pool.extend_from_within(old);
        grew
    }

    fn fold_marks(&mut self) {
        let [scalar, vgprs, agprs] = [0, 4, 8].map(|at| {
            self.marked[at..at + 4]
                .iter()
                .fold(0, |all, word| all | word)
        });
        self.footprint = Footprint {
            scalar,
            vector: vgprs | agprs.rotate_left(AGPR_ROTATION),
        };
    }

    /// The counts at which a marked slot is written, if the counters run in order.
    fn counts_for(&self, slot: usize) -> Counts {
        let writers = &self.buffers.writers[slot];
        Counts(std::array::from_fn(|at| {
            if writers[at] > self.finished[at] {
                (self.issued[at] - writers[at]).min(self.counters.largest_wait[at].into()) as u8
            } else {
                NO_WAIT
            }
        }))
    }

    #[inline(always)]
    fn require(&mut self, reg: Reg, needed: &mut Counts) {
        if Footprint::of(reg).intersects(self.footprint) {
            self.require_slots(slots(reg), needed);
        }
    }

    fn require_slots(&mut self, slots: Range<usize>, needed: &mut Counts) {
        for slot in slots {
            if self.is_marked(slot) {
                let counts = self.counts_for(slot);
                if counts == Counts::NONE {
                    self.marked[slot / 64] &= !(1 << (slot % 64));
                    self.fold_marks();
                }
                *needed = needed.min(counts);
            }
        }
    }

    /// The wait after which no operation of these kinds is in flight.
    fn drain(&self, kinds: Kinds) -> Counts {
        Counts(self.summary.in_flight.map(|in_flight| {
            if in_flight.intersects(kinds) {
                0
            } else {
                NO_WAIT
            }
        }))
    }

    fn advance(&mut self, step: &mut Step) {
        (step.before.counts, step.before.refreshes_vccz) = (Counts::NONE, false);
        let waits_for_kinds = Traits::MARKER
            | Traits::TRANSFER
            | Traits::BARRIER
            | Traits::LANE_MEMORY
            | Traits::READS_VCC_IMPLICITLY;
        let may_name_pending = (step.reads | step.writes).intersects(self.footprint);
        let matters = waits_for_kinds | Traits::COUNTED | Traits::WRITES_VCC;
        if !may_name_pending && !step.traits.intersects(matters) {
            return;
        }
        step.before.refreshes_vccz =
            self.summary.is_vccz_stale && step.traits.contains(Traits::BRANCH_ON_VCC);
        if may_name_pending || step.traits.intersects(waits_for_kinds) {
            step.before.counts = match self.items.get(step.item as usize) {
                Some(&Item::Marker(marker)) => self.pass_marker(marker),
                _ => self.needed_by(step),
            };
            if step.before.counts != Counts::NONE {
                self.wait(&mut step.before.counts);
            }
        }
        if step.traits.intersects(Traits::COUNTED) {
            self.issue(step);
        } else if step.traits.contains(Traits::TRANSFER) {
            self.summary.in_flight = self.counters.left_in_flight(false);
        }
        if step
            .traits
            .intersects(Traits::WRITES_VCC | Traits::SCALAR_MEMORY | Traits::BRANCH_ON_VCC)
        {
            self.track_vccz(step);
        }
    }

    fn needed_by(&mut self, step: &Step) -> Counts {
        let (inst, traits, target) = (step.inst(self.items), step.traits, self.target);
        let mut needed = Counts::NONE;
        if self.summary.in_flight == [Kinds::empty(); COUNTERS] {
            (self.marked, self.footprint) = ([0; SLOTS / 64], Footprint::NONE);
            return needed;
        }
        if step.writes.intersects(self.footprint) {
            inst.def_regs()
                .for_each(|reg| self.require(reg, &mut needed));
        }
        if traits.contains(Traits::VECTOR_MEMORY)
            && !traits.intersects(Traits::FLAT | Traits::SAMPLE)
            && target.generation() < Generation::Gfx12
            && !self.summary.in_flight[VECTOR].intersects(Kinds::FLAT | Kinds::SAMPLES)
        {
            // Two vector loads write their registers in order, unless one goes through a sampler.
            needed.0[VECTOR] = NO_WAIT;
        }
        if step.reads.intersects(self.footprint) {
            inst.src_regs()
                .for_each(|reg| self.require(reg, &mut needed));
        }
        if traits.intersects(Traits::READS_VCC_IMPLICITLY) {
            self.require(Reg::VCC, &mut needed);
        }

        let mut kinds = Kinds::from(step.ordering);
        if traits.contains(Traits::BARRIER) && !target.has(Feature::BackOffBarrier) {
            kinds = Kinds::from(Pending::ALL);
        }
        if traits.intersects(Traits::LDS | Traits::FLAT) {
            kinds |= Kinds::LOADS_TO_LDS;
        }
        // A reload may have come between a fence's wait and its invalidation.
        if matches!(
            inst.opcode,
            Opcode::BufferGl0Inv | Opcode::BufferGl1Inv | Opcode::BufferWbinvl1Vol
        ) {
            kinds |= Kinds::LOADS;
        }
        // The store may alias what the scalar load reads.
        if traits.contains(Traits::VECTOR_STORE)
            || step.before.refreshes_vccz && target.has(Feature::ScalarLoadVcczBug)
        {
            kinds |= Kinds::SCALAR;
        }
        if kinds.is_empty() {
            needed
        } else {
            needed.min(self.drain(kinds))
        }
    }

    /// Lowers the counts to what proves something, and notes what has finished by then.
    fn wait(&mut self, counts: &mut Counts) {
        // As in LLVM, a flat access spoils both of its counters for as long as it may be on either.
        let anywhere = self.summary.in_flight.into_iter().collect::<Kinds>() & Kinds::FLAT;
        for (at, count) in counts
            .0
            .iter_mut()
            .enumerate()
            .filter(|(_, count)| **count != NO_WAIT)
        {
            if (self.summary.in_flight[at] | anywhere).intersects(self.counters.unordered) {
                *count = 0;
            }
            if *count == 0 {
                self.summary.in_flight[at] = Kinds::empty();
            }
            self.finished[at] = self.finished[at].max(self.issued[at] - u32::from(*count));
        }
    }

    fn issue(&mut self, step: &Step) {
        // Cache operations may finish out of turn. Not numbering them makes other waits stricter,
        // never looser.
        let is_numbered = !step.traits.contains(Traits::CACHE_CONTROL);
        let inst = step.inst(self.items);
        for (at, kinds) in self
            .counters
            .raised_by(inst, step.traits)
            .into_iter()
            .flatten()
        {
            self.issued[at] += u32::from(is_numbered);
            let kinds = if kinds.contains(Kinds::LOADS_TO_LDS) {
                self.load_into_lds(kinds)
            } else {
                kinds
            };
            self.summary.in_flight[at] |= kinds;
            if let Some(result) = result_of(inst) {
                self.footprint |= Footprint::of(result);
                slots(result).for_each(|slot| self.note_writer(slot, at));
            }
        }
    }

    /// The counter's latest operation writes the slot.
    #[inline]
    fn note_writer(&mut self, slot: usize, counter: usize) {
        if !self.is_marked(slot) {
            self.marked[slot / 64] |= 1 << (slot % 64);
            self.buffers.writers[slot] = [0; COUNTERS];
        }
        self.buffers.writers[slot][counter] = self.issued[counter];
    }

    #[inline]
    fn is_marked(&self, slot: usize) -> bool {
        self.marked[slot / 64] >> (slot % 64) & 1 != 0
    }

    fn track_vccz(&mut self, step: &Step) {
        if !self.target.has(Feature::PartialVccWriteBug) {
            return;
        }
        if step.before.refreshes_vccz {
            self.summary.is_vccz_stale = false;
        } else if step.traits.contains(Traits::WRITES_VCC) {
            self.summary.is_vccz_stale =
                !step.inst(self.items).def_regs().any(|reg| reg == Reg::VCC);
        }
        if self.target.has(Feature::ScalarLoadVcczBug) && self.drain(Kinds::SCALAR) != Counts::NONE
        {
            self.summary.is_vccz_stale = true;
        }
    }
}
