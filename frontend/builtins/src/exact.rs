//! Functions whose results need no rounding.

use rgcn_ir::{Op, Type};

use crate::code::Number;

pub(crate) fn ilogb(x: Number) -> Number {
    (x.frexp().1 - 1)
        .unless(x.equals(0.0), i32::MIN)
        .unless(!x.is_finite(), i32::MAX)
}

pub(crate) fn logb(x: Number) -> Number {
    (x.frexp().1 - 1)
        .convert(x.ty())
        .unless(x.equals(0.0), f64::NEG_INFINITY)
        .unless(!x.is_finite(), x.abs())
}

/// Also works on the 16-bit types, so it uses no float constant.
pub(crate) fn nextafter<'c>(x: Number<'c>, y: Number<'c>) -> Number<'c> {
    let bits = x.bits();
    let grows = x.lt(y) ^ bits.lt(0);
    let neighbour = (bits + bits.like(-1).unless(grows, 1)).cast(Op::Bitcast, x.ty());
    let smallest = bits.like(1).cast(Op::Bitcast, x.ty()).copysign(y);
    neighbour
        .unless((bits << 1).equals(0), smallest)
        .unless(x.equals(y), y)
        .unless(x.either_is_nan(y), x + y)
}

/// The remainder of the division to the nearest integer, and that integer's sign and low seven
/// bits.
pub(crate) fn remquo<'c>(x: Number<'c>, y: Number<'c>) -> [Number<'c>; 2] {
    let divisor = y.abs();
    let dividend = x.abs().binary(Op::FRem, divisor * 128.0);
    let quotient = (dividend / divisor).round_even();
    let rest = (-quotient)
        .fma(divisor, dividend)
        .unless(quotient.equals(0.0), dividend);
    // The rounded division may have landed on a tie that the exact one misses.
    let step = x.like(0.0).unless(
        rest.abs().gt(divisor - rest.abs()),
        x.like(1.0).copysign(rest),
    );
    let rest = (-step).fma(divisor, rest).unless(step.equals(0.0), rest);
    let low_bits = (quotient + step).convert(Type::I32) & 127;
    [
        rest.flip_sign(x.sign_word()),
        low_bits.unless((x.sign_word() ^ y.sign_word()).lt(0), -low_bits),
    ]
}
