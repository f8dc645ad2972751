//! Reorders the blocks whose demand for registers costs the kernel waves, or would make it spill.
//!
//! A step that frees as many registers as it takes goes as soon as it can. Any other waits until a
//! *goal* needs it. No one order of goals suits all code, so two are tried. Taking the results one
//! by one is best for independent trees, such as unrolled element-wise code. Advancing all chains
//! level by level is best where they share their inputs, as the sums of a matrix product do.
//!
//! Loads end up just ahead of their first use. [`super::list`] then moves them up as far as the
//! registers allow.

use hashbrown::HashMap;
use rgcn_isa::mir::{Span, VReg};
use rgcn_isa::{lengthen, refill};

use super::dag::{Dag, next_region};
use super::{each_read, groups, inst_at, traits_at};
use crate::Code;
use crate::budget::Budget;

use crate::demand::{Counts, Demand, max_counts};
use crate::sets::{all_dwords, count};
use crate::steps::Traits;

/// Shorter stretches cannot gain enough.
const MIN_REGION: u32 = 8;
/// What a register of each bank is worth. A lane mask of 64 bits weighs as much as a VGPR.
const WEIGHTS: [i32; 3] = [1, 2, 2];

#[derive(Clone, Copy)]
enum Goals {
    Results,
    Levels,
}

/// The reads of one virtual dword that have not been scheduled.
#[derive(Clone, Copy, Default)]
struct Readers {
    /// Counts one more if the dword outlives the region.
    count: u32,
    /// The exclusive or of their nodes, which names the last when only that is left.
    nodes: u32,
}

#[derive(Default)]
pub(super) struct Reducer {
    dag: Dag,
    /// The predecessors of node `n` are `preds[pred_starts[n]..pred_starts[n + 1]]`, with the
    /// deepest last.
    pred_starts: Vec<u32>,
    preds: Vec<u32>,
    /// The longest path to each node, and from it.
    depths: Vec<u32>,
    heights: Vec<u32>,
    region: Span,
    readers: Vec<Readers>,
    /// For each node, how many of its predecessors are still to come; `DONE` once it is scheduled.
    waiting: Vec<u32>,
    goals: Vec<u32>,
    /// Nodes that may have become free, and the path to the present goal with the predecessors left
    /// at each.
    candidates: Vec<u32>,
    path: Vec<(u32, u32)>,
    order: Vec<u32>,
    /// Relative to the start of the region.
    live: [i32; 3],
    peak: [i32; 3],
    blocks: Vec<u32>,
    /// Whether a step that takes no more registers goes before a goal needs it.
    is_eager: bool,
}

const DONE: u32 = u32::MAX;
/// Stands among the readers for all those after the region.
const LATER: u32 = 1 << 31;

impl Reducer {
    /// Writes the instruction of each position to `steps` if it gives more waves or fewer spills.
    pub fn run(
        &mut self,
        code: Code,
        demand: &Demand,
        budget: &Budget,
        steps: &mut Vec<u32>,
    ) -> bool {
        // No order changes what is live between blocks.
        let mut reached = demand
            .at_start
            .iter()
            .copied()
            .fold(code.liveness.floor, max_counts);
        let before = budget.cost(demand.peak);
        if budget.cost(reached) >= before {
            return false;
        }
        steps.clear();
        steps.extend(code.liveness.steps.iter().map(|step| step.inst));
        lengthen(&mut self.readers, code.function.dword_count());
        let mut blocks = std::mem::take(&mut self.blocks);
        blocks.clear();
        blocks.extend(0..demand.block_peaks.len() as u32);
        blocks.sort_by_key(|&block| {
            std::cmp::Reverse(demand.block_peaks[block as usize].iter().sum::<u32>())
        });
        for &block in &blocks {
            let peak = max_counts(reached, demand.block_peaks[block as usize]);
            if budget.cost(reached) >= before {
                break;
            }
            reached = match budget.cost(peak) > budget.cost(reached) {
                true => self.block(code, demand, budget, reached, block, steps),
                false => peak,
            };
        }
        self.blocks = blocks;
        budget.cost(reached) < before
    }

    /// Returns the peak of the block together with `reached`.
    fn block(
        &mut self,
        code: Code,
        demand: &Demand,
        budget: &Budget,
        mut reached: Counts,
        block: u32,
        steps: &mut [u32],
    ) -> Counts {
        let span = code.liveness.blocks[block as usize];
        let pressure =
            |position: u32| [0, 1, 2].map(|bank| demand.pressure[bank][position as usize]);
        let (mut rest, mut counted) = (span, span.start);
        while let Some(Span { start, end }) = next_region(&code.liveness.steps, &mut rest) {
            reached = (counted..start).map(pressure).fold(reached, max_counts);
            let mut best = (start..end).map(pressure).fold(reached, max_counts);
            if end - start >= MIN_REGION && budget.cost(best) > budget.cost(reached) {
                self.region = Span { start, end };
                self.survey(code);
                for goals in [Goals::Results, Goals::Levels] {
                    self.schedule(code, goals);
                    let peak = [0, 1, 2]
                        .map(|bank| pressure(start)[bank].saturating_add_signed(self.peak[bank]));
                    let peak = max_counts(peak, reached);
                    if (budget.cost(peak), peak[1] + peak[2])
                        < (budget.cost(best), best[1] + best[2])
                    {
                        best = peak;
                        self.write_order(code, steps);
                    }
                    if budget.cost(best) == budget.cost(reached) {
                        break;
                    }
                }
            }
            (reached, counted) = (best, end);
        }
        (counted..span.end).map(pressure).fold(reached, max_counts)
    }

