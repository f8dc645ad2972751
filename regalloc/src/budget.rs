//! Chooses an occupancy, and how many registers of each bank it allows.
//!
//! The aim is the most waves at which the demand fits. The assignment may give up waves when it
//! runs short, down to the fewest that the work-group and the source allow. Only then does it
//! spill.

use rgcn_gpus::{Feature, Target};
use rgcn_isa::RegFile;
use rgcn_isa::convention::{FIRST_PRESERVED_VGPR, PRESERVED_VGPR_STRIPE, is_preserved};
use rgcn_isa::mir::{Bank, Function};

use crate::demand::{Counts, max_counts};
use crate::{Error, Stress};

const SGPR: usize = Bank::Sgpr as usize;
const VGPR: usize = Bank::Vgpr as usize;
const AGPR: usize = Bank::Agpr as usize;

/// The registers that an estimate of the demand may be short by.
const SLACK: Counts = [4, 1, 0];

/// The fields are in order of weight.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cost {
    spilled_vgprs: u32,
    lost_waves: u32,
    spilled_sgprs: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Budget {
    /// Registers are numbered below these.
    pub limits: Counts,
    /// If not zero, the preserved VGPRs below the limit, which a function does without while it can.
    pub withheld_vgprs: u32,
    target: Target,
    is_function: bool,
    is_exhausted: [bool; 3],
    work_group_size: u32,
    waves: u32,
    fewest_waves: u32,
    most_waves: u32,
    peak: Counts,
    floor: Counts,
    caps: Counts,
}

impl Budget {
    /// `peak` and `floor` count the registers that are not for values as well.
    pub fn new(
        function: &Function,
        target: Target,
        peak: Counts,
        floor: Counts,
        stress: Stress,
    ) -> Budget {
        let (work_group_size, asked) = (function.info.work_group_size_limit(), function.limits);
        let most = target.max_waves_per_simd();
        let launchable = target.min_waves_per_simd(work_group_size).min(most);
        let fewest_waves = asked.min_waves.unwrap_or(1).clamp(launchable, most);
        let lds_bytes = function.info.lds_bytes.saturating_add(asked.dynamic_lds);
        let useful = target.waves_for_lds(lds_bytes, work_group_size);
        let peak = max_counts(peak, floor);
        let caps = match stress {
            Stress::None => [asked.max_sgprs, asked.max_vgprs, asked.max_vgprs]
                .map(|cap| cap.unwrap_or(u32::MAX)),
            Stress::Spill | Stress::SpillToMemory => floor,
            Stress::Scatter => peak,
        };
        let most_waves = useful
            .min(asked.max_waves.unwrap_or(most))
            .max(fewest_waves);
        let mut budget = Budget {
            limits: [0; 3],
            withheld_vgprs: 0,
            target,
            is_function: function.info.frame.is_function,
            is_exhausted: [false; 3],
            work_group_size,
            waves: most_waves,
            most_waves,
            fewest_waves,
            peak,
            floor,
            caps: max_counts(caps, floor),
        };
        // Operands that do not fit are a reason to go below the waves that were asked for, and values that do
        // not are not.
        while budget.fewest_waves > launchable
            && !covers(budget.limits_at(budget.fewest_waves), floor)
        {
            budget.fewest_waves -= 1;
        }
        let most = budget.most();
        let wanted = [SGPR, VGPR, AGPR].map(|bank| peak[bank].min(most[bank]));
        budget.limits = budget.limits_at(budget.waves);
        while budget.waves > budget.fewest_waves && !covers(budget.limits, wanted) {
            budget.waves -= 1;
            budget.limits = budget.limits_at(budget.waves);
        }
        // A function must save the preserved registers that it uses, which takes a stack.
        let frame = function.info.frame;
        if frame.is_function && !frame.has_calls {
            let unsaved = u32::from(FIRST_PRESERVED_VGPR);
            let skipped = peak[VGPR]
                .saturating_sub(unsaved)
                .next_multiple_of(PRESERVED_VGPR_STRIPE.into());
            if unsaved + 2 * skipped <= budget.limits[VGPR] {
                (budget.limits[VGPR], budget.withheld_vgprs) = (unsaved + 2 * skipped, skipped);
            }
        }
        budget
    }

    /// How many registers there are for values.
    pub fn usable(&self) -> Counts {
        let [sgprs, vgprs, agprs] = self.limits;
        [sgprs, vgprs - self.withheld_vgprs, agprs]
    }

    /// Whether a register below the limit is still not to be used.
    pub fn withholds(&self, vgpr: u8) -> bool {
        self.withheld_vgprs != 0 && is_preserved(RegFile::Vgpr, vgpr, self.target)
    }

