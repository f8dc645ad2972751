//! Everything in an instruction that is not an operand.

use bitflags::bitflags;
use rgcn_gpus::{Feature, Target};

/// The modifiers of an instruction. In the per-source masks, bit `i` belongs to `srcs[i]`.
///
/// An instruction has at most one of an offset, a 16-bit immediate, SDWA, DPP, matrix and image controls,
/// so these share one field behind accessors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Modifiers {
    immediate: u32,
    kind: Kind,
    /// Negates a source, after `abs`. For packed math, its low half. For the `iu8` and `iu4` dot
    /// products and WMMA, marks it as signed.
    pub neg: u8,
    /// Takes the absolute value of a source. For packed math this is `neg_hi`: it negates the high
    /// half.
    pub abs: u8,
    /// Reads the high half of a source; [`Modifiers::DST_HIGH`] writes the high half of the
    /// destination. For packed math, chooses the half that feeds the low result. `v_permlane16`
    /// keeps `fi` and `bound_ctrl` in bits 0 and 1, and the fp8 conversions their byte or word
    /// number, as in the VOP3 encoding.
    pub op_sel: u8,
    /// For packed math, chooses the half that feeds the high result: see [`Modifiers::PACKED`]. For
    /// `v_fma_mix`, marks a source as f16. Bits of other sources are ignored.
    pub op_sel_hi: u8,
    pub clamp: bool,
    pub omod: OutputModifier,
    pub cache: Cache,
}

/// How to read [`Modifiers::immediate`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Kind {
    #[default]
    Plain,
    Offen,
    Idxen,
    Bothen,
    Addr64,
    Sdwa,
    Dpp,
    Dpp8,
}

/// Scales a float result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum OutputModifier {
    #[default]
    None,
    Mul2,
    Mul4,
    Div2,
}

impl OutputModifier {
    pub(crate) const fn from_bits(bits: u32) -> OutputModifier {
        use OutputModifier::*;
        [None, Mul2, Mul4, Div2][bits as usize & 3]
    }
}

/// What the vector address of a buffer instruction holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum BufferAddressing {
    /// There is none.
    #[default]
    Off,
    /// A byte offset.
    Offen,
    /// An index.
    Idxen,
    /// An index, then a byte offset.
    Bothen,
    /// A 64-bit address (gfx7).
    Addr64,
}

bitflags! {
    /// The cache policy of a memory instruction. Each generation has its own names for the low
    /// three bits.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Cache: u8 {
        /// On an atomic this means "return the old value", and the encoder sets it if there is a
        /// definition.
        const GLC = 1;
        const SLC = 2;
        const DLC = 4;
        const SC0 = 1;
        const NT = 2;
        /// `scc` on gfx90a.
        const SC1 = 32;
        /// The temporal hint of gfx12, a number from 0 to 7.
        const TH = 7;
        const SCOPE_SE = 8;
        const SCOPE_DEV = 16;
        const SCOPE_SYS = 24;
    }
}

/// The temporal hints of gfx12 for loads, stores and atomics. Zero and the reserved ones have no
/// name here.
pub(crate) const HINT_NAMES: [(&str, [&str; 8]); 3] = [
    (
        "TH_LOAD_",
        ["", "NT", "HT", "LU", "NT_RT", "RT_NT", "NT_HT", ""],
    ),
    (
        "TH_STORE_",
        ["", "NT", "HT", "WB", "NT_RT", "RT_NT", "NT_HT", "NT_WB"],
    ),
    (
        "TH_ATOMIC_",
        [
            "",
            "RETURN",
            "NT",
            "NT_RETURN",
            "CASCADE_RT",
            "",
            "CASCADE_NT",
            "",
        ],
    ),
];
pub(crate) const SCOPE_NAMES: [&str; 4] = ["CU", "SE", "DEV", "SYS"];
pub(crate) const SELECT_NAMES: [&str; 7] = [
    "BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD",
];
pub(crate) const UNUSED_NAMES: [&str; 3] = ["PAD", "SEXT", "PRESERVE"];

