//! Constants, arithmetic, conversions and vectors.

use super::{FloatCond, IntCond, KernelBuilder, Type, Value};
use rgcn_ir::{Flags, Op};

/// Declares operations whose operands and result all have one type.
macro_rules! operations {
    ($flags:ident: $($(#[$doc:meta])* $name:ident($first:ident $(, $rest:ident)*) $op:ident;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&mut self, $first: Value $(, $rest: Value)*) -> Value {
            self.push(Op::$op, $first.ty().0, &[$first $(, $rest)*], None, self.$flags())
        }
    )*};
}

macro_rules! conversions {
    ($($(#[$doc:meta])* $name:ident $op:ident;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&mut self, to: Type, value: Value) -> Value {
            let to = self.checked_type(to);
            if to == value.ty().0 && !matches!(Op::$op, Op::FToS | Op::FToU | Op::SToF | Op::UToF) {
                return value;
            }
            self.plain(Op::$op, to, &[value])
        }
    )*};
}

/// Constants.
impl KernelBuilder<'_> {
    /// An integer. Bits beyond the type are dropped.
    #[track_caller]
    pub fn int(&mut self, ty: Type, value: i64) -> Value {
        self.require(ty.0.is_int(), "the type is not an integer");
        self.bits(ty, value as u64)
    }

    /// The float of this type that is nearest to `value`.
    #[track_caller]
    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        self.require(
            ty.0.is_float() && !ty.0.is_vector(),
            "the type is not a scalar float",
        );
        let exact = self.bits(Type::F64, value.to_bits());
        self.fconvert(ty, exact)
    }

    /// The scalar or pointer with these bits.
    #[track_caller]
    pub fn bits(&mut self, ty: Type, bits: u64) -> Value {
        let ty = self.checked_type(ty);
        self.require(
            !ty.is_vector(),
            "a constant is a scalar; build a vector from its lanes",
        );
        let id = self.function.constant(ty.lane_type(), bits);
        self.handle(id)
    }
}

/// Integer arithmetic, which wraps.
impl KernelBuilder<'_> {
    fn no_flags(&self) -> Flags {
        Flags::empty()
    }

    operations! { no_flags:
        /// `a + b`.
        add(a, b) Add;
        /// `a - b`.
        sub(a, b) Sub;
        /// `a * b`.
        mul(a, b) Mul;
        /// The high half of the unsigned product of two `I32` or `I64`.
        umul_high(a, b) UMulHi;
        /// The high half of the signed product of two `I32` or `I64`.
        smul_high(a, b) SMulHi;
        /// The unsigned quotient.
        udiv(a, b) UDiv;
        /// The signed quotient, rounded toward zero.
        sdiv(a, b) SDiv;
        /// The unsigned remainder.
        urem(a, b) URem;
        /// The signed remainder, with the sign of `a`.
        srem(a, b) SRem;
        /// `a & b`, also of `I1`.
        and(a, b) And;
        /// `a | b`, also of `I1`.
        or(a, b) Or;
        /// `a ^ b`, also of `I1`.
        xor(a, b) Xor;
        /// `a << b`.
        shl(a, b) Shl;
        /// `a >> b`, shifting zeros in.
        lshr(a, b) LShr;
        /// `a >> b`, shifting the sign in.
        ashr(a, b) AShr;
        /// The unsigned minimum.
        umin(a, b) UMin;
        /// The unsigned maximum.
        umax(a, b) UMax;
        /// The signed minimum.
        smin(a, b) SMin;
        /// The signed maximum.
        smax(a, b) SMax;
        /// The magnitude. The most negative number stays as it is.
        abs(a) Abs;
        /// How many zeros precede the highest set bit.
        leading_zeros(a) Ctlz;
        /// How many zeros follow the lowest set bit.
        trailing_zeros(a) Cttz;
        /// How many bits are set.
        count_ones(a) Ctpop;
        /// The bits in reverse order.
        reverse_bits(a) BitReverse;
    }

    /// Compares two scalar integers or pointers, giving an `I1`.
    #[track_caller]
    pub fn icmp(&mut self, condition: IntCond, a: Value, b: Value) -> Value {
        self.push(
            Op::ICmp,
            rgcn_ir::Type::I1,
            &[a, b],
            Some(condition.ir() as u32),
            Flags::empty(),
        )
    }

    /// `condition ? if_set : if_clear`, for values of any type.
    #[track_caller]
    pub fn select(&mut self, condition: Value, if_set: Value, if_clear: Value) -> Value {
        self.plain(Op::Select, if_set.ty().0, &[condition, if_set, if_clear])
    }
}

