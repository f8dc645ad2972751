//! Conversions that no instruction does. Where one takes two steps, the first rounds to odd: it
//! keeps "inexact" in the last bit, so that the second rounds as if it were the only one.

use rgcn_gpus::Feature;
use rgcn_ir::eval::Format;
use rgcn_ir::{FloatCond, Inst, IntCond, Op, Type, Value};

use crate::fold::Folder;

impl Folder<'_> {
    pub(super) fn expand_conversion(&mut self, inst: Inst) -> Option<Value> {
        let a = inst.args[0];
        match inst.op {
            Op::FConvert => self.convert_float(inst.ty, a),
            Op::FToS | Op::FToU => self.float_to_int(inst.op, inst.ty, a),
            _ => self.int_to_float(inst.op, inst.ty, a),
        }
    }

    fn convert_float(&mut self, to: Type, a: Value) -> Option<Value> {
        let single = match (self.ty(a), to) {
            (Type::F32, Type::BF16) if self.setting.target.has(Feature::Gfx950Insts) => {
                return None;
            }
            (Type::F32, Type::BF16) => return Some(self.round_to_bf16(a)),
            (Type::F32, _) | (_, Type::F32) => return None,
            (Type::F64, _) => {
                let nearest = self.cast(Op::FConvert, Type::F32, a);
                let back = self.cast(Op::FConvert, Type::F64, nearest);
                let error = self.binary(Op::FSub, a, back);
                self.round_to_odd(nearest, error)
            }
            _ => self.cast(Op::FConvert, Type::F32, a),
        };
        Some(self.cast(Op::FConvert, to, single))
    }

    /// Given a rounded value and the exact one less it, moves an inexact even value one step toward
    /// the truth.
    pub(super) fn round_to_odd(&mut self, nearest: Value, error: Value) -> Value {
        let ty = self.ty(nearest);
        let bits = self.reinterpret(ty.as_int(), nearest);
        let is_inexact = self.fcmp_const(FloatCond::One, error, 0.0);
        let is_negative = self.icmp_const(IntCond::Slt, bits, 0);
        let is_too_high = self.fcmp_const(FloatCond::Olt, error, 0.0);
        let is_too_large = self.binary(Op::Xor, is_negative, is_too_high);
        let step = self.cast(Op::ZExt, ty.as_int(), is_too_large);
        let toward_zero = self.binary(Op::Sub, bits, step);
        let odd = self.binary_const(Op::Or, toward_zero, 1);
        let result = self.select(is_inexact, odd, bits);
        self.reinterpret(ty, result)
    }

    fn round_to_bf16(&mut self, a: Value) -> Value {
        let a = if self.flushes(Type::F32) {
            self.unary(Op::Canonicalize, a)
        } else {
            a
        };
        let bits = self.reinterpret(Type::I32, a);
        let upper = self.binary_const(Op::LShr, bits, 16);
        let is_odd = self.binary_const(Op::And, upper, 1);
        let tied_to_even = self.binary(Op::Add, bits, is_odd);
        let rounded = self.binary_const(Op::Add, tied_to_even, 0x7fff);
        let quiet = self.binary_const(Op::Or, bits, Format::F32.quiet_bit());
        let is_nan = self.fcmp(FloatCond::Uno, a, a);
        let chosen = self.select(is_nan, quiet, rounded);
        let shifted = self.binary_const(Op::LShr, chosen, 16);
        let result = self.cast(Op::Trunc, Type::I16, shifted);
        self.reinterpret(Type::BF16, result)
    }

    fn float_to_int(&mut self, op: Op, to: Type, a: Value) -> Option<Value> {
        let from = self.ty(a);
        // Every finite `f16` fits in 32 bits.
        if to.bits() < 32 || from == Type::F16 && to == Type::I64 {
            let word = self.cast(op, Type::I32, a);
            return Some(self.resize(if op == Op::FToS { Op::SExt } else { Op::ZExt }, to, word));
        }
        if from.bits() == 16 {
            let single = self.cast(Op::FConvert, Type::F32, a);
            return Some(self.cast(op, to, single));
        }
        if to == Type::I32 {
            return None;
        }
        if op == Op::FToS && from == Type::F32 {
            // The low word of a negative number would need more digits than `f32` has.
            let magnitude = self.unary(Op::FAbs, a);
            let unsigned = self.cast(Op::FToU, to, magnitude);
            let bits = self.reinterpret(Type::I32, a);
            let sign = self.sign_mask(bits);
            let sign = self.join_halves(sign, sign);
            return Some(self.apply_sign(unsigned, sign));
        }
        let whole = self.unary(Op::FTrunc, a);
        let scaled = self.binary_float(Op::FMul, whole, 2f64.powi(-32));
        let high = self.unary(Op::Floor, scaled);
        let scale = self.float(from, -(2f64.powi(32)));
        let low = self.fma(high, scale, whole);
        let (low, high) = (
            self.cast(Op::FToU, Type::I32, low),
            self.cast(op, Type::I32, high),
        );
        Some(self.join_halves(low, high))
    }

    fn int_to_float(&mut self, op: Op, to: Type, a: Value) -> Option<Value> {
        let (from, is_signed) = (self.ty(a), op == Op::SToF);
        let extension = if is_signed { Op::SExt } else { Op::ZExt };
        let magnitude = if is_signed {
            self.magnitude(a)
        } else {
            self.max(a)
        };
        if from == Type::I1 {
            return Some(self.select_floats(to, a, if is_signed { -1.0 } else { 1.0 }, 0.0));
        }
        if to == Type::F16 && self.setting.target.has(Feature::Insts16Bit) {
            if from == Type::I16 {
                return None;
            }
            if magnitude <= u64::from(u16::MAX >> u32::from(is_signed)) {
                let half = self.resize(extension, Type::I16, a);
                return Some(self.cast(op, to, half));
            }
        }
        let fits_word = match is_signed {
            true => magnitude < 1 << 31 || self.inst(a).op == Op::SExt,
            false => magnitude <= u32::MAX.into(),
        };
        if from != Type::I32 && fits_word {
            let word = self.resize(extension, Type::I32, a);
            return Some(self.cast(op, to, word));
        }
        // An integer that `f32` rounds overflows `f16` anyway.
        if to == Type::F16 || to == Type::BF16 && magnitude <= 1 << 24 {
            let single = self.cast(op, Type::F32, a);
            return Some(self.cast(Op::FConvert, to, single));
        }
        if from == Type::I32 && to != Type::BF16 {
            return None;
        }
        if to == Type::F64 {
            let [low, high] = self.halves(a);
            let (low, high) = (self.cast(Op::UToF, to, low), self.cast(op, to, high));
            let scale = self.float(to, 2f64.powi(32));
            return Some(self.fma(high, scale, low));
        }
        let a = self.cast(extension, Type::I64, a);
        let magnitude = if is_signed { self.unary(Op::Abs, a) } else { a };
        let mut single = self.unsigned_64_to_f32(magnitude, to == Type::BF16);
        if is_signed {
            let [_, high] = self.halves(a);
            let sign = self.reinterpret(Type::F32, high);
            single = self.binary(Op::CopySign, single, sign);
        }
        Some(self.cast(Op::FConvert, to, single))
    }

    /// Shifts the leading one into the high word, and converts that with the rest as a sticky bit.
    fn unsigned_64_to_f32(&mut self, a: Value, to_odd: bool) -> Value {
        // With the lowest bit set there is a leading one even in zero.
        let counted = if to_odd {
            self.binary_const(Op::Or, a, 1)
        } else {
            self.halves(a)[1]
        };
        let zeros = self.unary(Op::Ctlz, counted);
        let zeros = self.cast(Op::Trunc, Type::I32, zeros);
        let amount = self.cast(Op::ZExt, Type::I64, zeros);
        let normalised = self.binary(Op::Shl, a, amount);
        let [low, high] = self.halves(normalised);
        let sticky = self.binary_const(Op::UMin, low, 1);
        let mut word = self.binary(Op::Or, high, sticky);
        if to_odd {
            let dropped = self.binary_const(Op::And, word, 0xff);
            let carry = self.binary_const(Op::Add, dropped, 0xff);
            let marked = self.binary(Op::Or, word, carry);
            word = self.binary_const(Op::And, marked, !0xff);
        }
        let single = self.cast(Op::UToF, Type::F32, word);
        let power = self.subtract_from(32, zeros);
        self.binary(Op::Ldexp, single, power)
    }
}
