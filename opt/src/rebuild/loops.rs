//! Builds loops that stay loops: as they are, or rotated so that they test at the bottom.

use cranelift_entity::EntityRef;
use rgcn_ir::{Block, Edge, EdgeId, LoopId, Op, Terminator, Value};
use smallvec::SmallVec;

use super::edges::{NO_EDGE, unconnected};
use super::{Step, Walk};
use crate::loops::{Counter, Summary, staying_edge};

/// The most instructions in a header that is copied to rotate its loop.
const MAX_ROTATED_HEADER: usize = 12;

/// A loop that has been entered, with its header in the output.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    Plain(Block),
    /// The header's test is made ahead of the loop and again in the latch.
    Rotated {
        output: Block,
        staying_edge: usize,
    },
}

impl<'a> Walk<'a> {
    pub(super) fn summary(&self, id: LoopId) -> &'a Summary {
        &self.source.loops[id]
    }

    /// Starts a loop, or another iteration of an unrolled one, with the values in `carried`.
    pub(super) fn enter_loop(&mut self, id: LoopId) {
        let header = self.source.cfg.loops[id].header;
        if self.node(header).unrolling.is_some() {
            return self.start_iteration(header);
        }
        let (mut counter, mut count, mut constants) = (None, None, SmallVec::<[_; 4]>::new());
        if self.goals.optimizes {
            if std::mem::replace(&mut self.node(header).was_entered, true) {
                self.forget_values(id);
            }
            counter = self.summary(id).counter;
            count = counter.and_then(|counter| self.count(counter));
            if !self.node(header).is_remainder {
                if self.skip_idle_loop(id) {
                    return;
                }
                if self.unroll_in_full(id, count) {
                    return self.start_iteration(header);
                }
                if self.unswitch(id) {
                    return;
                }
            }
            self.anticipate_writes(id);
            if let Some(back_edge) = self.summary(id).back_edge {
                for place in 0..self.source.function.params(header).len() {
                    if self.stays_constant(header, back_edge, place) {
                        constants.push((place, self.tables.carried[place]));
                    }
                }
            }
        }
        let batch = self.guard_batches(id, count);
        let rotation = self.rotation(id).filter(|_| batch.is_none());
        if let Some(staying_edge) = rotation {
            let exit = self.edges_of(header)[1 - staying_edge].to;
            self.node(exit).exit_of = header.into();
            self.tables.steps.push(Step::Enter(exit));
            if !self.guard(header, staying_edge) {
                return;
            }
            self.open_scope();
        }
        let start = counter.map(|counter| self.tables.carried[counter.place]);
        let output = self.open_header();
        for (place, constant) in constants {
            self.tables.carried[place] = constant;
        }
        if let Some(batch) = batch {
            self.begin_batches(id, batch, output);
            return self.start_iteration(header);
        }
        self.open_loops += 1;
        if !self.goals.lowers {
            self.folder.function.blocks[output].unroll = self.source.function.blocks[header].unroll;
        }
        if let Some((counter, start)) = counter.zip(start) {
            self.describe_counter(counter, start);
        }
        if let Some(count) = count {
            self.unroll_in_part(id, count, rotation.is_some());
        }
        self.node(header).shape =
            Some(
                rotation.map_or(Shape::Plain(output), |staying_edge| Shape::Rotated {
                    output,
                    staying_edge,
                }),
            );
        self.tables.steps.push(Step::CloseLoop(header));
        self.start_iteration(header);
    }

    /// Drops what an earlier copy of the loop made of its values, so that only those from outside
    /// are mapped.
    fn forget_values(&mut self, id: LoopId) {
        let (function, cfg) = (self.source.function, self.source.cfg);
        let range = &cfg.loops[id].blocks;
        for &block in &cfg.order()[range.start as usize..range.end as usize] {
            for value in function.params(block).iter().chain(function.insts(block)) {
                self.tables.values[value.index()] = None.into();
            }
        }
    }

    fn start_iteration(&mut self, header: Block) {
        if self.node(header).unrolling.is_some() {
            self.tables.steps.push(Step::Repeat(header));
        }
        self.bind_carried(header);
        let Some(Shape::Rotated { staying_edge, .. }) = self.node(header).shape else {
            return self.continue_block(header);
        };
        self.copy_insts(header);
        let body = &self.edges_of(header)[staying_edge];
        self.tables.steps.push(Step::Enter(body.to));
        self.jump(header, body);
    }

    pub(super) fn describe_counter(&mut self, counter: Counter, start: Value) {
        let bound = self
            .source
            .function
            .constant_bits(counter.bound)
            .unwrap_or(u64::MAX);
        let (limit, start) = (
            self.folder.ty(start).lane_mask() >> 1,
            self.folder.known(start),
        );
        let known = self.folder.known_mut(self.tables.carried[counter.place]);
        known.is_uniform = start.is_uniform;
        known.low_zeros = start.low_zeros.min(counter.step.trailing_zeros() as u8);
        known.assume_at_most(counter.max(start.max, bound, limit).unwrap_or(u64::MAX));
    }

    /// The header's edge into the body, if the loop tests at the top and can be rotated. The header
    /// must dominate only the body and the exit, so that its values have one definition in each.
    fn rotation(&mut self, id: LoopId) -> Option<usize> {
        let (function, cfg) = (self.source.function, self.source.cfg);
        let header = cfg.loops[id].header;
        let staying_edge =
            staying_edge(function, cfg, id, header).filter(|_| self.goals.optimizes)?;
        let [body, exit] =
            [staying_edge, 1 - staying_edge].map(|index| self.edges_of(header)[index].to);
        let is_copyable = |&value: &Value| {
            let inst = function[value];
            // Two copies of a `freeze` need not agree.
            inst.op.is_pure() && inst.op != Op::Freeze
                || inst.op == Op::Load
                    && self.source.promotion.is_some_and(|plan| {
                        plan.is_promoted(inst.args[0])
                            && plan.constant_offset(inst.args[0]).is_some()
                    })
        };
        let jumps_back = |edge: &EdgeId| {
            !cfg.loop_contains(id, edge.from)
                || matches!(function.terminator(edge.from), Terminator::Jump(_))
        };
        let insts = function.insts(header);
        let suits = insts.len() <= MAX_ROTATED_HEADER
            && insts.iter().all(is_copyable)
            && cfg.predecessors(header).iter().all(jumps_back)
            && cfg.predecessors(exit).len() == 1
            && !self.node(exit).is_deferred
            && self.node(header).last_child == exit.into()
            && self.node(exit).previous_sibling == body.into()
            && self.node(body).previous_sibling.is_none();
        suits.then_some(staying_edge)
    }

    /// Makes the header's test for the values in `carried`.
    fn test(&mut self, header: Block) -> Value {
        self.bind_carried(header);
        self.copy_insts(header);
        match *self.source.function.terminator(header) {
            Terminator::Branch { cond, .. } => self.value(cond),
            _ => self.folder.undef(rgcn_ir::Type::I1),
        }
    }

    /// Makes a rotated loop's first test, and says whether the loop can be entered.
    fn guard(&mut self, header: Block, staying_edge: usize) -> bool {
        let (cond, exit) = (
            self.test(header),
            self.edges_of(header)[1 - staying_edge].to,
        );
        match self
            .folder
            .bits(cond)
            .map(|bit| usize::from(bit == 0) == staying_edge)
        {
            Some(true) => return true,
            Some(false) => {
                self.terminate(Terminator::Jump(unconnected()));
                self.wait(header, 0, exit);
                return false;
            }
            None => {}
        }
        let mut edges = [unconnected(); 2];
        edges[staying_edge].to = self.folder.add_block();
        self.terminate(Terminator::Branch { cond, edges });
        self.wait(header, 1 - staying_edge, exit);
        self.folder.block = edges[staying_edge].to;
        true
    }

    /// Jumps to a new header, and replaces each value in `carried` by a parameter of that.
    fn open_header(&mut self) -> Block {
        let output = self.folder.add_block();
        let edge = self.folder.function.edge(output, &self.tables.carried);
        self.terminate(Terminator::Jump(edge));
        self.folder.block = output;
        for value in &mut self.tables.carried {
            *value = self.folder.add_param(output, self.folder.ty(*value));
        }
        output
    }

    /// Leads the edges that wait for a header back to it through one latch.
    pub(super) fn close_loop(&mut self, header: Block) {
        let shape = self.node(header).shape.take();
        self.open_loops -= u32::from(shape.is_some());
        self.node(header).unrolling = None;
        if self.node(header).waiting == NO_EDGE {
            return;
        }
        let cfg = self.source.cfg;
        self.take_edges(header);
        if let (Some(Shape::Plain(output)), &[only]) = (shape, &self.tables.joined[..])
            && cfg.loop_of(only.origin) == cfg.loop_of(header)
        {
            let args: crate::fold::Parts = self.args_of(only).into();
            let edge = self.folder.function.edge(output, &args);
            return self.connect(only.id, edge);
        }
        self.open_scope();
        self.set_loop_depth(header);
        self.join_taken_edges();
        match shape {
            Some(Shape::Plain(output)) => {
                let edge = self.folder.function.edge(output, &self.tables.carried);
                self.terminate(Terminator::Jump(edge));
            }
            Some(Shape::Rotated {
                output,
                staying_edge,
            }) => {
                let cond = self.test(header);
                let mut edges = [unconnected(); 2];
                edges[staying_edge] = self.folder.function.edge(output, &self.tables.carried);
                self.terminate(Terminator::Branch { cond, edges });
                self.wait(
                    header,
                    1 - staying_edge,
                    self.edges_of(header)[1 - staying_edge].to,
                );
            }
            _ => {}
        }
    }

    /// Turns the header's values in `carried` into those of the exit, by computing the header once
    /// more.
    pub(super) fn leave_rotated_loop(&mut self, header: Block, exit: Block) {
        self.bind_carried(header);
        self.copy_insts(header);
        if let Some(edge) = self.edges_of(header).iter().find(|edge| edge.to == exit) {
            self.carry(edge);
        }
    }

    pub(super) fn edges_of(&self, block: Block) -> &'a [Edge] {
        self.source.function.terminator(block).edges()
    }
}
