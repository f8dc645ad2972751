//! Operations across the lanes of a wave. A value exists in active lanes only.

use super::wave::{Wave, lanes};
use super::{FaultKind, Word, Words};
use crate::{Dpp, Op, Value};

/// Where one lane's result comes from.
#[derive(Clone, Copy)]
enum Source {
    /// An operand, by its index, in some lane.
    Operand(usize, usize),
    Fill(Word),
    Undefined,
}

const ZERO: Source = Source::Fill(Word::known(0));

impl Wave<'_> {
    pub(super) fn cross_lanes(&mut self, value: Value) -> Result<(), FaultKind> {
        let function = self.frame.function;
        let (inst, operands) = (&function[value], function.operands(value));
        if let Op::Permlane16Swap | Op::Permlane32Swap = inst.op {
            self.swap_rows(value);
            return Ok(());
        }
        for lane in lanes(self.frame.active) {
            let words = match self.source(value, lane)? {
                Source::Operand(index, from) => {
                    Words::from_slice(self.frame.get(operands[index], from))
                }
                Source::Fill(word) => Words::from_elem(word, inst.ty.lanes() as usize),
                Source::Undefined => {
                    Words::from_elem(Word::unknown(inst.ty), inst.ty.lanes() as usize)
                }
            };
            self.frame.get_mut(value, lane).copy_from_slice(&words);
        }
        Ok(())
    }

    /// A lane whose partner is inactive gets an arbitrary value in place of the partner's.
    fn swap_rows(&mut self, value: Value) {
        let (inst, active) = (self.frame.function[value], self.frame.active);
        let row = if inst.op == Op::Permlane16Swap {
            16
        } else {
            32
        };
        for lane in lanes(active) {
            let (kept, partner) = (usize::from(lane & row != 0), lane ^ row);
            let mut words = [Word::unknown(inst.ty); 2];
            words[kept] = self.frame.get(inst.args[kept], lane)[0];
            if active >> partner & 1 != 0 {
                words[1 - kept] = self.frame.get(inst.args[kept], partner)[0];
            }
            self.frame.get_mut(value, lane).copy_from_slice(&words);
        }
    }

    fn source(&self, value: Value, lane: usize) -> Result<Source, FaultKind> {
        let (function, active) = (self.frame.function, self.frame.active);
        let (inst, operands) = (&function[value], function.operands(value));
        let size = self.context.launch.wave_size as usize;
        let word = |index: usize, lane| self.frame.get(operands[index], lane)[0];
        let uniform = |index| {
            word(index, lane)
                .defined()
                .filter(|_| lanes(active).all(|l| word(index, l) == word(index, lane)))
        };
        let uniform_lane = |index| {
            uniform(index)
                .map(|number| number as usize)
                .filter(|&number| number < size)
        };
        let addressed = |lane| {
            word(0, lane)
                .defined()
                .map(|address| address as usize / 4 % size)
        };
        let fetch = |index, from: usize, otherwise| {
            if from < size && active >> from & 1 != 0 {
                Source::Operand(index, from)
            } else {
                otherwise
            }
        };
        let source = match inst.op {
            Op::Ballot => {
                let gather = |part: fn(Word) -> u64| {
                    lanes(active).fold(0, |mask, l| mask | part(word(0, l)) << l)
                };
                let mask = Word {
                    bits: gather(|word| word.bits),
                    undefined: gather(|word| word.undefined),
                };
                Some(Source::Fill(mask.map(|bits| bits & inst.ty.lane_mask())))
            }
            Op::InverseBallot => uniform(0).map(|mask| Source::Fill(Word::known(mask >> lane & 1))),
            Op::ReadFirstLane => Some(Source::Operand(0, active.trailing_zeros() as usize)),
            Op::ReadLane => uniform_lane(1).map(|from| fetch(0, from, Source::Undefined)),
            Op::WriteLane => uniform(0)
                .and(uniform_lane(1))
                .map(|to| Source::Operand(if to == lane { 0 } else { 2 }, lane)),
            Op::Dpp => {
                let dpp = Dpp::from_bits(inst.imm());
                let old = Source::Operand(0, lane);
                let is_enabled =
                    dpp.row_mask >> (lane / 16) & dpp.bank_mask >> (lane / 4 % 4) & 1 != 0;
                let invalid = if dpp.bound_ctrl { ZERO } else { old };
                match (is_enabled, dpp_source(dpp.control.into(), lane, size)) {
                    (false, _) => Some(old),
                    // The manuals leave open what the rows get that a broadcast does not reach.
                    (true, None) if matches!(dpp.control, 0x142 | 0x143) => None,
                    (true, from) => Some(from.map_or(invalid, |from| fetch(1, from, invalid))),
                }
            }
            Op::Dpp8 => Some(fetch(
                0,
                lane & !7 | inst.imm() as usize >> (lane % 8 * 3) & 7,
                Source::Undefined,
            )),
            Op::Swizzle => {
                let from = swizzle_source(inst.imm() as usize, lane)
                    .ok_or(FaultKind::TargetDependent("swizzle"))?;
                Some(fetch(0, from, ZERO))
            }
            Op::BackPermute => addressed(lane).map(|from| fetch(1, from, ZERO)),
            Op::Shuffle => word(1, lane)
                .defined()
                .map(|from| fetch(0, from as usize % size, ZERO)),
            Op::Permute => lanes(active).try_fold(ZERO, |earlier, from| {
                addressed(from).map(|to| {
                    if to == lane {
                        Source::Operand(1, from)
                    } else {
                        earlier
                    }
                })
            }),
            Op::BackPermuteInactive => {
                addressed(lane).map(|from| fetch(1, from, Source::Undefined))
            }
            Op::Permlane16 | Op::PermlaneX16 | Op::Permlane16Var | Op::PermlaneX16Var => {
                let selector = if operands.len() == 3 {
                    word(2, lane).defined()
                } else {
                    (uniform(2).zip(uniform(3)))
                        .map(|(low, high)| (high << 32 | low) >> (lane % 16 * 4))
                };
                let crosses = matches!(inst.op, Op::PermlaneX16 | Op::PermlaneX16Var);
                let row = (lane & !15) ^ if crosses { 16 } else { 0 };
                let invalid = [
                    Source::Operand(0, lane),
                    Source::Undefined,
                    ZERO,
                    Source::Undefined,
                ];
                selector.map(|column| {
                    fetch(1, row | column as usize & 15, invalid[inst.imm() as usize])
                })
            }
            Op::SetInactive => Some(Source::Operand(0, lane)),
            Op::Permlane64 => Some(fetch(0, (lane + 32) % size, Source::Undefined)),
            op => return Err(FaultKind::TargetDependent(op.name())),
        };
        Ok(source.unwrap_or(Source::Undefined))
    }
}

