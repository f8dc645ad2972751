//! What the runtime does for a launch: checks it, and writes the arguments and the dispatch packet.

use rgcn_check::object::{Argument, Kernel};
use rgcn_gpus::Target;

use crate::junk::Junk;
use crate::memory::{
    Cells, HOSTCALL_BASE, IMAGE_BASE, KERNARG_BASE, LOCAL_APERTURE, Memory, PACKET_BASE,
    PRINTF_BASE, PRIVATE_APERTURE, QUEUE_BASE, Region,
};
use crate::scheduler::MAX_RESIDENT;
use crate::{Arg, Launch, hostcall, printf};

pub(crate) struct Dispatch<'a> {
    pub kernel: &'a Kernel,
    pub launch: &'a Launch,
    /// Static and dynamic LDS together.
    pub lds_bytes: u32,
    /// The scratch of a lane.
    pub scratch_bytes: u32,
    /// The packets in the hostcall buffer, if the kernel takes one.
    pub hostcall_packets: usize,
    /// What each work-group's junk comes from.
    pub junk: Junk,
}

impl<'a> Dispatch<'a> {
    /// Fails with the reason why a runtime would refuse the launch.
    pub fn new(
        kernel: &'a Kernel,
        launch: &'a Launch,
        memory: &mut Memory,
    ) -> Result<Dispatch<'a>, String> {
        let junk = &mut Junk::new(launch.seed);
        check_sizes(kernel, launch)?;
        check_descriptor(kernel)?;
        let (descriptor, target) = (&kernel.descriptor, kernel.target);
        let most = target.max_scratch_bytes();
        let stack = if descriptor.uses_dynamic_stack() {
            launch.dynamic_stack
        } else {
            0
        };
        if descriptor.scratch_bytes() > most {
            return Err(format!(
                "{} bytes of scratch are more than the {most} that a lane can have",
                descriptor.scratch_bytes()
            ));
        }
        let scratch_bytes = descriptor
            .scratch_bytes()
            .saturating_add(stack)
            .min(most)
            .next_multiple_of(4);
        let mut dispatch = Dispatch {
            kernel,
            launch,
            lds_bytes: descriptor.lds_bytes().saturating_add(launch.dynamic_lds),
            scratch_bytes: if descriptor.enables_scratch() {
                scratch_bytes
            } else {
                0
            },
            hostcall_packets: 0,
            junk: junk.clone(),
        };
        let arguments = dispatch.pack_arguments(junk)?;
        if dispatch.lds_bytes > target.max_lds_bytes() {
            let (bytes, most) = (dispatch.lds_bytes, target.max_lds_bytes());
            return Err(format!(
                "{bytes} bytes of LDS are more than the {most} that a work-group can have"
            ));
        }
        memory.map(Region::new(
            "the kernel arguments",
            KERNARG_BASE,
            arguments,
            false,
        ));
        memory.map(Region::new(
            "the dispatch packet",
            PACKET_BASE,
            dispatch.packet(),
            false,
        ));
        memory.map(Region::new("the queue", QUEUE_BASE, queue(junk), false));
        let takes = |kind| {
            let mut arguments = kernel.metadata.iter().flat_map(|it| &it.arguments);
            arguments.any(|it| it.value_kind == kind)
        };
        if takes("hidden_hostcall_buffer") {
            // Each wave that is running may hold a packet.
            let waves = launch
                .group
                .iter()
                .product::<u32>()
                .div_ceil(target.wave_size());
            let groups = launch.group_ids().take(MAX_RESIDENT).count();
            dispatch.hostcall_packets = (groups * waves as usize).next_power_of_two();
            let buffer = hostcall::empty_buffer(dispatch.hostcall_packets);
            memory.map(Region::new(
                "the hostcall buffer",
                HOSTCALL_BASE,
                buffer,
                true,
            ));
        }
        let buffer = if takes("hidden_printf_buffer") {
            printf::empty_buffer(launch.printf_bytes)
        } else {
            Vec::new()
        };
        memory.map(Region::new(
            "the printf buffer",
            PRINTF_BASE,
            Cells::defined(buffer),
            true,
        ));
        dispatch.junk = junk.clone();
        Ok(dispatch)
    }

    fn pack_arguments(&mut self, junk: &mut Junk) -> Result<Cells, String> {
        let (kernel, given) = (self.kernel, &self.launch.args);
        let guessed;
        let arguments = match &kernel.metadata {
            Some(metadata) => &metadata.arguments,
            None => {
                guessed = natural_layout(given);
                &guessed
            }
        };
        let explicit = || arguments.iter().filter(|argument| !argument.is_hidden());
        if explicit().count() != given.len() {
            return Err(format!(
                "`{}` takes {} arguments, not {}",
                kernel.name,
                explicit().count(),
                given.len()
            ));
        }
        let end = arguments
            .iter()
            .map(|argument| argument.offset.saturating_add(argument.size))
            .max()
            .unwrap_or(0);
        let size = kernel
            .descriptor
            .kernarg_bytes()
            .max(if kernel.metadata.is_none() { end } else { 0 });
        if end > size || size > MAX_KERNARG_BYTES {
            return Err(format!(
                "the arguments take {end} bytes, and the descriptor says {size}"
            ));
        }
        // Compilers widen the loads of the last arguments, which is harmless within a cache line.
        let mut cells = Cells::junk((size as usize + 1).next_multiple_of(64), junk);
        for (number, (argument, arg)) in (1..).zip(explicit().zip(given)) {
            let bytes = match *arg {
                Arg::Bytes(ref bytes) => bytes,
                Arg::Local(len) => &self
                    .reserve_lds(len, argument.pointee_align.unwrap_or(16))
                    .to_le_bytes()[..argument.size.min(8) as usize],
            };
            if bytes.len() != argument.size as usize {
                return Err(format!(
                    "argument {number} of `{}` has {} bytes, not {}",
                    kernel.name,
                    argument.size,
                    bytes.len()
                ));
            }
            cells.define(argument.offset as usize, bytes);
        }
        for argument in arguments {
            if let Some(value) = argument
                .value_kind
                .strip_prefix("hidden_")
                .and_then(|kind| self.hidden(kind))
            {
                cells.define(
                    argument.offset as usize,
                    &value.to_le_bytes()[..argument.size.min(8) as usize],
                );
            }
        }
        Ok(cells)
    }

    fn reserve_lds(&mut self, len: u32, alignment: u32) -> u64 {
        let start = self
            .lds_bytes
            .checked_next_multiple_of(alignment.max(1))
            .unwrap_or(u32::MAX);
        self.lds_bytes = start.saturating_add(len);
        start.into()
    }

    /// The value of a hidden argument. The services that the others point to do not exist here.
    fn hidden(&self, kind: &str) -> Option<u64> {
        let launch = self.launch;
        let axis = ["_x", "_y", "_z"]
            .iter()
            .position(|suffix| kind.ends_with(suffix));
        Some(
            match axis.map_or((kind, 0), |axis| (&kind[..kind.len() - 2], axis)) {
                ("block_count", axis) => (launch.grid[axis] / launch.group[axis]).into(),
                ("group_size", axis) => launch.group[axis].into(),
                ("remainder", axis) => (launch.grid[axis] % launch.group[axis]).into(),
                ("global_offset", axis) if axis < launch.dimensions.into() => {
                    launch.global_offset[axis]
                }
                ("grid_dims", _) => launch.dimensions.into(),
                ("dynamic_lds_size", _) => {
                    (self.lds_bytes - self.kernel.descriptor.lds_bytes()).into()
                }
                ("private_base", _) => PRIVATE_APERTURE.into(),
                ("shared_base", _) => LOCAL_APERTURE.into(),
                ("queue_ptr", _) => QUEUE_BASE,
                ("printf_buffer", _) => PRINTF_BASE,
                ("hostcall_buffer", _) => HOSTCALL_BASE,
                ("none", _) => return None,
                _ => 0,
            },
        )
    }

    /// The AQL kernel dispatch packet.
    fn packet(&self) -> Cells {
        const KERNEL_DISPATCH: u16 = 2;
        let Launch {
            dimensions,
            group,
            grid,
            ..
        } = *self.launch;
        let [x, y, z] = group.map(|size| size as u16);
        let mut bytes = Vec::with_capacity(64);
        bytes.extend(
            [KERNEL_DISPATCH, dimensions, x, y, z, 0]
                .map(u16::to_le_bytes)
                .as_flattened(),
        );
        bytes.extend(
            [
                grid[0],
                grid[1],
                grid[2],
                self.scratch_bytes,
                self.lds_bytes,
            ]
            .map(u32::to_le_bytes)
            .as_flattened(),
        );
        bytes.extend(
            [
                IMAGE_BASE + self.kernel.descriptor_address,
                KERNARG_BASE,
                0,
                0,
            ]
            .map(u64::to_le_bytes)
            .as_flattened(),
        );
        Cells::defined(bytes)
    }
}

