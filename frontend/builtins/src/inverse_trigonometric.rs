//! Arcsine, arccosine and arctangent, in radians and in half turns.

use std::f64::consts::FRAC_1_PI;

use crate::code::Number;
use crate::coefficients::{ASIN, ATAN, PI};

/// The unit of the result.
#[derive(Clone, Copy)]
pub(crate) enum Angle {
    Radians,
    HalfTurns,
}

impl Angle {
    fn convert(self, radians: Number) -> Number {
        match self {
            Angle::Radians => radians,
            Angle::HalfTurns => radians * FRAC_1_PI,
        }
    }

    /// So many half turns, less an angle that is in this unit already.
    fn complement(self, half_turns: f64, angle: Number) -> Number {
        let [high, low] = angle.terms(&PI);
        match self {
            Angle::Radians => (high * half_turns - angle) + low * half_turns,
            Angle::HalfTurns => angle.like(half_turns) - angle,
        }
    }
}

/// Whether `|x|` is above 1/2, and then half of its arccosine, or otherwise its arcsine.
fn arcsine_kernel(x: Number, unit: Angle) -> (Number, Number) {
    let size = x.abs();
    let is_large = size.gt(0.5);
    let z = (size * size).unless(is_large, size.fma(-0.5, 0.5));
    (
        is_large,
        unit.convert(size.unless(is_large, z.sqrt()).odd_series(z, &ASIN)),
    )
}

pub(crate) fn asin(x: Number, unit: Angle) -> Number {
    let (is_large, angle) = arcsine_kernel(x, unit);
    angle
        .unless(is_large, unit.complement(0.5, angle * 2.0))
        .copysign(x)
}

pub(crate) fn acos(x: Number, unit: Angle) -> Number {
    let (is_large, angle) = arcsine_kernel(x, unit);
    let outer = (angle * 2.0).unless(x.lt(0.0), unit.complement(1.0, angle * 2.0));
    unit.complement(0.5, angle.copysign(x))
        .unless(is_large, outer)
}

/// The arctangent of `ratio`, which is at most 1, or if `is_steep` that of its reciprocal.
fn first_quadrant<'c>(ratio: Number<'c>, is_steep: Number<'c>, unit: Angle) -> Number<'c> {
    let angle = unit.convert(ratio.odd_series(ratio * ratio, &ATAN));
    angle.unless(is_steep, unit.complement(0.5, angle))
}

pub(crate) fn atan(x: Number, unit: Angle) -> Number {
    let size = x.abs();
    let is_steep = size.gt(1.0);
    // A reciprocal that vanishes does no harm.
    let inverse = if x.is_double() {
        x.like(1.0) / size
    } else {
        size.reciprocal()
    };
    first_quadrant(size.unless(is_steep, inverse), is_steep, unit).copysign(x)
}

pub(crate) fn atan2<'c>(y: Number<'c>, x: Number<'c>, unit: Angle) -> Number<'c> {
    let (rise, run) = (y.abs(), x.abs());
    let is_steep = rise.gt(run);
    let ratio = rise.unless(is_steep, run) / run.unless(is_steep, rise);
    // Two infinities lie on a diagonal, and two zeros on the axis.
    let ratio = ratio.unless(rise.equals(run), x.like(1.0).unless(run.equals(0.0), 0.0));
    let angle = first_quadrant(ratio, is_steep, unit);
    angle
        .unless(x.sign_word().lt(0), unit.complement(1.0, angle))
        .copysign(y)
}
