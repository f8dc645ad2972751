//! What an operand may be, and how constants are encoded.

use rgcn_gpus::{Feature, Target};

/// How an instruction reads an operand. This decides what its constants mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OperandType {
    B16,
    /// Also any operand wider than 64 bits that is not an accumulator.
    B32,
    /// A literal is zero-extended.
    B64,
    /// A literal is sign-extended.
    I64,
    F16,
    Bf16,
    F32,
    /// A literal is the high word.
    F64,
    PkB16,
    /// An inline float is the low half, and the high half is zero.
    PkF16,
    PkBf16,
    /// A constant has 32 bits and is the low element.
    PkF32,
    /// One bit for each lane.
    Mask,
}

/// What may stand in an operand's place, in the widest encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OperandClass {
    Absent,
    /// An SGPR or a special register.
    ScalarReg,
    /// A scalar register or a constant.
    Scalar,
    /// From gfx90a the data of a memory instruction may be in AGPRs as well.
    Vgpr,
    Agpr,
    /// The result of an MFMA, which is always an AGPR on gfx908, or its A or B.
    VgprOrAgpr,
    /// The C of a matrix instruction: in the same file as the result, or an inline constant.
    Accumulator,
    /// A VGPR, a scalar register or a constant.
    Any,
    /// A constant that is part of the instruction.
    Constant,
    /// The same register as a definition.
    Tied,
}

/// One operand of an opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OperandSpec {
    pub ty: OperandType,
    pub class: OperandClass,
    /// The usual width. [`Inst::src_dwords`](crate::Inst::src_dwords) knows the exceptions.
    pub dwords: u8,
    pub optional: bool,
}

impl OperandSpec {
    pub const ABSENT: OperandSpec = OperandSpec {
        ty: OperandType::B32,
        class: OperandClass::Absent,
        dwords: 0,
        optional: true,
    };
}

const ZERO_CODE: u32 = 128;
const MINUS_ONE_CODE: u32 = 193;
const FIRST_FLOAT_CODE: u32 = 240;

/// The inline floats in the order of their codes.
pub(crate) const INLINE_FLOAT_NAMES: [&str; 9] = [
    "0.5",
    "-0.5",
    "1.0",
    "-1.0",
    "2.0",
    "-2.0",
    "4.0",
    "-4.0",
    "0.15915494",
];

const fn inline_floats(half: u64, exponent_step: u64, sign: u64, inverse_two_pi: u64) -> [u64; 9] {
    let mut floats = [inverse_two_pi; 9];
    let mut index = 0;
    while index < 8 {
        floats[index] = half + index as u64 / 2 * exponent_step + index as u64 % 2 * sign;
        index += 1;
    }
    floats
}

const INLINE_F16: [u64; 9] = inline_floats(0x3800, 1 << 10, 1 << 15, 0x3118);
const INLINE_BF16: [u64; 9] = inline_floats(0x3f00, 1 << 7, 1 << 15, 0x3e22);
const INLINE_F32: [u64; 9] = inline_floats(0x3f00_0000, 1 << 23, 1 << 31, 0x3e22_f983);
const INLINE_F64: [u64; 9] = inline_floats(0x3fe0 << 48, 1 << 52, 1 << 63, 0x3fc4_5f30_6dc9_c882);

impl OperandType {
    /// Whether the operand is one half of a register.
    #[inline]
    pub const fn is_16_bit(self) -> bool {
        matches!(
            self,
            OperandType::B16 | OperandType::F16 | OperandType::Bf16
        )
    }

    #[inline]
    pub const fn is_float(self) -> bool {
        use OperandType::*;
        matches!(self, F16 | Bf16 | F32 | F64 | PkF16 | PkBf16 | PkF32)
    }

    /// How many bits a constant of this type has.
    #[inline]
    pub fn constant_bits(self, target: Target) -> u32 {
        use OperandType::*;
        match self {
            B16 | F16 | Bf16 => 16,
            B32 | F32 | PkB16 | PkF16 | PkBf16 | PkF32 => 32,
            B64 | I64 | F64 => 64,
            Mask => target.wave_size(),
        }
    }

    /// Whether a constant, zero-extended from this type's width, needs no literal.
    #[inline]
    pub fn is_inline(self, bits: u64, target: Target) -> bool {
        self.inline_code(bits, target).is_some()
    }

    /// Whether a constant can be a literal, where the encoding has one.
    #[inline]
    pub fn fits_literal(self, bits: u64) -> bool {
        self.literal(bits).is_some()
    }

    fn inline_floats(self, target: Target) -> &'static [u64] {
        use OperandType::*;
        let floats = match self {
            F16 if !target.has(Feature::Insts16Bit) => return &[],
            F16 | PkF16 => &INLINE_F16,
            Bf16 | PkBf16 => &INLINE_BF16,
            _ if self.constant_bits(target) == 64 => &INLINE_F64,
            // A 16-bit integer operand reads the f32 pattern, so no float is of use to it.
            _ => &INLINE_F32,
        };
        &floats[..8 + usize::from(target.has(Feature::Inv2PiInline))]
    }

    #[inline]
    pub(crate) fn inline_code(self, bits: u64, target: Target) -> Option<u32> {
        if bits <= 64 {
            return Some(ZERO_CODE + bits as u32);
        }
        let below_minus_one = (u64::MAX >> (64 - self.constant_bits(target))).wrapping_sub(bits);
        if below_minus_one < 16 {
            return Some(MINUS_ONE_CODE + below_minus_one as u32);
        }
        let floats = self.inline_floats(target);
        // All but the last are powers of two, with no fraction even as a `bf16`.
        let index = if bits & 0x7f == 0 {
            floats.iter().position(|&float| float == bits)?
        } else {
            floats.get(8).filter(|&&last| last == bits).map(|_| 8)?
        };
        Some(FIRST_FLOAT_CODE + index as u32)
    }

    pub(crate) fn inline_value(self, code: u32, target: Target) -> Option<u64> {
        match code {
            ZERO_CODE..MINUS_ONE_CODE => Some((code - ZERO_CODE).into()),
            MINUS_ONE_CODE..=208 => Some(
                (u64::MAX >> (64 - self.constant_bits(target))) - u64::from(code - MINUS_ONE_CODE),
            ),
            _ => self
                .inline_floats(target)
                .get(code.checked_sub(FIRST_FLOAT_CODE)? as usize)
                .copied(),
        }
    }

    /// The literal dword that yields a constant.
    #[inline]
    pub(crate) fn literal(self, bits: u64) -> Option<u32> {
        let dword = if self == OperandType::F64 {
            bits >> 32
        } else {
            bits
        } as u32;
        (self.literal_value(dword) == bits).then_some(dword)
    }

    #[inline]
    pub(crate) fn literal_value(self, dword: u32) -> u64 {
        match self {
            OperandType::F64 => u64::from(dword) << 32,
            OperandType::I64 => dword as i32 as u64,
            _ => dword.into(),
        }
    }
}
