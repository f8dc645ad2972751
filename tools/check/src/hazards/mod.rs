//! The dependencies between instructions that the hardware does not interlock.
//!
//! A [`Tracker`] follows one path, an instruction at a time. The simulator steps one for each wave,
//! and the static checker [joins](Tracker::join) those of all paths. Each submodule keeps the part
//! of the state for its rules.

mod clauses;
mod float_atomics;
mod matrix;
mod scalar_writes;
#[cfg(test)]
mod tests;
mod threat;
mod vccz;
mod vector_writes;
mod wait_states;

use std::fmt;

use rgcn_gpus::{Feature, Generation, Target};
use rgcn_isa::{Depctr, Inst, Opcode};
use smallvec::{Array, SmallVec};

pub use crate::rule::Hazard;
use crate::{Rule, operands};

impl fmt::Display for Hazard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.detail() {
            detail if detail.is_empty() => write!(f, "{}", self.rule),
            detail => write!(f, "{}: {detail}", self.rule),
        }
    }
}

/// What the rules need to know about an instruction, worked out once.
#[derive(Clone, Debug)]
pub struct Facts {
    inst: Inst,
    address: Option<u32>,
    broken_limit: Option<Hazard>,
    wait_states: wait_states::Facts,
    scalars: scalar_writes::Facts,
}

impl Facts {
    pub fn of(inst: &Inst, target: Target) -> Facts {
        Facts {
            inst: *inst,
            address: None,
            broken_limit: operands::broken_limit(inst, target).map(|rule| Hazard::new(rule, None)),
            wait_states: wait_states::Facts::of(inst, target),
            scalars: scalar_writes::Facts::of(inst, target),
        }
    }

    /// The same, with the address by which a [`Hazard`] names its cause.
    pub fn at(self, address: u64) -> Facts {
        Facts {
            address: u32::try_from(address).ok(),
            ..self
        }
    }

    /// The same, for a wave that has this many VGPRs and AGPRs in all.
    pub fn allocated(self, vectors: u32, target: Target) -> Facts {
        let shift = operands::misread_shift_amount(&self.inst, vectors, target);
        Facts {
            broken_limit: gravest(self.broken_limit, shift),
            ..self
        }
    }

    /// What the instruction waits for, if it is `s_waitcnt_depctr`.
    fn depctr(&self) -> Option<Depctr> {
        (self.inst.opcode == Opcode::SWaitcntDepctr)
            .then(|| Depctr::unpack(self.inst.mods.simm16()))
    }
}

/// What earlier instructions have left unsettled.
#[derive(Clone, Debug)]
pub struct Tracker {
    target: Target,
    wait_states: wait_states::State,
    clause: clauses::State,
    vccz: vccz::State,
    float_atomics: float_atomics::State,
    vectors: vector_writes::State,
    scalars: scalar_writes::State,
    /// Whether the last instruction may be anything but `s_nop`.
    lacks_nop: bool,
}

impl Tracker {
    /// The state at the entry of a kernel.
    pub fn new(target: Target) -> Tracker {
        Tracker {
            target,
            wait_states: wait_states::State::default(),
            clause: clauses::State::default(),
            vccz: vccz::State::default(),
            float_atomics: float_atomics::State::default(),
            vectors: vector_writes::State::default(),
            scalars: scalar_writes::State::default(),
            lacks_nop: true,
        }
    }

    /// Checks the next instruction. The tracker moves past it even if it breaks a rule.
    #[inline]
    pub fn step(&mut self, facts: &Facts) -> Result<(), Hazard> {
        let target = self.target;
        let hazard = if target.has(Feature::WaitStateHazards) {
            let replay = if target.xnack_enabled() {
                self.clause.step(&facts.inst)
            } else {
                None
            };
            gravest(
                gravest(
                    self.wait_states.step(facts, target),
                    self.vccz.step(facts, target),
                ),
                replay,
            )
        } else if target.generation() >= Generation::Gfx11 {
            let lacks_nop =
                std::mem::replace(&mut self.lacks_nop, facts.inst.opcode != Opcode::SNop);
            let release = (lacks_nop && releases_vgprs(&facts.inst, target))
                .then(|| Hazard::new(Rule::DeallocNop, None));
            gravest(
                gravest(
                    self.vectors.step(facts, target),
                    self.scalars.step(facts, target),
                ),
                release,
            )
        } else if target.has(Feature::FpAtomicToDenormModeHazard) {
            self.float_atomics.step(facts)
        } else {
            None
        };
        gravest(facts.broken_limit, hazard).map_or(Ok(()), Err)
    }

    /// Adds what is unsettled on another path to the same place, and says whether that was anything
    /// new.
    pub fn join(&mut self, other: &Tracker) -> bool {
        self.wait_states.join(&other.wait_states)
            | self.clause.join(&other.clause)
            | self.vccz.join(other.vccz)
            | self.float_atomics.join(other.float_atomics)
            | include(&mut self.lacks_nop, other.lacks_nop)
            | self.vectors.join(&other.vectors)
            | self.scalars.join(&other.scalars)
    }
}

/// The first of two hazards, unless that would let a warning hide a failure.
#[inline]
fn gravest(first: Option<Hazard>, second: Option<Hazard>) -> Option<Hazard> {
    match (first, second) {
        (Some(first), Some(second)) if first.is_tolerated && !second.is_tolerated => Some(second),
        _ => first.or(second),
    }
}

/// Whether it is `s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)`.
pub(crate) fn releases_vgprs(inst: &Inst, target: Target) -> bool {
    inst.opcode == Opcode::SSendmsg
        && inst.mods.simm16() == 3
        && target.generation() >= Generation::Gfx11
}

/// Adds the items that a list lacks, and says whether there were any.
fn unite<A: Array<Item: Copy + PartialEq>>(list: &mut SmallVec<A>, more: &[A::Item]) -> bool {
    let before = list.len();
    for item in more {
        if !list.contains(item) {
            list.push(*item);
        }
    }
    list.len() > before
}

/// Adds the bits that a set lacks, and says whether there were any.
fn include<T: Copy + PartialEq + std::ops::BitOr<Output = T>>(set: &mut T, more: T) -> bool {
    let united = *set | more;
    std::mem::replace(set, united) != united
}
