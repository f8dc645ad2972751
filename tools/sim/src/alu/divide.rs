//! The three instructions around the Newton iteration of a correctly rounded division.
//!
//! AMD's pseudocode has slips here: it scales the wrong way for a huge denominator, and gives
//! `v_div_fmas` only one direction. These functions do what makes the documented sequence exact,
//! and a test checks that.

use crate::float::{Format, ldexp, power_of_two, step_toward};
use crate::rounding::Rounding;

/// The power of two by which operands are scaled.
fn shift(format: Format) -> i32 {
    if format == Format::F64 { 128 } else { 64 }
}

/// `value`, which is one of the two operands, scaled so that no step underflows; and whether the
/// quotient must be scaled back.
pub(super) fn scale(format: Format, value: f64, denominator: f64, numerator: f64) -> (f64, bool) {
    if numerator == 0.0 || denominator == 0.0 {
        return (f64::NAN, false);
    }
    let (largest_gap, tiny_numerator) = if format == Format::F64 {
        (768, 53)
    } else {
        (96, 23)
    };
    let (up, down) = (
        value * power_of_two(shift(format)),
        value * power_of_two(-shift(format)),
    );
    let only = |operand: f64, scaled| (if value == operand { scaled } else { value }, true);
    let huge_denominator = denominator.abs() > 1.0 / format.min_normal();
    let tiny_quotient = (numerator / denominator).abs() < format.min_normal();
    if format.biased_exponent(numerator) - format.biased_exponent(denominator) >= largest_gap {
        only(denominator, up)
    } else if denominator.abs() < format.min_normal() {
        (up, false)
    } else if huge_denominator {
        if tiny_quotient {
            only(denominator, down)
        } else {
            (down, false)
        }
    } else if tiny_quotient {
        only(numerator, up)
    } else if format.biased_exponent(numerator) <= tiny_numerator {
        (up, false)
    } else {
        (value, false)
    }
}

/// `a * b + c`, scaled back if `scaled`, and rounded only once.
pub(super) fn fma_and_unscale(
    rounding: Rounding,
    format: Format,
    a: f64,
    b: f64,
    c: f64,
    scaled: bool,
) -> f64 {
    let sum = rounding.fma(format, a, b, c);
    if !scaled {
        return sum;
    }
    if c.abs() >= 2.0 {
        return rounding.mul(sum, power_of_two(shift(format)));
    }
    let factor = power_of_two(-shift(format));
    if rounding != Rounding::NearestEven {
        return rounding.mul(sum, factor);
    }
    // An f64 sum is rounded already. That matters only if it lands half way between two denormals.
    let is_tie =
        format == Format::F64 && (sum * factor / factor - sum).abs() == ldexp(1.0, 128 - 1075);
    let residue = if is_tie { a.mul_add(b, c - sum) } else { 0.0 };
    factor
        * if residue == 0.0 {
            sum
        } else {
            step_toward(sum, residue)
        }
}

/// The quotient with the right sign, or the result for special operands.
pub(super) fn fix_up(format: Format, quotient: f64, denominator: f64, numerator: f64) -> f64 {
    let sign = if numerator.is_sign_negative() == denominator.is_sign_negative() {
        1.0
    } else {
        -1.0
    };
    let gap = format.biased_exponent(numerator) - format.biased_exponent(denominator);
    match (numerator.abs(), denominator.abs()) {
        _ if numerator.is_nan() => numerator,
        _ if denominator.is_nan() => denominator,
        (0.0, 0.0) | (f64::INFINITY, f64::INFINITY) => -f64::NAN,
        (f64::INFINITY, _) | (_, 0.0) => f64::INFINITY.copysign(sign),
        (0.0, _) | (_, f64::INFINITY) => 0f64.copysign(sign),
        _ if format == Format::F16 => quotient.copysign(sign),
        _ if gap < if format == Format::F64 { -1075 } else { -150 } => 0f64.copysign(sign),
        _ if quotient.is_finite() => quotient.copysign(sign),
        _ => f64::INFINITY.copysign(sign),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::junk::Junk;

    fn divide(format: Format, numerator: f64, denominator: f64) -> f64 {
        let fma = |a, b, c| format.round(format.fma(a, b, c));
        let d = format.round(scale(format, denominator, denominator, numerator).0);
        let (n, scaled) = scale(format, numerator, denominator, numerator);
        let mut reciprocal = format.round(1.0 / d);
        reciprocal = fma(fma(-d, reciprocal, 1.0), reciprocal, reciprocal);
        let mut quotient = format.round(n * reciprocal);
        quotient = fma(fma(-d, quotient, n), reciprocal, quotient);
        let quotient = format.round(fma_and_unscale(
            Rounding::NearestEven,
            format,
            fma(-d, quotient, n),
            reciprocal,
            quotient,
            scaled,
        ));
        fix_up(format, quotient, denominator, numerator)
    }

    #[test]
    fn the_sequence_divides_exactly_over_the_whole_range() {
        let mut junk = Junk::new(2);
        for format in [Format::F32, Format::F64] {
            for _ in 0..100_000 {
                let [n, d] = [junk.next(), junk.next()].map(|bits| format.decode(bits));
                let (got, want) = (divide(format, n, d), format.round(n / d));
                assert!(
                    got.to_bits() == want.to_bits() || want.is_nan() && got.is_nan(),
                    "{n:e} / {d:e} = {got:e}"
                );
            }
        }
    }
}
