//! Reorders the steps of each block: first to need fewer registers, then to hide the latency of
//! loads, then that of arithmetic.
//!
//! Nothing moves to another block, so the live sets stay as they are.

mod dag;
mod hoist;
mod interleave;
mod merge;
mod pressure;

use rgcn_gpus::{Generation, Target};
use rgcn_isa::mir::{Bank, Function, Inst};

use crate::assign::plain_budget;
use crate::cfg::Cfg;
use crate::demand::Demand;
use crate::liveness::Liveness;
use crate::steps::Traits;
use crate::{Code, Error, Stress};

/// The registers that are lost between tuples.
const GAPS: u32 = 3;
/// The most registers that loads leave to arithmetic.
const KEPT_FOR_INTERLEAVING: u32 = 8;

#[derive(Default)]
pub(crate) struct Scheduler {
    reducer: pressure::Reducer,
    hoister: hoist::Hoister,
    interleaver: interleave::Interleaver,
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
        let code = Code {
            function,
            target,
            cfg,
            liveness,
        };
        let mut budget = plain_budget(code, demand, Stress::None);
        if self.reducer.run(code, demand, &budget, &mut self.order) {
            liveness.reorder(function, target, cfg, &self.order)?;
            let code = Code {
                function,
                target,
                cfg,
                liveness,
            };
            demand.follow_steps(code);
            budget = plain_budget(code, demand, Stress::None);
        }
        // Before RDNA a wave issues only once in four cycles, which covers the latency of
        // arithmetic.
        let interleaves = target.generation() >= Generation::Gfx10;
        let spare = |demand: &Demand| {
            [0, 1, 2].map(|bank| budget.limits[bank].saturating_sub(demand.peak[bank] + GAPS))
        };
        let kept = spare(demand).map(|spare| {
            if interleaves {
                (spare / 3).min(KEPT_FOR_INTERLEAVING)
            } else {
                0
            }
        });
        self.hoister.run(
            Code {
                function,
                target,
                cfg,
                liveness,
            },
            demand,
            [0, 1, 2].map(|bank| budget.limits[bank] - kept[bank]),
        );
        self.hoister.apply(function, liveness, &mut self.merger);
        if interleaves {
            self.interleaver
                .run(function, liveness, &mut self.merger, spare(demand));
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
