//! How long each stage takes.

#![allow(missing_docs)]

use std::time::{Duration, Instant};

/// A stage of the pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Read,
    Optimize,
    Select,
    Allocate,
    Emit,
}

#[cfg(feature = "tools")]
impl Stage {
    pub const ALL: [Stage; 5] = [
        Stage::Read,
        Stage::Optimize,
        Stage::Select,
        Stage::Allocate,
        Stage::Emit,
    ];

    pub fn name(self) -> &'static str {
        ["read", "optimize", "select", "allocate", "emit"][self as usize]
    }
}

#[derive(Default)]
pub struct Stopwatch {
    /// When the current lap began, if the watch runs.
    lap_start: Option<Instant>,
    pub totals: [Duration; 5],
}

impl Stopwatch {
    pub fn new(running: bool) -> Stopwatch {
        Stopwatch {
            lap_start: running.then(Instant::now),
            totals: Default::default(),
        }
    }

    /// Charges the time since the previous lap to a stage.
    pub fn lap(&mut self, stage: Stage) {
        if let Some(start) = &mut self.lap_start {
            let now = Instant::now();
            self.totals[stage as usize] += now - std::mem::replace(start, now);
        }
    }
}
