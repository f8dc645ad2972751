//! Sets of registers folded into two words, so that one test shows most instructions to be
//! independent, and the numbering of all registers for exact tables.

use rgcn_isa::{Reg, RegFile};
use std::ops::{BitOr, BitOrAssign, Range};

/// Registers whose numbers differ by a multiple of 64 share a bit, so two sets that intersect may
/// still be apart.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Footprint {
    pub scalar: u64,
    pub vector: u64,
}

/// Keeps the low AGPRs away from the low VGPRs.
pub(super) const AGPR_ROTATION: u32 = 32;

impl Footprint {
    pub const NONE: Self = Self {
        scalar: 0,
        vector: 0,
    };

    #[inline(always)]
    pub const fn of(reg: Reg) -> Self {
        let first = reg.index as u32
            + if matches!(reg.file, RegFile::Agpr) {
                AGPR_ROTATION
            } else {
                0
            };
        let bits = ((1u64 << (reg.count % 64)) - 1).rotate_left(first);
        let vector = if reg.is_vector() { bits } else { 0 };
        Self {
            scalar: bits ^ vector,
            vector,
        }
    }

    #[inline(always)]
    pub fn intersects(self, other: Self) -> bool {
        self.scalar & other.scalar | self.vector & other.vector != 0
    }
}

impl BitOr for Footprint {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self {
            scalar: self.scalar | other.scalar,
            vector: self.vector | other.vector,
        }
    }
}

impl BitOrAssign for Footprint {
    #[inline(always)]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

/// The scalar registers, the VGPRs and the AGPRs, 256 of each.
pub(super) const SLOTS: usize = 3 * 256;

#[inline(always)]
pub(super) fn first_slot(reg: Reg) -> u16 {
    let first = match reg.file {
        RegFile::Sgpr | RegFile::Special => 0,
        RegFile::Vgpr => 256,
        RegFile::Agpr => 512,
    };
    first + u16::from(reg.index)
}

#[inline]
pub(super) fn slots(reg: Reg) -> Range<usize> {
    let first = usize::from(first_slot(reg));
    first..first + usize::from(reg.count).min(256 - usize::from(reg.index))
}
