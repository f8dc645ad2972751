//! A wait for memory: a count for each counter, and the instructions that say so in each
//! generation.

use rgcn_gpus::Generation::*;
use rgcn_gpus::{Feature, Target};
use rgcn_isa::Opcode;

pub(super) const COUNTERS: usize = 4;
/// `vmcnt`, or `loadcnt`.
pub(super) const VECTOR: usize = 0;
/// `vscnt`, or `storecnt`.
pub(super) const STORE: usize = 1;
/// `lgkmcnt`, or `dscnt`.
pub(super) const LDS: usize = 2;
/// `kmcnt`.
pub(super) const SCALAR: usize = 3;
pub(super) const NO_WAIT: u8 = u8::MAX;

/// For each counter, the most operations that may still be in flight.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Counts(pub [u8; COUNTERS]);

impl Counts {
    pub const NONE: Self = Self([NO_WAIT; COUNTERS]);

    pub fn min(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at].min(other.0[at])))
    }

    /// Visits the opcodes and immediates of the instructions that wait for these counts.
    pub fn instructions(self, target: Target, mut emit: impl FnMut(Opcode, u16)) {
        let [vector, store, lds, scalar] = self
            .0
            .map(|count| (count != NO_WAIT).then_some(u16::from(count)));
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
            let (vector, lds) = (
                vector.unwrap_or(largest[VECTOR]),
                lds.unwrap_or(largest[LDS]),
            );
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

pub(super) fn largest_counts(target: Target) -> [u8; COUNTERS] {
    match target.generation() {
        Gfx7 | Gfx8 => [15; COUNTERS],
        Gfx9 => [63, 63, 15, 15],
        Gfx10 | Gfx11 | Gfx12 => [63, 63, 63, 31],
    }
}
