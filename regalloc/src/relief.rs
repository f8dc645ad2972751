//! What is done for a kernel whose values do not fit in its VGPRs in any order that was found.

use rgcn_gpus::{Feature, Target};
use rgcn_isa::mir::{Bank, Function};

use crate::assign::{overhead, plain_budget};
use crate::banks::Webs;
use crate::spill::{self, Aim};
use crate::steps::Traits;
use crate::{Allocator, Code, Error, Options, Stress, add_scratch_descriptor, check};

const SGPR: usize = Bank::Sgpr as usize;
const VGPR: usize = Bank::Vgpr as usize;
const AGPR: usize = Bank::Agpr as usize;

/// The registers that the assignment needs beyond the values, for alignment and for its moves.
const SLACK: u32 = 2;
/// One VGPR in this many is freed for the scheduler.
const VGPRS_PER_ROOM: u32 = 8;
/// The SGPRs that making values again leaves alone.
const KEPT_SGPRS: u32 = 8;

impl Allocator {
    /// Moves values to AGPRs, and then spills. Leaves liveness and demand up to date.
    pub(crate) fn relieve(
        &mut self,
        function: &mut Function,
        target: Target,
        options: &Options,
    ) -> Result<(), Error> {
        let Some((aim, agprs)) = self.aim(function, target, options.stress) else {
            return Ok(());
        };
        let code = Code::new(function, target, &self.cfg, &self.liveness);
        if options.check {
            // The order so far is about to become the function's own.
            check::check_order(code).map_err(Error::Check)?;
        }
        let has_stack = function.info.frame.has_stack();
        let multiplies = || {
            (self.liveness.steps[self.liveness.blocks[0].start as usize..].iter())
                .any(|step| step.traits.contains(Traits::MATRIX))
        };
        // A call overwrites AGPRs, and a function adds them to the count of each kernel that reaches it.
        if agprs > 0 && target.has(Feature::Gfx90aInsts) && (!has_stack || multiplies()) {
            let mut webs = Webs::gather(code);
            if webs.choose(code, &self.demand, aim, agprs) {
                webs.apply(function, &self.liveness);
                self.analyse(function, target)?;
            }
        }
        // Around calls and whole-wave code, the assignment knows better what must leave its register.
        let Some((aim, _)) = (self.aim(function, target, options.stress))
            .filter(|_| !has_stack && function.whole_wave_vgprs.is_empty())
        else {
            return Ok(());
        };
        let private_bytes = function.info.scratch_bytes;
        let edits = spill::plan(
            function,
            (target, &self.cfg, &self.liveness),
            &self.demand,
            aim,
        );
        edits.apply(function, &self.liveness);
        if function.info.scratch_bytes > private_bytes {
            if !target.has(Feature::ArchitectedScratch) && !function.has_scratch_descriptor(target)
            {
                add_scratch_descriptor(function, target)?;
            }
            function.info.inputs.scratch = true;
        }
        self.analyse(function, target)
    }

    /// With the number of AGPRs that there are. `None` if the values fit.
    fn aim(&self, function: &Function, target: Target, stress: Stress) -> Option<(Aim, u32)> {
        let (code, peak) = (
            Code::new(function, target, &self.cfg, &self.liveness),
            self.demand.peak,
        );
        let (limits, overhead) = (
            plain_budget(code, &self.demand, Stress::None).most(),
            overhead(function, target),
        );
        let mut most = limits[VGPR].saturating_sub(overhead[VGPR] + SLACK);
        if stress != Stress::None {
            most = most.min(self.liveness.floor[VGPR].midpoint(peak[VGPR]));
        }
        let agprs = if stress == Stress::SpillToMemory {
            0
        } else {
            limits[AGPR]
        };
        let needed_agprs = peak[AGPR] + self.liveness.floor[AGPR];
        let aim = Aim {
            roomy: most - most / crate::schedule::tune(8, VGPRS_PER_ROOM as i32) as u32,
            most,
            spare: [
                limits[SGPR].saturating_sub(peak[SGPR] + overhead[SGPR] + KEPT_SGPRS),
                0,
                agprs.saturating_sub(needed_agprs),
            ],
        };
        (peak[VGPR] > most).then_some((aim, agprs))
    }
}
