//! The mnemonics, operands and modifiers of vector instructions.

use std::fmt;

use rgcn_gpus::{Family, Feature};

use super::Printer;
use crate::Opcode::*;
use crate::modifiers::{SELECT_NAMES, UNUSED_NAMES};
use crate::{Dpp, Format, Matrix, MatrixInput, MatrixUnit, OperandSpec, Reg, Sdwa, layout};

impl Printer<'_, '_> {
    pub(super) fn vector(&mut self) -> fmt::Result {
        if let Some(halves) = self.inst.halves() {
            for (half, opening) in halves.into_iter().zip(["v_dual", " :: v_dual"]) {
                (self.inst, self.separator) = (half, " ");
                write!(
                    self.f,
                    "{opening}{}",
                    &half.opcode.mnemonic(self.target)[1..]
                )?;
                // The mask of `v_dual_cndmask_b32` goes without saying.
                if half.opcode == VCndmaskB32 {
                    self.inst.srcs[2] = crate::Operand::None;
                }
                self.vector_operands()?;
            }
            return Ok(());
        }
        let (opcode, mods) = (self.inst.opcode, self.inst.mods);
        write!(self.f, "{}{}", opcode.mnemonic(self.target), self.suffix())?;
        self.vector_operands()?;
        match opcode.matrix() {
            Some(matrix) if matrix.unit == MatrixUnit::Mfma => self.mfma(matrix)?,
            _ if opcode.format() == Format::Vop3p => self.packed_modifiers()?,
            _ if !self.inst.is_e32(self.target) => self.op_sel()?,
            _ => {}
        }
        self.word_if(mods.clamp, "clamp")?;
        self.f
            .write_str(["", " mul:2", " mul:4", " div:2"][mods.omod as usize])?;
        if let Some(sdwa) = mods.sdwa() {
            self.sdwa(sdwa)
        } else if let Some(dpp) = mods.dpp() {
            self.dpp(dpp)
        } else if let Some(dpp) = mods.dpp8() {
            self.list("dpp8", (0..8).map(|lane| dpp.lanes >> (3 * lane) & 7))?;
            self.setting("fi", dpp.fetch_inactive)
        } else {
            Ok(())
        }
    }

