//! Correctly rounded arithmetic on the bit patterns of f16, bf16, f32 and f64.
//!
//! The narrow formats compute in `f64` and round once more. For `+ - * /` and square root that
//! second rounding is harmless, since 53 bits are more than twice 24 plus two; `fma` and integer
//! conversions round to odd first. A NaN result never depends on the host.

use crate::{Element, Type};

/// A binary interchange format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
}

/// How a conversion treats a value that lies between two representable ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    TowardZero,
}

impl Format {
    pub const F16: Format = Format {
        exponent_bits: 5,
        fraction_bits: 10,
    };
    pub const BF16: Format = Format {
        exponent_bits: 8,
        fraction_bits: 7,
    };
    pub const F32: Format = Format {
        exponent_bits: 8,
        fraction_bits: 23,
    };
    pub const F64: Format = Format {
        exponent_bits: 11,
        fraction_bits: 52,
    };

    /// The format of a type's lanes, if they are floats.
    #[inline]
    pub const fn of(ty: Type) -> Option<Format> {
        match ty.element() {
            Element::F16 => Some(Format::F16),
            Element::BF16 => Some(Format::BF16),
            Element::F32 => Some(Format::F32),
            Element::F64 => Some(Format::F64),
            _ => None,
        }
    }

    pub const fn fraction_bits(self) -> u32 {
        self.fraction_bits
    }

