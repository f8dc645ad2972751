//! The words and defaults that the printer and the parser share.

use crate::{
    Access, Flags, ImageAccess, Immediate, MatrixControl, NativeArgument, Op, ScheduleGroup, Space,
    Type, Typing,
};

/// Bits of an immediate. One bit is spelled `name`, and more as `name(number)`.
pub(super) struct Field {
    pub name: &'static str,
    pub mask: u32,
}

macro_rules! fields {
    ($($name:literal $mask:expr),* $(,)?) => {
        &[$(Field { name: $name, mask: $mask }),*]
    };
}

/// The fields of an immediate, other than its keyword, alignment and order.
pub(super) fn fields(op: Op) -> &'static [Field] {
    const CACHE: u32 = Access(0).with_cache_bits(u32::MAX).0;
    match (op, op.immediate()) {
        (_, Immediate::Access) => fields![
            "volatile" Access::VOLATILE.0,
            "nontemporal" Access::NONTEMPORAL.0,
            "invariant" Access::INVARIANT.0,
            "no_fine_grained" Access::NO_FINE_GRAINED.0,
            "no_remote" Access::NO_REMOTE.0,
            "ignore_denormals" Access::IGNORE_DENORMALS.0,
            "not_private" Access::NOT_PRIVATE.0,
            "skips_local" Access::SKIPS_LOCAL.0,
            "skips_global" Access::SKIPS_GLOBAL.0,
            "cache" CACHE,
        ],
        (Op::Dpp, _) => {
            fields!["control" 0x1ff, "row_mask" 15 << 12, "bank_mask" 15 << 16, "bound_ctrl" 1 << 20]
        }
        (Op::Extract, _) => fields!["lane" u32::MAX],
        (Op::Sleep, _) => fields!["time" u32::MAX],
        (Op::SetPriority, _) => fields!["level" u32::MAX],
        (Op::Dpp8 | Op::Swizzle, _) => fields!["pattern" u32::MAX],
        (
            Op::Permlane16
            | Op::PermlaneX16
            | Op::Permlane16Var
            | Op::PermlaneX16Var
            | Op::Permlane16Swap
            | Op::Permlane32Swap,
            _,
        ) => fields!["fetch_inactive" 1, "bound_ctrl" 2],
        (Op::DivScale | Op::DivScaleFlag, _) => fields!["numerator" 1],
        (Op::Dot2F16 | Op::Dot2BF16, _) => fields!["clamp" 1],
        (Op::Dot2I16 | Op::Dot4I8 | Op::Dot8I4, _) => {
            fields!["clamp" 1, "signed_a" 2, "signed_b" 4]
        }
        (op, _) if op.is_image() => fields![
            "dimension" ImageAccess::DIMENSION,
            "channels" ImageAccess::CHANNELS,
            "level" ImageAccess::LEVEL.0,
            "derivatives" ImageAccess::DERIVATIVES.0,
            "implicit_level" ImageAccess::IMPLICIT_LEVEL.0,
            "compares" ImageAccess::COMPARES.0,
            "offsets" ImageAccess::OFFSETS.0,
            "unnormalized" ImageAccess::UNNORMALIZED.0,
            "invariant" ImageAccess::INVARIANT.0,
            "volatile" ImageAccess::VOLATILE.0,
            "cache" ImageAccess::CACHE,
        ],
        (Op::WaitMarks, _) => fields!["left" u32::MAX],
        (Op::LoadTransposed, _) => fields!["bits" u32::MAX],
        (Op::Append, _) => fields!["consume" 1],
        (Op::ScheduleBarrier, _) => fields!["mask" u32::MAX],
        (Op::ScheduleGroup, _) => {
            fields!["mask" ScheduleGroup::MASK, "size" ScheduleGroup::SIZE, "id" ScheduleGroup::ID]
        }
        (Op::Native | Op::Command, _) => fields![
            "source_part" const { NativeArgument::SourcePart(2).mask() },
            "result_part" const { NativeArgument::ResultPart(2).mask() },
            "clamp" const { NativeArgument::Clamp.mask() },
            "immediate" const { NativeArgument::Immediate.mask() },
        ],
        (Op::WorkItemId | Op::WorkGroupId | Op::Matrix, _) => &[],
        (_, Immediate::Number) => fields!["number" u32::MAX],
        _ => &[],
    }
}

