//! The list scheduler: hides latency, and keeps the units busy side by side.
//!
//! **Requires** an order whose demand for registers is acceptable. **Guarantees** that the new one
//! needs no more than that or than the limits, and that liveness describes it.
//!
//! It follows a wave's clock through each region, by [`rgcn_isa::Timing`]. Of the steps that could
//! start now, the highest goes next, if the [`Headroom`] allows. One that it refuses is *parked* until
//! the step in its way has gone.

use std::hint::select_unpredictable;

use rgcn_gpus::{Generation, Target};
use rgcn_isa::Unit;
use rgcn_isa::mir::{Function, Span};

use super::dag::{NONE, next_region};
use super::estimate::Estimate;
use super::headroom::{Growth, Headroom};
use super::queue::Queue;
use super::survey::{Survey, TICKS, delay};
use super::{each_read, inst_at, traits_at};
use crate::Code;
use crate::cfg::Cfg;
use crate::demand::{Counts, Demand};
use crate::liveness::Liveness;
use crate::steps::{Step, Traits};

const MIN_REGION: u32 = 3;
/// How many steps after the last load or matrix instruction may be moved into its latency.
const TAIL: u32 = 16;
/// Registers that are left alone, for the gaps between tuples.
const GAPS: Counts = [6, 3, 0];
/// A kernel with tuples of this width has larger gaps, and gets this much more.
const WIDE_TUPLE: u32 = 8;
/// How many steps a load or a matrix instruction may overtake, and how many any other.
const URGENT_REACH: u32 = 1024;
const FILLER_REACH: u32 = 192;
/// How long before it is due a load may go, if it would overtake more than a few steps.
const EARLINESS: u32 = 128 * TICKS;
const FEW_STEPS: u32 = 16;
/// The most VGPRs that loads leave to arithmetic, where that has a latency to fill.
const KEPT_FOR_FILLERS: i32 = 8;

#[derive(Default)]
pub(super) struct ListScheduler {
    survey: Survey,
    headroom: Headroom,
    limits: Growth,
    urgent_limits: Growth,
    filler_limits: Growth,
    region: Span,
    /// Nodes that wait only for the clock, and for each unit those that wait only for their turn.
    pending: Queue,
    ready: [Queue; Unit::COUNT],
    clock: u32,
    free_at: [u32; Unit::COUNT],
    /// For the region's [`Estimate`].
    busy: [u32; Unit::COUNT],
    starved: u32,
    parked_loads: u32,
    /// The first node that has not been issued.
    oldest: u32,
    order: Vec<Step>,
}

impl ListScheduler {
    pub fn run(
        &mut self,
        function: &Function,
        target: Target,
        cfg: &Cfg,
        liveness: &mut Liveness,
        demand: &mut Demand,
        limits: Counts,
    ) -> Estimate {
        self.limits = [0, 1, 2].map(|bank| {
            let wide = WIDE_TUPLE * u32::from(liveness.widest[bank] >= WIDE_TUPLE);
            limits[bank].saturating_sub(GAPS[bank] + wide) as i32
        });
        self.urgent_limits = self.limits;
        if target.generation() >= Generation::Gfx10 {
            self.urgent_limits[1] -= (self.limits[1] / 8).min(KEPT_FOR_FILLERS);
        }
        self.survey.begin(function, cfg);
        self.headroom.peak = [0; 3];
        let mut estimate = Estimate::default();
        for block in 0..liveness.blocks.len() {
            let mut rest = liveness.blocks[block];
            let mut has_gaps = false;
            let frequency = u64::from(cfg.frequency(block as u32));
            while let Some(mut region) = next_region(&liveness.steps, &mut rest) {
                let code = Code::new(function, target, cfg, liveness);
                let end = end_of_long_stalls(code, region, frequency > 1);
                estimate.add_arithmetic(frequency * u64::from(region.end - end), target);
                region.end = end;
                if region.end - region.start < MIN_REGION {
                    continue;
                }
                let steps = liveness.steps[region.range()].iter();
                let traits = steps.fold(Traits::empty(), |all, step| all | step.traits);
                if traits.contains(Traits::WIDE) && !std::mem::replace(&mut has_gaps, true) {
                    self.headroom
                        .count_gaps(code, demand, liveness.blocks[block]);
                }
                self.region = region;
                self.survey.run(code, region);
                self.headroom.start(demand, region);
                self.filler_limits = self.headroom.limits_for_filling(self.limits);
                self.schedule(function, target, cfg, liveness, demand);
                estimate.alone += frequency * u64::from(self.clock);
                estimate.starved += frequency * u64::from(self.starved);
                for (total, busy) in estimate.busy.iter_mut().zip(self.busy) {
                    *total += frequency * u64::from(busy);
                }
            }
        }
        for bank in 0..3 {
            let reached = self.headroom.peak[bank].min(self.limits[bank]);
            demand.peak[bank] = demand.peak[bank].max(reached as u32);
        }
        estimate
    }

