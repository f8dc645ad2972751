//! Arithmetic on pairs that the target cannot pack, and on types narrower than it computes in.

use rgcn_gpus::Feature;
use rgcn_ir::eval::Format;
use rgcn_ir::{Flags, Inst, IntCond, Op, Operands, Type, Value};

use crate::fold::Folder;

fn operand_count(op: Op) -> usize {
    match op.operands() {
        Operands::Inline(count) => count.into(),
        Operands::List => 0,
    }
}

impl Folder<'_> {
    pub(super) fn expand_pair(&mut self, inst: Inst) -> Option<Value> {
        let (lane, count) = (inst.ty.lane_type(), operand_count(inst.op));
        let is_constant = |arg: &Value| {
            self.inst(*arg).op == Op::Build
                && self
                    .function
                    .operands(*arg)
                    .iter()
                    .all(|&x| self.bits(x).is_some())
        };
        if self.is_packed(inst.op, lane) && !inst.args[..count].iter().all(is_constant) {
            return None;
        }
        if matches!(inst.op, Op::And | Op::Or | Op::Xor) && lane == Type::I16 {
            let [a, b] = [0, 1].map(|index| self.reinterpret(Type::I32, inst.args[index]));
            let result = self.binary(inst.op, a, b);
            return Some(self.reinterpret(inst.ty, result));
        }
        let lanes = [0, 1].map(|index| {
            let mut scalar = Inst { ty: lane, ..inst };
            for arg in &mut scalar.args[..count] {
                *arg = self.extract(lane, *arg, index);
            }
            self.emit(scalar)
        });
        Some(self.build(inst.ty, &lanes))
    }

    fn is_packed(&self, op: Op, lane: Type) -> bool {
        use Op::*;
        let feature = match (lane, op) {
            (Type::I16, Add | Sub | Mul | Shl | LShr | AShr | SMin | SMax | UMin | UMax) => {
                Feature::PackedMath
            }
            (Type::I16, UAddSat | SAddSat | USubSat | SSubSat) => Feature::PackedMath,
            (Type::F16, FAdd | FSub | FMul | Fma | FNeg | FMin | FMax) => Feature::PackedMath,
            (Type::F32, FAdd | FSub | FMul | Fma | FNeg) => Feature::PackedF32,
            _ => return false,
        };
        self.setting.target.has(feature)
    }

    /// An `i32` whose low bits are those of `a`, and whose other bits are whatever comes cheapest.
    pub(super) fn widen_loosely(&mut self, a: Value) -> Value {
        let source = self.operand_of(Op::Trunc, a).unwrap_or(a);
        self.resize(Op::ZExt, Type::I32, source)
    }

    pub(super) fn widen_compare(&mut self, cond: IntCond, a: Value, b: Value) -> Value {
        let extension = if cond.is_signed() { Op::SExt } else { Op::ZExt };
        let [a, b] = [a, b].map(|operand| self.cast(extension, Type::I32, operand));
        self.icmp(cond, a, b)
    }

    /// Does scalar `i8` and `i16` arithmetic in `i32`, which is as fast and which the scalar unit
    /// has too.
    pub(super) fn widen_integer(&mut self, inst: Inst) -> Value {
        let wide = match inst.op {
            Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor => {
                let [a, b] = [0, 1].map(|index| self.widen_loosely(inst.args[index]));
                self.binary(inst.op, a, b)
            }
            Op::Shl => {
                let a = self.widen_loosely(inst.args[0]);
                let amount = self.cast(Op::ZExt, Type::I32, inst.args[1]);
                self.binary(Op::Shl, a, amount)
            }
            _ => self.widen_exactly(inst),
        };
        self.cast(Op::Trunc, inst.ty, wide)
    }

    /// For operations whose low bits depend on the operands' high bits.
    fn widen_exactly(&mut self, inst: Inst) -> Value {
        use Op::*;
        let is_signed = matches!(
            inst.op,
            SDiv | SRem | AShr | SMin | SMax | Abs | SAddSat | SSubSat
        );
        let mut args = inst.args;
        for arg in &mut args[..operand_count(inst.op)] {
            *arg = self.cast(if is_signed { SExt } else { ZExt }, Type::I32, *arg);
        }
        let [a, b, c] = args;
        let (width, all) = (u64::from(inst.ty.bits()), inst.ty.lane_mask());
        match inst.op {
            UAddSat => {
                let sum = self.binary(Add, a, b);
                self.binary_const(UMin, sum, all)
            }
            SAddSat | SSubSat => {
                let exact = self.binary(if inst.op == SAddSat { Add } else { Sub }, a, b);
                let raised = self.binary_const(SMax, exact, !(all >> 1));
                self.binary_const(SMin, raised, all >> 1)
            }
            FunnelShl | FunnelShr => {
                let high = self.binary_const(Shl, a, width);
                let both = self.binary(Or, high, b);
                let amount = self.binary_const(And, c, width - 1);
                let amount = if inst.op == FunnelShl {
                    self.subtract_from(width, amount)
                } else {
                    amount
                };
                self.binary(LShr, both, amount)
            }
            Ctlz => {
                let count = self.unary(Ctlz, a);
                self.binary_const(Sub, count, 32 - width)
            }
            Cttz => {
                let stopped = self.binary_const(Or, a, 1 << width);
                self.emit(Inst::new(Cttz, Type::I32, &[stopped]).with_flags(Flags::NON_ZERO))
            }
            BitReverse | ByteSwap => {
                let reversed = self.unary(inst.op, a);
                self.binary_const(LShr, reversed, 32 - width)
            }
            _ => self.emit(Inst {
                ty: Type::I32,
                flags: inst.flags & Flags::EXACT,
                args,
                ..inst
            }),
        }
    }

    fn needs_widening(&self, ty: Type) -> bool {
        ty == Type::BF16 || ty == Type::F16 && !self.setting.target.has(Feature::Insts16Bit)
    }

    /// Does `bf16` arithmetic, and `f16` arithmetic that the target lacks, in `f32`. Rounding twice
    /// is harmless for all but `fma`, because `f32` has more than twice the digits.
    pub(super) fn widen_float(&mut self, inst: Inst) -> Option<Value> {
        if !self.needs_widening(inst.ty) {
            return None;
        }
        if matches!(inst.op, Op::FNeg | Op::FAbs | Op::CopySign) {
            return Some(self.change_sign_bit(inst));
        }
        if inst.op == Op::Fma && !inst.flags.contains(Flags::CONTRACT) {
            return Some(self.narrow_fma(inst));
        }
        if inst.op == Op::FDiv && inst.ty == Type::F16 {
            return None;
        }
        Some(self.through_f32(inst))
    }

    pub(super) fn through_f32(&mut self, inst: Inst) -> Value {
        let mut wide = Inst {
            ty: Type::F32,
            flags: inst.flags - Flags::CONTRACT,
            ..inst
        };
        for arg in &mut wide.args[..operand_count(inst.op)] {
            if self.ty(*arg) == inst.ty {
                *arg = self.cast(Op::FConvert, Type::F32, *arg);
            }
        }
        let result = self.emit(wide);
        self.cast(Op::FConvert, inst.ty, result)
    }

    fn change_sign_bit(&mut self, inst: Inst) -> Value {
        const SIGN: u64 = 0x8000;
        let bits = self.reinterpret(Type::I16, inst.args[0]);
        let mut result = match inst.op {
            Op::FNeg => self.binary_const(Op::Xor, bits, SIGN),
            _ => self.binary_const(Op::And, bits, !SIGN),
        };
        if inst.op == Op::CopySign {
            let other = self.reinterpret(Type::I16, inst.args[1]);
            let sign = self.binary_const(Op::And, other, SIGN);
            result = self.binary(Op::Or, result, sign);
        }
        self.reinterpret(inst.ty, result)
    }

    /// In `f64` the product is exact. So is the sum for `f16`, as far as rounding can tell; for
    /// `bf16` its error is recovered (Knuth's two-sum) and kept as a sticky bit.
    fn narrow_fma(&mut self, inst: Inst) -> Value {
        let [a, b, c] = inst.args.map(|arg| self.cast(Op::FConvert, Type::F64, arg));
        let product = self.binary(Op::FMul, a, b);
        let mut sum = self.binary(Op::FAdd, product, c);
        if inst.ty == Type::BF16 {
            let c_part = self.binary(Op::FSub, sum, product);
            let product_part = self.binary(Op::FSub, sum, c_part);
            let errors = [
                self.binary(Op::FSub, product, product_part),
                self.binary(Op::FSub, c, c_part),
            ];
            let error = self.binary(Op::FAdd, errors[0], errors[1]);
            sum = self.round_to_odd(sum, error);
        }
        self.cast(Op::FConvert, inst.ty, sum)
    }

    /// `fcmp`, `fclass` and `frexp_exp` of a type that needs widening.
    pub(super) fn widen_float_query(&mut self, inst: Inst) -> Option<Value> {
        let ty = self.ty(inst.args[0]);
        if !self.needs_widening(ty) {
            return None;
        }
        if inst.op == Op::FClass {
            return Some(self.classify_narrow(inst.args[0], inst.args[1]));
        }
        let mut wide = inst;
        for arg in &mut wide.args[..operand_count(inst.op)] {
            *arg = self.cast(Op::FConvert, Type::F32, *arg);
        }
        Some(self.emit(wide))
    }

    /// Moves the bits to an `f32` of the same class. A conversion would quiet NaNs and normalise
    /// denormals.
    fn classify_narrow(&mut self, a: Value, mask: Value) -> Value {
        let bits = self.reinterpret(Type::I16, a);
        let bits = self.widen_loosely(bits);
        let mut wide = self.binary_const(Op::Shl, bits, 16);
        if self.ty(a) == Type::F16 {
            // The exponent gains three bits, which are set only for infinities and NaNs.
            let sign = self.binary_const(Op::And, wide, Format::F32.sign_bit());
            let magnitude = self.binary_const(Op::And, bits, 0x7fff);
            let is_special = self.icmp_const(IntCond::Uge, magnitude, Format::F16.infinity());
            let top = self.int32_if(is_special, 0x7000_0000);
            let moved = self.binary_const(Op::Shl, magnitude, 13);
            wide = [top, sign]
                .into_iter()
                .fold(moved, |wide, part| self.binary(Op::Or, wide, part));
        }
        let wide = self.reinterpret(Type::F32, wide);
        self.op(Op::FClass, Type::I1, &[wide, mask])
    }
}