    /// Writes the instruction of each position to `steps`, if any region has [`groups`].
    pub fn follow_groups(&mut self, code: Code, steps: &mut Vec<u32>) -> bool {
        steps.clear();
        steps.extend(code.liveness.steps.iter().map(|step| step.inst));
        lengthen(&mut self.readers, code.function.dword_count());
        let mut has_groups = false;
        for mut rest in code.liveness.blocks.iter().copied() {
            while let Some(region) = next_region(&code.liveness.steps, &mut rest) {
                if groups::requests(code, region).all(|(kinds, _)| kinds == 0) {
                    continue;
                }
                (self.region, has_groups) = (region, true);
                self.survey(code);
                self.begin(code);
                let (count, mut firsts) = (region.end - region.start, HashMap::new());
                for (kinds, size) in groups::requests(code, region) {
                    let first = firsts.entry(kinds).or_insert(0);
                    for _ in 0..size {
                        let is_wanted = |&node: &u32| {
                            self.waiting[node as usize] != DONE
                                && groups::kinds_at(code, region.start + node) & kinds != 0
                        };
                        *first = (*first..count).find(is_wanted).unwrap_or(count);
                        if *first == count {
                            break;
                        }
                        self.reach(code, *first);
                    }
                }
                (0..count).for_each(|node| self.reach(code, node));
                self.write_order(code, steps);
            }
        }
        has_groups
    }

    fn write_order(&self, code: Code, steps: &mut [u32]) {
        let old = &code.liveness.steps[self.region.range()];
        for (step, &node) in steps[self.region.range()].iter_mut().zip(&self.order) {
            *step = old[node as usize].inst;
        }
    }

    /// Starts an order in which only goals are taken.
    fn begin(&mut self, code: Code) {
        let nodes = 0..self.region.end - self.region.start;
        self.count_readers(code);
        self.waiting.clear();
        for node in nodes {
            // One that is glued goes with the first, and never by itself.
            let waiting = match self.is_glued(code, node) {
                true => DONE,
                false => self.dag.node(node).preds,
            };
            self.waiting.push(waiting);
        }
        self.order.clear();
        (self.live, self.peak, self.is_eager) = ([0; 3], [0; 3], false);
    }

    fn schedule(&mut self, code: Code, kind: Goals) {
        let nodes = 0..self.region.end - self.region.start;
        self.begin(code);
        self.is_eager = true;
        let mut goals = std::mem::take(&mut self.goals);
        goals.clear();
        let is_result = |node: u32| self.heights[node as usize] == 0;
        match kind {
            Goals::Results => goals.extend(nodes.clone().filter(|&node| is_result(node))),
            Goals::Levels => {
                goals.extend(
                    nodes
                        .clone()
                        .filter(|&node| is_result(node) || self.is_link(code, node)),
                );
                goals.sort_by_key(|&node| std::cmp::Reverse(self.heights[node as usize]));
            }
        }
        self.candidates
            .extend(nodes.rev().filter(|&node| self.waiting[node as usize] == 0));
        self.take_free_nodes(code);
        goals.iter().for_each(|&goal| self.reach(code, goal));
        self.goals = goals;
    }

    /// Builds the graph, and takes every value that the region reads to be read after it too. A
    /// schedule uses up all the other reads, so this holds for the next one as well.
    fn survey(&mut self, code: Code) {
        let later = Readers {
            count: 1,
            nodes: LATER,
        };
        self.dag.start(self.region);
        for position in self.region.start..self.region.end {
            self.dag
                .add(code, position, |value, _, _| self.readers[value] = later);
        }
        let count = self.region.end - self.region.start;
        refill(&mut self.pred_starts, 2, 0);
        for node in 0..count {
            let start = self.pred_starts[node as usize + 1];
            self.pred_starts.push(start + self.dag.node(node).preds);
        }
        let links = self.pred_starts[count as usize + 1];
        refill(&mut self.preds, links as usize, 0);
        refill(&mut self.depths, count as usize, 0);
        refill(&mut self.heights, count as usize, 0);
        let mut head = 0;
        for node in 0..count {
            head = if self.is_glued(code, node) {
                head
            } else {
                node
            };
            let range = self.pred_starts[node as usize]..self.pred_starts[node as usize + 1];
            self.preds[range.start as usize..range.end as usize]
                .sort_by_key(|&pred| (self.depths[pred as usize], u32::MAX - pred));
            for succ in self.dag.succs(node).map(|link| link.succ as usize) {
                self.preds[self.pred_starts[succ + 1] as usize] = head;
                self.pred_starts[succ + 1] += 1;
                self.depths[succ] = self.depths[succ].max(self.depths[head as usize] + 1);
            }
        }
        for node in (0..count).rev() {
            let height = self.heights[node as usize] + 1;
            for index in self.pred_starts[node as usize]..self.pred_starts[node as usize + 1] {
                let above = &mut self.heights[self.preds[index as usize] as usize];
                *above = height.max(*above);
            }
        }
    }

