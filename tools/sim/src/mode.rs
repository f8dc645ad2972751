//! The MODE register.

use rgcn_check::object::Descriptor;
use rgcn_gpus::{Generation, Target};

use crate::Fault;
use crate::float::Format;
use crate::rounding::Rounding;

const DX10_CLAMP: u32 = 1 << 8;
const IEEE: u32 = 1 << 9;
const FP16_OVERFLOW: u32 = 1 << 23;
/// Up to gfx9: register indexing, and the skipping of vector instructions.
const NOT_MODELLED: u32 = 3 << 27;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Mode {
    bits: u32,
    /// gfx12 has no bits for IEEE mode and DX10 clamping: it behaves as if they were off and on.
    fixed: bool,
}

impl Mode {
    pub fn at_entry(descriptor: &Descriptor, target: Target) -> Mode {
        let fixed = target.generation() >= Generation::Gfx12;
        let legacy = u32::from(descriptor.dx10_clamp()) * DX10_CLAMP
            + u32::from(descriptor.ieee_mode()) * IEEE;
        let overflow = u32::from(descriptor.fp16_overflow()) * FP16_OVERFLOW;
        let bits = descriptor.float_mode() | overflow | if fixed { 0 } else { legacy };
        Mode { bits, fixed }.without_lacking_bits(target)
    }

    fn without_lacking_bits(self, target: Target) -> Mode {
        let lacking = u32::from(target.generation() < Generation::Gfx9) * FP16_OVERFLOW;
        Mode {
            bits: self.bits & !lacking,
            ..self
        }
    }

    pub fn bits(self) -> u32 {
        self.bits
    }

    pub fn with_bits(self, bits: u32, target: Target) -> Result<Mode, Fault> {
        if bits & NOT_MODELLED != 0 && target.generation() <= Generation::Gfx9 {
            return Err(Fault::Unsupported(
                "VSKIP and GPR_IDX_EN in MODE".to_owned(),
            ));
        }
        Ok(Mode { bits, ..self }.without_lacking_bits(target))
    }

    /// One field serves f32, and the other f16 and f64.
    pub fn rounding(self, format: Format) -> Rounding {
        use Rounding::*;
        let field = self.bits >> if format == Format::F32 { 0 } else { 2 };
        [NearestEven, Up, Down, TowardZero][field as usize & 3]
    }

    /// Whether results of 16 and 8 bits [saturate](Format::saturate).
    pub fn saturates(self) -> bool {
        self.bits & FP16_OVERFLOW != 0
    }

    pub fn ieee(self) -> bool {
        !self.fixed && self.bits & IEEE != 0
    }

    pub fn dx10_clamp(self) -> bool {
        self.fixed || self.bits & DX10_CLAMP != 0
    }

    fn denormals(self, format: Format) -> u32 {
        self.bits >> if format == Format::F32 { 4 } else { 6 } & 3
    }

    pub fn flushes_sources(self, format: Format) -> bool {
        self.denormals(format) & 1 == 0
    }

    pub fn flushes_results(self, format: Format) -> bool {
        self.denormals(format) & 2 == 0
    }

    pub fn keeps_denormals(self, format: Format) -> bool {
        self.denormals(format) == 3
    }
}
