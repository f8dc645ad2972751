//! The gamma function.

use std::f64::consts::PI;

use rgcn_ir::Op;

use crate::code::{Number, repeat};
use crate::coefficients::{HALF_LN_2PI_OVER_E, LGAMMA_1, LGAMMA_2, STIRLING};
use crate::exponential::Exponential;
use crate::logarithm::{or_special, precise_log};
use crate::pair::Pair;
use crate::trigonometric::sinpi;

/// Gamma as `factor * exp(exponent)`, for an `x` that is neither tiny nor infinite.
struct Gamma<'c> {
    factor: Number<'c>,
    exponent: Pair<'c>,
    /// For a positive `x`, the reciprocal of `factor`.
    divisor: Pair<'c>,
}

impl<'c> Gamma<'c> {
    fn of(x: Number<'c>) -> Gamma<'c> {
        // Gamma(z) = Gamma(z + 1) / z, until Stirling's formula is good enough.
        let (size, zero) = (x.abs(), x.like(0.0));
        let [z, z_low, product, product_low] = repeat(
            [size, zero, x.like(1.0), zero],
            |[z, ..]| z.lt(8.0),
            |[z, z_low, high, low]| {
                let z = Pair {
                    high: z,
                    low: z_low,
                };
                let (next, product) = (z.plus(1.0), Pair { high, low } * z);
                [next.high, next.low, product.high, product.low]
            },
        );
        let inverse = z.binary(Op::FMin, 1e30).reciprocal();
        let leading = Pair {
            high: z,
            low: z_low,
        }
        .plus(-0.5)
            * precise_log(z, Some(z_low)).plus(-1.0);
        let exponent = leading
            + Pair::constant(x, &HALF_LN_2PI_OVER_E)
                .plus(inverse * (inverse * inverse).polynomial(&STIRLING));
        let exponent = Pair {
            high: exponent
                .high
                .unless(leading.high.is_infinite(), leading.high),
            ..exponent
        };
        // Gamma(-a) = -pi / (a sin(pi a) Gamma(a)).
        let divisor = Pair::ordered_sum(product, product_low);
        let (product, is_negative) = (divisor.high, x.lt(0.0));
        let numerator = x.like(1.0).unless(is_negative, product * -PI);
        Gamma {
            factor: numerator / product.unless(is_negative, size * sinpi(size)),
            exponent: exponent.unless(is_negative, -exponent),
            divisor,
        }
    }
}

/// Here gamma is `1 / x` to the last bit.
fn is_tiny(x: Number) -> Number {
    x.abs().lt(x.epsilon() / 4.0)
}

fn is_negative_integer(x: Number) -> Number {
    x.lt(0.0) & x.is_whole()
}

pub(crate) fn tgamma(x: Number) -> Number {
    let Gamma {
        factor, exponent, ..
    } = Gamma::of(x);
    let result = Exponential::of_pair(exponent)
        .times(factor)
        .unless(is_tiny(x), x.like(1.0) / x);
    result
        .unless(x.equals(f64::INFINITY), x)
        .unless(is_negative_integer(x), f64::NAN)
}

/// The logarithm of the size of gamma, and the sign of gamma, which is 0 at its poles.
pub(crate) fn lgamma(x: Number) -> [Number; 2] {
    let Gamma {
        factor,
        exponent,
        divisor,
    } = Gamma::of(x);
    let factor = factor.unless(is_tiny(x), x);
    let base = divisor.unless(x.lt(0.0) | is_tiny(x), factor.abs().into());
    let log = precise_log(base.high, Some(base.low));
    let result = (exponent + (-log).unless(x.lt(0.0), log))
        .rounded()
        .unless(exponent.high.is_infinite(), exponent.high);
    let mut result = result.unless(is_tiny(x), -or_special(log.rounded(), x.abs()));
    // The two logarithms cancel around the zeros.
    for (zero, table) in [(1.0, &LGAMMA_1), (2.0, &LGAMMA_2)] {
        let t = x - zero;
        result = result.unless(t.abs().lt(0.25), t.fma(t.polynomial(table), 0.0));
    }
    let is_pole = is_negative_integer(x) | x.equals(0.0);
    let sign = x
        .like(1.0)
        .copysign(factor)
        .unless(is_pole | x.either_is_nan(x), 0.0);
    [
        result.unless(is_pole | x.is_infinite(), f64::INFINITY),
        sign.to_int(),
    ]
}
