//! Float operations on a row of lanes, in the default mode.

use rgcn_isa::Opcode;

use super::{Row, RowFunction, Sources, gather, map};
use crate::float::{add_to_odd, half_to_single, single_to_half};
use crate::registers::lanes_in;

const F: fn(u32) -> f32 = f32::from_bits;

/// The sources of a packed operation are those of the low result, and then those of the high one.
pub(super) fn function(opcode: Opcode) -> Option<RowFunction> {
    use Opcode::*;
    Some(match opcode {
        VAddF32 => |s, out| map(s, out, |a, b, _| (F(a) + F(b)).to_bits()),
        VSubF32 => |s, out| map(s, out, |a, b, _| (F(a) - F(b)).to_bits()),
        VMulF32 => |s, out| map(s, out, |a, b, _| (F(a) * F(b)).to_bits()),
        VFmaF32 | VFmacF32 | VFmaakF32 | VFmamkF32 => |s, out| fma(s, 0, &mut out[0]),
        VCvtF32I32 => |s, out| map(s, out, |a, _, _| (a as i32 as f32).to_bits()),
        VCvtF32U32 => |s, out| map(s, out, |a, _, _| (a as f32).to_bits()),
        _ => return None,
    })
}

/// Those that are right only if no source is a NaN, and no error is to be added.
pub(super) fn function_of_numbers(opcode: Opcode) -> Option<RowFunction> {
    use Opcode::*;
    Some(match opcode {
        VPkAddF32 => |s, out| packed(s, out, |a, b| a + b),
        VPkMulF32 => |s, out| packed(s, out, |a, b| a * b),
        VPkFmaF32 => |s, out| fma(s, 0, &mut out[0]) | fma(s, 3, &mut out[1]),
        VMaxF32 => |s, out| map(s, out, |a, b, _| rank(rank(a).max(rank(b)) as u32) as u32),
        VMinF32 => |s, out| map(s, out, |a, b, _| rank(rank(a).min(rank(b)) as u32) as u32),
        VMax3F32 => |s, out| {
            map(s, out, |a, b, c| {
                rank(rank(a).max(rank(b)).max(rank(c)) as u32) as u32
            })
        },
        VExpF32 => |s, out| {
            map(s, out, |a, _, _| {
                flush((libm::exp2(F(flush(a)).into()) as f32).to_bits())
            })
        },
        VRcpF32 => |s, out| map(s, out, |a, _, _| flush((1.0 / F(flush(a))).to_bits())),
        VCvtF16F32 => |s, out| map(s, out, |a, _, _| single_to_half(a)),
        VCvtPkF16F32 => |s, out| {
            map(s, out, |a, b, _| {
                single_to_half(a) | single_to_half(b) << 16
            })
        },
        VCvtPkBf16F32 => |s, out| {
            let round = |bits: u32| bits.wrapping_add(0x7fff + (bits >> 16 & 1)) >> 16;
            map(s, out, |a, b, _| round(a) | round(b) << 16)
        },
        VCvtF32F16 => |s, out| map(s, out, |a, _, _| half_to_single(a)),
        VMulF16 => |s, out| map(s, out, |a, b, _| half_product(a, b)),
        VPackB32F16 => |s, out| map(s, out, |a, b, _| a | b << 16),
        _ => return None,
    })
}

/// An f32 holds the exact product. Zero times infinity is the host's NaN, as on the general path.
#[inline(always)]
fn half_product(a: u32, b: u32) -> u32 {
    let product = F(half_to_single(a)) * F(half_to_single(b));
    single_to_half(product.to_bits()) | u32::from(product.is_nan()) << 9
}

/// Orders floats as integers, with -0 below +0. It is its own inverse.
#[inline(always)]
fn rank(bits: u32) -> i32 {
    (bits ^ ((bits as i32 >> 31) as u32 >> 1)) as i32
}

#[inline(always)]
fn flush(bits: u32) -> u32 {
    if bits & 0x7f80_0000 == 0 {
        bits & 1 << 31
    } else {
        bits
    }
}

#[inline(always)]
fn packed(sources: &Sources, out: &mut [Row; 2], function: impl Fn(f32, f32) -> f32) -> u32 {
    for (out, rows) in out.iter_mut().zip(sources.rows.chunks(2)) {
        for (lane, out) in out.iter_mut().enumerate() {
            *out = function(F(rows[0][lane]), F(rows[1][lane])).to_bits();
        }
    }
    0
}

/// Works in f64, because the host may have no FMA. Rounding twice goes wrong only where the first
/// rounding gives a tie or a denormal.
fn fma(sources: &Sources, first: usize, results: &mut Row) -> u32 {
    let number = |source: usize, lane: usize| f64::from(F(sources.rows[first + source][lane]));
    let mut dropped = [0; 32];
    for lane in 0..32 {
        let sum = number(0, lane) * number(1, lane) + number(2, lane);
        (results[lane], dropped[lane]) = ((sum as f32).to_bits(), (sum.to_bits() as u32) << 3);
    }
    let doubtful = gather(|lane| {
        (dropped[lane] == 1 << 31) | ((results[lane] << 1).wrapping_sub(1) < 1 << 24)
    });
    for lane in lanes_in(doubtful.into()) {
        results[lane] =
            (add_to_odd(number(0, lane) * number(1, lane), number(2, lane)) as f32).to_bits();
    }
    0
}
