//! The `llvm.amdgcn` intrinsics that look across the lanes of a wave.

use rgcn_ir::{Class, Dpp, Op, Type, Value};

use super::{Call, Handler, Lowerer, Parts, Values};
use crate::fault::{Result, bail, shown};
use crate::lower::code::Code;
use crate::syntax::{FloatPredicate, IntPredicate, Ref, TypeId};

pub(super) fn handler(name: &[u8]) -> Option<Handler> {
    Some(match name {
        b"ballot" => |l, c| {
            let [cond] = l.args(c)?;
            let cond = l.typed(c, cond, Type::I1)?;
            l.ballot(c, cond)
        },
        b"icmp" => |l, c| l.compare_across(c, false),
        b"fcmp" => |l, c| l.compare_across(c, true),
        b"inverse.ballot" => |l, c| {
            let [mask] = l.args(c)?;
            let mask = l.single(c, mask)?;
            l.require(c, Class::Word.contains(l.code.ty(mask)))?;
            let bit = l.code.builder.cast(Op::InverseBallot, Type::I1, mask);
            l.finish(c, bit)
        },
        b"mbcnt.lo" => |l, c| l.direct(c, Op::MaskCountLo),
        b"mbcnt.hi" => |l, c| l.direct(c, Op::MaskCountHi),
        b"readfirstlane" => |l, c| {
            let [value] = l.args(c)?;
            l.move_data(c, &[value], true, |code, data| {
                code.same(Op::ReadFirstLane, data)
            })
        },
        b"readlane" => |l, c| {
            let [value, lane] = l.args(c)?;
            let lane = l.typed(c, lane, Type::I32)?;
            l.move_data(c, &[value], true, |code, data| {
                code.same(Op::ReadLane, &[data[0], lane])
            })
        },
        b"writelane" => |l, c| {
            let [value, lane, old] = l.args(c)?;
            let lane = l.typed(c, lane, Type::I32)?;
            l.move_data(c, &[value, old], false, |code, data| {
                code.same(Op::WriteLane, &[data[0], lane, data[1]])
            })
        },
        b"update.dpp" | b"mov.dpp" => |l, c| l.data_parallel_move(c),
        b"mov.dpp8" => |l, c| {
            let [value, selectors] = l.args(c)?;
            let selectors = l.immediate(c, selectors)? & 0xff_ffff;
            l.move_data(c, &[value], true, |code, data| {
                code.builder
                    .op_with_imm(Op::Dpp8, code.ty(data[0]), data, selectors)
            })
        },
        b"permlane16" => |l, c| l.permute_rows(c, Op::Permlane16),
        b"permlanex16" => |l, c| l.permute_rows(c, Op::PermlaneX16),
        b"permlane64" => |l, c| {
            let [value] = l.args(c)?;
            l.move_data(c, &[value], false, |code, data| {
                code.same(Op::Permlane64, data)
            })
        },
        b"ds.swizzle" => |l, c| l.direct_with_immediate(c, Op::Swizzle, 16),
        b"ds.permute" => |l, c| l.direct(c, Op::Permute),
        b"ds.bpermute" => |l, c| l.direct(c, Op::BackPermute),
        _ => return None,
    })
}