    fn schedule(
        &mut self,
        function: &Function,
        target: Target,
        cfg: &Cfg,
        liveness: &mut Liveness,
        demand: &Demand,
    ) {
        (self.clock, self.free_at, self.oldest) = (0, [0; Unit::COUNT], 0);
        (self.busy, self.starved) = ([0; Unit::COUNT], 0);
        self.order.clear();
        let (start, count) = (self.region.start as usize, self.survey.nodes.len() as u32);
        let is_glued = |liveness: &Liveness, node: u32| {
            let step = &liveness.steps[start + node as usize];
            step.traits.contains(Traits::SCC_IS_LIVE_BEFORE)
        };
        for node in 0..count {
            if self.survey.dag.node(node).preds == 0 && !is_glued(liveness, node) {
                self.offer(node);
            }
        }
        while self.oldest < count {
            let mut node = self.next_ready();
            let code = Code::new(function, target, cfg, liveness);
            if node != self.oldest
                && let Some(obstacle) = self.obstacle(code, demand, node)
            {
                let first = &mut self.survey.nodes[obstacle as usize].first_parked;
                self.survey.nodes[node as usize].next_parked = std::mem::replace(first, node);
                self.parked_loads += u32::from(self.survey.nodes[node as usize].is_urgent);
                continue;
            }
            self.issue(function, liveness, node);
            while is_glued(liveness, node + 1) {
                node += 1;
                self.issue(function, liveness, node);
            }
            while let Some(&passed) = self
                .survey
                .nodes
                .get(self.oldest as usize)
                .filter(|it| it.is_issued)
            {
                self.headroom.pass(demand, self.oldest);
                self.oldest += 1;
                let mut parked = passed.first_parked;
                while parked != NONE {
                    self.offer(parked);
                    self.parked_loads -= u32::from(self.survey.nodes[parked as usize].is_urgent);
                    parked = self.survey.nodes[parked as usize].next_parked;
                }
            }
        }
        liveness.steps[self.region.range()].copy_from_slice(&self.order);
    }

    #[inline]
    fn offer(&mut self, node: u32) {
        let this = &self.survey.nodes[node as usize];
        self.ready[this.timing.unit as usize].push(key(this.height, node));
    }

    /// Takes the highest node that can start, at the earliest time that any can.
    fn next_ready(&mut self) -> u32 {
        loop {
            while due_time(self.pending.first()) <= self.clock {
                let node = !(self.pending.pop() as u32);
                self.offer(node);
            }
            let start_of = |unit: Unit| match unit.has_queue() {
                true => 0,
                false => self.free_at[unit as usize],
            };
            let first_of = |unit: Unit| self.ready[unit as usize].first();
            let best = Unit::ALL.iter().fold(0, |best, &unit| {
                best.max(select_unpredictable(
                    start_of(unit) <= self.clock,
                    first_of(unit),
                    0,
                ))
            });
            if best != 0 {
                let node = !(best as u32);
                self.ready[self.survey.nodes[node as usize].timing.unit as usize].pop();
                return node;
            }
            let next_event =
                Unit::ALL
                    .iter()
                    .fold(due_time(self.pending.first()), |next, &unit| {
                        next.min(select_unpredictable(
                            first_of(unit) != 0,
                            start_of(unit),
                            u32::MAX,
                        ))
                    });
            if self.parked_loads > 0 {
                self.starved += next_event - self.clock;
            }
            self.clock = next_event;
        }
    }

