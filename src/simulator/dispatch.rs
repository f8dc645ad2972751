//! What to run, and how strictly.

use super::{Arg, Error, WaveOrder};
use rgcn_sim::Launch;

/// One launch of a kernel. Start from [`Dispatch::new`], add arguments, and set fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Dispatch {
    /// The kernel's name.
    pub kernel: String,
    /// How many work-groups there are along each axis.
    pub groups: [u32; 3],
    /// The work-items in a work-group.
    pub work_group_size: [u32; 3],
    /// The explicit arguments. The hidden ones are filled in.
    pub args: Vec<Arg>,
    /// The bytes of LDS that the launch adds to the kernel's own.
    pub dynamic_lds_bytes: u32,
    /// The bytes of scratch that each work-item gets in addition, if the depth of the kernel's
    /// stack is unknown.
    pub dynamic_stack_bytes: u32,
    /// Lets the launch succeed with warnings: races, a barrier that only some waves reach, and
    /// hazards that LLVM's code has. A correct kernel can cause the first two, as when its waves
    /// synchronise through flags. Otherwise the first warning is the launch's error.
    pub allow_warnings: bool,
    /// Lets the kernel store undefined values, such as padding.
    /// [`Device::undefined_bits`](super::Device::undefined_bits) finds them.
    pub allow_undefined_stores: bool,
    /// Lets a scalar load see a store that nothing orders before it, and leaves that to the search
    /// for races.
    pub allow_racing_scalar_loads: bool,
    /// Also looks for races between work-groups.
    pub find_global_races: bool,
    /// Moves the results of approximate instructions within their documented error.
    pub perturb: bool,
    /// The order in which the waves of a work-group take their turns.
    pub wave_order: WaveOrder,
    /// Chooses the junk in undefined registers and memory, the errors of `perturb`, and a shuffled
    /// order of waves.
    pub seed: u64,
    /// The most wave instructions to execute.
    pub step_limit: u64,
    /// Fills in [`Statistics::cycles`](super::Statistics::cycles), which slows the simulator down.
    pub estimate_cycles: bool,
    /// How many threads may run work-groups, or 0 for one on each core. The outcome is the same.
    pub threads: usize,
}

impl Dispatch {
    /// The default of `dynamic_stack_bytes`.
    pub const DYNAMIC_STACK_BYTES: u32 = Launch::DEFAULT_DYNAMIC_STACK;
    /// The default of `step_limit`.
    pub const STEP_LIMIT: u64 = Launch::DEFAULT_STEP_LIMIT;

    /// A launch of `groups` work-groups with no arguments yet, on all cores.
    pub fn new(kernel: &str, groups: [u32; 3], work_group_size: [u32; 3]) -> Dispatch {
        Dispatch {
            kernel: kernel.to_owned(),
            groups,
            work_group_size,
            args: Vec::new(),
            dynamic_lds_bytes: 0,
            dynamic_stack_bytes: Dispatch::DYNAMIC_STACK_BYTES,
            allow_warnings: false,
            allow_undefined_stores: false,
            allow_racing_scalar_loads: false,
            find_global_races: false,
            perturb: false,
            wave_order: WaveOrder::Forward,
            seed: 0,
            step_limit: Dispatch::STEP_LIMIT,
            estimate_cycles: false,
            threads: 0,
        }
    }

    /// Appends an argument: a buffer, an image, a number, or the bytes of a value.
    #[must_use]
    pub fn arg(mut self, arg: impl Into<Arg>) -> Dispatch {
        self.args.push(arg.into());
        self
    }

    pub(super) fn launch(&self) -> Result<Launch, Error> {
        let mut axes = self.groups.iter().zip(self.work_group_size);
        if axes.any(|(count, size)| count.checked_mul(size).is_none()) {
            let why = "the grid has 2^32 work-items or more along one axis";
            return Err(Error::Launch(why.into()));
        }
        Ok(Launch {
            args: self.args.clone(),
            dynamic_lds: self.dynamic_lds_bytes,
            dynamic_stack: self.dynamic_stack_bytes,
            allow_undefined_stores: self.allow_undefined_stores,
            allow_racing_scalar_loads: self.allow_racing_scalar_loads,
            find_global_races: self.find_global_races,
            perturb: self.perturb,
            wave_order: self.wave_order,
            seed: self.seed,
            step_limit: self.step_limit,
            estimate_cycles: self.estimate_cycles,
            threads: self.threads,
            ..Launch::of_groups(&self.kernel, self.groups, self.work_group_size)
        })
    }
}
