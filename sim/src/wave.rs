//! The state of a wave, and what it shares with others.

use std::hash::{DefaultHasher, Hash};

use rgcn_check::waits;

use crate::Launch;
use crate::access::Scratch;
use crate::junk::Junk;
use crate::memory::{Cells, Memory};
use crate::mode::Mode;
use crate::program::StepId;
use crate::registers::Registers;

pub(crate) struct Wave {
    /// Its number in its work-group.
    pub number: u32,
    /// The next instruction, or `None` once it has ended.
    pub next: Option<StepId>,
    pub registers: Registers,
    pub mode: Mode,
    /// Whether `s_set_gpr_idx_on` is in force.
    pub indexing: bool,
    pub scratch: Scratch,
    pub waits: waits::Tracker,
    /// How many barriers it has arrived at, and how many all waves must have arrived at for it to go on.
    pub arrivals: u64,
    pub awaited: u64,
    /// Estimated cycles so far.
    pub clock: u64,
    /// Room for the sources and results of the fast path.
    pub rows: ([[u32; 32]; 4], [[u32; 32]; 2]),
}

impl Wave {
    /// Hashes everything that decides what the wave does next, apart from memory.
    pub fn hash_state(&self, hasher: &mut DefaultHasher, with_vectors: bool) {
        (self.next, self.mode, self.registers.scc.bits, self.arrivals.wrapping_sub(self.awaited))
            .hash(hasher);
        self.registers.scalars.as_flattened().hash(hasher);
        if with_vectors {
            self.registers.vectors.iter().for_each(|vector| vector.lanes.hash(hasher));
        }
    }
}

/// What a wave can reach beyond its own state.
pub(crate) struct Surroundings<'a> {
    pub launch: &'a Launch,
    pub memory: &'a mut Memory,
    pub lds: &'a mut Cells,
    pub junk: &'a mut Junk,
    /// Set when a store changes any memory, as a sign of progress.
    pub changed: &'a mut bool,
}
