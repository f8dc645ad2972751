//! What the passes put around an instruction.

use super::counts::Counts;
use bitflags::bitflags;

/// What goes ahead of an instruction, in this order.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Padding {
    pub counts: Counts,
    /// `s_mov_b64 vcc, vcc`, which recomputes VCCZ.
    pub refreshes_vccz: bool,
    pub wait_states: u8,
    pub alu_wait: AluWait,
    pub filler: Filler,
}

impl Padding {
    pub const NONE: Self = Self {
        counts: Counts::NONE,
        refreshes_vccz: false,
        wait_states: 0,
        alu_wait: AluWait::empty(),
        filler: Filler::None,
    };

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.bytes() == Self::NONE.bytes()
    }

    /// All fields as one number, so that one comparison tests them.
    #[inline]
    fn bytes(self) -> u64 {
        let Padding {
            counts: Counts([a, b, c, d]),
            refreshes_vccz,
            wait_states,
            alu_wait,
            filler,
        } = self;
        let (refreshes_vccz, alu_wait) = (refreshes_vccz.into(), alu_wait.bits());
        u64::from_le_bytes([
            a,
            b,
            c,
            d,
            refreshes_vccz,
            wait_states,
            alu_wait,
            filler as u8,
        ])
    }
}

/// A VALU instruction that does nothing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Filler {
    None,
    Nop,
    /// A move of the instruction's first source to itself.
    Move,
}

bitflags! {
    /// The fields of `s_waitcnt_depctr` that are zero.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub(super) struct AluWait: u8 {
        /// `va_vdst`
        const VECTOR_RESULTS = 1;
        /// `va_sdst`
        const VALU_SGPRS = 2;
        /// `va_vcc`
        const VALU_VCC = 4;
        /// `sa_sdst`
        const SALU_SGPRS = 8;
    }
}

impl AluWait {
    pub fn fields(self) -> u16 {
        const NO_WAIT: u16 = 0xff9f;
        const FIELDS: [(AluWait, u16); 4] = [
            (AluWait::VECTOR_RESULTS, 0xf000),
            (AluWait::VALU_SGPRS, 0x0e00),
            (AluWait::VALU_VCC, 0x0002),
            (AluWait::SALU_SGPRS, 0x0001),
        ];
        let waited = FIELDS.iter().filter(|(wait, _)| self.contains(*wait));
        waited.fold(NO_WAIT, |fields, (_, field)| fields & !field)
    }
}
