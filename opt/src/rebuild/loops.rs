//! Builds loops: as they are, rotated so that they test at the bottom, or unrolled.

use rgcn_ir::{Block, Edge, EdgeId, LoopId, Op, Terminator, Value};

use super::edges::{NO_EDGE, unconnected};
use super::induction::{Counter, staying_edge};
use super::{Step, Walk};

/// The most instructions in a header that is copied to rotate its loop.
const MAX_ROTATED_HEADER: usize = 12;
/// The most instructions that a loop is unrolled to.
const MAX_UNROLLED: u64 = 256;
/// The same where that may let a stack slot be promoted.
const MAX_UNROLLED_FOR_PROMOTION: u64 = 1024;
/// The most instructions, and the most iterations, that make one iteration of a loop that stays a
/// loop.
const MAX_PARTLY_UNROLLED: u64 = 160;
const MAX_FACTOR: u64 = 8;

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

/// A loop whose body is being built several times in a row.
#[derive(Clone, Copy)]
pub(super) struct Unrolling {
    counter: Counter,
    /// How many more times the header is built. Until then the counter's test is known to pass.
    copies_left: u64,
}

/// A counter with constant ends.
#[derive(Clone, Copy)]
struct Count {
    counter: Counter,
    start: u64,
    /// How often its test lets the loop go on.
    repeats: u64,
}

impl<'a> Walk<'a> {
    /// Starts a loop, or another iteration of an unrolled one, with the values in `carried`.
    pub(super) fn enter_loop(&mut self, id: LoopId) {
        let header = self.source.cfg.loops[id].header;
        if self.node(header).unrolling.is_some() {
            return self.start_iteration(header);
        }
        let counter = Counter::find(self.source.function, self.source.cfg, id)
            .filter(|_| self.goals.optimizes);
        let count = counter.and_then(|counter| self.count(counter));
        let size = count.and_then(|_| self.unrollable_size(id));
        if let Some((count, (size, limit))) = count.zip(size)
            && size.saturating_mul(count.repeats.max(1)) <= limit
        {
            self.node(header).unrolling = Some(Unrolling {
                counter: count.counter,
                copies_left: count.repeats,
            });
            return self.start_iteration(header);
        }
        let rotation = self.rotation(id);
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
        if let Some((counter, start)) = counter.zip(start) {
            self.describe_counter(counter, start);
        }
        if let Some(count) = count {
            self.use_count(
                header,
                count,
                size.map(|(size, _)| size),
                rotation.is_some(),
            );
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

    fn start_iteration(&mut self, header: Block) {
        self.bind_carried(header);
        let Some(Shape::Rotated { staying_edge, .. }) = self.node(header).shape else {
            return self.continue_block(header);
        };
        self.copy_insts(header);
        let body = &self.edges_of(header)[staying_edge];
        self.tables.steps.push(Step::Enter(body.to));
        self.jump(header, body);
    }

    fn describe_counter(&mut self, counter: Counter, start: Value) {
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

    fn count(&self, counter: Counter) -> Option<Count> {
        let (start, bound) = (
            self.tables.carried[counter.place],
            self.source.function.constant_bits(counter.bound)?,
        );
        let limit = self.folder.ty(start).lane_mask() >> 1;
        let start = self.folder.bits(start)?;
        Some(Count {
            counter,
            start,
            repeats: counter.repeats(start, bound, limit)?,
        })
    }

    /// Unrolls by a factor that divides the number of iterations, and bounds the counter.
    fn use_count(&mut self, header: Block, count: Count, size: Option<u64>, is_rotated: bool) {
        let Count {
            counter,
            start,
            repeats,
        } = count;
        let is_guarded = is_rotated && counter.test_block == header;
        let iterations = repeats + u64::from(!is_guarded);
        let tests_last =
            is_guarded || self.edges_of(counter.test_block)[counter.staying_edge].to == header;
        let most = size
            .filter(|_| self.goals.lowers && tests_last)
            .map_or(1, |size| MAX_PARTLY_UNROLLED / size);
        let factor = (2..=most.min(MAX_FACTOR).min(iterations / 2))
            .rfind(|factor| iterations % factor == 0)
            .unwrap_or(1);
        if factor > 1 {
            self.node(header).unrolling = Some(Unrolling {
                counter,
                copies_left: factor - 1,
            });
        }
        let known = self.folder.known_mut(self.tables.carried[counter.place]);
        known.assume_at_most(start + iterations.saturating_sub(factor) * counter.step);
        known.low_zeros = (start | (counter.step * factor)).trailing_zeros() as u8;
    }

    /// The loop's size, and the size up to which it is unrolled in full, if it is innermost and has
    /// one exit. With a constant count all lanes then run every iteration together, so that
    /// unrolling keeps convergence.
    fn unrollable_size(&self, id: LoopId) -> Option<(u64, u64)> {
        let (function, cfg) = (self.source.function, self.source.cfg);
        let range = &cfg.loops[id].blocks;
        let (mut size, mut exits, mut limit) = (1, 0, MAX_UNROLLED);
        for &block in &cfg.order()[range.start as usize..range.end as usize] {
            let edges = function.terminator(block).edges();
            size += (function.insts(block).len() + edges.len() / 2) as u64;
            if cfg.loop_of(block) != Some(id) || size > MAX_UNROLLED_FOR_PROMOTION {
                return None;
            }
            exits += edges
                .iter()
                .filter(|edge| !cfg.loop_contains(id, edge.to))
                .count();
            if !self.goals.lowers
                && function
                    .insts(block)
                    .iter()
                    .any(|&value| self.indexes_stack(value))
            {
                limit = MAX_UNROLLED_FOR_PROMOTION;
            }
        }
        (exits == 1).then_some((size, limit))
    }

    fn indexes_stack(&self, value: Value) -> bool {
        let function = self.source.function;
        let inst = function[value];
        inst.op == Op::PtrAdd && function.constant_bits(inst.args[1]).is_none() && {
            let base = function[inst.args[0]];
            base.op == Op::StackAddr
                || base.op == Op::SpaceCast && function[base.args[0]].op == Op::StackAddr
        }
    }

    /// The edge that the test of an unrolled loop is known to take this time.
    pub(super) fn unrolled_direction(&mut self, test: Block) -> Option<usize> {
        let node = self.node(self.source.cfg.loops[self.source.cfg.loop_of(test)?].header);
        let Unrolling {
            counter,
            copies_left,
        } = node
            .unrolling
            .filter(|this| this.counter.test_block == test)?;
        if copies_left != 0 {
            return Some(counter.staying_edge);
        }
        node.unrolling = None;
        node.shape.is_none().then_some(1 - counter.staying_edge)
    }

    /// An unrolled loop's next iteration is built as a block that the latch dominates.
    pub(super) fn schedule_next_iteration(&mut self, target: Block) {
        if let Some(Unrolling {
            copies_left: left @ 1..,
            ..
        }) = &mut self.node(target).unrolling
        {
            *left -= 1;
            self.tables.steps.push(Step::Enter(target));
        }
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

    fn edges_of(&self, block: Block) -> &'a [Edge] {
        self.source.function.terminator(block).edges()
    }
}
