//! Types, and the choices that operations take.

use std::fmt;

/// The type of a [`Value`](super::Value).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Type(pub(super) rgcn_ir::Type);

impl Type {
    /// The result of a comparison. It cannot be a parameter or lie in memory.
    pub const I1: Type = Type(rgcn_ir::Type::I1);
    /// An integer of 8 bits.
    pub const I8: Type = Type(rgcn_ir::Type::I8);
    /// An integer of 16 bits.
    pub const I16: Type = Type(rgcn_ir::Type::I16);
    /// An integer of 32 bits.
    pub const I32: Type = Type(rgcn_ir::Type::I32);
    /// An integer of 64 bits.
    pub const I64: Type = Type(rgcn_ir::Type::I64);
    /// IEEE 754 half precision.
    pub const F16: Type = Type(rgcn_ir::Type::F16);
    /// The upper half of an `F32`.
    pub const BF16: Type = Type(rgcn_ir::Type::BF16);
    /// IEEE 754 single precision.
    pub const F32: Type = Type(rgcn_ir::Type::F32);
    /// IEEE 754 double precision.
    pub const F64: Type = Type(rgcn_ir::Type::F64);

    /// A pointer into an address space.
    pub const fn pointer(space: Space) -> Type {
        Type(rgcn_ir::Type::ptr(space.ir()))
    }

    /// A vector of this integer or float, of at most 1024 bits. Using any other vector is an error.
    ///
    /// Arithmetic takes scalars and pairs. Longer vectors are built, taken apart, cast bit for bit,
    /// selected, kept in variables, given to matrix products and, up to 512 bits, loaded and
    /// stored.
    pub const fn vector(self, lanes: u32) -> Type {
        let is_number = self.0.lanes() == 1 && self.0.lane_bits() >= 8 && !self.0.is_ptr();
        let fits = is_number && lanes >= 1 && lanes <= rgcn_ir::Type::MAX_BITS / self.0.lane_bits();
        Type(if fits {
            self.0.with_lanes(lanes)
        } else {
            rgcn_ir::Type::VOID
        })
    }

    /// The size in bytes.
    pub const fn bytes(self) -> u32 {
        self.0.bytes()
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Declares public enums whose variants stand for the IR's variants of the same names.
macro_rules! mirrors {
    ($($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        impl $name {
            pub(super) const fn ir(self) -> rgcn_ir::$name {
                match self { $($name::$variant => rgcn_ir::$name::$variant,)* }
            }
        }
    )*};
}

mirrors! {
    /// The kind of memory that a pointer reaches.
    Space {
        /// Any of the others, told apart by the address.
        Flat,
        /// The device's memory.
        Global,
        /// Global memory that nothing writes during the launch.
        Constant,
        /// The work-group's shared memory, LDS.
        Local,
        /// The work-item's own memory.
        Private,
    }

    /// A comparison of integers or pointers. `U` reads them as unsigned, and `S` as signed.
    #[allow(missing_docs)]
    IntCond { Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge, }

    /// A comparison of floats. If either is a NaN, those that start with `O` are false and the
    /// others true.
    #[allow(missing_docs)]
    FloatCond { Oeq, One, Olt, Ole, Ogt, Oge, Ord, Ueq, Une, Ult, Ule, Ugt, Uge, Uno, }

    /// A memory order, with the meaning that it has in C++.
    #[allow(missing_docs)]
    Order { Relaxed, Acquire, Release, AcqRel, SeqCst, }

    /// The work-items with which an atomic operation or a fence synchronises.
    Scope {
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
    AtomicOp { Swap, Add, Sub, And, Or, Xor, SMin, SMax, UMin, UMax, FAdd, FSub, FMin, FMax, }
}

/// A dimension of the grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Axis {
    X,
    Y,
    Z,
}

/// Freedoms for float operations, which combine with `|`. A value that breaks one of the first two
/// makes the result arbitrary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FastMath(pub(super) rgcn_ir::Flags);

impl FastMath {
    /// Exact IEEE 754 arithmetic.
    pub const NONE: FastMath = FastMath(rgcn_ir::Flags::empty());
    /// No operand or result is a NaN.
    pub const NO_NANS: FastMath = FastMath(rgcn_ir::Flags::NO_NANS);
    /// No operand or result is infinite.
    pub const NO_INFS: FastMath = FastMath(rgcn_ir::Flags::NO_INFS);
    /// The sign of a zero does not matter.
    pub const NO_SIGNED_ZEROS: FastMath = FastMath(rgcn_ir::Flags::NO_SIGNED_ZEROS);
    /// A division may multiply by the reciprocal.
    pub const RECIPROCAL: FastMath = FastMath(rgcn_ir::Flags::RECIPROCAL);
    /// A multiplication and an addition may be fused.
    pub const CONTRACT: FastMath = FastMath(rgcn_ir::Flags::CONTRACT);
    /// Functions and divisions may use the hardware's approximations.
    pub const APPROXIMATE: FastMath = FastMath(rgcn_ir::Flags::APPROXIMATE);
    /// Operations may be regrouped.
    pub const REASSOCIATE: FastMath = FastMath(rgcn_ir::Flags::REASSOCIATE);
}

impl std::ops::BitOr for FastMath {
    type Output = FastMath;

    fn bitor(self, other: FastMath) -> FastMath {
        FastMath(self.0 | other.0)
    }
}
