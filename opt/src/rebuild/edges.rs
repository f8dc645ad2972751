//! Edges that wait for their target, and what becomes of them when they meet.

use cranelift_entity::EntityRef;
use rgcn_ir::{Block, Edge, EdgeId, Op, Terminator, Type, Value, ValueList};

use super::Walk;
use crate::fold::Scope;

pub(super) const NO_EDGE: u32 = u32::MAX;

/// An edge of the output whose target has not been built.
#[derive(Clone, Copy)]
pub(super) struct WaitingEdge {
    pub id: EdgeId,
    /// The block of the source that it leaves.
    pub origin: Block,
    pub scope: Scope,
    /// Where its arguments lie in `edge_args`.
    start: u32,
    count: u32,
    previous: u32,
}

pub(super) fn unconnected() -> Edge {
    Edge {
        to: Block::ENTRY,
        args: ValueList::new(),
    }
}

impl Walk<'_> {
    /// Sets `carried` to what an edge of the source gives its target: its arguments, and then
    /// cells.
    pub(super) fn carry(&mut self, edge: &Edge) {
        self.tables.carried.clear();
        for &arg in self.source.function.args(edge) {
            let value = self.value(arg);
            self.tables.carried.push(value);
        }
        if let Some(promotion) = self.source.promotion {
            for cell in promotion.parameters(edge.to) {
                let value = self.cell(promotion, cell);
                self.tables.carried.push(value);
            }
        }
    }

    /// Gives the block's parameters and cells the values in `carried`.
    pub(super) fn bind_carried(&mut self, block: Block) {
        let params = self.source.function.params(block);
        for (param, &value) in params.iter().zip(&self.tables.carried) {
            self.tables.values[param.index()] = value.into();
        }
        if let Some(promotion) = self.source.promotion {
            for (index, cell) in promotion.parameters(block).enumerate() {
                self.set_cell(cell, self.tables.carried[params.len() + index]);
            }
        }
    }

    /// Lets an edge of the current block wait for `target`, with the values in `carried`.
    pub(super) fn wait(&mut self, origin: Block, index: usize, target: Block) {
        let tables = &mut *self.tables;
        let previous = std::mem::replace(
            &mut tables.nodes[target.index()].waiting,
            tables.edges.len() as u32,
        );
        let edge = self.leaving_edge(origin, index);
        self.tables.edges.push(WaitingEdge { previous, ..edge });
    }

    /// An edge of the current block with the values in `carried`.
    #[inline]
    pub(super) fn leaving_edge(&mut self, origin: Block, index: usize) -> WaitingEdge {
        let tables = &mut *self.tables;
        let (start, count) = (tables.edge_args.len() as u32, tables.carried.len() as u32);
        tables.edge_args.extend_from_slice(&tables.carried);
        let id = EdgeId {
            from: self.folder.block,
            index: index as u32,
        };
        WaitingEdge {
            id,
            origin,
            scope: self.folder.scope,
            start,
            count,
            previous: NO_EDGE,
        }
    }

    /// Puts back the only edge that waited for `target`, if there was one.
    pub(super) fn wait_again(&mut self, edge: u32, target: Block) {
        if edge != NO_EDGE {
            self.tables.edges[edge as usize].previous =
                std::mem::replace(&mut self.node(target).waiting, edge);
        }
    }

    pub(super) fn jump(&mut self, origin: Block, edge: &Edge) {
        self.terminate(Terminator::Jump(unconnected()));
        self.follow(origin, 0, edge);
    }

    pub(super) fn branch(&mut self, origin: Block, cond: Value, edges: &[Edge; 2]) {
        let (cond, is_inverted) = match self.folder.with_constant(Op::Xor, cond) {
            Some((inverse, _)) => (inverse, true),
            None => (cond, false),
        };
        self.terminate(Terminator::Branch {
            cond,
            edges: [unconnected(); 2],
        });
        for (index, edge) in edges.iter().enumerate() {
            self.follow(origin, index ^ usize::from(is_inverted), edge);
        }
    }

    fn follow(&mut self, origin: Block, index: usize, edge: &Edge) {
        self.carry(edge);
        self.wait(origin, index, edge.to);
        self.schedule_next_iteration(edge.to);
    }

    /// The only edge of a branch that lanes can take.
    pub(super) fn known_direction(
        &mut self,
        block: Block,
        cond: Value,
        edges: &[Edge; 2],
    ) -> Option<usize> {
        let (function, cfg) = (self.source.function, self.source.cfg);
        let is_dead_end = |edge: &Edge| {
            matches!(function.terminator(edge.to), Terminator::Unreachable)
                && function.insts(edge.to).is_empty()
        };
        let index = match self
            .folder
            .bits(cond)
            .or_else(|| self.assumed(cond).map(u64::from))
        {
            Some(bit) => usize::from(bit == 0),
            None if self.folder.is_undef(cond) => 1,
            None => 1 - edges.iter().position(is_dead_end)?,
        };
        // A block that always exits is no longer in its loop, and would run once for the lanes of
        // all iterations. There is only one if every iteration comes here.
        let leaves_loop = std::iter::successors(cfg.loop_of(block), |&id| cfg.loops[id].parent)
            .take_while(|&id| !cfg.loop_contains(id, edges[index].to))
            .any(|id| {
                let ends_loop = self.goals.optimizes
                    && (self.summary(id).back_edge)
                        .is_some_and(|edge| cfg.dominates(block, edge.from));
                !ends_loop && !self.is_vanishing(id)
            });
        (!leaves_loop || !self.has_cross_lane()).then_some(index)
    }

    fn has_cross_lane(&mut self) -> bool {
        let (function, cfg) = (self.source.function, self.source.cfg);
        *self.has_cross_lane.get_or_insert_with(|| {
            let mut values = cfg.order().iter().flat_map(|&block| function.insts(block));
            values.any(|&value| {
                let op = function[value].op;
                op.is_convergent()
                    && !matches!(op, Op::Barrier | Op::BarrierSignal | Op::BarrierWait)
            })
        })
    }

    /// Moves the edges that wait for a block to `joined`, oldest first.
    pub(super) fn take_edges(&mut self, block: Block) {
        let mut next = std::mem::replace(&mut self.node(block).waiting, NO_EDGE);
        self.tables.joined.clear();
        while let Some(&edge) = self.tables.edges.get(next as usize) {
            self.tables.joined.push(edge);
            next = edge.previous;
        }
        self.tables.joined.reverse();
    }

    pub(super) fn args_of(&self, edge: WaitingEdge) -> &[Value] {
        &self.tables.edge_args[edge.start as usize..][..edge.count as usize]
    }

    pub(super) fn connect(&mut self, id: EdgeId, edge: Edge) {
        self.folder.function.blocks[id.from].terminator.edges_mut()[id.index as usize] = edge;
    }

    pub(super) fn join_edges(&mut self, block: Block) {
        self.take_edges(block);
        if self.goals.optimizes && self.tables.joined.len() > 1 {
            self.reduce_arms(block);
        }
        self.join_taken_edges();
    }

    /// Goes on where the edges in `joined` meet, with what they give in `carried`.
    pub(super) fn join_taken_edges(&mut self) {
        let first = self.tables.joined[0];
        let tables = &mut *self.tables;
        tables.carried.clear();
        tables
            .carried
            .extend_from_slice(&tables.edge_args[first.start as usize..][..first.count as usize]);
        match *self.tables.joined {
            [only] if self.is_jump(only.id) => self.folder.block = only.id.from,
            [only] => {
                let block = self.folder.add_block();
                self.folder.block = block;
                self.connect(
                    only.id,
                    Edge {
                        to: block,
                        args: ValueList::new(),
                    },
                );
                self.tables.only_edges.resize(block.index(), None);
                self.tables.only_edges.push(Some(only));
                if let Terminator::Branch { cond, .. } =
                    *self.folder.function.terminator(only.id.from)
                    && self.goals.optimizes
                {
                    self.assume(cond, only.id.index == 0);
                }
            }
            [a, b] if self.goals.optimizes => {
                if !self.join_by_selects([a, b], false) {
                    self.join_by_params();
                }
            }
            _ => self.join_by_params(),
        }
    }

    pub(super) fn is_jump(&self, id: EdgeId) -> bool {
        matches!(
            self.folder.function.terminator(id.from),
            Terminator::Jump(_)
        )
    }

    fn join_by_params(&mut self) {
        let block = self.folder.add_block();
        self.folder.block = block;
        for index in 0..self.tables.joined.len() {
            self.connect(
                self.tables.joined[index].id,
                Edge {
                    to: block,
                    args: ValueList::new(),
                },
            );
        }
        for place in 0..self.tables.carried.len() {
            self.tables.carried[place] = (self.common_arg(place))
                .or_else(|| self.join_slot_pointers(place))
                .or_else(|| self.join_truths(place))
                .unwrap_or_else(|| {
                    let ty = self.folder.ty(self.tables.carried[place]);
                    self.add_joined_param(ty, |walk, index| {
                        walk.args_of(walk.tables.joined[index])[place]
                    })
                });
        }
    }

    /// If each joined edge gives a `bool` of C, passes the conditions instead.
    fn join_truths(&mut self, place: usize) -> Option<Value> {
        let truth = |walk: &mut Self, index: usize| {
            let arg = walk.args_of(walk.tables.joined[index])[place];
            walk.folder.truth_of(arg)
        };
        let ty = self.folder.ty(self.tables.carried[place]);
        if ty != Type::I8
            || !(0..self.tables.joined.len()).all(|index| truth(self, index).is_some())
        {
            return None;
        }
        let param = self.add_joined_param(Type::I1, |walk, index| {
            truth(walk, index).unwrap_or_else(|| walk.folder.undef(Type::I1))
        });
        Some(self.folder.cast(Op::ZExt, ty, param))
    }

    /// Gives the current block a parameter, and each joined edge the argument for its index.
    pub(super) fn add_joined_param(
        &mut self,
        ty: Type,
        arg: impl Fn(&mut Self, usize) -> Value,
    ) -> Value {
        let param = self.folder.add_param(self.folder.block, ty);
        let (mut max, mut low_zeros) = (0, u8::MAX);
        for index in 0..self.tables.joined.len() {
            let (id, arg) = (self.tables.joined[index].id, arg(self, index));
            self.folder
                .function
                .push_edge_arg(id.from, id.index as usize, arg);
            let known = self.folder.known(arg);
            (max, low_zeros) = (max.max(known.max), low_zeros.min(known.low_zeros));
        }
        let known = self.folder.known_mut(param);
        (known.max, known.low_zeros) = (max, low_zeros);
        param
    }

    /// The value that all joined edges give at this place, but for those that leave it undefined.
    fn common_arg(&self, place: usize) -> Option<Value> {
        let (mut common, mut has_undef) = (None, false);
        for &edge in &self.tables.joined {
            let arg = self.args_of(edge)[place];
            if self.folder.is_undef(arg) {
                has_undef = true;
            } else if *common.get_or_insert(arg) != arg {
                return None;
            }
        }
        match common {
            Some(value) => (!has_undef || self.folder.is_available(value)).then_some(value),
            None => Some(self.tables.carried[place]),
        }
    }
}
