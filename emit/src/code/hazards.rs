//! Pads the code where the hardware does not interlock.
//!
//! Requires the final order of the code, with its waits. Guarantees that on every path of the wave no rule of
//! `rules` or `sgprs` is broken.
//!
//! Most hazards are a pair of instructions too close together. The state is the short list of recent steps that
//! could be the first of a pair; where paths join, the nearest occurrence holds. Distance is counted in wait states
//! up to gfx9 and in VALU instructions after that.
//!
//! Every hazard is cured ahead of a call or a return. Where foreign code may have run, any may be open.

mod rules;
mod sgprs;

use super::dataflow::{Analysis, Solver};
use super::step::{AluWait, Filler, Padding, Step, Traits};
use super::waits::Counts;
use super::{Code, Node};
use rgcn_gpus::{Feature, Target};
pub(super) use rules::RULES;
use rules::{Cure, Pair, Rule};
use sgprs::SgprState;
use std::ops::Range;

/// More recent steps than this at a join are replaced by one unknown step, which is assumed to conflict.
const MAX_RECENT: usize = 64;
const UNKNOWN_STEP: u32 = u32::MAX;
/// A transcendental result is safe to read once this many more have been started.
const TRANS_DEPTH: u8 = 2;
/// Further writes of EXEC are not counted.
const MAX_EXEC_WRITES: u8 = 3;

/// A set of positions in [`Hazards::active`].
type RuleSet = u64;

/// A step that may be the first of a pair.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Recent {
    step: u32,
    rules: RuleSet,
    /// What has run since.
    distance: u8,
    transcendentals: u8,
    exec_writes: u8,
    /// The distance at which none of `rules` matters.
    reach: u8,
}

impl Recent {
    /// A step that conflicts with all others.
    fn unknown(active: &[&Rule], distance: u8) -> Recent {
        let reach = active.iter().map(|rule| rule.reach).max().unwrap_or(0);
        let rules = (1 << active.len()) - 1;
        Recent { step: UNKNOWN_STEP, rules, distance, transcendentals: 0, exec_writes: 0, reach }
    }
}

#[derive(Clone, Default)]
struct Entry {
    /// A part of [`Hazards::pool`].
    recent: Range<usize>,
    sgprs: SgprState,
}

#[derive(Default)]
pub(super) struct Hazards {
    /// The target's rules whose two kinds of instruction both occur in the kernel.
    active: Vec<&'static Rule>,
    entries: Vec<Entry>,
    pool: Vec<Recent>,
    recent: Vec<Recent>,
}

impl Hazards {
    pub fn cure(&mut self, code: &mut Code, target: Target, solver: &mut Solver) {
        self.active.clear();
        let (frame, has_transfers) = (code.frame, code.traits.contains(Traits::TRANSFER));
        let mut firsts = code.traits;
        if frame.has_foreign_callers || frame.has_foreign_callees {
            firsts = if target.has(Feature::Mfma) { Traits::all() } else { Traits::all() - Traits::MFMA };
        }
        self.active.extend(RULES.iter().filter(|rule| {
            firsts.intersects(rule.first)
                && (code.traits.intersects(rule.second)
                    || has_transfers && code.traits.intersects(rule.first))
                && (rule.applies)(target)
        }));
        let sgpr_rule = sgprs::rule_for(target);
        if self.active.is_empty() && sgpr_rule.is_none() {
            return;
        }
        self.entries.clear();
        self.entries.resize(code.nodes.len(), Entry::default());
        self.pool.clear();
        if frame.is_function {
            self.pool.extend(frame.has_foreign_callers.then(|| Recent::unknown(&self.active, 1)));
            self.entries[0] = Entry { recent: 0..self.pool.len(), sgprs: SgprState::at_entry(target) };
        }
        let mut tracker = Tracker {
            firsts: self.active.iter().fold(Traits::empty(), |all, rule| all | rule.first),
            buffers: self,
            nodes: &code.nodes,
            steps: &mut code.steps,
            target,
            counts_wait_states: target.has(Feature::WaitStateHazards),
            has_foreign_callees: frame.has_foreign_callees,
            sgpr_rule,
            sgprs: SgprState::default(),
        };
        solver.solve(&code.nodes, &mut tracker);
    }

