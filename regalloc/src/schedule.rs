//! Reorders the steps of each block: first to need fewer registers, then to hide the latency of loads.
//!
//! Nothing moves to another block, so the live sets stay as they are.

mod dag;
mod hoist;
mod merge;
mod pressure;

use rgcn_gpus::Target;
use rgcn_isa::mir::{Function, Inst};

use crate::assign::plain_budget;
use crate::cfg::Cfg;
use crate::demand::Demand;
use crate::liveness::Liveness;
use crate::steps::Traits;
use crate::{Code, Error, Stress};

#[derive(Default)]
pub(crate) struct Scheduler {
    reducer: pressure::Reducer,
    hoister: hoist::Hoister,
    merger: merge::Merger,
    /// For each position, the instruction that the reducer has put there.
    order: Vec<u32>,
}

impl Scheduler {
    pub fn run(
        &mut self,
        function: &Function,
        target: Target,
        cfg: &Cfg,
        liveness: &mut Liveness,
        demand: &mut Demand,
    ) -> Result<(), Error> {
        let code = Code { function, target, cfg, liveness };
        let mut budget = plain_budget(code, demand, Stress::None);
        if self.reducer.run(code, demand, &budget, &mut self.order) {
            liveness.reorder(function, target, cfg, &self.order)?;
            let code = Code { function, target, cfg, liveness };
            demand.compute(code);
            budget = plain_budget(code, demand, Stress::None);
        }
        self.hoister.run(Code { function, target, cfg, liveness }, demand, budget.limits);
        self.merger.run(function, liveness, &mut self.hoister);
        Ok(())
    }
}

#[inline]
fn inst_at(code: Code<'_>, position: u32) -> &Inst {
    &code.function.insts()[code.liveness.steps[position as usize].inst as usize]
}

#[inline]
fn traits_at(code: Code<'_>, position: u32) -> Traits {
    code.liveness.steps[position as usize].traits
}
