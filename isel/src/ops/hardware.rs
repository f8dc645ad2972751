//! Operations that are one vector instruction each, with their operands in its order.

use rgcn_gpus::Feature;
use rgcn_ir::{Inst, Op, Value};
use rgcn_isa::Opcode::*;
use rgcn_isa::mir::Operand;
use rgcn_isa::{Modifiers, Sdwa, SdwaSelect};

use crate::lowering::Lowering;
use crate::values::Dwords;

impl Lowering<'_> {
    pub fn select_single_instruction(&mut self, value: Value, inst: &Inst) {
        let opcode = match inst.op {
            Op::MaskCountLo => VMbcntLoU32B32,
            Op::MaskCountHi => VMbcntHiU32B32,
            Op::TrigPreop => VTrigPreopF64,
            Op::UMul24 => VMulU32U24,
            Op::SMul24 => VMulI32I24,
            Op::UMulHi24 => VMulHiU32U24,
            Op::SMulHi24 => VMulHiI32I24,
            Op::AlignByte => VAlignbyteB32,
            Op::BytePermute => VPermB32,
            Op::Lerp => VLerpU8,
            Op::SadU8 => VSadU8,
            Op::SadHiU8 => VSadHiU8,
            Op::SadU16 => VSadU16,
            Op::MsadU8 => VMsadU8,
            Op::PackRtzF16 => VCvtPkRtzF16F32,
            Op::PackNormI16 => VCvtPkNormI16F32,
            Op::PackNormU16 => VCvtPkNormU16F32,
            Op::PackI16 => VCvtPkI16I32,
            Op::PackU16 => VCvtPkU16U32,
            Op::PackU8 => VCvtPkU8F32,
            Op::Fp8ToF32 => VCvtF32Fp8,
            Op::Bf8ToF32 => VCvtF32Bf8,
            Op::PackFp8 => VCvtPkFp8F32,
            Op::PackBf8 => VCvtPkBf8F32,
            _ => return self.unsupported(inst),
        };
        let is_product = matches!(inst.op, Op::UMul24 | Op::SMul24);
        if is_product && (self.is_vector(inst.args[0]) || self.is_vector(inst.args[1])) {
            let result = self.valu_folding(opcode, &inst.args[..2], Modifiers::NONE);
            return self.define(value, result);
        }
        let mut sources: Dwords = self
            .function
            .operands(value)
            .iter()
            .map(|&operand| self.operand(operand))
            .collect();
        let mut mods = Modifiers::NONE;
        match inst.op {
            Op::AlignByte => {
                sources[2] = sources[2]
                    .constant()
                    .map_or(sources[2], |bytes| Operand::imm64(bytes % 4))
            }
            Op::Fp8ToF32 | Op::Bf8ToF32 if self.target.has(Feature::CvtFp8Vop1Bug) => {
                sources[0] = self.vgpr(sources[0]);
                mods = mods.with_sdwa(Sdwa {
                    src: [SdwaSelect::Byte0, SdwaSelect::Dword],
                    ..Sdwa::default()
                });
            }
            _ => {}
        }
        // The old value of a partly written result is of no interest.
        sources.resize(opcode.srcs().len(), Operand::Undef);
        let result = if is_product {
            let factors = [0, 1]
                .map(|position| self.bit_field(sources[position], 0, 24, inst.op == Op::SMul24));
            self.salu(SMulI32, &factors)
        } else {
            self.valu_with(opcode, &sources, mods)
        };
        self.define(value, result);
    }
}
