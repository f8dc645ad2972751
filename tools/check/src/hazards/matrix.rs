//! The wait states around MFMA, which has no interlocks.

use rgcn_gpus::{Feature, Target};
use rgcn_isa::Opcode::{self, VAccvgprReadB32, VAccvgprWriteB32};
use rgcn_isa::{Format, Inst, Matrix, MatrixInput, Reg};

use super::threat::{Need, Threat, Touch};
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
        match [
            Feature::Gfx90aInsts,
            Feature::Gfx940Insts,
            Feature::Gfx950Insts,
        ]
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

pub(super) fn factor_dwords(inst: &Inst) -> [u8; 2] {
    let dwords = |position: usize| inst.srcs[position].reg().map_or(0, |reg| reg.count);
    match inst.opcode.matrix() {
        Some(matrix) if matrix.input == MatrixInput::Selectable => [0, 1].map(dwords),
        _ => [0; 2],
    }
}

pub(super) fn is_f64_mfma(opcode: Opcode) -> bool {
    opcode.matrix().is_some_and(is_f64)
}

/// The rule by which an instruction defeats the interlock between a VALU before it and a memory
/// access after it.
#[inline]
pub(super) fn hides_results(opcode: Opcode, target: Target) -> Option<Rule> {
    match opcode {
        VAccvgprReadB32 | VAccvgprWriteB32 => {
            (Cdna::of(target) == Cdna::One).then_some(Rule::AccvgprMove)
        }
        _ => (is_f64_mfma(opcode) && Cdna::of(target) == Cdna::Two).then_some(Rule::MfmaF64),
    }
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
    inst: &Inst,
    target: Target,
) -> Option<Need> {
    let on = |cdna| after_result_on(cdna, threat, touch, reg, inst, target);
    let own = on(Cdna::of(target))?;
    // gfx9-4-generic also runs on gfx950, whose waits are never shorter than gfx942's.
    if target.processor().is_generic() {
        Some(Need {
            heeded: own.heeded,
            ..on(Cdna::Four)?
        })
    } else {
        Some(own)
    }
}

fn after_result_on(
    cdna: Cdna,
    threat: &Threat,
    touch: Touch,
    reg: Reg,
    inst: &Inst,
    target: Target,
) -> Option<Need> {
    let (producer, passes, opcode) = (threat.opcode.matrix()?, threat.passes, inst.opcode);
    let is_memory = opcode.format() >= Format::Ds;
    let is_f64 = is_f64(producer);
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
        (Touch::Read(position), Some(consumer))
            if accumulator_position(opcode) == Some(position) =>
        {
            let overlapped = overlapping_chain(cdna, producer, passes, consumer, target);
            if reg != threat.reg {
                return Some(Need::new(Rule::MfmaChain, overlapped));
            }
            let forwarded = exact_chain(cdna, producer, passes, consumer);
            // From gfx942 an accumulator is forwarded only to the same instruction.
            let is_forwarded = cdna < Cdna::Three
                || (opcode, factor_dwords(inst)) == (threat.opcode, threat.factors);
            Some(Need::raised(
                Rule::MfmaChain,
                forwarded,
                if is_forwarded {
                    forwarded
                } else {
                    forwarded.max(overlapped)
                },
            ))
        }
        (Touch::Read(_), Some(_)) if cdna == Cdna::One => Some(Need::new(Rule::MfmaResultRead, 4)),
        (Touch::Read(_), None) if is_f64 && is_memory => {
            Some(Need::new(Rule::MfmaResultRead, f64_wait(9, 18)))
        }
        (Touch::Read(_), _) => Some(Need::new(Rule::MfmaResultRead, settled)),
        (Touch::Write, None) => Some(Need::new(
            Rule::MfmaResultWrite,
            if cdna == Cdna::One {
                passes - 1
            } else {
                settled
            },
        )),
        _ => None,
    }
}

fn is_f64(matrix: Matrix) -> bool {
    matrix.input == MatrixInput::F64
}

/// The wait states before an MFMA to which an earlier one's result is forwarded as C.
fn exact_chain(cdna: Cdna, producer: Matrix, passes: u8, consumer: Matrix) -> u8 {
    let is_small_f64 = is_f64(producer) && is_f64(consumer) && producer.size == 4;
    if is_small_f64 || cdna >= Cdna::Three && passes == 2 {
        passes
    } else {
        0
    }
}

/// The wait states before an MFMA that reads an earlier one's result, or a part of it, from the
/// registers as C.
fn overlapping_chain(
    cdna: Cdna,
    producer: Matrix,
    passes: u8,
    consumer: Matrix,
    target: Target,
) -> u8 {
    let (from_xdl, to_xdl) = (producer.is_xdl(target), consumer.is_xdl(target));
    match cdna {
        Cdna::One => 2,
        // The dense pipeline takes its accumulator late enough for the others' results.
        _ if to_xdl && !from_xdl => 0,
        _ if is_f64(producer) && producer.size == 4 => 4,
        Cdna::Four if is_f64(producer) => 17,
        _ if is_f64(producer) => 9,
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
) -> Option<Need> {
    let is_exposed = touch == Touch::Write
        && opcode.matrix().is_none()
        && threat.opcode.matrix()?.is_xdl(target);
    let early = if Cdna::of(target) == Cdna::One { 3 } else { 1 };
    is_exposed.then_some(Need::new(
        Rule::MfmaAccumulatorWrite,
        threat.passes.saturating_sub(early),
    ))
}
