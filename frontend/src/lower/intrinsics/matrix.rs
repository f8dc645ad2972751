//! WMMA, MFMA and their sparse forms.

use rgcn_ir::{Matrix, MatrixArgument, MatrixKind, Op};

use super::{Call, Lowerer, Parts, Values};
use crate::fault::{Result, bail, shown};

pub(in crate::lower) fn is_matrix(name: &[u8]) -> bool {
    let families: [&[u8]; 4] = [b"wmma.", b"mfma.", b"swmmac.", b"smfmac."];
    name.strip_prefix(b"llvm.amdgcn.")
        .is_some_and(|name| families.iter().any(|family| name.starts_with(family)))
}

pub(crate) fn matrix_kind(name: &[u8]) -> Option<MatrixKind> {
    let name = name
        .strip_prefix(b"llvm.amdgcn.")
        .filter(|_| is_matrix(name))?;
    MatrixKind::from_name(std::str::from_utf8(name).ok()?)
}

impl Lowerer<'_> {
    pub(in crate::lower) fn matrix(&mut self, kind: MatrixKind, call: &Call<'_>) -> Result<Parts> {
        self.require(call, call.args.len() == kind.arguments().len())?;
        let (mut matrix, mut operands) = (Matrix::new(kind), Values::new());
        for (&argument, &arg) in kind.arguments().iter().zip(call.args) {
            match argument {
                MatrixArgument::Operand => operands.push(self.single(call, arg)?),
                MatrixArgument::Control(control) => {
                    let Some(with_control) =
                        matrix.with_control(control, self.immediate(call, arg)?.into())
                    else {
                        bail!(
                            self.at,
                            "a control argument of `@{}` is out of range",
                            shown(call.name)
                        );
                    };
                    matrix = with_control;
                }
            }
        }
        let result = self.single_type(call, call.inst.ty)?;
        let types: crate::lower::parts::TypeList = operands
            .iter()
            .map(|&operand| self.code.ty(operand))
            .collect();
        self.require(call, kind.accepts(result, &types))?;
        let value = self
            .code
            .builder
            .op_with_imm(Op::Matrix, result, &operands, matrix.bits());
        self.finish(call, value)
    }
}
