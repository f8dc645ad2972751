//! What an instruction carries beside its operands: flags, conditions and the terms of a memory
//! access.

use bitflags::bitflags;

bitflags! {
    /// Facts about an instruction, and freedoms granted to it. Integer and float operations use the
    /// same bits. A broken fact makes the result an arbitrary value. Two instructions merge into
    /// one with the flags of both.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u8 {
        /// No signed overflow. On `ptradd`, the pointer and the result lie in one object.
        const NSW = 1;
        /// No unsigned overflow.
        const NUW = 2;
        /// A division or right shift drops no set bits.
        const EXACT = 4;
        /// The operands of an `or` have no set bit in common.
        const DISJOINT = 8;
        /// The operand of `zext` or `utof` is not negative.
        const NON_NEGATIVE = 16;
        /// The operand of `ctlz` or `cttz` is not zero, or that of `spacecast` not null.
        const NON_ZERO = 32;

        const NO_NANS = 1;
        const NO_INFS = 2;
        const NO_SIGNED_ZEROS = 4;
        /// A division may multiply by the reciprocal.
        const RECIPROCAL = 8;
        /// A multiplication and an addition that both have this may be fused.
        const CONTRACT = 16;
        /// A function or a division may be approximated.
        const APPROXIMATE = 32;
        const REASSOCIATE = 64;
        /// An `f32` division or square root may be off by 2.5 units in the last place.
        const RELAXED = 128;
    }
}

/// Declares an enum whose variants have names in the text form and fit a bit field.
macro_rules! named {
    ($(#[$doc:meta])* $ty:ident { $($(#[$variant_doc:meta])* $variant:ident $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $ty { $($(#[$variant_doc])* $variant,)* }

        impl $ty {
            pub const ALL: &[$ty] = &[$($ty::$variant,)*];

            pub const fn name(self) -> &'static str {
                [$($name,)*][self as usize]
            }

            /// The inverse of `as u32`.
            #[inline]
            pub const fn from_bits(bits: u32) -> $ty {
                $ty::ALL[bits as usize % $ty::ALL.len()]
            }
        }
    };
}

named! {
    IntCond { Eq "eq", Ne "ne", Ult "ult", Uge "uge", Ugt "ugt", Ule "ule", Slt "slt", Sge "sge", Sgt "sgt", Sle "sle", }
}

impl IntCond {
    /// Holds exactly when this does not.
    pub const fn inverse(self) -> IntCond {
        IntCond::from_bits(self as u32 ^ 1)
    }

    /// The same test with the operands swapped.
    pub const fn swapped(self) -> IntCond {
        use IntCond::*;
        [Eq, Ne, Ugt, Ule, Ult, Uge, Sgt, Sle, Slt, Sge][self as usize]
    }

    pub const fn is_signed(self) -> bool {
        self as u32 >= IntCond::Slt as u32
    }
}

named! {
    /// Numbered as in LLVM: bit 0 accepts equal, bit 1 greater, bit 2 less and bit 3 unordered.
    FloatCond {
        False "false", Oeq "oeq", Ogt "ogt", Oge "oge", Olt "olt", Ole "ole", One "one", Ord "ord",
        Uno "uno", Ueq "ueq", Ugt "ugt", Uge "uge", Ult "ult", Ule "ule", Une "une", True "true",
    }
}

impl FloatCond {
    /// Holds exactly when this does not.
    pub const fn inverse(self) -> FloatCond {
        FloatCond::from_bits(self as u32 ^ 15)
    }

    /// The same test with the operands swapped.
    pub const fn swapped(self) -> FloatCond {
        let bits = self as u32;
        FloatCond::from_bits(bits & 9 | (bits & 2) << 1 | (bits & 4) >> 1)
    }
}

named! {
    /// The memory order of an access or a fence. A compare-and-swap takes the stronger of its two.
    Order { NotAtomic "plain", Relaxed "relaxed", Acquire "acquire", Release "release", AcqRel "acq_rel", SeqCst "seq_cst", }
}

impl Order {
    pub const fn acquires(self) -> bool {
        matches!(self, Order::Acquire | Order::AcqRel | Order::SeqCst)
    }

