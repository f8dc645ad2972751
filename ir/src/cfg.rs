//! Predecessors, dominators, natural loops and the order of blocks.
//!
//! The dominators of a reducible graph follow Cooper, Harvey and Kennedy, "A Simple, Fast Dominance
//! Algorithm". Only blocks that the entry reaches take part.

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};

use crate::{Block, Edge, Function, STEPS_FOR_A_BLOCK, immediate_dominators};

/// An edge, named by its block and its index in that block's terminator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EdgeId {
    pub from: Block,
    pub index: u32,
}

impl EdgeId {
    #[inline]
    pub fn of(self, function: &Function) -> &Edge {
        &function.terminator(self.from).edges()[self.index as usize]
    }
}

/// Inner loops have lower ids than the loops around them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LoopId(u32);
entity_impl!(LoopId, "loop");

/// A natural loop: a header, and the blocks that reach an edge back to it without passing it.
#[derive(Clone, Debug)]
pub struct Loop {
    pub header: Block,
    pub parent: Option<LoopId>,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// Its part of [`Cfg::order`], inner loops included. The header comes first.
    pub blocks: Range<u32>,
}

const UNSET: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Node {
    /// The block's place in reverse postorder.
    rank: u32,
    /// Its place in [`Cfg::order`].
    index: u32,
    first_predecessor: u32,
    predecessor_count: u32,
    dominator: Block,
    /// Its place in the preorder of the dominator tree, and the size of its subtree.
    tree_index: u32,
    tree_size: u32,
    innermost_loop: u32,
}

const UNREACHED: Node = Node {
    rank: UNSET,
    index: UNSET,
    first_predecessor: 0,
    predecessor_count: 0,
    dominator: Block::ENTRY,
    tree_index: 0,
    tree_size: 1,
    innermost_loop: UNSET,
};

/// The analyses of one function. It keeps its memory from one [`Cfg::compute`] to the next.
#[derive(Default)]
pub struct Cfg {
    pub loops: PrimaryMap<LoopId, Loop>,
    nodes: Vec<Node>,
    predecessors: Vec<EdgeId>,
    reverse_postorder: Vec<Block>,
    tree_preorder: Vec<Block>,
    order: Vec<Block>,
    is_irreducible: bool,
    stack: Vec<(Block, u32)>,
    scratch: Vec<u32>,
}

impl Cfg {
    pub fn new(function: &Function) -> Cfg {
        let mut cfg = Cfg::default();
        cfg.compute(function);
        cfg
    }

    /// The function must have an entry block.
    pub fn compute(&mut self, function: &Function) {
        self.nodes.clear();
        self.nodes.resize(function.blocks.len(), UNREACHED);
        self.search(function);
        self.collect_predecessors(function);
        self.find_dominators(function);
        self.find_loops();
        self.lay_out();
    }

    /// The blocks in the order in which a wave runs them: the preorder of the dominator tree,
    /// except that a loop's blocks stay together. In a reducible function, only edges to a loop's
    /// header go backward.
    #[inline]
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// The preorder of the dominator tree, with siblings in reverse postorder.
    #[inline]
    pub fn dominator_preorder(&self) -> &[Block] {
        &self.tree_preorder
    }

    #[inline]
    pub fn reverse_postorder(&self) -> &[Block] {
        &self.reverse_postorder
    }

