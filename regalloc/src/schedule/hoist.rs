//! Moves each load up, together with the arithmetic of its address, so that other work hides its latency.
//!
//! A load stops at what it depends on, at a store that it may alias, where the registers would no longer fit, or
//! after a bounded distance. Loads of one kind keep their order, since their results are counted in order, and so
//! they gather in clauses. Everything else stays where it is: a moved step is given the *slot* of the step that it
//! goes ahead of, and the new order is merged at the end.

use rgcn_isa::Format;
use rgcn_isa::mir::{Bank, Inst, Op, Order, Span};

use super::inst_at;
use crate::Code;
use crate::constraints::{is_pinned, reads_physical, reads_scc, writes_physical, writes_scc};
use crate::demand::{Counts, Demand};
use crate::liveness::{LANE_EXIT, Step};
use crate::sets::{ones, refill};

/// The most steps that move along with one load.
const MAX_SLICE: usize = 24;
const VGPR: usize = Bank::Vgpr as usize;
/// Registers that hoisting leaves alone, for the addresses in flight and the gaps between tuples.
const HEADROOM: Counts = [6, 3, 0];
/// A kernel with tuples of this width has larger gaps, and gets this much more.
const WIDE_TUPLE: u32 = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Scalar,
    Lds,
    Vector,
}

