//! The registers of LLVM's calling convention for AMDGPU.
//!
//! A callee also keeps the inactive lanes of every VGPR, EXEC and MODE. It may overwrite VCC, SCC
//! and M0.

use rgcn_gpus::{Feature, Target};

use crate::{Reg, RegFile};

pub const DISPATCH_PTR: Reg = Reg::sgpr(4, 2);
pub const QUEUE_PTR: Reg = Reg::sgpr(6, 2);
pub const HIDDEN_ARGUMENT_PTR: Reg = Reg::sgpr(8, 2);
pub const DISPATCH_ID: Reg = Reg::sgpr(10, 2);
/// One for each axis, unless [`Feature::WorkGroupIdsInTtmps`].
pub const WORK_GROUP_IDS: Reg = Reg::sgpr(12, 3);
/// The kernel's static LDS, which is where its dynamic LDS starts. LLVM passes a number for the
/// kernel here, which likewise means something only within one module.
pub const LDS_SIZE: Reg = Reg::sgpr(15, 1);
pub const RETURN_ADDRESS: Reg = Reg::sgpr(30, 2);
/// The first free byte, times [`stack_scale`]. The stack grows upward.
pub const STACK_POINTER: Reg = Reg::sgpr(32, 1);
pub const FRAME_POINTER: Reg = Reg::sgpr(33, 1);
/// Ten bits for each axis.
pub const WORK_ITEM_IDS: Reg = Reg::vgpr(31, 1);
/// The lowest VGPR that holds no argument and no result, and the lowest that a callee keeps.
pub const FIRST_SPARE_VGPR: u8 = 32;
pub const FIRST_PRESERVED_VGPR: u8 = 40;
/// From there on, so many that are preserved alternate with so many that are not.
pub const PRESERVED_VGPR_STRIPE: u8 = 8;
pub const STACK_ALIGN: u32 = 16;

/// The SGPRs for scalar arguments, in order.
pub fn scalar_arguments(target: Target) -> impl Iterator<Item = Reg> {
    let unused_descriptor = if target.has(Feature::ArchitectedScratch) {
        0..4
    } else {
        0..0
    };
    unused_descriptor
        .chain(16..RETURN_ADDRESS.index)
        .map(|index| Reg::sgpr(index, 1))
}

/// A buffer's scalar offset is not swizzled, so there the stack pointer counts the bytes of the
/// whole wave.
pub fn stack_scale(target: Target) -> u32 {
    if target.has(Feature::ArchitectedScratch) {
        1
    } else {
        target.wave_size()
    }
}

/// Whether a register has the same value after a call as before it. The scratch descriptor does
/// too.
pub fn is_preserved(file: RegFile, index: u8, target: Target) -> bool {
    match file {
        RegFile::Sgpr => index >= 96 || index >= STACK_POINTER.index && index % 16 < 8,
        RegFile::Vgpr => index >= FIRST_PRESERVED_VGPR && index / PRESERVED_VGPR_STRIPE % 2 == 1,
        RegFile::Agpr => index >= 32 && target.has(Feature::Gfx90aInsts),
        RegFile::Special => false,
    }
}

/// How a piece of code takes part in calls. The default is a kernel that has no stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Frame {
    /// It is called, and is no kernel.
    pub is_function: bool,
    pub has_calls: bool,
    /// It reads or sets the stack pointer itself.
    pub names_stack_pointer: bool,
    /// These may come from another compiler.
    pub has_foreign_callers: bool,
    pub has_foreign_callees: bool,
}

impl Frame {
    /// Whether the return address, the stack pointer and the frame pointer are set aside.
    #[inline]
    pub fn has_stack(self) -> bool {
        self.is_function || self.moves_stack_pointer()
    }

    /// Whether the stack pointer must lie past the frame.
    #[inline]
    pub fn moves_stack_pointer(self) -> bool {
        self.has_calls || self.names_stack_pointer
    }

    /// The register that a function's variables and spill slots are measured from. A kernel's start
    /// at zero.
    #[inline]
    pub fn base(self) -> Option<Reg> {
        self.is_function.then_some(if self.moves_stack_pointer() {
            FRAME_POINTER
        } else {
            STACK_POINTER
        })
    }
}
