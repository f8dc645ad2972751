//! Rules for `and`, `or` and `xor`, on conditions and on the bits of integers.

use rgcn_ir::{Flags, Inst, Op, Type, Value};

use super::Folder;

impl Folder<'_> {
    /// Whether each bit of one is the inverse of that of the other.
    pub(crate) fn are_opposite(&self, a: Value, b: Value) -> bool {
        let (left, right) = (self.inst(a), self.inst(b));
        let is_inverse = |x, y| self.with_constant(Op::Xor, x) == Some((y, left.ty.lane_mask()));
        is_inverse(a, b)
            || is_inverse(b, a)
            || (left.op, right.op) == (Op::ICmp, Op::ICmp)
                && left.args[..2] == right.args[..2]
                && left.int_cond().inverse() == right.int_cond()
    }

    /// For two variables.
    pub(super) fn fold_logic(&mut self, inst: Inst) -> Option<Value> {
        let ([a, b, _], op) = (inst.args, inst.op);
        if a == b {
            return Some(if op == Op::Xor {
                self.constant(inst.ty, 0)
            } else {
                a
            });
        }
        if self.are_opposite(a, b) {
            return Some(self.constant(inst.ty, if op == Op::And { 0 } else { u64::MAX }));
        }
        for (whole, part) in [(a, b), (b, a)] {
            let inner = self.inst(whole);
            let [x, y, _] = inner.args;
            if !matches!(inner.op, Op::And | Op::Or | Op::Xor) || x != part && y != part {
                continue;
            }
            match (op, inner.op) {
                (Op::Xor, Op::Xor) => return Some(if x == part { y } else { x }),
                (Op::And, Op::And) | (Op::Or, Op::Or) if !inner.flags.contains(Flags::DISJOINT) => {
                    return Some(whole);
                }
                (Op::And, Op::Or) | (Op::Or, Op::And) => return Some(part),
                _ => {}
            }
        }
        let (left, right) = (self.inst(a), self.inst(b));
        let [x, y] = [left.args[0], right.args[0]];
        match (left.op, right.op) {
            // Conditions are combined as lane masks.
            (Op::ZExt, Op::ZExt) if self.ty(x) == Type::I1 && self.ty(y) == Type::I1 => {
                let combined = self.binary(op, x, y);
                Some(self.cast(Op::ZExt, inst.ty, combined))
            }
            (Op::And, Op::And) if x == y && op != Op::And => {
                let (first, second) = (self.bits(left.args[1])?, self.bits(right.args[1])?);
                Some(self.binary_const(
                    Op::And,
                    x,
                    if op == Op::Or {
                        first | second
                    } else {
                        first ^ second
                    },
                ))
            }
            _ => None,
        }
    }

    /// The condition that an integer holds as zero or one, as C keeps a `bool`.
    pub(crate) fn truth_of(&mut self, value: Value) -> Option<Value> {
        match self.bits(value) {
            Some(bit @ (0 | 1)) => Some(self.constant(Type::I1, bit)),
            _ => (self.operand_of(Op::ZExt, value)).filter(|&cond| self.ty(cond) == Type::I1),
        }
    }

    /// A choice between conditions, which stay lane masks.
    pub(super) fn select_truths(&mut self, cond: Value, a: Value, b: Value) -> Option<Value> {
        let ty = self.ty(a);
        if ty == Type::I1 {
            return self
                .are_opposite(a, b)
                .then(|| self.binary(Op::Xor, cond, b));
        }
        if self.inst(a).op != Op::ZExt && self.inst(b).op != Op::ZExt {
            return None;
        }
        let (a, b) = (self.truth_of(a)?, self.truth_of(b)?);
        let chosen = self.select(cond, a, b);
        Some(self.cast(Op::ZExt, ty, chosen))
    }

    /// An `xor` of values with no bit in common is an `or`, which addresses take for a sum.
    pub(super) fn disjoint_xor(&mut self, a: Value, b: Value) -> Option<Value> {
        let common = self.known(a).possible_bits() & self.known(b).possible_bits();
        (common == 0).then(|| self.binary_with(Op::Or, Flags::DISJOINT, a, b))
    }

    /// An operand of `value` that has the same bits wherever `mask` has one.
    pub(super) fn demanded(&self, value: Value, mask: u64) -> Option<Value> {
        let inst = self.inst(value);
        let [a, b, _] = inst.args;
        let mask = match inst.op {
            Op::And => return self.bits(b).filter(|bits| mask & !bits == 0).map(|_| a),
            Op::Or | Op::Xor => mask,
            // Carries go upward.
            Op::Add => u64::MAX.checked_shr(mask.leading_zeros())?,
            _ => return None,
        };
        [(a, b), (b, a)]
            .into_iter()
            .find(|&(_, other)| self.known(other).possible_bits() & mask == 0)
            .map(|(kept, _)| kept)
    }
}
