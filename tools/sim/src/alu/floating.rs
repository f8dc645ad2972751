//! Float operations.

use std::f64::consts::TAU;

use rgcn_gpus::{Generation, Target};

use super::divide;
use super::operation::{Context, Denormals, Flag, FloatFunction, Function, Name, Operation, Type};
use crate::float::{Format, frexp, is_signalling, ldexp, power_of_two};
use crate::junk::scramble;
use crate::rounding::Rounding;

pub(super) fn operation(name: &Name, target: Target) -> Option<Operation> {
    arithmetic(name)
        .or_else(|| selection(name, target))
        .or_else(|| approximation(name, target))
}

fn arithmetic(name: &Name) -> Option<Operation> {
    let plain = |function: FloatFunction| Operation::new(name, Function::Float(function));
    let format = name.source().format()?;
    let flushing = |function| plain(function).with_denormals(Denormals::Flush(format));
    Some(match name.stem {
        "add" => plain(|x, a, b, _| x.rounding.add(a, b)),
        "sub" => plain(|x, a, b, _| x.rounding.sub(a, b)),
        "subrev" => plain(|x, a, b, _| x.rounding.sub(b, a)),
        "mul" => plain(|x, a, b, _| x.rounding.mul(a, b)),
        "mul_dx9_zero" => plain(|_, a, b, _| if a == 0.0 || b == 0.0 { 0.0 } else { a * b }),
        "fma" | "fmac" | "fmaak" | "fmamk" | "fma_legacy" => {
            plain(|x, a, b, c| x.rounding.fma(x.format(), a, b, c))
        }
        "fma_dx9_zero" | "fmac_dx9_zero" => plain(|x, a, b, c| {
            if a == 0.0 || b == 0.0 {
                x.rounding.add(0.0, c)
            } else {
                x.rounding.fma(x.format(), a, b, c)
            }
        }),
        "mad_legacy" | "mac_legacy" if format == Format::F32 => flushing(|x, a, b, c| {
            if a == 0.0 || b == 0.0 {
                x.rounding.add(0.0, c)
            } else {
                unfused(x.rounding, x.format(), a, b, c)
            }
        }),
        "mad" | "mac" | "madak" | "madmk" | "mad_legacy" => {
            flushing(|x, a, b, c| unfused(x.rounding, x.format(), a, b, c))
        }
        "fma_mix" | "fma_mixlo" | "fma_mixhi" => plain(|x, a, b, c| {
            x.rounding
                .round(Format::F32, x.rounding.fma(Format::F32, a, b, c))
        }),
        "mad_mix" | "mad_mixlo" | "mad_mixhi" => plain(|x, a, b, c| {
            x.rounding
                .round(Format::F32, unfused(x.rounding, Format::F32, a, b, c))
        })
        .with_denormals(Denormals::Flush(Format::F32)),
        "trunc" => plain(|_, a, _, _| a.trunc()),
        "ceil" => plain(|_, a, _, _| a.ceil()),
        "floor" => plain(|_, a, _, _| a.floor()),
        "rndne" => plain(|_, a, _, _| a.round_ties_even()),
        "fract" => plain(|x, a, _, _| {
            let fraction = x.rounding.sub(a, a.floor());
            fraction.clamp(0.0, 1.0 - power_of_two(-x.format().precision()))
        }),
        "frexp_mant" => plain(|_, a, _, _| frexp(a).0),
        "frexp_exp" => plain(|_, a, _, _| frexp(a).1.into()),
        "ldexp" => plain(|x, a, b, _| x.rounding.ldexp(a, b as i64))
            .with_source(1, Type::Signed(format.bits().min(32) as u8)),
        "div_scale" => plain(|x, a, b, c| divide::scale(x.format(), a, b, c).0).with_flag(
            Flag::Float(|x, a, b, c| divide::scale(x.format(), a, b, c).1),
        ),
        "div_fmas" => {
            plain(|x, a, b, c| divide::fma_and_unscale(x.rounding, x.format(), a, b, c, x.vcc))
                .with_denormals(Denormals::KeepSources)
        }
        "div_fixup" | "div_fixup_legacy" => plain(|x, a, b, c| divide::fix_up(x.format(), a, b, c)),
        "trig_preop" => {
            plain(|_, a, b, _| two_over_pi(a, b as i32)).with_source(1, Type::Unsigned(5))
        }
        "cubeid" => plain(|_, x, y, z| cube(x, y, z)[0]),
        "cubesc" => plain(|_, x, y, z| cube(x, y, z)[1]),
        "cubetc" => plain(|_, x, y, z| cube(x, y, z)[2]),
        "cubema" => plain(|_, x, y, z| cube(x, y, z)[3]),
        _ => return None,
    })
}

