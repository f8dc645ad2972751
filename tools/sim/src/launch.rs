//! What to run, and how strictly.

use crate::Buffer;

/// An explicit argument of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Arg {
    /// A value or a pointer, in little-endian order. It must have the size that the metadata gives.
    Bytes(Vec<u8>),
    /// A pointer to this many bytes of LDS, placed after the static and the dynamic LDS.
    Local(u32),
}

impl From<Buffer> for Arg {
    fn from(buffer: Buffer) -> Arg {
        buffer.address.into()
    }
}

impl From<&[u8]> for Arg {
    fn from(bytes: &[u8]) -> Arg {
        Arg::Bytes(bytes.to_vec())
    }
}

macro_rules! arg_from_number {
    ($($number:ty),*) => {$(
        impl From<$number> for Arg {
            fn from(number: $number) -> Arg {
                Arg::Bytes(number.to_le_bytes().to_vec())
            }
        }
    )*};
}
arg_from_number!(u8, u16, u32, u64, i8, i16, i32, i64, f32, f64);

/// Which work-groups of the grid run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Groups {
    #[default]
    All,
    /// The first and the last this many, counting along X first.
    Ends(u64),
    /// Those with these ids.
    Only(Vec<[u32; 3]>),
}

/// The order in which the waves of a work-group take their turns. Each shows up a missing barrier
/// differently.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum WaveOrder {
    #[default]
    Forward,
    Reverse,
    /// Another for each work-group and each seed.
    Shuffled,
    /// Forward, but each gives way before its first store to global memory. So none sees another's store
    /// in its first loads, as is usual on a GPU.
    Abreast,
}

/// One dispatch of a kernel.
#[derive(Clone, Debug)]
pub struct Launch {
    pub kernel: String,
    /// The size of the grid in work-items. Where `group` does not divide it, the last work-groups
    /// are partial.
    pub grid: [u32; 3],
    pub group: [u32; 3],
    /// What `get_work_dim` returns.
    pub dimensions: u16,
    pub global_offset: [u64; 3],
    /// The explicit arguments. The hidden ones are filled in where the metadata lists them. Without
    /// metadata, each argument is aligned to its size, up to 8 bytes.
    pub args: Vec<Arg>,
    /// The bytes of LDS that follow the kernel's static LDS.
    pub dynamic_lds: u32,
    /// The bytes of scratch that each lane gets beyond the static size, if the kernel has a dynamic
    /// stack.
    pub dynamic_stack: u32,
    /// The size of the buffer for `printf`, if the kernel takes one.
    pub printf_bytes: u32,
    pub groups: Groups,
    /// What each work-group finds at the start of its LDS. The rest is undefined.
    pub preset_lds: Vec<u8>,
    /// Chooses the junk in undefined registers and memory, the errors of `perturb`, and a shuffled
    /// order of waves.
    pub seed: u64,
    /// The most wave instructions to execute.
    pub step_limit: u64,
    /// Lets undefined values into global memory, where [`Device::undefined_bits`](crate::Device)
    /// finds them.
    pub allow_undefined_stores: bool,
    /// Moves the results of `rcp`, `rsq`, `sqrt`, `exp` and `log` within their documented error.
    pub perturb: bool,
    pub wave_order: WaveOrder,
    /// Fills in [`Statistics::cycles`](crate::Statistics), which slows the simulator down.
    pub estimate_cycles: bool,
    /// Also looks for races between work-groups.
    pub find_global_races: bool,
    /// Lets a scalar load see a store that nothing orders before it, and leaves that to the search
    /// for races. In Triton every wave loads a scalar that only one of them goes on to store.
    pub allow_racing_scalar_loads: bool,
    /// How many threads may run work-groups, or 0 for one on each core. The outcome is the same.
    pub threads: usize,
}

impl Launch {
    pub const DEFAULT_DYNAMIC_STACK: u32 = 16 * 1024;
    pub const DEFAULT_STEP_LIMIT: u64 = 1_000_000_000;

    /// A launch of `grid` work-items, with every check on.
    pub fn new(kernel: &str, grid: [u32; 3], group: [u32; 3]) -> Launch {
        Launch {
            kernel: kernel.to_owned(),
            grid,
            group,
            dimensions: grid.iter().rposition(|&size| size > 1).unwrap_or(0) as u16 + 1,
            global_offset: [0; 3],
            args: Vec::new(),
            dynamic_lds: 0,
            dynamic_stack: Launch::DEFAULT_DYNAMIC_STACK,
            printf_bytes: 1 << 20,
            groups: Groups::All,
            preset_lds: Vec::new(),
            seed: 0,
            step_limit: Launch::DEFAULT_STEP_LIMIT,
            allow_undefined_stores: false,
            perturb: false,
            wave_order: WaveOrder::Forward,
            estimate_cycles: false,
            find_global_races: false,
            allow_racing_scalar_loads: false,
            threads: 1,
        }
    }

    /// A launch of `count` whole work-groups.
    pub fn of_groups(kernel: &str, count: [u32; 3], group: [u32; 3]) -> Launch {
        Launch::new(
            kernel,
            std::array::from_fn(|axis| count[axis].saturating_mul(group[axis])),
            group,
        )
    }

    /// Appends an argument.
    pub fn arg(mut self, arg: impl Into<Arg>) -> Launch {
        self.args.push(arg.into());
        self
    }

    /// The number of work-groups along each axis, partial ones included.
    pub fn group_counts(&self) -> [u32; 3] {
        std::array::from_fn(|axis| self.grid[axis].div_ceil(self.group[axis].max(1)))
    }

    /// The ids of the work-groups that run, in order.
    pub fn group_ids(&self) -> Box<dyn Iterator<Item = [u32; 3]> + '_> {
        let [x, y, z] = self.group_counts().map(u128::from);
        let total = x * y * z;
        let id =
            move |index: u128| [index % x, index / x % y, index / x / y].map(|part| part as u32);
        match self.groups {
            Groups::Only(ref ids) => Box::new(ids.iter().copied()),
            Groups::Ends(count) if 2 * u128::from(count) < total => Box::new(
                (0..count.into())
                    .chain(total - u128::from(count)..total)
                    .map(id),
            ),
            Groups::All | Groups::Ends(_) => Box::new((0..total).map(id)),
        }
    }
}
