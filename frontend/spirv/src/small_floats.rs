//! `SPV_EXT_float8` and `SPV_EXT_ocp_microscaling_types`. Their floats are held as integers, and
//! can only be moved and converted.

use rgcn_frontend::fault::Result;
use rgcn_frontend::small_float::{Narrowing, Rounding, SmallFloat};
use rgcn_frontend::syntax::{BinaryOp, CastOp, Op, Operation, Ref, TypeId};
use spirv::{Decoration, Op as S};

use crate::Parser;
use crate::types::{Kind, Type};

impl Parser<'_> {
    pub(crate) fn small_float_type(&mut self, bits: u32, encoding: u32) -> Type {
        let format = match (bits, encoding) {
            (8, 4214) => SmallFloat::E4M3,
            (8, 4215) => SmallFloat::E5M2,
            (6, 4223) => SmallFloat::E2M3,
            (6, 4224) => SmallFloat::E3M2,
            (4, 4225) => SmallFloat::E2M1,
            (8, 4226) => SmallFloat::E8M0,
            _ => return self.unsupported_type("this floating-point type"),
        };
        let held = self.unit.types.int(bits.into());
        Type {
            small_float: Some(format),
            ..self.leaf(Kind::Scalar, held)
        }
    }

    /// Applies the current conversion if it is from or to small floats. It goes through `f32`, which
    /// holds them all, and every integer that does not overflow them.
    pub(crate) fn small_float_conversion(&mut self, result: TypeId) -> Result<Option<Ref>> {
        let [ty, id, operand] = self.current.first()?;
        let source = self.operand(operand)?.ty;
        let (from, to) = (self.ty(source)?.small_float, self.ty(ty)?.small_float);
        if from.is_none() && to.is_none() {
            return Ok(None);
        }
        let (value, floats) = (
            self.value(operand)?,
            self.unit.types.shaped_like(TypeId::FLOAT, result),
        );
        let value = match (from, self.current.op) {
            (Some(format), _) => {
                self.operation(Operation::WidenSmallFloat(format), 0, floats, &[value])?
            }
            (None, S::ConvertSToF) => self.cast(CastOp::SiToFp, value, floats)?,
            (None, S::ConvertUToF) => self.cast(CastOp::UiToFp, value, floats)?,
            (None, _) => value,
        };
        let Some(format) = to else {
            return self.convert(Some(value), result);
        };
        let rounding = match self.decoration_number(id, Decoration::FPRoundingMode) {
            Some(1) => Rounding::TowardZero,
            Some(2) => Rounding::Upward,
            Some(3) => Rounding::Downward,
            _ => Rounding::NearestEven,
        };
        let saturates =
            self.has_decoration(id, Decoration::SaturatedToLargestFloat8NormalConversionEXT);
        let narrowing = Narrowing {
            format,
            rounding,
            saturates,
        };
        self.operation(
            Operation::NarrowToSmallFloat(narrowing),
            0,
            result,
            &[value],
        )
        .map(Some)
    }

    /// `OpBitcastExtractEXT`: the bits of each lane from one offset on.
    pub(crate) fn bitcast_extract(&mut self, result: TypeId) -> Result<Ref> {
        let [base, offset] = self.arguments()?;
        let (words, fields) = (
            self.integers_like(self.type_of(base)),
            self.integers_like(result),
        );
        let offset = self.resize(offset, self.unit.types.lanes(words).0, false)?;
        let (base, offset) = (
            self.cast(CastOp::BitCast, base, words)?,
            self.splat(words, offset)?,
        );
        let shifted = self.plain(Op::Binary(BinaryOp::LShr), &[base, offset])?;
        let bits = self.cast(CastOp::Trunc, shifted, fields)?;
        self.cast(CastOp::BitCast, bits, result)
    }

    fn integers_like(&mut self, ty: TypeId) -> TypeId {
        let types = &mut self.unit.types;
        let lane = types.int(types.bits(types.lanes(ty).0));
        types.shaped_like(lane, ty)
    }
}
