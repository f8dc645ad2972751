//! The list scheduler: hides latency, and keeps the units busy side by side.
//!
//! **Requires** an order whose demand for registers is acceptable. **Guarantees** that the new one
//! needs no more than that or than the limits, and that liveness describes it.
//!
//! It follows a wave's clock through each region, by [`Timing`]. Of the steps that could start now,
//! the one with the most time after it goes next. That time is at least what the old order has
//! left to issue, so code that never stalls keeps its order, and a load goes up by its latency.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rgcn_gpus::{Feature, Target};
use rgcn_isa::mir::{Function, Inst, Op, Span};
use rgcn_isa::{Timing, Unit, refill};

use super::dag::{Dag, NONE, next_region};
use super::headroom::{Growth, Headroom};
use super::{each_read, inst_at};
use crate::Code;
use crate::cfg::{Cfg, Graph};
use crate::demand::{Counts, Demand};
use crate::liveness::Liveness;
use crate::steps::{Step, Traits};

pub fn tune(index: usize, default: i32) -> i32 {
    static V: std::sync::OnceLock<Vec<Option<i32>>> = std::sync::OnceLock::new();
    V.get_or_init(|| {
        (0..20)
            .map(|i| {
                std::env::var(format!("T{i}"))
                    .ok()
                    .and_then(|v| v.parse().ok())
            })
            .collect()
    })[index]
        .unwrap_or(default)
}

const MIN_REGION: u32 = 3;
/// Registers that are left alone, for the gaps between tuples.
const GAPS: Counts = [6, 3, 0];
/// A kernel with tuples of this width has larger gaps, and gets this much more.
const WIDE_TUPLE: u32 = 8;
/// The clock counts half cycles, since two instructions can share one as a VOPD pair.
const TICKS: u32 = 2;

#[derive(Clone, Copy)]
struct Node {
    /// In ticks.
    timing: Timing,
    born: [u8; 3],
    is_matrix: bool,
    /// Whether it is a load, or a load waits for it.
    is_urgent: bool,
    is_issued: bool,
    /// The time from its start to the end of the region.
    height: u32,
    /// When its sources are ready.
    earliest: u32,
    /// The list of nodes that find no registers until this one has gone, and the link of the list
    /// that this one is in.
    first_parked: u32,
    next_parked: u32,
}

/// The reads of one dword in the region that have not been issued.
#[derive(Clone, Copy)]
struct Reads {
    count: u32,
    /// The node at which it died in the old order.
    killer: u32,
}

