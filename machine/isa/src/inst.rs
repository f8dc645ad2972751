//! One hardware instruction, with physical registers.
//!
//! Operands have the same order in every encoding and generation. `-` marks one that may be absent.
//!
//! | Format | `defs` | `srcs` | In `mods` |
//! |---|---|---|---|
//! | SOP1, SOP2, SOPC | result | as printed | |
//! | SOPK | result | `s_movk`: constant; `s_addk`, `s_cmpk`: register, constant | `s_getreg`, `s_call`: `simm16` |
//! | SOPP | | | `simm16` |
//! | SMEM | data | base or descriptor, offset register- | `offset` in bytes, `cache` |
//! | SMEM prefetch | | base or descriptor, length register-, constant length up to 31 | `offset` in bytes |
//! | VALU | result, carry-out | as printed; a carry-in or `v_cndmask`'s mask is the third | the rest |
//! | VALU compare | mask (none for `v_cmpx` from gfx10) | a, b | |
//! | DS | data | address, data0, data1 | `offset`, or `ds_offsets` |
//! | flat, global, scratch | data- | vector address-, scalar address-, data | `offset`, `cache` |
//! | MUBUF | data- | vector address-, descriptor, scalar offset, data | `offset`, `cache`, `addressing` |
//! | image | data- | address, descriptor, sampler or data, three more addresses- | `image`, `cache` |
//!
//! - VCC is an explicit operand wherever a 32-bit encoding implies it. Only `v_div_fmas` and
//!   `s_cbranch_vcc*` read it implicitly.
//! - An instruction that also reads its destination has that register as one more source, which
//!   [`Opcode::tied_source`] names: the accumulator of `v_fmac`, the old value under `v_writelane`,
//!   `s_cmov` or a d16 load.
//! - A flat, global or buffer atomic returns the old value if it has a definition. A buffer atomic
//!   returns it in the first registers of its data.
//! - An image's address is one tuple or, from gfx10, up to four pieces, of which only the last may
//!   be a tuple. An image atomic returns the old value in the registers of its data.
//! - `v_fmaak` is `a, b, constant` and `v_fmamk` is `a, constant, b`, so both compute `0 * 1 + 2`.
//! - `ds_cmpstore` is `address, new, compare`, as on gfx11. Older targets' `ds_cmpst` swaps them
//!   when encoded.
//! - The halves of a 16-bit operand (`v1.h`) are chosen by [`Modifiers::op_sel`] in every encoding.

use std::fmt;

use rgcn_gpus::Target;

use crate::{BufferAddressing, Format, MatrixInput, Modifiers, Opcode, OperandType, Reg};

/// The bits of a constant operand, unaligned so that an [`Operand`] takes nine bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Constant([u8; 8]);

impl Constant {
    #[inline]
    pub const fn new(bits: u64) -> Constant {
        Constant(bits.to_le_bytes())
    }

    #[inline]
    pub const fn bits(self) -> u64 {
        u64::from_le_bytes(self.0)
    }
}

impl fmt::Debug for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.bits())
    }
}

/// A source operand.
///
/// A constant is the value that the instruction reads, zero-extended from the width of the source:
/// 1.0 is `0x3c00` for an f16 source and `0x3ff0_0000_0000_0000` for an f64 one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Operand {
    #[default]
    None,
    Reg(Reg),
    /// Encoded inline where it can be, and otherwise as a literal.
    Const(Constant),
    /// Takes a literal dword even if it could be inline, so that it can be patched later.
    Literal(Constant),
}

impl Operand {
    /// A constant for a source of up to 32 bits.
    #[inline]
    pub const fn imm(bits: u32) -> Operand {
        Operand::imm64(bits as u64)
    }

    #[inline]
    pub const fn imm64(bits: u64) -> Operand {
        Operand::Const(Constant::new(bits))
    }

    #[inline]
    pub const fn literal(bits: u32) -> Operand {
        Operand::Literal(Constant::new(bits as u64))
    }

    #[inline]
    pub const fn reg(self) -> Option<Reg> {
        match self {
            Operand::Reg(reg) => Some(reg),
            _ => None,
        }
    }

    #[inline]
    pub const fn constant(self) -> Option<u64> {
        match self {
            Operand::Const(constant) | Operand::Literal(constant) => Some(constant.bits()),
            _ => None,
        }
    }

    #[inline]
    pub const fn is_none(self) -> bool {
        matches!(self, Operand::None)
    }
}

impl From<Reg> for Operand {
    fn from(reg: Reg) -> Operand {
        Operand::Reg(reg)
    }
}

impl From<Option<Reg>> for Operand {
    fn from(reg: Option<Reg>) -> Operand {
        reg.map_or(Operand::None, Operand::Reg)
    }
}

/// Which of its encodings a VALU instruction takes. SDWA and DPP are [`Modifiers`] on top of these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Encoding {
    /// VOP3 or VOP3P where the opcode has it, and otherwise the only encoding that there is.
    #[default]
    Full,
    /// VOP1, VOP2 or VOPC.
    E32,
    /// VOPD, with the opcode of the second half. See [`Inst::dual`].
    Dual(Opcode),
}

/// An instruction. The module's documentation gives the order of the operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Inst {
    pub opcode: Opcode,
    pub encoding: Encoding,
    pub defs: [Option<Reg>; Inst::MAX_DEFS],
    pub srcs: [Operand; Inst::MAX_SRCS],
    pub mods: Modifiers,
}

