//! Dot products of any length. Each dword of the factors is one instruction where the target has
//! it, and otherwise its lanes are widened and multiplied.

use rgcn_gpus::Feature;
use rgcn_ir::{Op, Type, Value};

use super::{Call, Lowerer, Parts};
use crate::fault::Result;

impl Lowerer<'_> {
    /// The lanes of the two factors, their type, and the addend.
    fn dot_operands(&mut self, call: &Call<'_>) -> Result<([Parts; 2], Type, Value)> {
        let [a, b, addend] = self.args(call)?;
        let ty = self.type_of(a);
        let addend = self.single(call, addend)?;
        let sum = self.code.ty(addend);
        let lane = self.native_lane(ty).filter(|lane| {
            let is_alike = lane.is_int() && sum.is_int() || lane.is_float() && sum.is_float();
            is_alike && self.type_of(b) == ty && !sum.is_vector() && sum != Type::I1
        });
        let lane = lane.ok_or_else(|| self.mismatch(call))?;
        Ok(([self.operand(a)?, self.operand(b)?], lane, addend))
    }

    /// The sum wraps in the addend's type.
    pub(super) fn int_dot(&mut self, call: &Call<'_>, signed: [bool; 2]) -> Result<Parts> {
        let (factors, lane, mut sum) = self.dot_operands(call)?;
        let (ty, target) = (self.code.ty(sum), self.linker.options.target);
        self.require(call, ty.is_int())?;
        let op = match (lane, signed) {
            _ if ty != Type::I32 => None,
            (Type::I8, [false, false]) if target.has(Feature::Dot) => Some(Op::Dot4I8),
            (Type::I8, _) if target.has(Feature::DotMixedSign) => Some(Op::Dot4I8),
            _ if signed[0] != signed[1] || !target.has(Feature::DotSigned) => None,
            (Type::I8, _) => Some(Op::Dot4I8),
            (Type::I16, _) => Some(Op::Dot2I16),
            _ => None,
        };
        let (mut done, len) = (0, factors[0].len);
        if let Some(op) = op {
            let step = 32 / lane.bits();
            let signs = u32::from(signed[0]) << 1 | u32::from(signed[1]) << 2;
            while done + step <= len {
                let [a, b] = factors.map(|parts| {
                    let dword = self.gather(parts.slice(done, step));
                    match op {
                        Op::Dot4I8 => self.code.bitcast(dword, Type::I32),
                        _ => dword,
                    }
                });
                sum = self.code.builder.op_with_imm(op, ty, &[a, b, sum], signs);
                done += step;
            }
        }
        for index in done..len {
            let [a, b] = [0, 1].map(|side| {
                let factor = self.part(factors[side], index);
                self.code.resize(factor, ty, signed[side])
            });
            let product = self.code.binary(Op::Mul, a, b);
            sum = self.code.binary(Op::Add, sum, product);
        }
        self.finish(call, sum)
    }

    /// The sum is formed in `f32`, unless one of the types is `f64`.
    pub(super) fn float_dot(&mut self, call: &Call<'_>) -> Result<Parts> {
        let (factors, lane, addend) = self.dot_operands(call)?;
        let (result, target) = (self.code.ty(addend), self.linker.options.target);
        self.require(call, result.is_float())?;
        let ty = match lane == Type::F64 || result == Type::F64 {
            true => Type::F64,
            false => Type::F32,
        };
        let op = match (lane, ty) {
            (Type::F16, Type::F32) if target.has(Feature::Dot) => Some(Op::Dot2F16),
            (Type::BF16, Type::F32) if target.has(Feature::DotBf16) => Some(Op::Dot2BF16),
            _ => None,
        };
        let (mut done, len) = (0, factors[0].len);
        let mut sum = self.code.convert_float(addend, ty);
        while let Some(op) = op.filter(|_| done + 2 <= len) {
            let [a, b] = factors.map(|parts| self.gather(parts.slice(done, 2)));
            sum = self.code.builder.op_with_imm(op, ty, &[a, b, sum], 0);
            done += 2;
        }
        for index in done..len {
            let [a, b] = factors.map(|parts| {
                let factor = self.part(parts, index);
                self.code.convert_float(factor, ty)
            });
            sum = self.code.same(Op::Fma, &[a, b, sum]);
        }
        let sum = self.code.convert_float(sum, result);
        self.finish(call, sum)
    }
}
