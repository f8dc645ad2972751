//! Powers and roots.

use rgcn_ir::{Op, Type};

use crate::code::Number;
use crate::exponential::Exponential;
use crate::logarithm::precise_log;
use crate::pair::Pair;

/// `|x|` to the power that `scale` multiplies its logarithm by. The undetermined forms give NaN.
fn magnitude<'c>(x: Number<'c>, scale: impl FnOnce(Pair<'c>) -> Pair<'c>) -> Number<'c> {
    let base = x.abs();
    let log = precise_log(base, None);
    let high = log
        .high
        .unless(base.equals(f64::INFINITY), base)
        .unless(base.equals(0.0), f64::NEG_INFINITY);
    Exponential::of_pair(scale(Pair { high, ..log })).value()
}

pub(crate) fn pow<'c>(x: Number<'c>, y: Number<'c>) -> Number<'c> {
    let size = magnitude(x, |log| log.times(y)).unless(x.abs().equals(1.0) | y.equals(0.0), 1.0);
    let is_whole = y.is_whole();
    let is_odd = is_whole & !(y * 0.5).is_whole();
    size.copysign(x.like(0.0).unless(is_odd, x))
        .unless(x.lt(0.0) & x.is_finite() & !is_whole, f64::NAN)
}

pub(crate) fn powr<'c>(x: Number<'c>, y: Number<'c>) -> Number<'c> {
    magnitude(x, |log| log.times(y)).unless(x.lt(0.0), f64::NAN)
}

/// An `i32`, exactly.
fn as_pair<'c>(n: Number<'c>, ty: Type) -> Pair<'c> {
    if ty == Type::F64 {
        n.convert(ty).into()
    } else {
        Pair::ordered_sum((n & !255).convert(ty), (n & 255).convert(ty))
    }
}

pub(crate) fn pown<'c>(x: Number<'c>, n: Number<'c>) -> Number<'c> {
    let size = magnitude(x, |log| log * as_pair(n, x.ty()));
    size.flip_sign(x.sign_word() & n << 31)
        .unless(n.equals(0), 1.0)
}

pub(crate) fn rootn<'c>(x: Number<'c>, n: Number<'c>) -> Number<'c> {
    let size = magnitude(x, |log| log / as_pair(n, x.ty()));
    size.flip_sign(x.sign_word() & n << 31)
        .unless(n.equals(0) | x.lt(0.0) & !n.has(1), f64::NAN)
}

pub(crate) fn cbrt(x: Number) -> Number {
    let (_, exponent) = x.frexp();
    let third = (exponent.convert(Type::F32) * (1.0 / 3.0))
        .round_even()
        .to_int();
    let cube = x.abs().ldexp(third * -3);
    let guess = (cube.convert(Type::F32).unary(Op::HwLog2) * (1.0 / 3.0)).unary(Op::HwExp2);
    let slope = ((guess * guess).unary(Op::Rcp) * (1.0 / 3.0)).convert(x.ty());
    let mut root = guess.convert(x.ty());
    // Each step of Newton's gains the 21 bits of the slope.
    for _ in 0..x.by_precision(1, 2) {
        root = (-(root * root)).fma(root, cube).fma(slope, root);
    }
    root.ldexp(third)
        .copysign(x)
        .unless(x.equals(0.0) | x.is_infinite(), x)
}

pub(crate) fn rsqrt(x: Number) -> Number {
    if x.is_double() {
        let guess = x.unary(Op::Rsq);
        let error = (-(x * guess)).fma(guess, 1.0);
        return (guess * error)
            .fma(error.fma(0.375, 0.5), guess)
            .unless(x.equals(0.0) | x.is_infinite(), guess);
    }
    // The hardware takes a denormal for zero.
    let scale = x
        .like(1.0)
        .unless(x.lt(f64::from(f32::MIN_POSITIVE)), 4096.0);
    (x * scale * scale).unary(Op::Rsq) * scale
}

/// The sum of the squares as a number near 1, and half of the exponent that it lacks.
fn scaled_squares<'c>(x: Number<'c>, y: Number<'c>) -> (Number<'c>, Number<'c>) {
    let (_, exponent) = x.abs().binary(Op::FMax, y.abs()).frexp();
    let (a, b) = (x.ldexp(-exponent), y.ldexp(-exponent));
    (a.fma(a, b * b), exponent)
}

pub(crate) fn hypot<'c>(x: Number<'c>, y: Number<'c>) -> Number<'c> {
    let (square, exponent) = scaled_squares(x, y);
    let root = if x.is_double() {
        square.sqrt()
    } else {
        square.unary(Op::HwSqrt)
    };
    root.ldexp(exponent)
        .unless(x.is_infinite() | y.is_infinite(), f64::INFINITY)
}

pub(crate) fn rhypot<'c>(x: Number<'c>, y: Number<'c>) -> Number<'c> {
    let (square, exponent) = scaled_squares(x, y);
    rsqrt(square)
        .ldexp(-exponent)
        .unless(x.is_infinite() | y.is_infinite(), 0.0)
}
