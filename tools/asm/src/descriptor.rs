//! The directives between `.amdhsa_kernel` and `.end_amdhsa_kernel`, and the 64 bytes that they
//! stand for.

use std::collections::BTreeMap;

use rgcn_gpus::Generation::*;
use rgcn_gpus::{Feature, Target};

// The dwords that hold fields.
const RSRC3: usize = 11;
const RSRC1: usize = 12;
const RSRC2: usize = 13;
const PROPERTIES: usize = 14;
/// For a directive from which fields are computed.
const DERIVED: usize = 16;

struct Field {
    dword: usize,
    shift: u32,
    bits: u32,
    value: Option<u32>,
}

/// The user SGPRs in the order of their enabling bits, with their sizes.
const USER_SGPRS: [(&str, u32); 7] = [
    ("user_sgpr_private_segment_buffer", 4),
    ("user_sgpr_dispatch_ptr", 2),
    ("user_sgpr_queue_ptr", 2),
    ("user_sgpr_kernarg_segment_ptr", 2),
    ("user_sgpr_dispatch_id", 2),
    ("user_sgpr_flat_scratch_init", 2),
    ("user_sgpr_private_segment_size", 1),
];

const EXCEPTIONS: [&str; 7] = [
    "exception_fp_ieee_invalid_op",
    "exception_fp_denorm_src",
    "exception_fp_ieee_div_zero",
    "exception_fp_ieee_overflow",
    "exception_fp_ieee_underflow",
    "exception_fp_ieee_inexact",
    "exception_int_div_zero",
];

/// The directives that a target has, with their defaults.
fn fields(target: Target) -> BTreeMap<&'static str, Field> {
    let generation = target.generation();
    let (is_rdna, is_unified) = (generation >= Gfx10, target.has(Feature::UnifiedVgprFile));
    let is_architected = target.has(Feature::ArchitectedScratch);
    let mut fields = BTreeMap::new();
    let mut add = |exists: bool, name, dword, shift, bits, value| {
        fields.extend(exists.then_some((
            name,
            Field {
                dword,
                shift,
                bits,
                value,
            },
        )));
    };
    add(true, "group_segment_fixed_size", 0, 0, 32, Some(0));
    add(true, "private_segment_fixed_size", 1, 0, 32, Some(0));
    add(true, "kernarg_size", 2, 0, 32, Some(0));

    add(is_unified, "tg_split", RSRC3, 16, 1, Some(0));
    add(
        is_rdna && generation < Gfx12,
        "shared_vgpr_count",
        RSRC3,
        0,
        4,
        Some(0),
    );
    add(
        generation >= Gfx11,
        "inst_pref_size",
        RSRC3,
        4,
        if generation == Gfx11 { 6 } else { 8 },
        Some(0),
    );

    add(true, "float_round_mode_32", RSRC1, 12, 2, Some(0));
    add(true, "float_round_mode_16_64", RSRC1, 14, 2, Some(0));
    add(true, "float_denorm_mode_32", RSRC1, 16, 2, Some(0));
    add(true, "float_denorm_mode_16_64", RSRC1, 18, 2, Some(3));
    add(generation < Gfx12, "dx10_clamp", RSRC1, 21, 1, Some(1));
    add(
        generation >= Gfx12,
        "round_robin_scheduling",
        RSRC1,
        21,
        1,
        Some(0),
    );
    add(generation < Gfx12, "ieee_mode", RSRC1, 23, 1, Some(1));
    add(generation >= Gfx9, "fp16_overflow", RSRC1, 26, 1, Some(0));
    add(
        is_rdna,
        "workgroup_processor_mode",
        RSRC1,
        29,
        1,
        Some((!target.cu_mode()).into()),
    );
    add(is_rdna, "memory_ordered", RSRC1, 30, 1, Some(1));
    add(is_rdna, "forward_progress", RSRC1, 31, 1, Some(1));

    add(
        is_architected,
        "enable_private_segment",
        RSRC2,
        0,
        1,
        Some(0),
    );
    add(
        !is_architected,
        "system_sgpr_private_segment_wavefront_offset",
        RSRC2,
        0,
        1,
        Some(0),
    );
    add(true, "system_sgpr_workgroup_id_x", RSRC2, 7, 1, Some(1));
    add(true, "system_sgpr_workgroup_id_y", RSRC2, 8, 1, Some(0));
    add(true, "system_sgpr_workgroup_id_z", RSRC2, 9, 1, Some(0));
    add(true, "system_sgpr_workgroup_info", RSRC2, 10, 1, Some(0));
    add(true, "system_vgpr_workitem_id", RSRC2, 11, 2, Some(0));
    (24..)
        .zip(EXCEPTIONS)
        .for_each(|(shift, name)| add(true, name, RSRC2, shift, 1, Some(0)));

    for (shift, (name, _)) in (0..).zip(USER_SGPRS) {
        add(
            !(is_architected && matches!(shift, 0 | 5)),
            name,
            PROPERTIES,
            shift,
            1,
            Some(0),
        );
    }
    add(
        is_rdna,
        "wavefront_size32",
        PROPERTIES,
        10,
        1,
        Some((!target.is_wave64()).into()),
    );
    add(true, "uses_dynamic_stack", PROPERTIES, 11, 1, Some(0));
    add(
        is_unified,
        "user_sgpr_kernarg_preload_length",
        PROPERTIES,
        16,
        7,
        Some(0),
    );
    add(
        is_unified,
        "user_sgpr_kernarg_preload_offset",
        PROPERTIES,
        23,
        9,
        Some(0),
    );

    add(true, "user_sgpr_count", DERIVED, 0, 5, None);
    add(true, "next_free_vgpr", DERIVED, 0, 10, None);
    add(true, "next_free_sgpr", DERIVED, 0, 8, None);
    add(is_unified, "accum_offset", DERIVED, 0, 9, None);
    add(true, "reserve_vcc", DERIVED, 0, 1, Some(1));
    add(
        !is_architected,
        "reserve_flat_scratch",
        DERIVED,
        0,
        1,
        Some(1),
    );
    add(
        generation >= Gfx8,
        "reserve_xnack_mask",
        DERIVED,
        0,
        1,
        Some(0),
    );
    fields
}

