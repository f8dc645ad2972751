//! LLVM's typing rules. Both parsers pass every instruction and constant expression through here,
//! so the lowering may rely on the number and types of operands.

use super::{BinaryOp, CastOp, Local, Op, Order, Ref, RmwOp, TypeId, TypeKind, Types, Unit};
use crate::fault::{Fault, Result, fault};

/// Checks an operation and returns the type of its result. `stated` is the type that the input
/// gives for a cast, `load`, `phi`, `call` or `alloca`, and for `ret` the function's result.
#[inline(always)]
pub fn result_type(
    unit: &mut Unit,
    locals: &[Local],
    op: Op,
    stated: TypeId,
    operands: &[Ref],
    at: u32,
) -> Result<TypeId> {
    match checked_type(unit, locals, op, stated, operands) {
        Some(ty) => Ok(ty),
        None => Err(mismatch(unit, locals, op, stated, operands, at)),
    }
}

#[inline(always)]
fn type_of(unit: &Unit, locals: &[Local], value: Ref) -> Option<TypeId> {
    if value.is_constant() {
        unit.constants
            .get(value.index())
            .map(|constant| constant.ty)
    } else {
        locals.get(value.index()).map(|local| local.ty)
    }
}

#[inline]
fn is_int(types: &Types, ty: TypeId) -> bool {
    matches!(types.lane_kind(ty), TypeKind::Int(_))
}

#[inline]
fn is_float(types: &Types, ty: TypeId) -> bool {
    matches!(types.lane_kind(ty), TypeKind::Float(_))
}

fn is_pointer(types: &Types, ty: TypeId) -> bool {
    matches!(types.lane_kind(ty), TypeKind::Pointer(_))
}

fn same_lanes(types: &Types, a: TypeId, b: TypeId) -> bool {
    types.is_vector(a) == types.is_vector(b) && types.lanes(a).1 == types.lanes(b).1
}

