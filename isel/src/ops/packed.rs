//! Arithmetic on pairs, and dot products.

use rgcn_gpus::Feature;
use rgcn_ir::{Element, Inst, Op, Value};
use rgcn_isa::Modifiers;
use rgcn_isa::Opcode::{self, *};
use rgcn_isa::mir::{Bank, Operand};

use crate::lowering::Lowering;
use crate::values::Derived;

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
        (Op::Add | Op::UAddSat, Element::I16) => VPkAddU16,
        (Op::SAddSat, Element::I16) => VPkAddI16,
        (Op::Sub | Op::SSubSat, Element::I16) => VPkSubI16,
        (Op::USubSat, Element::I16) => VPkSubU16,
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
        let Some(mut opcode) = packed_opcode(inst.op, inst.ty.element()) else {
            return self.unsupported(inst);
        };
        let mut operands = self.function.operands(value);
        if inst.ty.element() == Element::F32 && operands.iter().any(|&pair| self.takes_moves(pair))
        {
            return self.select_lanes_apart(value, inst);
        }
        let [a, b, _] = inst.args;
        let product = [(a, b), (b, a)]
            .into_iter()
            .filter(|_| inst.op == Op::Add)
            .find_map(|(product, addend)| {
                self.foldable(product, Op::Mul)
                    .map(|product| [product.args[0], product.args[1], addend])
            });
        if let Some(fused) = &product {
            (opcode, operands) = (VPkMadU16, fused);
        }
        let mut sources = [Operand::None; 3];
        let mut negated = if inst.op == Op::FSub { 2 } else { 0 };
        let saturates = matches!(
            inst.op,
            Op::UAddSat | Op::SAddSat | Op::USubSat | Op::SSubSat
        );
        let mut mods = Modifiers::PACKED.with_clamp(saturates);
        let is_shift = matches!(inst.op, Op::Shl | Op::LShr | Op::AShr);
        // The erratum `packed-f32-op-sel`: only source 0 of an FMA may have `op_sel`, and source 1
        // of a sum or a product only beside source 0.
        let has_op_sel_bug =
            inst.ty.element() == Element::F32 && self.target.has(Feature::PackedF32OpSelBug);
        for (position, &operand) in operands.iter().enumerate() {
            let position = if is_shift { 1 - position } else { position };
            let may_select =
                !has_op_sel_bug || opcode != VPkFmaF32 || position < 2 && mods.op_sel == 0;
            let negation = self.negated_pair(operand).filter(|_| operands.len() > 1);
            negated ^= u8::from(negation.is_some()) << position;
            let pair = negation.unwrap_or(operand);
            sources[position] =
                if matches!(inst.op, Op::FMin | Op::FMax) && self.needs_quieting(inst, operand) {
                    let source = self.operand(pair);
                    self.valu_with(VPkMaxF16, &[source, source], Modifiers::PACKED)
                } else if let Some((source, [low, high])) = self
                    .swizzle(pair, may_select)
                    .filter(|_| operands.len() > 1)
                {
                    mods.op_sel |= u8::from(low) << position;
                    mods.op_sel_hi ^= u8::from(!high) << position;
                    source
                } else if inst.ty.dwords() == 2 && self.operand(pair).constant().is_some() {
                    // A constant would fill only one element.
                    self.register(pair, Bank::Sgpr).into()
                } else {
                    self.operand(pair)
                };
        }
        match inst.op {
            Op::Canonicalize => sources[1] = sources[0],
            Op::Abs => {
                sources[1] =
                    self.valu_with(VPkSubI16, &[Operand::imm(0), sources[0]], Modifiers::PACKED)
            }
            _ => {}
        }
        // Packed math keeps the negation of the high halves where others keep `abs`.
        mods = mods.with_neg(negated).with_abs(negated);
        if has_op_sel_bug && mods.op_sel == 0b10 {
            sources.swap(0, 1);
            mods = mods.commuted();
        }
        let result = self.valu_with(opcode, &sources[..opcode.srcs().len()], mods);
        self.define(value, result);
    }

    fn negated_pair(&self, pair: Value) -> Option<Value> {
        self.defined_by(pair, Op::FNeg)
            .map(|negation| negation.args[0])
    }

    /// Whether putting a pair of `f32` side by side takes as many moves as packing saves.
    fn takes_moves(&mut self, pair: Value) -> bool {
        let pair = self.negated_pair(pair).unwrap_or(pair);
        let dwords = self.dwords(pair);
        if !self.is_vector(pair) || dwords[0] == dwords[1] || self.is_whole(pair) {
            return false;
        }
        let moves = dwords
            .iter()
            .filter(|&&dword| dword != Operand::Undef && !self.is_loose(dword));
        moves.count() >= usize::from(self.analysis.usage.of(pair).count)
    }

    fn select_lanes_apart(&mut self, value: Value, inst: &Inst) {
        let operands = self.function.operands(value);
        let lanes = [0, 1].map(|lane| {
            let (mut sources, mut negated) = ([Operand::None; 3], 0);
            for (position, &operand) in operands.iter().enumerate() {
                let negation = self.negated_pair(operand);
                negated |= u8::from(negation.is_some()) << position;
                sources[position] = self.dword(negation.unwrap_or(operand), lane);
            }
            let opcode = super::float::opcodes(inst.op)[1];
            self.valu_with(
                opcode,
                &sources[..operands.len()],
                Modifiers::NONE.with_neg(negated),
            )
        });
        self.define_parts(value, &lanes);
    }

    /// The one source that both lanes of a built pair are in, and for each whether it is the high
    /// half there. Without `may_select`, an `f32` in an odd register is copied to an even one.
    fn swizzle(&mut self, pair: Value, may_select: bool) -> Option<(Operand, [bool; 2])> {
        self.defined_by(pair, Op::Build)?;
        let &[low, high] = self.function.operands(pair) else {
            return None;
        };
        if self.ty(low).bits() == 16 {
            let [low, high] = [low, high].map(|lane| self.origin(lane));
            return (low.0 == high.0).then_some((low.0, [low.1 == 16, high.1 == 16]));
        }
        let lane = Some(self.operand(low)).filter(|_| low == high)?;
        let Some(register) = lane.vreg() else {
            return Some((lane, [false; 2]));
        };
        let owner = self.mir.owner(register.first());
        let index = (register.first() - owner.first()) as u8;
        if index | 1 < owner.dwords() && (may_select || index.is_multiple_of(2)) {
            return Some((owner.part(index & !1, 2).into(), [index % 2 == 1; 2]));
        }
        Some((
            self.derived(Derived::LowOfPair(low), |this| {
                let pair = this.pair([lane, Operand::Undef]);
                if let Some(pair) = pair.vreg().filter(|pair| pair.bank() == Bank::Vgpr) {
                    this.adopt(low, pair.dword(0));
                }
                pair
            }),
            [false; 2],
        ))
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
        let sources =
            [0, 1, 2].map(|position| self.operand(self.function.operands(value)[position]));
        let result = self.valu_with(opcode, &sources, mods);
        self.define(value, result);
    }
}
