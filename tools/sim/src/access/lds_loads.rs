//! The loads into LDS that a work-group has in flight.
//!
//! The simulator moves their data at once. On hardware it arrives at any time before the wait that
//! covers it, so until then no wave may touch those bytes. From then on it is a store of the wave
//! that waited, which the others need a barrier to see.

use super::address::Sites;
use crate::Fault;
use crate::races::{LdsRaces, Touch};
use crate::registers::lanes_in;
use crate::report::{Outcome, Stop};
use crate::wave::Wave;

/// The LDS that one load fills: a slot for each lane.
#[derive(Clone, Copy)]
pub(super) struct Slots {
    pub base: u64,
    /// Of each lane. Twelve bytes take a slot of sixteen.
    pub bytes: u32,
    pub lanes: u64,
}

impl Slots {
    fn stride(&self) -> u64 {
        self.bytes.next_power_of_two().into()
    }

    pub fn address(&self, lane: usize) -> u64 {
        self.base + lane as u64 * self.stride()
    }

    fn overlaps(&self, start: u64, end: u64) -> bool {
        let lane_at = |address: u64| (address.saturating_sub(self.base) / self.stride()).min(63);
        (lane_at(start)..=lane_at(end)).any(|lane| {
            let slot = self.address(lane as usize);
            self.lanes >> lane & 1 != 0 && slot < end && start < slot + u64::from(self.bytes)
        })
    }
}

struct Load {
    slots: Slots,
    wave: u32,
    /// Its number among its wave's vector loads.
    number: u64,
    /// The address of the instruction.
    producer: u64,
}

#[derive(Default)]
pub(crate) struct LdsLoads {
    in_flight: Vec<Load>,
}

impl LdsLoads {
    /// Records the load that a wave is about to count.
    pub(super) fn start(&mut self, slots: Slots, wave: &Wave, producer: u64) {
        // A loop that never waits must not grow the list.
        self.in_flight.retain(|old| {
            (old.wave, old.producer, old.slots.base) != (wave.number, producer, slots.base)
                || old.slots.lanes & !slots.lanes != 0
        });
        let number = wave.waits.next_load();
        self.in_flight.push(Load {
            slots,
            wave: wave.number,
            number,
            producer,
        });
    }

    /// Fails if an access touches bytes that are being filled.
    pub(super) fn check(&self, sites: &Sites) -> Outcome {
        if self.in_flight.is_empty() {
            return Ok(());
        }
        let span = |lane: usize| {
            let start = sites.addresses[lane];
            (start, start.saturating_add(sites.bytes.into()))
        };
        let (lowest, highest) = (lanes_in(sites.local).map(span))
            .fold((u64::MAX, 0), |(low, high), (start, end)| {
                (low.min(start), high.max(end))
            });
        let is_near = |load: &&Load| load.slots.base < highest && lowest < load.slots.address(64);
        for load in self.in_flight.iter().filter(is_near) {
            let overlaps = |&lane: &usize| load.slots.overlaps(span(lane).0, span(lane).1);
            if let Some(lane) = lanes_in(sites.local).find(overlaps) {
                let fault = Fault::LdsLoadInFlight {
                    address: sites.addresses[lane],
                    wave: load.wave,
                    producer: load.producer,
                };
                return Err(Stop::in_lane(fault, lane));
            }
        }
        Ok(())
    }

    /// Retires those of a wave's loads whose numbers are known to be complete.
    pub fn land(&mut self, wave: &Wave, is_complete: impl Fn(u64) -> bool, races: &mut LdsRaces) {
        let has_landed = |load: &mut Load| load.wave == wave.number && is_complete(load.number);
        for Load { slots, .. } in self.in_flight.extract_if(.., has_landed) {
            for lane in lanes_in(slots.lanes) {
                races.touch(
                    wave.stamp(),
                    slots.address(lane),
                    slots.bytes,
                    Touch::Landing,
                );
            }
        }
    }
}
