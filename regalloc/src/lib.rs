//! Scheduling and register allocation: machine IR in, a kernel with physical registers out.
//!
//! Internal to rgcn: this crate has no stable interface. `docs/internals/register-allocation.md`
//! gives the design.

mod affinity;
mod assign;
mod banks;
mod budget;
mod cfg;
mod check;
mod constraints;
mod demand;
mod edits;
mod frame;
mod liveness;
mod location;
mod relief;
mod schedule;
mod sets;
mod spill;
mod splice;
mod steps;
#[cfg(test)]
mod tests;
mod uses;

use rgcn_gpus::{Feature, Target};
use rgcn_isa::Buffers;
use rgcn_isa::mir::{Bank, Function, VReg};
use rgcn_isa::program::Kernel;

/// To a kernel with more instructions, a scratch descriptor costs less than the chance of a second
/// attempt.
const MOST_INSTRUCTIONS_TO_TRY_WITHOUT_SCRATCH: usize = 30_000;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Reorder instructions to save registers and to hide latency.
    pub schedule: bool,
    /// Prove with the symbolic checker that the result does what the machine IR says.
    pub check: bool,
    pub stress: Stress,
    /// Bounds the result, with its spill code.
    pub most_instructions: Option<usize>,
}

/// Ways to make ordinary kernels take the allocator's rare paths, for tests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stress {
    #[default]
    None,
    /// Allow only as many registers as the widest instruction needs.
    Spill,
    /// As `Spill`, with every slot in scratch memory and none in a VGPR's lanes or an AGPR.
    SpillToMemory,
    /// Allow only as many registers as are live at once, ignore affinities, and place values all
    /// over the file.
    Scatter,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(
        "one instruction needs {needed} registers of bank {bank:?}, and a work-group of this size leaves {available}"
    )]
    TooFewRegisters {
        bank: Bank,
        needed: u32,
        available: u32,
    },
    #[error("the code has more instructions than its limit")]
    TooLarge,
    /// In the inline assembly with this [`origin`](rgcn_isa::mir::Assembly::origin).
    #[error("{message}")]
    Assembly { origin: u32, message: String },
    #[error("malformed machine IR: {0}")]
    Malformed(&'static str),
    #[error("malformed machine IR: {0} is used but never defined")]
    Undefined(VReg),
    #[error("internal error in register allocation: {0}")]
    Internal(&'static str),
    #[error("the register allocation is wrong: {0}")]
    Check(String),
}

/// A function with what every pass knows about it.
#[derive(Clone, Copy)]
struct Code<'a> {
    function: &'a Function,
    target: Target,
    cfg: &'a cfg::Cfg,
    liveness: &'a liveness::Liveness,
}

impl<'a> Code<'a> {
    #[inline]
    fn new(
        function: &'a Function,
        target: Target,
        cfg: &'a cfg::Cfg,
        liveness: &'a liveness::Liveness,
    ) -> Self {
        Code {
            function,
            target,
            cfg,
            liveness,
        }
    }
}

/// Keeps its buffers from one kernel to the next.
#[derive(Default)]
pub struct Allocator {
    cfg: cfg::Cfg,
    liveness: liveness::Liveness,
    demand: demand::Demand,
    scheduler: schedule::Scheduler,
    groups: affinity::Groups,
    assigner: Box<assign::Assigner>,
    trace: check::Trace,
}

impl Allocator {
    /// Replaces the contents of `kernel` with the code of `function`, which may gain spill code and
    /// a scratch descriptor.
    pub fn allocate(
        &mut self,
        function: &mut Function,
        target: Target,
        options: &Options,
        kernel: &mut Kernel,
    ) -> Result<(), Error> {
        // The descriptor takes four registers, so only a kernel that turns out to spill to memory
        // pays for it.
        let lacks_scratch =
            !target.has(Feature::ArchitectedScratch) && !function.has_scratch_descriptor(target);
        let tries_without =
            lacks_scratch && function.insts().len() <= MOST_INSTRUCTIONS_TO_TRY_WITHOUT_SCRATCH;
        if tries_without {
            self.schedule_and_assign(function, target, options, kernel)?;
        }
        if !tries_without || kernel.info.inputs.scratch && !function.has_scratch_descriptor(target)
        {
            if lacks_scratch {
                add_scratch_descriptor(function, target)?;
            }
            self.schedule_and_assign(function, target, options, kernel)?;
        }
        if options.check {
            let code = Code::new(function, target, &self.cfg, &self.liveness);
            check::check(code, kernel, &self.trace).map_err(Error::Check)?;
        }
        if !self.assigner.sites.is_empty() {
            splice::run(function, &self.assigner.sites, target, kernel)?;
        }
        if function.info.frame.has_stack() {
            frame::add(function, &self.assigner.whole_wave, target, kernel);
        }
        Ok(())
    }

    fn analyse(&mut self, function: &Function, target: Target) -> Result<(), Error> {
        self.liveness.compute(function, target, &self.cfg)?;
        self.demand
            .compute(Code::new(function, target, &self.cfg, &self.liveness));
        Ok(())
    }

    fn schedule_and_assign(
        &mut self,
        function: &mut Function,
        target: Target,
        options: &Options,
        kernel: &mut Kernel,
    ) -> Result<(), Error> {
        // This outlives the buffers below, and above them in the heap it would keep their memory
        // from being returned.
        kernel.clear_code();
        kernel.blocks.reserve_exact(function.layout.len());
        self.cfg.compute(function)?;
        self.liveness.thresholds = if options.stress == Stress::None {
            liveness::Thresholds::default()
        } else {
            liveness::Thresholds::LOW
        };
        self.analyse(function, target)?;
        if options.schedule {
            let (cfg, liveness, demand) = (&self.cfg, &mut self.liveness, &mut self.demand);
            self.scheduler
                .reduce_pressure(function, target, cfg, liveness, demand)?;
            self.relieve(function, target, options)?;
            let (cfg, liveness, demand) = (&self.cfg, &mut self.liveness, &mut self.demand);
            self.scheduler
                .hide_latency(function, target, cfg, liveness, demand)?;
        }
        let buffers = Buffers::for_size(function.insts().len());
        buffers.done_with(&mut self.scheduler);
        buffers.done_with(&mut self.demand.pressure);
        self.liveness.done_with_scratch(buffers);
        let code = Code::new(function, target, &self.cfg, &self.liveness);
        let affinities = if options.stress == Stress::Scatter {
            &[]
        } else {
            &self.liveness.affinities[..]
        };
        self.groups
            .compute(function, affinities, &self.liveness.lives, target);
        self.groups.done_with_scratch(buffers);
        self.assigner.run(
            code,
            (&self.demand, &self.groups),
            options,
            kernel,
            &mut self.trace,
        )
    }
}

fn add_scratch_descriptor(function: &mut Function, target: Target) -> Result<(), Error> {
    if let Some(assembly) = function.assembly_in_the_way_of_scratch() {
        let message = format!(
            "in inline assembly, {} cannot hold an operand, because spill code needs them",
            Function::SCRATCH_DESCRIPTOR
        );
        return Err(Error::Assembly {
            origin: assembly.origin,
            message,
        });
    }
    function.add_scratch_descriptor(target);
    Ok(())
}