#[derive(Default)]
pub(super) struct ListScheduler {
    dag: Dag,
    headroom: Headroom,
    limits: Growth,
    region: Span,
    nodes: Vec<Node>,
    reads: Vec<Reads>,
    /// For a dword that goes round a loop, the parameter whose register it should take.
    heirs: Vec<u32>,
    /// Nodes that wait only for the clock, and for each unit those that wait only for their turn.
    pending: BinaryHeap<Reverse<u64>>,
    ready: [BinaryHeap<u64>; Unit::COUNT],
    clock: u32,
    free_at: [u32; Unit::COUNT],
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
    ) {
        self.limits = [0, 1, 2].map(|bank| {
            let wide = (tune(0, 8) as u32) * u32::from(liveness.widest[bank] >= WIDE_TUPLE);
            limits[bank].saturating_sub(GAPS[bank] + wide) as i32
        });
        let unread = Reads {
            count: 0,
            killer: NONE,
        };
        self.reads
            .resize(self.reads.len().max(function.dword_count()), unread);
        self.find_heirs(function, cfg);
        self.headroom.peak = [0; 3];
        for block in 0..liveness.blocks.len() {
            let mut rest = liveness.blocks[block];
            let mut has_gaps = false;
            while let Some(region) = next_region(&liveness.steps, &mut rest) {
                if region.end - region.start < MIN_REGION {
                    continue;
                }
                let code = Code::new(function, target, cfg, liveness);
                let steps = liveness.steps[region.range()].iter();
                let traits = steps.fold(Traits::empty(), |all, step| all | step.traits);
                if traits.contains(Traits::WIDE) && !std::mem::replace(&mut has_gaps, true) {
                    self.headroom
                        .count_gaps(code, demand, liveness.blocks[block]);
                }
                self.survey(code, region);
                self.headroom.start(demand, region);
                self.schedule(function, target, cfg, liveness, demand);
            }
        }
        for bank in 0..3 {
            let reached = self.headroom.peak[bank].min(self.limits[bank]);
            demand.peak[bank] = demand.peak[bank].max(reached as u32);
        }
    }

    fn find_heirs(&mut self, function: &Function, cfg: &Cfg) {
        self.heirs.clear();
        if !cfg.has_loops() {
            return;
        }
        refill(&mut self.heirs, function.dword_count(), NONE);
        for block in 0..function.layout.len() as u32 {
            let edges = Graph::BOTH
                .iter()
                .flat_map(|&graph| cfg.edges(graph, block));
            for edge in edges.filter(|edge| edge.to <= block) {
                for binding in function.bindings(edge.bindings) {
                    let args = binding.arg.vreg().into_iter().flat_map(|arg| arg.ids());
                    for (arg, param) in args.zip(binding.param.ids()) {
                        self.heirs[arg as usize] = param;
                    }
                }
            }
        }
    }

    /// Builds the graph, and ranks its nodes.
    fn survey(&mut self, code: Code, region: Span) {
        self.region = region;
        self.dag.start(region);
        self.nodes.clear();
        for (node, position) in (0..).zip(region.start..region.end) {
            let step = code.liveness.steps[position as usize];
            let mut born = step.growth;
            self.dag.add(code, position, |value, bank, dies| {
                let reads = &mut self.reads[value];
                reads.count += 1;
                if dies {
                    reads.killer = node;
                    born[bank as usize] += 1;
                }
            });
            let inst = inst_at(code, position);
            let def = code.function.defs(inst).first().and_then(|def| def.vreg());
            // Ahead of the last use of the old value, the new one would need a move.
            if let Some(&param) = def.and_then(|def| self.heirs.get(def.first() as usize))
                && let Some(reads) = self.reads.get(param as usize)
            {
                self.dag.keep_behind(reads.killer);
            }
            self.nodes.push(Node {
                timing: timing(code, inst),
                born: born.map(|born| born as u8),
                is_matrix: step.traits.contains(Traits::MATRIX),
                is_urgent: def.is_some() && step.traits.intersects(Traits::MEMORY_UNIT),
                is_issued: false,
                height: 0,
                earliest: 0,
                first_parked: NONE,
                next_parked: NONE,
            });
        }

        let (mut issuing, mut work, mut glued) = (0, [0; Unit::COUNT], (0, false));
        for node in (0..self.nodes.len()).rev() {
            let this = self.nodes[node];
            let Timing { unit, .. } = this.timing;
            issuing += u32::from(this.timing.issue);
            work[unit as usize] += u32::from(this.timing.busy);
            let mut height = issuing.max(work[unit as usize]);
            // Real memory is often slower than the model, and an early load costs only registers.
            let margin = match unit {
                Unit::Cache if this.is_urgent => TICKS * tune(1, 320) as u32,
                Unit::Lds if this.is_urgent => TICKS * tune(2, 32) as u32,
                _ => 0,
            };
            let mut best = (height, false).max(glued);
            if this.is_urgent {
                best = best.max((u32::from(this.timing.latency) + margin, true));
            }
            for link in self.dag.succs(node as u32) {
                let succ = &self.nodes[link.succ as usize];
                let delay = if link.awaits {
                    delay(&this, succ) + margin
                } else {
                    0
                };
                best = best.max((
                    succ.height + delay.max(this.timing.issue.into()),
                    succ.is_urgent,
                ));
            }
            height = best.0;
            if this.is_matrix && unit == Unit::Side {
                work[unit as usize] = height;
            }
            self.nodes[node].height = height;
            self.nodes[node].is_urgent |= best.1;
            let traits = code.liveness.steps[region.start as usize + node].traits;
            glued = if traits.contains(Traits::SCC_IS_LIVE_BEFORE) {
                best
            } else {
                (0, false)
            };
        }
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
        self.order.clear();
        let (start, count) = (self.region.start as usize, self.nodes.len() as u32);
        let is_glued = |liveness: &Liveness, node: u32| {
            let step = &liveness.steps[start + node as usize];
            step.traits.contains(Traits::SCC_IS_LIVE_BEFORE)
        };
        for node in 0..count {
            if self.dag.node(node).preds == 0 && !is_glued(liveness, node) {
                self.offer(node);
            }
        }
        while self.oldest < count {
            let mut node = self.next_ready();
            let code = Code::new(function, target, cfg, liveness);
            if node != self.oldest
                && let Some(obstacle) = self.obstacle(code, demand, node)
            {
                let first = &mut self.nodes[obstacle as usize].first_parked;
                self.nodes[node as usize].next_parked = std::mem::replace(first, node);
                continue;
            }
            self.issue(function, liveness, node);
            while is_glued(liveness, node + 1) {
                node += 1;
                self.issue(function, liveness, node);
            }
            while let Some(&passed) = self
                .nodes
                .get(self.oldest as usize)
                .filter(|it| it.is_issued)
            {
                self.headroom.pass(demand, self.oldest);
                self.oldest += 1;
                let mut parked = passed.first_parked;
                while parked != NONE {
                    self.offer(parked);
                    parked = self.nodes[parked as usize].next_parked;
                }
            }
        }
        liveness.steps[self.region.range()].copy_from_slice(&self.order);
    }

    #[inline]
    fn offer(&mut self, node: u32) {
        let this = &self.nodes[node as usize];
        self.ready[this.timing.unit as usize].push(u64::from(this.height) << 32 | u64::from(!node));
    }

    /// Takes the highest node that can start, at the earliest time that any can.
    fn next_ready(&mut self) -> u32 {
        loop {
            let mut next_event = u32::MAX;
            while let Some(&Reverse(entry)) = self.pending.peek() {
                if (entry >> 32) as u32 > self.clock {
                    next_event = (entry >> 32) as u32;
                    break;
                }
                self.pending.pop();
                self.offer(entry as u32);
            }
            let mut best = None;
            for (unit, ready) in self.ready.iter().enumerate() {
                let Some(&entry) = ready.peek() else { continue };
                if unit >= Unit::Lds as usize || self.free_at[unit] <= self.clock {
                    best = best.max(Some((entry, unit)));
                } else {
                    next_event = next_event.min(self.free_at[unit]);
                }
            }
            if let Some((entry, unit)) = best {
                self.ready[unit].pop();
                return !(entry as u32);
            }
            self.clock = next_event;
        }
    }

    /// The node that must have gone before this one may go early.
    fn obstacle(&self, code: Code, demand: &Demand, node: u32) -> Option<u32> {
        let this = &self.nodes[node as usize];
        let is_urgent = this.is_urgent || this.is_matrix;
        let reach = if is_urgent {
            tune(3, 1024)
        } else {
            tune(4, 192)
        } as u32;
        if node - self.oldest > reach {
            return Some(node - reach);
        }
        let mut growth = this.born.map(i32::from);
        let mut limits = self.limits;
        if !is_urgent {
            limits = self.headroom.limits_for_filling(
                demand,
                self.oldest,
                limits,
                [16, tune(5, 28), 0],
                tune(6, 2),
            );
        }
        if self.headroom.surely_fits(growth, limits) {
            return None;
        }
        each_read(code, self.region.start + node, |value, bank, _| {
            let reads = self.reads[value];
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
        self.order.push(step);
        self.nodes[node as usize].is_issued = true;
        let this = self.nodes[node as usize];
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
                let reads = &mut self.reads[value as usize];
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

        let free_at = &mut self.free_at[this.timing.unit as usize];
        let started = self.clock.max(*free_at);
        *free_at = started + u32::from(this.timing.busy);
        self.clock += u32::from(this.timing.issue);
        let (nodes, pending, ready, clock) = (
            &mut self.nodes,
            &mut self.pending,
            &mut self.ready,
            self.clock,
        );
        self.dag.release(node, |link, is_last| {
            let succ = &mut nodes[link.succ as usize];
            if link.awaits {
                succ.earliest = succ.earliest.max(started + delay(&this, succ));
            }
            if is_last && succ.earliest > clock {
                pending.push(Reverse(
                    u64::from(succ.earliest) << 32 | u64::from(link.succ),
                ));
            } else if is_last {
                ready[succ.timing.unit as usize]
                    .push(u64::from(succ.height) << 32 | u64::from(!link.succ));
            }
        });
    }
}

/// From the start of a node until another can read its result.
#[inline]
fn delay(node: &Node, reader: &Node) -> u32 {
    // A matrix unit forwards its accumulators.
    let forwards = node.is_matrix && reader.is_matrix;
    u32::from(if forwards {
        node.timing.busy
    } else {
        node.timing.latency
    })
}

/// In ticks.
#[inline]
fn timing(code: Code, inst: &Inst) -> Timing {
    let Op::Machine(opcode) = inst.op else {
        // Most copies come to nothing.
        return Timing::default();
    };
    let timing = code.liveness.opcodes.timing(opcode);
    let pairs = code.target.has(Feature::Vopd)
        && !code.target.is_wave64()
        && (opcode.is_dual_y() || tune(7, 0) == 1 && timing.busy == 1);
    let ticks = if pairs { 1 } else { TICKS };
    Timing {
        unit: timing.unit,
        issue: timing.issue * ticks as u8,
        busy: timing.busy * ticks as u16,
        latency: timing.latency * TICKS as u16,
    }
}
