//! Where the fields of each encoding lie. The encoder and the decoder share these.

mod image;

pub(crate) use image::ImageLayout;
use rgcn_gpus::{Family, Feature, Generation, OffsetRange, Target};

use crate::{Format, Opcode};

/// Codes of a source field that announce a further dword.
pub(crate) mod code {
    pub const DPP8: u32 = 233;
    pub const DPP8_FETCH_INACTIVE: u32 = 234;
    pub const SDWA: u32 = 249;
    pub const DPP: u32 = 250;
    pub const LITERAL: u32 = 255;
    pub const FIRST_VGPR: u32 = 256;
    pub const VCC: u32 = 106;
    pub const EXEC: u32 = 126;
}

pub(crate) mod prefix {
    pub const SOP2: u32 = 0x8000_0000;
    pub const SOPK: u32 = 0xb000_0000;
    pub const SOP1: u32 = 0xbe80_0000;
    pub const SOPC: u32 = 0xbf00_0000;
    pub const SOPP: u32 = 0xbf80_0000;
    pub const VOPC: u32 = 0x7c00_0000;
    pub const VOP1: u32 = 0x7e00_0000;
    pub const VOPD: u32 = 0xc800_0000;
    /// `v_mfma_ld_scale_b32`, which opens a scaled MFMA.
    pub const MFMA_SCALE: u32 = 0xd3ac_0000;

    use super::Family;

    pub fn vop3(family: Family) -> u32 {
        if family >= Family::Gfx10 {
            0xd400_0000
        } else {
            0xd000_0000
        }
    }

    pub fn vop3p(family: Family) -> u32 {
        if family >= Family::Gfx10 {
            0xcc00_0000
        } else {
            0xd380_0000
        }
    }
}

/// The positions of the opcode and of the clamp bit in VOP3.
pub(crate) fn vop3_shifts(family: Family) -> (u32, u32) {
    if family == Family::Gfx7 {
        (17, 11)
    } else {
        (16, 15)
    }
}

/// Some bits within one dword of an instruction. A field of no bits is one that the encoding lacks.
#[derive(Clone, Copy)]
pub(crate) struct Field {
    dword: u8,
    shift: u8,
    mask: u32,
}

const fn bits(first: u8, count: u8) -> Field {
    Field {
        dword: first / 32,
        shift: first % 32,
        mask: (1 << count) - 1,
    }
}

const fn bit(position: u8) -> Field {
    bits(position, 1)
}

const LACKING: Field = bits(0, 0);

impl Field {
    #[inline]
    pub fn exists(self) -> bool {
        self.mask != 0
    }

    #[inline]
    pub fn holds(self, value: u32) -> bool {
        value <= self.mask
    }

    /// Sets a field that is still zero to the low bits of a value.
    #[inline]
    pub fn put(self, words: &mut [u32; 4], value: u32) {
        words[usize::from(self.dword) & 3] |= (value & self.mask) << self.shift;
    }

    pub fn get(self, words: &[u32; 4]) -> u32 {
        words[usize::from(self.dword) & 3] >> self.shift & self.mask
    }

    pub fn get_signed(self, words: &[u32; 4]) -> i32 {
        let unused = self.mask.leading_zeros() % 32;
        (self.get(words) << unused) as i32 >> unused
    }
}

/// An encoding of memory instructions.
pub(crate) struct MemoryLayout {
    pub prefix: u32,
    pub dwords: u8,
    pub opcode: Field,
    /// What 0x100 in the table's number sets.
    pub opcode_high: Field,
    pub offset: Field,
    /// The low three bits of [`Cache`](crate::Cache), one by one.
    pub policy: [Field; 3],
    pub scope: Field,
    pub sc1: Field,
    /// The data goes to LDS.
    pub lds: Field,
    /// The data is in AGPRs.
    pub acc: Field,
    pub address: Field,
    pub data: Field,
    pub second_data: Field,
    pub result: Field,
    /// A scalar address or a descriptor, without the `base_shift` low bits of its number.
    pub base: Field,
    pub base_shift: u8,
    pub scalar_offset: Field,
    /// Flat, scratch or global.
    pub segment: Field,
    /// A scratch instruction has a vector address.
    pub has_address: Field,
    /// `offset` holds an immediate and not a register.
    pub is_immediate: Field,
    pub has_scalar_offset: Field,
    pub offen: Field,
    pub idxen: Field,
    pub addr64: Field,
    /// A field that untyped buffer instructions set to one.
    pub untyped: Field,
    /// GDS, or the fault status of a buffer load: what no compute kernel uses.
    pub unsupported: Field,
}

