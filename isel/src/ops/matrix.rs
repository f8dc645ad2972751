//! Matrix products: WMMA on RDNA, and MFMA on CDNA.

use rgcn_gpus::{Feature, Generation, Target};
use rgcn_ir::{Inst, Matrix, MatrixControl, MatrixKind, Value};
use rgcn_isa::mir::{Bank, Operand, Tie};
use rgcn_isa::{Mfma, Modifiers, Opcode};

use crate::lowering::Lowering;

impl Lowering<'_> {
    /// gfx908 accumulates only in AGPRs. On later ones the allocator moves sums there if it must.
    pub fn matrix_result_bank(&self) -> Bank {
        let needs_agprs = self.target.has(Feature::Mfma) && !self.target.has(Feature::Gfx90aInsts);
        if needs_agprs { Bank::Agpr } else { Bank::Vgpr }
    }

    pub fn select_matrix(&mut self, value: Value, inst: &Inst) {
        let operands = self.function.operands_of(inst);
        let matrix = Matrix::from_bits(inst.imm())
            .filter(|matrix| matrix.kind().operand_count() == operands.len());
        let Some(matrix) = matrix else {
            return self.unsupported(inst);
        };
        let kind = matrix.kind();
        if !is_available(kind, self.target) {
            return self.report_missing(kind.name(), |target| is_available(kind, target));
        }
        let (opcode, mods) = self.matrix_instruction(matrix, operands);
        let shape = rgcn_isa::Inst::bare(opcode).with_mods(mods);
        let widths = [
            shape.src_dwords(0, self.target),
            shape.src_dwords(1, self.target),
            opcode.def_dwords(0, self.target),
        ];
        if let Err(problem) = self.check_matrix_operands(matrix, operands, widths) {
            let (target, lanes) = (self.target.name(), self.target.wave_size());
            return self.fail(format!(
                "on {target} in waves of {lanes}, `{}` {problem}",
                kind.name()
            ));
        }

        let bank = self.matrix_result_bank();
        let [a, b] = [0, 1].map(|at| {
            self.register(operands[at], Bank::Vgpr)
                .part(0, widths[at])
                .into()
        });
        let takes_constant = opcode.tied_source().is_none()
            && !is_tied(kind)
            && !self.target.has(Feature::MfmaInlineLiteralBug);
        let is_zero = takes_constant
            && self
                .dwords(operands[2])
                .iter()
                .all(|dword| dword.constant() == Some(0));
        let c = if is_zero {
            Operand::imm(0)
        } else {
            self.register(operands[2], bank).into()
        };

        let mut sources = [a, b, c, Operand::None, Operand::None];
        let count = opcode.srcs().len();
        for at in 3..count {
            sources[at] = self.register(operands[at], Bank::Vgpr).into();
        }
        let tie = match opcode.tied_source() {
            Some(tied) => {
                // A sparse product takes its indices ahead of C.
                sources.swap(2, tied);
                Tie::Accumulator(tied as u8)
            }
            None if is_tied(kind) => Tie::Source(2),
            None if is_zero && opcode.is_early_clobber(self.target) => Tie::EarlyClobber,
            None if is_zero => Tie::None,
            None => Tie::Accumulator(2),
        };
        let result = self.mir.vreg(bank, widths[2]);
        self.mir
            .push(opcode, &[result.into()], &sources[..count])
            .set_mods(mods)
            .set_tie(tie);
        self.define(value, result);
    }

    fn matrix_instruction(&self, matrix: Matrix, operands: &[Value]) -> (Opcode, Modifiers) {
        use MatrixControl::*;
        let opcode = opcode(matrix.kind());
        if self.target.has(Feature::Wmma) {
            let signs = matrix.control(SignedA) | matrix.control(SignedB) << 1;
            let mods = Modifiers::PACKED
                .with_neg(signs)
                .with_clamp(matrix.control(Clamp) != 0);
            return (opcode, mods.with_op_sel(matrix.control(HighHalf) << 2));
        }
        let controls = Mfma {
            cbsz: matrix.control(Cbsz),
            abid: matrix.control(Abid),
            blgp: matrix.control(Blgp),
        };
        let mods = Modifiers::NONE.with_mfma(controls);
        // To LLVM, two scales that are the constant zero ask for no scaling.
        let is_unscaled = operands[3..]
            .iter()
            .all(|&scale| self.function.constant_bits(scale) == Some(0));
        match opcode {
            Opcode::VMfmaScaleF32_16x16x128F8f6f4 if is_unscaled => {
                (Opcode::VMfmaF32_16x16x128F8f6f4, mods)
            }
            Opcode::VMfmaScaleF32_32x32x64F8f6f4 if is_unscaled => {
                (Opcode::VMfmaF32_32x32x64F8f6f4, mods)
            }
            _ => {
                let (a, b) = (matrix.control(ScaleByteA), matrix.control(ScaleByteB));
                (
                    opcode,
                    mods.with_op_sel(a & 1 | (b & 1) << 1)
                        .with_op_sel_hi(a >> 1 | b & 2),
                )
            }
        }
    }

    /// Checks A, B and C against the dwords that the instruction takes.
    fn check_matrix_operands(
        &self,
        matrix: Matrix,
        operands: &[Value],
        widths: [u8; 3],
    ) -> Result<(), String> {
        const LAST_FORMAT: u8 = 4;
        let has_formats = matrix.kind().operand_count() == 5;
        if has_formats
            && matrix
                .control(MatrixControl::Cbsz)
                .max(matrix.control(MatrixControl::Blgp))
                > LAST_FORMAT
        {
            return Err(format!("has no format above {LAST_FORMAT}"));
        }
        if matrix.control(MatrixControl::HighHalf) != 0 && self.is_at_least(Generation::Gfx12) {
            return Err("cannot choose the high halves".into());
        }
        for ((name, &operand), width) in ["A", "B", "C"].into_iter().zip(operands).zip(widths) {
            let (ty, bits) = (self.ty(operand), 32 * u32::from(width));
            // A narrow format may leave the end of its operand unused.
            if ty.bits() != bits && !(has_formats && name != "C" && ty.bits() > bits) {
                return Err(format!(
                    "takes {bits} bits of {name} from each lane, not {ty}"
                ));
            }
        }
        Ok(())
    }
}