impl Kind {
    fn of(inst: &Inst) -> Option<Kind> {
        let Op::Machine(opcode) = inst.op else { return None };
        match opcode.format() {
            Format::Smem => Some(Kind::Scalar),
            Format::Ds => Some(Kind::Lds),
            _ => opcode.is_vmem().then_some(Kind::Vector),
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
    /// For each bit of an alias set.
    memory: [u32; 16],
    /// The previous load of each kind: one that does not wait for another load, and one that does.
    loads: [[u32; 2]; 3],
}

#[derive(Default)]
pub(super) struct Hoister {
    /// For each position, the slot that it has moved to.
    slots: Vec<Option<u32>>,
    /// The slot, a number that keeps the order within it, and the position.
    moved: Vec<(u32, u32, u32)>,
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
    pub fn run(&mut self, code: Code, demand: &mut Demand, limits: Counts, steps: &mut Vec<Step>) -> bool {
        let old = &code.liveness.steps;
        refill(&mut self.slots, old.len(), None);
        self.moved.clear();
        let gap = |bank: usize| if demand.widest[bank] >= WIDE_TUPLE { WIDE_TUPLE } else { 0 };
        let limits = [0, 1, 2].map(|bank| limits[bank].saturating_sub(HEADROOM[bank] + gap(bank)));
        for &span in &code.liveness.blocks {
            if demand.widest[VGPR] > 2 {
                self.count_gaps(code, demand, span);
            }
            self.block(code, demand, limits, span);
        }
        if self.moved.is_empty() {
            return false;
        }

        self.moved.sort_unstable();
        steps.clear();
        let mut moved = self.moved.iter().peekable();
        for (position, &step) in (0..).zip(old) {
            while let Some(&(_, _, from)) = moved.next_if(|entry| entry.0 == position) {
                steps.push(old[from as usize]);
            }
            if self.slots[position as usize].is_none() {
                steps.push(step);
            }
        }
        true
    }

    /// Adds to the pressure the registers that are free but of no use to another tuple: the elements of one that
    /// have died ahead of the rest, and those that are still to be computed.
    fn count_gaps(&mut self, code: Code, demand: &mut Demand, span: Span) {
        refill(&mut self.gaps, span.range().len() + 1, 0);
        let mut add_gap = |after: u32, until: u32, dwords: u8| {
            if span.start <= after && after < until && until < span.end {
                self.gaps[(after + 1 - span.start) as usize] += i32::from(dwords);
                self.gaps[(until + 1 - span.start) as usize] -= i32::from(dwords);
            }
        };
        let life = |value: u32| demand.lives[value as usize];
        for position in span.start..span.end {
            let Some(inst) = code.function.insts().get(code.liveness.steps[position as usize] as usize)
            else {
                break;
            };
            let def = code.function.defs(inst).first().and_then(|def| def.vreg());
            let Some(def) = def.filter(|def| def.dwords() > 2 && def.bank() == Bank::Vgpr) else { continue };
            if inst.op == Op::Copy {
                let parts = code.function.srcs(inst).iter().filter_map(|src| src.vreg());
                let parts = parts.filter(|part| {
                    life(part.first()).last_use == position && life(part.first()).def > span.start
                });
                let first = parts.clone().map(|part| life(part.first()).def).min().unwrap_or(position);
                parts.for_each(|part| add_gap(first, life(part.first()).def, part.dwords()));
            } else if Kind::of(inst).is_some() {
                let last = def.ids().map(|value| life(value).last_use).max().unwrap_or(position);
                def.ids().for_each(|value| add_gap(life(value).last_use.max(position), last, 1));
            }
        }
        let mut gaps = 0;
        for (live, change) in demand.pressure[VGPR][span.range()].iter_mut().zip(&self.gaps) {
            gaps += change;
            *live = live.saturating_add_signed(gaps);
        }
    }

    fn block(&mut self, code: Code, demand: &mut Demand, limits: Counts, span: Span) {
        let function = code.function;
        let mut fences = Fences { pinned: span.start, ..Fences::default() };
        for position in span.start..span.end {
            let step = code.liveness.steps[position as usize];
            if step >= LANE_EXIT {
                return;
            }
            let (inst, below) = (&function.insts()[step as usize], position + 1);
            if is_pinned(function, inst) {
                fences.pinned = below;
            } else if writes_physical(function, inst) {
                fences.physical = below;
            }
            match inst.order {
                Order::Write(set) => {
                    ones(set.bits().into()).for_each(|bit| fences.memory[bit as usize] = below)
                }
                Order::Ordered => fences.memory = [below; 16],
                Order::Free | Order::Read(_) if fences.pinned != below && fences.physical != below => {
                    if let Some(kind) = Kind::of(inst) {
                        self.load(code, demand, limits, &mut fences, (position, kind));
                    }
                }
                _ => {}
            }
        }
    }

    fn load(
        &mut self,
        code: Code,
        demand: &mut Demand,
        limits: Counts,
        fences: &mut Fences,
        (position, kind): (u32, Kind),
    ) {
        let (function, inst) = (code.function, inst_at(code, position));
        let Some(def) = function.defs(inst).first().and_then(|def| def.vreg()) else { return };
        let mut bound = fences.pinned.max(position.saturating_sub(kind.window()));
        if reads_physical(function, inst, code.target) {
            bound = bound.max(fences.physical);
        }
        if let Order::Read(set) = inst.order {
            bound = ones(set.bits().into()).fold(bound, |bound, bit| bound.max(fences.memory[bit as usize]));
        }
        let [independent, dependent] = fences.loads[kind as usize];
        let reach = self.collect_slice(code, demand, (position, kind), bound.max(independent));
        bound = reach.earliest;
        // Going right behind the load that it waits for would only stall the wave sooner.
        if let Some(awaited) = reach.awaited {
            bound =
                bound.max(if dependent > awaited { dependent } else { self.slice_start(awaited, position) });
        }

        let (bank, size) = (def.bank() as usize, u32::from(def.dwords()));
        let pressure = &demand.pressure[bank][bound as usize..position as usize];
        let is_full = |&live: &u32| live + size > limits[bank];
        let mut slot = pressure.iter().rposition(is_full).map_or(bound, |full| bound + full as u32 + 1);
        let clobbers_scc =
            |slot: u32| self.slice.iter().any(|&member| member >= slot && writes_scc(inst_at(code, member)));
        while slot < position && code.liveness.scc_is_live[slot as usize] && clobbers_scc(slot) {
            slot += 1;
        }
        self.slice.retain(|&member| member >= slot);
        let is_moving = slot + (self.slice.len() as u32) < position;
        fences.loads[kind as usize][usize::from(reach.awaited.is_some())] =
            if is_moving { slot } else { position + 1 };
        if is_moving {
            self.slice.sort_unstable();
            self.slice.push(position);
            self.move_slice(code, demand, slot);
        }
    }

    /// The first member of the slice from `from` on, which is where the wait already is.
    fn slice_start(&self, from: u32, load: u32) -> u32 {
        self.slice.iter().copied().filter(|&member| member >= from).min().unwrap_or(load)
    }

    /// Gathers the steps from `bound` on that the load depends on and that could move with it.
    fn collect_slice(&mut self, code: Code, demand: &Demand, (load, kind): (u32, Kind), bound: u32) -> Reach {
        let mut reach = Reach { earliest: bound, awaited: None };
        self.slice.clear();
        let (mut reader, mut next) = (load, 0);
        loop {
            let mut previous = u32::MAX;
            for value in code
                .function
                .srcs(inst_at(code, reader))
                .iter()
                .filter_map(|src| src.vreg())
                .flat_map(|src| src.ids())
            {
                let def = demand.lives[value as usize].def;
                if def < bound
                    || def >= reader
                    || std::mem::replace(&mut previous, def) == def
                    || self.slice.contains(&def)
                {
                    continue;
                }
                let (inst, moved_to) = (inst_at(code, def), self.slots[def as usize]);
                // A parameter has the position of its block's first step.
                if !code
                    .function
                    .defs(inst)
                    .iter()
                    .filter_map(|def| def.vreg())
                    .any(|def| def.ids().contains(&value))
                {
                    previous = u32::MAX;
                    continue;
                }
                let after = moved_to.unwrap_or(def + 1);
                if Kind::of(inst).is_some_and(|awaited| awaited != Kind::Scalar || kind == Kind::Scalar) {
                    reach.awaited = reach.awaited.max(Some(after));
                }
                if moved_to.is_some() || !self.join_slice(code, def, load) {
                    reach.earliest = reach.earliest.max(after);
                }
            }
            let Some(&member) = self.slice.get(next) else { return reach };
            (reader, next) = (member, next + 1);
        }
    }

    /// Adds a step to the slice if it can move. One that passes SCC to the very next takes that along.
    fn join_slice(&mut self, code: Code, position: u32, load: u32) -> bool {
        let (function, inst) = (code.function, inst_at(code, position));
        let first = position - u32::from(reads_scc(function, inst));
        let passes_scc = writes_scc(inst_at(code, first)) && code.liveness.scc_is_live[first as usize + 1];
        let members = first..=first + u32::from(passes_scc);
        let end = members.end() + 1;
        let touches_scc = writes_scc(inst) || first < position;
        let is_scc_closed = end <= load && !code.liveness.scc_is_live[end as usize];
        let can_move = |member: u32| {
            let inst = inst_at(code, member);
            let is_slow = matches!(inst.op, Op::Machine(opcode) if opcode.matrix().is_some())
                || Kind::of(inst).is_some();
            inst.order == Order::Free
                && !is_slow
                && self.slots[member as usize].is_none()
                && !(is_pinned(function, inst)
                    || writes_physical(function, inst)
                    || reads_physical(function, inst, code.target))
        };
        let joins = self.slice.len() < MAX_SLICE
            && members.contains(&position)
            && (!touches_scc || is_scc_closed && !reads_scc(function, inst_at(code, first)))
            && members.clone().all(can_move);
        if joins {
            self.slice.extend(members);
        }
        joins
    }

    fn move_slice(&mut self, code: Code, demand: &mut Demand, slot: u32) {
        for &member in &self.slice {
            let (inst, mut change) = (inst_at(code, member), [0i32; 3]);
            for (def, &dead) in code.function.defs(inst).iter().zip(&demand.dying[inst.def_range()]) {
                if let Some(def) = def.vreg() {
                    change[def.bank() as usize] += i32::from(def.dwords()) - dead.count_ones() as i32;
                }
            }
            // A value from outside the slice may have other readers on the way.
            for (src, &dying) in code.function.srcs(inst).iter().zip(&demand.dying[inst.src_range()]) {
                if let Some(src) =
                    src.vreg().filter(|src| self.slice.contains(&demand.lives[src.first() as usize].def))
                {
                    change[src.bank() as usize] -= dying.count_ones() as i32;
                }
            }
            for bank in Bank::ALL.map(|bank| bank as usize).into_iter().filter(|&bank| change[bank] != 0) {
                let crossed = &mut demand.pressure[bank][slot as usize..=member as usize];
                crossed.iter_mut().for_each(|live| *live = live.saturating_add_signed(change[bank]));
            }
            self.slots[member as usize] = Some(slot);
            self.moved.push((slot, self.moved.len() as u32, member));
        }
    }
}