impl Lowerer<'_> {
    fn ballot(&mut self, call: &Call<'_>, cond: Value) -> Result<Parts> {
        let ty = self.single_type(call, call.inst.ty)?;
        self.require(call, Class::Word.contains(ty))?;
        let mask = self.code.builder.cast(Op::Ballot, ty, cond);
        self.finish(call, mask)
    }

    /// The ballot of a comparison, whose predicate has its number from bitcode.
    fn compare_across(&mut self, call: &Call<'_>, floats: bool) -> Result<Parts> {
        let [a, b, code] = self.args(call)?;
        let (ty, code) = (self.type_of(a), u64::from(self.immediate(call, code)?));
        let suits = if floats {
            self.is_float(ty)
        } else {
            self.is_int(ty)
        };
        self.require(
            call,
            suits && !self.types.is_vector(ty) && self.type_of(b) == ty,
        )?;
        let int = IntPredicate::from_code(code.wrapping_sub(32)).filter(|_| !floats);
        let cond = match (int, FloatPredicate::from_code(code).filter(|_| floats)) {
            (Some(predicate), _) => self.compare_ints(predicate, &[a, b])?,
            (_, Some(predicate)) => self.compare_floats(predicate, call.inst, &[a, b])?,
            // LLVM gives an arbitrary mask for a predicate that does not exist.
            _ => {
                let never = self.code.constant(Type::I1, 0);
                self.push(never)
            }
        };
        let cond = self.part(cond, 0);
        self.ballot(call, cond)
    }

    /// Applies a move between lanes to arguments of the result's type: word by word, or to the
    /// value as it is if `any_type` says that the operation takes it.
    pub(super) fn move_data(
        &mut self,
        call: &Call<'_>,
        args: &[Ref],
        any_type: bool,
        mut apply: impl FnMut(&mut Code<'_>, &[Value]) -> Value,
    ) -> Result<Parts> {
        let ty = call.inst.ty;
        self.require(
            call,
            self.types.bits(ty) > 0 && args.iter().all(|&arg| self.type_of(arg) == ty),
        )?;
        if ty == TypeId::I32 || any_type && self.native(ty).is_some() {
            let data = self.singles(call, args)?;
            let value = apply(&mut self.code, &data);
            return self.finish(call, value);
        }
        let (bits, operands) = (
            (self.types.bits(ty) as u32).next_multiple_of(32),
            self.operands(args)?,
        );
        let ints: Vec<_> = operands
            .iter()
            .map(|&parts| self.bits_of(parts, ty))
            .collect();
        let ints: Vec<_> = ints
            .iter()
            .map(|int| self.code.int_resize(int, bits, false))
            .collect();
        let mut result = self.code.int_constant(bits, 0);
        for offset in (0..bits).step_by(32) {
            let words: Values = ints
                .iter()
                .map(|int| self.code.field(int, offset, 32).low())
                .collect();
            let word = apply(&mut self.code, &words);
            let word = self.code.int(word);
            self.code.deposit(&mut result, offset, &word);
        }
        self.push_from_bits(&result, ty)
    }

    /// `mov.dpp` is `update.dpp` with its source as the old value.
    fn data_parallel_move(&mut self, call: &Call<'_>) -> Result<Parts> {
        let (old, value, controls) = match *call.args {
            [old, value, a, b, c, d] => (old, value, [a, b, c, d]),
            [value, a, b, c, d] => (value, value, [a, b, c, d]),
            _ => return Err(self.mismatch(call)),
        };
        let [control, rows, banks, bound] = controls.map(|control| self.immediate(call, control));
        let Some(control) = u16::try_from(control?)
            .ok()
            .filter(|&control| Dpp::is_control(control))
        else {
            bail!(
                self.at,
                "`@{}` has a control that no processor knows",
                shown(call.name)
            );
        };
        let dpp = Dpp {
            control,
            row_mask: rows? as u8,
            bank_mask: banks? as u8,
            bound_ctrl: bound? != 0,
        };
        self.move_data(call, &[old, value], true, |code, data| {
            code.builder
                .op_with_imm(Op::Dpp, code.ty(data[0]), data, dpp.bits())
        })
    }

    fn permute_rows(&mut self, call: &Call<'_>, op: Op) -> Result<Parts> {
        let [old, value, low, high, fetch_inactive, bound] = self.args(call)?;
        let (low, high) = (
            self.typed(call, low, Type::I32)?,
            self.typed(call, high, Type::I32)?,
        );
        let controls =
            self.immediate(call, fetch_inactive)? & 1 | (self.immediate(call, bound)? & 1) << 1;
        self.move_data(call, &[old, value], false, |code, data| {
            code.builder
                .op_with_imm(op, Type::I32, &[data[0], data[1], low, high], controls)
        })
    }
}
