//! VOP1, VOP2, VOPC, VOP3, VOP3P and VOPD, with SDWA and DPP.

use rgcn_gpus::{Family, Feature};

use super::{Decoder, bits, is_set, vector_file};
use crate::layout::{self, code, prefix};
use crate::opcode::DUAL_OPCODES;
use crate::table::{ShortForm, VARIANT};
use crate::{
    Dpp, Dpp8, Encoding, Format, Inst, MatrixUnit, Mfma, Modifiers, OperandClass, OperandType,
    OutputModifier, RegFile, Sdwa, SdwaSelect, SdwaUnused,
};

impl Decoder {
    pub(super) fn short_vector(&mut self) -> Option<Inst> {
        let word = self.words[0];
        let (form, number) = match word & 0xfe00_0000 {
            prefix::VOPC => (ShortForm::Vopc, bits(word, 17, 8)),
            prefix::VOP1 => (
                ShortForm::Vop1,
                Some(bits(word, 9, 8)).filter(|&number| number < 0x80)?,
            ),
            _ => (ShortForm::Vop2, bits(word, 25, 6)),
        };
        let mut inst = self
            .find(Format::Valu, form.base(self.family) + number)?
            .with_encoding(Encoding::E32);
        let mut result = if form == ShortForm::Vopc {
            code::VCC
        } else {
            bits(word, 17, 8)
        };
        let mut sources = [bits(word, 0, 9), bits(word, 9, 8)];
        if inst.opcode.src(1).class != OperandClass::Scalar {
            sources[1] += code::FIRST_VGPR;
        }
        if sources[0] == code::SDWA {
            self.sdwa(&mut inst, form, &mut result, &mut sources)?;
        } else {
            self.dpp(&mut inst, &mut sources[0])?;
        }
        self.short_operands(&mut inst, result, sources)
            .map(|()| inst)
    }

    fn short_operands(&mut self, inst: &mut Inst, mut result: u32, [a, b]: [u32; 2]) -> Option<()> {
        let row = inst.opcode.row();
        let mut sources = [
            a,
            b,
            if row.srcs[2].ty == OperandType::Mask {
                code::VCC
            } else {
                b
            },
        ];
        for (position, code) in sources.iter_mut().enumerate() {
            let spec = row.srcs[position];
            let is_encoded = spec.class == OperandClass::Any
                || position == 0 && spec.class == OperandClass::Tied;
            if is_encoded
                && layout::names_half(spec, self.target)
                && *code >= code::FIRST_VGPR + 0x80
            {
                *code -= 0x80;
                inst.mods.op_sel |= 1 << position;
            }
        }
        if layout::names_half(row.defs[0], self.target) && result >= 0x80 {
            result -= 0x80;
            inst.mods.op_sel |= Modifiers::DST_HIGH;
        }
        self.vector_operands(inst, [result, code::VCC], sources)
    }

    fn vector_operands(
        &mut self,
        inst: &mut Inst,
        results: [u32; 2],
        sources: [u32; 3],
    ) -> Option<()> {
        let row = inst.opcode.row();
        let is_swap = row.defs[1].class == OperandClass::Vgpr;
        let second = if is_swap {
            sources[0].checked_sub(code::FIRST_VGPR)?
        } else {
            results[1]
        };
        self.set_def(inst, 0, results[0], RegFile::Vgpr)?;
        self.set_def(inst, 1, second, RegFile::Vgpr)?;
        if let Some(tied) = row
            .tied
            .filter(|_| layout::names_half(row.defs[0], self.target))
        {
            inst.mods.op_sel |= u8::from(inst.mods.op_sel & Modifiers::DST_HIGH != 0) << tied;
        }
        self.set_srcs(inst, &sources)
    }

    fn next_word(&mut self) -> u32 {
        self.dwords += 1;
        self.words[self.dwords - 1]
    }

