//! Integer arithmetic of up to 32 bits.

use rgcn_ir::{Flags, Inst, Op, Type, Value};
use rgcn_isa::Modifiers;
use rgcn_isa::Opcode::{self, *};
use rgcn_isa::mir::Operand;

use crate::lowering::Lowering;
use crate::values::{Upper, is_vector};

impl Lowering<'_> {
    pub fn select_integer(&mut self, value: Value, inst: &Inst) {
        if inst.op == Op::Abs {
            return self.select_abs(value, inst);
        }
        let [a, b, _] = inst.args;
        if inst.ty == Type::I32
            && (self.is_vector(a) || self.is_vector(b))
            && let Some(result) = self
                .with_carry(inst)
                .or_else(|| self.fused(inst))
                .or_else(|| self.word_operation(inst))
        {
            return self.define(value, result);
        }
        if inst.ty == Type::I16 && (self.is_vector(a) || self.is_vector(b)) {
            let narrow = match inst.op {
                Op::SMin => Some(VMinI16),
                Op::SMax => Some(VMaxI16),
                Op::UMin => Some(VMinU16),
                Op::UMax => Some(VMaxU16),
                _ => None,
            };
            if let Some(opcode) = narrow.filter(|&opcode| self.has(opcode)) {
                let result = self.valu_of(opcode, [a, b]);
                return self.define(value, result);
            }
        }
        // The low bits of a sum, a product or a left shift depend on the operands' low bits alone.
        let upper = match inst.op {
            Op::LShr | Op::UMin | Op::UMax => Upper::Zero,
            Op::AShr | Op::SMin | Op::SMax => Upper::Sign,
            _ => Upper::Unspecified,
        };
        let is_shift = matches!(inst.op, Op::Shl | Op::LShr | Op::AShr);
        let x = self.widened(a, upper);
        let y = self.widened(b, if is_shift { Upper::Unspecified } else { upper });
        let result = match inst.op {
            Op::Add => self.add(x, y),
            Op::Sub => self.subtract(x, y),
            Op::Mul if inst.ty == Type::I32 && self.is_widened_nearby(inst, [x, y]) => {
                self.full_product([x, y]).dword(0)
            }
            Op::Mul => self.alu(
                SMulI32,
                if inst.ty == Type::I32 {
                    VMulLoU32
                } else {
                    VMulU32U24
                },
                &[x, y],
            ),
            Op::SMin => self.alu(SMinI32, VMinI32, &[x, y]),
            Op::SMax => self.alu(SMaxI32, VMaxI32, &[x, y]),
            Op::UMin => self.alu(SMinU32, VMinU32, &[x, y]),
            Op::UMax => self.alu(SMaxU32, VMaxU32, &[x, y]),
            shift => self.shift(shift, x, y),
        };
        self.define_narrow(value, result, upper);
    }

    pub fn select_saturating(&mut self, value: Value, inst: &Inst) {
        let opcode = match inst.op {
            Op::UAddSat => VAddNcU32,
            Op::USubSat => VSubNcU32,
            Op::SAddSat => VAddNcI32,
            _ => VSubNcI32,
        };
        let sources = [self.operand(inst.args[0]), self.operand(inst.args[1])];
        let result = self.valu_with(opcode, &sources, Modifiers::NONE.with_clamp(true));
        self.define(value, result);
    }

    fn widened(&mut self, value: Value, upper: Upper) -> Operand {
        if upper == Upper::Unspecified {
            self.operand(value)
        } else {
            self.extended(value, upper == Upper::Sign)
        }
    }

    fn select_abs(&mut self, value: Value, inst: &Inst) {
        let x = self.extended(inst.args[0], true);
        let result = if is_vector(x) {
            let negated = self.subtract(Operand::imm(0), x);
            self.valu(VMaxI32, &[x, negated])
        } else {
            self.salu(SAbsI32, &[x])
        };
        self.define_narrow(value, result, Upper::Zero);
    }

    /// The vector instruction for an operation on `i32`, which may select bytes or lanes of its
    /// operands.
    pub fn word_operation(&mut self, inst: &Inst) -> Option<Operand> {
        let [a, b, _] = inst.args;
        // As `bf16` widens. These have short encodings, and a choice of bytes has not.
        if inst.op == Op::Shl
            && self.function.constant_bits(b) == Some(16)
            && let Some(field) = self.field(a).filter(|field| field.bits == 16)
        {
            return Some(match field.offset {
                0 => self.shift_by(Op::Shl, field.dword, 16),
                _ => self.logic(Op::And, field.dword, Operand::imm(0xffff_0000)),
            });
        }
        let (opcode, sources) = match inst.op {
            Op::Add => (VAddNcU32, [a, b]),
            Op::Sub => (VSubNcU32, [a, b]),
            Op::Shl => (VLshlrevB32, [b, a]),
            Op::And => (VAndB32, [a, b]),
            Op::Or => (VOrB32, [a, b]),
            Op::Xor => (VXorB32, [a, b]),
            Op::SMin => (VMinI32, [a, b]),
            Op::SMax => (VMaxI32, [a, b]),
            Op::UMin => (VMinU32, [a, b]),
            Op::UMax => (VMaxU32, [a, b]),
            _ => return None,
        };
        self.has(opcode)
            .then(|| self.valu_folding(opcode, &sources, Modifiers::NONE))
    }

    /// A vector instruction on whole values.
    pub fn valu_of<const N: usize>(&mut self, opcode: Opcode, values: [Value; N]) -> Operand {
        let sources = values.map(|value| self.operand(value));
        self.valu(opcode, &sources)
    }

    /// Adds or subtracts a condition as the carry that it is.
    fn with_carry(&mut self, inst: &Inst) -> Option<Operand> {
        let [a, b, _] = inst.args;
        let condition = |value| {
            self.foldable(value, Op::ZExt)
                .map(|cast| cast.args[0])
                .filter(|&flag| self.ty(flag) == Type::I1 && !self.is_vector(flag))
        };
        let (opcode, other, flag) = match inst.op {
            Op::Add => condition(b)
                .map(|flag| (VAddCoCiU32, a, flag))
                .or_else(|| Some((VAddCoCiU32, b, condition(a)?)))?,
            Op::Sub => (VSubCoCiU32, a, condition(b)?),
            _ => return None,
        };
        let (other, zero) = (self.operand(other), Operand::imm(0));
        let sources = if inst.op == Op::Add {
            [zero, other, self.mask(flag)]
        } else {
            [other, zero, self.mask(flag)]
        };
        Some(self.valu(opcode, &sources))
    }

    /// One instruction for this operation and the one that computes an operand.
    pub fn fused(&mut self, inst: &Inst) -> Option<Operand> {
        let is_sum =
            inst.op == Op::Add || inst.op == Op::Or && inst.flags.contains(Flags::DISJOINT);
        if inst.ty.bits() != 32 || inst.ty.is_vector() {
            return None;
        }
        for (inner, other) in [(inst.args[0], inst.args[1]), (inst.args[1], inst.args[0])] {
            let inner_op = self.function[inner].op;
            if is_sum && let Some(count) = self.foldable(inner, Op::Ctpop) {
                return Some(self.valu_of(VBcntU32B32, [count.args[0], other]));
            }
            let opcode = match (inst.op, inner_op) {
                (Op::Or, Op::Shl) => VLshlOrB32,
                (Op::Or, Op::And) => VAndOrB32,
                (Op::Or, Op::Or) => VOr3B32,
                (Op::Xor, Op::Xor) => VXor3B32,
                (Op::Shl, Op::Add) if inner == inst.args[0] => VAddLshlU32,
                (Op::Add | Op::PtrAdd, Op::Shl) => VLshlAddU32,
                (Op::PtrAdd, Op::Add) => VAdd3U32,
                (_, Op::Add) if is_sum => VAdd3U32,
                (_, Op::Xor) if is_sum => VXadU32,
                (_, Op::UMul24) if is_sum => VMadU32U24,
                (_, Op::SMul24) if is_sum => VMadI32I24,
                (Op::SMin, Op::SMin) => VMin3I32,
                (Op::SMax, Op::SMax) => VMax3I32,
                (Op::UMin, Op::UMin) => VMin3U32,
                (Op::UMax, Op::UMax) => VMax3U32,
                (Op::SMin, Op::SMax) | (Op::SMax, Op::SMin)
                    if self.is_clamp(inst, inner, other) =>
                {
                    VMed3I32
                }
                (Op::UMin, Op::UMax) | (Op::UMax, Op::UMin)
                    if self.is_clamp(inst, inner, other) =>
                {
                    VMed3U32
                }
                (Op::SMin, Op::SMax) => VMaxminI32,
                (Op::SMax, Op::SMin) => VMinmaxI32,
                (Op::UMin, Op::UMax) => VMaxminU32,
                (Op::UMax, Op::UMin) => VMinmaxU32,
                _ => continue,
            };
            if let Some(inner) = self.foldable(inner, inner_op).filter(|_| self.has(opcode)) {
                return Some(self.valu_of(opcode, [inner.args[0], inner.args[1], other]));
            }
        }
        None
    }

    /// Whether a minimum and a maximum with constants leave a range between them.
    fn is_clamp(&self, outer: &Inst, inner: Value, outer_bound: Value) -> bool {
        let signed = matches!(outer.op, Op::SMin | Op::SMax);
        let bound = |value| {
            self.function.constant_bits(value).map(|bits| {
                if signed {
                    Type::I32.sign_extend(bits)
                } else {
                    bits as i64
                }
            })
        };
        let Some((first, second)) = bound(self.function[inner].args[1]).zip(bound(outer_bound))
        else {
            return false;
        };
        if matches!(outer.op, Op::SMin | Op::UMin) {
            first <= second
        } else {
            second <= first
        }
    }

    pub fn add(&mut self, a: Operand, b: Operand) -> Operand {
        match (a.constant(), b.constant()) {
            (Some(a), Some(b)) => Operand::imm((a + b) as u32),
            (Some(0), _) => b,
            (_, Some(0)) => a,
            _ => self.alu(
                SAddI32,
                if self.has(VAddNcU32) {
                    VAddNcU32
                } else {
                    VAddCoU32
                },
                &[a, b],
            ),
        }
    }

    pub fn subtract(&mut self, a: Operand, b: Operand) -> Operand {
        self.alu(
            SSubI32,
            if self.has(VSubNcU32) {
                VSubNcU32
            } else {
                VSubCoU32
            },
            &[a, b],
        )
    }

    /// `shl`, `lshr` or `ashr` of a dword.
    pub fn shift(&mut self, op: Op, source: Operand, amount: Operand) -> Operand {
        let (scalar, vector) = match op {
            Op::Shl => (SLshlB32, VLshlrevB32),
            Op::LShr => (SLshrB32, VLshrrevB32),
            _ => (SAshrI32, VAshrrevI32),
        };
        match (
            source.constant().map(|bits| bits as u32),
            amount.constant().map(|bits| bits as u32 % 32),
        ) {
            (_, Some(0)) => source,
            (Some(bits), Some(amount)) => Operand::imm(match op {
                Op::Shl => bits << amount,
                Op::LShr => bits >> amount,
                _ => (bits as i32 >> amount) as u32,
            }),
            _ if is_vector(source) || is_vector(amount) => self.valu(vector, &[amount, source]),
            _ => self.salu(scalar, &[source, amount]),
        }
    }

    pub fn shift_by(&mut self, op: Op, source: Operand, amount: u32) -> Operand {
        self.shift(op, source, Operand::imm(amount))
    }
}
