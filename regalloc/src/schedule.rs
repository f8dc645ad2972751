//! Reorders the steps of each block: first to need fewer registers, then to hide the latency of loads.
//!
//! Nothing moves to another block, so the live sets stay as they are.

mod dag;
mod hoist;
mod pressure;

use rgcn_gpus::Target;
use rgcn_isa::mir::{Function, Inst};

use crate::assign::plain_budget;
use crate::cfg::Cfg;
use crate::demand::Demand;
use crate::liveness::{Liveness, Step};
use crate::{Code, Stress};

#[derive(Default)]
pub(crate) struct Scheduler {
    reducer: pressure::Reducer,
    hoister: hoist::Hoister,
    /// The order that a pass is making.
    steps: Vec<Step>,
}

impl Scheduler {
    /// Requires `demand` to be up to date, and leaves it so.
    pub fn run(
        &mut self,
        function: &Function,
        target: Target,
        cfg: &Cfg,
        liveness: &mut Liveness,
        demand: &mut Demand,
    ) {
        let code = Code { function, target, cfg, liveness };
        let mut budget = plain_budget(code, demand, Stress::None);
        if self.reducer.run(code, demand, &budget, &mut self.steps) {
            std::mem::swap(&mut liveness.steps, &mut self.steps);
            liveness.refresh_scc(function);
            let code = Code { function, target, cfg, liveness };
            demand.compute(code);
            budget = plain_budget(code, demand, Stress::None);
        }
        if self.hoister.run(Code { function, target, cfg, liveness }, demand, budget.limits, &mut self.steps)
        {
            std::mem::swap(&mut liveness.steps, &mut self.steps);
            demand.compute(Code { function, target, cfg, liveness });
        }
    }
}

#[inline]
fn inst_at(code: Code<'_>, position: u32) -> &Inst {
    &code.function.insts()[code.liveness.steps[position as usize] as usize]
}