const EMPTY: MemoryLayout = MemoryLayout {
    prefix: 0,
    dwords: 2,
    opcode: LACKING,
    opcode_high: LACKING,
    offset: LACKING,
    policy: [LACKING; 3],
    scope: LACKING,
    sc1: LACKING,
    lds: LACKING,
    acc: LACKING,
    address: LACKING,
    data: LACKING,
    second_data: LACKING,
    result: LACKING,
    base: LACKING,
    base_shift: 0,
    scalar_offset: LACKING,
    segment: LACKING,
    has_address: LACKING,
    is_immediate: LACKING,
    has_scalar_offset: LACKING,
    offen: LACKING,
    idxen: LACKING,
    addr64: LACKING,
    untyped: LACKING,
    unsupported: LACKING,
};

const SMEM_7: MemoryLayout = MemoryLayout {
    prefix: 0xc000_0000,
    dwords: 1,
    opcode: bits(22, 5),
    result: bits(15, 7),
    base: bits(9, 6),
    base_shift: 1,
    is_immediate: bit(8),
    offset: bits(0, 8),
    ..EMPTY
};
const SMEM_8: MemoryLayout = MemoryLayout {
    dwords: 2,
    opcode: bits(18, 8),
    is_immediate: bit(17),
    policy: [bit(16), LACKING, LACKING],
    result: bits(6, 7),
    base: bits(0, 6),
    offset: bits(32, 20),
    ..SMEM_7
};
const SMEM_9: MemoryLayout = MemoryLayout {
    offset: bits(32, 21),
    has_scalar_offset: bit(14),
    scalar_offset: bits(57, 7),
    ..SMEM_8
};
const SMEM_10: MemoryLayout = MemoryLayout {
    prefix: 0xf400_0000,
    is_immediate: LACKING,
    has_scalar_offset: LACKING,
    policy: [bit(16), LACKING, bit(14)],
    ..SMEM_9
};
const SMEM_11: MemoryLayout = MemoryLayout {
    policy: [bit(14), LACKING, bit(13)],
    ..SMEM_10
};
const SMEM_12: MemoryLayout = MemoryLayout {
    opcode: bits(13, 6),
    scope: bits(21, 2),
    policy: [bit(23), bit(24), LACKING],
    offset: bits(32, 24),
    ..SMEM_10
};

const DS: MemoryLayout = MemoryLayout {
    prefix: 0xd800_0000,
    opcode: bits(18, 8),
    offset: bits(0, 16),
    address: bits(32, 8),
    data: bits(40, 8),
    second_data: bits(48, 8),
    unsupported: bit(17),
    result: bits(56, 8),
    ..EMPTY
};
const DS_8: MemoryLayout = MemoryLayout {
    opcode: bits(17, 8),
    unsupported: bit(16),
    ..DS
};
const DS_90A: MemoryLayout = MemoryLayout {
    acc: bit(25),
    ..DS_8
};

const FLAT_7: MemoryLayout = MemoryLayout {
    prefix: 0xdc00_0000,
    opcode: bits(18, 7),
    policy: [bit(16), bit(17), LACKING],
    address: bits(32, 8),
    data: bits(40, 8),
    result: bits(56, 8),
    ..EMPTY
};
const FLAT_9: MemoryLayout = MemoryLayout {
    offset: bits(0, 13),
    lds: bit(13),
    segment: bits(14, 2),
    base: bits(48, 7),
    ..FLAT_7
};
const FLAT_90A: MemoryLayout = MemoryLayout {
    sc1: bit(25),
    acc: bit(55),
    ..FLAT_9
};
const FLAT_942: MemoryLayout = MemoryLayout {
    lds: LACKING,
    has_address: bit(13),
    ..FLAT_90A
};
const FLAT_10: MemoryLayout = MemoryLayout {
    offset: bits(0, 12),
    policy: [bit(16), bit(17), bit(12)],
    ..FLAT_9
};
const FLAT_11: MemoryLayout = MemoryLayout {
    policy: [bit(14), bit(15), bit(13)],
    lds: LACKING,
    segment: bits(16, 2),
    has_address: bit(55),
    ..FLAT_9
};
const FLAT_12: MemoryLayout = MemoryLayout {
    prefix: 0xec00_0000,
    dwords: 3,
    base: bits(0, 7),
    opcode: bits(14, 8),
    segment: bits(24, 2),
    result: bits(32, 8),
    has_address: bit(49),
    scope: bits(50, 2),
    policy: [bit(52), bit(53), bit(54)],
    data: bits(55, 8),
    address: bits(64, 8),
    offset: bits(72, 24),
    ..EMPTY
};

