//! The kinds of matrix product, and the immediate of [`Op::Matrix`](crate::Op::Matrix).
//!
//! The operands are A, B and C, then the indices of a sparse A or the scales of A and B. Each lane
//! holds its part of a matrix as the target's instruction lays it out, so the widths depend on the
//! target, and selection checks them. Only the widths matter, not the lanes' types. The result has
//! the type of C.

use crate::Type;
use MatrixArgument::{Control, Operand};
use MatrixControl::*;

/// A constant that modifies a product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatrixControl {
    /// MFMA's broadcast controls. A scaled product has the formats of A and B in `Cbsz` and `Blgp`.
    Cbsz,
    Abid,
    Blgp,
    /// Which byte of a scale counts.
    ScaleByteA,
    ScaleByteB,
    SignedA,
    SignedB,
    /// An integer result saturates.
    Clamp,
    /// On gfx11, 16-bit elements of C and the result lie in the high halves of their dwords.
    HighHalf,
}

impl MatrixControl {
    /// The first bit and the width in the immediate.
    const fn field(self) -> (u32, u32) {
        [
            (8, 3),
            (11, 4),
            (15, 3),
            (18, 2),
            (20, 2),
            (22, 1),
            (23, 1),
            (24, 1),
            (25, 1),
        ][self as usize]
    }
}

/// One argument of the LLVM intrinsic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatrixArgument {
    /// The next operand.
    Operand,
    Control(MatrixControl),
}

/// Kinds that take the same arguments.
#[derive(Clone, Copy)]
enum Form {
    Wmma,
    WmmaHalf,
    WmmaInt,
    Swmmac,
    SwmmacInt,
    Mfma,
    MfmaScaled,
    Smfmac,
}

impl Form {
    #[rustfmt::skip]
    const fn arguments(self) -> &'static [MatrixArgument] {
        match self {
            Form::Wmma => &[Operand, Operand, Operand],
            Form::WmmaHalf => &[Operand, Operand, Operand, Control(HighHalf)],
            Form::WmmaInt => &[Control(SignedA), Operand, Control(SignedB), Operand, Operand, Control(Clamp)],
            Form::Swmmac => &[Operand, Operand, Operand, Operand],
            Form::SwmmacInt => &[
                Control(SignedA), Operand, Control(SignedB), Operand, Operand, Operand, Control(Clamp),
            ],
            Form::Mfma => &[Operand, Operand, Operand, Control(Cbsz), Control(Abid), Control(Blgp)],
            Form::MfmaScaled => &[
                Operand, Operand, Operand, Control(Cbsz), Control(Blgp),
                Control(ScaleByteA), Operand, Control(ScaleByteB), Operand,
            ],
            Form::Smfmac => &[Operand, Operand, Operand, Operand, Control(Cbsz), Control(Abid)],
        }
    }
}

/// A kind of product with its controls: the immediate of a `matrix` instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Matrix(u32);

impl Matrix {
    /// The product with every control zero.
    pub const fn new(kind: MatrixKind) -> Matrix {
        Matrix(kind as u32)
    }

    /// `None` if the bits name no kind, or set a control that the kind does not have.
    pub fn from_bits(bits: u32) -> Option<Matrix> {
        let kind = MatrixKind::ALL.get(bits as usize & 0xff)?;
        let allowed = kind
            .arguments()
            .iter()
            .fold(0xff, |allowed, argument| match argument {
                Control(control) => allowed | ((1 << control.field().1) - 1) << control.field().0,
                Operand => allowed,
            });
        (bits & !allowed == 0).then_some(Matrix(bits))
    }

    pub const fn bits(self) -> u32 {
        self.0
    }

    pub const fn kind(self) -> MatrixKind {
        MatrixKind::ALL[self.0 as usize & 0xff]
    }

    pub const fn control(self, control: MatrixControl) -> u8 {
        let (shift, width) = control.field();
        (self.0 >> shift & ((1 << width) - 1)) as u8
    }

    /// `None` if the value is too large for the control, or the kind does not have it.
    pub fn with_control(self, control: MatrixControl, value: u64) -> Option<Matrix> {
        let (shift, width) = control.field();
        let cleared = self.0 & !(((1 << width) - 1) << shift);
        if value >> width == 0 {
            Matrix::from_bits(cleared | (value as u32) << shift)
        } else {
            None
        }
    }
}

impl MatrixKind {
    /// The kind of an LLVM intrinsic, named without `llvm.amdgcn.`. Type suffixes are ignored, as
    /// front ends leave them out or get them wrong.
    pub fn from_name(name: &str) -> Option<MatrixKind> {
        let matches = |kind: &MatrixKind| {
            name.strip_prefix(kind.name())
                .is_some_and(|suffix| suffix.is_empty() || suffix.starts_with('.'))
        };
        MatrixKind::ALL
            .iter()
            .copied()
            .filter(matches)
            .max_by_key(|kind| kind.name().len())
    }

