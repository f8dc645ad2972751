//! The static figures of a kernel, and how many of its waves a SIMD holds.

use std::fmt;

use rgcn_check::object::Kernel;
use rgcn_gpus::{Feature, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Footprint {
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
    pub lds_bytes: u32,
    pub scratch_bytes: u32,
    pub uses_dynamic_stack: bool,
    /// Without the functions that it calls.
    pub code_bytes: u64,
    /// Waves for each SIMD.
    pub occupancy: u32,
    pub limit: Limit,
}

/// What keeps a SIMD from holding more waves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Hardware,
    GroupSize,
    Lds,
    Vgprs,
    Sgprs,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Limit::Hardware => "the hardware",
            Limit::GroupSize => "the work-group size",
            Limit::Lds => "LDS",
            Limit::Vgprs => "VGPRs",
            Limit::Sgprs => "SGPRs",
        })
    }
}

impl Footprint {
    /// For the largest work-group that the kernel allows, and no dynamic LDS.
    pub fn of(kernel: &Kernel) -> Footprint {
        let group_size = kernel
            .metadata
            .as_ref()
            .map_or(u32::MAX, |metadata| metadata.max_group_size);
        Footprint::in_launch(
            kernel,
            group_size.min(Target::MAX_WORK_GROUP_SIZE),
            kernel.descriptor.lds_bytes(),
        )
    }

    pub(crate) fn in_launch(kernel: &Kernel, group_size: u32, lds_bytes: u32) -> Footprint {
        let (target, descriptor) = (kernel.target, &kernel.descriptor);
        let (vgprs, agprs) = descriptor.allocated_vectors(target);
        let allocated = target.total_vgprs(vgprs, agprs);
        let (sgprs, vgprs, agprs) = match &kernel.metadata {
            // Where the two share a file, the metadata counts AGPRs among the VGPRs.
            Some(used) if target.has(Feature::UnifiedVgprFile) => (
                used.sgpr_count,
                used.vgpr_count.saturating_sub(used.agpr_count),
                used.agpr_count,
            ),
            Some(used) => (used.sgpr_count, used.vgpr_count, used.agpr_count),
            None => (
                descriptor.allocated_sgprs(target).unwrap_or(0),
                vgprs,
                agprs,
            ),
        };
        let bounds = [
            (target.waves_for_lds(0, group_size), Limit::GroupSize),
            (target.waves_for_lds(lds_bytes, group_size), Limit::Lds),
            (target.waves_for_vgprs(allocated), Limit::Vgprs),
            (target.waves_for_sgprs(sgprs), Limit::Sgprs),
        ];
        let tighter =
            |least: (u32, Limit), next: (u32, Limit)| if next.0 < least.0 { next } else { least };
        let (occupancy, limit) = bounds
            .into_iter()
            .fold((target.max_waves_per_simd(), Limit::Hardware), tighter);
        let (scratch_bytes, code_bytes) = (
            descriptor.scratch_bytes(),
            kernel.code.end - kernel.code.start,
        );
        let uses_dynamic_stack = descriptor.uses_dynamic_stack();
        Footprint {
            sgprs,
            vgprs,
            agprs,
            lds_bytes,
            scratch_bytes,
            uses_dynamic_stack,
            code_bytes,
            occupancy,
            limit,
        }
    }
}

impl fmt::Display for Footprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Footprint {
            sgprs,
            vgprs,
            agprs,
            lds_bytes,
            scratch_bytes,
            code_bytes,
            occupancy,
            limit,
            ..
        } = self;
        write!(f, "{sgprs} SGPRs, {vgprs} VGPRs, ")?;
        if *agprs > 0 {
            write!(f, "{agprs} AGPRs, ")?;
        }
        write!(
            f,
            "{lds_bytes} bytes of LDS, {scratch_bytes} of scratch and {code_bytes} of code; "
        )?;
        if self.uses_dynamic_stack {
            f.write_str("a dynamic stack; ")?;
        }
        write!(f, "occupancy {occupancy}, limited by {limit}")
    }
}
