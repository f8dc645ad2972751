//! The processors that number their instructions alike.

use crate::{Feature, Generation, Processor};

/// A column of the instruction table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Family {
    Gfx7,
    Gfx8,
    Gfx900,
    Gfx906,
    Gfx908,
    Gfx90a,
    Gfx942,
    Gfx950,
    Gfx10,
    Gfx11,
    Gfx115,
    Gfx12,
}

impl Family {
    pub const COUNT: usize = Family::Gfx12 as usize + 1;

    pub(crate) fn of(processor: &Processor) -> Family {
        let has = |feature| processor.has(feature);
        match processor.generation {
            Generation::Gfx7 => Family::Gfx7,
            Generation::Gfx8 => Family::Gfx8,
            Generation::Gfx9 if !has(Feature::Dot) => Family::Gfx900,
            Generation::Gfx9 if has(Feature::Gfx950Insts) => Family::Gfx950,
            Generation::Gfx9 if has(Feature::Gfx940Insts) => Family::Gfx942,
            Generation::Gfx9 if has(Feature::Gfx90aInsts) => Family::Gfx90a,
            Generation::Gfx9 if has(Feature::Mfma) => Family::Gfx908,
            Generation::Gfx9 => Family::Gfx906,
            Generation::Gfx10 => Family::Gfx10,
            Generation::Gfx11 if has(Feature::SaluFloat) => Family::Gfx115,
            Generation::Gfx11 => Family::Gfx11,
            Generation::Gfx12 => Family::Gfx12,
        }
    }

    pub fn is_cdna3(self) -> bool {
        matches!(self, Family::Gfx942 | Family::Gfx950)
    }
}
