//! The operations of IEEE 754 and the C library, whose first operand is a float.

use super::{Format, Modes, Outcome, Rounding, compare_floats};
use crate::{Inst, Op, Type};

pub(super) fn evaluate(inst: &Inst, format: Format, raw: [u64; 4], modes: Modes) -> Outcome {
    let [a, b, c, _] = raw.map(|x| modes.input(format, x));
    let exact = |x| Outcome::Exact(modes.result(format, x));
    let approximate = |x| Outcome::Approximate(modes.result(format, x));
    match inst.op {
        Op::FAdd => exact(format.binary(a, b, |a, b| a + b)),
        Op::FSub => exact(format.binary(a, b, |a, b| a - b)),
        Op::FMul => exact(format.binary(a, b, |a, b| a * b)),
        Op::FDiv => exact(format.binary(a, b, |a, b| a / b)),
        Op::FRem => exact(format.binary(a, b, |a, b| a % b)),
        Op::Fma => exact(format.fma(a, b, c)),
        Op::FNeg => Outcome::Exact(raw[0] ^ format.sign_bit()),
        Op::FAbs => Outcome::Exact(format.magnitude(raw[0])),
        Op::CopySign => Outcome::Exact(format.magnitude(raw[0]) | raw[1] & format.sign_bit()),
        Op::FMin => exact(format.minimum_number(a, b)),
        Op::FMax => exact(format.maximum_number(a, b)),
        Op::FMinimum => exact(format.minimum(a, b)),
        Op::FMaximum => exact(format.maximum(a, b)),
        Op::Canonicalize => exact(format.unary(a, |a| a)),
        Op::Floor => exact(format.unary(a, f64::floor)),
        Op::Ceil => exact(format.unary(a, f64::ceil)),
        Op::FTrunc => exact(format.unary(a, f64::trunc)),
        Op::RoundEven => exact(format.unary(a, f64::round_ties_even)),
        Op::Round => exact(format.unary(a, f64::round)),
        Op::Sqrt => exact(format.unary(a, f64::sqrt)),
        Op::Exp => approximate(format.unary(a, libm::exp)),
        Op::Exp2 => approximate(format.unary(a, libm::exp2)),
        Op::Exp10 => approximate(format.unary(a, |a| libm::pow(10.0, a))),
        Op::Log => approximate(format.unary(a, libm::log)),
        Op::Log2 => approximate(format.unary(a, libm::log2)),
        Op::Log10 => approximate(format.unary(a, libm::log10)),
        Op::Sin => approximate(format.unary(a, libm::sin)),
        Op::Cos => approximate(format.unary(a, libm::cos)),
        Op::Pow => approximate(format.round(libm::pow(format.widen(a), format.widen(b)))),
        Op::Ldexp => exact(format.ldexp(a, Type::I32.sign_extend(raw[1]))),
        Op::FrexpMant => exact(format.frexp(a).0),
        Op::FrexpExp => Outcome::Exact(format.frexp(a).1 as u64),
        Op::FCmp => Outcome::Exact(
            compare_floats(inst.float_cond(), format.widen(a), format.widen(b)).into(),
        ),
        Op::FClass => Outcome::Exact((format.class(raw[0]) & raw[1] as u32 != 0).into()),
        // This one only appends zeros, whatever the mode.
        Op::FConvert if format == Format::BF16 && inst.ty == Type::F32 => {
            Outcome::Exact(raw[0] << 16)
        }
        Op::FConvert => Format::of(inst.ty).map_or(Outcome::Unknown, |to| {
            Outcome::Exact(modes.result(to, format.convert(a, to, Rounding::NearestEven)))
        }),
        Op::FToS | Op::FToU => to_integer(format, a, inst.ty, inst.op == Op::FToS),
        _ => Outcome::Unknown,
    }
}

fn to_integer(format: Format, x: u64, to: Type, signed: bool) -> Outcome {
    let greatest = i128::from(to.lane_mask() >> u32::from(signed));
    let least = if signed { -greatest - 1 } else { 0 };
    let whole = format.widen(x) as i128;
    let saturates = to == Type::I32 && (format == Format::F32 || format == Format::F64);
    if saturates || !format.is_nan(x) && (least..=greatest).contains(&whole) {
        Outcome::Exact(whole.clamp(least, greatest) as u64)
    } else {
        Outcome::Arbitrary
    }
}
