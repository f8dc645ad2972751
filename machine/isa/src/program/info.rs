//! What a kernel's descriptor and metadata say about it.

use super::{Inputs, Phase};
use crate::convention::Frame;

/// Everything about a kernel but its code.
#[derive(Clone, Debug, Default)]
pub struct KernelInfo {
    pub name: String,
    /// The explicit arguments, by ascending offset.
    pub arguments: Vec<Argument>,
    pub hidden: HiddenArguments,
    pub inputs: Inputs,
    /// Static LDS, padded to the alignment of any dynamic LDS that follows it.
    pub lds_bytes: u32,
    /// Scratch for each lane, spills included. If there is any, [`Inputs::scratch`] must be set.
    pub scratch_bytes: u32,
    /// Whether the kernel needs more scratch than `scratch_bytes`, by an amount known only as it
    /// runs.
    pub has_dynamic_stack: bool,
    pub frame: Frame,
    pub registers: RegisterCounts,
    /// The largest work-group that may be launched; `None` allows the target's largest.
    pub max_work_group_size: Option<u32>,
    pub required_work_group_size: Option<[u32; 3]>,
    /// Whether the grid is a multiple of the work-group size.
    pub has_uniform_work_groups: bool,
    pub f32_denormals: Denormals,
    pub f16_f64_denormals: Denormals,
    pub clears_ieee: bool,
    /// Present if a runtime runs it unasked.
    pub phase: Option<Phase>,
    /// The variable through which other kernels enqueue it, or nothing.
    pub enqueue_handle: String,
    /// It gives way to another object's kernel.
    pub is_weak: bool,
}

impl KernelInfo {
    /// Where the explicit arguments end.
    pub fn explicit_argument_bytes(&self) -> u32 {
        self.arguments
            .last()
            .map_or(0, |argument| argument.offset + argument.size)
    }

    /// Where the hidden arguments start.
    pub fn hidden_arguments_offset(&self) -> u32 {
        self.explicit_argument_bytes().next_multiple_of(8)
    }

    /// The size of the whole argument segment. Scalar loads read whole dwords, so it ends on one.
    pub fn kernarg_bytes(&self) -> u32 {
        if self.hidden.any() {
            self.hidden_arguments_offset() + hidden_offset::END
        } else {
            self.explicit_argument_bytes().next_multiple_of(4)
        }
    }

    /// The most work-items that a launch may put in one work-group.
    pub fn work_group_size_limit(&self) -> u32 {
        let required = self
            .required_work_group_size
            .map(|size| size.into_iter().fold(1, u32::saturating_mul));
        required
            .or(self.max_work_group_size)
            .unwrap_or(rgcn_gpus::Target::MAX_WORK_GROUP_SIZE)
    }
}

/// An explicit kernel argument.
#[derive(Clone, Debug, Default)]
pub struct Argument {
    /// Empty if it has none.
    pub name: String,
    pub offset: u32,
    pub size: u32,
    /// The alignment of the argument itself, a power of two.
    pub align: u32,
    pub kind: ArgumentKind,
    pub declaration: rgcn_gpus::Declaration,
}

/// How a runtime fills an argument in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ArgumentKind {
    /// The caller's bytes.
    #[default]
    Value,
    /// The address of a buffer. `access` is known only for a pointer that nothing else aliases.
    Buffer {
        space: ArgumentSpace,
        access: Option<Access>,
    },
    /// The address of LDS that the runtime sets aside.
    DynamicLds { pointee_align: u32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentSpace {
    Global,
    Constant,
    Flat,
    Private,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    ReadOnly,
    WriteOnly,
}

/// The hidden arguments that the code reads. A runtime fills in only those.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HiddenArguments {
    /// Block counts, group sizes, remainders, global offsets and the number of dimensions. Any
    /// other hidden argument brings these with it.
    pub launch: bool,
    pub printf_buffer: bool,
    pub hostcall_buffer: bool,
    pub multigrid_sync: bool,
    pub heap: bool,
    pub default_queue: bool,
    pub completion_action: bool,
    pub dynamic_lds_size: bool,
    /// The high words of the private and the shared aperture.
    pub apertures: bool,
    pub queue: bool,
}

impl HiddenArguments {
    pub const ALL: Self = Self {
        launch: true,
        printf_buffer: true,
        hostcall_buffer: true,
        multigrid_sync: true,
        heap: true,
        default_queue: true,
        completion_action: true,
        dynamic_lds_size: true,
        apertures: true,
        queue: true,
    };

    pub fn include(&mut self, other: Self) {
        self.launch |= other.launch;
        self.printf_buffer |= other.printf_buffer;
        self.hostcall_buffer |= other.hostcall_buffer;
        self.multigrid_sync |= other.multigrid_sync;
        self.heap |= other.heap;
        self.default_queue |= other.default_queue;
        self.completion_action |= other.completion_action;
        self.dynamic_lds_size |= other.dynamic_lds_size;
        self.apertures |= other.apertures;
        self.queue |= other.queue;
    }

    pub fn any(&self) -> bool {
        *self != Self::default()
    }
}

/// Byte offsets within the hidden arguments.
pub mod hidden_offset {
    /// Three `u32`: the number of whole work-groups.
    pub const BLOCK_COUNT: u32 = 0;
    /// Three `u16`.
    pub const GROUP_SIZE: u32 = 12;
    /// Three `u16`: the size of the last, partial work-group.
    pub const REMAINDER: u32 = 18;
    /// Three `u64`.
    pub const GLOBAL_OFFSET: u32 = 40;
    /// A `u16`.
    pub const GRID_DIMS: u32 = 64;
    pub const PRINTF_BUFFER: u32 = 72;
    pub const HOSTCALL_BUFFER: u32 = 80;
    pub const MULTIGRID_SYNC: u32 = 88;
    pub const HEAP: u32 = 96;
    pub const DEFAULT_QUEUE: u32 = 104;
    pub const COMPLETION_ACTION: u32 = 112;
    pub const DYNAMIC_LDS_SIZE: u32 = 120;
    pub const PRIVATE_BASE: u32 = 192;
    pub const SHARED_BASE: u32 = 196;
    pub const QUEUE: u32 = 200;
    pub const END: u32 = 256;
}

/// What the register allocator used. The emitter raises each count to cover the registers that the
/// code names and those that the hardware fills in, and adds VCC and the other special SGPRs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterCounts {
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
    pub spilled_sgprs: u32,
    pub spilled_vgprs: u32,
}

/// Which denormal values become zero. The values are those of the descriptor and the MODE register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Denormals {
    Flush = 0,
    FlushResults = 1,
    FlushInputs = 2,
    #[default]
    Keep = 3,
}
