//! Registers that hold no value of their own: temporaries for moves, and VGPRs whose lanes hold
//! SGPRs.
//!
//! Most kernels need none, so they are claimed as the need arises, from the registers that no code
//! has named yet. Those that can be foreseen are set aside at the start. If that is not enough the
//! walk starts again with more.

use rgcn_isa::mir::Bank;

use super::ahead::is_flooded;
use super::mask::Mask;
use super::{Walk, call, overhead};
use crate::budget::Budget;
use crate::demand::{Counts, Demand, max_counts};
use crate::location::PhysReg;
use crate::{Code, Stress};

/// At most one VGPR in this many holds SGPRs. Any more SGPRs go to scratch.
const VGPRS_PER_LANE_REGISTER: u32 = 4;
/// A slot outlasts the peak that caused it, so more SGPRs have one than the demand alone says.
const SPILL_MARGIN: u32 = 8;

#[derive(Clone, Copy)]
pub(super) enum Temporary {
    /// Breaks a cycle of scalar moves, or carries a scalar from one slot to another.
    Scalar,
    /// Holds a scratch offset that does not fit in the instruction.
    Offset,
    /// Keeps the low half of EXEC while a scalar goes to or from scratch.
    Exec,
    /// Breaks a cycle of vector moves, or holds an offset in a function's frame that does not fit
    /// in the instruction.
    VectorCycle,
    /// Carries a vector value between two places that no one instruction connects.
    Vector,
}

const SCALAR_TEMPORARIES: u32 = 3;
const VECTOR_TEMPORARIES: u32 = 2;
/// How often the walk starts again with just what it claimed, before it sets aside all that it
/// could.
const MAX_FRUGAL_ATTEMPTS: u32 = 3;

#[derive(Clone, Copy, Default)]
pub(super) struct Spares {
    /// How many registers to set aside at the start.
    planned: Counts,
    attempt: u32,
    max_lane_registers: u32,
    pool: [Mask; 3],
    claimed: Counts,
    ran_short: bool,
    temporaries: [Option<PhysReg>; (SCALAR_TEMPORARIES + VECTOR_TEMPORARIES) as usize],
    lane_registers: u32,
    /// The registers that a callee keeps, in code that has a stack.
    pub preserved: [Mask; 3],
}

impl Spares {
    pub fn estimate(code: Code, demand: &Demand, stress: Stress, most: Counts) -> Spares {
        let (
            mut spares,
            Code {
                function, target, ..
            },
        ) = (Spares::default(), code);
        let launchable = target
            .register_budget(1, function.info.work_group_size_limit())
            .vgprs;
        let floor = max_counts(code.liveness.floor, call::floor(function))[Bank::Vgpr as usize];
        let room = launchable.saturating_sub(
            floor + overhead(function, target)[Bank::Vgpr as usize] + VECTOR_TEMPORARIES,
        );
        spares.max_lane_registers = match stress {
            Stress::SpillToMemory => 0,
            _ => (launchable / VGPRS_PER_LANE_REGISTER).min(room),
        };
        let sgprs =
            demand.peak[Bank::Sgpr as usize] + overhead(function, target)[Bank::Sgpr as usize];
        if let Some(excess @ 1..) = sgprs.checked_sub(most[Bank::Sgpr as usize]) {
            let is_flooded = is_flooded(demand, most);
            let spilled = if is_flooded { sgprs } else { excess };
            let lane_registers = (spilled + SPILL_MARGIN).div_ceil(target.wave_size());
            // Some are then sure to go to scratch, which takes the temporaries.
            if is_flooded && (1..lane_registers).contains(&spares.max_lane_registers) {
                spares.planned = spares.all();
                return spares;
            }
            spares.planned = [1, lane_registers.min(spares.max_lane_registers), 0];
        }
        if demand.peak[Bank::Vgpr as usize] + spares.planned[Bank::Vgpr as usize]
            > most[Bank::Vgpr as usize]
        {
            spares.planned[Bank::Sgpr as usize] += 1;
            spares.planned[Bank::Vgpr as usize] += 1;
        }
        spares
    }

    fn all(&self) -> Counts {
        [
            SCALAR_TEMPORARIES,
            VECTOR_TEMPORARIES + self.max_lane_registers,
            0,
        ]
    }

    pub fn are_planned(&self) -> bool {
        self.planned != [0; 3]
    }

    pub fn budget(&self, code: Code, demand: &Demand, stress: Stress) -> Budget {
        let Code {
            function, target, ..
        } = code;
        let overhead = overhead(function, target);
        let with_spares = |counts: Counts| {
            [0, 1, 2].map(|bank| counts[bank] + overhead[bank] + self.planned[bank])
        };
        let floor = max_counts(code.liveness.floor, call::floor(function));
        Budget::new(
            function,
            target,
            with_spares(demand.peak),
            with_spares(floor),
            stress,
        )
    }

