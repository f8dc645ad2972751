//! A rough cost for each instruction, for one wave that has its SIMD to itself.
//!
//! The figures have the right proportions and no more. They serve to compare two compilations of one kernel.

use rgcn_gpus::{Generation, Target};
use rgcn_isa::{Format, Inst, MatrixUnit, Opcode, OperandType};

/// The cycles until the wave can issue again.
pub(crate) fn issue_cycles(inst: &Inst, target: Target) -> u32 {
    use Opcode::*;
    let opcode = inst.opcode;
    let is_gcn = target.generation() < Generation::Gfx10;
    let (slot, pass) = if is_gcn { (4, 4) } else { (1, target.lane_mask_dwords()) };
    match (opcode, opcode.matrix()) {
        (_, Some(matrix)) if matrix.unit == MatrixUnit::Mfma => 4 * matrix.passes(inst.mods.mfma(), target),
        (_, Some(_)) => 32,
        (SNop, _) => slot * (u32::from(inst.mods.simm16() & 15) + 1),
        (SDelayAlu | SClause, _) => 0,
        (VMulLoU32 | VMulHiU32 | VMulHiI32 | VMadU64U32 | VMadI64I32, _) => 4 * pass,
        _ if opcode.is_trans() || opcode.is_valu() && opcode.src(0).ty == OperandType::F64 => 4 * pass,
        _ if opcode.format() >= Format::Valu => pass,
        _ => slot,
    }
}

/// The cycles until the result of a memory instruction arrives.
pub(crate) fn latency(inst: &Inst) -> u32 {
    match inst.opcode.format() {
        Format::Smem => 40,
        Format::Ds => 64,
        _ => 320,
    }
}
