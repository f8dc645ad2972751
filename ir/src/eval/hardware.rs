//! The operations that stand for single instructions of the hardware.
//!
//! The steps of a division are given as approximate, so that they are run but never folded.

use std::f64::consts::TAU;

use super::{Format, Modes, Outcome, Rounding};
use crate::{Inst, Op};

/// The first 1,201 bits of the fraction of 2/pi.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_0000,
];

pub(super) fn evaluate_int(inst: &Inst, args: [u64; 4]) -> Outcome {
    let [a, b, c, _] = args.map(|x| x as u32);
    let unsigned_24 = |x: u32| u64::from(x & 0xff_ffff);
    let signed_24 = |x: u32| i64::from((x as i32) << 8 >> 8);
    let bytes = || a.to_le_bytes().into_iter().zip(b.to_le_bytes());
    let byte_distance = || bytes().map(|(x, y)| u32::from(x.abs_diff(y))).sum::<u32>();
    let joined = u64::from(a) << 32 | u64::from(b);
    let halves = |half: &dyn Fn(u32) -> u16| u32::from(half(a)) | u32::from(half(b)) << 16;
    let result = match inst.op {
        Op::UMul24 => (unsigned_24(a) * unsigned_24(b)) as u32,
        Op::SMul24 => (signed_24(a) * signed_24(b)) as u32,
        Op::UMulHi24 => ((unsigned_24(a) * unsigned_24(b)) >> 32) as u32,
        Op::SMulHi24 => ((signed_24(a) * signed_24(b)) >> 32) as u32,
        Op::UBitField => a >> (b % 32) & ((1 << (c % 32)) - 1),
        Op::SBitField if c % 32 == 0 => 0,
        Op::SBitField => (a as i32 >> (b % 32) << (32 - c % 32) >> (32 - c % 32)) as u32,
        Op::LeadingSignBits if a == 0 || a == u32::MAX => u32::MAX,
        Op::LeadingSignBits => a.leading_zeros().max(a.leading_ones()),
        Op::AlignByte => (joined >> (c % 4 * 8)) as u32,
        Op::BytePermute => {
            u32::from_le_bytes(c.to_le_bytes().map(|selector| pick_byte(joined, selector)))
        }
        Op::Lerp => (0..32)
            .step_by(8)
            .map(|shift| {
                (((a >> shift & 255) + (b >> shift & 255) + (c >> shift & 1)) / 2) << shift
            })
            .sum(),
        Op::SadU8 => byte_distance().wrapping_add(c),
        Op::SadHiU8 => (byte_distance() << 16).wrapping_add(c),
        Op::SadU16 => {
            ((a & 0xffff).abs_diff(b & 0xffff) + (a >> 16).abs_diff(b >> 16)).wrapping_add(c)
        }
        Op::MsadU8 => bytes()
            .filter(|&(_, y)| y != 0)
            .fold(c, |sum, (x, y)| sum.wrapping_add(x.abs_diff(y).into())),
        Op::PackI16 => halves(&|x| (x as i32).clamp(-0x8000, 0x7fff) as u16),
        Op::PackU16 => halves(&|x| x.min(0xffff) as u16),
        Op::Dot2I16 => dot(a, b, c, 16, inst.imm()),
        Op::Dot4I8 => dot(a, b, c, 8, inst.imm()),
        Op::Dot8I4 => dot(a, b, c, 4, inst.imm()),
        _ => return Outcome::Unknown,
    };
    Outcome::Exact(result.into())
}

fn pick_byte(source: u64, selector: u8) -> u8 {
    match selector {
        0..8 => (source >> (selector * 8)) as u8,
        8..12 => ((source >> ((selector - 8) * 16)) as i16 >> 15) as u8,
        12 => 0,
        _ => 0xff,
    }
}

fn dot(a: u32, b: u32, addend: u32, width: u32, controls: u32) -> u32 {
    let part = |x: u32, shift: u32, signed: bool| {
        let top = x << (32 - width - shift);
        if signed {
            i64::from(top as i32 >> (32 - width))
        } else {
            i64::from(top >> (32 - width))
        }
    };
    let products = (0..32).step_by(width as usize);
    let sum: i64 = products
        .map(|at| part(a, at, controls & 2 != 0) * part(b, at, controls & 4 != 0))
        .sum();
    match (controls & 1 != 0, controls & 6 != 0) {
        (false, _) => (sum as u32).wrapping_add(addend),
        (true, true) => {
            (sum + i64::from(addend as i32)).clamp(i32::MIN.into(), i32::MAX.into()) as u32
        }
        (true, false) => (sum + i64::from(addend)).min(u32::MAX.into()) as u32,
    }
}

