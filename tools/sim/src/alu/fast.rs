//! The commonest vector operations, 32 lanes at a time, for sources that are wholly defined.

use std::array::from_fn;

use rgcn_gpus::Target;
use rgcn_isa::{Inst, Modifiers, Opcode, OperandType, OutputModifier};
use smallvec::SmallVec;

use super::operation::{self, Function, Name, Type};
use crate::float::{Format, add_to_odd};
use crate::registers::{Storage, lanes_in};
use crate::rounding::Rounding;
use crate::wave::Wave;

type Row = [u32; 32];

struct Sources<'a> {
    /// The dwords of all sources but a lane mask, in order.
    rows: [&'a Row; 5],
    mask: u32,
    /// The outcomes that a comparison accepts.
    accepted: u32,
}

/// Fills in the dwords of the result, and returns the flags.
type RowFunction = fn(&Sources, &mut [Row; 2]) -> u32;

#[derive(Clone)]
pub(super) struct Fast {
    function: RowFunction,
    /// Each dword, with the bits that `abs` clears and `neg` flips.
    dwords: SmallVec<[(Storage, u32, u32); 5]>,
    mask: Storage,
    accepted: u32,
    is_float: bool,
}

/// Each lane's bit, since baseline x86 cannot shift the elements of a vector by different amounts.
const BITS: Row = {
    let (mut bits, mut lane) = ([0; 32], 0);
    while lane < 32 {
        bits[lane] = 1 << lane;
        lane += 1;
    }
    bits
};

impl Fast {
    pub fn new(inst: &Inst, sources: [Storage; 3], target: Target) -> Option<Fast> {
        let Modifiers {
            clamp: false,
            omod: OutputModifier::None,
            op_sel: 0,
            abs,
            neg,
            ..
        } = inst.mods
        else {
            return None;
        };
        if inst.mods.has_dpp() || inst.mods.has_sdwa() {
            return None;
        }
        let (function, accepted) =
            match operation::comparison(&Name::parse(inst.opcode.name(), target)) {
                Some(operation::Operation {
                    function: Function::Compare(accepted),
                    sources,
                    ..
                }) => (comparer(sources[0])?, accepted),
                _ => (
                    integer_function(inst.opcode).or_else(|| float_function(inst.opcode))?,
                    0,
                ),
            };
        let is_float = inst.opcode.src(0).ty.is_float();
        let mut fast = Fast {
            function,
            dwords: SmallVec::new(),
            mask: Storage::NONE,
            accepted: accepted.into(),
            is_float,
        };
        for (position, (spec, place)) in inst.opcode.srcs().iter().zip(sources).enumerate() {
            let sign = |mask: u8| u32::from(mask >> position & 1) << 31;
            match spec.ty {
                OperandType::Mask => fast.mask = place,
                _ => fast.dwords.extend(
                    (0..spec.dwords.into()).map(|at| (place.dword(at), sign(abs), sign(neg))),
                ),
            }
        }
        Some(fast)
    }

    /// Returns the flags, or `None` having done nothing if the sources or the mode need the general
    /// path.
    pub fn run(&self, wave: &mut Wave, result: Storage) -> Option<u64> {
        let registers = &mut wave.registers;
        let (exec, mask) = (registers.exec(), registers.read(self.mask, 0));
        let is_defined = |&(place, ..): &(Storage, u32, u32)| match place {
            Storage::Vector { index, .. } => {
                registers.vectors[usize::from(index)].tainted & exec == 0
            }
            _ => registers.read(place, 0).undefined == 0,
        };
        let is_default = wave.mode.keeps_denormals(Format::F32)
            && wave.mode.rounding(Format::F32) == Rounding::NearestEven;
        if self.is_float && !is_default
            || mask.undefined & exec != 0
            || !self.dwords.iter().all(is_defined)
        {
            return None;
        }
        let (copies, out) = (&mut wave.rows.0, &mut wave.rows.1);
        let mut flags = 0;
        for first in [0, 32] {
            let active = (exec >> first) as u32;
            if active == 0 {
                continue;
            }
            let mut sources = Sources {
                rows: [&[0; 32]; 5],
                mask: (mask.bits >> first) as u32,
                accepted: self.accepted,
            };
            for ((row, copy), &(place, clear, flip)) in sources
                .rows
                .iter_mut()
                .zip(copies.iter_mut())
                .zip(&self.dwords)
            {
                *row = if let Storage::Vector { index, .. } = place {
                    let own: &Row =
                        registers.vectors[usize::from(index)].lanes[first..].first_chunk()?;
                    if clear | flip == 0 {
                        own
                    } else {
                        *copy = from_fn(|lane| own[lane] & !clear ^ flip);
                        copy
                    }
                } else {
                    *copy = [registers.read(place, 0).bits as u32 & !clear ^ flip; 32];
                    copy
                };
            }
            flags |= u64::from((self.function)(&sources, out) & active) << first;
            let Storage::Vector { index, wide } = result else {
                continue;
            };
            for (vector, row) in registers.vectors[usize::from(index)..]
                .iter_mut()
                .zip(&out[..1 + usize::from(wide)])
            {
                let lanes = &mut vector.lanes[first..first + 32];
                if active == !0 {
                    lanes.copy_from_slice(row);
                } else {
                    lanes_in(active.into()).for_each(|lane| lanes[lane % 32] = row[lane % 32]);
                }
                vector.tainted &= !(u64::from(active) << first);
            }
        }
        Some(flags)
    }
}