    /// The plan for the next attempt: what this one claimed, or failing that, all that any could.
    pub fn widened(&self) -> Option<Spares> {
        let fresh = Spares {
            max_lane_registers: self.max_lane_registers,
            ..Spares::default()
        };
        let claimed = max_counts(self.planned, self.claimed);
        if claimed != self.planned && self.attempt < MAX_FRUGAL_ATTEMPTS {
            return Some(Spares {
                planned: claimed,
                attempt: self.attempt + 1,
                ..fresh
            });
        }
        (self.attempt != u32::MAX).then_some(Spares {
            planned: self.all(),
            attempt: u32::MAX,
            ..fresh
        })
    }

    pub fn ran_short(&self) -> bool {
        self.ran_short
    }
}

impl Walk<'_> {
    pub(super) fn set_spares_aside(&mut self) {
        for bank in Bank::ALL
            .into_iter()
            .filter(|_| self.spares.planned != [0; 3])
        {
            let limit = self.budget.limits[bank as usize];
            let pool =
                Mask::below(limit) & !Mask::below(limit - self.spares.planned[bank as usize]);
            self.registers.file_mut(bank).allowed &= !pool;
            self.spares.pool[bank as usize] = pool;
        }
    }

    pub(super) fn temporary(&mut self, role: Temporary) -> PhysReg {
        if let Some(place) = self.spares.temporaries[role as usize] {
            return place;
        }
        let place = self.claim(if (role as u32) < SCALAR_TEMPORARIES {
            Bank::Sgpr
        } else {
            Bank::Vgpr
        });
        self.spares.temporaries[role as usize] = Some(place);
        place
    }

    /// One more VGPR for spilled SGPRs.
    pub(super) fn claim_lane_register(&mut self) -> Option<u8> {
        if self.spares.lane_registers >= self.spares.max_lane_registers {
            return None;
        }
        let place = if self.function.info.frame.has_calls {
            self.claim_preserved_vgpr()?
        } else {
            self.claim(Bank::Vgpr)
        };
        self.spares.lane_registers += 1;
        self.whole_wave.push(place.index);
        Some(place.index)
    }

    fn claim_preserved_vgpr(&mut self) -> Option<PhysReg> {
        loop {
            let file = self.registers.file(Bank::Vgpr);
            let unused = file.allowed & !file.touched & self.spares.preserved[Bank::Vgpr as usize];
            match unused
                .first()
                .filter(|_| file.allowed.len() > self.liveness.floor[Bank::Vgpr as usize])
            {
                Some(index) => return Some(self.withdraw(PhysReg::new(Bank::Vgpr, index))),
                None => self.grow(Bank::Vgpr).then_some(())?,
            }
        }
    }

    /// An AGPR for a spilled VGPR, if the values that belong in AGPRs can do without it.
    pub(super) fn claim_agpr(&mut self) -> Option<PhysReg> {
        // A call overwrites AGPRs, and a function would add them to the count of each kernel that
        // reaches it.
        if self.function.info.frame.has_stack() {
            return None;
        }
        let agprs = Bank::Agpr as usize;
        let needed = self.demand.peak[agprs] + self.liveness.floor[agprs];
        let file = self.registers.file(Bank::Agpr);
        let last = file
            .allowed
            .last()
            .filter(|&last| !file.touched.contains(last) && file.allowed.len() > needed)?;
        // With no other use for them, count up, so that the kernel asks for no more than it spills.
        let index = if needed == 0 {
            file.allowed.first()?
        } else {
            last
        };
        Some(self.withdraw(PhysReg::new(Bank::Agpr, index)))
    }

    /// Takes a register out of use for good. If there is none, the walk goes on with a wrong one,
    /// only to count how many the next attempt needs.
    fn claim(&mut self, bank: Bank) -> PhysReg {
        self.spares.claimed[bank as usize] += 1;
        if let Some(index) = self.spares.pool[bank as usize].first() {
            self.spares.pool[bank as usize].remove(index);
            return self.withdraw(PhysReg::new(bank, index));
        }
        let file = self.registers.file(bank);
        let untouched = file.allowed & !file.touched;
        // In the middle of the VGPRs it would be in the way of tuples. SGPRs have room to spare,
        // and a function does not know how many VGPRs its kernels can afford.
        let untouched = if bank.is_vector() && !self.function.info.frame.is_function {
            untouched.last()
        } else {
            untouched.first()
        };
        match untouched.filter(|_| file.allowed.len() > self.liveness.floor[bank as usize]) {
            Some(index) => self.withdraw(PhysReg::new(bank, index)),
            None => {
                self.spares.ran_short = true;
                PhysReg::new(bank, 0)
            }
        }
    }

    pub(super) fn withdraw(&mut self, place: PhysReg) -> PhysReg {
        self.registers
            .file_mut(place.bank)
            .allowed
            .remove(place.index);
        self.registers.touch(place);
        place
    }
}
