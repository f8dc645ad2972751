//! Pads the code where the hardware does not interlock.
//!
//! Requires the final order of the code, with its waits. Guarantees that on every path of the wave
//! no rule of `rules` or `sgprs` is broken.
//!
//! Most hazards are a pair of instructions too close together. The state is the short list of
//! recent steps that could be the first of a pair; where paths join, the nearest occurrence holds.
//! Distance is counted in wait states up to gfx9 and in VALU instructions after that.
//!
//! Every hazard is cured ahead of a call or a return. Where foreign code may have run, any may be
//! open.

mod active;
mod recent;
mod rules;
mod sgprs;

use super::counts::Counts;
use super::dataflow::{Analysis, Solver};
use super::padding::{AluWait, Filler, Padding};
use super::step::{Code, Node, Step};
use super::traits::Traits;
use active::{ActiveRules, ones};
use recent::{MAX_EXEC_WRITES, Recent, RuleSet, TRANS_DEPTH, UNKNOWN_STEP};
use rgcn_gpus::{Feature, Target};
use rgcn_isa::program::Item;
pub(super) use rules::RULES;
use rules::{Cure, Pair};
use sgprs::SgprState;
use std::ops::Range;

/// More recent steps than this at a join are replaced by one unknown step, which is assumed to
/// conflict.
const MAX_RECENT: usize = 64;

#[derive(Clone, Default)]
struct Entry {
    /// A part of [`Hazards::pool`].
    recent: Range<usize>,
    sgprs: SgprState,
}

#[derive(Default)]
pub(super) struct Hazards {
    entries: Vec<Entry>,
    pool: Vec<Recent>,
    recent: Vec<Recent>,
}

impl Hazards {
    pub fn cure(&mut self, code: &mut Code, items: &[Item], target: Target, solver: &mut Solver) {
        let (frame, has_transfers) = (code.frame, code.traits.contains(Traits::TRANSFER));
        let mut firsts = code.traits;
        if frame.has_foreign_callers || frame.has_foreign_callees {
            firsts = if target.has(Feature::Mfma) {
                Traits::all()
            } else {
                Traits::all() - Traits::MFMA
            };
        }
        let active = Vec::from_iter(RULES.iter().filter(|rule| {
            firsts.intersects(rule.first)
                && (code.traits.intersects(rule.second)
                    || has_transfers && code.traits.intersects(rule.first))
                && (rule.applies)(target)
        }));
        let sgpr_rule = sgprs::rule_for(target);
        if active.is_empty() && sgpr_rule.is_none() {
            return;
        }
        let active = &ActiveRules::new(active);
        self.entries.clear();
        self.entries.resize(code.nodes.len(), Entry::default());
        self.pool.clear();
        if frame.is_function {
            self.pool
                .extend(frame.has_foreign_callers.then(|| active.unknown(1)));
            self.entries[0] = Entry {
                recent: 0..self.pool.len(),
                sgprs: SgprState::at_entry(target),
            };
        }
        let mut tracker = Tracker {
            active,
            items,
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
}

struct Tracker<'a> {
    buffers: &'a mut Hazards,
    nodes: &'a [Node],
    steps: &'a mut [Step],
    target: Target,
    counts_wait_states: bool,
    has_foreign_callees: bool,
    active: &'a ActiveRules,
    items: &'a [Item],
    sgpr_rule: Option<sgprs::Rule>,
    sgprs: SgprState,
}

impl Analysis for Tracker<'_> {
    fn visit(&mut self, node: usize) {
        let Hazards {
            entries,
            pool,
            recent,
        } = &mut *self.buffers;
        recent.clear();
        recent.extend_from_slice(&pool[entries[node].recent.clone()]);
        self.sgprs = entries[node].sgprs;
        let openers = self.active.firsts | Traits::TRANSFER;
        for index in self.nodes[node].steps.clone() {
            let step = &mut self.steps[index];
            let Padding {
                counts,
                refreshes_vccz,
                ..
            } = step.before;
            step.before = Padding {
                counts,
                refreshes_vccz,
                ..Padding::NONE
            };
            if !self.buffers.recent.is_empty() {
                self.pad(index);
                self.age(index);
            } else if self.sgpr_rule.is_none() && !step.traits.intersects(openers) {
                continue;
            }
            let step = &mut self.steps[index];
            if step.traits.intersects(self.active.firsts) {
                self.buffers
                    .recent
                    .push(self.active.started(index as u32, step.traits));
            }
            if let Some(rule) = self.sgpr_rule {
                rule(&mut self.sgprs, step.view(self.items), step);
            }
            if step.traits.contains(Traits::TRANSFER) {
                self.sgprs.transfer(step.inst(self.items), &mut step.before);
                let unknown = self.has_foreign_callees.then(|| self.active.unknown(1));
                self.buffers.recent.clear();
                self.buffers.recent.extend(unknown);
            }
        }
    }

