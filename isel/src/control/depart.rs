//! The way out of a block: where its lanes go, and where the wave goes next.

use std::ops::Range;

use rgcn_ir::{Block, EdgeId, Terminator, Value};
use rgcn_isa::Opcode;
use rgcn_isa::mir::{self, BlockId, Operand};
use rgcn_isa::program::Condition;

use super::waiting::WaitList;
use super::{Control, NO_LANES, WaveEdge, collects_lanes, start_block};
use crate::analysis::Rejoin;
use crate::lowering::Lowering;

impl Control {
    pub(super) fn depart(
        &mut self,
        lowering: &mut Lowering,
        block: Block,
        index: u32,
        waiting: WaitList,
    ) {
        let forks = lowering.analysis.uniformity.forks(index);
        if !forks && lowering.analysis.rejoins.is_wanted(Rejoin::Body(index)) {
            self.blocks[index as usize].saved_body_lanes = Some(lowering.save_exec());
        }
        match *lowering.function.terminator(block) {
            Terminator::Return(_) | Terminator::Unreachable => match self.next_awaited(waiting) {
                Some(next) => {
                    self.leave_lanes_behind(lowering, next, waiting);
                }
                None => lowering.mir.terminate(mir::Terminator::End),
            },
            Terminator::Jump(_) => self.follow(
                lowering,
                EdgeId {
                    from: block,
                    index: 0,
                },
                waiting,
            ),
            Terminator::Branch { cond, .. } if forks => self.fork(lowering, block, cond, waiting),
            Terminator::Branch { cond, .. } => self.branch(lowering, block, cond, waiting),
        }
    }

    /// Sends all active lanes along an edge.
    pub(super) fn follow(&mut self, lowering: &mut Lowering, edge: EdgeId, waiting: WaitList) {
        let scalars = self.hold_scalar_bindings(lowering, edge);
        let to = target_index(lowering, edge);
        self.bindings.clear();
        lowering.bind(edge.of(lowering.function), false, &mut self.bindings);
        lowering
            .mir
            .leave(self.blocks[to as usize].body, &self.bindings);
        if is_back_edge(lowering, edge) {
            self.repeat_loop(lowering, to, waiting, scalars);
        } else {
            self.go_on(lowering, to, waiting, scalars, false);
        }
    }

    fn branch(&mut self, lowering: &mut Lowering, block: Block, cond: Value, waiting: WaitList) {
        let edges = [0, 1].map(|index| EdgeId { from: block, index });
        let inverted = lowering.set_scc(cond);
        let sides = edges.map(|edge| self.side(lowering, edge, waiting));
        lowering.mir.lane_branch(sides[0], sides[1]);
        lowering.mir.branch(
            if inverted {
                Condition::SccZero
            } else {
                Condition::SccNonZero
            },
            sides[0],
            sides[1],
        );
        for (edge, side) in edges.into_iter().zip(sides) {
            if is_back_edge(lowering, edge) {
                start_block(lowering, side);
                self.follow(lowering, edge, waiting);
            }
        }
    }

    /// The machine block for one side of a uniform branch.
    fn side(&mut self, lowering: &mut Lowering, edge: EdgeId, waiting: WaitList) -> BlockId {
        let (target, to) = (edge.of(lowering.function).to, target_index(lowering, edge));
        if lowering.cfg.predecessors(target).len() == 1
            && lowering.function.params(target).is_empty()
            && !lowering.analysis.uniformity.is_deferred(to)
        {
            self.add_edge(to, WaveEdge::Direct { waiting });
            return self.blocks[to as usize].body;
        }
        let block = lowering.mir.new_block();
        if !is_back_edge(lowering, edge) {
            let next = self.next_towards(waiting, to);
            self.add_edge(
                next,
                WaveEdge::Side {
                    block,
                    waiting,
                    lanes: Some(edge),
                },
            );
        }
        block
    }

    /// Keeps the lanes of the earlier successor active, and parks the others.
    fn fork(&mut self, lowering: &mut Lowering, block: Block, cond: Value, mut waiting: WaitList) {
        let [first, second] = [0, 1].map(|index| EdgeId { from: block, index });
        let swaps = target_index(lowering, second) < target_index(lowering, first);
        let (stay, park) = if swaps {
            (second, first)
        } else {
            (first, second)
        };
        let (cond, negated) = lowering.peel_not(cond);
        let mask = lowering.mask(cond);

        let scalars = self.hold_scalar_bindings(lowering, stay);
        self.hold_scalar_bindings(lowering, park);
        let [stay_edge, park_edge] = [stay, park].map(|edge| {
            self.bindings.clear();
            lowering.bind(edge.of(lowering.function), false, &mut self.bindings);
            lowering.mir.edge(
                self.blocks[target_index(lowering, edge) as usize].body,
                &self.bindings,
            )
        });
        let saved = lowering.new_mask();
        lowering
            .mir
            .fork(mask, swaps != negated, saved, stay_edge, park_edge);
        self.blocks[lowering.cfg.index(block) as usize].saved_body_lanes = Some(saved);

        waiting = self.defer(
            lowering,
            waiting,
            target_index(lowering, park),
            |lowering| {
                lowering.salu(
                    lowering.for_masks(Opcode::SXorB32, Opcode::SXorB64),
                    &[saved.into(), lowering.exec()],
                )
            },
        );
        let to = target_index(lowering, stay);
        if is_back_edge(lowering, stay) {
            let again = lowering.mir.new_block();
            let done = self.skip_target(lowering, waiting);
            lowering.mir.branch(Condition::ExecNonZero, again, done);
            start_block(lowering, again);
            self.repeat_loop(lowering, to, waiting, scalars);
        } else {
            self.go_on(lowering, to, waiting, scalars, true);
        }
    }

