//! Logarithms. In `f32` the plain ones are the IR's own, which correct the hardware's
//! approximation.

use std::f64::consts::FRAC_1_SQRT_2;

use rgcn_ir::{Op, Type};

use crate::code::{Number, Table};
use crate::coefficients::{LN_2, LOG, LOG2_E, LOG10_E, TWO_THIRDS};
use crate::pair::Pair;

/// The logarithm of a positive finite `x + low`, with about ten bits to spare.
pub(crate) fn precise_log<'c>(x: Number<'c>, low: Option<Number<'c>>) -> Pair<'c> {
    let (fraction, exponent) = x.frexp();
    let exponent = exponent - fraction.lt(FRAC_1_SQRT_2).cast(Op::ZExt, Type::I32);
    let m = x.ldexp(-exponent);
    // log(m) = 2 atanh(s), and the difference is exact.
    let (below, above) = (m - 1.0, Pair::ordered_sum(m.like(1.0), m));
    let s = match low.map(|low| low.ldexp(-exponent)) {
        Some(low) => Pair::ordered_sum(below, low) / above.nudged(low),
        None => Pair::from(below) / above,
    };
    let square = s * s;
    let [two_thirds, its_rest] = x.terms(&TWO_THIRDS);
    let z = square.rounded();
    let series = Pair::ordered_sum(two_thirds, z * z.polynomial(&LOG)).nudged(its_rest);
    let log_m = Pair {
        high: s.high * 2.0,
        low: s.low * 2.0,
    }
    .plus_smaller(s * square * series);
    Pair::constant(x, &LN_2)
        .times(exponent.convert(x.ty()))
        .plus_smaller(log_m)
}

/// `result`, or the logarithm of `x` where that is not finite.
pub(crate) fn or_special<'c>(result: Number<'c>, x: Number<'c>) -> Number<'c> {
    result
        .unless(x.equals(f64::INFINITY), x)
        .unless(x.equals(0.0), f64::NEG_INFINITY)
        .unless(x.lt(0.0), f64::NAN)
}

pub(crate) fn log(x: Number) -> Number {
    if x.is_double() {
        or_special(precise_log(x, None).rounded(), x)
    } else {
        x.unary(Op::Log)
    }
}

fn scaled_log<'c>(x: Number<'c>, scale: &Table) -> Number<'c> {
    or_special(
        (precise_log(x, None) * Pair::constant(x, scale)).rounded(),
        x,
    )
}

pub(crate) fn log2(x: Number) -> Number {
    if x.is_double() {
        scaled_log(x, &LOG2_E)
    } else {
        x.unary(Op::Log2)
    }
}

pub(crate) fn log10(x: Number) -> Number {
    if x.is_double() {
        scaled_log(x, &LOG10_E)
    } else {
        x.unary(Op::Log10)
    }
}

pub(crate) fn log1p(x: Number) -> Number {
    let Pair { high, low } = Pair::sum(x, 1.0);
    or_special(precise_log(high, Some(low)).rounded(), high).unless(x.abs().lt(x.epsilon()), x)
}