#[inline(always)]
fn checked_type(
    unit: &mut Unit,
    locals: &[Local],
    op: Op,
    stated: TypeId,
    operands: &[Ref],
) -> Option<TypeId> {
    let ty = |index: usize| type_of(unit, locals, *operands.get(index)?);
    let types = &unit.types;
    let scalar_int = |ty| matches!(types.kind(ty), TypeKind::Int(_));
    let address = || ty(0).filter(|&ty| matches!(types.kind(ty), TypeKind::Pointer(_)));
    let pair = || ty(0).filter(|&first| Some(first) == ty(1));
    let member = |aggregate, path: &[Ref]| {
        path.iter()
            .try_fold(aggregate, |ty, i| types.member(ty, i.index() as u64))
    };
    match op {
        Op::Binary(op) => pair().filter(|&ty| op.takes(types, ty)),
        Op::FNeg => ty(0).filter(|&ty| is_float(types, ty) || types.long_float(ty).is_some()),
        Op::Cast(op) => op.converts(types, ty(0)?, stated).then_some(stated),
        Op::ICmp(_) => {
            let operand = pair().filter(|&ty| is_int(types, ty) || is_pointer(types, ty))?;
            Some(unit.types.shaped_like(TypeId::I1, operand))
        }
        Op::FCmp(_) => {
            let operand = pair().filter(|&ty| is_float(types, ty))?;
            Some(unit.types.shaped_like(TypeId::I1, operand))
        }
        Op::Select => {
            let (condition, result) = (ty(0)?, ty(1)?);
            let lanewise =
                types.lanes(condition).0 == TypeId::I1 && same_lanes(types, condition, result);
            (ty(2)? == result && (condition == TypeId::I1 || lanewise)).then_some(result)
        }
        Op::Freeze | Op::Copy => ty(0),
        Op::Phi => (0..operands.len())
            .step_by(2)
            .all(|index| ty(index) == Some(stated))
            .then_some(stated),
        Op::GetElementPtr(_) => {
            let base = ty(0).filter(|&ty| is_pointer(types, ty))?;
            let mut lanes = base;
            for index in 1..operands.len() {
                let index = ty(index).filter(|&ty| is_int(types, ty))?;
                if types.is_vector(index) {
                    lanes = (!types.is_vector(lanes) || same_lanes(types, lanes, index))
                        .then_some(index)?;
                }
            }
            let pointer = types.lanes(base).0;
            Some(unit.types.shaped_like(pointer, lanes))
        }
        Op::ExtractElement => {
            (types.is_vector(ty(0)?) && scalar_int(ty(1)?)).then_some(types.lanes(ty(0)?).0)
        }
        Op::InsertElement => {
            let (element, index) = (ty(1)?, ty(2)?);
            ty(0).filter(|&ty| {
                types.is_vector(ty) && types.lanes(ty).0 == element && scalar_int(index)
            })
        }
        Op::ShuffleVector => {
            let vector = pair().filter(|&ty| types.is_vector(ty))?;
            let (element, len) = types.lanes(vector);
            let mask =
                ty(2).filter(|&ty| types.is_vector(ty) && types.lanes(ty).0 == TypeId::I32)?;
            let keeps_length = types.lanes(mask).1 == len;
            operands[2].is_constant().then(|| match keeps_length {
                true => vector,
                false => unit.types.shaped_like(element, mask),
            })
        }
        Op::ExtractValue => member(ty(0)?, operands.get(1..)?),
        Op::InsertValue => {
            ty(0).filter(|&aggregate| ty(1).is_some() && member(aggregate, &operands[2..]) == ty(1))
        }
        Op::Alloca(..) => (operands.is_empty() || scalar_int(ty(0)?)).then_some(stated),
        Op::Load(access) => {
            let ordered = !matches!(access.order, Order::Release | Order::AcqRel);
            address()
                .filter(|_| ordered && stated != TypeId::VOID)
                .map(|_| stated)
        }
        Op::Store(access) => {
            let ordered = !matches!(access.order, Order::Acquire | Order::AcqRel);
            address()
                .and(ty(1))
                .filter(|_| ordered)
                .map(|_| TypeId::VOID)
        }
        Op::AtomicRmw(op, access) => address().and(ty(1)).filter(|&ty| {
            let fits = if op.is_float() {
                is_float(types, ty)
            } else {
                op == RmwOp::Xchg || is_int(types, ty)
            };
            fits && access.order != Order::NotAtomic
        }),
        Op::CmpXchg(access) => {
            let value = address().and(ty(1)).filter(|&value| Some(value) == ty(2))?;
            let fits = matches!(types.kind(value), TypeKind::Int(_) | TypeKind::Pointer(_));
            (fits && access.order != Order::NotAtomic)
                .then(|| unit.types.structure(&[value, TypeId::I1], false))
        }
        Op::Fence(access) => (access.order as u8 >= Order::Acquire as u8).then_some(TypeId::VOID),
        Op::Typed(_) if operands.is_empty() => Some(stated),
        Op::Call | Op::Typed(_) => (0..operands.len().max(1))
            .all(|index| ty(index).is_some())
            .then_some(stated),
        Op::Invoke => (0..operands.len().max(2) - 1)
            .all(|index| ty(index).is_some())
            .then_some(stated),
        Op::VaArg => address().and(Some(stated)).filter(|&ty| ty != TypeId::VOID),
        Op::Ret => (stated
            == if operands.is_empty() {
                TypeId::VOID
            } else {
                ty(0)?
            })
        .then_some(TypeId::VOID),
        Op::CondBr => (ty(0)? == TypeId::I1).then_some(TypeId::VOID),
        Op::Switch => {
            let value = ty(0).filter(|&ty| scalar_int(ty))?;
            let case = |index: usize| operands[index].is_constant() && ty(index) == Some(value);
            (2..operands.len())
                .step_by(2)
                .all(case)
                .then_some(TypeId::VOID)
        }
        Op::Br | Op::Unreachable => Some(TypeId::VOID),
    }
}

impl BinaryOp {
    /// Whether its operands may have this type.
    #[inline]
    fn takes(self, types: &Types, ty: TypeId) -> bool {
        if self.is_float() {
            is_float(types, ty)
        } else {
            is_int(types, ty)
        }
    }
}

