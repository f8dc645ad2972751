//! The hyperbolic functions and their inverses.

use std::f64::consts::{LN_2, LOG2_E};

use rgcn_ir::Op;

use crate::code::Number;
use crate::coefficients::{SINH, TANH};
use crate::exponential::Exponential;
use crate::logarithm::log1p;

/// Half of `exp(|x|)`, and half of `exp(-|x|)` as far as it matters beside that.
fn halves(x: Number) -> (Number, Number) {
    let rising = Exponential::of(x.abs()).halved().value();
    (rising, rising.binary(Op::FMin, 1e30).reciprocal() * 0.25)
}

pub(crate) fn sinh(x: Number) -> Number {
    let (size, (rising, falling)) = (x.abs(), halves(x));
    (rising - falling)
        .unless(size.lt(1.0), size.odd_series(x * x, &SINH))
        .copysign(x)
}

pub(crate) fn cosh(x: Number) -> Number {
    let (rising, falling) = halves(x);
    rising + falling
}

pub(crate) fn tanh(x: Number) -> Number {
    let size = x.abs();
    // The error of the plain product grows with the argument, but more slowly than its weight
    // falls.
    let growth = match x.is_double() {
        true => Exponential::of(size.unless(size.gt(20.0), 20.0) * 2.0).value(),
        false => (size * (2.0 * LOG2_E)).unary(Op::HwExp2),
    };
    (growth + 1.0)
        .reciprocal()
        .fma(-2.0, 1.0)
        .unless(size.lt(0.625), size.odd_series(x * x, &TANH))
        .copysign(x)
}

/// `log(1 + excess)`, or `log(2 size)` where the square of `size` swamps 1 and might overflow.
fn log_of_sum<'c>(size: Number<'c>, excess: Number<'c>) -> Number<'c> {
    let is_huge = size.gt(1.0 / size.epsilon());
    log1p(excess.unless(is_huge, size)) + size.like(0.0).unless(is_huge, LN_2)
}

pub(crate) fn asinh(x: Number) -> Number {
    let size = x.abs();
    log_of_sum(
        size,
        size.fma(size / (size.fma(size, 1.0).sqrt() + 1.0), size),
    )
    .copysign(x)
}

pub(crate) fn acosh(x: Number) -> Number {
    let above = x - 1.0;
    log_of_sum(x, above + above.fma(above, above * 2.0).sqrt()).unless(x.lt(1.0), f64::NAN)
}

pub(crate) fn atanh(x: Number) -> Number {
    let size = x.abs();
    (log1p(size * 2.0 / (x.like(1.0) - size)) * 0.5)
        .unless(size.gt(1.0), f64::NAN)
        .copysign(x)
}
