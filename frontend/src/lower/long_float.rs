//! `fp128` and its kin. They are held as integers, and only their signs and classes can be computed
//! with, since LLVM too would need a library for more.

use rgcn_ir::{IntCond, Op, Type, Value};

use super::code::Code;
use super::integer::Int;
use super::{Lowerer, Parts};
use crate::fault::Result;
use crate::syntax::{LongFloat, TypeId};

impl Lowerer<'_> {
    /// `fneg`, `fabs` or `copysign`.
    #[cold]
    pub(super) fn change_sign(
        &mut self,
        op: Op,
        kind: LongFloat,
        ty: TypeId,
        operands: &[Parts],
    ) -> Result<Parts> {
        self.each_int(ty, operands, |code, ints| {
            let mut flips = code.constant(Type::I1, (op == Op::FNeg).into());
            for int in ints.iter().filter(|_| op != Op::FNeg) {
                let is_negative = code.long_sign(int, kind);
                flips = code.binary(Op::Xor, flips, is_negative);
            }
            let (flips, mut signs) = (code.int(flips), code.int_constant(kind.bits(), 0));
            code.deposit(&mut signs, kind.bits() - 1, &flips);
            if kind == LongFloat::Pair {
                code.deposit(&mut signs, 63, &flips);
            }
            code.int_binary(Op::Xor, &ints[0], &signs)
        })
    }

    /// `is.fpclass`, for a constant set of classes.
    pub(super) fn long_class(
        &mut self,
        kind: LongFloat,
        ty: TypeId,
        value: Parts,
        classes: u32,
    ) -> Result<Parts> {
        // The bits of the number that decides, of its exponent, and of what lies below that.
        let (bits, exponent_bits, below) = match kind {
            LongFloat::Quad => (128, 15, 112),
            LongFloat::Extended => (80, 15, 64),
            LongFloat::Pair => (64, 11, 52),
        };
        let fraction_bits = below - u32::from(kind == LongFloat::Extended);
        self.each_int(ty, &[value], |code, ints| {
            let mut is = |offset, bits, value| {
                let (field, value) = (
                    code.field(&ints[0], offset, bits),
                    code.int_constant(bits, value),
                );
                code.int_compare(IntCond::Eq, &field, &value)
            };
            let (is_tiny, is_huge) = (is(below, exponent_bits, 0), is(below, exponent_bits, -1));
            let (is_round, is_quiet) = (is(0, fraction_bits, 0), is(fraction_bits - 1, 1, 1));
            let is_negative = is(bits - 1, 1, 1);
            // The classes are numbered from a signalling NaN up to positive infinity.
            let mut signed = |positive: u32| {
                let [positive, negative] = [positive, 11 - positive]
                    .map(|class| code.constant(Type::I1, (classes >> class & 1).into()));
                code.select(is_negative, negative, positive)
            };
            let [zero, denormal, normal, infinite] = [6, 7, 8, 9].map(&mut signed);
            let [signalling, quiet] =
                [0, 1].map(|class| code.constant(Type::I1, (classes >> class & 1).into()));
            let nan = code.select(is_quiet, quiet, signalling);
            let (tiny, huge) = (
                code.select(is_round, zero, denormal),
                code.select(is_round, infinite, nan),
            );
            let finite = code.select(is_tiny, tiny, normal);
            let result = code.select(is_huge, huge, finite);
            code.int(result)
        })
    }
}

impl Code<'_> {
    fn long_sign(&mut self, int: &Int, kind: LongFloat) -> Value {
        let leading = self.int_resize(
            int,
            if kind == LongFloat::Pair {
                64
            } else {
                int.bits
            },
            false,
        );
        self.is_negative(&leading)
    }
}
