//! Reorders nearby instructions so that few wait for the one before, and issues them in pairs where
//! it can.
//!
//! Requires shrunk steps with no padding yet. Guarantees the same values in every register, memory
//! instructions in their old order, and nothing moved across a step that has effects beyond its
//! operands.
//!
//! The oldest step goes next if its sources are ready. Only if they are not are the following steps
//! searched for one that is ready and independent of those that it would pass, so no graph of
//! dependences is built. This mends short stalls alone. Loads were placed before registers were
//! assigned, and their latency here keeps their users back.

use super::footprint::{Footprint, SLOTS, slots};
use super::pairs;
use super::step::{Code, Step};
use super::traits::Traits;
use rgcn_gpus::{Feature, Generation, Target};
use rgcn_isa::program::Item;
use rgcn_isa::{Opcode, Timing, Unit};

/// How many steps are searched for one that is ready, and for the second half of a pair.
const WINDOW: usize = 24;
const PARTNER_WINDOW: usize = 16;
/// A pair may wait this many cycles for its second half.
const MAX_PARTNER_STALL: u32 = 2;
/// A result that takes longer than this comes from memory, and overwriting it takes a wait too.
const LONGEST_ARITHMETIC: u32 = 20;

/// Turns of the wave from one issue to the next, and until a result is ready. Up to gfx9 a turn is a
/// wait state, and on RDNA a cycle.
#[derive(Clone, Copy, Default)]
pub(super) struct Turns {
    busy: u8,
    latency: u8,
}

impl Turns {
    pub fn of(opcode: Opcode, traits: Traits, target: Target) -> Turns {
        let timing = Timing::of(opcode, target);
        let (busy, latency) = if target.generation() >= Generation::Gfx10 {
            let holds_valu = timing.unit == Unit::Vector;
            (if holds_valu { timing.busy } else { 1 }, timing.latency)
        } else if timing.unit == Unit::Vector && timing.latency == timing.busy {
            // No other vector instruction can start meanwhile, but a reader needs one in between.
            (1, 1 + u16::from(traits.contains(Traits::TRANS)))
        } else {
            (1, timing.latency.div_ceil(timing.issue.into()))
        };
        let narrow = |turns: u16| turns.min(u8::MAX.into()) as u8;
        Turns {
            busy: narrow(busy),
            latency: narrow(latency),
        }
    }
}

pub(super) fn run(code: &mut Code, items: &mut [Item], target: Target) {
    let has_stalls = target.generation() >= Generation::Gfx10
        || target.has(Feature::ForwardingHazards)
        || code.traits.contains(Traits::MFMA);
    if !has_stalls {
        return;
    }
    let mut clock = Clock {
        ready: [0; SLOTS.next_power_of_two()],
        now: 0,
        window: if code.keeps_order { 1 } else { WINDOW },
        items,
        target,
    };
    // Each pair frees a place, and the later steps move up.
    let mut kept = 0;
    for node in &mut code.nodes {
        let (start, mut next) = (kept, node.steps.start);
        let steps = &mut code.steps[..node.steps.end];
        while next < steps.len() {
            let taken = clock.issue(&mut steps[next..]);
            if kept != next {
                steps[kept] = steps[next];
            }
            (kept, next) = (kept + 1, next + taken);
        }
        node.steps = start..kept;
    }
    code.steps.truncate(kept);
}

struct Clock<'a> {
    /// For each slot, when its last result can be read.
    ready: [u32; SLOTS.next_power_of_two()],
    now: u32,
    window: usize,
    items: &'a mut [Item],
    target: Target,
}

