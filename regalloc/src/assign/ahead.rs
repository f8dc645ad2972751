//! Keeps spill code out of loops and off edges, by spilling and reloading ahead of time.

use rgcn_isa::mir::Bank;

use super::Walk;
use crate::cfg::{Edge, Graph};
use crate::demand::{Counts, Demand};
use crate::location::{Location, PhysReg};
use crate::uses::each_use_at;

/// How many steps of a loop are searched for values to reload ahead of it.
const RELOAD_WINDOW: usize = 256;
/// A stretch of this many steps for each register is likely to evict whatever it does not use.
const STEPS_PER_EVICTION: u32 = 2;

/// Whether most scalars will be spilled anyway, as where lanes wait for hundreds of blocks.
pub(super) fn is_flooded(demand: &Demand, most: Counts) -> bool {
    demand.peak[Bank::Sgpr as usize] > 2 * most[Bank::Sgpr as usize]
}

impl Walk<'_> {
    /// Evicts the scalars that are not needed soon. Each edge takes time for every register in use,
    /// and each eviction for every candidate.
    #[cold]
    pub(super) fn shed_scalars(&mut self) {
        self.build_next_uses();
        let file = self.registers.file(Bank::Sgpr);
        let horizon = self.position + STEPS_PER_EVICTION * file.allowed.len();
        for index in file.used & file.allowed {
            let place = PhysReg::new(Bank::Sgpr, index);
            if self.next_use_at(place) > horizon {
                self.evict(place);
            }
        }
    }

    /// Where registers are already short, stores the values that only the far side of a long branch
    /// needs. Otherwise the code that is branched round would evict them, and the edge that goes
    /// round it would store them too.
    #[inline]
    pub(super) fn prepare_for_branch(&mut self, graph: Graph, far: u32) {
        if !self.next_uses.is_built() {
            return;
        }
        let rejoin = self.liveness.blocks[far as usize].start;
        for &bank in graph.banks() {
            let file = self.registers.file(bank);
            let (used, count) = (file.used, file.allowed.len());
            if self.demand.block_peaks[self.block as usize][bank as usize] < count
                || rejoin.saturating_sub(self.position) < STEPS_PER_EVICTION * count
            {
                continue;
            }
            self.load_live_in(graph, far);
            for place in used.into_iter().map(|index| PhysReg::new(bank, index)) {
                let value = self.registers.occupant(place);
                if !self.registers.is_clean(place)
                    && self.entries.live.contains(value)
                    && self.next_uses.first_from(value, self.position) >= rejoin
                {
                    self.store(place);
                }
            }
        }
    }

    /// If `edge` is the first into a loop, evicts and reloads what the loop otherwise would.
    #[inline]
    pub(super) fn prepare_for_loop(&mut self, graph: Graph, edge: Edge) {
        let header = edge.to;
        if !self.cfg.node(graph, header).is_header() || self.has_entry(graph, header) {
            return;
        }
        for &bank in graph.banks() {
            let peak = self.demand.loop_peaks[header as usize][bank as usize];
            if peak > self.registers.file(bank).allowed.len() || self.next_uses.is_built() {
                self.rebalance(bank, header, edge);
            }
        }
        if self.function.info.frame.has_calls {
            self.shelter_ahead_of_loop(graph, header);
        }
    }

    fn rebalance(&mut self, bank: Bank, header: u32, edge: Edge) {
        let graph = Graph::of(bank);
        let span = self.liveness.loop_span(self.cfg, graph, header);
        self.build_next_uses();
        self.load_live_in(graph, header);
        let mut params = 0;
        for binding in self
            .function
            .bindings(edge.bindings)
            .iter()
            .filter(|binding| binding.param.bank() == bank)
        {
            params += self.entries.live.members_of(binding.param).count_ones();
            self.entries.live.remove(binding.param);
        }

        // The loop needs room for its parameters and its own values, beside those from outside that
        // it keeps.
        let (peak, at_start) = (
            self.demand.loop_peaks[header as usize],
            self.demand.at_start[header as usize],
        );
        let own = params + (peak[bank as usize] - at_start[bank as usize]);
        let room = self.registers.file(bank).allowed.len().saturating_sub(own) as usize;
        let mut candidates = std::mem::take(&mut self.entries.by_next_use);
        candidates.clear();
        let mut consider = |value: u32| {
            if !self.entries.live.contains(value)
                || self.function.owner(value).bank() != bank
                || self.registers.location(value) == Location::Nowhere
            {
                return;
            }
            // Of those that the loop uses, a constant is the cheapest to do without.
            let next_use = self.next_uses.first_from(value, span.start);
            candidates.push((
                if self.registers.is_constant(value) {
                    next_use.max(span.end - 1)
                } else {
                    next_use
                },
                value,
            ));
        };
        let file = self.registers.file(bank);
        file.used
            .into_iter()
            .for_each(|index| consider(file.occupants[usize::from(index)]));
        let steps = (header..)
            .zip(&self.liveness.blocks[header as usize..])
            .flat_map(|(block, span)| {
                (span.start..span.end).map(move |position| (block, position))
            });
        for (block, position) in steps.take(span.range().len().min(RELOAD_WINDOW)) {
            each_use_at(self.code(), block, position, |_, vreg| {
                let is_away = |&value: &u32| self.registers.place(value).is_none();
                vreg.ids().filter(is_away).for_each(&mut consider);
            });
        }
        candidates.sort_unstable();
        candidates.dedup();
        let (kept, dropped) = candidates.split_at(room.min(candidates.len()));
        for &(_, value) in dropped {
            if let Some(place) = self.registers.place(value) {
                self.evict(place);
            }
        }
        for &(_, value) in kept.iter().filter(|&&(next_use, _)| next_use < span.end) {
            if self.registers.place(value).is_none() {
                self.reload(bank, value);
            }
        }
        self.flush();
        self.entries.by_next_use = candidates;
    }

    /// Brings a value back if a register is free.
    fn reload(&mut self, bank: Bank, value: u32) {
        let Some(index) = self.pick_in_row(value, self.registers.file(bank).free()) else {
            return;
        };
        let place = PhysReg::new(bank, index);
        self.shuffle
            .add(Location::Register(place), self.registers.location(value));
        self.registers.occupy(place, value, true);
        self.registers.touch(place);
    }
}
