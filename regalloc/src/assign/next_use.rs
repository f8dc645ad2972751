//! How soon each value is needed again. Only a kernel that spills pays for the tables.

use rgcn_isa::mir::{Operand, Span};
use rgcn_isa::refill;

use super::Walk;
use crate::cfg::{Graph, NO_BLOCK};
use crate::location::PhysReg;
use crate::steps::{LANE_EXIT, WAVE_EXIT};

/// Added to the position of a use that comes only after the present loop has finished.
const AFTER_LOOP: u32 = 1 << 28;

#[derive(Clone, Copy)]
struct Cached {
    value: u32,
    /// The last position at which `next_use` holds.
    valid_until: u32,
    next_use: u32,
}

#[derive(Default)]
pub(super) struct NextUses {
    is_built: bool,
    /// The uses of value `v` are `positions[starts[v]..starts[v + 1]]`, in order.
    starts: Vec<u32>,
    positions: Vec<u32>,
    /// For each register, the answer for its last occupant.
    cache: Vec<Cached>,
}

impl NextUses {
    pub fn reset(&mut self) {
        self.is_built = false;
    }

    pub fn is_built(&self) -> bool {
        self.is_built
    }

    /// With no use from there on, only an outer loop needs the value, which counts as further than
    /// any use.
    pub fn first_from(&self, value: u32, position: u32) -> u32 {
        let uses = &self.positions
            [self.starts[value as usize] as usize..self.starts[value as usize + 1] as usize];
        uses.get(uses.partition_point(|&used| used < position))
            .copied()
            .unwrap_or(AFTER_LOOP)
    }
}

impl Walk<'_> {
    /// The position of the next use of a register's occupant, as if the present loop were laid out
    /// twice. Needs [`Self::build_next_uses`].
    #[inline]
    pub(super) fn next_use_at(&mut self, place: PhysReg) -> u32 {
        let (value, cached) = (
            self.registers.occupant(place),
            self.next_uses.cache[place.number()],
        );
        if cached.value == value && self.position <= cached.valid_until {
            return cached.next_use;
        }
        let graph = Graph::of(place.bank);
        let header = self.cfg.node(graph, self.block).header;
        let within = (header != NO_BLOCK).then(|| self.liveness.loop_span(self.cfg, graph, header));
        let next_use = self.next_use(value, within);
        let valid_until = next_use.min(self.liveness.blocks[self.block as usize].end - 1);
        self.next_uses.cache[place.number()] = Cached {
            value,
            valid_until,
            next_use,
        };
        next_use
    }

    fn next_use(&self, value: u32, within: Option<Span>) -> u32 {
        let next = self.next_uses.first_from(value, self.position);
        let Some(span) = within.filter(|span| next >= span.end) else {
            return next;
        };
        let first = self.next_uses.first_from(value, span.start);
        if first < self.position && self.liveness.lives[value as usize].def < span.start {
            span.end + (first - span.start)
        } else {
            next + AFTER_LOOP
        }
    }

    pub(super) fn build_next_uses(&mut self) {
        if self.next_uses.is_built {
            return;
        }
        let (mut starts, mut positions) = (
            std::mem::take(&mut self.next_uses.starts),
            std::mem::take(&mut self.next_uses.positions),
        );
        refill(&mut starts, self.function.dword_count() + 2, 0);
        self.for_each_use(|value, _| starts[value as usize + 2] += 1);
        (2..starts.len()).for_each(|value| starts[value] += starts[value - 1]);
        refill(&mut positions, starts[starts.len() - 1] as usize, 0);
        self.for_each_use(|value, position| {
            let next = &mut starts[value as usize + 1];
            positions[*next as usize] = position;
            *next += 1;
        });
        (
            self.next_uses.starts,
            self.next_uses.positions,
            self.next_uses.is_built,
        ) = (starts, positions, true);
        refill(
            &mut self.next_uses.cache,
            PhysReg::COUNT,
            Cached {
                value: u32::MAX,
                valid_until: 0,
                next_use: 0,
            },
        );
    }

    fn for_each_use(&self, mut visit: impl FnMut(u32, u32)) {
        for (block, span) in (0..).zip(&self.liveness.blocks) {
            for position in span.start..span.end {
                self.for_each_use_at(block, position, |value| visit(value, position));
            }
        }
    }

    pub(super) fn for_each_use_at(&self, block: u32, position: u32, mut visit: impl FnMut(u32)) {
        let mut read = |operand: Operand| {
            operand
                .vreg()
                .into_iter()
                .flat_map(|vreg| vreg.ids())
                .for_each(&mut visit)
        };
        let graph = match self.liveness.steps[position as usize].inst {
            LANE_EXIT => Graph::Lane,
            WAVE_EXIT => Graph::Wave,
            index => {
                return self
                    .function
                    .srcs(&self.function.insts()[index as usize])
                    .iter()
                    .copied()
                    .for_each(read);
            }
        };
        for edge in self.cfg.edges(graph, block) {
            self.function
                .bindings(edge.bindings)
                .iter()
                .for_each(|binding| read(binding.arg));
        }
    }
}