    fn flow_into(&mut self, node: usize, _widen: bool) -> bool {
        // Distances are short and sets small, so the states settle without widening.
        let Hazards {
            entries,
            pool,
            recent,
        } = &mut *self.buffers;
        let entry = &mut entries[node];
        let sgprs_grew = entry.sgprs.include(&self.sgprs);
        let is_saturated = |all: &[Recent]| {
            all.iter()
                .any(|it| it.step == UNKNOWN_STEP && it.distance == 0)
        };
        if recent.is_empty() || is_saturated(&pool[entry.recent.clone()]) {
            return sgprs_grew;
        }
        let start = pool.len();
        pool.extend_from_within(entry.recent.clone());
        for new in recent.iter() {
            let key = |it: &Recent| (it.step, it.transcendentals, it.exec_writes);
            match pool[start..].iter_mut().find(|old| key(old) == key(new)) {
                Some(old) => {
                    (old.rules, old.distance) =
                        (old.rules | new.rules, old.distance.min(new.distance))
                }
                None => pool.push(*new),
            }
        }
        if pool.len() - start > MAX_RECENT {
            pool.truncate(start);
            pool.push(self.active.unknown(0));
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
        let (hazards, steps, items) = (&*self.buffers, &*self.steps, self.items);
        let is_transfer = steps[index].traits.contains(Traits::TRANSFER);
        let as_second = self.active.ended_by(if is_transfer {
            Traits::all()
        } else {
            steps[index].traits
        });
        if as_second == 0 {
            return;
        }
        let second = steps[index].view(items);
        let mut padding = steps[index].before;
        let free = self.free_wait_states(&padding);
        for recent in &hazards.recent {
            for rule in ones(recent.rules & as_second).map(|position| self.active.rules[position]) {
                let distance =
                    recent.distance + free + u8::from(is_transfer && self.counts_wait_states);
                if distance >= rule.reach {
                    continue;
                }
                let first = steps.get(recent.step as usize).filter(|_| !is_transfer);
                let needed = first.map_or(rule.reach, |first| {
                    let (first, target, all) = (first.view(items), self.target, &hazards.recent);
                    (rule.distance)(&Pair {
                        first,
                        second,
                        target,
                        recent,
                        all,
                        steps,
                        items,
                    })
                });
                debug_assert!(
                    needed <= rule.reach,
                    "{} reaches further than it says",
                    rule.name
                );
                match rule.cure {
                    _ if distance >= needed => {}
                    Cure::WaitStates => {
                        padding.wait_states = padding.wait_states.max(needed - distance)
                    }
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
                let cured = self.active.cured_by_vector_results;
                self.buffers
                    .recent
                    .iter_mut()
                    .for_each(|recent| recent.rules &= !cured);
            }
        }
        let is_trans = !self.counts_wait_states && traits.contains(Traits::TRANS);
        let writes_exec =
            !self.counts_wait_states && traits.contains(Traits::SALU | Traits::WRITES_EXEC);
        self.buffers.recent.retain_mut(|recent| {
            recent.distance += distance;
            recent.transcendentals = (recent.transcendentals + u8::from(is_trans)).min(TRANS_DEPTH);
            recent.exec_writes = (recent.exec_writes + u8::from(writes_exec)).min(MAX_EXEC_WRITES);
            recent.distance < recent.reach && recent.rules != 0
        });
    }
}

const _: () = assert!(RULES.len() < RuleSet::BITS as usize);
