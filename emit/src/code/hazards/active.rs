//! Finds the rules that an instruction may begin or end without trying each.

use super::recent::{Recent, RuleSet, UNKNOWN_STEP};
use super::rules::{Cure, Rule};
use crate::code::traits::Traits;

/// The rules of the target whose two kinds of instruction both occur in the kernel, indexed by
/// trait.
pub(super) struct ActiveRules {
    pub rules: Vec<&'static Rule>,
    pub firsts: Traits,
    seconds: Traits,
    /// For each bit of [`Traits`], the rules whose first has it and their longest reach, and those
    /// whose second has it.
    by_first: [(RuleSet, u8); 64],
    by_second: [RuleSet; 64],
    pub cured_by_vector_results: RuleSet,
}

impl ActiveRules {
    pub fn new(rules: Vec<&'static Rule>) -> Self {
        let mut this = Self {
            rules: Vec::new(),
            firsts: Traits::empty(),
            seconds: Traits::empty(),
            by_first: [(0, 0); 64],
            by_second: [0; 64],
            cured_by_vector_results: 0,
        };
        for (position, rule) in rules.iter().enumerate() {
            this.firsts |= rule.first;
            this.seconds |= rule.second;
            for bit in ones(rule.first.bits()) {
                let (set, reach) = &mut this.by_first[bit];
                *set |= 1 << position;
                *reach = rule.reach.max(*reach);
            }
            ones(rule.second.bits()).for_each(|bit| this.by_second[bit] |= 1 << position);
            this.cured_by_vector_results |=
                RuleSet::from(rule.cure == Cure::VectorResults) << position;
        }
        Self { rules, ..this }
    }

    /// The record of a step that has just run.
    pub fn started(&self, step: u32, traits: Traits) -> Recent {
        let indexed = ones((traits & self.firsts).bits()).map(|bit| self.by_first[bit]);
        let (rules, reach) = indexed.fold((0, 0), |all, one| (all.0 | one.0, one.1.max(all.1)));
        Recent {
            step,
            rules,
            distance: 0,
            transcendentals: 0,
            exec_writes: 0,
            reach,
        }
    }

    pub fn unknown(&self, distance: u8) -> Recent {
        Recent {
            distance,
            ..self.started(UNKNOWN_STEP, Traits::all())
        }
    }

    pub fn ended_by(&self, traits: Traits) -> RuleSet {
        ones((traits & self.seconds).bits()).fold(0, |all, bit| all | self.by_second[bit])
    }
}

/// The positions of the bits that are set.
pub(super) fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = std::num::NonZero::new(bits)?.trailing_zeros();
        bits &= bits - 1;
        Some(lowest as usize)
    })
}
