//! Complex numbers, whose parts alternate in a vector. The formulas avoid overflow where the result
//! is finite, and do not treat infinite operands as C's Annex G does.

use rgcn::builder::{FloatCond, KernelBuilder, Value};

use super::vector::{deinterleave, interleave};

type K<'a, 'm> = &'a mut KernelBuilder<'m>;

#[derive(Clone, Copy)]
pub struct Complex {
    pub re: Value,
    pub im: Value,
}

pub fn split(k: K, vector: Value) -> Complex {
    let [re, im] = deinterleave(k, vector);
    Complex { re, im }
}

fn pair(k: K, re: Value, im: Value) -> Value {
    interleave(k, [re, im])
}

pub fn conjugate(k: K, [z]: [Value; 1]) -> Value {
    let z = split(k, z);
    let im = k.fneg(z.im);
    pair(k, z.re, im)
}

pub fn abs(k: K, [z]: [Value; 1]) -> Value {
    let z = split(k, z);
    k.hypot(z.re, z.im)
}

pub fn mul(k: K, operands: [Value; 2]) -> Value {
    let [a, b] = operands.map(|z| split(k, z));
    let (reals, imaginaries) = (k.fmul(a.re, b.re), k.fmul(a.im, b.im));
    let (first, second) = (k.fmul(a.re, b.im), k.fmul(a.im, b.re));
    let (re, im) = (k.fsub(reals, imaginaries), k.fadd(first, second));
    pair(k, re, im)
}

pub fn mul_add(k: K, [a, b, c]: [Value; 3]) -> Value {
    let product = mul(k, [a, b]);
    k.fadd(product, c)
}

/// Both are first divided by the divisor's larger part, so that its norm is near 1.
pub fn div(k: K, [a, b]: [Value; 2]) -> Value {
    let sizes = k.fabs(b);
    let sizes = split(k, sizes);
    let scale = k.fmax(sizes.re, sizes.im);
    let scale = pair(k, scale, scale);
    let [a, b] = [a, b].map(|z| k.fdiv(z, scale));
    let squares = k.fmul(b, b);
    let squares = split(k, squares);
    let norm = k.fadd(squares.re, squares.im);
    let (norm, b) = (pair(k, norm, norm), conjugate(k, [b]));
    let product = mul(k, [a, b]);
    k.fdiv(product, norm)
}

pub fn exp(k: K, [z]: [Value; 1]) -> Value {
    let z = split(k, z);
    let (size, cos, sin) = (k.exp(z.re), k.cos(z.im), k.sin(z.im));
    let (re, im) = (k.fmul(size, cos), k.fmul(size, sin));
    pair(k, re, im)
}

pub fn log(k: K, [z]: [Value; 1]) -> Value {
    let (size, z) = (abs(k, [z]), split(k, z));
    let (re, im) = (k.log(size), k.atan2(z.im, z.re));
    pair(k, re, im)
}

/// Any number to the power 0 is 1, and 0 to any other is 0.
pub fn pow(k: K, [base, exponent]: [Value; 2]) -> Value {
    let logarithm = log(k, [base]);
    let product = mul(k, [logarithm, exponent]);
    let power = exp(k, [product]);
    let Complex { re, im } = split(k, power);
    let [base_is_zero, exponent_is_zero] = [base, exponent].map(|z| {
        let are_zero = k.fcmp(FloatCond::Oeq, z, 0.0);
        let parts = split(k, are_zero);
        k.and(parts.re, parts.im)
    });
    let (of_zero, zero) = (
        k.unsigned_to_float(re.ty(), exponent_is_zero),
        k.zero(re.ty()),
    );
    let re = k.select(base_is_zero, of_zero, re);
    let im = k.select(base_is_zero, zero, im);
    pair(k, re, im)
}

pub fn sin(k: K, [z]: [Value; 1]) -> Value {
    let z = split(k, z);
    let (sin, cos, sinh, cosh) = (k.sin(z.re), k.cos(z.re), k.sinh(z.im), k.cosh(z.im));
    let (re, im) = (k.fmul(sin, cosh), k.fmul(cos, sinh));
    pair(k, re, im)
}

pub fn cos(k: K, [z]: [Value; 1]) -> Value {
    let z = split(k, z);
    let (sin, cos, sinh, cosh) = (k.sin(z.re), k.cos(z.re), k.sinh(z.im), k.cosh(z.im));
    let (re, im) = (k.fmul(cos, cosh), k.fmul(sin, sinh));
    let im = k.fneg(im);
    pair(k, re, im)
}

/// The root's larger part comes from a sum that cannot cancel, and the other from a quotient.
pub fn sqrt(k: K, [z]: [Value; 1]) -> Value {
    let (size, z) = (abs(k, [z]), split(k, z));
    let [x, y] = [z.re, z.im].map(|part| k.fabs(part));
    let (half_x, half_size) = (k.fmul(x, 0.5), k.fmul(size, 0.5));
    let mean = k.fadd(half_x, half_size);
    let larger = k.sqrt(mean);
    let twice = k.fadd(larger, larger);
    let smaller = k.fdiv(y, twice);
    let is_zero = k.fcmp(FloatCond::Oeq, larger, 0.0);
    let smaller = k.select(is_zero, larger, smaller);
    let is_left = k.fcmp(FloatCond::Olt, z.re, 0.0);
    let re = k.select(is_left, smaller, larger);
    let im = k.select(is_left, larger, smaller);
    let im = k.copysign(im, z.im);
    pair(k, re, im)
}

/// `(tanh x + i tan y) / (1 + i tanh x tan y)`, whose terms stay finite for any `x`.
pub fn tanh(k: K, [z]: [Value; 1]) -> Value {
    let z = split(k, z);
    let (tanh, tan) = (k.tanh(z.re), k.tan(z.im));
    let (one, product) = (k.float(tan.ty(), 1.0), k.fmul(tanh, tan));
    let operands = [pair(k, tanh, tan), pair(k, one, product)];
    div(k, operands)
}
