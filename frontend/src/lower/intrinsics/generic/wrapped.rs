//! The intrinsics that wrap a plain operation: constrained floating point and vector predication.
//!
//! A constrained operation's rounding mode is only a promise about the MODE register, and no kernel
//! enables exceptions, so it is the plain operation without fast-math flags. A predicated operation
//! gives poison in its disabled lanes, so it may compute those too, unless it accesses memory,
//! divides or combines lanes.

use rgcn_ir::{IntCond, Op, Type};

use super::{Call, Handler, Lowerer, Parts};
use crate::fault::{Result, bail, shown};
use crate::syntax::{BinaryOp, CastOp, FloatPredicate, Inst, IntPredicate, Ref, TypeId, TypeKind};

const CONSTRAINED: &[u8] = b"experimental.constrained.";
const PREDICATED: &[u8] = b"vp.";

#[derive(Clone, Copy)]
enum Plain {
    Binary(BinaryOp),
    Cast(CastOp),
    Compare,
    Intrinsic(Handler),
}

pub(super) fn handler(name: &[u8]) -> Option<Handler> {
    if let Some(operation) = name.strip_prefix(CONSTRAINED) {
        return plain(operation, false).and(Some(|l, c| l.constrained(c)));
    }
    Some(match name.strip_prefix(PREDICATED)? {
        b"load" | b"gather" => |l, c| l.predicated_access(c, false),
        b"store" | b"scatter" => |l, c| l.predicated_access(c, true),
        b"select" | b"merge" => |l, c| l.predicated_select(c),
        b"cttz.elts" => |l, c| {
            let [vector, _, mask, length] = l.args(c)?;
            let enabled = l.enabled_lanes(c, mask, Some(length), l.type_of(vector))?;
            let length = l.typed(c, length, Type::I32)?;
            l.first_set_lane(c, vector, Some((enabled, length)))
        },
        operation => match operation.strip_prefix(b"reduce.") {
            Some(operation) => {
                super::reduction(operation).and(Some(|l: &mut Lowerer<'_>, c: &Call<'_>| {
                    l.predicated_reduce(c)
                }))?
            }
            None => plain(operation, true)
                .and(Some(|l: &mut Lowerer<'_>, c: &Call<'_>| l.predicated(c)))?,
        },
    })
}

fn plain(name: &[u8], is_predicated: bool) -> Option<Plain> {
    Some(match name {
        b"fcmp" | b"fcmps" | b"icmp" => Plain::Compare,
        b"fneg" => Plain::Intrinsic(|l, c| l.on_floats(c, Op::FNeg)),
        b"roundtozero" => Plain::Intrinsic(super::float_handler(b"trunc")?),
        b"trunc" if is_predicated => Plain::Cast(CastOp::Trunc),
        _ => super::float_handler(name)
            .or_else(|| super::int_handler(name))
            .map(Plain::Intrinsic)
            .or_else(|| BinaryOp::from_word(name).map(Plain::Binary))
            .or_else(|| CastOp::from_word(name).map(Plain::Cast))?,
    })
}