    fn select(&self, wanted: impl Fn(&Rule) -> bool) -> RuleSet {
        self.active.iter().rev().fold(0, |set, rule| set << 1 | RuleSet::from(wanted(rule)))
    }

    fn members(&self, mut set: RuleSet) -> impl Iterator<Item = &'static Rule> {
        std::iter::from_fn(move || {
            let rule = self.active.get(set.trailing_zeros() as usize)?;
            set &= set - 1;
            Some(*rule)
        })
    }

    /// Forgets the hazards that a cure has put an end to.
    fn forget(&mut self, cure: Cure) {
        let cured = self.select(|rule| rule.cure == cure);
        self.recent.iter_mut().for_each(|recent| recent.rules &= !cured);
    }
}

struct Tracker<'a> {
    buffers: &'a mut Hazards,
    nodes: &'a [Node],
    steps: &'a mut [Step],
    target: Target,
    counts_wait_states: bool,
    has_foreign_callees: bool,
    /// The traits that make a step the first of some active rule's pair.
    firsts: Traits,
    sgpr_rule: Option<sgprs::Rule>,
    sgprs: SgprState,
}

impl Analysis for Tracker<'_> {
    fn visit(&mut self, node: usize) {
        let Hazards { entries, pool, recent, .. } = &mut *self.buffers;
        recent.clear();
        recent.extend_from_slice(&pool[entries[node].recent.clone()]);
        self.sgprs = entries[node].sgprs;
        for index in self.nodes[node].steps.clone() {
            let step = &mut self.steps[index];
            let Padding { counts, refreshes_vccz, .. } = step.before;
            step.before = Padding { counts, refreshes_vccz, ..Padding::NONE };
            if !self.buffers.recent.is_empty() {
                self.pad(index);
                self.age(index);
            }
            if self.steps[index].traits.intersects(self.firsts) {
                self.remember(index);
            }
            if let Some(rule) = self.sgpr_rule {
                rule(&mut self.sgprs, &mut self.steps[index]);
            }
            if self.steps[index].traits.contains(Traits::TRANSFER) {
                self.sgprs.transfer(&mut self.steps[index]);
                let unknown = self.has_foreign_callees.then(|| Recent::unknown(&self.buffers.active, 1));
                self.buffers.recent.clear();
                self.buffers.recent.extend(unknown);
            }
        }
    }

    fn flow_into(&mut self, node: usize, _widen: bool) -> bool {
        // Distances are short and sets small, so the states settle without widening.
        let Hazards { entries, pool, recent, active } = &mut *self.buffers;
        let entry = &mut entries[node];
        let sgprs_grew = entry.sgprs.include(&self.sgprs);
        let is_saturated = |all: &[Recent]| all.iter().any(|it| it.step == UNKNOWN_STEP && it.distance == 0);
        if recent.is_empty() || is_saturated(&pool[entry.recent.clone()]) {
            return sgprs_grew;
        }
        let start = pool.len();
        pool.extend_from_within(entry.recent.clone());
        for new in recent.iter() {
            let key = |it: &Recent| (it.step, it.transcendentals, it.exec_writes);
            match pool[start..].iter_mut().find(|old| key(old) == key(new)) {
                Some(old) => {
                    (old.rules, old.distance) = (old.rules | new.rules, old.distance.min(new.distance))
                }
                None => pool.push(*new),
            }
        }
        if pool.len() - start > MAX_RECENT {
            pool.truncate(start);
            pool.push(Recent::unknown(active, 0));
        }
        if pool[start..] == pool[entry.recent.clone()] {
            pool.truncate(start);
            return sgprs_grew;
        }
        entry.recent = start..pool.len();
        true
    }
}