    pub const fn releases(self) -> bool {
        matches!(self, Order::Release | Order::AcqRel | Order::SeqCst)
    }
}

named! {
    /// The lanes with which an atomic operation or a fence synchronises.
    Scope { Lane "lane", Wave "wave", WorkGroup "work_group", Agent "agent", System "system", }
}

named! {
    /// What an `atomic` stores, given the old value and its operand.
    AtomicOp {
        Swap "swap", Add "add", Sub "sub", And "and", Nand "nand", Or "or", Xor "xor",
        SMin "smin", SMax "smax", UMin "umin", UMax "umax",
        /// `old >= value ? 0 : old + 1`, unsigned.
        Inc "inc",
        /// `old == 0 || old > value ? value : old - 1`, unsigned.
        Dec "dec",
        /// `old >= value ? old - value : old`, unsigned.
        USubCond "usub_cond",
        USubSat "usub_sat",
        FAdd "fadd", FSub "fsub", FMin "fmin", FMax "fmax", FMinimum "fminimum", FMaximum "fmaximum",
    }
}

named! {
    /// What a load or a store takes its memory for, by the rules of C. Memory that one access writes
    /// as one of these, other than `Any`, no access takes for another.
    DataType {
        Any "any",
        /// A `char` that is a member of a structure.
        Member "member",
        Short "short", Int "int", Long "long", Half "half", Float "float", Double "double", Pointer "pointer",
    }
}

/// The terms of a memory access or a fence, packed into an immediate. The default is a plain access
/// of alignment 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Access(pub u32);

impl Access {
    pub const VOLATILE: Access = Access(1 << 15);
    /// The data is unlikely to be used again soon.
    pub const NONTEMPORAL: Access = Access(1 << 16);
    /// Nothing writes this memory during the dispatch.
    pub const INVARIANT: Access = Access(1 << 17);
    /// The memory is not fine-grained (shared coherently with the host).
    pub const NO_FINE_GRAINED: Access = Access(1 << 18);
    /// The memory is not on another device.
    pub const NO_REMOTE: Access = Access(1 << 19);
    /// A float atomic may flush denormals whatever the mode.
    pub const IGNORE_DENORMALS: Access = Access(1 << 20);
    /// A flat address is not private.
    pub const NOT_PRIVATE: Access = Access(1 << 21);
    /// The order does not cover local memory.
    pub const SKIPS_LOCAL: Access = Access(1 << 22);
    /// The order does not cover global memory.
    pub const SKIPS_GLOBAL: Access = Access(1 << 23);

    pub const RESTRICTIONS: u32 = 4;
    /// The largest alignment that is recorded.
    pub const MAX_ALIGN: u32 = 1 << 15;

    #[inline]
    const fn field(self, shift: u32, width: u32) -> u32 {
        self.0 >> shift & ((1 << width) - 1)
    }

    #[inline]
    const fn with_field(self, shift: u32, width: u32, value: u32) -> Access {
        let mask = ((1 << width) - 1) << shift;
        Access(self.0 & !mask | value << shift & mask)
    }

    /// A plain access.
    #[inline]
    pub const fn aligned(bytes: u32) -> Access {
        Access(0).with_align(bytes)
    }

    #[inline]
    pub const fn align(self) -> u32 {
        1 << self.field(0, 4)
    }

    /// Takes the largest power of two that divides `bytes`.
    #[inline]
    pub const fn with_align(self, bytes: u32) -> Access {
        self.with_field(0, 4, (bytes | Access::MAX_ALIGN).trailing_zeros())
    }

    /// The same terms for the part that starts `offset` bytes in.
    #[inline]
    pub const fn at_offset(self, offset: u32) -> Access {
        self.with_align(self.align() | offset)
    }

    #[inline]
    pub const fn order(self) -> Order {
        Order::from_bits(self.field(4, 3))
    }

    #[inline]
    pub const fn scope(self) -> Scope {
        Scope::from_bits(self.field(7, 3))
    }

    pub const fn with_order(self, order: Order, scope: Scope) -> Access {
        self.with_field(4, 3, order as u32)
            .with_field(7, 3, scope as u32)
    }

