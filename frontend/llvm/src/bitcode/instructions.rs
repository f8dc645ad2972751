//! The record of each instruction. Operands go to [`Body::operands`] in the order that [`Op`]
//! documents.

use super::{Parser, signed};
use rgcn_frontend::fault::{Result, bail};
use rgcn_frontend::syntax::{
    Access, Align, BinaryOp, Body, CastOp, ConstantKind, FloatPredicate, IntPredicate, Op, Order,
    Ref, RmwOp, TypeId, TypeKind, flag,
};

const BINARY: u32 = 2;
const CAST: u32 = 3;
const EXTRACT_ELEMENT: u32 = 6;
const INSERT_ELEMENT: u32 = 7;
const SHUFFLE: u32 = 8;
const RET: u32 = 10;
const BR: u32 = 11;
const SWITCH: u32 = 12;
const INVOKE: u32 = 13;
const UNREACHABLE: u32 = 15;
const PHI: u32 = 16;
const ALLOCA: u32 = 19;
const LOAD: u32 = 20;
const VA_ARG: u32 = 23;
const EXTRACT_VALUE: u32 = 26;
const INSERT_VALUE: u32 = 27;
const COMPARE: u32 = 28;
const SELECT: u32 = 29;
const CALL: u32 = 34;
const FENCE: u32 = 36;
const OLD_ATOMIC_RMW: u32 = 38;
const RESUME: u32 = 39;
const ATOMIC_LOAD: u32 = 41;
const GEP: u32 = 43;
const STORE: u32 = 44;
const ATOMIC_STORE: u32 = 45;
const CMPXCHG: u32 = 46;
const LANDING_PAD: u32 = 47;
const UNARY: u32 = 56;
const FREEZE: u32 = 58;
const ATOMIC_RMW: u32 = 59;

const UNSUPPORTED: [(u32, &str); 7] = [
    (31, "indirectbr"),
    (48, "cleanupret"),
    (49, "catchret"),
    (50, "catchpad"),
    (51, "cleanuppad"),
    (52, "catchswitch"),
    (57, "callbr"),
];

/// The operation, its flags, and the type that [`rgcn_frontend::syntax::result_type`] calls
/// `stated`.
type Parsed = (Op, u32, TypeId);

/// The flags that the set bits of `field` stand for, from bit 0 on.
fn flags_from(field: u64, meanings: &[u32]) -> u32 {
    meanings
        .iter()
        .zip(0..)
        .filter(|&(_, bit)| field >> bit & 1 != 0)
        .fold(0, |flags, (&flag, _)| flags | flag)
}

fn fast_math_flags(field: u64) -> u32 {
    field as u32 & flag::FAST
}

pub(super) fn element_pointer_flags(field: u64) -> u32 {
    flags_from(field, &[flag::IN_BOUNDS, 0, flag::NUW])
}

/// The operation with the code `opcode` on lanes of the kind `lane`, and its flags.
pub(super) fn binary_op(opcode: u64, lane: TypeKind, flags: u64) -> Option<(Op, u32)> {
    use BinaryOp::*;
    let (op, flags) = match (
        BinaryOp::from_code(opcode).filter(|op| !op.is_float())?,
        lane,
    ) {
        (op, TypeKind::Float(_)) => {
            let twins = [
                (Add, FAdd),
                (Sub, FSub),
                (Mul, FMul),
                (SDiv, FDiv),
                (SRem, FRem),
            ];
            (
                twins.iter().find(|twin| twin.0 == op)?.1,
                fast_math_flags(flags),
            )
        }
        (op @ (Add | Sub | Mul | Shl), _) => (op, flags_from(flags, &[flag::NUW, flag::NSW])),
        (op @ (UDiv | SDiv | LShr | AShr), _) => (op, flags_from(flags, &[flag::EXACT])),
        (Or, _) => (Or, flags_from(flags, &[flag::DISJOINT])),
        (op, _) => (op, 0),
    };
    Some((Op::Binary(op), flags))
}

pub(super) fn comparison(predicate: u64) -> Option<Op> {
    FloatPredicate::from_code(predicate)
        .map(Op::FCmp)
        .or(IntPredicate::from_code(predicate.wrapping_sub(32)).map(Op::ICmp))
}

