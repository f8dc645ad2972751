//! The fields within the immediates of `s_waitcnt`, `s_waitcnt_depctr`, `s_getreg` and `s_setreg`.

use rgcn_gpus::{Generation, Target};

/// The dependencies that `s_delay_alu` names, and the distances to its second instruction.
pub(crate) const DELAYS: [&str; 12] = [
    "NO_DEP",
    "VALU_DEP_1",
    "VALU_DEP_2",
    "VALU_DEP_3",
    "VALU_DEP_4",
    "TRANS32_DEP_1",
    "TRANS32_DEP_2",
    "TRANS32_DEP_3",
    "FMA_ACCUM_CYCLE_1",
    "SALU_CYCLE_1",
    "SALU_CYCLE_2",
    "SALU_CYCLE_3",
];
pub(crate) const SKIPS: [&str; 6] = ["SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"];

/// How many operations `s_waitcnt` lets stay in flight, up to gfx11.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Waitcnt {
    pub vm: u8,
    pub exp: u8,
    pub lgkm: u8,
}

impl Waitcnt {
    /// Waits for nothing.
    pub const NONE: Waitcnt = Waitcnt {
        vm: u8::MAX,
        exp: u8::MAX,
        lgkm: u8::MAX,
    };

    /// The largest count that each field holds. It waits for nothing.
    pub fn max(target: Target) -> Waitcnt {
        let vm = if target.generation() >= Generation::Gfx9 {
            63
        } else {
            15
        };
        let lgkm = if target.generation() >= Generation::Gfx10 {
            63
        } else {
            15
        };
        Waitcnt { vm, exp: 7, lgkm }
    }

    /// The immediate. A count too large for its field becomes the largest.
    pub fn pack(self, target: Target) -> u16 {
        let max = Waitcnt::max(target);
        let [vm, exp, lgkm] = [
            self.vm.min(max.vm),
            self.exp.min(max.exp),
            self.lgkm.min(max.lgkm),
        ]
        .map(u16::from);
        if target.generation() >= Generation::Gfx11 {
            exp | lgkm << 4 | vm << 10
        } else {
            vm & 15 | exp << 4 | lgkm << 8 | vm >> 4 << 14
        }
    }

    pub fn unpack(simm16: u16, target: Target) -> Waitcnt {
        let [vm, exp, lgkm] = if target.generation() >= Generation::Gfx11 {
            [simm16 >> 10, simm16, simm16 >> 4]
        } else {
            [simm16 & 15 | simm16 >> 14 << 4, simm16 >> 4, simm16 >> 8]
        };
        let max = Waitcnt::max(target);
        Waitcnt {
            vm: vm as u8 & max.vm,
            exp: exp as u8 & max.exp,
            lgkm: lgkm as u8 & max.lgkm,
        }
    }
}

/// How many ALU operations `s_waitcnt_depctr` (`s_wait_alu` on gfx12) lets stay in flight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Depctr {
    /// VALU writes of VGPRs.
    pub va_vdst: u8,
    /// VALU writes of SGPRs.
    pub va_sdst: u8,
    /// VALU reads of SGPRs.
    pub va_ssrc: u8,
    pub hold_cnt: u8,
    /// Reads of VGPRs by memory instructions.
    pub vm_vsrc: u8,
    /// VALU writes of VCC.
    pub va_vcc: u8,
    /// SALU writes of SGPRs.
    pub sa_sdst: u8,
}

impl Depctr {
    /// Waits for nothing: each field has its largest value.
    pub const NONE: Depctr = Depctr::unpack(u16::MAX);

    pub(crate) const NAMES: [&str; 7] = [
        "depctr_hold_cnt",
        "depctr_sa_sdst",
        "depctr_va_vdst",
        "depctr_va_sdst",
        "depctr_va_ssrc",
        "depctr_va_vcc",
        "depctr_vm_vsrc",
    ];

    /// In the order of [`Depctr::NAMES`].
    pub(crate) fn fields(&mut self) -> [&mut u8; 7] {
        let Depctr {
            hold_cnt,
            sa_sdst,
            va_vdst,
            va_sdst,
            va_ssrc,
            va_vcc,
            vm_vsrc,
        } = self;
        [
            hold_cnt, sa_sdst, va_vdst, va_sdst, va_ssrc, va_vcc, vm_vsrc,
        ]
    }

    pub const fn unpack(simm16: u16) -> Depctr {
        let [low, high] = simm16.to_le_bytes();
        Depctr {
            va_vdst: high >> 4,
            va_sdst: high >> 1 & 7,
            va_ssrc: high & 1,
            hold_cnt: low >> 7,
            vm_vsrc: low >> 2 & 7,
            va_vcc: low >> 1 & 1,
            sa_sdst: low & 1,
        }
    }

    pub const fn pack(self) -> u16 {
        let low = (self.hold_cnt & 1) << 7
            | (self.vm_vsrc & 7) << 2
            | (self.va_vcc & 1) << 1
            | self.sa_sdst & 1;
        let high = (self.va_vdst & 15) << 4 | (self.va_sdst & 7) << 1 | self.va_ssrc & 1;
        u16::from_le_bytes([low, high])
    }
}

/// The immediate that names `size` bits of hardware register `id`, from bit `offset`.
pub const fn hwreg(id: u16, offset: u16, size: u16) -> u16 {
    id & 63 | (offset & 31) << 6 | (size.wrapping_sub(1) & 31) << 11
}

/// The inverse of [`hwreg`].
pub const fn hwreg_fields(simm16: u16) -> (u16, u16, u16) {
    (simm16 & 63, simm16 >> 6 & 31, (simm16 >> 11) + 1)
}
