//! The MODE register.

use rgcn_check::object::Descriptor;
use rgcn_gpus::{Generation, Target};

use crate::Fault;
use crate::float::Format;

const ROUNDING: u32 = 0xf;
const DX10_CLAMP: u32 = 1 << 8;
const IEEE: u32 = 1 << 9;
const FP16_OVERFLOW: u32 = 1 << 23;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Mode {
    bits: u32,
    /// gfx12 has no bits for IEEE mode and DX10 clamping: it behaves as if they were off and on.
    fixed: bool,
}

impl Mode {
    pub fn at_entry(descriptor: &Descriptor, target: Target) -> Result<Mode, Fault> {
        let fixed = target.generation() >= Generation::Gfx12;
        let legacy = u32::from(descriptor.dx10_clamp()) * DX10_CLAMP
            + u32::from(descriptor.ieee_mode()) * IEEE;
        Mode { bits: 0, fixed }.with_bits(descriptor.float_mode() | if fixed { 0 } else { legacy })
    }

    pub fn bits(self) -> u32 {
        self.bits
    }

    pub fn with_bits(self, bits: u32) -> Result<Mode, Fault> {
        if bits & (ROUNDING | FP16_OVERFLOW) != 0 {
            return Err(Fault::Unsupported(
                "directed rounding or saturating f16 overflow".to_owned(),
            ));
        }
        Ok(Mode { bits, ..self })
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
