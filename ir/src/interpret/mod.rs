//! The reference interpreter: what a kernel means, as `docs/ir.md` words it.
//!
//! It runs whole work-groups, a wave at a time, on a verified module. Every bit of every value and
//! of memory is either defined or not, so a run also tells which of its results compiled code has
//! to match.

mod access;
mod cross_lane;
mod dispatch;
mod memory;
mod order;
mod pure;
mod wave;

use cranelift_entity::SecondaryMap;

use crate::{FunctionId, GlobalId, Module, Position, Space};
use memory::{Arena, Region};

/// Where variables and the launch's own data lie. Buffers that [`Interpreter::alloc`] adds follow.
const FIRST_ADDRESS: u64 = 0x5500_0000_0000;

/// A kernel's argument.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    /// Its bytes. Those that are missing are undefined.
    Bytes(Vec<u8>),
    /// A pointer to this many bytes of LDS.
    Local(u32),
}

impl Argument {
    pub fn pointer(address: u64) -> Argument {
        Argument::Bytes(address.to_le_bytes().to_vec())
    }
}

#[derive(Clone, Debug)]
pub struct Launch {
    pub kernel: FunctionId,
    /// In work-items. The last group along an axis may be partial.
    pub grid: [u32; 3],
    pub group_size: [u32; 3],
    pub dimensions: u16,
    pub global_offset: [u64; 3],
    /// 32 or 64.
    pub wave_size: u32,
    pub args: Vec<Argument>,
    pub dynamic_lds: u32,
    /// The first bytes of each work-group's LDS, which is otherwise undefined.
    pub preset_lds: Vec<u8>,
    /// The most instructions that all waves together may run.
    pub step_limit: u64,
    /// Counts as undefined whatever may differ between correct compilations: approximate results,
    /// those of floats with relaxing flags, the sign and payload of a NaN that arithmetic produces,
    /// and what a contended atomic operation returns.
    pub strict: bool,
}

impl Launch {
    pub fn new(kernel: FunctionId, grid: [u32; 3], group_size: [u32; 3], wave_size: u32) -> Launch {
        Launch {
            kernel,
            grid,
            group_size,
            dimensions: grid.iter().rposition(|&size| size > 1).unwrap_or(0) as u16 + 1,
            global_offset: [0; 3],
            wave_size,
            args: Vec::new(),
            dynamic_lds: 0,
            preset_lds: Vec::new(),
            step_limit: 100_000_000,
            strict: false,
        }
    }
}

/// What a finished run has seen.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// Instructions run, each counted once for its wave.
    pub steps: u64,
    /// Whether an undefined bit was stored to global memory.
    pub stored_undefined: bool,
    /// Whether two work-items used one byte with no barrier between, one of them changing it, and
    /// not both atomically. Synchronising through atomics does not count as a barrier.
    pub raced: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FaultKind {
    #[error("the launch does not suit the kernel")]
    BadLaunch,
    #[error("the address {0:#x} is out of bounds")]
    OutOfBounds(u64),
    #[error("the address {0:#x} is not as aligned as the access says")]
    Misaligned(u64),
    #[error("the address {0:#x} is read-only")]
    ReadOnly(u64),
    #[error("an undefined value decides an address, a length or a branch")]
    Undefined,
    #[error("a call goes to {0:#x}, where there is no function of its type")]
    BadCallee(u64),
    #[error("a lane trapped")]
    Trap,
    #[error("a lane reached `unreachable`")]
    Unreachable,
    #[error("a limit on steps, calls or memory was reached")]
    Limit,
    #[error("the meaning of `{0}` depends on the target")]
    TargetDependent(&'static str),
}

/// Why a run stopped early.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("in `{function}`: {kind}")]
pub struct Fault {
    pub kind: FaultKind,
    pub function: String,
    pub position: Position,
}

/// A module with its global memory, which lasts from one launch to the next.
pub struct Interpreter<'a> {
    module: &'a Module,
    global: Arena,
    addresses: SecondaryMap<GlobalId, u64>,
    layout: u32,
}