const MAX_KERNARG_BYTES: u32 = 1 << 24;

/// The start of `amd_queue_t`, of which code reads only the apertures.
fn queue(junk: &mut Junk) -> Cells {
    let mut cells = Cells::junk(0x80, junk);
    cells.define(
        0x40,
        [LOCAL_APERTURE, PRIVATE_APERTURE]
            .map(u32::to_le_bytes)
            .as_flattened(),
    );
    cells
}

fn natural_layout(args: &[Arg]) -> Vec<Argument> {
    let mut end = 0u32;
    let place = |arg: &Arg| {
        let size = if let Arg::Bytes(bytes) = arg {
            bytes.len() as u32
        } else {
            4
        };
        let offset = end.next_multiple_of(size.clamp(1, 8).next_power_of_two());
        end = offset + size;
        let value_kind = "by_value".to_owned();
        Argument {
            name: None,
            type_name: None,
            offset,
            size,
            value_kind,
            address_space: None,
            pointee_align: None,
        }
    };
    args.iter().map(place).collect()
}

fn check_sizes(kernel: &Kernel, launch: &Launch) -> Result<(), String> {
    let Launch { grid, group, .. } = launch;
    let items = group
        .iter()
        .fold(1u32, |items, &size| items.saturating_mul(size));
    let metadata = kernel.metadata.as_ref();
    let most = metadata
        .map_or(u32::MAX, |metadata| metadata.max_group_size)
        .min(Target::MAX_WORK_GROUP_SIZE);
    if items == 0 || grid.contains(&0) {
        return Err("the grid or the work-group is empty".to_owned());
    }
    if items > most {
        return Err(format!(
            "`{}` allows work-groups of up to {most} work-items, not {items}",
            kernel.name
        ));
    }
    if let Some(required) = metadata
        .and_then(|metadata| metadata.required_group_size)
        .filter(|required| required != group)
    {
        return Err(format!(
            "`{}` requires work-groups of {required:?}, not {group:?}",
            kernel.name
        ));
    }
    if let crate::Groups::Only(ids) = &launch.groups {
        let counts = launch.group_counts();
        if let Some(id) = ids
            .iter()
            .find(|id| id.iter().zip(counts).any(|(&id, count)| id >= count))
        {
            return Err(format!("work-group {id:?} is outside the grid"));
        }
    }
    let target = kernel.target;
    let (vgprs, agprs) = kernel.descriptor.allocated_vectors(target);
    let each = target
        .total_vgprs(vgprs, agprs)
        .next_multiple_of(target.vgpr_allocation_granule());
    if target.min_waves_per_simd(items) * each > target.vgprs_per_simd() {
        return Err(format!(
            "a work-group of {items} with {each} vector registers does not fit on a compute unit"
        ));
    }
    Ok(())
}

/// Runtimes take some sizes from the descriptor and some from the metadata.
fn check_descriptor(kernel: &Kernel) -> Result<(), String> {
    let (descriptor, Some(metadata)) = (&kernel.descriptor, &kernel.metadata) else {
        return Ok(());
    };
    let pairs = [
        ("LDS size", descriptor.lds_bytes(), metadata.lds_bytes),
        (
            "scratch size",
            descriptor.scratch_bytes(),
            metadata.scratch_bytes,
        ),
        (
            "size of the arguments",
            descriptor.kernarg_bytes().div_ceil(4).saturating_mul(4),
            metadata.kernarg_bytes.div_ceil(4).saturating_mul(4),
        ),
        ("wave size", kernel.target.wave_size(), metadata.wave_size),
    ];
    match pairs.iter().find(|(_, own, other)| own != other) {
        Some((what, own, other)) => Err(format!(
            "the {what} is {own} in the descriptor and {other} in the metadata"
        )),
        None => Ok(()),
    }
}
