//! Arithmetic on pairs, and dot products.

use rgcn_ir::{Element, Inst, Op, Value};
use rgcn_isa::Modifiers;
use rgcn_isa::Opcode::{self, *};
use rgcn_isa::mir::Operand;

use crate::lowering::Lowering;

fn packed_opcode(op: Op, element: Element) -> Option<Opcode> {
    Some(match (op, element) {
        (Op::FAdd | Op::FSub, Element::F16) => VPkAddF16,
        (Op::FMul, Element::F16) => VPkMulF16,
        (Op::Fma, Element::F16) => VPkFmaF16,
        (Op::FMin, Element::F16) => VPkMinF16,
        (Op::FMax | Op::Canonicalize, Element::F16) => VPkMaxF16,
        (Op::FAdd | Op::FSub, Element::F32) => VPkAddF32,
        (Op::FMul, Element::F32) => VPkMulF32,
        (Op::Fma, Element::F32) => VPkFmaF32,
        (Op::Add, Element::I16) => VPkAddU16,
        (Op::Sub, Element::I16) => VPkSubI16,
        (Op::Mul, Element::I16) => VPkMulLoU16,
        (Op::Shl, Element::I16) => VPkLshlrevB16,
        (Op::LShr, Element::I16) => VPkLshrrevB16,
        (Op::AShr, Element::I16) => VPkAshrrevI16,
        (Op::SMin, Element::I16) => VPkMinI16,
        (Op::SMax | Op::Abs, Element::I16) => VPkMaxI16,
        (Op::UMin, Element::I16) => VPkMinU16,
        (Op::UMax, Element::I16) => VPkMaxU16,
        _ => return None,
    })
}

impl Lowering<'_> {
    pub fn select_packed(&mut self, value: Value, inst: &Inst) {
        let Some(opcode) = packed_opcode(inst.op, inst.ty.element()) else { return self.unsupported(inst) };
        let operands = self.function.operands(value);
        let mut sources = [Operand::None; 3];
        let mut negated = if inst.op == Op::FSub { 2 } else { 0 };
        for (position, &operand) in operands.iter().enumerate() {
            let negation = self.defined_by(operand, Op::FNeg).filter(|_| operands.len() > 1);
            negated ^= u8::from(negation.is_some()) << position;
            let source = self.operand(negation.map_or(operand, |negation| negation.args[0]));
            let is_quieted = matches!(inst.op, Op::FMin | Op::FMax) && self.needs_quieting(inst, operand);
            sources[position] = if is_quieted {
                self.valu_with(VPkMaxF16, &[source, source], Modifiers::PACKED)
            } else {
                source
            };
        }
        match inst.op {
            Op::Shl | Op::LShr | Op::AShr => sources.swap(0, 1),
            Op::Canonicalize => sources[1] = sources[0],
            Op::Abs => {
                sources[1] = self.valu_with(VPkSubI16, &[Operand::imm(0), sources[0]], Modifiers::PACKED)
            }
            _ => {}
        }
        // Packed math keeps the negation of the high halves where others keep `abs`.
        let mods = Modifiers::PACKED.with_neg(negated).with_abs(negated);
        let result = self.valu_with(opcode, &sources[..opcode.srcs().len()], mods);
        self.define(value, result);
    }

    pub fn select_dot_product(&mut self, value: Value, inst: &Inst) {
        let signs = (inst.imm() >> 1 & 3) as u8;
        let by_sign = |unsigned, signed, mixed| match signs {
            0 => unsigned,
            3 if self.has(signed) => signed,
            _ => mixed,
        };
        let opcode = match inst.op {
            Op::Dot2F16 => VDot2F32F16,
            Op::Dot2BF16 => VDot2F32Bf16,
            Op::Dot2I16 if matches!(signs, 1 | 2) => return self.unsupported(inst),
            Op::Dot2I16 => by_sign(VDot2U32U16, VDot2I32I16, VDot2I32I16),
            Op::Dot4I8 => by_sign(VDot4U32U8, VDot4I32I8, VDot4I32Iu8),
            _ => by_sign(VDot8U32U4, VDot8I32I4, VDot8I32Iu4),
        };
        let mut mods = Modifiers::PACKED.with_clamp(inst.imm() & 1 != 0);
        if matches!(opcode, VDot4I32Iu8 | VDot8I32Iu4) {
            mods.neg = signs;
        }
        let sources = [0, 1, 2].map(|position| self.operand(self.function.operands(value)[position]));
        let result = self.valu_with(opcode, &sources, mods);
        self.define(value, result);
    }
}
