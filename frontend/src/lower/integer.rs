//! Arithmetic on integers of any width, in terms of the widths that the IR has.

use rgcn_ir::{IntCond, Op, Type, Value};
use smallvec::{SmallVec, smallvec};

use super::code::Code;

pub(super) type Limbs = SmallVec<[Value; 2]>;

/// An integer, low limb first. The limbs have the type [`limb_type`], and bits beyond the width are
/// zero.
#[derive(Clone, Debug)]
pub(super) struct Int {
    pub bits: u32,
    pub limbs: Limbs,
}

pub(super) fn limb_type(bits: u32) -> Type {
    match bits {
        8 => Type::I8,
        16 => Type::I16,
        ..=32 => Type::I32,
        _ => Type::I64,
    }
}

impl Int {
    pub fn low(&self) -> Value {
        self.limbs[0]
    }

    fn top(&self) -> Value {
        self.limbs[self.limbs.len() - 1]
    }

    /// The bits of the top limb that lie beyond the width.
    fn padding(&self) -> u32 {
        self.bits.wrapping_neg() % limb_type(self.bits).lane_bits()
    }

    /// Whether the IR has a type of this width to compute with.
    pub fn is_native(&self) -> bool {
        matches!(self.bits, 8 | 16 | 32 | 64)
    }
}

