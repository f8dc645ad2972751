//! Moves each load up, together with the arithmetic of its address, so that other work hides its
//! latency.
//!
//! A load stops at what it depends on, at a store that it may alias, where the registers would no
//! longer fit, or after a bounded distance. Loads of one kind keep their order, since their results
//! are counted in order, and so they gather in clauses. Everything else stays where it is: a moved
//! step is given the *slot* of the step that it goes ahead of, and the new order is made at the
//! end.

use rgcn_isa::mir::{AliasSet, Bank, Function, Order, Span};
use rgcn_isa::refill;

use super::merge::Merger;
use super::{inst_at, traits_at};
use crate::Code;
use crate::demand::{Counts, Demand};
use crate::liveness::Liveness;
use crate::sets::count;
use crate::steps::Traits;

/// The most steps that move along with one load.
const MAX_SLICE: usize = 24;
/// Registers that hoisting leaves alone, for the addresses in flight and the gaps between tuples.
const HEADROOM: Counts = [6, 3, 0];
/// A kernel with tuples of this width has larger gaps, and gets this much more.
const WIDE_TUPLE: u32 = 8;
const VGPR: usize = Bank::Vgpr as usize;
const UNMOVED: u32 = 0;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Scalar,
    Lds,
    Vector,
}

impl Kind {
    fn of(traits: Traits) -> Kind {
        match traits {
            _ if traits.contains(Traits::SMEM) => Kind::Scalar,
            _ if traits.contains(Traits::DS) => Kind::Lds,
            _ => Kind::Vector,
        }
    }

    /// The furthest that a load moves, in steps: about what its latency could cover.
    fn window(self) -> u32 {
        match self {
            Kind::Scalar => 128,
            Kind::Lds => 64,
            Kind::Vector => 384,
        }
    }
}

/// What a load may not cross, each as the first slot below it.
#[derive(Default)]
struct Fences {
    pinned: u32,
    physical: u32,
    /// The stores so far. A run of them to the same memory has one entry.
    writes: Vec<(AliasSet, u32)>,
    /// The previous load of each kind: one that does not wait for another load, and one that does.
    loads: [[u32; 2]; 3],
}

/// A step that goes ahead of the one at `slot`. Those of one slot keep the order of their `number`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Hoisted {
    slot: u32,
    number: u32,
    from: u32,
}

#[derive(Default)]
pub(super) struct Hoister {
    moved: Vec<Hoisted>,
    /// For each position, the slot that it has moved to.
    slots: Vec<u32>,
    limits: Counts,
    fences: Fences,
    slice: Vec<u32>,
    /// For each step of the block, by how many registers the gaps grow there.
    gaps: Vec<i32>,
}

/// How far a load's address lets it go.
struct Reach {
    earliest: u32,
    /// The first slot after the last load whose result it waits for.
    awaited: Option<u32>,
}

impl Hoister {
    /// Decides what moves, and raises the peak of the demand to match.
    pub fn run(&mut self, code: Code, demand: &mut Demand, limits: Counts) {
        refill(&mut self.slots, code.liveness.steps.len(), UNMOVED);
        self.moved.clear();
        let gap = |bank: usize| {
            if code.liveness.widest[bank] >= WIDE_TUPLE {
                WIDE_TUPLE
            } else {
                0
            }
        };
        self.limits = [0, 1, 2].map(|bank| limits[bank].saturating_sub(HEADROOM[bank] + gap(bank)));
        for &span in &code.liveness.blocks {
            let steps = &code.liveness.steps[span.range()];
            let traits = steps
                .iter()
                .fold(Traits::empty(), |all, step| all | step.traits);
            if !traits.intersects(Traits::MEMORY_UNIT) {
                continue;
            }
            if traits.contains(Traits::WIDE) {
                self.count_gaps(code, demand, span);
            }
            self.block(code, demand, span);
        }
    }

    /// Makes the new order.
    pub fn apply(&mut self, function: &Function, liveness: &mut Liveness, merger: &mut Merger) {
        self.moved.sort_unstable();
        let mut moved = self.moved.iter().peekable();
        while let Some(first) = moved.peek() {
            let mut stretch = Span {
                start: first.slot,
                end: first.from + 1,
            };
            let mut position = stretch.start;
            while position < stretch.end {
                while let Some(hoisted) = moved.next_if(|hoisted| hoisted.slot == position) {
                    stretch.end = stretch.end.max(hoisted.from + 1);
                    merger.advance(function, liveness, liveness.steps[hoisted.from as usize]);
                }
                if !self.has_moved(position) {
                    merger.keep(liveness.steps[position as usize]);
                }
                position += 1;
            }
            merger.commit(function, liveness, stretch);
        }
    }

    fn has_moved(&self, position: u32) -> bool {
        self.slots[position as usize] != UNMOVED
    }

