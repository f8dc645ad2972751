//! Built-in functions that are named by type. LLVM's intrinsics and OpenCL's functions reach the
//! same code by their names.

pub use rgcn_builtins::Math;
use rgcn_ir::{MatrixKind, Op};

/// Each comment lists the operands where they are not evident.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intrinsic {
    /// An IR operation on each lane of operands that have the result's type.
    Elementwise(Op),
    /// One IR operation whose types the table gives, with its immediate.
    Direct(Op, Option<u32>),
    /// On each lane. A second result makes a structure with the first.
    Math(Math),
    /// The high half of a product.
    HighProduct {
        signed: bool,
    },
    /// `a * b + c`, fused where that is no slower.
    MultiplyAdd,
    /// Gives a structure of the result and an `i1`.
    Overflowing {
        op: Op,
        signed: bool,
    },
    SaturateToInt {
        signed: bool,
    },
    /// Floats, and the `i32` mask of [`Op::FClass`].
    Classify,
    /// `ldexp`.
    Scale,
    /// `frexp`, which gives a structure.
    SplitExponent,
    /// Two vectors of integers, which are signed or not, and an integer to add to their dot product.
    IntDot([bool; 2]),
    /// The same for floats.
    FloatDot,

    /// The operand, hidden from the optimiser.
    Opaque,
    /// The vector of the operands' lanes.
    Concatenate,
    /// The vector that has the operand in every lane.
    Splat,
    /// Combines a vector's lanes in order.
    ReduceLanes(Op),
    /// A buffer pointer from a global one and its `i32` size in bytes.
    Buffer,

    /// An `i32` for one axis.
    Query(Query, u32),
    LaneId,
    /// The wave's place in its work-group.
    WaveIndex,
    Ballot,
    /// Whether a condition holds in all active lanes, or else in any.
    Vote {
        all: bool,
    },
    /// Whether this is the first active lane.
    Elect,
    /// This and the next two move a value of any type.
    ReadFirstLane,
    ReadLane,
    /// The value, and the source lane or else what the operation combines with the own lane to find
    /// it.
    Shuffle(Option<Op>),
    /// A reduction or a scan of each lane of the operand, across a wave or the work-group.
    Combine {
        combination: Combination,
        whole_group: bool,
    },
    /// The arguments of LLVM's intrinsic.
    Matrix(MatrixKind),
}

/// A figure of the launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Query {
    LocalId,
    GroupId,
    GlobalId,
    GlobalOffset,
    /// The global id without the offset.
    GridId,
    /// The size of this work-group, which is less for the last one of a grid that is no multiple.
    LocalSize,
    EnqueuedLocalSize,
    GlobalSize,
    GroupCount,
    /// Without a last one that is smaller.
    WholeGroupCount,
}

/// Whose values a lane's result includes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    All,
    /// Those of lower lanes, and its own.
    Inclusive,
    Exclusive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Combination {
    pub op: Op,
    pub extent: Extent,
    /// With [`Extent::All`], the size of the aligned runs of lanes that are combined. It is a power
    /// of two.
    pub cluster: u32,
}

impl Combination {
    /// A cluster that holds a wave of any size.
    pub const WHOLE_WAVE: u32 = 64;
}
