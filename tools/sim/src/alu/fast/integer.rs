//! Integer operations and moves on a row of lanes.

use std::array::from_fn;

use rgcn_isa::Opcode;

use super::{BITS, Row, RowFunction, gather, map, map_wide, pair};
use crate::alu::integer::permuted_byte;

fn add_with_carry(a: &Row, b: &Row, carries: u32, out: &mut Row) -> u32 {
    for lane in 0..32 {
        out[lane] = a[lane]
            .wrapping_add(b[lane])
            .wrapping_add(u32::from(carries & BITS[lane] != 0));
    }
    gather(|lane| (a[lane] & b[lane] | (a[lane] | b[lane]) & !out[lane]) >> 31 != 0)
}

fn subtract_with_borrow(a: &Row, b: &Row, borrows: u32, out: &mut Row) -> u32 {
    !add_with_carry(a, &from_fn(|lane| !b[lane]), !borrows, out)
}

pub(super) fn function(opcode: Opcode) -> Option<RowFunction> {
    use Opcode::*;
    Some(match opcode {
        VMovB16 | VMovB32 | VAccvgprReadB32 | VAccvgprWriteB32 | VAccvgprMovB32 => {
            |s, out| map(s, out, |a, _, _| a)
        }
        VAddNcU32 | VAdd3U32 => |s, out| map(s, out, |a, b, c| a.wrapping_add(b).wrapping_add(c)),
        VSubNcU32 => |s, out| map(s, out, |a, b, _| a.wrapping_sub(b)),
        VSubrevNcU32 => |s, out| map(s, out, |a, b, _| b.wrapping_sub(a)),
        VAddCoU32 | VAddCoCiU32 => {
            |s, out| add_with_carry(s.rows[0], s.rows[1], s.mask, &mut out[0])
        }
        VSubCoU32 | VSubCoCiU32 => {
            |s, out| subtract_with_borrow(s.rows[0], s.rows[1], s.mask, &mut out[0])
        }
        VAndB32 | VAndOrB32 => |s, out| map(s, out, |a, b, c| a & b | c),
        VOrB32 | VOr3B32 => |s, out| map(s, out, |a, b, c| a | b | c),
        VXorB32 | VXor3B32 => |s, out| map(s, out, |a, b, c| a ^ b ^ c),
        VLshlrevB32 => |s, out| map(s, out, |a, b, _| b.wrapping_shl(a)),
        VLshrrevB32 => |s, out| map(s, out, |a, b, _| b.wrapping_shr(a)),
        VAshrrevI32 => |s, out| map(s, out, |a, b, _| (b as i32).wrapping_shr(a) as u32),
        VLshlAddU32 => |s, out| map(s, out, |a, b, c| a.wrapping_shl(b).wrapping_add(c)),
        VLshlOrB32 => |s, out| map(s, out, |a, b, c| a.wrapping_shl(b) | c),
        VAddLshlU32 => |s, out| map(s, out, |a, b, c| a.wrapping_add(b).wrapping_shl(c)),
        VBfeU32 => |s, out| {
            map(s, out, |a, b, c| {
                a.wrapping_shr(b) & !u32::MAX.wrapping_shl(c)
            })
        },
        VMulI32I24 | VMadI32I24 => |s, out| {
            let low = |bits: u32| ((bits << 8) as i32 >> 8) as u32;
            map(s, out, |a, b, c| {
                low(a).wrapping_mul(low(b)).wrapping_add(c)
            })
        },
        VMinI32 => |s, out| map(s, out, |a, b, _| (a as i32).min(b as i32) as u32),
        VMaxI32 => |s, out| map(s, out, |a, b, _| (a as i32).max(b as i32) as u32),
        VMulLoU32 => |s, out| map(s, out, |a, b, _| a.wrapping_mul(b)),
        VMulHiU32 => |s, out| {
            map(s, out, |a, b, _| {
                ((u64::from(a) * u64::from(b)) >> 32) as u32
            })
        },
        VMulU32U24 | VMadU32U24 => |s, out| {
            map(s, out, |a, b, c| {
                (a & 0xff_ffff).wrapping_mul(b & 0xff_ffff).wrapping_add(c)
            })
        },
        VCndmaskB32 | VCndmaskB16 => |s, out| {
            for (lane, out) in out[0].iter_mut().enumerate() {
                let chosen = u32::from(s.mask & BITS[lane] != 0).wrapping_neg();
                *out = s.rows[0][lane] & !chosen | s.rows[1][lane] & chosen;
            }
            0
        },
        VLshlrevB64 => |s, out| {
            map_wide(out, |lane| pair(s, 1, lane).wrapping_shl(s.rows[0][lane]));
            0
        },
        VMadI64I32 => |s, out| {
            let signed = |source: usize, lane: usize| i64::from(s.rows[source][lane] as i32);
            let sum =
                |lane| (signed(0, lane) * signed(1, lane)).overflowing_add(pair(s, 2, lane) as i64);
            map_wide(out, |lane| sum(lane).0 as u64);
            gather(|lane| (sum(lane).0 < 0) != sum(lane).1)
        },
        VMovB64 => |s, out| {
            *out = [*s.rows[0], *s.rows[1]];
            0
        },
        VLshlAddU64 => |s, out| {
            map_wide(out, |lane| {
                (pair(s, 0, lane) << (s.rows[2][lane] & 7)).wrapping_add(pair(s, 3, lane))
            });
            0
        },
        VMadU64U32 => |s, out| {
            let sum = |lane: usize| {
                (u64::from(s.rows[0][lane]) * u64::from(s.rows[1][lane]))
                    .overflowing_add(pair(s, 2, lane))
            };
            map_wide(out, |lane| sum(lane).0);
            gather(|lane| sum(lane).1)
        },
        VXadU32 => |s, out| map(s, out, |a, b, c| (a ^ b).wrapping_add(c)),
        VBfiB32 => |s, out| map(s, out, |a, b, c| a & b | !a & c),
        VMinU32 => |s, out| map(s, out, |a, b, _| a.min(b)),
        VMaxU32 => |s, out| map(s, out, |a, b, _| a.max(b)),
        VPermB32 => |s, out| {
            map(s, out, |a, b, selectors| {
                let bytes = (u64::from(a) << 32 | u64::from(b)) as i64;
                u32::from_le_bytes(
                    selectors
                        .to_le_bytes()
                        .map(|selector| permuted_byte(bytes, selector.into()) as u8),
                )
            })
        },
        _ => return None,
    })
}