impl Code<'_> {
    /// A scalar of any of the IR's integer types.
    pub fn int(&mut self, value: Value) -> Int {
        let bits = self.ty(value).lane_bits();
        Int {
            bits,
            limbs: smallvec![self.resize(value, limb_type(bits), false)],
        }
    }

    pub fn int_constant(&mut self, bits: u32, value: i64) -> Int {
        let limb = |index| (if index == 0 { value } else { value >> 63 }) as u64;
        let limbs = (0..bits.div_ceil(64))
            .map(|index| self.constant(limb_type(bits), limb(index)))
            .collect();
        self.masked(bits, limbs)
    }

    /// Clears the bits beyond the width.
    pub fn masked(&mut self, bits: u32, limbs: Limbs) -> Int {
        let mut int = Int { bits, limbs };
        if int.padding() != 0 {
            let top = self.binary_const(
                Op::And,
                int.top(),
                limb_type(bits).lane_mask() >> int.padding(),
            );
            int.limbs.pop();
            int.limbs.push(top);
        }
        int
    }

    /// The limbs with the sign copied into the bits beyond the width.
    pub fn signed_limbs(&mut self, int: &Int) -> Limbs {
        let raised = self.binary_const(Op::Shl, int.top(), int.padding().into());
        let mut limbs = Limbs::from_slice(&int.limbs[..int.limbs.len() - 1]);
        limbs.push(self.binary_const(Op::AShr, raised, int.padding().into()));
        limbs
    }

    pub fn int_resize(&mut self, int: &Int, bits: u32, signed: bool) -> Int {
        if bits == int.bits {
            return int.clone();
        }
        let (signed, count) = (signed && bits > int.bits, bits.div_ceil(64) as usize);
        let mut limbs = if signed {
            self.signed_limbs(int)
        } else {
            int.limbs.clone()
        };
        limbs.truncate(count);
        limbs[0] = self.resize(limbs[0], limb_type(bits), signed);
        if limbs.len() < count {
            let top = limbs[limbs.len() - 1];
            limbs.resize(
                count,
                if signed {
                    self.binary_const(Op::AShr, top, 63)
                } else {
                    self.constant(Type::I64, 0)
                },
            );
        }
        if signed || bits < int.bits {
            self.masked(bits, limbs)
        } else {
            Int { bits, limbs }
        }
    }

    /// Bits `offset..offset + bits`, which must lie within `int`.
    pub fn field(&mut self, int: &Int, offset: u32, bits: u32) -> Int {
        let (first, shift) = ((offset / 64) as usize, offset % 64);
        let mut limbs = Limbs::new();
        for index in 0..bits.div_ceil(64) {
            let mut limb =
                self.binary_const(Op::LShr, int.limbs[first + index as usize], shift.into());
            if shift + (bits - 64 * index).min(64) > 64 {
                let high = self.binary_const(
                    Op::Shl,
                    int.limbs[first + index as usize + 1],
                    (64 - shift).into(),
                );
                limb = self.binary(Op::Or, limb, high);
            }
            limbs.push(self.resize(limb, limb_type(bits), false));
        }
        if offset + bits == int.bits {
            Int { bits, limbs }
        } else {
            self.masked(bits, limbs)
        }
    }

    /// Sets the bits of `field` in `int` from `offset` on. They must lie within `int` and be clear.
    pub fn deposit(&mut self, int: &mut Int, offset: u32, field: &Int) {
        let (first, shift) = ((offset / 64) as usize, offset % 64);
        for (index, &limb) in field.limbs.iter().enumerate() {
            let limb = self.resize(limb, limb_type(int.bits), false);
            let low = self.binary_const(Op::Shl, limb, shift.into());
            int.limbs[first + index] = self.binary(Op::Or, int.limbs[first + index], low);
            if shift + (field.bits - 64 * index as u32).min(64) > 64 {
                let high = self.binary_const(Op::LShr, limb, (64 - shift).into());
                int.limbs[first + index + 1] =
                    self.binary(Op::Or, int.limbs[first + index + 1], high);
            }
        }
    }

    pub fn int_select(&mut self, cond: Value, a: &Int, b: &Int) -> Int {
        Int {
            bits: a.bits,
            limbs: a
                .limbs
                .iter()
                .zip(&b.limbs)
                .map(|(&a, &b)| self.select(cond, a, b))
                .collect(),
        }
    }

    pub fn is_negative(&mut self, int: &Int) -> Value {
        let raised = self.binary_const(Op::Shl, int.top(), int.padding().into());
        self.icmp_const(IntCond::Slt, raised, 0)
    }

    pub fn negate_if(&mut self, cond: Value, int: &Int) -> Int {
        let zero = self.int_constant(int.bits, 0);
        let negated = self.int_binary(Op::Sub, &zero, int);
        self.int_select(cond, &negated, int)
    }

    pub fn int_compare(&mut self, cond: IntCond, a: &Int, b: &Int) -> Value {
        use IntCond::*;
        let (a, b) = match cond.is_signed() {
            true => (self.signed_limbs(a), self.signed_limbs(b)),
            false => (a.limbs.clone(), b.limbs.clone()),
        };
        let unsigned = match cond {
            Slt => Ult,
            Sle => Ule,
            Sgt => Ugt,
            Sge => Uge,
            other => other,
        };
        let cond_at = |index: usize| if index + 1 == a.len() { cond } else { unsigned };
        let mut result = self.icmp(cond_at(0), a[0], b[0]);
        for index in 1..a.len() {
            let here = self.icmp(cond_at(index), a[index], b[index]);
            result = match cond {
                Eq => self.binary(Op::And, result, here),
                Ne => self.binary(Op::Or, result, here),
                _ => {
                    let tied = self.icmp(Eq, a[index], b[index]);
                    self.select(tied, result, here)
                }
            };
        }
        result
    }

    /// Any of the IR's operations on two integers of one width.
    pub fn int_binary(&mut self, op: Op, a: &Int, b: &Int) -> Int {
        let bits = a.bits;
        let limbs = match op {
            _ if a.is_native() => smallvec![self.binary(op, a.low(), b.low())],
            Op::And | Op::Or | Op::Xor => {
                let limbs = a
                    .limbs
                    .iter()
                    .zip(&b.limbs)
                    .map(|(&a, &b)| self.binary(op, a, b))
                    .collect();
                return Int { bits, limbs };
            }
            Op::SMin | Op::SMax | Op::UMin | Op::UMax => {
                let cond = if matches!(op, Op::SMin | Op::SMax) {
                    IntCond::Slt
                } else {
                    IntCond::Ult
                };
                let less = self.int_compare(cond, a, b);
                let (if_less, otherwise) = if matches!(op, Op::SMin | Op::UMin) {
                    (a, b)
                } else {
                    (b, a)
                };
                return self.int_select(less, if_less, otherwise);
            }
            Op::UAddSat | Op::SAddSat | Op::USubSat | Op::SSubSat => {
                return self.saturating(op, a, b);
            }
            Op::SDiv | Op::SRem if bits <= 64 => {
                let (a, b) = (self.signed_limbs(a)[0], self.signed_limbs(b)[0]);
                smallvec![self.binary(op, a, b)]
            }
            Op::AShr if bits <= 64 => {
                let a = self.signed_limbs(a)[0];
                smallvec![self.binary(op, a, b.low())]
            }
            _ if bits <= 64 => smallvec![self.binary(op, a.low(), b.low())],
            Op::Add | Op::Sub => self.wide_add(op, &a.limbs, &b.limbs),
            Op::Mul => self.wide_multiply(&a.limbs, &b.limbs),
            Op::Shl | Op::LShr | Op::AShr => self.wide_shift(op, a, b.low()),
            _ => return self.wide_divide(op, a, b),
        };
        self.masked(bits, limbs)
    }

    /// An operation whose second operand is a constant.
    pub fn int_binary_const(&mut self, op: Op, a: &Int, value: i64) -> Int {
        let b = self.int_constant(a.bits, value);
        self.int_binary(op, a, &b)
    }

    /// The wrapped result of `add`, `sub`, `mul` or `shl`, and whether it differs from the exact
    /// one.
    pub fn overflowing(&mut self, op: Op, signed: bool, a: &Int, b: &Int) -> (Int, Value) {
        if op == Op::Mul {
            let (a_wide, b_wide) = (
                self.int_resize(a, 2 * a.bits, signed),
                self.int_resize(b, 2 * a.bits, signed),
            );
            let exact = self.int_binary(op, &a_wide, &b_wide);
            let (result, high) = (
                self.field(&exact, 0, a.bits),
                self.field(&exact, a.bits, a.bits),
            );
            let expected = match signed {
                true => self.int_binary_const(Op::AShr, &result, i64::from(a.bits) - 1),
                false => self.int_constant(a.bits, 0),
            };
            return (result, self.int_compare(IntCond::Ne, &high, &expected));
        }
        let result = self.int_binary(op, a, b);
        let overflow = match (op, signed) {
            (Op::Shl, _) => {
                let restored =
                    self.int_binary(if signed { Op::AShr } else { Op::LShr }, &result, b);
                self.int_compare(IntCond::Ne, &restored, a)
            }
            (Op::Add, false) => self.int_compare(IntCond::Ult, &result, a),
            (_, false) => self.int_compare(IntCond::Ult, a, b),
            _ => {
                // Adding a negative number, or subtracting one that is not, must not increase the
                // value.
                let cond = if op == Op::Add {
                    IntCond::Slt
                } else {
                    IntCond::Sgt
                };
                let (moved, negative) = (self.int_compare(cond, &result, a), self.is_negative(b));
                self.binary(Op::Xor, moved, negative)
            }
        };
        (result, overflow)
    }

    /// The largest signed value, or if `negative` holds the smallest.
    pub fn signed_limit(&mut self, bits: u32, negative: Value) -> Int {
        let (mut smallest, one) = (self.int_constant(bits, 0), self.int_constant(1, 1));
        self.deposit(&mut smallest, bits - 1, &one);
        let largest = self.int_binary_const(Op::Xor, &smallest, -1);
        self.int_select(negative, &smallest, &largest)
    }

    fn saturating(&mut self, op: Op, a: &Int, b: &Int) -> Int {
        let base = if matches!(op, Op::UAddSat | Op::SAddSat) {
            Op::Add
        } else {
            Op::Sub
        };
        self.saturate(base, matches!(op, Op::SAddSat | Op::SSubSat), a, b)
    }

    /// `add`, `sub` or `shl`, clamped to the type's range.
    pub fn saturate(&mut self, op: Op, signed: bool, a: &Int, b: &Int) -> Int {
        let (result, overflow) = self.overflowing(op, signed, a, b);
        let limit = if signed {
            let negative = self.is_negative(a);
            self.signed_limit(a.bits, negative)
        } else {
            self.int_constant(a.bits, if op == Op::Sub { 0 } else { -1 })
        };
        self.int_select(overflow, &limit, &result)
    }

    /// Any of the IR's operations on one integer.
    pub fn int_unary(&mut self, op: Op, int: &Int) -> Int {
        let (bits, padding) = (int.bits, int.padding());
        if int.is_native() {
            return Int {
                bits,
                limbs: smallvec![self.same(op, &[int.low()])],
            };
        }
        match op {
            Op::Abs => {
                let negative = self.is_negative(int);
                self.negate_if(negative, int)
            }
            Op::BitReverse | Op::ByteSwap => {
                let limbs = int
                    .limbs
                    .iter()
                    .rev()
                    .map(|&limb| self.same(op, &[limb]))
                    .collect();
                self.field(
                    &Int {
                        bits: bits + padding,
                        limbs,
                    },
                    padding,
                    bits,
                )
            }
            _ => {
                let mut limbs = int.limbs.clone();
                if op == Op::Cttz {
                    limbs.reverse();
                }
                // The limb where counting starts comes last, and overrides the others unless it is
                // zero.
                let mut total = self.same(op, &[limbs[0]]);
                for &limb in &limbs[1..] {
                    let count = self.same(op, &[limb]);
                    let sum = self.binary(Op::Add, total, count);
                    total = if op == Op::Ctpop {
                        sum
                    } else {
                        let empty = self.icmp_const(IntCond::Eq, limb, 0);
                        self.select(empty, sum, count)
                    };
                }
                let total = match op {
                    Op::Ctlz => self.binary_const(Op::Sub, total, padding.into()),
                    Op::Cttz => self.binary_const(Op::UMin, total, bits.into()),
                    _ => total,
                };
                let total = self.int(total);
                self.int_resize(&total, bits, false)
            }
        }
    }

    pub fn funnel_shift(&mut self, op: Op, high: &Int, low: &Int, amount: &Int) -> Int {
        let bits = high.bits;
        if bits == 1 {
            return if op == Op::FunnelShl {
                high.clone()
            } else {
                low.clone()
            };
        }
        let amount = match bits.is_power_of_two() {
            true => self.int_binary_const(Op::And, amount, i64::from(bits) - 1),
            false => self.int_binary_const(Op::URem, amount, bits.into()),
        };
        let last = self.int_constant(bits, i64::from(bits) - 1);
        let rest = self.int_binary(Op::Sub, &last, &amount);
        let (kept, kept_op, other, other_op) = match op {
            Op::FunnelShl => (high, Op::Shl, low, Op::LShr),
            _ => (low, Op::LShr, high, Op::Shl),
        };
        let kept = self.int_binary(kept_op, kept, &amount);
        // Two steps, because the whole distance may equal the width.
        let other = self.int_binary_const(other_op, other, 1);
        let other = self.int_binary(other_op, &other, &rest);
        self.int_binary(Op::Or, &kept, &other)
    }
}
