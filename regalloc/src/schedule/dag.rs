//! The dependences among a stretch of steps that holds no pinned instruction.

use rgcn_isa::mir::{AliasSet, Inst, Order, Span};
use rgcn_isa::refill;

use super::{each_read, inst_at, traits_at};
use crate::Code;
use crate::steps::Traits;

/// Something other than a virtual register that orders instructions: its readers may change places,
/// but may not cross a writer.
#[derive(Default)]
struct Resource {
    writer: Option<u32>,
    readers: Vec<u32>,
}

const MEMORY: [AliasSet; 3] = [AliasSet::PRIVATE, AliasSet::LOCAL, AliasSet::GLOBAL];
const SCC: usize = 3;
const PHYSICAL: usize = 4;

/// Nodes are numbered from zero in the present order, so every edge goes to a higher number.
#[derive(Default)]
pub(super) struct Dag {
    /// The predecessors of node `n` are `preds[pred_starts[n]..pred_starts[n + 1]]`, with the
    /// deepest last.
    pred_starts: Vec<u32>,
    preds: Vec<u32>,
    succ_starts: Vec<u32>,
    succs: Vec<u32>,
    /// The longest path to each node, and from it.
    depths: Vec<u32>,
    pub heights: Vec<u32>,
    resources: [Resource; 5],
}

impl Dag {
    pub fn build(&mut self, code: Code, region: Span) {
        refill(&mut self.pred_starts, 1, 0);
        self.preds.clear();
        self.depths.clear();
        for resource in &mut self.resources {
            resource.writer = None;
            resource.readers.clear();
        }
        for (node, position) in (0..).zip(region.start..region.end) {
            let (inst, first) = (inst_at(code, position), self.preds.len());
            each_read(code, position, |value, _, _| {
                let def = code.liveness.lives[value].def;
                if (region.start..position).contains(&def)
                    && self.preds[first..].last() != Some(&(def - region.start))
                {
                    self.preds.push(def - region.start);
                }
            });
            let is_scc_live_after =
                traits_at(code, position + 1).contains(Traits::SCC_IS_LIVE_BEFORE);
            self.order_by_resources(inst, traits_at(code, position), node, is_scc_live_after);
            let preds = &mut self.preds[first..];
            preds.sort_by_key(|&pred| (self.depths[pred as usize], u32::MAX - pred));
            self.depths.push(
                preds
                    .last()
                    .map_or(0, |&deepest| self.depths[deepest as usize] + 1),
            );
            self.pred_starts.push(self.preds.len() as u32);
        }
        self.find_successors();
    }

    #[inline]
    pub fn preds(&self, node: u32) -> &[u32] {
        &self.preds
            [self.pred_starts[node as usize] as usize..self.pred_starts[node as usize + 1] as usize]
    }

    #[inline]
    pub fn succs(&self, node: u32) -> &[u32] {
        &self.succs
            [self.succ_starts[node as usize] as usize..self.succ_starts[node as usize + 1] as usize]
    }

    fn order_by_resources(
        &mut self,
        inst: &Inst,
        traits: Traits,
        node: u32,
        is_scc_live_after: bool,
    ) {
        let (accessed, writes) = match inst.order {
            Order::Free => (AliasSet::NONE, false),
            Order::Read(set) => (set, false),
            Order::Write(set) => (set, true),
            Order::Ordered | Order::Fixed => (AliasSet::ALL, true),
        };
        for (resource, _) in MEMORY
            .iter()
            .enumerate()
            .filter(|(_, set)| set.intersects(accessed))
        {
            self.access(resource, node, writes);
        }
        // An SCC that nothing reads need only keep out from between a writer and its readers.
        if traits.contains(Traits::READS_SCC) {
            self.access(SCC, node, true);
        } else if traits.contains(Traits::WRITES_SCC) {
            self.access(SCC, node, is_scc_live_after);
        }
        if traits.contains(Traits::WRITES_PHYSICAL) {
            self.access(PHYSICAL, node, true);
        } else if traits.contains(Traits::READS_PHYSICAL) {
            self.access(PHYSICAL, node, false);
        }
    }

    fn access(&mut self, resource: usize, node: u32, writes: bool) {
        let resource = &mut self.resources[resource];
        self.preds.extend(resource.writer);
        if writes {
            self.preds.append(&mut resource.readers);
            resource.writer = Some(node);
        } else {
            resource.readers.push(node);
        }
    }

    fn find_successors(&mut self) {
        let count = self.depths.len();
        refill(&mut self.succ_starts, count + 2, 0);
        self.preds
            .iter()
            .for_each(|&pred| self.succ_starts[pred as usize + 2] += 1);
        (2..count + 2).for_each(|node| self.succ_starts[node] += self.succ_starts[node - 1]);
        refill(&mut self.succs, self.preds.len(), 0);
        refill(&mut self.heights, count, 0);
        for node in (0..count).rev() {
            for &pred in
                &self.preds[self.pred_starts[node] as usize..self.pred_starts[node + 1] as usize]
            {
                let next = &mut self.succ_starts[pred as usize + 1];
                self.succs[*next as usize] = node as u32;
                *next += 1;
                self.heights[pred as usize] =
                    self.heights[pred as usize].max(self.heights[node] + 1);
            }
        }
    }
}
