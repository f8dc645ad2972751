//! The immediate of the operations on images and formatted buffers.
//!
//! Their operands are the hardware's descriptor, then a sampler's descriptor or the data, then the
//! dwords of the address: packed texel offsets, the value to compare with, the derivatives, the
//! coordinates and the level, as far as the operation has them.

use crate::{AtomicOp, Op, Type};

/// The shape of an image. The numbers are stored in `.rir` files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dimension {
    D1,
    D2,
    D3,
    Cube,
    D1Array,
    D2Array,
    D2Msaa,
    D2MsaaArray,
    /// Its coordinates are an index, an offset in bytes, and an offset that all lanes share.
    Buffer,
    /// The same without an index.
    RawBuffer,
}

impl Dimension {
    pub const ALL: [Dimension; 10] = {
        use Dimension::*;
        [
            D1,
            D2,
            D3,
            Cube,
            D1Array,
            D2Array,
            D2Msaa,
            D2MsaaArray,
            Buffer,
            RawBuffer,
        ]
    };

    /// With the layer, the face and the sample.
    pub const fn coordinates(self) -> usize {
        [1, 2, 3, 3, 2, 3, 3, 4, 3, 2][self as usize]
    }

    /// The coordinates that a sampler filters along.
    pub const fn axes(self) -> usize {
        [1, 2, 3, 2, 1, 2, 2, 2, 1, 1][self as usize]
    }

    pub const fn is_buffer(self) -> bool {
        matches!(self, Dimension::Buffer | Dimension::RawBuffer)
    }

