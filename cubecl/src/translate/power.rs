//! Powers with an integer exponent, by squaring. CubeCL promises that a square is one product.

use cubecl_core::ir::dialect::vector::VectorBroadcastOp;
use pliron::builtin::attributes::IntegerAttr;
use pliron::builtin::ops::ConstantOp;
use pliron::operation::Operation;
use pliron::value::Value as CubeValue;
use rgcn::builder::{IntCond, KernelBuilder, Type, Value};

use super::arithmetic::by_lanes;
use super::{Op, Result, Translator};

type K<'a, 'm> = &'a mut KernelBuilder<'m>;

impl Translator<'_, '_> {
    pub fn power_by_integer(&mut self, op: Op) -> Result {
        let (number, [base, exponent]) = (self.operand_number(op, 0)?, self.values(op)?);
        let known = self.known_integer(self.operand(op, 1));
        let k = &mut self.k;
        let power = match known {
            _ if number.is_complex() => return Err("its base is complex".into()),
            // An integer's exponent is read as unsigned.
            Some(known) if !base.ty().is_float() || known >= 0 => unrolled(k, base, known as u32),
            _ if !base.ty().is_float() => by_lanes(k, [base, exponent], looped),
            _ => by_lanes(k, [base, exponent], signed),
        };
        self.define(op, power)
    }

    /// The value of a constant that is the same in each lane.
    fn known_integer(&self, value: CubeValue) -> Option<i32> {
        let mut op = value.defining_op()?;
        if Operation::is_op::<VectorBroadcastOp>(op, self.ctx) {
            op = self.operand(op, 0).defining_op()?;
        }
        let constant = Operation::get_op::<ConstantOp>(op, self.ctx)?;
        let attribute = constant.get_attr_builtin_constant_value(self.ctx)?;
        Some(attribute.downcast_ref::<IntegerAttr>()?.value().to_i64() as i32)
    }
}

fn one(k: K, ty: Type) -> Value {
    if ty.is_float() {
        k.float(ty, 1.0)
    } else {
        k.int(ty, 1)
    }
}

fn times(k: K, a: Value, b: Value) -> Value {
    if a.ty().is_float() {
        k.fmul(a, b)
    } else {
        k.mul(a, b)
    }
}

fn unrolled(k: K, base: Value, exponent: u32) -> Value {
    let Some(top) = exponent.checked_ilog2() else {
        return one(k, base.ty());
    };
    (0..top).rev().fold(base, |power, bit| {
        let square = times(k, power, power);
        if exponent >> bit & 1 == 1 {
            times(k, square, base)
        } else {
            square
        }
    })
}

fn looped(k: K, [base, exponent]: [Value; 2]) -> Value {
    let one = one(k, base.ty());
    let variables = [one, base, exponent].map(|first| k.variable(first));
    k.while_loop(
        |k| k.icmp(IntCond::Ne, variables[2], 0),
        |k| {
            let [product, square, bits] = variables.map(|variable| k.get(variable));
            let lowest = k.and(bits, 1);
            let is_set = k.icmp(IntCond::Ne, lowest, 0);
            let factor = k.select(is_set, square, one);
            let next = [
                times(k, product, factor),
                times(k, square, square),
                k.lshr(bits, 1),
            ];
            for (variable, value) in variables.into_iter().zip(next) {
                k.set(variable, value);
            }
        },
    );
    k.get(variables[0])
}

/// A negative power may be a denormal whose reciprocal overflows, so it is built from its root.
fn signed(k: K, [base, exponent]: [Value; 2]) -> Value {
    let is_negative = k.icmp(IntCond::Slt, exponent, 0);
    let magnitude = k.neg(exponent);
    let half = k.lshr(magnitude, 1);
    let steps = k.select(is_negative, half, exponent);
    let power = looped(k, [base, steps]);
    let result = k.variable(power);
    k.if_then(is_negative, |k| {
        let lowest = k.and(exponent, 1);
        let is_odd = k.icmp(IntCond::Ne, lowest, 0);
        let (root, longer) = (k.fdiv(1.0, power), k.fmul(power, base));
        let rest = k.select(is_odd, longer, power);
        let quotient = k.fdiv(root, rest);
        k.set(result, quotient);
    });
    k.get(result)
}
