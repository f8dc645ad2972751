//! Recognises loops that count up to a bound.

use rgcn_ir::{Block, Cfg, EdgeId, Flags, Function, IntCond, LoopId, Op, Terminator, Value};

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

impl Counter {
    pub(crate) fn find(
        function: &Function,
        cfg: &Cfg,
        id: LoopId,
        back_edge: EdgeId,
    ) -> Option<Counter> {
        let header = cfg.loops[id].header;
        let nexts = function.args(back_edge.of(function));
        [header, back_edge.from]
            .into_iter()
            .filter(|&block| cfg.loop_of(block) == Some(id))
            .find_map(|test_block| {
                let staying_edge = staying_edge(function, cfg, id, test_block)?;
                let Terminator::Branch { cond, .. } = *function.terminator(test_block) else {
                    return None;
                };
                let test = Some(function[cond]).filter(|test| test.op == Op::ICmp)?;
                let cond = if staying_edge == 0 {
                    test.int_cond()
                } else {
                    test.int_cond().inverse()
                };
                let [a, b, _] = test.args;
                [(a, cond, 1), (b, cond.swapped(), 0)].into_iter().find_map(
                    |(tested, cond, bound_side)| {
                        let params = function.params(header);
                        let place = params
                            .iter()
                            .zip(nexts)
                            .position(|(&param, &next)| tested == param || tested == next)?;
                        let next = function[nexts[place]];
                        let step = (next.op == Op::Add && next.args[0] == params[place])
                            .then(|| next.args[1])?;
                        let step = function
                            .constant_bits(step)
                            .filter(|step| (1..=next.ty.lane_mask() >> 1).contains(step))?;
                        let tests_next = tested != params[place];
                        Some(Counter {
                            place,
                            step,
                            test_block,
                            staying_edge,
                            cond,
                            bound: test.args[bound_side],
                            bound_side,
                            tests_next,
                        })
                    },
                )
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
