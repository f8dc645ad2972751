//! Spreads work-groups over threads, with the outcome of running them in order.
//!
//! In each batch every thread takes a share of consecutive work-groups, and runs them on a fork of
//! memory. The shares are then merged in order. A share that has touched what an earlier one
//! stored, has made a report, or has waited for another work-group is dropped with all that follow.
//! Those then run in their turn, so only that makes reports.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Ahead, Scheduler, Tally};
use crate::Error;
use crate::memory::{Changes, Memory, Merged};
use crate::program::Program;

/// The instructions that a share should have, so that starting a thread does not count.
const SHARE: u64 = 1 << 18;
/// A share stops here, since stale memory may be all that keeps it going.
const LONGEST_SHARE: u64 = 1 << 26;

type Id = [u32; 3];

/// The work-groups that have yet to start.
struct Waiting<I> {
    returned: VecDeque<Id>,
    rest: I,
}

impl<I: Iterator<Item = Id>> Iterator for Waiting<I> {
    type Item = Id;

    fn next(&mut self) -> Option<Id> {
        self.returned.pop_front().or_else(|| self.rest.next())
    }
}

impl Scheduler<'_> {
    pub(super) fn run_on_threads(&mut self, threads: usize) -> Result<(), Error> {
        let mut waiting = Waiting {
            returned: VecDeque::new(),
            rest: self.dispatch.launch.group_ids(),
        };
        let mut programs = Vec::new();
        // How many work-groups run in their turn after a share is dropped. It grows, so that a
        // kernel whose work-groups depend on each other wastes little.
        let mut pause = threads as u64;
        loop {
            let Tally {
                groups,
                instructions,
                ..
            } = self.tally;
            let each = (SHARE * groups / instructions.max(1)).max(1) as usize;
            let batch = Vec::from_iter(waiting.by_ref().take(each * threads));
            if batch.is_empty() {
                return Ok(());
            }
            let shares = Vec::from_iter(batch.chunks(batch.len().div_ceil(threads)));
            let done = if shares.len() > 1 {
                programs.resize_with(programs.len().max(shares.len()), || self.program.fork());
                self.run_batch(&shares, &mut programs)
            } else {
                0
            };
            if done < batch.len() {
                batch[done..]
                    .iter()
                    .rev()
                    .for_each(|&id| waiting.returned.push_front(id));
                let mut in_turn = waiting.by_ref().peekable();
                self.run_in_turn(&mut in_turn, pause, &mut None)?;
                if let Some(id) = in_turn.next() {
                    waiting.returned.push_front(id);
                }
                pause = pause.saturating_mul(4);
                programs.clear();
            }
        }
    }

    /// Returns how many of the work-groups are done.
    fn run_batch(&mut self, shares: &[&[Id]], programs: &mut [Program]) -> usize {
        let origin = Arc::new(std::mem::take(self.memory));
        let first_dropped = AtomicUsize::new(usize::MAX);
        let (object, dispatch) = (self.object, self.dispatch);
        let step_limit = (self.step_limit - self.tally.instructions).min(LONGEST_SHARE);
        let run = |number: usize, program: &mut Program| -> Option<(Tally, Changes)> {
            let mut memory = Memory::fork(&origin);
            let mut scheduler = Scheduler::new(object, program, &mut memory, dispatch);
            scheduler.step_limit = step_limit;
            scheduler.ahead = Some(Ahead {
                number,
                first_dropped: &first_dropped,
            });
            let mut ids = shares[number].iter().copied().peekable();
            if scheduler
                .run_in_turn(&mut ids, u64::MAX, &mut None)
                .is_err()
            {
                first_dropped.fetch_min(number, Ordering::Relaxed);
                return None;
            }
            Some((scheduler.tally, memory.into_changes()?))
        };
        let outcomes = std::thread::scope(|scope| {
            let mut jobs = programs.iter_mut().enumerate().take(shares.len());
            let (own, run) = (jobs.next(), &run);
            let threads = Vec::from_iter(jobs.map(|(number, program)| {
                std::thread::Builder::new().spawn_scoped(scope, move || run(number, program))
            }));
            let mut outcomes = vec![own.and_then(|(number, program)| run(number, program))];
            outcomes.extend(threads.into_iter().map(|thread| {
                let joined = thread.ok()?.join();
                joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            }));
            outcomes
        });
        *self.memory = Arc::unwrap_or_clone(origin);

        let (mut merged, mut done) = (Merged::default(), 0);
        for ((outcome, program), share) in outcomes.into_iter().zip(programs).zip(shares) {
            let Some((tally, changes)) = outcome else {
                break;
            };
            let is_within_limit = tally.instructions <= self.step_limit - self.tally.instructions;
            if !is_within_limit || changes.depend_on(&merged) || !self.program.absorb(program) {
                break;
            }
            changes.merge(self.memory, &mut merged);
            self.tally.add(tally);
            self.find_global_race();
            done += share.len();
        }
        done
    }
}
