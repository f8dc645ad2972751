//! `llvm.convert.from.arbitrary.fp` and its inverse.

use super::{Call, Handler, Lowerer, Parts};
use crate::fault::{Result, bail, shown};
use crate::small_float::{Narrowing, Rounding, SmallFloat};
use crate::syntax::{Ref, TypeId};

pub(super) fn handler(name: &[u8]) -> Option<Handler> {
    Some(match name {
        b"convert.from.arbitrary.fp" => |l, c| l.convert_from_arbitrary(c),
        b"convert.to.arbitrary.fp" => |l, c| l.convert_to_arbitrary(c),
        _ => return None,
    })
}

impl Lowerer<'_> {
    /// The format that `name` gives, if it suits the two types.
    fn small_format(
        &self,
        call: &Call<'_>,
        name: Ref,
        int: TypeId,
        float: TypeId,
    ) -> Result<SmallFloat> {
        let format = match self.text_argument(call, name)? {
            b"Float8E5M2" => SmallFloat::E5M2,
            b"Float8E4M3FN" => SmallFloat::E4M3,
            b"Float8E5M3FNU" => SmallFloat::E5M3,
            b"Float6E3M2FN" => SmallFloat::E3M2,
            b"Float6E2M3FN" => SmallFloat::E2M3,
            b"Float4E2M1FN" => SmallFloat::E2M1,
            other => bail!(
                self.at,
                "`@{}` is not supported with the format `{}`",
                shown(call.name),
                shown(other)
            ),
        };
        self.require(call, self.suits_small_float(format, int, float))?;
        Ok(format)
    }

    fn convert_from_arbitrary(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [codes, name] = self.args(call)?;
        let format = self.small_format(call, name, self.type_of(codes), call.inst.ty)?;
        self.widen_small_float(codes, format, call.inst.ty)
    }

    fn convert_to_arbitrary(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [values, name, rounding, saturates] = self.args(call)?;
        let format = self.small_format(call, name, call.inst.ty, self.type_of(values))?;
        let rounding = match self.text_argument(call, rounding)? {
            b"round.tonearest" => Rounding::NearestEven,
            b"round.tonearestaway" => Rounding::NearestAway,
            b"round.towardzero" => Rounding::TowardZero,
            b"round.upward" => Rounding::Upward,
            b"round.downward" => Rounding::Downward,
            other => bail!(
                self.at,
                "`@{}` has no rounding mode `{}`",
                shown(call.name),
                shown(other)
            ),
        };
        let saturates = self.immediate(call, saturates)? != 0;
        let narrowing = Narrowing {
            format,
            rounding,
            saturates,
        };
        self.narrow_to_small_float(values, narrowing, call.inst.ty)
    }
}
