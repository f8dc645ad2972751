//! Bytes to instructions.
//!
//! Takes any bytes. An instruction that breaks an operand limit still decodes, so that a checker
//! can name the limit; one that uses what [`Inst`] cannot express (GDS, exports, over four scattered addresses) does not.

mod image;
mod memory;
mod scalar;
mod vector;

use rgcn_gpus::{Family, Target};

use crate::layout::{self, MemoryLayout, code, prefix};
use crate::table::{self};
use crate::{Format, Inst, Operand, OperandClass, Reg, RegFile};

/// Why bytes are not an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("the code ends within an instruction")]
    Truncated,
    #[error("{0:#010x} starts no compute instruction that is known for this target")]
    Unknown(u32),
}

/// The instruction at the start of `bytes`, and its size in bytes.
pub fn decode(bytes: &[u8], target: Target) -> Result<(Inst, usize), DecodeError> {
    let mut words = [0; 4];
    for (word, chunk) in words.iter_mut().zip(bytes.as_chunks().0) {
        *word = u32::from_le_bytes(*chunk);
    }
    let mut decoder = Decoder {
        words,
        dwords: 1,
        has_literal: false,
        target,
        family: target.family(),
    };
    let inst = decoder.instruction();
    let size = 4 * (decoder.dwords + usize::from(decoder.has_literal));
    if size > bytes.len() {
        return Err(DecodeError::Truncated);
    }
    inst.map(|inst| (inst, size))
        .ok_or(DecodeError::Unknown(words[0]))
}

struct Decoder {
    words: [u32; 4],
    /// The length without the literal.
    dwords: usize,
    has_literal: bool,
    target: Target,
    family: Family,
}

impl Decoder {
    fn instruction(&mut self) -> Option<Inst> {
        let (word, family) = (self.words[0], self.family);
        let starts_with = |prefix: u32, bits: u32| (word ^ prefix) >> (32 - bits) == 0;
        if word >> 31 == 0 {
            self.short_vector()
        } else if starts_with(prefix::SOP2, 2) {
            self.scalar()
        } else if family >= Family::Gfx900 && starts_with(prefix::vop3p(family), 9) {
            self.vop3p()
        } else if starts_with(prefix::vop3(family), 6) {
            self.vop3()
        } else if family >= Family::Gfx11 && starts_with(prefix::VOPD, 6) {
            self.dual()
        } else {
            let format = [Format::Smem, Format::Ds, Format::Flat, Format::Mubuf]
                .into_iter()
                .find(|&format| {
                    let is_smrd = format == Format::Smem && family == Family::Gfx7;
                    starts_with(
                        MemoryLayout::of(format, family).prefix,
                        if is_smrd { 5 } else { 6 },
                    )
                });
            match format {
                Some(format) => self.memory(format),
                None => self.image(),
            }
        }
    }

    fn find(&self, format: Format, number: u32) -> Option<Inst> {
        table::find(self.target, format, number).map(Inst::bare)
    }

    fn literal(&mut self) -> Option<u32> {
        self.has_literal = true;
        self.words.get(self.dwords).copied()
    }

    fn register(&self, code: u32, dwords: u8, file: RegFile) -> Option<Reg> {
        match code.checked_sub(code::FIRST_VGPR) {
            Some(index) => Some(Reg::new(file, index as u8, dwords)).filter(|reg| reg.end() <= 256),
            None => Reg::from_scalar_code(code, dwords, self.target),
        }
    }

    /// Sets a definition, if the opcode has it, from a field that holds a register of the
    /// definition's class.
    fn set_def(&self, inst: &mut Inst, position: usize, field: u32, file: RegFile) -> Option<()> {
        let dwords = inst.opcode.def_dwords(position, self.target);
        if dwords > 0 {
            let reg = match inst.opcode.row().defs[position].class {
                OperandClass::ScalarReg => self.register(field, dwords, file),
                OperandClass::Agpr => {
                    self.register(code::FIRST_VGPR + field, dwords, RegFile::Agpr)
                }
                _ => self.register(code::FIRST_VGPR + field, dwords, file),
            };
            inst.defs[position] = Some(reg.filter(|reg| !reg.is_read_only())?);
        }
        Some(())
    }

    /// Sets a source, if the opcode has it, from its nine-bit code. The definitions and modifiers
    /// must be set.
    fn set_src(
        &mut self,
        inst: &mut Inst,
        position: usize,
        code: u32,
        file: RegFile,
    ) -> Option<()> {
        use OperandClass::*;
        let (class, ty) = (inst.opcode.src(position).class, inst.src_type(position));
        let takes_constants = matches!(class, Scalar | Any | Accumulator);
        inst.srcs[position] = match class {
            Absent => Operand::None,
            Tied => inst.defs[usize::from(inst.opcode.tied_source() != Some(position))].into(),
            Constant => Operand::imm(self.literal()?),
            _ if layout::has_splat_float(inst.opcode, code, self.family) => return None,
            _ if takes_constants && code == code::LITERAL => {
                let value = crate::Constant::new(ty.literal_value(self.literal()?));
                if ty.is_inline(value.bits(), self.target) {
                    Operand::Literal(value)
                } else {
                    Operand::Const(value)
                }
            }
            _ => match ty.inline_value(code, self.target) {
                Some(value) => takes_constants.then_some(Operand::imm64(value))?,
                None => {
                    let file = if class == Agpr { RegFile::Agpr } else { file };
                    let reg = self.register(code, inst.src_dwords(position, self.target), file)?;
                    let is_scalar = matches!(class, ScalarReg | Scalar);
                    (class == Any || reg.is_scalar() == is_scalar)
                        .then_some(reg)?
                        .into()
                }
            },
        };
        Some(())
    }

    /// Sets all sources of an ALU instruction. Those past `codes` are tied or constant.
    fn set_srcs(&mut self, inst: &mut Inst, codes: &[u32]) -> Option<()> {
        (0..inst.opcode.srcs().len()).try_for_each(|at| {
            self.set_src(inst, at, codes.get(at).copied().unwrap_or(0), RegFile::Vgpr)
        })
    }
}

/// `count` bits of a word, from bit `first`.
fn bits(word: u32, first: u32, count: u32) -> u32 {
    word >> first & ((1 << count) - 1)
}

fn is_set(word: u32, position: u32) -> bool {
    word >> position & 1 != 0
}

fn vector_file(is_agpr: bool) -> RegFile {
    if is_agpr {
        RegFile::Agpr
    } else {
        RegFile::Vgpr
    }
}
