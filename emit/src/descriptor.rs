//! The kernel descriptor: the 64 bytes that tell the hardware how to launch a kernel.
//!
//! One list of fields gives both the bytes and the `.amdhsa_*` directives of a listing.

use crate::resources::Resources;
use rgcn_gpus::Generation::*;
use rgcn_gpus::{Feature, Target};
use rgcn_isa::program::KernelInfo;

pub(crate) const SIZE: usize = 64;
/// Where the distance from the descriptor to the code lies.
pub(crate) const ENTRY_OFFSET: usize = 16;

// The dwords that hold fields.
const LDS_SIZE: usize = 0;
const SCRATCH_SIZE: usize = 1;
const KERNARG_SIZE: usize = 2;
const RSRC3: usize = 11;
const RSRC1: usize = 12;
const RSRC2: usize = 13;
const PROPERTIES: usize = 14;

const PREFETCH_UNIT_BYTES: u32 = 128;

pub(crate) struct Descriptor<'a> {
    pub info: &'a KernelInfo,
    pub resources: &'a Resources,
    pub target: Target,
}

impl Descriptor<'_> {
    /// The descriptor, with zero for the distance to the code.
    pub fn bytes(&self) -> [u8; SIZE] {
        let (resources, target) = (self.resources, self.target);
        let mut dwords = [0; SIZE / 4];
        self.plain_fields(|_, dword, shift, value| dwords[dword] |= value << shift);

        dwords[RSRC1] |= resources
            .total_vgprs
            .div_ceil(target.vgpr_encoding_granule())
            - 1;
        if target.generation() < Gfx10 {
            dwords[RSRC1] |= (resources.total_sgprs.div_ceil(8) - 1) << 6;
        }
        if target.has(Feature::UnifiedVgprFile) {
            dwords[RSRC3] |= resources.vgprs.div_ceil(4) - 1;
        }
        let mut bytes = [0; SIZE];
        for (chunk, dword) in bytes.chunks_exact_mut(4).zip(dwords) {
            chunk.copy_from_slice(&dword.to_le_bytes());
        }
        bytes
    }

    /// Visits each directive's name, without `.amdhsa_`, and its value.
    pub fn directives(&self, mut visit: impl FnMut(&str, u32)) {
        let (resources, target) = (self.resources, self.target);
        self.plain_fields(|name, _, _, value| visit(name, value));

        visit("next_free_vgpr", resources.total_vgprs);
        visit("next_free_sgpr", resources.sgprs);
        if target.has(Feature::UnifiedVgprFile) {
            visit("accum_offset", resources.vgprs.next_multiple_of(4));
        }
        visit("reserve_vcc", resources.uses_vcc.into());
        if !target.has(Feature::ArchitectedScratch) {
            visit("reserve_flat_scratch", resources.uses_flat_scratch.into());
        }
        if target.has(Feature::Xnack) {
            visit("reserve_xnack_mask", target.xnack_enabled().into());
        }
    }

    /// Visits the fields that hold their directive's value unchanged: name, dword, first bit and
    /// value.
    #[inline]
    fn plain_fields(&self, mut field: impl FnMut(&str, usize, u32, u32)) {
        let Self {
            info,
            resources,
            target,
        } = *self;
        let (inputs, generation) = (&resources.inputs, target.generation());
        let enabled = |input: Option<u8>| u32::from(input.is_some());

        field("group_segment_fixed_size", LDS_SIZE, 0, info.lds_bytes);
        field(
            "private_segment_fixed_size",
            SCRATCH_SIZE,
            0,
            info.scratch_bytes,
        );
        field("kernarg_size", KERNARG_SIZE, 0, info.kernarg_bytes());
        field(
            "uses_dynamic_stack",
            PROPERTIES,
            11,
            info.has_dynamic_stack.into(),
        );

        field("user_sgpr_count", RSRC2, 1, inputs.user_sgprs.into());
        field(
            "user_sgpr_dispatch_ptr",
            PROPERTIES,
            1,
            enabled(inputs.dispatch_ptr),
        );
        field(
            "user_sgpr_queue_ptr",
            PROPERTIES,
            2,
            enabled(inputs.queue_ptr),
        );
        field(
            "user_sgpr_kernarg_segment_ptr",
            PROPERTIES,
            3,
            enabled(inputs.kernarg_ptr),
        );
        field(
            "user_sgpr_dispatch_id",
            PROPERTIES,
            4,
            enabled(inputs.dispatch_id),
        );
        if target.has(Feature::ArchitectedScratch) {
            field(
                "enable_private_segment",
                RSRC2,
                0,
                resources.uses_scratch.into(),
            );
        } else {
            field(
                "user_sgpr_private_segment_buffer",
                PROPERTIES,
                0,
                enabled(inputs.scratch_descriptor),
            );
            field(
                "user_sgpr_flat_scratch_init",
                PROPERTIES,
                5,
                enabled(inputs.flat_scratch_init),
            );
            field(
                "system_sgpr_private_segment_wavefront_offset",
                RSRC2,
                0,
                resources.uses_scratch.into(),
            );
        }
        field(
            "system_sgpr_workgroup_id_x",
            RSRC2,
            7,
            inputs.work_group_id[0].is_some().into(),
        );
        field(
            "system_sgpr_workgroup_id_y",
            RSRC2,
            8,
            inputs.work_group_id[1].is_some().into(),
        );
        field(
            "system_sgpr_workgroup_id_z",
            RSRC2,
            9,
            inputs.work_group_id[2].is_some().into(),
        );
        field(
            "system_vgpr_workitem_id",
            RSRC2,
            11,
            u32::from(inputs.work_item_ids) - 1,
        );

        field("float_denorm_mode_32", RSRC1, 16, info.f32_denormals as u32);
        field(
            "float_denorm_mode_16_64",
            RSRC1,
            18,
            info.f16_f64_denormals as u32,
        );
        if generation < Gfx12 {
            field("dx10_clamp", RSRC1, 21, 1);
            field("ieee_mode", RSRC1, 23, 1);
        }
        if generation >= Gfx10 {
            field(
                "wavefront_size32",
                PROPERTIES,
                10,
                (!target.is_wave64()).into(),
            );
            field(
                "workgroup_processor_mode",
                RSRC1,
                29,
                (!target.cu_mode()).into(),
            );
            field("memory_ordered", RSRC1, 30, 1);
            field("forward_progress", RSRC1, 31, 1);
        }
        if generation >= Gfx11 {
            let largest = if generation >= Gfx12 { 255 } else { 63 };
            field(
                "inst_pref_size",
                RSRC3,
                4,
                resources
                    .code_bytes
                    .div_ceil(PREFETCH_UNIT_BYTES)
                    .min(largest),
            );
        }
    }
}
