//! The two graphs by layout position: predecessors, parameters and loops.
//!
//! Rejects a function whose edges break the rules of [`rgcn_isa::mir`].

use rgcn_isa::mir::{Bank, Block, BlockId, Edge, Edges, Function, LaneExit, Span, Terminator};

use crate::Error;
use crate::sets::refill;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Graph {
    Wave,
    Lane,
}

impl Graph {
    pub const BOTH: [Graph; 2] = [Graph::Wave, Graph::Lane];

    #[inline]
    pub fn of(bank: Bank) -> Graph {
        if bank.is_vector() { Graph::Lane } else { Graph::Wave }
    }

    pub fn banks(self) -> &'static [Bank] {
        match self {
            Graph::Wave => &[Bank::Sgpr],
            Graph::Lane => &[Bank::Vgpr, Bank::Agpr],
        }
    }

    #[inline]
    pub fn edges(self, block: &Block) -> Edges {
        match self {
            Graph::Wave => block.terminator.edges(),
            Graph::Lane => block.lane_exit.edges(),
        }
    }
}

pub(crate) const NO_BLOCK: u32 = u32::MAX;

/// A block's place in one graph. Blocks are numbered by their position in the layout.
#[derive(Clone, Copy)]
pub(crate) struct Node {
    /// Counts the start of the kernel for the entry, and only predecessors that can be reached.
    pub predecessors: u32,
    pub last_predecessor: u32,
    /// The bindings of one incoming edge, which name the parameters.
    pub params: Span,
    /// The header of the innermost loop that holds the block, which may be itself.
    pub header: u32,
    /// For a header, the last block of its loop.
    pub loop_end: u32,
    /// For a header, that of the loop around its own.
    pub outer_header: u32,
}

impl Node {
    const UNREACHED: Node = Node {
        predecessors: 0,
        last_predecessor: 0,
        params: Span { start: 0, end: 0 },
        header: NO_BLOCK,
        loop_end: NO_BLOCK,
        outer_header: NO_BLOCK,
    };

    pub fn is_header(&self) -> bool {
        self.loop_end != NO_BLOCK
    }

    pub fn is_reached(&self) -> bool {
        self.predecessors > 0
    }
}

#[derive(Default)]
pub(crate) struct Cfg {
    positions: Vec<u32>,
    nodes: [Vec<Node>; 2],
}

impl Cfg {
    pub fn compute(&mut self, function: &Function) -> Result<(), Error> {
        if function.layout.is_empty() {
            return Err(Error::Malformed("the kernel has no blocks"));
        }
        refill(&mut self.positions, function.block_count(), NO_BLOCK);
        for (position, id) in function.layout.iter().enumerate() {
            self.positions[id.index()] = position as u32;
        }
        for graph in Graph::BOTH {
            self.count_edges(function, graph)?;
            self.nest_loops(graph);
        }
        self.reject_critical_edges(function)
    }

    #[inline]
    pub fn target(&self, edge: Edge) -> u32 {
        self.position(edge.to)
    }

    #[inline]
    pub fn position(&self, id: BlockId) -> u32 {
        self.positions[id.index()]
    }

    #[inline]
    pub fn node(&self, graph: Graph, block: u32) -> &Node {
        &self.nodes[graph as usize][block as usize]
    }

    /// The edges out of a block, and none if this graph does not reach it.
    #[inline]
    pub fn edges(&self, function: &Function, graph: Graph, block: u32) -> Edges {
        match self.node(graph, block).is_reached() {
            true => graph.edges(function.block(function.layout[block as usize])),
            false => Edges::default(),
        }
    }

    fn count_edges(&mut self, function: &Function, graph: Graph) -> Result<(), Error> {
        refill(&mut self.nodes[graph as usize], function.layout.len(), Node::UNREACHED);
        self.nodes[graph as usize][0].predecessors = 1;
        for from in 0..function.layout.len() as u32 {
            // Lanes cannot be where the wave never is.
            if graph == Graph::Lane && !self.node(Graph::Wave, from).is_reached() {
                self.nodes[graph as usize][from as usize].predecessors = 0;
            }
            for edge in self.edges(function, graph, from) {
                let to = self.target(edge);
                let node = self.nodes[graph as usize].get_mut(to as usize);
                let node =
                    node.ok_or(Error::Malformed("an edge leads to a block that is not in the layout"))?;
                if node.is_reached() && node.params.range().len() != edge.bindings.range().len() {
                    return Err(Error::Malformed("two edges bind different parameters of one block"));
                }
                if to <= from {
                    if !node.is_reached() {
                        return Err(Error::Malformed("a block is reached only by a backward edge"));
                    }
                    node.loop_end = from;
                }
                node.predecessors += 1;
                node.last_predecessor = from;
                node.params = edge.bindings;
            }
        }
        Ok(())
    }

    fn nest_loops(&mut self, graph: Graph) {
        let nodes = &mut self.nodes[graph as usize];
        let mut open = NO_BLOCK;
        for block in 0..nodes.len() as u32 {
            while open != NO_BLOCK && nodes[open as usize].loop_end < block {
                open = nodes[open as usize].outer_header;
            }
            if nodes[block as usize].is_header() {
                nodes[block as usize].outer_header = open;
                // An inner loop may lie after the last backward edge of the one around it.
                let end = nodes[block as usize].loop_end;
                while open != NO_BLOCK && nodes[open as usize].loop_end < end {
                    nodes[open as usize].loop_end = end;
                    open = nodes[open as usize].outer_header;
                }
                open = block;
            }
            nodes[block as usize].header = open;
        }
    }

    fn reject_critical_edges(&self, function: &Function) -> Result<(), Error> {
        for (from, &id) in function.layout.iter().enumerate() {
            let block = function.block(id);
            let wave_splits = !matches!(block.terminator, Terminator::Jump(_));
            let lanes_split = matches!(block.lane_exit, LaneExit::Branch(_));
            for (graph, splits) in [(Graph::Wave, wave_splits), (Graph::Lane, lanes_split)] {
                let is_join = |edge| self.node(graph, self.target(edge)).predecessors > 1;
                if splits && self.edges(function, graph, from as u32).any(is_join) {
                    return Err(Error::Malformed("a branch leads to a block with several predecessors"));
                }
            }
        }
        Ok(())
    }
}
