//! The scalar types that test buffers hold.

use half::{bf16, f16};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Bool,
    Signed(u8),
    Unsigned(u8),
    /// Four bits of exponent and three of fraction. The bias is 7, or 8 in gfx942's variant.
    Fp8 {
        bias: i32,
    },
    F16,
    Bf16,
    F32,
    F64,
}

impl Element {
    pub const U8: Self = Self::Unsigned(1);
    pub const U16: Self = Self::Unsigned(2);
    pub const I8: Self = Self::Signed(1);
    pub const I32: Self = Self::Signed(4);
    pub const I64: Self = Self::Signed(8);

    /// The size in bytes.
    pub fn size(self) -> usize {
        match self {
            Self::Bool | Self::Fp8 { .. } => 1,
            Self::Signed(size) | Self::Unsigned(size) => size.into(),
            Self::F16 | Self::Bf16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        self.float(0).is_some()
    }

    /// The bits of each element of a buffer.
    pub fn unpack(self, bytes: &[u8]) -> impl Iterator<Item = u64> {
        bytes.chunks_exact(self.size()).map(|chunk| {
            chunk
                .iter()
                .rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
        })
    }

    /// A buffer of elements with these bits.
    pub fn pack(self, bits: impl IntoIterator<Item = u64>) -> Vec<u8> {
        bits.into_iter()
            .flat_map(|bits| bits.to_le_bytes().into_iter().take(self.size()))
            .collect()
    }

    /// The bits of an element next to a number.
    pub fn encode(self, number: f64) -> u64 {
        match self {
            Self::Fp8 { bias } => {
                let magnitude = (0..0x7e)
                    .take_while(|&bits| fp8(bits, bias) < number.abs())
                    .count() as u64;
                magnitude | u64::from(number < 0.0) << 7
            }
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
            Self::Fp8 { bias } => Some(fp8(bits, bias)),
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
            _ => -magnitude,
        }
    }

    /// The number that an element's bits stand for.
    pub fn number(self, bits: u64) -> f64 {
        self.float(bits)
            .unwrap_or_else(|| self.ordinal(bits) as f64)
    }

    /// Whether two results of this type agree, given inputs as large as `scale`.
    pub fn is_close(self, expected: f64, found: f64, scale: f64, slack: f64) -> bool {
        let relative = match self {
            Self::F16 => 4e-3,
            Self::Bf16 => 1.6e-2,
            Self::F32 => 1e-5,
            Self::F64 => 1e-12,
            _ => 0.0,
        };
        let allowed = slack * relative * (expected.abs() + scale);
        expected == found
            || expected.is_nan() && found.is_nan()
            || expected.is_finite() && (expected - found).abs() <= allowed
    }

    pub fn show(self, bits: u64) -> String {
        match self.float(bits) {
            Some(number) => format!("{number:e} ({bits:#x})"),
            None => format!("{} ({bits:#x})", self.ordinal(bits)),
        }
    }
}

/// The value of a finite 8-bit float.
fn fp8(bits: u64, bias: i32) -> f64 {
    let (exponent, fraction) = ((bits >> 3 & 15) as i32, (bits & 7) as f64 / 8.0);
    let magnitude = (fraction + f64::from(exponent.min(1))) * 2f64.powi(exponent.max(1) - bias);
    if bits & 0x80 == 0 {
        magnitude
    } else {
        -magnitude
    }
}
