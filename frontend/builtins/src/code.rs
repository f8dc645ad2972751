//! Writing IR as arithmetic: a [`Number`] has Rust's operators, and a literal takes the type of its
//! partner.
//!
//! No instruction gets a fast-math flag, so the optimiser keeps every rounding where it is.

use std::cell::{Cell, RefCell};
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Shl, Sub};

use rgcn_ir::{Block, Builder, FloatCond, Function, IntCond, Op, Type, Value};

/// The bits of some floats, for each precision.
pub(crate) struct Table {
    pub single: &'static [u64],
    pub double: &'static [u64],
}

pub(crate) struct Code {
    function: RefCell<Function>,
    block: Cell<Block>,
}

/// A float, an integer or a condition in the function that is being built.
#[derive(Clone, Copy)]
pub(crate) struct Number<'c> {
    code: &'c Code,
    value: Value,
}

impl Code {
    pub fn new(mut function: Function) -> Code {
        let block = Builder::new(&mut function).block;
        Code {
            function: RefCell::new(function),
            block: Cell::new(block),
        }
    }

    fn with<T>(&self, work: impl FnOnce(&mut Builder) -> T) -> T {
        let mut function = self.function.borrow_mut();
        let position = function.position;
        work(&mut Builder {
            function: &mut function,
            block: self.block.get(),
            position,
        })
    }

    fn emit(&self, work: impl FnOnce(&mut Builder) -> Value) -> Number<'_> {
        Number {
            code: self,
            value: self.with(work),
        }
    }

    fn add_block(&self) -> Block {
        self.function.borrow_mut().add_block()
    }

    /// A new parameter of the current block.
    pub fn parameter(&self, ty: Type) -> Number<'_> {
        self.emit(|builder| builder.function.add_param(builder.block, ty))
    }

    pub fn finish(&self, results: &[Number]) -> Function {
        let types = results.iter().map(|result| result.ty()).collect();
        self.with(|builder| {
            builder.ret(&Vec::from_iter(results.iter().map(|result| result.value)))
        });
        let mut function = self.function.take();
        function.results = types;
        function
    }

    fn jump<const N: usize>(&self, to: Block, args: [Number; N]) {
        self.with(|builder| builder.jump(to, &args.map(|arg| arg.value)));
    }

    /// Branches, and goes on in the block for the true case. Returns the block for the false one.
    fn split(&self, condition: Number) -> Block {
        let (if_set, if_clear) = (self.add_block(), self.add_block());
        self.with(|builder| builder.branch(condition.value, (if_set, &[]), (if_clear, &[])));
        self.block.set(if_set);
        if_clear
    }
}

/// What may stand beside a [`Number`].
pub(crate) trait Operand<'c>: Copy {
    fn beside(self, partner: Number<'c>) -> Number<'c>;
}

impl<'c> Operand<'c> for Number<'c> {
    fn beside(self, _: Number<'c>) -> Number<'c> {
        self
    }
}

impl<'c> Operand<'c> for f64 {
    fn beside(self, partner: Number<'c>) -> Number<'c> {
        partner.with_bits(if partner.is_double() {
            self.to_bits()
        } else {
            (self as f32).to_bits().into()
        })
    }
}

impl<'c> Operand<'c> for i32 {
    fn beside(self, partner: Number<'c>) -> Number<'c> {
        partner.with_bits(self as u64 & partner.ty().lane_mask())
    }
}

impl<'c> Number<'c> {
    pub fn ty(self) -> Type {
        self.code.function.borrow().ty(self.value)
    }

    pub fn is_double(self) -> bool {
        self.ty() == Type::F64
    }

    /// One of two things, by this number's precision.
    pub fn by_precision<T>(self, single: T, double: T) -> T {
        if self.is_double() { double } else { single }
    }

    /// Half the distance from 1 to the next float.
    pub fn epsilon(self) -> f64 {
        self.by_precision(f32::EPSILON.into(), f64::EPSILON) / 2.0
    }

    fn with_bits(self, bits: u64) -> Number<'c> {
        let ty = self.ty();
        self.code.emit(|builder| builder.constant(ty, bits))
    }

