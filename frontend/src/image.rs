//! What a reader asks of an image or a pipe.
//!
//! An image is the address of 48 bytes as ROCm's runtime fills them: the hardware's descriptor, then
//! at byte 32 the type of the channels, their order and the width. A sampler is the address of the
//! hardware's 16 bytes.

use rgcn_gpus::{Generation, Target};
pub use rgcn_ir::{AtomicOp, Dimension};

/// Where a shader's combined image and sampler has its sampler.
pub const SAMPLER_OFFSET: u64 = 48;
/// The distance between the elements of a shader's array of images or samplers.
pub const DESCRIPTOR_BYTES: u64 = 64;

/// In a sampler's first dword, and in its third.
pub(crate) const UNNORMALIZED: u32 = 1 << 15;
pub(crate) const MAGNIFIES_LINEARLY: u32 = 1 << 20;

/// The descriptor of a sampler with OpenCL's `CLK_` bits.
pub fn sampler_descriptor(bits: u64, target: Target) -> Option<[u32; 4]> {
    const ALL_LEVELS: u32 = 0xfff << 12;
    const NO_CUBE_WRAP: u32 = 1 << 28;
    // No addressing, to the edge, to the border, repeated and mirrored.
    let wrap = *[6, 2, 6, 0, 1].get(bits as usize >> 1 & 7)?;
    let filters = match bits >> 4 {
        // clang takes a sampler that names no filter.
        0 | 1 => 0,
        2 => MAGNIFIES_LINEARLY * 0b101,
        _ => return None,
    };
    let no_anisotropy = match target.generation() {
        Generation::Gfx7 | Generation::Gfx8 => 0,
        Generation::Gfx9 => 1 << 31,
        _ => 1 << 29,
    };
    let coordinates = if bits & 1 == 0 { UNNORMALIZED } else { 0 };
    Some([
        NO_CUBE_WRAP | coordinates | (wrap * 0o111),
        ALL_LEVELS,
        filters | no_anisotropy,
        0,
    ])
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Read,
    Sample,
    /// This channel of the four texels around a point.
    Gather(u8),
    Write,
    Atomic(AtomicOp),
    /// The data is the new value and then the expected one.
    CompareSwap,
    /// Each side, and then the layers.
    Size,
    Levels,
    /// These two count from OpenCL's first constant of their kind, as SPIR-V does.
    ChannelOrder,
    ChannelType,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    First,
    Given,
    /// The derivatives along x and along y are given.
    Derivatives,
}

/// An operation on an image. Its operands are the image, and then those that it has of: the
/// sampler, the coordinates, the level or the two derivatives, the value to compare with, the texel
/// offsets, and the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageUse {
    pub action: Action,
    pub dimension: Dimension,
    pub level: Level,
    pub compares: bool,
    pub has_offsets: bool,
    /// Whether it follows OpenCL's rules, which name the nearest texel exactly, or Vulkan's.
    pub is_opencl: bool,
    /// Nothing writes the image during the dispatch.
    pub is_invariant: bool,
    pub is_volatile: bool,
}

impl ImageUse {
    pub fn new(action: Action, dimension: Dimension, is_opencl: bool) -> ImageUse {
        ImageUse {
            action,
            dimension,
            level: Level::First,
            compares: false,
            has_offsets: false,
            is_opencl,
            is_invariant: false,
            is_volatile: false,
        }
    }
}

/// Who makes one reservation together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Party {
    WorkItem,
    SubGroup,
    WorkGroup,
}

/// An operation on a pipe. The operands of all but the last start with the pipe, and end with the
/// size and the alignment of a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PipeUse {
    /// A reservation and an index in it if `is_reserved`, and the packet's address. Gives 0 or -1.
    Move {
        writes: bool,
        is_reserved: bool,
    },
    /// The number of packets.
    Reserve {
        writes: bool,
        party: Party,
    },
    /// The reservation.
    Commit,
    Count,
    Capacity,
    /// Only a reservation.
    IsValid,
}
