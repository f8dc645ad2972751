//! Conversions between numbers. Those to a float of 8 bits or fewer saturate, as on CubeCL's other
//! targets.

use cubecl_core::ir::{ElemType, FloatKind};
use rgcn::builder::{FloatCond, IntCond, KernelBuilder, SmallFloat, Type, Value};

use super::types::{Kind, Number};
use super::vector::{deinterleave, interleave};
use super::{Op, Result, Translator};

const F32_FRACTION_BITS: u32 = 23;
const F32_BIAS: i32 = 127;
const TF32_DROPPED_BITS: u32 = 13;

impl Translator<'_, '_> {
    pub fn cast(&mut self, op: Op) -> Result {
        let (from, to) = (self.operand_number(op, 0)?, self.result_number(op)?);
        let [value] = self.values(op)?;
        let converted = self.convert(value, from, to);
        self.define(op, converted)
    }

    pub fn reinterpret(&mut self, op: Op) -> Result {
        let [mut value] = self.values(op)?;
        if let Kind::Number(to) = self.result_kind(op)? {
            let from = self.operand_number(op, 0)?;
            if from.elem == ElemType::Bool {
                value = self.k.zext(from.stored(), value);
            }
            value = self.k.bitcast(to.stored(), value);
            if to.elem == ElemType::Bool {
                value = self.is_nonzero(value);
            }
        }
        self.define(op, value)
    }

    pub fn is_nonzero(&mut self, value: Value) -> Value {
        match value.ty().lane().is_float() {
            true => self.k.fcmp(FloatCond::Une, value, 0.0),
            false => self.k.icmp(IntCond::Ne, value, 0),
        }
    }

    /// `value` may be a matrix, and `to.ty` then that of one.
    pub fn convert(&mut self, value: Value, from: Number, to: Number) -> Value {
        const F32: ElemType = ElemType::Float(FloatKind::F32);
        let as_f32 = |ty: Type| Number {
            elem: F32,
            ty: ty.with_lane(Type::F32),
        };
        let k = &mut self.k;
        match (from.elem, to.elem) {
            (a, b) if a == b => value,
            (ElemType::Complex(_), ElemType::Complex(_)) => k.fconvert(to.ty, value),
            (ElemType::Complex(_), _) => {
                let [real, _] = deinterleave(k, value);
                self.convert(real, self.part_of(from), to)
            }
            (_, ElemType::Complex(_)) => {
                let re = self.convert(value, from, self.part_of(to));
                let im = self.k.zero(re.ty());
                interleave(&mut self.k, [re, im])
            }
            (ElemType::Float(kind), _) if from.ty.lane() == Type::I8 => {
                let wide = decode(k, kind, value);
                self.convert(wide, as_f32(wide.ty()), to)
            }
            (_, ElemType::Float(kind)) if to.ty.lane() == Type::I8 || kind == FloatKind::TF32 => {
                let wide = self.convert(value, from, as_f32(value.ty()));
                encode(&mut self.k, kind, wide)
            }
            (_, ElemType::Bool) => self.is_nonzero(value),
            (ElemType::Float(_), ElemType::Float(_)) => k.fconvert(to.ty, value),
            (ElemType::Float(_), ElemType::Int(_)) => k.float_to_signed(to.ty, value),
            (ElemType::Float(_), _) => k.float_to_unsigned(to.ty, value),
            (ElemType::Int(_), ElemType::Float(_)) => k.signed_to_float(to.ty, value),
            (_, ElemType::Float(_)) => k.unsigned_to_float(to.ty, value),
            (ElemType::Int(_), _) => k.resize_signed(to.ty, value),
            _ => k.resize_unsigned(to.ty, value),
        }
    }

    /// The type of the real parts of a complex type.
    fn part_of(&self, complex: Number) -> Number {
        let is_double = complex.ty.lane() == Type::F64;
        let kind = if is_double {
            FloatKind::F64
        } else {
            FloatKind::F32
        };
        self.number(ElemType::Float(kind), complex.ty.lanes() / 2)
    }
}

fn format_of(kind: FloatKind) -> SmallFloat {
    match kind {
        FloatKind::E4M3 => SmallFloat::E4M3,
        FloatKind::E5M2 => SmallFloat::E5M2,
        FloatKind::E2M3 => SmallFloat::E2M3,
        FloatKind::E3M2 => SmallFloat::E3M2,
        FloatKind::UE8M0 => SmallFloat::E8M0,
        _ => SmallFloat::E2M1,
    }
}

fn decode(k: &mut KernelBuilder<'_>, kind: FloatKind, mut codes: Value) -> Value {
    if kind == FloatKind::E2M1x2 {
        let high = k.lshr(codes, 4);
        codes = interleave(k, [codes, high]);
    }
    k.small_to_float(format_of(kind), codes.ty().with_lane(Type::F32), codes)
}

fn encode(k: &mut KernelBuilder<'_>, kind: FloatKind, floats: Value) -> Value {
    match kind {
        FloatKind::TF32 => round_to_tf32(k, floats),
        FloatKind::UE8M0 => encode_scale(k, floats),
        FloatKind::E2M1x2 => {
            let codes = k.float_to_small_sat(SmallFloat::E2M1, floats);
            let [low, high] = deinterleave(k, codes);
            let high = k.shl(high, 4);
            k.or(low, high)
        }
        _ => k.float_to_small_sat(format_of(kind), floats),
    }
}

/// To nearest, with ties away from zero.
fn round_to_tf32(k: &mut KernelBuilder<'_>, floats: Value) -> Value {
    let bits = k.bitcast(floats.ty().with_lane(Type::I32), floats);
    let bits = k.add(bits, 1u32 << (TF32_DROPPED_BITS - 1));
    let bits = k.and(bits, u32::MAX << TF32_DROPPED_BITS);
    let rounded = k.bitcast(floats.ty(), bits);
    let is_nan = k.is_nan(floats);
    k.select(is_nan, floats, rounded)
}

/// A `ue8m0` is the exponent field of the next power of two, and 255 for a NaN.
fn encode_scale(k: &mut KernelBuilder<'_>, floats: Value) -> Value {
    let words = floats.ty().with_lane(Type::I32);
    let bounded = k.fmin(floats, 2f64.powi(F32_BIAS));
    let bits = k.bitcast(words, bounded);
    let carried = k.add(bits, (1u32 << F32_FRACTION_BITS) - 1);
    let code = k.lshr(carried, F32_FRACTION_BITS);
    let (least, nan) = (k.zero(words), k.int(words, 255));
    let is_least = k.fcmp(FloatCond::Ole, floats, 2f64.powi(-F32_BIAS));
    let code = k.select(is_least, least, code);
    let is_nan = k.is_nan(floats);
    let code = k.select(is_nan, nan, code);
    k.trunc(words.with_lane(Type::I8), code)
}