    /// A constant of this number's type.
    pub fn like(self, constant: impl Operand<'c>) -> Number<'c> {
        constant.beside(self)
    }

    /// The first terms of a constant.
    pub fn terms<const N: usize>(self, constant: &Table) -> [Number<'c>; N] {
        std::array::from_fn(|index| {
            self.with_bits(self.by_precision(constant.single, constant.double)[index])
        })
    }

    pub fn polynomial(self, table: &Table) -> Number<'c> {
        let coefficients = self
            .by_precision(table.single, table.double)
            .iter()
            .map(|&bits| self.with_bits(bits));
        coefficients
            .reduce(|sum, coefficient| sum.fma(self, coefficient))
            .unwrap_or(self)
    }

    /// `x + x z P(z)`, where `z` is the square of `x`.
    pub fn odd_series(self, z: Number<'c>, table: &Table) -> Number<'c> {
        self.fma(z * z.polynomial(table), self)
    }

    pub fn unary(self, op: Op) -> Number<'c> {
        self.code.emit(|builder| builder.unary(op, self.value))
    }

    pub fn binary(self, op: Op, other: impl Operand<'c>) -> Number<'c> {
        let other = other.beside(self);
        self.code
            .emit(|builder| builder.binary(op, self.value, other.value))
    }

    pub fn cast(self, op: Op, to: Type) -> Number<'c> {
        self.code.emit(|builder| builder.cast(op, to, self.value))
    }

    /// The same number in another type. A float that becomes an `i32` saturates, and a NaN gives 0.
    pub fn convert(self, to: Type) -> Number<'c> {
        match (self.ty().is_float(), to.is_float()) {
            _ if self.ty() == to => self,
            (true, true) => self.cast(Op::FConvert, to),
            (true, false) => self.cast(Op::FToS, to),
            (false, _) => self.cast(Op::SToF, to),
        }
    }

