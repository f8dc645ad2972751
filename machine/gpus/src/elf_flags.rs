//! The target as the `e_flags` field of a code object's ELF header.

use crate::{Processor, Setting, Target};

const XNACK_SHIFT: u32 = 8;
const SRAMECC_SHIFT: u32 = 10;
const GENERIC_VERSION_SHIFT: u32 = 24;

impl Target {
    pub fn elf_flags(self) -> u32 {
        // No generic family has needed a second version yet.
        let generic_version = u32::from(self.processor.is_generic());
        u32::from(self.processor.machine)
            | (self.xnack as u32) << XNACK_SHIFT
            | (self.sramecc as u32) << SRAMECC_SHIFT
            | generic_version << GENERIC_VERSION_SHIFT
    }

    /// The target that a header of code object v4 or later names. Wave size and CU mode are the
    /// defaults, because each kernel's descriptor holds those.
    pub fn from_elf_flags(flags: u32) -> Option<Self> {
        let processor = Processor::all()
            .iter()
            .find(|processor| processor.machine == flags as u8)?;
        let setting = |shift: u32| {
            [
                Setting::Unsupported,
                Setting::Any,
                Setting::Off,
                Setting::On,
            ][(flags >> shift & 3) as usize]
        };
        Some(Self {
            xnack: setting(XNACK_SHIFT),
            sramecc: setting(SRAMECC_SHIFT),
            ..Self::new(processor)
        })
    }
}
