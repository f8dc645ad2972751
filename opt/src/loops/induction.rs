//! Recognises loops that count up to a bound.

use rgcn_ir::eval::{self, Modes};
use rgcn_ir::{Block, Cfg, EdgeId, Flags, Function, Inst, IntCond, LoopId, Op, Terminator, Value};

/// A parameter of a loop's header that grows by a constant, and a test of it that every iteration
/// makes.
#[derive(Clone, Copy)]
pub(crate) struct Counter {
    /// The parameter's place.
    pub place: usize,
    pub step: u64,
    /// The block that ends in the test, and the edge of that which stays in the loop.
    pub test_block: Block,
    pub staying_edge: usize,
    /// The loop goes on while `counter cond bound`.
    pub cond: IntCond,
    pub bound: Value,
    /// Which operand of the test that is.
    bound_side: usize,
    /// Whether the counter is tested after its step.
    pub tests_next: bool,
}

/// The edge of a block's branch that stays in the loop, if the other leaves it.
pub(crate) fn staying_edge(
    function: &Function,
    cfg: &Cfg,
    id: LoopId,
    block: Block,
) -> Option<usize> {
    let Terminator::Branch { edges, .. } = function.terminator(block) else {
        return None;
    };
    let [first, second] = edges.map(|edge| cfg.loop_contains(id, edge.to));
    (first != second).then_some(usize::from(second))
}

/// The exit tests of a parameter that an operation with a constant carries on, each with that
/// operation. Its constant stands as the step.
fn tests<'a>(
    function: &'a Function,
    cfg: &'a Cfg,
    id: LoopId,
    back_edge: EdgeId,
) -> impl Iterator<Item = (Counter, Inst)> + 'a {
    let header = cfg.loops[id].header;
    let (params, nexts) = (
        function.params(header),
        function.args(back_edge.of(function)),
    );
    let branch = move |block: Block| {
        let staying_edge = staying_edge(function, cfg, id, block)?;
        let Terminator::Branch { cond, .. } = *function.terminator(block) else {
            return None;
        };
        let is_test = function[cond].op == Op::ICmp && cfg.loop_of(block) == Some(id);
        is_test.then_some([1, 0].map(|side| (block, staying_edge, function[cond], side)))
    };
    let sides = [header, back_edge.from]
        .into_iter()
        .filter_map(branch)
        .flatten();
    sides.filter_map(move |(test_block, staying_edge, test, bound_side)| {
        let tested = test.args[1 - bound_side];
        let mut carried = params.iter().zip(nexts);
        let place = carried.position(|(&param, &next)| tested == param || tested == next)?;
        let next = function[nexts[place]];
        let step = match *function.operands(nexts[place]) {
            [own, step] if own == params[place] => function.constant_bits(step)?,
            _ => return None,
        };
        let cond = test.int_cond();
        let cond = if staying_edge == 0 {
            cond
        } else {
            cond.inverse()
        };
        let counter = Counter {
            place,
            step,
            test_block,
            staying_edge,
            cond: if bound_side == 1 {
                cond
            } else {
                cond.swapped()
            },
            bound: test.args[bound_side],
            bound_side,
            tests_next: tested != params[place],
        };
        Some((counter, next))
    })
}

/// The iterations of a short loop with constant ends that has no [`Counter::repeats`]: one that
/// starts below zero, counts down or halves.
pub(super) fn few_iterations(
    function: &Function,
    cfg: &Cfg,
    (id, back_edge): (LoopId, EdgeId),
    starts: &[Value],
) -> Option<u64> {
    const MOST: usize = 32;
    tests(function, cfg, id, back_edge).find_map(|(counter, next)| {
        let start = function.constant_bits(starts[counter.place])?;
        let bound = function
            .constant_bits(counter.bound)
            .filter(|_| next.op.is_pure())?;
        let step =
            |&value: &u64| eval::fold(&next, next.ty, &[value, counter.step], Modes::default());
        let repeats = std::iter::successors(Some(start), step)
            .skip(counter.tests_next.into())
            .take(MOST)
            .position(|value| !eval::compare_ints(counter.cond, next.ty, value, bound))?;
        Some(counter.iterations(cfg.loops[id].header, back_edge, repeats as u64))
    })
}

impl Counter {
    pub(crate) fn find(
        function: &Function,
        cfg: &Cfg,
        id: LoopId,
        back_edge: EdgeId,
    ) -> Option<Counter> {
        tests(function, cfg, id, back_edge).find_map(|(counter, next)| {
            let is_step = next.op == Op::Add && counter.step <= next.ty.lane_mask() >> 1;
            (is_step && counter.step != 0).then_some(counter)
        })
    }

    /// Closing an earlier loop may have put a parameter in the bound's place.
    pub(super) fn reread_bound(&mut self, function: &Function) {
        if let Terminator::Branch { cond, .. } = *function.terminator(self.test_block) {
            self.bound = function[cond].args[self.bound_side];
        }
    }

    pub(crate) fn counts_up(&self) -> bool {
        use IntCond::{Ne, Sle, Slt, Ule, Ult};
        matches!(self.cond, Ult | Slt | Ule | Sle | Ne)
    }

    /// Whether it is sure to fail its test some time, if its bound does not change.
    pub(crate) fn ends(&self, function: &Function, back_edge: EdgeId) -> bool {
        let flags = function[function.args(back_edge.of(function))[self.place]].flags;
        match self.cond {
            IntCond::Ne | IntCond::Ult | IntCond::Slt if self.step == 1 => true,
            IntCond::Ult | IntCond::Ule => flags.contains(Flags::NUW),
            IntCond::Slt | IntCond::Sle => flags.contains(Flags::NSW),
            _ => false,
        }
    }

    /// How often the body runs if the test lets the loop go on `repeats` times.
    pub(crate) fn iterations(&self, header: Block, back_edge: EdgeId, repeats: u64) -> u64 {
        repeats + u64::from(self.test_block != header || back_edge.from == header)
    }

    /// The greatest value of the parameter, given bounds on its start and on `bound`, if neither
    /// exceeds `limit`, the greatest signed number, and no step can.
    pub(crate) fn max(&self, start: u64, bound: u64, limit: u64) -> Option<u64> {
        let last_passing = match self.cond {
            IntCond::Ult | IntCond::Slt => bound.saturating_sub(1),
            IntCond::Ule | IntCond::Sle => bound,
            _ => return None,
        };
        let max = start.max(if self.tests_next {
            last_passing
        } else {
            last_passing.checked_add(self.step)?
        });
        (bound <= limit && max.checked_add(self.step)? <= limit).then_some(max)
    }

    /// How often the test lets the loop go on, provided that no value exceeds `limit`, the greatest
    /// signed number.
    pub(crate) fn repeats(&self, start: u64, bound: u64, limit: u64) -> Option<u64> {
        if start > limit || bound > limit {
            return None;
        }
        let first = if self.tests_next {
            start + self.step
        } else {
            start
        };
        let repeats = match self.cond {
            IntCond::Ult | IntCond::Slt => bound.saturating_sub(first).div_ceil(self.step),
            IntCond::Ule | IntCond::Sle => (bound + 1).saturating_sub(first).div_ceil(self.step),
            IntCond::Ne => {
                bound
                    .checked_sub(first)
                    .filter(|distance| distance % self.step == 0)?
                    / self.step
            }
            _ => return None,
        };
        (first.checked_add(repeats * self.step)? <= limit).then_some(repeats)
    }
}
