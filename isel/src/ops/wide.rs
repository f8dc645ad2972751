//! Arithmetic on 64-bit integers, as pairs of dwords.

use rgcn_ir::{Inst, Op, Type, Value};
use rgcn_isa::Opcode::*;
use rgcn_isa::mir::{Bank, Operand};
use rgcn_isa::{Modifiers, Opcode};

use crate::lowering::Lowering;
use crate::values::{Derived, is_vector};

type Pair = [Operand; 2];

const ZERO: Operand = Operand::imm(0);
/// An index that more sums than this share is scaled once.
const MAX_REPEATED_PRODUCTS: u8 = 2;
/// How far ahead the other half of a product is looked for.
const TWIN_WINDOW: usize = 8;

impl Lowering<'_> {
    pub fn select_wide(&mut self, value: Value, inst: &Inst) {
        let [a, b, _] = inst.args;
        let result = match inst.op {
            Op::Add => self.add_values(a, b),
            Op::Sub => {
                let (a, b) = (self.halves(a), self.halves(b));
                self.carry_chain([SSubU32, SSubbU32, VSubCoU32, VSubCoCiU32], a, b)
            }
            Op::Mul => return self.select_wide_product(value, a, b),
            _ => return self.select_wide_shift(value, inst),
        };
        self.define(value, result);
    }

    /// The sum of two 64-bit values, folding in a product or a shift that computes one of them.
    pub fn add_values(&mut self, a: Value, b: Value) -> Operand {
        for (term, addend) in [(b, a), (a, b)] {
            if let Some(product) = self.foldable(term, Op::Mul)
                && let Some((opcode, [x, y])) =
                    self.narrow_factors(product.args[0], product.args[1])
            {
                let addend = self.operand(addend);
                return self.valu(opcode, &[x, y, addend]);
            }
            if let Some((opcode, index, scale)) = self.scaled_index(term) {
                let addend = self.operand(addend);
                return self.valu(opcode, &[index, Operand::imm(scale), addend]);
            }
            if self.has(VLshlAddU64)
                && let Some(shift) = self
                    .defined_by(term, Op::Shl)
                    .filter(|_| self.is_vector(term))
                && let Some(amount @ 0..=4) = self.function.constant_bits(shift.args[1])
            {
                let sources = [
                    self.operand(shift.args[0]),
                    Operand::imm64(amount),
                    self.operand(addend),
                ];
                return self.valu(VLshlAddU64, &sources);
            }
        }
        // It needs no carry, whose hazard would cost two wait states there.
        if self.has(VLshlAddU64) && (self.is_vector(a) || self.is_vector(b)) {
            let sources = [self.operand(a), ZERO, self.operand(b)];
            return self.valu(VLshlAddU64, &sources);
        }
        let (a, b) = (self.halves(a), self.halves(b));
        self.add_pairs(a, b)
    }

    /// A vector term as an extended dword times a power of two, with the multiply-add that adds it.
    /// That one slow instruction takes no longer than the extension, the wide shift and the two
    /// additions.
    fn scaled_index(&mut self, term: Value) -> Option<(Opcode, Operand, u32)> {
        let shift = self
            .defined_by(term, Op::Shl)
            .filter(|_| self.is_vector(term))?;
        let amount = self
            .function
            .constant_bits(shift.args[1])
            .filter(|&amount| amount < 31)?;
        if self.analysis.usage.of(term).count > MAX_REPEATED_PRODUCTS
            || amount <= 4 && self.has(VLshlAddU64)
        {
            return None;
        }
        let [low, high] = self.halves(shift.args[0]);
        let opcode = if high == ZERO {
            VMadU64U32
        } else {
            self.defined_by(shift.args[0], Op::SExt)
                .map(|_| VMadI64I32)?
        };
        Some((opcode, low, 1 << amount))
    }

    pub fn add_pairs(&mut self, a: Pair, b: Pair) -> Operand {
        self.carry_chain([SAddU32, SAddcU32, VAddCoU32, VAddCoCiU32], a, b)
    }

    /// Both halves go to the same unit, since the carry cannot cross between them.
    fn carry_chain(
        &mut self,
        [low, high, vector_low, vector_high]: [Opcode; 4],
        a: Pair,
        b: Pair,
    ) -> Operand {
        if !a.into_iter().chain(b).any(is_vector) {
            let result = self.mir.vreg(Bank::Sgpr, 2);
            self.salu_into(low, result.dword(0).into(), &[a[0], b[0]]);
            self.salu_into(high, result.dword(1).into(), &[a[1], b[1]]);
            return result.into();
        }
        let result = self.mir.vreg(Bank::Vgpr, 2);
        let (carry, unused) = (self.new_mask().into(), self.new_mask().into());
        self.valu_into(
            vector_low,
            &[result.dword(0).into(), carry],
            &[a[0], b[0]],
            Modifiers::NONE,
        );
        self.valu_into(
            vector_high,
            &[result.dword(1).into(), unused],
            &[a[1], b[1], carry],
            Modifiers::NONE,
        );
        result.into()
    }

    /// The widening multiply-add for two factors that are both extended from 32 bits in the same
    /// way.
    fn narrow_factors(&mut self, a: Value, b: Value) -> Option<(Opcode, Pair)> {
        let is_signed_word = |value: Value| {
            let inst = &self.function[value];
            inst.op == Op::SExt
                || inst
                    .constant_bits()
                    .is_some_and(|bits| Type::I32.sign_extend(bits) as u64 == bits)
        };
        let signed = is_signed_word(a) && is_signed_word(b);
        let (a, b) = (self.halves(a), self.halves(b));
        let opcode = if a[1] == ZERO && b[1] == ZERO {
            VMadU64U32
        } else {
            signed.then_some(VMadI64I32)?
        };
        Some((opcode, [a[0], b[0]]))
    }

    /// The unsigned 64-bit product of two dwords, of which one at least is in a VGPR.
    pub fn full_product(&mut self, [a, b]: Pair) -> Operand {
        self.derived(Derived::Product(a, b), |this| {
            this.valu(VMadU64U32, &[a, b, ZERO])
        })
    }

    /// Whether the high half of a 32-bit product is wanted as well, just before it or just after.
    pub fn is_widened_nearby(&self, product: &Inst, factors: Pair) -> bool {
        let widens = |wide: Value, narrow: Value| {
            let constant = self.function.constant_bits(narrow);
            self.defined_by(wide, Op::ZExt).map_or(
                constant.is_some() && self.function.constant_bits(wide) == constant,
                |cast| cast.args[0] == narrow,
            )
        };
        let is_twin = |&value: &Value| match &self.function[value] {
            other if other.op == Op::UMulHi => other.args == product.args,
            other => {
                other.op == Op::Mul
                    && widens(other.args[0], product.args[0])
                    && widens(other.args[1], product.args[1])
            }
        };
        factors.into_iter().any(is_vector)
            && (self
                .values
                .recall(Derived::Product(factors[0], factors[1]))
                .is_some()
                || self.upcoming.iter().take(TWIN_WINDOW).any(is_twin))
    }

    fn select_wide_product(&mut self, value: Value, a: Value, b: Value) {
        let (x, y) = (self.halves(a), self.halves(b));
        let narrow = self.narrow_factors(a, b);
        let signed = narrow.is_some_and(|(opcode, _)| opcode == VMadI64I32);
        let factors = [x[0], y[0]];
        let [low, mut high] = if factors.into_iter().any(is_vector) {
            let product = if signed {
                self.valu(VMadI64I32, &[x[0], y[0], ZERO])
            } else {
                self.full_product(factors)
            };
            [product.dword(0), product.dword(1)]
        } else if signed {
            [
                self.salu(SMulI32, &factors),
                self.alu(SMulHiI32, VMulHiI32, &factors),
            ]
        } else {
            [
                self.salu(SMulI32, &factors),
                self.alu(SMulHiU32, VMulHiU32, &factors),
            ]
        };
        if !factors.into_iter().any(is_vector) {
            high = self.scalar(high);
        }
        let terms = [[x[0], y[1]], [x[1], y[0]]].map(|cross| {
            if narrow.is_some() || cross.contains(&ZERO) {
                ZERO
            } else {
                self.alu(SMulI32, VMulLoU32, &cross)
            }
        });
        high = if is_vector(high) && !terms.contains(&ZERO) && self.has(VAdd3U32) {
            self.valu(VAdd3U32, &[high, terms[0], terms[1]])
        } else {
            terms
                .into_iter()
                .fold(high, |sum, term| self.add(sum, term))
        };
        self.define_parts(value, &[low, high]);
    }

    fn select_wide_shift(&mut self, value: Value, inst: &Inst) {
        let [low, high] = self.halves(inst.args[0]);
        let amount = self.dword(inst.args[1], 0);
        if let Some(amount @ 32..) = amount.constant().map(|bits| bits as u32 % 64) {
            let halves = match inst.op {
                Op::Shl => [ZERO, self.shift_by(Op::Shl, low, amount - 32)],
                Op::LShr => [self.shift_by(Op::LShr, high, amount - 32), ZERO],
                _ => {
                    let sign = self.shift_by(Op::AShr, high, 31);
                    [
                        if amount == 63 {
                            sign
                        } else {
                            self.shift_by(Op::AShr, high, amount - 32)
                        },
                        sign,
                    ]
                }
            };
            return self.define_parts(value, &halves);
        }
        let (scalar, reversed, forward) = match inst.op {
            Op::Shl => (SLshlB64, VLshlrevB64, VLshlB64),
            Op::LShr => (SLshrB64, VLshrrevB64, VLshrB64),
            _ => (SAshrI64, VAshrrevI64, VAshrI64),
        };
        let source = self.operand(inst.args[0]);
        let result = if !is_vector(source) && !is_vector(amount) {
            self.salu(scalar, &[source, amount])
        } else if self.has(reversed) {
            self.valu(reversed, &[amount, source])
        } else {
            self.valu(forward, &[source, amount])
        };
        self.define(value, result);
    }
}
