//! The machine IR: hardware instructions on virtual registers, from selection until registers are
//! assigned.
//!
//! **Values.** The unit of SSA is one virtual dword, and a [`VReg`] is a run of them. Each dword is
//! defined exactly once, and an operand may be any part of a run. So the halves of a 64-bit value
//! can be defined by two instructions and read as one, and reading one element of a vector costs
//! nothing.
//!
//! **Two graphs.** A [`Terminator`] says where the wave goes: SGPRs live, and scalar parameters are
//! bound, along these *wave edges*. A [`LaneExit`] says where a lane goes: VGPRs and AGPRs live,
//! and vector parameters are bound, along these *lane edges*. In [`Function::layout`] every edge of
//! either graph goes forward, or back to the first block of a contiguous loop that is entered only
//! there.
//!
//! ```text
//! scalar prologue    restores EXEC
//! lanes_begin
//! body               the only place for vector operands; EXEC holds exactly the lanes that are in this block
//! lane exit
//! scalar epilogue
//! terminator
//! ```
//!
//! - A block that no lane edge reaches, other than the entry, is for the wave alone and has no
//!   vector operands.
//! - Only [`Terminator::Jump`] and the lane edges of [`LaneExit::Leave`] and [`LaneExit::Fork`] may
//!   lead to a block that has several predecessors in that graph.
//! - A definition comes before its uses in the layout. It need not dominate them: on a path that
//!   skips it, the value is undefined.
//! - SCC is never a virtual register. It is written and read within one block.
//! - VCC is allocated like an SGPR, so it appears only as [`Operand::Fixed`].

mod block;
mod build;
mod edit;
mod inst;
mod operand;
mod scratch;
mod text;
mod whole_wave;

pub use block::{Binding, Block, BlockId, Edge, Edges, LaneExit, Terminator};
pub use inst::{AliasSet, Assembly, Call, Callee, Inst, Op, Order, Tie};
pub use operand::{Bank, Operand, VReg};
pub use text::SyntaxError;

use crate::Reg;
use crate::program::KernelInfo;

/// One kernel, or one function that is called. [`Function::clear`] keeps its buffers for the next.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// `scratch_bytes` is the size of the private variables, which the spill slots follow. With
    /// `inputs.scratch` on a target without architected scratch, `s[0:3]` are not allocated, and
    /// the code must make them a descriptor for this wave's scratch before anything else.
    pub info: KernelInfo,
    pub limits: Limits,
    /// The values that the hardware has put in SGPRs and VGPRs when the wave starts.
    pub inputs: Vec<(VReg, Reg)>,
    /// VGPRs that are not allocated, for code that runs with all lanes on.
    pub whole_wave_vgprs: std::ops::Range<u8>,
    /// Whether any [`Op::Marker`] asks for a group.
    pub has_group_markers: bool,
    /// The blocks in order, with the entry first. [`Function::start_block`] appends to it.
    pub layout: Vec<BlockId>,
    /// The statements that [`Op::Assembly`] names.
    pub assemblies: Vec<Assembly>,
    /// What [`Op::Call`] names.
    pub calls: Vec<Call>,
    /// For line tables: from this instruction on, the code stands for this place in the input.
    /// Ascending.
    pub positions: Vec<(u32, u32)>,
    blocks: Vec<Block>,
    insts: Vec<Inst>,
    operands: Vec<Operand>,
    bindings: Vec<Binding>,
    /// For each virtual dword, the whole register that it was made as part of.
    owners: Vec<VReg>,
    current: Option<BlockId>,
}

/// What the source asks of the allocator. Each is a hint: the kernel's own operands may need more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    /// Spill rather than fit fewer waves than this on a SIMD.
    pub min_waves: Option<u32>,
    /// More waves than this are of no use.
    pub max_waves: Option<u32>,
    /// The bytes of LDS that a launch adds.
    pub dynamic_lds: u32,
    pub max_sgprs: Option<u32>,
    pub max_vgprs: Option<u32>,
}

/// A stretch of one of a function's pools.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    #[inline]
    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

impl Function {
    #[inline]
    pub fn block(&self, id: BlockId) -> &Block {
        &self.blocks[id.index()]
    }

    /// How many blocks have been made, in the layout or not.
    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// The instructions of all blocks.
    #[inline]
    pub fn insts(&self) -> &[Inst] {
        &self.insts
    }

    /// The operands of all instructions.
    #[inline]
    pub fn operands(&self) -> &[Operand] {
        &self.operands
    }

    #[inline]
    pub fn defs(&self, inst: &Inst) -> &[Operand] {
        &self.operands[inst.def_range()]
    }

    #[inline]
    pub fn srcs(&self, inst: &Inst) -> &[Operand] {
        &self.operands[inst.src_range()]
    }

    #[inline]
    pub fn bindings(&self, span: Span) -> &[Binding] {
        &self.bindings[span.range()]
    }

    #[inline]
    pub fn binding(&self, index: u32) -> Binding {
        self.bindings[index as usize]
    }

    /// How many bindings there are on all edges.
    pub fn binding_count(&self) -> usize {
        self.bindings.len()
    }

    /// How many virtual dwords there are. They are numbered from zero.
    pub fn dword_count(&self) -> usize {
        self.owners.len()
    }

    /// The register that this dword was made as part of.
    #[inline]
    pub fn owner(&self, dword: u32) -> VReg {
        self.owners[dword as usize]
    }
}
