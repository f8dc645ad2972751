//! The commonest vector operations, 32 lanes at a time, for sources that are wholly defined.

mod floating;
mod integer;

use std::array::from_fn;

use rgcn_gpus::Target;
use rgcn_isa::{Inst, Opcode, OperandType, OutputModifier};
use smallvec::SmallVec;

use super::operation::{self, Function, Name, Type};
use crate::float::Format;
use crate::registers::{Registers, Storage, lanes_in};
use crate::rounding::Rounding;
use crate::shadow::low_bits;
use crate::wave::Wave;

type Row = [u32; 32];

struct Sources<'a> {
    /// The dwords of all sources but a lane mask, in order.
    rows: [&'a Row; 6],
    mask: u32,
    /// The outcomes that a comparison accepts.
    accepted: u32,
}

/// Fills in the dwords of the result, and returns the flags.
type RowFunction = fn(&Sources, &mut [Row; 2]) -> u32;

/// A dword of a source, and what selects and modifiers do to it.
#[derive(Clone, Copy)]
struct Dword {
    place: Storage,
    shift: u32,
    /// The bits that count, and those of them that `abs` keeps and that `neg` flips.
    used: u32,
    kept: u32,
    flipped: u32,
}

impl Dword {
    #[inline(always)]
    fn apply(&self, bits: u32) -> u32 {
        bits >> self.shift & self.kept ^ self.flipped
    }

    #[inline(always)]
    fn is_defined(&self, registers: &Registers, exec: u64) -> bool {
        match self.place {
            Storage::Vector { index, .. } => {
                registers.vectors[usize::from(index)].is_defined(exec, self.used << self.shift)
            }
            place => registers.read(place, 0).undefined as u32 >> self.shift & self.used == 0,
        }
    }

    fn has_nan(&self, registers: &Registers, exec: u64) -> bool {
        let infinity = if self.used == 0xffff {
            0x7c00
        } else {
            0x7f80_0000
        };
        let is_nan = |bits: u32| (bits >> self.shift & self.used >> 1) as i32 > infinity;
        let Storage::Vector { index, .. } = self.place else {
            return is_nan(registers.read(self.place, 0).bits as u32);
        };
        let rows = registers.vectors[usize::from(index)]
            .lanes
            .as_chunks::<32>()
            .0;
        let mut rows = rows.iter().zip([exec as u32, (exec >> 32) as u32]);
        rows.any(|(row, active)| active != 0 && gather(|lane| is_nan(row[lane])) & active != 0)
    }
}

/// Where a result of 16 bits goes.
#[derive(Clone, Copy)]
pub(super) struct Half {
    pub shift: u32,
    /// Whether the other half is kept, and not cleared.
    pub keeps: bool,
}

#[derive(Clone)]
pub(super) struct Fast {
    function: RowFunction,
    dwords: SmallVec<[Dword; 3]>,
    half: Option<Half>,
    mask: Storage,
    accepted: u32,
    is_float: bool,
    /// Whether the function is [one of numbers](floating::function_of_numbers).
    needs_numbers: bool,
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
    pub fn new(
        inst: &Inst,
        sources: [Storage; 3],
        half: Option<Half>,
        target: Target,
    ) -> Option<Fast> {
        let (opcode, mods) = (inst.opcode, inst.mods);
        let extends = mods
            .sdwa()
            .is_some_and(|sdwa| sdwa.sign_extend != [false; 2]);
        if mods.clamp || mods.omod != OutputModifier::None || mods.has_dpp() || extends {
            return None;
        }
        let of_numbers = floating::function_of_numbers(opcode);
        let (function, accepted) = if opcode.is_compare() {
            let operation = operation::comparison(&Name::parse(opcode.name(), target))?;
            let Function::Compare(accepted) = operation.function else {
                return None;
            };
            (comparer(operation.sources[0])?, accepted)
        } else {
            (
                integer::function(opcode)
                    .or(floating::function(opcode))
                    .or(of_numbers)?,
                0,
            )
        };
        let mut fast = Fast {
            function,
            dwords: SmallVec::new(),
            half,
            mask: Storage::NONE,
            accepted: accepted.into(),
            is_float: opcode.src(0).ty.is_float() || floating::function(opcode).is_some(),
            needs_numbers: of_numbers.is_some(),
        };
        let sources = opcode.srcs().iter().zip(sources).enumerate();
        if matches!(
            opcode,
            Opcode::VPkAddF32 | Opcode::VPkMulF32 | Opcode::VPkFmaF32
        ) {
            for (select, negate) in [(mods.op_sel, mods.neg), (mods.op_sel_hi, mods.abs)] {
                fast.dwords
                    .extend(sources.clone().map(|(position, (_, place))| Dword {
                        place: place.dword(usize::from(select >> position & 1)),
                        shift: 0,
                        used: !0,
                        kept: !0,
                        flipped: u32::from(negate >> position & 1) << 31,
                    }));
            }
            return Some(fast);
        }
        for (position, (spec, place)) in sources {
            if spec.ty == OperandType::Mask {
                fast.mask = place;
                continue;
            }
            let is_set = |mask: u8| u32::from(mask >> position & 1);
            let bits = if inst.src_type(position).is_16_bit() {
                16
            } else {
                32
            };
            let (shift, field) = match mods.sdwa().filter(|_| position < 2) {
                Some(sdwa) => sdwa.src[position].field(),
                None => ((32 - bits) * is_set(mods.op_sel), bits),
            };
            if fast.is_float && field < bits {
                return None;
            }
            let used = low_bits(field.min(bits)) as u32;
            fast.dwords.extend((0..spec.dwords.into()).map(|at| Dword {
                place: place.dword(at),
                shift,
                used,
                kept: used & !(is_set(mods.abs) << (bits - 1)),
                flipped: is_set(mods.neg) << (bits - 1),
            }));
        }
        Some(fast)
    }