    fn sdwa(
        &mut self,
        inst: &mut Inst,
        form: ShortForm,
        result: &mut u32,
        sources: &mut [u32; 2],
    ) -> Option<()> {
        inst.opcode.has_sdwa(self.target).then_some(())?;
        let word = self.next_word();
        let mut sdwa = Sdwa::default();
        if form == ShortForm::Vopc && self.target.has(Feature::SdwaScalar) {
            *result = if is_set(word, 15) {
                bits(word, 8, 7)
            } else {
                code::VCC
            };
        } else {
            inst.mods.clamp = is_set(word, 13);
            inst.mods.omod = OutputModifier::from_bits(word >> 14);
            if form != ShortForm::Vopc {
                (sdwa.dst, sdwa.unused) = (
                    SdwaSelect::from_bits(word >> 8),
                    SdwaUnused::from_bits(word >> 11),
                );
            }
        }
        sources[0] = code::FIRST_VGPR + bits(word, 0, 8);
        for (position, source) in sources
            .iter_mut()
            .enumerate()
            .take(if form == ShortForm::Vop1 { 1 } else { 2 })
        {
            let byte = word >> (16 + 8 * position);
            sdwa.src[position] = SdwaSelect::from_bits(byte);
            sdwa.sign_extend[position] = is_set(byte, 3);
            inst.mods.neg |= u8::from(is_set(byte, 4)) << position;
            inst.mods.abs |= u8::from(is_set(byte, 5)) << position;
            *source -= if is_set(byte, 7) { code::FIRST_VGPR } else { 0 };
        }
        inst.mods = inst.mods.with_sdwa(sdwa);
        Some(())
    }

    /// If the first source announces DPP, reads its dword and finds the real source there.
    fn dpp(&mut self, inst: &mut Inst, source: &mut u32) -> Option<()> {
        if !matches!(*source, code::DPP | code::DPP8 | code::DPP8_FETCH_INACTIVE) {
            return Some(());
        }
        inst.opcode.has_dpp(self.target).then_some(())?;
        let word = self.next_word();
        if *source == code::DPP {
            let dpp = Dpp {
                control: bits(word, 8, 9) as u16,
                row_mask: bits(word, 28, 4) as u8,
                bank_mask: bits(word, 24, 4) as u8,
                bound_ctrl: is_set(word, 19),
                fetch_inactive: is_set(word, 18),
            };
            inst.mods = inst
                .mods
                .with_dpp(dpp.is_available(self.target).then_some(dpp)?);
            inst.mods.neg |= (bits(word, 20, 1) | bits(word, 22, 1) << 1) as u8;
            inst.mods.abs |= (bits(word, 21, 1) | bits(word, 23, 1) << 1) as u8;
        } else {
            let dpp = Dpp8 {
                lanes: word >> 8,
                fetch_inactive: *source == code::DPP8_FETCH_INACTIVE,
            };
            inst.mods = inst
                .mods
                .with_dpp8(self.target.has(Feature::Dpp8).then_some(dpp)?);
        }
        *source = code::FIRST_VGPR + bits(word, 0, 8);
        Some(())
    }

    pub(super) fn vop3(&mut self) -> Option<Inst> {
        let (first, second) = (self.words[0], self.next_word());
        let (number_shift, clamp_shift) = layout::vop3_shifts(self.family);
        let mut inst = self.find(Format::Valu, bits(first, number_shift, 26 - number_shift))?;
        inst.opcode.has_vop3(self.target).then_some(())?;
        let has_carry = inst.opcode.row().defs[1].ty == OperandType::Mask;
        let (neg, abs, omod) = (bits(second, 29, 3), bits(first, 8, 3), bits(second, 27, 2));
        if inst.opcode.has_simm16() {
            inst.mods = inst.mods.with_simm16((neg | abs << 3 | omod << 6) as u16);
        } else {
            inst.mods.neg = neg as u8;
            inst.mods.abs = if has_carry { 0 } else { abs as u8 };
            inst.mods.omod = OutputModifier::from_bits(omod);
        }
        inst.mods.clamp = is_set(first, clamp_shift) && !(has_carry && self.family == Family::Gfx7);
        if !has_carry && self.family != Family::Gfx7 {
            inst.mods.op_sel = bits(first, 11, 4) as u8;
        }
        self.long_operands(&mut inst).map(|()| inst)
    }

