//! Conversions from and to the small floats. No mode affects them: they work on the bits, or
//! use the hardware's where no denormal `f32` can matter.

use rgcn_gpus::Target;
use rgcn_ir::{Flags, FloatCond, IntCond, Op, Type, Value};

use super::code::Code;
use super::{Lowerer, Parts};
use crate::fault::Result;
use crate::small_float::{Narrowing, Rounding, SmallFloat};
use crate::syntax::{Ref, TypeId, TypeKind};

impl Lowerer<'_> {
    /// Whether `int` holds as many of these as `float` has lanes.
    pub(super) fn suits_small_float(&self, format: SmallFloat, int: TypeId, float: TypeId) -> bool {
        self.types.lane_kind(int) == TypeKind::Int(format.bits())
            && matches!(self.types.lane_kind(float), TypeKind::Float(_))
            && self.types.lanes(int).1 == self.types.lanes(float).1
    }

    pub(super) fn widen_small_float(
        &mut self,
        codes: Ref,
        format: SmallFloat,
        to: TypeId,
    ) -> Result<Parts> {
        let (codes, to) = (self.operand(codes)?, self.part_type(to)?);
        let target = self.linker.options.target;
        Ok(self.each_lane(&[codes], |code, bits| {
            code.small_to_float(target, bits[0], format, to)
        }))
    }

    pub(super) fn narrow_to_small_float(
        &mut self,
        values: Ref,
        narrowing: Narrowing,
        to: TypeId,
    ) -> Result<Parts> {
        let from = self.part_type(self.type_of(values))?;
        let (values, to) = (self.operand(values)?, self.part_type(to)?);
        let is_native = narrowing.format.is_native(self.linker.options.target);
        if is_native && from == Type::F32 && narrowing.rounding == Rounding::NearestEven {
            let (values, mark) = (self.values(values), self.mark());
            for pair in values.chunks(2) {
                let both = self.code.pack_small_floats(pair, narrowing);
                for shift in [0, 8].into_iter().take(pair.len()) {
                    let byte = self.code.binary_const(Op::LShr, both, shift);
                    let byte = self.code.resize(byte, to, false);
                    self.push(byte);
                }
            }
            return Ok(self.since(mark));
        }
        Ok(self.each_lane(&[values], |code, value| {
            let bits = code.encode(value[0], narrowing);
            code.resize(bits, to, false)
        }))
    }
}

