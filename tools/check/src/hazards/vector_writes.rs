//! The hazards of gfx11 and gfx12 that VALU results cause. Their windows are counted in VALU
//! instructions.

use rgcn_gpus::{Feature, Target};
use rgcn_isa::Opcode::*;
use rgcn_isa::{Format, Inst, Modifiers, Operand, Reg};
use smallvec::SmallVec;

use super::{Facts, Hazard, unite};
use crate::Rule;

/// The most VALUs between a transcendental instruction and a use that is too early.
const TRANS_WINDOW: u8 = 5;
/// The most VALUs between two writes on either side of a change to EXEC, and from the second to
/// their use.
const WRITE_WINDOW: u8 = 2;
const USE_WINDOW: u8 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cause {
    /// Which half it wrote, if only one, and whether another transcendental instruction has come
    /// since.
    Trans {
        is_high: Option<bool>,
        is_overtaken: bool,
    },
    /// Any result in a wave of 64, and whether a SALU has written EXEC since.
    Result {
        exec_changed: bool,
    },
    /// A result, after that other one and a change to EXEC.
    SecondResult {
        first: Reg,
    },
    Cmpx,
    Wmma,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Threat {
    cause: Cause,
    reg: Reg,
    /// The VALUs since.
    age: u8,
    address: Option<u32>,
}

impl Threat {
    fn broken_rule(&self, inst: &Inst) -> Option<Rule> {
        let reads = |reg: Reg| inst.src_regs().any(|src| src.overlaps(reg));
        match self.cause {
            Cause::Trans { is_high, .. } => {
                let reads_result = |(position, src): (usize, &Operand)| {
                    let half = (inst.opcode.format() == Format::Valu
                        && inst.src_type(position).is_16_bit())
                    .then(|| inst.mods.op_sel >> position & 1 != 0);
                    src.reg().is_some_and(|reg| reg.overlaps(self.reg))
                        && half
                            .zip(is_high)
                            .is_none_or(|(read, written)| read == written)
                };
                inst.srcs
                    .iter()
                    .enumerate()
                    .any(reads_result)
                    .then_some(Rule::TransUse)
            }
            Cause::Result { .. } => None,
            Cause::SecondResult { first } => {
                (reads(first) && reads(self.reg)).then_some(Rule::PartialForwarding)
            }
            Cause::Cmpx => inst
                .opcode
                .name()
                .starts_with("v_permlane")
                .then_some(Rule::CmpxPermlane),
            Cause::Wmma => {
                let factors = &inst.srcs[..2 + usize::from(inst.opcode.matrix()?.sparse)];
                factors
                    .iter()
                    .any(|src| src.reg().is_some_and(|reg| reg.overlaps(self.reg)))
                    .then_some(Rule::WmmaOverlap)
            }
        }
    }

    /// Whether both results are read as parts of one operand, which ACO guards and LLVM does not.
    fn is_within_one_operand(&self, inst: &Inst) -> bool {
        let Cause::SecondResult { first } = self.cause else {
            return false;
        };
        inst.src_regs()
            .all(|src| src.overlaps(first) == src.overlaps(self.reg))
    }

    /// Moves past a VALU, and says whether the threat lasts.
    fn survives(&mut self, inst: &Inst) -> bool {
        let writes = |reg: Reg| inst.def_regs().any(|def| def.overlaps(reg));
        self.age += 1;
        match &mut self.cause {
            Cause::Trans { is_overtaken, .. } => {
                let is_drained = inst.opcode.is_trans() && std::mem::replace(is_overtaken, true);
                self.age <= TRANS_WINDOW && !is_drained
            }
            Cause::Result { .. } => self.age <= WRITE_WINDOW && !writes(self.reg),
            Cause::SecondResult { first } => {
                self.age <= USE_WINDOW && !writes(*first) && !writes(self.reg)
            }
            Cause::Cmpx => {
                self.age = 0;
                inst.opcode == VNop
            }
            Cause::Wmma => false,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct State {
    threats: SmallVec<[Threat; 4]>,
}

impl State {
    #[inline]
    pub fn step(&mut self, facts: &Facts, target: Target) -> Option<Hazard> {
        let inst = &facts.inst;
        if inst.opcode.is_valu() {
            return self.valu(facts, target);
        }
        if self.threats.is_empty() {
            return None;
        }
        // A memory instruction waits for the VALU's results, as `va_vdst(0)` does.
        if inst.opcode.format() >= Format::Ds
            || facts.depctr().is_some_and(|wait| wait.va_vdst == 0)
        {
            self.threats
                .retain(|threat| matches!(threat.cause, Cause::Cmpx | Cause::Wmma));
        } else if inst.opcode.writes_exec() || inst.def_regs().any(|def| def.overlaps(Reg::EXEC)) {
            for threat in &mut self.threats {
                if let Cause::Result { exec_changed } = &mut threat.cause {
                    *exec_changed = true;
                }
            }
        }
        None
    }

    #[inline]
    fn valu(&mut self, facts: &Facts, target: Target) -> Option<Hazard> {
        let inst = &facts.inst;
        let hazards = self.threats.iter().filter_map(|threat| {
            let hazard = Hazard::new(threat.broken_rule(inst)?, Some(threat.reg));
            Some(Hazard {
                cause: threat.address,
                ..hazard.tolerated_if(threat.is_within_one_operand(inst))
            })
        });
        let hazard = hazards.min_by_key(|hazard| hazard.is_tolerated);

        let mut fresh: SmallVec<[Threat; 4]> = SmallVec::new();
        let mut add = |cause, reg| {
            fresh.push(Threat {
                cause,
                reg,
                age: 0,
                address: facts.address,
            })
        };
        if inst.opcode.writes_exec() {
            add(Cause::Cmpx, Reg::exec(target.lane_mask_dwords() as u8));
        }
        for def in inst.def_regs().filter(|def| def.is_vector()) {
            if inst.opcode.matrix().is_some() {
                add(Cause::Wmma, def);
            } else if inst.opcode.is_trans() && target.has(Feature::TransUseHazard) {
                let is_high = inst.opcode.defs()[0]
                    .ty
                    .is_16_bit()
                    .then_some(inst.mods.op_sel & Modifiers::DST_HIGH != 0);
                add(
                    Cause::Trans {
                        is_high,
                        is_overtaken: false,
                    },
                    def,
                );
            }
            if target.is_wave64() && target.has(Feature::PartialForwardingHazard) {
                add(
                    Cause::Result {
                        exec_changed: false,
                    },
                    def,
                );
                let earlier = self
                    .threats
                    .iter()
                    .filter(|threat| threat.cause == Cause::Result { exec_changed: true });
                // A swap has two results, and either may replace the earlier one.
                earlier
                    .filter(|first| !inst.def_regs().any(|def| def.overlaps(first.reg)))
                    .for_each(|first| add(Cause::SecondResult { first: first.reg }, def));
            }
        }
        self.threats.retain(|threat| threat.survives(inst));
        unite(&mut self.threats, &fresh);
        hazard
    }

    pub fn join(&mut self, other: &State) -> bool {
        unite(&mut self.threats, &other.threats)
    }
}
