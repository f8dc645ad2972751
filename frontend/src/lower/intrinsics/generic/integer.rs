//! Integer intrinsics that no instruction helps with: fixed point, carry-less products, and
//! gathering and scattering bits.

use rgcn_ir::{IntCond, Op};

use super::{Call, Handler, Lowerer, Parts};
use crate::fault::Result;
use crate::lower::code::Code;
use crate::lower::integer::Int;

pub(super) fn handler(name: &[u8]) -> Option<Handler> {
    Some(match name {
        b"smul.fix" => |l, c| l.fixed_point(c, Op::Mul, true, false),
        b"umul.fix" => |l, c| l.fixed_point(c, Op::Mul, false, false),
        b"smul.fix.sat" => |l, c| l.fixed_point(c, Op::Mul, true, true),
        b"umul.fix.sat" => |l, c| l.fixed_point(c, Op::Mul, false, true),
        b"sdiv.fix" => |l, c| l.fixed_point(c, Op::SDiv, true, false),
        b"udiv.fix" => |l, c| l.fixed_point(c, Op::UDiv, false, false),
        b"sdiv.fix.sat" => |l, c| l.fixed_point(c, Op::SDiv, true, true),
        b"udiv.fix.sat" => |l, c| l.fixed_point(c, Op::UDiv, false, true),
        b"smulh" => |l, c| l.on_pairs(c, |code, a, b| code.high_product(a, b, true)),
        b"umulh" => |l, c| l.on_pairs(c, |code, a, b| code.high_product(a, b, false)),
        b"clmul" => |l, c| l.on_pairs(c, |code, a, b| code.carryless_product(a, b)),
        b"pext" => |l, c| l.on_pairs(c, |code, a, b| code.extract_bits(a, b)),
        b"pdep" => |l, c| l.on_pairs(c, |code, a, b| code.deposit_bits(a, b)),
        _ => return None,
    })
}

impl Lowerer<'_> {
    fn on_pairs(
        &mut self,
        call: &Call<'_>,
        compute: fn(&mut Code<'_>, &Int, &Int) -> Int,
    ) -> Result<Parts> {
        let operands: [Parts; 2] = self.uniform_args(call, false)?;
        self.each_int(call.inst.ty, &operands, |code, ints| {
            compute(code, &ints[0], &ints[1])
        })
    }

    /// The exact result is computed in a wider type, and rounded down as LLVM does.
    fn fixed_point(
        &mut self,
        call: &Call<'_>,
        op: Op,
        signed: bool,
        saturates: bool,
    ) -> Result<Parts> {
        let ([a, b, scale], ty) = (self.args(call)?, call.inst.ty);
        self.require_uniform(call, &[a, b], false)?;
        let (scale, bits) = (self.immediate(call, scale)?, self.lane_bits(ty));
        self.require(call, scale <= bits)?;
        let wide = if op == Op::Mul {
            2 * bits
        } else {
            bits + scale + u32::from(signed)
        };
        let operands = self.operands(&[a, b])?;
        self.each_int(ty, &operands, |code, ints| {
            let [a, b] = [0, 1].map(|index| code.int_resize(&ints[index], wide, signed));
            let exact = if op == Op::Mul {
                let product = code.int_binary(op, &a, &b);
                code.int_binary_const(
                    if signed { Op::AShr } else { Op::LShr },
                    &product,
                    scale.into(),
                )
            } else {
                let scaled = code.int_binary_const(Op::Shl, &a, scale.into());
                code.floored_quotient(op, &scaled, &b)
            };
            let wrapped = code.int_resize(&exact, bits, false);
            if !saturates {
                return wrapped;
            }
            let restored = code.int_resize(&wrapped, wide, signed);
            let (fits, negative) = (
                code.int_compare(IntCond::Eq, &restored, &exact),
                code.is_negative(&exact),
            );
            let limit = if signed {
                code.signed_limit(bits, negative)
            } else {
                code.int_constant(bits, -1)
            };
            code.int_select(fits, &wrapped, &limit)
        })
    }
}

