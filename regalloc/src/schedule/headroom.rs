//! Says whether a step may go early without the registers running out, then or later.
//!
//! The old order of a region is known to fit, and the scheduler can always fall back to it. A step
//! that goes early holds its results from now until its old turn, so it may if every step up to
//! there has that many registers to spare. This is the banker's algorithm.

use rgcn_isa::mir::{Bank, Span};
use rgcn_isa::refill;

use super::{inst_at, traits_at};
use crate::Code;
use crate::demand::Demand;
use crate::steps::Traits;

const VGPR: usize = Bank::Vgpr as usize;
const MOST_FOR_FILLING: Growth = [16, 28, 0];

pub(super) type Growth = [i32; 3];

/// Positions are counted from the start of the region.
#[derive(Default)]
pub(super) struct Headroom {
    start: usize,
    /// The most registers that the old order needs in the region.
    old_peak: Growth,
    /// How many more are in use now than in the old order, and the same without those freed early.
    extra: Growth,
    borrowed: Growth,
    /// The part of those two that ends at each position. The first is by bank, since it is searched.
    ends: [Vec<i32>; 3],
    loans: Vec<Growth>,
    pub peak: Growth,
    /// For each step of a block, by how many registers the gaps grow there.
    gaps: Vec<i32>,
}

impl Headroom {
    pub fn start(&mut self, demand: &Demand, region: Span) {
        let most = |pressure: &Vec<u32>| {
            let counts = pressure[region.range()].iter();
            counts.fold(0, |most, &count| most.max(count as i32))
        };
        (self.start, self.old_peak) = (region.start as usize, demand.pressure.each_ref().map(most));
        (self.extra, self.borrowed) = ([0; 3], [0; 3]);
        (self.ends.iter_mut()).for_each(|ends| refill(ends, region.range().len(), 0));
        refill(&mut self.loans, region.range().len(), [0; 3]);
    }

    /// Whether so many more registers fit wherever in the region they are wanted.
    #[inline]
    pub fn surely_fits(&self, growth: Growth, limits: Growth) -> bool {
        (0..3).all(|bank| {
            growth[bank] == 0
                || self.old_peak[bank] + self.borrowed[bank] + growth[bank] <= limits[bank]
        })
    }

    /// Lower limits for steps that only fill a stall, which leave most of the room to loads.
    #[inline]
    pub fn limits_for_filling(&self, limits: Growth) -> Growth {
        std::array::from_fn(|bank| {
            let spare = limits[bank] - self.old_peak[bank];
            limits[bank].min(self.old_peak[bank] + (spare / 2).min(MOST_FOR_FILLING[bank]))
        })
    }

    /// The last of the positions from the oldest on at which they would not fit.
    pub fn obstacle(
        &self,
        demand: &Demand,
        passed: Span,
        growth: Growth,
        limits: Growth,
    ) -> Option<u32> {
        let mut found = None;
        for bank in (0..3).filter(|&bank| growth[bank] > 0) {
            let old = &demand.pressure[bank][self.start..][passed.range()];
            let ends = &self.ends[bank][passed.range()];
            let mut room =
                limits[bank] - growth[bank] - self.extra[bank] + ends.iter().sum::<i32>();
            let last = old.iter().zip(ends).rposition(|(&old, end)| {
                room -= end;
                old as i32 > room
            });
            found = found.max(last.map(|last| passed.start + last as u32));
        }
        found
    }

    /// Notes the results of the step that was at this position.
    #[inline]
    pub fn take(&mut self, position: u32, born: Growth) {
        self.loans[position as usize] = born;
        for (bank, born) in born.into_iter().enumerate() {
            self.extra[bank] += born;
            self.borrowed[bank] += born;
            self.ends[bank][position as usize] += born;
        }
    }

    /// Notes the death of a dword that used to live until this position.
    #[inline]
    pub fn free(&mut self, position: u32, bank: Bank) {
        self.extra[bank as usize] -= 1;
        self.ends[bank as usize][position as usize] -= 1;
    }

    /// Every step up to and including this one has been issued.
    #[inline]
    pub fn pass(&mut self, demand: &Demand, position: u32) {
        for (bank, loan) in self.loans[position as usize].into_iter().enumerate() {
            self.extra[bank] -= self.ends[bank][position as usize];
            self.borrowed[bank] -= loan;
            let old = demand.pressure[bank][self.start + position as usize] as i32;
            self.peak[bank] = self.peak[bank].max(old + self.extra[bank]);
        }
    }

    /// Adds to the pressure the registers that are free but of no use to another tuple: the
    /// elements of one that have died ahead of the rest, and those that are still to be computed.
    pub fn count_gaps(&mut self, code: Code, demand: &mut Demand, span: Span) {
        refill(&mut self.gaps, span.range().len() + 1, 0);
        let mut add_gap = |after: u32, until: u32, dwords: u8| {
            if span.start <= after && after < until && until < span.end {
                self.gaps[(after + 1 - span.start) as usize] += i32::from(dwords);
                self.gaps[(until + 1 - span.start) as usize] -= i32::from(dwords);
            }
        };
        let life = |value: u32| code.liveness.lives[value as usize];
        for position in (span.start..span.end)
            .filter(|&position| traits_at(code, position).contains(Traits::WIDE))
        {
            let (inst, traits) = (inst_at(code, position), traits_at(code, position));
            let Some(def) = code.function.defs(inst)[0]
                .vreg()
                .filter(|def| def.bank() == Bank::Vgpr)
            else {
                continue;
            };
            if traits.contains(Traits::COPY) {
                let parts = code
                    .function
                    .srcs(inst)
                    .iter()
                    .filter_map(|src| Some((life(src.vreg()?.first()), src.dwords())));
                let parts =
                    parts.filter(|(life, _)| life.last_use == position && life.def >= span.start);
                let first = parts
                    .clone()
                    .map(|(life, _)| life.def)
                    .min()
                    .unwrap_or(position);
                parts.for_each(|(life, dwords)| add_gap(first, life.def, dwords));
            } else if traits.intersects(Traits::MEMORY_UNIT) {
                let last = def
                    .ids()
                    .map(|value| life(value).last_use)
                    .max()
                    .unwrap_or(position);
                def.ids()
                    .for_each(|value| add_gap(life(value).last_use.max(position), last, 1));
            }
        }
        let mut gaps = 0;
        for (live, change) in demand.pressure[VGPR][span.range()]
            .iter_mut()
            .zip(&self.gaps)
        {
            gaps += change;
            *live = live.wrapping_add_signed(gaps);
        }
    }
}