    /// The node that must have gone before this one may go early.
    fn obstacle(&self, code: Code, demand: &Demand, node: u32) -> Option<u32> {
        let this = &self.survey.nodes[node as usize];
        let (reach, limits) = match this.is_urgent || this.is_matrix {
            true => (URGENT_REACH, self.urgent_limits),
            false => (FILLER_REACH, self.filler_limits),
        };
        let distance = node - self.oldest;
        if distance > reach {
            return Some(node - reach);
        }
        // Long before it is due, it would only take registers from those that are.
        let is_premature = this.height + EARLINESS < self.survey.nodes[self.oldest as usize].height;
        if this.is_urgent && is_premature && distance > FEW_STEPS {
            return Some(self.oldest + distance / 4);
        }
        let mut growth = this.born.map(i32::from);
        if self.headroom.surely_fits(growth, limits) {
            return None;
        }
        each_read(code, self.region.start + node, |value, bank, _| {
            let reads = self.survey.reads[value];
            growth[bank as usize] -= i32::from(reads.count == 1 && reads.killer != NONE);
        });
        let passed = Span {
            start: self.oldest,
            end: node,
        };
        self.headroom.obstacle(demand, passed, growth, limits)
    }

    fn issue(&mut self, function: &Function, liveness: &mut Liveness, node: u32) {
        let (step, position) = (
            liveness.steps[(self.region.start + node) as usize],
            self.region.start + self.order.len() as u32,
        );
        let this = self.survey.nodes[node as usize];
        self.survey.nodes[node as usize].is_issued = true;
        self.headroom.take(node, this.born.map(i32::from));

        let inst = &function.insts()[step.inst as usize];
        for def in function.defs(inst).iter().filter_map(|def| def.vreg()) {
            def.ids()
                .for_each(|value| liveness.lives[value as usize].def = position);
        }
        for (src, dying) in function
            .srcs(inst)
            .iter()
            .zip(&mut liveness.dying[inst.src_range()])
        {
            let Some(src) = src.vreg() else { continue };
            *dying = 0;
            for (offset, value) in src.ids().enumerate() {
                let reads = &mut self.survey.reads[value as usize];
                reads.count -= 1;
                if reads.count > 0 {
                    continue;
                }
                let last_use = &mut liveness.lives[value as usize].last_use;
                if *last_use < self.region.end {
                    *last_use = position;
                }
                if reads.killer != NONE {
                    *dying |= 1 << offset;
                    let killer = std::mem::replace(&mut reads.killer, NONE);
                    self.headroom.free(killer.max(node), src.bank());
                }
            }
        }
        self.order.push(step);

        let free_at = &mut self.free_at[this.timing.unit as usize];
        let started = self.clock.max(*free_at);
        *free_at = started + u32::from(this.timing.busy);
        self.busy[this.timing.unit as usize] += u32::from(this.timing.busy);
        self.clock += u32::from(this.timing.issue);
        let (nodes, pending, ready, clock) = (
            &mut self.survey.nodes,
            &mut self.pending,
            &mut self.ready,
            self.clock,
        );
        self.survey.dag.release(node, |link, is_last| {
            let succ = &mut nodes[link.succ as usize];
            if link.awaits {
                succ.earliest = succ.earliest.max(started + delay(&this, succ));
            }
            if is_last && succ.earliest > clock {
                pending.push(key(!succ.earliest, link.succ));
            } else if is_last {
                ready[succ.timing.unit as usize].push(key(succ.height, link.succ));
            }
        });
    }
}

/// Of nodes with the same priority, the oldest comes first.
#[inline]
fn key(priority: u32, node: u32) -> u64 {
    u64::from(priority) << 32 | u64::from(!node)
}

/// That of a pending node's key, and for an empty queue never.
#[inline]
fn due_time(key: u64) -> u32 {
    !((key >> 32) as u32)
}

/// Where a region is left to the emitter, which mends short stalls for less. On RDNA every
/// instruction has a latency, which in a loop is worth a schedule.
fn end_of_long_stalls(code: Code, region: Span, is_in_loop: bool) -> u32 {
    if is_in_loop && code.target.generation() >= Generation::Gfx10 {
        return region.end;
    }
    let stalls = |&position: &u32| {
        let traits = traits_at(code, position);
        traits.intersects(Traits::MEMORY_UNIT | Traits::MATRIX)
            && !code.function.defs(inst_at(code, position)).is_empty()
    };
    let is_unglued =
        |&position: &u32| !traits_at(code, position).contains(Traits::SCC_IS_LIVE_BEFORE);
    match (region.start..region.end).rfind(stalls) {
        _ if code.function.has_group_markers => region.end,
        Some(last) => (last + TAIL..region.end)
            .find(is_unglued)
            .unwrap_or(region.end),
        None => region.start,
    }
}
