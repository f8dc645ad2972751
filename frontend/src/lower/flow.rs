//! The order in which the source's blocks are lowered, and which of them dominate which.
//!
//! Lowering in reverse postorder meets every definition before its uses, however the input orders
//! its blocks. The dominators only serve to reject input that is not in SSA form.

use crate::syntax::{Body, Span};

const UNREACHED: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
struct Node {
    dominator: u32,
    /// Where the last edge to the node came from.
    last_source: u32,
    /// The node's place in a preorder of the dominator tree, and the size of its subtree.
    first: u32,
    size: u32,
    /// The next place in that preorder for a child.
    free: u32,
    in_cycle: bool,
}

/// A block's *rank* is its place in reverse postorder.
#[derive(Default)]
pub(crate) struct Flow {
    /// The reachable blocks, by rank.
    pub order: Vec<u32>,
    ranks: Vec<u32>,
    nodes: Vec<Node>,
    /// The targets of all edges, and by block its run of them.
    targets: Vec<u32>,
    edges: Vec<Span>,
    /// The ranks at both ends of each edge that does not lead to a higher one, in order of their
    /// sources.
    backward: Vec<(u32, u32)>,
    stack: Vec<(u32, Span)>,
}

impl Flow {
    pub fn compute(&mut self, body: &Body) {
        self.number(body);
        self.nodes.clear();
        self.nodes.resize(
            self.order.len(),
            Node {
                dominator: UNREACHED,
                ..Node::default()
            },
        );
        self.nodes[0].dominator = 0;
        let is_complete = self.follow_forward_edges();
        self.number_tree();
        // Only irreducible flow has a backward edge that changes a dominator.
        if !is_complete
            || self
                .backward
                .iter()
                .any(|&(from, to)| !self.dominates(self.nodes[to as usize].dominator, from))
        {
            let targets = |rank: u32| {
                self.edges[self.order[rank as usize] as usize]
                    .of(&self.targets)
                    .iter()
            };
            let dominators = rgcn_ir::immediate_dominators(self.order.len(), |rank| {
                targets(rank).map(|&to| self.ranks[to as usize])
            });
            self.nodes
                .iter_mut()
                .zip(dominators)
                .for_each(|(node, dominator)| node.dominator = dominator);
            self.number_tree();
        }
        let mut end = self.order.len();
        for &(from, to) in self.backward.iter().rev() {
            let start = end.min(to as usize);
            self.nodes[start..end.min(from as usize + 1)]
                .iter_mut()
                .for_each(|node| node.in_cycle = true);
            end = start;
        }
    }

    fn number_tree(&mut self) {
        self.nodes
            .iter_mut()
            .for_each(|node| (node.size, node.free) = (1, 1));
        for rank in (1..self.order.len()).rev() {
            let Node {
                dominator, size, ..
            } = self.nodes[rank];
            self.nodes[dominator as usize].size += size;
        }
        for rank in 1..self.order.len() {
            let Node {
                dominator, size, ..
            } = self.nodes[rank];
            let first = self.nodes[dominator as usize].free;
            self.nodes[dominator as usize].free += size;
            (self.nodes[rank].first, self.nodes[rank].free) = (first, first + 1);
        }
    }

    fn number(&mut self, body: &Body) {
        self.order.clear();
        self.ranks.clear();
        self.ranks.resize(body.blocks.len(), UNREACHED);
        self.ranks[0] = 0;
        self.targets.clear();
        self.edges.clear();
        for block in 0..body.blocks.len() {
            let first = self.targets.len();
            body.successors(block)
                .for_each(|target| self.targets.push(target));
            self.edges.push(Span::between(first, self.targets.len()));
        }
        self.stack.push((0, self.edges[0]));
        while let Some((block, left)) = self.stack.last_mut() {
            // The last successor is visited first, so that the first one comes next in the order.
            let Some(last) = left.len.checked_sub(1) else {
                self.order.push(*block);
                self.stack.pop();
                continue;
            };
            left.len = last;
            let next = self.targets[(left.start + last) as usize];
            if std::mem::replace(&mut self.ranks[next as usize], 0) == UNREACHED {
                self.stack.push((next, self.edges[next as usize]));
            }
        }
        self.order.reverse();
        for (rank, &block) in self.order.iter().enumerate() {
            self.ranks[block as usize] = rank as u32;
        }
    }

    /// Finds the dominators of the graph without its backward edges, unless that takes too long,
    /// and lists those.
    fn follow_forward_edges(&mut self) -> bool {
        self.backward.clear();
        let mut steps_left = rgcn_ir::STEPS_FOR_A_BLOCK * self.order.len();
        for (from, &block) in (0..).zip(&self.order) {
            for to in self.edges[block as usize]
                .of(&self.targets)
                .iter()
                .map(|&to| self.ranks[to as usize])
            {
                if to <= from {
                    self.backward.push((from, to));
                    continue;
                }
                let Node {
                    dominator: old,
                    last_source,
                    ..
                } = self.nodes[to as usize];
                // The previous source is nearer than the dominator, which keeps a long chain of
                // exits linear.
                let new = if old == UNREACHED {
                    from
                } else {
                    self.meet(from, last_source, &mut steps_left).min(old)
                };
                (
                    self.nodes[to as usize].dominator,
                    self.nodes[to as usize].last_source,
                ) = (new, from);
            }
        }
        steps_left > 0
    }

    fn meet(&self, mut a: u32, mut b: u32, steps_left: &mut usize) -> u32 {
        while a != b && *steps_left > 0 {
            *steps_left -= 1;
            let deeper = if a > b { &mut a } else { &mut b };
            *deeper = self.nodes[*deeper as usize].dominator;
        }
        a
    }

    #[inline]
    pub fn rank(&self, block: usize) -> u32 {
        self.ranks[block]
    }

    /// Whether the block of rank `a` dominates that of rank `b`. A rank out of range dominates
    /// nothing.
    #[inline]
    pub fn dominates(&self, a: u32, b: u32) -> bool {
        self.nodes
            .get(a as usize)
            .is_some_and(|a| self.nodes[b as usize].first.wrapping_sub(a.first) < a.size)
    }

    pub fn has_cycles(&self) -> bool {
        !self.backward.is_empty()
    }

    /// Whether the block of this rank may run twice in one call. It may err toward yes.
    pub fn may_repeat(&self, rank: u32) -> bool {
        self.nodes[rank as usize].in_cycle
    }
}
