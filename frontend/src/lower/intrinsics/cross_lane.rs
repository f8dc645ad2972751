//! The `llvm.amdgcn` intrinsics that look across the lanes of a wave.

use rgcn_ir::{Class, Dpp, Op, Type, Typing, Value};

use super::{Call, Handler, Lowerer, Parts, Values};
use crate::fault::{Result, bail, shown};
use crate::lower::code::Code;
use crate::syntax::{Combination, Extent, FloatPredicate, IntPredicate, Ref, TypeId};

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
        b"readfirstlane" => |l, c| l.read_first_lane(c),
        b"readlane" => |l, c| l.read_lane(c),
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
        b"ds.bpermute.fi.b32" => |l, c| l.direct(c, Op::BackPermuteInactive),
        b"permlane16.var" => |l, c| l.with_lane_controls(c, Op::Permlane16Var),
        b"permlanex16.var" => |l, c| l.with_lane_controls(c, Op::PermlaneX16Var),
        b"permlane16.swap" => |l, c| l.with_lane_controls(c, Op::Permlane16Swap),
        b"permlane32.swap" => |l, c| l.with_lane_controls(c, Op::Permlane32Swap),
        b"wave.shuffle" => |l, c| {
            let [value, lane] = l.args(c)?;
            let lane = l.typed(c, lane, Type::I32)?;
            l.move_data(c, &[value], false, |code, data| {
                code.same(Op::Shuffle, &[data[0], lane])
            })
        },
        b"strict.wwm" | b"wwm" => |l, c| {
            let [value] = l.args(c)?;
            l.move_data(c, &[value], true, |code, data| {
                code.same(Op::WholeWave, data)
            })
        },
        b"set.inactive" => |l, c| {
            let operands: [_; 2] = l.args(c)?;
            l.move_data(c, &operands, true, |code, data| {
                code.same(Op::SetInactive, data)
            })
        },
        b"wave.reduce.add" => |l, c| l.reduce_wave(c, Op::Add),
        b"wave.reduce.sub" => |l, c| l.reduce_wave(c, Op::Sub),
        b"wave.reduce.min" => |l, c| l.reduce_wave(c, Op::SMin),
        b"wave.reduce.max" => |l, c| l.reduce_wave(c, Op::SMax),
        b"wave.reduce.umin" => |l, c| l.reduce_wave(c, Op::UMin),
        b"wave.reduce.umax" => |l, c| l.reduce_wave(c, Op::UMax),
        b"wave.reduce.and" => |l, c| l.reduce_wave(c, Op::And),
        b"wave.reduce.or" => |l, c| l.reduce_wave(c, Op::Or),
        b"wave.reduce.xor" => |l, c| l.reduce_wave(c, Op::Xor),
        b"wave.reduce.fadd" => |l, c| l.reduce_wave(c, Op::FAdd),
        b"wave.reduce.fsub" => |l, c| l.reduce_wave(c, Op::FSub),
        b"wave.reduce.fmin" => |l, c| l.reduce_wave(c, Op::FMin),
        b"wave.reduce.fmax" => |l, c| l.reduce_wave(c, Op::FMax),
        _ => return None,
    })
}

