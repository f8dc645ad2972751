//! Operations that work lane by lane: arithmetic, comparisons, `select` and `freeze`.

use rgcn_gpus::Feature;
use rgcn_ir::{Flags, FloatCond, Inst as IrInst, IntCond, Op, Type, Value};
use smallvec::SmallVec;

use super::code::Code;
use super::integer::Int;
use super::{Lowerer, Part, Parts};
use crate::fault::Result;
use crate::syntax::{BinaryOp, FloatPredicate, Inst, IntPredicate, Ref, TypeId, TypeKind, flag};

#[inline]
fn translate(flags: u32, pairs: &[(u32, Flags)]) -> Flags {
    pairs
        .iter()
        .filter(|pair| flags & pair.0 != 0)
        .fold(Flags::empty(), |all, pair| all | pair.1)
}

#[inline]
pub(super) fn int_flags(flags: u32) -> Flags {
    let pairs = [
        (flag::NSW, Flags::NSW),
        (flag::NUW, Flags::NUW),
        (flag::EXACT, Flags::EXACT),
        (flag::DISJOINT, Flags::DISJOINT),
        (flag::NON_NEGATIVE, Flags::NON_NEGATIVE),
    ];
    translate(flags, &pairs)
}

#[inline]
pub(super) fn float_flags(flags: u32) -> Flags {
    let pairs = [
        (flag::NO_NANS, Flags::NO_NANS),
        (flag::NO_INFS, Flags::NO_INFS),
        (flag::NO_SIGNED_ZEROS, Flags::NO_SIGNED_ZEROS),
        (flag::RECIPROCAL, Flags::RECIPROCAL),
        (flag::CONTRACT, Flags::CONTRACT),
        (flag::APPROXIMATE, Flags::APPROXIMATE),
        (flag::REASSOCIATE, Flags::REASSOCIATE),
        (flag::RELAXED, Flags::RELAXED),
    ];
    translate(flags, &pairs)
}

#[inline]
fn binary_op(op: BinaryOp) -> Op {
    use Op::*;
    [
        Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor, FAdd, FSub, FMul,
        FDiv, FRem,
    ][op as usize]
}

pub(super) fn int_cond(predicate: IntPredicate) -> IntCond {
    use IntCond::*;
    [Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle][predicate as usize]
}

type OperandParts = SmallVec<[Parts; 3]>;

