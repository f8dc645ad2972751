//! Float formats, and arithmetic on them.
//!
//! Every format widens exactly to `f64`, signalling NaNs included. Operations work on that and
//! round once.

use std::sync::OnceLock;

use crate::rounding::Rounding;
use crate::shadow::low_bits;

/// How a format spends its largest exponent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Specials {
    Ieee,
    /// No infinity; all ones is the NaN.
    OneNan,
    /// No infinity and no negative zero, whose encoding is the NaN.
    NanForNegativeZero,
    /// Only numbers.
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Format {
    exponent_bits: u8,
    fraction_bits: u8,
    bias: i16,
    specials: Specials,
}

const QUIET: u64 = 1 << 51;

/// 2 to the power of a number from -1022 to 1023.
pub(crate) const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

impl Format {
    pub const F64: Format = Format::new(11, 52, 1023, Specials::Ieee);
    pub const F32: Format = Format::new(8, 23, 127, Specials::Ieee);
    pub const F16: Format = Format::new(5, 10, 15, Specials::Ieee);
    pub const BF16: Format = Format::new(8, 7, 127, Specials::Ieee);
    pub const E4M3: Format = Format::new(4, 3, 7, Specials::OneNan);
    pub const E5M2: Format = Format::new(5, 2, 15, Specials::Ieee);
    pub const E4M3_FNUZ: Format = Format::new(4, 3, 8, Specials::NanForNegativeZero);
    pub const E5M2_FNUZ: Format = Format::new(5, 2, 16, Specials::NanForNegativeZero);
    pub const E2M3: Format = Format::new(2, 3, 1, Specials::None);
    pub const E3M2: Format = Format::new(3, 2, 3, Specials::None);
    pub const E2M1: Format = Format::new(2, 1, 1, Specials::None);

    const fn new(exponent_bits: u8, fraction_bits: u8, bias: i16, specials: Specials) -> Format {
        Format {
            exponent_bits,
            fraction_bits,
            bias,
            specials,
        }
    }

    pub const fn bits(self) -> u32 {
        (1 + self.exponent_bits + self.fraction_bits) as u32
    }

    pub const fn precision(self) -> i32 {
        self.fraction_bits as i32 + 1
    }

    pub const fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    const fn exponent_mask(self) -> u64 {
        low_bits(self.exponent_bits as u32) << self.fraction_bits
    }

    pub const fn min_normal(self) -> f64 {
        power_of_two(1 - self.bias as i32)
    }

    /// The exponent field that a value of this format has.
    pub fn biased_exponent(self, value: f64) -> i32 {
        ((self.encode(value) & self.exponent_mask()) >> self.fraction_bits) as i32
    }

    /// Replaces a denormal by a zero of the same sign.
    #[inline]
    pub fn flush(self, bits: u64) -> u64 {
        if bits & self.exponent_mask() == 0 {
            bits & self.sign()
        } else {
            bits
        }
    }

