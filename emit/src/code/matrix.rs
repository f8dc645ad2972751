//! The timing of an MFMA, as the hazard rules need it.

use rgcn_gpus::{Feature, Target};
use rgcn_isa::{Inst, MatrixInput};

#[derive(Clone, Copy, Default)]
pub(super) struct Mfma {
    pub passes: u8,
    pub unit: Unit,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Unit {
    /// The dense-matrix pipeline.
    #[default]
    Xdl,
    Single,
    Double,
}

impl Mfma {
    pub fn of(inst: &Inst, target: Target) -> Self {
        inst.opcode.matrix().map_or(Self::default(), |matrix| Self {
            passes: matrix.passes(inst.mods.mfma(), target) as u8,
            unit: match matrix.input {
                MatrixInput::F64 => Unit::Double,
                _ if matrix.is_xdl(target) => Unit::Xdl,
                _ => Unit::Single,
            },
        })
    }

    /// Whether the code may run on CDNA 4, whose results take longer than those of CDNA 3.
    pub fn is_cdna4_timing(target: Target) -> bool {
        target.has(Feature::Gfx950Insts)
            || target.has(Feature::Gfx940Insts) && target.processor().is_generic()
    }
}
