//! The way into a block: merging the wave's edges, restoring EXEC, and skipping the block if it has
//! no lanes.

use std::ops::Range;

use rgcn_ir::{Block, LoopId};
use rgcn_isa::Opcode;
use rgcn_isa::mir::{Binding, BlockId, LaneExit, Operand, Terminator, VReg};

use super::waiting::WaitList;
use super::{Control, NO_LANES, TooManyMasks, WaveEdge, collects_lanes, start_block};
use crate::analysis::Rejoin;
use crate::lowering::Lowering;

/// A jump into the block that is being entered.
pub(super) struct Arrival {
    from: BlockId,
    waiting: WaitList,
    bindings: Range<usize>,
}

impl Control {
    /// Opens the block's body, and returns the lanes that wait for later blocks.
    pub(super) fn arrive(
        &mut self,
        lowering: &mut Lowering,
        block: Block,
        index: u32,
    ) -> Result<WaitList, TooManyMasks> {
        let body = self.blocks[index as usize].body;
        self.stop_at(lowering, index);
        self.complete_sides(lowering, index);
        self.arrivals.clear();
        let mut may_be_empty = false;
        let mut position = self.blocks[index as usize].last_edge;
        while let Some((edge, previous)) = position.map(|position| self.edges[position].clone()) {
            match edge {
                WaveEdge::Direct { waiting } => {
                    start_block(lowering, body);
                    return Ok(waiting);
                }
                WaveEdge::Jump {
                    from,
                    waiting,
                    bindings,
                    may_be_empty: this_one,
                } => {
                    may_be_empty |= this_one;
                    self.arrivals.push(Arrival {
                        from,
                        waiting,
                        bindings,
                    });
                }
                WaveEdge::Side { .. } => {}
            }
            position = previous;
        }

        let mut waiting = self.merge_lists(lowering)?;
        let own_lanes = self.lists.lanes_for(waiting, index);
        if own_lanes.is_some() {
            waiting = self.lists.without(waiting, index);
        }
        let rejoin = lowering.analysis.rejoins.of(index);
        let header_of = lowering.cfg.loop_headed_by(block);
        let is_bare_end = waiting == WaitList::EMPTY
            && lowering.function.insts(block).is_empty()
            && lowering.function.terminator(block).edges().is_empty();
        // No lane of a function ends, so those that wait for no other block are all here.
        let has_all_lanes = waiting == WaitList::EMPTY && lowering.function.kernel.is_none();
        let skips = may_be_empty && rejoin.is_none() && !is_bare_end && !has_all_lanes;

        let needs_landing = skips || header_of.is_some();
        if needs_landing && own_lanes.is_none() && self.follows_only_arrival(lowering) {
            lowering.values.forget_derived();
            lowering.mir.reopen_last_block();
        } else {
            let landing = if needs_landing {
                lowering.mir.new_block()
            } else {
                body
            };
            self.bind_arrivals(lowering, landing);
            start_block(lowering, landing);
        }
        if !is_bare_end {
            self.restore_lanes(lowering, index, rejoin, own_lanes);
        }
        if skips {
            let rest = if header_of.is_some() {
                lowering.mir.new_block()
            } else {
                body
            };
            self.stop_at(
                lowering,
                header_of.map_or(index + 1, |id| lowering.cfg.loops[id].blocks.end),
            );
            let skip_to = self.skip_target(lowering, waiting);
            lowering.mir.terminate(Terminator::SkipIfNoLanes {
                skip_to,
                body: rest,
            });
            start_block(lowering, rest);
        }
        if let Some(id) = header_of {
            waiting = self.enter_loop(lowering, id, index, waiting);
            start_block(lowering, body);
        }
        lowering.mir.lanes_begin();
        Ok(waiting)
    }

    /// Whether the only way here is from the epilogue of the block before, with nothing to bind.
    fn follows_only_arrival(&self, lowering: &Lowering) -> bool {
        let [Arrival { from, bindings, .. }] = &self.arrivals[..] else {
            return false;
        };
        bindings.is_empty()
            && lowering.mir.layout.last() == Some(from)
            && matches!(
                lowering.mir.block(*from).lane_exit,
                LaneExit::Fork { .. } | LaneExit::Leave(_)
            )
    }

    /// Makes the blocks for the sides of branches that lead here. Each ends in a jump.
    fn complete_sides(&mut self, lowering: &mut Lowering, index: u32) {
        let mut position = self.blocks[index as usize].last_edge;
        while let Some((edge, previous)) = position.map(|position| self.edges[position].clone()) {
            if let WaveEdge::Side {
                block,
                waiting,
                lanes,
            } = edge
            {
                start_block(lowering, block);
                match lanes {
                    Some(edge) => self.follow(lowering, edge, waiting),
                    None => self.jump(lowering, index, waiting, 0..0, true),
                }
            }
            position = previous;
        }
    }

