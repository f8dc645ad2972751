//! The final order of a kernel's code.
//!
//! The instructions stay where the allocator wrote them, in
//! [`Kernel::items`](rgcn_isa::program::Kernel::items). A [`Step`] names one of them, and holds
//! what the passes have found out about it and put around it.

use super::footprint::{Footprint, SLOTS};
use super::interleave::Turns;
use super::matrix::Mfma;
use super::padding::{AluWait, Padding};
use super::pairs::Half;
use super::traits::{Traits, store_data};
use rgcn_isa::convention::Frame;
use rgcn_isa::program::{GlobalId, Item, Pending};
use rgcn_isa::{Inst, Opcode, Operand, OperandType, Reg};
use std::ops::Range;

#[derive(Default)]
pub(super) struct Code {
    pub steps: Vec<Step>,
    pub nodes: Vec<Node>,
    /// The global and the offset of each address that the steps form, in order.
    pub addresses: Vec<(GlobalId, i32)>,
    pub frame: Frame,
    /// Every trait that some step has.
    pub traits: Traits,
    /// Whether the source has laid down an order, which filling stalls would disturb.
    pub keeps_order: bool,
}

/// A block that survived simplification.
pub(super) struct Node {
    pub steps: Range<usize>,
    /// Where the last step, a conditional branch, goes.
    pub taken: Option<u32>,
    /// Where the wave goes otherwise. It takes a jump unless that is the following node.
    pub next: Option<u32>,
}

#[derive(Clone, Copy)]
pub(super) struct Step {
    pub item: u32,
    /// The place in the input that it stands for, or `u32::MAX`.
    pub position: u32,
    pub traits: Traits,
    /// With SCC and VCC where they are implied. All memory instructions also write
    /// [`Step::MEMORY_ORDER`].
    pub reads: Footprint,
    pub writes: Footprint,
    /// The [slot](super::footprint::slots) of the first register of its first result and of its
    /// first three sources.
    pub first_slots: [u16; 4],
    pub half: Half,
    pub turns: Turns,
    /// The operations that must be complete here for the memory model's sake.
    pub ordering: Pending,
    pub mfma: Mfma,
    pub before: Padding,
    pub after: AluWait,
}

const _: () = assert!(size_of::<Step>() <= 80);

impl Step {
    pub const MEMORY_ORDER: Footprint = Footprint::of(Reg::EXEC_HI);

    /// A place for a wait.
    #[inline]
    pub fn marker(ordering: Pending) -> Self {
        Self {
            item: u32::MAX,
            position: u32::MAX,
            traits: Traits::MARKER | Traits::PINNED,
            reads: Footprint::NONE,
            writes: Footprint::NONE,
            first_slots: [SLOTS as u16; 4],
            half: Half::NONE,
            turns: Turns::default(),
            ordering,
            mfma: Mfma::default(),
            before: Padding::NONE,
            after: AluWait::empty(),
        }
    }

    /// A marker's has no operands.
    #[inline]
    pub fn inst<'a>(&self, items: &'a [Item]) -> &'a Inst {
        match items.get(self.item as usize) {
            Some(Item::Inst(inst)) => inst,
            _ => const { &Inst::bare(Opcode::SNop) },
        }
    }

    #[inline]
    pub fn view<'a>(&self, items: &'a [Item]) -> View<'a> {
        View {
            inst: self.inst(items),
            traits: self.traits,
            mfma: self.mfma,
        }
    }
}

/// A step's instruction, as the hazard rules see it.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub inst: &'a Inst,
    pub traits: Traits,
    pub mfma: Mfma,
}

impl View<'_> {
    /// Whether it writes any part of `reg`, by name or implicitly.
    pub fn writes(&self, reg: Reg) -> bool {
        self.inst.def_regs().any(|def| def.overlaps(reg))
            || self.traits.contains(Traits::WRITES_EXEC) && reg.overlaps(Reg::EXEC)
    }

    /// The scalar registers that it reads as data, an implicit VCC included.
    pub fn scalar_reads(&self) -> impl Iterator<Item = Reg> + '_ {
        let vcc = self
            .traits
            .intersects(Traits::READS_VCC_IMPLICITLY)
            .then_some(Reg::VCC);
        self.inst
            .src_regs()
            .filter(|reg| reg.is_scalar())
            .chain(vcc)
    }

    /// The condition or carry that a VALU instruction takes one bit of for each lane.
    pub fn lane_mask_source(&self) -> Option<Reg> {
        if self.traits.contains(Traits::DIV_FMAS) {
            return Some(Reg::VCC);
        }
        let is_mask =
            self.traits.contains(Traits::VALU) && self.inst.opcode.src(2).ty == OperandType::Mask;
        self.inst.srcs[2].reg().filter(|_| is_mask)
    }

    pub fn store_data(&self) -> Operand {
        store_data(self.inst)
    }

    /// Which source of a matrix instruction is C.
    pub fn accumulator_source(&self) -> usize {
        self.inst.opcode.tied_source().unwrap_or(2)
    }
}
