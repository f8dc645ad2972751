//! The float atomics of gfx10, which read the denormal mode some time after they issue.

use rgcn_isa::MemoryKind;
use rgcn_isa::Opcode::{self, *};

use super::{Facts, Hazard};
use crate::Rule;

const WAIT_STATES: u8 = 3;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct State {
    /// The wait states until the last atomic has read the mode.
    missing: u8,
    address: Option<u32>,
}

fn is_float_atomic(opcode: Opcode) -> bool {
    opcode.is_vmem()
        && opcode.memory() == Some(MemoryKind::Atomic)
        && (opcode.name().ends_with("_f32") || opcode.name().ends_with("_f64"))
}

impl State {
    #[inline]
    pub fn step(&mut self, facts: &Facts) -> Option<Hazard> {
        let State { missing, address } = *self;
        let opcode = facts.inst.opcode;
        if is_float_atomic(opcode) {
            *self = State {
                missing: WAIT_STATES,
                address: facts.address,
            };
            return None;
        }
        let passed = match opcode {
            SNop => (facts.inst.mods.simm16() & 15) as u8 + 1,
            SWaitcnt | SWaitcntVmcnt | SWaitcntVscnt | SWaitcntExpcnt | SWaitcntLgkmcnt
            | SWaitIdle => missing,
            _ if opcode.is_valu() => missing,
            _ => 1,
        };
        self.missing = missing.saturating_sub(passed);
        (opcode == SDenormMode && missing > 0).then(|| Hazard {
            missing_wait_states: missing,
            cause: address,
            ..Hazard::new(Rule::AtomicDenormMode, None)
        })
    }

    pub fn join(&mut self, other: State) -> bool {
        let is_worse = other.missing > self.missing;
        if is_worse {
            *self = other;
        }
        is_worse
    }
}
