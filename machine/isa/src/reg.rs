//! Physical registers.

use std::fmt;

use rgcn_gpus::{Feature, Generation, Target};

/// A register file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RegFile {
    Sgpr,
    Vgpr,
    Agpr,
    /// VCC, EXEC, M0 and the other named scalar registers: the constants of [`Reg`].
    Special,
}

/// A run of `count` consecutive 32-bit registers.
///
/// Special registers have one index on every target. Those that can be written lie between 106 and
/// 131, just above the SGPRs, so that one array can hold both files.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg {
    pub file: RegFile,
    pub index: u8,
    pub count: u8,
}

/// Compiles `$work` three times: for a `$reg` that is one VGPR, several, or anything else. Most
/// operands are the first, and their copy then asks nothing about files and widths.
#[macro_export]
macro_rules! by_register {
    ($reg:ident, $work:expr) => {
        if $reg.file != $crate::RegFile::Vgpr {
            $work
        } else if $reg.count == 1 {
            let $reg = $crate::Reg::vgpr($reg.index, 1);
            $work
        } else {
            let $reg = $crate::Reg::vgpr($reg.index, $reg.count);
            $work
        }
    };
}

impl Reg {
    pub const VCC: Reg = Reg::special(106, 2);
    pub const VCC_LO: Reg = Reg::special(106, 1);
    pub const VCC_HI: Reg = Reg::special(107, 1);
    /// Reads as zero and discards writes (gfx10 and later). It stands for an operand of any width.
    pub const NULL: Reg = Reg::special(124, 1);
    pub const M0: Reg = Reg::special(125, 1);
    pub const EXEC: Reg = Reg::special(126, 2);
    pub const EXEC_LO: Reg = Reg::special(126, 1);
    pub const EXEC_HI: Reg = Reg::special(127, 1);
    pub const FLAT_SCRATCH: Reg = Reg::special(128, 2);
    pub const FLAT_SCRATCH_LO: Reg = Reg::special(128, 1);
    pub const FLAT_SCRATCH_HI: Reg = Reg::special(129, 1);
    pub const XNACK_MASK: Reg = Reg::special(130, 2);
    /// Like the three that follow, a read-only value and not a run: 64 bits wide, it still has one
    /// index.
    pub const SHARED_BASE: Reg = Reg::special(235, 2);
    pub const SHARED_LIMIT: Reg = Reg::special(236, 2);
    pub const PRIVATE_BASE: Reg = Reg::special(237, 2);
    pub const PRIVATE_LIMIT: Reg = Reg::special(238, 2);
    pub const VCCZ: Reg = Reg::special(251, 1);
    pub const EXECZ: Reg = Reg::special(252, 1);
    pub const SCC: Reg = Reg::special(253, 1);

    pub(crate) const FIRST_TTMP: u8 = 108;

    #[inline]
    pub const fn new(file: RegFile, index: u8, count: u8) -> Reg {
        Reg { file, index, count }
    }

    #[inline]
    pub const fn sgpr(index: u8, count: u8) -> Reg {
        Reg::new(RegFile::Sgpr, index, count)
    }

    #[inline]
    pub const fn vgpr(index: u8, count: u8) -> Reg {
        Reg::new(RegFile::Vgpr, index, count)
    }

    #[inline]
    pub const fn agpr(index: u8, count: u8) -> Reg {
        Reg::new(RegFile::Agpr, index, count)
    }

    /// A trap temporary. gfx12 passes the work-group ids in numbers 7 and 9.
    #[inline]
    pub const fn ttmp(number: u8, count: u8) -> Reg {
        Reg::special(Reg::FIRST_TTMP + number, count)
    }

    /// VCC as a lane mask of `dwords` registers: 1 in wave32, 2 in wave64.
    #[inline]
    pub const fn vcc(dwords: u8) -> Reg {
        Reg::VCC.with_count(dwords)
    }

    /// EXEC as a lane mask of `dwords` registers.
    #[inline]
    pub const fn exec(dwords: u8) -> Reg {
        Reg::EXEC.with_count(dwords)
    }

    pub(crate) const fn special(index: u8, count: u8) -> Reg {
        Reg::new(RegFile::Special, index, count)
    }

    #[inline]
    pub const fn with_count(self, count: u8) -> Reg {
        Reg { count, ..self }
    }

    /// The `count` registers that start `offset` registers into this run.
    #[inline]
    pub const fn part(self, offset: u8, count: u8) -> Reg {
        Reg::new(self.file, self.index + offset, count)
    }

    /// One past the last index.
    #[inline]
    pub const fn end(self) -> usize {
        self.index as usize + self.count as usize
    }

    #[inline]
    pub const fn indices(self) -> std::ops::Range<usize> {
        self.index as usize..self.end()
    }

