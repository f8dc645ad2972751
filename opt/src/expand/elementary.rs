//! Exponentials, logarithms, sine and cosine on the hardware's approximations, and the small float
//! operations.
//!
//! `hw_exp2` and `hw_log2` flush `f32` denormals in every mode, so their range is shifted where
//! those are kept.

use std::f64::consts::{LN_2, LOG2_10, LOG2_E, LOG10_2, TAU};

use rgcn_gpus::Generation;
use rgcn_ir::{Flags, FloatCond, Inst, Op, Type, Value};

use crate::fold::Folder;

impl Folder<'_> {
    /// For `f16`, `f32` and `f64`. What needs the math library has become a call by now.
    pub(super) fn expand_float(&mut self, inst: Inst) -> Option<Value> {
        let (ty, [a, b, _]) = (inst.ty, inst.args);
        let is_rough = inst.flags.contains(Flags::APPROXIMATE);
        Some(match inst.op {
            op if !op.is_expanded() => return None,
            Op::FDiv => self.divide_floats(inst.flags, a, b),
            Op::Sqrt => self.square_root(inst.flags, a),
            Op::FRem if ty == Type::F16 => self.through_f32(inst),
            Op::FRem => self.float_remainder(a, b),
            Op::FMinimum | Op::FMaximum => self.propagate_nan(inst),
            Op::Round => self.round_ties_away(a),
            Op::Exp2 if ty == Type::F16 => self.unary(Op::HwExp2, a),
            Op::Log2 if ty == Type::F16 => self.unary(Op::HwLog2, a),
            _ if ty == Type::F16 => self.through_f32(inst.with_flags(Flags::APPROXIMATE)),
            Op::Exp2 => self.exp2(a),
            Op::Exp | Op::Exp10 => {
                let log2_base = if inst.op == Op::Exp { LOG2_E } else { LOG2_10 };
                if is_rough {
                    self.rough_exponential(a, log2_base)
                } else {
                    self.exponential(a, log2_base)
                }
            }
            Op::Log2 => self.logarithm(a, 1.0, true),
            Op::Log => self.logarithm(a, LN_2, is_rough),
            Op::Log10 => self.logarithm(a, LOG10_2, is_rough),
            Op::Sin => self.trigonometric(Op::HwSin, a),
            Op::Cos => self.trigonometric(Op::HwCos, a),
            Op::Pow => self.power(a, b),
            _ => return None,
        })
    }

    fn propagate_nan(&mut self, inst: Inst) -> Value {
        let [a, b, _] = inst.args;
        let op = if inst.op == Op::FMinimum {
            Op::FMin
        } else {
            Op::FMax
        };
        let number = self.binary_with(op, inst.flags, a, b);
        if inst.flags.contains(Flags::NO_NANS) {
            return number;
        }
        let (has_nan, nan) = (
            self.fcmp(FloatCond::Uno, a, b),
            self.float(inst.ty, f64::NAN),
        );
        self.select(has_nan, nan, number)
    }

    fn round_ties_away(&mut self, a: Value) -> Value {
        let whole = self.unary(Op::FTrunc, a);
        let fraction = self.binary(Op::FSub, a, whole);
        let fraction = self.unary(Op::FAbs, fraction);
        let goes_away = self.fcmp_const(FloatCond::Oge, fraction, 0.5);
        let step = self.select_floats(self.ty(a), goes_away, 1.0, 0.0);
        let step = self.binary(Op::CopySign, step, a);
        self.binary(Op::FAdd, whole, step)
    }

    /// Whether an `f32` denormal, as this operand, is flushed or cannot occur.
    fn ignores_denormals(&self, a: Value) -> bool {
        self.denormals(Type::F32).flushes_inputs()
            || self
                .operand_of(Op::FConvert, a)
                .is_some_and(|x| self.ty(x) == Type::F16)
    }

    fn exp2(&mut self, a: Value) -> Value {
        if self.denormals(Type::F32).flushes_results() {
            return self.unary(Op::HwExp2, a);
        }
        let is_small = self.fcmp_const(FloatCond::Olt, a, -126.0);
        let shift = self.select_floats(Type::F32, is_small, 64.0, 0.0);
        let shifted = self.binary(Op::FAdd, a, shift);
        let result = self.unary(Op::HwExp2, shifted);
        let power = self.int32_if(is_small, -64);
        self.binary(Op::Ldexp, result, power)
    }

    fn rough_exponential(&mut self, a: Value, log2_base: f64) -> Value {
        let power = self.binary_float(Op::FMul, a, log2_base);
        self.exp2(power)
    }

    /// `a * factor` as a rounded product and the small rest.
    fn split_product(&mut self, a: Value, factor: f64) -> (Value, Value) {
        let leading = f64::from(factor as f32);
        let (leading, trailing) = (
            self.float(Type::F32, leading),
            self.float(Type::F32, factor - leading),
        );
        let product = self.binary(Op::FMul, a, leading);
        let negated = self.unary(Op::FNeg, product);
        let error = self.fma(a, leading, negated);
        (product, self.fma(a, trailing, error))
    }

    /// Takes the integer out of a power of two that is computed to twice the precision.
    fn exponential(&mut self, a: Value, log2_base: f64) -> Value {
        let (product, rest) = self.split_product(a, log2_base);
        let whole = self.unary(Op::RoundEven, product);
        let fraction = self.binary(Op::FSub, product, whole);
        let fraction = self.binary(Op::FAdd, fraction, rest);
        let significand = self.unary(Op::HwExp2, fraction);
        let power = self.cast(Op::FToS, Type::I32, whole);
        let result = self.binary(Op::Ldexp, significand, power);
        // Far out, where `ldexp` would give these anyway, the fraction is meaningless.
        let limits = [
            (FloatCond::Olt, -256.0, 0.0),
            (FloatCond::Ogt, 256.0, f64::INFINITY),
        ];
        limits
            .into_iter()
            .fold(result, |result, (cond, bound, limit)| {
                let (is_beyond, limit) = (
                    self.fcmp_const(cond, a, bound),
                    self.float(Type::F32, limit),
                );
                self.select(is_beyond, limit, result)
            })
    }

    /// `log2(a) * factor`.
    fn logarithm(&mut self, a: Value, factor: f64, is_rough: bool) -> Value {
        let is_small = match self.ignores_denormals(a) {
            true => None,
            false => Some(self.fcmp_const(FloatCond::Olt, a, f32::MIN_POSITIVE.into())),
        };
        let scaled = is_small.map_or(a, |is_small| {
            let power = self.int32_if(is_small, 32);
            self.binary(Op::Ldexp, a, power)
        });
        let log2 = self.unary(Op::HwLog2, scaled);
        let result = if is_rough {
            self.binary_float(Op::FMul, log2, factor)
        } else {
            let (product, rest) = self.split_product(log2, factor);
            let sum = self.binary(Op::FAdd, product, rest);
            let magnitude = self.unary(Op::FAbs, log2);
            let is_finite = self.fcmp_const(FloatCond::Olt, magnitude, f64::INFINITY);
            self.select(is_finite, sum, log2)
        };
        is_small.map_or(result, |is_small| {
            let excess = self.select_floats(Type::F32, is_small, 32.0 * factor, 0.0);
            self.binary(Op::FSub, result, excess)
        })
    }

    fn trigonometric(&mut self, op: Op, a: Value) -> Value {
        let turns = self.binary_float(Op::FMul, a, 1.0 / TAU);
        let has_small_domain = self.setting.target.generation() < Generation::Gfx9;
        let turns = if has_small_domain {
            self.unary(Op::Fract, turns)
        } else {
            turns
        };
        self.unary(op, turns)
    }

    /// As in LLVM, a negative base gives NaN. The legacy product makes `1^b` and `a^0` one
    /// throughout.
    fn power(&mut self, a: Value, b: Value) -> Value {
        let log2 = self.logarithm(a, 1.0, true);
        let power = self.binary(Op::FMulLegacy, log2, b);
        self.exp2(power)
    }
}
