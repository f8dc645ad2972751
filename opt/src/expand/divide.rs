//! Exact integer division at 32 and 64 bits.
//!
//! Constants follow Granlund and Montgomery, "Division by Invariant Integers using Multiplication".
//! Variables follow Rodeheffer, "Software Integer Division": a float estimate of the inverse that
//! is never too high, Newton steps in integers, and two corrections. A quotient and its remainder
//! share their work.

use rgcn_ir::{Flags, Inst, IntCond, Op, Type, Value};

use crate::fold::Folder;

/// Numerators below this are divided in `f32`. A half added to the numerator keeps the quotient
/// `0.5 / b` from any integer, and the relative error of the reciprocal and the product, below
/// 2^-21, cannot bridge that.
const FLOAT_DIVISION_LIMIT: u64 = 1 << 20;
/// Keeps an estimate of the inverse below the truth, after every rounding and the reciprocal's
/// error.
const ESTIMATE_MARGIN: f64 = 1.0 - 1.0 / (1 << 20) as f64;

/// The least shift from `first` on, and its multiplier, with
/// `x * multiplier >> shift == x / divisor` for all `x` up to `max`. Shifts below 128 always have
/// one if the divisor is at most 2^63.
fn multiplier(divisor: u64, max: u64, first: u32) -> (u128, u32) {
    let divisor = u128::from(divisor);
    let mut shift = first;
    loop {
        let multiplier = (1u128 << shift).div_ceil(divisor);
        if (multiplier * divisor - (1 << shift)) * u128::from(max) < 1 << shift {
            return (multiplier, shift);
        }
        shift += 1;
    }
}

/// The inverse of an odd number modulo 2^64, by Newton's method.
fn modular_inverse(odd: u64) -> u64 {
    (0..5).fold(odd, |inverse, _| {
        inverse.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(inverse)))
    })
}

