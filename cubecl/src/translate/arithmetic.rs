//! Arithmetic that is more than one call of the builder.

use rgcn::builder::{FloatCond, IntCond, KernelBuilder, Type, Value};

use super::{Op, Result, Translator};

pub type Formula<const N: usize> = fn(&mut KernelBuilder<'_>, [Value; N]) -> Value;

impl Translator<'_, '_> {
    pub fn apply<const N: usize>(&mut self, op: Op, formula: Formula<N>) -> Result {
        let operands = self.values(op)?;
        let result = formula(&mut self.k, operands);
        self.define(op, result)
    }

    /// A formula for the floats that have arithmetic.
    pub fn apply_real<const N: usize>(&mut self, op: Op, formula: Formula<N>) -> Result {
        let number = self.operand_number(op, 0)?;
        if number.is_complex() || !number.ty.lane().is_float() {
            return Err(format!("it is not supported for {}", number.elem));
        }
        self.apply(op, formula)
    }

    /// One formula for real numbers, and one for complex ones.
    pub fn apply_either<const N: usize>(
        &mut self,
        op: Op,
        real: Formula<N>,
        complex: Formula<N>,
    ) -> Result {
        match self.operand_number(op, 0)?.is_complex() {
            true => self.apply(op, complex),
            false => self.apply_real(op, real),
        }
    }

    pub fn shift_right(&mut self, op: Op) -> Result {
        let is_signed = self.operand_number(op, 0)?.is_signed();
        self.shift(op, |k, value, amount| match is_signed {
            true => k.ashr(value, amount),
            false => k.lshr(value, amount),
        })
    }

    pub fn shift(
        &mut self,
        op: Op,
        shift: impl FnOnce(&mut KernelBuilder<'_>, Value, Value) -> Value,
    ) -> Result {
        let [value, amount] = self.values(op)?;
        let amount = self.k.resize_unsigned(value.ty(), amount);
        let shifted = shift(&mut self.k, value, amount);
        self.define(op, shifted)
    }

    /// Floats of 8 bits have no arithmetic, and are equal if their codes are.
    pub fn float_equal(&mut self, op: Op, is_negated: bool) -> Result {
        let (number, [a, b]) = (self.operand_number(op, 0)?, self.values(op)?);
        let k = &mut self.k;
        let mut is_equal = match number.ty.lane().is_float() {
            true => k.fcmp(FloatCond::Oeq, a, b),
            false => k.icmp(IntCond::Eq, a, b),
        };
        if number.is_complex() {
            let parts = super::complex::split(k, is_equal);
            is_equal = k.and(parts.re, parts.im);
        }
        let result = if is_negated {
            k.not(is_equal)
        } else {
            is_equal
        };
        self.define(op, result)
    }
}

/// CubeCL counts bits in `u32`, whatever the operand's width.
pub fn as_count(k: &mut KernelBuilder<'_>, count: Value) -> Value {
    k.resize_unsigned(count.ty().with_lane(Type::I32), count)
}

/// Counts from 1, and gives 0 if no bit is set.
pub fn first_set(k: &mut KernelBuilder<'_>, [x]: [Value; 1]) -> Value {
    let zeros = k.trailing_zeros(x);
    let position = k.add(zeros, 1);
    let is_zero = k.icmp(IntCond::Eq, x, 0);
    let position = k.select(is_zero, x, position);
    as_count(k, position)
}

/// The remainder with the divisor's sign.
pub fn signed_modulo(k: &mut KernelBuilder<'_>, [a, b]: [Value; 2]) -> Value {
    let remainder = k.srem(a, b);
    let signs = k.xor(remainder, b);
    let differs = k.icmp(IntCond::Slt, signs, 0);
    let is_inexact = k.icmp(IntCond::Ne, remainder, 0);
    let wraps = k.and(differs, is_inexact);
    let wrapped = k.add(remainder, b);
    k.select(wraps, wrapped, remainder)
}

pub fn float_modulo(k: &mut KernelBuilder<'_>, [a, b]: [Value; 2]) -> Value {
    let remainder = k.frem(a, b);
    let signs = [remainder, b].map(|x| k.fcmp(FloatCond::Olt, x, 0.0));
    let differs = k.xor(signs[0], signs[1]);
    let is_inexact = k.fcmp(FloatCond::One, remainder, 0.0);
    let wraps = k.and(differs, is_inexact);
    let wrapped = k.fadd(remainder, b);
    k.select(wraps, wrapped, remainder)
}

/// Applies a formula for scalars to each lane.
pub fn by_lanes<const N: usize>(
    k: &mut KernelBuilder<'_>,
    operands: [Value; N],
    formula: impl Fn(&mut KernelBuilder<'_>, [Value; N]) -> Value,
) -> Value {
    let lanes = (0..operands[0].ty().lanes()).map(|lane| {
        let scalars = operands.map(|operand| super::vector::lane(k, operand, lane));
        formula(k, scalars)
    });
    let lanes = Vec::from_iter(lanes);
    k.vector(&lanes)
}

/// The dot product of four signed bytes, plus an addend.
pub fn packed_dot(k: &mut KernelBuilder<'_>, operands: [Value; 3]) -> Value {
    by_lanes(k, operands, |k, [a, b, addend]| {
        let [a, b] = [a, b].map(|word| k.bitcast(Type::I8.vector(4), word));
        k.sdot(a, b, addend)
    })
}
