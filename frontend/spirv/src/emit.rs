//! Operands, and the appending of the front end's instructions.

use rgcn_frontend::fault::{Fault, Result, bail, fault};
use rgcn_frontend::syntax::{
    BinaryOp, Body, CastOp, ConstantKind, FloatKind, FloatPredicate, Inst, IntPredicate, Intrinsic,
    Local, Op, Operation, Ref, Span, TypeId, TypeKind, flag, result_type,
};
use rgcn_frontend::{SIGNED_PREFIX, UNSIGNED_PREFIX};
use smallvec::SmallVec;
use spirv::{Decoration, FPFastMathMode};

use crate::{Entry, Id, Parser, Value};

pub(crate) type Refs = SmallVec<[Ref; 8]>;

impl Parser<'_> {
    pub(crate) fn body(&mut self) -> Result<&mut Body> {
        let inst = self.current;
        self.body
            .as_deref_mut()
            .ok_or_else(|| inst.invalid("cannot be a constant"))
    }

    #[inline]
    pub(crate) fn type_of(&self, value: Ref) -> TypeId {
        match &self.body {
            Some(body) => body.type_of(self.unit, value),
            None => self.unit.constants[value.index()].ty,
        }
    }

    /// The element and the length of a value's type, if it is a vector, or else the type and 1.
    pub(crate) fn lanes(&self, value: Ref) -> (TypeId, u32) {
        self.unit.types.lanes(self.type_of(value))
    }

    /// An operand with all that is known of it. It may be a pointer to a built-in, which has no
    /// address.
    #[inline]
    pub(crate) fn operand(&mut self, id: Id) -> Result<Value> {
        let ty = match self.entry(id) {
            Entry::Global(value) => return Ok(value),
            Entry::Local { load, value, .. } if load == self.tables.loads => return Ok(value),
            Entry::Local {
                value: Value { ty, .. },
                ..
            }
            | Entry::Result(ty) => ty,
            Entry::Passed(index) if (index as usize) < self.passed.len() => {
                let passed = self.tables.passed[index as usize];
                return Ok(Value {
                    value: self.passed[index as usize],
                    ty: passed.ty,
                    place: passed.place,
                });
            }
            Entry::Passed(_) if self.is_detached => {
                return Err(self.current.invalid(
                    "uses a resource or a `Private` variable, which a function that another module calls cannot reach; pass it as an argument",
                ));
            }
            Entry::Unsupported(feature) => return Err(self.needs(feature)),
            _ => bail!(
                self.at(),
                "{} uses %{id}, which is not a value",
                self.current
            ),
        };
        let (held, place) = (self.held(ty)?, self.default_place(ty)?);
        let locals = &mut self.body()?.locals;
        locals.push(Local {
            ty: held,
            inst: Local::UNDEFINED,
        });
        let value = Value {
            value: Ref::local(locals.len() - 1),
            ty,
            place,
        };
        self.set_entry(
            id,
            Entry::Local {
                load: self.tables.loads,
                value,
                is_ahead: true,
            },
        )?;
        Ok(value)
    }

    /// An operand whose type says all that its users need to know.
    #[inline]
    pub(crate) fn value(&mut self, id: Id) -> Result<Ref> {
        let Value { value, place, .. } = self.operand(id)?;
        if place.input.is_some() || place.matrix_stride != 0 || place.lane_stride != 0 {
            return Err(self
                .current
                .invalid("may not use a pointer to a built-in, or into a matrix in a buffer"));
        }
        place.bit_offset.map_or(Ok(value), |bit_offset| {
            self.byte_of_dword(value, bit_offset)
        })
    }

    pub(crate) fn values(&mut self, ids: &[Id]) -> Result<Refs> {
        ids.iter().map(|&id| self.value(id)).collect()
    }

    /// The first `N` operands after the result's type and id.
    #[inline]
    pub(crate) fn arguments<const N: usize>(&mut self) -> Result<[Ref; N]> {
        self.arguments_from(2)
    }

    #[inline]
    pub(crate) fn arguments_from<const N: usize>(&mut self, first: usize) -> Result<[Ref; N]> {
        let ids = self
            .current
            .operands
            .get(first..)
            .and_then(<[Id]>::first_chunk::<N>);
        let (ids, mut values) = (
            *ids.ok_or_else(|| self.current.invalid("has too few operands"))?,
            [Ref::local(0); N],
        );
        for (value, id) in values.iter_mut().zip(ids) {
            *value = self.value(id)?;
        }
        Ok(values)
    }

    /// Makes `value` the result `id`.
    pub(crate) fn define(&mut self, id: Id, value: Value) -> Result<()> {
        if value.place.input.is_none() && self.type_of(value.value) != self.held(value.ty)? {
            return Err(self.current.invalid("does not give its result type"));
        }
        let mut defined = value;
        if let Entry::Local {
            load,
            value: ahead,
            is_ahead: true,
        } = self.entry(id)
            && load == self.tables.loads
        {
            self.set_entry(
                id,
                Entry::Local {
                    load,
                    value,
                    is_ahead: false,
                },
            )?;
            let (value, at, is_phi) = (
                self.value(id)?,
                self.at(),
                self.current.op == spirv::Op::Phi,
            );
            let body = self.body()?;
            let (local, operands) = (
                ahead.value.index(),
                Span::append(&mut body.operands, &[value]),
            );
            // A phi defines the local itself, since it must stay at the start of its block.
            match body.insts.last_mut().filter(|_| is_phi) {
                Some(phi) => phi.result = local as u32,
                None => body.insts.push(Inst {
                    op: Op::Copy,
                    flags: 0,
                    ty: body.locals[local].ty,
                    operands,
                    result: local as u32,
                    at,
                }),
            }
            body.locals[local].inst = body.insts.len() as u32 - 1;
            defined.value = ahead.value;
        }
        self.set_entry(
            id,
            Entry::Local {
                load: self.tables.loads,
                value: defined,
                is_ahead: false,
            },
        )
    }

    /// Appends an instruction, or at the top level makes a constant.
    pub(crate) fn emit(
        &mut self,
        op: Op,
        flags: u32,
        stated: TypeId,
        operands: &[Ref],
    ) -> Result<Ref> {
        let (at, locals) = (
            self.at(),
            self.body.as_ref().map_or(&[][..], |body| &body.locals),
        );
        let ty = result_type(self.unit, locals, op, stated, operands, at)
            .map_err(|problem| self.ill_typed(problem))?;
        let most = self.unit.types.limits.instructions;
        if self
            .unit
            .constants
            .len()
            .max(self.body.as_ref().map_or(0, |body| body.operands.len()))
            > 4 * most
        {
            bail!(
                at,
                "the function expands to more than {most} instructions (limit `instructions`)"
            );
        }
        let Some(body) = self.body.as_deref_mut() else {
            return self.constant_expression(op, flags, ty, operands);
        };
        let (result, operands) = (
            body.locals.len(),
            Span::append(&mut body.operands, operands),
        );
        body.locals.push(Local {
            ty,
            inst: body.insts.len() as u32,
        });
        body.insts.push(Inst {
            op,
            flags,
            ty,
            operands,
            result: result as u32,
            at,
        });
        Ok(Ref::local(result))
    }

    #[cold]
    fn ill_typed(&self, problem: Fault) -> Fault {
        fault!(self.at(), "{} is ill-typed: {}", self.current, problem.0.1)
    }

    fn constant_expression(
        &mut self,
        op: Op,
        flags: u32,
        ty: TypeId,
        operands: &[Ref],
    ) -> Result<Ref> {
        if let Some(value) = self.fold(op, ty, &Refs::from_slice(operands)) {
            return Ok(value);
        } else if matches!(
            op,
            Op::Call
                | Op::Load(_)
                | Op::Store(_)
                | Op::Alloca(..)
                | Op::Phi
                | Op::AtomicRmw(..)
                | Op::CmpXchg(_)
        ) {
            return Err(self.current.invalid("cannot be a constant"));
        }
        let operands = Span::append(&mut self.unit.operands, operands);
        self.unit.expressions.push(Inst {
            op,
            flags,
            ty,
            operands,
            result: 0,
            at: self.at(),
        });
        Ok(self.unit.add_constant(
            ty,
            ConstantKind::Expression(self.unit.expressions.len() as u32 - 1),
        ))
    }

    pub(crate) fn operation(
        &mut self,
        operation: Operation,
        flags: u32,
        result: TypeId,
        operands: &[Ref],
    ) -> Result<Ref> {
        let operations = &mut self.body()?.operations;
        let index = operations.len() as u32;
        operations.push(operation);
        self.emit(Op::Typed(index), flags, result, operands)
    }

    /// An operation that has no flags and states no type.
    pub(crate) fn plain(&mut self, op: Op, operands: &[Ref]) -> Result<Ref> {
        self.emit(op, 0, TypeId::VOID, operands)
    }

    /// An integer, or a vector of one.
    pub(crate) fn int(&mut self, ty: TypeId, value: i64) -> Ref {
        let kind = match self.unit.types.lane_kind(ty) {
            TypeKind::Int(bits) => self.unit.small_int(bits, value),
            _ => ConstantKind::Unsupported("integer of another type"),
        };
        self.unit.add_constant(ty, kind)
    }

    /// A float, or a vector of one.
    pub(crate) fn float(&mut self, ty: TypeId, value: f64) -> Ref {
        let kind = match self.unit.types.lane_kind(ty) {
            TypeKind::Float(FloatKind::Half) => {
                ConstantKind::Bits(half::f16::from_f64(value).to_bits().into())
            }
            TypeKind::Float(FloatKind::Float) => {
                ConstantKind::Bits((value as f32).to_bits().into())
            }
            TypeKind::Float(FloatKind::Double) => ConstantKind::Bits(value.to_bits()),
            _ => ConstantKind::Unsupported("float of another type"),
        };
        self.unit.add_constant(ty, kind)
    }

    pub(crate) fn undefined(&mut self, ty: TypeId) -> Ref {
        self.unit.add_constant(ty, ConstantKind::Undef)
    }

    /// The freedoms of the current instruction's float operations.
    pub(crate) fn float_flags(&self) -> u32 {
        let mut flags = if self.tables.forbids_contraction {
            0
        } else {
            flag::CONTRACT
        };
        if self.tables.is_shader {
            // Vulkan asks for no more accuracy than the hardware's own instructions give.
            flags |= flag::RELAXED | flag::APPROXIMATE;
        }
        for (applied, operands) in
            self.decorations(self.current.operands.get(1).copied().unwrap_or(0))
        {
            match (applied.kind, operands) {
                (Decoration::NoContraction, _) => return 0,
                (Decoration::FPFastMathMode, &[mode]) => {
                    let meanings = [
                        (FPFastMathMode::NOT_NAN, flag::NO_NANS),
                        (FPFastMathMode::NOT_INF, flag::NO_INFS),
                        (FPFastMathMode::NSZ, flag::NO_SIGNED_ZEROS),
                        (FPFastMathMode::ALLOW_RECIP, flag::RECIPROCAL),
                        (FPFastMathMode::FAST, flag::FAST),
                        (FPFastMathMode::ALLOW_CONTRACT, flag::CONTRACT),
                        (FPFastMathMode::ALLOW_REASSOC, flag::REASSOCIATE),
                    ];
                    flags = meanings
                        .iter()
                        .filter(|meaning| mode & meaning.0.bits() != 0)
                        .fold(flags & !flag::CONTRACT, |flags, meaning| flags | meaning.1);
                }
                _ => {}
            }
        }
        flags
    }

    pub(crate) fn binary(&mut self, op: BinaryOp, a: Ref, b: Ref) -> Result<Ref> {
        let mut flags = if op.is_float() { self.float_flags() } else { 0 };
        if self.lanes(a).0 == TypeId::DOUBLE {
            flags &= !flag::APPROXIMATE;
        }
        self.emit(Op::Binary(op), flags, TypeId::VOID, &[a, b])
    }

    pub(crate) fn binary_int(&mut self, op: BinaryOp, a: Ref, b: i64) -> Result<Ref> {
        let b = self.int(self.type_of(a), b);
        self.binary(op, a, b)
    }

    pub(crate) fn binary_float(&mut self, op: BinaryOp, a: Ref, b: f64) -> Result<Ref> {
        let b = self.float(self.type_of(a), b);
        self.binary(op, a, b)
    }

    pub(crate) fn compare_int(&mut self, predicate: IntPredicate, a: Ref, b: i64) -> Result<Ref> {
        let b = self.int(self.type_of(a), b);
        self.plain(Op::ICmp(predicate), &[a, b])
    }

    pub(crate) fn is_below_zero(&mut self, value: Ref) -> Result<Ref> {
        let zero = self.float(self.type_of(value), 0.0);
        self.plain(Op::FCmp(FloatPredicate::Olt), &[value, zero])
    }

    pub(crate) fn cast(&mut self, op: CastOp, value: Ref, to: TypeId) -> Result<Ref> {
        if self.type_of(value) == to {
            Ok(value)
        } else {
            self.emit(Op::Cast(op), 0, to, &[value])
        }
    }

    /// Truncates or extends integers.
    pub(crate) fn resize(&mut self, value: Ref, to: TypeId, signed: bool) -> Result<Ref> {
        let narrows = self.unit.types.bits(to) < self.unit.types.bits(self.type_of(value));
        self.cast(
            if narrows {
                CastOp::Trunc
            } else if signed {
                CastOp::SExt
            } else {
                CastOp::ZExt
            },
            value,
            to,
        )
    }

    pub(crate) fn call_symbol(
        &mut self,
        symbol: u32,
        flags: u32,
        result: TypeId,
        args: &[Ref],
    ) -> Result<Ref> {
        let pointer = self.unit.types.pointer(0);
        let mut operands = Refs::from_slice(&[self
            .unit
            .add_constant(pointer, ConstantKind::Symbol(symbol))]);
        operands.extend_from_slice(args);
        self.emit(Op::Call, flags, result, &operands)
    }

    pub(crate) fn call_named(
        &mut self,
        name: [&str; 2],
        result: TypeId,
        args: &[Ref],
    ) -> Result<Ref> {
        let name: SmallVec<[u8; 64]> = name.iter().flat_map(|part| part.bytes()).collect();
        let symbol = self
            .unit
            .find(&name)
            .unwrap_or_else(|| self.unit.add_symbol(&name, self.current.at()));
        self.call_symbol(symbol, self.call_flags(result), result, args)
    }

    fn call_flags(&self, result: TypeId) -> u32 {
        match self.unit.types.lanes(result).0 {
            TypeId::DOUBLE => self.float_flags() & !flag::APPROXIMATE,
            _ => self.float_flags(),
        }
    }

    pub(crate) fn built_in(
        &mut self,
        intrinsic: Intrinsic,
        result: TypeId,
        args: &[Ref],
    ) -> Result<Ref> {
        let flags = self.call_flags(result);
        self.operation(Operation::Intrinsic(intrinsic), flags, result, args)
    }

    /// One of the IR's operations on each lane of operands that have the result's type.
    pub(crate) fn elementwise(
        &mut self,
        op: rgcn_ir::Op,
        result: TypeId,
        args: &[Ref],
    ) -> Result<Ref> {
        self.built_in(Intrinsic::Elementwise(op), result, args)
    }

    /// Calls one of LLVM's intrinsics, named without `llvm.`.
    pub(crate) fn intrinsic(&mut self, name: &str, result: TypeId, args: &[Ref]) -> Result<Ref> {
        self.call_named(["llvm.", name], result, args)
    }

    /// Calls a function of the front end's library, by its name in OpenCL C.
    pub(crate) fn library(&mut self, name: &str, result: TypeId, args: &[Ref]) -> Result<Ref> {
        self.library_with_sign(name, true, result, args)
    }

    pub(crate) fn library_with_sign(
        &mut self,
        name: &str,
        signed: bool,
        result: TypeId,
        args: &[Ref],
    ) -> Result<Ref> {
        self.call_named(
            [
                if signed {
                    SIGNED_PREFIX
                } else {
                    UNSIGNED_PREFIX
                },
                name,
            ],
            result,
            args,
        )
    }
}
