//! Chooses, ahead of a loop, which of the values from outside it stay in registers.
//!
//! One that the loop does not read costs nothing there, and one that it reads costs a reload on each
//! trip. A parameter can *circle in memory*: the value for the next trip is stored in its slot.

use rgcn_isa::mir::{Bank, Binding, LaneExit, Operand, Span, VReg};

use super::homes::Home;
use super::{Spiller, VGPR};
use crate::cfg::{Edge, Graph, TRIPS};
use crate::edits::Point;
use crate::uses::Use;

/// Reads that are this many steps apart are unlikely to share a reload.
const STEPS_PER_RELOAD: u32 = 256;

struct Candidate {
    cost: u32,
    uses_scratch: bool,
    owner: VReg,
    /// For a parameter, its binding on the way in and its argument on the way round.
    circle: Option<(u32, VReg)>,
}

impl Spiller<'_> {
    /// `previous` is the last block before the header that has lanes.
    pub(super) fn enter_loop(&mut self, previous: u32) {
        let span = self.liveness.loop_span(self.cfg, Graph::Lane, self.block);
        let mut excess = self.excess(self.demand.loop_peaks[self.block as usize][VGPR]);
        if excess <= 0 && self.relief <= 0 {
            return;
        }
        let entry = self.only_entry(previous);
        let mut candidates = self.candidates(span, entry);
        // Suppose that all which it reads were back.
        for candidate in &candidates {
            let value = self.values[candidate.owner.first() as usize];
            excess += if value.name.is_none() {
                value.freed.into()
            } else {
                0
            };
        }
        let cheap = candidates.iter().filter(|it| !it.uses_scratch);
        let cheap: u32 = cheap
            .map(|it| self.live_dwords(it.owner).count_ones())
            .sum();
        let may_use_scratch = self.needs_scratch(excess - cheap as i32);
        candidates.sort_by_key(|candidate| candidate.cost);

        let at = Point::before(self.lane_exit_of(previous));
        let mut wanted = Vec::new();
        for Candidate { owner, circle, .. } in candidates {
            let (value, before) = (*self.value(owner), self.excess(0));
            match circle {
                _ if value.name.is_none() && excess <= 0 => wanted.push(owner),
                _ if value.name.is_none() => excess -= i32::from(value.freed),
                _ if excess <= 0 => {}
                Some(circle) if may_use_scratch => self.circle(owner, circle, span, previous),
                // Making another value again may have made this one an anchor.
                None if self
                    .cost(owner)
                    .is_some_and(|it| may_use_scratch || !it.uses_scratch) =>
                {
                    self.evict(owner);
                }
                _ => {}
            }
            excess += self.excess(0) - before;
        }
        for owner in wanted.into_iter().filter(|_| entry.is_some()) {
            self.name_of(owner, at, previous);
        }
    }

    fn lane_exit_of(&self, block: u32) -> u32 {
        let span = self.liveness.blocks[block as usize];
        let is_exit = |&position: &u32| {
            self.liveness.steps[position as usize].inst == crate::steps::LANE_EXIT
        };
        (span.start..span.end).rfind(is_exit).unwrap_or(span.start)
    }

    /// The edge from that block, if all its lanes take it and no others enter the loop.
    fn only_entry(&self, previous: u32) -> Option<Edge> {
        let exit = self
            .function
            .block(self.function.layout[previous as usize])
            .lane_exit;
        let edge = *self.cfg.edges(Graph::Lane, previous).first()?;
        let is_alone = self.dominators[self.block as usize] == previous;
        (is_alone && edge.to == self.block && matches!(exit, LaneExit::Leave(_))).then_some(edge)
    }

    fn candidates(&mut self, span: Span, entry: Option<Edge>) -> Vec<Candidate> {
        self.forget_dead_values();
        let mut candidates = Vec::new();
        for &owner in &self.live {
            let value = self.values[owner.first() as usize];
            let reloads = self.reloads(owner, span);
            if value.name_block == self.block || value.name.is_none() && reloads == 0 {
                continue;
            }
            candidates.extend(self.cost(owner).map(|cost| Candidate {
                cost: cost.storing + cost.reloading * (1 + reloads),
                uses_scratch: cost.uses_scratch,
                owner,
                circle: None,
            }));
        }
        let node = self.cfg.node(Graph::Lane, self.block);
        let Some(entry) = entry.filter(|_| node.predecessors == 2) else {
            return candidates;
        };
        for &Binding { param, arg } in self.function.bindings(node.params) {
            let mut bindings = (entry.bindings.start..).zip(self.function.bindings(entry.bindings));
            if let Some(next) = arg.vreg().filter(|&next| self.can_circle(param, next))
                && let Some((index, _)) = bindings.find(|(_, binding)| binding.param == param)
            {
                let access = if param.dwords() >= 4 { 4 } else { 8 };
                candidates.push(Candidate {
                    cost: access * (TRIPS + self.reloads(param, span)),
                    uses_scratch: true,
                    owner: param,
                    circle: Some((index, next)),
                });
            }
        }
        candidates
    }

    /// How often a loop would reload a value.
    fn reloads(&self, owner: VReg, span: Span) -> u32 {
        let (mut reloads, mut next) = (0, span.start);
        let first_from = |position| {
            let firsts = owner
                .ids()
                .filter_map(|dword| self.uses.from(dword, position).first());
            firsts.copied().min().filter(|&first| first < span.end)
        };
        while let Some(position) = first_from(next).filter(|_| reloads < TRIPS * TRIPS) {
            let header = self
                .cfg
                .node(Graph::Lane, self.liveness.block_at(position))
                .header;
            reloads += if header == self.block {
                TRIPS
            } else {
                TRIPS * TRIPS
            };
            next = position + STEPS_PER_RELOAD;
        }
        reloads
    }

    /// Whether the value for the next trip is made only once that of this trip is done with.
    fn can_circle(&self, param: VReg, next: VReg) -> bool {
        let is_whole =
            |vreg: VReg| vreg.bank() == Bank::Vgpr && self.function.owner(vreg.first()) == vreg;
        let def = self.liveness.lives[next.first() as usize].def;
        let value = self.values[param.first() as usize];
        let header = self
            .cfg
            .node(Graph::Lane, self.liveness.defining_block(def))
            .header;
        is_whole(param)
            && is_whole(next)
            && param.dwords() == next.dwords()
            && value.is_listed
            && self.live_dwords(param) != 0
            && !value.circles_in_memory
            && next
                .ids()
                .all(|dword| self.liveness.lives[dword as usize].def == def)
            && def >= value.end.max(self.position)
            && header == self.block
    }

    fn circle(&mut self, param: VReg, (binding, next): (u32, VReg), span: Span, previous: u32) {
        if self.value(next).home.is_some() || self.value(param).is_anchor {
            return;
        }
        let (entry, def) = (
            self.lane_exit_of(previous),
            self.liveness.lives[next.first() as usize].def,
        );
        let ends = next.ids().filter_map(|dword| self.end_of(dword));
        let end = ends.fold(span.end, u32::max);
        let slot = self.homes.take_slot(param.dwords(), entry, end);
        let (at, first) = (Point::before(entry), self.function.binding(binding).arg);
        if first != Operand::Undef {
            // As the edge read it: an eviction since then has stored only what lives on.
            let source = self
                .arguments
                .get(&binding)
                .map_or(first, |&name| name.into());
            let data = self.function.vreg(Bank::Vgpr, param.dwords());
            self.edits.copy(self.function, at, data, source);
            self.store(slot, data, self.live_dwords(param), at);
        }
        self.edits.replace(Use::Argument(binding), Operand::Undef);
        self.store(slot, next, self.live_dwords(next), Point::after(def));
        for owner in [param, next] {
            let value = self.value(owner);
            (value.home, value.circles_in_memory) = (Some(Home::Scratch(slot)), true);
        }
        self.value(param).takes_no_argument = true;
        self.drop_name(param);
    }
}
