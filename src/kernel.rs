//! What a runtime needs to know about a compiled kernel, and the packing of its arguments.

use crate::Error;
use rgcn_emit::KernelSummary;
use rgcn_isa::program::{self, HiddenArguments, KernelInfo, hidden_offset};

/// A kernel of a [`CodeObject`](crate::CodeObject), as its metadata describes it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kernel {
    /// The name that a runtime looks it up by.
    pub name: String,
    /// The explicit arguments, in order.
    pub arguments: Vec<Argument>,
    /// The size of the argument block, hidden arguments included.
    pub kernarg_bytes: u32,
    /// Scalar registers, VCC and the other special ones included.
    pub sgprs: u32,
    /// Vector registers.
    pub vgprs: u32,
    /// Accumulation registers.
    pub agprs: u32,
    /// Static LDS for each work-group.
    pub lds_bytes: u32,
    /// Scratch memory for each work-item.
    pub scratch_bytes: u32,
    /// Whether the depth of its stack is unknown, so that a launch must add room to
    /// `scratch_bytes`.
    pub uses_dynamic_stack: bool,
    /// The most work-items that a work-group may have.
    pub max_work_group_size: u32,
    /// The only shape that a work-group may have, if the kernel fixes one.
    pub required_work_group_size: Option<[u32; 3]>,
    /// How many waves fit on one SIMD, given the registers and static LDS, in the largest
    /// work-groups.
    pub occupancy: u32,
    /// How many lanes its waves have.
    pub wave_size: u32,
    /// Who launches it.
    pub kind: KernelKind,
    hidden: HiddenArguments,
}

/// Who launches a [`Kernel`]. HIP runs the last two kinds itself, and a runtime that dispatches by
/// hand must too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum KernelKind {
    /// The program.
    Normal,
    /// The runtime, on one work-item, once it has loaded the code object.
    Init,
    /// The runtime, on one work-item, before it unloads the code object.
    Fini,
}

/// An explicit argument of a [`Kernel`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Argument {
    /// The name in the input, or nothing.
    pub name: String,
    /// Where it lies in the argument block.
    pub offset: u32,
    /// Its size there.
    pub size: u32,
    /// What the bytes are.
    pub kind: ArgumentKind,
}

/// What the bytes of an [`Argument`] are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ArgumentKind {
    /// A number, vector or structure.
    Value,
    /// The address of a buffer.
    Buffer,
    /// An address in LDS, after the kernel's own.
    Local {
        /// The address must be a multiple of this.
        align: u32,
    },
}

/// The shape of a launch, from which the hidden arguments follow. Start from [`Launch::new`] and
/// set fields.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Launch {
    /// The size of the grid, in work-items.
    pub grid: [u32; 3],
    /// The size of a work-group.
    pub work_group_size: [u32; 3],
    /// How many axes the grid has, from 1 to 3.
    pub dimensions: u16,
    /// OpenCL's offset of the global ids.
    pub global_offset: [u64; 3],
    /// The bytes of LDS that the launch adds to the kernel's own.
    pub dynamic_lds_bytes: u32,
    /// The high words of the private and the shared aperture. Flat pointers need them on gfx7 and
    /// gfx8.
    pub apertures: Option<[u32; 2]>,
    /// The address of the HSA queue, which traps need on gfx7 and gfx8.
    pub queue: Option<u64>,
}

impl Launch {
    /// A launch with no offset and no dynamic LDS, whose dimensions end at the last axis longer
    /// than 1.
    pub fn new(grid: [u32; 3], work_group_size: [u32; 3]) -> Launch {
        Launch {
            grid,
            work_group_size,
            dimensions: grid.iter().rposition(|&size| size > 1).unwrap_or(0) as u16 + 1,
            global_offset: [0; 3],
            dynamic_lds_bytes: 0,
            apertures: None,
            queue: None,
        }
    }
}

impl Kernel {
    /// Takes the names out of `info`.
    pub(crate) fn new(
        info: &mut KernelInfo,
        summary: KernelSummary,
        target: rgcn_gpus::Target,
    ) -> Kernel {
        let argument = |argument: &mut program::Argument| Argument {
            name: std::mem::take(&mut argument.name),
            offset: argument.offset,
            size: argument.size,
            kind: match argument.kind {
                program::ArgumentKind::Value => ArgumentKind::Value,
                program::ArgumentKind::Buffer { .. } => ArgumentKind::Buffer,
                program::ArgumentKind::DynamicLds { pointee_align } => ArgumentKind::Local {
                    align: pointee_align,
                },
            },
        };
        let by_vgprs = target.waves_for_vgprs(target.total_vgprs(summary.vgprs, summary.agprs));
        let by_lds = target.waves_for_lds(info.lds_bytes, info.work_group_size_limit());
        Kernel {
            name: std::mem::take(&mut info.name),
            arguments: info.arguments.iter_mut().map(argument).collect(),
            kernarg_bytes: info.kernarg_bytes(),
            sgprs: summary.sgprs,
            vgprs: summary.vgprs,
            agprs: summary.agprs,
            lds_bytes: info.lds_bytes,
            scratch_bytes: info.scratch_bytes,
            uses_dynamic_stack: info.has_dynamic_stack,
            max_work_group_size: info.work_group_size_limit(),
            required_work_group_size: info.required_work_group_size,
            occupancy: by_vgprs
                .min(by_lds)
                .min(target.waves_for_sgprs(summary.sgprs)),
            wave_size: target.wave_size(),
            kind: match info.phase {
                None => KernelKind::Normal,
                Some(program::Phase::Init) => KernelKind::Init,
                Some(program::Phase::Fini) => KernelKind::Fini,
            },
            hidden: info.hidden,
        }
    }

