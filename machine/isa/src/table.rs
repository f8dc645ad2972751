//! The rows of the instruction table, which the build script generates from `table/`.

use rgcn_gpus::{Family, Feature, Target};
use smallvec::SmallVec;

use crate::{
    Format, Matrix, MatrixInput, MatrixUnit, Opcode, OperandClass, OperandSpec, OperandType,
};

/// The properties that hold on every target. `table/README.md` explains them.
pub(crate) mod flag {
    pub const RSCC: u32 = 1;
    pub const WSCC: u32 = 1 << 1;
    pub const REXEC: u32 = 1 << 2;
    pub const WEXEC: u32 = 1 << 3;
    pub const RVCC: u32 = 1 << 4;
    pub const RM0: u32 = 1 << 5;
    pub const WM0: u32 = 1 << 6;
    pub const LOAD: u32 = 1 << 7;
    pub const STORE: u32 = 1 << 8;
    pub const ATOMIC: u32 = 1 << 9;
    pub const CACHE: u32 = 1 << 10;
    pub const LDS: u32 = 1 << 11;
    pub const TWO: u32 = 1 << 12;
    pub const IMM: u32 = 1 << 13;
    pub const UNSIGNED: u32 = 1 << 14;
    pub const BRANCH: u32 = 1 << 15;
    pub const TRANS: u32 = 1 << 16;
    pub const DOT: u32 = 1 << 17;
    pub const MIX: u32 = 1 << 18;
    pub const EARLY: u32 = 1 << 19;
    pub const COMMUTES: u32 = 1 << 20;
    pub const SDWA: u32 = 1 << 21;
    pub const DPP: u32 = 1 << 22;
    pub const COMPARE: u32 = 1 << 23;
    /// It has a 16-bit operand.
    pub const HALVES: u32 = 1 << 24;
    /// It may have a lane mask for an operand.
    pub const MASKS: u32 = 1 << 25;
}

/// The properties that differ between families.
#[derive(Clone, Copy)]
pub(crate) enum Varying {
    Short,
    Clamp,
    Omod,
    OpSel,
    NoReturn,
    Swapped,
}

/// Added to the number of a load for its `lds` bit, and to that of an MFMA for its scale prefix.
pub(crate) const VARIANT: u32 = 0x80;

/// A start and a length, in `NAMES` or in `ALIASES`.
#[derive(Clone, Copy)]
struct Span(u16, u8);

impl Span {
    fn range(self) -> std::ops::Range<usize> {
        self.0.into()..usize::from(self.0) + usize::from(self.1)
    }

    fn text(self) -> &'static str {
        &NAMES[self.range()]
    }
}

pub(crate) struct Row {
    name: Span,
    pub format: Format,
    pub flags: u32,
    pub defs: [OperandSpec; 2],
    pub srcs: [OperandSpec; 6],
    pub def_count: u8,
    pub src_count: u8,
    /// A bit for each of the two definitions and then each source whose width is always that of its
    /// [`OperandSpec`].
    pub regular: u8,
    pub tied: Option<u8>,
    numbers: [u16; Family::COUNT],
    /// For each of [`Varying`], a set of families.
    varying: [u16; 6],
    pub commuted: Option<Opcode>,
    needs: Option<Feature>,
    pub matrix: Option<Matrix>,
    aliases: Span,
}

/// The 32-bit encodings of VALU instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ShortForm {
    Vopc,
    Vop2,
    Vop1,
}

impl ShortForm {
    /// The VOP3 number of this encoding's opcode zero.
    pub(crate) fn base(self, family: Family) -> u32 {
        match self {
            ShortForm::Vopc => 0,
            ShortForm::Vop2 => 0x100,
            ShortForm::Vop1 if (Family::Gfx8..=Family::Gfx950).contains(&family) => 0x140,
            ShortForm::Vop1 => 0x180,
        }
    }