    #[inline]
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Format::F64 => f64::from_bits(bits),
            Format::F32 if !f32::from_bits(bits as u32).is_nan() => {
                f32::from_bits(bits as u32).into()
            }
            _ => self.decode_narrow(bits),
        }
    }

    fn decode_narrow(self, bits: u64) -> f64 {
        let (negative, magnitude) = (bits & self.sign() != 0, bits & (self.sign() - 1));
        let sign = u64::from(negative) << 63;
        let fraction = magnitude & low_bits(self.fraction_bits.into());
        let wide_fraction = fraction << (52 - self.fraction_bits);
        let exponent = (magnitude >> self.fraction_bits) as i32;
        match self.specials {
            Specials::Ieee if magnitude >= self.exponent_mask() => {
                f64::from_bits(sign | 0x7ff << 52 | wide_fraction)
            }
            Specials::OneNan if magnitude == self.sign() - 1 => {
                f64::from_bits(sign | f64::NAN.to_bits())
            }
            Specials::NanForNegativeZero if negative && magnitude == 0 => f64::NAN,
            _ if exponent == 0 => {
                let unit = power_of_two(2 - i32::from(self.bias) - self.precision());
                f64::from_bits(sign | (fraction as i64 as f64 * unit).to_bits())
            }
            _ => f64::from_bits(
                sign | power_of_two(exponent - i32::from(self.bias)).to_bits() | wide_fraction,
            ),
        }
    }

    /// For a format of four or eight bits, the value in the low bits of each byte.
    pub fn values(self) -> Option<&'static [f32; 256]> {
        use Format as F;
        const FORMATS: [Format; 5] = [F::E4M3, F::E5M2, F::E4M3_FNUZ, F::E5M2_FNUZ, F::E2M1];
        static TABLES: [OnceLock<[f32; 256]>; 5] = [const { OnceLock::new() }; 5];
        let table = &TABLES[FORMATS.iter().position(|&format| format == self)?];
        Some(table.get_or_init(|| std::array::from_fn(|bits| self.decode(bits as u64) as f32)))
    }

    /// Rounds to nearest even. A NaN keeps the top of its payload.
    #[inline]
    pub fn encode(self, value: f64) -> u64 {
        match self {
            Format::F64 => value.to_bits(),
            Format::F32 if !value.is_nan() => (value as f32).to_bits().into(),
            _ => self.encode_narrow(value),
        }
    }

    /// The bits of the largest magnitude, and those of what lies beyond it with this sign.
    fn limits(self, sign: u64) -> (u64, u64) {
        match self.specials {
            Specials::Ieee => (self.exponent_mask() - 1, sign | self.exponent_mask()),
            Specials::OneNan => (self.sign() - 2, sign | (self.sign() - 1)),
            Specials::NanForNegativeZero => (self.sign() - 1, self.sign()),
            Specials::None => (self.sign() - 1, sign | (self.sign() - 1)),
        }
    }

    fn encode_narrow(self, value: f64) -> u64 {
        let sign = if value.is_sign_negative() {
            self.sign()
        } else {
            0
        };
        let (largest, overflow) = self.limits(sign);
        if value.is_nan() && self.specials == Specials::Ieee {
            let payload = (value.to_bits() & low_bits(52)) >> (52 - self.fraction_bits);
            return overflow
                | if payload == 0 {
                    QUIET >> (52 - self.fraction_bits)
                } else {
                    payload
                };
        }
        if !value.is_finite() {
            return overflow;
        }
        let lowest = 1 - i32::from(self.bias);
        let exponent = (((value.to_bits() >> 52) & 0x7ff) as i32 - 1023).max(lowest);
        // Adding 2^52 leaves the nearest integer in the low bits.
        let scaled =
            value.abs() * power_of_two(i32::from(self.fraction_bits) - exponent) + power_of_two(52);
        let magnitude = (((exponent - lowest) as u64) << self.fraction_bits)
            + (scaled.to_bits() & low_bits(52));
        match magnitude {
            0 if self.specials == Specials::NanForNegativeZero => 0,
            _ if magnitude > largest => overflow,
            _ => sign | magnitude,
        }
    }

    /// The largest finite value.
    pub fn largest(self) -> f64 {
        self.decode(self.limits(0).0)
    }

    /// What FP16_OVFL makes of a result. Only the 8-bit formats lose a true infinity.
    pub fn saturate(self, value: f64) -> f64 {
        match self.bits() {
            8 => value.clamp(-self.largest(), self.largest()),
            16 if value.is_finite() => value.clamp(-self.largest(), self.largest()),
            _ => value,
        }
    }

    pub fn round(self, value: f64) -> f64 {
        self.decode(self.encode(value))
    }

    /// `a * b + c`, exact enough that rounding it to this format is correct.
    #[inline]
    pub fn fma(self, a: f64, b: f64, c: f64) -> f64 {
        if self == Format::F64 {
            a.mul_add(b, c)
        } else {
            add_to_odd(a * b, c)
        }
    }
}

/// The f32 for the f16 in the low bits, in steps that the host can take on many lanes at once.
#[inline(always)]
pub(crate) fn half_to_single(bits: u32) -> u32 {
    let magnitude = bits & 0x7fff;
    let denormal = (magnitude as i32 as f32 * power_of_two(-24) as f32).to_bits();
    let bias = if magnitude >= 0x7c00 { 224 } else { 112 };
    let normal = (magnitude << 13) + (bias << 23);
    (bits & 0x8000) << 16 | if magnitude < 0x400 { denormal } else { normal }
}

/// The nearest f16 to an f32 that is not a NaN, in the same manner.
#[inline(always)]
pub(crate) fn single_to_half(bits: u32) -> u32 {
    let magnitude = (bits & 0x7fff_ffff).min(0x4780_0000);
    // The last place of one half is that of a denormal f16.
    let denormal = (f32::from_bits(magnitude) + 0.5).to_bits() & 0x7ff;
    let normal = (magnitude + 0xfff + (magnitude >> 13 & 1)).wrapping_sub(112 << 23) >> 13;
    bits >> 16 & 0x8000
        | if magnitude < 113 << 23 {
            denormal
        } else {
            normal
        }
}

