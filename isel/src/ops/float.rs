//! Float arithmetic on scalars. Negations and absolute values become modifiers of their users.

use rgcn_gpus::Generation;
use rgcn_ir::{Denormals, Flags, Inst, Op, Type, Value};
use rgcn_isa::Opcode::{self, *};
use rgcn_isa::mir::{Bank, Operand, Order};
use rgcn_isa::{Modifiers, Reg, hwreg};

use crate::lowering::Lowering;
use crate::values::Derived;

/// Where MODE keeps the handling of `f32` denormals.
const F32_DENORMAL_FIELD: u16 = hwreg(1, 4, 2);
const KEEP_DENORMALS: u16 = 3;

/// The opcodes for `f16`, `f32` and `f64`. The verifier keeps an operation from the precisions that it lacks.
fn opcodes(op: Op) -> [Opcode; 3] {
    match op {
        Op::FAdd => [VAddF16, VAddF32, VAddF64],
        Op::FSub => [VSubF16, VSubF32, VAddF64],
        Op::FMul => [VMulF16, VMulF32, VMulF64],
        Op::FMin => [VMinF16, VMinF32, VMinF64],
        Op::FMax => [VMaxF16, VMaxF32, VMaxF64],
        Op::Floor => [VFloorF16, VFloorF32, VFloorF64],
        Op::Ceil => [VCeilF16, VCeilF32, VCeilF64],
        Op::FTrunc => [VTruncF16, VTruncF32, VTruncF64],
        Op::RoundEven => [VRndneF16, VRndneF32, VRndneF64],
        Op::FrexpMant => [VFrexpMantF16, VFrexpMantF32, VFrexpMantF64],
        Op::Rcp => [VRcpF16, VRcpF32, VRcpF64],
        Op::Rsq => [VRsqF16, VRsqF32, VRsqF64],
        Op::HwSqrt => [VSqrtF16, VSqrtF32, VSqrtF64],
        Op::Fract => [VFractF16, VFractF32, VFractF64],
        Op::DivFixup => [VDivFixupF16, VDivFixupF32, VDivFixupF64],
        Op::HwExp2 => [VExpF16, VExpF32, VExpF32],
        Op::HwLog2 => [VLogF16, VLogF32, VLogF32],
        Op::HwSin => [VSinF16, VSinF32, VSinF32],
        Op::HwCos => [VCosF16, VCosF32, VCosF32],
        Op::FMed3 => [VMed3F16, VMed3F32, VMed3F32],
        Op::FMulLegacy => [VMulDx9ZeroF32; 3],
        Op::FMadFlush => [VMadF32; 3],
        Op::CubeId => [VCubeidF32; 3],
        Op::CubeMa => [VCubemaF32; 3],
        Op::CubeSc => [VCubescF32; 3],
        Op::CubeTc => [VCubetcF32; 3],
        _ => [VFmaF16, VFmaF32, VFmaF64],
    }
}

/// The sign bit of each lane in the dword that has any.
fn sign_bits(ty: Type) -> u32 {
    match (ty.lane_bits(), ty.lanes()) {
        (16, 1) => 0x8000,
        (16, _) => 0x8000_8000,
        _ => 1 << 31,
    }
}

impl<'a> Lowering<'a> {
    /// The one of three opcodes that suits the type of `operand`.
    pub fn by_precision(&mut self, inst: &Inst, operand: Value, opcodes: [Opcode; 3]) -> Option<Opcode> {
        let position = [Type::F16, Type::F32, Type::F64].iter().position(|&ty| ty == self.ty(operand));
        if position.is_none() {
            self.unsupported(inst);
        }
        position.map(|position| opcodes[position])
    }

    /// Up to three values as sources, with the modifiers that stand for the operations folded into them.
    pub fn float_sources(&mut self, values: &[Value]) -> ([Operand; 3], Modifiers) {
        let mut sources = [Operand::None; 3];
        let mut mods = Modifiers::NONE;
        for (position, &(mut value)) in values.iter().enumerate() {
            if let Some(negation) = self.defined_by(value, Op::FNeg) {
                mods.neg |= 1 << position;
                value = negation.args[0];
            }
            if let Some(magnitude) = self.defined_by(value, Op::FAbs) {
                mods.abs |= 1 << position;
                value = magnitude.args[0];
            }
            sources[position] = self.operand(value);
        }
        (sources, mods)
    }

    pub fn float_instruction(&mut self, opcode: Opcode, values: &[Value]) -> Operand {
        let (sources, mods) = self.float_sources(values);
        self.valu_with(opcode, &sources[..values.len()], mods)
    }

    pub fn select_float(&mut self, value: Value, inst: &Inst) {
        let operands = self.function.operands(value);
        let Some(opcode) = self.by_precision(inst, value, opcodes(inst.op)) else { return };
        if inst.op == Op::FmaDenormal && !self.denormals_are_forced {
            self.force_denormals(true);
        }
        let (sources, mut mods) = self.float_sources(operands);
        let result = if inst.op == Op::Canonicalize {
            self.canonical(inst.ty, sources[0], mods)
        } else {
            if inst.op == Op::FSub && opcode == VAddF64 {
                mods.neg ^= 2;
            }
            self.valu_with(opcode, &sources[..operands.len()], mods)
        };
        self.define(value, result);
    }