pub(super) fn evaluate_float(inst: &Inst, format: Format, raw: [u64; 4], modes: Modes) -> Outcome {
    let [a, b, c, _] = raw.map(|x| modes.input(format, x));
    let exact = |x| Outcome::Exact(modes.result(format, x));
    // The `f32` transcendental unit has no denormals, whatever the mode.
    let transcendental = |function: fn(f64) -> f64| {
        let flush = |x| {
            if format == Format::F32 {
                format.flush(x)
            } else {
                x
            }
        };
        Outcome::Approximate(flush(
            modes.result(format, format.unary(flush(a), function)),
        ))
    };
    let halves = |half: &dyn Fn(u64) -> u64| half(a) & 0xffff | half(b) << 16;
    let normalised =
        |x, least: f64, scale: f64| (format.widen(x).clamp(least, 1.0) * scale).round_ties_even();
    match inst.op {
        Op::Rcp => transcendental(f64::recip),
        Op::Rsq => transcendental(|x| x.sqrt().recip()),
        Op::HwSqrt => transcendental(f64::sqrt),
        Op::HwExp2 => transcendental(libm::exp2),
        Op::HwLog2 => transcendental(libm::log2),
        Op::HwSin => Outcome::Approximate(format.unary(a, |x| libm::sin(x % 1.0 * TAU))),
        Op::HwCos => Outcome::Approximate(format.unary(a, |x| libm::cos(x % 1.0 * TAU))),
        Op::Fract => {
            let fraction = format.unary(a, |x| x - x.floor());
            exact(if fraction == format.one() {
                fraction - 1
            } else {
                fraction
            })
        }
        Op::DivScale => {
            Outcome::Approximate(scale_for_division(format, raw[0], raw[1], inst.imm() == 1).0)
        }
        Op::DivScaleFlag => Outcome::Approximate(
            scale_for_division(format, raw[0], raw[1], inst.imm() == 1)
                .1
                .into(),
        ),
        Op::DivFmas => Outcome::Approximate(modes.result(format, fma_and_scale(format, raw))),
        Op::DivFixup => Outcome::Approximate(fix_quotient(format, a, b, c)),
        Op::FmaDenormal => Outcome::Exact(format.fma(raw[0], raw[1], raw[2])),
        Op::TrigPreop => Outcome::Approximate(piece_of_two_over_pi(raw[0], raw[1])),
        Op::FMed3 if [a, b, c].iter().any(|&x| format.is_signalling(x)) => Outcome::Arbitrary,
        Op::FMed3 if [a, b, c].iter().any(|&x| format.is_nan(x)) => {
            exact(format.minimum_number(format.minimum_number(a, b), c))
        }
        Op::FMed3 => exact(format.maximum(
            format.minimum(a, b),
            format.minimum(format.maximum(a, b), c),
        )),
        Op::FMulLegacy if format.is_zero(a) || format.is_zero(b) => Outcome::Exact(0),
        Op::FMulLegacy => exact(format.binary(a, b, |a, b| a * b)),
        Op::FMadFlush => {
            let product =
                format.flush(format.binary(format.flush(a), format.flush(b), |a, b| a * b));
            Outcome::Exact(format.flush(format.binary(product, format.flush(c), |a, b| a + b)))
        }
        Op::CubeId | Op::CubeMa | Op::CubeSc | Op::CubeTc => exact(cube(inst.op, [a, b, c])),
        Op::PackRtzF16 => Outcome::Exact(halves(&|x| {
            modes.result(
                Format::F16,
                format.convert(x, Format::F16, Rounding::TowardZero),
            )
        })),
        Op::PackNormI16 => {
            Outcome::Approximate(halves(&|x| normalised(x, -1.0, 32767.0) as i16 as u64))
        }
        Op::PackNormU16 => Outcome::Approximate(halves(&|x| normalised(x, 0.0, 65535.0) as u64)),
        Op::PackU8 => {
            let shift = raw[1] % 4 * 8;
            let byte = u64::from(format.widen(a).round_ties_even() as u8);
            Outcome::Approximate(raw[2] & !(255 << shift) | byte << shift)
        }
        Op::Dot2F16 | Op::Dot2BF16 => {
            let product =
                |at: u32| format.widen(raw[0] >> at & 0xffff) * format.widen(raw[1] >> at & 0xffff);
            let sum = product(0) + product(16) + Format::F32.widen(raw[2]);
            Outcome::Approximate(Format::F32.round(if inst.imm() & 1 != 0 {
                sum.clamp(0.0, 1.0)
            } else {
                sum
            }))
        }
        _ => Outcome::Unknown,
    }
}