    fn suffix(&self) -> &'static str {
        let (opcode, mods) = (self.inst.opcode, self.inst.mods);
        let has_both = opcode.has_e32(self.target) && opcode.has_vop3(self.target);
        match self.inst.is_e32(self.target) {
            true if mods.has_sdwa() => "_sdwa",
            true if mods.has_dpp() => "_dpp",
            true if has_both && opcode != VNop => "_e32",
            false if mods.has_dpp() => "_e64_dpp",
            false if has_both => "_e64",
            _ => "",
        }
    }

    /// Whether 16-bit operands are written as `v1.l` and `v1.h`.
    fn shows_halves(&self) -> bool {
        let (opcode, row) = (self.inst.opcode, self.inst.opcode.row());
        let has_halves = opcode.format() == Format::Valu
            && row
                .defs
                .iter()
                .chain(&row.srcs)
                .any(|spec| spec.ty.is_16_bit());
        let lacks_op_sel = opcode.has_e32(self.target)
            || opcode.name().ends_with("_b16")
            || matches!(
                opcode,
                VMulLoU16 | VMinU16 | VMinI16 | VMaxU16 | VMaxI16 | VAshrrevI16
            );
        let needs_them =
            matches!(opcode, VMovB16 | VSwapB16) || self.inst.mods.op_sel != 0 && lacks_op_sel;
        has_halves
            && self.target.has(Feature::True16)
            && (self.family != Family::Gfx12 || needs_them)
    }

    fn half(&self, spec: OperandSpec, reg: Option<Reg>, op_sel_bit: usize) -> &'static str {
        match self.inst.mods.op_sel >> op_sel_bit & 1 {
            _ if !(spec.ty.is_16_bit()
                && reg.is_some_and(Reg::is_vector)
                && self.shows_halves()) =>
            {
                ""
            }
            0 => ".l",
            _ => ".h",
        }
    }

    fn vector_operands(&mut self) -> fmt::Result {
        let (inst, row) = (self.inst, self.inst.opcode.row());
        for (position, op_sel_bit) in [3, 0].into_iter().enumerate() {
            if let Some(def) = inst.defs[position] {
                let half = self.half(row.defs[position], Some(def), op_sel_bit);
                self.operand(format_args!("{def}{half}"))?;
            }
        }
        let has_signs = row.format == Format::Valu || inst.opcode.is_mix();
        for position in self.shown_sources() {
            let is_set = |bits: u8| has_signs && bits >> position & 1 != 0;
            let extends = inst
                .mods
                .sdwa()
                .is_some_and(|sdwa| sdwa.sign_extend.get(position) == Some(&true));
            let bar = if is_set(inst.mods.abs) { "|" } else { "" };
            let (open, close) = match is_set(inst.mods.neg) {
                true if inst.srcs[position].constant().is_some() && bar.is_empty() => ("neg(", ")"),
                true => ("-", ""),
                false if extends => ("sext(", ")"),
                false => ("", ""),
            };
            let half = self.half(
                inst.opcode.src(position),
                inst.srcs[position].reg(),
                position,
            );
            self.operand(format_args!(
                "{open}{bar}{}{half}{bar}{close}",
                self.source(position)
            ))?;
        }
        Ok(())
    }

    fn list(&mut self, name: &str, values: impl IntoIterator<Item = u32>) -> fmt::Result {
        write!(self.f, " {name}:")?;
        for (index, value) in values.into_iter().enumerate() {
            write!(self.f, "{}{value}", if index == 0 { '[' } else { ',' })?;
        }
        self.f.write_str("]")
    }

    /// The low `count` bits as a list, unless they are those of `default`.
    fn bit_list(&mut self, name: &str, bits: u8, count: usize, default: u8) -> fmt::Result {
        if (bits ^ default) & ((1 << count) - 1) == 0 {
            return Ok(());
        }
        self.list(name, (0..count).map(|bit| u32::from(bits >> bit & 1)))
    }

    fn op_sel(&mut self) -> fmt::Result {
        let (opcode, op_sel) = (self.inst.opcode, self.inst.mods.op_sel);
        if opcode.has_simm16() {
            self.setting("bitop3", self.inst.mods.simm16())?;
        }
        let is_gfx12 = self.family == Family::Gfx12;
        let sources = self.shown_sources().count();
        match opcode {
            VPermlane16SwapB32 | VPermlane32SwapB32 => {
                self.setting("fi", op_sel & 1)?;
                self.setting("bound_ctrl", op_sel >> 1 & 1)
            }
            VPermlane16B32 | VPermlanex16B32 | VPermlane16VarB32 | VPermlanex16VarB32 => {
                self.bit_list("op_sel", op_sel, 2, 0)
            }
            VCvtF32Fp8 | VCvtF32Bf8 if is_gfx12 => {
                self.setting("byte_sel", op_sel >> 1 & 1 | (op_sel & 1) << 1)
            }
            VCvtSrFp8F32 | VCvtSrBf8F32 if is_gfx12 => self.setting("byte_sel", op_sel >> 2),
            // The destination's bit follows those of the sources, unless a byte number takes the
            // third one too.
            _ if op_sel & 4 != 0 && !self.shows_halves() || selects_byte(opcode.name()) => {
                self.bit_list("op_sel", op_sel, 4, 0)
            }
            _ if self.shows_halves() && !self.selects_scalar_half() => Ok(()),
            _ => self.bit_list(
                "op_sel",
                op_sel & !(0xff << sources) | op_sel >> 3 << sources,
                sources + 1,
                0,
            ),
        }
    }

    fn selects_scalar_half(&self) -> bool {
        let is_vector =
            |position: usize| self.inst.srcs[position].reg().is_some_and(Reg::is_vector);
        (0..3).any(|position| self.inst.mods.op_sel >> position & 1 != 0 && !is_vector(position))
    }

    fn packed_modifiers(&mut self) -> fmt::Result {
        let (opcode, mods) = (self.inst.opcode, self.inst.mods);
        let count = self.shown_sources().count();
        if opcode.matrix().is_some_and(|matrix| matrix.sparse) {
            self.setting("index_key", mods.op_sel)?;
        } else {
            self.bit_list("op_sel", mods.op_sel, count, 0)?;
        }
        if opcode.is_mix() {
            return self.bit_list("op_sel_hi", mods.op_sel_hi, count, 0);
        }
        if !layout::ignores_op_sel_hi(opcode) {
            self.bit_list("op_sel_hi", mods.op_sel_hi, count, 7)?;
        }
        self.bit_list("neg_lo", mods.neg, count, 0)?;
        self.bit_list("neg_hi", mods.abs, count, 0)
    }

    fn mfma(&mut self, matrix: Matrix) -> fmt::Result {
        let (mods, controls) = (self.inst.mods, self.inst.mods.mfma());
        if self.inst.opcode.srcs().len() == 5 {
            self.bit_list("op_sel", mods.op_sel, 3, 0)?;
            self.list(
                "op_sel_hi",
                [mods.op_sel_hi & 1, mods.op_sel_hi >> 1 & 1, 0].map(u32::from),
            )?;
        }
        self.setting("cbsz", controls.cbsz)?;
        self.setting("abid", controls.abid)?;
        if matrix.input == MatrixInput::F64 && self.family.is_cdna3() {
            self.bit_list("neg", controls.blgp, 3, 0)
        } else {
            self.setting("blgp", controls.blgp)
        }
    }

    fn sdwa(&mut self, sdwa: Sdwa) -> fmt::Result {
        let is_fp8 = matches!(
            self.inst.opcode,
            VCvtF32Fp8 | VCvtF32Bf8 | VCvtPkF32Fp8 | VCvtPkF32Bf8
        );
        if !self.inst.opcode.is_compare() && !is_fp8 {
            let unused = UNUSED_NAMES[sdwa.unused as usize];
            write!(
                self.f,
                " dst_sel:{} dst_unused:UNUSED_{unused}",
                SELECT_NAMES[sdwa.dst as usize]
            )?;
        }
        let mut sources = self.shown_sources().take(2).zip(sdwa.src);
        sources.try_for_each(|(at, select)| {
            write!(self.f, " src{at}_sel:{}", SELECT_NAMES[select as usize])
        })
    }

    fn dpp(&mut self, dpp: Dpp) -> fmt::Result {
        let amount = dpp.control & 15;
        match dpp.control {
            ..0x100 => self.list(
                "quad_perm",
                (0..4).map(|lane| u32::from(dpp.control) >> (2 * lane) & 3),
            ),
            0x100..0x110 => write!(self.f, " row_shl:{amount}"),
            0x110..0x120 => write!(self.f, " row_shr:{amount}"),
            0x120..0x130 => write!(self.f, " row_ror:{amount}"),
            0x130..0x140 => {
                write!(
                    self.f,
                    " wave_{}:1",
                    ["shl", "rol", "shr", "ror"][usize::from(amount / 4)]
                )
            }
            0x140 => self.f.write_str(" row_mirror"),
            0x141 => self.f.write_str(" row_half_mirror"),
            0x142 => self.f.write_str(" row_bcast:15"),
            0x143 => self.f.write_str(" row_bcast:31"),
            0x150..0x160 if self.family < Family::Gfx10 => write!(self.f, " row_newbcast:{amount}"),
            0x150..0x160 => write!(self.f, " row_share:{amount}"),
            0x160..0x170 => write!(self.f, " row_xmask:{amount}"),
            other => write!(self.f, " dpp_ctrl:{other:#x}"),
        }?;
        write!(
            self.f,
            " row_mask:{:#x} bank_mask:{:#x}",
            dpp.row_mask, dpp.bank_mask
        )?;
        self.setting("bound_ctrl", dpp.bound_ctrl)?;
        self.setting("fi", dpp.fetch_inactive)
    }
}

/// Whether a conversion writes one byte, whose number is the top two bits of `op_sel`.
pub(crate) fn selects_byte(name: &str) -> bool {
    name.starts_with("v_cvt_sr_") && name.ends_with("8_f32") || name.contains("pk_fp4")
}
