//! Builds the graph of a region for the list scheduler, and gives each node its *height*: the time
//! from its start to the end of the region.
//!
//! A height is at least what the old order has left to issue. So code that never stalls keeps its
//! order, and a load goes up by its latency.

use rgcn_gpus::Feature;
use rgcn_isa::mir::{Function, Inst, Op, Span};
use rgcn_isa::{Timing, Unit, refill};

use super::dag::{Dag, NONE};
use super::{each_read, groups, inst_at, traits_at};
use crate::Code;
use crate::cfg::{Cfg, Graph};
use crate::steps::Traits;

/// How far back the other readers of a loop's parameter are looked for.
const MAX_STEPS_TO_READER: u32 = 64;

/// The clock counts half cycles, since two instructions can share one as a VOPD pair.
pub(super) const TICKS: u32 = 2;
/// Real memory is often slower than the model, and an early load costs only registers.
const CACHE_MARGIN: u32 = 320 * TICKS;
const LDS_MARGIN: u32 = 32 * TICKS;

#[derive(Clone, Copy)]
pub(super) struct Node {
    /// In ticks.
    pub timing: Timing,
    pub born: [u8; 3],
    pub is_matrix: bool,
    /// Whether it is a load, or a load waits for it.
    pub is_urgent: bool,
    pub is_issued: bool,
    pub height: u32,
    /// When its sources are ready.
    pub earliest: u32,
    /// The list of nodes that find no registers until this one has gone, and the link of the list
    /// that this one is in.
    pub first_parked: u32,
    pub next_parked: u32,
}

/// The reads of one dword in the region that have not been issued.
#[derive(Clone, Copy)]
pub(super) struct Reads {
    pub count: u32,
    /// The node at which it died in the old order.
    pub killer: u32,
}

#[derive(Default)]
pub(super) struct Survey {
    pub dag: Dag,
    pub nodes: Vec<Node>,
    /// By dword. Issuing every node leaves them all unread again.
    pub reads: Vec<Reads>,
    /// For a dword that goes round a loop, the parameter whose register it should take.
    heirs: Vec<u32>,
}

impl Survey {
    pub fn begin(&mut self, function: &Function, cfg: &Cfg) {
        let unread = Reads {
            count: 0,
            killer: NONE,
        };
        let dwords = self.reads.len().max(function.dword_count());
        self.reads.resize(dwords, unread);
        self.find_heirs(function, cfg);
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

    pub fn run(&mut self, code: Code, region: Span) {
        self.dag.start(region);
        self.nodes.clear();
        let (mut grouped, mut last_grouped) = (0, NONE);
        if code.function.has_group_markers {
            grouped = groups::requests(code, region).fold(0, |all, (kinds, _)| all | kinds);
        }
        for (node, position) in (0..).zip(region.start..region.end) {
            self.add(code, node, position);
            if grouped != 0 && groups::kinds_at(code, position) & grouped != 0 {
                self.dag
                    .keep_behind(std::mem::replace(&mut last_grouped, node));
            }
        }
        self.rank(code, region);
    }

    #[inline(always)]
    fn add(&mut self, code: Code, node: u32, position: u32) {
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
            if reads.killer == node {
                let others = (1..=node.min(MAX_STEPS_TO_READER)).filter(|back| {
                    let mut is_reader = false;
                    each_read(code, position - back, |value, _, _| {
                        is_reader |= value == param as usize
                    });
                    is_reader
                });
                let others = others.take(reads.count as usize - 1);
                others.for_each(|back| self.dag.keep_behind(node - back));
            }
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

    fn rank(&mut self, code: Code, region: Span) {
        // A height, and below it whether a load is on the path that gives it.
        let path = |height: u32, has_load: bool| u64::from(height) << 1 | u64::from(has_load);
        let (mut issuing, mut work, mut glued) = (0, [0; Unit::COUNT], 0);
        for node in (0..self.nodes.len()).rev() {
            let this = self.nodes[node];
            let (unit, issue) = (this.timing.unit, u32::from(this.timing.issue));
            issuing += issue;
            work[unit as usize] += u32::from(this.timing.busy);
            let mut best = path(issuing.max(work[unit as usize]), false).max(glued);
            let margin = match unit {
                Unit::Cache if this.is_urgent => CACHE_MARGIN,
                Unit::Lds if this.is_urgent => LDS_MARGIN,
                _ => 0,
            };
            if this.is_urgent {
                best = best.max(path(u32::from(this.timing.latency) + margin, true));
            }
            for link in self.dag.succs(node as u32) {
                let succ = &self.nodes[link.succ as usize];
                let delay = if link.awaits {
                    delay(&this, succ) + margin
                } else {
                    0
                };
                best = best.max(path(succ.height + delay.max(issue), succ.is_urgent));
            }
            let height = (best >> 1) as u32;
            // The products ahead of one that is awaited have to be out of its way in time.
            if this.is_matrix && unit == Unit::Side {
                work[unit as usize] = height;
            }
            self.nodes[node].height = height;
            self.nodes[node].is_urgent |= best & 1 != 0;
            let is_glued =
                traits_at(code, region.start + node as u32).contains(Traits::SCC_IS_LIVE_BEFORE);
            glued = if is_glued { best } else { 0 };
        }
    }
}

/// From the start of a node until another can read its result.
#[inline]
pub(super) fn delay(node: &Node, reader: &Node) -> u32 {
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
    // Spacing all quick instructions as if they paired leaves the emitter a choice of partners.
    let ticks = if timing.busy == 1 && code.target.has(Feature::Vopd) {
        1
    } else {
        TICKS
    };
    Timing {
        unit: timing.unit,
        issue: timing.issue * ticks as u8,
        busy: timing.busy * ticks as u16,
        latency: timing.latency * TICKS as u16,
    }
}
