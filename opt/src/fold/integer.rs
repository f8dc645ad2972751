//! Rules for scalar integers and their conversions.

use rgcn_ir::{Flags, Inst, Op, Type, Value};

use super::Folder;

/// How many operations a truncation is pushed through.
const MAX_TRUNCATION_DEPTH: u32 = 8;

impl Folder<'_> {
    #[inline(always)]
    pub(super) fn fold_integer(&mut self, inst: &mut Inst) -> Option<Value> {
        let folded = match inst.op {
            Op::Add => self.fold_add(*inst),
            Op::Sub => self.fold_sub(*inst),
            Op::Mul => self.fold_mul(*inst),
            Op::And => self.fold_and(*inst),
            Op::Or => self.fold_or(inst),
            Op::Xor => self.fold_xor(*inst),
            Op::Shl | Op::LShr | Op::AShr => self.fold_shift(*inst),
            Op::UDiv | Op::URem | Op::SDiv | Op::SRem => self.fold_division(*inst),
            Op::SMin | Op::SMax | Op::UMin | Op::UMax => self.fold_min_max(*inst),
            Op::Abs => return self.is_non_negative(inst.args[0]).then_some(inst.args[0]),
            Op::UMulHi | Op::SMulHi => return self.is_zero(inst.args[1]),
            Op::Trunc => return self.fold_trunc(*inst),
            Op::ZExt => return self.fold_zext(inst),
            Op::SExt => return self.fold_sext(*inst),
            _ => return None,
        };
        if folded.is_some() {
            return folded;
        }
        inst.flags |= self.proven_flags(inst);
        if inst.ty == Type::I64 {
            self.narrow_to_32_bits(*inst)
        } else {
            None
        }
    }

    fn is_zero(&self, value: Value) -> Option<Value> {
        (self.bits(value) == Some(0)).then_some(value)
    }

    /// The `x` of `0 - x`.
    fn negated(&self, value: Value) -> Option<Value> {
        let inst = self.inst(value);
        (inst.op == Op::Sub && self.bits(inst.args[0]) == Some(0)).then_some(inst.args[1])
    }

    fn fold_add(&mut self, inst: Inst) -> Option<Value> {
        let [a, b, _] = inst.args;
        let Some(outer) = self.bits(b) else {
            if let Some(joined) = self.fold_funnel(inst) {
                return Some(joined);
            }
            let (kept, subtracted) = self
                .negated(b)
                .map(|x| (a, x))
                .or(self.negated(a).map(|x| (b, x)))?;
            return Some(self.binary(Op::Sub, kept, subtracted));
        };
        if outer == 0 {
            return Some(a);
        }
        if let Inst {
            op: Op::Sub,
            args: [minuend, x, _],
            ..
        } = self.inst(a)
        {
            return self
                .bits(minuend)
                .map(|inner| self.subtract_from(inner.wrapping_add(outer), x));
        }
        let (x, inner) = self.with_constant(Op::Add, a)?;
        let (ty, mut flags) = (inst.ty, inst.flags & self.inst(a).flags);
        let sum = inner.wrapping_add(outer);
        if ty.sign_extend(inner).checked_add(ty.sign_extend(outer)) != Some(ty.sign_extend(sum)) {
            flags.remove(Flags::NSW);
        }
        let sum = self.constant(ty, sum);
        Some(self.binary_with(Op::Add, flags, x, sum))
    }

    fn fold_sub(&mut self, inst: Inst) -> Option<Value> {
        let [a, b, _] = inst.args;
        if a == b {
            return Some(self.constant(inst.ty, 0));
        }
        if let Some(bits) = self.bits(b) {
            let negated = self.constant(inst.ty, bits.wrapping_neg());
            let flags = if negated == b {
                Flags::empty()
            } else {
                inst.flags & Flags::NSW
            };
            return Some(self.binary_with(Op::Add, flags, a, negated));
        }
        if let Some(x) = self.negated(b) {
            return Some(self.binary(Op::Add, a, x));
        }
        let (left, right) = (self.inst(a), self.inst(b));
        let ([x, y, _], [z, w, _]) = (left.args, right.args);
        match (left.op, right.op) {
            (Op::Add, _) if x == b || y == b => Some(if x == b { y } else { x }),
            (Op::Add, Op::Add) if x == z => Some(self.binary(Op::Sub, y, w)),
            (_, Op::Sub) if z == a => Some(w),
            (_, Op::And) if z == a => self
                .bits(w)
                .map(|mask| self.binary_const(Op::And, a, !mask)),
            (Op::Bitcast, Op::Bitcast) if self.ty(x).is_ptr() && self.ty(x) == self.ty(z) => self
                .distance(x, z)
                .map(|bytes| self.constant(inst.ty, bytes as u64)),
            _ => None,
        }
    }

    fn fold_mul(&mut self, inst: Inst) -> Option<Value> {
        let [a, b, _] = inst.args;
        let Some(factor) = self.bits(b) else {
            return self.fold_signed_product(inst);
        };
        if factor == 0 {
            Some(b)
        } else if factor == inst.ty.lane_mask() {
            Some(self.subtract_from(0, a))
        } else if factor.is_power_of_two() {
            let flags = if self.is_non_negative(b) {
                inst.flags
            } else {
                inst.flags & Flags::NUW
            };
            let amount = self.constant(inst.ty, factor.trailing_zeros().into());
            Some(self.binary_with(Op::Shl, flags, a, amount))
        } else {
            let (x, inner) = self
                .with_constant(Op::Mul, a)
                .filter(|_| inst.flags.is_empty())?;
            Some(self.binary_const(Op::Mul, x, inner.wrapping_mul(factor)))
        }
    }

    /// One instruction multiplies two words that are extended alike.
    fn fold_signed_product(&mut self, inst: Inst) -> Option<Value> {
        let [a, b, _] = inst.args;
        let (unsigned, signed) = if self.inst(a).op == Op::ZExt {
            (a, b)
        } else {
            (b, a)
        };
        let (word, other) = (
            self.operand_of(Op::ZExt, unsigned)?,
            self.operand_of(Op::SExt, signed)?,
        );
        let fits =
            [word, other].map(|word| self.ty(word)) == [Type::I32; 2] && self.is_non_negative(word);
        (fits && self.is_lowering).then(|| {
            let extended = self.share(&Inst::new(Op::SExt, inst.ty, &[word]));
            self.binary_with(Op::Mul, inst.flags & Flags::NSW, extended, signed)
        })
    }

    /// Splits a sum that carries nothing into its variable, its constant and the bits that the
    /// variable may have. Unrolling makes these of a lane's place within a small group.
    fn set_bits(&self, sum: Value) -> Option<(Value, u64, u64)> {
        let (x, set) = self.with_constant(Op::Add, sum)?;
        let unknown = self.known(x).possible_bits();
        (unknown & set == 0).then_some((x, set, unknown))
    }

    fn fold_and(&mut self, inst: Inst) -> Option<Value> {
        let [a, b, _] = inst.args;
        let Some(mask) = self.bits(b) else {
            return match self.fold_logic(inst) {
                None if inst.ty == Type::I1 => self.fold_range_test(a, b),
                folded => folded,
            };
        };
        let possible = self.known(a).possible_bits();
        if possible & mask == 0 {
            return Some(self.constant(inst.ty, 0));
        }
        if possible & !mask == 0 {
            return Some(a);
        }
        if let Some((x, set, unknown)) = self.set_bits(a) {
            if unknown & mask == 0 {
                return Some(self.constant(inst.ty, set & mask));
            }
            if unknown & !mask == 0 {
                return Some(self.binary_const(Op::Add, x, set & mask));
            }
        }
        if let Some(x) = self.demanded(a, mask) {
            return Some(self.binary(Op::And, x, b));
        }
        let (x, inner) = self.with_constant(Op::And, a)?;
        Some(self.binary_const(Op::And, x, inner & mask))
    }

    fn fold_or(&mut self, inst: &mut Inst) -> Option<Value> {
        let [a, b, _] = inst.args;
        match self.bits(b) {
            Some(0) => return Some(a),
            Some(bits) if bits == inst.ty.lane_mask() => return Some(b),
            Some(bits) => {
                if let Some((x, inner)) = self.with_constant(Op::Or, a) {
                    let (flags, bits) = (
                        inst.flags & self.inst(a).flags,
                        self.constant(inst.ty, bits | inner),
                    );
                    return Some(self.binary_with(Op::Or, flags, x, bits));
                }
            }
            None => {
                if let Some(folded) = self.fold_logic(*inst) {
                    return Some(folded);
                }
            }
        }
        if self.known(a).possible_bits() & self.known(b).possible_bits() == 0 {
            inst.flags |= Flags::DISJOINT;
        }
        self.fold_funnel(*inst)
    }

    /// Two shifts whose results fill one word between them, as in a rotation.
    fn fold_funnel(&mut self, inst: Inst) -> Option<Value> {
        let [a, b, _] = inst.args;
        let (left, right) = if self.inst(a).op == Op::Shl {
            (a, b)
        } else {
            (b, a)
        };
        let (left, right) = (self.inst(left), self.inst(right));
        let width = u64::from(inst.ty.bits());
        // The scalar unit shifts 64 bits as fast as 32.
        let is_long = || inst.ty == Type::I64 && !self.known(a).is_uniform;
        if (left.op, right.op) != (Op::Shl, Op::LShr) || inst.ty != Type::I32 && !is_long() {
            return None;
        }
        let ([high, up, _], [low, down, _]) = (left.args, right.args);
        let fills = match (self.bits(up), self.bits(down)) {
            (Some(up), Some(down)) => up.checked_add(down) == Some(width),
            // Both amounts may be zero.
            _ => inst.op == Op::Or && high == low && inst.ty == Type::I32 && self.cancel(up, down),
        };
        fills.then(|| {
            let amount = self.demanded(down, width - 1).unwrap_or(down);
            self.op(Op::FunnelShr, inst.ty, &[high, low, amount])
        })
    }

    /// Whether two amounts of shifts add up to a multiple of 32.
    fn cancel(&self, a: Value, b: Value) -> bool {
        let [a, b] = [a, b].map(|amount| self.demanded(amount, 31).unwrap_or(amount));
        [(a, b), (b, a)].into_iter().any(|(difference, amount)| {
            let Inst { op, args, .. } = self.inst(difference);
            op == Op::Sub
                && self.bits(args[0]).is_some_and(|bits| bits % 32 == 0)
                && self.demanded(args[1], 31).unwrap_or(args[1]) == amount
        })
    }

    fn fold_xor(&mut self, inst: Inst) -> Option<Value> {
        let [a, b, _] = inst.args;
        let Some(bits) = self.bits(b) else {
            return self.fold_logic(inst).or_else(|| self.disjoint_xor(a, b));
        };
        let inner = self.inst(a);
        match inner.op {
            _ if bits == 0 => Some(a),
            Op::ICmp => Some(self.emit(inner.with_imm(inner.int_cond().inverse() as u32))),
            Op::FCmp => Some(self.emit(inner.with_imm(inner.float_cond().inverse() as u32))),
            _ => match self.with_constant(Op::Xor, a) {
                Some((x, inner)) => Some(self.binary_const(Op::Xor, x, inner ^ bits)),
                None => self.disjoint_xor(a, b),
            },
        }
    }

    fn fold_shift(&mut self, inst: Inst) -> Option<Value> {
        let [a, b, _] = inst.args;
        if inst.op == Op::AShr && self.is_non_negative(a) {
            return Some(self.emit(Inst {
                op: Op::LShr,
                ..inst
            }));
        }
        let Some(amount) = self.bits(b) else {
            return self.is_zero(a);
        };
        let width = u64::from(inst.ty.bits());
        if amount == 0 {
            return Some(a);
        }
        if amount >= width {
            return Some(self.constant(inst.ty, 0));
        }
        if inst.op == Op::LShr
            && let Some((_, set, unknown)) = self.set_bits(a)
            && unknown >> amount == 0
        {
            return Some(self.constant(inst.ty, set >> amount));
        }
        let inner = self.inst(a);
        if !matches!(inner.op, Op::Shl | Op::LShr | Op::AShr) {
            let kept = match inst.op {
                Op::Shl => return None,
                _ => u64::MAX << amount,
            };
            let x = self.demanded(a, kept & inst.ty.lane_mask())?;
            return Some(self.binary(inst.op, x, b));
        }
        let (x, first) = self
            .with_constant(inner.op, a)
            .filter(|&(_, first)| first < width)?;
        let total = first + amount;
        Some(match (inner.op, inst.op) {
            (Op::AShr, Op::AShr) => self.binary_const(Op::AShr, x, total.min(width - 1)),
            (Op::Shl, Op::Shl) | (Op::LShr, Op::LShr) if total >= width => {
                self.constant(inst.ty, 0)
            }
            (Op::Shl, Op::Shl) | (Op::LShr, Op::LShr) => {
                let total = self.constant(inst.ty, total);
                self.binary_with(inst.op, inst.flags & inner.flags, x, total)
            }
            (Op::Shl, Op::LShr) if first == amount => {
                self.binary_const(Op::And, x, inst.ty.lane_mask() >> amount)
            }
            (Op::LShr | Op::AShr, Op::Shl) if first == amount => {
                self.binary_const(Op::And, x, u64::MAX << amount)
            }
            (Op::Shl, Op::AShr) if width == 32 && first <= amount => {
                let [offset, size] =
                    [amount - first, 32 - amount].map(|bits| self.constant(inst.ty, bits));
                self.op(Op::SBitField, inst.ty, &[x, offset, size])
            }
            // How C and OpenCL sign-extend a 32-bit index in a 64-bit variable.
            (Op::Shl, Op::AShr) if width == 64 && first == 32 => {
                let low = self.cast(Op::Trunc, Type::I32, x);
                let extended = self.cast(Op::SExt, Type::I64, low);
                let op = if amount < 32 { Op::Shl } else { Op::AShr };
                self.binary_const(op, extended, amount.abs_diff(32))
            }
            _ => return None,
        })
    }

    fn fold_division(&mut self, inst: Inst) -> Option<Value> {
        let [a, b, _] = inst.args;
        let is_remainder = matches!(inst.op, Op::URem | Op::SRem);
        if matches!(inst.op, Op::SDiv | Op::SRem) {
            let op = if is_remainder { Op::URem } else { Op::UDiv };
            return (self.is_non_negative(a) && self.is_non_negative(b))
                .then(|| self.emit(Inst { op, ..inst }));
        }
        let divisor = self.bits(b)?;
        if divisor == 0 || self.max(a) < divisor {
            return Some(if is_remainder {
                a
            } else {
                self.constant(inst.ty, 0)
            });
        }
        divisor.is_power_of_two().then(|| match is_remainder {
            true => self.binary_const(Op::And, a, divisor - 1),
            false => self.binary_const(Op::LShr, a, divisor.trailing_zeros().into()),
        })
    }

    fn fold_min_max(&mut self, inst: Inst) -> Option<Value> {
        let [a, b, _] = inst.args;
        let is_min = matches!(inst.op, Op::SMin | Op::UMin);
        if matches!(inst.op, Op::SMin | Op::SMax) {
            let op = if is_min { Op::UMin } else { Op::UMax };
            return (self.is_non_negative(a) && self.is_non_negative(b))
                .then(|| self.binary(op, a, b));
        }
        match self.bits(b) {
            Some(0) => Some(if is_min { b } else { a }),
            Some(bound) if self.max(a) <= bound => Some(if is_min { a } else { b }),
            _ => (a == b).then_some(a),
        }
    }

    /// Does a 64-bit operation in 32 bits where the upper half is zero throughout.
    fn narrow_to_32_bits(&mut self, inst: Inst) -> Option<Value> {
        let [a, b, _] = inst.args;
        let fits = |max: u64| max <= u32::MAX.into();
        let is_narrow = match inst.op {
            Op::Add | Op::Mul => self.unwrapped_max(&inst).is_some_and(fits),
            Op::Shl => self.max(b) < 32 && self.unwrapped_max(&inst).is_some_and(fits),
            Op::And => fits(self.max(a).min(self.max(b))),
            Op::LShr => fits(self.max(a)) && self.max(b) < 32,
            Op::Or | Op::Xor | Op::UDiv | Op::URem | Op::UMin | Op::UMax => {
                fits(self.max(a) | self.max(b))
            }
            _ => false,
        };
        is_narrow.then(|| {
            let [a, b] = [a, b].map(|operand| self.cast(Op::Trunc, Type::I32, operand));
            let narrow = self.binary_with(inst.op, inst.flags & Flags::DISJOINT, a, b);
            self.cast(Op::ZExt, Type::I64, narrow)
        })
    }

    fn fold_trunc(&mut self, inst: Inst) -> Option<Value> {
        let inner = self.inst(inst.args[0]);
        let [x, y, _] = inner.args;
        let is_wide = inner.ty == Type::I64 && inst.ty == Type::I32;
        match inner.op {
            Op::ZExt | Op::SExt | Op::Trunc => Some(self.resize(inner.op, inst.ty, x)),
            Op::Bitcast if is_wide && self.inst(x).op == Op::Build => {
                Some(self.slice(Type::I32, x, 0))
            }
            Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor | Op::Shl
                if is_wide && self.depth < MAX_TRUNCATION_DEPTH =>
            {
                let truncates_freely =
                    |value| matches!(self.inst(value).op, Op::Const | Op::ZExt | Op::SExt);
                let pays = match inner.op {
                    Op::Shl => self.max(y) < 32,
                    // Both halves of a product of two variables come from one instruction.
                    Op::Mul => self.bits(y).is_some(),
                    _ => truncates_freely(x) || truncates_freely(y),
                };
                pays.then(|| {
                    let [x, y] = [x, y].map(|operand| self.cast(Op::Trunc, Type::I32, operand));
                    self.binary_with(inner.op, inner.flags & Flags::DISJOINT, x, y)
                })
            }
            _ => (self.demanded(inst.args[0], inst.ty.lane_mask()))
                .map(|x| self.cast(Op::Trunc, inst.ty, x)),
        }
    }

    fn fold_zext(&mut self, inst: &mut Inst) -> Option<Value> {
        let inner = self.inst(inst.args[0]);
        let x = inner.args[0];
        match inner.op {
            Op::ZExt => Some(self.cast(Op::ZExt, inst.ty, x)),
            Op::Trunc if inner.ty.bits() < 32 && inst.ty.bits() >= 32 => {
                let word = self.resize(Op::ZExt, Type::I32, x);
                let masked = self.binary_const(Op::And, word, inner.ty.lane_mask());
                Some(self.cast(Op::ZExt, inst.ty, masked))
            }
            _ => {
                inst.flags = Flags::empty();
                None
            }
        }
    }

    fn fold_sext(&mut self, inst: Inst) -> Option<Value> {
        let a = inst.args[0];
        let inner = self.inst(a);
        if self.is_non_negative(a) {
            return Some(self.cast(Op::ZExt, inst.ty, a));
        }
        match inner.op {
            Op::SExt => Some(self.cast(Op::SExt, inst.ty, inner.args[0])),
            Op::Trunc if self.magnitude(inner.args[0]) <= inner.ty.lane_mask() >> 1 => {
                Some(self.resize(Op::SExt, inst.ty, inner.args[0]))
            }
            _ => None,
        }
    }
}
