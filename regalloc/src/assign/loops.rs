//! Keeps spill code out of loops: before one starts, trades what it does not use for what it does.

use rgcn_isa::mir::Bank;

use super::Walk;
use crate::cfg::{Edge, Graph};
use crate::location::{Location, Place};

impl Walk<'_> {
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
    }

    fn rebalance(&mut self, bank: Bank, header: u32, edge: Edge) {
        let graph = Graph::of(bank);
        let span = self.liveness.loop_span(self.cfg, graph, header);
        self.build_next_uses();
        self.load_live_in(graph, header);
        let mut params = 0;
        for binding in
            self.function.bindings(edge.bindings).iter().filter(|binding| binding.param.bank() == bank)
        {
            params += self.entries.live.members_of(binding.param).count_ones();
            self.entries.live.remove(binding.param);
        }

        // The loop needs room for its parameters and its own values, beside those from outside that it keeps.
        let (peak, at_start) =
            (self.demand.loop_peaks[header as usize], self.demand.at_start[header as usize]);
        let own = params + (peak[bank as usize] - at_start[bank as usize]);
        let room = self.registers.file(bank).allowed.len().saturating_sub(own) as usize;
        let mut candidates = std::mem::take(&mut self.entries.by_next_use);
        candidates.clear();
        for value in self.entries.live.iter().filter(|&value| self.function.owner(value).bank() == bank) {
            let next_use = self.next_uses.first_from(value, span.start);
            let is_wanted = next_use < span.end && self.registers.location(value) != Location::Nowhere;
            if is_wanted || self.registers.place(value).is_some() {
                // Of those that the loop uses, a constant is the cheapest to do without.
                let rank =
                    if is_wanted && self.registers.is_constant(value) { span.end - 1 } else { next_use };
                candidates.push((rank, value));
            }
        }
        candidates.sort_unstable();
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
        let Some(index) = self.pick_in_row(value, self.registers.file(bank).free()) else { return };
        let place = Place::new(bank, index);
        self.shuffle.add(Location::Register(place), self.registers.location(value));
        self.registers.occupy(place, value, true);
        self.registers.touch(place);
    }
}
