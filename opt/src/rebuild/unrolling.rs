//! Builds a loop's body several times in a row.
//!
//! The lanes of one iteration stay together, and so do all lanes after the loop: it has either one
//! exit, which all take at once, or is closed, and then what follows waits for the last iteration.

use cranelift_entity::EntityRef;
use rgcn_ir::{Block, LoopId};

use super::trips::Trips;
use super::{Step, Walk};
use crate::loops::{Counter, MAX_UNROLLED};

/// Unrolling stops at this part of the function's share of the limit `instructions`, since lowering has yet to add its own.
const SHARE_OF_LIMIT: usize = 4;

#[derive(Clone, Copy)]
pub(super) struct Unrolling {
    /// It counts down as the iterations are built.
    trips: Trips,
    /// How many loops of the output were unfinished at its start.
    open_loops: u32,
    /// Whether the back edge waits for [`Step::Repeat`].
    is_due: bool,
}

/// A counter with constant ends.
#[derive(Clone, Copy)]
pub(super) struct Count {
    counter: Counter,
    start: u64,
    /// How often its test lets the loop go on.
    repeats: u64,
}

impl Count {
    /// Of a loop that tests last.
    pub(super) fn iterations(self) -> u64 {
        self.repeats + 1
    }

    fn trips(self, repeats: u64) -> Trips {
        let Counter {
            test_block,
            staying_edge,
            ..
        } = self.counter;
        Trips {
            test_block,
            staying_edge,
            repeats,
            undecided: 0,
        }
    }
}

impl Walk<'_> {
    pub(super) fn count(&self, counter: Counter) -> Option<Count> {
        let start = self.tables.carried[counter.place];
        let bound = match self.tables.values[counter.bound.index()].expand() {
            Some(bound) => self.folder.bits(bound),
            None => self.source.function.constant_bits(counter.bound),
        };
        let limit = self.folder.ty(start).lane_mask() >> 1;
        let start = self.folder.bits(start)?;
        let repeats = counter.repeats(start, bound?, limit)?;
        Some(Count {
            counter,
            start,
            repeats,
        })
    }

    /// How many copies of the loop the function has room for.
    pub(super) fn room_for(&self, id: LoopId) -> u64 {
        let most = self.folder.setting.fair_share / SHARE_OF_LIMIT;
        let room = most.saturating_sub(self.folder.function.value_count()) as u64;
        room.max(MAX_UNROLLED) / self.summary(id).size
    }

    pub(super) fn begin_unrolling(&mut self, id: LoopId, trips: Trips) {
        let (header, open_loops) = (self.source.cfg.loops[id].header, self.open_loops);
        self.node(header).unrolling = Some(Unrolling {
            trips,
            open_loops,
            is_due: false,
        });
    }

    /// Lets what follows a closed loop wait for all its copies.
    pub(super) fn defer_frontier(&mut self, id: LoopId) {
        for &block in self.summary(id).frontier.iter().rev() {
            if !std::mem::replace(&mut self.node(block).is_deferred, true) {
                self.tables.steps.push(Step::Resume(block));
            }
        }
    }

    /// Prepares for that, if it is possible and pays.
    pub(super) fn unroll_in_full(&mut self, id: LoopId, count: Option<Count>) -> bool {
        let (summary, header) = (self.summary(id), self.source.cfg.loops[id].header);
        let most = summary.most_iterations().min(self.room_for(id));
        let Some(back_edge) = summary.back_edge else {
            return false;
        };
        if most == 0 || summary.exits != 1 && !summary.is_closed() {
            return false;
        }
        let trips = match count {
            Some(count) => Some(count.trips(count.repeats)),
            None => self.simulate(id, back_edge, most),
        };
        let Some(trips) = trips.filter(|trips| {
            let tests_first = trips.test_block == header && back_edge.from != header;
            trips.repeats + u64::from(!tests_first) <= most
                && !summary.prefers_batches(trips.undecided)
        }) else {
            return false;
        };
        if summary.exits != 1 || trips.undecided != 0 {
            self.defer_frontier(id);
        }
        self.tables.steps.push(Step::CloseLoop(header));
        self.begin_unrolling(id, trips);
        self.has_uncovered = true;
        true
    }

    /// Unrolls by a factor that divides the number of iterations, and bounds the counter.
    pub(super) fn unroll_in_part(&mut self, id: LoopId, count: Count, is_rotated: bool) {
        let (summary, header) = (self.summary(id), self.source.cfg.loops[id].header);
        let Count {
            counter,
            start,
            repeats,
        } = count;
        let is_guarded = is_rotated && counter.test_block == header;
        let iterations = repeats + u64::from(!is_guarded);
        let tests_last =
            is_guarded || self.edges_of(counter.test_block)[counter.staying_edge].to == header;
        let factor = match self.goals.lowers && tests_last {
            true => summary.dividing_factor(iterations, self.room_for(id)),
            false => 1,
        };
        if factor > 1 {
            self.begin_unrolling(id, count.trips(factor - 1));
        }
        let known = self.folder.known_mut(self.tables.carried[counter.place]);
        known.assume_at_most(start + iterations.saturating_sub(factor) * counter.step);
        known.low_zeros = (start | (counter.step * factor)).trailing_zeros() as u8;
    }

    /// Whether the loop is being unrolled in full.
    pub(super) fn is_vanishing(&mut self, id: LoopId) -> bool {
        let node = self.node(self.source.cfg.loops[id].header);
        node.unrolling.is_some() && node.shape.is_none()
    }

    /// The edge that the test of an unrolled loop is known to take this time.
    pub(super) fn unrolled_direction(&mut self, test: Block) -> Option<usize> {
        let node = self.node(self.source.cfg.loops[self.source.cfg.loop_of(test)?].header);
        let trips = node.unrolling?.trips;
        if trips.test_block != test {
            return None;
        }
        if trips.repeats != 0 {
            return (trips.repeats > trips.undecided).then_some(trips.staying_edge);
        }
        node.unrolling = None;
        let stays_a_loop = node.shape.is_some() || self.tables.batch.is_some();
        self.end_batch(test);
        (!stays_a_loop).then_some(1 - trips.staying_edge)
    }

    /// An unrolled loop's next iteration is built as a block that the latch dominates, unless an
    /// inner loop has to be finished first.
    pub(super) fn schedule_next_iteration(&mut self, target: Block) {
        let open_loops = self.open_loops;
        if let Some(unrolling) = &mut self.node(target).unrolling
            && unrolling.trips.repeats != 0
        {
            unrolling.trips.repeats -= 1;
            unrolling.is_due = true;
            if unrolling.open_loops == open_loops {
                self.tables.steps.push(Step::Repeat(target));
            }
        }
    }

    pub(super) fn repeat(&mut self, header: Block) {
        let unrolling = self.node(header).unrolling.as_mut();
        if unrolling.is_some_and(|unrolling| std::mem::take(&mut unrolling.is_due)) {
            self.enter(header);
        }
    }
}
