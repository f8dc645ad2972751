//! The controls of image instructions, and the widths of their operands.

use bitflags::bitflags;
use rgcn_gpus::{Feature, Generation, Target};
use smallvec::SmallVec;

use crate::{Format, Inst, MemoryKind, Opcode, Reg};

/// The sources that hold the pieces of an address, in order.
pub(crate) const ADDRESS_SOURCES: [usize; 4] = [0, 3, 4, 5];

/// The shape of an image, in the order of the hardware's numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Dimension {
    #[default]
    D1,
    D2,
    D3,
    Cube,
    D1Array,
    D2Array,
    D2Msaa,
    D2MsaaArray,
}

impl Dimension {
    pub(crate) const NAMES: [&str; 8] = [
        "1D",
        "2D",
        "3D",
        "CUBE",
        "1D_ARRAY",
        "2D_ARRAY",
        "2D_MSAA",
        "2D_MSAA_ARRAY",
    ];

    pub const fn from_bits(bits: u32) -> Dimension {
        use Dimension::*;
        [D1, D2, D3, Cube, D1Array, D2Array, D2Msaa, D2MsaaArray][bits as usize & 7]
    }

    /// With the layer, the face and the sample.
    pub const fn coordinates(self) -> u8 {
        [1, 2, 3, 3, 2, 3, 3, 4][self as usize]
    }

    /// The coordinates that a sampler filters along.
    pub const fn axes(self) -> u8 {
        [1, 2, 3, 2, 1, 2, 2, 2][self as usize]
    }

    /// Whether it needs [`ImageFlags::ARRAY`] before gfx10.
    pub const fn has_layers(self) -> bool {
        matches!(
            self,
            Dimension::Cube | Dimension::D1Array | Dimension::D2Array | Dimension::D2MsaaArray
        )
    }
}

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct ImageFlags: u8 {
        /// Coordinates count texels, whatever the sampler says.
        const UNORM = 1;
        /// The descriptor has four dwords.
        const R128 = 2;
        /// Coordinates have 16 bits.
        const A16 = 4;
        /// These two add a dword of status to the result.
        const TFE = 8;
        const LWE = 16;
        /// `da`: before gfx10, the address has a layer.
        const ARRAY = 32;
        /// Channels have 16 bits.
        const D16 = 64;
    }
}

impl ImageFlags {
    /// In the order of their bits, which is also that of LLVM's syntax.
    pub(crate) const NAMES: [&str; 7] = ["unorm", "r128", "a16", "tfe", "lwe", "da", "d16"];
}

/// The controls of an image instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Image {
    /// `dmask`: a bit for each channel that is moved, or for a gather the one channel that is read.
    pub channels: u8,
    /// Before gfx10 only the descriptor tells, and this is `D1`.
    pub dimension: Dimension,
    pub flags: ImageFlags,
}

impl Image {
    pub(crate) const fn from_bits(bits: u32) -> Image {
        Image {
            channels: bits as u8,
            dimension: Dimension::from_bits(bits >> 8),
            flags: ImageFlags::from_bits_retain((bits >> 16) as u8),
        }
    }

    pub(crate) const fn bits(self) -> u32 {
        self.channels as u32 | (self.dimension as u32) << 8 | (self.flags.bits() as u32) << 16
    }
}

/// How an image instruction chooses its level of detail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Zero,
    /// The address ends with it.
    Given,
    /// From derivatives that stand ahead of the coordinates.
    Derivatives,
    /// From the differences between neighbouring lanes.
    Implicit,
}

/// What an image opcode does. Its address is the offsets, the value to compare with, the
/// derivatives, the coordinates and the level, as far as it has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageOperation {
    pub has_offsets: bool,
    pub compares: bool,
    pub has_coordinates: bool,
    pub level: Level,
    pub gathers: bool,
}