impl Folder<'_> {
    pub(super) fn expand_division(&mut self, inst: Inst) -> Value {
        let [a, b, _] = inst.args;
        let is_signed = matches!(inst.op, Op::SDiv | Op::SRem);
        let is_remainder = matches!(inst.op, Op::URem | Op::SRem);
        if let Some(divisor) = self.bits(b) {
            let quotient = match is_signed {
                _ if divisor == 0 => b,
                _ if inst.flags.contains(Flags::EXACT) && !is_remainder => {
                    self.divide_exactly(a, divisor, is_signed)
                }
                true => self.divide_signed_by_constant(a, inst.ty.sign_extend(divisor)),
                false => self.divide_unsigned_by_constant(a, divisor),
            };
            let result = if is_remainder && !is_signed && inst.ty == Type::I64 && divisor >> 32 == 0
            {
                let [a, b, quotient] =
                    [a, b, quotient].map(|it| self.cast(Op::Trunc, Type::I32, it));
                let narrow = self.remainder(a, b, quotient);
                self.cast(Op::ZExt, Type::I64, narrow)
            } else if is_remainder {
                self.remainder(a, b, quotient)
            } else {
                quotient
            };
            if !is_signed && divisor != 0 && !inst.flags.contains(Flags::EXACT) {
                let max = if is_remainder {
                    divisor - 1
                } else {
                    self.max(a) / divisor
                };
                self.known_mut(result).assume_at_most(max);
            }
            return result;
        }
        let results = match inst.ty {
            Type::I64 if !is_signed || self.magnitude(a).max(self.magnitude(b)) > 1 << 31 => {
                self.divide_wide(a, b, is_signed)
            }
            _ if !is_signed => self.divide_words(a, b),
            Type::I32 if self.magnitude(a) < FLOAT_DIVISION_LIMIT => {
                self.divide_in_floats(a, b, true)
            }
            _ => self.divide_magnitudes(a, b, |folder, a, b| {
                [Op::UDiv, Op::URem].map(|op| folder.binary(op, a, b))
            }),
        };
        results[usize::from(is_remainder)]
    }

    /// A signed quotient and remainder, from a way to get the unsigned ones.
    fn divide_magnitudes(
        &mut self,
        a: Value,
        b: Value,
        divide: impl FnOnce(&mut Self, Value, Value) -> [Value; 2],
    ) -> [Value; 2] {
        let signs = [self.sign_mask(a), self.sign_mask(b)];
        let [a, b] = [a, b].map(|operand| self.absolute(operand));
        let [quotient, remainder] = divide(self, a, b);
        let sign = self.binary(Op::Xor, signs[0], signs[1]);
        [
            self.apply_sign(quotient, sign),
            self.apply_sign(remainder, signs[0]),
        ]
    }

    /// In a form whose bound shows, so that narrow operands get a narrow division.
    fn absolute(&mut self, a: Value) -> Value {
        if self.ty(a) == Type::I64 && self.magnitude(a) <= 1 << 31 {
            let low = self.cast(Op::Trunc, Type::I32, a);
            let absolute = self.unary(Op::Abs, low);
            return self.cast(Op::ZExt, Type::I64, absolute);
        }
        self.unary(Op::Abs, a)
    }

    fn remainder(&mut self, a: Value, b: Value, quotient: Value) -> Value {
        let product = self.binary(Op::Mul, quotient, b);
        self.binary(Op::Sub, a, product)
    }

    fn divide_exactly(&mut self, a: Value, divisor: u64, is_signed: bool) -> Value {
        let zeros = divisor.trailing_zeros();
        let (shift, odd) = match is_signed {
            true => (Op::AShr, (self.ty(a).sign_extend(divisor) >> zeros) as u64),
            false => (Op::LShr, divisor >> zeros),
        };
        let shifted = self.binary_const(shift, a, zeros.into());
        self.binary_const(Op::Mul, shifted, modular_inverse(odd))
    }

    fn divide_unsigned_by_constant(&mut self, a: Value, divisor: u64) -> Value {
        let (ty, max) = (self.ty(a), self.max(a));
        let (width, all) = (ty.bits(), u128::from(ty.lane_mask()));
        if divisor.is_power_of_two() {
            return self.binary_const(Op::LShr, a, divisor.trailing_zeros().into());
        }
        if divisor > max / 2 {
            let reaches = self.icmp_const(IntCond::Uge, a, divisor);
            return self.cast(Op::ZExt, ty, reaches);
        }
        if max <= u16::MAX.into() {
            let (factor, shift) = multiplier(divisor, max, 0);
            if factor * u128::from(max) <= all && shift < width {
                let product = self.binary_const(Op::Mul, a, factor as u64);
                return self.binary_const(Op::LShr, product, shift.into());
            }
        }
        let (factor, shift) = multiplier(divisor, max, width);
        if factor > all && divisor.is_multiple_of(2) {
            let zeros = divisor.trailing_zeros();
            let shifted = self.binary_const(Op::LShr, a, zeros.into());
            return self.divide_unsigned_by_constant(shifted, divisor >> zeros);
        }
        let high = self.binary_const(Op::UMulHi, a, factor as u64);
        if factor <= all {
            return self.binary_const(Op::LShr, high, (shift - width).into());
        }
        // The multiplier has one bit too many, so `a` is added once more, halved to keep the sum in
        // range.
        let difference = self.binary(Op::Sub, a, high);
        let half = self.binary_const(Op::LShr, difference, 1);
        let sum = self.binary(Op::Add, half, high);
        self.binary_const(Op::LShr, sum, (shift - width - 1).into())
    }

    fn divide_signed_by_constant(&mut self, a: Value, divisor: i64) -> Value {
        let ty = self.ty(a);
        let (width, magnitude) = (ty.bits(), divisor.unsigned_abs());
        let quotient = if magnitude == 1 {
            a
        } else if ty == Type::I64 && self.magnitude(a) <= 1 << 31 && magnitude < 1 << 31 {
            let low = self.cast(Op::Trunc, Type::I32, a);
            let narrow = self.divide_signed_by_constant(low, magnitude as i64);
            self.cast(Op::SExt, ty, narrow)
        } else if magnitude.is_power_of_two() {
            let sign = self.sign_mask(a);
            let bias =
                self.binary_const(Op::LShr, sign, (width - magnitude.trailing_zeros()).into());
            let biased = self.binary(Op::Add, a, bias);
            self.binary_const(Op::AShr, biased, magnitude.trailing_zeros().into())
        } else {
            let (factor, shift) = multiplier(magnitude, self.magnitude(a), width);
            let mut high = self.binary_const(Op::SMulHi, a, factor as u64);
            if ty.sign_extend(factor as u64) < 0 {
                high = self.binary(Op::Add, high, a);
            }
            let floor = self.binary_const(Op::AShr, high, (shift - width).into());
            let is_negative = self.binary_const(Op::LShr, a, (width - 1).into());
            self.binary(Op::Add, floor, is_negative)
        };
        if divisor < 0 {
            self.subtract_from(0, quotient)
        } else {
            quotient
        }
    }

    /// The quotient and the remainder, here and below.
    fn divide_words(&mut self, a: Value, b: Value) -> [Value; 2] {
        let is_small = self.max(a) < FLOAT_DIVISION_LIMIT;
        if is_small {
            self.divide_in_floats(a, b, false)
        } else {
            self.divide_by_inverse(a, b)
        }
    }

    fn divide_wide(&mut self, a: Value, b: Value, is_signed: bool) -> [Value; 2] {
        if let Some((_, results)) = self
            .last_wide_division
            .filter(|last| last.0 == (a, b, is_signed))
            && self.is_available(results[0])
        {
            return results;
        }
        let ([a_low, a_high], [b_low, b_high]) = (self.halves(a), self.halves(b));
        let high = self.binary(Op::Or, a_high, b_high);
        let is_wide = self.icmp_const(IntCond::Ne, high, 0);
        if !is_signed && self.bits(a_high) == Some(0) {
            let [quotient, remainder] = self.divide_words(a_low, b_low);
            let narrow = [
                self.select(is_wide, a_high, quotient),
                self.select(is_wide, a_low, remainder),
            ];
            return narrow.map(|narrow| self.cast(Op::ZExt, Type::I64, narrow));
        }
        // Most 64-bit operands are small and positive, and then a fifth of the work will do.
        let results = self.either(is_wide, |folder, is_wide| {
            if !is_wide {
                return folder
                    .divide_words(a_low, b_low)
                    .map(|narrow| folder.cast(Op::ZExt, Type::I64, narrow));
            }
            // Hoisted out of a loop, this rare work would always be done.
            let would_move =
                folder.loop_depth > folder.known(b).loop_depth && !folder.known(a).is_uniform;
            let b = if would_move {
                folder.unary(Op::Opaque, b)
            } else {
                b
            };
            if is_signed {
                folder.divide_magnitudes(a, b, Self::divide_by_inverse)
            } else {
                folder.divide_by_inverse(a, b)
            }
        });
        self.last_wide_division = Some(((a, b, is_signed), results));
        results
    }

    fn divide_in_floats(&mut self, a: Value, b: Value, is_signed: bool) -> [Value; 2] {
        let (to_float, to_int) = if is_signed {
            (Op::SToF, Op::FToS)
        } else {
            (Op::UToF, Op::FToU)
        };
        let [numerator, denominator] =
            [a, b].map(|operand| self.cast(to_float, Type::F32, operand));
        let half = self.float(Type::F32, 0.5);
        let half = if is_signed {
            self.binary(Op::CopySign, half, numerator)
        } else {
            half
        };
        let centred = self.binary(Op::FAdd, numerator, half);
        let reciprocal = self.unary(Op::Rcp, denominator);
        let product = self.binary(Op::FMul, centred, reciprocal);
        let quotient = self.cast(to_int, Type::I32, product);
        [quotient, self.remainder(a, b, quotient)]
    }

    fn divide_by_inverse(&mut self, a: Value, b: Value) -> [Value; 2] {
        let inverse = self.inverse(b);
        let mut quotient = self.binary(Op::UMulHi, a, inverse);
        let mut remainder = self.remainder(a, b, quotient);
        for _ in 0..2 {
            let is_short = self.icmp(IntCond::Uge, remainder, b);
            let (next, less) = (
                self.binary_const(Op::Add, quotient, 1),
                self.binary(Op::Sub, remainder, b),
            );
            quotient = self.select(is_short, next, quotient);
            remainder = self.select(is_short, less, remainder);
        }
        [quotient, remainder]
    }

    /// `2^width / b`, less than 2 too low and never too high.
    fn inverse(&mut self, b: Value) -> Value {
        let ty = self.ty(b);
        let approximate = if ty == Type::I32 {
            self.cast(Op::UToF, Type::F32, b)
        } else {
            let [low, high] = self
                .halves(b)
                .map(|half| self.cast(Op::UToF, Type::F32, half));
            let scale = self.float(Type::F32, 2f64.powi(32));
            self.fma(high, scale, low)
        };
        let reciprocal = self.unary(Op::Rcp, approximate);
        let scaled = self.binary_float(
            Op::FMul,
            reciprocal,
            2f64.powi(ty.bits() as i32) * ESTIMATE_MARGIN,
        );
        let mut inverse = self.cast(Op::FToU, ty, scaled);
        let negated = self.subtract_from(0, b);
        // The estimate has 19 good bits, and each step doubles them.
        for _ in 0..ty.dwords() {
            let error = self.binary(Op::Mul, negated, inverse);
            let correction = self.binary(Op::UMulHi, inverse, error);
            inverse = self.binary(Op::Add, inverse, correction);
        }
        inverse
    }
}