impl Lowerer<'_> {
    fn constrained(&mut self, call: &Call<'_>) -> Result<Parts> {
        let plain = self.named_after(call, CONSTRAINED, |name| plain(name, false))?;
        self.code.builder.function.is_strict = true;
        let is_value = |&&arg: &&Ref| self.type_of(arg) != TypeId::METADATA;
        let count = call.args.iter().take_while(is_value).count();
        let rounding = call
            .args
            .get(count)
            .map(|&arg| self.text_argument(call, arg));
        if (rounding.transpose()?)
            .is_some_and(|word| word.starts_with(b"round.") && word != b"round.tonearest")
        {
            self.expect_any_rounding();
        }
        let count = count + usize::from(matches!(plain, Plain::Compare));
        let args = call.args.get(..count).ok_or_else(|| self.mismatch(call))?;
        let inst = &Inst {
            flags: 0,
            ..*call.inst
        };
        self.unwrapped(
            plain,
            &Call {
                inst,
                args,
                ..*call
            },
        )
    }

    fn predicated(&mut self, call: &Call<'_>) -> Result<Parts> {
        let plain = self.named_after(call, PREDICATED, |name| plain(name, true))?;
        let &[ref args @ .., mask, length] = call.args else {
            return Err(self.mismatch(call));
        };
        let division = match plain {
            Plain::Binary(BinaryOp::UDiv) => Op::UDiv,
            Plain::Binary(BinaryOp::SDiv) => Op::SDiv,
            Plain::Binary(BinaryOp::URem) => Op::URem,
            Plain::Binary(BinaryOp::SRem) => Op::SRem,
            _ => return self.unwrapped(plain, &Call { args, ..*call }),
        };
        let enabled = self.enabled_lanes(call, mask, Some(length), call.inst.ty)?;
        self.masked_divide(&Call { args, ..*call }, division, enabled)
    }

    /// `call` has only the arguments of the plain operation.
    fn unwrapped(&mut self, plain: Plain, call: &Call<'_>) -> Result<Parts> {
        let ty = call.inst.ty;
        match plain {
            Plain::Intrinsic(handler) => handler(self, call),
            Plain::Binary(op) => {
                let args = self.args::<2>(call)?;
                self.require_uniform(call, &args, op.is_float())?;
                self.binary(op, call.inst, &args)
            }
            Plain::Cast(op) => {
                let [value] = self.args(call)?;
                self.require(call, op.converts(self.types, self.type_of(value), ty))?;
                self.cast(op, call.inst, value)
            }
            Plain::Compare => {
                let [a, b, predicate] = self.args(call)?;
                let (compared, word) = (self.type_of(a), self.text_argument(call, predicate)?);
                let is_mask = self.types.lanes(ty) == (TypeId::I1, self.types.lanes(compared).1);
                self.require(call, is_mask && self.type_of(b) == compared)?;
                match (
                    self.types.lane_kind(compared),
                    FloatPredicate::from_word(word),
                    IntPredicate::from_word(word),
                ) {
                    (TypeKind::Float(_), Some(predicate), _) => {
                        self.compare_floats(predicate, call.inst, &[a, b])
                    }
                    _ if self.types.long_float(compared).is_some() => Err(self.mismatch(call)),
                    (TypeKind::Int(_) | TypeKind::Pointer(_), _, Some(predicate)) => {
                        self.compare_ints(predicate, &[a, b])
                    }
                    _ => bail!(
                        self.at,
                        "`@{}` has no predicate `{}`",
                        shown(call.name),
                        shown(word)
                    ),
                }
            }
        }
    }

    /// The lanes of a `vector` whose bit is set in `mask`, and that lie below any `length`.
    pub(super) fn enabled_lanes(
        &mut self,
        call: &Call<'_>,
        mask: Ref,
        length: Option<Ref>,
        vector: TypeId,
    ) -> Result<Parts> {
        let lanes = self.types.lanes(vector).1;
        self.require(
            call,
            self.types.lanes(self.type_of(mask)) == (TypeId::I1, lanes),
        )?;
        let mask = self.operand(mask)?;
        let Some(length) = length else {
            return Ok(mask);
        };
        let (length, mut lane) = (self.typed(call, length, Type::I32)?, 0);
        Ok(self.each_lane(&[mask], |code, bit| {
            let is_within = code.icmp_const(IntCond::Ugt, length, lane);
            lane += 1;
            code.binary(Op::And, bit[0], is_within)
        }))
    }

    fn predicated_select(&mut self, call: &Call<'_>) -> Result<Parts> {
        let ([mask, a, b, length], ty) = (self.args(call)?, call.inst.ty);
        self.require(call, self.type_of(a) == ty && self.type_of(b) == ty)?;
        let enabled = self.enabled_lanes(call, mask, Some(length), ty)?;
        let (a, b) = (self.operand(a)?, self.operand(b)?);
        Ok(self.select_parts(enabled, a, b))
    }

    fn predicated_reduce(&mut self, call: &Call<'_>) -> Result<Parts> {
        let op = self.named_after(call, b"vp.reduce.", super::reduction)?;
        let [start, vector, mask, length] = self.args(call)?;
        let enabled = self.enabled_lanes(call, mask, Some(length), self.type_of(vector))?;
        self.fold_lanes(call, op, Some(start), vector, Some(enabled))
    }
}