impl ImageOperation {
    /// The dwords of the address.
    pub fn address_dwords(self, dimension: Dimension, is_a16: bool) -> u8 {
        let derivatives = if self.level == Level::Derivatives {
            2 * dimension.axes()
        } else {
            0
        };
        let place = u8::from(self.has_coordinates) * dimension.coordinates()
            + u8::from(self.level == Level::Given);
        u8::from(self.has_offsets)
            + u8::from(self.compares)
            + derivatives
            + place.div_ceil(1 + u8::from(is_a16))
    }
}

impl Opcode {
    pub fn image(self) -> Option<ImageOperation> {
        let has = |word| self.name().split('_').any(|own| own == word);
        (self.format() == Format::Image).then(|| ImageOperation {
            has_offsets: has("o"),
            compares: has("c"),
            has_coordinates: !has("resinfo"),
            level: match () {
                _ if has("l") || has("mip") || has("resinfo") => Level::Given,
                _ if has("d") => Level::Derivatives,
                _ if has("lz") || !self.has_sampler() => Level::Zero,
                _ => Level::Implicit,
            },
            gathers: has("gather4"),
        })
    }
}

impl Inst {
    /// The dwords of an image instruction's data or result.
    pub fn image_data_dwords(&self, target: Target) -> u8 {
        let Image {
            channels, flags, ..
        } = self.mods.image();
        let gathers = self
            .opcode
            .image()
            .is_some_and(|operation| operation.gathers);
        let count = if gathers {
            4
        } else {
            (channels.count_ones() as u8).max(1)
        };
        let packs = flags.contains(ImageFlags::D16) && !target.has(Feature::UnpackedD16);
        count.div_ceil(1 + u8::from(packs)) + u8::from(flags.contains(ImageFlags::TFE))
    }

    /// The dwords of its whole address. Before gfx10 the descriptor may ask for more.
    pub fn image_address_dwords(&self, target: Target) -> u8 {
        let Image {
            mut dimension,
            flags,
            ..
        } = self.mods.image();
        if target.generation() < Generation::Gfx10 && flags.contains(ImageFlags::ARRAY) {
            dimension = Dimension::D1Array;
        }
        let operation = self.opcode.image();
        operation.map_or(0, |operation| {
            operation.address_dwords(dimension, flags.contains(ImageFlags::A16))
        })
    }

    /// The pieces of its address.
    pub fn image_address(&self) -> impl Iterator<Item = Reg> + '_ {
        ADDRESS_SOURCES
            .iter()
            .map_while(|&position| self.srcs[position].reg())
    }

    /// Each register of its address.
    pub fn image_address_registers(&self) -> SmallVec<[Reg; 12]> {
        let each = |piece: Reg| (0..piece.count).map(move |offset| piece.part(offset, 1));
        self.image_address().flat_map(each).collect()
    }

    /// Makes these registers the address, one by one as far as there are sources. Fails unless the
    /// rest are consecutive.
    pub(crate) fn scatter_image_address(&mut self, registers: &[Reg]) -> Option<()> {
        let (single, tail) =
            registers.split_at(registers.len().min(ADDRESS_SOURCES.len()).checked_sub(1)?);
        let follows = |pair: &[Reg]| {
            pair[0].file == pair[1].file && pair[0].end() == usize::from(pair[1].index)
        };
        tail.windows(2).all(follows).then_some(())?;
        let last = tail[0].with_count(u8::try_from(tail.len()).ok()?);
        for (position, &piece) in ADDRESS_SOURCES
            .into_iter()
            .zip(single.iter().chain([&last]))
        {
            self.srcs[position] = piece.into();
        }
        Some(())
    }

    pub(crate) fn image_src_dwords(&self, position: usize, target: Target) -> u8 {
        match position {
            1 => 8,
            2 if self.opcode.has_sampler() => 4,
            2 if self.opcode.memory() == Some(MemoryKind::Load) => 0,
            2 => self.image_data_dwords(target),
            _ => self
                .srcs
                .get(position)
                .and_then(|src| src.reg())
                .map_or(0, |piece| piece.count),
        }
    }
}