pub(crate) struct Descriptor {
    pub kernel: String,
    target: Target,
    fields: BTreeMap<&'static str, Field>,
}

impl Descriptor {
    pub fn new(kernel: String, target: Target) -> Descriptor {
        Descriptor {
            kernel,
            target,
            fields: fields(target),
        }
    }

    /// `None` if the target has no such directive.
    pub fn set(&mut self, name: &str, value: i64) -> Option<Result<(), String>> {
        let field = self.fields.get_mut(name)?;
        field.value = (0..1 << field.bits)
            .contains(&value)
            .then_some(value as u32);
        Some(
            field
                .value
                .map(drop)
                .ok_or_else(|| format!("{value} does not fit in {} bits", field.bits)),
        )
    }

    fn get(&self, name: &str) -> Option<u32> {
        self.fields.get(name)?.value
    }

    fn required(&self, name: &str, max: u32) -> Result<u32, String> {
        self.get(name)
            .filter(|&value| value <= max)
            .ok_or_else(|| format!("`.amdhsa_{name}` is required, and may be at most {max}"))
    }

    /// The descriptor of a kernel that starts `entry` bytes after it.
    pub fn bytes(&self, entry: i64) -> Result<[u8; 64], String> {
        let target = self.target;
        let mut dwords = [0; DERIVED + 1];
        self.fields
            .values()
            .for_each(|field| dwords[field.dword] |= field.value.unwrap_or(0) << field.shift);
        (dwords[4], dwords[5]) = (entry as u32, (entry >> 32) as u32);
        if self
            .get("wavefront_size32")
            .is_some_and(|is_wave32| (is_wave32 == 0) != target.is_wave64())
        {
            return Err(format!(
                "the code was assembled for waves of {}",
                target.wave_size()
            ));
        }

        let enabled = USER_SGPRS
            .iter()
            .filter(|(name, _)| self.get(name) == Some(1))
            .map(|&(_, size)| size);
        let inputs = enabled
            .chain(self.get("user_sgpr_kernarg_preload_length"))
            .sum();
        let user_sgprs = self.get("user_sgpr_count").unwrap_or(inputs);
        if user_sgprs < inputs || user_sgprs > 31 {
            return Err(format!(
                "the enabled inputs take {inputs} user SGPRs, which do not fit"
            ));
        }
        dwords[RSRC2] |= user_sgprs << 1;

        let is_unified = target.has(Feature::UnifiedVgprFile);
        let vgprs = self
            .required("next_free_vgpr", if is_unified { 512 } else { 256 })?
            .max(1);
        dwords[RSRC1] |= vgprs.div_ceil(target.vgpr_encoding_granule()) - 1;
        if is_unified {
            let offset = self.required("accum_offset", vgprs.next_multiple_of(4).min(256))?;
            if offset == 0 || !offset.is_multiple_of(4) {
                return Err("`.amdhsa_accum_offset` must be a positive multiple of four".into());
            }
            dwords[RSRC3] |= offset / 4 - 1;
        }
        let sgprs = self.required("next_free_sgpr", target.addressable_sgprs())?;
        if target.generation() < Gfx10 {
            let hidden = target.extra_sgprs(
                self.get("reserve_vcc") == Some(1),
                self.get("reserve_flat_scratch") == Some(1),
            );
            dwords[RSRC1] |= ((sgprs + hidden).max(1).div_ceil(8) - 1) << 6;
        }
        Ok(std::array::from_fn(|byte| {
            dwords[byte / 4].to_le_bytes()[byte % 4]
        }))
    }
}
