//! The order in which the source's blocks are lowered, and which of them dominate which.
//!
//! Lowering in reverse postorder meets every definition before its uses, however the input orders its blocks.
//! The dominators (Cooper, Harvey and Kennedy's iteration) only serve to reject input that is not in SSA form.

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
pub(super) struct Flow {
    /// The reachable blocks, by rank.
    pub order: Vec<u32>,
    ranks: Vec<u32>,
    nodes: Vec<Node>,
    /// The targets of all edges, and by block its run of them.
    targets: Vec<u32>,
    edges: Vec<Span>,
    stack: Vec<(u32, Span)>,
}

impl Flow {
    pub fn compute(&mut self, body: &Body) {
        self.number(body);
        self.nodes.clear();
        self.nodes
            .resize(self.order.len(), Node { dominator: UNREACHED, size: 1, free: 1, ..Node::default() });
        self.nodes[0].dominator = 0;
        while self.improve_dominators() {}

        let mut lowest_target = UNREACHED;
        for rank in (1..self.order.len()).rev() {
            let Node { dominator, size, .. } = self.nodes[rank];
            self.nodes[dominator as usize].size += size;
            let targets = self.edges[self.order[rank] as usize].of(&self.targets);
            lowest_target =
                targets.iter().fold(lowest_target, |lowest, &to| lowest.min(self.ranks[to as usize]));
            self.nodes[rank].in_cycle = lowest_target <= rank as u32;
        }
        for rank in 1..self.order.len() {
            let Node { dominator, size, .. } = self.nodes[rank];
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
            body.successors(block).for_each(|target| self.targets.push(target));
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

    /// One pass over the edges. Returns whether another is needed, which only irreducible flow causes.
    fn improve_dominators(&mut self) -> bool {
        let mut again = false;
        let first_pass = self.nodes.last().is_some_and(|node| node.dominator == UNREACHED);
        for (from, &block) in self.order.iter().enumerate() {
            for to in self.edges[block as usize]
                .of(&self.targets)
                .iter()
                .map(|&to| self.ranks[to as usize] as usize)
            {
                let Node { dominator: old, last_source, .. } = self.nodes[to];
                let new = match old {
                    UNREACHED => from as u32,
                    // The previous source is nearer than the dominator, which keeps a long chain of exits linear.
                    _ if first_pass && to != 0 => self.meet(from as u32, last_source).min(old),
                    _ => self.meet(from as u32, old),
                };
                again |= new != old && (to <= from || !first_pass);
                (self.nodes[to].dominator, self.nodes[to].last_source) = (new, from as u32);
            }
        }
        again
    }

    fn meet(&self, mut a: u32, mut b: u32) -> u32 {
        while a != b {
            let deeper = if a > b { &mut a } else { &mut b };
            *deeper = self.nodes[*deeper as usize].dominator;
        }
        a
    }

    #[inline]
    pub fn rank(&self, block: usize) -> u32 {
        self.ranks[block]
    }

    /// Whether the block of rank `a` dominates that of rank `b`. A rank out of range dominates nothing.
    #[inline]
    pub fn dominates(&self, a: u32, b: u32) -> bool {
        self.nodes
            .get(a as usize)
            .is_some_and(|a| self.nodes[b as usize].first.wrapping_sub(a.first) < a.size)
    }

    /// Whether the block of this rank may run twice in one call. It may err toward yes.
    pub fn may_repeat(&self, rank: u32) -> bool {
        self.nodes[rank as usize].in_cycle
    }
}