    /// The name of its LLVM intrinsic, without `llvm.amdgcn.`.
    pub const fn name(self) -> &'static str {
        ROWS[self as usize].0
    }

    /// The arguments of that intrinsic.
    pub const fn arguments(self) -> &'static [MatrixArgument] {
        ROWS[self as usize].1.arguments()
    }

    pub fn operand_count(self) -> usize {
        self.arguments()
            .iter()
            .filter(|&&argument| argument == Operand)
            .count()
    }

    /// Whether these types suit the kind on any target at all.
    pub fn accepts(self, result: Type, operands: &[Type]) -> bool {
        let is_numeric = |ty: &Type| ty.is_int() || ty.is_float();
        operands.len() == self.operand_count()
            && operands[2] == result
            && operands[..3]
                .iter()
                .all(|ty| is_numeric(ty) && ty.bits() % 32 == 0)
            && operands[3..]
                .iter()
                .all(|&ty| matches!(ty, Type::I8 | Type::I16 | Type::I32))
    }
}

macro_rules! kinds {
    ($($kind:ident $name:literal $form:ident;)*) => {
        /// A matrix instruction of some target. The numbers are stored in `.rir` files, so new
        /// kinds go last.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum MatrixKind { $($kind,)* }

        impl MatrixKind {
            pub const ALL: &[MatrixKind] = &[$(MatrixKind::$kind,)*];
        }

        const ROWS: &[(&str, Form)] = &[$(($name, Form::$form),)*];
    };
}