/// Whether the result keeps the halves of C's dwords that it does not use.
fn is_tied(kind: MatrixKind) -> bool {
    matches!(
        kind,
        MatrixKind::WmmaF16_16x16x16F16Tied | MatrixKind::WmmaBf16_16x16x16Bf16Tied
    )
}

fn is_available(kind: MatrixKind, target: Target) -> bool {
    opcode(kind).is_available(target)
        && (!is_tied(kind) || target.generation() == Generation::Gfx11)
}

fn opcode(kind: MatrixKind) -> Opcode {
    use MatrixKind as K;
    use Opcode::*;
    match kind {
        K::WmmaF32_16x16x16F16 => VWmmaF32_16x16x16F16,
        K::WmmaF32_16x16x16Bf16 => VWmmaF32_16x16x16Bf16,
        K::WmmaI32_16x16x16Iu8 => VWmmaI32_16x16x16Iu8,
        K::WmmaI32_16x16x16Iu4 => VWmmaI32_16x16x16Iu4,
        K::WmmaF16_16x16x16F16 => VWmmaF16_16x16x16F16,
        K::WmmaBf16_16x16x16Bf16 => VWmmaBf16_16x16x16Bf16,
        K::WmmaF32_16x16x16Fp8Fp8 => VWmmaF32_16x16x16Fp8Fp8,
        K::WmmaF32_16x16x16Fp8Bf8 => VWmmaF32_16x16x16Fp8Bf8,
        K::WmmaF32_16x16x16Bf8Fp8 => VWmmaF32_16x16x16Bf8Fp8,
        K::WmmaF32_16x16x16Bf8Bf8 => VWmmaF32_16x16x16Bf8Bf8,
        K::WmmaI32_16x16x32Iu4 => VWmmaI32_16x16x32Iu4,
        K::WmmaF16_16x16x16F16Tied => VWmmaF16_16x16x16F16,
        K::WmmaBf16_16x16x16Bf16Tied => VWmmaBf16_16x16x16Bf16,
        K::SwmmacF32_16x16x32F16 => VSwmmacF32_16x16x32F16,
        K::SwmmacF32_16x16x32Bf16 => VSwmmacF32_16x16x32Bf16,
        K::SwmmacF16_16x16x32F16 => VSwmmacF16_16x16x32F16,
        K::SwmmacBf16_16x16x32Bf16 => VSwmmacBf16_16x16x32Bf16,
        K::SwmmacI32_16x16x32Iu8 => VSwmmacI32_16x16x32Iu8,
        K::SwmmacI32_16x16x32Iu4 => VSwmmacI32_16x16x32Iu4,
        K::SwmmacI32_16x16x64Iu4 => VSwmmacI32_16x16x64Iu4,
        K::SwmmacF32_16x16x32Fp8Fp8 => VSwmmacF32_16x16x32Fp8Fp8,
        K::SwmmacF32_16x16x32Fp8Bf8 => VSwmmacF32_16x16x32Fp8Bf8,
        K::SwmmacF32_16x16x32Bf8Fp8 => VSwmmacF32_16x16x32Bf8Fp8,
        K::SwmmacF32_16x16x32Bf8Bf8 => VSwmmacF32_16x16x32Bf8Bf8,
        K::MfmaF32_32x32x1_2bF32 => VMfmaF32_32x32x1_2bF32,
        K::MfmaF32_16x16x1_4bF32 => VMfmaF32_16x16x1_4bF32,
        K::MfmaF32_4x4x1_16bF32 => VMfmaF32_4x4x1_16bF32,
        K::MfmaF32_32x32x2F32 => VMfmaF32_32x32x2F32,
        K::MfmaF32_16x16x4F32 => VMfmaF32_16x16x4F32,
        K::MfmaF32_32x32x4_2bF16 => VMfmaF32_32x32x4_2bF16,
        K::MfmaF32_16x16x4_4bF16 => VMfmaF32_16x16x4_4bF16,
        K::MfmaF32_4x4x4_16bF16 => VMfmaF32_4x4x4_16bF16,
        K::MfmaF32_32x32x8F16 => VMfmaF32_32x32x8F16,
        K::MfmaF32_16x16x16F16 => VMfmaF32_16x16x16F16,
        K::MfmaI32_32x32x4_2bI8 => VMfmaI32_32x32x4_2bI8,
        K::MfmaI32_16x16x4_4bI8 => VMfmaI32_16x16x4_4bI8,
        K::MfmaI32_4x4x4_16bI8 => VMfmaI32_4x4x4_16bI8,
        K::MfmaI32_32x32x8i8 => VMfmaI32_32x32x8i8,
        K::MfmaI32_16x16x16i8 => VMfmaI32_16x16x16i8,
        K::MfmaF32_32x32x2bf16 => VMfmaF32_32x32x2bf16,
        K::MfmaF32_16x16x2bf16 => VMfmaF32_16x16x2bf16,
        K::MfmaF32_4x4x2bf16 => VMfmaF32_4x4x2bf16,
        K::MfmaF32_32x32x4bf16 => VMfmaF32_32x32x4bf16,
        K::MfmaF32_16x16x8bf16 => VMfmaF32_16x16x8bf16,
        K::MfmaF32_32x32x4_2bBf16 => VMfmaF32_32x32x4_2bBf16,
        K::MfmaF32_16x16x4_4bBf16 => VMfmaF32_16x16x4_4bBf16,
        K::MfmaF32_4x4x4_16bBf16 => VMfmaF32_4x4x4_16bBf16,
        K::MfmaF32_32x32x8Bf16 => VMfmaF32_32x32x8Bf16,
        K::MfmaF32_16x16x16Bf16 => VMfmaF32_16x16x16Bf16,
        K::MfmaF64_16x16x4F64 => VMfmaF64_16x16x4F64,
        K::MfmaF64_4x4x4_4bF64 => VMfmaF64_4x4x4_4bF64,
        K::MfmaI32_16x16x32I8 => VMfmaI32_16x16x32I8,
        K::MfmaI32_32x32x16I8 => VMfmaI32_32x32x16I8,
        K::MfmaF32_16x16x8Xf32 => VMfmaF32_16x16x8Xf32,
        K::MfmaF32_32x32x4Xf32 => VMfmaF32_32x32x4Xf32,
        K::MfmaF32_16x16x32Bf8Bf8 => VMfmaF32_16x16x32Bf8Bf8,
        K::MfmaF32_16x16x32Bf8Fp8 => VMfmaF32_16x16x32Bf8Fp8,
        K::MfmaF32_16x16x32Fp8Bf8 => VMfmaF32_16x16x32Fp8Bf8,
        K::MfmaF32_16x16x32Fp8Fp8 => VMfmaF32_16x16x32Fp8Fp8,
        K::MfmaF32_32x32x16Bf8Bf8 => VMfmaF32_32x32x16Bf8Bf8,
        K::MfmaF32_32x32x16Bf8Fp8 => VMfmaF32_32x32x16Bf8Fp8,
        K::MfmaF32_32x32x16Fp8Bf8 => VMfmaF32_32x32x16Fp8Bf8,
        K::MfmaF32_32x32x16Fp8Fp8 => VMfmaF32_32x32x16Fp8Fp8,
        K::MfmaF32_16x16x32F16 => VMfmaF32_16x16x32F16,
        K::MfmaF32_32x32x16F16 => VMfmaF32_32x32x16F16,
        K::MfmaI32_16x16x64I8 => VMfmaI32_16x16x64I8,
        K::MfmaI32_32x32x32I8 => VMfmaI32_32x32x32I8,
        K::MfmaF32_16x16x32Bf16 => VMfmaF32_16x16x32Bf16,
        K::MfmaF32_32x32x16Bf16 => VMfmaF32_32x32x16Bf16,
        K::MfmaScaleF32_16x16x128F8f6f4 => VMfmaScaleF32_16x16x128F8f6f4,
        K::MfmaScaleF32_32x32x64F8f6f4 => VMfmaScaleF32_32x32x64F8f6f4,
        K::SmfmacF32_16x16x32F16 => VSmfmacF32_16x16x32F16,
        K::SmfmacF32_32x32x16F16 => VSmfmacF32_32x32x16F16,
        K::SmfmacF32_16x16x32Bf16 => VSmfmacF32_16x16x32Bf16,
        K::SmfmacF32_32x32x16Bf16 => VSmfmacF32_32x32x16Bf16,
        K::SmfmacI32_16x16x64I8 => VSmfmacI32_16x16x64I8,
        K::SmfmacI32_32x32x32I8 => VSmfmacI32_32x32x32I8,
        K::SmfmacF32_16x16x64Bf8Bf8 => VSmfmacF32_16x16x64Bf8Bf8,
        K::SmfmacF32_16x16x64Bf8Fp8 => VSmfmacF32_16x16x64Bf8Fp8,
        K::SmfmacF32_16x16x64Fp8Bf8 => VSmfmacF32_16x16x64Fp8Bf8,
        K::SmfmacF32_16x16x64Fp8Fp8 => VSmfmacF32_16x16x64Fp8Fp8,
        K::SmfmacF32_32x32x32Bf8Bf8 => VSmfmacF32_32x32x32Bf8Bf8,
        K::SmfmacF32_32x32x32Bf8Fp8 => VSmfmacF32_32x32x32Bf8Fp8,
        K::SmfmacF32_32x32x32Fp8Bf8 => VSmfmacF32_32x32x32Fp8Bf8,
        K::SmfmacF32_32x32x32Fp8Fp8 => VSmfmacF32_32x32x32Fp8Fp8,
        K::SmfmacF32_16x16x64F16 => VSmfmacF32_16x16x64F16,
        K::SmfmacF32_32x32x32F16 => VSmfmacF32_32x32x32F16,
        K::SmfmacF32_16x16x64Bf16 => VSmfmacF32_16x16x64Bf16,
        K::SmfmacF32_32x32x32Bf16 => VSmfmacF32_32x32x32Bf16,
        K::SmfmacI32_16x16x128I8 => VSmfmacI32_16x16x128I8,
        K::SmfmacI32_32x32x64I8 => VSmfmacI32_32x32x64I8,
        K::SmfmacF32_16x16x128Bf8Bf8 => VSmfmacF32_16x16x128Bf8Bf8,
        K::SmfmacF32_16x16x128Bf8Fp8 => VSmfmacF32_16x16x128Bf8Fp8,
        K::SmfmacF32_16x16x128Fp8Bf8 => VSmfmacF32_16x16x128Fp8Bf8,
        K::SmfmacF32_16x16x128Fp8Fp8 => VSmfmacF32_16x16x128Fp8Fp8,
        K::SmfmacF32_32x32x64Bf8Bf8 => VSmfmacF32_32x32x64Bf8Bf8,
        K::SmfmacF32_32x32x64Bf8Fp8 => VSmfmacF32_32x32x64Bf8Fp8,
        K::SmfmacF32_32x32x64Fp8Bf8 => VSmfmacF32_32x32x64Fp8Bf8,
        K::SmfmacF32_32x32x64Fp8Fp8 => VSmfmacF32_32x32x64Fp8Fp8,
    }
}
