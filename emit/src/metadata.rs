//! The metadata that HIP and OpenCL runtimes launch kernels by.
//!
//! The same calls write MessagePack for a code object and YAML for a listing. Keys come in sorted
//! order, as LLVM's assembler leaves them, so that an assembled listing has the same bytes.

mod message_pack;
mod yaml;

pub(crate) use message_pack::MessagePack;
pub(crate) use yaml::Yaml;

use crate::descriptor::Descriptor;
use rgcn_gpus::{Declaration, Feature, Qualifier, Role, Target};
use rgcn_isa::program::{
    Access, Argument, ArgumentKind, ArgumentSpace, HiddenArguments, Phase, hidden_offset,
};

pub(crate) const TRIPLE: &str = "amdgcn-amd-amdhsa--";
pub(crate) const DESCRIPTOR_SUFFIX: &str = ".kd";

/// A writer of nested maps and lists. Each of those is told its length first and is closed with
/// `end`.
pub(crate) trait Document {
    fn map(&mut self, entries: usize);
    fn list(&mut self, items: usize);
    fn end(&mut self);
    fn key(&mut self, key: &'static str) -> &mut Self;
    fn number(&mut self, value: u32);
    fn flag(&mut self, value: bool);
    /// The string that `parts` make together.
    fn string(&mut self, parts: &[&str]);
}

/// Writes the whole document, with `write_kernels` supplying that many entries.
pub(crate) fn write_module<D: Document>(
    out: &mut D,
    target: Target,
    printf_formats: &[String],
    kernels: usize,
    write_kernels: impl FnOnce(&mut D),
) {
    out.map(3 + usize::from(!printf_formats.is_empty()));
    out.key("amdhsa.kernels").list(kernels);
    write_kernels(out);
    out.end();
    if !printf_formats.is_empty() {
        out.key("amdhsa.printf").list(printf_formats.len());
        printf_formats
            .iter()
            .for_each(|format| out.string(&[format]));
        out.end();
    }
    let [name, sramecc, xnack] = target.id_parts();
    out.key("amdhsa.target")
        .string(&[TRIPLE, name, sramecc, xnack]);
    out.key("amdhsa.version").list(2);
    out.number(1);
    out.number(2);
    out.end();
    out.end();
}

pub(crate) fn write_kernel(out: &mut impl Document, kernel: &Descriptor) {
    const REQUIRED_KEYS: usize = 14;
    let Descriptor {
        info,
        resources,
        target,
    } = *kernel;
    let hidden = hidden_arguments(&info.hidden, target);
    let arguments = info.arguments.len() + hidden.clone().count();
    let (has_agprs, has_wgp) = (target.has(Feature::Mfma), target.has(Feature::Wave32));
    let optional = [
        has_agprs,
        has_wgp,
        info.phase.is_some(),
        !info.enqueue_handle.is_empty(),
        info.required_work_group_size.is_some(),
        info.has_uniform_work_groups,
    ];

    out.map(REQUIRED_KEYS + count(&optional));
    if has_agprs {
        out.key(".agpr_count").number(resources.agprs);
    }
    out.key(".args").list(arguments);
    info.arguments
        .iter()
        .for_each(|argument| write_argument(out, argument));
    for (offset, size, kind) in hidden {
        out.map(3);
        out.key(".offset")
            .number(info.hidden_arguments_offset() + offset);
        out.key(".size").number(size);
        out.key(".value_kind").string(&[kind]);
        out.end();
    }
    out.end();
    let least_align = if info.hidden.any() { 8 } else { 4 };
    let align = info
        .arguments
        .iter()
        .map(|argument| argument.align)
        .fold(least_align, u32::max);
    if !info.enqueue_handle.is_empty() {
        out.key(".device_enqueue_symbol")
            .string(&[&info.enqueue_handle]);
    }
    out.key(".group_segment_fixed_size").number(info.lds_bytes);
    out.key(".kernarg_segment_align").number(align);
    out.key(".kernarg_segment_size")
        .number(info.kernarg_bytes());
    if let Some(phase) = info.phase {
        out.key(".kind")
            .string(&[if phase == Phase::Init { "init" } else { "fini" }]);
    }
    out.key(".max_flat_workgroup_size")
        .number(info.work_group_size_limit().max(1));
    out.key(".name").string(&[&info.name]);
    out.key(".private_segment_fixed_size")
        .number(info.scratch_bytes);
    if let Some(sizes) = info.required_work_group_size {
        out.key(".reqd_workgroup_size").list(3);
        sizes.into_iter().for_each(|size| out.number(size));
        out.end();
    }
    out.key(".sgpr_count").number(resources.total_sgprs);
    out.key(".sgpr_spill_count")
        .number(info.registers.spilled_sgprs);
    out.key(".symbol").string(&[&info.name, DESCRIPTOR_SUFFIX]);
    if info.has_uniform_work_groups {
        out.key(".uniform_work_group_size").number(1);
    }
    out.key(".uses_dynamic_stack").flag(info.has_dynamic_stack);
    out.key(".vgpr_count").number(resources.total_vgprs);
    out.key(".vgpr_spill_count")
        .number(info.registers.spilled_vgprs);
    out.key(".wavefront_size").number(target.wave_size());
    if has_wgp {
        out.key(".workgroup_processor_mode")
            .number((!target.cu_mode()).into());
    }
    out.end();
}

fn count(flags: &[bool]) -> usize {
    flags.iter().filter(|&&flag| flag).count()
}

fn write_argument(out: &mut impl Document, argument: &Argument) {
    let (kind, space, access, pointee_align) = match argument.kind {
        ArgumentKind::Value => ("by_value", None, None, None),
        ArgumentKind::Buffer { space, access } => {
            ("global_buffer", Some(space_name(space)), access, None)
        }
        ArgumentKind::DynamicLds { pointee_align } => (
            "dynamic_shared_pointer",
            Some("local"),
            None,
            Some(pointee_align),
        ),
    };
    let Declaration {
        role,
        ref type_name,
        qualifiers,
    } = argument.declaration;
    let (kind, space) = role.map_or((kind, space), |role| (role.name(), None));
    let flags = [
        (".is_const", qualifiers.has(Qualifier::Const)),
        (".is_pipe", role == Some(Role::Pipe)),
        (".is_restrict", qualifiers.has(Qualifier::Restrict)),
        (".is_volatile", qualifiers.has(Qualifier::Volatile)),
    ];
    let is_named = !argument.name.is_empty();
    out.map(
        3 + count(&flags.map(|flag| flag.1))
            + count(&[
                qualifiers.access().is_some(),
                !type_name.is_empty(),
                access.is_some(),
                space.is_some(),
                is_named,
                pointee_align.is_some(),
            ]),
    );
    if let Some(declared) = qualifiers.access() {
        out.key(".access").string(&[declared]);
    }
    if let Some(access) = access {
        out.key(".actual_access").string(&[match access {
            Access::ReadOnly => "read_only",
            Access::WriteOnly => "write_only",
        }]);
    }
    if let Some(space) = space {
        out.key(".address_space").string(&[space]);
    }
    for (key, _) in flags.into_iter().filter(|flag| flag.1) {
        out.key(key).flag(true);
    }
    if is_named {
        out.key(".name").string(&[&argument.name]);
    }
    out.key(".offset").number(argument.offset);
    if let Some(align) = pointee_align {
        out.key(".pointee_align").number(align);
    }
    out.key(".size").number(argument.size);
    if !type_name.is_empty() {
        out.key(".type_name").string(&[type_name]);
    }
    out.key(".value_kind").string(&[kind]);
    out.end();
}

fn space_name(space: ArgumentSpace) -> &'static str {
    match space {
        ArgumentSpace::Global => "global",
        ArgumentSpace::Constant => "constant",
        ArgumentSpace::Flat => "generic",
        ArgumentSpace::Private => "private",
    }
}

