//! Sine, cosine and tangent, of radians and of half turns.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

use rgcn_ir::{Op, Type};

use crate::code::Number;
use crate::coefficients::{COS, PI, SIN};
use crate::pair::Pair;

/// An angle as a number of quarter turns, which matters modulo 4, and the sine and cosine of what
/// is left.
#[derive(Clone, Copy)]
struct Reduced<'c> {
    quarters: Number<'c>,
    sine: Number<'c>,
    cosine: Number<'c>,
}

impl<'c> Reduced<'c> {
    fn new(quarters: Number<'c>, rest: Number<'c>) -> Reduced<'c> {
        let z = rest * rest;
        Reduced {
            quarters,
            sine: rest.odd_series(z, &SIN),
            cosine: z.fma(z.polynomial(&COS), 1.0),
        }
    }

    /// Of `|x|`.
    fn radians(x: Number<'c>) -> Reduced<'c> {
        let size = x.abs();
        let is_moderate = size.lt(x.by_precision(131_072.0, 1_073_741_824.0));
        let [quarters, rest] = is_moderate.branch(|| reduce_moderate(size), || reduce_huge(size));
        Reduced::new(quarters, rest)
    }

    /// Of `|x|` times pi. Every step but the last multiplication is exact.
    fn half_turns(x: Number<'c>) -> Reduced<'c> {
        let within_one = (x.abs() * 0.5).round_even().fma(-2.0, x.abs());
        let quarters = (within_one * 2.0).round_even();
        let (rest, [high, low]) = (quarters.fma(-0.5, within_one), x.terms(&PI));
        Reduced::new(quarters.to_int(), rest.fma(high, rest * low))
    }

    fn sin(self) -> Number<'c> {
        self.sine
            .unless(self.quarters.has(1), self.cosine)
            .flip_sign(self.quarters << 30)
    }

    fn cos(self) -> Number<'c> {
        self.cosine
            .unless(self.quarters.has(1), -self.sine)
            .flip_sign(self.quarters << 30)
    }

    fn tan(self) -> Number<'c> {
        let is_odd = self.quarters.has(1);
        self.sine.unless(is_odd, -self.cosine) / self.cosine.unless(is_odd, self.sine)
    }
}

/// Cody and Waite's reduction, with pi in three parts.
fn reduce_moderate(size: Number) -> [Number; 2] {
    let quarters = (size * FRAC_2_PI).round_even();
    let rest = size
        .terms::<3>(&PI)
        .into_iter()
        .fold(size, |rest, part| quarters.fma(part * -0.5, rest));
    [quarters.to_int(), rest]
}

/// Payne and Hanek's reduction, in `f64` with the hardware's table of 2/pi. Infinity gives NaN.
fn reduce_huge(size: Number) -> [Number; 2] {
    let x = size.convert(Type::F64);
    let segment = |number: i32| x.binary(Op::TrigPreop, x.to_int().like(number));
    // For the largest arguments the table is scaled up, to stay clear of the denormals.
    let scaled = if size.is_double() {
        x.unless(!x.lt(2f64.powi(945)), x * 2f64.powi(-128))
    } else {
        x
    };
    let first = Pair::product(scaled, segment(0));
    let within_a_turn = (first.high * 0.25).round_even().fma(-4.0, first.high);
    if !size.is_double() {
        // With 24 bits in the argument the sums that cancel are exact.
        let leading = Pair::sum(within_a_turn, first.low);
        let second = Pair::product(scaled, segment(1));
        let quarters = (leading.high + second.high).round_even();
        let rest = (leading.high - quarters + second.high)
            + scaled.fma(segment(2), leading.low + second.low);
        return [quarters.to_int(), (rest * FRAC_PI_2).convert(Type::F32)];
    }
    let [second, third] = [1, 2].map(|number| Pair::product(scaled, segment(number)));
    let middle = Pair::sum(first.low, second.high);
    let leading = Pair::sum(within_a_turn, middle.high);
    let quarters = leading.high.round_even();
    let start = Pair {
        high: leading.high - quarters,
        low: scaled.fma(segment(3), third.low),
    };
    let rest = [leading.low, middle.low, second.low, third.high]
        .into_iter()
        .fold(start, Pair::plus);
    [
        quarters.to_int(),
        (rest * Pair::constant(x, &PI)).rounded() * 0.5,
    ]
}

pub(crate) fn sin(x: Number) -> Number {
    let reduced = Reduced::radians(x);
    reduced
        .sine
        .unless(reduced.quarters.has(1), reduced.cosine)
        .flip_sign(reduced.quarters << 30 ^ x.sign_word())
}

pub(crate) fn cos(x: Number) -> Number {
    Reduced::radians(x).cos()
}

pub(crate) fn sincos(x: Number) -> [Number; 2] {
    let reduced = Reduced::radians(x);
    [reduced.sin().flip_sign(x.sign_word()), reduced.cos()]
}

pub(crate) fn tan(x: Number) -> Number {
    Reduced::radians(x).tan().flip_sign(x.sign_word())
}

/// Adding zero makes a zero positive.
pub(crate) fn sinpi(x: Number) -> Number {
    (Reduced::half_turns(x).sin() + 0.0).flip_sign(x.sign_word())
}

pub(crate) fn cospi(x: Number) -> Number {
    Reduced::half_turns(x).cos() + 0.0
}

pub(crate) fn sincospi(x: Number) -> [Number; 2] {
    let reduced = Reduced::half_turns(x);
    [
        (reduced.sin() + 0.0).flip_sign(x.sign_word()),
        reduced.cos() + 0.0,
    ]
}

pub(crate) fn tanpi(x: Number) -> Number {
    let reduced = Reduced::half_turns(x);
    let tangent = reduced.tan();
    // The zeros and the poles are negative in every second half turn.
    tangent
        .unless(
            reduced.sine.equals(0.0),
            tangent.abs().flip_sign(reduced.quarters << 30),
        )
        .flip_sign(x.sign_word())
}
