//! What an instruction does beyond its virtual registers, stated apart from the allocator's
//! [`crate::steps`].

use rgcn_gpus::Target;
use rgcn_isa::Reg;
use rgcn_isa::mir::{Function, Inst, Op, Operand, Order};

pub(super) fn writes_scc(inst: &Inst) -> bool {
    match inst.op {
        Op::Machine(opcode) => opcode.writes_scc(),
        Op::GlobalAddress(_) | Op::Fork { .. } | Op::Assembly(_) | Op::Call(_) => true,
        Op::Copy | Op::Wait(_) | Op::Marker(_) => false,
    }
}

pub(super) fn reads_scc(function: &Function, inst: &Inst) -> bool {
    matches!(inst.op, Op::Machine(opcode) if opcode.reads_scc())
        || function
            .srcs(inst)
            .iter()
            .any(|src| matches!(src, Operand::Physical(Reg::SCC)))
}

/// Whether it writes a register that is not allocated, other than SCC.
pub(super) fn writes_physical(function: &Function, inst: &Inst) -> bool {
    matches!(inst.op, Op::Machine(opcode) if opcode.writes_exec() || opcode.writes_m0())
        || function
            .defs(inst)
            .iter()
            .any(|def| matches!(def, Operand::Physical(reg) if !reg.is_null()))
}

/// Every other register that code may write is written only by pinned instructions.
pub(super) fn reads_m0(function: &Function, inst: &Inst, target: Target) -> bool {
    matches!(inst.op, Op::Machine(opcode) if opcode.reads_m0(target))
        || function.srcs(inst).contains(&Reg::M0.into())
}

pub(super) fn writes_exec(function: &Function, inst: &Inst) -> bool {
    matches!(inst.op, Op::Fork { .. })
        || matches!(inst.op, Op::Machine(opcode) if opcode.writes_exec())
        || function
            .defs(inst)
            .iter()
            .any(|def| matches!(def, Operand::Physical(reg) if reg.overlaps(Reg::EXEC)))
}

/// Whether no other instruction may move across it. Any register but M0 that is not allocated may
/// be read by instructions that do not name it.
pub(super) fn is_pinned(function: &Function, inst: &Inst) -> bool {
    let is_implicit =
        |def: &Operand| matches!(*def, Operand::Physical(reg) if reg != Reg::M0 && !reg.is_null());
    inst.order == Order::Fixed
        || matches!(inst.op, Op::Machine(opcode) if opcode.writes_exec())
        || function.defs(inst).iter().any(is_implicit)
        || inst.order == Order::Free && has_no_result(function, inst)
}

/// Then it must be there for some effect that it does not name.
fn has_no_result(function: &Function, inst: &Inst) -> bool {
    !writes_scc(inst)
        && function
            .defs(inst)
            .iter()
            .all(|def| matches!(def, Operand::None))
}

/// Whether it must stay even if nothing reads its virtual registers or its SCC.
pub(super) fn has_effects(function: &Function, inst: &Inst) -> bool {
    !matches!(inst.order, Order::Free | Order::Read(_) | Order::Reload(_))
        || writes_physical(function, inst)
        || has_no_result(function, inst)
}