impl Code<'_> {
    pub fn small_to_float(
        &mut self,
        target: Target,
        bits: Value,
        format: SmallFloat,
        to: Type,
    ) -> Value {
        let single = if format.is_native(target) {
            let word = self.resize(bits, Type::I32, false);
            let op = if format == SmallFloat::E4M3 {
                Op::Fp8ToF32
            } else {
                Op::Bf8ToF32
            };
            self.builder.cast(op, Type::F32, word)
        } else {
            self.decode(bits, format)
        };
        self.convert_float(single, to)
    }

    /// One or two `f32` as the bytes of an `i16`.
    fn pack_small_floats(&mut self, values: &[Value], narrowing: Narrowing) -> Value {
        let (op, largest) = match narrowing.format {
            SmallFloat::E4M3 => (Op::PackFp8, 448.0),
            _ => (Op::PackBf8, 57344.0),
        };
        let mut pair = [values[0], self.constant(Type::F32, 0)];
        for (operand, &value) in pair.iter_mut().zip(values) {
            *operand = value;
            if narrowing.saturates {
                let [low, high] = [-largest, largest].map(|bound| self.float(Type::F32, bound));
                let held = self.same(Op::FMed3, &[value, low, high]);
                let is_nan = self.builder.fcmp(FloatCond::Uno, value, value);
                *operand = self.select(is_nan, value, held);
            }
        }
        self.builder.op(op, Type::I16, &pair)
    }

    /// The `f32` that a code stands for.
    fn decode(&mut self, bits: Value, format: SmallFloat) -> Value {
        let bits = self.resize(bits, Type::I32, false);
        let magnitude = self.binary_const(Op::And, bits, (1 << format.magnitude_bits()) - 1);
        let aligned = self.binary_const(Op::Shl, magnitude, (23 - format.fraction_bits()).into());
        let normal = self.binary_const(Op::Add, aligned, (127 - format.bias()) << 23);
        let denormal = if format == SmallFloat::E8M0 {
            self.constant(Type::I32, 1 << 22)
        } else {
            let unit = 2_f64.powi(1 - format.bias() as i32 - format.fraction_bits() as i32);
            let (count, unit) = (
                self.builder.cast(Op::UToF, Type::F32, magnitude),
                self.float(Type::F32, unit),
            );
            let denormal = self.op(Op::FMul, Type::F32, Flags::empty(), &[count, unit]);
            self.bitcast(denormal, Type::I32)
        };
        let is_denormal = self.icmp_const(IntCond::Ult, magnitude, 1 << format.fraction_bits());
        let mut result = self.select(is_denormal, denormal, normal);
        let nan = (IntCond::Ugt, format.largest(), f32::NAN);
        let infinity =
            format
                .has_infinity()
                .then_some((IntCond::Eq, format.largest() + 1, f32::INFINITY));
        for (cond, bound, special) in std::iter::once(nan).chain(infinity) {
            let is_special = self.icmp_const(cond, magnitude, bound);
            let special = self.constant(Type::I32, special.to_bits().into());
            result = self.select(is_special, special, result);
        }
        let sign = self.binary_const(Op::LShr, bits, format.magnitude_bits().into());
        let sign = self.binary_const(Op::Shl, sign, 31);
        let result = self.binary(Op::Or, result, sign);
        self.bitcast(result, Type::F32)
    }

    fn encode(&mut self, value: Value, narrowing: Narrowing) -> Value {
        let Narrowing {
            format,
            rounding,
            saturates,
        } = narrowing;
        let (word, fraction_bits, bias) = match self.ty(value) {
            Type::F64 => (Type::I64, 52, 1023),
            Type::F32 => (Type::I32, 23, 127),
            Type::BF16 => (Type::I32, 7, 127),
            _ => (Type::I32, 10, 15),
        };
        let sign_bit = 1 << (self.ty(value).bits() - 1);
        let bits = self.bitcast(value, self.ty(value).as_int());
        let bits = self.resize(bits, word, false);
        let magnitude = self.binary_const(Op::And, bits, sign_bit - 1);
        let is_negative = self.icmp_const(IntCond::Uge, bits, sign_bit);

        // Both exponents count from the first binade of normal numbers, which denormals share.
        let exponent = self.binary_const(Op::LShr, magnitude, fraction_bits);
        let exponent = self.binary_const(Op::USubSat, exponent, 1);
        let base = self.binary_const(Op::Shl, exponent, fraction_bits);
        let significand = self.binary(Op::Sub, magnitude, base);
        let rebias = self.constant(word, bias - format.bias());
        let new_exponent = self.binary(Op::USubSat, exponent, rebias);
        let underflow = self.binary(Op::USubSat, rebias, exponent);
        let dropped = self.binary_const(
            Op::Add,
            underflow,
            fraction_bits - u64::from(format.fraction_bits()),
        );
        let dropped = self.binary_const(Op::UMin, dropped, fraction_bits + 2);

        // A carry out of the fraction raises the exponent.
        let rounded = self.shift_rounding(significand, dropped, rounding, is_negative);
        let new_base = self.binary_const(Op::Shl, new_exponent, format.fraction_bits().into());
        let code = self.binary(Op::Add, new_base, rounded);
        let (infinity, all_ones) = (
            sign_bit - (1 << fraction_bits),
            (1 << format.magnitude_bits()) - 1,
        );
        let most = all_ones.min(format.largest() + u64::from(!saturates));
        let mut code = self.binary_const(Op::UMin, code, most);
        let (zero, sign) = (self.constant(word, 0), self.constant(word, all_ones + 1));
        if format.bits() == format.magnitude_bits() {
            code = self.select(is_negative, zero, code);
        }
        for (cond, special) in [(IntCond::Eq, most), (IntCond::Ugt, all_ones)] {
            let (is_special, special) = (
                self.icmp_const(cond, magnitude, infinity),
                self.constant(word, special),
            );
            code = self.select(is_special, special, code);
        }
        let sign = self.select(is_negative, sign, zero);
        self.binary(Op::Or, code, sign)
    }

    /// Drops the low bits of a magnitude.
    fn shift_rounding(
        &mut self,
        magnitude: Value,
        dropped: Value,
        rounding: Rounding,
        is_negative: Value,
    ) -> Value {
        let [zero, one] = [0, 1].map(|bits| self.constant(self.ty(magnitude), bits));
        let unit = self.binary(Op::Shl, one, dropped);
        let (half, nearly_unit) = (
            self.binary(Op::LShr, unit, one),
            self.binary(Op::Sub, unit, one),
        );
        let increment = match rounding {
            Rounding::TowardZero => zero,
            Rounding::Upward => self.select(is_negative, zero, nearly_unit),
            Rounding::Downward => self.select(is_negative, nearly_unit, zero),
            Rounding::NearestAway => half,
            Rounding::NearestEven => {
                let kept = self.binary(Op::LShr, magnitude, dropped);
                let (odd, nearly_half) = (
                    self.binary(Op::And, kept, one),
                    self.binary(Op::Sub, half, one),
                );
                self.binary(Op::Add, nearly_half, odd)
            }
        };
        let sum = self.binary(Op::Add, magnitude, increment);
        self.binary(Op::LShr, sum, dropped)
    }
}