/// Whether an operation is written by its name. The others have syntax of their own.
pub(super) fn is_spelled(op: Op) -> bool {
    !op.is_floating() && !op.is_internal() && !matches!(op, Op::Param | Op::CallResult)
}

pub(super) const AXES: [&str; 3] = ["x", "y", "z"];

pub(super) const MATRIX_CONTROLS: [(&str, MatrixControl); 9] = [
    ("cbsz", MatrixControl::Cbsz),
    ("abid", MatrixControl::Abid),
    ("blgp", MatrixControl::Blgp),
    ("scale_byte_a", MatrixControl::ScaleByteA),
    ("scale_byte_b", MatrixControl::ScaleByteB),
    ("signed_a", MatrixControl::SignedA),
    ("signed_b", MatrixControl::SignedB),
    ("clamp", MatrixControl::Clamp),
    ("high_half", MatrixControl::HighHalf),
];

pub(super) type FlagNames = &'static [(&'static str, Flags)];

pub(super) const INT_FLAGS: FlagNames = &[
    ("nsw", Flags::NSW),
    ("nuw", Flags::NUW),
    ("exact", Flags::EXACT),
    ("disjoint", Flags::DISJOINT),
    ("nneg", Flags::NON_NEGATIVE),
    ("nonzero", Flags::NON_ZERO),
];

pub(super) const POINTER_FLAGS: FlagNames = &[("inbounds", Flags::NSW), ("nuw", Flags::NUW)];

pub(super) const FLOAT_FLAGS: FlagNames = &[
    ("nnan", Flags::NO_NANS),
    ("ninf", Flags::NO_INFS),
    ("nsz", Flags::NO_SIGNED_ZEROS),
    ("arcp", Flags::RECIPROCAL),
    ("contract", Flags::CONTRACT),
    ("afn", Flags::APPROXIMATE),
    ("reassoc", Flags::REASSOCIATE),
    ("loose", Flags::RELAXED),
];

/// The flags that an operation with this result may carry.
pub(super) fn flag_names(op: Op, ty: Type) -> FlagNames {
    match op {
        Op::PtrAdd => POINTER_FLAGS,
        Op::SToF | Op::UToF => INT_FLAGS,
        Op::FCmp | Op::FClass | Op::FToS | Op::FToU | Op::FrexpExp => FLOAT_FLAGS,
        _ if ty.is_float() => FLOAT_FLAGS,
        _ => INT_FLAGS,
    }
}

/// The type of a literal operand, where the instruction implies it. `first` is the type of the
/// first operand, for those that follow it.
pub(super) fn implied_type(op: Op, ty: Type, index: usize, first: Option<Type>) -> Option<Type> {
    match (op.typing(), op, index) {
        (Typing::Same(_), ..) => Some(ty),
        (Typing::Fixed(_, operands), ..) => operands.get(index).copied(),
        (_, Op::Select | Op::Ballot, 0) | (_, Op::DivFmas, 3) => Some(Type::I1),
        (_, Op::Ldexp | Op::FClass | Op::ReadLane, 1) => Some(Type::I32),
        (_, Op::PtrAdd, 1) => ty.space().map(Space::offset_type),
        (_, Op::MemSet, 1) => Some(Type::I8),
        (_, Op::LoadToLocal | Op::LoadToLocalAsync, 2) => Some(Type::I32),
        (_, Op::Atomic | Op::CompareSwap, 1..) => Some(ty),
        (
            _,
            Op::Select
            | Op::DivFmas
            | Op::Ldexp
            | Op::ReadLane
            | Op::PtrAdd
            | Op::Freeze
            | Op::Opaque
            | Op::WholeWave,
            _,
        ) => Some(ty),
        (_, Op::ICmp | Op::FCmp | Op::DivScaleFlag, 1) => first,
        (_, Op::Build, _) => Some(ty.lane_type()),
        _ => None,
    }
}

/// The alignment of an access that states none: that of one lane of the data.
pub(super) fn default_align(data: Type) -> u32 {
    Access::aligned(data.lane_type().bytes().max(1)).align()
}

pub(super) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.')
}

/// Whether a kernel's parameter can have this name as a value too. Numbers are for unnamed values.
pub(super) fn is_parameter_name(name: &str) -> bool {
    name.bytes().all(is_name_byte) && !name.bytes().all(|byte| byte.is_ascii_digit())
}