fn selection(name: &Name, target: Target) -> Option<Operation> {
    let function: FloatFunction = match name.stem {
        "min" => |x, a, b, _| min(x, a, b),
        "max" => |x, a, b, _| max(x, a, b),
        "min3" => |x, a, b, c| min(x, min(x, a, b), c),
        "max3" => |x, a, b, c| max(x, max(x, a, b), c),
        "minmax" => |x, a, b, c| max(x, min(x, a, b), c),
        "maxmin" => |x, a, b, c| min(x, max(x, a, b), c),
        "med3" => median,
        "minimum" => |_, a, b, _| minimum(a, b),
        "maximum" => |_, a, b, _| maximum(a, b),
        "minimum3" => |_, a, b, c| minimum(minimum(a, b), c),
        "maximum3" => |_, a, b, c| maximum(maximum(a, b), c),
        "minimummaximum" => |_, a, b, c| maximum(minimum(a, b), c),
        "maximumminimum" => |_, a, b, c| minimum(maximum(a, b), c),
        "min_legacy" => |_, a, b, _| if a < b { a } else { b },
        "max_legacy" => |_, a, b, _| if a > b { a } else { b },
        _ => return None,
    };
    let denormals = if target.generation() < Generation::Gfx9 {
        Denormals::Keep
    } else {
        Denormals::Mode
    };
    Some(Operation::new(name, Function::Float(function)).with_denormals(denormals))
}

/// What the transcendental unit computes. In f32 it knows no denormals.
fn approximation(name: &Name, target: Target) -> Option<Operation> {
    let bounded = target.generation() < Generation::Gfx9;
    let function: FloatFunction = match name.stem.strip_prefix("s_").unwrap_or(name.stem) {
        "rcp" | "rcp_iflag" => |x, a, _, _| approximate(x, 1.0 / a),
        "rsq" => |x, a, _, _| approximate(x, 1.0 / a.sqrt()),
        "sqrt" => |x, a, _, _| approximate(x, a.sqrt()),
        "exp" | "exp_legacy" => |x, a, _, _| approximate(x, libm::exp2(a)),
        "log" | "log_legacy" => |x, a, _, _| approximate(x, libm::log2(a)),
        "rcp_clamp" => |x, a, _, _| finite(x.format(), approximate(x, 1.0 / a)),
        "rsq_clamp" => |x, a, _, _| finite(x.format(), approximate(x, 1.0 / a.sqrt())),
        "log_clamp" => |x, a, _, _| finite(x.format(), approximate(x, libm::log2(a))),
        "rcp_legacy" => |x, a, _, _| if a == 0.0 { a } else { approximate(x, 1.0 / a) },
        "rsq_legacy" => |x, a, _, _| {
            if a == 0.0 {
                a
            } else {
                approximate(x, 1.0 / a.sqrt())
            }
        },
        "sin" if bounded => |_, a, _, _| sine(within_256_turns(a)),
        "cos" if bounded => |_, a, _, _| cosine(within_256_turns(a)),
        "sin" => |_, a, _, _| sine(a),
        "cos" => |_, a, _, _| cosine(a),
        _ => return None,
    };
    let operation =
        Operation::new(name, Function::Float(function)).with_rounding(Rounding::NearestEven);
    let periodic = matches!(name.stem, "sin" | "cos");
    Some(if periodic {
        operation
    } else {
        operation.with_denormals(Denormals::Flush(Format::F32))
    })
}

/// A result that the hardware promises to 1 ulp in f32, and to 2^29 ulp in f64. It depends only on
/// the exact value and the seed, so that equal sources give equal results.
fn approximate(x: &Context, exact: f64) -> f64 {
    let Some(seed) = x.perturb.filter(|_| exact.is_normal()) else {
        return exact;
    };
    let random = scramble(exact.to_bits() ^ seed);
    let nearest = exact as f32;
    match x.format() {
        Format::F64 if frexp(exact).0.abs() != 0.5 => {
            exact * (1.0 + random as i64 as f64 * power_of_two(-63 - 24))
        }
        Format::F32 if random & 3 != 0 && nearest.is_normal() && f64::from(nearest) != exact => {
            let other = if f64::from(nearest) < exact {
                nearest.next_up()
            } else {
                nearest.next_down()
            };
            if other.is_normal() {
                other.into()
            } else {
                exact
            }
        }
        _ => exact,
    }
}

fn finite(format: Format, value: f64) -> f64 {
    value.clamp(-format.largest(), format.largest())
}

fn within_256_turns(turns: f64) -> f64 {
    if turns.is_finite() && turns.abs() > 256.0 {
        0.0
    } else {
        turns
    }
}

