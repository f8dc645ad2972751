//! What an instruction demands beyond reading its sources and writing its definitions.

use rgcn_gpus::Target;
use rgcn_isa::mir::{Bank, Function, Inst, Op, Operand, Order, Tie};
use rgcn_isa::{Format, Opcode, Reg};

/// How the definitions must lie relative to the sources.
#[derive(Clone, Copy, Default)]
pub(crate) struct Placement {
    /// For each definition, the source that it overwrites.
    pub ties: [Option<u8>; 2],
    pub is_early_clobber: bool,
    /// The one source that the first definition may equal in spite of `is_early_clobber`.
    pub accumulator: Option<u8>,
}

impl Placement {
    #[inline]
    pub fn of(inst: &Inst, target: Target) -> Placement {
        let mut placement = match inst.op {
            Op::Machine(opcode) => Placement::of_opcode(opcode, target),
            // Without one instruction for it, EXEC is saved before the condition is read.
            Op::Fork { invert } => Placement {
                is_early_clobber: invert && !Opcode::SAndNot0SaveexecB64.is_available(target),
                ..Placement::default()
            },
            Op::Copy | Op::Wait(_) | Op::GlobalAddress(_) => Placement::default(),
        };
        match inst.tie {
            Tie::None => {}
            Tie::Source(source) => placement.ties[0] = Some(source),
            Tie::EarlyClobber => placement.is_early_clobber = true,
            Tie::Accumulator(source) => {
                (placement.is_early_clobber, placement.accumulator) = (true, Some(source))
            }
        }
        placement
    }

    #[inline]
    fn of_opcode(opcode: Opcode, target: Target) -> Placement {
        let tied = opcode.tied_source().map(|source| source as u8);
        let is_matrix = opcode.matrix().is_some();
        // A replayed scalar load would read an address that it has half overwritten.
        let may_replay = opcode.format() == Format::Smem && target.xnack_enabled();
        Placement {
            ties: [
                tied,
                tied.filter(|&source| source < 2 && opcode.defs().len() == 2).map(|source| 1 - source),
            ],
            is_early_clobber: is_matrix || may_replay || opcode.is_early_clobber(target),
            accumulator: (is_matrix && tied.is_none()).then_some(2),
        }
    }
}

/// The number that the first register of an operand must be a multiple of.
#[inline]
pub(crate) fn alignment(bank: Bank, dwords: u8, target: Target) -> u8 {
    match bank {
        Bank::Sgpr => target.sgpr_alignment(dwords.into()) as u8,
        Bank::Vgpr | Bank::Agpr => target.vgpr_alignment(dwords.into()) as u8,
    }
}

#[inline]
pub(crate) fn writes_scc(inst: &Inst) -> bool {
    match inst.op {
        Op::Machine(opcode) => opcode.writes_scc(),
        Op::GlobalAddress(_) | Op::Fork { .. } => true,
        Op::Copy | Op::Wait(_) => false,
    }
}

#[inline]
pub(crate) fn reads_scc(function: &Function, inst: &Inst) -> bool {
    matches!(inst.op, Op::Machine(opcode) if opcode.reads_scc())
        || function.srcs(inst).iter().any(|src| matches!(src, Operand::Physical(Reg::SCC)))
}

/// Whether it writes a register that is not allocated, other than SCC.
#[inline]
pub(crate) fn writes_physical(function: &Function, inst: &Inst) -> bool {
    matches!(inst.op, Op::Machine(opcode) if opcode.writes_exec() || opcode.writes_m0())
        || function.defs(inst).iter().any(|def| matches!(def, Operand::Physical(reg) if !reg.is_null()))
}

/// Whether it reads a register that is not allocated and that code may write, other than SCC and EXEC.
#[inline]
pub(crate) fn reads_physical(function: &Function, inst: &Inst, target: Target) -> bool {
    let is_writable = |reg: Reg| !reg.is_read_only() && !reg.is_null() && !reg.overlaps(Reg::EXEC);
    matches!(inst.op, Op::Machine(opcode) if opcode.reads_m0(target))
        || function.srcs(inst).iter().any(|src| matches!(*src, Operand::Physical(reg) if is_writable(reg)))
}

#[inline]
pub(crate) fn writes_exec(function: &Function, inst: &Inst) -> bool {
    matches!(inst.op, Op::Fork { .. })
        || matches!(inst.op, Op::Machine(opcode) if opcode.writes_exec())
        || function
            .defs(inst)
            .iter()
            .any(|def| matches!(def, Operand::Physical(reg) if reg.overlaps(Reg::EXEC)))
}

/// Whether no other instruction may move across it. Any register but M0 that is not allocated may be read by
/// instructions that do not name it.
#[inline]
pub(crate) fn is_pinned(function: &Function, inst: &Inst) -> bool {
    let is_implicit =
        |def: &Operand| matches!(*def, Operand::Physical(reg) if reg != Reg::M0 && !reg.is_null());
    inst.order == Order::Fixed
        || matches!(inst.op, Op::Machine(opcode) if opcode.writes_exec())
        || function.defs(inst).iter().any(is_implicit)
        || inst.order == Order::Free && has_no_result(function, inst)
}

/// Then it must be there for some effect that it does not name.
#[inline]
fn has_no_result(function: &Function, inst: &Inst) -> bool {
    !writes_scc(inst) && function.defs(inst).iter().all(|def| matches!(def, Operand::None))
}

/// Whether it must stay even if nothing reads its virtual registers or its SCC.
#[inline]
pub(crate) fn has_effects(function: &Function, inst: &Inst) -> bool {
    !matches!(inst.order, Order::Free | Order::Read(_))
        || writes_physical(function, inst)
        || has_no_result(function, inst)
}

/// The dwords of a copy's definition that each of its sources supplies, as (source, offset, dwords).
#[inline]
pub(crate) fn copy_parts(srcs: &[Operand], def_dwords: u8) -> impl Iterator<Item = (usize, u8, u8)> + '_ {
    let mut next = 0;
    srcs.iter().enumerate().map(move |(position, src)| {
        let (offset, left) = (next, def_dwords - next);
        let fills = position + 1 == srcs.len() && matches!(src, Operand::Const(_) | Operand::Undef);
        let dwords = if fills { left } else { src.dwords().min(left) };
        next += dwords;
        (position, offset, dwords)
    })
}