    pub fn to_int(self) -> Number<'c> {
        self.convert(Type::I32)
    }

    pub fn bits(self) -> Number<'c> {
        self.cast(Op::Bitcast, self.ty().as_int())
    }

    pub fn fma(self, factor: impl Operand<'c>, addend: impl Operand<'c>) -> Number<'c> {
        let (ty, operands) = (
            self.ty(),
            [self, factor.beside(self), addend.beside(self)].map(|operand| operand.value),
        );
        self.code.emit(|builder| builder.op(Op::Fma, ty, &operands))
    }

    pub fn abs(self) -> Number<'c> {
        self.unary(Op::FAbs)
    }

    pub fn sqrt(self) -> Number<'c> {
        self.unary(Op::Sqrt)
    }

    pub fn round_even(self) -> Number<'c> {
        self.unary(Op::RoundEven)
    }

    pub fn copysign(self, sign: Number<'c>) -> Number<'c> {
        self.binary(Op::CopySign, sign)
    }

    /// The sign bit as the top bit of an `i32`. The other bits mean nothing.
    pub fn sign_word(self) -> Number<'c> {
        if self.is_double() {
            self.bits().binary(Op::LShr, 32).cast(Op::Trunc, Type::I32)
        } else {
            self.bits()
        }
    }

    /// Negates this if the top bit of an `i32` is set.
    pub fn flip_sign(self, word: Number<'c>) -> Number<'c> {
        let sign = word & i32::MIN;
        let sign = if self.is_double() {
            sign.cast(Op::ZExt, Type::I64) << 32
        } else {
            sign
        };
        (self.bits() ^ sign).cast(Op::Bitcast, self.ty())
    }

    pub fn ldexp(self, exponent: Number<'c>) -> Number<'c> {
        self.binary(Op::Ldexp, exponent)
    }

    /// The fraction, from 1/2 up to 1, and the exponent.
    pub fn frexp(self) -> (Number<'c>, Number<'c>) {
        (
            self.unary(Op::FrexpMant),
            self.cast(Op::FrexpExp, Type::I32),
        )
    }

    /// The reciprocal to about one ulp, of a number whose reciprocal is normal too.
    pub fn reciprocal(self) -> Number<'c> {
        let refine = |guess: Number<'c>| (-self).fma(guess, 1.0).fma(guess, guess);
        let guess = self.unary(Op::Rcp);
        if self.is_double() {
            refine(refine(guess))
        } else {
            guess
        }
    }

    fn compare(self, float: FloatCond, int: IntCond, other: impl Operand<'c>) -> Number<'c> {
        let (a, b, is_float) = (self.value, other.beside(self).value, self.ty().is_float());
        self.code.emit(|builder| {
            if is_float {
                builder.fcmp(float, a, b)
            } else {
                builder.icmp(int, a, b)
            }
        })
    }

    /// Like the other comparisons, false for a NaN.
    pub fn lt(self, other: impl Operand<'c>) -> Number<'c> {
        self.compare(FloatCond::Olt, IntCond::Slt, other)
    }

    pub fn gt(self, other: impl Operand<'c>) -> Number<'c> {
        self.compare(FloatCond::Ogt, IntCond::Sgt, other)
    }

    pub fn equals(self, other: impl Operand<'c>) -> Number<'c> {
        self.compare(FloatCond::Oeq, IntCond::Eq, other)
    }

    pub fn either_is_nan(self, other: Number<'c>) -> Number<'c> {
        self.compare(FloatCond::Uno, IntCond::Ne, other)
    }

    pub fn is_finite(self) -> Number<'c> {
        self.abs().lt(f64::INFINITY)
    }

    pub fn is_infinite(self) -> Number<'c> {
        self.abs().equals(f64::INFINITY)
    }

    pub fn is_whole(self) -> Number<'c> {
        self.unary(Op::FTrunc).equals(self)
    }

    /// Whether an integer has any of these bits.
    pub fn has(self, bits: i32) -> Number<'c> {
        let masked = self & bits;
        masked.compare(FloatCond::One, IntCond::Ne, 0)
    }

    /// This number, except where the condition holds.
    pub fn unless(self, condition: Number<'c>, exception: impl Operand<'c>) -> Number<'c> {
        let exception = exception.beside(self);
        self.code
            .emit(|builder| builder.select(condition.value, exception.value, self.value))
    }

    /// Runs one of two pieces of code, by this condition.
    pub fn branch<const N: usize>(
        self,
        if_set: impl FnOnce() -> [Number<'c>; N],
        if_clear: impl FnOnce() -> [Number<'c>; N],
    ) -> [Number<'c>; N] {
        let code = self.code;
        let (other, join) = (code.split(self), code.add_block());
        code.jump(join, if_set());
        code.block.set(other);
        let results = if_clear();
        code.jump(join, results);
        code.block.set(join);
        results.map(|result| code.parameter(result.ty()))
    }
}

/// Applies `step` to the state for as long as `goes_on` holds.
pub(crate) fn repeat<'c, const N: usize>(
    start: [Number<'c>; N],
    goes_on: impl FnOnce([Number<'c>; N]) -> Number<'c>,
    step: impl FnOnce([Number<'c>; N]) -> [Number<'c>; N],
) -> [Number<'c>; N] {
    let code = start[0].code;
    let header = code.add_block();
    code.jump(header, start);
    code.block.set(header);
    let state = start.map(|value| code.parameter(value.ty()));
    let exit = code.split(goes_on(state));
    code.jump(header, step(state));
    code.block.set(exit);
    state
}

macro_rules! operators {
    ($($name:ident $method:ident $float:ident $int:ident;)*) => {$(
        impl<'c, T: Operand<'c>> $name<T> for Number<'c> {
            type Output = Number<'c>;

            fn $method(self, other: T) -> Number<'c> {
                self.binary(if self.ty().is_float() { Op::$float } else { Op::$int }, other)
            }
        }
    )*};
}

operators! {
    Add add FAdd Add;
    Sub sub FSub Sub;
    Mul mul FMul Mul;
    Div div FDiv SDiv;
    BitAnd bitand And And;
    BitOr bitor Or Or;
    BitXor bitxor Xor Xor;
    Shl shl Shl Shl;
}

impl<'c> Neg for Number<'c> {
    type Output = Number<'c>;

    fn neg(self) -> Number<'c> {
        if self.ty().is_float() {
            self.unary(Op::FNeg)
        } else {
            self.like(0) - self
        }
    }
}

impl<'c> Not for Number<'c> {
    type Output = Number<'c>;

    fn not(self) -> Number<'c> {
        self ^ -1
    }
}
