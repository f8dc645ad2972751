//! Where one dword can be.

use rgcn_isa::mir::Bank;
use rgcn_isa::{Reg, RegFile};

/// An allocatable register. The halves of VCC are the SGPRs with their numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PhysReg {
    pub bank: Bank,
    pub index: u8,
}

pub(crate) const VCC: u8 = Reg::VCC.index;

impl PhysReg {
    pub const COUNT: usize = 3 * 256;

    #[inline]
    pub fn new(bank: Bank, index: u8) -> PhysReg {
        PhysReg { bank, index }
    }

    /// The first register of `reg`, if it is of the kind that is allocated.
    #[inline]
    pub fn of(reg: Reg) -> Option<PhysReg> {
        let bank = match reg.file {
            RegFile::Sgpr => Bank::Sgpr,
            RegFile::Vgpr => Bank::Vgpr,
            RegFile::Agpr => Bank::Agpr,
            RegFile::Special if reg.overlaps(Reg::VCC) => Bank::Sgpr,
            RegFile::Special => return None,
        };
        Some(PhysReg {
            bank,
            index: reg.index,
        })
    }

    /// A number below [`PhysReg::COUNT`].
    #[inline]
    pub fn number(self) -> usize {
        256 * self.bank as usize + usize::from(self.index)
    }

    #[inline]
    pub fn offset(self, offset: u8) -> PhysReg {
        PhysReg {
            index: self.index + offset,
            ..self
        }
    }

    /// The run of `count` registers that starts here.
    #[inline]
    pub fn reg(self, count: u8) -> Reg {
        let file = match self.bank {
            Bank::Sgpr if self.index >= VCC => RegFile::Special,
            Bank::Sgpr => RegFile::Sgpr,
            Bank::Vgpr => RegFile::Vgpr,
            Bank::Agpr => RegFile::Agpr,
        };
        Reg::new(file, self.index, count)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Location {
    /// The value is undefined.
    Nowhere,
    Register(PhysReg),
    /// A scalar in one lane of a VGPR that holds nothing else.
    Lane {
        vgpr: u8,
        lane: u8,
    },
    /// A vector value at this byte offset in each lane's scratch.
    Scratch(u32),
    /// A scalar at a byte offset in the scratch of one of the first 32 lanes.
    ScalarScratch {
        offset: u32,
        lane: u8,
    },
    Constant(u32),
    /// One dword of a register that is not allocated.
    Physical(Reg),
}

impl Location {
    pub fn is_memory(self) -> bool {
        matches!(
            self,
            Location::Lane { .. } | Location::Scratch(_) | Location::ScalarScratch { .. }
        )
    }
}
