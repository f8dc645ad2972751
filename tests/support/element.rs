//! The scalar types that test buffers hold.

use half::{bf16, f16};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Bool,
    Signed(u8),
    Unsigned(u8),
    F16,
    Bf16,
    F32,
    F64,
}

impl Element {
    pub const I32: Self = Self::Signed(4);

    /// The size in bytes.
    pub fn size(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::Signed(size) | Self::Unsigned(size) => size.into(),
            Self::F16 | Self::Bf16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16 | Self::F32 | Self::F64)
    }

    /// The bits of each element of a buffer.
    pub fn unpack(self, bytes: &[u8]) -> impl Iterator<Item = u64> {
        bytes
            .chunks_exact(self.size())
            .map(|chunk| chunk.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    /// A buffer of elements with these bits.
    pub fn pack(self, bits: impl IntoIterator<Item = u64>) -> Vec<u8> {
        bits.into_iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(self.size())).collect()
    }

    /// The bits of the element nearest to a number.
    pub fn encode(self, number: f64) -> u64 {
        match self {
            Self::F16 => f16::from_f64(number).to_bits().into(),
            Self::Bf16 => bf16::from_f64(number).to_bits().into(),
            Self::F32 => (number as f32).to_bits().into(),
            Self::F64 => number.to_bits(),
            Self::Bool | Self::Signed(_) | Self::Unsigned(_) => number.round() as i64 as u64,
        }
    }

    /// The number that a float's bits stand for.
    pub fn float(self, bits: u64) -> Option<f64> {
        match self {
            Self::F16 => Some(f16::from_bits(bits as u16).into()),
            Self::Bf16 => Some(bf16::from_bits(bits as u16).into()),
            Self::F32 => Some(f32::from_bits(bits as u32).into()),
            Self::F64 => Some(f64::from_bits(bits)),
            Self::Bool | Self::Signed(_) | Self::Unsigned(_) => None,
        }
    }

    /// An integer's value, or a float's place among the floats, so that neighbours differ by one.
    pub fn ordinal(self, bits: u64) -> i128 {
        let sign = 1u64 << (self.size() * 8 - 1);
        let (negative, magnitude) = (bits & sign != 0, i128::from(bits & (sign - 1)));
        match self {
            _ if !negative => magnitude,
            Self::Bool | Self::Unsigned(_) => magnitude + i128::from(sign),
            Self::Signed(_) => magnitude - i128::from(sign),
            Self::F16 | Self::Bf16 | Self::F32 | Self::F64 => -magnitude,
        }
    }

    pub fn show(self, bits: u64) -> String {
        match self.float(bits) {
            Some(number) => format!("{number:e} ({bits:#x})"),
            None => format!("{} ({bits:#x})", self.ordinal(bits)),
        }
    }
}