impl Parser<'_> {
    /// `result` is the function's result type.
    #[inline]
    pub(super) fn instruction(
        &mut self,
        code: u32,
        result: TypeId,
        body: &mut Body,
    ) -> Result<Parsed> {
        let plain = |op| Ok((op, 0, TypeId::VOID));
        match code {
            BINARY | COMPARE => self.pair(code, body),
            CAST => self.cast(body),
            UNARY => {
                let (ty, _) = (self.typed_value(body)?, self.number()?);
                Ok((Op::FNeg, fast_math_flags(self.optional().unwrap_or(0)), ty))
            }
            FREEZE => self.typed_value(body).and(plain(Op::Freeze)),
            SELECT => {
                let (first, ty) = (body.operands.len(), self.typed_value(body)?);
                self.value(body, ty)?;
                self.typed_value(body)?;
                body.operands[first..].rotate_right(1);
                plain(Op::Select)
            }
            GEP => {
                let (flags, source) = (element_pointer_flags(self.number()?), self.ty()?);
                while !self.rest().is_empty() {
                    self.typed_value(body)?;
                }
                Ok((Op::GetElementPtr(source), flags, source))
            }
            EXTRACT_ELEMENT | INSERT_ELEMENT | SHUFFLE => {
                self.vector_operation(code, body).and_then(plain)
            }
            EXTRACT_VALUE | INSERT_VALUE => {
                self.typed_value(body)?;
                if code == INSERT_VALUE {
                    self.typed_value(body)?;
                }
                body.operands
                    .extend(self.rest().iter().map(|&index| Ref::number(index as u32)));
                plain(if code == INSERT_VALUE {
                    Op::InsertValue
                } else {
                    Op::ExtractValue
                })
            }
            ALLOCA => self.alloca(body),
            LOAD | ATOMIC_LOAD | STORE | ATOMIC_STORE => self.load_or_store(code, body),
            ATOMIC_RMW | OLD_ATOMIC_RMW => self.read_modify_write(body),
            CMPXCHG => self.compare_exchange(body),
            FENCE => plain(Op::Fence(self.ordering(Align::UNSTATED)?)),
            CALL => self.call(body),
            VA_ARG => {
                let list = self.ty()?;
                self.value(body, list)?;
                Ok((Op::VaArg, 0, self.ty()?))
            }
            PHI => self.phi(body),
            RET if self.rest().is_empty() => Ok((Op::Ret, 0, result)),
            RET => self.typed_value(body).and(Ok((Op::Ret, 0, result))),
            BR => self.branch(body).and_then(plain),
            SWITCH => self.switch(body).and(plain(Op::Switch)),
            INVOKE => self.invoke(body),
            LANDING_PAD => {
                let ty = self.ty()?;
                body.operands
                    .push(self.unit.add_constant(ty, ConstantKind::Undef));
                Ok((Op::Copy, 0, ty))
            }
            UNREACHABLE | RESUME => plain(Op::Unreachable),
            _ => match UNSUPPORTED.iter().find(|entry| entry.0 == code) {
                Some((_, name)) => {
                    bail!(self.stream.at, "the instruction `{name}` is not supported")
                }
                None => bail!(
                    self.stream.at,
                    "the bitcode has an instruction with the unknown code {code}"
                ),
            },
        }
    }

    fn pair(&mut self, code: u32, body: &mut Body) -> Result<Parsed> {
        let ty = self.typed_value(body)?;
        self.value(body, ty)?;
        let (opcode, flags) = (self.number()?, self.optional().unwrap_or(0));
        let parsed = match code {
            BINARY => binary_op(opcode, self.unit.types.lane_kind(ty), flags),
            _ => comparison(opcode).map(|op| {
                (
                    op,
                    if matches!(op, Op::FCmp(_)) {
                        fast_math_flags(flags)
                    } else {
                        0
                    },
                )
            }),
        };
        parsed
            .map(|(op, flags)| (op, flags, ty))
            .ok_or_else(|| self.malformed("an unknown operation or predicate"))
    }

    fn cast(&mut self, body: &mut Body) -> Result<Parsed> {
        self.typed_value(body)?;
        let (to, op, flags) = (
            self.ty()?,
            CastOp::from_code(self.number()?),
            self.optional().unwrap_or(0),
        );
        let op = op.ok_or_else(|| self.malformed("an unknown cast"))?;
        let flags = match op {
            CastOp::ZExt | CastOp::UiToFp => flags_from(flags, &[flag::NON_NEGATIVE]),
            CastOp::Trunc => flags_from(flags, &[flag::NUW, flag::NSW]),
            CastOp::FpTrunc | CastOp::FpExt => fast_math_flags(flags),
            _ => 0,
        };
        Ok((Op::Cast(op), flags, to))
    }

    fn vector_operation(&mut self, code: u32, body: &mut Body) -> Result<Op> {
        let vector = self.typed_value(body)?;
        let op = match code {
            INSERT_ELEMENT => self
                .value(body, self.unit.types.lanes(vector).0)
                .and(Ok(Op::InsertElement))?,
            SHUFFLE => self.value(body, vector).and(Ok(Op::ShuffleVector))?,
            _ => Op::ExtractElement,
        };
        self.typed_value(body).and(Ok(op))
    }

    fn alignment(&self, code: u64) -> Result<Align> {
        Align::from_code(code).ok_or_else(|| self.malformed("an alignment is too large"))
    }

    fn alloca(&mut self, body: &mut Body) -> Result<Parsed> {
        const IN_ALLOCA: u64 = 1 << 5;
        const STATES_TYPE: u64 = 1 << 6;
        let (ty, count_type, count, packed) =
            (self.number()?, self.ty()?, self.number()?, self.number()?);
        if packed & IN_ALLOCA != 0 {
            bail!(self.stream.at, "`alloca inalloca` is not supported");
        }
        let ty = if packed & STATES_TYPE != 0 {
            self.type_numbered(ty)?
        } else {
            self.pointee(ty)?
        };
        self.push_value(body, count as u32, count_type)?;
        // Text leaves out a count of one.
        let is_one = |count: &mut Ref| {
            count.is_constant()
                && matches!(
                    self.unit.constants[count.index()].kind,
                    ConstantKind::Bits(1)
                )
        };
        body.operands
            .pop_if(|count| count_type == TypeId::I32 && is_one(count));
        let align = self.alignment(packed & 31 | (packed >> 8 & 7) << 5)?;
        let space = self
            .optional()
            .map_or(self.tables.alloca_space, |space| space as u32);
        Ok((Op::Alloca(ty, align), 0, self.unit.types.pointer(space)))
    }

    fn order(&mut self) -> Result<Order> {
        Order::from_code(self.number()?).ok_or_else(|| self.malformed("an unknown memory order"))
    }

    /// Reads an order and a scope.
    fn ordering(&mut self, align: Align) -> Result<Access> {
        let (order, scope) = (self.order()?, self.number()?);
        let Some(&Some((scope, one_space))) = self.tables.scopes.get(scope as usize) else {
            bail!(self.stream.at, "the `syncscope` is not supported");
        };
        Ok(Access {
            align,
            order,
            scope,
            one_space,
        })
    }

    fn volatile(&mut self) -> Result<u32> {
        Ok(flags_from(self.number()?, &[flag::VOLATILE]))
    }

    fn load_or_store(&mut self, code: u32, body: &mut Body) -> Result<Parsed> {
        let loads = matches!(code, LOAD | ATOMIC_LOAD);
        self.typed_value(body)?;
        let ty = if loads {
            self.ty()?
        } else {
            self.typed_value(body)?
        };
        let (align, flags) = (
            self.number().and_then(|code| self.alignment(code))?,
            self.volatile()?,
        );
        let access = if matches!(code, LOAD | STORE) {
            Access {
                align,
                ..Access::PLAIN
            }
        } else {
            self.ordering(align)?
        };
        Ok((
            if loads {
                Op::Load(access)
            } else {
                Op::Store(access)
            },
            flags,
            ty,
        ))
    }

    fn read_modify_write(&mut self, body: &mut Body) -> Result<Parsed> {
        const ELEMENTWISE: u64 = 1 << 5;
        self.typed_value(body)?;
        // The old record differs only for a value that is defined later, whose type it leaves out.
        self.typed_value(body)?;
        let code = self.number()?;
        let op = RmwOp::from_code(code & !ELEMENTWISE)
            .ok_or_else(|| self.malformed("an unknown `atomicrmw`"))?;
        let (flags, mut access) = (self.volatile()?, self.ordering(Align::UNSTATED)?);
        access.align = self.alignment(self.rest().first().copied().unwrap_or(0))?;
        let flags = flags | flags_from(code / ELEMENTWISE, &[flag::ELEMENTWISE]);
        Ok((Op::AtomicRmw(op, access), flags, TypeId::VOID))
    }

    fn compare_exchange(&mut self, body: &mut Body) -> Result<Parsed> {
        self.typed_value(body)?;
        let ty = self.typed_value(body)?;
        self.value(body, ty)?;
        let (flags, mut access, failure) = (
            self.volatile()?,
            self.ordering(Align::UNSTATED)?,
            self.order()?,
        );
        access.align = self.alignment(self.rest().get(1).copied().unwrap_or(0))?;
        Ok((Op::cmpxchg(access, failure), flags, TypeId::VOID))
    }

    fn call(&mut self, body: &mut Body) -> Result<Parsed> {
        const STATES_TYPE: u64 = 1 << 15;
        const HAS_FLAGS: u64 = 1 << 17;
        let (attributes, convention) = (self.number()?, self.number()?);
        let flags = if convention & HAS_FLAGS != 0 {
            fast_math_flags(self.number()?)
        } else {
            0
        };
        let result = self.callee_and_arguments(attributes, convention & STATES_TYPE != 0, body)?;
        Ok((Op::Call, flags, result))
    }

    #[cold]
    fn invoke(&mut self, body: &mut Body) -> Result<Parsed> {
        const STATES_TYPE: u64 = 1 << 13;
        let (attributes, convention) = (self.number()?, self.number()?);
        let (next, _unwinding) = (self.number()?, self.number()?);
        let result = self.callee_and_arguments(attributes, convention & STATES_TYPE != 0, body)?;
        body.operands
            .push(Ref::number(u32::try_from(next).unwrap_or(u32::MAX)));
        Ok((Op::Invoke, 0, result))
    }

    /// Returns the type of the result.
    #[inline(always)]
    fn callee_and_arguments(
        &mut self,
        attributes: u64,
        states_type: bool,
        body: &mut Body,
    ) -> Result<TypeId> {
        let (callee, ty) = (body.operands.len(), self.ty()?);
        let signature = self
            .unit
            .types
            .signature(ty)
            .filter(|_| states_type)
            .map(|(result, params)| (result, params.len()));
        let (result, count) =
            signature.ok_or_else(|| self.malformed("a call has no function type"))?;
        body.note_call(&self.unit.types, ty);
        self.typed_value(body)?;
        for index in 0..count {
            match self
                .unit
                .types
                .signature(ty)
                .map_or(TypeId::VOID, |(_, params)| params[index])
            {
                param @ (TypeId::METADATA | TypeId::LABEL) => {
                    let number = self.next_value().wrapping_sub(self.number()? as u32);
                    let kind = self
                        .metadata_argument(number, self.unit.names_register(body.operands[callee]));
                    body.operands.push(self.unit.add_constant(param, kind));
                }
                param => self.value(body, param)?,
            }
        }
        while !self.rest().is_empty() {
            self.typed_value(body)?;
        }
        self.apply_call_attributes(attributes, callee, body)?;
        Ok(result)
    }

    /// An odd field at the end holds fast-math flags.
    fn phi(&mut self, body: &mut Body) -> Result<Parsed> {
        let ty = self.ty()?;
        while self.rest().len() >= 2 {
            let distance = signed(self.number()?) as u32;
            self.value_at(body, distance, ty)?;
            self.label(body)?;
        }
        Ok((Op::Phi, 0, ty))
    }

    fn label(&mut self, body: &mut Body) -> Result<()> {
        body.operands.push(Ref::number(
            u32::try_from(self.number()?).unwrap_or(u32::MAX),
        ));
        Ok(())
    }

    fn branch(&mut self, body: &mut Body) -> Result<Op> {
        let first = body.operands.len();
        self.label(body)?;
        if self.rest().is_empty() {
            return Ok(Op::Br);
        }
        self.label(body)?;
        self.value(body, TypeId::I1)?;
        body.operands[first..].rotate_right(1);
        Ok(Op::CondBr)
    }

    fn switch(&mut self, body: &mut Body) -> Result<()> {
        let ty = self.ty()?;
        self.value(body, ty)?;
        self.label(body)?;
        while let Some(case) = self.optional() {
            self.push_value(body, case as u32, ty)?;
            self.label(body)?;
        }
        Ok(())
    }
}
