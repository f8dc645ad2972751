//! The instructions that compute a value, and among them arithmetic, comparisons and conversions.

use rgcn_frontend::fault::Result;
use rgcn_frontend::syntax::{
    BinaryOp, CastOp, FloatPredicate, IntPredicate, Intrinsic, Op, Ref, SyncScope, TypeId,
    TypeKind, flag,
};
use rgcn_ir::Op as Ir;
use spirv::{Decoration, Op as S};

use crate::{Entry, InstructionSet, Parser, Value};

/// The instructions that are one operation on two operands.
fn simple(op: S) -> Option<Op> {
    use {BinaryOp::*, FloatPredicate as F, IntPredicate as I};
    Some(match op {
        S::IAdd => Op::Binary(Add),
        S::ISub => Op::Binary(Sub),
        S::IMul => Op::Binary(Mul),
        S::UDiv => Op::Binary(UDiv),
        S::SDiv => Op::Binary(SDiv),
        S::UMod => Op::Binary(URem),
        S::SRem => Op::Binary(SRem),
        S::ShiftLeftLogical => Op::Binary(Shl),
        S::ShiftRightLogical => Op::Binary(LShr),
        S::ShiftRightArithmetic => Op::Binary(AShr),
        S::BitwiseAnd | S::LogicalAnd => Op::Binary(And),
        S::BitwiseOr | S::LogicalOr => Op::Binary(Or),
        S::BitwiseXor | S::LogicalNotEqual => Op::Binary(Xor),
        S::FAdd => Op::Binary(FAdd),
        S::FSub => Op::Binary(FSub),
        S::FMul => Op::Binary(FMul),
        S::FDiv => Op::Binary(FDiv),
        S::FRem => Op::Binary(FRem),
        S::IEqual | S::LogicalEqual | S::PtrEqual => Op::ICmp(I::Eq),
        S::INotEqual | S::PtrNotEqual => Op::ICmp(I::Ne),
        S::UGreaterThan => Op::ICmp(I::Ugt),
        S::UGreaterThanEqual => Op::ICmp(I::Uge),
        S::ULessThan => Op::ICmp(I::Ult),
        S::ULessThanEqual => Op::ICmp(I::Ule),
        S::SGreaterThan => Op::ICmp(I::Sgt),
        S::SGreaterThanEqual => Op::ICmp(I::Sge),
        S::SLessThan => Op::ICmp(I::Slt),
        S::SLessThanEqual => Op::ICmp(I::Sle),
        S::FOrdEqual => Op::FCmp(F::Oeq),
        S::FOrdNotEqual | S::LessOrGreater => Op::FCmp(F::One),
        S::FOrdLessThan => Op::FCmp(F::Olt),
        S::FOrdLessThanEqual => Op::FCmp(F::Ole),
        S::FOrdGreaterThan => Op::FCmp(F::Ogt),
        S::FOrdGreaterThanEqual => Op::FCmp(F::Oge),
        S::FUnordEqual => Op::FCmp(F::Ueq),
        S::FUnordNotEqual => Op::FCmp(F::Une),
        S::FUnordLessThan => Op::FCmp(F::Ult),
        S::FUnordLessThanEqual => Op::FCmp(F::Ule),
        S::FUnordGreaterThan => Op::FCmp(F::Ugt),
        S::FUnordGreaterThanEqual => Op::FCmp(F::Uge),
        S::Ordered => Op::FCmp(F::Ord),
        S::Unordered => Op::FCmp(F::Uno),
        _ => return None,
    })
}

/// The instructions that are one call of the library on the same operands.
fn library_name(op: S) -> Option<&'static str> {
    Some(match op {
        S::Dot => "dot",
        S::Any => "any",
        S::All => "all",
        S::IsNan => "isnan",
        S::IsInf => "isinf",
        S::IsFinite => "isfinite",
        S::IsNormal => "isnormal",
        S::SignBitSet => "signbit",
        S::BitReverse => "bit_reverse",
        S::BitFieldInsert => "bitfield_insert",
        S::BitFieldSExtract => "bitfield_extract_signed",
        S::BitFieldUExtract => "bitfield_extract_unsigned",
        _ => return None,
    })
}

