//! Images, samplers and pipes, laid out in a device's memory as ROCm's runtime lays them out.

pub(crate) mod descriptor;
pub(crate) mod filter;
pub(crate) mod format;

use std::str::FromStr;

use rgcn_gpus::Target;
use rgcn_isa::Dimension;

use crate::{Arg, Buffer, Device, DeviceMemory, Error};
use descriptor::{Selectors, Surface};
use format::{Format, Number};

/// Declares an enum with the names that the command and Python use, and HSA's numbers.
macro_rules! named {
    ($(#[$doc:meta])* $name:ident $what:literal { $($variant:ident $text:literal $number:literal)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($variant = $number),* }

        impl $name {
            pub const ALL: &[$name] = &[$($name::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $($name::$variant => $text),* }
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<$name, String> {
                let found = Self::ALL.iter().copied().find(|each| each.name() == text);
                found.ok_or_else(|| format!("`{text}` is no {}; there are {}", $what, [$($text),*].join(", ")))
            }
        }
    };
}

named! {
    Geometry "kind of image" {
        D1 "1d" 0 D2 "2d" 1 D3 "3d" 2 D1Array "1d_array" 3 D2Array "2d_array" 4 Buffer "1d_buffer" 5
    }
}

named! {
    ChannelOrder "order of channels" {
        A "a" 0 R "r" 1 Rg "rg" 3 Ra "ra" 5 Rgb "rgb" 6 Rgba "rgba" 8 Bgra "bgra" 9 Argb "argb" 10
        Srgba "srgba" 14 Intensity "intensity" 16 Luminance "luminance" 17 Depth "depth" 18
    }
}

named! {
    ChannelType "type of channel" {
        Snorm8 "snorm8" 0 Snorm16 "snorm16" 1 Unorm8 "unorm8" 2 Unorm16 "unorm16" 3
        Unorm555 "unorm555" 5 Unorm565 "unorm565" 6 Unorm101010 "unorm101010" 7
        I8 "i8" 8 I16 "i16" 9 I32 "i32" 10 U8 "u8" 11 U16 "u16" 12 U32 "u32" 13 F16 "f16" 14 F32 "f32" 15
    }
}

named! {
    /// What a sampler makes of coordinates outside the image.
    Addressing "addressing mode" {
        None "none" 0 ClampToEdge "clamp_to_edge" 1 Clamp "clamp" 2 Repeat "repeat" 3 MirroredRepeat "mirrored_repeat" 4
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampler {
    pub is_normalized: bool,
    pub addressing: Addressing,
    pub is_linear: bool,
}

/// Each descriptor takes this much, so that a shader's array of them is their bytes in a row.
const DESCRIPTOR_WORDS: usize = 16;

impl Sampler {
    /// The nearest texel, by coordinates that count texels.
    pub const PLAIN: Sampler = Sampler {
        is_normalized: false,
        addressing: Addressing::ClampToEdge,
        is_linear: false,
    };

    pub fn descriptor(self) -> Vec<u8> {
        descriptor_bytes(&self.words())
    }

    fn words(self) -> [u32; 8] {
        let wrap = match self.addressing {
            Addressing::None | Addressing::Repeat => filter::REPEAT,
            Addressing::ClampToEdge => filter::TO_EDGE,
            Addressing::Clamp => filter::TO_BORDER,
            Addressing::MirroredRepeat => filter::MIRROR,
        };
        let values = [
            (filter::UNNORMALIZED, (!self.is_normalized).into()),
            (filter::MAX_LEVEL, 4095),
            (filter::MAGNIFY, self.is_linear.into()),
            (filter::MINIFY, self.is_linear.into()),
        ];
        let mut words = [0; 8];
        for (field, value) in values
            .into_iter()
            .chain(filter::WRAP.map(|field| (field, wrap)))
        {
            field.put(&mut words, value);
        }
        words
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageShape {
    pub geometry: Geometry,
    pub order: ChannelOrder,
    pub channel_type: ChannelType,
    /// The width, the height, and the depth or the layers. Those that the geometry lacks are 1.
    pub size: [u32; 3],
}

/// An image in a device's memory. As an argument it is the address of its descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Image {
    descriptor: Buffer,
    surface: Surface,
}

impl Image {
    pub fn descriptor(self) -> Buffer {
        self.descriptor
    }

    fn rows(self) -> impl Iterator<Item = Buffer> {
        let (starts, len) = self.surface.rows();
        starts.map(move |start| Buffer {
            address: self.surface.base + start as u64,
            len,
        })
    }
}

impl From<Image> for Arg {
    fn from(image: Image) -> Arg {
        image.descriptor.into()
    }
}

impl ChannelOrder {
    pub fn channels(self) -> usize {
        let components = self
            .selectors()
            .into_iter()
            .map(|selector| selector.saturating_sub(3));
        components.max().unwrap_or(0) as usize
    }

    fn selectors(self) -> Selectors {
        let [x, y, z, w] = [4, 5, 6, 7];
        match self {
            ChannelOrder::A => [0, 0, 0, x],
            ChannelOrder::R => [x, 0, 0, 1],
            ChannelOrder::Rg => [x, y, 0, 1],
            ChannelOrder::Ra => [x, 0, 0, y],
            ChannelOrder::Rgb => [z, y, x, 1],
            ChannelOrder::Rgba | ChannelOrder::Srgba => [x, y, z, w],
            ChannelOrder::Bgra => [z, y, x, w],
            ChannelOrder::Argb => [y, z, w, x],
            ChannelOrder::Intensity => [x; 4],
            ChannelOrder::Luminance => [x, x, x, 1],
            ChannelOrder::Depth => [x, 0, 0, 0],
        }
    }
}

impl ChannelType {
    /// The bytes of a channel, or of a whole texel if the type packs three.
    pub fn bytes(self) -> usize {
        use ChannelType::*;
        match self {
            Snorm8 | Unorm8 | I8 | U8 => 1,
            Snorm16 | Unorm16 | Unorm555 | Unorm565 | I16 | U16 | F16 => 2,
            Unorm101010 | I32 | U32 | F32 => 4,
        }
    }

    fn packed_bits(self) -> Option<[u32; 4]> {
        match self {
            ChannelType::Unorm555 => Some([5, 5, 5, 1]),
            ChannelType::Unorm565 => Some([5, 6, 5, 0]),
            ChannelType::Unorm101010 => Some([10, 10, 10, 2]),
            _ => None,
        }
    }
}

impl ImageShape {
    /// The shape of a row-major array of numbers. Its axes are the geometry's from the outermost,
    /// and then the channels, which a single one may leave out. Without an order, the number of
    /// channels chooses among `r`, `rg` and `rgba`.
    pub fn of_array(
        lengths: &[usize],
        geometry: Geometry,
        order: Option<ChannelOrder>,
        channel_type: ChannelType,
    ) -> Result<ImageShape, String> {
        let axes: &[usize] = match geometry {
            Geometry::D1 | Geometry::Buffer => &[0],
            Geometry::D2 => &[1, 0],
            Geometry::D1Array => &[2, 0],
            Geometry::D3 | Geometry::D2Array => &[2, 1, 0],
        };
        let (sides, channels) = match lengths.split_at_checked(axes.len()) {
            Some((sides, [])) => (sides, 1),
            Some((sides, &[channels])) => (sides, channels),
            _ => {
                let (name, count) = (geometry.name(), axes.len());
                return Err(format!(
                    "a {name} image takes an array of {count} axes, or one more for channels, not {lengths:?}"
                ));
            }
        };
        let is_packed = channel_type.packed_bits().is_some();
        let order = order.unwrap_or(match channels {
            _ if is_packed => ChannelOrder::Rgb,
            1 => ChannelOrder::R,
            2 => ChannelOrder::Rg,
            _ => ChannelOrder::Rgba,
        });
        let wanted = if is_packed { 1 } else { order.channels() };
        if channels != wanted {
            return Err(format!(
                "a texel in the order {} takes {wanted} of the array's numbers, not {channels}",
                order.name()
            ));
        }
        let mut size = [1; 3];
        for (&axis, &side) in axes.iter().zip(sides) {
            size[axis] = u32::try_from(side).unwrap_or(u32::MAX);
        }
        Ok(ImageShape {
            geometry,
            order,
            channel_type,
            size,
        })
    }

    fn format(self) -> Option<Format> {
        use ChannelType::*;
        let number = match self.channel_type {
            Unorm8 if self.order == ChannelOrder::Srgba => Number::Srgb,
            _ if self.order == ChannelOrder::Srgba => return None,
            Snorm8 | Snorm16 => Number::Snorm,
            Unorm8 | Unorm16 | Unorm555 | Unorm565 | Unorm101010 => Number::Unorm,
            I8 | I16 | I32 => Number::Sint,
            U8 | U16 | U32 => Number::Uint,
            F16 | F32 => Number::Float,
        };
        let width = |component| {
            if component < self.order.channels() {
                8 * self.channel_type.bytes() as u32
            } else {
                0
            }
        };
        let packed = self.channel_type.packed_bits();
        let bits = packed.unwrap_or(std::array::from_fn(width));
        (packed.is_some() == (self.order == ChannelOrder::Rgb)).then_some(Format { bits, number })
    }
}

impl Surface {
    /// The offset of each row from the base, and the bytes of a row.
    fn rows(self) -> (impl Iterator<Item = usize>, usize) {
        let ([width, height, depth], bytes) = (
            self.size.map(|side| side as usize),
            self.format.bytes() as usize,
        );
        (
            (0..height * depth).map(move |row| row * self.pitch as usize * bytes),
            width * bytes,
        )
    }
}

impl DeviceMemory {
    /// A new image of `texels`, whose rows have no gaps between them. The sampler is for a shader
    /// that takes the two combined.
    pub fn alloc_image(
        &mut self,
        target: Target,
        shape: ImageShape,
        texels: &[u8],
        sampler: Sampler,
    ) -> Result<Image, Error> {
        let ImageShape {
            geometry,
            order,
            channel_type,
            size,
        } = shape;
        let (generation, name) = (target.generation(), geometry.name());
        let lacking = || {
            let (order, channel_type) = (order.name(), channel_type.name());
            Error::Launch(format!(
                "there is no {name} image of {order} {channel_type} with the size {size:?}"
            ))
        };
        let (dimension, sides) = match geometry {
            Geometry::D1 | Geometry::Buffer => (Dimension::D1, [size[0], 1, 1]),
            Geometry::D2 => (Dimension::D2, [size[0], size[1], 1]),
            Geometry::D3 => (Dimension::D3, size),
            Geometry::D1Array => (Dimension::D1Array, [size[0], 1, size[2]]),
            Geometry::D2Array => (Dimension::D2Array, size),
        };
        let format = shape
            .format()
            .filter(|_| sides == size && !size.contains(&0))
            .ok_or_else(lacking)?;
        let bytes = size.iter().map(|&side| u128::from(side)).product::<u128>()
            * u128::from(format.bytes());
        if bytes != texels.len() as u128 {
            return Err(Error::Launch(format!(
                "the image takes {bytes} bytes, not {}",
                texels.len()
            )));
        }
        let is_buffer = geometry == Geometry::Buffer;
        let pitch = if is_buffer {
            size[0]
        } else {
            Surface::natural_pitch(size[0], format, generation)
        };
        let mut surface = Surface {
            base: 0,
            format,
            selectors: order.selectors(),
            dimension,
            size,
            pitch,
        };
        let encode = |surface: &Surface| match is_buffer {
            true => descriptor::encode_buffer(surface, generation).ok_or_else(lacking),
            false => surface.encode(generation).ok_or_else(lacking),
        };
        encode(&surface)?;
        let (mut padded, (rows, row_bytes)) = (Vec::new(), surface.rows());
        for (start, row) in rows.zip(texels.chunks(row_bytes)) {
            padded.resize(start, 0);
            padded.extend_from_slice(row);
        }
        surface.base = self.alloc(padded)?.address;
        let more = [channel_type as u32, order as u32, size[0], 0];
        let descriptor = self.alloc(descriptor_bytes(
            &[&encode(&surface)?[..], &more, &sampler.words()].concat(),
        ))?;
        Ok(Image {
            descriptor,
            surface,
        })
    }

    /// An image's texels, with no gaps between their rows.
    pub fn read_image(&self, image: Image) -> Result<Vec<u8>, Error> {
        let rows: Result<Vec<_>, _> = image.rows().map(|row| self.read(row)).collect();
        Ok(rows?.concat())
    }

    /// As [`DeviceMemory::undefined_bits`], for the bytes of [`DeviceMemory::read_image`].
    pub fn undefined_image_bits(&self, image: Image) -> Vec<u8> {
        let row = |row: Buffer| {
            self.undefined_bits(row)
                .map_or_else(|| vec![0; row.len], <[u8]>::to_vec)
        };
        image.rows().flat_map(row).collect()
    }

    pub fn free_image(&mut self, image: Image) -> Result<(), Error> {
        self.free(Buffer {
            address: image.surface.base,
            len: 0,
        })?;
        self.free(image.descriptor)
    }
}

impl Device {
    /// As [`DeviceMemory::alloc_image`], for this device's processor.
    pub fn alloc_image(
        &mut self,
        shape: ImageShape,
        texels: &[u8],
        sampler: Sampler,
    ) -> Result<Image, Error> {
        self.memory
            .alloc_image(self.object().target, shape, texels, sampler)
    }

    pub fn read_image(&self, image: Image) -> Vec<u8> {
        self.memory
            .read_image(image)
            .expect("an image of this device")
    }

    pub fn alloc_sampler(&mut self, sampler: Sampler) -> Buffer {
        self.alloc(&sampler.descriptor())
    }

    pub fn alloc_pipe(&mut self, packet_bytes: u32, packets: u32) -> Buffer {
        self.alloc(&empty_pipe(packet_bytes, packets))
    }
}

/// The counts of packets read and written, the capacity, and from byte 128 the packets.
pub fn empty_pipe(packet_bytes: u32, packets: u32) -> Vec<u8> {
    let mut bytes = vec![0; 128 + packet_bytes as usize * packets as usize];
    bytes[16..20].copy_from_slice(&packets.to_le_bytes());
    bytes
}

fn descriptor_bytes(words: &[u32]) -> Vec<u8> {
    let words = words
        .iter()
        .copied()
        .chain(std::iter::repeat(0))
        .take(DESCRIPTOR_WORDS);
    words.flat_map(u32::to_le_bytes).collect()
}