impl Code<'_> {
    fn floored_quotient(&mut self, op: Op, a: &Int, b: &Int) -> Int {
        let quotient = self.int_binary(op, a, b);
        if op == Op::UDiv {
            return quotient;
        }
        let (product, signs) = (
            self.int_binary(Op::Mul, &quotient, b),
            self.int_binary(Op::Xor, a, b),
        );
        let (is_inexact, is_negative) = (
            self.int_compare(IntCond::Ne, &product, a),
            self.is_negative(&signs),
        );
        let was_raised = self.binary(Op::And, is_inexact, is_negative);
        let below = self.int_binary_const(Op::Sub, &quotient, 1);
        self.int_select(was_raised, &below, &quotient)
    }

    fn high_product(&mut self, a: &Int, b: &Int, signed: bool) -> Int {
        let [wide_a, wide_b] = [a, b].map(|int| self.int_resize(int, 2 * a.bits, signed));
        let product = self.int_binary(Op::Mul, &wide_a, &wide_b);
        self.field(&product, a.bits, a.bits)
    }

    fn carryless_product(&mut self, a: &Int, b: &Int) -> Int {
        let mut product = self.int_constant(a.bits, 0);
        for bit in 0..a.bits {
            if self.builder.function.value_count() > self.most_values {
                break;
            }
            let (term, factor) = (
                self.int_binary_const(Op::Shl, a, bit.into()),
                self.field(b, bit, 1),
            );
            let (sum, is_set) = (
                self.int_binary(Op::Xor, &product, &term),
                self.is_negative(&factor),
            );
            product = self.int_select(is_set, &sum, &product);
        }
        product
    }

    /// To gather the bits of `mask` at the low end, each moves down by the number of gaps below it,
    /// one binary digit of that number at a time. This gives each step's distance, and the bits that
    /// move in it.
    fn gathering_steps(&mut self, mask: &Int) -> Vec<(i64, Int)> {
        let distances = (0..mask.bits.next_power_of_two().ilog2()).map(|digit| 1 << digit);
        let (mut gaps, mut mask) = (self.int_binary_const(Op::Xor, mask, -1), mask.clone());
        let step = |distance| {
            let parities = distances.clone().fold(gaps.clone(), |sums, distance| {
                let shifted = self.int_binary_const(Op::Shl, &sums, distance);
                self.int_binary(Op::Xor, &sums, &shifted)
            });
            let moving = self.int_binary(Op::And, &parities, &mask);
            mask = self.move_bits(&mask, &moving, Op::LShr, distance);
            // Every second gap remains, which halves each count.
            let odd = self.int_binary(Op::And, &gaps, &parities);
            gaps = self.int_binary(Op::Xor, &gaps, &odd);
            (distance, moving)
        };
        distances.clone().map(step).collect()
    }

    /// Shifts the bits of `int` that `moving` names, to places that are clear.
    fn move_bits(&mut self, int: &Int, moving: &Int, shift: Op, distance: i64) -> Int {
        let taken = self.int_binary(Op::And, int, moving);
        let (rest, moved) = (
            self.int_binary(Op::Xor, int, &taken),
            self.int_binary_const(shift, &taken, distance),
        );
        self.int_binary(Op::Or, &rest, &moved)
    }

    fn extract_bits(&mut self, int: &Int, mask: &Int) -> Int {
        let (steps, chosen) = (
            self.gathering_steps(mask),
            self.int_binary(Op::And, int, mask),
        );
        steps.iter().fold(chosen, |int, (distance, moving)| {
            self.move_bits(&int, moving, Op::LShr, *distance)
        })
    }

    /// Undoes the steps of [`Self::extract_bits`]. Stale bits stay behind until the mask clears them.
    fn deposit_bits(&mut self, int: &Int, mask: &Int) -> Int {
        let steps = self.gathering_steps(mask);
        let spread = steps
            .iter()
            .rev()
            .fold(int.clone(), |int, (distance, moving)| {
                let raised = self.int_binary_const(Op::Shl, &int, *distance);
                let differing = self.int_binary(Op::Xor, &int, &raised);
                let changed = self.int_binary(Op::And, &differing, moving);
                self.int_binary(Op::Xor, &int, &changed)
            });
        self.int_binary(Op::And, &spread, mask)
    }
}
