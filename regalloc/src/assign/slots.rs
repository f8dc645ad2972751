//! Spill slots. A value keeps its slot from when it first needs one until the end of its life in
//! the layout.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Walk;
use crate::Stress;
use crate::cfg::Graph;
use crate::location::Location;

#[derive(Default)]
pub(super) struct Slots {
    /// For each graph. The order of [`Location`] puts the cheap kinds first.
    free: [BinaryHeap<Reverse<Location>>; 2],
    /// With the last position at which each is needed.
    taken: [BinaryHeap<Reverse<(u32, Location)>>; 2],
    scratch_start: u32,
    scratch_end: u32,
    /// How many scalar and vector dwords have had a slot.
    pub spilled: [u32; 2],
}

impl Slots {
    pub fn reset(&mut self, private_bytes: u32) {
        self.free.iter_mut().for_each(BinaryHeap::clear);
        self.taken.iter_mut().for_each(BinaryHeap::clear);
        self.scratch_start = private_bytes.saturating_add(3) & !3;
        self.scratch_end = self.scratch_start;
        self.spilled = [0; 2];
    }

    /// The size of a lane's scratch, if any slot is in it.
    pub fn scratch_bytes(&self) -> Option<u32> {
        (self.scratch_end > self.scratch_start).then_some(self.scratch_end)
    }
}

impl Walk<'_> {
    /// The home of a value, which is a new slot if it had none.
    pub(super) fn ensure_home(&mut self, value: u32) -> Location {
        if self.registers.homes[value as usize] == Location::Nowhere {
            let graph = Graph::of(self.function.owner(value).bank());
            let life = self.liveness.lives[value as usize];
            let end = self.liveness.end_of_life(self.cfg, graph, life);
            self.registers.homes[value as usize] = self.take_slot(graph, end);
            self.slots.spilled[graph as usize] += 1;
        }
        self.registers.homes[value as usize]
    }

    /// A slot that is taken up to and including the position `until`.
    pub(super) fn take_slot(&mut self, graph: Graph, until: u32) -> Location {
        let (free, taken) = (
            &mut self.slots.free[graph as usize],
            &mut self.slots.taken[graph as usize],
        );
        while let Some(&Reverse((_, slot))) = taken.peek().filter(|entry| entry.0.0 < self.position)
        {
            taken.pop();
            free.push(Reverse(slot));
        }
        let slot = match free.pop() {
            Some(Reverse(slot)) => slot,
            None => self.new_slot(graph),
        };
        self.slots.taken[graph as usize].push(Reverse((until.max(self.position), slot)));
        slot
    }

    fn new_slot(&mut self, graph: Graph) -> Location {
        if graph == Graph::Wave {
            if let Some(vgpr) = self.claim_lane_register() {
                let lanes = (1..self.target.wave_size() as u8)
                    .map(|lane| Reverse(Location::Lane { vgpr, lane }));
                self.slots.free[graph as usize].extend(lanes);
                return Location::Lane { vgpr, lane: 0 };
            }
        } else if self.stress != Stress::SpillToMemory
            && let Some(agpr) = self.claim_agpr()
        {
            return Location::Register(agpr);
        }
        let offset = self.slots.scratch_end;
        self.slots.scratch_end = offset.saturating_add(4);
        if graph == Graph::Lane {
            return Location::Scratch(offset);
        }
        self.slots.free[graph as usize]
            .extend((1..32).map(|lane| Reverse(Location::ScalarScratch { offset, lane })));
        Location::ScalarScratch { offset, lane: 0 }
    }
}
