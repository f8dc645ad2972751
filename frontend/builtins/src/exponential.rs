//! Exponentials. In `f32` the plain ones are the IR's own, which correct the hardware's
//! approximation.

use std::f64::consts::LOG2_E;

use rgcn_ir::Op;

use crate::code::Number;
use crate::coefficients::{EXP, LN_2, LN_10};
use crate::pair::Pair;

/// `2^exponent * (1 + excess)`, which may be far outside the range of a float.
#[derive(Clone, Copy)]
pub(crate) struct Exponential<'c> {
    pub exponent: Number<'c>,
    pub excess: Number<'c>,
}

impl<'c> Exponential<'c> {
    pub fn of(x: Number<'c>) -> Exponential<'c> {
        Exponential::reduce(x, None)
    }

    pub fn of_pair(x: Pair<'c>) -> Exponential<'c> {
        Exponential::reduce(x.high, Some(x.low))
    }

    fn reduce(x: Number<'c>, low: Option<Number<'c>>) -> Exponential<'c> {
        // Beyond this, every use of the result overflows or vanishes.
        let limit = x.by_precision(200.0, 1500.0);
        let is_huge = x.abs().gt(limit);
        let x = x.unless(is_huge, x.like(limit).copysign(x));
        let doublings = (x * LOG2_E).round_even();
        let [first, second] = x.terms(&LN_2);
        let rest = (-doublings).fma(first, x);
        let rest = match low {
            Some(low) => rest + (-doublings).fma(second, low.unless(is_huge, 0.0)),
            None => (-doublings).fma(second, rest),
        };
        Exponential {
            exponent: doublings.to_int(),
            excess: (rest * rest).fma(rest.polynomial(&EXP), rest),
        }
    }

    pub fn value(self) -> Number<'c> {
        (self.excess + 1.0).ldexp(self.exponent)
    }

    pub fn halved(self) -> Exponential<'c> {
        Exponential {
            exponent: self.exponent - 1,
            ..self
        }
    }

    /// The product with a moderate factor, which overflows or underflows only if the result does.
    pub fn times(self, factor: Number<'c>) -> Number<'c> {
        factor.fma(self.excess, factor).ldexp(self.exponent)
    }
}

pub(crate) fn exp(x: Number) -> Number {
    if x.is_double() {
        Exponential::of(x).value()
    } else {
        x.unary(Op::Exp)
    }
}

pub(crate) fn exp2(x: Number) -> Number {
    if x.is_double() {
        Exponential::of_pair(Pair::constant(x, &LN_2).times(x)).value()
    } else {
        x.unary(Op::Exp2)
    }
}

pub(crate) fn exp10(x: Number) -> Number {
    if x.is_double() {
        Exponential::of_pair(Pair::constant(x, &LN_10).times(x)).value()
    } else {
        x.unary(Op::Exp10)
    }
}

pub(crate) fn expm1(x: Number) -> Number {
    let Exponential { exponent, excess } = Exponential::of(x);
    // Half of the power is finite whenever the result is.
    let half = x.like(0.5).ldexp(exponent);
    let result = (half.fma(excess, half - 0.5) * 2.0).unless(half.is_infinite(), half);
    result.unless(exponent.equals(0), excess).copysign(x)
}