const MUBUF_7: MemoryLayout = MemoryLayout {
    prefix: 0xe000_0000,
    opcode: bits(18, 7),
    offset: bits(0, 12),
    offen: bit(12),
    idxen: bit(13),
    addr64: bit(15),
    lds: bit(16),
    policy: [bit(14), bit(54), LACKING],
    address: bits(32, 8),
    data: bits(40, 8),
    result: bits(40, 8),
    base: bits(48, 5),
    base_shift: 2,
    scalar_offset: bits(56, 8),
    unsupported: bit(55),
    ..EMPTY
};
const MUBUF_8: MemoryLayout = MemoryLayout {
    addr64: LACKING,
    policy: [bit(14), bit(17), LACKING],
    ..MUBUF_7
};
const MUBUF_90A: MemoryLayout = MemoryLayout {
    sc1: bit(15),
    acc: bit(55),
    unsupported: LACKING,
    ..MUBUF_8
};
const MUBUF_10: MemoryLayout = MemoryLayout {
    opcode_high: bit(25),
    policy: [bit(14), bit(54), bit(15)],
    ..MUBUF_8
};
const MUBUF_11: MemoryLayout = MemoryLayout {
    opcode: bits(18, 8),
    policy: [bit(14), bit(12), bit(13)],
    lds: LACKING,
    offen: bit(54),
    idxen: bit(55),
    unsupported: bit(53),
    ..MUBUF_8
};
const MUBUF_12: MemoryLayout = MemoryLayout {
    prefix: 0xc400_0000,
    scalar_offset: bits(0, 7),
    data: bits(32, 8),
    base: bits(41, 9),
    untyped: bits(55, 7),
    offen: bit(62),
    idxen: bit(63),
    unsupported: bit(22),
    segment: LACKING,
    has_address: LACKING,
    ..FLAT_12
};

/// The scalar address of a global or scratch instruction that has none, up to gfx9.
pub(crate) const NO_BASE: u32 = 0x7f;

/// The flat formats in the order of their segment numbers.
pub(crate) const SEGMENTS: [Format; 3] = [Format::Flat, Format::Scratch, Format::Global];

impl MemoryLayout {
    /// The layout of a memory format.
    #[inline]
    pub fn of(format: Format, family: Family) -> &'static MemoryLayout {
        use Family::*;
        let [smem, ds, flat, mubuf] = match family {
            Gfx7 => [&SMEM_7, &DS, &FLAT_7, &MUBUF_7],
            Gfx8 => [&SMEM_8, &DS_8, &FLAT_7, &MUBUF_8],
            Gfx900 | Gfx906 | Gfx908 => [&SMEM_9, &DS_8, &FLAT_9, &MUBUF_8],
            Gfx90a => [&SMEM_9, &DS_90A, &FLAT_90A, &MUBUF_90A],
            Gfx942 | Gfx950 => [&SMEM_9, &DS_90A, &FLAT_942, &MUBUF_90A],
            Gfx10 => [&SMEM_10, &DS, &FLAT_10, &MUBUF_10],
            Gfx11 | Gfx115 => [&SMEM_11, &DS, &FLAT_11, &MUBUF_11],
            Gfx12 => [&SMEM_12, &DS, &FLAT_12, &MUBUF_12],
        };
        match format {
            Format::Smem => smem,
            Format::Ds => ds,
            Format::Mubuf => mubuf,
            _ => flat,
        }
    }
}

/// The immediate offsets that a memory instruction can encode.
#[inline]
pub(crate) fn offsets(opcode: Opcode, target: Target) -> OffsetRange {
    match opcode.format() {
        // An offset into a buffer is unsigned.
        Format::Smem if opcode.src(0).dwords == 4 => target.scalar_load_offsets(),
        Format::Smem => target.scalar_offset_field(),
        Format::Ds => target.lds_offsets(),
        Format::Flat => target.flat_offsets(),
        Format::Mubuf => target.buffer_offsets(),
        _ => target.global_offsets(),
    }
}

/// Whether a 32-bit encoding spends the top bit of this 16-bit operand's VGPR number on the choice
/// of half.
#[inline]
pub(crate) fn names_half(spec: crate::OperandSpec, target: Target) -> bool {
    spec.ty.is_16_bit() && target.has(Feature::True16)
}

/// Whether a VOP3P instruction has no use for `op_sel_hi`, whose bits are then all set.
pub(crate) fn ignores_op_sel_hi(opcode: Opcode) -> bool {
    opcode.src(0).ty == crate::OperandType::B32
        || opcode.src(0).ty == crate::OperandType::B64
        || opcode.matrix().is_some()
}

/// Whether the lane mask that `v_cmpx` computes goes to EXEC alone.
#[inline]
pub(crate) fn compares_to_exec_only(opcode: Opcode, target: Target) -> bool {
    opcode.is_compare() && opcode.writes_exec() && target.generation() >= Generation::Gfx10
}

/// Whether a source code is an inline float that fills both halves, which no
/// [`Operand`](crate::Operand) of a packed type stands for.
pub(crate) fn has_splat_float(opcode: Opcode, code: u32, family: Family) -> bool {
    opcode == Opcode::VPkFmacF16 && family >= Family::Gfx11 && (240..=248).contains(&code)
}