#[inline(always)]
fn map(sources: &Sources, out: &mut [Row; 2], function: impl Fn(u32, u32, u32) -> u32) -> u32 {
    let [a, b, c, ..] = sources.rows;
    for lane in 0..32 {
        out[0][lane] = function(a[lane], b[lane], c[lane]);
    }
    0
}

#[inline(always)]
fn map_wide(out: &mut [Row; 2], function: impl Fn(usize) -> u64) {
    let [lows, highs] = out;
    for (lane, (low, high)) in lows.iter_mut().zip(highs).enumerate() {
        let bits = function(lane);
        (*low, *high) = (bits as u32, (bits >> 32) as u32);
    }
}

#[inline(always)]
fn gather(holds: impl Fn(usize) -> bool) -> u32 {
    (0..32).fold(0, |mask, lane| {
        mask | BITS[lane] & u32::from(holds(lane)).wrapping_neg()
    })
}

#[inline(always)]
fn pair(sources: &Sources, first: usize, lane: usize) -> u64 {
    u64::from(sources.rows[first][lane]) | u64::from(sources.rows[first + 1][lane]) << 32
}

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

fn integer_function(opcode: Opcode) -> Option<RowFunction> {
    use Opcode::*;
    Some(match opcode {
        VMovB32 | VAccvgprReadB32 | VAccvgprWriteB32 | VAccvgprMovB32 => {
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
        VCndmaskB32 => |s, out| {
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
        _ => return None,
    })
}

fn float_function(opcode: Opcode) -> Option<RowFunction> {
    use Opcode::*;
    const F: fn(u32) -> f32 = f32::from_bits;
    Some(match opcode {
        VAddF32 => |s, out| map(s, out, |a, b, _| (F(a) + F(b)).to_bits()),
        VSubF32 => |s, out| map(s, out, |a, b, _| (F(a) - F(b)).to_bits()),
        VMulF32 => |s, out| map(s, out, |a, b, _| (F(a) * F(b)).to_bits()),
        VFmaF32 | VFmacF32 | VFmaakF32 | VFmamkF32 => fma,
        _ => return None,
    })
}

/// Works in f64, because the host may have no FMA. Rounding twice goes wrong only where the first
/// rounding gives a tie or a denormal.
fn fma(sources: &Sources, out: &mut [Row; 2]) -> u32 {
    let number = |source: usize, lane: usize| f64::from(f32::from_bits(sources.rows[source][lane]));
    let [results, dropped] = out;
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

fn comparer(ty: Type) -> Option<RowFunction> {
    #[inline(always)]
    fn compare<T: PartialOrd>(sources: &Sources, value: impl Fn(u32) -> T) -> u32 {
        let [a, b] = [0, 1].map(|source| {
            let (row, value) = (sources.rows[source], &value);
            move |lane: usize| value(row[lane])
        });
        let [less, equal, greater] = [
            gather(|at| a(at) < b(at)),
            gather(|at| a(at) == b(at)),
            gather(|at| a(at) > b(at)),
        ];
        let outcomes = [less, equal, greater, !(less | equal | greater)];
        (0..4)
            .filter(|outcome| sources.accepted >> outcome & 1 != 0)
            .fold(0, |mask, outcome| mask | outcomes[outcome])
    }
    Some(match ty {
        Type::U32 => |sources, _| compare(sources, |bits| bits),
        Type::Signed(32) => |sources, _| compare(sources, |bits| bits as i32),
        Type::F32 => |sources, _| compare(sources, f32::from_bits),
        _ => return None,
    })
}