/// A sum whose last bit is set if it is inexact, so that a second rounding to fewer bits is
/// correct.
#[inline]
pub(crate) fn add_to_odd(a: f64, b: f64) -> f64 {
    let sum = a + b;
    let b_part = sum - a;
    let error = (a - (sum - b_part)) + (b - b_part);
    if error == 0.0 || !sum.is_finite() || sum.to_bits() & 1 != 0 {
        sum
    } else {
        step_toward(sum, error)
    }
}

/// The neighbour of `value` on the side that the sign of `direction` gives.
pub(crate) fn step_toward(value: f64, direction: f64) -> f64 {
    if direction > 0.0 {
        value.next_up()
    } else {
        value.next_down()
    }
}

pub(crate) fn is_signalling(value: f64) -> bool {
    value.is_nan() && value.to_bits() & QUIET == 0
}

pub(crate) fn quieted(value: f64) -> f64 {
    if value.is_nan() {
        f64::from_bits(value.to_bits() | QUIET)
    } else {
        value
    }
}

/// The fraction, from 0.5 up to 1, and the exponent. Zeros, infinities and NaNs have exponent 0.
pub(crate) fn frexp(value: f64) -> (f64, i32) {
    if value == 0.0 || !value.is_finite() {
        return (value, 0);
    }
    let shift = if value.is_subnormal() { 64 } else { 0 };
    let bits = (value * power_of_two(shift)).to_bits();
    (
        f64::from_bits(bits & !(0x7ff << 52) | 1022 << 52),
        ((bits >> 52) & 0x7ff) as i32 - 1022 - shift,
    )
}

/// `value * 2^exponent`, rounded once.
pub(crate) fn ldexp(value: f64, exponent: i64) -> f64 {
    Rounding::NearestEven.ldexp(value, exponent)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrow_formats_round_trip_every_encoding() {
        use Format as F;
        for format in [
            F::F16,
            F::BF16,
            F::E4M3,
            F::E5M2,
            F::E4M3_FNUZ,
            F::E5M2_FNUZ,
            F::E2M3,
            F::E3M2,
            F::E2M1,
        ] {
            for bits in 0..1 << format.bits() {
                assert_eq!(format.encode(format.decode(bits)), bits, "{format:?}");
            }
        }
    }

    #[test]
    fn largest_values_are_the_published_ones() {
        assert_eq!(Format::F16.decode(0x7bff), 65504.0);
        assert_eq!(Format::E4M3.decode(0x7e), 448.0);
        assert_eq!(Format::E4M3_FNUZ.decode(0x7f), 240.0);
        assert_eq!(Format::E5M2_FNUZ.decode(0x7f), 57344.0);
        assert_eq!(
            [
                Format::E2M3.decode(31),
                Format::E3M2.decode(31),
                Format::E2M1.decode(7)
            ],
            [7.5, 28.0, 6.0]
        );
    }

    #[test]
    fn narrow_rounding_agrees_with_the_host_on_f32() {
        let mut junk = crate::junk::Junk::new(1);
        for _ in 0..100_000 {
            let exponent = (junk.next() % 300) as i64 - 160;
            let value = ldexp((junk.next() as i64 >> 37) as f64, exponent - 26);
            assert_eq!(
                Format::F32.encode_narrow(value),
                u64::from((value as f32).to_bits()),
                "{value:e}"
            );
        }
    }

    #[test]
    fn the_conversions_for_rows_agree_with_the_general_ones() {
        for half in 0..=0xffff {
            let single = half_to_single(half);
            assert_eq!(
                Format::F32.encode(Format::F16.decode(half.into())),
                single.into()
            );
            for offset in [
                0,
                1,
                0xfff,
                0x1000,
                0x1001,
                0x40_0000,
                0x80_0000,
                0x1000_0000,
            ] {
                let bits = single.wrapping_add(offset);
                let value = Format::F32.decode(bits.into());
                if !value.is_nan() {
                    assert_eq!(
                        Format::F16.encode(value),
                        single_to_half(bits).into(),
                        "{bits:#x}"
                    );
                }
            }
        }
    }

    #[test]
    fn fma_rounds_once() {
        let (a, b, c) = (
            f32::from_bits(0x3f80_0001),
            f32::from_bits(0x337f_fffe),
            f32::from_bits(0x3f80_0001),
        );
        assert_ne!(
            (f64::from(a) * f64::from(b) + f64::from(c)) as f32,
            a.mul_add(b, c)
        );
        assert_eq!(
            Format::F32.fma(a.into(), b.into(), c.into()) as f32,
            a.mul_add(b, c)
        );
    }
}
