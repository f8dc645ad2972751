//! Shapes that optimisers and selectors look for, some with facts that hold by construction.

use super::body::{Body, FLOATS, INTS};
use rgcn_ir::eval::Format;
use rgcn_ir::{Flags, FloatCond, Inst, IntCond, Op, Type, Value};

impl Body<'_> {
    pub fn idiom(&mut self, ty: Type, depth: u32) -> Value {
        let (a, b) = (self.tree(ty, depth), self.operand(ty, depth));
        if ty.is_float() {
            self.float_idiom(ty, a, b)
        } else {
            self.int_idiom(ty, a, b)
        }
    }

    fn float_idiom(&mut self, ty: Type, a: Value, b: Value) -> Value {
        let format = Format::of(ty).unwrap();
        match self.below(if ty.is_vector() { 2 } else { 5 }) {
            0 => {
                let (low, high) = self.pick(&[(0.0, 1.0), (0.0, 1.0), (-2.0, 4.0), (3.0, 1.0)]);
                let mut steps = [(Op::FMax, low), (Op::FMin, high)];
                steps.rotate_left(self.below(2) as usize);
                steps.into_iter().fold(a, |x, (op, bound)| {
                    self.with_constant(op, x, format.round(bound))
                })
            }
            1 => {
                let [a, b] = [a, b].map(|x| {
                    let modifiers =
                        self.pick::<&[Op]>(&[&[], &[Op::FNeg], &[Op::FAbs], &[Op::FAbs, Op::FNeg]]);
                    modifiers.iter().fold(x, |x, &op| self.b.unary(op, x))
                });
                let (product, c) = (self.b.binary(Op::FMul, a, b), self.leaf(ty));
                let op = self.pick(&[Op::FAdd, Op::FSub]);
                self.b.binary(op, product, c)
            }
            2 => {
                let cond = self.pick(FloatCond::ALL);
                let holds = self.b.fcmp(cond, a, b);
                self.b.select(holds, a, b)
            }
            3 => {
                let (power, shift) = (self.leaf(Type::I32), self.pick(&[0, 14, 23, 27]));
                let power = self.b.binary_const(Op::AShr, power, shift);
                self.b.op(Op::Ldexp, ty, &[a, power])
            }
            _ => {
                let other = self.pick(&FLOATS);
                let convert = |this: &mut Self, x, to| {
                    if other == ty {
                        x
                    } else {
                        this.b.cast(Op::FConvert, to, x)
                    }
                };
                let [a, b, c] = [a, b, self.leaf(ty)].map(|x| convert(self, x, other));
                let result = match self.pick(&[Op::FAdd, Op::FMul, Op::Fma]) {
                    Op::Fma => self.b.op(Op::Fma, other, &[a, b, c]),
                    op => self.b.binary(op, a, b),
                };
                convert(self, result, ty)
            }
        }
    }

    fn int_idiom(&mut self, ty: Type, a: Value, b: Value) -> Value {
        let width = ty.lane_bits();
        let amount = u64::from(if self.chance(50) {
            self.below(width)
        } else {
            self.below(width / 8) * 8
        });
        let low = ty.lane_mask() >> self.below(width);
        let right = self.pick(&[Op::LShr, Op::AShr]);
        match self.below(if ty.is_vector() { 8 } else { 11 }) {
            0 => {
                let shifted = self.with_constant(right, a, amount);
                self.with_constant(Op::And, shifted, low)
            }
            1 => {
                let (up, down) = (self.with_constant(Op::Shl, a, amount), self.below(width));
                let down = if self.chance(50) { amount } else { down.into() };
                let shift = self.splat(ty, down);
                self.b.binary_with(
                    right,
                    if down <= amount {
                        Flags::EXACT
                    } else {
                        Flags::empty()
                    },
                    up,
                    shift,
                )
            }
            2 => {
                let ops = [
                    Op::Add,
                    Op::Mul,
                    Op::Xor,
                    Op::And,
                    Op::Or,
                    Op::Sub,
                    Op::SMin,
                    Op::SMax,
                    Op::UMin,
                    Op::UMax,
                ];
                let (first, second, c) = (self.pick(&ops), self.pick(&ops), self.operand(ty, 0));
                let inner = if self.chance(25) {
                    self.with_constant(Op::Shl, a, amount)
                } else {
                    self.b.binary(first, a, b)
                };
                self.b.binary(second, inner, c)
            }
            3 => {
                let mask = if self.chance(50) { low } else { low << amount };
                let (a, b) = (
                    self.with_constant(Op::And, a, mask),
                    self.with_constant(Op::And, b, !mask),
                );
                let flags = self.pick(&[Flags::DISJOINT, Flags::empty()]);
                self.b.binary_with(Op::Or, flags, a, b)
            }
            4 => {
                let kept = self
                    .pick(&[7, 8, 15, 16, 22, 23, 24, 25, 31, 32, 33])
                    .min(width - 1);
                let [a, b] = [a, b].map(|x| self.with_constant(right, x, (width - kept).into()));
                match self.pick(&[
                    Op::Mul,
                    Op::Mul,
                    Op::Add,
                    Op::Sub,
                    Op::UDiv,
                    Op::SDiv,
                    Op::SRem,
                    Op::URem,
                ]) {
                    op @ (Op::Add | Op::Sub | Op::Mul) => {
                        let fits = if op == Op::Mul {
                            2 * kept < width
                        } else {
                            kept + 1 < width
                        };
                        let unsigned = if right == Op::LShr && op != Op::Sub {
                            Flags::NUW
                        } else {
                            Flags::empty()
                        };
                        self.b.binary_with(
                            op,
                            if fits {
                                Flags::NSW | unsigned
                            } else {
                                Flags::empty()
                            },
                            a,
                            b,
                        )
                    }
                    op => {
                        let odd = self.with_constant(Op::Or, b, 1);
                        self.b.binary(op, a, odd)
                    }
                }
            }
            5 => {
                let op = self.pick(&[Op::UDiv, Op::SDiv, Op::URem, Op::SRem, Op::Mul]);
                let noise = self.random.next_u64();
                let divisor = self.pick(&[
                    3,
                    7,
                    10,
                    1 << amount,
                    noise & low,
                    (noise % 50).wrapping_neg(),
                ]) & ty.lane_mask();
                self.with_constant(
                    op,
                    a,
                    if divisor == 0 || divisor == ty.lane_mask() {
                        641
                    } else {
                        divisor
                    },
                )
            }
            6 => {
                let amount = amount.max(1);
                let b = self.pick(&[a, b]);
                let (high, low) = (
                    self.with_constant(Op::Shl, a, amount),
                    self.with_constant(Op::LShr, b, u64::from(width) - amount),
                );
                self.b.binary(Op::Or, high, low)
            }
            7 => {
                let (nonzero, op) = (
                    self.with_constant(Op::Or, a, 1 << amount),
                    self.pick(&[Op::Ctlz, Op::Cttz]),
                );
                self.b
                    .push(Inst::new(op, ty, &[nonzero]).with_flags(Flags::NON_ZERO))
            }
            8 => {
                let cond = self.pick(IntCond::ALL);
                let holds = self.b.icmp(cond, a, b);
                self.b.select(holds, a, b)
            }
            9 => {
                let (sum, c) = (self.b.binary(Op::Add, a, b), self.leaf(ty));
                let carry = self.b.icmp(IntCond::Ult, sum, a);
                let (carry, op) = (self.resize(carry, ty), self.pick(&[Op::Add, Op::Sub]));
                self.b.binary(op, c, carry)
            }
            _ => {
                let (other, op) = (self.pick(&INTS), self.pick(&[Op::Mul, Op::Add, Op::And]));
                let [a, b] = [a, b]
                    .map(|x| self.resize(x, other))
                    .map(|x| self.resize(x, ty));
                let (product, c) = (self.b.binary(op, a, b), self.leaf(ty));
                self.b.binary(Op::Add, product, c)
            }
        }
    }
}
