//! What is done for a kernel whose values, in the best order that was found, do not fit in its VGPRs
//! or cost it waves.

use rgcn_gpus::{Feature, Target};
use rgcn_isa::mir::{Bank, Function};

use crate::assign::{overhead, plain_budget};
use crate::banks::Webs;
use crate::cfg::Graph;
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
/// A loop with fewer loads waits too little for more waves to help.
const STEPS_PER_LOAD: usize = 20;
/// For the sake of waves, a loop makes one value again for so many of its steps, and keeps this many
/// VGPRs for the scheduler.
const STEPS_PER_REMADE: u32 = 12;
const ROOM_WITH_MORE_WAVES: u32 = 12;
/// Each eviction looks at every live value. With more than this the assignment spills, for less.
const MAX_DEMAND: u32 = 1024;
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
        let (mut aim, agprs) = self.aim(function, target, options.stress);
        let code = Code::new(function, target, &self.cfg, &self.liveness);
        // Around calls and whole-wave code, the assignment knows better what must leave its register.
        let has_stack = function.info.frame.has_stack();
        let may_spill = !has_stack
            && function.whole_wave_vgprs.is_empty()
            && self.demand.peak[VGPR] <= MAX_DEMAND;
        let fits = self.demand.peak[VGPR] <= aim.most;
        if fits {
            let Some(roomy) = self.limit_for_more_waves(code).filter(|_| may_spill) else {
                return Ok(());
            };
            (aim.roomy, aim.spare[AGPR]) = (roomy, 0);
        }
        if options.check {
            // The order so far is about to become the function's own.
            check::check_order(code).map_err(Error::Check)?;
        }
        let multiplies = || {
            (self.liveness.steps[self.liveness.blocks[0].start as usize..].iter())
                .any(|step| step.traits.contains(Traits::MATRIX))
        };
        // A call overwrites AGPRs, and a function adds them to the count of each kernel that reaches it.
        if !fits && agprs > 0 && target.has(Feature::Gfx90aInsts) && (!has_stack || multiplies()) {
            let mut webs = Webs::gather(code);
            if webs.choose(code, &self.demand, aim, agprs) {
                webs.apply(function, &self.liveness);
                self.analyse(function, target)?;
                aim = self.aim(function, target, options.stress).0;
            }
        }
        if !may_spill || !fits && self.demand.peak[VGPR] <= aim.most {
            return Ok(());
        }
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

    /// With the number of AGPRs that there are.
    fn aim(&self, function: &Function, target: Target, stress: Stress) -> (Aim, u32) {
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
            roomy: most - most / VGPRS_PER_ROOM,
            most,
            spare: [
                limits[SGPR].saturating_sub(peak[SGPR] + overhead[SGPR] + KEPT_SGPRS),
                0,
                agprs.saturating_sub(needed_agprs),
            ],
        };
        (aim, agprs)
    }

    /// The VGPRs to get down to, if making a few cheap values again in the fullest loop gains waves.
    fn limit_for_more_waves(&self, code: Code) -> Option<u32> {
        if !code.cfg.has_loops() {
            return None;
        }
        let (budget, peak) = (
            plain_budget(code, &self.demand, Stress::None),
            self.demand.peak[VGPR],
        );
        if budget.waves_with(0) == budget.waves() {
            return None;
        }
        let is_fullest = |&block: &u32| {
            code.cfg.node(Graph::Lane, block).is_header()
                && self.demand.loop_peaks[block as usize][VGPR] == peak
        };
        let header = (0..code.function.layout.len() as u32).find(is_fullest)?;
        let span = code.liveness.loop_span(code.cfg, Graph::Lane, header);
        let steps = &code.liveness.steps[span.range()];
        let loads = steps
            .iter()
            .filter(|step| step.traits.contains(Traits::VMEM))
            .count();
        if loads * STEPS_PER_LOAD < steps.len() {
            return None;
        }
        let is_cheap =
            |&dword: &u32| spill::cheap_definition(code, code.function.owner(dword)).is_some();
        let cheap = code
            .liveness
            .live_through(Graph::Lane, header)
            .filter(is_cheap)
            .count() as u32;
        let affordable = cheap.min((span.end - span.start) / STEPS_PER_REMADE);
        let room = ROOM_WITH_MORE_WAVES;
        let waves = budget.waves_with(peak.saturating_sub(affordable) + room);
        (waves > budget.waves()).then(|| budget.limits_at(waves)[VGPR] - room)
    }
}
