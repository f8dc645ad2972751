//! Integer and bit operations.

use super::operation::{Context, Flag, Function, IntFunction, Name, Operation, Type};
use crate::float::Format;
use crate::rounding::Rounding;
use crate::shadow::{low_bits, sign_extend};

pub(super) fn operation(name: &Name, scalar: bool) -> Option<Operation> {
    arithmetic(name, scalar)
        .or_else(|| bitwise(name, scalar))
        .or_else(|| bytewise(name))
}

fn arithmetic(name: &Name, scalar: bool) -> Option<Operation> {
    let plain = |function: IntFunction| Operation::new(name, Function::Int(function));
    let carrying = |function| plain(function).with_flag(Flag::Overflow);
    Some(match name.stem {
        // The third source is the carry, or zero.
        "add" | "addk" | "addc" | "add_nc" | "add_co" | "add_co_ci" | "add3" => {
            carrying(|_, a, b, c| a.wrapping_add(b).wrapping_add(c))
        }
        "sub" | "subb" | "sub_nc" | "sub_co" | "sub_co_ci" => {
            carrying(|_, a, b, c| a.wrapping_sub(b) - c)
        }
        "subrev_nc" | "subrev_co" | "subrev_co_ci" => carrying(|_, a, b, c| b - a - c),
        "lshl1_add" => carrying(|_, a, b, _| (a << 1) + b),
        "lshl2_add" => carrying(|_, a, b, _| (a << 2) + b),
        "lshl3_add" => carrying(|_, a, b, _| (a << 3) + b),
        "lshl4_add" => carrying(|_, a, b, _| (a << 4) + b),
        "lshl_add" if name.result() == Type::U64 => {
            plain(|_, a, b, c| (a << (b & 7)).wrapping_add(c))
        }
        "lshl_add" => plain(|_, a, b, c| (a << (b & 31)).wrapping_add(c)),
        "add_lshl" => plain(|_, a, b, c| (a + b) << (c & 31)),
        "xad" => plain(|_, a, b, c| (a ^ b) + c),
        "mul" | "mulk" | "mul_lo" | "mad" | "mad_legacy" => plain(|_, a, b, c| {
            a.wrapping_mul(b).wrapping_add(c)
        })
        .with_flag(match name.result() {
            Type::Signed(_) => {
                Flag::Int(|a, b, c| i128::from(a.wrapping_mul(b)) + i128::from(c) < 0)
            }
            _ => Flag::Int(|a, b, c| (a.wrapping_mul(b) as u64).checked_add(c as u64).is_none()),
        }),
        "mul_hi" => plain(|_, a, b, _| a.wrapping_mul(b) >> 32),
        "abs" => plain(|_, a, _, _| a.abs()),
        "absdiff" => plain(|_, a, b, _| i64::from((a - b) as i32).abs()),
        "min" if scalar => plain(|_, a, b, _| a.min(b)).with_flag(Flag::Int(|a, b, _| a < b)),
        "max" if scalar => plain(|_, a, b, _| a.max(b)).with_flag(Flag::Int(|a, b, _| a > b)),
        "min" => plain(|_, a, b, _| a.min(b)),
        "max" => plain(|_, a, b, _| a.max(b)),
        "min3" => plain(|_, a, b, c| a.min(b).min(c)),
        "max3" => plain(|_, a, b, c| a.max(b).max(c)),
        "med3" => plain(|_, a, b, c| c.clamp(a.min(b), a.max(b))),
        "minmax" => plain(|_, a, b, c| a.min(b).max(c)),
        "maxmin" => plain(|_, a, b, c| a.max(b).min(c)),
        "mov" | "movk" | "sext" | "cvt" | "accvgpr_read" | "accvgpr_write" | "accvgpr_mov" => {
            plain(|_, a, _, _| a)
        }
        "cselect" | "cmov" | "cmovk" => plain(|_, a, b, scc| if scc != 0 { a } else { b }),
        "cndmask" => plain(|_, a, b, mask| if mask != 0 { b } else { a }),
        _ => return None,
    })
}