impl Parser<'_> {
    /// Translates the current instruction, which has a result.
    pub(crate) fn computation(&mut self) -> Result<Value> {
        let (inst, [ty, _]) = (self.current, self.current.first()?);
        let result = self.held(ty)?;
        let value = match inst.op {
            S::Load => return self.load_instruction(result),
            S::AccessChain => return self.access_chain(false, false),
            S::InBoundsAccessChain => return self.access_chain(false, true),
            S::PtrAccessChain => return self.access_chain(true, false),
            S::InBoundsPtrAccessChain => return self.access_chain(true, true),
            S::CopyObject | S::CopyLogical | S::ExpectKHR => {
                return Ok(Value {
                    ty,
                    ..self.first_operand()?
                });
            }
            S::Bitcast | S::PtrCastToGeneric if self.first_operand()?.place.input.is_some() => {
                return Ok(Value {
                    ty,
                    ..self.first_operand()?
                });
            }
            S::Undef => self.undefined(result),
            S::ArrayLength => self.array_length(result)?,
            S::ExtInst => match inst.first().map(|[_, _, set]| self.entry(set))? {
                Entry::Set(InstructionSet::OpenCl) => self.opencl_instruction(result)?,
                Entry::Set(InstructionSet::Glsl) => self.glsl_instruction(result)?,
                _ => {
                    return Err(
                        self.needs("an instruction set other than `OpenCL.std` and `GLSL.std.450`")
                    );
                }
            },
            op => match (simple(op), library_name(op)) {
                (Some(op), _) => self.simple_operation(op)?,
                (_, Some(name)) => self
                    .values(&inst.operands[2..])
                    .and_then(|args| self.library(name, result, &args))?,
                _ => self.other_computation(result)?,
            },
        };
        self.typed(value, ty)
    }

    pub(crate) fn first_operand(&mut self) -> Result<Value> {
        self.current
            .first()
            .and_then(|[_, _, operand]| self.operand(operand))
    }

    /// Each family gives `None` for an instruction that is not its own.
    fn other_computation(&mut self, result: TypeId) -> Result<Ref> {
        let families = [
            Self::cooperative_operation,
            Self::composite_operation,
            Self::conversion,
            Self::arithmetic,
            Self::matrix_operation,
            Self::atomic,
            Self::group_operation,
            Self::image_operation,
            Self::pipe_operation,
            Self::unlisted_operation,
        ];
        for family in families {
            if let Some(value) = family(self, result)? {
                return Ok(value);
            }
        }
        Err(self.unsupported())
    }

    fn simple_operation(&mut self, op: Op) -> Result<Ref> {
        let [a, mut b] = self.arguments()?;
        let mut flags = 0;
        match op {
            Op::Binary(op) if op.is_float() => return self.binary(op, a, b),
            Op::FCmp(_) => flags = self.float_flags(),
            Op::Binary(BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr) => {
                b = self.resize(b, self.type_of(a), false)?;
                // WGSL shifts modulo the width, and its translators leave that to the hardware.
                if self.tables.is_shader {
                    b = self.binary_int(
                        BinaryOp::And,
                        b,
                        self.unit.types.bits(self.lanes(a).0) as i64 - 1,
                    )?;
                }
            }
            _ => {}
        }
        if let Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl) = op {
            for (applied, _) in self.decorations(self.current.operands[1]) {
                flags |= match applied.kind {
                    Decoration::NoSignedWrap => flag::NSW,
                    Decoration::NoUnsignedWrap => flag::NUW,
                    _ => 0,
                };
            }
        }
        self.emit(op, flags, TypeId::VOID, &[a, b])
    }

    fn arithmetic(&mut self, result: TypeId) -> Result<Option<Ref>> {
        let value = match self.current.op {
            S::Select => self
                .arguments::<3>()
                .and_then(|operands| self.plain(Op::Select, &operands)),
            S::FNegate => self
                .arguments::<1>()
                .and_then(|operands| self.plain(Op::FNeg, &operands)),
            S::Not | S::LogicalNot => self
                .arguments()
                .and_then(|[value]| self.binary_int(BinaryOp::Xor, value, -1)),
            S::SNegate => {
                let ([value], zero) = (self.arguments()?, self.int(result, 0));
                self.binary(BinaryOp::Sub, zero, value)
            }
            S::SMod => self.signed_modulo(),
            S::FMod => self.float_modulo(),
            S::BitCount => {
                let [value] = self.arguments()?;
                let count = self.elementwise(Ir::Ctpop, self.type_of(value), &[value])?;
                self.resize(count, result, false)
            }
            S::IAddCarry | S::ISubBorrow | S::UMulExtended | S::SMulExtended => {
                self.extended_arithmetic(result)
            }
            S::SDot | S::UDot | S::SUDot | S::SDotAccSat | S::UDotAccSat | S::SUDotAccSat => {
                self.integer_dot(result)
            }
            S::GenericPtrMemSemantics => {
                // OpenCL's two flags are SPIR-V's, shifted.
                let flags = self
                    .arguments::<1>()
                    .and_then(|pointer| self.library("get_fence", result, &pointer))?;
                self.binary_int(BinaryOp::Shl, flags, 8)
            }
            S::SizeOf => {
                let pointee = self
                    .first_operand()
                    .and_then(|pointer| self.pointee(pointer.ty))?
                    .1;
                Ok(self.int(result, self.ty(pointee)?.size as i64))
            }
            S::ReadClockKHR => {
                let is_own = self
                    .current
                    .first()
                    .and_then(|[_, _, scope]| self.scope(scope))?
                    == SyncScope::Wave;
                let counter = if is_own { Ir::Clock } else { Ir::RealTime };
                let ticks = self.built_in(Intrinsic::Direct(counter, None), TypeId::I64, &[])?;
                self.cast(CastOp::BitCast, ticks, result)
            }
            S::PtrDiff => {
                let (pointer, [a, b]) = (self.first_operand()?, self.arguments()?);
                let (a, b) = (
                    self.cast(CastOp::PtrToInt, a, TypeId::I64)?,
                    self.cast(CastOp::PtrToInt, b, TypeId::I64)?,
                );
                let stride = self
                    .decoration_number(pointer.ty, Decoration::ArrayStride)
                    .map(u64::from);
                let (bytes, stride) = (
                    self.binary(BinaryOp::Sub, a, b)?,
                    stride.unwrap_or(self.ty(self.pointee(pointer.ty)?.1)?.size),
                );
                let count = self.binary_int(BinaryOp::SDiv, bytes, stride as i64)?;
                self.resize(count, result, true)
            }
            _ => return Ok(None),
        };
        value.map(Some)
    }

    /// The remainder that has the sign of the divisor.
    fn signed_modulo(&mut self) -> Result<Ref> {
        let [a, b] = self.arguments()?;
        let remainder = self.binary(BinaryOp::SRem, a, b)?;
        let (signs, adjusted) = (
            self.binary(BinaryOp::Xor, remainder, b)?,
            self.binary(BinaryOp::Add, remainder, b)?,
        );
        let (differ, inexact) = (
            self.compare_int(IntPredicate::Slt, signs, 0)?,
            self.compare_int(IntPredicate::Ne, remainder, 0)?,
        );
        let adjusts = self.binary(BinaryOp::And, differ, inexact)?;
        self.plain(Op::Select, &[adjusts, adjusted, remainder])
    }

    fn float_modulo(&mut self) -> Result<Ref> {
        let [a, b] = self.arguments()?;
        let ty = self.type_of(a);
        let remainder = self.library("fmod", ty, &[a, b])?;
        let (signed, adjusted) = (
            self.library("copysign", ty, &[remainder, b])?,
            self.binary(BinaryOp::FAdd, remainder, b)?,
        );
        let agrees = self.plain(Op::FCmp(FloatPredicate::Oeq), &[signed, remainder])?;
        self.plain(Op::Select, &[agrees, signed, adjusted])
    }

    /// Those that give a structure of a low part and a carry, a borrow or a high part.
    fn extended_arithmetic(&mut self, result: TypeId) -> Result<Ref> {
        let (op, [a, b]) = (self.current.op, self.arguments()?);
        let ty = self.type_of(a);
        let low = self.binary(
            if op == S::IAddCarry {
                BinaryOp::Add
            } else if op == S::ISubBorrow {
                BinaryOp::Sub
            } else {
                BinaryOp::Mul
            },
            a,
            b,
        )?;
        let high = match op {
            S::IAddCarry => self.plain(Op::ICmp(IntPredicate::Ult), &[low, a])?,
            S::ISubBorrow => self.plain(Op::ICmp(IntPredicate::Ult), &[a, b])?,
            _ => {
                let signed = op == S::SMulExtended;
                self.built_in(Intrinsic::HighProduct { signed }, ty, &[a, b])?
            }
        };
        let high = self.resize(high, ty, false)?;
        self.construct(result, &[low, high])
    }

    /// A scalar factor holds four bytes.
    fn integer_dot(&mut self, result: TypeId) -> Result<Ref> {
        let (op, factors) = (self.current.op, self.arguments::<2>()?);
        let signs = [
            !matches!(op, S::UDot | S::UDotAccSat),
            matches!(op, S::SDot | S::SDotAccSat),
        ];
        let (mut operands, bytes) = ([self.int(result, 0); 3], self.vector_type(TypeId::I8, 4)?);
        for (operand, factor) in operands.iter_mut().zip(factors) {
            *operand = match self.lanes(factor).1 {
                1 => self.cast(CastOp::BitCast, factor, bytes)?,
                _ => factor,
            };
        }
        let sum = self.built_in(Intrinsic::IntDot(signs), result, &operands)?;
        if matches!(op, S::SDot | S::UDot | S::SUDot) {
            return Ok(sum);
        }
        let [total] = self.arguments_from(4)?;
        let add = if signs[0] { Ir::SAddSat } else { Ir::UAddSat };
        self.elementwise(add, result, &[sum, total])
    }

    fn conversion(&mut self, result: TypeId) -> Result<Option<Ref>> {
        let names_floats = matches!(
            self.current.op,
            S::FConvert | S::ConvertFToS | S::ConvertFToU | S::ConvertSToF | S::ConvertUToF
        );
        if names_floats && let Some(converted) = self.small_float_conversion(result)? {
            return Ok(Some(converted));
        }
        self.convert(None, result)
    }

    /// Applies the current instruction, if it is a conversion, to `value` or to its own operand.
    pub(crate) fn convert(&mut self, value: Option<Ref>, result: TypeId) -> Result<Option<Ref>> {
        let op = self.current.op;
        // Whether the operand and the result are signed.
        let signs = match op {
            S::ConvertFToS | S::ConvertSToF | S::SConvert | S::FConvert => (true, true),
            S::ConvertFToU | S::ConvertUToF | S::UConvert => (false, false),
            S::SatConvertSToU => (true, false),
            S::SatConvertUToS => (false, true),
            _ => return self.reinterpretation(result),
        };
        let (id, [own]) = (self.current.operands[1], self.arguments()?);
        let value = value.unwrap_or(own);
        let saturates =
            signs.0 != signs.1 || self.has_decoration(id, Decoration::SaturatedConversion);
        let rounding = self
            .decoration_number(id, Decoration::FPRoundingMode)
            .map(rounding_suffix);
        let narrows = self.unit.types.bits(result) < self.unit.types.bits(self.type_of(value));
        let converted = match op {
            _ if saturates || rounding.is_some() => {
                let (sign, saturation) = (
                    if signs.1 { "" } else { "u" },
                    if saturates { "_sat" } else { "" },
                );
                self.library_with_sign(
                    &format!("convert_{sign}int{saturation}{}", rounding.unwrap_or("")),
                    signs.0,
                    result,
                    &[value],
                )
            }
            S::ConvertFToS => self.cast(CastOp::FpToSi, value, result),
            S::ConvertFToU => self.cast(CastOp::FpToUi, value, result),
            S::ConvertSToF => self.cast(CastOp::SiToFp, value, result),
            S::ConvertUToF => self.cast(CastOp::UiToFp, value, result),
            // Between `half` and `bfloat`.
            S::FConvert
                if self.lanes(value).0 != self.unit.types.lanes(result).0
                    && self.unit.types.bits(result)
                        == self.unit.types.bits(self.type_of(value)) =>
            {
                let floats = self.unit.types.shaped_like(TypeId::FLOAT, result);
                let wide = self.cast(CastOp::FpExt, value, floats)?;
                self.cast(CastOp::FpTrunc, wide, result)
            }
            S::FConvert => self.cast(
                if narrows {
                    CastOp::FpTrunc
                } else {
                    CastOp::FpExt
                },
                value,
                result,
            ),
            _ => self.resize(value, result, signs.0),
        };
        converted.map(Some)
    }

    fn reinterpretation(&mut self, result: TypeId) -> Result<Option<Ref>> {
        let cast = match self.current.op {
            S::ConvertPtrToU => CastOp::PtrToInt,
            S::ConvertUToPtr => CastOp::IntToPtr,
            S::PtrCastToGeneric
            | S::GenericCastToPtr
            | S::PtrCastToCrossWorkgroupALTERA
            | S::CrossWorkgroupCastToPtrALTERA => CastOp::AddrSpaceCast,
            S::GenericCastToPtrExplicit => {
                return self
                    .arguments::<1>()
                    .and_then(|pointer| self.library("to_global", result, &pointer))
                    .map(Some);
            }
            S::Bitcast => {
                return self
                    .arguments()
                    .and_then(|[value]| self.bitcast(value, result))
                    .map(Some);
            }
            S::QuantizeToF16 => return self.quantize(result).map(Some),
            _ => return Ok(None),
        };
        self.arguments()
            .and_then(|[value]| self.cast(cast, value, result))
            .map(Some)
    }

    /// SPIR-V's also goes between a pointer and numbers.
    fn bitcast(&mut self, value: Ref, to: TypeId) -> Result<Ref> {
        let is_pointer = |ty| matches!(self.unit.types.kind(ty), TypeKind::Pointer(_));
        match (is_pointer(self.type_of(value)), is_pointer(to)) {
            (true, true) => self.cast(CastOp::AddrSpaceCast, value, to),
            (true, false) => self
                .cast(CastOp::PtrToInt, value, TypeId::I64)
                .and_then(|bits| self.cast(CastOp::BitCast, bits, to)),
            (false, true) => self
                .cast(CastOp::BitCast, value, TypeId::I64)
                .and_then(|bits| self.cast(CastOp::IntToPtr, bits, to)),
            (false, false) => self.cast(CastOp::BitCast, value, to),
        }
    }

    /// Rounds to `half` and back, and flushes what would be a denormal there.
    fn quantize(&mut self, result: TypeId) -> Result<Ref> {
        let ([value], halves) = (
            self.arguments()?,
            self.unit.types.shaped_like(TypeId::HALF, result),
        );
        let narrow = self.cast(CastOp::FpTrunc, value, halves)?;
        let (rounded, smallest) = (
            self.cast(CastOp::FpExt, narrow, result)?,
            self.float(result, half::f16::MIN_POSITIVE.into()),
        );
        let (magnitude, zero) = (
            self.library("fabs", result, &[rounded])?,
            self.binary_float(BinaryOp::FMul, rounded, 0.0)?,
        );
        let is_tiny = self.plain(Op::FCmp(FloatPredicate::Olt), &[magnitude, smallest])?;
        self.plain(Op::Select, &[is_tiny, zero, rounded])
    }
}

/// OpenCL's spelling of an `FPRoundingMode`.
pub(crate) fn rounding_suffix(mode: u32) -> &'static str {
    ["_rte", "_rtz", "_rtp", "_rtn"][mode as usize % 4]
}
