//! The types and immediates that each operation accepts.

use super::{Verdict, require};
use crate::{AtomicOp, Class, Dpp, Inst, Matrix, Native, Op, Order, Space, Type, Typing};

/// Whether a value can have this type.
pub(super) fn is_value(ty: Type) -> bool {
    match ty.lanes() {
        0 => false,
        1 => ty != Type::VOID,
        _ => (ty.is_int() || ty.is_float()) && ty.lane_bits() > 1 && ty.bits() <= Type::MAX_BITS,
    }
}

/// Whether `inst` can have operands of these types, which are valid.
pub(super) fn accepts(inst: &Inst, operands: &[Type]) -> bool {
    let ty = inst.ty;
    match inst.op.typing() {
        _ if ty != Type::VOID && !is_value(ty) => false,
        Typing::Same(_) if matches!(inst.op, Op::DivScale) && ty == Type::F16 => false,
        Typing::Same(class) => class.contains(ty) && operands.iter().all(|&operand| operand == ty),
        Typing::Fixed(result, expected) => ty == result && operands == expected,
        Typing::Special => accepts_special(inst, operands),
    }
}

fn accepts_special(inst: &Inst, operands: &[Type]) -> bool {
    let ty = inst.ty;
    let int = |ty: Type| ty.is_int() && !ty.is_vector();
    let float = |ty: Type| ty.is_float() && !ty.is_vector();
    let single_or_double = |ty| matches!(ty, Type::F32 | Type::F64);
    let data = |ty| Class::Data.contains(ty);
    let word = |ty| Class::Word.contains(ty);
    let accessible = |ty: Type| data(ty) && ty.bits() <= Type::MAX_ACCESS_BITS;
    let atomic = |ty: Type| data(ty) && ty.bits() <= 64 && ty.bits().is_power_of_two();
    match (inst.op, operands) {
        (Op::ICmp, &[a, b]) => ty == Type::I1 && a == b && data(a) && (int(a) || a.is_ptr()),
        (Op::FCmp, &[a, b]) => ty == Type::I1 && a == b && float(a),
        (Op::FClass, &[a, Type::I32]) => ty == Type::I1 && float(a),
        (Op::Ldexp, &[a, Type::I32]) => ty == a && float(a),
        (Op::FrexpExp, &[a]) => ty == Type::I32 && Class::Ieee.contains(a),
        (Op::Trunc, &[a]) => int(a) && int(ty) && ty.bits() < a.bits(),
        (Op::ZExt | Op::SExt, &[a]) => int(a) && int(ty) && ty.bits() > a.bits(),
        (Op::FConvert, &[a]) => float(a) && float(ty) && ty != a,
        (Op::FToS | Op::FToU, &[a]) => float(a) && int(ty),
        (Op::SToF | Op::UToF, &[a]) => int(a) && float(ty),
        (Op::Bitcast, &[a]) => {
            data(a) && data(ty) && a.bits() == ty.bits() && !(a.is_ptr() && ty.is_ptr())
        }
        (Op::Select, &[Type::I1, a, b]) => a == ty && b == ty,
        (Op::Freeze | Op::Opaque, &[a]) => a == ty,
        (Op::WholeWave, &[a]) => a == ty && (data(ty) || ty == Type::I1),
        (Op::Build, parts) => {
            ty.is_vector()
                && parts.iter().all(|part| part.element() == ty.element())
                && parts
                    .iter()
                    .map(|part| u64::from(part.lanes()))
                    .sum::<u64>()
                    == ty.lanes().into()
        }
        (Op::Extract, &[a]) => a.is_vector() && a.element() == ty.element(),
        (Op::PtrAdd, &[pointer, offset]) => {
            pointer == ty && ty.space().map(Space::offset_type) == Some(offset)
        }
        (Op::SpaceCast, &[a]) => a
            .space()
            .zip(ty.space())
            .is_some_and(|(from, to)| casts(from, to)),
        (Op::Load, &[pointer]) => pointer.is_ptr() && accessible(ty),
        (Op::Store, &[pointer, value]) => pointer.is_ptr() && accessible(value) && ty == Type::VOID,
        (Op::Atomic, &[pointer, value]) => {
            let suits = match inst.access().atomic_op() {
                AtomicOp::Swap => true,
                op if op >= AtomicOp::FAdd => ty.is_float(),
                _ => int(ty),
            };
            pointer.is_ptr() && value == ty && atomic(ty) && suits
        }
        (Op::CompareSwap, &[pointer, old, new]) => {
            pointer.is_ptr() && old == ty && new == ty && atomic(ty)
        }
        (Op::MemCopy | Op::MemMove, &[to, from, size]) => {
            to.is_ptr() && from.is_ptr() && word(size) && ty == Type::VOID
        }
        (Op::MemSet, &[to, Type::I8, size]) => to.is_ptr() && word(size) && ty == Type::VOID,
        (Op::LoadToLocal | Op::LoadToLocalAsync, &[from, to, Type::I32]) => {
            matches!(from.space(), Some(Space::Global | Space::Buffer))
                && to.space() == Some(Space::Local)
                && ty == Type::VOID
        }
        (Op::LoadTransposed, &[pointer]) => {
            matches!(pointer.space(), Some(Space::Global | Space::Local)) && accessible(ty)
        }
        (Op::Native | Op::Command, _) => inst.native().map(Native::kind).is_some_and(|kind| {
            (kind.op(), kind.result()) == (inst.op, ty)
                && kind.operand_types().eq(operands.iter().copied())
        }),
        (op, _) if op.is_image() => crate::ImageAccess(inst.imm()).accepts(op, ty, operands),
        (Op::Ballot, &[Type::I1]) => word(ty),
        (Op::InverseBallot, &[mask]) => word(mask) && ty == Type::I1,
        (Op::ReadLane, &[a, Type::I32]) => a == ty && data(ty),
        (Op::Matrix, _) => {
            Matrix::from_bits(inst.imm()).is_some_and(|matrix| matrix.kind().accepts(ty, operands))
        }
        (Op::DivScaleFlag, &[a, b]) => ty == Type::I1 && a == b && single_or_double(a),
        (Op::DivFmas, &[a, b, c, Type::I1]) => [a, b, c] == [ty; 3] && single_or_double(ty),
        _ => false,
    }
}

