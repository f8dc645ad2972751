//! The floats of 8, 6 and 4 bits, in the Open Compute Project's encodings. A value of one is held as
//! an integer.

use rgcn_gpus::{Feature, Target};

/// Named by the bits of the exponent and of the fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SmallFloat {
    E5M2,
    E4M3,
    /// It has no sign.
    E5M3,
    /// A power of two, with no sign and no zero. Nothing is converted to it.
    E8M0,
    E3M2,
    E2M3,
    E2M1,
}

impl SmallFloat {
    /// The bits in all, of the exponent and of the fraction, and [`SmallFloat::largest`].
    const fn fields(self) -> (u32, u32, u32, u64) {
        match self {
            SmallFloat::E5M2 => (8, 5, 2, 0x7b),
            SmallFloat::E4M3 => (8, 4, 3, 0x7e),
            SmallFloat::E5M3 => (8, 5, 3, 0xfe),
            SmallFloat::E8M0 => (8, 8, 0, 0xfe),
            SmallFloat::E3M2 => (6, 3, 2, 0x1f),
            SmallFloat::E2M3 => (6, 2, 3, 0x1f),
            SmallFloat::E2M1 => (4, 2, 1, 0x7),
        }
    }

    pub const fn bits(self) -> u32 {
        self.fields().0
    }

    pub(crate) const fn fraction_bits(self) -> u32 {
        self.fields().2
    }

    pub(crate) const fn magnitude_bits(self) -> u32 {
        self.fields().1 + self.fraction_bits()
    }

    pub(crate) const fn bias(self) -> u64 {
        (1 << (self.fields().1 - 1)) - 1
    }

    /// The code of the largest finite number. Those above it are NaNs, but for an infinity.
    pub(crate) const fn largest(self) -> u64 {
        self.fields().3
    }

    /// Whether the target's instructions for 8-bit floats read this format. gfx942's have their own.
    pub(crate) fn is_native(self, target: Target) -> bool {
        let is_standard = !target.has(Feature::Gfx940Insts) || target.has(Feature::Gfx950Insts);
        matches!(self, SmallFloat::E4M3 | SmallFloat::E5M2)
            && target.has(Feature::Fp8Conversions)
            && is_standard
    }

    pub(crate) const fn has_infinity(self) -> bool {
        matches!(self, SmallFloat::E5M2)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    NearestAway,
    TowardZero,
    Upward,
    Downward,
}

/// A conversion to a small float.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Narrowing {
    pub format: SmallFloat,
    pub rounding: Rounding,
    /// Whether what is out of range becomes the largest number, and not an infinity or a NaN.
    pub saturates: bool,
}
