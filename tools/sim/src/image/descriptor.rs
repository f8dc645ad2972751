//! The descriptors of images and of formatted buffers, in each generation's fields.

use rgcn_gpus::Generation::{self, *};
use rgcn_isa::Dimension;

use super::format::Format;
use crate::Fault;
use crate::shadow::low_bits;

/// What a channel of the result takes: 0 and 1 are those numbers, and 4 to 7 the components.
pub(crate) type Selectors = [u32; 4];
pub(crate) const FIRST_COMPONENT: u32 = 4;

/// The first bit in a descriptor, and the number of bits.
#[derive(Clone, Copy)]
pub(crate) struct Field(pub u32, pub u32);

impl Field {
    const LACKING: Field = Field(0, 0);

    pub fn get(self, words: &[u32]) -> u64 {
        let (first, word) = (self.0 as usize / 32, |at| {
            u64::from(words.get(at).copied().unwrap_or(0))
        });
        (word(first + 1) << 32 | word(first)) >> (self.0 % 32) & low_bits(self.1)
    }

    pub fn small(self, words: &[u32]) -> u32 {
        self.get(words) as u32
    }

    /// `None` if the value does not fit.
    pub fn put(self, words: &mut [u32], value: impl Into<u64>) -> Option<()> {
        let value = Some(value.into()).filter(|&value| value <= low_bits(self.1))? << (self.0 % 32);
        for (word, part) in words[self.0 as usize / 32..]
            .iter_mut()
            .zip([value, value >> 32])
        {
            *word |= part as u32;
        }
        Some(())
    }
}

fn selector(channel: usize) -> Field {
    Field(96 + 3 * channel as u32, 3)
}

/// The image's address, over 256.
const BASE: Field = Field(0, 40);
const TILING: Field = Field(116, 5);
/// 8 more than the number of a [`Dimension`].
const TYPE: Field = Field(124, 4);
/// gfx10 wants these set.
const IMAGE_RESOURCE_LEVEL: Field = Field(95, 1);
const BUFFER_RESOURCE_LEVEL: Field = Field(120, 1);

/// Sizes are held less one.
struct Fields {
    format: [Field; 2],
    width: Field,
    height: Field,
    depth: Field,
    /// From gfx10 it lies over the depth, so only an image without one has it.
    pitch: Field,
    first_layer: Field,
    last_layer: Field,
    last_level: Field,
    linear_tiling: u32,
}

impl Fields {
    fn of(generation: Generation) -> Fields {
        let gfx7 = Fields {
            format: [Field(52, 6), Field(58, 4)],
            width: Field(64, 14),
            height: Field(78, 14),
            depth: Field(128, 13),
            pitch: Field(141, 14),
            first_layer: Field(160, 13),
            last_layer: Field(173, 13),
            last_level: Field(112, 4),
            linear_tiling: 8,
        };
        let gfx9 = Fields {
            pitch: Field(141, 16),
            last_layer: gfx7.depth,
            linear_tiling: 0,
            ..gfx7
        };
        let gfx10 = Fields {
            format: [Field(52, 9), Field::LACKING],
            width: Field(62, 14),
            pitch: Field(128, 14),
            first_layer: Field(144, 13),
            ..gfx9
        };
        match generation {
            Gfx7 | Gfx8 => gfx7,
            Gfx9 => gfx9,
            Gfx10 => gfx10,
            Gfx11 => Fields {
                format: [Field(52, 8), Field::LACKING],
                ..gfx10
            },
            Gfx12 => Fields {
                format: [Field(49, 8), Field::LACKING],
                width: Field(62, 16),
                height: Field(78, 16),
                depth: Field(128, 14),
                last_layer: Field(128, 14),
                pitch: Field(128, 16),
                last_level: Field(111, 5),
                ..gfx10
            },
        }
    }
}

/// An image of one level, whose rows follow each other in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Surface {
    pub base: u64,
    pub format: Format,
    pub selectors: Selectors,
    pub dimension: Dimension,
    /// The width, the height, and the depth or the layers.
    pub size: [u32; 3],
    /// The texels from one row to the next.
    pub pitch: u32,
}

impl Surface {
    /// The pitch that the hardware assumes where the descriptor has none.
    pub fn natural_pitch(width: u32, format: Format, generation: Generation) -> u32 {
        let row_align = if generation >= Gfx12 { 128 } else { 256 };
        width.next_multiple_of(row_align / format.bytes().next_power_of_two())
    }

    fn states_pitch(dimension: Dimension, generation: Generation) -> bool {
        generation < Gfx10 || matches!(dimension, Dimension::D1 | Dimension::D2)
    }

