//! Bessel functions of orders 0 and 1. Near a zero other than 0, `j` and `y` are accurate only in
//! absolute terms.

use std::f64::consts::FRAC_2_PI;

use crate::code::{Number, Table};
use crate::coefficients::{
    FAR_I0, FAR_I1, HANKEL_P0, HANKEL_P1, HANKEL_Q0, HANKEL_Q1, I0, I1, J0, J1, Y0, Y1,
};
use crate::exponential::Exponential;
use crate::logarithm::log;
use crate::power::rsqrt;
use crate::trigonometric::sincos;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    Zero,
    One,
}

impl Order {
    fn pick<T>(self, zero: T, one: T) -> T {
        if self == Order::Zero { zero } else { one }
    }

    /// The first kinds are even or odd as their order is.
    fn reflected<'c>(self, of_size: Number<'c>, x: Number<'c>) -> Number<'c> {
        if self == Order::Zero {
            of_size
        } else {
            of_size.flip_sign(x.sign_word())
        }
    }

    /// `x^order P(t)`
    fn series<'c>(self, x: Number<'c>, t: Number<'c>, tables: [&Table; 2]) -> Number<'c> {
        let sum = t.polynomial(tables[self as usize]);
        if self == Order::Zero { sum } else { x * sum }
    }
}

/// Where the polynomials around zero give way to the asymptotic forms.
const SPLIT: f64 = 8.0;

fn near_variable(x: Number) -> Number {
    x.fma(x * (1.0 / 32.0), -1.0)
}

/// The first and the second kind, beyond [`SPLIT`].
fn hankel(x: Number, order: Order) -> [Number; 2] {
    let (scale, [sine, cosine]) = (rsqrt(x), sincos(x));
    let inverse = scale * scale;
    let w = inverse * inverse * (SPLIT * SPLIT);
    let p = w.polynomial(order.pick(&HANKEL_P0, &HANKEL_P1));
    let q = w.polynomial(order.pick(&HANKEL_Q0, &HANKEL_Q1)) * inverse;
    let (sum, difference) = (sine + cosine, sine - cosine);
    let (real, imaginary) = order.pick((sum, difference), (difference, -sum));
    [p.fma(real, -(q * imaginary)), p.fma(imaginary, q * real)]
        .map(|kind| (kind * scale).unless(x.is_infinite(), 0.0))
}

pub(crate) fn first_kind(x: Number, order: Order) -> Number {
    let size = x.abs();
    let near = || [order.series(size, near_variable(size), [&J0, &J1])];
    order.reflected(
        size.gt(SPLIT).branch(|| [hankel(size, order)[0]], near)[0],
        x,
    )
}

pub(crate) fn second_kind(x: Number, order: Order) -> Number {
    let near = || {
        let t = near_variable(x);
        let regular = (log(x) * FRAC_2_PI).fma(
            order.series(x, t, [&J0, &J1]),
            order.series(x, t, [&Y0, &Y1]),
        );
        let whole = if order == Order::Zero {
            regular
        } else {
            regular - x.like(FRAC_2_PI) / x
        };
        [whole
            .unless(x.equals(0.0), f64::NEG_INFINITY)
            .unless(x.lt(0.0), f64::NAN)]
    };
    x.gt(SPLIT).branch(|| [hankel(x, order)[1]], near)[0]
}

pub(crate) fn modified_first_kind(x: Number, order: Order) -> Number {
    let size = x.abs();
    let far = || {
        // The result is infinite well before this, and the factor must not vanish.
        let size = size.unless(size.gt(1000.0), 1000.0);
        let t = size.reciprocal().fma(2.0 * SPLIT, -1.0);
        [Exponential::of(size).times(t.polynomial(order.pick(&FAR_I0, &FAR_I1)) * rsqrt(size))]
    };
    order.reflected(
        size.gt(SPLIT)
            .branch(far, || [order.series(size, x * x, [&I0, &I1])])[0],
        x,
    )
}
