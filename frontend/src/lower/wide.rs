//! Sums, products, shifts and quotients of integers wider than 64 bits, and conversions between
//! floats and integers of any width.

use rgcn_ir::{Flags, FloatCond, IntCond, Op, Type, Value};
use smallvec::smallvec;

use super::code::Code;
use super::integer::{Int, Limbs, limb_type};

impl Code<'_> {
    /// `op` is `Add` or `Sub`.
    pub fn wide_add(&mut self, op: Op, a: &[Value], b: &[Value]) -> Limbs {
        let mut carry = self.constant(Type::I1, 0);
        let mut limbs = Limbs::new();
        for (index, (&x, &y)) in a.iter().zip(b).enumerate() {
            let carry_in = self.resize(carry, Type::I64, false);
            let partial = self.binary(op, x, y);
            let limb = self.binary(op, partial, carry_in);
            limbs.push(limb);
            if index + 1 < a.len() {
                let (first, second) = (
                    self.carried(op, x, partial),
                    self.carried(op, partial, limb),
                );
                carry = self.binary(Op::Or, first, second);
            }
        }
        limbs
    }

    /// Whether an addition to, or a subtraction from, `before` wrapped around.
    fn carried(&mut self, op: Op, before: Value, after: Value) -> Value {
        if before == after {
            return self.constant(Type::I1, 0);
        }
        self.icmp(
            if op == Op::Add {
                IntCond::Ult
            } else {
                IntCond::Ugt
            },
            after,
            before,
        )
    }

    pub fn wide_multiply(&mut self, a: &[Value], b: &[Value]) -> Limbs {
        let mut product: Limbs = smallvec![self.constant(Type::I64, 0); a.len()];
        for (row, &x) in a.iter().enumerate() {
            if self.builder.function.value_count() > self.most_values {
                break;
            }
            for (op, first) in [(Op::Mul, row), (Op::UMulHi, row + 1)] {
                let terms: Limbs = b[..a.len() - first]
                    .iter()
                    .map(|&y| self.binary(op, x, y))
                    .collect();
                let sum = self.wide_add(Op::Add, &terms, &product[first..]);
                product[first..].copy_from_slice(&sum);
            }
        }
        product
    }

    /// Moves whole limbs by each bit of the amount in turn, and then bits within limbs.
    pub fn wide_shift(&mut self, op: Op, int: &Int, amount: Value) -> Limbs {
        let mut limbs = if op == Op::AShr {
            self.signed_limbs(int)
        } else {
            int.limbs.clone()
        };
        let count = limbs.len();
        let fill = match op {
            Op::AShr => self.binary_const(op, limbs[count - 1], 63),
            _ => self.constant(Type::I64, 0),
        };
        // From here on, bits move toward index 0.
        let (toward, back) = if op == Op::Shl {
            (Op::Shl, Op::LShr)
        } else {
            (Op::LShr, Op::Shl)
        };
        if op == Op::Shl {
            limbs.reverse();
        }
        for step in (0..count.next_power_of_two().ilog2()).map(|power| 1_usize << power) {
            let bit = self.binary_const(Op::And, amount, 64 * step as u64);
            let moves = self.icmp_const(IntCond::Ne, bit, 0);
            for index in 0..count {
                limbs[index] = self.select(
                    moves,
                    *limbs.get(index + step).unwrap_or(&fill),
                    limbs[index],
                );
            }
        }
        let within = self.binary_const(Op::And, amount, 63);
        let rest = self.binary_const(Op::Xor, within, 63);
        for index in 0..count {
            let next = *limbs.get(index + 1).unwrap_or(&fill);
            let entering = match self.known(within) {
                Some(0) => break,
                Some(within) => self.binary_const(back, next, 64 - within),
                None => {
                    let next = self.binary_const(back, next, 1);
                    self.binary(back, next, rest)
                }
            };
            let staying = self.binary(toward, limbs[index], within);
            limbs[index] = self.binary(Op::Or, staying, entering);
        }
        if op == Op::Shl {
            limbs.reverse();
        }
        limbs
    }

    /// `op` is one of the four divisions and remainders.
    pub fn wide_divide(&mut self, op: Op, a: &Int, b: &Int) -> Int {
        if matches!(op, Op::UDiv | Op::URem) {
            let (quotient, remainder) = self.long_division(a, b);
            return if op == Op::UDiv { quotient } else { remainder };
        }
        let (a_negative, b_negative) = (self.is_negative(a), self.is_negative(b));
        let (a, b) = (self.negate_if(a_negative, a), self.negate_if(b_negative, b));
        let (quotient, remainder) = self.long_division(&a, &b);
        if op == Op::SRem {
            return self.negate_if(a_negative, &remainder);
        }
        let negative = self.binary(Op::Xor, a_negative, b_negative);
        self.negate_if(negative, &quotient)
    }

    /// A loop that shifts the dividend into the remainder, and the quotient in after it, a bit at a
    /// time.
    fn long_division(&mut self, dividend: &Int, divisor: &Int) -> (Int, Int) {
        let bits = dividend.bits;
        if dividend.limbs[1..]
            .iter()
            .chain(&divisor.limbs[1..])
            .all(|&limb| self.known(limb) == Some(0))
        {
            let [quotient, remainder] = [Op::UDiv, Op::URem].map(|op| {
                let result = self.binary(op, dividend.low(), divisor.low());
                let result = self.int(result);
                self.int_resize(&result, bits, false)
            });
            return (quotient, remainder);
        }
        let is_short = divisor.limbs[1..]
            .iter()
            .all(|&limb| self.known(limb) == Some(0));
        if let Some(constant @ 1..) = self.known(divisor.low()).filter(|_| is_short) {
            return self.short_division(dividend, constant);
        }
        let (zero, rounds) = (
            self.int_constant(bits, 0),
            self.constant(Type::I32, bits.into()),
        );
        let function = &mut *self.builder.function;
        let (body, exit) = (function.add_block(), function.add_block());
        let mut param = || Int {
            bits,
            limbs: zero
                .limbs
                .iter()
                .map(|_| function.add_param(body, Type::I64))
                .collect(),
        };
        let (quotient, remainder) = (param(), param());
        let left = function.add_param(body, Type::I32);
        self.builder.jump(
            body,
            &[&dividend.limbs[..], &zero.limbs, &[rounds]].concat(),
        );

        self.builder.block = body;
        let (next_bit, overflows) = (
            self.field(&quotient, bits - 1, 1),
            self.is_negative(&remainder),
        );
        let mut remainder = self.int_binary_const(Op::Shl, &remainder, 1);
        self.deposit(&mut remainder, 0, &next_bit);
        let reaches = self.int_compare(IntCond::Uge, &remainder, divisor);
        let fits = self.binary(Op::Or, overflows, reaches);
        let reduced = self.int_binary(Op::Sub, &remainder, divisor);
        let remainder = self.int_select(fits, &reduced, &remainder);
        let (mut quotient, digit) = (self.int_binary_const(Op::Shl, &quotient, 1), self.int(fits));
        self.deposit(&mut quotient, 0, &digit);
        let left = self.binary_const(Op::Sub, left, 1);
        let again = self.icmp_const(IntCond::Ne, left, 0);
        self.builder.branch(
            again,
            (
                body,
                &[&quotient.limbs[..], &remainder.limbs, &[left]].concat(),
            ),
            (exit, &[]),
        );
        self.builder.block = exit;
        (quotient, remainder)
    }

    /// Divides limb by limb with the divisor's reciprocal (Möller and Granlund, "Improved division
    /// by invariant integers", 2011).
    fn short_division(&mut self, dividend: &Int, divisor: u64) -> (Int, Int) {
        let shift = u64::from(divisor.leading_zeros());
        let reciprocal = (u128::MAX / u128::from(divisor << shift)) as u64;
        let divisor = self.constant(Type::I64, divisor << shift);
        let mut quotient = dividend.clone();
        let mut rest = self.constant(Type::I64, 0);
        for limb in quotient.limbs.iter_mut().rev() {
            // Both are scaled like the divisor, which leaves the low bits of `rest` free.
            let halved = self.binary_const(Op::LShr, *limb, 1);
            let entering = self.binary_const(Op::LShr, halved, 63 - shift);
            let (high, low) = (
                self.binary(Op::Or, rest, entering),
                self.binary_const(Op::Shl, *limb, shift),
            );
            let product = [Op::Mul, Op::UMulHi].map(|op| self.binary_const(op, high, reciprocal));
            let estimate = self.wide_add(Op::Add, &product, &[low, high]);
            *limb = self.binary_const(Op::Add, estimate[1], 1);
            let taken = self.binary(Op::Mul, *limb, divisor);
            rest = self.binary(Op::Sub, low, taken);
            for (cond, bound, [on_rest, on_digit]) in [
                (IntCond::Ugt, estimate[0], [Op::Add, Op::Sub]),
                (IntCond::Uge, divisor, [Op::Sub, Op::Add]),
            ] {
                let is_off = self.icmp(cond, rest, bound);
                let (corrected, step) = (
                    self.binary(on_rest, rest, divisor),
                    self.resize(is_off, Type::I64, false),
                );
                rest = self.select(is_off, corrected, rest);
                *limb = self.binary(on_digit, *limb, step);
            }
        }
        let rest = self.binary_const(Op::LShr, rest, shift);
        let rest = self.int(rest);
        (quotient, self.int_resize(&rest, dividend.bits, false))
    }

    pub fn int_to_float(&mut self, int: &Int, signed: bool, to: Type) -> Value {
        if int.bits <= 64 {
            let (op, value) = if signed {
                (Op::SToF, self.signed_limbs(int)[0])
            } else {
                (Op::UToF, int.low())
            };
            return self.builder.cast(op, to, value);
        }
        let negative = if signed {
            self.is_negative(int)
        } else {
            self.constant(Type::I1, 0)
        };
        let magnitude = self.negate_if(negative, int);
        // The top 64 bits of the normalised value round as the whole does, once any lower bit
        // sticks to them.
        let zeros = self.int_unary(Op::Ctlz, &magnitude);
        let normalised = self.int_binary(Op::Shl, &magnitude, &zeros);
        let below = int.bits - 64;
        let (top, rest) = (
            self.field(&normalised, below, 64),
            self.field(&normalised, 0, below),
        );
        let zero = self.int_constant(below, 0);
        let inexact = self.int_compare(IntCond::Ne, &rest, &zero);
        let sticky = self.resize(inexact, Type::I64, false);
        let top = self.binary(Op::Or, top.low(), sticky);
        // Whatever `f16` can hold is exact in `f32`, so that rounding twice does no harm.
        let rounded =
            self.builder
                .cast(Op::UToF, if to == Type::F16 { Type::F32 } else { to }, top);
        let rounded = self.convert_float(rounded, if to == Type::F64 { to } else { Type::F32 });
        let (below, zeros) = (
            self.constant(Type::I32, below.into()),
            self.resize(zeros.low(), Type::I32, false),
        );
        let exponent = self.binary(Op::Sub, below, zeros);
        let scaled = self.same(Op::Ldexp, &[rounded, exponent]);
        let magnitude = self.convert_float(scaled, to);
        let negated = self.same(Op::FNeg, &[magnitude]);
        self.select(negative, negated, magnitude)
    }

    pub fn float_to_int(&mut self, value: Value, signed: bool, bits: u32) -> Int {
        if bits <= 64 {
            let limb = self.builder.cast(
                if signed { Op::FToS } else { Op::FToU },
                limb_type(bits),
                value,
            );
            return self.masked(bits, smallvec![limb]);
        }
        let double = self.convert_float(value, Type::F64);
        let word = self.bitcast(double, Type::I64);
        let word = self.int(word);
        let (fraction, exponent) = (
            self.field(&word, 0, 52).low(),
            self.field(&word, 52, 11).low(),
        );
        let significand = self.binary_const(Op::Or, fraction, 1 << 52);
        // The value is the significand times two to the power of `left - right`.
        let unit = self.constant(Type::I32, 1075);
        let (left, right) = (
            self.same(Op::USubSat, &[exponent, unit]),
            self.same(Op::USubSat, &[unit, exponent]),
        );
        let right = self.binary_const(Op::UMin, right, 63);
        let (left, right) = (
            self.resize(left, Type::I64, false),
            self.resize(right, Type::I64, false),
        );
        let whole = self.binary(Op::LShr, significand, right);
        let whole = self.int(whole);
        let whole = self.int_resize(&whole, bits, false);
        let limbs = self.wide_shift(Op::Shl, &whole, left);
        let magnitude = self.masked(bits, limbs);
        let negative = if signed {
            self.is_negative(&word)
        } else {
            self.constant(Type::I1, 0)
        };
        self.negate_if(negative, &magnitude)
    }

    /// Clamps to the range of the integer, and takes a NaN to zero.
    pub fn float_to_int_saturating(&mut self, value: Value, signed: bool, bits: u32) -> Int {
        let ty = if self.ty(value) == Type::F64 {
            Type::F64
        } else {
            Type::F32
        };
        let value = self.convert_float(value, ty);
        let bound = f64::from_bits(u64::from((1023 + bits - u32::from(signed)).min(2047)) << 52);
        let (low, high) = (
            self.float(ty, if signed { -bound } else { 0.0 }),
            self.float(ty, bound),
        );
        let (below, above) = (
            self.builder.fcmp(FloatCond::Ole, value, low),
            self.builder.fcmp(FloatCond::Oge, value, high),
        );
        let zero = self.int_constant(bits, 0);
        let limit = if signed {
            self.signed_limit(bits, below)
        } else {
            let largest = self.int_constant(bits, -1);
            self.int_select(below, &zero, &largest)
        };
        let (outside, converted) = (
            self.op(Op::Or, Type::I1, Flags::empty(), &[below, above]),
            self.float_to_int(value, signed, bits),
        );
        let clamped = self.int_select(outside, &limit, &converted);
        let is_nan = self.builder.fcmp(FloatCond::Uno, value, value);
        self.int_select(is_nan, &zero, &clamped)
    }
}
