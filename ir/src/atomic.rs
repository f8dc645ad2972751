//! Which read-modify-write operations a target has an instruction for.
//!
//! The optimiser turns the others into compare-and-swap loops, and selection takes the rest. An
//! instruction that exists may still be unsafe: across PCIe only swap, add and compare-and-swap
//! work, and some float atomics ignore the denormal mode. Those are used only where the access's
//! facts rule the trouble out, as LLVM does.

use crate::{Access, AtomicOp, Denormals, Scope, Space, Type};
use rgcn_gpus::{Feature, Generation, Target};

const F16X2: Type = Type::F16.with_lanes(2);
const BF16X2: Type = Type::BF16.with_lanes(2);

/// An `atomic` instruction, as far as the choice depends on it.
#[derive(Clone, Copy, Debug)]
pub struct AtomicUse {
    pub access: Access,
    pub space: Space,
    pub ty: Type,
    /// If in doubt, true.
    pub is_result_used: bool,
    pub f32_denormals: Denormals,
}

impl AtomicUse {
    /// Whether one instruction does it.
    pub fn is_native(&self, target: Target) -> bool {
        if !matches!(self.ty.bits(), 32 | 64)
            || matches!(self.space, Space::Private | Space::Constant)
        {
            return false;
        }
        let is_local = self.space == Space::Local;
        match self.access.atomic_op() {
            AtomicOp::Swap => true,
            AtomicOp::Nand | AtomicOp::FSub | AtomicOp::FMinimum | AtomicOp::FMaximum => false,
            AtomicOp::FAdd if is_local => self.has_local_float_add(target),
            AtomicOp::FAdd => self.has_float_add(target) && self.reaches_memory_as_float(target),
            AtomicOp::FMin | AtomicOp::FMax if is_local => matches!(self.ty, Type::F32 | Type::F64),
            AtomicOp::FMin | AtomicOp::FMax => {
                self.has_float_extremum(target) && self.reaches_memory_as_float(target)
            }
            _ if self.ty.is_vector() => false,
            AtomicOp::Add => true,
            _ => {
                self.has_integer_operation(target)
                    && (is_local || self.reaches_memory_as_integer(target))
            }
        }
    }

    fn has_integer_operation(&self, target: Target) -> bool {
        let since = match (self.access.atomic_op(), self.space) {
            (AtomicOp::USubSat, Space::Global | Space::Buffer) if self.is_result_used => {
                Generation::Gfx10
            }
            (AtomicOp::USubSat | AtomicOp::USubCond, _) => Generation::Gfx12,
            _ => return true,
        };
        self.ty == Type::I32 && target.generation() >= since
    }

    fn has_local_float_add(&self, target: Target) -> bool {
        match self.ty {
            Type::F32 => target.has(Feature::LdsAtomicAddF32),
            Type::F64 => target.has(Feature::LdsAtomicAddF64),
            F16X2 | BF16X2 => target.has(Feature::LdsAtomicPackedAdd),
            _ => false,
        }
    }

    fn has_float_add(&self, target: Target) -> bool {
        let without_result = !self.is_result_used && target.has(Feature::AtomicAddF32NoReturn);
        let keeps_denormals =
            target.has(Feature::Gfx940Insts) || target.generation() >= Generation::Gfx11;
        let may_flush =
            self.f32_denormals == Denormals::Flush || self.access.has(Access::IGNORE_DENORMALS);
        match (self.ty, self.space) {
            (Type::F32, _) if !keeps_denormals && !may_flush => false,
            (Type::F32, Space::Flat) => target.has(Feature::FlatAtomicAddF32),
            (Type::F32, _) => target.has(Feature::AtomicAddF32) || without_result,
            (Type::F64, _) => target.has(Feature::AtomicAddF64),
            (BF16X2, Space::Buffer) => {
                target.has(Feature::Gfx950Insts) || target.generation() >= Generation::Gfx12
            }
            (BF16X2, _) | (F16X2, Space::Flat) => target.has(Feature::AtomicPackedAddBf16),
            (F16X2, _) => {
                target.has(Feature::AtomicPackedAddF16)
                    || without_result && target.has(Feature::Mfma)
            }
            _ => false,
        }
    }

    fn has_float_extremum(&self, target: Target) -> bool {
        match self.ty {
            Type::F32 => target.has(Feature::AtomicMinMaxF32),
            Type::F64 => target.has(Feature::AtomicMinMaxF64),
            _ => false,
        }
    }

    /// Whether the operation works wherever the memory is, because it need not be seen outside the
    /// device.
    fn works_at_its_scope(&self, target: Target) -> bool {
        target.has(Feature::FineGrainedAgentAtomics) && self.access.scope() != Scope::System
    }

    fn reaches_memory_as_integer(&self, target: Target) -> bool {
        self.access.has(Access::NO_FINE_GRAINED)
            || self.access.has(Access::NO_REMOTE)
            || self.works_at_its_scope(target)
    }

    fn reaches_memory_as_float(&self, target: Target) -> bool {
        let is_on_device =
            target.has(Feature::FineGrainedAgentAtomics) && self.access.has(Access::NO_REMOTE);
        self.access.has(Access::NO_FINE_GRAINED) || is_on_device || self.works_at_its_scope(target)
    }
}
