//! Rules for floats. Only an instruction's flags may change a result, but for the sign and payload
//! of a NaN.

use rgcn_gpus::Feature;
use rgcn_ir::eval::Format;
use rgcn_ir::{Denormals, Flags, Inst, Op, Type, Value};

use super::Folder;

/// How many nested minima and maxima are searched for the precision of their operands.
const MAX_EXTREME_DEPTH: u32 = 3;
/// How many nested sums are searched for a term that is not -0.
const MAX_SUM_DEPTH: u32 = 4;

impl Folder<'_> {
    #[inline(always)]
    pub(super) fn fold_float(&mut self, inst: Inst) -> Option<Value> {
        let a = inst.args[0];
        match inst.op {
            Op::FAdd | Op::FSub | Op::FMul if inst.ty.is_vector() && self.has_one_lane(inst) => {
                let lane = inst.ty.lane_type();
                let [a, b] = [a, inst.args[1]].map(|pair| self.extract(lane, pair, 0));
                let lanes = [
                    self.binary_with(inst.op, inst.flags, a, b),
                    self.undef(lane),
                ];
                Some(self.build(inst.ty, &lanes))
            }
            Op::FAdd | Op::FSub => self.fold_float_add(inst),
            Op::FMul => match self
                .float_value(inst.args[1])
                .filter(|_| !self.flushes(inst.ty))?
            {
                1.0 => Some(a),
                -1.0 => Some(self.unary(Op::FNeg, a)),
                _ => None,
            },
            Op::Fma if self.float_value(inst.args[1]) == Some(1.0) => {
                Some(self.binary_with(Op::FAdd, inst.flags - Flags::CONTRACT, a, inst.args[2]))
            }
            Op::FMin | Op::FMax => {
                let inner = self.inst(a);
                ((inner.op, inner.args[1]) == (inst.op, inst.args[1])).then_some(a)
            }
            Op::FDiv => self.fold_float_divide(inst),
            Op::FNeg => self.operand_of(Op::FNeg, a),
            Op::FAbs => match self.inst(a) {
                Inst {
                    op: Op::FAbs | Op::FNeg | Op::CopySign,
                    args,
                    ..
                } => Some(self.unary(Op::FAbs, args[0])),
                _ => None,
            },
            Op::FConvert => {
                let x = self.operand_of(Op::FConvert, a)?;
                let loses_nothing = self.ty(a).bits() > inst.ty.bits()
                    || self.fits_in(x, self.ty(a), MAX_EXTREME_DEPTH);
                let is_round_trip = self.ty(x) == inst.ty && loses_nothing;
                (is_round_trip && !self.flushes(inst.ty) && !self.flushes(self.ty(a))).then_some(x)
            }
            Op::Ldexp => {
                (self.bits(inst.args[1]) == Some(0) && !self.flushes(inst.ty)).then_some(a)
            }
            _ => None,
        }
    }

    /// Whether an operand of an operation on pairs has no second lane, as in the sums that LLVM's
    /// vectoriser leaves.
    fn has_one_lane(&self, inst: Inst) -> bool {
        inst.args[..2].iter().any(|&pair| {
            self.inst(pair).op == Op::Build
                && self
                    .function
                    .operands(pair)
                    .last()
                    .is_some_and(|&lane| self.is_undef(lane))
        })
    }

    /// Whether a value is known to be one of those of a narrower type.
    fn fits_in(&self, value: Value, narrow: Type, depth: u32) -> bool {
        match self.inst(value) {
            Inst {
                op: Op::FConvert,
                args,
                ..
            } => self.ty(args[0]) == narrow,
            Inst {
                op: Op::FMin | Op::FMax,
                args,
                ..
            } => {
                depth > 0
                    && args[..2]
                        .iter()
                        .all(|&operand| self.fits_in(operand, narrow, depth - 1))
            }
            _ => (self.float_value(value).zip(Format::of(narrow)))
                .is_some_and(|(number, format)| format.widen(format.round(number)) == number),
        }
    }

    /// A choice between a value and a constant, by their comparison, as a minimum or a maximum.
    pub(super) fn fold_select_to_extreme(
        &mut self,
        cond: Value,
        a: Value,
        b: Value,
    ) -> Option<Value> {
        let compare = Some(self.inst(cond)).filter(|compare| compare.op == Op::FCmp)?;
        let (x, bound) = if self.bits(b).is_some() {
            (a, b)
        } else {
            (b, a)
        };
        let number = self
            .float_value(bound)
            .filter(|number| !number.is_nan() && !self.flushes(self.ty(x)))?;
        let holds = match compare.args {
            [left, right, _] if (left, right) == (x, bound) => compare.float_cond(),
            [left, right, _] if (left, right) == (bound, x) => compare.float_cond().swapped(),
            _ => return None,
        };
        let keeps_x = if x == a { holds } else { holds.inverse() } as u32;
        let [if_equal, if_greater, if_less, if_nan] =
            [1, 2, 4, 8].map(|outcome| keeps_x & outcome != 0);
        let source = self.inst(x);
        let is_number = compare.flags.contains(Flags::NO_NANS)
            || matches!(
                source.op,
                Op::FAdd | Op::FSub | Op::FMul | Op::Fma | Op::FMin | Op::FMax
            ) && source.flags.contains(Flags::NO_NANS);
        // Between the two zeros the instructions pick by sign.
        let zeros_agree = number != 0.0 || (if_greater != number.is_sign_negative()) != if_equal;
        let flags = if is_number {
            Flags::NO_NANS
        } else {
            Flags::empty()
        };
        (if_greater != if_less && (is_number || !if_nan) && zeros_agree).then(|| {
            self.binary_with(
                if if_greater { Op::FMax } else { Op::FMin },
                flags,
                x,
                bound,
            )
        })
    }

    /// The value of a scalar float constant.
    pub(crate) fn float_value(&self, value: Value) -> Option<f64> {
        let bits = self.bits(value)?;
        Some(Format::of(self.ty(value))?.widen(bits))
    }

    pub(crate) fn denormals(&self, ty: Type) -> Denormals {
        Format::of(ty.lane_type()).map_or(Denormals::Keep, |format| {
            self.setting.modes.of_format(format)
        })
    }

    /// Whether arithmetic in this type flushes any denormals, so that it is never an identity.
    pub(crate) fn flushes(&self, ty: Type) -> bool {
        self.denormals(ty) != Denormals::Keep
    }

    /// Requires that denormals are kept. A sum is -0 only if both of its terms are.
    fn is_never_negative_zero(&self, value: Value, depth: u32) -> bool {
        let inst = self.inst(value);
        match inst.op {
            Op::UToF | Op::SToF | Op::FAbs => !inst.flags.contains(Flags::NO_SIGNED_ZEROS),
            Op::FAdd if depth > 0 && !inst.flags.contains(Flags::NO_SIGNED_ZEROS) => {
                (inst.args[..2].iter()).any(|&term| self.is_never_negative_zero(term, depth - 1))
            }
            _ => (self.float_value(value))
                .is_some_and(|number| number.to_bits() != (-0.0_f64).to_bits()),
        }
    }

    fn fold_float_add(&mut self, inst: Inst) -> Option<Value> {
        let [a, b, _] = inst.args;
        let subtracts = inst.op == Op::FSub;
        if let Some(zero) = self.float_value(b).filter(|&number| number == 0.0) {
            let keeps_signs = zero.is_sign_negative() != subtracts;
            if (keeps_signs
                || inst.flags.contains(Flags::NO_SIGNED_ZEROS)
                || self.is_never_negative_zero(a, MAX_SUM_DEPTH))
                && !self.flushes(inst.ty)
            {
                return Some(a);
            }
        }
        if !inst.flags.contains(Flags::CONTRACT) || !self.has_fast_fma(inst.ty) {
            return None;
        }
        // Of two products the later is fused, since the earlier is more likely to have other users.
        let (product, addend, negates_product, negates_addend) = match self.contractible(b) {
            Some((product, is_negated)) => (product, a, is_negated != subtracts, false),
            None => self
                .contractible(a)
                .map(|(product, is_negated)| (product, b, is_negated, subtracts))?,
        };
        let [x, y, _] = product.args;
        let x = if negates_product {
            self.unary(Op::FNeg, x)
        } else {
            x
        };
        let addend = if negates_addend {
            self.unary(Op::FNeg, addend)
        } else {
            addend
        };
        Some(self.emit(
            Inst::new(Op::Fma, inst.ty, &[x, y, addend]).with_flags(inst.flags & product.flags),
        ))
    }

    /// A product that may be fused, and whether `value` negates it. One from another block is left
    /// alone, since fusing would keep two values alive in place of one.
    fn contractible(&self, value: Value) -> Option<(Inst, bool)> {
        let negated = self.operand_of(Op::FNeg, value);
        let value = negated.unwrap_or(value);
        let inst = self.inst(value);
        let may_fuse = inst.op == Op::FMul && inst.flags.contains(Flags::CONTRACT);
        (may_fuse && self.is_in_this_block(value)).then_some((inst, negated.is_some()))
    }

    fn has_fast_fma(&self, ty: Type) -> bool {
        let target = self.setting.target;
        match ty.lane_type() {
            Type::F16 => target.has(Feature::Insts16Bit),
            Type::F32 => target.has(Feature::FastFmaF32) || target.has(Feature::FmacF32),
            lane => lane == Type::F64,
        }
    }

    fn fold_float_divide(&mut self, inst: Inst) -> Option<Value> {
        let divisor = self.float_value(inst.args[1])?;
        let format = Format::of(inst.ty)?;
        let is_normal =
            |bits| format.is_finite(bits) && !format.is_zero(bits) && !format.is_denormal(bits);
        let reciprocal = format.round(1.0 / divisor);
        if !is_normal(reciprocal) || !is_normal(format.round(divisor)) {
            return None;
        }
        let is_power_of_two = divisor.to_bits() << 12 == 0;
        (is_power_of_two
            || inst
                .flags
                .intersects(Flags::RECIPROCAL | Flags::APPROXIMATE))
        .then(|| {
            let reciprocal = self.constant(inst.ty, reciprocal);
            self.binary_with(Op::FMul, inst.flags, inst.args[0], reciprocal)
        })
    }
}
