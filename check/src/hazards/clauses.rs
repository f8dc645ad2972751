//! Runs of adjacent scalar or vector memory instructions, which XNACK may replay from their start.

use rgcn_isa::{Format, Inst, MemoryKind, Reg};
use smallvec::SmallVec;

use super::{Hazard, unite};
use crate::Rule;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Member {
    reg: Reg,
    is_vector_run: bool,
    access: Access,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Access {
    Read,
    Write,
    /// Written by the instruction that reads it, which is safe only if that one stands alone.
    Overwrite,
}

#[derive(Clone, Debug, Default)]
pub(super) struct State {
    members: SmallVec<[Member; 8]>,
}

impl State {
    #[inline]
    pub fn step(&mut self, inst: &Inst) -> Option<Hazard> {
        let is_vector_run = inst.opcode.is_vmem();
        if !is_vector_run && inst.opcode.format() != Format::Smem {
            self.members.clear();
            return None;
        }
        self.members.retain(|member| member.is_vector_run == is_vector_run);
        let overwrites = |def: Reg| inst.src_regs().any(|src| src.overlaps(def));
        let stores = matches!(inst.opcode.memory(), Some(MemoryKind::Store | MemoryKind::Atomic));
        let has_loads = self.members.iter().any(|member| member.access != Access::Read);
        let clash = self.members.iter().find(|member| match member.access {
            Access::Read => has_loads && inst.def_regs().any(|def| def.overlaps(member.reg)),
            Access::Write => stores || overwrites(member.reg) || inst.def_regs().any(overwrites),
            Access::Overwrite => true,
        });
        let hazard = clash.map(|member| Hazard { missing_wait_states: 1, ..Hazard::new(Rule::ClauseReplay, Some(member.reg)) });

        if hazard.is_some() {
            self.members.clear();
        }
        let reads = inst.src_regs().map(|reg| (reg, Access::Read));
        let writes = inst.def_regs().map(|reg| (reg, if overwrites(reg) { Access::Overwrite } else { Access::Write }));
        for (reg, access) in reads.chain(writes) {
            unite(&mut self.members, &[Member { reg, is_vector_run, access }]);
        }
        hazard
    }

    pub fn join(&mut self, other: &State) -> bool {
        unite(&mut self.members, &other.members)
    }
}