fn biased_exponent(format: Format, x: u64) -> i64 {
    (format.magnitude(x) >> format.fraction_bits()) as i64
}

/// The power of two by which the steps of a division scale their operands.
fn division_scale(format: Format) -> i64 {
    if format == Format::F64 { 128 } else { 64 }
}

/// One operand of a division, moved away from the ends of the range, and whether the quotient then
/// needs scaling back.
fn scale_for_division(
    format: Format,
    numerator: u64,
    denominator: u64,
    of_numerator: bool,
) -> (u64, bool) {
    if format.is_zero(numerator) || format.is_zero(denominator) {
        return (format.nan(), false);
    }
    let up = division_scale(format);
    let huge = if format == Format::F64 { 768 } else { 96 };
    let is_tiny = |x: u64| {
        format.is_finite(denominator)
            && format.is_zero(format.flush(format.binary(x, denominator, |a, b| a / b)))
    };
    let exponent = biased_exponent(format, numerator);
    let (numerator_power, denominator_power) =
        if exponent - biased_exponent(format, denominator) >= huge {
            (0, up)
        } else if format.is_denormal(denominator) {
            (up, up)
        } else {
            match (is_tiny(format.one()), is_tiny(numerator)) {
                (true, true) => (0, -up),
                (true, false) => (-up, -up),
                (false, true) => (up, 0),
                _ if exponent <= i64::from(format.fraction_bits()) + 1 => (up, up),
                _ => (0, 0),
            }
        };
    let scaled = if of_numerator {
        format.ldexp(numerator, numerator_power)
    } else {
        format.ldexp(denominator, denominator_power)
    };
    (scaled, numerator_power != denominator_power)
}

/// The last step of a division, where `a * b` is a small correction to the quotient `c`.
fn fma_and_scale(format: Format, [a, b, c, scales]: [u64; 4]) -> u64 {
    let sum = format.fma(a, b, c);
    if scales == 0 || !format.is_finite(sum) || format.is_zero(sum) {
        return sum;
    }
    let power = if format.magnitude(c) >= format.one() {
        1
    } else {
        -1
    } * division_scale(format);
    // The sign of the rounding error goes below the last bit, so that a denormal result rounds
    // once.
    let error = format
        .widen(a)
        .mul_add(format.widen(b), format.widen(c) - format.widen(sum));
    let nudge = (error * format.widen(sum).signum())
        .partial_cmp(&0.0)
        .map_or(0, |order| order as i64);
    let (significand, exponent) = format.decompose(sum);
    let significand = (significand << 3).wrapping_add_signed(nudge);
    format.compose(
        format.is_negative(sum),
        significand,
        exponent - 3 + power as i32,
        Rounding::NearestEven,
    )
}

fn fix_quotient(format: Format, quotient: u64, denominator: u64, numerator: u64) -> u64 {
    let sign = (numerator ^ denominator) & format.sign_bit();
    let true_quotient = format.binary(numerator, denominator, |a, b| a / b);
    let is_special = |x| format.is_zero(x) || !format.is_finite(x);
    if is_special(numerator) || is_special(denominator) || is_special(true_quotient) {
        true_quotient
    } else {
        sign | format.magnitude(quotient)
    }
}

fn piece_of_two_over_pi(x: u64, segment: u64) -> u64 {
    let exponent = biased_exponent(Format::F64, x);
    let shift = (segment % 32) as i64 * 53 + (exponent - 1077).max(0);
    let word = |index: i64| u128::from(TWO_OVER_PI.get(index as usize).copied().unwrap_or(0));
    let bits = ((word(shift / 64) << 64 | word(shift / 64 + 1)) << (shift % 64) >> 75) as u64;
    let power = -53 - shift + if exponent >= 1968 { 128 } else { 0 };
    Format::F64.compose(false, bits, power as i32, Rounding::NearestEven)
}

/// The face of a cube map that a direction hits, twice its major axis, and its coordinates there.
fn cube(op: Op, direction: [u64; 3]) -> u64 {
    let [x, y, z] = direction.map(|bits| Format::F32.widen(bits));
    let (face, major, s, t) = if z.abs() >= x.abs() && z.abs() >= y.abs() {
        (4.0, z, if z < 0.0 { -x } else { x }, -y)
    } else if y.abs() >= x.abs() {
        (2.0, y, x, if y < 0.0 { -z } else { z })
    } else {
        (0.0, x, if x < 0.0 { z } else { -z }, -y)
    };
    Format::F32.round(match op {
        Op::CubeId => face + f64::from(major < 0.0),
        Op::CubeMa => 2.0 * major,
        Op::CubeSc => s,
        _ => t,
    })
}
