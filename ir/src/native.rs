//! Instructions of the hardware that the optimiser knows nothing about, and the immediate of
//! [`Op::Native`] and [`Op::Command`].
//!
//! The operands are the LLVM intrinsic's, in its order, and its constants are the controls.

mod table;

pub use table::NativeKind;

use crate::{Op, Type};

/// One argument of the LLVM intrinsic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NativeArgument {
    Operand(Type),
    /// An operand that the result overwrites, in part or as a whole.
    Kept(Type),
    /// An `i32` operand that the instruction finds in M0.
    M0,
    /// A constant of this many bits, which picks a half or a byte of the first source.
    SourcePart(u8),
    /// The same, for the place of the result in the kept operand.
    ResultPart(u8),
    Clamp,
    /// A constant of 16 bits.
    Immediate,
}

impl NativeArgument {
    /// `None` for a control.
    pub const fn operand_type(self) -> Option<Type> {
        match self {
            NativeArgument::Operand(ty) | NativeArgument::Kept(ty) => Some(ty),
            NativeArgument::M0 => Some(Type::I32),
            _ => None,
        }
    }

    /// A control's bits in the immediate.
    pub const fn mask(self) -> u32 {
        match self {
            NativeArgument::SourcePart(bits) => ((1 << bits) - 1) << 8,
            NativeArgument::ResultPart(bits) => ((1 << bits) - 1) << 10,
            NativeArgument::Clamp => 1 << 12,
            NativeArgument::Immediate => 0xffff << 16,
            _ => 0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    None,
    /// None, but only the scalar unit has it, so its operand must be the same in all lanes.
    Scalar,
    /// It reads or changes the wave's state.
    State,
    /// Memory may look different afterwards.
    Memory,
}

struct Row {
    name: &'static str,
    result: Type,
    arguments: &'static [NativeArgument],
    effect: Effect,
}

impl NativeKind {
    fn row(self) -> &'static Row {
        &table::ROWS[self as usize]
    }

    /// The kinds of one name differ in their result.
    pub fn named(name: &[u8]) -> impl Iterator<Item = NativeKind> {
        (NativeKind::ALL.iter().copied()).filter(move |kind| kind.name().as_bytes() == name)
    }

    /// The intrinsic's name without `llvm.amdgcn.`, and that in the text form.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    pub fn result(self) -> Type {
        self.row().result
    }

    pub fn arguments(self) -> &'static [NativeArgument] {
        self.row().arguments
    }

    pub fn operand_types(self) -> impl Iterator<Item = Type> {
        (self.arguments().iter()).filter_map(|argument| argument.operand_type())
    }

    pub fn effect(self) -> Effect {
        self.row().effect
    }

    pub fn op(self) -> Op {
        match self.effect() {
            Effect::None | Effect::Scalar => Op::Native,
            Effect::State | Effect::Memory => Op::Command,
        }
    }
}

/// A kind with its controls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Native(u32);

impl Native {
    /// Every control is zero.
    pub const fn new(kind: NativeKind) -> Native {
        Native(kind as u32)
    }

    /// `None` if the bits name no kind, or set a control that the kind does not have.
    pub fn from_bits(bits: u32) -> Option<Native> {
        let arguments = NativeKind::ALL.get(bits as usize & 0xff)?.arguments();
        let allowed = (arguments.iter()).fold(0xff, |all, argument| all | argument.mask());
        (bits & !allowed == 0).then_some(Native(bits))
    }

    pub const fn bits(self) -> u32 {
        self.0
    }

    pub const fn kind(self) -> NativeKind {
        NativeKind::ALL[self.0 as usize & 0xff]
    }

    pub const fn control(self, control: NativeArgument) -> u32 {
        (self.0 & control.mask()) >> control.mask().trailing_zeros()
    }

    /// Drops the bits for which the control has no room, as LLVM does.
    pub const fn with_control(self, control: NativeArgument, value: u32) -> Native {
        let mask = control.mask();
        Native(self.0 & !mask | value << mask.trailing_zeros() & mask)
    }

    /// The bits of the MODE register that it reads or writes.
    pub fn mode_bits(self) -> u32 {
        const MODE: u32 = 1;
        let field = self.control(NativeArgument::Immediate);
        if matches!(self.kind(), NativeKind::SGetregB32 | NativeKind::SSetregB32)
            && field & 63 == MODE
        {
            u32::MAX >> (31 - (field >> 11)) << (field >> 6 & 31)
        } else {
            0
        }
    }
}