    pub const fn atomic_op(self) -> AtomicOp {
        AtomicOp::from_bits(self.field(10, 5))
    }

    pub const fn with_atomic_op(self, op: AtomicOp) -> Access {
        self.with_field(10, 5, op as u32)
    }

    /// Of a load or a store, which has it in the place of an atomic's operation.
    #[inline]
    pub const fn data_type(self) -> DataType {
        if self.restriction().is_some() {
            DataType::Any
        } else {
            DataType::from_bits(self.field(10, 5))
        }
    }

    /// Until the optimiser is done, a load or a store may have this in place of a type: the number of an
    /// inlined call, and that of the `no_alias` parameter which its address comes from.
    #[inline]
    pub const fn restriction(self) -> Option<(u32, u32)> {
        if self.field(14, 1) == 0 {
            None
        } else {
            Some((self.field(12, 2), self.field(10, 2)))
        }
    }

    /// Both numbers are below [`Access::RESTRICTIONS`].
    pub const fn with_restriction(self, call: u32, parameter: u32) -> Access {
        self.with_field(10, 5, 16 | call << 2 | parameter)
    }

    #[inline]
    pub const fn with_data_type(self, ty: DataType) -> Access {
        self.with_field(10, 5, ty as u32)
    }

    /// The target's own cache bits, as LLVM's buffer intrinsics take them.
    pub const fn cache_bits(self) -> u32 {
        self.field(24, 8)
    }

    pub const fn with_cache_bits(self, bits: u32) -> Access {
        self.with_field(24, 8, bits)
    }

    #[inline]
    pub const fn has(self, flag: Access) -> bool {
        self.0 & flag.0 != 0
    }

    #[inline]
    pub const fn with(self, flag: Access) -> Access {
        Access(self.0 | flag.0)
    }

    #[inline]
    pub const fn without(self, flag: Access) -> Access {
        Access(self.0 & !flag.0)
    }

    /// Whether it is neither volatile nor atomic.
    #[inline]
    pub const fn is_plain(self) -> bool {
        !self.has(Access::VOLATILE) && self.field(4, 3) == 0
    }
}

/// The controls of a `dpp`, as the hardware has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dpp {
    /// Nine bits.
    pub control: u16,
    pub row_mask: u8,
    pub bank_mask: u8,
    /// A lane with no valid source reads zero; without this it keeps the old value.
    pub bound_ctrl: bool,
}

impl Dpp {
    /// Whether some processor has this control.
    pub fn is_control(control: u16) -> bool {
        match control {
            0x100 | 0x110 | 0x120 => false,
            0x130..0x140 => control.is_multiple_of(4),
            0x144..0x150 => false,
            _ => control < 0x170,
        }
    }

    pub const fn bits(self) -> u32 {
        (self.control as u32 & 0x1ff)
            | (self.row_mask as u32 & 15) << 12
            | (self.bank_mask as u32 & 15) << 16
            | (self.bound_ctrl as u32) << 20
    }

    pub const fn from_bits(bits: u32) -> Dpp {
        Dpp {
            control: bits as u16 & 0x1ff,
            row_mask: (bits >> 12) as u8 & 15,
            bank_mask: (bits >> 16) as u8 & 15,
            bound_ctrl: bits >> 20 & 1 != 0,
        }
    }
}

/// What a `schedule_group` asks for: `size` instructions of the kinds in `mask`, after those of the
/// previous group with this `id`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScheduleGroup {
    pub mask: u16,
    pub size: u16,
    pub id: u16,
}

impl ScheduleGroup {
    pub const MASK: u32 = 0xfff;
    pub const SIZE: u32 = 0x3ff << 12;
    pub const ID: u32 = 0x3ff << 22;

    pub fn bits(self) -> u32 {
        u32::from(self.mask) & Self::MASK
            | (u32::from(self.size) << 12).min(Self::SIZE)
            | u32::from(self.id) << 22
    }

    pub const fn from_bits(bits: u32) -> ScheduleGroup {
        ScheduleGroup {
            mask: (bits & Self::MASK) as u16,
            size: ((bits & Self::SIZE) >> 12) as u16,
            id: (bits >> 22) as u16,
        }
    }
}
