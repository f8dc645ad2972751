//! Float division, remainder and square root. They round correctly unless their flags relax them.

use rgcn_gpus::Feature;
use rgcn_ir::{Denormals, Flags, FloatCond, Inst, IntCond, Op, Type, Value};

use crate::fold::Folder;

/// The `fclass` mask of both zeros and positive infinity, which are their own square roots.
const ZERO_OR_INFINITE: i32 = 0x260;

impl Folder<'_> {
    pub(super) fn divide_floats(&mut self, flags: Flags, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        if flags.contains(Flags::APPROXIMATE) {
            return self.divide_approximately(flags, a, b);
        }
        match ty {
            Type::F16 => self.divide_halves(a, b),
            Type::F32 if flags.contains(Flags::RELAXED) => self.divide_relaxed(a, b),
            _ => self.divide_precisely(a, b),
        }
    }

    fn divide_approximately(&mut self, flags: Flags, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        if ty == Type::F64 {
            let estimate = self.unary(Op::Rcp, b);
            let inverse = (0..2).fold(estimate, |inverse, _| self.refine_inverse(b, inverse));
            let quotient = self.binary(Op::FMul, a, inverse);
            let error = self.residual(b, quotient, a);
            return self.fma(error, inverse, quotient);
        }
        if ty == Type::F16 && !self.setting.target.has(Feature::Insts16Bit) {
            return self.through_f32(Inst::new(Op::FDiv, ty, &[a, b]).with_flags(flags));
        }
        let root = self.inst(b);
        let inverse = match root.op {
            Op::HwSqrt if (root.flags & flags).contains(Flags::CONTRACT) => {
                self.unary(Op::Rsq, root.args[0])
            }
            _ => self.unary(Op::Rcp, b),
        };
        self.binary_with(Op::FMul, flags, inverse, a)
    }

    /// The hardware's estimate of `1 / sqrt(a)` in `f32`. It flushes a denormal, so that is scaled
    /// first.
    pub(crate) fn inverse_root(&mut self, a: Value) -> Value {
        if self.denormals(Type::F32).flushes_inputs() {
            return self.unary(Op::Rsq, a);
        }
        let is_small = self.fcmp_const(FloatCond::Olt, a, f32::MIN_POSITIVE.into());
        let [up, further] = [24, 12].map(|power| self.int32_if(is_small, power));
        let scaled = self.binary(Op::Ldexp, a, up);
        let estimate = self.unary(Op::Rsq, scaled);
        self.binary(Op::Ldexp, estimate, further)
    }

    /// One Newton step toward `1 / b`.
    fn refine_inverse(&mut self, b: Value, inverse: Value) -> Value {
        let one = self.float(self.ty(b), 1.0);
        let error = self.residual(b, inverse, one);
        self.fma(error, inverse, inverse)
    }

    /// In `f32` nothing overflows, and one correction leaves the quotient close enough to round
    /// twice.
    fn divide_halves(&mut self, a: Value, b: Value) -> Value {
        let [a, b] = [a, b].map(|operand| self.cast(Op::FConvert, Type::F32, operand));
        let inverse = self.unary(Op::Rcp, b);
        let estimate = self.binary(Op::FMul, a, inverse);
        let error = self.residual(b, estimate, a);
        let quotient = self.fma(error, inverse, estimate);
        let fixed = self.op(Op::DivFixup, Type::F32, &[quotient, b, a]);
        self.cast(Op::FConvert, Type::F16, fixed)
    }

    /// Within 2.5 units. `rcp` flushes denormals, so its operand is scaled out of their way.
    fn divide_relaxed(&mut self, a: Value, b: Value) -> Value {
        if self.denormals(Type::F32) == Denormals::Flush {
            let magnitude = self.unary(Op::FAbs, b);
            let is_large = self.fcmp_const(FloatCond::Ogt, magnitude, 2f64.powi(96));
            let scale = self.select_floats(Type::F32, is_large, 2f64.powi(-32), 1.0);
            let scaled = self.binary(Op::FMul, b, scale);
            let inverse = self.unary(Op::Rcp, scaled);
            let quotient = self.binary(Op::FMul, a, inverse);
            return self.binary(Op::FMul, quotient, scale);
        }
        let (a, a_power) = if self.float_value(a) == Some(1.0) {
            (a, self.int32(0))
        } else {
            self.frexp(a)
        };
        let (b, b_power) = self.frexp(b);
        let inverse = self.unary(Op::Rcp, b);
        let quotient = self.binary(Op::FMul, a, inverse);
        let power = self.binary(Op::Sub, a_power, b_power);
        self.binary(Op::Ldexp, quotient, power)
    }

    fn frexp(&mut self, a: Value) -> (Value, Value) {
        (
            self.unary(Op::FrexpMant, a),
            self.op(Op::FrexpExp, Type::I32, &[a]),
        )
    }

    /// The sequence that `div_scale`, `div_fmas` and `div_fixup` were made for.
    fn divide_precisely(&mut self, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        let flushes_only_inputs = self.denormals(ty) == Denormals::FlushInputs;
        let [a, b] = [a, b].map(|x| {
            if flushes_only_inputs {
                self.unary(Op::Canonicalize, x)
            } else {
                x
            }
        });
        let scale = |op, ty, numerator: bool| Inst::new(op, ty, &[a, b]).with_imm(numerator.into());
        let denominator = self.emit(scale(Op::DivScale, ty, false));
        let estimate = self.unary(Op::Rcp, denominator);
        let numerator = self.emit(scale(Op::DivScale, ty, true));
        let is_scaled = self.emit(scale(Op::DivScaleFlag, Type::I1, true));
        let (negated, one) = (self.unary(Op::FNeg, denominator), self.float(ty, 1.0));
        // The residuals are often denormal.
        let fma = if ty == Type::F32 && self.flushes(ty) {
            Op::FmaDenormal
        } else {
            Op::Fma
        };
        let mut inverse = estimate;
        if ty == Type::F64 {
            let error = self.fma(negated, inverse, one);
            let error = self.fma(error, error, error);
            inverse = self.fma(error, inverse, inverse);
        }
        // A Newton step falls short. For a significand of all ones it would end on a tie and round
        // the wrong way, unless the estimate happened to be the upper neighbour, so the error is
        // raised by its last place.
        let error = self.op(fma, ty, &[negated, inverse, one]);
        let epsilon = self.float(
            ty,
            if ty == Type::F64 {
                f64::EPSILON
            } else {
                f32::EPSILON.into()
            },
        );
        let size = self.unary(Op::FAbs, error);
        let error = self.fma(size, epsilon, error);
        let inverse = self.op(fma, ty, &[error, inverse, inverse]);
        let mut quotient = if fma == Op::Fma {
            self.binary(Op::FMul, numerator, inverse)
        } else {
            let zero = self.float(ty, -0.0);
            self.op(fma, ty, &[numerator, inverse, zero])
        };
        let mut error = self.op(fma, ty, &[negated, quotient, numerator]);
        if ty == Type::F32 {
            quotient = self.op(fma, ty, &[error, inverse, quotient]);
            error = self.op(fma, ty, &[negated, quotient, numerator]);
        }
        let operands = [error, inverse, quotient, is_scaled];
        let last = self.function.list_inst(Op::DivFmas, ty, &operands);
        let quotient = self.place(last);
        let fixed = self.op(Op::DivFixup, ty, &[quotient, b, a]);
        if !flushes_only_inputs {
            return fixed;
        }
        // A denormal quotient needs no fixing, and would be flushed as the input of that.
        let denormals = self.int32(1 << 4 | 1 << 7);
        let is_denormal = self.op(Op::FClass, Type::I1, &[quotient, denormals]);
        self.select(is_denormal, quotient, fixed)
    }

    /// Long division of the significands, as many bits a step as the approximate quotient gets
    /// right. Every partial remainder is exact, since it is a multiple of the divisor's last place
    /// and smaller than it.
    pub(super) fn float_remainder(&mut self, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        let [x, y] = [a, b].map(|operand| self.unary(Op::FAbs, operand));
        let ((dividend, x_power), (divisor, y_power)) = (self.frexp(x), self.frexp(y));
        let estimate = self.unary(Op::Rcp, divisor);
        let (inverse, bits_per_step) = if ty == Type::F64 {
            (self.refine_inverse(divisor, estimate), 36)
        } else {
            (estimate, 16)
        };
        let gap = self.binary(Op::Sub, x_power, y_power);
        let gap = self.binary_const(Op::SMax, gap, 0);
        let [rest, _] = self.repeat([dividend, gap], |folder, [rest, gap]| {
            let step = folder.binary_const(Op::SMin, gap, bits_per_step);
            let shifted = folder.binary(Op::Ldexp, rest, step);
            let quotient = folder.binary(Op::FMul, shifted, inverse);
            let quotient = folder.unary(Op::RoundEven, quotient);
            let signed = folder.residual(quotient, divisor, shifted);
            let raised = folder.binary(Op::FAdd, signed, divisor);
            let is_negative = folder.fcmp_const(FloatCond::Olt, signed, 0.0);
            let next = [
                folder.select(is_negative, raised, signed),
                folder.binary(Op::Sub, gap, step),
            ];
            (folder.icmp_const(IntCond::Sgt, next[1], 0), next)
        });
        let scaled = self.binary(Op::Ldexp, rest, y_power);
        let signed = self.binary(Op::CopySign, scaled, a);
        let is_smaller = self.fcmp(FloatCond::Olt, x, y);
        let dividend = if self.flushes(ty) {
            self.unary(Op::Canonicalize, a)
        } else {
            a
        };
        let result = self.select(is_smaller, dividend, signed);
        let has_divisor = self.fcmp_const(FloatCond::One, b, 0.0);
        let is_finite = self.fcmp_const(FloatCond::Olt, x, f64::INFINITY);
        let is_defined = self.binary(Op::And, has_divisor, is_finite);
        let nan = self.float(ty, f64::NAN);
        self.select(is_defined, result, nan)
    }

    pub(super) fn square_root(&mut self, flags: Flags, a: Value) -> Value {
        let ty = self.ty(a);
        if ty != Type::F64 && flags.contains(Flags::APPROXIMATE) {
            return self.emit(Inst::new(Op::HwSqrt, ty, &[a]).with_flags(flags & Flags::CONTRACT));
        }
        if ty == Type::F16 {
            let single = self.cast(Op::FConvert, Type::F32, a);
            let root = self.corrected_root(single);
            return self.cast(Op::FConvert, ty, root);
        }
        let is_relaxed = ty == Type::F32 && flags.contains(Flags::RELAXED);
        if is_relaxed && self.denormals(ty).flushes_inputs() {
            return self.unary(Op::HwSqrt, a);
        }
        // Small operands are scaled up so that no residual is denormal.
        let (limit, power) = if ty == Type::F32 {
            (-64, 96)
        } else {
            (-767, 256)
        };
        let is_small = self.fcmp_const(FloatCond::Olt, a, 2f64.powi(limit));
        let (up, down) = (
            self.int32_if(is_small, power),
            self.int32_if(is_small, -power / 2),
        );
        let x = self.binary(Op::Ldexp, a, up);
        let root = match ty {
            _ if is_relaxed => self.unary(Op::HwSqrt, x),
            Type::F32 => self.corrected_root(x),
            _ => self.iterated_root(x),
        };
        self.binary(Op::Ldexp, root, down)
    }

    /// The hardware's root is within one unit, so the signs of two residuals choose among it and
    /// its neighbours. For zero, infinity and NaN no comparison holds.
    fn corrected_root(&mut self, x: Value) -> Value {
        let estimate = self.unary(Op::HwSqrt, x);
        let bits = self.reinterpret(Type::I32, estimate);
        [(u64::MAX, FloatCond::Ole), (1, FloatCond::Ogt)]
            .into_iter()
            .fold(estimate, |root, (step, cond)| {
                let neighbour = self.binary_const(Op::Add, bits, step);
                let neighbour = self.reinterpret(Type::F32, neighbour);
                let residual = self.residual(neighbour, estimate, x);
                let is_nearer = self.fcmp_const(cond, residual, 0.0);
                self.select(is_nearer, neighbour, root)
            })
    }

    /// One step of Goldschmidt's iteration and two of Newton's, from the reciprocal root.
    fn iterated_root(&mut self, x: Value) -> Value {
        let estimate = self.unary(Op::Rsq, x);
        let half = self.float(Type::F64, 0.5);
        let (root, half_inverse) = (
            self.binary(Op::FMul, x, estimate),
            self.binary(Op::FMul, estimate, half),
        );
        let error = self.residual(half_inverse, root, half);
        let [mut root, half_inverse] =
            [root, half_inverse].map(|value| self.fma(value, error, value));
        for _ in 0..2 {
            let residual = self.residual(root, root, x);
            root = self.fma(residual, half_inverse, root);
        }
        let mask = self.int32(ZERO_OR_INFINITE);
        let is_own_root = self.op(Op::FClass, Type::I1, &[x, mask]);
        self.select(is_own_root, x, root)
    }
}