fn casts(from: Space, to: Space) -> bool {
    match (from, to) {
        (Space::Buffer, _) | (_, Space::Buffer) => false,
        (Space::Global, Space::Constant) | (Space::Constant, Space::Global) => true,
        _ => (from == Space::Flat) != (to == Space::Flat),
    }
}

/// Checks the immediate of an instruction whose types are accepted.
pub(super) fn check_immediate(inst: &Inst, operands: &[Type]) -> Verdict {
    let limit = match inst.op {
        Op::Extract => (operands[0].lanes() + 1).saturating_sub(inst.ty.lanes()),
        Op::WorkItemId | Op::WorkGroupId => 3,
        Op::Sleep
        | Op::SetPriority
        | Op::Swizzle
        | Op::WaitMarks
        | Op::ScheduleBarrier
        | Op::ScheduleStrategy => 1 << 16,
        Op::LoadTransposed => 17,
        Op::Dpp8 => 1 << 24,
        Op::Permlane16
        | Op::PermlaneX16
        | Op::Permlane16Var
        | Op::PermlaneX16Var
        | Op::Permlane16Swap
        | Op::Permlane32Swap => 4,
        Op::DivScale | Op::DivScaleFlag | Op::Dot2F16 | Op::Dot2BF16 | Op::Append => 2,
        Op::Dot2I16 | Op::Dot4I8 | Op::Dot8I4 => 8,
        Op::Dpp => {
            return require(
                Dpp::is_control(Dpp::from_bits(inst.imm()).control),
                "has an unknown control",
            );
        }
        op if op.immediate() == crate::Immediate::Access => return check_access(inst, operands),
        _ => return Ok(()),
    };
    if inst.imm() < limit {
        Ok(())
    } else {
        Err(format!(
            "has {} where a number below {limit} belongs",
            inst.imm()
        ))
    }
}

fn check_access(inst: &Inst, operands: &[Type]) -> Verdict {
    let order = inst.access().order();
    if !matches!(inst.op, Op::Load | Op::Fence) {
        require(
            operands[0].space() != Some(Space::Constant),
            "writes to constant memory",
        )?;
    }
    let suits = match inst.op {
        Op::Load => !matches!(order, Order::Release | Order::AcqRel),
        Op::Store => !matches!(order, Order::Acquire | Order::AcqRel),
        Op::Atomic | Op::CompareSwap => order != Order::NotAtomic,
        Op::Fence => order > Order::Relaxed,
        _ => order == Order::NotAtomic,
    };
    if suits {
        Ok(())
    } else {
        Err(format!("cannot have the order `{}`", order.name()))
    }
}