/// The offset, size and kind of each hidden argument that a runtime must fill in.
fn hidden_arguments(
    used: &HiddenArguments,
    target: Target,
) -> impl Iterator<Item = (u32, u32, &'static str)> + Clone {
    use hidden_offset::*;
    const LAUNCH: &[(u32, u32, &str)] = &[
        (BLOCK_COUNT, 4, "hidden_block_count_x"),
        (BLOCK_COUNT + 4, 4, "hidden_block_count_y"),
        (BLOCK_COUNT + 8, 4, "hidden_block_count_z"),
        (GROUP_SIZE, 2, "hidden_group_size_x"),
        (GROUP_SIZE + 2, 2, "hidden_group_size_y"),
        (GROUP_SIZE + 4, 2, "hidden_group_size_z"),
        (REMAINDER, 2, "hidden_remainder_x"),
        (REMAINDER + 2, 2, "hidden_remainder_y"),
        (REMAINDER + 4, 2, "hidden_remainder_z"),
        (GLOBAL_OFFSET, 8, "hidden_global_offset_x"),
        (GLOBAL_OFFSET + 8, 8, "hidden_global_offset_y"),
        (GLOBAL_OFFSET + 16, 8, "hidden_global_offset_z"),
        (GRID_DIMS, 2, "hidden_grid_dims"),
    ];
    let has_apertures = used.apertures || used.any() && !target.has(Feature::ApertureRegisters);
    let optional = [
        used.printf_buffer
            .then_some((PRINTF_BUFFER, 8, "hidden_printf_buffer")),
        used.hostcall_buffer
            .then_some((HOSTCALL_BUFFER, 8, "hidden_hostcall_buffer")),
        used.multigrid_sync
            .then_some((MULTIGRID_SYNC, 8, "hidden_multigrid_sync_arg")),
        used.heap.then_some((HEAP, 8, "hidden_heap_v1")),
        used.default_queue
            .then_some((DEFAULT_QUEUE, 8, "hidden_default_queue")),
        used.completion_action
            .then_some((COMPLETION_ACTION, 8, "hidden_completion_action")),
        used.dynamic_lds_size
            .then_some((DYNAMIC_LDS_SIZE, 4, "hidden_dynamic_lds_size")),
        has_apertures.then_some((PRIVATE_BASE, 4, "hidden_private_base")),
        has_apertures.then_some((SHARED_BASE, 4, "hidden_shared_base")),
        used.queue.then_some((QUEUE, 8, "hidden_queue_ptr")),
    ];
    let launch = if used.any() { LAUNCH } else { &[] };
    launch.iter().copied().chain(optional.into_iter().flatten())
}
