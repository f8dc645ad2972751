//! The time that one wave takes if it has its SIMD to itself.

use rgcn_gpus::{Generation, Target};

use super::cost::{Cost, SLOTS};
use super::{UNITS, Unit};

pub(crate) struct Timeline {
    target: Target,
    /// When it can issue its next instruction.
    pub clock: u64,
    /// When it last came to a barrier.
    pub arrival: u64,
    /// Whether it is waiting there.
    pub at_barrier: bool,
    pub(super) held: [u64; UNITS],
    /// When its last instruction leaves each unit.
    free: [u64; UNITS],
    /// When each register's ALU result is ready.
    ready: [u64; SLOTS],
    /// The same for the last four VALU and the last three transcendental instructions, youngest
    /// first.
    recent: [u64; 7],
    /// The second half of an `s_delay_alu`: how many instructions it skips, and what it then waits
    /// for.
    pending_hint: Option<(u16, u16)>,
}

impl Timeline {
    pub fn new(target: Target) -> Timeline {
        Timeline {
            target,
            clock: 0,
            arrival: 0,
            at_barrier: false,
            held: [0; UNITS],
            free: [0; UNITS],
            ready: [0; SLOTS],
            recent: [0; 7],
            pending_hint: None,
        }
    }

    pub fn wait_until(&mut self, time: u64) {
        self.clock = self.clock.max(time);
    }

    fn obey_hint(&mut self, dependency: u16) {
        if let Some(&ready) = self.recent.get(usize::from(dependency).wrapping_sub(1)) {
            self.wait_until(ready);
        }
    }

    /// Issues an instruction as soon as its sources and its unit allow.
    pub fn issue(&mut self, cost: &Cost) {
        if let Some(hint) = cost.hint {
            self.obey_hint(hint & 15);
            self.pending_hint = Some((hint >> 4 & 7, hint >> 7 & 15));
            return;
        }
        match self.pending_hint.take() {
            Some((0, dependency)) => self.obey_hint(dependency),
            Some((skip, dependency)) => self.pending_hint = Some((skip - 1, dependency)),
            None => {}
        }
        let ready = |slots: &mut dyn Iterator<Item = &u16>| {
            slots
                .map(|&slot| self.ready[usize::from(slot)])
                .max()
                .unwrap_or(0)
        };
        let (vectors, all) = (
            ready(&mut cost.reads.iter().filter(|&&slot| slot >= 256)),
            ready(&mut cost.reads.iter()),
        );
        if cost.is_valu && self.target.generation() >= Generation::Gfx11 {
            // Without a hint the instruction waits inside the VALU, and keeps the other waves out.
            self.held[Unit::Vector as usize] += vectors.saturating_sub(self.clock);
        }
        self.wait_until(all);
        if let Some((unit, busy)) = cost.unit {
            self.wait_until(self.free[unit as usize]);
            self.free[unit as usize] = self.clock + u64::from(busy);
            self.held[unit as usize] += u64::from(busy);
        }
        let done = self.clock + u64::from(cost.latency);
        cost.writes
            .iter()
            .for_each(|&slot| self.ready[usize::from(slot)] = done);
        if cost.is_valu {
            let is_side = matches!(cost.unit, Some((Unit::Side, _)));
            self.held[Unit::Vector as usize] += if is_side { cost.issue.into() } else { 0 };
            let recent = if is_side {
                &mut self.recent[4..]
            } else {
                &mut self.recent[..4]
            };
            recent.rotate_right(1);
            recent[0] = done;
        }
        self.clock += u64::from(cost.issue);
    }

    /// Sends the memory instruction just issued through LDS and the cache, and returns when it is
    /// complete.
    pub fn access(&mut self, cost: &Cost, [lds, cache]: [u32; 2]) -> u64 {
        let sharers = if self.target.generation() < Generation::Gfx10 {
            4
        } else {
            2
        };
        let mut served = self.clock;
        for (unit, busy) in [(Unit::Lds as usize, lds), (Unit::Cache as usize, cache)] {
            if busy > 0 {
                self.free[unit] = self.free[unit].max(self.clock) + u64::from(busy);
                self.held[unit] += sharers * u64::from(busy);
                served = served.max(self.free[unit]);
            }
        }
        served + u64::from(cost.latency)
    }

    pub fn jump(&mut self) {
        self.clock += Cost::JUMP;
    }
}
