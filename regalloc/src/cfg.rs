//! The two graphs by layout position: predecessors, parameters and loops.
//!
//! Rejects a function whose edges break the rules of [`rgcn_isa::mir`].

use rgcn_isa::mir::{Bank, BlockId, Function, LaneExit, Span, Terminator};
use rgcn_isa::refill;

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Graph {
    Wave,
    Lane,
}

impl Graph {
    pub const BOTH: [Graph; 2] = [Graph::Wave, Graph::Lane];

    #[inline]
    pub fn of(bank: Bank) -> Graph {
        if bank.is_vector() {
            Graph::Lane
        } else {
            Graph::Wave
        }
    }

    pub fn banks(self) -> &'static [Bank] {
        match self {
            Graph::Wave => &[Bank::Sgpr],
            Graph::Lane => &[Bank::Vgpr, Bank::Agpr],
        }
    }
}

/// An edge to the block at a position of the layout.
#[derive(Clone, Copy)]
pub(crate) struct Edge {
    pub to: u32,
    pub bindings: Span,
}

pub(crate) const NO_BLOCK: u32 = u32::MAX;
/// How many trips a loop is taken to make.
pub(crate) const TRIPS: u32 = 16;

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
    first_edge: u32,
    edge_count: u8,
    follows_branch: bool,
}

impl Node {
    const UNREACHED: Node = Node {
        predecessors: 0,
        last_predecessor: 0,
        params: Span { start: 0, end: 0 },
        header: NO_BLOCK,
        loop_end: NO_BLOCK,
        outer_header: NO_BLOCK,
        first_edge: 0,
        edge_count: 0,
        follows_branch: false,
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
    /// Those of both graphs, block by block.
    edges: Vec<Edge>,
    has_loops: bool,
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
        self.has_loops = false;
        self.edges.clear();
        for graph in Graph::BOTH {
            self.count_edges(function, graph)?;
            if self.has_loops {
                self.nest_loops(graph);
            }
        }
        Ok(())
    }

    pub fn has_loops(&self) -> bool {
        self.has_loops
    }

    #[inline]
    pub fn position(&self, id: BlockId) -> u32 {
        self.positions[id.index()]
    }

    #[inline]
    pub fn node(&self, graph: Graph, block: u32) -> &Node {
        &self.nodes[graph as usize][block as usize]
    }

    /// How often a lane runs a block. Nests count up to a depth of two.
    pub fn frequency(&self, block: u32) -> u32 {
        match self.node(Graph::Lane, block).header {
            NO_BLOCK => 1,
            header if self.node(Graph::Lane, header).outer_header == NO_BLOCK => TRIPS,
            _ => TRIPS * TRIPS,
        }
    }

    /// The edges out of a block, and none if this graph does not reach it.
    #[inline]
    pub fn edges(&self, graph: Graph, block: u32) -> &[Edge] {
        let node = self.node(graph, block);
        &self.edges[node.first_edge as usize..][..node.edge_count.into()]
    }

    fn count_edges(&mut self, function: &Function, graph: Graph) -> Result<(), Error> {
        refill(
            &mut self.nodes[graph as usize],
            function.layout.len(),
            Node::UNREACHED,
        );
        self.nodes[graph as usize][0].predecessors = 1;
        for (from, &id) in (0..).zip(&function.layout) {
            // Lanes cannot be where the wave never is.
            if !self.node(Graph::Wave, from).is_reached() {
                self.nodes[graph as usize][from as usize].predecessors = 0;
            }
            if !self.node(graph, from).is_reached() {
                continue;
            }
            let block = function.block(id);
            let (edges, splits) = match graph {
                Graph::Wave => (
                    block.terminator.edges(),
                    !matches!(block.terminator, Terminator::Jump(_)),
                ),
                Graph::Lane => (
                    block.lane_exit.edges(),
                    matches!(block.lane_exit, LaneExit::Branch(_)),
                ),
            };
            self.nodes[graph as usize][from as usize].first_edge = self.edges.len() as u32;
            for edge in edges {
                self.add_edge(
                    graph,
                    from,
                    Edge {
                        to: self.position(edge.to),
                        bindings: edge.bindings,
                    },
                    splits,
                )?;
            }
        }
        Ok(())
    }

    fn add_edge(&mut self, graph: Graph, from: u32, edge: Edge, splits: bool) -> Result<(), Error> {
        let nodes = &mut self.nodes[graph as usize];
        let node = nodes.get_mut(edge.to as usize);
        let node = node.ok_or(Error::Malformed(
            "an edge leads to a block that is not in the layout",
        ))?;
        if node.is_reached() && node.params.range().len() != edge.bindings.range().len() {
            return Err(Error::Malformed(
                "two edges bind different parameters of one block",
            ));
        }
        if node.is_reached() && (splits || node.follows_branch) {
            return Err(Error::Malformed(
                "a branch leads to a block with several predecessors",
            ));
        }
        if edge.to <= from {
            if !node.is_reached() {
                return Err(Error::Malformed(
                    "a block is reached only by a backward edge",
                ));
            }
            (node.loop_end, self.has_loops) = (from, true);
        }
        node.predecessors += 1;
        (node.last_predecessor, node.params, node.follows_branch) = (from, edge.bindings, splits);
        nodes[from as usize].edge_count += 1;
        self.edges.push(edge);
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
}