impl CastOp {
    pub(crate) fn converts(self, types: &Types, from: TypeId, to: TypeId) -> bool {
        use TypeKind::{Float, Int, Pointer};
        let kinds = (types.lane_kind(from), types.lane_kind(to));
        if self == CastOp::BitCast {
            return match kinds {
                (Pointer(a), Pointer(b)) => a == b && types.lanes(from).1 == types.lanes(to).1,
                // A byte type, which is read as an integer, may hold a pointer.
                (Int(_) | Float(_), Int(_) | Float(_))
                | (Int(_), Pointer(_))
                | (Pointer(_), Int(_)) => types.bits(from) == types.bits(to),
                _ => false,
            };
        }
        let is_long = matches!(kinds, (Int(80..), _) | (_, Int(80..)))
            && types.long_float(from).or(types.long_float(to)).is_some();
        !is_long
            && same_lanes(types, from, to)
            && match (self, kinds) {
                (CastOp::Trunc, (Int(a), Int(b))) => a > b,
                (CastOp::ZExt | CastOp::SExt, (Int(a), Int(b))) => a < b,
                (CastOp::FpTrunc, (Float(a), Float(b))) => a.bits() > b.bits(),
                (CastOp::FpExt, (Float(a), Float(b))) => a.bits() < b.bits(),
                (CastOp::FpToUi | CastOp::FpToSi, (Float(_), Int(_)))
                | (CastOp::UiToFp | CastOp::SiToFp, (Int(_), Float(_)))
                | (CastOp::PtrToInt | CastOp::PtrToAddr, (Pointer(_), Int(_)))
                | (CastOp::IntToPtr, (Int(_), Pointer(_)))
                | (CastOp::AddrSpaceCast, (Pointer(_), Pointer(_))) => true,
                _ => false,
            }
    }
}

#[cold]
fn mismatch(
    unit: &Unit,
    locals: &[Local],
    op: Op,
    stated: TypeId,
    operands: &[Ref],
    at: u32,
) -> Fault {
    let values = match op {
        Op::ExtractValue | Op::CondBr | Op::Switch | Op::Phi => 1,
        Op::InsertValue => 2,
        _ => 4,
    };
    let types: Vec<_> = operands
        .iter()
        .take(values)
        .filter_map(|&value| type_of(unit, locals, value))
        .collect();
    let unsupported = |&&ty: &&TypeId| matches!(unit.types.kind(ty), TypeKind::Unsupported(_));
    if let Some(&ty) = types.iter().chain([&stated]).find(unsupported) {
        return fault!(at, "the type `{}` is not supported", unit.types.name(ty));
    }
    if let Some(&ty) = types
        .iter()
        .chain([&stated])
        .find(|&&ty| unit.types.long_float(ty).is_some())
        && matches!(
            op,
            Op::Binary(_) | Op::FCmp(_) | Op::Cast(_) | Op::AtomicRmw(..)
        )
    {
        return fault!(
            at,
            "`{}` of `{}` is not supported",
            op.name(),
            unit.types.name(ty)
        );
    }
    let names: Vec<_> = types
        .iter()
        .map(|&ty| format!("`{}`", unit.types.name(ty)))
        .collect();
    let (name, names, stated) = (op.name(), names.join(", "), unit.types.name(stated));
    match op {
        Op::Cast(_) => fault!(at, "`{name}` cannot convert {names} to `{stated}`"),
        Op::Ret => fault!(
            at,
            "`ret` does not match the function's result type, `{stated}`"
        ),
        Op::Fence(_) => fault!(
            at,
            "`fence` needs `acquire`, `release`, `acq_rel` or `seq_cst`"
        ),
        Op::ExtractValue | Op::InsertValue => {
            fault!(at, "the indices of `{name}` do not fit {names}")
        }
        Op::Load(access) | Op::Store(access) if access.order != Order::NotAtomic => {
            fault!(
                at,
                "`{name} atomic` cannot take {names} with the order `{}`",
                access.order.name()
            )
        }
        _ => fault!(at, "`{name}` cannot take operands of type {names}"),
    }
}
