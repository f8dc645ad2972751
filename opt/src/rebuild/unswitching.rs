//! Builds a closed loop once for each way of a branch that never changes in it, or not at all if
//! it does nothing.

use cranelift_entity::EntityRef;
use rgcn_ir::{Block, LoopId, Op, Terminator, Value};

use super::edges::{NO_EDGE, unconnected};
use super::{Step, Walk};

/// A copy of a loop that is yet to be built.
#[derive(Clone, Copy)]
pub(super) struct Version {
    header: Block,
    /// The block whose branch is settled, and the index of its edge.
    switch: Block,
    way: u8,
    /// The edge that leads to the copy.
    entry: u32,
}

impl Walk<'_> {
    /// Whether a value of the source comes from outside the loop that is being entered.
    pub(super) fn is_invariant(&self, value: Value) -> bool {
        self.source.function[value].op.is_floating() || self.tables.values[value.index()].is_some()
    }

    /// Goes straight to the exit of a loop that leaves no trace.
    pub(super) fn skip_idle_loop(&mut self, id: LoopId) -> bool {
        let (summary, function) = (self.summary(id), self.source.function);
        let Some((exit, counter)) = summary
            .exit
            .zip(summary.counter)
            .filter(|_| summary.is_idle && summary.is_closed())
        else {
            return false;
        };
        let edge = exit.of(function);
        let is_unused = self.is_invariant(counter.bound)
            && function
                .args(edge)
                .iter()
                .all(|&arg| self.is_invariant(arg));
        if is_unused {
            self.defer_frontier(id);
            self.bind_carried(self.source.cfg.loops[id].header);
            self.jump(exit.from, edge);
        }
        is_unused
    }

    /// Branches ahead of the loop, and schedules a copy for either way. Lanes that disagreed would
    /// run both in turn, so this is for conditions that seem uniform.
    pub(super) fn unswitch(&mut self, id: LoopId) -> bool {
        let (summary, header) = (self.summary(id), self.source.cfg.loops[id].header);
        if !self.goals.lowers || !summary.is_closed() || self.room_for(id) < 2 {
            return false;
        }
        let Some((switch, cond)) = summary
            .switches
            .iter()
            .find_map(|&block| Some((block, self.open_condition(block)?)))
        else {
            return false;
        };
        self.defer_frontier(id);
        // The loop may never have come to look at it.
        let cond = self.folder.unary(Op::Freeze, cond);
        self.terminate(Terminator::Branch {
            cond,
            edges: [unconnected(); 2],
        });
        self.tables.steps.push(Step::Unsettle(switch));
        for way in [1, 0] {
            self.wait(header, way.into(), header);
            let entry = std::mem::replace(&mut self.node(header).waiting, NO_EDGE);
            self.tables.steps.push(Step::Version(Version {
                header,
                switch,
                way,
                entry,
            }));
        }
        true
    }

    /// The condition of a block's branch, if it is invariant, uniform and not settled.
    fn open_condition(&mut self, block: Block) -> Option<Value> {
        let function = self.source.function;
        let Terminator::Branch { cond, .. } = *function.terminator(block) else {
            return None;
        };
        let operands = function.operands(cond);
        let cond = if self.node(block).settled_way.is_some() {
            return None;
        } else if self.is_invariant(cond) {
            self.value(cond)
        } else if function[cond].op.is_pure()
            && !operands.is_empty()
            && operands.iter().all(|&it| self.is_invariant(it))
        {
            self.copy_inst(cond)?
        } else {
            return None;
        };
        (self.folder.known(cond).is_uniform && !self.folder.inst(cond).op.is_floating())
            .then_some(cond)
    }

    pub(super) fn enter_version(&mut self, version: Version) {
        self.node(version.switch).settled_way = Some(version.way);
        self.wait_again(version.entry, version.header);
        self.enter(version.header);
    }
}