    pub const fn sign_bit(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    pub const fn infinity(self) -> u64 {
        ((1 << self.exponent_bits) - 1) << self.fraction_bits
    }

    pub const fn quiet_bit(self) -> u64 {
        1 << (self.fraction_bits - 1)
    }

    /// The quiet NaN with no sign and no payload.
    pub const fn nan(self) -> u64 {
        self.infinity() | self.quiet_bit()
    }

    pub const fn one(self) -> u64 {
        (self.bias() as u64) << self.fraction_bits
    }

    const fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    pub const fn magnitude(self, x: u64) -> u64 {
        x & (self.sign_bit() - 1)
    }

    pub const fn is_negative(self, x: u64) -> bool {
        x & self.sign_bit() != 0
    }

    pub const fn is_nan(self, x: u64) -> bool {
        self.magnitude(x) > self.infinity()
    }

    pub const fn is_signalling(self, x: u64) -> bool {
        self.is_nan(x) && x & self.quiet_bit() == 0
    }

    pub const fn is_infinite(self, x: u64) -> bool {
        self.magnitude(x) == self.infinity()
    }

    pub const fn is_finite(self, x: u64) -> bool {
        self.magnitude(x) < self.infinity()
    }

    pub const fn is_zero(self, x: u64) -> bool {
        self.magnitude(x) == 0
    }

    pub const fn is_denormal(self, x: u64) -> bool {
        x & self.infinity() == 0 && !self.is_zero(x)
    }

    /// Replaces a denormal by the zero of its sign.
    pub const fn flush(self, x: u64) -> u64 {
        if x & self.infinity() == 0 {
            x & self.sign_bit()
        } else {
            x
        }
    }

    /// The one bit that names the class of `x`: signalling NaN, quiet NaN, then from negative
    /// infinity through normal, denormal and zero up to positive infinity.
    pub const fn class(self, x: u64) -> u32 {
        if self.is_nan(x) {
            return if self.is_signalling(x) { 1 } else { 2 };
        }
        let rank = if self.is_zero(x) {
            0
        } else if self.is_denormal(x) {
            1
        } else if self.is_finite(x) {
            2
        } else {
            3
        };
        if self.is_negative(x) {
            1 << (5 - rank)
        } else {
            1 << (6 + rank)
        }
    }

    /// A finite `x` as `significand * 2^exponent`, without its sign.
    pub const fn decompose(self, x: u64) -> (u64, i32) {
        let field = (self.magnitude(x) >> self.fraction_bits) as i32;
        let fraction = x & ((1 << self.fraction_bits) - 1);
        let unit = -self.bias() - self.fraction_bits as i32;
        if field == 0 {
            (fraction, unit + 1)
        } else {
            (fraction | 1 << self.fraction_bits, unit + field)
        }
    }

    /// Rounds `significand * 2^exponent` to this format.
    pub fn compose(
        self,
        negative: bool,
        significand: u64,
        exponent: i32,
        rounding: Rounding,
    ) -> u64 {
        let sign = if negative { self.sign_bit() } else { 0 };
        if significand == 0 {
            return sign;
        }
        let top = i64::from(exponent) + i64::from(significand.ilog2());
        if top > i64::from(self.bias()) {
            return sign | (self.infinity() - u64::from(rounding == Rounding::TowardZero));
        }
        let least_normal = i64::from(1 - self.bias());
        let top = top.max(least_normal);
        let dropped = top - i64::from(self.fraction_bits) - i64::from(exponent);
        let kept = if dropped <= 0 {
            significand << -dropped
        } else if dropped > 64 {
            0
        } else {
            let wide = u128::from(significand) << (64 - dropped);
            let (kept, rest) = ((wide >> 64) as u64, wide as u64);
            let up = rest > 1 << 63 || (rest == 1 << 63 && kept & 1 == 1);
            kept + u64::from(up && rounding == Rounding::NearestEven)
        };
        // The leading bit, and a carry out of it, add into the exponent field.
        sign | ((((top - least_normal) as u64) << self.fraction_bits) + kept)
    }

    /// Converts `x` to the format `to`. A NaN becomes quiet and keeps the top of its payload.
    pub fn convert(self, x: u64, to: Format, rounding: Rounding) -> u64 {
        let negative = self.is_negative(x);
        if self.is_finite(x) {
            let (significand, exponent) = self.decompose(x);
            return to.compose(negative, significand, exponent, rounding);
        }
        let sign = if negative { to.sign_bit() } else { 0 };
        if self.is_infinite(x) {
            return sign | to.infinity();
        }
        sign | to.nan() | (x << (64 - self.fraction_bits)) >> (64 - to.fraction_bits)
    }

    /// The exact value of `x`.
    #[inline]
    pub fn widen(self, x: u64) -> f64 {
        match self {
            Format::F64 => f64::from_bits(x),
            Format::F32 => f64::from(f32::from_bits(x as u32)),
            _ => f64::from_bits(self.convert(x, Format::F64, Rounding::NearestEven)),
        }
    }

    /// The nearest value to `x`; any NaN becomes [`Format::nan`].
    #[inline]
    pub fn round(self, x: f64) -> u64 {
        match self {
            _ if x.is_nan() => self.nan(),
            Format::F64 => x.to_bits(),
            Format::F32 => u64::from((x as f32).to_bits()),
            _ => Format::F64.convert(x.to_bits(), self, Rounding::NearestEven),
        }
    }

    pub fn round_unsigned(self, x: u64) -> u64 {
        self.compose(false, x, 0, Rounding::NearestEven)
    }

    pub fn round_signed(self, x: i64) -> u64 {
        self.compose(x < 0, x.unsigned_abs(), 0, Rounding::NearestEven)
    }

    /// Applies `operation` to the exact value and rounds. A NaN passes through, made quiet.
    #[inline]
    pub fn unary(self, x: u64, operation: impl FnOnce(f64) -> f64) -> u64 {
        if self.is_nan(x) {
            x | self.quiet_bit()
        } else {
            self.round(operation(self.widen(x)))
        }
    }

    /// Applies `operation` to the exact values and rounds. The first NaN passes through, made
    /// quiet.
    #[inline]
    pub fn binary(self, a: u64, b: u64, operation: impl FnOnce(f64, f64) -> f64) -> u64 {
        self.first_nan(&[a, b])
            .unwrap_or_else(|| self.round(operation(self.widen(a), self.widen(b))))
    }

    #[inline]
    fn first_nan(self, operands: &[u64]) -> Option<u64> {
        operands
            .iter()
            .find(|&&x| self.is_nan(x))
            .map(|x| x | self.quiet_bit())
    }

    /// `a * b + c` with one rounding.
    pub fn fma(self, a: u64, b: u64, c: u64) -> u64 {
        if let Some(nan) = self.first_nan(&[a, b, c]) {
            return nan;
        }
        let (a, b, c) = (self.widen(a), self.widen(b), self.widen(c));
        // A product of two narrow values is exact in `f64`.
        self.round(if self == Format::F64 {
            a.mul_add(b, c)
        } else {
            add_to_odd(a * b, c)
        })
    }

    /// `x * 2^power`.
    pub fn ldexp(self, x: u64, power: i64) -> u64 {
        if !self.is_finite(x) {
            return self.unary(x, |infinity| infinity);
        }
        let (significand, exponent) = self.decompose(x);
        let power = power.clamp(-1 << 16, 1 << 16) as i32;
        self.compose(
            self.is_negative(x),
            significand,
            exponent + power,
            Rounding::NearestEven,
        )
    }

    /// Splits `x` into a fraction in [0.5, 1) and a power of two. Zeros, infinities and NaNs
    /// stay as they are, with the power 0.
    pub fn frexp(self, x: u64) -> (u64, i32) {
        if !self.is_finite(x) || self.is_zero(x) {
            return (self.unary(x, |same| same), 0);
        }
        let (significand, exponent) = self.decompose(x);
        let width = significand.ilog2() as i32 + 1;
        (
            self.compose(
                self.is_negative(x),
                significand,
                -width,
                Rounding::NearestEven,
            ),
            exponent + width,
        )
    }

    /// A key that sorts all values but NaNs, with -0 below +0.
    fn order(self, x: u64) -> i64 {
        let magnitude = self.magnitude(x) as i64;
        if self.is_negative(x) {
            -1 - magnitude
        } else {
            magnitude
        }
    }

    /// The lesser operand, or a NaN if either is one.
    pub fn minimum(self, a: u64, b: u64) -> u64 {
        self.first_nan(&[a, b])
            .unwrap_or(if self.order(a) <= self.order(b) { a } else { b })
    }

    /// The greater operand, or a NaN if either is one.
    pub fn maximum(self, a: u64, b: u64) -> u64 {
        self.first_nan(&[a, b])
            .unwrap_or(if self.order(a) >= self.order(b) { a } else { b })
    }

    /// The lesser operand that is a number.
    pub fn minimum_number(self, a: u64, b: u64) -> u64 {
        self.only_number(a, b).unwrap_or_else(|| self.minimum(a, b))
    }

    /// The greater operand that is a number.
    pub fn maximum_number(self, a: u64, b: u64) -> u64 {
        self.only_number(a, b).unwrap_or_else(|| self.maximum(a, b))
    }

    fn only_number(self, a: u64, b: u64) -> Option<u64> {
        match (self.is_nan(a), self.is_nan(b)) {
            (true, false) => Some(b),
            (false, true) => Some(a),
            _ => None,
        }
    }
}

/// `a + b` rounded to odd, which any later rounding to 51 bits or fewer cannot tell from the exact
/// sum.
fn add_to_odd(a: f64, b: f64) -> f64 {
    let sum = a + b;
    let b_part = sum - a;
    let error = (a - (sum - b_part)) + (b - b_part);
    if !sum.is_finite() || error == 0.0 || sum.to_bits() & 1 == 1 {
        sum
    } else if error > 0.0 {
        sum.next_up()
    } else {
        sum.next_down()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use half::{bf16, f16};

    fn words() -> impl Iterator<Item = u64> {
        (1..200_000u64).map(|i| {
            let x = i.wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let x = (x ^ x >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            // Clearing low bits makes ties common.
            (x ^ x >> 32) & u64::MAX << (i % 31)
        })
    }

    #[test]
    fn every_half_widens_and_rounds_back() {
        for bits in (0..=u16::MAX).filter(|&bits| !f16::from_bits(bits).is_nan()) {
            let wide = Format::F16.widen(bits.into());
            assert_eq!(wide.to_bits(), f16::from_bits(bits).to_f64().to_bits());
            assert_eq!(Format::F16.round(wide), bits.into());
        }
    }

    #[test]
    fn narrowing_agrees_with_other_implementations() {
        for word in words() {
            let single = f32::from_bits(word as u32);
            if !single.is_nan() {
                assert_eq!(
                    Format::F16.round(single.into()),
                    f16::from_f32(single).to_bits().into()
                );
                assert_eq!(
                    Format::BF16.round(single.into()),
                    bf16::from_f32(single).to_bits().into()
                );
            }
            if !Format::F64.is_nan(word) {
                let narrow = Format::F64.convert(word, Format::F32, Rounding::NearestEven);
                assert_eq!(narrow, (f64::from_bits(word) as f32).to_bits().into());
            }
            assert_eq!(
                Format::F32.round_unsigned(word),
                (word as f32).to_bits().into()
            );
            assert_eq!(
                Format::F64.round_signed(word as i64),
                (word as i64 as f64).to_bits()
            );
        }
    }

    #[test]
    fn a_double_rounds_to_half_once() {
        assert_eq!(Format::F16.round(1.0 + 0.5f64.powi(11)), 0x3c00);
        assert_eq!(
            Format::F16.round(1.0 + 0.5f64.powi(11) + 0.5f64.powi(50)),
            0x3c01
        );
        assert_eq!(Format::F16.round(65520.0), 0x7c00);
        assert_eq!(
            Format::F64.convert(1e9f64.to_bits(), Format::F16, Rounding::TowardZero),
            0x7bff
        );
    }

    #[test]
    fn fma_rounds_once() {
        // The product is a tie, which only the tiny addend breaks.
        let tie = (1.0 + 0.5f32.powi(12), 1.0 + 0.5f32.powi(12), 1e-30f32);
        let random = words().map(|w| {
            [w, w >> 32, w >> 16]
                .map(|x| f32::from_bits(x as u32))
                .into()
        });
        for (a, b, c) in random.chain([tie]) {
            let expected = a.mul_add(b, c);
            let actual =
                Format::F32.fma(a.to_bits().into(), b.to_bits().into(), c.to_bits().into());
            assert!(
                actual == expected.to_bits().into()
                    || expected.is_nan() && Format::F32.is_nan(actual)
            );
        }
    }

    #[test]
    fn ldexp_undoes_frexp() {
        for x in words()
            .map(|word| word >> (word % 16))
            .filter(|&x| Format::F64.is_finite(x) && x != 0)
        {
            let (fraction, power) = Format::F64.frexp(x);
            assert!((0.5..1.0).contains(&f64::from_bits(fraction).abs()));
            assert_eq!(Format::F64.ldexp(fraction, power.into()), x);
        }
    }
}
