//! The SGPR hazards of RDNA 3 and 4, which no distance puts an end to.

use crate::code::padding::{AluWait, Padding};
use crate::code::step::{Step, View};
use crate::code::traits::Traits;
use rgcn_gpus::{Feature, Target};
use rgcn_isa::convention::RETURN_ADDRESS;
use rgcn_isa::{Inst, Reg};

/// A bit for each SGPR and for the halves of VCC.
type Sgprs = u128;

const VCC: Sgprs = 3 << Reg::VCC.index;
const TRACKED: Sgprs = (1 << Reg::VCC.end()) - 1;
const EVEN: Sgprs = Sgprs::MAX / 3;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct SgprState {
    /// Registers that a VALU has read in the way that makes later writes unsafe.
    tainted: Sgprs,
    /// Tainted registers that have been written since the last wait for such writes.
    written_by_salu: Sgprs,
    written_by_valu: Sgprs,
}

impl SgprState {
    /// Any register may have been read, and the call itself has written one pair.
    pub fn at_entry(target: Target) -> Self {
        let written_by_salu = set_of(
            target
                .has(Feature::SgprReadHazard)
                .then_some(RETURN_ADDRESS),
        );
        Self {
            tainted: TRACKED,
            written_by_salu,
            written_by_valu: 0,
        }
    }

    /// Waits ahead of a call or a return for the writes that the other side cannot see.
    pub fn transfer(&mut self, inst: &Inst, before: &mut Padding) {
        if self.written_by_salu & !set_of(inst.def_regs()) != 0 {
            before.alu_wait |= AluWait::SALU_SGPRS;
        }
        before.alu_wait |= wait_for_valu(self.written_by_valu);
        *self = Self {
            tainted: TRACKED,
            ..Self::default()
        };
    }

    /// Adds another state to this one, and says whether it grew.
    pub fn include(&mut self, other: &Self) -> bool {
        let old = *self;
        self.tainted |= other.tainted;
        self.written_by_salu |= other.written_by_salu;
        self.written_by_valu |= other.written_by_valu;
        *self != old
    }
}

pub(super) type Rule = fn(&mut SgprState, View, &mut Step);

pub(super) fn rule_for(target: Target) -> Option<Rule> {
    if target.has(Feature::SgprReadHazard) {
        Some(sgpr_read)
    } else if target.has(Feature::MaskWriteHazard) && target.is_wave64() {
        Some(mask_write)
    } else {
        None
    }
}

fn set_of(regs: impl IntoIterator<Item = Reg>) -> Sgprs {
    let tracked = regs
        .into_iter()
        .filter(|reg| reg.is_scalar() && reg.end() <= Reg::VCC.end());
    tracked.fold(0, |set, reg| set | ((1 << reg.count) - 1) << reg.index) & TRACKED
}

/// The wait for a VALU's writes of these registers.
fn wait_for_valu(written: Sgprs) -> AluWait {
    let mut wait = AluWait::empty();
    wait.set(AluWait::VALU_VCC, written & VCC != 0);
    wait.set(AluWait::VALU_SGPRS, written & !VCC != 0);
    wait
}

/// Once a VALU has read a pair as a lane mask, the next write of it must be waited for.
fn mask_write(state: &mut SgprState, view: View, step: &mut Step) {
    step.after = AluWait::empty();
    if !step.traits.intersects(Traits::VALU | Traits::SALU) {
        return;
    }
    let unsafe_writes = set_of(view.inst.def_regs()) & state.tainted;
    if unsafe_writes != 0 {
        let by_valu = step.traits.contains(Traits::VALU);
        step.after = if by_valu {
            wait_for_valu(unsafe_writes)
        } else {
            AluWait::SALU_SGPRS
        };
        state.tainted &= !unsafe_writes;
    }
    state.tainted |= set_of(view.lane_mask_source());
}

/// Once a VALU has read either half of a pair, every later write of it must be waited for before it
/// is read: an SALU's before any ALU reads it, and a VALU's before a VALU does.
fn sgpr_read(state: &mut SgprState, view: View, step: &mut Step) {
    if !step.traits.intersects(Traits::VALU | Traits::SALU) {
        return;
    }
    let (reads, is_valu) = (
        set_of(view.scalar_reads()),
        step.traits.contains(Traits::VALU),
    );
    if reads & state.written_by_salu != 0 {
        step.before.alu_wait |= AluWait::SALU_SGPRS;
        state.written_by_salu = 0;
    }
    if is_valu {
        let wait = wait_for_valu(reads & state.written_by_valu);
        step.before.alu_wait |= wait;
        if wait.contains(AluWait::VALU_VCC) {
            state.written_by_valu &= !VCC;
        }
        if wait.contains(AluWait::VALU_SGPRS) {
            state.written_by_valu &= VCC;
        }
        state.tainted |= reads | (reads & EVEN) << 1 | (reads & !EVEN) >> 1;
    }
    let written = if is_valu {
        &mut state.written_by_valu
    } else {
        &mut state.written_by_salu
    };
    *written |= set_of(view.inst.def_regs()) & state.tainted;
}
