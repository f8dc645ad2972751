//! Reorders the steps of each block. Nothing moves to another block, so the live sets stay as they are.

mod hoist;

use crate::Code;
use crate::budget::Budget;
use crate::demand::Demand;
use crate::liveness::Step;

#[derive(Default)]
pub(crate) struct Scheduler {
    hoister: hoist::Hoister,
}

impl Scheduler {
    /// Moves loads up as far as the budget allows. Writes the new order to `steps` if anything has moved.
    pub fn hoist_loads(
        &mut self,
        code: Code,
        demand: &mut Demand,
        budget: &Budget,
        steps: &mut Vec<Step>,
    ) -> bool {
        self.hoister.run(code, demand, budget.limits, steps)
    }
}