/// Visits the wanted steps within `window` that could go ahead of all before them, with their
/// places.
#[inline(always)]
fn find_free<T>(
    steps: &[Step],
    window: usize,
    is_wanted: impl Fn(usize, &Step) -> bool,
    mut visit: impl FnMut(usize, &Step) -> Option<T>,
) -> Option<T> {
    let (mut read, mut written) = (Footprint::NONE, Footprint::NONE);
    for (place, step) in steps[..window.min(steps.len())].iter().enumerate() {
        if step.traits.contains(Traits::PINNED) {
            break;
        }
        if is_wanted(place, step)
            && !step.reads.intersects(written)
            && !step.writes.intersects(read | written)
            && let Some(found) = visit(place, step)
        {
            return Some(found);
        }
        read |= step.reads;
        written |= step.writes;
    }
    None
}

#[inline]
fn bring_to_front(steps: &mut [Step], place: usize) {
    if place > 0 {
        let step = steps[place];
        steps.copy_within(..place, 1);
        steps[0] = step;
    }
}

impl Clock<'_> {
    /// When the step could start. Only the first register of each operand is asked.
    #[inline(always)]
    fn start_of(&self, step: &Step) -> u32 {
        let [result, a, b, c] = step
            .first_slots
            .map(|slot| self.ready[usize::from(slot) % self.ready.len()]);
        a.max(b)
            .max(c)
            .max(result.saturating_sub(LONGEST_ARITHMETIC))
    }

    /// Puts the next instruction first, and says how many of the steps it stands for.
    #[inline]
    fn issue(&mut self, steps: &mut [Step]) -> usize {
        let mut earliest = (self.start_of(&steps[0]), 0);
        if earliest.0 > self.now {
            find_free(
                steps,
                self.window,
                |place, _| place > 0,
                |place, step| {
                    let start = self.start_of(step);
                    if start < earliest.0 {
                        earliest = (start, place);
                    }
                    (earliest.0 <= self.now).then_some(())
                },
            );
            bring_to_front(steps, earliest.1);
            self.now = self.now.max(earliest.0);
        }
        let busy = self.note_results(&steps[0]);
        let is_paired = steps[0].traits.contains(Traits::PAIRS) && self.add_partner(steps);
        self.now += busy;
        1 + usize::from(is_paired)
    }

    /// Joins the first step with the oldest free one that suits it, and leaves that second.
    fn add_partner(&mut self, steps: &mut [Step]) -> bool {
        let [first, rest @ ..] = steps else {
            return false;
        };
        let pairs = |_, step: &Step| step.traits.contains(Traits::PAIRS);
        let found = find_free(rest, PARTNER_WINDOW, pairs, |place, step| {
            let exchanges = first.half.fit(step.half)?;
            (self.start_of(step) <= self.now + MAX_PARTNER_STALL).then_some(())?;
            Some((
                place,
                pairs::join(
                    [first.inst(self.items), step.inst(self.items)],
                    exchanges,
                    self.target,
                )?,
            ))
        });
        let Some((place, pair)) = found else {
            return false;
        };
        let second = &rest[place];
        self.now = self.now.max(self.start_of(second));
        self.note_results(second);
        self.items[first.item as usize] = Item::Inst(pair);
        first.traits |= second.traits;
        (first.reads, first.writes) = (first.reads | second.reads, first.writes | second.writes);
        rest.copy_within(..place, 1);
        true
    }

    /// Returns the cycles that issuing the step takes.
    #[inline(always)]
    fn note_results(&mut self, step: &Step) -> u32 {
        let mut latency = u32::from(step.turns.latency);
        // These depend on the operands.
        if step
            .traits
            .intersects(Traits::VALU_WRITES_SCALAR | Traits::PARTIAL_WRITE)
        {
            latency = latency.max(2 + u32::from(step.traits.contains(Traits::VALU_WRITES_SCALAR)));
        }
        let ready = self.now + latency;
        if step.traits.contains(Traits::ONE_RESULT) {
            self.ready[usize::from(step.first_slots[0]) % self.ready.len()] = ready;
        } else {
            for reg in step.inst(self.items).def_regs() {
                self.ready[slots(reg)].fill(ready);
            }
        }
        step.turns.busy.into()
    }
}
