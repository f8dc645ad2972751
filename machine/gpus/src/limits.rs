//! Sizes of register files and memories, and what fits in an instruction.

use crate::Generation::*;
use crate::{Feature, Target};

/// The byte offsets that an instruction's immediate field can hold, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OffsetRange {
    pub min: i32,
    pub max: i32,
}

impl OffsetRange {
    const fn unsigned(bits: u32) -> Self {
        Self {
            min: 0,
            max: ((1u32 << bits) - 1) as i32,
        }
    }

    const fn signed(bits: u32) -> Self {
        Self {
            min: -(1 << (bits - 1)),
            max: (1 << (bits - 1)) - 1,
        }
    }

    #[inline]
    pub fn contains(self, offset: i64) -> bool {
        i64::from(self.min) <= offset && offset <= i64::from(self.max)
    }
}

impl Target {
    /// The most work-items in a work-group.
    pub const MAX_WORK_GROUP_SIZE: u32 = 1024;

    /// How many numbered SGPRs an instruction can name. VCC and the other special registers come on
    /// top.
    pub fn addressable_sgprs(self) -> u32 {
        match self.generation {
            Gfx7 => 104,
            Gfx8 | Gfx9 => 102,
            Gfx10 | Gfx11 | Gfx12 => 106,
        }
    }

    /// How many VGPRs an instruction can name.
    pub fn addressable_vgprs(self) -> u32 {
        256
    }

    /// How many AGPRs an instruction can name.
    pub fn addressable_agprs(self) -> u32 {
        if self.has(Feature::Mfma) { 256 } else { 0 }
    }

    /// The SGPRs that a wave's allocation must hold beyond the numbered ones.
    pub fn extra_sgprs(self, uses_vcc: bool, uses_flat_scratch: bool) -> u32 {
        match self.generation {
            Gfx7 if uses_flat_scratch => 4,
            Gfx8 | Gfx9 if uses_flat_scratch || self.has(Feature::ArchitectedScratch) => 6,
            Gfx8 | Gfx9 if self.xnack_enabled() => 4,
            _ if uses_vcc => 2,
            _ => 0,
        }
    }

    /// The number that the first register of a tuple of SGPRs must be a multiple of.
    #[inline]
    pub fn sgpr_alignment(self, dwords: u32) -> u32 {
        if dwords <= 2 { dwords.max(1) } else { 4 }
    }

    /// The number that the first register of a tuple of VGPRs or AGPRs must be a multiple of.
    #[inline]
    pub fn vgpr_alignment(self, dwords: u32) -> u32 {
        if dwords > 1 && self.has(Feature::AlignedVgprTuples) {
            2
        } else {
            1
        }
    }

    /// The unit in which a descriptor counts VGPRs.
    pub fn vgpr_encoding_granule(self) -> u32 {
        if self.has(Feature::UnifiedVgprFile) || !self.is_wave64() {
            8
        } else {
            4
        }
    }

    /// The unit in which the hardware hands out VGPRs.
    pub fn vgpr_allocation_granule(self) -> u32 {
        match self.generation {
            Gfx7 | Gfx8 | Gfx9 => self.vgpr_encoding_granule(),
            Gfx10 | Gfx11 | Gfx12 => self.vgprs_per_simd() / 64,
        }
    }

    /// The VGPRs that the waves of one SIMD share.
    pub fn vgprs_per_simd(self) -> u32 {
        match self.generation {
            Gfx7 | Gfx8 | Gfx9 if self.has(Feature::UnifiedVgprFile) => 512,
            Gfx7 | Gfx8 | Gfx9 => 256,
            _ if self.has(Feature::LargeVgprFile) => 1536 / self.lane_mask_dwords(),
            _ => 1024 / self.lane_mask_dwords(),
        }
    }

    /// What a kernel's VGPRs and AGPRs together take from [`Self::vgprs_per_simd`].
    pub fn total_vgprs(self, vgprs: u32, agprs: u32) -> u32 {
        if self.has(Feature::UnifiedVgprFile) && agprs > 0 {
            vgprs.next_multiple_of(4) + agprs
        } else {
            vgprs.max(agprs)
        }
    }

    /// The most LDS that one work-group can have.
    pub fn max_lds_bytes(self) -> u32 {
        if self.has(Feature::Gfx950Insts) {
            160 * 1024
        } else {
            64 * 1024
        }
    }

    /// The most scratch that one lane can have.
    pub fn max_scratch_bytes(self) -> u32 {
        let (unit, field_bits) = match self.generation {
            Gfx7 | Gfx8 | Gfx9 | Gfx10 => (1024, 13),
            Gfx11 => (256, 15),
            Gfx12 => (256, 18),
        };
        unit * ((1 << field_bits) - 1) / self.wave_size()
    }

    /// How many distinct SGPRs and literals one VALU instruction may read. A 64-bit shift may only
    /// ever read one.
    #[inline]
    pub fn constant_bus_limit(self) -> u32 {
        if self.generation >= Gfx10 { 2 } else { 1 }
    }

    /// The offsets of `flat_*`.
    pub fn flat_offsets(self) -> OffsetRange {
        let global = self.global_offsets();
        if self.generation >= Gfx12 {
            global
        } else {
            OffsetRange { min: 0, ..global }
        }
    }

    /// The offsets of `global_*`.
    pub fn global_offsets(self) -> OffsetRange {
        match self.generation {
            Gfx7 | Gfx8 => OffsetRange::unsigned(0),
            Gfx9 | Gfx11 => OffsetRange::signed(13),
            Gfx10 => OffsetRange::signed(12),
            Gfx12 => OffsetRange::signed(24),
        }
    }

    /// The offsets of `scratch_*` that are safe in every addressing mode.
    pub fn scratch_offsets(self) -> OffsetRange {
        let global = self.global_offsets();
        if self.has(Feature::NegativeScratchOffsetBug) {
            OffsetRange { min: 0, ..global }
        } else {
            global
        }
    }

    /// The offsets of `buffer_*`.
    pub fn buffer_offsets(self) -> OffsetRange {
        OffsetRange::unsigned(if self.generation >= Gfx12 { 23 } else { 12 })
    }

    /// The offsets of `ds_*` with one address.
    pub fn lds_offsets(self) -> OffsetRange {
        OffsetRange::unsigned(16)
    }

    /// The offsets of `s_load_*` that are safe: with the SGPR offset, if any, they must not be
    /// negative.
    pub fn scalar_load_offsets(self) -> OffsetRange {
        OffsetRange {
            min: 0,
            ..self.scalar_offset_field()
        }
    }

    /// The offsets that `s_load_*` can encode. gfx7 counts in dwords, and takes a literal above
    /// 1020 bytes.
    pub fn scalar_offset_field(self) -> OffsetRange {
        match self.generation {
            Gfx7 => OffsetRange::unsigned(31),
            Gfx8 => OffsetRange::unsigned(20),
            Gfx9 | Gfx10 | Gfx11 => OffsetRange::signed(21),
            Gfx12 => OffsetRange::signed(24),
        }
    }
}