/// The part of a register that SDWA reads or writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum SdwaSelect {
    Byte0,
    Byte1,
    Byte2,
    Byte3,
    Word0,
    Word1,
    #[default]
    Dword,
}

impl SdwaSelect {
    pub(crate) const fn from_bits(bits: u32) -> SdwaSelect {
        use SdwaSelect::*;
        [Byte0, Byte1, Byte2, Byte3, Word0, Word1, Dword, Dword][bits as usize & 7]
    }

    /// The first bit and the number of bits.
    pub const fn field(self) -> (u32, u32) {
        match self {
            SdwaSelect::Dword => (0, 32),
            SdwaSelect::Word0 => (0, 16),
            SdwaSelect::Word1 => (16, 16),
            byte => (8 * byte as u32, 8),
        }
    }
}

/// What SDWA does with the bits of the destination that it does not select.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum SdwaUnused {
    #[default]
    Pad,
    SignExtend,
    Preserve,
}

impl SdwaUnused {
    pub(crate) const fn from_bits(bits: u32) -> SdwaUnused {
        use SdwaUnused::*;
        [Pad, SignExtend, Preserve, Pad][bits as usize & 3]
    }
}

/// Sub-dword addressing (gfx8 to gfx10).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sdwa {
    pub dst: SdwaSelect,
    pub unused: SdwaUnused,
    pub src: [SdwaSelect; 2],
    pub sign_extend: [bool; 2],
}

/// Reads the first source from another lane of the same row of 16.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dpp {
    /// The hardware's nine bits, which `llvm.amdgcn.update.dpp` also takes.
    pub control: u16,
    pub row_mask: u8,
    pub bank_mask: u8,
    /// A lane with no valid source reads zero; without this it is not written.
    pub bound_ctrl: bool,
    pub fetch_inactive: bool,
}

impl Dpp {
    /// Whether the target has this control, and `fetch_inactive` if that is set.
    pub fn is_available(self, target: Target) -> bool {
        let has_control = match self.control {
            0..=0xff | 0x101..=0x10f | 0x111..=0x11f | 0x121..=0x12f | 0x140 | 0x141 => true,
            0x130 | 0x134 | 0x138 | 0x13c | 0x142 | 0x143 => target.has(Feature::DppBroadcasts),
            0x150..0x160 => target.has(Feature::Dpp8) || target.has(Feature::Gfx90aInsts),
            0x160..0x170 => target.has(Feature::Dpp8),
            _ => false,
        };
        has_control && (!self.fetch_inactive || target.has(Feature::Dpp8))
    }
}

/// Reads the first source from any lane of the same group of eight (gfx10 and later).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dpp8 {
    /// Three bits for each lane.
    pub lanes: u32,
    pub fetch_inactive: bool,
}

/// The broadcast controls of MFMA. The `f8f6f4` forms keep the formats of A and B in `cbsz` and
/// `blgp`, and the f64 forms of gfx942 their negations in `blgp`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Mfma {
    pub cbsz: u8,
    pub abid: u8,
    pub blgp: u8,
}

impl Modifiers {
    pub const NONE: Modifiers = Modifiers {
        immediate: 0,
        kind: Kind::Plain,
        neg: 0,
        abs: 0,
        op_sel: 0,
        op_sel_hi: 0,
        clamp: false,
        omod: OutputModifier::None,
        cache: Cache::empty(),
    };

    /// Whether these are [`Modifiers::NONE`], with one branch where a comparison has nine.
    /// The fields lie in this order, so that two loads fetch them.
    #[inline]
    pub fn is_none(&self) -> bool {
        let Modifiers {
            immediate,
            kind,
            neg,
            abs,
            op_sel,
            op_sel_hi,
            clamp,
            omod,
            cache,
        } = *self;
        let bytes = [
            kind as u8,
            neg,
            abs,
            op_sel,
            op_sel_hi,
            clamp.into(),
            omod as u8,
            cache.bits(),
        ];
        u64::from(immediate) | u64::from_ne_bytes(bytes) == 0
    }

