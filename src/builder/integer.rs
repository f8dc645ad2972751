//! Integer arithmetic, comparisons and `select`.

use super::{IntCond, IntFacts, KernelBuilder, Operand, Type, Value};
use rgcn_frontend::syntax::{BinaryOp, Intrinsic, Op, flag};
use rgcn_ir::Op as Ir;

/// Declares methods that pass their operands to `$emit`, after the arguments that follow each name.
macro_rules! operations {
    ($emit:ident -> $result:ty: $($(#[$doc:meta])* $name:ident($($operand:ident),*) $($how:expr),*;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&mut self $(, $operand: impl Into<Operand>)*) -> $result {
            self.$emit($($how,)* [$($operand.into()),*])
        }
    )*};
}
pub(super) use operations;

const WRAPS: u32 = flag::NSW | flag::NUW;

/// Integer arithmetic, which wraps.
impl KernelBuilder<'_> {
    operations! { int_binary -> Value:
        /// `a + b`.
        add(a, b) BinaryOp::Add, WRAPS;
        /// `a - b`.
        sub(a, b) BinaryOp::Sub, WRAPS;
        /// `a * b`.
        mul(a, b) BinaryOp::Mul, WRAPS;
        /// The unsigned quotient.
        udiv(a, b) BinaryOp::UDiv, flag::EXACT;
        /// The signed quotient, rounded toward zero.
        sdiv(a, b) BinaryOp::SDiv, flag::EXACT;
        /// The unsigned remainder.
        urem(a, b) BinaryOp::URem, 0;
        /// The signed remainder, with the sign of `a`.
        srem(a, b) BinaryOp::SRem, 0;
        /// `a & b`, also of `I1`.
        and(a, b) BinaryOp::And, 0;
        /// `a | b`, also of `I1`.
        or(a, b) BinaryOp::Or, flag::DISJOINT;
        /// `a ^ b`, also of `I1`.
        xor(a, b) BinaryOp::Xor, 0;
        /// `a << b`.
        shl(a, b) BinaryOp::Shl, WRAPS;
        /// `a >> b`, shifting zeros in.
        lshr(a, b) BinaryOp::LShr, flag::EXACT;
        /// `a >> b`, shifting the sign in.
        ashr(a, b) BinaryOp::AShr, flag::EXACT;
    }

    operations! { int_built_in -> Value:
        /// The high half of the unsigned product.
        umul_high(a, b) Intrinsic::HighProduct { signed: false };
        /// The high half of the signed product.
        smul_high(a, b) Intrinsic::HighProduct { signed: true };
        /// The unsigned minimum.
        umin(a, b) Intrinsic::Elementwise(Ir::UMin);
        /// The unsigned maximum.
        umax(a, b) Intrinsic::Elementwise(Ir::UMax);
        /// The signed minimum.
        smin(a, b) Intrinsic::Elementwise(Ir::SMin);
        /// The signed maximum.
        smax(a, b) Intrinsic::Elementwise(Ir::SMax);
        /// The magnitude. The most negative number stays as it is.
        abs(a) Intrinsic::Elementwise(Ir::Abs);
        /// `a + b`, held within the unsigned range.
        uadd_sat(a, b) Intrinsic::Elementwise(Ir::UAddSat);
        /// `a + b`, held within the signed range.
        sadd_sat(a, b) Intrinsic::Elementwise(Ir::SAddSat);
        /// `a - b`, held within the unsigned range.
        usub_sat(a, b) Intrinsic::Elementwise(Ir::USubSat);
        /// `a - b`, held within the signed range.
        ssub_sat(a, b) Intrinsic::Elementwise(Ir::SSubSat);
        /// How many zeros precede the highest set bit.
        leading_zeros(a) Intrinsic::Elementwise(Ir::Ctlz);
        /// How many zeros follow the lowest set bit.
        trailing_zeros(a) Intrinsic::Elementwise(Ir::Cttz);
        /// How many bits are set.
        count_ones(a) Intrinsic::Elementwise(Ir::Ctpop);
        /// The bits in reverse order.
        reverse_bits(a) Intrinsic::Elementwise(Ir::BitReverse);
        /// The bytes in reverse order.
        swap_bytes(a) Intrinsic::Elementwise(Ir::ByteSwap);
        /// The high half of `high:low << (count % width)`.
        funnel_shl(high, low, count) Intrinsic::Elementwise(Ir::FunnelShl);
        /// The low half of `high:low >> (count % width)`.
        funnel_shr(high, low, count) Intrinsic::Elementwise(Ir::FunnelShr);
    }

    operations! { rotate -> Value:
        /// Rotates the bits upward, modulo the width.
        rotate_left(a, count) Ir::FunnelShl;
        /// Rotates the bits downward, modulo the width.
        rotate_right(a, count) Ir::FunnelShr;
    }

    operations! { overflowing -> (Value, Value):
        /// `a + b`, and an `I1` that is set if it left the unsigned range.
        uadd_overflow(a, b) Ir::Add, false;
        /// `a + b`, and an `I1` that is set if it left the signed range.
        sadd_overflow(a, b) Ir::Add, true;
        /// `a - b`, and an `I1` that is set if it left the unsigned range.
        usub_overflow(a, b) Ir::Sub, false;
        /// `a - b`, and an `I1` that is set if it left the signed range.
        ssub_overflow(a, b) Ir::Sub, true;
        /// `a * b`, and an `I1` that is set if it left the unsigned range.
        umul_overflow(a, b) Ir::Mul, false;
        /// `a * b`, and an `I1` that is set if it left the signed range.
        smul_overflow(a, b) Ir::Mul, true;
    }

    operations! { int_dot -> Value:
        /// `addend` plus the dot product of two unsigned vectors, computed in the addend's type.
        /// With an `I32` addend, each four bytes are one instruction where the target has it.
        udot(a, b, addend) [false, false];
        /// The same for signed vectors.
        sdot(a, b, addend) [true, true];
        /// The same where only `a` is signed.
        sudot(a, b, addend) [true, false];
    }

    /// `!a`, also of `I1`.
    #[track_caller]
    pub fn not(&mut self, a: impl Into<Operand>) -> Value {
        self.xor(a, -1)
    }

    /// `-a`.
    #[track_caller]
    pub fn neg(&mut self, a: impl Into<Operand>) -> Value {
        self.wrapping(BinaryOp::Sub, 0, a)
    }

    /// Gives the integer operations that `body` builds these facts, in addition to any that hold
    /// already.
    pub fn assume<T>(&mut self, facts: IntFacts, body: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.int_facts;
        self.int_facts |= facts.0;
        let result = body(self);
        self.int_facts = outer;
        result
    }

    /// Compares integers or pointers, giving an `I1` for each lane.
    #[track_caller]
    pub fn icmp(
        &mut self,
        condition: IntCond,
        a: impl Into<Operand>,
        b: impl Into<Operand>,
    ) -> Value {
        let operands = self.alike([a.into(), b.into()]);
        let ty = self.truth_type(operands[0]);
        self.emit(Op::ICmp(condition.front()), 0, ty, &operands)
    }

    /// `condition ? if_set : if_clear`, for values of any type. Between vectors, the condition may
    /// be a vector of `I1`.
    #[track_caller]
    pub fn select(
        &mut self,
        condition: impl Into<Operand>,
        if_set: impl Into<Operand>,
        if_clear: impl Into<Operand>,
    ) -> Value {
        let condition = self.value_as(Type::I1, condition.into());
        let [if_set, if_clear] = self.alike([if_set.into(), if_clear.into()]);
        self.emit(Op::Select, 0, if_set.ty(), &[condition, if_set, if_clear])
    }

    /// The type of a test of each lane.
    #[track_caller]
    pub(super) fn truth_type(&mut self, tested: Value) -> Type {
        let is_whole = tested.ty().as_fragment().is_none();
        self.require(is_whole, "a fragment's elements are tested one at a time");
        Type::I1.vector(tested.ty().lanes())
    }

    /// An operation that the user's facts do not speak of.
    #[track_caller]
    pub(super) fn wrapping(
        &mut self,
        op: BinaryOp,
        a: impl Into<Operand>,
        b: impl Into<Operand>,
    ) -> Value {
        self.int_binary(op, 0, [a.into(), b.into()])
    }

    /// `facts` are those that the operation can have.
    #[track_caller]
    fn int_binary(&mut self, op: BinaryOp, facts: u32, operands: [Operand; 2]) -> Value {
        let operands = self.alike(operands);
        let flags = self.int_facts & facts;
        self.emit(Op::Binary(op), flags, operands[0].ty(), &operands)
    }

    #[track_caller]
    fn int_type(&mut self, operands: &[Value]) -> Type {
        let suits = |ty: Type| ty.is_int() && ty.lane_bits() > 1;
        self.one_type(operands, suits, "this takes integers of one type")
    }

    #[track_caller]
    fn int_built_in<const N: usize>(
        &mut self,
        intrinsic: Intrinsic,
        operands: [Operand; N],
    ) -> Value {
        let operands = self.alike(operands);
        let ty = self.int_type(&operands);
        if intrinsic == Intrinsic::Elementwise(Ir::ByteSwap) && ty.lane() == Type::I8 {
            return operands[0];
        }
        self.built_in(intrinsic, ty, &operands)
    }

    #[track_caller]
    fn rotate(&mut self, op: Ir, operands: [Operand; 2]) -> Value {
        let [a, count] = self.alike(operands);
        self.int_built_in(Intrinsic::Elementwise(op), [a, a, count].map(Operand::from))
    }

    #[track_caller]
    fn overflowing(&mut self, op: Ir, signed: bool, operands: [Operand; 2]) -> (Value, Value) {
        let operands = self.alike(operands);
        let members = [self.int_type(&operands), self.truth_type(operands[0])];
        self.two_results(Intrinsic::Overflowing { op, signed }, members, &operands)
    }

    #[track_caller]
    fn int_dot(&mut self, signed: [bool; 2], [a, b, addend]: [Operand; 3]) -> Value {
        let ([a, b], [addend]) = (self.alike([a, b]), self.alike([addend]));
        let (factors, ty) = (self.int_type(&[a, b]), self.int_type(&[addend]));
        let suits = factors.is_numeric() && ty.is_scalar_int();
        self.require_of(
            suits,
            "this takes two vectors and a scalar",
            &[a, b, addend],
        );
        self.built_in(Intrinsic::IntDot(signed), ty, &[a, b, addend])
    }
}