    pub fn decode(words: &[u32], generation: Generation) -> Result<Surface, Fault> {
        let (fields, unsupported) = (Fields::of(generation), |what: &str| {
            Fault::Unsupported(what.to_owned())
        });
        let dimension = TYPE.small(words).checked_sub(8).map(Dimension::from_bits);
        let dimension = dimension
            .ok_or_else(|| Fault::Illegal("the descriptor is not that of an image".to_owned()))?;
        if TILING.small(words) != fields.linear_tiling || fields.last_level.get(words) != 0 {
            return Err(unsupported("a tiled image, or one of several levels,"));
        }
        let format = format(fields.format, words, generation)?;
        let [width, height, depth, pitch, first_layer, last_layer] = [
            fields.width,
            fields.height,
            fields.depth,
            fields.pitch,
            fields.first_layer,
            fields.last_layer,
        ]
        .map(|field| field.small(words));
        let layers = (last_layer + 1).saturating_sub(first_layer).max(1);
        let size = match dimension {
            Dimension::D1 => [width + 1, 1, 1],
            Dimension::D2 => [width + 1, height + 1, 1],
            Dimension::D3 => [width + 1, height + 1, depth + 1],
            Dimension::D1Array => [width + 1, 1, layers],
            Dimension::D2Array => [width + 1, height + 1, layers],
            _ => return Err(unsupported("a cube, or an image of several samples,")),
        };
        let pitch = match Surface::states_pitch(dimension, generation) {
            true if pitch != 0 || generation < Gfx10 => pitch + 1,
            _ => Surface::natural_pitch(size[0], format, generation),
        };
        let selectors = std::array::from_fn(|channel| selector(channel).small(words));
        let surface = Surface {
            base: BASE.get(words) << 8,
            format,
            selectors,
            dimension,
            size,
            pitch,
        };
        Ok(Surface {
            base: surface.address([0, 0, first_layer]),
            ..surface
        })
    }

    /// `None` if it is too large for the fields.
    pub fn encode(&self, generation: Generation) -> Option<[u32; 8]> {
        let (fields, mut words) = (Fields::of(generation), [0; 8]);
        let [width, height, depth] = self.size.map(|side| side - 1);
        BASE.put(&mut words, self.base >> 8)?;
        put_format(
            fields.format,
            &mut words,
            self.format,
            self.selectors,
            generation,
        )?;
        let pitch = if Surface::states_pitch(self.dimension, generation) {
            self.pitch - 1
        } else {
            0
        };
        let values = [
            (fields.width, width),
            (fields.height, height),
            (fields.depth, depth),
            (
                fields.last_layer,
                if self.dimension.has_layers() {
                    depth
                } else {
                    0
                },
            ),
            (fields.pitch, pitch),
            (TILING, fields.linear_tiling),
            (TYPE, 8 + self.dimension as u32),
            (IMAGE_RESOURCE_LEVEL, (generation == Gfx10).into()),
        ];
        values
            .into_iter()
            .try_for_each(|(field, value)| field.put(&mut words, value))?;
        Some(words)
    }

    pub fn address(&self, [x, y, z]: [u32; 3]) -> u64 {
        let row = u64::from(z) * u64::from(self.size[1]) + u64::from(y);
        self.base + (row * u64::from(self.pitch) + u64::from(x)) * u64::from(self.format.bytes())
    }
}

fn format(fields: [Field; 2], words: &[u32], generation: Generation) -> Result<Format, Fault> {
    let [code, number] = fields.map(|field| field.small(words));
    Format::of_code((code, number), generation)
        .ok_or_else(|| Fault::Unsupported(format!("the texel format {code}, {number}")))
}

fn put_format(
    fields: [Field; 2],
    words: &mut [u32],
    format: Format,
    selectors: Selectors,
    generation: Generation,
) -> Option<()> {
    let (code, number) = format.code(generation)?;
    fields[0].put(words, code)?;
    fields[1].put(words, number)?;
    (0..4).try_for_each(|channel| selector(channel).put(words, selectors[channel]))
}

fn buffer_format_fields(generation: Generation) -> [Field; 2] {
    match generation {
        Gfx7 | Gfx8 | Gfx9 => [Field(111, 4), Field(108, 3)],
        Gfx10 => [Field(108, 7), Field::LACKING],
        Gfx11 | Gfx12 => [Field(108, 6), Field::LACKING],
    }
}

pub(crate) fn buffer_format(
    words: &[u32],
    generation: Generation,
) -> Result<(Format, Selectors), Fault> {
    let selectors = std::array::from_fn(|channel| selector(channel).small(words));
    Ok((
        format(buffer_format_fields(generation), words, generation)?,
        selectors,
    ))
}

/// The descriptor of a buffer of the surface's one row. `None` if buffers lack the format.
pub(crate) fn encode_buffer(surface: &Surface, generation: Generation) -> Option<[u32; 8]> {
    let (mut words, stride) = ([0; 8], surface.format.bytes());
    Field(0, 48).put(&mut words, surface.base)?;
    Field(48, 14).put(&mut words, stride)?;
    words[2] = surface.size[0].checked_mul(if generation == Gfx8 { stride } else { 1 })?;
    BUFFER_RESOURCE_LEVEL.put(&mut words, generation == Gfx10)?;
    put_format(
        buffer_format_fields(generation),
        &mut words,
        surface.format,
        surface.selectors,
        generation,
    )?;
    Some(words)
}