    /// Adds to the pressure the registers that are free but of no use to another tuple: the
    /// elements of one that have died ahead of the rest, and those that are still to be computed.
    fn count_gaps(&mut self, code: Code, demand: &mut Demand, span: Span) {
        refill(&mut self.gaps, span.range().len() + 1, 0);
        let mut add_gap = |after: u32, until: u32, dwords: u8| {
            if span.start <= after && after < until && until < span.end {
                self.gaps[(after + 1 - span.start) as usize] += i32::from(dwords);
                self.gaps[(until + 1 - span.start) as usize] -= i32::from(dwords);
            }
        };
        let life = |value: u32| code.liveness.lives[value as usize];
        for position in (span.start..span.end)
            .filter(|&position| traits_at(code, position).contains(Traits::WIDE))
        {
            let (inst, traits) = (inst_at(code, position), traits_at(code, position));
            let Some(def) = code.function.defs(inst)[0]
                .vreg()
                .filter(|def| def.bank() == Bank::Vgpr)
            else {
                continue;
            };
            if traits.contains(Traits::COPY) {
                let parts = code
                    .function
                    .srcs(inst)
                    .iter()
                    .filter_map(|src| Some((life(src.vreg()?.first()), src.dwords())));
                let parts =
                    parts.filter(|(life, _)| life.last_use == position && life.def >= span.start);
                let first = parts
                    .clone()
                    .map(|(life, _)| life.def)
                    .min()
                    .unwrap_or(position);
                parts.for_each(|(life, dwords)| add_gap(first, life.def, dwords));
            } else if traits.intersects(Traits::MEMORY_UNIT) {
                let last = def
                    .ids()
                    .map(|value| life(value).last_use)
                    .max()
                    .unwrap_or(position);
                def.ids()
                    .for_each(|value| add_gap(life(value).last_use.max(position), last, 1));
            }
        }
        let mut gaps = 0;
        for (live, change) in demand.pressure[VGPR][span.range()]
            .iter_mut()
            .zip(&self.gaps)
        {
            gaps += change;
            *live = live.wrapping_add_signed(gaps);
        }
    }

    fn block(&mut self, code: Code, demand: &mut Demand, span: Span) {
        (self.fences.pinned, self.fences.physical, self.fences.loads) =
            (span.start, 0, [[0; 2]; 3]);
        self.fences.writes.clear();
        for (position, step) in (span.start..).zip(&code.liveness.steps[span.range()]) {
            let (traits, below) = (step.traits, position + 1);
            if !traits.intersects(Traits::EFFECTS) {
                if traits.intersects(Traits::MEMORY_UNIT) {
                    self.load(code, demand, position, traits);
                }
                continue;
            }
            if traits.contains(Traits::PINNED) {
                self.fences.pinned = below;
                continue;
            }
            if traits.contains(Traits::WRITES_PHYSICAL) {
                self.fences.physical = below;
            }
            if traits.contains(Traits::WRITES_MEMORY) {
                let set = if let Order::Write(set) = inst_at(code, position).order {
                    set
                } else {
                    AliasSet::ALL
                };
                self.fences.writes.pop_if(|write| write.0 == set);
                self.fences.writes.push((set, below));
            }
        }
    }

    fn load(&mut self, code: Code, demand: &mut Demand, position: u32, traits: Traits) {
        let (inst, kind) = (inst_at(code, position), Kind::of(traits));
        let Some(def) = code.function.defs(inst).first().and_then(|def| def.vreg()) else {
            return;
        };
        let [independent, dependent] = self.fences.loads[kind as usize];
        let mut bound = self
            .fences
            .pinned
            .max(position.saturating_sub(kind.window()))
            .max(independent);
        if traits.contains(Traits::READS_PHYSICAL) {
            bound = bound.max(self.fences.physical);
        }
        if let Order::Read(set) = inst.order {
            let mut nearby = self
                .fences
                .writes
                .iter()
                .rev()
                .take_while(|write| write.1 > bound);
            bound = nearby
                .find(|write| write.0.intersects(set))
                .map_or(bound, |write| write.1);
        }
        let reach = self.collect_slice(code, position, kind, bound);
        bound = reach.earliest;
        // Going right behind the load that it waits for would only stall the wave sooner.
        if let Some(awaited) = reach.awaited {
            let first_wait = self
                .slice
                .iter()
                .copied()
                .filter(|&member| member >= awaited)
                .min()
                .unwrap_or(position);
            bound = bound.max(if dependent > awaited {
                dependent
            } else {
                first_wait
            });
        }

        let bank = def.bank() as usize;
        let most = self.limits[bank].checked_sub(def.dwords().into());
        let mut slot = most.map_or(position, |most| {
            bound
                + after_last_above(
                    &demand.pressure[bank][bound as usize..position as usize],
                    most,
                )
        });
        let last_scc_writer = self
            .slice
            .iter()
            .filter(|&&member| traits_at(code, member).contains(Traits::WRITES_SCC))
            .max();
        while last_scc_writer.is_some_and(|&last| slot <= last)
            && traits_at(code, slot).contains(Traits::SCC_IS_LIVE_BEFORE)
        {
            slot += 1;
        }
        self.slice.retain(|&member| member >= slot);
        let is_moving = slot + (self.slice.len() as u32) < position;
        self.fences.loads[kind as usize][usize::from(reach.awaited.is_some())] =
            if is_moving { slot } else { position + 1 };
        if is_moving {
            self.slice.sort_unstable();
            self.slice.push(position);
            self.move_slice(code, demand, slot);
        }
    }

