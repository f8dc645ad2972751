//! Operations on `i32` and `i64` that the hardware lacks, other than division.

use rgcn_gpus::Feature;
use rgcn_ir::{Flags, Inst, IntCond, Op, Type, Value};

use crate::fold::Folder;

impl Folder<'_> {
    pub(super) fn expand_integer(&mut self, inst: Inst) -> Option<Value> {
        let [a, b, c] = inst.args;
        Some(match inst.op {
            Op::UDiv | Op::URem | Op::SDiv | Op::SRem => self.expand_division(inst),
            Op::UAddSat | Op::SAddSat | Op::USubSat | Op::SSubSat if self.can_clamp(inst) => {
                return None;
            }
            Op::UAddSat => {
                let room = self.not(b);
                let kept = self.binary(Op::UMin, a, room);
                self.binary(Op::Add, kept, b)
            }
            Op::USubSat => {
                let greater = self.binary(Op::UMax, a, b);
                self.binary(Op::Sub, greater, b)
            }
            Op::SAddSat | Op::SSubSat => self.saturate_signed(inst),
            Op::FunnelShl if inst.ty == Type::I32 => self.funnel_left_32(a, b, c),
            _ if inst.ty == Type::I32 => return None,
            Op::FunnelShl | Op::FunnelShr => self.funnel_64(inst),
            Op::UMulHi => self.multiply_high_64(a, b),
            Op::SMulHi => {
                // A negative operand read as unsigned adds the other operand to the high half.
                let unsigned = self.multiply_high_64(a, b);
                [(a, b), (b, a)].into_iter().fold(unsigned, |high, (x, y)| {
                    let sign = self.sign_mask(x);
                    let excess = self.binary(Op::And, sign, y);
                    self.binary(Op::Sub, high, excess)
                })
            }
            Op::SMin => self.keep_if(IntCond::Slt, a, b),
            Op::SMax => self.keep_if(IntCond::Sgt, a, b),
            Op::UMin => self.keep_if(IntCond::Ult, a, b),
            Op::UMax => self.keep_if(IntCond::Ugt, a, b),
            Op::Abs => {
                let sign = self.sign_mask(a);
                self.apply_sign(a, sign)
            }
            Op::Ctlz | Op::Cttz | Op::Ctpop => self.count_64(inst.op, a),
            Op::BitReverse | Op::ByteSwap => {
                let [high, low] = self.halves(a).map(|half| self.unary(inst.op, half));
                self.join_halves(low, high)
            }
            _ => return None,
        })
    }

    /// Whether a vector instruction saturates it. Uniform operands are better left to the scalar
    /// unit.
    fn can_clamp(&self, inst: Inst) -> bool {
        let is_uniform = inst.args[..2]
            .iter()
            .all(|&operand| self.known(operand).is_uniform);
        inst.ty == Type::I32 && self.setting.target.has(Feature::PackedMath) && !is_uniform
    }

    fn keep_if(&mut self, cond: IntCond, a: Value, b: Value) -> Value {
        let keeps = self.icmp(cond, a, b);
        self.select(keeps, a, b)
    }

    /// The result has overflowed if it moved away from `a` in the wrong direction.
    fn saturate_signed(&mut self, inst: Inst) -> Value {
        let [a, b, _] = inst.args;
        let (op, lowers) = if inst.op == Op::SAddSat {
            (Op::Add, IntCond::Slt)
        } else {
            (Op::Sub, IntCond::Sgt)
        };
        let wrapped = self.binary(op, a, b);
        let should_fall = self.icmp_const(lowers, b, 0);
        let fell = self.icmp(IntCond::Slt, wrapped, a);
        let overflowed = self.binary(Op::Xor, should_fall, fell);
        let sign = self.sign_mask(wrapped);
        let limit = self.binary_const(Op::Xor, sign, 1 << (inst.ty.bits() - 1));
        self.select(overflowed, limit, wrapped)
    }

    fn funnel_left_32(&mut self, high: Value, low: Value, amount: Value) -> Value {
        let shift_right =
            |folder: &mut Self, args: [Value; 3]| folder.op(Op::FunnelShr, Type::I32, &args);
        match self.bits(amount).map(|amount| amount % 32) {
            Some(0) => high,
            Some(amount) => {
                let amount = self.constant(Type::I32, 32 - amount);
                shift_right(self, [high, low, amount])
            }
            // One step, then `31 - amount`, because a shift by 32 would be one by 0.
            None => {
                let (one, rest) = (self.int32(1), self.not(amount));
                let args = [
                    self.binary(Op::LShr, high, one),
                    shift_right(self, [high, low, one]),
                    rest,
                ];
                shift_right(self, args)
            }
        }
    }

    /// Chooses three of the four words by bit 5 of the amount, and shifts those.
    fn funnel_64(&mut self, inst: Inst) -> Value {
        let ([w2, w3], [w0, w1]) = (self.halves(inst.args[0]), self.halves(inst.args[1]));
        let amount = self.cast(Op::Trunc, Type::I32, inst.args[2]);
        let whole_word = self.binary_const(Op::And, amount, 32);
        let cond = if inst.op == Op::FunnelShl {
            IntCond::Eq
        } else {
            IntCond::Ne
        };
        let takes_upper = self.icmp_const(cond, whole_word, 0);
        let [x0, x1, x2] = [(w1, w0), (w2, w1), (w3, w2)]
            .map(|(upper, lower)| self.select(takes_upper, upper, lower));
        let [low, high] =
            [[x1, x0, amount], [x2, x1, amount]].map(|args| self.op(inst.op, Type::I32, &args));
        self.join_halves(low, high)
    }

    /// Long multiplication, in steps of `u32 * u32 + u64` that cannot overflow.
    fn multiply_high_64(&mut self, a: Value, b: Value) -> Value {
        let ([a0, a1], [b0, b1]) = (self.halves(a), self.halves(b));
        let multiply_add = |folder: &mut Self, terms: [Value; 3]| {
            let [x, y, addend] = terms.map(|term| folder.cast(Op::ZExt, Type::I64, term));
            let product = folder.binary(Op::Mul, x, y);
            folder.binary(Op::Add, product, addend)
        };
        let carry = self.binary(Op::UMulHi, a0, b0);
        let first = multiply_add(self, [a1, b0, carry]);
        // A truncation would be made into a product of its own.
        let [first_low, first_high] = [0, 4].map(|byte| self.slice(Type::I32, first, byte));
        let second = multiply_add(self, [a0, b1, first_low]);
        let [_, second_high] = self.halves(second);
        let top = multiply_add(self, [a1, b1, first_high]);
        let second_high = self.cast(Op::ZExt, Type::I64, second_high);
        self.binary(Op::Add, top, second_high)
    }

    fn count_64(&mut self, op: Op, a: Value) -> Value {
        let [low, high] = self.halves(a);
        let count = if op == Op::Ctpop {
            let counts = [low, high].map(|half| self.unary(op, half));
            self.binary(Op::Add, counts[0], counts[1])
        } else {
            let (first, second) = if op == Op::Ctlz {
                (high, low)
            } else {
                (low, high)
            };
            let within_first =
                self.emit(Inst::new(op, Type::I32, &[first]).with_flags(Flags::NON_ZERO));
            let within_second = self.unary(op, second);
            let beyond = self.binary_const(Op::Add, within_second, 32);
            let is_empty = self.icmp_const(IntCond::Eq, first, 0);
            self.select(is_empty, beyond, within_first)
        };
        self.cast(Op::ZExt, Type::I64, count)
    }
}
