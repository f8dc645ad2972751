//! The `OpenCL.std` instructions, which are the library's functions under nearly their own names.

use rgcn_frontend::fault::Result;
use rgcn_frontend::syntax::{Ref, TypeId};
use spirv::OpenclStd100Op as Op;

use crate::Parser;
use crate::arithmetic::rounding_suffix;

impl Parser<'_> {
    pub(crate) fn opencl_instruction(&mut self, result: TypeId) -> Result<Ref> {
        let ([_, _, _, number], mut ids) = self.current.split()?;
        let op =
            Op::from_u32(number).ok_or_else(|| self.current.invalid("is not in `OpenCL.std`"))?;
        let mut name = format!("{op:?}");
        match (op, ids) {
            (Op::printf, _) => {
                return self
                    .values(ids)
                    .and_then(|args| self.call_named(["", "printf"], result, &args));
            }
            (Op::fclamp, _) => name = "clamp".to_owned(),
            (Op::fmax_common | Op::fmin_common, _) => name.truncate(4),
            // The last operand of these is a literal: the number of lanes, or the rounding mode.
            (Op::vloadn | Op::vload_halfn | Op::vloada_halfn, [rest @ .., _]) => ids = rest,
            (Op::vstore_half_r | Op::vstore_halfn_r | Op::vstorea_halfn_r, [rest @ .., mode]) => {
                name.push_str(rounding_suffix(*mode));
                ids = rest;
            }
            _ => {}
        }
        let (args, unsigned) = (self.values(ids)?, name.strip_prefix("u_"));
        self.library_with_sign(
            unsigned.or(name.strip_prefix("s_")).unwrap_or(&name),
            unsigned.is_none(),
            result,
            &args,
        )
    }
}