fn bitwise(name: &Name, scalar: bool) -> Option<Operation> {
    let function: IntFunction = match name.stem {
        "not" => |_, a, _, _| !a,
        "and" => |_, a, b, _| a & b,
        "or" | "or3" => |_, a, b, c| a | b | c,
        "xor" | "xor3" => |_, a, b, c| a ^ b ^ c,
        "nand" => |_, a, b, _| !(a & b),
        "nor" => |_, a, b, _| !(a | b),
        "xnor" => |_, a, b, _| !(a ^ b),
        "and_not0" => |_, a, b, _| !a & b,
        "and_not1" => |_, a, b, _| a & !b,
        "or_not0" => |_, a, b, _| !a | b,
        "or_not1" => |_, a, b, _| a | !b,
        "and_or" => |_, a, b, c| a & b | c,
        "bfi" => |_, a, b, c| a & b | !a & c,
        "bitop3" => truth_table,
        "lshl" | "lshl_or" => |x, a, b, c| a << amount(x, b) | c,
        "lshr" => |x, a, b, _| (a as u64 >> amount(x, b)) as i64,
        "ashr" => |x, a, b, _| a >> amount(x, b),
        "lshlrev" => |x, a, b, _| b << amount(x, a),
        "lshrrev" => |x, a, b, _| (b as u64 >> amount(x, a)) as i64,
        "ashrrev" => |x, a, b, _| b >> amount(x, a),
        "alignbit" => |_, a, b, c| (a << 32 | b) >> (c & 31),
        "alignbyte" => |_, a, b, c| (a << 32 | b) >> (8 * (c & 3)),
        "bfe" if scalar => |x, a, b, _| extract(x, a, amount(x, b), (b >> 16 & 127) as u32),
        "bfe" => |x, a, b, c| extract(x, a, amount(x, b), amount(x, c)),
        "bfm" => |x, a, b, _| (low_bits(amount(x, a)) << amount(x, b)) as i64,
        "bitset0" => |x, a, old, _| old & !(1 << amount(x, a)),
        "bitset1" => |x, a, old, _| old | 1 << amount(x, a),
        "bitcmp0" => |x, a, b, _| !a >> amount(x, b) & 1,
        "bitcmp1" => |x, a, b, _| a >> amount(x, b) & 1,
        "brev" | "bfrev" => |x, a, _, _| a.reverse_bits() >> (64 - x.bits()),
        "clz" => |x, a, _, _| leading_zeros(x, a),
        "cls" => |x, a, _, _| leading_zeros(x, a ^ a >> 63),
        "ctz" => |_, a, _, _| {
            if a == 0 {
                -1
            } else {
                a.trailing_zeros().into()
            }
        },
        "ff0" => |x, a, _, _| {
            if a.trailing_ones() == x.bits() {
                -1
            } else {
                a.trailing_ones().into()
            }
        },
        "bcnt" | "bcnt1" => |_, a, b, _| i64::from(a.count_ones()) + b,
        "bcnt0" => |x, a, _, _| (x.bits() - a.count_ones()).into(),
        "mbcnt_lo" => |x, a, b, _| i64::from((a as u64 & low_bits(x.lane.into())).count_ones()) + b,
        "mbcnt_hi" => {
            |x, a, b, _| i64::from((a as u64 & low_bits(x.lane.into()) >> 32).count_ones()) + b
        }
        "bitreplicate" => {
            |_, a, _, _| (0..32).fold(0, |bits, at| bits | ((a >> at & 1) * 3) << (2 * at))
        }
        "quadmask" => |_, a, _, _| {
            (0..16).fold(0, |bits, at| {
                bits | i64::from(a >> (4 * at) & 15 != 0) << at
            })
        },
        "wqm" => {
            |_, a, _, _| ((a | a >> 1 | a >> 2 | a >> 3) & 0x1111_1111_1111_1111).wrapping_mul(15)
        }
        "prng" => |_, a, _, _| next_random(a as u32).into(),
        _ => return None,
    };
    Some(Operation::new(name, Function::Int(function)))
}

/// Operations on the parts of whole dwords.
fn bytewise(name: &Name) -> Option<Operation> {
    let function: IntFunction = match name.stem {
        "pack_ll" => |_, a, b, _| a & 0xffff | b << 16,
        "pack_lh" => |_, a, b, _| a & 0xffff | b & !0xffff,
        "pack_hl" => |_, a, b, _| a >> 16 | b << 16,
        "pack_hh" => |_, a, b, _| a >> 16 | b & !0xffff,
        "perm" => |_, a, b, c| pack(8, |at| permuted_byte(a << 32 | b, c >> (8 * at) & 255)),
        "lerp" => |_, a, b, c| pack(8, |at| (byte(a, at) + byte(b, at) + (byte(c, at) & 1)) >> 1),
        "sad" => |x, a, b, c| differences(x.bits(), a, b, false) + c,
        "sad_hi" => |_, a, b, c| (differences(8, a, b, false) << 16) + c,
        "msad" => |_, a, b, c| differences(8, a, b, true) + c,
        "qsad_pk" => |_, a, b, c| {
            pack(16, |at| {
                differences(8, a >> (8 * at), b, false) + (c >> (16 * at) & 0xffff)
            })
        },
        "mqsad_pk" => |_, a, b, c| {
            pack(16, |at| {
                differences(8, a >> (8 * at), b, true) + (c >> (16 * at) & 0xffff)
            })
        },
        _ => return None,
    };
    let whole = if name.stem.ends_with("_pk") {
        Type::U64
    } else {
        Type::U32
    };
    Some(
        Operation::new(name, Function::Int(function))
            .with_sources(whole)
            .with_result(whole),
    )
}

