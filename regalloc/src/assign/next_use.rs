//! How soon each value is needed again. Only a kernel that spills pays for the tables.

use rgcn_isa::mir::Span;
use rgcn_isa::refill;

use super::Walk;
use crate::cfg::{Graph, NO_BLOCK};
use crate::location::PhysReg;
use crate::uses::Uses;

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
    uses: Uses,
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
        let next = self.uses.from(value, position).first();
        next.copied().unwrap_or(AFTER_LOOP)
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
        let code = self.code();
        self.next_uses.uses.compute(code);
        self.next_uses.is_built = true;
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
}
