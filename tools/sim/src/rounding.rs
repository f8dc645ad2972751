//! The four rounding modes, and stochastic rounding.
//!
//! Rounding twice in one direction is the same as rounding once, so a directed operation gives an
//! `f64` that is rounded that way, and [`Rounding::encode`] finishes the job.

use std::cmp::Ordering;

use crate::float::{Format, frexp, power_of_two};

/// In the order of the MODE register's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rounding {
    NearestEven,
    Up,
    Down,
    TowardZero,
}

impl Rounding {
    /// Whether a magnitude that is inexact grows.
    fn is_away_from_zero(self, value: f64) -> bool {
        self == if value.is_sign_negative() {
            Rounding::Down
        } else {
            Rounding::Up
        }
    }

    #[inline]
    pub fn encode(self, format: Format, value: f64) -> u64 {
        let nearest = format.encode(value);
        if self == Rounding::NearestEven {
            return nearest;
        }
        match format.decode(nearest).abs().partial_cmp(&value.abs()) {
            Some(Ordering::Greater) if !self.is_away_from_zero(value) => nearest - 1,
            Some(Ordering::Less) if self.is_away_from_zero(value) => nearest + 1,
            _ => nearest,
        }
    }

    pub fn round(self, format: Format, value: f64) -> f64 {
        format.decode(self.encode(format, value))
    }

    #[inline]
    pub fn add(self, a: f64, b: f64) -> f64 {
        match self {
            Rounding::NearestEven => a + b,
            _ => self.directed_fma(a, 1.0, b),
        }
    }

    #[inline]
    pub fn sub(self, a: f64, b: f64) -> f64 {
        match self {
            Rounding::NearestEven => a - b,
            _ => self.directed_fma(b, -1.0, a),
        }
    }

    #[inline]
    pub fn mul(self, a: f64, b: f64) -> f64 {
        match self {
            Rounding::NearestEven => a * b,
            _ => self.redirect(a * b, [a, b, 0.0]),
        }
    }

    /// `a * b + c`, exact enough that rounding it to the format is correct.
    #[inline]
    pub fn fma(self, format: Format, a: f64, b: f64, c: f64) -> f64 {
        match self {
            Rounding::NearestEven => format.fma(a, b, c),
            _ => self.directed_fma(a, b, c),
        }
    }

    /// `value * 2^exponent`, rounded once.
    pub fn ldexp(self, value: f64, exponent: i64) -> f64 {
        let (fraction, own) = frexp(value);
        let total = (i64::from(own) + exponent).clamp(-2000, 2000) as i32;
        self.mul(
            fraction * power_of_two(total / 2),
            power_of_two(total - total / 2),
        )
    }

    fn directed_fma(self, a: f64, b: f64, c: f64) -> f64 {
        let nearest = match a.mul_add(b, c) {
            // Terms that cancel give -0 in this mode alone.
            0.0 if self == Rounding::Down => -(-a).mul_add(b, -c),
            nearest => nearest,
        };
        self.redirect(nearest, [a, b, c])
    }

    /// From the `f64` that is nearest to `a * b + c`, the one in this direction.
    fn redirect(self, nearest: f64, [a, b, c]: [f64; 3]) -> f64 {
        if ![a, b, c].iter().all(|term| term.is_finite()) {
            return nearest;
        }
        let exact_side = if nearest.is_infinite() {
            0f64.total_cmp(&nearest)
        } else {
            sign_of_sum([[a, b], [c, 1.0], [nearest, -1.0]])
        };
        let rises = self.is_away_from_zero(nearest) == nearest.is_sign_positive();
        match exact_side {
            Ordering::Greater if rises => nearest.next_up(),
            Ordering::Less if !rises => nearest.next_down(),
            _ => nearest,
        }
    }
}

