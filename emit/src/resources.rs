//! The registers and memory that a kernel takes, checked against what the target has.

use crate::Error;
use rgcn_gpus::{Feature, Target};
use rgcn_isa::program::{InputLayout, KernelInfo};

/// What the code names: one past the highest register of each file.
#[derive(Default)]
pub(crate) struct Usage {
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
    pub uses_vcc: bool,
    pub instructions: u32,
}

pub(crate) struct Resources {
    pub inputs: InputLayout,
    /// The numbered SGPRs.
    pub sgprs: u32,
    /// The numbered SGPRs and the special ones that share their allocation.
    pub total_sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
    /// What the VGPRs and AGPRs together take from the register file.
    pub total_vgprs: u32,
    pub uses_vcc: bool,
    pub uses_flat_scratch: bool,
    pub uses_scratch: bool,
    pub code_bytes: u32,
}

impl Resources {
    pub fn new(
        info: &KernelInfo,
        usage: &Usage,
        code_bytes: u32,
        target: Target,
    ) -> Result<Self, Error> {
        let inputs = info.inputs.layout(target);
        let sgprs = info
            .registers
            .sgprs
            .max(usage.sgprs)
            .max(inputs.sgprs.into());
        let vgprs = info
            .registers
            .vgprs
            .max(usage.vgprs)
            .max(inputs.vgprs.into());
        let agprs = info.registers.agprs.max(usage.agprs);
        let total_vgprs = target.total_vgprs(vgprs, agprs);
        let uses_flat_scratch =
            info.inputs.flat_scratch && !target.has(Feature::ArchitectedScratch);
        let uses_scratch = info.inputs.scratch || info.inputs.flat_scratch;
        if (info.scratch_bytes > 0 || info.has_dynamic_stack) && !uses_scratch {
            return Err(Error::Malformed(
                "a kernel has scratch but does not ask for its inputs",
            ));
        }

        let group_size = info.work_group_size_limit();
        let vgpr_limit = target
            .register_budget(1, group_size.min(Target::MAX_WORK_GROUP_SIZE))
            .total_vgprs;
        for (resource, needed, limit) in [
            (
                "work-items in a work-group",
                group_size,
                Target::MAX_WORK_GROUP_SIZE,
            ),
            ("bytes of LDS", info.lds_bytes, target.max_lds_bytes()),
            (
                "bytes of scratch for each lane",
                info.scratch_bytes,
                target.max_scratch_bytes(),
            ),
            ("SGPRs", sgprs, target.addressable_sgprs()),
            ("AGPRs", agprs, target.addressable_agprs()),
            ("VGPRs at its work-group size", total_vgprs, vgpr_limit),
        ] {
            if needed > limit {
                let kernel = info.name.clone();
                return Err(Error::OverLimit {
                    kernel,
                    resource,
                    needed,
                    limit,
                    target: target.name(),
                });
            }
        }
        Ok(Self {
            inputs,
            sgprs,
            total_sgprs: sgprs + target.extra_sgprs(usage.uses_vcc, uses_flat_scratch),
            vgprs,
            agprs,
            total_vgprs,
            uses_vcc: usage.uses_vcc,
            uses_flat_scratch,
            uses_scratch,
            code_bytes,
        })
    }
}
