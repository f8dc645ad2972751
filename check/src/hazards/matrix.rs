//! The wait states around MFMA, which has no interlocks.

use rgcn_gpus::{Feature, Target};
use rgcn_isa::Opcode::{self, VAccvgprReadB32, VAccvgprWriteB32};
use rgcn_isa::{Format, Matrix, MatrixInput, Reg};

use super::wait_states::{Threat, Touch};
use crate::Rule;

/// That for reading the result of 16 passes on gfx950.
pub(super) const LONGEST_WAIT: u8 = 20;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cdna {
    One,
    Two,
    Three,
    Four,
}

impl Cdna {
    fn of(target: Target) -> Cdna {
        match [Feature::Gfx90aInsts, Feature::Gfx940Insts, Feature::Gfx950Insts]
            .map(|feature| target.has(feature))
        {
            [_, _, true] => Cdna::Four,
            [_, true, _] => Cdna::Three,
            [true, ..] => Cdna::Two,
            _ => Cdna::One,
        }
    }
}

/// Which source of a matrix instruction is its C.
pub(super) fn accumulator_position(opcode: Opcode) -> Option<u8> {
    opcode.matrix().map(|matrix| 2 + u8::from(matrix.sparse))
}

/// On gfx908 a write to an AGPR goes the same way as an MFMA.
#[inline]
pub(super) fn enters_matrix_unit(opcode: Opcode, target: Target) -> bool {
    opcode.matrix().is_some() || opcode == VAccvgprWriteB32 && Cdna::of(target) == Cdna::One
}

/// The wait states on gfx908 between a move to or from an AGPR and a read of its result.
#[inline]
pub(super) fn after_accvgpr_move(
    producer: Opcode,
    position: u8,
    opcode: Opcode,
    target: Target,
) -> Option<u8> {
    let wait_states = match producer {
        VAccvgprWriteB32 if accumulator_position(opcode) == Some(position) => 1,
        VAccvgprWriteB32 => 3,
        VAccvgprReadB32 if opcode.format() >= Format::Ds => 2,
        _ => return None,
    };
    (Cdna::of(target) == Cdna::One).then_some(wait_states)
}

pub(super) fn after_result(
    threat: &Threat,
    touch: Touch,
    reg: Reg,
    opcode: Opcode,
    target: Target,
) -> Option<(Rule, u8)> {
    let (producer, passes, cdna) = (threat.opcode.matrix()?, threat.passes, Cdna::of(target));
    let is_memory = opcode.format() >= Format::Ds;
    let is_f64 = producer.input == MatrixInput::F64;
    let f64_wait = |small, large| if producer.size == 4 { small } else { large };
    let settled = match cdna {
        Cdna::Four if is_f64 && touch != Touch::Write => f64_wait(6, 19),
        _ if is_f64 => f64_wait(6, 11),
        Cdna::Two => passes + 3,
        Cdna::Three | Cdna::Four if producer.is_xdl(target) => {
            passes + 3 + u8::from(cdna == Cdna::Four && passes > 2)
        }
        _ => passes + 2,
    };
    match (touch, opcode.matrix()) {
        (Touch::Read(position), Some(consumer)) if accumulator_position(opcode) == Some(position) => {
            Some((Rule::MfmaChain, chain(producer, passes, consumer, reg == threat.reg, target)))
        }
        (Touch::Read(_), Some(_)) if cdna == Cdna::One => Some((Rule::MfmaResultRead, 4)),
        (Touch::Read(_), None) if is_f64 && is_memory => Some((Rule::MfmaResultRead, f64_wait(9, 18))),
        (Touch::Read(_), _) => Some((Rule::MfmaResultRead, settled)),
        (Touch::Write, None) => {
            Some((Rule::MfmaResultWrite, if cdna == Cdna::One { passes - 1 } else { settled }))
        }
        _ => None,
    }
}

/// The wait states before an MFMA whose C overlaps an earlier one's result, or is exactly that.
fn chain(producer: Matrix, passes: u8, consumer: Matrix, is_exact: bool, target: Target) -> u8 {
    let cdna = Cdna::of(target);
    let is_f64 = |matrix: Matrix| matrix.input == MatrixInput::F64;
    if is_exact {
        let is_small_f64 = is_f64(producer) && is_f64(consumer) && producer.size == 4;
        return if is_small_f64 || cdna >= Cdna::Three && passes == 2 { passes } else { 0 };
    }
    let (from_xdl, to_xdl) = (producer.is_xdl(target), consumer.is_xdl(target));
    match cdna {
        Cdna::One => 2,
        // The dense pipeline takes its accumulator late enough for the others' results.
        _ if to_xdl && !from_xdl => 0,
        _ if is_f64(producer) && producer.size == 4 => 4,
        _ if is_f64(producer) => passes + 1,
        Cdna::Two => passes + u8::from(is_f64(consumer)),
        Cdna::Four if from_xdl && (to_xdl || passes > 2) => passes + 2,
        _ => passes + u8::from(from_xdl),
    }
}

pub(super) fn after_accumulator_read(
    threat: &Threat,
    touch: Touch,
    opcode: Opcode,
    target: Target,
) -> Option<(Rule, u8)> {
    let is_exposed =
        touch == Touch::Write && opcode.matrix().is_none() && threat.opcode.matrix()?.is_xdl(target);
    let early = if Cdna::of(target) == Cdna::One { 3 } else { 1 };
    is_exposed.then_some((Rule::MfmaAccumulatorWrite, threat.passes.saturating_sub(early)))
}
