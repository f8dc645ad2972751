//! SOP1, SOP2, SOPK, SOPC and SOPP.

use super::{Encoded, Encoder, Problem, require};
use crate::layout::prefix;
use crate::table::flag;
use crate::{Format, Opcode, OperandClass, Reg};

impl Encoder<'_> {
    #[inline]
    pub(super) fn scalar(&self) -> Result<Encoded, Problem> {
        let mods = self.inst.mods;
        let has_immediate = self.row.has(flag::IMM);
        require(
            mods.cache.is_empty() && (has_immediate || mods.has_no_immediate()),
            Problem::Modifier,
        )?;
        let (number, result, immediate) =
            (self.number, self.defs[0] << 16, u32::from(mods.simm16()));
        let [a, b, c, ..] = self.srcs;
        let fits_source_field = || require(immediate <= 0xff, Problem::Modifier);
        let word = match self.row.format {
            // `s_fmamk` has its constant where others have their second source.
            Format::Sop2 => prefix::SOP2 | number << 23 | result | (b | c) << 8 | a,
            Format::Sop1 => {
                fits_source_field().map(|()| prefix::SOP1 | result | number << 8 | a | immediate)?
            }
            Format::Sopc => fits_source_field()
                .map(|()| prefix::SOPC | number << 16 | (b | immediate) << 8 | a)?,
            Format::Sopk => return self.sopk(),
            _ => prefix::SOPP | number << 16 | immediate,
        };
        Ok(Encoded::one(word).followed_by(self.literal))
    }

    fn sopk(&self) -> Result<Encoded, Problem> {
        let register = match self.row.srcs[0] {
            spec if spec.class != OperandClass::ScalarReg => self.defs[0],
            _ if self.inst.srcs[0].is_none() => Reg::NULL
                .scalar_code(*self.target)
                .ok_or(Problem::Source(0))?,
            _ => self.srcs[0],
        };
        require(register < 128, Problem::Source(0))?;
        let word = prefix::SOPK | self.number << 23 | register << 16;
        match self.literal {
            Some(constant) if self.inst.opcode != Opcode::SSetregImm32B32 => {
                let extended = if self.row.has(flag::UNSIGNED) {
                    constant & 0xffff
                } else {
                    constant as i16 as u32
                };
                let position = u8::from(self.row.srcs[0].class != OperandClass::Constant);
                require(extended == constant, Problem::Constant(position))?;
                Ok(Encoded::one(word | constant & 0xffff))
            }
            literal => {
                Ok(Encoded::one(word | u32::from(self.inst.mods.simm16())).followed_by(literal))
            }
        }
    }
}
