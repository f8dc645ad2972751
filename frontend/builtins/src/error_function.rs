//! The error function, its scaled forms and its inverses.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, PI, SQRT_2};

use rgcn_ir::Op;

use crate::code::Number;
use crate::coefficients::{ERF, ERFC, ERFCX, ERFINV, LOG2_ERFC};
use crate::exponential::Exponential;
use crate::logarithm::log;
use crate::pair::Pair;

/// From here on `erfc` is zero.
const LAST: f64 = 28.0;

/// `erfc(x) exp(x^2)`, from 0 to [`LAST`].
fn scaled_tail(x: Number) -> Number {
    (x + 3.0).reciprocal().fma(-6.0, 1.0).polynomial(&ERFC) / x.fma(2.0, 1.0)
}

/// `|x|`, or `limit` if that is less. A NaN stays.
fn size_up_to(x: Number, limit: f64) -> Number {
    x.abs().unless(x.abs().gt(limit), limit)
}

/// `erfc(|x|)`.
fn upper_tail(x: Number) -> Number {
    let size = size_up_to(x, LAST);
    Exponential::of_pair(Pair::product(size, -size)).times(scaled_tail(size))
}

pub(crate) fn erf(x: Number) -> Number {
    let size = x.abs();
    let central = || [size.fma((x * x).polynomial(&ERF), size)];
    let outer = || {
        let tail = match x.is_double() {
            true => upper_tail(x),
            false => (size - 1.0)
                .binary(Op::FMin, 3.0)
                .polynomial(&LOG2_ERFC)
                .unary(Op::HwExp2),
        };
        [x.like(1.0) - tail]
    };
    size.gt(1.0).branch(outer, central)[0].copysign(x)
}

pub(crate) fn erfc(x: Number) -> Number {
    let tail = upper_tail(x);
    tail.unless(x.lt(0.0), x.like(2.0) - tail)
        .unless(x.equals(0.0), 1.0)
}

pub(crate) fn erfcx(x: Number) -> Number {
    let size = size_up_to(x, LAST);
    let (tail, growth) = (
        scaled_tail(size),
        Exponential::of_pair(Pair::product(size, size)).value(),
    );
    let inverse = x.binary(Op::FMin, 1e15).reciprocal();
    let far = (inverse * inverse).polynomial(&ERFCX) / x;
    tail.unless(x.lt(0.0), growth.fma(2.0, -tail))
        .unless(x.gt(LAST), far)
        .unless(x.equals(0.0), 1.0)
}

/// The normal distribution's cumulative function.
pub(crate) fn ncdf(x: Number) -> Number {
    let size = size_up_to(x, LAST * SQRT_2);
    let density = Exponential::of_pair(Pair::product(size, size * -0.5)).halved();
    let tail = density.times(scaled_tail(size * FRAC_1_SQRT_2));
    tail.unless(x.gt(0.0), x.like(1.0) - tail)
        .unless(x.equals(0.0), 0.5)
}

/// The `x` whose `erf` is `y`. `rest` is `1 - |y|`, which the caller knows more exactly where it is
/// small.
fn inverse<'c>(y: Number<'c>, rest: Number<'c>) -> Number<'c> {
    let outer = || {
        // Newton's method on the logarithm of `erfc`, from a guess that is within two per cent.
        let depth = -log(rest);
        let mut x = log(depth * PI).fma(-0.5, depth).sqrt();
        for _ in 0..y.by_precision(2, 3) {
            let tail = scaled_tail(x);
            x = ((-x).fma(x, depth) + log(tail)).fma(tail * (1.0 / FRAC_2_SQRT_PI), x);
        }
        [x.unless(rest.equals(0.0), f64::INFINITY).copysign(y)]
    };
    rest.lt(0.25)
        .branch(outer, || [y * (y * y).polynomial(&ERFINV)])[0]
}

pub(crate) fn erfinv(y: Number) -> Number {
    inverse(y, y.like(1.0) - y.abs())
}

pub(crate) fn erfcinv(q: Number) -> Number {
    inverse(q.like(1.0) - q, q.unless(q.gt(1.0), q.like(2.0) - q))
}

/// Adding zero makes a zero positive.
pub(crate) fn ncdfinv(p: Number) -> Number {
    erfcinv(p * 2.0).fma(-SQRT_2, 0.0)
}