    #[inline]
    fn preds(&self, node: u32) -> &[u32] {
        &self.preds
            [self.pred_starts[node as usize] as usize..self.pred_starts[node as usize + 1] as usize]
    }

    fn is_glued(&self, code: Code, node: u32) -> bool {
        traits_at(code, self.region.start + node).contains(Traits::SCC_IS_LIVE_BEFORE)
    }

    fn count_readers(&mut self, code: Code) {
        for (node, position) in (0..).zip(self.region.start..self.region.end) {
            each_read(code, position, |value, _, dies| {
                let readers = &mut self.readers[value];
                if dies && readers.nodes & LATER != 0 {
                    readers.count -= 1;
                    readers.nodes ^= LATER;
                }
                readers.count += 1;
                readers.nodes ^= node;
            });
        }
    }

    /// Whether a node continues a chain of vector arithmetic, and so costs nothing beyond its other
    /// inputs.
    fn is_link(&self, code: Code, node: u32) -> bool {
        let inst = inst_at(code, self.region.start + node);
        let is_arithmetic = traits_at(code, self.region.start + node).contains(Traits::VALU);
        let is_shared =
            |src: VReg| src.bank().is_vector() && self.readers[src.first() as usize].count > 1;
        is_arithmetic
            && code
                .function
                .srcs(inst)
                .iter()
                .filter_map(|src| src.vreg())
                .any(is_shared)
            && self.growth(code, node) <= 0
    }

    /// How many more registers, by weight, are in use after the node than before it.
    fn growth(&self, code: Code, node: u32) -> i32 {
        let position = self.region.start + node;
        let mut growth = 0;
        each_result(code, position, |def, born| {
            growth += WEIGHTS[def.bank() as usize] * born
        });
        each_read(code, position, |value, bank, _| {
            if self.readers[value].count == 1 {
                growth -= WEIGHTS[bank as usize];
            }
        });
        growth
    }

    /// Schedules a goal after all that it depends on, the deepest first.
    fn reach(&mut self, code: Code, goal: u32) {
        self.path.push((goal, self.preds(goal).len() as u32));
        while let Some((node, left)) = self.path.pop() {
            match self.waiting[node as usize] {
                DONE => {}
                0 => {
                    self.take(code, node);
                    self.take_free_nodes(code);
                }
                _ => {
                    let pred = self.preds(node)[left as usize - 1];
                    self.path
                        .extend([(node, left - 1), (pred, self.preds(pred).len() as u32)]);
                }
            }
        }
    }

    fn take_free_nodes(&mut self, code: Code) {
        while let Some(node) = self.candidates.pop() {
            if self.is_eager && self.waiting[node as usize] == 0 && self.growth(code, node) <= 0 {
                self.take(code, node);
            }
        }
    }

    fn take(&mut self, code: Code, head: u32) {
        self.take_one(code, head);
        for node in head + 1.. {
            if !self.is_glued(code, node) {
                break;
            }
            self.take_one(code, node);
        }
    }

    fn take_one(&mut self, code: Code, node: u32) {
        let position = self.region.start + node;
        self.order.push(node);
        self.waiting[node as usize] = DONE;
        for succ in self.dag.succs(node).map(|link| link.succ) {
            self.waiting[succ as usize] -= 1;
            if self.waiting[succ as usize] == 0 {
                self.candidates.push(succ);
            }
        }
        each_read(code, position, |value, bank, _| {
            let readers = &mut self.readers[value];
            readers.count -= 1;
            readers.nodes ^= node;
            match *readers {
                Readers { count: 0, .. } => self.live[bank as usize] -= 1,
                Readers { count: 1, nodes }
                    if nodes != LATER && self.candidates.last() != Some(&nodes) =>
                {
                    self.candidates.push(nodes);
                }
                _ => {}
            }
        });
        each_result(code, position, |def, born| {
            let bank = def.bank() as usize;
            self.peak[bank] = self.peak[bank].max(self.live[bank] + i32::from(def.dwords()));
            self.live[bank] += born;
        });
    }
}

/// Visits each result of a step, with the number of its dwords that are used.
#[inline(always)]
fn each_result(code: Code, position: u32, mut visit: impl FnMut(VReg, i32)) {
    for operand in inst_at(code, position).def_range() {
        if let Some(def) = code.function.operands()[operand].vreg() {
            visit(
                def,
                count(all_dwords(def) & !code.liveness.dying[operand]) as i32,
            );
        }
    }
}