    pub fn check(&self) -> Result<(), Error> {
        let Some(&bank) = Bank::ALL
            .iter()
            .find(|&&bank| self.limits[bank as usize] < self.floor[bank as usize])
        else {
            return Ok(());
        };
        Err(Error::TooFewRegisters {
            bank,
            needed: self.floor[bank as usize],
            available: self.limits[bank as usize],
        })
    }

    /// What it would cost for this many values to be live at once. Less is better.
    pub fn cost(&self, live: Counts) -> Cost {
        let (target, most) = (
            self.target,
            self.target
                .register_budget(self.fewest_waves, self.work_group_size),
        );
        let [sgprs, vgprs, agprs] = [
            live[SGPR] + SLACK[SGPR],
            live[VGPR] + SLACK[VGPR],
            live[AGPR],
        ];
        let total = target.total_vgprs(vgprs, agprs);
        let waves = target
            .waves_for_vgprs(total)
            .min(target.waves_for_sgprs(sgprs + target.extra_sgprs(true, true)));
        Cost {
            spilled_vgprs: total
                .saturating_sub(most.total_vgprs)
                .max(vgprs.saturating_sub(most.vgprs.min(self.caps[VGPR]))),
            lost_waves: self.most_waves - waves.clamp(self.fewest_waves, self.most_waves),
            spilled_sgprs: sgprs.saturating_sub(most.sgprs.min(self.caps[SGPR])),
        }
    }

    pub fn waves(&self) -> u32 {
        self.waves
    }

    /// The most waves that the kernel could use, if these many VGPRs were enough.
    pub fn waves_with(&self, vgprs: u32) -> u32 {
        let fits = |&waves: &u32| {
            let limits = self.limits_at(waves);
            covers(limits, [self.peak[SGPR], vgprs, self.peak[AGPR]])
        };
        (self.waves..=self.most_waves)
            .rfind(fits)
            .unwrap_or(self.waves)
    }

    /// The limits with the fewest waves.
    pub fn most(&self) -> Counts {
        self.limits_at(self.fewest_waves)
    }

    /// Gives up as few waves as will raise the limit of `bank`, if any will.
    pub fn grow(&mut self, bank: Bank) -> bool {
        if self.is_exhausted[bank as usize] {
            return false;
        }
        let at_no_cost = self.limits_at(self.waves)[bank as usize];
        if self.usable()[bank as usize] < at_no_cost && bank == Bank::Vgpr && self.is_function {
            (self.limits[VGPR], self.withheld_vgprs) = (at_no_cost, 0);
            return true;
        }
        let bank = bank as usize;
        let gains = |&waves: &u32| {
            let limits = self.limits_at(waves);
            limits[bank] > self.limits[bank] && covers(limits, self.limits)
        };
        let Some(waves) = (self.fewest_waves..self.waves).rev().find(gains) else {
            self.is_exhausted[bank] = true;
            return false;
        };
        (self.waves, self.limits) = (waves, self.limits_at(waves));
        true
    }

    pub fn limits_at(&self, waves: u32) -> Counts {
        let budget = self.target.register_budget(waves, self.work_group_size);
        let mut limits = [budget.sgprs, budget.vgprs, budget.agprs];
        if self.target.has(Feature::UnifiedVgprFile) {
            limits[VGPR] = self.share_of_vgprs(budget.total_vgprs).min(budget.vgprs);
            limits[AGPR] = (budget.total_vgprs - limits[VGPR]).min(budget.agprs);
        }
        // Where no value is in an AGPR, all of them are for spills.
        let caps = [
            self.caps[SGPR],
            self.caps[VGPR],
            if self.peak[AGPR] > 0 {
                self.caps[AGPR]
            } else {
                u32::MAX
            },
        ];
        [SGPR, VGPR, AGPR].map(|bank| limits[bank].min(caps[bank]))
    }

    /// The part of a shared file that goes to VGPRs. The AGPRs start at a multiple of four.
    fn share_of_vgprs(&self, total: u32) -> u32 {
        let (vgprs, agprs) = (self.peak[VGPR].next_multiple_of(4), self.peak[AGPR]);
        let share = match total.checked_sub(vgprs + agprs) {
            _ if agprs == 0 => total,
            Some(spare) => vgprs + spare / 2,
            None => (total.saturating_sub(agprs).max(vgprs.min(total / 2)))
                .min(total.saturating_sub(self.floor[AGPR]))
                .max(self.floor[VGPR].next_multiple_of(4)),
        };
        share.min(total) / 4 * 4
    }
}

fn covers(limits: Counts, wanted: Counts) -> bool {
    limits
        .iter()
        .zip(wanted)
        .all(|(&limit, wanted)| limit >= wanted)
}