impl Lowerer<'_> {
    pub(super) fn operands(&mut self, operands: &[Ref]) -> Result<OperandParts> {
        let mut list = OperandParts::new();
        for &operand in operands {
            list.push(self.operand(operand)?);
        }
        Ok(list)
    }

    /// An instruction's fast-math flags, with those that the function grants to all.
    #[inline]
    pub(super) fn fast_math(&self, inst: &Inst) -> Flags {
        float_flags(inst.flags | self.body.facts.fast_math)
    }

    #[inline(always)]
    pub(super) fn binary(&mut self, op: BinaryOp, inst: &Inst, operands: &[Ref]) -> Result<Parts> {
        let flags = if op.is_float() {
            self.fast_math(inst)
        } else {
            int_flags(inst.flags)
        };
        if !self.is_single(inst.ty) || self.native(inst.ty).is_none() {
            return self.elementwise(binary_op(op), flags, inst.ty, operands);
        }
        let (a, b) = (self.scalar(operands[0])?, self.scalar(operands[1])?);
        let value = self.code.binary_with(binary_op(op), flags, a, b);
        Ok(self.push(value))
    }

    pub(super) fn negate(&mut self, inst: &Inst, operands: &[Ref]) -> Result<Parts> {
        let operands = self.operands(operands)?;
        match self.types.long_float(inst.ty) {
            Some(kind) => self.change_sign(Op::FNeg, kind, inst.ty, &operands),
            None => self.elementwise_parts(Op::FNeg, self.fast_math(inst), inst.ty, &operands),
        }
    }

    /// Applies an IR operation whose operands all have the type of its result.
    pub(super) fn elementwise(
        &mut self,
        op: Op,
        flags: Flags,
        ty: TypeId,
        operands: &[Ref],
    ) -> Result<Parts> {
        let operands = self.operands(operands)?;
        self.elementwise_parts(op, flags, ty, &operands)
    }

    pub(super) fn elementwise_parts(
        &mut self,
        op: Op,
        flags: Flags,
        ty: TypeId,
        operands: &[Parts],
    ) -> Result<Parts> {
        let (op, lane) = match (self.types.lanes(ty).0, op) {
            (TypeId::I1, Op::Add | Op::Sub | Op::Xor) => (Op::Xor, Some(Type::I1)),
            (TypeId::I1, Op::Mul | Op::And | Op::UMin | Op::SMax) => (Op::And, Some(Type::I1)),
            (TypeId::I1, Op::Or | Op::UMax | Op::SMin) => (Op::Or, Some(Type::I1)),
            _ => (op, self.native_lane(ty)),
        };
        let Some(lane) = lane else {
            return self.each_int(ty, operands, |code, ints| match ints {
                [a] => code.int_unary(op, a),
                [a, b] => code.int_binary(op, a, b),
                _ => code.funnel_shift(op, &ints[0], &ints[1], &ints[2]),
            });
        };
        let flags = if lane == Type::I1 {
            Flags::empty()
        } else {
            flags
        };
        let (mark, lanes) = (self.mark(), operands[0].len);
        let step = if lanes > 1 && self.is_packed(op, lane) {
            2
        } else {
            1
        };
        for start in (0..lanes).step_by(step as usize) {
            let width = step.min(lanes - start);
            let mut values = [Value::from_u32(0); 3];
            for (value, parts) in values.iter_mut().zip(operands) {
                *value = self.gather(parts.slice(start, width));
            }
            let value = match values[..operands.len()] {
                [a, b] => self.code.binary_with(op, flags, a, b),
                ref values => self.code.op(op, lane.with_lanes(width), flags, values),
            };
            self.push_lanes(value);
        }
        Ok(self.since(mark))
    }

    /// Whether the target does `op` on two lanes at once.
    fn is_packed(&self, op: Op, lane: Type) -> bool {
        use Op::*;
        let feature = match (lane, op) {
            (
                Type::I16,
                Add | Sub | Mul | Shl | LShr | AShr | And | Or | Xor | SMin | SMax | UMin | UMax
                | Abs,
            )
            | (Type::I16, UAddSat | SAddSat | USubSat | SSubSat)
            | (Type::F16, FAdd | FSub | FMul | Fma | FNeg | FAbs | FMin | FMax | Canonicalize) => {
                Feature::PackedMath
            }
            (Type::F32, FAdd | FSub | FMul | Fma) => Feature::PackedF32,
            _ => return false,
        };
        self.linker.options.target.has(feature)
    }

    /// Computes an integer from each lane of `operands`, which are integers of type `ty`.
    pub(super) fn each_int(
        &mut self,
        ty: TypeId,
        operands: &[Parts],
        mut compute: impl FnMut(&mut Code<'_>, &[Int]) -> Int,
    ) -> Result<Parts> {
        let (mark, bits) = (self.mark(), self.lane_bits(ty));
        for lane in 0..self.types.lanes(ty).1 {
            let ints: SmallVec<[Int; 3]> = operands
                .iter()
                .map(|&parts| self.int_lane(parts, bits, lane))
                .collect();
            let result = compute(&mut self.code, &ints);
            self.push_int(&result);
            self.check_size()?;
        }
        Ok(self.since(mark))
    }

    /// Computes a scalar from each lane of `operands`, whose lanes have one part each.
    pub(super) fn each_lane(
        &mut self,
        operands: &[Parts],
        mut compute: impl FnMut(&mut Code<'_>, &[Value]) -> Value,
    ) -> Parts {
        let mark = self.mark();
        for lane in 0..operands[0].len {
            let values: SmallVec<[Value; 3]> = operands
                .iter()
                .map(|&parts| self.part(parts, lane))
                .collect();
            let result = compute(&mut self.code, &values);
            self.push(result);
        }
        self.since(mark)
    }

    pub(super) fn compare_ints(
        &mut self,
        predicate: IntPredicate,
        operands: &[Ref],
    ) -> Result<Parts> {
        let (cond, ty) = (int_cond(predicate), self.type_of(operands[0]));
        let (a, b) = (self.operand(operands[0])?, self.operand(operands[1])?);
        let (mark, (element, lanes)) = (self.mark(), self.types.lanes(ty));
        let part = self.part_type(ty)?;
        let direct = self.native_lane(ty).is_some() || part.is_ptr() && part.bits() <= 64;
        for lane in 0..lanes {
            let result = if direct {
                let (a, b) = (self.part(a, lane), self.part(b, lane));
                self.code.icmp(cond, a, b)
            } else if element == TypeId::I1 && matches!(cond, IntCond::Eq | IntCond::Ne) {
                let (a, b) = (self.part(a, lane), self.part(b, lane));
                let differ = self.code.binary(Op::Xor, a, b);
                if cond == IntCond::Ne {
                    differ
                } else {
                    self.code.not(differ)
                }
            } else {
                let count = a.len / lanes;
                let [a, b] =
                    [a, b].map(|parts| self.bits_of(parts.slice(lane * count, count), element));
                self.code.int_compare(cond, &a, &b)
            };
            self.push(result);
        }
        Ok(self.since(mark))
    }

    pub(super) fn compare_floats(
        &mut self,
        predicate: FloatPredicate,
        inst: &Inst,
        operands: &[Ref],
    ) -> Result<Parts> {
        let (cond, flags) = (FloatCond::from_bits(predicate as u32), self.fast_math(inst));
        let operands = [self.operand(operands[0])?, self.operand(operands[1])?];
        Ok(self.each_lane(&operands, |code, values| match cond {
            FloatCond::False | FloatCond::True => {
                code.constant(Type::I1, (cond == FloatCond::True).into())
            }
            _ => code.builder.push(
                IrInst::new(Op::FCmp, Type::I1, values)
                    .with_imm(cond as u32)
                    .with_flags(flags),
            ),
        }))
    }

    /// Whether the parts are all the lanes of one IR vector, in order.
    pub(super) fn is_one_vector(&self, parts: Parts) -> bool {
        let parts = parts.of(&self.buffers.parts);
        let Some(&Part { value, .. }) = parts.first() else {
            return false;
        };
        self.code.ty(value).lanes() as usize == parts.len()
            && parts.iter().zip(0..).all(|(&part, lane)| {
                part == Part {
                    value,
                    lane: Some(lane),
                }
            })
    }

    pub(super) fn select(&mut self, ty: TypeId, operands: &[Ref]) -> Result<Parts> {
        let (conds, a, b) = (
            self.operand(operands[0])?,
            self.operand(operands[1])?,
            self.operand(operands[2])?,
        );
        // Short lanes share registers, so they are selected together.
        let short = self
            .native(ty)
            .is_some_and(|ty| ty.is_vector() && ty.lane_bits() < 32);
        if conds.len == 1 && short && (self.is_one_vector(a) || self.is_one_vector(b)) {
            let (cond, a, b) = (self.part(conds, 0), self.gather(a), self.gather(b));
            let value = self.code.select(cond, a, b);
            return Ok(self.push_lanes(value));
        }
        Ok(self.select_parts(conds, a, b))
    }

    /// There is one condition, or one for each lane.
    #[inline(always)]
    pub(super) fn select_parts(&mut self, conds: Parts, a: Parts, b: Parts) -> Parts {
        let (mark, parts_per_cond) = (self.mark(), a.len / conds.len);
        for index in 0..a.len {
            let cond = self.part(conds, index / parts_per_cond);
            let (a, b) = (self.part(a, index), self.part(b, index));
            let value = self.code.select(cond, a, b);
            self.push(value);
        }
        self.since(mark)
    }

    pub(super) fn freeze(&mut self, ty: TypeId, operand: Ref) -> Result<Parts> {
        let parts = self.operand(operand)?;
        let frozen = self.each_lane(&[parts], |code, value| match code.known(value[0]) {
            Some(_) => value[0],
            None => code.same(Op::Freeze, value),
        });
        match self.types.lane_kind(ty) {
            // An arbitrary value may have bits set beyond the width.
            TypeKind::Int(bits) if Type::int(bits).is_none() => {
                self.each_int(ty, &[frozen], |code, int| {
                    code.masked(bits, int[0].limbs.clone())
                })
            }
            _ => Ok(frozen),
        }
    }
}
