//! Rules for comparisons and selects.

use rgcn_ir::eval::{Format, compare_ints};
use rgcn_ir::{Flags, FloatCond, Inst, IntCond, Op, Space, Type, Value};

use super::Folder;

impl Folder<'_> {
    fn truth(&mut self, holds: bool) -> Option<Value> {
        Some(self.constant(Type::I1, holds.into()))
    }

    pub(super) fn fold_int_compare(&mut self, inst: &mut Inst) -> Option<Value> {
        inst.flags = Flags::empty();
        if self.bits(inst.args[0]).is_some() {
            inst.args.swap(0, 1);
            *inst = inst.with_imm(inst.int_cond().swapped() as u32);
        }
        let ([a, b, _], cond) = (inst.args, inst.int_cond());
        let ty = self.ty(a);
        if a == b {
            return self.truth(compare_ints(cond, ty, 0, 0));
        }
        if ty.is_ptr() {
            return self.fold_pointer_compare(cond, a, b);
        }
        if let Some(folded) = self
            .bits(b)
            .and_then(|bits| self.fold_compare_with_constant(cond, a, bits))
        {
            return Some(folded);
        }
        if let Some(folded) = self.fold_compare_of_variables(cond, a, b) {
            return Some(folded);
        }
        if ty != Type::I64 {
            return None;
        }
        let fits_signed = |value| {
            let inst = self.inst(value);
            inst.op == Op::SExt || self.magnitude(value) <= i32::MAX as u64
        };
        let cond = if fits_signed(a) && fits_signed(b) {
            cond
        } else if self.max(a) | self.max(b) <= u32::MAX.into() {
            unsigned(cond)
        } else {
            return None;
        };
        let [a, b] = [a, b].map(|operand| self.cast(Op::Trunc, Type::I32, operand));
        Some(self.icmp(cond, a, b))
    }

    fn fold_compare_of_variables(&mut self, cond: IntCond, a: Value, b: Value) -> Option<Value> {
        let (left, right) = (self.inst(a), self.inst(b));
        let [x, y] = [left.args[0], right.args[0]];
        // C compares narrow integers as words. Lowering may widen them again.
        if left.op == right.op && matches!(left.op, Op::SExt | Op::ZExt) {
            let is_narrow = !self.is_lowering && self.ty(x) == self.ty(y) && self.ty(x) != Type::I1;
            let cond = if left.op == Op::ZExt {
                unsigned(cond)
            } else {
                cond
            };
            return is_narrow.then(|| self.icmp(cond, x, y));
        }
        let needed = match cond {
            IntCond::Eq | IntCond::Ne => Flags::empty(),
            _ if cond.is_signed() => Flags::NSW,
            _ => Flags::NUW,
        };
        let split = |value: Value| {
            (self.with_constant(Op::Add, value))
                .filter(|_| self.inst(value).flags.contains(needed))
                .unwrap_or((value, 0))
        };
        let ((x, first), (y, second)) = (split(a), split(b));
        if x != y {
            return None;
        }
        self.truth(compare_ints(cond, left.ty, first, second))
    }

    fn fold_compare_with_constant(&mut self, cond: IntCond, a: Value, bits: u64) -> Option<Value> {
        let inner = self.inst(a);
        let holds = |x: u64| compare_ints(cond, inner.ty, x, bits);
        let max = self.max(a);
        let is_decided = match cond {
            IntCond::Eq | IntCond::Ne => bits > max,
            _ => (!cond.is_signed() || self.is_non_negative(a)) && holds(0) == holds(max),
        };
        if is_decided {
            return self.truth(holds(max));
        }
        // A value that a condition chooses from two constants.
        let [choice, if_set, if_clear] = inner.args;
        let (if_set, if_clear) = match inner.op {
            _ if inner.ty == Type::I1 => {
                return Some(if holds(1) == holds(0) {
                    self.constant(Type::I1, holds(0).into())
                } else if holds(1) {
                    a
                } else {
                    self.not(a)
                });
            }
            // The lane that asks is among those that vote.
            Op::Ballot if bits == 0 && !cond.is_signed() && self.bits(choice) == Some(1) => {
                return self.truth(holds(1));
            }
            Op::ZExt if self.ty(choice) == Type::I1 => (1, 0),
            // Lowering widens a narrow comparison again.
            Op::ZExt
                if !self.is_lowering
                    && !cond.is_signed()
                    && bits <= self.ty(choice).lane_mask() =>
            {
                return Some(self.icmp_const(cond, choice, bits));
            }
            Op::SExt if self.ty(choice) == Type::I1 => (inner.ty.lane_mask(), 0),
            // Whatever a limit cuts off gives the limit's own answer.
            Op::SMin | Op::SMax | Op::UMin | Op::UMax => {
                let is_signed = matches!(inner.op, Op::SMin | Op::SMax);
                let greatest = inner.ty.lane_mask() >> u32::from(is_signed);
                let end = match inner.op {
                    Op::SMin | Op::UMin => greatest,
                    _ => greatest ^ inner.ty.lane_mask(),
                };
                let is_ordering = !matches!(cond, IntCond::Eq | IntCond::Ne);
                let is_alike = holds(self.bits(if_set)?) == holds(end);
                return (is_ordering && cond.is_signed() == is_signed && is_alike)
                    .then(|| self.icmp_const(cond, choice, bits));
            }
            Op::Select => (self.bits(if_set)?, self.bits(if_clear)?),
            _ => return None,
        };
        match (holds(if_set), holds(if_clear)) {
            (true, false) => Some(choice),
            (false, true) => Some(self.not(choice)),
            (both, _) => self.truth(both),
        }
    }

    /// `0 <= x && x < n` as one unsigned comparison.
    pub(super) fn fold_range_test(&mut self, a: Value, b: Value) -> Option<Value> {
        let lower_bounded = |test: Value| match (
            self.with_constant(Op::ICmp, test)?,
            self.inst(test).int_cond(),
        ) {
            ((x, 0), IntCond::Sge) => Some(x),
            ((x, bits), IntCond::Sgt) if bits == self.ty(x).lane_mask() => Some(x),
            _ => None,
        };
        let (x, upper) = lower_bounded(a)
            .map(|x| (x, b))
            .or_else(|| Some((lower_bounded(b)?, a)))?;
        let upper =
            Some(self.inst(upper)).filter(|upper| upper.op == Op::ICmp && upper.args[0] == x)?;
        (matches!(upper.int_cond(), IntCond::Slt | IntCond::Sle)
            && self.clears_its_sign(upper.args[1]))
        .then(|| self.icmp(unsigned(upper.int_cond()), x, upper.args[1]))
    }

    /// Whether a value is not negative even if its operands are arbitrary, as `n` may be where `x`
    /// is negative.
    fn clears_its_sign(&self, value: Value) -> bool {
        let inst = self.inst(value);
        match inst.op {
            Op::Const => self.is_non_negative(value),
            Op::And => self.bits(inst.args[1]).is_some() && self.is_non_negative(inst.args[1]),
            Op::LShr => self.bits(inst.args[1]).is_some_and(|amount| amount > 0),
            op => op == Op::ZExt,
        }
    }

    fn fold_pointer_compare(&mut self, cond: IntCond, a: Value, b: Value) -> Option<Value> {
        let is_equality = matches!(cond, IntCond::Eq | IntCond::Ne);
        if let Some(distance) = self.distance(a, b).filter(|_| !cond.is_signed()) {
            return self.truth(compare_ints(
                cond,
                Type::I64,
                (distance.signum() + 1) as u64,
                1,
            ));
        }
        let is_slot =
            self.inst(self.displacement(a).0).op == Op::StackAddr && self.is_object_address(a);
        if is_equality && is_slot && self.bits(b) == self.ty(b).space().map(Space::null) {
            return self.truth(cond == IntCond::Ne);
        }
        let x = self.narrower_pointer(a)?;
        let y = match self.bits(b) {
            Some(0) => self.constant(self.ty(x), self.ty(x).space().map_or(0, Space::null)),
            _ => self
                .narrower_pointer(b)
                .filter(|&y| self.ty(y) == self.ty(x))?,
        };
        (is_equality || self.ty(x).bits() == 64).then(|| self.icmp(cond, x, y))
    }

    pub(super) fn fold_float_compare(&mut self, inst: &mut Inst) -> Option<Value> {
        if self.bits(inst.args[0]).is_some() {
            inst.args.swap(0, 1);
            *inst = inst.with_imm(inst.float_cond().swapped() as u32);
        }
        let (b, cond) = (inst.args[1], inst.float_cond());
        let is_nan = self
            .bits(b)
            .zip(Format::of(self.ty(b)))
            .is_some_and(|(bits, format)| format.is_nan(bits));
        if is_nan || matches!(cond, FloatCond::False | FloatCond::True) {
            return self.truth(cond as u32 & FloatCond::Uno as u32 != 0);
        }
        None
    }

    pub(super) fn fold_select(&mut self, inst: &mut Inst) -> Option<Value> {
        if let Some((cond, 1)) = self.with_constant(Op::Xor, inst.args[0]) {
            inst.args = [cond, inst.args[2], inst.args[1]];
        }
        let [cond, a, b] = inst.args;
        if let Some(bit) = self.bits(cond) {
            return Some(if bit != 0 { a } else { b });
        }
        if a == b || self.is_undef(cond) || self.is_undef(a) {
            return Some(b);
        }
        if self.is_undef(b) {
            return Some(a);
        }
        if inst.ty == Type::ptr(Space::Flat) {
            return self.fold_flat_select(cond, a, b);
        }
        if inst.ty.is_float() {
            return self.fold_select_to_extreme(cond, a, b);
        }
        if inst.ty.is_vector() || !inst.ty.is_int() {
            return None;
        }
        if let Some(chosen) = self.select_truths(cond, a, b) {
            return Some(chosen);
        }
        match (self.bits(a), self.bits(b)) {
            (Some(1), Some(0)) => Some(self.cast(Op::ZExt, inst.ty, cond)),
            (_, Some(0)) if inst.ty == Type::I1 => Some(self.binary(Op::And, cond, a)),
            (Some(1), _) if inst.ty == Type::I1 => Some(self.binary(Op::Or, cond, b)),
            (Some(0), _) | (_, Some(1)) if inst.ty == Type::I1 => {
                let inverse = self.not(cond);
                Some(match self.bits(a) {
                    Some(0) => self.binary(Op::And, inverse, b),
                    _ => self.binary(Op::Or, inverse, a),
                })
            }
            (Some(_), Some(0)) if inst.ty == Type::I32 => {
                self.fold_select_by_bit(cond, IntCond::Ne, a)
            }
            (Some(0), Some(_)) if inst.ty == Type::I32 => {
                self.fold_select_by_bit(cond, IntCond::Eq, b)
            }
            arms if inst.ty == Type::I32 => self
                .fold_select_to_min_max(self.inst(cond), a, b)
                .or_else(|| match arms {
                    (None, Some(constant)) => self.fold_select_to_bound(cond, false, a, constant),
                    (Some(constant), None) => self.fold_select_to_bound(cond, true, b, constant),
                    _ => self.fold_modular_step(self.inst(cond), a, b),
                }),
            _ if inst.ty == Type::I64 && self.max(a) | self.max(b) <= u32::MAX.into() => {
                let [a, b] = [a, b].map(|operand| self.cast(Op::Trunc, Type::I32, operand));
                let narrow = self.select(cond, a, b);
                Some(self.cast(Op::ZExt, Type::I64, narrow))
            }
            _ => None,
        }
    }

    /// `x >= m ? x - m : x` is the lesser of the two, since the difference wraps otherwise.
    fn fold_modular_step(&mut self, compare: Inst, a: Value, b: Value) -> Option<Value> {
        let (reduced, x) = match (compare.op == Op::ICmp).then(|| compare.int_cond())? {
            IntCond::Uge => (a, b),
            IntCond::Ult => (b, a),
            _ => return None,
        };
        let modulus = self.bits(compare.args[1])?;
        let negated = u64::from((modulus as u32).wrapping_neg());
        let is_step =
            compare.args[0] == x && self.with_constant(Op::Add, reduced) == Some((x, negated));
        // The difference now counts where it wraps, so it must not claim otherwise.
        is_step.then(|| {
            let reduced = self.binary_const(Op::Add, x, negated);
            self.binary(Op::UMin, x, reduced)
        })
    }

    /// `constant` if a bit is set and otherwise zero, by spreading that bit into a mask.
    fn fold_select_by_bit(
        &mut self,
        cond: Value,
        wanted: IntCond,
        constant: Value,
    ) -> Option<Value> {
        let (tested, _) = self
            .with_constant(Op::ICmp, cond)
            .filter(|&(_, bits)| bits == 0)?;
        let (word, bit) = self
            .with_constant(Op::And, tested)
            .filter(|&(_, bit)| bit.is_power_of_two())?;
        (self.inst(cond).int_cond() == wanted && self.ty(word) == Type::I32).then(|| {
            let (offset, one) = (self.int32(bit.trailing_zeros() as i32), self.int32(1));
            let mask = self.op(Op::SBitField, Type::I32, &[word, offset, one]);
            self.binary(Op::And, mask, constant)
        })
    }

    /// A choice between `x + d` and a constant, where it changes sides as they meet, as `d` plus a
    /// bounded `x`. An `x` that is bounded on its other side already makes a clamp.
    fn fold_select_to_bound(
        &mut self,
        cond: Value,
        is_inverted: bool,
        variable: Value,
        constant: u64,
    ) -> Option<Value> {
        let (x, tested) = self
            .with_constant(Op::ICmp, cond)
            .filter(|&(x, _)| self.ty(x) == Type::I32)?;
        let inner = self.inst(variable).op;
        let operand = match inner {
            _ if variable == x => 0,
            Op::Add | Op::UMin | Op::UMax | Op::SMin | Op::SMax => {
                (self.with_constant(inner, variable).filter(|it| it.0 == x)?).1
            }
            _ => return None,
        };
        let is_clamp = variable != x && inner != Op::Add;
        let added = if is_clamp { 0 } else { operand };
        let keeps = if is_inverted {
            self.inst(cond).int_cond().inverse()
        } else {
            self.inst(cond).int_cond()
        };
        let bound = constant.wrapping_sub(added) & Type::I32.lane_mask();
        let number = |bits: u64| {
            if keeps.is_signed() {
                Type::I32.sign_extend(bits)
            } else {
                bits as i64
            }
        };
        // Where `x` equals the bound, either side will do.
        let (op, slack) = match unsigned(keeps) {
            IntCond::Ult => ([Op::UMin, Op::SMin], -1),
            IntCond::Ule => ([Op::UMin, Op::SMin], 1),
            IntCond::Ugt => ([Op::UMax, Op::SMax], 1),
            IntCond::Uge => ([Op::UMax, Op::SMax], -1),
            _ => return None,
        };
        if ![0, slack].contains(&(number(bound) - number(tested))) {
            return None;
        }
        let op = op[usize::from(keeps.is_signed())];
        if is_clamp {
            let leaves_room = match (op, inner) {
                (Op::UMax, Op::UMin) | (Op::SMax, Op::SMin) => number(bound) <= number(operand),
                (Op::UMin, Op::UMax) | (Op::SMin, Op::SMax) => number(bound) >= number(operand),
                _ => false,
            };
            return leaves_room.then(|| self.binary_const(op, variable, bound));
        }
        let bounded = self.binary_const(op, x, bound);
        let sum = self.binary_const(Op::Add, bounded, added);
        let (lowest, added) = (number(bound), Type::I32.sign_extend(added));
        if op == Op::SMax && added <= 0 && lowest + added >= 0 {
            self.known_mut(sum).assume_at_most(i32::MAX as u64);
        }
        Some(sum)
    }

    pub(crate) fn fold_select_to_min_max(
        &mut self,
        compare: Inst,
        a: Value,
        b: Value,
    ) -> Option<Value> {
        let cond = match compare.args {
            _ if compare.op != Op::ICmp => return None,
            [x, y, _] if (x, y) == (a, b) => compare.int_cond(),
            [x, y, _] if (x, y) == (b, a) => compare.int_cond().swapped(),
            _ => return None,
        };
        Some(match cond {
            IntCond::Eq => b,
            IntCond::Ne => a,
            IntCond::Ult | IntCond::Ule => self.binary(Op::UMin, a, b),
            IntCond::Ugt | IntCond::Uge => self.binary(Op::UMax, a, b),
            IntCond::Slt | IntCond::Sle => self.binary(Op::SMin, a, b),
            IntCond::Sgt | IntCond::Sge => self.binary(Op::SMax, a, b),
        })
    }
}

fn unsigned(cond: IntCond) -> IntCond {
    match cond {
        IntCond::Slt => IntCond::Ult,
        IntCond::Sge => IntCond::Uge,
        IntCond::Sgt => IntCond::Ugt,
        IntCond::Sle => IntCond::Ule,
        other => other,
    }
}