impl<'a> Interpreter<'a> {
    pub fn new(module: &'a Module) -> Interpreter<'a> {
        Interpreter::with_layout(module, 0)
    }

    /// Each small number gives other addresses to variables, slots, arguments and apertures. A
    /// result that changes with it depends on choices that a compiler is free to make.
    pub fn with_layout(module: &'a Module, layout: u32) -> Interpreter<'a> {
        let mut this = Interpreter {
            module,
            global: Arena::default(),
            addresses: SecondaryMap::new(),
            layout,
        };
        let globals = || {
            module
                .globals
                .iter()
                .filter(|(_, global)| global.space != Space::Local)
        };
        for (id, global) in globals() {
            this.addresses[id] = this.free_address(global.align);
            this.global.insert(Region::zeros(
                this.addresses[id],
                global.size.min(memory::MAX_REGION) as usize,
            ));
        }
        for (id, global) in globals() {
            if let crate::Origin::Alias { to, offset } = global.origin {
                this.addresses[id] = this.addresses[to] + offset;
            }
        }
        for (id, global) in globals().filter(|(_, global)| global.origin == crate::Origin::Data) {
            let region = this.global.starting_at_mut(this.addresses[id]);
            region.is_read_only = global.is_immutable;
            region.define(0, &global.bytes);
            for pointer in &global.pointers {
                let address = this.addresses[pointer.to].wrapping_add_signed(pointer.addend);
                region.define(pointer.offset as usize, &address.to_le_bytes());
            }
        }
        this
    }

    fn free_address(&self, align: u32) -> u64 {
        let first = FIRST_ADDRESS + u64::from(self.layout) * 0x0101_0101_0101;
        (self.global.end_below(FIRST_ADDRESS * 2).max(first) + (1 << 20))
            .next_multiple_of(align.into())
    }

    /// Adds a buffer and gives its address.
    pub fn alloc(&mut self, contents: &[u8]) -> u64 {
        let address = self.free_address(256);
        self.alloc_at(address, contents);
        address
    }

    /// Adds a buffer where no other lies.
    pub fn alloc_at(&mut self, address: u64, contents: &[u8]) {
        let mut region = Region::zeros(address, contents.len());
        region.define(0, contents);
        self.global.insert(region);
    }

    /// The address of a global or constant variable.
    pub fn variable(&self, id: GlobalId) -> u64 {
        self.addresses[id]
    }

    /// The contents of the buffer or variable that starts at `address`.
    pub fn read(&self, address: u64) -> &[u8] {
        &self.global.starting_at(address).bytes
    }

    /// For each of those bytes, the bits that are undefined.
    pub fn undefined_bits(&self, address: u64) -> &[u8] {
        &self.global.starting_at(address).undefined
    }

    /// Runs the work-groups one after another.
    pub fn run(&mut self, launch: &Launch) -> Result<Summary, Fault> {
        dispatch::run(self, launch)
    }
}

/// One lane of a value, and which of its bits are undefined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Word {
    bits: u64,
    undefined: u64,
}

impl Word {
    const fn known(bits: u64) -> Word {
        Word { bits, undefined: 0 }
    }

    const fn unknown(ty: crate::Type) -> Word {
        Word {
            bits: 0,
            undefined: ty.lane_mask(),
        }
    }

    fn defined(self) -> Option<u64> {
        (self.undefined == 0).then_some(self.bits)
    }

    /// The bits of a word that decides what happens next.
    fn deciding(self) -> Result<u64, FaultKind> {
        self.defined().ok_or(FaultKind::Undefined)
    }

    /// Moves the bits and their marks alike.
    fn map(self, change: impl Fn(u64) -> u64) -> Word {
        Word {
            bits: change(self.bits),
            undefined: change(self.undefined),
        }
    }
}

/// One work-item's value: a word for each lane of a vector, or the parts of a buffer pointer.
type Words = smallvec::SmallVec<[Word; 8]>;

#[cfg(test)]
mod tests;