    /// A reachable block's place in [`Cfg::order`].
    #[inline]
    pub fn index(&self, block: Block) -> u32 {
        self.node(block).index
    }

    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.node(block).rank != UNSET
    }

    /// Whether every cycle is a natural loop.
    pub fn is_reducible(&self) -> bool {
        !self.is_irreducible
    }

    /// The edges from reachable blocks, in reverse postorder of those, so that back edges come
    /// last.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[EdgeId] {
        let node = self.node(block);
        &self.predecessors[node.first_predecessor as usize..][..node.predecessor_count as usize]
    }

    #[inline]
    pub fn immediate_dominator(&self, block: Block) -> Option<Block> {
        (block != Block::ENTRY).then(|| self.node(block).dominator)
    }

    /// Whether every path to `b` passes `a`. Both must be reachable; a block dominates itself.
    #[inline]
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let a = self.node(a);
        self.node(b).tree_index.wrapping_sub(a.tree_index) < a.tree_size
    }

    /// The innermost loop around a block.
    #[inline]
    pub fn loop_of(&self, block: Block) -> Option<LoopId> {
        let id = self.node(block).innermost_loop;
        (id != UNSET).then_some(LoopId(id))
    }

    /// The loop that a block is the header of.
    #[inline]
    pub fn loop_headed_by(&self, block: Block) -> Option<LoopId> {
        self.loop_of(block)
            .filter(|&id| self.loops[id].header == block)
    }

    #[inline]
    pub fn loop_depth(&self, block: Block) -> u32 {
        self.loop_of(block).map_or(0, |id| self.loops[id].depth)
    }

    #[inline]
    pub fn loop_contains(&self, id: LoopId, block: Block) -> bool {
        self.loops[id].blocks.contains(&self.index(block))
    }

    #[inline]
    fn node(&self, block: Block) -> &Node {
        &self.nodes[block.index()]
    }

    /// Visits second edges first, so that a branch's first successor comes first in reverse
    /// postorder.
    fn search(&mut self, function: &Function) {
        self.reverse_postorder.clear();
        self.nodes[0].rank = 0;
        self.stack.push((Block::ENTRY, 0));
        while let Some((block, visited)) = self.stack.last_mut() {
            let edges = function.terminator(*block).edges();
            if let Some(edge) = edges.iter().rev().nth(*visited as usize) {
                *visited += 1;
                let successor = &mut self.nodes[edge.to.index()];
                successor.predecessor_count += 1;
                if successor.rank == UNSET {
                    successor.rank = 0;
                    self.stack.push((edge.to, 0));
                }
            } else {
                self.reverse_postorder.push(*block);
                self.stack.pop();
            }
        }
        self.reverse_postorder.reverse();
    }

    fn collect_predecessors(&mut self, function: &Function) {
        let mut total = 0;
        for (rank, block) in self.reverse_postorder.iter().enumerate() {
            let node = &mut self.nodes[block.index()];
            node.rank = rank as u32;
            node.first_predecessor = total;
            total += std::mem::take(&mut node.predecessor_count);
        }
        self.predecessors.clear();
        self.predecessors.resize(
            total as usize,
            EdgeId {
                from: Block::ENTRY,
                index: 0,
            },
        );
        for &from in &self.reverse_postorder {
            for (index, edge) in function.terminator(from).edges().iter().enumerate() {
                let node = &mut self.nodes[edge.to.index()];
                self.predecessors[(node.first_predecessor + node.predecessor_count) as usize] =
                    EdgeId {
                        from,
                        index: index as u32,
                    };
                node.predecessor_count += 1;
            }
        }
    }

    /// One sweep along the forward edges is enough if every other edge leads to a dominator.
    fn find_dominators(&mut self, function: &Function) {
        if !self.sweep_dominators() {
            self.search_dominators(function);
        }
        self.number_dominator_tree();
        self.is_irreducible = self.reverse_postorder.iter().any(|&block| {
            let mut sources = self.predecessors(block).iter().map(|edge| edge.from);
            sources.any(|from| {
                self.node(from).rank > self.node(block).rank && !self.dominates(block, from)
            })
        });
        if self.is_irreducible {
            self.search_dominators(function);
            self.number_dominator_tree();
        }
    }

    /// Gives up if the ways up the tree are too long.
    fn sweep_dominators(&mut self) -> bool {
        let (mut steps, most_steps) = (0, STEPS_FOR_A_BLOCK * self.reverse_postorder.len());
        for rank in 1..self.reverse_postorder.len() {
            let block = self.reverse_postorder[rank];
            // Latest first, so that the predecessors along a chain of branches cost one step each.
            let sources = self.predecessors(block).iter().rev().map(|edge| edge.from);
            let dominator = sources
                .filter(|&from| self.node(from).rank < rank as u32)
                .reduce(|other, from| {
                    if steps > most_steps {
                        other
                    } else {
                        self.meet(from, other, &mut steps)
                    }
                })
                .unwrap_or(Block::ENTRY);
            self.nodes[block.index()].dominator = dominator;
        }
        steps <= most_steps
    }

    fn search_dominators(&mut self, function: &Function) {
        let edges = |block| function.terminator(Block::from_u32(block)).edges().iter();
        let dominators = immediate_dominators(self.nodes.len(), |block| {
            edges(block).map(|edge| edge.to.as_u32())
        });
        for (node, dominator) in self.nodes.iter_mut().zip(dominators) {
            (node.dominator, node.tree_size) = (Block::from_u32(dominator), 1);
        }
    }

    /// The nearest block that dominates both.
    fn meet(&self, mut a: Block, mut b: Block, steps: &mut usize) -> Block {
        while a != b {
            *steps += 1;
            if self.node(a).rank > self.node(b).rank {
                a = self.node(a).dominator;
            } else {
                b = self.node(b).dominator;
            }
        }
        a
    }

    fn number_dominator_tree(&mut self) {
        for block in self.reverse_postorder[1..].iter().rev() {
            let Node {
                dominator,
                tree_size,
                ..
            } = self.nodes[block.index()];
            self.nodes[dominator.index()].tree_size += tree_size;
        }
        let next_child = &mut self.scratch;
        next_child.clear();
        next_child.resize(self.nodes.len(), 1);
        self.tree_preorder.clear();
        self.tree_preorder
            .resize(self.reverse_postorder.len(), Block::ENTRY);
        for &block in &self.reverse_postorder[1..] {
            let node = &mut self.nodes[block.index()];
            node.tree_index = next_child[node.dominator.index()];
            next_child[node.dominator.index()] += node.tree_size;
            next_child[block.index()] = node.tree_index + 1;
            self.tree_preorder[node.tree_index as usize] = block;
        }
    }

    /// Walks back from each header's back edges, inner loops first. Leaves each loop's size in
    /// `blocks.end`.
    fn find_loops(&mut self) {
        self.loops.clear();
        // For each loop, a loop around it or itself: a forest for finding the outermost one so far.
        self.scratch.clear();
        for rank in (0..self.reverse_postorder.len()).rev() {
            let header = self.reverse_postorder[rank];
            for position in 0..self.predecessors(header).len() {
                let from = self.predecessors(header)[position].from;
                if self.dominates(header, from) {
                    self.stack.push((from, 0));
                }
            }
            if !self.stack.is_empty() {
                self.collect_loop(header);
            }
        }
    }

    fn collect_loop(&mut self, header: Block) {
        let id = self.loops.push(Loop {
            header,
            parent: None,
            depth: 1,
            blocks: 0..1,
        });
        self.scratch.push(id.0);
        self.nodes[header.index()].innermost_loop = id.0;
        while let Some((mut block, _)) = self.stack.pop() {
            if let Some(inner) = self.loop_of(block) {
                let mut outermost = inner.0;
                while self.scratch[outermost as usize] != outermost {
                    outermost = std::mem::replace(&mut self.scratch[outermost as usize], id.0);
                }
                if outermost == id.0 {
                    continue;
                }
                self.scratch[outermost as usize] = id.0;
                let inner = &mut self.loops[LoopId(outermost)];
                inner.parent = Some(id);
                block = inner.header;
                self.loops[id].blocks.end += self.loops[LoopId(outermost)].blocks.end;
            } else {
                self.nodes[block.index()].innermost_loop = id.0;
                self.loops[id].blocks.end += 1;
            }
            let node = self.nodes[block.index()];
            let edges = &self.predecessors[node.first_predecessor as usize..]
                [..node.predecessor_count as usize];
            self.stack.extend(edges.iter().map(|edge| (edge.from, 0)));
        }
    }

    /// Gives each loop a run of places when its header comes up, and fills the runs in preorder.
    fn lay_out(&mut self) {
        self.order.clear();
        self.order.resize(self.tree_preorder.len(), Block::ENTRY);
        let outside = self.loops.len();
        let next_place = &mut self.scratch;
        next_place.clear();
        next_place.resize(outside + 1, 0);
        for &block in &self.tree_preorder {
            let node = &mut self.nodes[block.index()];
            let run = outside.min(node.innermost_loop as usize);
            if let Some(this) = self
                .loops
                .get(LoopId(run as u32))
                .filter(|this| this.header == block)
            {
                let (size, parent) = (this.blocks.end, this.parent);
                let depth = parent.map_or(1, |parent| self.loops[parent].depth + 1);
                let parent_run = parent.map_or(outside, LoopId::index);
                let start = next_place[parent_run];
                next_place[parent_run] += size;
                next_place[run] = start;
                self.loops[LoopId(run as u32)] = Loop {
                    header: block,
                    parent,
                    depth,
                    blocks: start..start + size,
                };
            }
            node.index = next_place[run];
            next_place[run] += 1;
            self.order[node.index as usize] = block;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Builder, Type};

    fn graph(successors: &[&[u32]]) -> Cfg {
        let mut function = Function::new("f");
        let blocks: Vec<_> = successors.iter().map(|_| function.add_block()).collect();
        let mut builder = Builder::new(&mut function);
        let cond = builder.function.undef(Type::I1);
        for (&block, successors) in blocks.iter().zip(successors) {
            builder.block = block;
            match successors {
                [to] => builder.jump(blocks[*to as usize], &[]),
                [a, b] => {
                    builder.branch(cond, (blocks[*a as usize], &[]), (blocks[*b as usize], &[]))
                }
                _ => builder.ret(&[]),
            }
        }
        Cfg::new(&function)
    }

    fn numbers(blocks: &[Block]) -> Vec<u32> {
        blocks.iter().map(|block| block.as_u32()).collect()
    }

    #[test]
    fn a_join_follows_both_arms_and_unreachable_blocks_are_left_out() {
        let cfg = graph(&[&[2, 3], &[], &[1], &[1], &[1]]);
        assert_eq!(numbers(cfg.order()), [0, 2, 3, 1]);
        assert_eq!(cfg.immediate_dominator(Block::new(1)), Some(Block::ENTRY));
        assert_eq!(cfg.predecessors(Block::new(1)).len(), 2);
        assert!(!cfg.is_reachable(Block::new(4)) && !cfg.dominates(Block::new(2), Block::new(1)));
    }

    #[test]
    fn loops_stay_together_ahead_of_their_exits() {
        let cfg = graph(&[&[1], &[2], &[5, 3], &[2, 4], &[1, 6], &[6], &[]]);
        assert_eq!(numbers(cfg.order()), [0, 1, 2, 3, 4, 5, 6]);
        let loops: Vec<_> = cfg
            .loops
            .values()
            .map(|this| (this.depth, this.blocks.clone()))
            .collect();
        assert_eq!(loops, [(2, 2..4), (1, 1..5)]);
        assert!(cfg.is_reducible());
    }

    #[test]
    fn a_cycle_with_two_entries_is_not_a_loop() {
        let cfg = graph(&[&[1, 2], &[2], &[1, 3], &[]]);
        assert!(!cfg.is_reducible() && cfg.loops.is_empty());
        assert_eq!(cfg.immediate_dominator(Block::new(2)), Some(Block::ENTRY));
    }
}