    /// Switches `f32` denormals on or back off, in a kernel that flushes them.
    pub fn force_denormals(&mut self, keep: bool) {
        let Some(kernel) =
            self.function.kernel.as_ref().filter(|kernel| kernel.f32_denormals == Denormals::Flush)
        else {
            return;
        };
        self.denormals_are_forced = keep;
        let single = if keep { KEEP_DENORMALS } else { 0 };
        let inst = if self.is_at_least(Generation::Gfx10) {
            let others = if kernel.f16_f64_denormals == Denormals::Keep { KEEP_DENORMALS } else { 0 };
            self.mir.push(SDenormMode, &[], &[]).set_mods(Modifiers::NONE.with_simm16(single | others << 2))
        } else {
            let mods = Modifiers::NONE.with_simm16(F32_DENORMAL_FIELD);
            self.mir.push(SSetregImm32B32, &[], &[Operand::imm(single.into())]).set_mods(mods)
        };
        inst.set_order(Order::Fixed);
    }

    /// `mods` are those of the first source. Before gfx9 a maximum would not flush denormals.
    fn canonical(&mut self, ty: Type, source: Operand, mods: Modifiers) -> Operand {
        let (precision, one) = match ty {
            Type::F16 => (0, 0x3c00),
            Type::F32 => (1, 1f32.to_bits().into()),
            _ => (2, 1f64.to_bits()),
        };
        if self.is_at_least(Generation::Gfx9) {
            let mods = mods.with_neg(mods.neg * 3).with_abs(mods.abs * 3);
            self.valu_with(opcodes(Op::FMax)[precision], &[source, source], mods)
        } else {
            self.valu_with(opcodes(Op::FMul)[precision], &[source, Operand::imm64(one)], mods)
        }
    }

    /// Whether a minimum or maximum could be handed a signalling NaN, which it would return, quieted.
    pub fn needs_quieting(&self, inst: &Inst, mut operand: Value) -> bool {
        for _ in 0..2 {
            if matches!(self.function[operand].op, Op::FNeg | Op::FAbs) {
                operand = self.function[operand].args[0];
            }
        }
        let source = &self.function[operand];
        let is_quiet = match source.op {
            Op::Const => !source.constant_bits().is_some_and(|bits| float_value(source.ty, bits).is_nan()),
            Op::FConvert => self.ty(source.args[0]) != Type::BF16,
            Op::FAdd
            | Op::FSub
            | Op::FMul
            | Op::Fma
            | Op::FMin
            | Op::FMax
            | Op::Canonicalize
            | Op::SToF
            | Op::UToF => true,
            Op::Floor
            | Op::Ceil
            | Op::FTrunc
            | Op::RoundEven
            | Op::Ldexp
            | Op::DivFixup
            | Op::Rcp
            | Op::Rsq => true,
            Op::HwSqrt | Op::HwExp2 | Op::HwLog2 | Op::HwSin | Op::HwCos | Op::Undef => true,
            _ => false,
        };
        !is_quiet && !inst.flags.contains(Flags::NO_NANS) && !self.is_at_least(Generation::Gfx12)
    }

    pub fn select_float_extreme(&mut self, value: Value, inst: &Inst) {
        let Some(opcode) = self.by_precision(inst, value, opcodes(inst.op)) else { return };
        let (opcode, operands, count) = match self.three_way_extreme(inst) {
            Some((opcode, inner, other)) => {
                (opcode, [(inner, inner.args[0]), (inner, inner.args[1]), (inst, other)], 3)
            }
            None => (opcode, [(inst, inst.args[0]), (inst, inst.args[1]), (inst, value)], 2),
        };
        let mut sources = [Operand::None; 3];
        let mut mods = Modifiers::NONE;
        for (position, &(user, operand)) in operands[..count].iter().enumerate() {
            let ([source, ..], own) = self.float_sources(&[operand]);
            if self.needs_quieting(user, operand) {
                sources[position] = self.canonical(inst.ty, source, own);
            } else {
                sources[position] = source;
                mods.neg |= own.neg << position;
                mods.abs |= own.abs << position;
            }
        }
        let result = self.valu_with(opcode, &sources[..count], mods);
        self.define(value, result);
    }