    /// Ordinary packed math: high halves feed the high result.
    pub const PACKED: Modifiers = Modifiers {
        op_sel_hi: 0b111,
        ..Modifiers::NONE
    };

    /// The bit of `op_sel` that belongs to the destination.
    pub const DST_HIGH: u8 = 8;

    /// The immediate offset of a memory instruction, in bytes on every target.
    pub const fn offset(self) -> i32 {
        self.immediate as i32
    }

    pub const fn with_offset(self, offset: i32) -> Modifiers {
        Modifiers {
            immediate: offset as u32,
            ..self
        }
    }

    /// The two offsets of a `2addr` DS instruction, in elements.
    pub const fn ds_offsets(self) -> [u8; 2] {
        [self.immediate as u8, (self.immediate >> 8) as u8]
    }

    pub const fn with_ds_offsets(self, first: u8, second: u8) -> Modifiers {
        self.with_simm16(u16::from_le_bytes([first, second]))
    }

    /// The immediate of SOPP, `s_getreg`, `s_setreg` and the like, and the truth table of
    /// `v_bitop3`. For a branch, the signed distance in dwords from the next instruction.
    pub const fn simm16(self) -> u16 {
        self.immediate as u16
    }

    pub const fn with_simm16(self, simm16: u16) -> Modifiers {
        Modifiers {
            immediate: simm16 as u32,
            ..self
        }
    }

    pub const fn with_cache(self, cache: Cache) -> Modifiers {
        Modifiers { cache, ..self }
    }

    pub const fn with_neg(self, neg: u8) -> Modifiers {
        Modifiers { neg, ..self }
    }

    pub const fn with_abs(self, abs: u8) -> Modifiers {
        Modifiers { abs, ..self }
    }

    pub const fn with_op_sel(self, op_sel: u8) -> Modifiers {
        Modifiers { op_sel, ..self }
    }

    pub const fn with_op_sel_hi(self, op_sel_hi: u8) -> Modifiers {
        Modifiers { op_sel_hi, ..self }
    }

    /// The per-source masks for the first two sources the other way round.
    pub fn commuted(self) -> Modifiers {
        let swap = |bits: u8| bits & !3 | bits >> 1 & 1 | (bits & 1) << 1;
        let [neg, abs, op_sel, op_sel_hi] =
            [self.neg, self.abs, self.op_sel, self.op_sel_hi].map(swap);
        Modifiers {
            neg,
            abs,
            op_sel,
            op_sel_hi,
            ..self
        }
    }

    pub const fn with_clamp(self, clamp: bool) -> Modifiers {
        Modifiers { clamp, ..self }
    }

    pub const fn addressing(self) -> BufferAddressing {
        match self.kind {
            Kind::Offen => BufferAddressing::Offen,
            Kind::Idxen => BufferAddressing::Idxen,
            Kind::Bothen => BufferAddressing::Bothen,
            Kind::Addr64 => BufferAddressing::Addr64,
            _ => BufferAddressing::Off,
        }
    }

    pub const fn with_addressing(self, addressing: BufferAddressing) -> Modifiers {
        let kind = match addressing {
            BufferAddressing::Off => Kind::Plain,
            BufferAddressing::Offen => Kind::Offen,
            BufferAddressing::Idxen => Kind::Idxen,
            BufferAddressing::Bothen => Kind::Bothen,
            BufferAddressing::Addr64 => Kind::Addr64,
        };
        Modifiers { kind, ..self }
    }

