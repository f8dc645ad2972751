//! Follows `sched.group.barrier`: the requests after a region list so many instructions of one kind,
//! then so many of another.
//!
//! Each group takes the earliest instructions of its kind that are left, behind whatever they depend
//! on. The list scheduler then keeps the kinds that are named in that order, and fits the rest in.

use rgcn_isa::mir::{Op, Span};
use rgcn_isa::program::Marker;
use rgcn_isa::{Format, MemoryKind, Opcode};

use super::inst_at;
use crate::Code;
use crate::steps::Traits;

/// The kinds and the sizes that the markers after a region ask for.
pub(super) fn requests(code: Code<'_>, region: Span) -> impl Iterator<Item = (u16, u16)> + '_ {
    let after = code.liveness.steps[region.end as usize..].iter();
    let markers =
        after.map_while(
            move |step| match code.function.insts().get(step.inst as usize)?.op {
                Op::Marker(marker) if step.traits.contains(Traits::PINNED) => Some(marker),
                _ => None,
            },
        );
    markers.map_while(|marker| match marker {
        Marker::Group { mask, size, .. } => Some((mask, size)),
        Marker::Strategy(_) => Some((0, 0)),
        _ => None,
    })
}

/// The bits of LLVM's masks that a step answers to.
pub(super) fn kinds_at(code: Code, position: u32) -> u16 {
    match inst_at(code, position).op {
        Op::Machine(opcode) => kinds(opcode),
        _ => 0,
    }
}

fn kinds(opcode: Opcode) -> u16 {
    const ALU: u16 = 1;
    const VALU: u16 = 2;
    const SALU: u16 = 4;
    const MATRIX: u16 = 8;
    const VMEM: u16 = 0x10;
    const DS: u16 = 0x80;
    const TRANSCENDENTAL: u16 = 0x400;
    // The bits for reading and for writing follow that of the unit.
    let access = |unit: u16| match opcode.memory() {
        Some(MemoryKind::Load) => unit | unit << 1,
        Some(MemoryKind::Store) => unit | unit << 2,
        Some(MemoryKind::Atomic) => unit | unit << 1 | unit << 2,
        _ => unit,
    };
    match () {
        () if opcode.matrix().is_some() => ALU | MATRIX,
        () if opcode.is_trans() => ALU | TRANSCENDENTAL,
        () if opcode.is_valu() => ALU | VALU,
        () if opcode.is_salu() => ALU | SALU,
        () if opcode.is_vmem() => access(VMEM),
        () if opcode.format() == Format::Ds => access(DS),
        () => 0,
    }
}
