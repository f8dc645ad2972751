//! The choices that operations take.

use rgcn_frontend::syntax::{self, flag};

/// Declares public enums whose variants stand for those of an internal one, by default of the same
/// names.
macro_rules! mirrors {
    ($($(#[$doc:meta])* $name:ident: $method:ident -> $inner:ty {
        $($(#[$variant_doc:meta])* $variant:ident $(= $other:ident)?,)*
    })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        impl $name {
            pub(super) const fn $method(self) -> $inner {
                type Inner = $inner;
                match self { $($name::$variant => mirrors!(@pick Inner $variant $($other)?),)* }
            }
        }
    )*};
    (@pick $inner:ident $variant:ident) => { $inner::$variant };
    (@pick $inner:ident $variant:ident $other:ident) => { $inner::$other };
}
pub(super) use mirrors;

mirrors! {
    /// The kind of memory that a pointer reaches.
    Space: ir -> rgcn_ir::Space {
        /// Global, local or private memory, told apart by the address.
        Flat,
        /// The device's memory.
        Global,
        /// Global memory that nothing writes during the launch.
        Constant,
        /// The work-group's shared memory, LDS.
        Local,
        /// The work-item's own memory.
        Private,
        /// Global memory behind a range check. See [`buffer`](super::KernelBuilder::buffer).
        Buffer,
    }

    /// A comparison of integers or pointers. `U` reads them as unsigned, and `S` as signed.
    #[allow(missing_docs)]
    IntCond: front -> syntax::IntPredicate { Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge, }

    /// A comparison of floats. If either is a NaN, those that start with `O` are false and the
    /// others true.
    #[allow(missing_docs)]
    FloatCond: front -> syntax::FloatPredicate {
        Oeq, One, Olt, Ole, Ogt, Oge, Ord, Ueq, Une, Ult, Ule, Ugt, Uge, Uno,
    }

    /// A memory order, with the meaning that it has in C++.
    #[allow(missing_docs)]
    Order: front -> syntax::Order { Relaxed = Monotonic, Acquire, Release, AcqRel, SeqCst, }

    /// The work-items with which an atomic operation or a fence synchronises.
    Scope: front -> syntax::SyncScope {
        /// Those of the same wave.
        Wave,
        /// Those of the same work-group.
        WorkGroup,
        /// All on the same device.
        Agent,
        /// All devices, and the host.
        System,
    }

    /// How an atomic operation combines the old value with its operand.
    #[allow(missing_docs)]
    AtomicOp: front -> syntax::RmwOp {
        Swap = Xchg, Add, Sub, And, Or, Xor, SMin = Min, SMax = Max, UMin, UMax,
        FAdd, FSub, FMin, FMax, Nand,
        /// Adds one, or gives zero if the old value has reached the operand.
        Inc = UIncWrap,
        /// Subtracts one, or gives the operand if the old value is zero or above it.
        Dec = UDecWrap,
        /// Subtracts, unless that would go below zero.
        USubCond,
        /// Subtracts, and stops at zero.
        USubSat,
        /// The minimum, where a NaN wins.
        FMinimum,
        /// The maximum, where a NaN wins.
        FMaximum,
    }

    /// How a reduction or a scan combines two values.
    #[allow(missing_docs)]
    Combine: ir -> rgcn_ir::Op {
        Add, Mul, And, Or, Xor, SMin, SMax, UMin, UMax, FAdd, FMul, FMin, FMax,
    }

    /// One of the Open Compute Project's small floats, which is held in the low bits of an `I8`. The
    /// names count the bits of the exponent and of the fraction.
    SmallFloat: front -> rgcn_frontend::small_float::SmallFloat {
        /// fp8, which has NaNs and no infinities.
        E4M3,
        /// bf8, which has both.
        E5M2,
        /// Six bits. This and the next two have neither.
        E2M3,
        /// Six bits.
        E3M2,
        /// Four bits.
        E2M1,
        /// A power of two that scales a block. Nothing is converted to it.
        E8M0,
    }

    /// Whether a function's code takes the place of its calls.
    Inlining: ir -> rgcn_ir::Inlining {
        /// Unless it is large and has many callers.
        ByCost,
        /// Wherever that is possible.
        Always,
        /// It stays a function.
        Never,
    }
}

/// A dimension of the grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Axis {
    X,
    Y,
    Z,
}

/// How a loop is to be unrolled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Unroll {
    /// No loop is left, if the number of rounds is known.
    Full,
    /// So many rounds become one.
    By(u32),
    /// The loop stays as it is.
    Never,
}

/// Declares sets of the front end's flags, which combine with `|`.
macro_rules! flag_sets {
    ($($(#[$doc:meta])* $name:ident { $($(#[$flag_doc:meta])* $flag:ident = $bits:expr,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub(super) u32);

        impl $name {
            $($(#[$flag_doc])* pub const $flag: $name = $name($bits);)*
        }

        impl std::ops::BitOr for $name {
            type Output = $name;

            fn bitor(self, other: $name) -> $name {
                $name(self.0 | other.0)
            }
        }
    )*};
}

flag_sets! {
    /// Freedoms for float operations, which combine with `|`. A value that breaks one of the first
    /// two makes the result arbitrary.
    FastMath {
        /// Exact IEEE 754 arithmetic.
        NONE = 0,
        /// No operand or result is a NaN.
        NO_NANS = flag::NO_NANS,
        /// No operand or result is infinite.
        NO_INFS = flag::NO_INFS,
        /// The sign of a zero does not matter.
        NO_SIGNED_ZEROS = flag::NO_SIGNED_ZEROS,
        /// A division may multiply by the reciprocal.
        RECIPROCAL = flag::RECIPROCAL,
        /// A multiplication and an addition may be fused.
        CONTRACT = flag::CONTRACT,
        /// Functions and divisions may use the hardware's approximations.
        APPROXIMATE = flag::APPROXIMATE,
        /// Operations may be regrouped.
        REASSOCIATE = flag::REASSOCIATE,
        /// All of these.
        ALL = flag::FAST,
    }

    /// What is known of integer operations, for [`assume`](super::KernelBuilder::assume). They
    /// combine with `|`. A value that breaks one makes the result arbitrary.
    IntFacts {
        /// Nothing.
        NONE = 0,
        /// `add`, `sub`, `mul` and `shl` stay in range as signed numbers.
        NO_SIGNED_WRAP = flag::NSW,
        /// They stay in range as unsigned numbers.
        NO_UNSIGNED_WRAP = flag::NUW,
        /// Divisions and right shifts drop no set bit.
        EXACT = flag::EXACT,
        /// The operands of `or` have no set bit in common.
        DISJOINT = flag::DISJOINT,
    }
}
