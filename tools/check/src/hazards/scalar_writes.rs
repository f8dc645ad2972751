//! The hazards of gfx11 and gfx12 that come from rewriting an SGPR which a VALU has read.
//!
//! On both, a read exposes the register, a write to an exposed register is unsettled until the wait
//! for its unit, and it is the next read that goes wrong.

use rgcn_gpus::{Feature, Target};
use rgcn_isa::{Format, Inst, Opcode, OperandType, Reg, RegFile};

use super::{Hazard, include};
use crate::Rule;

/// One bit for each SGPR, each half of VCC and each trap temporary.
type Set = u128;

const VCC: Set = 3 << Reg::VCC.index;
const EVEN: Set = Set::MAX / 3;

fn set_of(regs: impl Iterator<Item = Reg>) -> Set {
    let tracked = regs.filter(|reg| reg.is_scalar() && reg.end() <= Reg::ttmp(15, 1).end());
    tracked.fold(0, |set, reg| set | ((1 << reg.count) - 1) << reg.index)
}

/// The set with the other half of each aligned pair.
fn whole_pairs(set: Set) -> Set {
    ((set | set >> 1) & EVEN) * 3
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Facts {
    reads: Set,
    writes: Set,
    /// What a VALU reads as a lane mask.
    masks: Set,
}

impl Facts {
    pub fn of(inst: &Inst, target: Target) -> Facts {
        let vcc = inst
            .opcode
            .reads_vcc()
            .then(|| Reg::vcc(target.lane_mask_dwords() as u8));
        let mask = inst.srcs[2]
            .reg()
            .filter(|_| inst.opcode.src(2).ty == OperandType::Mask);
        Facts {
            reads: set_of(inst.src_regs().chain(vcc)),
            writes: set_of(inst.def_regs()),
            masks: if inst.opcode.is_valu() {
                set_of(mask.into_iter().chain(vcc))
            } else {
                0
            },
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct State {
    exposed: Set,
    salu_writes: Set,
    valu_writes: Set,
    /// What was exposed since the last call or return; on gfx12, all that was.
    exposed_here: Set,
    /// The writes whose whole story lies within one function, where LLVM sees it.
    local_writes: Set,
}

impl State {
    #[inline]
    pub fn step(&mut self, facts: &super::Facts, target: Target) -> Option<Hazard> {
        let is_gfx12 = target.has(Feature::SgprReadHazard);
        if !(is_gfx12 || target.is_wave64() && target.has(Feature::MaskWriteHazard)) {
            return None;
        }
        if let Some(wait) = facts.depctr() {
            let unless_zero = |count: u8, set: Set| if count == 0 { 0 } else { set };
            self.salu_writes &= unless_zero(wait.sa_sdst, Set::MAX);
            self.valu_writes &= unless_zero(wait.va_sdst, !VCC) | unless_zero(wait.va_vcc, VCC);
            return None;
        }
        let (own, opcode) = (facts.scalars, facts.inst.opcode);
        let local_writes = self.local_writes;
        let (rule, early) = if is_gfx12 {
            (Rule::SgprRead, self.any_read(own, opcode.format()))
        } else {
            (Rule::MaskWrite, self.mask_read(own, opcode.format()))
        };
        if matches!(
            opcode,
            Opcode::SSwappcB64 | Opcode::SSetpcB64 | Opcode::SCallB64
        ) {
            self.local_writes &= !own.writes;
            self.exposed_here = if is_gfx12 { self.exposed } else { 0 };
        }
        let rule = if early & local_writes == 0 {
            Rule::SgprAcrossCall
        } else {
            rule
        };
        let index = early.trailing_zeros() as u8;
        (early != 0).then(|| {
            let file = if index < Reg::VCC.index {
                RegFile::Sgpr
            } else {
                RegFile::Special
            };
            Hazard::new(rule, Some(Reg::new(file, index, 1)))
        })
    }

    /// gfx12, where any read by a VALU exposes a pair for good. Returns what is read too early.
    #[inline]
    fn any_read(&mut self, facts: Facts, format: Format) -> Set {
        let is_valu = match format {
            Format::Valu | Format::Vop3p => true,
            // These wait for every scalar result before they issue.
            Format::Smem | Format::Mubuf | Format::Image => {
                (self.salu_writes, self.valu_writes) = (0, 0);
                return 0;
            }
            Format::Ds | Format::Flat | Format::Global | Format::Scratch => return 0,
            _ => false,
        };
        if is_valu {
            self.exposed |= whole_pairs(facts.reads);
            self.exposed_here = self.exposed;
        } else {
            // A SALU that reads a scalar register waits for the VALU's writes to that kind of
            // register.
            let kinds = [VCC, !VCC]
                .into_iter()
                .filter(|kind| facts.reads & kind != 0);
            self.valu_writes &= !kinds.fold(0, |all, kind| all | kind);
        }
        let early = facts.reads & (self.salu_writes | self.valu_writes);
        self.write(facts.writes, is_valu, early);
        early
    }

    /// gfx11, where a use as a lane mask exposes a register until its next write. Returns what is
    /// read too early.
    fn mask_read(&mut self, facts: Facts, format: Format) -> Set {
        let early = facts.reads & (self.salu_writes | self.valu_writes);

        if format != Format::Smem {
            self.write(facts.writes, format > Format::Smem, early);
        }
        self.exposed = self.exposed & !facts.writes | facts.masks;
        self.exposed_here = self.exposed_here & !facts.writes | facts.masks;
        early
    }

    /// What has been reported counts as settled, so that one missing wait makes one report.
    #[inline]
    fn write(&mut self, writes: Set, is_valu: bool, reported: Set) {
        self.salu_writes &= !(writes | reported);
        self.valu_writes &= !(writes | reported);
        *if is_valu {
            &mut self.valu_writes
        } else {
            &mut self.salu_writes
        } |= writes & self.exposed;
        self.local_writes = self.local_writes & !writes | writes & self.exposed_here;
    }

    pub fn join(&mut self, other: &State) -> bool {
        include(&mut self.exposed, other.exposed)
            | include(&mut self.exposed_here, other.exposed_here)
            | include(&mut self.local_writes, other.local_writes)
            | include(&mut self.salu_writes, other.salu_writes)
            | include(&mut self.valu_writes, other.valu_writes)
    }
}
