//! A kernel with its registers assigned, and a module's data: what the emitter takes.
//!
//! A [`Kernel`] holds no branch instructions, wait counts or hazard padding. Those depend on the
//! final order of the code, so they stay data here and the emitter turns them into instructions.

mod data;
mod info;
mod inputs;
mod marker;
mod print;

pub use data::{Binding, Global, GlobalId, GlobalPointer, Origin, Phase};
pub use info::{
    Access, Argument, ArgumentKind, ArgumentSpace, Denormals, HiddenArguments, KernelInfo,
    RegisterCounts, hidden_offset,
};
pub use inputs::{InputLayout, Inputs, WorkGroupIdPlace};
pub use marker::Marker;

use crate::{Inst, Reg};
use std::ops::{BitOr, Range};

/// The code of one kernel, and what its descriptor and metadata say about it.
#[derive(Clone, Debug, Default)]
pub struct Kernel {
    pub info: KernelInfo,
    /// The contents of all blocks.
    pub items: Vec<Item>,
    /// The blocks in their preferred order, with the entry first. The emitter removes empty and
    /// unreachable ones.
    pub blocks: Vec<Block>,
    /// For line tables: from this item on, the code stands for this place in the input. Ascending.
    pub positions: Vec<(u32, u32)>,
    /// A pair of SGPRs that no item names, for jumps too far for a branch. SCC is then dead between
    /// blocks.
    pub jump_registers: Option<Reg>,
}

impl Kernel {
    /// Removes the code and keeps the buffers and [`Self::info`].
    pub fn clear_code(&mut self) {
        self.items.clear();
        self.blocks.clear();
        self.positions.clear();
        self.jump_registers = None;
    }

    /// Adds a block of the items that were pushed since the previous block ended.
    pub fn end_block(&mut self, terminator: Terminator, is_loop_header: bool) {
        let start = self.blocks.last().map_or(0, |block| block.items.end);
        self.blocks.push(Block {
            items: start..self.items.len() as u32,
            terminator,
            is_loop_header,
        });
    }

    pub fn items_of(&self, block: &Block) -> &[Item] {
        &self.items[block.items.start as usize..block.items.end as usize]
    }
}

/// A position in [`Kernel::blocks`].
pub type BlockIndex = u32;

#[derive(Clone, Debug)]
pub struct Block {
    /// The block's part of [`Kernel::items`].
    pub items: Range<u32>,
    pub terminator: Terminator,
    pub is_loop_header: bool,
}

/// One step of a block.
#[derive(Clone, Copy, Debug)]
pub enum Item {
    /// An instruction in any of its encodings; the emitter picks the shortest.
    Inst(Inst),
    /// All earlier operations of these kinds are complete here. This is for the memory model. The
    /// emitter finds for itself the waits for registers, for barriers up to gfx908, and for a
    /// scalar load ahead of a vector store.
    Wait(Pending),
    Marker(Marker),
    /// Sets the aligned SGPR pair at `sgpr` to the address of a global plus `offset`. Overwrites
    /// SCC.
    GlobalAddress {
        sgpr: u8,
        global: GlobalId,
        offset: i32,
    },
}

impl From<Inst> for Item {
    #[inline]
    fn from(inst: Inst) -> Self {
        Item::Inst(inst)
    }
}

/// A set of kinds of memory operation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pending(u8);

impl Pending {
    pub const NONE: Self = Self(0);
    /// Vector loads, atomics with a result, and cache invalidations.
    pub const LOADS: Self = Self(1);
    /// Vector stores, atomics without a result, and cache write-backs.
    pub const STORES: Self = Self(2);
    /// LDS accesses, and flat accesses, which may be to LDS.
    pub const LDS: Self = Self(4);
    pub const SCALAR: Self = Self(8);
    pub const ALL: Self = Self(15);

    pub const fn bits(self) -> u8 {
        self.0
    }

    pub const fn from_bits(bits: u8) -> Self {
        Self(bits & Self::ALL.0)
    }

    pub const fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for Pending {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Where the wave goes after a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Terminator {
    Jump(BlockIndex),
    Branch {
        condition: Condition,
        taken: BlockIndex,
        not_taken: BlockIndex,
    },
    /// A branch to `skip_to` if EXEC is zero, where going to `body` with no lanes would give the
    /// same values. The emitter drops it if the code from `body` to `skip_to` is short and harmless
    /// without lanes.
    SkipIfNoLanes {
        skip_to: BlockIndex,
        body: BlockIndex,
    },
    /// `s_endpgm`, unless the block ends in a return.
    End,
}

/// What a conditional branch tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    SccZero,
    SccNonZero,
    VccZero,
    VccNonZero,
    ExecZero,
    ExecNonZero,
}

impl Condition {
    pub const ALL: [Self; 6] = [
        Self::SccZero,
        Self::SccNonZero,
        Self::VccZero,
        Self::VccNonZero,
        Self::ExecZero,
        Self::ExecNonZero,
    ];

    /// As in the mnemonic of the branch.
    pub fn name(self) -> &'static str {
        ["scc0", "scc1", "vccz", "vccnz", "execz", "execnz"][self as usize]
    }

    pub fn inverse(self) -> Self {
        match self {
            Self::SccZero => Self::SccNonZero,
            Self::SccNonZero => Self::SccZero,
            Self::VccZero => Self::VccNonZero,
            Self::VccNonZero => Self::VccZero,
            Self::ExecZero => Self::ExecNonZero,
            Self::ExecNonZero => Self::ExecZero,
        }
    }
}
