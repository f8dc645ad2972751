//! Runs of adjacent scalar or vector memory instructions, which XNACK may replay from their start.

use rgcn_isa::{Format, Inst, MemoryKind, Reg};
use smallvec::SmallVec;

use super::{Hazard, unite};
use crate::Rule;

/// LLVM looks only this many instructions back, so a clash with an older one has a rule of its own.
const NEAR: u8 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Member {
    reg: Reg,
    is_vector_run: bool,
    access: Access,
    /// The instructions since, up to [`NEAR`].
    age: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Access {
    Read,
    Write,
    /// Written by the first load of the run, and read by that or by a store before it. The run must
    /// end there.
    Overwrite,
}

fn reads(inst: &Inst, reg: Reg) -> bool {
    inst.src_regs().any(|src| src.overlaps(reg))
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
        self.members
            .retain(|member| member.is_vector_run == is_vector_run);
        let hazard = self.clash(inst, u8::MAX).map(|reg| {
            let rule = if self.clash(inst, NEAR).is_some() {
                Rule::ClauseReplay
            } else {
                Rule::LongClauseReplay
            };
            Hazard {
                missing_wait_states: 1,
                ..Hazard::new(rule, Some(reg)).tolerated_if(inst.opcode.loads_to_lds())
            }
        });
        if hazard.is_some() {
            self.members.clear();
        }

        self.members
            .iter_mut()
            .for_each(|member| member.age = NEAR.min(member.age + 1));
        for def in inst.def_regs() {
            let reads = self
                .members
                .iter()
                .filter(|member| member.access == Access::Read && member.reg.overlaps(def));
            if let Some(age) = reads.map(|member| member.age).min() {
                self.members.push(Member {
                    reg: def,
                    is_vector_run,
                    access: Access::Overwrite,
                    age,
                });
            }
        }
        let writes = inst.def_regs().map(|reg| {
            (
                reg,
                if reads(inst, reg) {
                    Access::Overwrite
                } else {
                    Access::Write
                },
            )
        });
        for (reg, access) in inst.src_regs().map(|reg| (reg, Access::Read)).chain(writes) {
            self.members
                .retain(|member| (member.reg, member.access) != (reg, access));
            self.members.push(Member {
                reg,
                is_vector_run,
                access,
                age: 0,
            });
        }
        hazard
    }

    /// The register that keeps an instruction from joining the members below an age.
    fn clash(&self, inst: &Inst, age: u8) -> Option<Reg> {
        let members = || self.members.iter().filter(|member| member.age < age);
        members().find(|member| member.access != Access::Read)?;
        let stores = matches!(
            inst.opcode.memory(),
            Some(MemoryKind::Store | MemoryKind::Atomic)
        ) || inst.opcode.loads_to_lds();
        let clashes = |member: &&Member| match member.access {
            Access::Read => inst.def_regs().any(|def| def.overlaps(member.reg)),
            Access::Write => {
                stores || reads(inst, member.reg) || inst.def_regs().any(|def| reads(inst, def))
            }
            Access::Overwrite => true,
        };
        members().find(clashes).map(|member| member.reg)
    }

    pub fn join(&mut self, other: &State) -> bool {
        unite(&mut self.members, &other.members)
    }
}
