//! Instructions to bytes.
//!
//! Requires nothing of an [`Inst`]. Guarantees that whatever it encodes exists on the target, has
//! operands of the right files, widths and alignment, keeps within the constant bus, and loses none
//! of its modifiers.

mod image;
mod memory;
mod operands;
mod scalar;
mod vector;

use rgcn_gpus::{Family, Target};

use crate::table::Row;
use crate::{Encoding, Format, Inst, Modifiers, Opcode};

/// Why an instruction cannot be encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot encode {}: {problem}", .opcode.name())]
pub struct EncodeError {
    pub opcode: Opcode,
    pub problem: Problem,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("the target lacks it")]
    Unavailable,
    #[error("it has no such encoding")]
    NoSuchEncoding,
    #[error("definition {0} is missing, or is of the wrong file, width or alignment")]
    Definition(u8),
    #[error("source {0} is missing, or is of the wrong kind, width or alignment")]
    Source(u8),
    #[error("the constant in source {0} does not fit")]
    Constant(u8),
    #[error("it has two different literals")]
    TwoLiterals,
    #[error("the encoding has no room for a literal")]
    Literal,
    #[error("it reads too many scalar values")]
    ConstantBus,
    #[error("it does not take one of its modifiers")]
    Modifier,
    #[error("the offset does not fit")]
    Offset,
    #[error("the two halves use conflicting registers")]
    DualRegisters,
}

/// The dwords of one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoded {
    words: [u32; 4],
    len: u8,
}

impl Encoded {
    #[inline(never)]
    pub fn of(inst: &Inst, target: Target) -> Result<Encoded, EncodeError> {
        Encoded::with(inst, &target, |encoded| *encoded)
    }

    /// Appends an instruction's dwords, or nothing if it fails. The whole encoder is inlined, for
    /// the one loop that encodes a kernel.
    #[inline(always)]
    pub fn append(inst: &Inst, target: &Target, words: &mut Vec<u32>) -> Result<(), EncodeError> {
        Encoded::with(inst, target, |encoded| encoded.append_to(words))
    }

    #[inline(always)]
    fn with<T>(
        inst: &Inst,
        target: &Target,
        take: impl FnOnce(&Encoded) -> T,
    ) -> Result<T, EncodeError> {
        let error = |problem| EncodeError {
            opcode: inst.opcode,
            problem,
        };
        let encoded = match inst.encoding {
            Encoding::Dual(_) => vector::dual(inst, *target),
            _ => Encoder::new(inst, target).map_err(error)?.encode(),
        };
        match &encoded {
            Ok(encoded) => Ok(take(encoded)),
            Err(problem) => Err(error(*problem)),
        }
    }

    #[inline]
    pub fn words(&self) -> &[u32] {
        &self.words[..self.len.into()]
    }

    #[inline]
    pub fn append_to(&self, words: &mut Vec<u32>) {
        // A copy of a fixed size is a single store.
        let end = words.len() + usize::from(self.len);
        words.extend_from_slice(&self.words);
        words.truncate(end);
    }

    #[inline]
    fn one(word: u32) -> Encoded {
        Encoded {
            words: [word, 0, 0, 0],
            len: 1,
        }
    }

    #[inline]
    fn two(first: u32, second: u32) -> Encoded {
        Encoded {
            words: [first, second, 0, 0],
            len: 2,
        }
    }

    #[inline]
    fn followed_by(mut self, word: Option<u32>) -> Encoded {
        if let Some(word) = word {
            self.words[usize::from(self.len) & 3] = word;
            self.len += 1;
        }
        self
    }
}

/// Appends an instruction's bytes, or nothing if it fails.
#[inline]
pub fn encode(inst: &Inst, target: Target, bytes: &mut Vec<u8>) -> Result<(), EncodeError> {
    let encoded = Encoded::of(inst, target)?;
    // A copy of a fixed size is a single store.
    let end = bytes.len() + 4 * usize::from(encoded.len);
    bytes.extend_from_slice(encoded.words.map(u32::to_le_bytes).as_flattened());
    bytes.truncate(end);
    Ok(())
}

/// An instruction with the codes of its operands, which is zero for those that it does not encode.
struct Encoder<'a> {
    inst: &'a Inst,
    row: &'static Row,
    target: &'a Target,
    family: Family,
    number: u32,
    defs: [u32; 2],
    srcs: [u32; 5],
    literal: Option<u32>,
    /// How many sources are scalar registers, distinct or not, or are tied.
    scalar_reads: u32,
}

impl<'a> Encoder<'a> {
    #[inline(always)]
    fn new(inst: &'a Inst, target: &'a Target) -> Result<Self, Problem> {
        let (row, family) = (inst.opcode.row(), target.family());
        let number = row.number(*target, family).ok_or(Problem::Unavailable)?;
        Ok(Encoder {
            inst,
            row,
            target,
            family,
            number,
            defs: [0; 2],
            srcs: [0; 5],
            literal: None,
            scalar_reads: 0,
        })
    }

    #[inline(always)]
    fn encode(&mut self) -> Result<Encoded, Problem> {
        if self.row.format == Format::Image {
            return self.image();
        }
        self.read_operands()?;
        let mods = &self.inst.mods;
        if matches!(self.row.format, Format::Valu | Format::Vop3p) {
            // Most have no modifiers, and their copy of the code then checks none.
            return match mods.is_none() {
                true => self.vector(Modifiers::NONE),
                false => self.vector(*mods),
            };
        }
        require(
            self.inst.encoding == Encoding::Full,
            Problem::NoSuchEncoding,
        )?;
        require(!mods.modifies_arithmetic(), Problem::Modifier)?;
        if self.row.format <= Format::Sopp {
            self.scalar()
        } else {
            self.memory()
        }
    }
}

#[inline]
fn require(holds: bool, problem: Problem) -> Result<(), Problem> {
    if holds { Ok(()) } else { Err(problem) }
}
