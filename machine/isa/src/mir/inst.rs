//! Instructions on virtual registers.

use std::ops::{BitOr, Range};

use crate::program::{GlobalId, Marker, Pending};
use crate::{Modifiers, Opcode, Reg};

/// What an instruction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// A hardware instruction, with its operands in the order that [`crate::Inst`] gives. A VCC
    /// that the hardware reads implicitly is one more source, fixed to VCC.
    Machine(Opcode),
    /// The definition is the concatenation of the sources. See
    /// [`Function::tuple`](super::Function::tuple).
    Copy,
    /// See [`Item::Wait`](crate::program::Item::Wait).
    Wait(Pending),
    Marker(Marker),
    /// Defines an SGPR pair as the global's address plus the offset in the modifiers. Overwrites
    /// SCC.
    GlobalAddress(GlobalId),
    /// Saves EXEC in its definition, then turns off the lanes that are clear in its source, or with
    /// `invert` those that are set. Overwrites SCC. It is the last instruction before a
    /// [`LaneExit::Fork`](super::LaneExit::Fork).
    Fork {
        invert: bool,
    },
    /// Inline assembly, by its number in [`Function::assemblies`](super::Function::assemblies). It
    /// may have any number of operands. No definition overlaps a source that it is not tied to.
    /// Overwrites SCC.
    Assembly(u32),
    /// A call or a return, by its number in [`Function::calls`](super::Function::calls). Each
    /// source is a dword that [`Function::copy`](super::Function::copy) takes, and each definition
    /// is fixed to a VGPR. Overwrites every register that the [convention](crate::convention) does
    /// not preserve.
    Call(u32),
}

#[derive(Clone, Debug)]
pub struct Call {
    pub callee: Callee,
    /// Where each source goes.
    pub registers: Vec<Reg>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    Direct(GlobalId),
    /// Two of the sources put its address where the return address then goes.
    Indirect,
    /// A return. It is the last instruction of a block that ends the wave's path.
    Caller,
}

/// A statement of inline assembly.
#[derive(Clone, Debug)]
pub struct Assembly {
    /// Its operands are numbered from the first definition on.
    pub text: String,
    /// What identifies it in an error.
    pub origin: u32,
    /// For each definition, the source that it overwrites.
    pub ties: Vec<Option<u8>>,
    pub clobbers: Vec<Reg>,
}

/// The memory that an access may touch. Two accesses can overlap only if their sets do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AliasSet(pub(super) u16);

impl AliasSet {
    pub const NONE: AliasSet = AliasSet(0);
    pub const PRIVATE: AliasSet = AliasSet(1);
    pub const LOCAL: AliasSet = AliasSet(0x7e);
    pub const GLOBAL: AliasSet = AliasSet(!0x7f);
    pub const ALL: AliasSet = AliasSet(!0);

    /// A part of global memory that those with other numbers do not overlap, such as a no-alias
    /// argument.
    pub const fn global_object(number: u32) -> AliasSet {
        AliasSet::GLOBAL.object(number)
    }

    /// The same for a variable in LDS.
    pub const fn local_object(number: u32) -> AliasSet {
        AliasSet::LOCAL.object(number)
    }

    const fn object(self, number: u32) -> AliasSet {
        AliasSet(1 << (self.0.trailing_zeros() + number % self.0.count_ones()))
    }

    /// Its objects in LDS, as a [`Marker`] names them.
    #[inline]
    pub const fn local_objects(self) -> u8 {
        (self.0 & AliasSet::LOCAL.0) as u8
    }

    #[inline]
    pub const fn bits(self) -> u16 {
        self.0
    }

    #[inline]
    pub const fn intersects(self, other: AliasSet) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for AliasSet {
    type Output = AliasSet;

    fn bitor(self, other: AliasSet) -> AliasSet {
        AliasSet(self.0 | other.0)
    }
}

/// What, beyond its operands, keeps an instruction in its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Arithmetic, or a load of memory that never changes. It is removed if nothing reads its
    /// results.
    Free,
    /// An ordinary load. It is removed if nothing reads its result.
    Read(AliasSet),
    /// An ordinary store, or a relaxed atomic.
    Write(AliasSet),
    /// A store to the spill slot with this number, and a load from it. Nothing else reaches a slot.
    Spill(u16),
    Reload(u16),
    /// No `Read`, `Write` or `Ordered` instruction crosses it: a volatile access, a fence, a
    /// barrier.
    Ordered,
    /// Nothing crosses it: a write to MODE, a clock. A write to EXEC is one without saying so, and
    /// so is a `Free` instruction that has no result at all.
    Fixed,
}

/// How the first definition must lie relative to the sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tie {
    /// Anywhere, but for [`Opcode::tied_source`].
    None,
    /// It starts where this source does, a virtual register of the same bank that is at least as
    /// wide.
    Source(u8),
    /// No definition overlaps a source.
    EarlyClobber,
    /// It is exactly this source, or else overlaps no source: the accumulator of MFMA and WMMA.
    Accumulator(u8),
}

/// An instruction. Its operands are in the function's pool.
#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub op: Op,
    pub mods: Modifiers,
    pub order: Order,
    pub tie: Tie,
    pub(super) first_operand: u32,
    pub(super) def_count: u8,
    pub(super) src_count: u8,
}

impl Inst {
    #[inline]
    pub(super) const fn new(op: Op, first_operand: u32, def_count: u8, src_count: u8) -> Inst {
        Inst {
            op,
            mods: Modifiers::NONE,
            order: Order::Free,
            tie: Tie::None,
            first_operand,
            def_count,
            src_count,
        }
    }

    /// Where its definitions are in [`Function::operands`](super::Function::operands).
    #[inline]
    pub fn def_range(&self) -> Range<usize> {
        let start = self.first_operand as usize;
        start..start + self.def_count as usize
    }

    /// Where its sources are in [`Function::operands`](super::Function::operands).
    #[inline]
    pub fn src_range(&self) -> Range<usize> {
        let start = self.def_range().end;
        start..start + self.src_count as usize
    }

    #[inline]
    pub fn set_mods(&mut self, mods: Modifiers) -> &mut Inst {
        self.mods = mods;
        self
    }

    #[inline]
    pub fn set_order(&mut self, order: Order) -> &mut Inst {
        self.order = order;
        self
    }

    #[inline]
    pub fn set_tie(&mut self, tie: Tie) -> &mut Inst {
        self.tie = tie;
        self
    }
}

const _: () = assert!(size_of::<Inst>() <= 32);
