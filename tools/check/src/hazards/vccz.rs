//! VCCZ, which GCN and CDNA do not always update with VCC.

use rgcn_gpus::{Feature, Target};
use rgcn_isa::{Format, Opcode, Reg, Waitcnt};

use super::{Facts, Hazard, include};
use crate::Rule;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct State {
    is_stale: bool,
    has_scalar_load: bool,
}

impl State {
    #[inline]
    pub fn step(&mut self, facts: &Facts, target: Target) -> Option<Hazard> {
        let inst = &facts.inst;
        match inst.opcode {
            Opcode::SCbranchVccz | Opcode::SCbranchVccnz if self.is_stale => {
                return Some(Hazard::new(Rule::StaleVccz, None));
            }
            Opcode::SWaitcnt => {
                self.has_scalar_load &= Waitcnt::unpack(inst.mods.simm16(), target).lgkm != 0
            }
            opcode if opcode.format() == Format::Smem => {
                // The load spoils VCCZ as it returns, whether VCC was written before it or
                // meanwhile.
                self.has_scalar_load = target.has(Feature::ScalarLoadVcczBug);
                self.is_stale |= self.has_scalar_load;
            }
            _ => {}
        }
        if let Some(def) = inst.def_regs().find(|def| def.overlaps(Reg::VCC)) {
            self.is_stale = def != Reg::VCC || self.has_scalar_load;
        }
        None
    }

    pub fn join(&mut self, other: State) -> bool {
        include(&mut self.is_stale, other.is_stale)
            | include(&mut self.has_scalar_load, other.has_scalar_load)
    }
}