    /// The argument block for a launch, for runtimes that write dispatch packets themselves.
    /// `values` has the little-endian bytes of each explicit argument.
    ///
    /// It is an error if the values or the launch do not suit the kernel, or if the kernel reads a
    /// hidden argument that only a full runtime can supply, such as a `printf` buffer.
    pub fn pack_arguments(&self, values: &[&[u8]], launch: &Launch) -> Result<Vec<u8>, Error> {
        let refuse = |why: String| Error::new(format_args!("kernel `{}` {why}", self.name));
        self.check(values, launch).map_err(refuse)?;
        let mut block = vec![0; self.kernarg_bytes as usize];
        for (argument, value) in self.arguments.iter().zip(values) {
            block[argument.offset as usize..][..value.len()].copy_from_slice(value);
        }
        if !self.hidden.any() {
            return Ok(block);
        }

        let hidden = &mut block[(self.kernarg_bytes - hidden_offset::END) as usize..];
        let mut put = |offset: u32, bytes: &[u8]| {
            hidden[offset as usize..][..bytes.len()].copy_from_slice(bytes)
        };
        for axis in 0..3 {
            let (grid, size) = (
                launch.grid[axis as usize],
                launch.work_group_size[axis as usize],
            );
            put(
                hidden_offset::BLOCK_COUNT + 4 * axis,
                &(grid / size).to_le_bytes(),
            );
            put(
                hidden_offset::GROUP_SIZE + 2 * axis,
                &(size as u16).to_le_bytes(),
            );
            put(
                hidden_offset::REMAINDER + 2 * axis,
                &((grid % size) as u16).to_le_bytes(),
            );
            put(
                hidden_offset::GLOBAL_OFFSET + 8 * axis,
                &launch.global_offset[axis as usize].to_le_bytes(),
            );
        }
        let [private, shared] = launch.apertures.unwrap_or_default();
        put(hidden_offset::GRID_DIMS, &launch.dimensions.to_le_bytes());
        put(
            hidden_offset::DYNAMIC_LDS_SIZE,
            &launch.dynamic_lds_bytes.to_le_bytes(),
        );
        put(hidden_offset::PRIVATE_BASE, &private.to_le_bytes());
        put(hidden_offset::SHARED_BASE, &shared.to_le_bytes());
        put(
            hidden_offset::QUEUE,
            &launch.queue.unwrap_or(0).to_le_bytes(),
        );
        Ok(block)
    }

    fn check(&self, values: &[&[u8]], launch: &Launch) -> Result<(), String> {
        if values.len() != self.arguments.len() {
            return Err(format!(
                "takes {} arguments, not {}",
                self.arguments.len(),
                values.len()
            ));
        }
        for (index, (argument, value)) in self.arguments.iter().zip(values).enumerate() {
            if value.len() != argument.size as usize {
                return Err(format!(
                    "takes {} bytes as argument {index}, not {}",
                    argument.size,
                    value.len()
                ));
            }
        }
        let size = launch.work_group_size;
        let fits =
            (1..=self.max_work_group_size).contains(&size.into_iter().fold(1, u32::saturating_mul));
        if !fits
            || self
                .required_work_group_size
                .is_some_and(|required| required != size)
        {
            return Err(format!("cannot run in work-groups of {size:?}"));
        }
        let hidden = &self.hidden;
        let missing = [
            (
                hidden.apertures && launch.apertures.is_none(),
                "the apertures, which the launch does not give",
            ),
            (
                hidden.queue && launch.queue.is_none(),
                "the queue, which the launch does not give",
            ),
            (
                hidden.printf_buffer || hidden.hostcall_buffer,
                "a buffer that the host must serve",
            ),
            (hidden.heap, "the device heap"),
            (hidden.multigrid_sync, "the grid's synchronisation data"),
            (
                hidden.default_queue || hidden.completion_action,
                "a device queue",
            ),
        ];
        missing
            .iter()
            .find(|(is_missing, _)| *is_missing)
            .map_or(Ok(()), |(_, what)| Err(format!("needs {what}")))
    }
}
