//! Virtual registers and operands.

use std::ops::Range;

use crate::{Constant, Reg};

/// The register file that a virtual register must be in when an instruction names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Bank {
    Sgpr,
    Vgpr,
    Agpr,
}

impl Bank {
    pub const ALL: [Bank; 3] = [Bank::Sgpr, Bank::Vgpr, Bank::Agpr];

    #[inline]
    pub const fn is_vector(self) -> bool {
        !matches!(self, Bank::Sgpr)
    }
}

/// A run of 1 to 32 virtual dwords: a whole register from
/// [`Function::vreg`](super::Function::vreg), or a part of one. A value of 16 bits or fewer takes a
/// whole dword.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct VReg {
    pub(super) first: u32,
    pub(super) dwords: u8,
    pub(super) bank: Bank,
}

impl VReg {
    pub const MAX_DWORDS: u8 = 32;

    #[inline]
    pub const fn bank(self) -> Bank {
        self.bank
    }

    #[inline]
    pub const fn dwords(self) -> u8 {
        self.dwords
    }

    /// The number of its first dword in the function.
    #[inline]
    pub const fn first(self) -> u32 {
        self.first
    }

    /// The numbers of all its dwords.
    #[inline]
    pub const fn ids(self) -> Range<u32> {
        self.first..self.first + self.dwords as u32
    }

    /// The `dwords` dwords that start `offset` into this run. A part that the hardware could not
    /// name, for its alignment, is allowed, and costs moves.
    #[inline]
    pub const fn part(self, offset: u8, dwords: u8) -> VReg {
        debug_assert!(dwords > 0 && offset + dwords <= self.dwords);
        VReg {
            first: self.first + offset as u32,
            dwords,
            bank: self.bank,
        }
    }

    #[inline]
    pub const fn dword(self, offset: u8) -> VReg {
        self.part(offset, 1)
    }

    /// The same run, with its bank spelled out so that the compiler can fold it.
    #[inline(always)]
    pub const fn known_in(self, bank: Bank) -> VReg {
        debug_assert!(self.bank as u8 == bank as u8);
        VReg { bank, ..self }
    }

    /// As an operand that must be in `reg`, such as VCC.
    #[inline]
    pub const fn fixed(self, reg: Reg) -> Operand {
        Operand::Fixed(self, reg)
    }
}

/// A definition or a source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Operand {
    /// Absent.
    #[default]
    None,
    Virtual(VReg),
    /// A virtual register that must be in this register here.
    Fixed(VReg, Reg),
    /// A register that is not allocated: EXEC, M0, null, an aperture, a trap temporary,
    /// FLAT_SCRATCH, or the scratch descriptor.
    Physical(Reg),
    /// As [`crate::Operand::Const`].
    Const(Constant),
    /// Any value. Only for copies, tuples and bindings; an instruction reads a register from
    /// [`Function::undef`](super::Function::undef).
    Undef,
}

impl Operand {
    #[inline]
    pub const fn imm(bits: u32) -> Operand {
        Operand::imm64(bits as u64)
    }

    #[inline]
    pub const fn imm64(bits: u64) -> Operand {
        Operand::Const(Constant::new(bits))
    }

    #[inline]
    pub const fn is_none(self) -> bool {
        matches!(self, Operand::None)
    }

    #[inline]
    pub const fn vreg(self) -> Option<VReg> {
        match self {
            Operand::Virtual(vreg) | Operand::Fixed(vreg, _) => Some(vreg),
            _ => None,
        }
    }

    #[inline]
    pub const fn constant(self) -> Option<u64> {
        match self {
            Operand::Const(constant) => Some(constant.bits()),
            _ => None,
        }
    }

    /// How many dwords it supplies to a tuple.
    #[inline]
    pub const fn dwords(self) -> u8 {
        match self {
            Operand::Virtual(vreg) | Operand::Fixed(vreg, _) => vreg.dwords,
            Operand::Physical(reg) => reg.count,
            Operand::None | Operand::Const(_) | Operand::Undef => 1,
        }
    }

    /// One dword of it. A constant is zero-extended without end.
    #[inline]
    pub const fn dword(self, offset: u8) -> Operand {
        match self {
            Operand::Virtual(vreg) | Operand::Fixed(vreg, _) => {
                Operand::Virtual(vreg.dword(offset))
            }
            Operand::Physical(reg) => Operand::Physical(reg.part(offset, 1)),
            Operand::Const(constant) if offset < 2 => {
                Operand::imm((constant.bits() >> (32 * offset)) as u32)
            }
            Operand::Const(_) => Operand::imm(0),
            Operand::None | Operand::Undef => self,
        }
    }
}

impl From<VReg> for Operand {
    #[inline]
    fn from(vreg: VReg) -> Operand {
        Operand::Virtual(vreg)
    }
}

impl From<Option<VReg>> for Operand {
    #[inline]
    fn from(vreg: Option<VReg>) -> Operand {
        vreg.map_or(Operand::None, Operand::Virtual)
    }
}

impl From<Reg> for Operand {
    #[inline]
    fn from(reg: Reg) -> Operand {
        Operand::Physical(reg)
    }
}

const _: () = assert!(size_of::<Operand>() == 12);
