//! Keeps the instructions of inline assembly clear of the errata that concern one instruction's
//! operands.
//!
//! Their author may not know the errata, and does not choose the registers. Hazards between
//! instructions and the amounts of shifts are the emitter's job.

use rgcn_gpus::{Feature, Generation, Target};
use smallvec::{SmallVec, smallvec};

use crate::Opcode::*;
use crate::{Format, Inst, Modifiers, Operand, commute};

/// The message that must follow an `s_nop`, by the erratum `dealloc-nop`.
const DEALLOC_VGPRS: u16 = 3;

type Insts = SmallVec<[Inst; 2]>;

/// Instructions that do what `inst` is meant to do, or why there are none.
pub(super) fn avoid(inst: Inst, target: Target) -> Result<Insts, &'static str> {
    if let Some(halves) = inst.halves()
        && target.has(Feature::VopdInterlockHazard)
        && sources_share_parity(&halves)
    {
        return one_after_the_other(halves).ok_or(
            "these sources must differ in parity, and neither half can go first [vopd-parity]",
        );
    }
    if target.has(Feature::PackedF32OpSelBug) && has_faulty_op_sel(&inst) {
        let commuted = commute(&inst, target).filter(|inst| !has_faulty_op_sel(inst));
        return commuted
            .map(|inst| smallvec![inst])
            .or_else(|| one_after_the_other([unpack_fma(&inst, 0)?, unpack_fma(&inst, 1)?]))
            .ok_or("this `op_sel` goes wrong on the hardware, and cannot be replaced [packed-f32-op-sel]");
    }
    if inst == Inst::sopp(SSendmsg, DEALLOC_VGPRS) && target.generation() >= Generation::Gfx11 {
        return Ok(smallvec![Inst::bare(SNop), inst]);
    }
    refusal(&inst, target).map_or(Ok(smallvec![inst]), Err)
}

/// Why an instruction cannot be used as it is written.
fn refusal(inst: &Inst, target: Target) -> Option<&'static str> {
    let has_scalar_offset = inst.srcs[1].reg().is_some_and(|offset| !offset.is_null());
    let is_negative = inst.mods.offset() < 0;
    match (inst.opcode, inst.opcode.format()) {
        (_, Format::Smem) if is_negative && !has_scalar_offset => {
            Some("a scalar load's offset must not be negative [negative-scalar-offset]")
        }
        (_, Format::Scratch)
            if is_negative
                && has_scalar_offset
                && target.has(Feature::NegativeScratchOffsetBug) =>
        {
            Some("an offset beside an SGPR must not be negative [negative-scratch-offset]")
        }
        (opcode, Format::Vop3p) if opcode.is_dot() && target.has(Feature::DotOpSelBug) => {
            let swizzles = inst.mods.op_sel != 0 || inst.mods.op_sel_hi & 0b111 != 0b111;
            swizzles.then_some("a dot product cannot take `op_sel` here [dot-op-sel]")
        }
        (VSExpF16 | VSLogF16 | VSRcpF16 | VSRsqF16 | VSSqrtF16, _) => {
            let is_inline = inst.srcs[0]
                .constant()
                .is_some_and(|bits| inst.opcode.is_inline(0, bits, target));
            is_inline
                .then_some("this instruction misreads an inline constant [scalar-trans-constant]")
        }
        _ => None,
    }
}

fn sources_share_parity([x, y]: &[Inst; 2]) -> bool {
    let parity = |source: Operand| {
        source
            .reg()
            .filter(|reg| reg.is_vector())
            .map(|reg| reg.index % 2)
    };
    (0..2)
        .any(|source| parity(x.srcs[source]).is_some_and(|own| Some(own) == parity(y.srcs[source])))
}

fn has_faulty_op_sel(inst: &Inst) -> bool {
    match inst.opcode {
        VPkAddF32 | VPkMulF32 => inst.mods.op_sel & 0b11 == 0b10,
        VPkFmaF32 => inst.mods.op_sel & 0b110 != 0,
        _ => false,
    }
}

/// The `v_fma_f32` that computes one half of a `v_pk_fma_f32`.
fn unpack_fma(packed: &Inst, half: u8) -> Option<Inst> {
    let mods = packed.mods;
    let (selects, negations) = if half == 0 {
        (mods.op_sel, mods.neg)
    } else {
        (mods.op_sel_hi, mods.abs)
    };
    let source = |position: usize| match (packed.srcs[position], selects >> position & 1) {
        (Operand::Reg(pair), select) => Some(pair.part(select, 1).into()),
        (constant, select) => (select == 0).then_some(constant),
    };
    let fma = Inst::new(
        VFmaF32,
        &[packed.defs[0]?.part(half, 1)],
        &[source(0)?, source(1)?, source(2)?],
    );
    let scalars = || fma.src_regs().filter(|reg| reg.is_scalar());
    let fits_constant_bus = scalars().all(|reg| Some(reg) == scalars().next());
    fits_constant_bus
        .then(|| fma.with_mods(Modifiers::NONE.with_neg(negations).with_clamp(mods.clamp)))
}

/// An order for two instructions that are meant to read all their sources before either writes.
fn one_after_the_other([a, b]: [Inst; 2]) -> Option<Insts> {
    let is_safe =
        |[first, second]: &[Inst; 2]| second.src_regs().all(|reg| Some(reg) != first.defs[0]);
    [[a, b], [b, a]].into_iter().find(is_safe).map(Insts::from)
}