kinds! {
    WmmaF32_16x16x16F16 "wmma.f32.16x16x16.f16" Wmma;
    WmmaF32_16x16x16Bf16 "wmma.f32.16x16x16.bf16" Wmma;
    WmmaI32_16x16x16Iu8 "wmma.i32.16x16x16.iu8" WmmaInt;
    WmmaI32_16x16x16Iu4 "wmma.i32.16x16x16.iu4" WmmaInt;
    WmmaF16_16x16x16F16 "wmma.f16.16x16x16.f16" WmmaHalf;
    WmmaBf16_16x16x16Bf16 "wmma.bf16.16x16x16.bf16" WmmaHalf;
    WmmaF32_16x16x16Fp8Fp8 "wmma.f32.16x16x16.fp8.fp8" Wmma;
    WmmaF32_16x16x16Fp8Bf8 "wmma.f32.16x16x16.fp8.bf8" Wmma;
    WmmaF32_16x16x16Bf8Fp8 "wmma.f32.16x16x16.bf8.fp8" Wmma;
    WmmaF32_16x16x16Bf8Bf8 "wmma.f32.16x16x16.bf8.bf8" Wmma;
    WmmaI32_16x16x32Iu4 "wmma.i32.16x16x32.iu4" WmmaInt;
    WmmaF16_16x16x16F16Tied "wmma.f16.16x16x16.f16.tied" WmmaHalf;
    WmmaBf16_16x16x16Bf16Tied "wmma.bf16.16x16x16.bf16.tied" WmmaHalf;
    SwmmacF32_16x16x32F16 "swmmac.f32.16x16x32.f16" Swmmac;
    SwmmacF32_16x16x32Bf16 "swmmac.f32.16x16x32.bf16" Swmmac;
    SwmmacF16_16x16x32F16 "swmmac.f16.16x16x32.f16" Swmmac;
    SwmmacBf16_16x16x32Bf16 "swmmac.bf16.16x16x32.bf16" Swmmac;
    SwmmacI32_16x16x32Iu8 "swmmac.i32.16x16x32.iu8" SwmmacInt;
    SwmmacI32_16x16x32Iu4 "swmmac.i32.16x16x32.iu4" SwmmacInt;
    SwmmacI32_16x16x64Iu4 "swmmac.i32.16x16x64.iu4" SwmmacInt;
    SwmmacF32_16x16x32Fp8Fp8 "swmmac.f32.16x16x32.fp8.fp8" Swmmac;
    SwmmacF32_16x16x32Fp8Bf8 "swmmac.f32.16x16x32.fp8.bf8" Swmmac;
    SwmmacF32_16x16x32Bf8Fp8 "swmmac.f32.16x16x32.bf8.fp8" Swmmac;
    SwmmacF32_16x16x32Bf8Bf8 "swmmac.f32.16x16x32.bf8.bf8" Swmmac;
    MfmaF32_32x32x1_2bF32 "mfma.f32.32x32x1f32" Mfma;
    MfmaF32_16x16x1_4bF32 "mfma.f32.16x16x1f32" Mfma;
    MfmaF32_4x4x1_16bF32 "mfma.f32.4x4x1f32" Mfma;
    MfmaF32_32x32x2F32 "mfma.f32.32x32x2f32" Mfma;
    MfmaF32_16x16x4F32 "mfma.f32.16x16x4f32" Mfma;
    MfmaF32_32x32x4_2bF16 "mfma.f32.32x32x4f16" Mfma;
    MfmaF32_16x16x4_4bF16 "mfma.f32.16x16x4f16" Mfma;
    MfmaF32_4x4x4_16bF16 "mfma.f32.4x4x4f16" Mfma;
    MfmaF32_32x32x8F16 "mfma.f32.32x32x8f16" Mfma;
    MfmaF32_16x16x16F16 "mfma.f32.16x16x16f16" Mfma;
    MfmaI32_32x32x4_2bI8 "mfma.i32.32x32x4i8" Mfma;
    MfmaI32_16x16x4_4bI8 "mfma.i32.16x16x4i8" Mfma;
    MfmaI32_4x4x4_16bI8 "mfma.i32.4x4x4i8" Mfma;
    MfmaI32_32x32x8i8 "mfma.i32.32x32x8i8" Mfma;
    MfmaI32_16x16x16i8 "mfma.i32.16x16x16i8" Mfma;
    MfmaF32_32x32x2bf16 "mfma.f32.32x32x2bf16" Mfma;
    MfmaF32_16x16x2bf16 "mfma.f32.16x16x2bf16" Mfma;
    MfmaF32_4x4x2bf16 "mfma.f32.4x4x2bf16" Mfma;
    MfmaF32_32x32x4bf16 "mfma.f32.32x32x4bf16" Mfma;
    MfmaF32_16x16x8bf16 "mfma.f32.16x16x8bf16" Mfma;
    MfmaF32_32x32x4_2bBf16 "mfma.f32.32x32x4bf16.1k" Mfma;
    MfmaF32_16x16x4_4bBf16 "mfma.f32.16x16x4bf16.1k" Mfma;
    MfmaF32_4x4x4_16bBf16 "mfma.f32.4x4x4bf16.1k" Mfma;
    MfmaF32_32x32x8Bf16 "mfma.f32.32x32x8bf16.1k" Mfma;
    MfmaF32_16x16x16Bf16 "mfma.f32.16x16x16bf16.1k" Mfma;
    MfmaF64_16x16x4F64 "mfma.f64.16x16x4f64" Mfma;
    MfmaF64_4x4x4_4bF64 "mfma.f64.4x4x4f64" Mfma;
    MfmaI32_16x16x32I8 "mfma.i32.16x16x32.i8" Mfma;
    MfmaI32_32x32x16I8 "mfma.i32.32x32x16.i8" Mfma;
    MfmaF32_16x16x8Xf32 "mfma.f32.16x16x8.xf32" Mfma;
    MfmaF32_32x32x4Xf32 "mfma.f32.32x32x4.xf32" Mfma;
    MfmaF32_16x16x32Bf8Bf8 "mfma.f32.16x16x32.bf8.bf8" Mfma;
    MfmaF32_16x16x32Bf8Fp8 "mfma.f32.16x16x32.bf8.fp8" Mfma;
    MfmaF32_16x16x32Fp8Bf8 "mfma.f32.16x16x32.fp8.bf8" Mfma;
    MfmaF32_16x16x32Fp8Fp8 "mfma.f32.16x16x32.fp8.fp8" Mfma;
    MfmaF32_32x32x16Bf8Bf8 "mfma.f32.32x32x16.bf8.bf8" Mfma;
    MfmaF32_32x32x16Bf8Fp8 "mfma.f32.32x32x16.bf8.fp8" Mfma;
    MfmaF32_32x32x16Fp8Bf8 "mfma.f32.32x32x16.fp8.bf8" Mfma;
    MfmaF32_32x32x16Fp8Fp8 "mfma.f32.32x32x16.fp8.fp8" Mfma;
    MfmaF32_16x16x32F16 "mfma.f32.16x16x32.f16" Mfma;
    MfmaF32_32x32x16F16 "mfma.f32.32x32x16.f16" Mfma;
    MfmaI32_16x16x64I8 "mfma.i32.16x16x64.i8" Mfma;
    MfmaI32_32x32x32I8 "mfma.i32.32x32x32.i8" Mfma;
    MfmaF32_16x16x32Bf16 "mfma.f32.16x16x32.bf16" Mfma;
    MfmaF32_32x32x16Bf16 "mfma.f32.32x32x16.bf16" Mfma;
    MfmaScaleF32_16x16x128F8f6f4 "mfma.scale.f32.16x16x128.f8f6f4" MfmaScaled;
    MfmaScaleF32_32x32x64F8f6f4 "mfma.scale.f32.32x32x64.f8f6f4" MfmaScaled;
    SmfmacF32_16x16x32F16 "smfmac.f32.16x16x32.f16" Smfmac;
    SmfmacF32_32x32x16F16 "smfmac.f32.32x32x16.f16" Smfmac;
    SmfmacF32_16x16x32Bf16 "smfmac.f32.16x16x32.bf16" Smfmac;
    SmfmacF32_32x32x16Bf16 "smfmac.f32.32x32x16.bf16" Smfmac;
    SmfmacI32_16x16x64I8 "smfmac.i32.16x16x64.i8" Smfmac;
    SmfmacI32_32x32x32I8 "smfmac.i32.32x32x32.i8" Smfmac;
    SmfmacF32_16x16x64Bf8Bf8 "smfmac.f32.16x16x64.bf8.bf8" Smfmac;
    SmfmacF32_16x16x64Bf8Fp8 "smfmac.f32.16x16x64.bf8.fp8" Smfmac;
    SmfmacF32_16x16x64Fp8Bf8 "smfmac.f32.16x16x64.fp8.bf8" Smfmac;
    SmfmacF32_16x16x64Fp8Fp8 "smfmac.f32.16x16x64.fp8.fp8" Smfmac;
    SmfmacF32_32x32x32Bf8Bf8 "smfmac.f32.32x32x32.bf8.bf8" Smfmac;
    SmfmacF32_32x32x32Bf8Fp8 "smfmac.f32.32x32x32.bf8.fp8" Smfmac;
    SmfmacF32_32x32x32Fp8Bf8 "smfmac.f32.32x32x32.fp8.bf8" Smfmac;
    SmfmacF32_32x32x32Fp8Fp8 "smfmac.f32.32x32x32.fp8.fp8" Smfmac;
    SmfmacF32_16x16x64F16 "smfmac.f32.16x16x64.f16" Smfmac;
    SmfmacF32_32x32x32F16 "smfmac.f32.32x32x32.f16" Smfmac;
    SmfmacF32_16x16x64Bf16 "smfmac.f32.16x16x64.bf16" Smfmac;
    SmfmacF32_32x32x32Bf16 "smfmac.f32.32x32x32.bf16" Smfmac;
    SmfmacI32_16x16x128I8 "smfmac.i32.16x16x128.i8" Smfmac;
    SmfmacI32_32x32x64I8 "smfmac.i32.32x32x64.i8" Smfmac;
    SmfmacF32_16x16x128Bf8Bf8 "smfmac.f32.16x16x128.bf8.bf8" Smfmac;
    SmfmacF32_16x16x128Bf8Fp8 "smfmac.f32.16x16x128.bf8.fp8" Smfmac;
    SmfmacF32_16x16x128Fp8Bf8 "smfmac.f32.16x16x128.fp8.bf8" Smfmac;
    SmfmacF32_16x16x128Fp8Fp8 "smfmac.f32.16x16x128.fp8.fp8" Smfmac;
    SmfmacF32_32x32x64Bf8Bf8 "smfmac.f32.32x32x64.bf8.bf8" Smfmac;
    SmfmacF32_32x32x64Bf8Fp8 "smfmac.f32.32x32x64.bf8.fp8" Smfmac;
    SmfmacF32_32x32x64Fp8Bf8 "smfmac.f32.32x32x64.fp8.bf8" Smfmac;
    SmfmacF32_32x32x64Fp8Fp8 "smfmac.f32.32x32x64.fp8.fp8" Smfmac;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_name_wins_and_suffixes_are_ignored() {
        for &kind in MatrixKind::ALL {
            assert_eq!(MatrixKind::from_name(kind.name()), Some(kind));
            assert_eq!(
                MatrixKind::from_name(&format!("{}.v8f32.v16f16", kind.name())),
                Some(kind)
            );
        }
        assert_eq!(MatrixKind::from_name("mfma.f32.16x16x4f"), None);
    }

    #[test]
    fn controls_are_checked_against_the_kind() {
        let mfma = Matrix::new(MatrixKind::MfmaF32_32x32x8F16);
        assert_eq!(
            mfma.with_control(Abid, 15)
                .map(|matrix| matrix.control(Abid)),
            Some(15)
        );
        assert_eq!(mfma.with_control(Abid, 16), None);
        assert_eq!(mfma.with_control(Clamp, 1), None);
        assert_eq!(Matrix::from_bits(MatrixKind::ALL.len() as u32), None);
    }
}