    /// Whether this is a VGPR or an AGPR.
    #[inline]
    pub const fn is_vector(self) -> bool {
        matches!(self.file, RegFile::Vgpr | RegFile::Agpr)
    }

    /// Whether this is an SGPR or a special register.
    #[inline]
    pub const fn is_scalar(self) -> bool {
        !self.is_vector()
    }

    #[inline]
    pub const fn is_null(self) -> bool {
        matches!(self.file, RegFile::Special) && self.index == Reg::NULL.index
    }

    /// Whether this is one of the values that can be read like a register but not written.
    #[inline]
    pub const fn is_read_only(self) -> bool {
        matches!(self.file, RegFile::Special) && self.index >= Reg::SHARED_BASE.index
    }

    #[inline]
    pub fn overlaps(self, other: Reg) -> bool {
        self.file == other.file
            && (self.index as usize) < other.end()
            && (other.index as usize) < self.end()
    }

    fn special_name(self) -> Option<&'static str> {
        Some(match (self.index, self.count) {
            (106, 2) => "vcc",
            (106, 1) => "vcc_lo",
            (107, 1) => "vcc_hi",
            (124, _) => "null",
            (125, 1) => "m0",
            (126, 2) => "exec",
            (126, 1) => "exec_lo",
            (127, 1) => "exec_hi",
            (128, 2) => "flat_scratch",
            (128, 1) => "flat_scratch_lo",
            (129, 1) => "flat_scratch_hi",
            (130, 2) => "xnack_mask",
            (130, 1) => "xnack_mask_lo",
            (131, 1) => "xnack_mask_hi",
            (235, _) => "src_shared_base",
            (236, _) => "src_shared_limit",
            (237, _) => "src_private_base",
            (238, _) => "src_private_limit",
            (251, _) => "src_vccz",
            (252, _) => "src_execz",
            (253, _) => "src_scc",
            _ => return None,
        })
    }

    /// The number that stands for a scalar register in an operand field.
    #[inline(always)]
    pub(crate) fn scalar_code(self, target: Target) -> Option<u32> {
        if self.file == RegFile::Sgpr {
            (self.end() <= target.addressable_sgprs() as usize).then_some(self.index.into())
        } else {
            self.special_code(target)
        }
    }

    fn special_code(self, target: Target) -> Option<u32> {
        use Generation::*;
        let (index, generation) = (u32::from(self.index), target.generation());
        if self.file != RegFile::Special
            || self.special_name().is_none() && !(108..124).contains(&index)
        {
            return None;
        }
        match (index, generation) {
            (106 | 107 | 126 | 127 | 253, _) => Some(index),
            (108..124, Gfx7 | Gfx8) => (self.end() <= 120).then_some(index + 4),
            (108..124, _) => (self.end() <= 124).then_some(index),
            (124 | 125, Gfx11 | Gfx12) => Some(index),
            (124, Gfx10) => Some(125),
            (125, _) => Some(124),
            (128 | 129, Gfx7) => Some(index - 24),
            (128 | 129, Gfx8 | Gfx9) => Some(index - 26),
            (130 | 131, Gfx8 | Gfx9) => target.has(Feature::Xnack).then_some(index - 26),
            (235..=238, _) => target.has(Feature::ApertureRegisters).then_some(index),
            (251 | 252, Gfx7 | Gfx8 | Gfx9 | Gfx10) => Some(index),
            _ => None,
        }
    }

    /// The inverse of [`Reg::scalar_code`].
    pub(crate) fn from_scalar_code(code: u32, count: u8, target: Target) -> Option<Reg> {
        let code = u8::try_from(code).ok()?;
        let special = |index: u8| match index {
            124 | 251..=253 => Reg::special(index, 1),
            _ => Reg::special(index, count),
        };
        let renumbered = [
            code,
            code.wrapping_sub(4),
            code ^ 1,
            code.wrapping_add(24),
            code.wrapping_add(26),
        ];
        let mut candidates = [Reg::sgpr(code, count)]
            .into_iter()
            .chain(renumbered.map(special));
        candidates.find(|reg| reg.scalar_code(target) == Some(code.into()))
    }
}

impl fmt::Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (prefix, first) = match self.file {
            RegFile::Sgpr => ("s", self.index),
            RegFile::Vgpr => ("v", self.index),
            RegFile::Agpr => ("a", self.index),
            RegFile::Special => match self.special_name() {
                Some(name) => return f.write_str(name),
                None => ("ttmp", self.index.wrapping_sub(Reg::FIRST_TTMP)),
            },
        };
        match self.count {
            0 | 1 => write!(f, "{prefix}{first}"),
            count => write!(
                f,
                "{prefix}[{first}:{}]",
                u32::from(first) + u32::from(count) - 1
            ),
        }
    }
}

impl fmt::Debug for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