    /// The union of the arrivals' lists, with a new parameter wherever their masks differ.
    fn merge_lists(&mut self, lowering: &mut Lowering) -> Result<WaitList, TooManyMasks> {
        self.mask_params.clear();
        self.differing.clear();
        for pair in self.arrivals.windows(2) {
            self.lists
                .differences([pair[0].waiting, pair[1].waiting], &mut self.differing);
            if self.differing.len() > self.masks_left {
                return Err(TooManyMasks);
            }
        }
        if self.arrivals.len() > 2 {
            self.differing.sort_unstable();
            self.differing.dedup();
        }
        let mut merged = self
            .arrivals
            .first()
            .map_or(WaitList::EMPTY, |arrival| arrival.waiting);
        for position in 0..self.differing.len() {
            merged = self.with_param(lowering, merged, self.differing[position]);
        }
        self.masks_left = self
            .masks_left
            .checked_sub(self.mask_params.len() * self.arrivals.len())
            .ok_or(TooManyMasks)?;
        Ok(merged)
    }

    /// Lets a new parameter hold the lanes that wait for a block, unless it restores a saved EXEC.
    fn with_param(
        &mut self,
        lowering: &mut Lowering,
        waiting: WaitList,
        block_index: u32,
    ) -> WaitList {
        let param = lowering
            .analysis
            .rejoins
            .of(block_index)
            .is_none()
            .then(|| lowering.new_mask());
        self.mask_params
            .extend(param.map(|param| (block_index, param)));
        self.lists.with(waiting, block_index, param.into())
    }

    fn bind_arrivals(&mut self, lowering: &mut Lowering, landing: BlockId) {
        for position in 0..self.arrivals.len() {
            let Arrival {
                from,
                waiting,
                ref bindings,
            } = self.arrivals[position];
            self.bindings.clear();
            self.bindings
                .extend_from_slice(&self.held_bindings[bindings.clone()]);
            self.bind_masks(waiting);
            lowering.mir.redirect_jump(from, landing, &self.bindings);
        }
    }

    /// Binds the new parameters to the masks that `waiting` has for the same blocks.
    fn bind_masks(&mut self, waiting: WaitList) {
        for &(block_index, param) in &self.mask_params {
            let lanes = self.lists.lanes_for(waiting, block_index);
            self.bindings
                .push(Binding::new(param, lanes.unwrap_or(NO_LANES)));
        }
    }

    fn restore_lanes(
        &mut self,
        lowering: &mut Lowering,
        index: u32,
        rejoin: Option<Rejoin>,
        waiting: Option<Operand>,
    ) {
        let exec = lowering.exec();
        let saved = match rejoin {
            Some(Rejoin::Body(start)) => self.blocks[start as usize].saved_body_lanes,
            Some(Rejoin::LoopEntry(start)) => self.blocks[start as usize].saved_entry_lanes,
            None => None,
        };
        match (saved, waiting) {
            (_, None) => {}
            (None, Some(lanes)) if collects_lanes(lowering, index) => {
                lowering.salu_into(
                    lowering.for_masks(Opcode::SOrB32, Opcode::SOrB64),
                    exec,
                    &[exec, lanes],
                );
            }
            (None, Some(lanes)) => lowering.move_mask(exec, lanes),
            (Some(saved), _) => lowering.move_mask(exec, saved.into()),
        }
    }

    /// Jumps to the header. Lanes gather at a divergent loop's exits over all iterations, so the
    /// masks for those are parameters.
    fn enter_loop(
        &mut self,
        lowering: &mut Lowering,
        id: LoopId,
        index: u32,
        entering: WaitList,
    ) -> WaitList {
        if lowering
            .analysis
            .rejoins
            .is_wanted(Rejoin::LoopEntry(index))
        {
            self.blocks[index as usize].saved_entry_lanes = Some(lowering.save_exec());
        }
        let this = &lowering.cfg.loops[id];
        let preheader = lowering
            .cfg
            .index(lowering.cfg.predecessors(this.header)[0].from);
        let first_dword = lowering.mir.dword_count();
        lowering.values.invariants.enter_loop(
            self.blocks[preheader as usize].body,
            this.blocks.end,
            first_dword,
        );

        self.mask_params.clear();
        let exits = lowering.analysis.uniformity.divergent_exits(id);
        let waiting = exits.fold(entering, |waiting, exit| {
            self.with_param(lowering, waiting, exit)
        });
        let state = &mut self.blocks[index as usize];
        state.waiting_at_start = waiting;
        let body = state.body;
        self.bindings.clear();
        self.bindings
            .extend_from_slice(&self.held_bindings[state.entry_bindings.clone()]);
        self.bind_masks(entering);
        lowering.mir.jump(body, &self.bindings);
        waiting
    }
}

impl Lowering<'_> {
    pub(super) fn move_mask(&mut self, to: Operand, from: Operand) {
        self.salu_into(
            self.for_masks(Opcode::SMovB32, Opcode::SMovB64),
            to,
            &[from],
        );
    }

    pub(super) fn save_exec(&mut self) -> VReg {
        let saved = self.new_mask();
        self.move_mask(saved.into(), self.exec());
        saved
    }
}