    /// Works out an edge's scalar arguments while its lanes are still active. A header's are kept
    /// for its entry.
    fn hold_scalar_bindings(&mut self, lowering: &mut Lowering, id: EdgeId) -> Range<usize> {
        let edge = id.of(lowering.function);
        let start = self.held_bindings.len();
        lowering.bind(edge, true, &mut self.held_bindings);
        let held = start..self.held_bindings.len();
        if is_back_edge(lowering, id) || lowering.cfg.loop_headed_by(edge.to).is_none() {
            return held;
        }
        self.blocks[lowering.cfg.index(edge.to) as usize].entry_bindings = held;
        0..0
    }

    /// Adds to the lanes that wait for a block. Their mask is computed only if the block needs it.
    fn defer(
        &mut self,
        lowering: &mut Lowering,
        waiting: WaitList,
        to: u32,
        lanes: impl FnOnce(&mut Lowering) -> Operand,
    ) -> WaitList {
        let earlier = self.lists.lanes_for(waiting, to);
        if lowering.analysis.rejoins.of(to).is_some() {
            return if earlier.is_some() {
                waiting
            } else {
                self.lists.with(waiting, to, Operand::None)
            };
        }
        let lanes = match (lanes(lowering), earlier) {
            (lanes, Some(earlier)) => lowering.salu(
                lowering.for_masks(Opcode::SOrB32, Opcode::SOrB64),
                &[earlier, lanes],
            ),
            (Operand::Physical(_), None) => lowering.save_exec().into(),
            (lanes, None) => lanes,
        };
        self.lists.with(waiting, to, lanes)
    }

    /// The active lanes are bound for `to`, and the wave goes to the first block that has lanes.
    fn go_on(
        &mut self,
        lowering: &mut Lowering,
        to: u32,
        waiting: WaitList,
        scalars: Range<usize>,
        may_be_empty: bool,
    ) {
        let next = self.next_towards(waiting, to);
        if next == to {
            return self.jump(lowering, to, waiting, scalars, may_be_empty);
        }
        let waiting = self.defer(lowering, waiting, to, |lowering| lowering.exec());
        self.leave_lanes_behind(lowering, next, waiting);
    }

    /// Goes to a block that the active lanes are not bound for.
    fn leave_lanes_behind(&mut self, lowering: &mut Lowering, next: u32, waiting: WaitList) {
        let keeps_active_lanes =
            collects_lanes(lowering, next) || self.lists.first(waiting) != Some(next);
        if lowering.analysis.rejoins.of(next).is_none() && keeps_active_lanes {
            lowering.move_mask(lowering.exec(), NO_LANES);
        }
        self.jump(lowering, next, waiting, 0..0, true);
    }

    pub(super) fn jump(
        &mut self,
        lowering: &mut Lowering,
        to: u32,
        waiting: WaitList,
        bindings: Range<usize>,
        may_be_empty: bool,
    ) {
        let from = lowering.mir.current_block();
        lowering.mir.jump(self.blocks[to as usize].body, &[]);
        self.add_edge(
            to,
            WaveEdge::Jump {
                from,
                waiting,
                bindings,
                may_be_empty,
            },
        );
    }

    fn repeat_loop(
        &mut self,
        lowering: &mut Lowering,
        header: u32,
        waiting: WaitList,
        scalars: Range<usize>,
    ) {
        let state = &self.blocks[header as usize];
        let (body, at_start) = (state.body, state.waiting_at_start);
        self.bindings.clear();
        self.bindings
            .extend_from_slice(&self.held_bindings[scalars]);
        // Every parameter is bound, even to itself.
        let id = lowering.cfg.loop_of(lowering.cfg.order()[header as usize]);
        for exit in id
            .into_iter()
            .flat_map(|id| lowering.analysis.uniformity.divergent_exits(id))
        {
            let param = self.lists.lanes_for(at_start, exit).and_then(Operand::vreg);
            if let Some((param, lanes)) = param.zip(self.lists.lanes_for(waiting, exit)) {
                self.bindings.push(mir::Binding::new(param, lanes));
            }
        }
        lowering.mir.jump(body, &self.bindings);
    }
}

fn target_index(lowering: &Lowering, edge: EdgeId) -> u32 {
    lowering.cfg.index(edge.of(lowering.function).to)
}

fn is_back_edge(lowering: &Lowering, edge: EdgeId) -> bool {
    target_index(lowering, edge) <= lowering.cfg.index(edge.from)
}