/// The exact sign of a sum of products of finite numbers, from an accumulator as wide as their
/// whole range.
fn sign_of_sum(products: [[f64; 2]; 3]) -> Ordering {
    const LOWEST_EXPONENT: i32 = 2 * -1073;
    const LIMBS: usize = 136;
    let mut limbs = [0i128; LIMBS];
    for factors in products {
        let [(a, a_exponent), (b, b_exponent)] = factors.map(frexp);
        let product = (a * power_of_two(53)) as i128 * (b * power_of_two(53)) as i128;
        let place = (a_exponent + b_exponent - LOWEST_EXPONENT) as usize;
        limbs[place / 32] += (product & 0xffff_ffff) << (place % 32);
        limbs[place / 32 + 1] += (product >> 32) << (place % 32);
    }
    let (mut carry, mut has_rest) = (0, false);
    for limb in limbs {
        has_rest |= (limb + carry) & 0xffff_ffff != 0;
        carry = (limb + carry) >> 32;
    }
    carry.cmp(&0).then(has_rest.cmp(&false))
}

/// Adds `random`, as a fraction of the format's last place, to the magnitude, and drops what lies
/// below that place.
pub(crate) fn stochastic(format: Format, value: f64, random: u32) -> f64 {
    if !value.is_finite() {
        return value;
    }
    let exponent = frexp(value.abs().max(format.min_normal())).1;
    let last_place = power_of_two(exponent - format.precision());
    let places = value.abs() / last_place + f64::from(random) * power_of_two(-32);
    (places.floor() * last_place).copysign(value)
}

#[cfg(test)]
mod tests {
    use super::Rounding::*;
    use super::*;
    use crate::junk::Junk;

    #[test]
    fn directed_results_bracket_exact_integers() {
        let mut junk = Junk::new(3);
        for format in [Format::F32, Format::F64] {
            for _ in 0..5_000 {
                let mut draw = || junk.next() as i64 >> (64 - format.precision());
                let (a, b, c) = (draw(), draw(), draw());
                let exact = i128::from(a) * i128::from(b) + i128::from(c);
                let [down, up, inward] = [Down, Up, TowardZero].map(|mode| {
                    mode.encode(format, mode.fma(format, a as f64, b as f64, c as f64))
                });
                let [low, high] = [down, up].map(|bits| format.decode(bits) as i128);
                assert!(low <= exact && exact <= high, "{a} * {b} + {c}");
                assert_eq!(down.abs_diff(up), u64::from(low != exact));
                assert_eq!(inward, down.min(up));
            }
        }
    }

    #[test]
    fn directed_results_at_the_ends_of_the_range() {
        let (least, most) = (f64::from_bits(1), f64::MAX);
        for (found, expected) in [
            (Up.mul(least, least), least),
            (Down.mul(least, least), 0.0),
            (Up.mul(least, -least), -0.0),
            (Down.fma(Format::F64, least, least, 0.0), 0.0),
            (Down.fma(Format::F64, least, -least, 0.0), -least),
            (TowardZero.mul(most, -most), -most),
            (Up.add(most, least), f64::INFINITY),
            (Down.sub(most, least), most.next_down()),
            (Down.sub(1.0, 1.0), -0.0),
            (Down.add(0.0, 0.0), 0.0),
            (Up.sub(1.0, 1.0), 0.0),
            (Down.add(f64::INFINITY, 1.0), f64::INFINITY),
            (
                Up.round(Format::F32, Up.ldexp(1.0, -9999)),
                f32::from_bits(1).into(),
            ),
            (Down.round(Format::F16, Down.ldexp(1.0, 9999)), 65504.0),
        ] {
            assert_eq!(
                found.to_bits(),
                f64::to_bits(expected),
                "{found:e}, not {expected:e}"
            );
        }
    }

    #[test]
    fn stochastic_rounding_goes_up_as_often_as_the_remainder_says() {
        for (value, below, above) in [(2.25, 2.0, 3.0), (-0.125, -0.0, -0.5)] {
            assert_eq!(stochastic(Format::E2M1, value, (3 << 30) - 1), below);
            assert_eq!(stochastic(Format::E2M1, value, 3 << 30), above);
        }
    }
}