/// `v_dot*`, of integers or floats. The types of the elements are in the context.
pub(super) fn dot(name: &Name) -> Operation {
    let function: IntFunction = match name.result() {
        Type::F32 => |x, a, b, c| float_dot(x, a, b, Type::F32.number(c as u64)),
        Type::Float(_) => |x, a, b, c| float_dot(x, a, b, x.elements[1].number(c as u64)),
        _ => |x, a, b, c| {
            let product =
                |at| x.elements[0].integer(a as u64 >> at) * x.elements[1].integer(b as u64 >> at);
            (0..32).step_by(x.bits() as usize).map(product).sum::<i64>() + c
        },
    };
    // The manual has the bf16 result rounded to nearest, but a gfx1200 was measured to truncate it:
    // triton-lang/triton#11227.
    let rounding = match name.result() {
        Type::Float(Format::BF16) => Rounding::TowardZero,
        _ => Rounding::NearestEven,
    };
    Operation::new(name, Function::Int(function))
        .with_rounding(rounding)
        .with_source(0, Type::U32)
        .with_source(1, Type::U32)
}

fn float_dot(x: &Context, a: i64, b: i64, accumulator: f64) -> i64 {
    let product = |at| x.elements[0].number(a as u64 >> at) * x.elements[1].number(b as u64 >> at);
    (0..32)
        .step_by(x.bits() as usize)
        .map(product)
        .fold(accumulator, |sum, term| sum + term)
        .to_bits() as i64
}

/// `v_prng_b32`.
pub(super) fn next_random(seed: u32) -> u32 {
    seed << 1 ^ ((seed >> 31) * 197)
}

fn amount(x: &Context, shift: i64) -> u32 {
    shift as u32 & (x.bits() - 1)
}

fn leading_zeros(x: &Context, value: i64) -> i64 {
    if value == 0 {
        -1
    } else {
        (value.leading_zeros() - (64 - x.bits())).into()
    }
}

fn extract(x: &Context, value: i64, first: u32, count: u32) -> i64 {
    match x.elements[1] {
        Type::Signed(_) if count > 0 => sign_extend((value >> first) as u64, count.min(64)),
        _ => (value as u64 >> first & low_bits(count)) as i64,
    }
}

fn truth_table(x: &Context, a: i64, b: i64, c: i64) -> i64 {
    let literal = |value: i64, wanted| if wanted != 0 { value } else { !value };
    let rows = (0..8).filter(|row| x.immediate >> row & 1 != 0);
    rows.fold(0, |bits, row| {
        bits | literal(a, row & 4) & literal(b, row & 2) & literal(c, row & 1)
    })
}

fn byte(value: i64, at: u32) -> i64 {
    value >> (8 * at) & 255
}

/// Four fields of `bits` each.
fn pack(bits: u32, field: impl Fn(u32) -> i64) -> i64 {
    (0..4).fold(0, |packed, at| {
        packed | (field(at) & low_bits(bits) as i64) << (bits * at)
    })
}

#[inline]
pub(super) fn permuted_byte(bytes: i64, selector: i64) -> i64 {
    match selector {
        0..8 => bytes >> (8 * selector),
        8..12 => -(bytes >> (16 * (selector - 8) + 15) & 1),
        12 => 0,
        _ => -1,
    }
}

/// The sum of absolute differences. If `masked`, a zero in `reference` leaves its field out.
pub(super) fn differences(bits: u32, value: i64, reference: i64, masked: bool) -> i64 {
    let mask = low_bits(bits) as i64;
    let fields = (0..32)
        .step_by(bits as usize)
        .map(|at| (value >> at & mask, reference >> at & mask));
    fields
        .filter(|&(_, reference)| !masked || reference != 0)
        .map(|(a, b)| (a - b).abs())
        .sum()
}