fn sine(turns: f64) -> f64 {
    let turns = if turns.abs() > 0.5 {
        turns - turns.round()
    } else {
        turns
    };
    libm::sin(
        TAU * if turns.abs() > 0.25 {
            0.5f64.copysign(turns) - turns
        } else {
            turns
        },
    )
}

fn cosine(turns: f64) -> f64 {
    sine(0.25 - (turns - turns.round()).abs())
}

/// The product is rounded and flushed before the sum.
fn unfused(rounding: Rounding, format: Format, a: f64, b: f64, c: f64) -> f64 {
    rounding.add(
        format.decode(format.flush(rounding.encode(format, a * b))),
        c,
    )
}

/// The NaN if there is one, and otherwise the smaller, with -0 below +0.
fn minimum(a: f64, b: f64) -> f64 {
    if a.is_nan() || !b.is_nan() && a.total_cmp(&b).is_le() {
        a
    } else {
        b
    }
}

fn maximum(a: f64, b: f64) -> f64 {
    -minimum(-a, -b)
}

/// The smaller, and a NaN only if both are.
pub(crate) fn min_number(a: f64, b: f64) -> f64 {
    if b.is_nan() || !a.is_nan() && a.total_cmp(&b).is_le() {
        a
    } else {
        b
    }
}

pub(crate) fn max_number(a: f64, b: f64) -> f64 {
    -min_number(-a, -b)
}

fn min(x: &Context, a: f64, b: f64) -> f64 {
    match [a, b]
        .into_iter()
        .find(|&value| x.ieee && is_signalling(value))
    {
        Some(nan) => crate::float::quieted(nan),
        None => min_number(a, b),
    }
}

fn max(x: &Context, a: f64, b: f64) -> f64 {
    -min(x, -a, -b)
}

fn median(x: &Context, a: f64, b: f64, c: f64) -> f64 {
    if a.is_nan() || b.is_nan() || c.is_nan() {
        min(x, min(x, a, b), c)
    } else {
        maximum(minimum(a, b), minimum(maximum(a, b), c))
    }
}

/// The bit that `v_cmp_class` tests.
pub(super) fn class(format: Format, value: f64) -> u32 {
    let rank = match value.abs() {
        _ if value.is_nan() => return u32::from(!is_signalling(value)),
        0.0 => 0,
        f64::INFINITY => 3,
        size => 1 + u32::from(size >= format.min_normal()),
    };
    if value.is_sign_negative() {
        5 - rank
    } else {
        6 + rank
    }
}

/// The face, the two coordinates on it, and twice the major axis.
fn cube(x: f64, y: f64, z: f64) -> [f64; 4] {
    if z.abs() >= x.abs() && z.abs() >= y.abs() {
        if z < 0.0 {
            [5.0, -x, -y, 2.0 * z]
        } else {
            [4.0, x, -y, 2.0 * z]
        }
    } else if y.abs() >= x.abs() {
        if y < 0.0 {
            [3.0, x, -z, 2.0 * y]
        } else {
            [2.0, x, z, 2.0 * y]
        }
    } else if x < 0.0 {
        [1.0, z, -y, 2.0 * x]
    } else {
        [0.0, -z, -y, 2.0 * x]
    }
}

/// The 53 bits of 2/pi that matter for reducing `angle`, or a later `segment` of 53.
fn two_over_pi(angle: f64, segment: i32) -> f64 {
    #[rustfmt::skip]
    const FRACTION: [u64; 19] = [
        0xa2f9_836e_4e44_1529, 0xfc27_57d1_f534_ddc0, 0xdb62_9599_3c43_9041, 0xfe51_63ab_debb_c561,
        0xb724_6e3a_424d_d2e0, 0x0649_2eea_09d1_921c, 0xfe1d_eb1c_b129_a73e, 0xe882_35f5_2ebb_4484,
        0xe99c_7026_b45f_7e41, 0x3991_d639_8353_39f4, 0x9c84_5f8b_bdf9_283b, 0x1ff8_97ff_de05_980f,
        0xef2f_118b_5a0a_6d1f, 0x6d36_7ecf_27cb_09b7, 0x4f46_3f66_9e5f_ea2d, 0x7527_bac7_ebe5_f17b,
        0x3d07_39f7_8a52_92ea, 0x6bfb_5fb1_1f8d_5d08, 0x5603_3046_fc7b_0000,
    ];
    let exponent = Format::F64.biased_exponent(angle);
    let skipped = segment * 53 + (exponent - 1077).max(0);
    let word = |index: i32| u128::from(FRACTION.get(index as usize).copied().unwrap_or(0));
    let window = (word(skipped / 64) << 64 | word(skipped / 64 + 1)) << (skipped % 64);
    ldexp(
        (window >> 75) as f64,
        (if exponent >= 1968 { 128 } else { 0 } - 53 - skipped).into(),
    )
}
