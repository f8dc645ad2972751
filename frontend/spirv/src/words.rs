//! The stream of words, and its instructions.

use rgcn_frontend::fault::{Fault, Result, bail, fault};
use spirv::Op;

pub(crate) const HEADER_WORDS: usize = 5;
/// Stands for any opcode that the `spirv` crate does not list. The specification reserves this one,
/// so no valid module has it.
pub(crate) const UNLISTED: Op = Op::ImageSparseSampleProjImplicitLod;

pub(crate) fn is_spirv(bytes: &[u8]) -> bool {
    bytes.starts_with(&spirv::MAGIC_NUMBER.to_le_bytes())
        || bytes.starts_with(&spirv::MAGIC_NUMBER.to_be_bytes())
}

/// Replaces `words` with the module's, in the host's byte order.
pub(crate) fn decode(bytes: &[u8], words: &mut Vec<u32>) -> Result<()> {
    let (chunks, rest) = bytes.as_chunks();
    if !rest.is_empty() || chunks.len() < HEADER_WORDS {
        bail!(0, "the SPIR-V module is cut short");
    }
    words.clear();
    words.extend(chunks.iter().map(|&chunk| u32::from_le_bytes(chunk)));
    if words[0] != spirv::MAGIC_NUMBER {
        words.iter_mut().for_each(|word| *word = word.swap_bytes());
    }
    if words[3] > crate::MAX_ID + 1 {
        bail!(
            12,
            "the SPIR-V header claims {} ids, and the format allows {}",
            words[3],
            crate::MAX_ID
        );
    }
    match words[1].to_be_bytes() {
        [_, 1, ..=6, _] => Ok(()),
        [_, major, minor, _] => bail!(
            4,
            "SPIR-V {major}.{minor} is not supported; versions 1.0 to 1.6 are"
        ),
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Instruction<'a> {
    pub op: Op,
    pub operands: &'a [u32],
    /// The index of its first word.
    pub start: usize,
}

impl<'a> Instruction<'a> {
    pub const NONE: Self = Self {
        op: Op::Nop,
        operands: &[],
        start: 0,
    };

    pub fn read(words: &'a [u32], start: usize) -> Result<Self> {
        let (first, at) = (words.get(start).copied().unwrap_or(0), 4 * start as u32);
        let Some(operands) = words.get(start + 1..start + (first >> 16) as usize) else {
            bail!(at, "the SPIR-V instruction at byte {at} is cut short");
        };
        let op = Op::from_u32(first & 0xffff).unwrap_or(UNLISTED);
        Ok(Self {
            op,
            operands,
            start,
        })
    }

    /// The index of the next instruction's first word.
    pub fn end(self) -> usize {
        self.start + 1 + self.operands.len()
    }

    pub fn at(self) -> u32 {
        4 * self.start as u32
    }

    /// The first `N` operands, and the others.
    #[inline]
    pub fn split<const N: usize>(self) -> Result<([u32; N], &'a [u32])> {
        self.operands
            .split_first_chunk()
            .map(|(&first, rest)| (first, rest))
            .ok_or_else(|| self.invalid("has too few operands"))
    }

    #[inline]
    pub fn first<const N: usize>(self) -> Result<[u32; N]> {
        self.split().map(|split| split.0)
    }

    #[cold]
    pub fn invalid(self, problem: &str) -> Fault {
        fault!(self.at(), "{self} {problem}")
    }
}

impl std::fmt::Display for Instruction<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.op {
            UNLISTED => write!(f, "the SPIR-V instruction at byte {}", self.at()),
            op => write!(f, "`Op{op:?}` at byte {}", self.at()),
        }
    }
}

/// The bytes of a literal string.
pub(crate) fn string(words: &[u32]) -> Vec<u8> {
    words
        .iter()
        .flat_map(|word| word.to_le_bytes())
        .take_while(|&byte| byte != 0)
        .collect()
}
