//! Interleaves independent chains of arithmetic, for targets that can issue an instruction before
//! the previous one has finished.
//!
//! Steps are looked at in order. One whose sources are not ready is put aside, and later steps go
//! in the meantime, until they hold a bounded number of registers. Code that never stalls is looked
//! at once and stays as it is. Whatever touches memory, SCC or M0 keeps its order, so only virtual
//! registers need tracking.

use rgcn_isa::mir::{Function, Span};
use rgcn_isa::refill;

use super::merge::Merger;
use crate::demand::Counts;
use crate::liveness::Liveness;
use crate::steps::{Step, Traits};

/// How far ahead of the oldest waiting step others are looked for.
const WINDOW: u32 = 192;
/// The emitter's short window does as well for a smaller block.
const MIN_STEPS: u32 = 32;
/// The most steps that wait only for the clock.
const MAX_PENDING: usize = 12;
/// The most registers that steps which have gone early may hold.
const MAX_EXTRA: Counts = [16, 28, 0];

const IN_ORDER: Traits = Traits::EFFECTS
    .union(Traits::MEMORY_UNIT)
    .union(Traits::MATRIX)
    .union(Traits::READS_MEMORY)
    .union(Traits::READS_PHYSICAL)
    .union(Traits::READS_SCC)
    .union(Traits::WRITES_SCC)
    // Two values that overlap would take turns in the fixed register.
    .union(Traits::HAS_FIXED_OPERAND)
    .union(Traits::FEEDS_FIXED_OPERAND);

/// In instructions, two of which may share a cycle.
fn latency(traits: Traits) -> u32 {
    match traits {
        _ if traits.contains(Traits::VALU) => {
            8 + 4 * u32::from(traits.contains(Traits::TRANSCENDENTAL))
        }
        _ if traits.contains(Traits::VMEM) => 300,
        _ if traits.intersects(Traits::MEMORY_UNIT) => 24,
        _ => 1,
    }
}

const NONE: u32 = 0;
const NOT_ISSUED: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
struct Node {
    /// When its results can be read.
    ready: u32,
    /// The previous step of those that keep their order, if it is one of them.
    follows: u32,
    /// The list of steps that wait for this one, and the link of the list that this one is in.
    first_waiter: u32,
    next_waiter: u32,
}

#[derive(Default)]
pub(super) struct Interleaver {
    /// For each position.
    nodes: Vec<Node>,
    /// Positions whose sources have all been issued, in order, with the time at which those are
    /// ready.
    pending: Vec<(u32, u32)>,
    /// For each step of the new order, when its results can be read.
    ready_times: Vec<u32>,
    clock: u32,
    /// The first step that has not been issued, and the first that has not been looked at.
    oldest: u32,
    frontier: u32,
    /// What the steps that have gone ahead of the oldest hold, and the bound on that.
    extra: [i32; 2],
    allowance: [i32; 2],
}

impl Interleaver {
    /// `spare` is how many more registers than before may be live.
    pub fn run(
        &mut self,
        function: &Function,
        liveness: &mut Liveness,
        merger: &mut Merger,
        spare: Counts,
    ) {
        refill(&mut self.nodes, liveness.steps.len(), Node::default());
        self.allowance = [0, 1].map(|bank| spare[bank].min(MAX_EXTRA[bank]) as i32);
        self.clock = 0;
        for block in 0..liveness.blocks.len() {
            let span = liveness.blocks[block];
            if span.end - span.start >= MIN_STEPS {
                self.block(function, liveness, merger, span);
            }
        }
    }

    fn block(
        &mut self,
        function: &Function,
        liveness: &mut Liveness,
        merger: &mut Merger,
        span: Span,
    ) {
        (self.oldest, self.frontier, self.extra) = (span.start, span.start, [0; 2]);
        let (mut start, mut last_in_order) = (span.start, NONE);
        while self.oldest < span.end {
            let is_crowded = self.is_crowded();
            let can_go = |&(position, time): &(u32, u32)| {
                time <= self.clock
                    && (!is_crowded
                        || position == self.oldest
                        || !grows(&liveness.steps[position as usize]))
            };
            if let Some(index) = self.pending.iter().position(can_go) {
                let (position, _) = self.pending.remove(index);
                self.issue(function, liveness, merger, position);
            } else if self.can_look_further(liveness, is_crowded) {
                let position = self.frontier;
                let mut node = Node {
                    ready: NOT_ISSUED,
                    ..Node::default()
                };
                if liveness.steps[position as usize]
                    .traits
                    .intersects(IN_ORDER)
                {
                    node.follows = std::mem::replace(&mut last_in_order, position);
                }
                (self.nodes[position as usize], self.frontier) = (node, position + 1);
                match self.ready_time(function, liveness, position) {
                    Some(time) if time <= self.clock => {
                        self.issue(function, liveness, merger, position)
                    }
                    Some(time) => self.pending.push((position, time)),
                    None => {}
                }
            } else {
                let (position, time) = self.pending.remove(0);
                self.clock = self.clock.max(time);
                self.issue(function, liveness, merger, position);
            }
            if self.oldest == self.frontier {
                let stretch = Span {
                    start,
                    end: self.oldest,
                };
                if merger.commit(function, liveness, stretch) {
                    // The definitions have new positions.
                    self.ready_times
                        .iter()
                        .zip(&mut self.nodes[stretch.range()])
                        .for_each(|(&ready, node)| node.ready = ready);
                }
                self.ready_times.clear();
                start = self.oldest;
            }
        }
    }

