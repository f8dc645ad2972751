//! The shapes and timing of matrix instructions.

use rgcn_gpus::{Feature, Generation, Target};

use crate::Mfma;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MatrixUnit {
    /// CDNA's `v_mfma` and `v_smfmac`.
    Mfma,
    /// RDNA's `v_wmma` and `v_swmmac`.
    Wmma,
}

/// The elements of A and B.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MatrixInput {
    F32,
    F64,
    /// xf32, or anything of 16 bits or fewer.
    Narrow,
    /// `f8f6f4`: the modifiers choose.
    Selectable,
}

/// D = A * B + C, for `blocks` results of `size` by `size` and an inner dimension of `depth`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Matrix {
    pub unit: MatrixUnit,
    pub size: u8,
    pub depth: u8,
    pub blocks: u8,
    pub input: MatrixInput,
    /// The sources are A, B, the indices of A's elements, and the tied C.
    pub sparse: bool,
}

impl Matrix {
    /// How many passes of four cycles an MFMA takes.
    pub fn passes(self, controls: Mfma, target: Target) -> u32 {
        let full = u32::from(self.size) / 2;
        match self.input {
            MatrixInput::F64 if self.size == 4 => 4,
            MatrixInput::F64 if target.has(Feature::Gfx950Insts) => 16,
            MatrixInput::Narrow if self.blocks == 1 && target.has(Feature::Gfx940Insts) => full / 2,
            // Formats 0 and 1 are the 8-bit ones.
            MatrixInput::Selectable if controls.cbsz > 1 && controls.blgp > 1 => full / 2,
            _ => full,
        }
    }

    /// Whether an MFMA runs on the dense-matrix (XDL) pipeline, whose results take longer to
    /// settle.
    pub fn is_xdl(self, target: Target) -> bool {
        match self.input {
            MatrixInput::F64 => false,
            MatrixInput::F32 => !target.has(Feature::Gfx940Insts),
            MatrixInput::Narrow | MatrixInput::Selectable => true,
        }
    }

    /// The width of an operand for which the table, written for gfx12 in waves of 32, says
    /// `dwords`.
    pub(crate) fn dwords(self, dwords: u8, is_factor: bool, target: Target) -> u8 {
        match (self.unit, target.generation()) {
            (MatrixUnit::Mfma, _) => dwords,
            // Every group of 16 lanes holds the whole of A and B, and each result takes a whole
            // dword.
            (_, Generation::Gfx11) if is_factor => dwords * 2,
            (_, Generation::Gfx11) => 8 / target.lane_mask_dwords() as u8,
            _ => dwords.div_ceil(target.lane_mask_dwords() as u8),
        }
    }
}