    /// The short form of a VOP3 number, and its number there.
    #[inline]
    pub(crate) fn of(number: u32, family: Family) -> Option<(ShortForm, u32)> {
        let vop1 = ShortForm::Vop1.base(family);
        match number {
            0..0x100 => Some((ShortForm::Vopc, number)),
            0x100..0x140 => Some((ShortForm::Vop2, number - 0x100)),
            _ => (vop1..vop1 + 0x80)
                .contains(&number)
                .then(|| (ShortForm::Vop1, number - vop1)),
        }
    }
}

impl Row {
    #[inline]
    pub(crate) fn has(&self, flags: u32) -> bool {
        self.flags & flags != 0
    }

    #[inline]
    pub(crate) fn has_on(&self, property: Varying, family: Family) -> bool {
        self.varying[property as usize] >> family as u16 & 1 != 0
    }

    /// The width of a source, if it is always the same.
    #[inline(always)]
    pub(crate) fn regular_src_dwords(&self, position: usize) -> Option<u8> {
        let spec = self.srcs.get(position)?;
        (self.regular >> (2 + position) & 1 != 0).then_some(spec.dwords)
    }

    /// The opcode number, if the target, which is of that family, has the instruction.
    #[inline]
    pub(crate) fn number(&self, target: Target, family: Family) -> Option<u32> {
        let number = self.numbers[family as usize];
        (number != u16::MAX && self.needs.is_none_or(|feature| target.has(feature)))
            .then_some(number.into())
    }

    pub(crate) fn name(&self) -> &'static str {
        self.name.text()
    }

    /// Its mnemonics on all targets, each with the families that it is an alias on.
    pub(crate) fn names(&self) -> impl Iterator<Item = (u16, &'static str)> {
        let aliases = ALIASES[self.aliases.range()].iter();
        aliases
            .map(|&(families, name)| (families, name.text()))
            .chain([(u16::MAX, self.name())])
    }

    pub(crate) fn mnemonic(&self, family: Family) -> &'static str {
        let alias = ALIASES[self.aliases.range()]
            .iter()
            .find(|alias| alias.0 >> family as u16 & 1 != 0);
        alias.map_or(self.name, |alias| alias.1).text()
    }
}

/// The opcode that has a number in a format.
pub(crate) fn find(target: Target, format: Format, number: u32) -> Option<Opcode> {
    let family = target.family();
    let key = |opcode: &Opcode| {
        (
            opcode.format(),
            u32::from(opcode.row().numbers[family as usize]),
        )
    };
    let opcodes = BY_NUMBER[family as usize];
    let first = opcodes.partition_point(|opcode| key(opcode) < (format, number));
    let candidates = opcodes[first..]
        .iter()
        .take_while(|opcode| key(opcode) == (format, number));
    candidates
        .copied()
        .find(|opcode| opcode.is_available(target))
}

/// The target's opcodes that have a mnemonic, or failing that have it on other targets. If there
/// are none, whether any target knows the mnemonic.
pub(crate) fn named(name: &str, target: Target) -> Result<SmallVec<[Opcode; 2]>, bool> {
    let first = BY_NAME.partition_point(|&(known, _)| known.text() < name);
    let all = BY_NAME[first..]
        .iter()
        .take_while(|&&(known, _)| known.text() == name)
        .map(|&(_, opcode)| opcode);
    let mut opcodes: SmallVec<[Opcode; 2]> = all
        .clone()
        .filter(|opcode| opcode.is_available(target))
        .collect();
    if opcodes.iter().any(|opcode| opcode.mnemonic(target) == name) {
        opcodes.retain(|opcode| opcode.mnemonic(target) == name);
    }
    // `ds_cmpst` and `ds_cmpstore` take their data in opposite orders.
    opcodes.retain(|opcode| {
        opcode.row().varying[Varying::Swapped as usize] == 0 || opcode.mnemonic(target) == name
    });
    // `v_add_u32` had a carry on gfx8, and has none since.
    opcodes.sort_by_key(|opcode| {
        let named = opcode.row().names().filter(|&(_, own)| own == name);
        named.map(|(families, _)| families.leading_zeros()).min()
    });
    if opcodes.is_empty() {
        Err(all.count() > 0)
    } else {
        Ok(opcodes)
    }
}

include!(concat!(env!("OUT_DIR"), "/rows.rs"));