impl Inst {
    pub const MAX_DEFS: usize = 2;
    pub const MAX_SRCS: usize = 6;

    /// An instruction in its full encoding, with no modifiers.
    ///
    /// # Panics
    /// If there are more than [`Inst::MAX_DEFS`] definitions or [`Inst::MAX_SRCS`] sources.
    #[inline]
    pub fn new(opcode: Opcode, defs: &[Reg], srcs: &[Operand]) -> Inst {
        let mut inst = Inst::bare(opcode);
        for (position, &def) in defs.iter().enumerate() {
            inst.defs[position] = Some(def);
        }
        inst.srcs[..srcs.len()].copy_from_slice(srcs);
        inst
    }

    /// An instruction with no operands.
    #[inline]
    pub const fn bare(opcode: Opcode) -> Inst {
        Inst {
            opcode,
            encoding: Encoding::Full,
            defs: [None; Inst::MAX_DEFS],
            srcs: [Operand::None; Inst::MAX_SRCS],
            mods: Modifiers::NONE,
        }
    }

    /// A wait, a branch or another instruction with only a 16-bit immediate.
    #[inline]
    pub const fn sopp(opcode: Opcode, simm16: u16) -> Inst {
        Inst::bare(opcode).with_mods(Modifiers::NONE.with_simm16(simm16))
    }

    #[inline]
    pub fn unary(opcode: Opcode, def: Reg, src: impl Into<Operand>) -> Inst {
        Inst::new(opcode, &[def], &[src.into()])
    }

    #[inline]
    pub fn binary(opcode: Opcode, def: Reg, a: impl Into<Operand>, b: impl Into<Operand>) -> Inst {
        Inst::new(opcode, &[def], &[a.into(), b.into()])
    }

    /// The VOPD instruction that issues `x` and `y` together: `defs[0]` and `srcs[..3]` are those
    /// of `x`, `defs[1]` and `srcs[3..]` those of `y`. Both read their sources before either
    /// writes.
    pub fn dual(x: &Inst, y: &Inst) -> Inst {
        Inst {
            opcode: x.opcode,
            encoding: Encoding::Dual(y.opcode),
            defs: [x.defs[0], y.defs[0]],
            srcs: [
                x.srcs[0], x.srcs[1], x.srcs[2], y.srcs[0], y.srcs[1], y.srcs[2],
            ],
            mods: Modifiers::NONE,
        }
    }

    /// The two halves of a VOPD instruction, each as an ordinary one.
    pub fn halves(&self) -> Option<[Inst; 2]> {
        let Encoding::Dual(second) = self.encoding else {
            return None;
        };
        let half = |opcode, position: usize| Inst {
            encoding: Encoding::E32,
            defs: [self.defs[position], None],
            ..Inst::new(opcode, &[], &self.srcs[3 * position..][..3])
        };
        Some([half(self.opcode, 0), half(second, 1)])
    }

    #[inline]
    pub const fn with_mods(self, mods: Modifiers) -> Inst {
        Inst { mods, ..self }
    }

    #[inline]
    pub const fn with_encoding(self, encoding: Encoding) -> Inst {
        Inst { encoding, ..self }
    }

    /// How many registers a source takes, given the addressing mode and the modifiers.
    #[inline]
    pub fn src_dwords(&self, position: usize, target: Target) -> u8 {
        (self.opcode.row().regular_src_dwords(position))
            .unwrap_or_else(|| self.irregular_src_dwords(position, target))
    }

    #[inline(never)]
    pub(crate) fn irregular_src_dwords(&self, position: usize, target: Target) -> u8 {
        let row = self.opcode.row();
        match (row.format, position) {
            (Format::Global, 0) if row.srcs[0].dwords > 0 && !self.srcs[1].is_none() => 1,
            (Format::Mubuf, 0) => match self.mods.addressing() {
                BufferAddressing::Off => 0,
                BufferAddressing::Offen | BufferAddressing::Idxen => 1,
                BufferAddressing::Bothen | BufferAddressing::Addr64 => 2,
            },
            (Format::Image, _) => self.image_src_dwords(position, target),
            (Format::Vop3p, 0 | 1)
                if row
                    .matrix
                    .is_some_and(|m| m.input == MatrixInput::Selectable) =>
            {
                match [self.mods.mfma().cbsz, self.mods.mfma().blgp][position] {
                    2 | 3 => 6,
                    4 => 4,
                    _ => 8,
                }
            }
            _ => self.opcode.src_dwords(position, target),
        }
    }

    /// How a source is read, given the modifiers.
    #[inline]
    pub fn src_type(&self, position: usize) -> OperandType {
        if self.opcode.is_mix() && position < 3 && self.mods.op_sel_hi >> position & 1 != 0 {
            OperandType::F16
        } else {
            self.opcode.src(position).ty
        }
    }

    /// The registers written, without the implicit ones.
    #[inline]
    pub fn def_regs(&self) -> impl Iterator<Item = Reg> + '_ {
        self.defs.iter().flatten().copied()
    }

    /// The registers read, without the implicit ones.
    #[inline]
    pub fn src_regs(&self) -> impl Iterator<Item = Reg> + '_ {
        self.srcs.iter().filter_map(|src| src.reg())
    }
}

const _: () = assert!(size_of::<Inst>() <= 80);
