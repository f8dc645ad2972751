//! Conversions between scalar types, and operations that leave the bits as they are.

use rgcn_ir::{Inst, IntCond, Op, Type, Value};
use rgcn_isa::Modifiers;
use rgcn_isa::Opcode::*;
use rgcn_isa::mir::{Bank, Operand};

use super::sources::Field;
use crate::lowering::Lowering;
use crate::values::{Dwords, Upper};

impl Lowering<'_> {
    pub fn select_resize(&mut self, value: Value, inst: &Inst) {
        let source = inst.args[0];
        if inst.op == Op::Trunc {
            let mut low = self.dword(source, 0);
            if inst.ty == Type::I1 {
                let bit = self.logic(Op::And, low, Operand::imm(1));
                low = self.compare(IntCond::Ne, 32, [bit, Operand::imm(0)]);
            } else if let Some(bits) = low.constant() {
                low = Operand::imm64(bits & inst.ty.lane_mask());
            }
            return self.define(value, low);
        }
        let signed = inst.op == Op::SExt;
        let is_flag = self.ty(source) == Type::I1;
        let low = match (is_flag, signed) {
            (true, false) if self.is_vector(source) => self.operand(source),
            (true, _) => {
                let by = self.prepare_choice(source, false);
                self.choose(
                    by,
                    Operand::imm(if signed { u32::MAX } else { 1 }),
                    Operand::imm(0),
                )
            }
            (false, _) => self.extended(source, signed),
        };
        if inst.ty != Type::I64 {
            // A constant operand has only the bits of its type.
            return match low.constant() {
                Some(bits) => self.define_narrow(
                    value,
                    Operand::imm64(bits & inst.ty.lane_mask()),
                    Upper::Zero,
                ),
                None => {
                    self.define_narrow(value, low, if signed { Upper::Sign } else { Upper::Zero })
                }
            };
        }
        let high = match (signed, is_flag) {
            (false, _) => Operand::imm(0),
            (true, true) => low,
            (true, false) => self.shift_by(Op::AShr, low, 31),
        };
        self.define_parts(value, &[low, high]);
    }

    pub fn select_conversion(&mut self, value: Value, inst: &Inst) {
        let source = inst.args[0];
        let opcode = match (inst.op, self.ty(source), inst.ty) {
            (Op::FConvert, Type::BF16, Type::F32) => {
                let result = match self.origin(source) {
                    (dword, 0) => self.shift_by(Op::Shl, dword, 16),
                    (dword, _) => self.logic(Op::And, dword, Operand::imm(0xffff_0000)),
                };
                return self.define(value, result);
            }
            (Op::FConvert, Type::F32, Type::BF16) => {
                let result = self.float_instruction(VCvtPkBf16F32, &[source, source]);
                return self.define(value, result);
            }
            (Op::FConvert, Type::F32, Type::F16) if self.mixed_product(source).is_some() => {
                let result = self.rounded_product(VFmaMixloF16, source, Operand::Undef);
                return self.define(value, result);
            }
            (Op::SToF | Op::UToF, Type::I16, Type::F16) => {
                let opcode = if inst.op == Op::SToF {
                    VCvtF16I16
                } else {
                    VCvtF16U16
                };
                // The byte that it extends may then be chosen by the instruction.
                let word = (self.defined_by(source, Op::Trunc).map(|cast| cast.args[0]))
                    .filter(|&word| self.ty(word) == Type::I32);
                let result = self.valu_folding(opcode, &[word.unwrap_or(source)], Modifiers::NONE);
                return self.define(value, result);
            }
            (Op::FConvert, Type::F16, Type::F32) => VCvtF32F16,
            (Op::FConvert, Type::F32, Type::F16) => VCvtF16F32,
            (Op::FConvert, Type::F32, Type::F64) => VCvtF64F32,
            (Op::FConvert, Type::F64, Type::F32) => VCvtF32F64,
            (Op::FToS, Type::F32, Type::I32) => VCvtI32F32,
            (Op::FToU, Type::F32, Type::I32) => VCvtU32F32,
            (Op::FToS, Type::F64, Type::I32) => VCvtI32F64,
            (Op::FToU, Type::F64, Type::I32) => VCvtU32F64,
            (Op::SToF, Type::I32, Type::F32) => VCvtF32I32,
            (Op::UToF, Type::I32, Type::F32) => VCvtF32U32,
            (Op::SToF, Type::I32, Type::F64) => VCvtF64I32,
            (Op::UToF, Type::I32, Type::F64) => VCvtF64U32,
            _ => return self.unsupported(inst),
        };
        if matches!(opcode, VCvtF32U32 | VCvtF32I32)
            && let Some(Field {
                dword,
                offset,
                bits: 8,
                signed: false,
            }) = self.field(source)
        {
            let opcode =
                [VCvtF32Ubyte0, VCvtF32Ubyte1, VCvtF32Ubyte2, VCvtF32Ubyte3][offset as usize / 8];
            let result = self.valu(opcode, &[dword]);
            return self.define(value, result);
        }
        let mut result = self.float_instruction(opcode, &[source]);
        // The estimate for a uniform division, whose many further steps can then be scalar.
        if opcode == VCvtU32F32
            && !self.is_divergent(value)
            && self.analysis.usage.of(value).count > 1
            && !self.is_awake
        {
            result = self.scalar(result);
        }
        self.define(value, result);
    }

    pub fn select_identity(&mut self, value: Value, inst: &Inst) {
        let source = inst.args[0];
        match inst.op {
            Op::Opaque if inst.ty == Type::I1 => {
                let flag = self.flag(source);
                let flag = self.vgpr(flag);
                self.define(value, flag);
            }
            Op::Opaque => {
                let mut dwords = self.dwords(source);
                if !dwords.iter().all(|&dword| crate::values::is_vector(dword)) {
                    let copy = Operand::from(self.register(source, Bank::Vgpr));
                    dwords = (0..copy.dwords()).map(|index| copy.dword(index)).collect();
                }
                self.define_parts(value, &dwords);
            }
            Op::Freeze if inst.ty == Type::I1 => {
                let mask = self.mask(source);
                self.define(value, mask);
            }
            Op::Freeze => {
                let defined = |dword| {
                    if dword == Operand::Undef {
                        Operand::imm(0)
                    } else {
                        dword
                    }
                };
                let dwords: Dwords = self.dwords(source).into_iter().map(defined).collect();
                self.define_parts(value, &dwords);
            }
            _ => self.define_as(value, source),
        }
    }
}