impl Lowerer<'_> {
    pub(super) fn read_first_lane(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [value] = self.args(call)?;
        self.move_data(call, &[value], true, |code, data| {
            code.same(Op::ReadFirstLane, data)
        })
    }

    pub(super) fn read_lane(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [value, lane] = self.args(call)?;
        let lane = self.int_argument(call, lane, Type::I32)?;
        self.move_data(call, &[value], true, |code, data| {
            code.same(Op::ReadLane, &[data[0], lane])
        })
    }

    pub(super) fn ballot(&mut self, call: &Call<'_>, cond: Value) -> Result<Parts> {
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
        self.require(call, args.iter().all(|&arg| self.type_of(arg) == ty))?;
        if ty == TypeId::I32 || any_type && self.native(ty).is_some() {
            let data = self.singles(call, args)?;
            let value = apply(&mut self.code, &data);
            return self.finish(call, value);
        }
        let (operands, mark, mut first) = (self.operands(args)?, self.mark(), 0);
        for (leaf, _) in self.leaves(ty)? {
            let count = self.part_count(leaf)?;
            let members: Vec<_> = operands.iter().map(|it| it.slice(first, count)).collect();
            self.move_words(leaf, &members, &mut apply)?;
            first += count;
        }
        Ok(self.since(mark))
    }

    fn move_words(
        &mut self,
        ty: TypeId,
        operands: &[Parts],
        apply: &mut dyn FnMut(&mut Code<'_>, &[Value]) -> Value,
    ) -> Result<Parts> {
        self.part_type(ty)?;
        let bits = (self.types.bits(ty) as u32).next_multiple_of(32);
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

    /// The last two arguments are `fi` and `bound_ctrl`.
    fn with_lane_controls(&mut self, call: &Call<'_>, op: Op) -> Result<Parts> {
        let &[ref args @ .., fetch_inactive, bound] = call.args else {
            return Err(self.mismatch(call));
        };
        let controls = self.lane_controls(call, fetch_inactive, bound)?;
        let operands = self.singles(call, args)?;
        let result = self.checked(call, op, &operands, Some(controls))?;
        if !self.code.ty(result).is_vector() {
            return self.finish(call, result);
        }
        self.require(call, self.part_types(call.inst.ty)?[..] == [Type::I32; 2])?;
        let fields = [0, 1].map(|lane| self.code.builder.extract(result, lane));
        Ok(self.push_values(&fields))
    }

    fn lane_controls(&mut self, call: &Call<'_>, fetch_inactive: Ref, bound: Ref) -> Result<u32> {
        Ok(self.immediate(call, fetch_inactive)? & 1 | (self.immediate(call, bound)? & 1) << 1)
    }

    /// A subtraction starts from zero. Floats are summed in the order of the lanes, unless the last
    /// argument asks for DPP.
    fn reduce_wave(&mut self, call: &Call<'_>, op: Op) -> Result<Parts> {
        const DPP: u32 = 2;
        let [value, strategy] = self.args(call)?;
        let (value, strategy) = (self.single(call, value)?, self.immediate(call, strategy)?);
        let (ty, wave) = (self.code.ty(value), self.wave());
        let suits = matches!(op.typing(), Typing::Same(class) if class.contains(ty));
        self.require(call, suits && !ty.is_vector() && ty != Type::I1)?;
        let combination = Combination {
            op: match op {
                Op::Sub => Op::Add,
                Op::FSub => Op::FAdd,
                op => op,
            },
            extent: Extent::All,
            cluster: wave.size,
        };
        let code = &mut self.code;
        let mut total = if ty.is_float() && strategy != DPP {
            let start = code.float(
                ty,
                if combination.op == Op::FAdd {
                    -0.0
                } else {
                    f64::NAN
                },
            );
            code.fold_lanes(wave, value, start, |code, [total, _, theirs]| {
                code.same(combination.op, &[total, theirs])
            })
        } else {
            code.combine_lanes(wave, combination, value)
        };
        if op != combination.op {
            let zero = code.constant(ty, 0);
            total = code.same(op, &[zero, total]);
        }
        let total = code.same(Op::ReadFirstLane, &[total]);
        self.finish(call, total)
    }

    fn permute_rows(&mut self, call: &Call<'_>, op: Op) -> Result<Parts> {
        let [old, value, low, high, fetch_inactive, bound] = self.args(call)?;
        let (low, high) = (
            self.typed(call, low, Type::I32)?,
            self.typed(call, high, Type::I32)?,
        );
        let controls = self.lane_controls(call, fetch_inactive, bound)?;
        self.move_data(call, &[old, value], false, |code, data| {
            code.builder
                .op_with_imm(op, Type::I32, &[data[0], data[1], low, high], controls)
        })
    }
}
