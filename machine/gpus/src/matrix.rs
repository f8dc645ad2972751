//! The matrix products that a processor's own instructions compute.

use std::fmt;

use crate::{Feature, Target};

/// The type of a matrix's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MatrixElement {
    F16,
    BF16,
    F32,
    I8,
    U8,
    I32,
}

/// A product of an `m` by `k` matrix A and a `k` by `n` matrix B, added to an `m` by `n` matrix C.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct MatrixShape {
    pub m: u32,
    pub n: u32,
    pub k: u32,
    pub a: MatrixElement,
    pub b: MatrixElement,
    /// That of the result too.
    pub c: MatrixElement,
}

impl Target {
    /// The shapes of cooperative matrix that run at the full rate of the matrix unit.
    pub fn matrix_shapes(self) -> impl Iterator<Item = MatrixShape> {
        use MatrixElement::*;
        let (wmma, mfma) = (self.has(Feature::Wmma), self.has(Feature::Mfma));
        let (cdna3, cdna4) = (
            self.has(Feature::Gfx940Insts),
            self.has(Feature::Gfx950Insts),
        );
        let rows = [
            (wmma || mfma, 16, F16, F16, F32),
            (wmma, 16, F16, F16, F16),
            (wmma || mfma, 16, BF16, BF16, F32),
            (wmma, 16, BF16, BF16, BF16),
            (mfma, 16, F32, F32, F32),
            (wmma || mfma && !cdna3, 16, I8, I8, I32),
            (wmma, 16, I8, U8, I32),
            (wmma, 16, U8, I8, I32),
            (wmma, 16, U8, U8, I32),
            (cdna3, 32, I8, I8, I32),
            (cdna4, 32, F16, F16, F32),
            (cdna4, 32, BF16, BF16, F32),
            (cdna4, 64, I8, I8, I32),
        ];
        let (m, n) = (16, 16);
        rows.into_iter()
            .filter_map(move |(has, k, a, b, c)| has.then_some(MatrixShape { m, n, k, a, b, c }))
    }
}

impl fmt::Display for MatrixElement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["f16", "bf16", "f32", "i8", "u8", "i32"][*self as usize])
    }
}

impl fmt::Display for MatrixShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let MatrixShape { m, n, k, a, b, c } = self;
        write!(f, "{m}x{n}x{k} {a} {b} {c}")
    }
}
