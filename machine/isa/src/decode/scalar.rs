//! SOP1, SOP2, SOPK, SOPC and SOPP.

use super::{Decoder, bits};
use crate::layout::prefix;
use crate::table::flag;
use crate::{Format, Inst, Opcode, Operand, OperandClass, Reg, RegFile};

impl Decoder {
    pub(super) fn scalar(&mut self) -> Option<Inst> {
        let word = self.words[0];
        let (a, b, register) = (bits(word, 0, 8), bits(word, 8, 8), bits(word, 16, 7));
        let (mut inst, immediate) = match word & 0xff80_0000 {
            prefix::SOP1 => (self.find(Format::Sop1, b)?, a),
            prefix::SOPC => (self.find(Format::Sopc, register)?, b),
            prefix::SOPP => (self.find(Format::Sopp, register)?, word),
            prefix::SOPK.. => (self.find(Format::Sopk, bits(word, 23, 5))?, word),
            _ => (self.find(Format::Sop2, bits(word, 23, 7))?, 0),
        };
        if inst.opcode.has_simm16() {
            inst.mods = inst.mods.with_simm16(immediate as u16);
        }
        self.set_def(&mut inst, 0, register, RegFile::Sgpr)?;
        if inst.opcode.format() != Format::Sopk || inst.opcode == Opcode::SSetregImm32B32 {
            return self.set_srcs(&mut inst, &[a, b, b]).map(|()| inst);
        }
        let constant = if inst.opcode.row().has(flag::UNSIGNED) {
            word & 0xffff
        } else {
            word as i16 as u32
        };
        for (position, spec) in inst.opcode.srcs().iter().enumerate() {
            if spec.class == OperandClass::Constant {
                inst.srcs[position] = Operand::imm(constant);
            } else if !spec.optional || Reg::NULL.scalar_code(self.target) != Some(register) {
                self.set_src(&mut inst, position, register, RegFile::Sgpr)?;
            }
        }
        Some(inst)
    }
}
