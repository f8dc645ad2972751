//! Notices two work-groups that use the same global memory with nothing to order them.
//!
//! Each work-group keeps a [`Log`] of its plain loads and stores. When it ends, the log is held
//! against what the earlier ones have used. Machine code does not show what synchronises with what,
//! so any atomic, and any access that bypasses a cache, is taken to: once a work-group has made
//! one, it races with no other that has. A store that changes nothing races only with a later change.

use std::collections::HashMap;

const PAGE: u64 = 4096;

/// What earlier work-groups have done to a byte. Those that synchronise use the next two bits.
const USED: u8 = 1;
const CHANGED: u8 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Load,
    Change,
    Repeat,
}

/// Adjacent bytes that one instruction has touched.
#[derive(Clone, Copy)]
pub(crate) struct Run {
    pub start: u64,
    pub bytes: u32,
    pub kind: Kind,
    pub instruction: u64,
    pub wave: u32,
}

#[derive(Default)]
pub(crate) struct Log {
    runs: Vec<Run>,
    /// How many came before the work-group first synchronised.
    unordered: Option<usize>,
}

impl Log {
    /// A work-group that goes on longer is watched no further.
    const MOST_RUNS: usize = 1 << 22;

    pub fn synchronize(&mut self) {
        self.unordered.get_or_insert(self.runs.len());
    }

    #[inline]
    pub fn add(&mut self, run: Run) {
        let is_open = self.unordered != Some(self.runs.len());
        if let Some(last) = self.runs.last_mut().filter(|_| is_open)
            && (last.kind, last.instruction, last.wave) == (run.kind, run.instruction, run.wave)
            && (last.start..=last.start + u64::from(last.bytes)).contains(&run.start)
            && last.bytes < 1 << 30
        {
            last.bytes = last.bytes.max((run.start - last.start) as u32 + run.bytes);
        } else if self.runs.len() < Log::MOST_RUNS {
            self.runs.push(run);
        }
    }
}

/// The marks of each page that has been used.
#[derive(Default)]
pub(crate) struct GlobalRaces(HashMap<u64, Box<[u8; PAGE as usize]>>);

impl GlobalRaces {
    /// Adds a work-group that has ended. Returns its first race: the run, the address, and what
    /// the other work-group has done there.
    pub fn add(&mut self, log: &Log) -> Option<(Run, u64, &'static str)> {
        let mut race = None;
        for (number, run) in log.runs.iter().enumerate() {
            let own = match run.kind {
                Kind::Load => CHANGED,
                Kind::Change => USED | CHANGED,
                Kind::Repeat => continue,
            };
            let is_ordered = log.unordered.is_some_and(|count| number >= count);
            let clashing = if is_ordered { own } else { own | own << 2 };
            self.visit(run, |start, marks| {
                if race.is_none() && marks.iter().fold(0, |any, marks| any | marks) & clashing != 0
                {
                    let found = (start..)
                        .zip(marks)
                        .find(|(_, marks)| **marks & clashing != 0);
                    race = found.map(|(address, marks)| {
                        let is_changed = *marks & clashing & (CHANGED | CHANGED << 2) != 0;
                        (*run, address, if is_changed { "written" } else { "used" })
                    });
                }
            });
        }
        let shift = if log.unordered.is_some() { 2 } else { 0 };
        for run in &log.runs {
            let mark = if run.kind == Kind::Change {
                CHANGED
            } else {
                USED
            } << shift;
            self.visit(run, |_, marks| {
                marks.iter_mut().for_each(|marks| *marks |= mark)
            });
        }
        race
    }

    fn visit(&mut self, run: &Run, mut visit: impl FnMut(u64, &mut [u8])) {
        let (mut start, end) = (run.start, run.start + u64::from(run.bytes));
        while start < end {
            let marks = self
                .0
                .entry(start / PAGE)
                .or_insert_with(|| Box::new([0; PAGE as usize]));
            let len = (end - start).min(PAGE - start % PAGE);
            visit(start, &mut marks[(start % PAGE) as usize..][..len as usize]);
            start += len;
        }
    }
}