/// Float arithmetic. It is correctly rounded unless [`set_fast_math`](Self::set_fast_math) allows
/// less or the method says otherwise. The elementary functions are within 2 units in the last
/// place, for any argument.
impl KernelBuilder<'_> {
    fn float_flags(&self) -> Flags {
        self.fast_math
    }

    operations! { float_flags:
        /// `a + b`.
        fadd(a, b) FAdd;
        /// `a - b`.
        fsub(a, b) FSub;
        /// `a * b`.
        fmul(a, b) FMul;
        /// `a / b`.
        fdiv(a, b) FDiv;
        /// C's `fmod`.
        frem(a, b) FRem;
        /// `a * b + c`, rounded once.
        fma(a, b, c) Fma;
        /// `-a`.
        fneg(a) FNeg;
        /// The magnitude.
        fabs(a) FAbs;
        /// The magnitude of `a` with the sign of `b`.
        copysign(a, b) CopySign;
        /// The minimum. A NaN loses to a number.
        fmin(a, b) FMin;
        /// The maximum. A NaN loses to a number.
        fmax(a, b) FMax;
        /// Rounds down to a whole number.
        floor(a) Floor;
        /// Rounds up to a whole number.
        ceil(a) Ceil;
        /// Rounds toward zero to a whole number.
        ftrunc(a) FTrunc;
        /// Rounds to the nearest whole number, and a tie to the even one.
        round_even(a) RoundEven;
        /// The square root.
        sqrt(a) Sqrt;
        /// `e` to the power of `a`.
        exp(a) Exp;
        /// 2 to the power of `a`.
        exp2(a) Exp2;
        /// The natural logarithm.
        log(a) Log;
        /// The logarithm to base 2.
        log2(a) Log2;
        /// The sine.
        sin(a) Sin;
        /// The cosine.
        cos(a) Cos;
    }

    /// Compares two scalar floats, giving an `I1`.
    #[track_caller]
    pub fn fcmp(&mut self, condition: FloatCond, a: Value, b: Value) -> Value {
        self.push(
            Op::FCmp,
            rgcn_ir::Type::I1,
            &[a, b],
            Some(condition.ir() as u32),
            self.fast_math,
        )
    }
}

/// Conversions and vectors.
impl KernelBuilder<'_> {
    conversions! {
        /// Drops the high bits of an integer.
        trunc Trunc;
        /// Widens an integer with zeros.
        zext ZExt;
        /// Widens an integer with its sign.
        sext SExt;
        /// Converts between float types.
        fconvert FConvert;
        /// Converts a float to a signed integer, toward zero.
        float_to_signed FToS;
        /// Converts a float to an unsigned integer, toward zero.
        float_to_unsigned FToU;
        /// Converts a signed integer to a float.
        signed_to_float SToF;
        /// Converts an unsigned integer to a float.
        unsigned_to_float UToF;
        /// Reads the same bits as another type of the same size. One side at most is a pointer.
        bitcast Bitcast;
        /// Converts a pointer to or from a flat one, or between global and constant.
        space_cast SpaceCast;
    }

    /// The vector of these scalars or shorter vectors.
    #[track_caller]
    pub fn vector(&mut self, parts: &[Value]) -> Value {
        if let &[only] = parts {
            return only;
        }
        let lane = parts
            .first()
            .map_or(rgcn_ir::Type::VOID, |part| part.ty().0.lane_type());
        let lanes = parts
            .iter()
            .map(|part| part.ty().0.lanes())
            .fold(0, u32::saturating_add);
        let ty = self.checked_type(Type(lane).vector(lanes));
        self.plain(Op::Build, ty, parts)
    }

    /// One lane of a vector.
    #[track_caller]
    pub fn extract(&mut self, vector: Value, lane: u32) -> Value {
        self.push(
            Op::Extract,
            vector.ty().0.lane_type(),
            &[vector],
            Some(lane),
            Flags::empty(),
        )
    }
}