    fn is_crowded(&self) -> bool {
        self.extra[0] >= self.allowance[0] || self.extra[1] >= self.allowance[1]
    }

    fn can_look_further(&self, liveness: &Liveness, is_crowded: bool) -> bool {
        self.pending.is_empty()
            || !is_crowded
                && self.pending.len() < MAX_PENDING
                && self.frontier - self.oldest < WINDOW
                && !liveness.steps[self.frontier as usize]
                    .traits
                    .contains(Traits::PINNED)
    }

    /// When the sources of a step are ready. If one has not been issued, the step joins its
    /// waiters.
    #[inline(always)]
    fn ready_time(
        &mut self,
        function: &Function,
        liveness: &Liveness,
        position: u32,
    ) -> Option<u32> {
        let step = &liveness.steps[position as usize];
        if step.traits.contains(Traits::PINNED) {
            return Some(0);
        }
        let follows = self.nodes[position as usize].follows;
        let awaited = if self.nodes[follows as usize].ready == NOT_ISSUED {
            follows
        } else {
            NONE
        };
        let (nodes, lives) = (&self.nodes[..], &liveness.lives[..]);
        let read = |(time, awaited): (u32, u32), value: u32| {
            let def = lives[value as usize].def;
            match nodes[def as usize].ready {
                // A copy may name a dword that it does not need, whose definition is gone.
                NOT_ISSUED if def >= position => (time, awaited),
                NOT_ISSUED => (time, awaited.max(def)),
                ready => (time.max(ready), awaited),
            }
        };
        let mut found = (0, awaited);
        for src in function.srcs(&function.insts()[step.inst as usize]) {
            let Some(src) = src.vreg() else { continue };
            found = (src.first() + 1..src.ids().end).fold(read(found, src.first()), read);
        }
        let (time, awaited) = found;
        if awaited == NONE {
            return Some(time);
        }
        let next_waiter =
            std::mem::replace(&mut self.nodes[awaited as usize].first_waiter, position);
        self.nodes[position as usize].next_waiter = next_waiter;
        None
    }

    #[inline(always)]
    fn issue(
        &mut self,
        function: &Function,
        liveness: &mut Liveness,
        merger: &mut Merger,
        position: u32,
    ) {
        let step = liveness.steps[position as usize];
        let ready = self.clock + latency(step.traits);
        self.nodes[position as usize].ready = ready;
        self.ready_times.push(ready);
        // Most copies come to nothing.
        self.clock += u32::from(!step.traits.contains(Traits::COPY));
        if position == self.oldest {
            merger.keep(step);
            self.oldest += 1;
            while self.oldest < self.frontier
                && self.nodes[self.oldest as usize].ready != NOT_ISSUED
            {
                let growth = liveness.steps[self.oldest as usize].growth;
                (self.extra, self.oldest) = (
                    [self.extra[0] - growth[0], self.extra[1] - growth[1]],
                    self.oldest + 1,
                );
            }
        } else {
            merger.advance(function, liveness, step);
            self.extra = [
                self.extra[0] + step.growth[0],
                self.extra[1] + step.growth[1],
            ];
        }
        let mut waiter = self.nodes[position as usize].first_waiter;
        while waiter != NONE {
            let next = self.nodes[waiter as usize].next_waiter;
            if let Some(time) = self.ready_time(function, liveness, waiter) {
                let index = self.pending.partition_point(|entry| entry.0 < waiter);
                self.pending.insert(index, (waiter, time));
            }
            waiter = next;
        }
    }
}

fn grows(step: &Step) -> bool {
    step.growth[0] > 0 || step.growth[1] > 0
}
