//! Twins: one computation twice, first with flags that may be false and then without.
//!
//! The flagged twin counts only where its facts hold, so elsewhere it is unused poison. Value
//! numbering merges the two, and nothing that was derived from a flag may reach the plain twin's
//! users.

use super::body::{Body, INTS, Spread};
use rgcn_ir::{Flags, FloatCond, Inst, IntCond, Op, Type, Value};

/// One operation on the running value.
#[derive(Clone, Copy)]
struct Link {
    op: Op,
    ty: Type,
    operand: Option<Value>,
    flags: Flags,
}

impl Body<'_> {
    /// A scalar integer or float.
    pub fn twins(&mut self, ty: Type, depth: u32) -> Value {
        let start_type = if ty.is_float() { ty } else { self.pick(&INTS) };
        let start = self.tree(start_type, depth);
        let (mut links, mut running) = (Vec::new(), start_type);
        for _ in 0..=self.below(3) {
            links.push(if ty.is_float() {
                self.float_link(ty)
            } else {
                self.int_link(running)
            });
            running = links[links.len() - 1].ty;
        }
        links.extend((running != ty).then(|| self.conversion_link(running, ty)));

        let flagged = links
            .iter()
            .fold(start, |value, &link| self.apply(link, value));
        let (mut plain, mut steps) = (start, Vec::new());
        for link in links {
            let before = plain;
            plain = self.apply(
                Link {
                    flags: Flags::empty(),
                    ..link
                },
                before,
            );
            steps.push((link, before, plain));
        }
        if self.chance(35) {
            return plain;
        }
        let mut holds = self.b.constant(Type::I1, 1);
        for (link, before, after) in steps {
            for flag in link.flags.iter() {
                let fact = self.fact(
                    Link {
                        flags: flag,
                        ..link
                    },
                    before,
                    after,
                );
                holds = self.b.binary(Op::And, holds, fact);
            }
        }
        self.b.select(holds, flagged, plain)
    }

    fn apply(&mut self, link: Link, value: Value) -> Value {
        let operands: Vec<_> = [value].into_iter().chain(link.operand).collect();
        self.b
            .push(Inst::new(link.op, link.ty, &operands).with_flags(link.flags))
    }

    fn conversion_link(&mut self, from: Type, ty: Type) -> Link {
        let op = if ty.bits() < from.bits() {
            Op::Trunc
        } else {
            self.pick(&[Op::ZExt, Op::SExt])
        };
        Link {
            op,
            ty,
            operand: None,
            flags: Flags::empty(),
        }
    }

    fn int_link(&mut self, ty: Type) -> Link {
        let other = self.pick(&INTS);
        if other != ty && self.chance(35) {
            return self.conversion_link(ty, other);
        }
        let no_wrap = self.pick(&[Flags::NSW, Flags::NUW, Flags::NSW | Flags::NUW]);
        let (amount, factor) = (self.below(ty.bits()).into(), self.pick(&[3, 4, 6, 10]));
        let (op, operand, flags) = match self.below(9) {
            0..3 => (Op::Add, Some(self.operand(ty, 0)), no_wrap),
            3 => (
                self.pick(&[Op::Sub, Op::Mul]),
                Some(self.operand(ty, 0)),
                no_wrap,
            ),
            4 => (Op::Shl, Some(self.b.constant(ty, amount)), no_wrap),
            5 => (
                self.pick(&[Op::LShr, Op::AShr]),
                Some(self.b.constant(ty, amount)),
                Flags::EXACT,
            ),
            6 => (
                self.pick(&[Op::UDiv, Op::SDiv]),
                Some(self.b.constant(ty, factor)),
                Flags::EXACT,
            ),
            7 => (Op::Or, Some(self.operand(ty, 0)), Flags::DISJOINT),
            _ => (self.pick(&[Op::Ctlz, Op::Cttz]), None, Flags::NON_ZERO),
        };
        Link {
            op,
            ty,
            operand,
            flags,
        }
    }

    fn float_link(&mut self, ty: Type) -> Link {
        let op = self.pick(&[Op::FAdd, Op::FMul, Op::FMin, Op::FMax]);
        Link {
            op,
            ty,
            operand: Some(self.operand(ty, 0)),
            flags: Flags::NO_NANS,
        }
    }

    /// A condition under which the link's one flag is true of `a` and its result.
    fn fact(&mut self, link: Link, a: Value, result: Value) -> Value {
        let (b, zero) = (link.operand.unwrap_or(a), self.b.constant(link.ty, 0));
        if link.ty.is_float() {
            let operands = self.b.fcmp(FloatCond::Ord, a, b);
            let own = self.b.fcmp(FloatCond::Ord, result, result);
            return self.b.binary(Op::And, operands, own);
        }
        let by_sign = |signed, unsigned| {
            if link.flags == Flags::NSW {
                signed
            } else {
                unsigned
            }
        };
        let (found, expected) = match link.op {
            Op::Add => (
                self.b.binary(by_sign(Op::SAddSat, Op::UAddSat), a, b),
                result,
            ),
            Op::Sub => (
                self.b.binary(by_sign(Op::SSubSat, Op::USubSat), a, b),
                result,
            ),
            // Small factors are enough.
            Op::Mul => {
                let both = self.b.binary(Op::Or, a, b);
                (
                    self.b
                        .binary_const(Op::LShr, both, u64::from(link.ty.bits() / 2 - 1)),
                    zero,
                )
            }
            Op::Shl => (self.b.binary(by_sign(Op::AShr, Op::LShr), result, b), a),
            Op::LShr | Op::AShr => (self.b.binary(Op::Shl, result, b), a),
            Op::UDiv | Op::SDiv => (self.b.binary(Op::Mul, result, b), a),
            Op::Or => (self.b.binary(Op::And, a, b), zero),
            _ => return self.b.icmp(IntCond::Ne, a, zero),
        };
        self.b.icmp(IntCond::Eq, found, expected)
    }

    /// The address of an element up to `last`, which is at least 3, by a sum that may wrap on its
    /// way there.
    pub fn twin_address(&mut self, base: Value, index: Value, last: u32, size: u32) -> Value {
        let steady = self.with_spread(self.spread.min(Spread::Group), |this| this.leaf(Type::I32));
        let (a, b) = if self.chance(70) {
            // From -2 to 1, and a term with a known bound.
            let within = self.b.binary_const(Op::UMax, index, 2);
            (
                self.b.binary_const(Op::AShr, steady, 30),
                self.b.binary_const(Op::UMin, within, (last - 1).into()),
            )
        } else {
            (steady, self.b.binary(Op::Sub, index, steady))
        };
        let (flags, extension) = self.pick(&[(Flags::NUW, Op::ZExt), (Flags::NSW, Op::SExt)]);
        let link = Link {
            op: Op::Add,
            ty: Type::I32,
            operand: Some(b),
            flags,
        };
        let offset_type = self.ty(base).space().unwrap().offset_type();
        let [(_, flagged), (sum, plain)] = [flags, Flags::empty()].map(|flags| {
            let sum = self.apply(Link { flags, ..link }, a);
            let wide = if offset_type == Type::I32 {
                sum
            } else {
                self.b.cast(extension, offset_type, sum)
            };
            let offset = self.b.binary_const(Op::Mul, wide, size.into());
            (sum, self.b.binary(Op::PtrAdd, base, offset))
        });
        if self.chance(70) {
            return plain;
        }
        let holds = self.fact(link, a, sum);
        self.b.select(holds, flagged, plain)
    }
}