impl Tracker<'_> {
    /// The wait states that a step's waits for memory supply.
    fn free_wait_states(&self, padding: &Padding) -> u8 {
        let states = u8::from(padding.counts != Counts::NONE) + u8::from(padding.refreshes_vccz);
        if self.counts_wait_states { states } else { 0 }
    }

    fn pad(&mut self, index: usize) {
        let (hazards, steps) = (&*self.buffers, &*self.steps);
        let second = &steps[index];
        let is_transfer = second.traits.contains(Traits::TRANSFER);
        let as_second = hazards.select(|rule| is_transfer || second.traits.intersects(rule.second));
        let mut padding = second.before;
        let free = self.free_wait_states(&padding);
        for recent in &hazards.recent {
            for rule in hazards.members(recent.rules & as_second) {
                let distance = recent.distance + free + u8::from(is_transfer && self.counts_wait_states);
                if distance >= rule.reach {
                    continue;
                }
                let needed =
                    steps.get(recent.step as usize).filter(|_| !is_transfer).map_or(rule.reach, |first| {
                        (rule.distance)(&Pair {
                            first,
                            second,
                            target: self.target,
                            recent,
                            all: &hazards.recent,
                            steps,
                        })
                    });
                debug_assert!(needed <= rule.reach, "{} reaches further than it says", rule.name);
                match rule.cure {
                    _ if distance >= needed => {}
                    Cure::WaitStates => padding.wait_states = padding.wait_states.max(needed - distance),
                    Cure::VectorResults => padding.alu_wait |= AluWait::VECTOR_RESULTS,
                    Cure::AnyValu => padding.filler = padding.filler.max(Filler::Nop),
                    Cure::RealValu => {
                        // The move reads a register too, and no rule has been asked about that.
                        padding.alu_wait |= AluWait::VECTOR_RESULTS;
                        padding.filler = Filler::Move;
                    }
                }
            }
        }
        self.steps[index].before = padding;
    }

    /// Moves the recent steps back past a step and its padding.
    fn age(&mut self, index: usize) {
        let Step { traits, before, .. } = self.steps[index];
        let mut distance = self.free_wait_states(&before) + before.wait_states;
        if self.counts_wait_states {
            distance += u8::from(!traits.contains(Traits::MARKER));
        } else {
            distance += u8::from(traits.contains(Traits::VALU) && !traits.contains(Traits::NOP));
            let accesses_memory =
                traits.intersects(Traits::LANE_MEMORY) && !traits.contains(Traits::CACHE_CONTROL);
            if before.alu_wait.contains(AluWait::VECTOR_RESULTS) || accesses_memory {
                self.buffers.forget(Cure::VectorResults);
            }
        }
        let is_trans = !self.counts_wait_states && traits.contains(Traits::TRANS);
        let writes_exec = !self.counts_wait_states && traits.contains(Traits::SALU | Traits::WRITES_EXEC);
        self.buffers.recent.retain_mut(|recent| {
            recent.distance += distance;
            recent.transcendentals = (recent.transcendentals + u8::from(is_trans)).min(TRANS_DEPTH);
            recent.exec_writes = (recent.exec_writes + u8::from(writes_exec)).min(MAX_EXEC_WRITES);
            recent.distance < recent.reach && recent.rules != 0
        });
    }

    fn remember(&mut self, index: usize) {
        let traits = self.steps[index].traits;
        let hazards = &mut *self.buffers;
        let rules = hazards.select(|rule| traits.intersects(rule.first));
        let reach = hazards.members(rules).map(|rule| rule.reach).max().unwrap_or(0);
        hazards.recent.push(Recent {
            step: index as u32,
            rules,
            distance: 0,
            transcendentals: 0,
            exec_writes: 0,
            reach,
        });
    }
}

const _: () = assert!(RULES.len() < RuleSet::BITS as usize);
