//! Unrolls a loop in part where no factor is known to divide its count.
//!
//! One loop runs a batch of iterations at a time, for as long as so many are left, and a copy of the
//! original runs the rest. Lanes may part between the two, so the loop has no convergent operation.

use rgcn_ir::{Block, Edge, IntCond, LoopId, Op, Terminator, Value};

use super::edges::{NO_EDGE, unconnected};
use super::trips::Trips;
use super::unrolling::Count;
use super::{Step, Walk};
use crate::loops::Counter;

#[derive(Clone, Copy)]
pub(super) struct Batch {
    counter: Counter,
    size: u64,
    /// In the output, like the rest.
    bound: Value,
    start: Value,
    header: Block,
}

impl Batch {
    /// How far the counter moves from the first iteration to the last.
    fn span(&self) -> u64 {
        (self.size - 1) * self.counter.step
    }
}

impl Walk<'_> {
    /// If the loop is to run in batches, goes on where a first one is due, and schedules the rest.
    pub(super) fn guard_batches(&mut self, id: LoopId, count: Option<Count>) -> Option<Batch> {
        let header = self.source.cfg.loops[id].header;
        if !self.goals.optimizes
            || !self.goals.lowers
            || std::mem::take(&mut self.node(header).is_remainder)
        {
            return None;
        }
        let summary = self.summary(id);
        let size = summary
            .batch_size(count.map(Count::iterations))
            .min(self.room_for(id));
        let counter = summary
            .counter
            .filter(|_| size > 1 && summary.is_closed())?;
        let is_invariant = self.is_invariant(counter.bound);
        let start = self.tables.carried[counter.place];
        let is_short = size.checked_mul(counter.step)? <= self.folder.ty(start).lane_mask() >> 1;
        if !counter.tests_next
            || counter.test_block != summary.back_edge?.from
            || !is_invariant
            || !is_short
        {
            return None;
        }
        let batch = Batch {
            counter,
            size,
            bound: self.value(counter.bound),
            start,
            header,
        };
        let mut is_due = self.is_far_from_bound(batch, start);
        if counter.cond != IntCond::Ne {
            let is_below = self.folder.icmp(counter.cond, start, batch.bound);
            is_due = self.folder.binary(Op::And, is_below, is_due);
        }
        if self.folder.bits(is_due) == Some(0) {
            return None;
        }
        self.defer_frontier(id);
        if self.folder.bits(is_due).is_none() {
            let edges = [
                Edge {
                    to: self.folder.add_block(),
                    ..unconnected()
                },
                unconnected(),
            ];
            self.terminate(Terminator::Branch {
                cond: is_due,
                edges,
            });
            self.wait(header, 1, header);
            self.folder.block = edges[0].to;
        }
        let bypass = std::mem::replace(&mut self.node(header).waiting, NO_EDGE);
        self.tables.steps.push(Step::Remainder(header, bypass));
        self.open_scope();
        Some(batch)
    }

    fn is_far_from_bound(&mut self, batch: Batch, counter: Value) -> Value {
        let distance = self.folder.binary(Op::Sub, batch.bound, counter);
        let cond = match batch.counter.cond {
            IntCond::Ule | IntCond::Sle => IntCond::Uge,
            _ => IntCond::Ugt,
        };
        self.folder.icmp_const(cond, distance, batch.span())
    }

    pub(super) fn begin_batches(&mut self, id: LoopId, batch: Batch, output: Block) {
        let Counter {
            test_block,
            staying_edge,
            ..
        } = batch.counter;
        self.describe_counter(batch.counter, batch.start);
        // All of a batch lies within the bound, and it starts at a multiple of its length.
        let stride = (batch.size * batch.counter.step).trailing_zeros() as u8;
        let low_zeros = self.folder.known(batch.start).low_zeros.min(stride);
        self.folder
            .known_mut(self.tables.carried[batch.counter.place])
            .low_zeros = low_zeros;
        self.begin_unrolling(
            id,
            Trips {
                test_block,
                staying_edge,
                repeats: batch.size - 1,
                undecided: 0,
            },
        );
        self.tables.batch = Some(Batch {
            header: output,
            ..batch
        });
    }

    /// After the last iteration of a batch, repeats if another is due. What follows makes the
    /// loop's own test.
    pub(super) fn end_batch(&mut self, test: Block) {
        let Some(batch) = self
            .tables
            .batch
            .take_if(|batch| batch.counter.test_block == test)
        else {
            return;
        };
        self.carry(&self.edges_of(test)[batch.counter.staying_edge]);
        let next = self.tables.carried[batch.counter.place];
        let cond = if batch.counter.cond == IntCond::Ne {
            self.is_far_from_bound(batch, next)
        } else {
            // The guard has shown that this does not wrap.
            let last_start = self.folder.binary_const(Op::Sub, batch.bound, batch.span());
            self.folder.icmp(batch.counter.cond, next, last_start)
        };
        let after = self.folder.add_block();
        let edges = [
            self.folder
                .function
                .edge(batch.header, &self.tables.carried),
            Edge {
                to: after,
                ..unconnected()
            },
        ];
        self.terminate(Terminator::Branch { cond, edges });
        self.folder.block = after;
    }

    /// Builds the loop for the iterations that are left, given the edge that skips the batches.
    pub(super) fn enter_remainder(&mut self, header: Block, bypass: u32) {
        self.tables.batch = None;
        self.node(header).unrolling = None;
        self.wait_again(bypass, header);
        self.node(header).is_remainder = self.node(header).waiting != NO_EDGE;
        self.enter(header);
    }
}
