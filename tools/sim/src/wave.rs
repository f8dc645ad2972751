//! The state of a wave, and what it shares with others.

use std::hash::{DefaultHasher, Hash};

use rgcn_check::{hazards, waits};

use crate::Launch;
use crate::access::{LdsLoads, Scratch};
use crate::barriers::Barriers;
use crate::global_races::Log;
use crate::junk::Junk;
use crate::matrix::Workspace;
use crate::memory::{Cells, Memory};
use crate::mode::Mode;
use crate::program::StepId;
use crate::races::{LdsRaces, Stamp};
use crate::registers::{Layout, Registers};
use crate::report::Warning;
use crate::timing::Timeline;

pub(crate) struct Wave {
    /// Its number in its work-group.
    pub number: u32,
    /// The next instruction, or `None` once it has ended.
    pub next: Option<StepId>,
    pub registers: Registers,
    pub mode: Mode,
    /// The flags and enables of exceptions, as the wave has written them.
    pub exceptions: [u32; 2],
    /// Whether `s_set_gpr_idx_on` is in force.
    pub indexing: bool,
    pub scratch: Scratch,
    pub waits: waits::Tracker,
    pub hazards: hazards::Tracker,
    /// How many barriers it has arrived at, and how many all waves must have arrived at for it to
    /// go on.
    pub arrivals: u64,
    pub awaited: u64,
    /// The instructions that it has run, which is also what its clocks show.
    pub executed: u64,
    pub timeline: Option<Box<Timeline>>,
    /// Whether it has stored to global memory, or updated it.
    pub has_stored: bool,
    /// Whether it has yet to give way. See [`WaveOrder::Abreast`](crate::WaveOrder).
    pub gives_way: bool,
    /// Room for the sources and results of the fast path.
    pub rows: ([[u32; 32]; 6], [[u32; 32]; 2]),
}

impl Wave {
    /// A wave with junk in every register, and nothing to run yet.
    pub fn new(
        number: u32,
        layout: &Layout,
        mode: Mode,
        scratch_bytes: u32,
        junk: &mut Junk,
    ) -> Wave {
        Wave {
            number,
            next: None,
            registers: Registers::junk(layout, junk),
            mode,
            exceptions: [0; 2],
            indexing: false,
            scratch: Scratch::new(scratch_bytes, number, layout.target),
            waits: waits::Tracker::new(layout.target),
            hazards: hazards::Tracker::new(layout.target),
            arrivals: 0,
            awaited: 0,
            executed: 0,
            timeline: None,
            has_stored: false,
            gives_way: false,
            rows: Default::default(),
        }
    }

    pub fn stamp(&self) -> Stamp {
        Stamp {
            wave: self.number,
            awaited: self.awaited,
            arrivals: self.arrivals,
        }
    }

    /// Whether a store to global memory is ordered before its next instruction.
    pub fn follows_a_store(&self, first_store: Option<u64>) -> bool {
        self.has_stored || first_store.is_some_and(|arrivals| arrivals < self.awaited)
    }

    /// Hashes everything that decides what the wave does next, apart from memory.
    pub fn hash_state(&self, hasher: &mut DefaultHasher, with_vectors: bool) {
        (
            self.next,
            self.mode,
            self.registers.scc.bits,
            self.arrivals.wrapping_sub(self.awaited),
        )
            .hash(hasher);
        self.registers.scalars.as_flattened().hash(hasher);
        if with_vectors {
            self.registers
                .vectors
                .iter()
                .for_each(|vector| vector.lanes.hash(hasher));
        }
    }
}

/// What a wave can reach beyond its own state.
pub(crate) struct Surroundings<'a> {
    pub launch: &'a Launch,
    pub memory: &'a mut Memory,
    pub lds: &'a mut Cells,
    pub races: &'a mut LdsRaces,
    /// If the launch looks for races between work-groups.
    pub log: Option<&'a mut Log>,
    pub lds_loads: &'a mut LdsLoads,
    pub barriers: &'a mut Barriers,
    /// The barriers that came before the work-group's first store to global memory.
    pub first_store: &'a mut Option<u64>,
    pub junk: &'a mut Junk,
    pub workspace: &'a mut Option<Box<Workspace>>,
    /// Set when a store changes any memory, as a sign of progress.
    pub changed: &'a mut bool,
    pub warnings: &'a mut Vec<Warning>,
}

#[cfg(test)]
impl Wave {
    /// A wave with every lane on, in IEEE mode and with denormals.
    pub fn blank(layout: &Layout, junk: &mut Junk) -> Wave {
        let mut bytes = [0; 64];
        bytes[50] = 0xaf;
        let mode = Mode::at_entry(&crate::object::Descriptor::new(bytes), layout.target);
        let mut wave = Wave::new(0, layout, mode, 0, junk);
        wave.registers
            .write_scalar(layout.exec(), crate::shadow::Word::defined(!0))
            .unwrap();
        wave
    }
}