    fn three_way_extreme(&self, inst: &Inst) -> Option<(Opcode, &'a Inst, Value)> {
        let pick = |half, single| {
            let opcode = if inst.ty == Type::F16 { half } else { single };
            (inst.ty != Type::F64 && self.has(opcode)).then_some(opcode)
        };
        let [a, b, _] = inst.args;
        let nested = self.foldable(a, inst.op).map(|inner| (inner, b));
        if let Some((inner, other)) = nested.or_else(|| self.foldable(b, inst.op).map(|inner| (inner, a))) {
            let opcode =
                if inst.op == Op::FMin { pick(VMin3F16, VMin3F32) } else { pick(VMax3F16, VMax3F32) };
            return opcode.map(|opcode| (opcode, inner, other));
        }
        // With a NaN, `med3` gives the least of the others. So does a maximum followed by a minimum, but not the
        // reverse. It does not order zeros, so a zero bound needs leave to ignore their signs.
        let inner = self.foldable(a, Op::FMax).filter(|_| inst.op == Op::FMin)?;
        let bound = |value| self.function.constant_bits(value).map(|bits| float_value(inst.ty, bits));
        let (low, high) = (bound(inner.args[1])?, bound(b)?);
        let zeros_are_safe =
            low != 0.0 && high != 0.0 || (inst.flags & inner.flags).contains(Flags::NO_SIGNED_ZEROS);
        pick(VMed3F16, VMed3F32).filter(|_| low < high && zeros_are_safe).map(|opcode| (opcode, inner, b))
    }

    pub fn select_sign_operation(&mut self, value: Value, inst: &Inst) {
        let signs = sign_bits(inst.ty);
        let mut dwords = self.dwords(inst.args[0]);
        let stride = inst.ty.lane_type().dwords() as usize;
        for index in (stride - 1..dwords.len()).step_by(stride) {
            dwords[index] = match inst.op {
                Op::FNeg => self.logic(Op::Xor, dwords[index], Operand::imm(signs)),
                Op::FAbs => self.logic(Op::And, dwords[index], Operand::imm(!signs)),
                _ => {
                    let sign = self.dword(inst.args[1], index as u32);
                    self.blend(!signs, dwords[index], sign)
                }
            };
        }
        self.define_parts(value, &dwords);
    }

    pub fn select_exponent_operation(&mut self, value: Value, inst: &Inst) {
        let number = inst.args[0];
        let is_half = self.ty(number) == Type::F16;
        if inst.op == Op::FrexpExp {
            let opcodes = [VFrexpExpI16F16, VFrexpExpI32F32, VFrexpExpI32F64];
            let Some(opcode) = self.by_precision(inst, number, opcodes) else { return };
            let exponent = self.float_instruction(opcode, &[number]);
            let exponent = if is_half { self.bit_field(exponent, 0, 16, true) } else { exponent };
            return self.define(value, exponent);
        }
        let Some(opcode) = self.by_precision(inst, number, [VLdexpF16, VLdexpF32, VLdexpF64]) else { return };
        let mut exponent = self.operand(inst.args[1]);
        if is_half {
            // The instruction reads 16 bits of it, and beyond these bounds the result no longer changes.
            exponent = self.valu(VMed3I32, &[exponent, Operand::imm(-64i32 as u32), Operand::imm(64)]);
        }
        let (sources, mods) = self.float_sources(&[number]);
        let result = self.valu_with(opcode, &[sources[0], exponent], mods);
        self.define(value, result);
    }

    pub fn select_division_step(&mut self, value: Value, inst: &Inst) {
        let operands = self.function.operands(value);
        let is_double = self.ty(operands[0]) == Type::F64;
        if !is_double && self.ty(operands[0]) != Type::F32 {
            return self.unsupported(inst);
        }
        if inst.op == Op::DivFmas {
            let ([a, b, c], mods) = self.float_sources(&operands[..3]);
            let mask = self.mask(operands[3]);
            let vcc = self.in_bank(mask, Bank::Sgpr, self.mask_dwords()).fixed(Reg::vcc(self.mask_dwords()));
            let result =
                self.valu_with(if is_double { VDivFmasF64 } else { VDivFmasF32 }, &[a, b, c, vcc], mods);
            return self.define(value, result);
        }
        let key = Derived::ScaleFlag(operands[0], operands[1], inst.imm());
        if let Some(flag) = self.values.recall(key).filter(|_| inst.op == Op::DivScaleFlag) {
            return self.define(value, flag);
        }
        // The first source must be the very same register as one of the others.
        let [numerator, denominator] =
            [operands[0], operands[1]].map(|operand| match self.operand(operand) {
                constant @ Operand::Const(bits)
                    if VDivScaleF32.is_inline(0, bits.bits(), self.target) && !is_double =>
                {
                    constant
                }
                _ => self.register(operand, Bank::Vgpr).into(),
            });
        let sources = [if inst.imm() == 1 { numerator } else { denominator }, denominator, numerator];
        let defs = [self.new_register(Bank::Vgpr, self.ty(operands[0])).into(), self.new_mask().into()];
        self.valu_into(if is_double { VDivScaleF64 } else { VDivScaleF32 }, &defs, &sources, Modifiers::NONE);
        self.values.remember(key, defs[1]);
        self.define(value, defs[usize::from(inst.op == Op::DivScaleFlag)]);
    }
}

fn float_value(ty: Type, bits: u64) -> f64 {
    match ty {
        Type::F16 => half::f16::from_bits(bits as u16).to_f64(),
        Type::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}