    fn applies(&self, wave: &Wave, perturbs: bool) -> bool {
        let (registers, mode, exec) = (&wave.registers, wave.mode, wave.registers.exec());
        let is_default =
            |format| mode.keeps_denormals(format) && mode.rounding(format) == Rounding::NearestEven;
        let has_numbers = || {
            !perturbs
                && !mode.saturates()
                && is_default(Format::F16)
                && !self
                    .dwords
                    .iter()
                    .any(|dword| dword.has_nan(registers, exec))
        };
        (!self.is_float || is_default(Format::F32))
            && registers.read(self.mask, 0).undefined & exec == 0
            && self
                .dwords
                .iter()
                .all(|dword| dword.is_defined(registers, exec))
            && (!self.needs_numbers || has_numbers())
    }

    /// Returns the flags, or `None` having done nothing if the sources or the mode need the general
    /// path.
    pub fn run(&self, wave: &mut Wave, result: Storage, perturbs: bool) -> Option<u64> {
        if !self.applies(wave, perturbs) {
            return None;
        }
        let registers = &mut wave.registers;
        let (exec, mask) = (registers.exec(), registers.read(self.mask, 0));
        let (copies, out) = (&mut wave.rows.0, &mut wave.rows.1);
        let mut flags = 0;
        for first in [0, 32] {
            let active = (exec >> first) as u32;
            if active == 0 {
                continue;
            }
            let mut sources = Sources {
                rows: [&[0; 32]; 6],
                mask: (mask.bits >> first) as u32,
                accepted: self.accepted,
            };
            for ((row, copy), dword) in sources
                .rows
                .iter_mut()
                .zip(copies.iter_mut())
                .zip(&self.dwords)
            {
                *row = if let Storage::Vector { index, .. } = dword.place {
                    let own: &Row =
                        registers.vectors[usize::from(index)].lanes[first..].first_chunk()?;
                    if !dword.kept | dword.flipped == 0 {
                        own
                    } else {
                        *copy = from_fn(|lane| dword.apply(own[lane]));
                        copy
                    }
                } else {
                    *copy = [dword.apply(registers.read(dword.place, 0).bits as u32); 32];
                    copy
                };
            }
            flags |= u64::from((self.function)(&sources, out) & active) << first;
            let Storage::Vector { index, wide } = result else {
                continue;
            };
            let vectors = &mut registers.vectors[usize::from(index)..];
            match self.half {
                Some(Half { shift, keeps: true }) => {
                    let mut row = [0; 64];
                    row[first..first + 32].copy_from_slice(&out[0]);
                    vectors[0].set_halves(&row, shift, u64::from(active) << first, true);
                    continue;
                }
                Some(Half { shift, .. }) => out[0] = out[0].map(|bits| (bits & 0xffff) << shift),
                None => {}
            }
            for (vector, row) in vectors.iter_mut().zip(&out[..1 + usize::from(wide)]) {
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
