//! `llvm.convert.from.arbitrary.fp` and its inverse, for the floats of 8, 6 and 4 bits. Both work on
//! the bits, so no mode affects them.

use rgcn_ir::{Flags, IntCond, Op, Type, Value};

use super::{Call, Handler, Lowerer, Parts};
use crate::fault::{Result, bail, shown};
use crate::lower::code::Code;
use crate::syntax::{Ref, TypeId};

pub(super) fn handler(name: &[u8]) -> Option<Handler> {
    Some(match name {
        b"convert.from.arbitrary.fp" => |l, c| l.widen_small_float(c),
        b"convert.to.arbitrary.fp" => |l, c| l.narrow_to_small_float(c),
        _ => return None,
    })
}

#[derive(Clone, Copy)]
struct Format {
    /// With the sign, if the exponent and the fraction leave room for one.
    bits: u32,
    exponent_bits: u32,
    fraction_bits: u32,
    /// The code of the largest finite number.
    largest: u64,
    /// Whether the next code is infinity. All others above it are NaNs.
    has_infinity: bool,
}

impl Format {
    fn named(name: &[u8]) -> Option<Format> {
        let (bits, exponent_bits, fraction_bits, largest) = match name {
            b"Float8E5M2" => (8, 5, 2, 0x7b),
            b"Float8E4M3FN" => (8, 4, 3, 0x7e),
            b"Float8E5M3FNU" => (8, 5, 3, 0xfe),
            b"Float6E3M2FN" => (6, 3, 2, 0x1f),
            b"Float6E2M3FN" => (6, 2, 3, 0x1f),
            b"Float4E2M1FN" => (4, 2, 1, 0x7),
            _ => return None,
        };
        let has_infinity = name == b"Float8E5M2";
        Some(Format {
            bits,
            exponent_bits,
            fraction_bits,
            largest,
            has_infinity,
        })
    }

    fn magnitude_bits(self) -> u32 {
        self.exponent_bits + self.fraction_bits
    }

    fn bias(self) -> u64 {
        (1 << (self.exponent_bits - 1)) - 1
    }
}

#[derive(Clone, Copy)]
enum Rounding {
    NearestEven,
    NearestAway,
    TowardZero,
    Upward,
    Downward,
}

impl Lowerer<'_> {
    /// The format that `name` gives, if it suits the two types.
    fn small_format(
        &self,
        call: &Call<'_>,
        name: Ref,
        int: TypeId,
        float: TypeId,
    ) -> Result<Format> {
        let name = self.text_argument(call, name)?;
        let Some(format) = Format::named(name) else {
            bail!(
                self.at,
                "`@{}` is not supported with the format `{}`",
                shown(call.name),
                shown(name)
            );
        };
        let fits = self.is_int(int) && self.lane_bits(int) == format.bits;
        self.require(
            call,
            fits && self.is_float(float) && self.same_lanes(int, float),
        )?;
        Ok(format)
    }

    fn widen_small_float(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [codes, name] = self.args(call)?;
        let format = self.small_format(call, name, self.type_of(codes), call.inst.ty)?;
        let (codes, to) = (self.operand(codes)?, self.part_type(call.inst.ty)?);
        Ok(self.each_lane(&[codes], |code, bits| {
            let single = code.decode(bits[0], format);
            code.convert_float(single, to)
        }))
    }

    fn narrow_to_small_float(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [values, name, rounding, saturates] = self.args(call)?;
        let format = self.small_format(call, name, call.inst.ty, self.type_of(values))?;
        let rounding = match self.text_argument(call, rounding)? {
            b"round.tonearest" => Rounding::NearestEven,
            b"round.tonearestaway" => Rounding::NearestAway,
            b"round.towardzero" => Rounding::TowardZero,
            b"round.upward" => Rounding::Upward,
            b"round.downward" => Rounding::Downward,
            other => bail!(
                self.at,
                "`@{}` has no rounding mode `{}`",
                shown(call.name),
                shown(other)
            ),
        };
        let saturates = self.immediate(call, saturates)? != 0;
        let (values, to) = (self.operand(values)?, self.part_type(call.inst.ty)?);
        Ok(self.each_lane(&[values], |code, value| {
            let bits = code.encode(value[0], format, rounding, saturates);
            code.resize(bits, to, false)
        }))
    }
}

impl Code<'_> {
    /// The `f32` that a code stands for.
    fn decode(&mut self, bits: Value, format: Format) -> Value {
        let bits = self.resize(bits, Type::I32, false);
        let magnitude = self.binary_const(Op::And, bits, (1 << format.magnitude_bits()) - 1);
        let aligned = self.binary_const(Op::Shl, magnitude, (23 - format.fraction_bits).into());
        let normal = self.binary_const(Op::Add, aligned, (127 - format.bias()) << 23);
        let unit = 2_f64.powi(1 - format.bias() as i32 - format.fraction_bits as i32);
        let (count, unit) = (
            self.builder.cast(Op::UToF, Type::F32, magnitude),
            self.float(Type::F32, unit),
        );
        let denormal = self.op(Op::FMul, Type::F32, Flags::empty(), &[count, unit]);
        let denormal = self.bitcast(denormal, Type::I32);
        let is_denormal = self.icmp_const(IntCond::Ult, magnitude, 1 << format.fraction_bits);
        let mut result = self.select(is_denormal, denormal, normal);
        let nan = (IntCond::Ugt, format.largest, f32::NAN);
        let infinity =
            format
                .has_infinity
                .then_some((IntCond::Eq, format.largest + 1, f32::INFINITY));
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

    fn encode(
        &mut self,
        value: Value,
        format: Format,
        rounding: Rounding,
        saturates: bool,
    ) -> Value {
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
            fraction_bits - u64::from(format.fraction_bits),
        );
        let dropped = self.binary_const(Op::UMin, dropped, fraction_bits + 2);

        // A carry out of the fraction raises the exponent.
        let rounded = self.shift_rounding(significand, dropped, rounding, is_negative);
        let new_base = self.binary_const(Op::Shl, new_exponent, format.fraction_bits.into());
        let code = self.binary(Op::Add, new_base, rounded);
        let most = format.largest + u64::from(format.has_infinity && !saturates);
        let mut code = self.binary_const(Op::UMin, code, most);
        let (infinity, all_ones) = (
            sign_bit - (1 << fraction_bits),
            (1 << format.magnitude_bits()) - 1,
        );
        let (zero, sign) = (self.constant(word, 0), self.constant(word, all_ones + 1));
        if format.bits == format.magnitude_bits() {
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
