//! Each generation's counters: what raises them, and which run in order.

use crate::code::counts::{COUNTERS, LDS, SCALAR, STORE, VECTOR, largest_counts};
use crate::code::traits::Traits;
use bitflags::bitflags;
use rgcn_gpus::Generation::*;
use rgcn_gpus::{Feature, Target};
use rgcn_isa::program::Pending;
use rgcn_isa::{Inst, Opcode};

bitflags! {
    /// Kinds of operation: those of [`Pending`], and marks for those that need more care.
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub(super) struct Kinds: u8 {
        const LOADS = Pending::LOADS.bits();
        const STORES = Pending::STORES.bits();
        const LDS = Pending::LDS.bits();
        const SCALAR = Pending::SCALAR.bits();
        const FLAT = 16;
        const LOADS_TO_LDS = 32;
        const SAMPLES = 64;
    }
}

impl From<Pending> for Kinds {
    fn from(pending: Pending) -> Self {
        Self::from_bits_retain(pending.bits())
    }
}

pub(super) struct Counters {
    /// A wait for a counter's very largest value waits for nothing, so this is one less.
    pub largest_wait: [u8; COUNTERS],
    /// With one of these in flight on a counter, only a wait for zero proves anything.
    pub unordered: Kinds,
    store: usize,
    scalar: usize,
    counts_invalidations: bool,
    /// The kind of instruction that is followed, where samples have a counter of their own.
    follows_samples: Option<bool>,
}

impl Counters {
    /// With `are_samples`, the vector counter is `samplecnt`, and nothing raises the others.
    pub fn of(target: Target, are_samples: bool) -> Self {
        let is_split = target.has(Feature::SplitWaitCounters);
        Self {
            largest_wait: largest_counts(target).map(|count| count - 1),
            unordered: if target.generation() >= Gfx10 {
                Kinds::SCALAR
            } else {
                Kinds::SCALAR | Kinds::FLAT
            },
            store: if target.has(Feature::StoreCounter) {
                STORE
            } else {
                VECTOR
            },
            scalar: if is_split { SCALAR } else { LDS },
            counts_invalidations: is_split,
            follows_samples: is_split.then_some(are_samples),
        }
    }

    /// What may be in flight after a call or a return. Only a foreign caller does not wait for its
    /// loads.
    pub fn left_in_flight(&self, includes_loads: bool) -> [Kinds; COUNTERS] {
        let mut kinds = [Kinds::empty(); COUNTERS];
        if self.follows_samples == Some(true) {
            kinds[VECTOR].set(Kinds::LOADS, includes_loads);
            return kinds;
        }
        if includes_loads {
            (kinds[VECTOR], kinds[LDS]) = (Kinds::LOADS, Kinds::LDS);
            kinds[self.scalar] |= Kinds::SCALAR;
        }
        if self.store != VECTOR {
            kinds[self.store] = Kinds::STORES;
        }
        kinds
    }

    /// The counters that an instruction raises, and as what.
    pub fn raised_by(&self, inst: &Inst, traits: Traits) -> [Option<(usize, Kinds)>; 2] {
        let is_sample = traits.contains(Traits::SAMPLE);
        if self.follows_samples == Some(!is_sample) {
            return [None; 2];
        } else if is_sample {
            return [Some((VECTOR, Kinds::LOADS | Kinds::SAMPLES)), None];
        }
        if traits.contains(Traits::LDS) {
            return [Some((LDS, Kinds::LDS)), None];
        }
        if !traits.contains(Traits::VECTOR_MEMORY) {
            return [Some((self.scalar, Kinds::SCALAR)), None];
        }
        let (counter, kinds) = match inst.opcode {
            Opcode::BufferWbl2 | Opcode::GlobalWb | Opcode::GlobalWbinv => {
                (self.store, Kinds::STORES)
            }
            _ if traits.contains(Traits::CACHE_CONTROL) && !self.counts_invalidations => {
                return [None; 2];
            }
            _ if traits.contains(Traits::VECTOR_STORE) && inst.defs[0].is_none() => {
                (self.store, Kinds::STORES)
            }
            opcode if opcode.loads_to_lds() => {
                (VECTOR, Kinds::LOADS | Kinds::LDS | Kinds::LOADS_TO_LDS)
            }
            _ => (VECTOR, Kinds::LOADS),
        };
        if traits.contains(Traits::FLAT) {
            [
                Some((counter, kinds | Kinds::FLAT)),
                Some((LDS, Kinds::LDS | Kinds::FLAT)),
            ]
        } else {
            [Some((counter, kinds)), None]
        }
    }
}
