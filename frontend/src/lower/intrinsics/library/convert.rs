//! `convert_TYPE[_sat][_rte|_rtz|_rtp|_rtn]`, and ROCm's `cvtrtz_f16` and its kin.

use rgcn_ir::{FloatCond, IntCond, Op, Type, Value};

use super::{Code, Function, Lowerer, Parts, Use};
use crate::fault::Result;
use crate::lower::integer::Int;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::lower) enum Rounding {
    Nearest,
    TowardZero,
    Up,
    Down,
}

impl Rounding {
    /// The mode that a name states.
    pub fn of(name: &[u8]) -> Option<Self> {
        Some(
            match name
                .strip_prefix(b"cvt")
                .map_or(name.last_chunk(), <[u8]>::first_chunk)?
            {
                b"rte" => Self::Nearest,
                b"rtz" => Self::TowardZero,
                b"rtp" => Self::Up,
                b"rtn" => Self::Down,
                _ => return None,
            },
        )
    }
}

pub(super) fn function(name: &[u8]) -> Option<Function> {
    if name.starts_with(b"cvtrt") && matches!(name.get(6..), Some(b"_f16" | b"_f32" | b"_f64")) {
        return Some(|l, u| l.convert(u));
    }
    let types = ["char", "short", "int", "long", "half", "float", "double"];
    let to = name.strip_prefix(b"convert_")?;
    let to = to.strip_prefix(b"u").unwrap_or(to);
    types
        .iter()
        .any(|ty| to.starts_with(ty.as_bytes()))
        .then_some(|l, u| l.convert(u))
}

impl Lowerer<'_> {
    /// The name gives only the result's signedness. Its width and lanes come from the call.
    fn convert(&mut self, used: &Use<'_>) -> Result<Parts> {
        let (to, (_, operands)) = (
            self.number_type(used.call, used.call.inst.ty)?,
            self.overload(used.call, b"-x")?,
        );
        self.require(
            used.call,
            to != Type::I1 && self.part_count(used.call.inst.ty)? == operands[0].len,
        )?;
        let (to_signed, rounding) = (
            !used.name.starts_with(b"convert_u"),
            Rounding::of(used.name),
        );
        let saturates = used.name.windows(4).any(|part| part == b"_sat");
        Ok(self.each_lane(&operands, |code, values| {
            match (code.ty(values[0]).is_float(), to.is_float()) {
                (true, true) => {
                    code.round_float(values[0], to, rounding.unwrap_or(Rounding::Nearest))
                }
                (false, true) => code.round_int(
                    values[0],
                    used.signed,
                    to,
                    rounding.unwrap_or(Rounding::Nearest),
                ),
                (true, false) => {
                    let whole = match rounding {
                        Some(Rounding::Nearest) => code.same(Op::RoundEven, values),
                        Some(Rounding::Up) => code.same(Op::Ceil, values),
                        Some(Rounding::Down) => code.same(Op::Floor, values),
                        Some(Rounding::TowardZero) | None => values[0],
                    };
                    let convert = if saturates {
                        Code::float_to_int_saturating
                    } else {
                        Code::float_to_int
                    };
                    convert(code, whole, to_signed, to.bits()).low()
                }
                (false, false) if saturates => {
                    let int = code.int(values[0]);
                    code.int_saturate(&int, used.signed, to.bits(), to_signed)
                        .low()
                }
                (false, false) => code.resize(values[0], to, used.signed),
            }
        }))
    }
}

impl Code<'_> {
    /// The nearest integer of `bits` bits.
    pub(super) fn int_saturate(
        &mut self,
        int: &Int,
        signed: bool,
        bits: u32,
        to_signed: bool,
    ) -> Int {
        let mut int = int.clone();
        if signed && !to_signed {
            int = self.int_binary_const(Op::SMax, &int, 0);
        } else if signed && bits < int.bits {
            int = self.int_binary_const(Op::SMax, &int, -1 << (bits - 1));
        }
        let magnitude_bits = bits - u32::from(to_signed);
        if magnitude_bits < int.bits - u32::from(signed) {
            let largest = self.int_constant(magnitude_bits, -1);
            let largest = self.int_resize(&largest, int.bits, false);
            int = self.int_binary(if signed { Op::SMin } else { Op::UMin }, &int, &largest);
        }
        self.int_resize(&int, bits, signed)
    }

    pub(in crate::lower) fn round_float(
        &mut self,
        value: Value,
        to: Type,
        rounding: Rounding,
    ) -> Value {
        let (from, nearest) = (self.ty(value), self.convert_float(value, to));
        if rounding == Rounding::Nearest || to.bits() >= from.bits() {
            return nearest;
        }
        let back = self.convert_float(nearest, from);
        let errors =
            [FloatCond::Olt, FloatCond::Ogt].map(|cond| self.builder.fcmp(cond, back, value));
        self.redirect(nearest, errors, rounding)
    }

    fn round_int(&mut self, value: Value, signed: bool, to: Type, rounding: Rounding) -> Value {
        let int = self.int(value);
        let nearest = self.int_to_float(&int, signed, to);
        if rounding == Rounding::Nearest || 2 * int.bits <= to.bits() {
            return nearest;
        }
        // Twice the width holds the rounded value, even where that lies beyond the range of the
        // integer.
        let (exact, back) = (
            self.int_resize(&int, 2 * int.bits, signed),
            self.float_to_int_saturating(nearest, true, 2 * int.bits),
        );
        let errors = [IntCond::Slt, IntCond::Sgt].map(|cond| self.int_compare(cond, &back, &exact));
        self.redirect(nearest, errors, rounding)
    }

    /// Moves a result that was rounded to nearest to its neighbour, if it erred to the wrong side.
    fn redirect(
        &mut self,
        nearest: Value,
        [too_low, too_high]: [Value; 2],
        rounding: Rounding,
    ) -> Value {
        let (ty, negative) = (self.ty(nearest), self.sign_bit(nearest));
        let wrong = match rounding {
            Rounding::Up => too_low,
            Rounding::Down => too_high,
            _ => self.select(negative, too_low, too_high),
        };
        let too_large = self.select(negative, too_low, too_high);
        let (bits, [inward, outward]) = (
            self.bitcast(nearest, ty.as_int()),
            [u64::MAX, 1].map(|step| self.constant(ty.as_int(), step)),
        );
        let step = self.select(too_large, inward, outward);
        let moved = self.binary(Op::Add, bits, step);
        let bits = self.select(wrong, moved, bits);
        self.bitcast(bits, ty)
    }
}
