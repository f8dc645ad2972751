//! How a texel's bits stand for numbers, and each generation's codes for that.

use rgcn_gpus::Generation;

use crate::float::Format as Float;
use crate::shadow::{Word, low_bits, sign_extend};

/// With the codes that they have before gfx10.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Number {
    Unorm = 0,
    Snorm = 1,
    Uint = 4,
    Sint = 5,
    Float = 7,
    Srgb = 9,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Format {
    /// The width of each component, from the lowest bits. Absent ones have none.
    pub bits: [u32; 4],
    pub number: Number,
}

/// Each layout with its `data_format`, and the code that its `Unorm` has or would have on gfx10 and
/// from gfx11.
const LAYOUTS: [([u32; 4], u32, [u32; 2]); 13] = [
    ([8, 0, 0, 0], 1, [1, 1]),
    ([16, 0, 0, 0], 2, [7, 7]),
    ([8, 8, 0, 0], 3, [14, 14]),
    ([32, 0, 0, 0], 4, [16, 16]),
    ([16, 16, 0, 0], 5, [23, 23]),
    ([10, 10, 10, 2], 9, [50, 36]),
    ([8; 4], 10, [56, 42]),
    ([32, 32, 0, 0], 11, [58, 44]),
    ([16; 4], 12, [65, 51]),
    ([32, 32, 32, 0], 13, [68, 54]),
    ([32; 4], 14, [71, 57]),
    ([5, 6, 5, 0], 16, [133, 68]),
    ([5, 5, 5, 1], 17, [134, 69]),
];
const SRGBA: [u32; 2] = [130, 66];

impl Format {
    /// Before gfx10, `data_format` and `num_format`. From then on, the one code and 0.
    pub fn code(self, generation: Generation) -> Option<(u32, u32)> {
        let &(_, data, unified) = LAYOUTS.iter().find(|layout| layout.0 == self.bits)?;
        let later = usize::from(generation >= Generation::Gfx11);
        let code = match (self.number, self.bits[0]) {
            (Number::Srgb, _) if self.bits == [8; 4] => SRGBA[later],
            (Number::Unorm, 5 | 8 | 10 | 16)
            | (Number::Snorm, 8 | 10 | 16)
            | (Number::Uint | Number::Sint, 8..) => unified[later] + self.number as u32,
            (Number::Float, 16 | 32) => unified[later] + 6,
            _ => return None,
        };
        Some(if generation < Generation::Gfx10 {
            (data, self.number as u32)
        } else {
            (code, 0)
        })
    }

    pub fn of_code(code: (u32, u32), generation: Generation) -> Option<Format> {
        use Number::*;
        let numbers = [Float, Unorm, Snorm, Uint, Sint, Srgb];
        let all = numbers
            .into_iter()
            .flat_map(|number| LAYOUTS.map(|(bits, ..)| Format { bits, number }));
        all.into_iter()
            .find(|format| format.code(generation) == Some(code))
    }

    pub fn bytes(self) -> u32 {
        self.bits.iter().sum::<u32>() / 8
    }

    pub fn is_integer(self) -> bool {
        matches!(self.number, Number::Uint | Number::Sint)
    }

    /// What a register holds for the number 1.
    pub fn one(self) -> Word {
        Word::defined(if self.is_integer() {
            1
        } else {
            1f32.to_bits().into()
        })
    }

    /// A component's first bit.
    pub fn start(self, component: usize) -> u32 {
        self.bits[..component].iter().sum()
    }

    /// From a component's bits to what a register gets.
    pub fn decode(self, component: usize, stored: Word) -> Word {
        let (width, bits) = (self.bits[component], stored.bits);
        let fraction = || bits as f64 / low_bits(width) as f64;
        let float = |value: f64| u64::from((value as f32).to_bits());
        whole_dword(
            stored.undefined,
            match self.number {
                _ if width == 32 => return stored,
                Number::Uint => bits,
                Number::Sint => sign_extend(bits, width) as u32 as u64,
                Number::Float => float(Float::F16.decode(bits)),
                Number::Snorm => {
                    float((sign_extend(bits, width) as f64 / low_bits(width - 1) as f64).max(-1.0))
                }
                Number::Srgb if component < 3 => float(match fraction() {
                    dark @ ..=0.04045 => dark / 12.92,
                    light => libm::pow((light + 0.055) / 1.055, 2.4),
                }),
                Number::Unorm | Number::Srgb => float(fraction()),
            },
        )
    }

    /// The other way. Numbers saturate, and a NaN becomes 0 unless the component is a float.
    pub fn encode(self, component: usize, register: Word) -> Word {
        let (width, bits) = (self.bits[component], register.bits);
        let value = f64::from(f32::from_bits(bits as u32));
        let scaled = |value: f64, least, width| {
            (value.clamp(least, 1.0) * low_bits(width) as f64).round_ties_even() as i64 as u64
        };
        let encoded = match self.number {
            _ if width == 32 => return register,
            Number::Uint => bits.min(low_bits(width)),
            Number::Sint => {
                sign_extend(bits, 32).clamp(-1 << (width - 1), low_bits(width - 1) as i64) as u64
            }
            Number::Float => Float::F16.encode(value),
            Number::Snorm => scaled(value, -1.0, width - 1),
            Number::Srgb if component < 3 && value > 0.003_130_8 => {
                scaled(1.055 * libm::pow(value, 1.0 / 2.4) - 0.055, 0.0, width)
            }
            Number::Srgb if component < 3 => scaled(12.92 * value, 0.0, width),
            Number::Unorm | Number::Srgb => scaled(value, 0.0, width),
        };
        whole_dword(register.undefined, encoded).map(|bits| bits & low_bits(width))
    }

    /// A register's value as the 16 bits of a d16 instruction.
    pub fn narrowed(self, word: Word) -> Word {
        match self.is_integer() {
            true => word,
            false => whole_dword(
                word.undefined,
                Float::F16.encode(Float::F32.decode(word.bits)),
            ),
        }
        .map(|bits| bits & 0xffff)
    }

    pub fn widened(self, half: Word) -> Word {
        whole_dword(
            half.undefined,
            match self.number {
                Number::Uint => half.bits,
                Number::Sint => sign_extend(half.bits, 16) as u32 as u64,
                _ => Float::F32.encode(Float::F16.decode(half.bits)),
            },
        )
    }
}

/// A dword that is undefined as a whole if its source has any undefined bit.
pub(crate) fn whole_dword(undefined: u64, bits: u64) -> Word {
    Word {
        bits,
        undefined: if undefined == 0 { 0 } else { low_bits(32) },
    }
}
