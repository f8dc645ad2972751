//! Blocks, and the edges of the two graphs.

use super::{Operand, Span, VReg};
use crate::program::Condition;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BlockId(pub(super) u32);

impl BlockId {
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// The value that an edge gives to a parameter of its target.
///
/// A block's parameters are whatever its incoming edges bind, and every such edge binds all of
/// them, in any order. The argument is anything that [`Function::copy`](super::Function::copy)
/// takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Binding {
    pub param: VReg,
    pub arg: Operand,
}

impl Binding {
    pub fn new(param: VReg, arg: impl Into<Operand>) -> Binding {
        Binding {
            param,
            arg: arg.into(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub to: BlockId,
    /// See [`Function::bindings`](super::Function::bindings).
    pub bindings: Span,
}

impl Edge {
    fn plain(to: BlockId) -> Edge {
        Edge {
            to,
            bindings: Span::default(),
        }
    }
}

/// The edges out of a block in one graph.
#[derive(Clone, Debug, Default)]
pub struct Edges([Option<Edge>; 2]);

impl Iterator for Edges {
    type Item = Edge;

    #[inline]
    fn next(&mut self) -> Option<Edge> {
        let second = self.0[1].take();
        std::mem::replace(&mut self.0[0], second)
    }
}

/// Where the lanes of a block go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LaneExit {
    /// Nowhere: they are done, or the block has none.
    #[default]
    Stop,
    /// All of them along one edge.
    Leave(Edge),
    /// All of them to one of two blocks, each of which has no other lane predecessor.
    Branch([BlockId; 2]),
    /// Those that [`Op::Fork`](super::Op::Fork) leaves on take `stay`, and the others `park`.
    Fork { stay: Edge, park: Edge },
}

impl LaneExit {
    #[inline]
    pub fn edges(self) -> Edges {
        let edges = match self {
            LaneExit::Stop => [None, None],
            LaneExit::Leave(edge) => [Some(edge), None],
            LaneExit::Branch(targets) => targets.map(|to| Some(Edge::plain(to))),
            LaneExit::Fork { stay, park } => [Some(stay), Some(park)],
        };
        Edges(edges)
    }
}

/// Where the wave goes: [`program::Terminator`](crate::program::Terminator), with scalar bindings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Terminator {
    Jump(Edge),
    /// On SCC or EXEC. Neither target has another wave predecessor.
    Branch {
        condition: Condition,
        taken: BlockId,
        not_taken: BlockId,
    },
    /// Neither target has another wave predecessor.
    SkipIfNoLanes {
        skip_to: BlockId,
        body: BlockId,
    },
    #[default]
    End,
}

impl Terminator {
    pub fn reads_scc(self) -> bool {
        matches!(
            self,
            Terminator::Branch {
                condition: Condition::SccZero | Condition::SccNonZero,
                ..
            }
        )
    }

    #[inline]
    pub fn edges(self) -> Edges {
        let edges = match self {
            Terminator::Jump(edge) => [Some(edge), None],
            Terminator::Branch {
                taken: first,
                not_taken: second,
                ..
            }
            | Terminator::SkipIfNoLanes {
                skip_to: first,
                body: second,
            } => [Some(Edge::plain(first)), Some(Edge::plain(second))],
            Terminator::End => [None, None],
        };
        Edges(edges)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Block {
    /// Its part of [`Function::insts`](super::Function::insts).
    pub insts: Span,
    /// The part of `insts` between the scalar prologue and the scalar epilogue.
    pub body: Span,
    pub lane_exit: LaneExit,
    pub terminator: Terminator,
}
