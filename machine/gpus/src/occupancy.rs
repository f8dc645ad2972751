//! How many waves a SIMD can hold, and what each may then use.

use crate::Generation::*;
use crate::{Feature, Target};

/// The registers that one wave may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegisterBudget {
    /// Numbered SGPRs. Room for VCC and the other special registers is already set aside.
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
    /// The bound on [`Target::total_vgprs`], which binds where VGPRs and AGPRs share a file.
    pub total_vgprs: u32,
}

impl Target {
    pub fn max_waves_per_simd(self) -> u32 {
        match self.generation {
            Gfx10 | Gfx11 | Gfx12 => 16,
            _ if self.has(Feature::UnifiedVgprFile) => 8,
            _ => 10,
        }
    }

    /// The SIMDs over which one work-group is spread.
    pub fn simds_per_work_group(self) -> u32 {
        if self.generation >= Gfx10 && self.cu_mode {
            2
        } else {
            4
        }
    }

    /// The waves that a SIMD must hold at once for a work-group of this size to launch at all.
    pub fn min_waves_per_simd(self, work_group_size: u32) -> u32 {
        // A power of two, which spares the allocator's many calls a division.
        let work_items = self.wave_size() * self.simds_per_work_group();
        (work_group_size.saturating_sub(1) >> work_items.ilog2()) + 1
    }

    /// Waves per SIMD when each takes this many [`Self::total_vgprs`].
    pub fn waves_for_vgprs(self, total_vgprs: u32) -> u32 {
        let allocated = total_vgprs
            .max(1)
            .next_multiple_of(self.vgpr_allocation_granule());
        (self.vgprs_per_simd() / allocated).clamp(1, self.max_waves_per_simd())
    }

    /// Waves per SIMD when each takes this many SGPRs, [`Self::extra_sgprs`] included.
    pub fn waves_for_sgprs(self, sgprs: u32) -> u32 {
        let most = self.max_waves_per_simd();
        (1..=most)
            .rev()
            .find(|&waves| sgprs <= self.sgprs_per_wave(waves))
            .unwrap_or(1)
    }

    /// Waves per SIMD when work-groups of this size each take this much LDS.
    pub fn waves_for_lds(self, lds_bytes: u32, work_group_size: u32) -> u32 {
        let (simds, most) = (self.simds_per_work_group(), self.max_waves_per_simd());
        let compute_units = if self.cu_mode { 1 } else { 2 };
        let waves_per_group = work_group_size.max(1).div_ceil(self.wave_size());
        let by_lds = self.max_lds_bytes() * compute_units / lds_bytes.max(1);
        // A work-group of several waves holds one of a compute unit's 16 barriers.
        let by_barriers = if waves_per_group > 1 {
            16 * compute_units
        } else {
            u32::MAX
        };
        let groups = by_lds.min(by_barriers).min(simds * most / waves_per_group);
        (groups * waves_per_group).div_ceil(simds).clamp(1, most)
    }

    /// The most registers with which a SIMD holds `waves` waves and a work-group of this size can
    /// launch.
    pub fn register_budget(self, waves: u32, work_group_size: u32) -> RegisterBudget {
        let waves = waves
            .max(self.min_waves_per_simd(work_group_size))
            .min(self.max_waves_per_simd());
        let granule = self.vgpr_allocation_granule();
        let total_vgprs = (self.vgprs_per_simd() / waves / granule * granule)
            .min(self.total_vgprs(self.addressable_vgprs(), self.addressable_agprs()));
        RegisterBudget {
            sgprs: (self.sgprs_per_wave(waves) - self.extra_sgprs(true, true))
                .min(self.addressable_sgprs()),
            vgprs: total_vgprs.min(self.addressable_vgprs()),
            agprs: total_vgprs.min(self.addressable_agprs()),
            total_vgprs,
        }
    }

    /// The SGPRs, special ones included, that each of this many waves can have.
    fn sgprs_per_wave(self, waves: u32) -> u32 {
        match self.generation {
            Gfx7 => (512 / waves / 8 * 8).min(104),
            Gfx8 | Gfx9 => (800 / waves).min(108),
            Gfx10 | Gfx11 | Gfx12 => 108,
        }
    }
}