    fn long_operands(&mut self, inst: &mut Inst) -> Option<()> {
        let [first, second, ..] = self.words;
        let mut sources = source_fields(second);
        if self.family >= Family::Gfx11 {
            self.dpp(inst, &mut sources[0])?;
        }
        self.vector_operands(inst, [bits(first, 0, 8), bits(first, 8, 7)], sources)
    }

    pub(super) fn vop3p(&mut self) -> Option<Inst> {
        let (first, second) = (self.words[0], self.next_word());
        if self.family == Family::Gfx950 && first & 0xffff_0000 == prefix::MFMA_SCALE {
            return self.scaled_mfma();
        }
        let mut inst = self.find(Format::Vop3p, bits(first, 16, 7))?;
        if inst
            .opcode
            .matrix()
            .is_some_and(|matrix| matrix.unit == MatrixUnit::Mfma)
        {
            return self.mfma(inst, first, second);
        }
        inst.mods.clamp = is_set(first, 15);
        inst.mods.op_sel = bits(first, 11, 3) as u8;
        inst.mods.neg = bits(second, 29, 3) as u8;
        inst.mods.abs = bits(first, 8, 3) as u8;
        if !layout::ignores_op_sel_hi(inst.opcode) {
            inst.mods.op_sel_hi = (bits(second, 27, 2) | bits(first, 14, 1) << 2) as u8;
        }
        self.long_operands(&mut inst).map(|()| inst)
    }

    fn mfma(&mut self, mut inst: Inst, first: u32, second: u32) -> Option<Inst> {
        let [cbsz, abid, blgp] =
            [bits(first, 8, 3), bits(first, 11, 4), bits(second, 29, 3)].map(|v| v as u8);
        inst.mods = inst.mods.with_mfma(Mfma { cbsz, abid, blgp });
        let file = vector_file(is_set(first, 15) || self.family == Family::Gfx908);
        self.set_def(&mut inst, 0, bits(first, 0, 8), file)?;
        let [a, b, c] = source_fields(second);
        self.set_src(&mut inst, 0, a, vector_file(is_set(second, 27)))?;
        self.set_src(&mut inst, 1, b, vector_file(is_set(second, 28)))?;
        if inst.opcode.tied_source().is_some() {
            self.set_src(&mut inst, 2, c, RegFile::Vgpr)?;
            self.set_src(&mut inst, 3, 0, file)?;
        } else {
            self.set_src(&mut inst, 2, c, file)?;
        }
        Some(inst)
    }

    fn scaled_mfma(&mut self) -> Option<Inst> {
        let [selects, scales, first, second] = self.words;
        self.dwords = 4;
        let inst = self.find(Format::Vop3p, bits(first, 16, 7) | VARIANT)?;
        // The low bit of `abid` only says that there is a prefix.
        let mut inst = self.mfma(inst, first & !(1 << 11), second)?;
        inst.mods.op_sel = bits(selects, 11, 2) as u8;
        inst.mods.op_sel_hi = bits(scales, 27, 2) as u8;
        self.set_src(&mut inst, 3, bits(scales, 0, 9), RegFile::Vgpr)?;
        self.set_src(&mut inst, 4, bits(scales, 9, 9), RegFile::Vgpr)?;
        Some(inst)
    }

    pub(super) fn dual(&mut self) -> Option<Inst> {
        let (first, second) = (self.words[0], self.next_word());
        let mut half = |number: u32, result: u32, word: u32| {
            let opcode = (*DUAL_OPCODES.get(number as usize)?)?;
            let mut inst =
                Inst::bare(Some(opcode).filter(|opcode| opcode.is_available(self.target))?);
            let sources = [bits(word, 0, 9), code::FIRST_VGPR + bits(word, 9, 8)];
            self.short_operands(&mut inst, result, sources)
                .map(|()| inst)
        };
        let x_result = bits(second, 24, 8);
        let x = half(bits(first, 22, 4), x_result, first)?;
        let y = half(
            bits(first, 17, 5),
            bits(second, 17, 7) << 1 | !x_result & 1,
            second,
        )?;
        Some(Inst::dual(&x, &y))
    }
}

fn source_fields(word: u32) -> [u32; 3] {
    [0, 9, 18].map(|first| bits(word, first, 9))
}