    pub const fn descriptor(self) -> Type {
        Type::I32.with_lanes(if self.is_buffer() { 4 } else { 8 })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ImageAccess(pub u32);

impl ImageAccess {
    pub(crate) const DIMENSION: u32 = 15;
    pub(crate) const CHANNELS: u32 = 15 << 4;
    pub(crate) const ATOMIC_OP: u32 = 31 << 8;
    pub(crate) const CACHE: u32 = 0xff << 24;
    /// At most one of these three chooses the level. Without any it is the first.
    pub const LEVEL: Self = Self(1 << 13);
    pub const DERIVATIVES: Self = Self(1 << 14);
    /// From the coordinates of the neighbouring lanes.
    pub const IMPLICIT_LEVEL: Self = Self(1 << 15);
    /// A sampler compares each texel with a value, or a `swap` has a second datum to expect.
    pub const COMPARES: Self = Self(1 << 16);
    pub const OFFSETS: Self = Self(1 << 17);
    /// Coordinates count texels, whatever the sampler says.
    pub const UNNORMALIZED: Self = Self(1 << 18);
    /// Nothing writes the image during the dispatch.
    pub const INVARIANT: Self = Self(1 << 19);
    pub const VOLATILE: Self = Self(1 << 20);

    /// `channels` has a bit for each that is moved, or for a gather the one that is read.
    pub const fn new(dimension: Dimension, channels: u32) -> Self {
        Self(dimension as u32).with_channels(channels)
    }

    pub fn dimension(self) -> Dimension {
        Dimension::ALL[((self.0 & Self::DIMENSION) as usize).min(Dimension::ALL.len() - 1)]
    }

    pub const fn channels(self) -> u32 {
        (self.0 & Self::CHANNELS) >> 4
    }

    pub const fn with_channels(self, channels: u32) -> Self {
        Self(self.0 & !Self::CHANNELS | channels << 4 & Self::CHANNELS)
    }

    pub const fn atomic_op(self) -> AtomicOp {
        AtomicOp::from_bits((self.0 & Self::ATOMIC_OP) >> 8)
    }

    pub const fn with_atomic_op(self, op: AtomicOp) -> Self {
        Self(self.0 & !Self::ATOMIC_OP | (op as u32) << 8)
    }

    /// As [`Access::cache_bits`](crate::Access::cache_bits).
    pub const fn cache_bits(self) -> u32 {
        self.0 >> 24
    }

    pub const fn with_cache_bits(self, bits: u32) -> Self {
        Self(self.0 & !Self::CACHE | bits << 24)
    }

    pub const fn has(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }

    pub const fn with(self, flag: Self) -> Self {
        Self(self.0 | flag.0)
    }

    pub const fn with_if(self, flag: Self, holds: bool) -> Self {
        if holds { self.with(flag) } else { self }
    }

    /// Where the address starts among the operands.
    pub fn first_address(self, op: Op) -> usize {
        match op {
            Op::ImageLoad | Op::ImageSize => 1,
            Op::ImageAtomic if self.has(Self::COMPARES) => 3,
            _ => 2,
        }
    }

    /// Whether an operation may have this immediate, result and operands on any target at all.
    pub fn accepts(self, op: Op, result: Type, operands: &[Type]) -> bool {
        let (dimension, channels) = (self.dimension(), self.channels());
        let levels = Self::LEVEL.0 | Self::DERIVATIVES.0 | Self::IMPLICIT_LEVEL.0;
        let sampling =
            levels | Self::COMPARES.0 | Self::OFFSETS.0 | Self::UNNORMALIZED.0 | Self::INVARIANT.0;
        let own = match op {
            Op::ImageLoad | Op::ImageStore if dimension.is_buffer() => Self::INVARIANT.0,
            _ if dimension.is_buffer() => return false,
            Op::ImageLoad | Op::ImageStore | Op::ImageSize => Self::LEVEL.0 | Self::INVARIANT.0,
            Op::ImageSample => sampling,
            Op::ImageGather => sampling & !Self::DERIVATIVES.0,
            _ => Self::ATOMIC_OP | Self::COMPARES.0,
        };
        let allowed = own | Self::DIMENSION | Self::CHANNELS | Self::CACHE | Self::VOLATILE.0;
        let is_sound = self.0 & !allowed == 0
            && (self.0 & levels).count_ones() <= 1
            && self.0 & Self::DIMENSION == dimension as u32
            && (!dimension.is_buffer() || (channels + 1).is_power_of_two());
        let Some((head, address)) = operands.split_at_checked(self.first_address(op)) else {
            return false;
        };
        let is_number = |ty: Type| ty.is_int() || ty.is_float();
        let holds = |ty: Type, lanes| {
            is_number(ty) && matches!(ty.lane_bits(), 16 | 32) && ty.lanes() == lanes
        };
        let suits = match (op, &head[1..]) {
            (Op::ImageLoad, _) | (Op::ImageSample, [Type::DESCRIPTOR]) => {
                holds(result, channels.count_ones())
            }
            (Op::ImageSize, _) => {
                holds(result, channels.count_ones())
                    && result.lane_bits() == 32
                    && self.has(Self::LEVEL)
            }
            (Op::ImageGather, [Type::DESCRIPTOR]) => holds(result, 4) && channels.is_power_of_two(),
            (Op::ImageStore, &[data]) => holds(data, channels.count_ones()) && result == Type::VOID,
            (Op::ImageAtomic, data) => {
                matches!(result, Type::I32 | Type::I64 | Type::F32)
                    && data.iter().all(|&ty| ty == result)
                    && (data.len() == 1 || self.atomic_op() == AtomicOp::Swap)
            }
            _ => false,
        };
        let flag = |flag| usize::from(self.has(flag));
        let count = match op {
            Op::ImageSize => 0,
            Op::ImageAtomic => dimension.coordinates(),
            _ => {
                flag(Self::OFFSETS)
                    + flag(Self::COMPARES)
                    + 2 * dimension.axes() * flag(Self::DERIVATIVES)
                    + dimension.coordinates()
            }
        };
        is_sound
            && suits
            && head[0] == dimension.descriptor()
            && address.len() == count + flag(Self::LEVEL)
            && address
                .iter()
                .all(|&ty| matches!(ty, Type::I32 | Type::F32))
    }
}
