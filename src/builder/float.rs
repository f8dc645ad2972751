//! Float arithmetic, and the math library.

use super::integer::operations;
use super::{FastMath, FloatCond, KernelBuilder, Operand, Type, Value};
use rgcn_frontend::syntax::{BinaryOp, Intrinsic, Math, Op};
use rgcn_ir::Op as Ir;

/// Declares a method for each function of the math library whose operands have its result's type.
macro_rules! library {
    ($($(#[$doc:meta])* $name:ident($($operand:ident),*);)*) => {
        operations! { library_function -> Value: $($(#[$doc])* $name($($operand),*) stringify!($name);)* }
    };
}

/// Float arithmetic. It is correctly rounded unless [`set_fast_math`](Self::set_fast_math) allows
/// less.
impl KernelBuilder<'_> {
    /// Sets the freedoms of the float operations that follow. There are none at first.
    pub fn set_fast_math(&mut self, freedoms: FastMath) {
        self.fast_math = freedoms.0;
    }

    operations! { float_instruction -> Value:
        /// `a + b`.
        fadd(a, b) Op::Binary(BinaryOp::FAdd);
        /// `a - b`.
        fsub(a, b) Op::Binary(BinaryOp::FSub);
        /// `a * b`.
        fmul(a, b) Op::Binary(BinaryOp::FMul);
        /// `a / b`.
        fdiv(a, b) Op::Binary(BinaryOp::FDiv);
        /// C's `fmod`.
        frem(a, b) Op::Binary(BinaryOp::FRem);
        /// `-a`.
        fneg(a) Op::FNeg;
    }

    operations! { float_built_in -> Value:
        /// `a * b + c`, rounded once.
        fma(a, b, c) Intrinsic::Elementwise(Ir::Fma);
        /// `a * b + c`, rounded once or twice, whichever is faster.
        mul_add(a, b, c) Intrinsic::MultiplyAdd;
        /// The magnitude.
        fabs(a) Intrinsic::Elementwise(Ir::FAbs);
        /// The magnitude of `a` with the sign of `b`.
        copysign(a, b) Intrinsic::Elementwise(Ir::CopySign);
        /// The minimum. A NaN loses to a number.
        fmin(a, b) Intrinsic::Elementwise(Ir::FMin);
        /// The maximum. A NaN loses to a number.
        fmax(a, b) Intrinsic::Elementwise(Ir::FMax);
        /// The minimum. A NaN wins.
        fminimum(a, b) Intrinsic::Elementwise(Ir::FMinimum);
        /// The maximum. A NaN wins.
        fmaximum(a, b) Intrinsic::Elementwise(Ir::FMaximum);
        /// Rounds down to a whole number.
        floor(a) Intrinsic::Elementwise(Ir::Floor);
        /// Rounds up to a whole number.
        ceil(a) Intrinsic::Elementwise(Ir::Ceil);
        /// Rounds toward zero to a whole number.
        ftrunc(a) Intrinsic::Elementwise(Ir::FTrunc);
        /// Rounds to the nearest whole number, and a tie to the even one.
        round_even(a) Intrinsic::Elementwise(Ir::RoundEven);
        /// Rounds to the nearest whole number, and a tie away from zero.
        round(a) Intrinsic::Elementwise(Ir::Round);
        /// The square root.
        sqrt(a) Intrinsic::Elementwise(Ir::Sqrt);
    }

    operations! { classify -> Value:
        /// An `I1` for each lane: whether it is a NaN.
        is_nan(a) 0x003;
        /// Whether it is an infinity.
        is_infinite(a) 0x204;
        /// Whether it is neither.
        is_finite(a) 0x1f8;
    }

    /// Compares floats, giving an `I1` for each lane.
    #[track_caller]
    pub fn fcmp(
        &mut self,
        condition: FloatCond,
        a: impl Into<Operand>,
        b: impl Into<Operand>,
    ) -> Value {
        let operands = self.alike([a.into(), b.into()]);
        let ty = self.truth_type(operands[0]);
        self.emit(Op::FCmp(condition.front()), self.fast_math, ty, &operands)
    }

    /// `a` times 2 to the power of an `I32` for each lane.
    #[track_caller]
    pub fn ldexp(&mut self, a: impl Into<Operand>, exponent: impl Into<Operand>) -> Value {
        let operands = self.float_and_int(a.into(), exponent.into());
        self.built_in(Intrinsic::Scale, operands[0].ty(), &operands)
    }

    /// The significand, from 0.5 to below 1, and the `I32` exponent that goes with it. A zero, an
    /// infinity or a NaN stays as it is, with 0.
    #[track_caller]
    pub fn frexp(&mut self, a: impl Into<Operand>) -> (Value, Value) {
        let operands = self.alike([a.into()]);
        let ty = self.float_type(&operands);
        let members = [ty, ty.with_lane(Type::I32)];
        self.two_results(Intrinsic::SplitExponent, members, &operands)
    }

    /// `addend` plus the dot product of two vectors. The sum is formed in `F32`, unless one of the
    /// types is `F64`. Each pair of 16-bit floats is one instruction where the target has it, which
    /// may flush denormals and round differently.
    #[track_caller]
    pub fn fdot(&mut self, a: Value, b: Value, addend: impl Into<Operand>) -> Value {
        let factors = self.float_type(&[a, b]);
        let own = if factors.lane() == Type::F64 {
            Type::F64
        } else {
            Type::F32
        };
        let addend = self.value_as(own, addend.into());
        let ty = self.float_type(&[addend]);
        let suits = factors.is_numeric() && ty == ty.lane();
        self.require_of(
            suits,
            "this takes two vectors and a scalar",
            &[a, b, addend],
        );
        self.built_in(Intrinsic::FloatDot, ty, &[a, b, addend])
    }

    #[track_caller]
    pub(super) fn float_type(&mut self, operands: &[Value]) -> Type {
        self.one_type(operands, Type::is_float, "this takes floats of one type")
    }

    #[track_caller]
    fn float_instruction<const N: usize>(&mut self, op: Op, operands: [Operand; N]) -> Value {
        let operands = self.alike(operands);
        self.emit(op, self.fast_math, operands[0].ty(), &operands)
    }

    #[track_caller]
    fn float_built_in<const N: usize>(
        &mut self,
        intrinsic: Intrinsic,
        operands: [Operand; N],
    ) -> Value {
        let operands = self.alike(operands);
        let ty = self.float_type(&operands);
        self.built_in(intrinsic, ty, &operands)
    }

    /// `classes` is a mask of the IR's `fclass`.
    #[track_caller]
    fn classify(&mut self, classes: i64, operand: [Operand; 1]) -> Value {
        let ([a], classes) = (self.alike(operand), self.int(Type::I32, classes));
        self.float_type(&[a]);
        let ty = self.truth_type(a);
        self.built_in(Intrinsic::Classify, ty, &[a, classes])
    }

    #[track_caller]
    fn float_and_int(&mut self, float: Operand, int: Operand) -> [Value; 2] {
        let [float] = self.alike([float]);
        let ty = self.float_type(&[float]);
        self.require_of(ty.is_numeric(), "this takes a scalar or a vector", &[float]);
        [float, self.exactly(ty.with_lane(Type::I32), int)]
    }
}

/// The math library, for every float type and any argument. Its errors are within OpenCL's bounds,
/// and the manual's page on it lists them.
///
/// With [`FastMath::APPROXIMATE`], the exponentials, the logarithms but `log1p`, `sin`, `cos`,
/// `tan`, `tanh`, `pow`, `sqrt` and `rsqrt` take a few instructions for all types but `F64`.
impl KernelBuilder<'_> {
    operations! { float_built_in -> Value:
        /// `e` to the power of `a`.
        exp(a) Intrinsic::Elementwise(Ir::Exp);
        /// 2 to the power of `a`.
        exp2(a) Intrinsic::Elementwise(Ir::Exp2);
        /// 10 to the power of `a`.
        exp10(a) Intrinsic::Elementwise(Ir::Exp10);
        /// The natural logarithm.
        log(a) Intrinsic::Elementwise(Ir::Log);
        /// The logarithm to base 2.
        log2(a) Intrinsic::Elementwise(Ir::Log2);
        /// The logarithm to base 10.
        log10(a) Intrinsic::Elementwise(Ir::Log10);
        /// The sine.
        sin(a) Intrinsic::Elementwise(Ir::Sin);
        /// The cosine.
        cos(a) Intrinsic::Elementwise(Ir::Cos);
        /// `a` to the power of `b`.
        pow(a, b) Intrinsic::Elementwise(Ir::Pow);
    }

    library! {
        /// `exp(a) - 1`.
        expm1(a);
        /// `log(1 + a)`.
        log1p(a);
        /// `1 / sqrt(a)`.
        rsqrt(a);
        /// The cube root.
        cbrt(a);
        /// `sqrt(a * a + b * b)`.
        hypot(a, b);
        /// `1 / hypot(a, b)`.
        rhypot(a, b);
        /// The tangent.
        tan(a);
        /// `sin(pi * a)`.
        sinpi(a);
        /// `cos(pi * a)`.
        cospi(a);
        /// The inverse sine.
        asin(a);
        /// The inverse cosine.
        acos(a);
        /// The inverse tangent.
        atan(a);
        /// The angle of the point `(x, y)`.
        atan2(y, x);
        /// The hyperbolic sine.
        sinh(a);
        /// The hyperbolic cosine.
        cosh(a);
        /// The hyperbolic tangent.
        tanh(a);
        /// The inverse hyperbolic sine.
        asinh(a);
        /// The inverse hyperbolic cosine.
        acosh(a);
        /// The inverse hyperbolic tangent.
        atanh(a);
        /// The error function.
        erf(a);
        /// `1 - erf(a)`.
        erfc(a);
        /// The inverse of the error function.
        erfinv(a);
        /// The gamma function.
        tgamma(a);
        /// The logarithm of its magnitude.
        lgamma(a);
        /// `a` less the nearest multiple of `b`.
        remainder(a, b);
        /// The next float after `a`, toward `b`.
        nextafter(a, b);
    }

    /// `a` to the power of an `I32` for each lane.
    #[track_caller]
    pub fn powi(&mut self, a: impl Into<Operand>, exponent: impl Into<Operand>) -> Value {
        let operands = self.float_and_int(a.into(), exponent.into());
        self.math("pown", &operands)
    }

    /// Any function of the library, by the name that the manual gives it, such as `j0` or `rootn`.
    /// One with two results, such as `sincos`, gives a structure.
    #[track_caller]
    pub fn math(&mut self, name: &str, operands: &[Value]) -> Value {
        let (Some(math), Some(&first)) = (Math::from_name(name), operands.first()) else {
            let count = operands.len();
            self.complain(&format!(
                "the math library has no `{name}` of {count} operands"
            ));
            return self.undefined(Type::F32);
        };
        let shape = self.float_type(&[first]);
        let (params, results) = math.signature(shape.lane().as_plain());
        let shaped = |&lane: &rgcn_ir::Type| shape.with_lane(Type::plain(lane));
        if !operands
            .iter()
            .map(|it| it.ty())
            .eq(params.iter().map(shaped))
        {
            let wanted = format!(
                "`{name}` takes {:?}",
                Vec::from_iter(params.iter().map(shaped))
            );
            self.complain_of(&wanted, operands);
        }
        let ty = match &results[..] {
            [only] => shaped(only),
            both => self.structure(&Vec::from_iter(both.iter().map(shaped))),
        };
        self.built_in(Intrinsic::Math(math), ty, operands)
    }

    #[track_caller]
    fn library_function<const N: usize>(&mut self, name: &str, operands: [Operand; N]) -> Value {
        let operands = self.alike(operands);
        self.math(name, &operands)
    }
}
