//! Each generation's counters: what raises them, how far they count, and the instructions that wait on them.

use crate::code::step::{Step, Traits};
use bitflags::bitflags;
use rgcn_gpus::Generation::*;
use rgcn_gpus::{Feature, Target};
use rgcn_isa::Opcode;
use rgcn_isa::program::Pending;

pub(super) const COUNTERS: usize = 4;
/// `vmcnt`, or `loadcnt`.
pub(super) const VECTOR: usize = 0;
/// `vscnt`, or `storecnt`.
const STORE: usize = 1;
/// `lgkmcnt`, or `dscnt`.
const LDS: usize = 2;
/// `kmcnt`.
const SCALAR: usize = 3;
pub(super) const NO_WAIT: u8 = u8::MAX;

bitflags! {
    /// Kinds of operation: those of [`Pending`], and marks for two that need more care.
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub(super) struct Kinds: u8 {
        const LOADS = Pending::LOADS.bits();
        const STORES = Pending::STORES.bits();
        const LDS = Pending::LDS.bits();
        const SCALAR = Pending::SCALAR.bits();
        const FLAT = 16;
        const LOADS_TO_LDS = 32;
    }
}

impl From<Pending> for Kinds {
    fn from(pending: Pending) -> Self {
        Self::from_bits_retain(pending.bits())
    }
}

/// For each counter, the most operations that may still be in flight.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::code) struct Counts(pub(super) [u8; COUNTERS]);

impl Counts {
    pub const NONE: Self = Self([NO_WAIT; COUNTERS]);

    pub(super) fn min(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at].min(other.0[at])))
    }

    /// Visits the opcodes and immediates of the instructions that wait for these counts.
    pub fn instructions(self, target: Target, mut emit: impl FnMut(Opcode, u16)) {
        let [vector, store, lds, scalar] = self.0.map(|count| (count != NO_WAIT).then_some(u16::from(count)));
        if target.has(Feature::SplitWaitCounters) {
            let mut wait = |opcode, count: Option<u16>| count.map(|count| emit(opcode, count));
            let mut lds = lds;
            for (count, alone, with_lds) in [
                (vector, Opcode::SWaitLoadcnt, Opcode::SWaitLoadcntDscnt),
                (store, Opcode::SWaitStorecnt, Opcode::SWaitStorecntDscnt),
            ] {
                match (count, lds.take_if(|_| count.is_some())) {
                    (Some(count), Some(lds)) => wait(with_lds, Some(count << 8 | lds)),
                    _ => wait(alone, count),
                };
            }
            wait(Opcode::SWaitDscnt, lds);
            wait(Opcode::SWaitKmcnt, scalar);
            return;
        }
        if vector.is_some() || lds.is_some() {
            const NO_EXPORT_WAIT: u16 = 7;
            let largest = largest_counts(target).map(u16::from);
            let (vector, lds) = (vector.unwrap_or(largest[VECTOR]), lds.unwrap_or(largest[LDS]));
            let fields = if target.generation() >= Gfx11 {
                vector << 10 | lds << 4 | NO_EXPORT_WAIT
            } else {
                vector >> 4 << 14 | lds << 8 | NO_EXPORT_WAIT << 4 | vector & 15
            };
            emit(Opcode::SWaitcnt, fields);
        }
        if let Some(count) = store {
            emit(Opcode::SWaitcntVscnt, count);
        }
    }
}

fn largest_counts(target: Target) -> [u8; COUNTERS] {
    match target.generation() {
        Gfx7 | Gfx8 => [15; COUNTERS],
        Gfx9 => [63, 63, 15, 15],
        Gfx10 | Gfx11 | Gfx12 => [63, 63, 63, 31],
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
}

impl Counters {
    pub fn of(target: Target) -> Self {
        let is_split = target.has(Feature::SplitWaitCounters);
        Self {
            largest_wait: largest_counts(target).map(|count| count - 1),
            unordered: if target.generation() >= Gfx10 { Kinds::SCALAR } else { Kinds::SCALAR | Kinds::FLAT },
            store: if target.has(Feature::StoreCounter) { STORE } else { VECTOR },
            scalar: if is_split { SCALAR } else { LDS },
            counts_invalidations: is_split,
        }
    }

    /// What may be in flight after a call or a return. Only a foreign caller does not wait for its loads.
    pub fn left_in_flight(&self, includes_loads: bool) -> [Kinds; COUNTERS] {
        let mut kinds = [Kinds::empty(); COUNTERS];
        if includes_loads {
            (kinds[VECTOR], kinds[LDS]) = (Kinds::LOADS, Kinds::LDS);
            kinds[self.scalar] |= Kinds::SCALAR;
        }
        if self.store != VECTOR {
            kinds[self.store] = Kinds::STORES;
        }
        kinds
    }

    /// The counters that a step raises, and as what.
    pub fn raised_by(&self, step: &Step) -> [Option<(usize, Kinds)>; 2] {
        let traits = step.traits;
        if traits.contains(Traits::LDS) {
            return [Some((LDS, Kinds::LDS)), None];
        }
        if !traits.contains(Traits::VECTOR_MEMORY) {
            return [Some((self.scalar, Kinds::SCALAR)), None];
        }
        let (counter, kinds) = match step.inst.opcode {
            Opcode::BufferWbl2 | Opcode::GlobalWb | Opcode::GlobalWbinv => (self.store, Kinds::STORES),
            _ if traits.contains(Traits::CACHE_CONTROL) && !self.counts_invalidations => return [None; 2],
            _ if traits.contains(Traits::VECTOR_STORE) && step.inst.defs[0].is_none() => {
                (self.store, Kinds::STORES)
            }
            opcode if opcode.loads_to_lds() => (VECTOR, Kinds::LOADS | Kinds::LDS | Kinds::LOADS_TO_LDS),
            _ => (VECTOR, Kinds::LOADS),
        };
        if traits.contains(Traits::FLAT) {
            [Some((counter, kinds | Kinds::FLAT)), Some((LDS, Kinds::LDS | Kinds::FLAT))]
        } else {
            [Some((counter, kinds)), None]
        }
    }
}