    /// Gathers the steps from `bound` on that the load depends on and that could move with it.
    fn collect_slice(&mut self, code: Code, load: u32, kind: Kind, bound: u32) -> Reach {
        let mut reach = Reach {
            earliest: bound,
            awaited: None,
        };
        let slow = if kind == Kind::Scalar {
            Traits::MEMORY_UNIT
        } else {
            Traits::DS | Traits::VMEM
        };
        self.slice.clear();
        let (mut reader, mut next) = (load, 0);
        loop {
            for src in code
                .function
                .srcs(inst_at(code, reader))
                .iter()
                .filter_map(|src| src.vreg())
            {
                for life in &code.liveness.lives[src.first() as usize..src.ids().end as usize] {
                    let def = life.def;
                    if def < bound || def >= reader || self.slice.contains(&def) {
                        continue;
                    }
                    let after = if self.has_moved(def) {
                        self.slots[def as usize]
                    } else {
                        def + 1
                    };
                    if traits_at(code, def).intersects(slow) {
                        reach.awaited = reach.awaited.max(Some(after));
                    }
                    if !self.join_slice(code, def, load) {
                        reach.earliest = reach.earliest.max(after);
                    }
                }
            }
            let Some(&member) = self.slice.get(next) else {
                return reach;
            };
            (reader, next) = (member, next + 1);
        }
    }

    /// Adds a step to the slice if it can move. One that passes SCC to the very next takes that
    /// along.
    fn join_slice(&mut self, code: Code, position: u32, load: u32) -> bool {
        let has = |position: u32, traits: Traits| traits_at(code, position).intersects(traits);
        let staying = Traits::EFFECTS
            | Traits::MEMORY_UNIT
            | Traits::MATRIX
            | Traits::READS_MEMORY
            | Traits::READS_PHYSICAL;
        let (mut first, mut end) = (position, position + 1);
        if has(position, Traits::READS_SCC | Traits::WRITES_SCC) {
            first -= u32::from(has(position, Traits::READS_SCC));
            end = first + 1 + u32::from(has(first + 1, Traits::SCC_IS_LIVE_BEFORE));
            let is_closed = end <= load
                && !has(end, Traits::SCC_IS_LIVE_BEFORE)
                && !has(first, Traits::SCC_IS_LIVE_BEFORE);
            if !is_closed {
                return false;
            }
        }
        let joins = self.slice.len() < MAX_SLICE
            && (first..end).all(|member| !has(member, staying) && !self.has_moved(member));
        if joins {
            self.slice.extend(first..end);
        }
        joins
    }

    fn move_slice(&mut self, code: Code, demand: &mut Demand, slot: u32) {
        for &member in &self.slice {
            let (inst, mut growth) = (
                inst_at(code, member),
                code.liveness.steps[member as usize].growth,
            );
            // A value from outside the slice may have other readers on the way, and so not die any
            // sooner.
            for (src, &dying) in code
                .function
                .srcs(inst)
                .iter()
                .zip(&code.liveness.dying[inst.src_range()])
            {
                let Some(src) = src.vreg().filter(|_| dying != 0) else {
                    continue;
                };
                if !self
                    .slice
                    .contains(&code.liveness.lives[src.first() as usize].def)
                {
                    growth[src.bank() as usize] += count(dying) as i32;
                }
            }
            for (bank, growth) in growth
                .into_iter()
                .enumerate()
                .filter(|&(_, growth)| growth != 0)
            {
                let mut highest = 0;
                for live in &mut demand.pressure[bank][slot as usize..=member as usize] {
                    *live = (*live as i32 + growth).max(0) as u32;
                    highest = highest.max(*live as i32);
                }
                demand.peak[bank] = demand.peak[bank].max(self.limits[bank].min(highest as u32));
            }
            self.slots[member as usize] = slot;
            self.moved.push(Hoisted {
                slot,
                number: self.moved.len() as u32,
                from: member,
            });
        }
    }
}

/// The index after the last of `counts` that exceeds `most`, or zero.
fn after_last_above(counts: &[u32], most: u32) -> u32 {
    // A whole chunk is tested in a few vector instructions.
    const CHUNK: usize = 16;
    let exceeds = |&count: &u32| count as i32 > most as i32;
    let clear = counts
        .rchunks_exact(CHUNK)
        .take_while(|chunk| !chunk.iter().fold(false, |any, count| any | exceeds(count)));
    let end = counts.len() - CHUNK * clear.count();
    counts[..end]
        .iter()
        .rposition(exceeds)
        .map_or(0, |index| index as u32 + 1)
}
