//! Float arithmetic on scalars.

use rgcn_gpus::{Feature, Generation};
use rgcn_ir::{Denormals, Inst, Op, Type, Value};
use rgcn_isa::Opcode::{self, *};
use rgcn_isa::mir::{Bank, Operand, Order};
use rgcn_isa::{Modifiers, Reg, hwreg};

use crate::abi::denormals;
use crate::lowering::Lowering;
use crate::values::{Derived, is_vector};

/// Where MODE keeps the handling of `f32` denormals.
const F32_DENORMAL_FIELD: u16 = hwreg(1, 4, 2);

/// The opcodes for `f16`, `f32` and `f64`. The verifier keeps an operation from the precisions that
/// it lacks.
pub(super) fn opcodes(op: Op) -> [Opcode; 3] {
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

impl Lowering<'_> {
    /// The one of three opcodes that suits the type of `operand`.
    pub fn by_precision(
        &mut self,
        inst: &Inst,
        operand: Value,
        opcodes: [Opcode; 3],
    ) -> Option<Opcode> {
        let position = [Type::F16, Type::F32, Type::F64]
            .iter()
            .position(|&ty| ty == self.ty(operand));
        if position.is_none() {
            self.unsupported(inst);
        }
        position.map(|position| opcodes[position])
    }

    pub fn select_float(&mut self, value: Value, inst: &Inst) {
        let operands = self.function.operands(value);
        let Some(opcode) = self.by_precision(inst, value, opcodes(inst.op)) else {
            return;
        };
        if inst.op == Op::FmaDenormal && !self.denormals_are_forced {
            self.force_denormals(true);
        }
        let (stripped, mut mods) = self.strip_signs(operands);
        let result = if inst.op == Op::Canonicalize {
            let source = self.operand(stripped[0]);
            self.canonical(inst.ty, source, mods)
        } else if let Some(result) = self
            .mixed_precision(inst, stripped, mods)
            .or_else(|| self.fma_with_literal(opcode, stripped, mods))
        {
            result
        } else {
            if inst.op == Op::FSub && opcode == VAddF64 {
                mods.neg ^= 2;
            }
            self.valu_folding(opcode, &stripped[..operands.len()], mods)
        };
        self.define(value, result);
    }

    /// The short forms of `fma`, where the long one has no room for a literal.
    fn fma_with_literal(
        &mut self,
        opcode: Opcode,
        operands: [Value; 3],
        mods: Modifiers,
    ) -> Option<Operand> {
        if opcode != VFmaF32 || mods != Modifiers::NONE || self.target.has(Feature::Vop3Literal) {
            return None;
        }
        let [a, b, c] = operands.map(|operand| self.operand(operand));
        let is_literal = |source: Operand| {
            source
                .constant()
                .is_some_and(|bits| !opcode.is_inline(0, bits, self.target))
        };
        let (opcode, sources) = match [a, b, c].map(is_vector) {
            [true, true, false] if is_literal(c) => (VFmaakF32, [a, b, c]),
            [true, false, true] if is_literal(b) && self.has(VFmamkF32) => (VFmamkF32, [a, b, c]),
            [true, false, true]
                if is_literal(b) && self.analysis.usage.of(operands[2]).count == 1 =>
            {
                (VFmacF32, [b, a, c])
            }
            _ => return None,
        };
        self.has(opcode).then(|| {
            // A matrix result may be in AGPRs.
            let sources = sources.map(|source| {
                if is_vector(source) {
                    self.vgpr(source)
                } else {
                    source
                }
            });
            self.mir.compute(opcode, Bank::Vgpr, 1, &sources).into()
        })
    }

    /// Switches `f32` denormals on or back off, in a kernel that flushes them.
    pub fn force_denormals(&mut self, keep: bool) {
        let Some(kernel) = self
            .function
            .launch()
            .filter(|kernel| kernel.f32_denormals != Denormals::Keep)
        else {
            return;
        };
        self.denormals_are_forced = keep;
        if self.analysis.usage.sets_mode {
            let field = Modifiers::NONE.with_simm16(F32_DENORMAL_FIELD);
            if !keep {
                self.fixed(SSetregB32, &[self.saved_denormals], field);
                return;
            }
            self.saved_denormals = self.fixed(SGetregB32, &[], field);
            self.fixed(
                SSetregImm32B32,
                &[Operand::imm(denormals(Denormals::Keep) as u32)],
                field,
            );
            return;
        }
        let single = denormals(if keep {
            Denormals::Keep
        } else {
            kernel.f32_denormals
        }) as u16;
        let inst = if self.is_at_least(Generation::Gfx10) {
            let others = denormals(kernel.f16_f64_denormals) as u16;
            self.mir
                .push(SDenormMode, &[], &[])
                .set_mods(Modifiers::NONE.with_simm16(single | others << 2))
        } else {
            let mods = Modifiers::NONE.with_simm16(F32_DENORMAL_FIELD);
            self.mir
                .push(SSetregImm32B32, &[], &[Operand::imm(single.into())])
                .set_mods(mods)
        };
        inst.set_order(Order::Fixed);
    }

    /// `mods` are those of the first source. Before gfx9 a maximum would not flush denormals.
    pub(super) fn canonical(&mut self, ty: Type, source: Operand, mods: Modifiers) -> Operand {
        let (precision, one) = match ty {
            Type::F16 => (0, 0x3c00),
            Type::F32 => (1, 1f32.to_bits().into()),
            _ => (2, 1f64.to_bits()),
        };
        if self.is_at_least(Generation::Gfx9) {
            let mods = mods.with_neg(mods.neg * 3).with_abs(mods.abs * 3);
            self.valu_with(opcodes(Op::FMax)[precision], &[source, source], mods)
        } else {
            self.valu_with(
                opcodes(Op::FMul)[precision],
                &[source, Operand::imm64(one)],
                mods,
            )
        }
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
            let Some(opcode) = self.by_precision(inst, number, opcodes) else {
                return;
            };
            let exponent = self.float_instruction(opcode, &[number]);
            let exponent = if is_half {
                self.bit_field(exponent, 0, 16, true)
            } else {
                exponent
            };
            return self.define(value, exponent);
        }
        let Some(opcode) = self.by_precision(inst, number, [VLdexpF16, VLdexpF32, VLdexpF64])
        else {
            return;
        };
        let mut exponent = self.operand(inst.args[1]);
        if is_half {
            // The instruction reads 16 bits of it, and beyond these bounds the result no longer
            // changes.
            exponent = self.valu(
                VMed3I32,
                &[exponent, Operand::imm(-64i32 as u32), Operand::imm(64)],
            );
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
            let vcc = self
                .in_bank(mask, Bank::Sgpr, self.mask_dwords())
                .fixed(Reg::vcc(self.mask_dwords()));
            let result = self.valu_with(
                if is_double { VDivFmasF64 } else { VDivFmasF32 },
                &[a, b, c, vcc],
                mods,
            );
            return self.define(value, result);
        }
        let key = Derived::ScaleFlag(operands[0], operands[1], inst.imm());
        if let Some(flag) = self
            .values
            .recall(key)
            .filter(|_| inst.op == Op::DivScaleFlag)
        {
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
        let sources = [
            if inst.imm() == 1 {
                numerator
            } else {
                denominator
            },
            denominator,
            numerator,
        ];
        let defs = [
            self.new_register(Bank::Vgpr, self.ty(operands[0])).into(),
            self.new_mask().into(),
        ];
        self.valu_into(
            if is_double {
                VDivScaleF64
            } else {
                VDivScaleF32
            },
            &defs,
            &sources,
            Modifiers::NONE,
        );
        self.values.remember(key, defs[1]);
        self.define(value, defs[usize::from(inst.op == Op::DivScaleFlag)]);
    }
}
