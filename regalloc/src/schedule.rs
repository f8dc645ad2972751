//! Reorders the steps of each block: first to need fewer registers, then to hide latency and keep
//! the units busy.
//!
//! Nothing moves to another block, so the live sets stay as they are.

mod dag;
mod estimate;
mod groups;
mod headroom;
mod list;
mod pressure;
mod queue;
mod survey;

use rgcn_gpus::Target;
use rgcn_isa::mir::{Bank, Function, Inst};

use crate::assign::plain_budget;
use crate::cfg::Cfg;
use crate::demand::Demand;
use crate::liveness::Liveness;
use crate::steps::Traits;
use crate::{Code, Error, Stress};

/// No wave is given up for fewer registers.
const USEFUL_VGPRS: u32 = 16;

#[derive(Default)]
pub(crate) struct Scheduler {
    reducer: pressure::Reducer,
    list: list::ListScheduler,
    /// For each position, the instruction that the reducer has put there.
    order: Vec<u32>,
}

impl Scheduler {
    /// Reorders the blocks whose demand costs waves or spills, and those that ask for an order.
    pub fn reduce_pressure(
        &mut self,
        function: &Function,
        target: Target,
        cfg: &Cfg,
        liveness: &mut Liveness,
        demand: &mut Demand,
    ) -> Result<(), Error> {
        let code = Code::new(function, target, cfg, liveness);
        let budget = plain_budget(code, demand, Stress::None);
        if self.reducer.run(code, demand, &budget, &mut self.order) {
            self.take_order(function, target, cfg, liveness, demand)?;
        }
        let code = Code::new(function, target, cfg, liveness);
        if function.has_group_markers && self.reducer.follow_groups(code, &mut self.order) {
            self.take_order(function, target, cfg, liveness, demand)?;
        }
        Ok(())
    }

    fn take_order(
        &self,
        function: &Function,
        target: Target,
        cfg: &Cfg,
        liveness: &mut Liveness,
        demand: &mut Demand,
    ) -> Result<(), Error> {
        liveness.reorder(function, target, cfg, &self.order)?;
        demand.follow_steps(Code::new(function, target, cfg, liveness));
        Ok(())
    }

    /// Uses the registers that are left at the occupancy which the demand allows, or at a lower one
    /// if loads that can go early are worth more than the waves.
    pub fn hide_latency(
        &mut self,
        function: &Function,
        target: Target,
        cfg: &Cfg,
        liveness: &mut Liveness,
        demand: &mut Demand,
    ) -> Result<(), Error> {
        let code = Code::new(function, target, cfg, liveness);
        let mut budget = plain_budget(code, demand, Stress::None);
        let (waves, limit) = (budget.waves(), budget.usable()[Bank::Vgpr as usize]);
        let time = (self.list).run(function, target, cfg, liveness, demand, budget.usable());
        // A function's registers would cost waves in all the code of its kernels.
        if time.starved == 0 || function.info.frame.is_function {
            return Ok(());
        }
        while budget.usable()[Bank::Vgpr as usize] < limit + USEFUL_VGPRS {
            if !budget.grow(Bank::Vgpr) {
                return Ok(());
            }
        }
        if time.gains_from(waves, budget.waves()) {
            self.order.clear();
            self.order
                .extend(liveness.steps.iter().map(|step| step.inst));
            self.take_order(function, target, cfg, liveness, demand)?;
            (self.list).run(function, target, cfg, liveness, demand, budget.usable());
        }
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

/// Visits each dword that a step reads, with its bank and whether it dies there.
#[inline(always)]
fn each_read(code: Code<'_>, position: u32, mut visit: impl FnMut(usize, Bank, bool)) {
    for operand in inst_at(code, position).src_range() {
        let Some(src) = code.function.operands()[operand].vreg() else {
            continue;
        };
        let dying = code.liveness.dying[operand];
        // Nearly all have one dword, and then no loop is set up.
        visit(src.first() as usize, src.bank(), dying & 1 != 0);
        for offset in 1..u32::from(src.dwords()) {
            let value = (src.first() + offset) as usize;
            visit(value, src.bank(), dying >> offset & 1 != 0);
        }
    }
}