    pub fn sdwa(self) -> Option<Sdwa> {
        let bits = self.immediate;
        (self.kind == Kind::Sdwa).then(|| Sdwa {
            dst: SdwaSelect::from_bits(bits),
            unused: SdwaUnused::from_bits(bits >> 4),
            src: [
                SdwaSelect::from_bits(bits >> 8),
                SdwaSelect::from_bits(bits >> 12),
            ],
            sign_extend: [bits >> 16 & 1 != 0, bits >> 17 & 1 != 0],
        })
    }

    pub const fn with_sdwa(self, sdwa: Sdwa) -> Modifiers {
        let immediate = sdwa.dst as u32
            | (sdwa.unused as u32) << 4
            | (sdwa.src[0] as u32) << 8
            | (sdwa.src[1] as u32) << 12
            | (sdwa.sign_extend[0] as u32) << 16
            | (sdwa.sign_extend[1] as u32) << 17;
        Modifiers {
            immediate,
            kind: Kind::Sdwa,
            ..self
        }
    }

    pub fn dpp(self) -> Option<Dpp> {
        let bits = self.immediate;
        (self.kind == Kind::Dpp).then_some(Dpp {
            control: bits as u16,
            row_mask: (bits >> 16 & 15) as u8,
            bank_mask: (bits >> 20 & 15) as u8,
            bound_ctrl: bits >> 24 & 1 != 0,
            fetch_inactive: bits >> 25 & 1 != 0,
        })
    }

    pub const fn with_dpp(self, dpp: Dpp) -> Modifiers {
        let immediate = dpp.control as u32
            | (dpp.row_mask as u32 & 15) << 16
            | (dpp.bank_mask as u32 & 15) << 20
            | (dpp.bound_ctrl as u32) << 24
            | (dpp.fetch_inactive as u32) << 25;
        Modifiers {
            immediate,
            kind: Kind::Dpp,
            ..self
        }
    }

    pub fn dpp8(self) -> Option<Dpp8> {
        let bits = self.immediate;
        (self.kind == Kind::Dpp8).then_some(Dpp8 {
            lanes: bits & 0xff_ffff,
            fetch_inactive: bits >> 24 != 0,
        })
    }

    pub const fn with_dpp8(self, dpp: Dpp8) -> Modifiers {
        let immediate = dpp.lanes & 0xff_ffff | (dpp.fetch_inactive as u32) << 24;
        Modifiers {
            immediate,
            kind: Kind::Dpp8,
            ..self
        }
    }

    /// Whether there is no offset, immediate, addressing mode, SDWA, DPP or matrix control.
    pub(crate) const fn has_no_immediate(self) -> bool {
        self.immediate == 0 && matches!(self.kind, Kind::Plain)
    }

    /// Whether any modifier of vector arithmetic is set.
    pub(crate) const fn modifies_arithmetic(self) -> bool {
        self.neg | self.abs | self.op_sel | self.omod as u8 != 0
            || self.clamp
            || self.has_dpp()
            || self.has_sdwa()
    }

    /// Whether there is DPP of either kind.
    pub const fn has_dpp(self) -> bool {
        matches!(self.kind, Kind::Dpp | Kind::Dpp8)
    }

    pub const fn has_sdwa(self) -> bool {
        matches!(self.kind, Kind::Sdwa)
    }

    pub const fn image(self) -> crate::Image {
        crate::Image::from_bits(self.immediate)
    }

    pub const fn with_image(self, image: crate::Image) -> Modifiers {
        Modifiers {
            immediate: image.bits(),
            ..self
        }
    }

    pub const fn mfma(self) -> Mfma {
        let [cbsz, abid, blgp, _] = self.immediate.to_le_bytes();
        Mfma { cbsz, abid, blgp }
    }

    pub const fn with_mfma(self, mfma: Mfma) -> Modifiers {
        Modifiers {
            immediate: u32::from_le_bytes([mfma.cbsz, mfma.abid, mfma.blgp, 0]),
            ..self
        }
    }
}

const _: () = assert!(size_of::<Modifiers>() == 12);