/// The lane that a DPP control reads, if there is one.
fn dpp_source(control: usize, lane: usize, size: usize) -> Option<usize> {
    let (row, column, amount) = (lane & !15, lane % 16, control % 16);
    match control {
        0x000..=0x0ff => Some(lane & !3 | control >> (lane % 4 * 2) & 3),
        0x101..=0x10f => (column + amount < 16).then_some(lane + amount),
        0x111..=0x11f => column.checked_sub(amount).map(|column| row + column),
        0x121..=0x12f => Some(row + (column + 16 - amount) % 16),
        0x130 => Some(lane + 1),
        0x134 => Some((lane + 1) % size),
        0x138 => lane.checked_sub(1),
        0x13c => Some((lane + size - 1) % size),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        0x142 => row.checked_sub(1),
        0x143 => (lane >= 32).then_some(31),
        0x150..0x160 => Some(row + amount),
        _ => Some(lane ^ amount),
    }
}

/// The lane that a swizzle reads, in the two modes that all targets have.
fn swizzle_source(pattern: usize, lane: usize) -> Option<usize> {
    match pattern {
        0..0x8000 => Some(lane & 32 | ((lane & pattern | pattern >> 5) ^ pattern >> 10) & 31),
        0x8000..0xc000 => Some(lane & !3 | pattern >> (lane % 4 * 2) & 3),
        _ => None,
    }
}
