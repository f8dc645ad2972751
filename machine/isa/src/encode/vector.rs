//! VOP1, VOP2, VOPC, VOP3, VOP3P and VOPD, with SDWA and DPP.

use rgcn_gpus::{Family, Feature, Target};

use super::{Encoded, Encoder, Problem, require};
use crate::layout::{self, code, prefix};
use crate::opcode::DUAL_OPCODES;
use crate::shrink::masks_are_vcc;
use crate::table::{ShortForm, VARIANT, Varying, flag};
use crate::{
    Encoding, Format, Inst, MatrixUnit, Modifiers, Opcode, Operand, OperandClass, OutputModifier,
    RegFile, Sdwa,
};

impl Inst {
    /// Whether this is encoded as VOP1, VOP2 or VOPC, by choice or for want of another encoding.
    #[inline]
    pub fn is_e32(&self, target: Target) -> bool {
        self.is_e32_with(self.mods, target.family())
    }

    #[inline(always)]
    fn is_e32_with(&self, mods: Modifiers, family: Family) -> bool {
        self.encoding == Encoding::E32
            || self.opcode.row().has_on(Varying::Short, family)
            || mods.has_sdwa()
            || mods.has_dpp() && family < Family::Gfx11
    }
}

impl Encoder<'_> {
    /// `mods` are those of the instruction.
    #[inline(always)]
    pub(super) fn vector(&mut self, mods: Modifiers) -> Result<Encoded, Problem> {
        require(mods.cache.is_empty(), Problem::Modifier)?;
        self.check_constant_bus()?;
        let takes_immediate = self.row.has(flag::IMM) || self.row.matrix.is_some();
        require(
            mods.has_no_immediate() || takes_immediate || mods.has_dpp() || mods.has_sdwa(),
            Problem::Modifier,
        )?;
        if self.inst.is_e32_with(mods, self.family) {
            return self.short(mods);
        }
        require(
            self.literal.is_none() || self.target.has(Feature::Vop3Literal),
            Problem::Literal,
        )?;
        require(
            !mods.clamp || self.row.has_on(Varying::Clamp, self.family),
            Problem::Modifier,
        )?;
        require(
            mods.omod == OutputModifier::None || self.row.has_on(Varying::Omod, self.family),
            Problem::Modifier,
        )?;
        let last = if mods.has_dpp() {
            Some(self.dpp(false)?)
        } else {
            self.literal
        };
        let encoded = match self.row.matrix {
            Some(matrix) if matrix.unit == MatrixUnit::Mfma => self.mfma(),
            _ if self.row.format == Format::Vop3p => self.vop3p(),
            _ => self.vop3(mods),
        };
        Ok(encoded?.followed_by(last))
    }

    /// `v_swap` and its kin encode their second definition as a source.
    #[inline]
    fn move_swapped_register(&mut self) {
        if self.row.defs[1].class == OperandClass::Vgpr {
            self.srcs[0] = std::mem::take(&mut self.defs[1]);
        }
    }

    #[inline(always)]
    fn short(&mut self, mods: Modifiers) -> Result<Encoded, Problem> {
        let form =
            ShortForm::of(self.number, self.family).filter(|_| self.row.format == Format::Valu);
        let (form, number) = form.ok_or(Problem::NoSuchEncoding)?;
        self.move_swapped_register();
        if self.row.srcs[1].class == OperandClass::Constant {
            self.srcs[1] = self.srcs[2];
        }
        let last = if let Some(sdwa) = mods.sdwa() {
            Some(self.sdwa(sdwa, form)?)
        } else {
            // The lane instructions of gfx7 are VOP2, with a scalar lane number.
            let is_lane =
                self.row.srcs[1].class == OperandClass::Scalar && self.srcs[1] != code::LITERAL;
            require(
                form == ShortForm::Vop1 || self.srcs[1] >= code::FIRST_VGPR || is_lane,
                Problem::Source(1),
            )?;
            require(masks_are_vcc(self.inst), Problem::NoSuchEncoding)?;
            require(
                !mods.clamp && mods.omod == OutputModifier::None,
                Problem::Modifier,
            )?;
            require(
                mods.neg | mods.abs == 0 || mods.dpp().is_some(),
                Problem::Modifier,
            )?;
            self.name_halves(mods.op_sel)?;
            if mods.has_dpp() {
                Some(self.dpp(true)?)
            } else {
                self.literal
            }
        };
        let (result, a, b) = (
            (self.defs[0] & 0xff) << 17,
            self.srcs[0],
            (self.srcs[1] & 0xff) << 9,
        );
        let word = match form {
            ShortForm::Vopc => prefix::VOPC | number << 17 | b | a,
            ShortForm::Vop2 => number << 25 | result | b | a,
            ShortForm::Vop1 => prefix::VOP1 | result | number << 9 | a,
        };
        Ok(Encoded::one(word).followed_by(last))
    }

    /// Moves `op_sel` into the top bits of the register numbers.
    #[inline(always)]
    fn name_halves(&mut self, mut op_sel: u8) -> Result<(), Problem> {
        if self.row.has(flag::HALVES) && self.family >= Family::Gfx11 {
            let [a, b, ..] = &mut self.srcs;
            // The register that `v_fmamk` encodes second is its third source.
            let second = 1 + usize::from(self.row.srcs[1].class == OperandClass::Constant);
            let operands = [
                (a, self.row.srcs[0], 1),
                (b, self.row.srcs[second], 1 << second),
                (&mut self.defs[0], self.row.defs[0], Modifiers::DST_HIGH),
            ];
            for (code, spec, bit) in operands {
                if spec.ty.is_16_bit() && *code >= code::FIRST_VGPR {
                    require(*code & 0x80 == 0, Problem::NoSuchEncoding)?;
                    *code |= if op_sel & bit != 0 { 0x80 } else { 0 };
                    op_sel &= !bit;
                }
            }
            op_sel &= !self.tied_half();
        }
        require(op_sel == 0, Problem::Modifier)
    }

    /// The bit of `op_sel` that only repeats the destination's.
    fn tied_half(&self) -> u8 {
        self.row
            .tied
            .filter(|_| self.row.defs[0].ty.is_16_bit())
            .map_or(0, |tied| 1 << tied)
    }

    #[cold]
    fn sdwa(&mut self, sdwa: Sdwa, form: ShortForm) -> Result<u32, Problem> {
        let mods = self.inst.mods;
        let scalars = self.target.has(Feature::SdwaScalar);
        require(
            self.inst.opcode.has_sdwa(*self.target),
            Problem::NoSuchEncoding,
        )?;
        require(self.literal.is_none(), Problem::Literal)?;
        require(
            (mods.neg | mods.abs) & !self.float_sources() == 0 && mods.op_sel == 0,
            Problem::Modifier,
        )?;
        let takes_omod = scalars && self.row.defs[0].ty.is_float();
        require(
            mods.omod == OutputModifier::None || takes_omod,
            Problem::Modifier,
        )?;
        let mut word = self.srcs[0] & 0xff;
        if form == ShortForm::Vopc && scalars {
            require(!mods.clamp, Problem::Modifier)?;
            if !masks_are_vcc(self.inst) {
                word |= (0x80 | self.defs[0]) << 8;
            }
        } else {
            require(masks_are_vcc(self.inst), Problem::NoSuchEncoding)?;
            word |= u32::from(mods.clamp) << 13 | (mods.omod as u32) << 14;
            if form != ShortForm::Vopc {
                word |= (sdwa.dst as u32) << 8 | (sdwa.unused as u32) << 11;
            }
        }
        for position in 0..if form == ShortForm::Vop1 { 1 } else { 2 } {
            let is_scalar = self.srcs[position] < code::FIRST_VGPR;
            require(!is_scalar || scalars, Problem::Source(position as u8))?;
            let is_integer = self.float_sources() >> position & 1 == 0
                && !self.inst.opcode.name().ends_with('8');
            require(is_integer || !sdwa.sign_extend[position], Problem::Modifier)?;
            let byte = sdwa.src[position] as u32
                | u32::from(sdwa.sign_extend[position]) << 3
                | u32::from(mods.neg >> position & 1) << 4
                | u32::from(mods.abs >> position & 1) << 5
                | u32::from(is_scalar) << 7;
            word |= byte << (16 + 8 * position);
        }
        self.srcs[0] = code::SDWA;
        Ok(word)
    }

    /// Moves the first source into a DPP dword. A short encoding keeps `neg` and `abs` there too.
    #[cold]
    fn dpp(&mut self, is_short: bool) -> Result<u32, Problem> {
        let mods = self.inst.mods;
        require(
            self.inst.opcode.has_dpp(*self.target),
            Problem::NoSuchEncoding,
        )?;
        require(self.literal.is_none(), Problem::Literal)?;
        require(self.srcs[0] >= code::FIRST_VGPR, Problem::Source(0))?;
        let second_is_scalar =
            self.row.srcs[1].class == OperandClass::Any && self.srcs[1] < code::FIRST_VGPR;
        require(
            !second_is_scalar || self.family >= Family::Gfx115,
            Problem::Source(1),
        )?;
        let source = self.srcs[0] & 0xff;
        if let Some(dpp) = mods.dpp8() {
            require(self.target.has(Feature::Dpp8), Problem::Modifier)?;
            self.srcs[0] = if dpp.fetch_inactive {
                code::DPP8_FETCH_INACTIVE
            } else {
                code::DPP8
            };
            return Ok(source | dpp.lanes << 8);
        }
        let dpp = mods.dpp().ok_or(Problem::Modifier)?;
        let is_wide = self.row.srcs[0].dwords > 1
            || self.row.defs[0].dwords > 1 && !self.inst.opcode.is_compare();
        require(
            dpp.is_available(*self.target) && (!is_wide || dpp.control >> 4 == 0x15),
            Problem::Modifier,
        )?;
        self.srcs[0] = code::DPP;
        let mut word = source
            | u32::from(dpp.control) << 8
            | u32::from(dpp.fetch_inactive) << 18
            | u32::from(dpp.bound_ctrl) << 19
            | u32::from(dpp.bank_mask) << 24
            | u32::from(dpp.row_mask) << 28;
        if is_short {
            require(
                (mods.neg | mods.abs) & !self.float_sources() == 0,
                Problem::Modifier,
            )?;
            let spread = |bits: u8| u32::from(bits & 1 | (bits & 2) << 1);
            word |= spread(mods.neg) << 20 | spread(mods.abs) << 21;
        }
        Ok(word)
    }

    #[inline]
    fn source_fields(&self) -> u32 {
        self.srcs[0] | self.srcs[1] << 9 | self.srcs[2] << 18
    }

    #[inline(always)]
    fn vop3(&mut self, mods: Modifiers) -> Result<Encoded, Problem> {
        self.move_swapped_register();
        require(
            mods.neg | mods.abs == 0 || (mods.neg | mods.abs) & !self.float_sources() == 0,
            Problem::Modifier,
        )?;
        require(
            mods.op_sel == 0 || mods.op_sel < 16 && self.row.has_on(Varying::OpSel, self.family),
            Problem::Modifier,
        )?;
        let (mut neg, mut abs, mut omod) =
            (u32::from(mods.neg), u32::from(mods.abs), mods.omod as u32);
        if self.row.has(flag::IMM) {
            // The truth table of `v_bitop3` takes the place of the float modifiers.
            let table = u32::from(u8::try_from(mods.simm16()).map_err(|_| Problem::Modifier)?);
            (neg, abs, omod) = (table & 7, table >> 3 & 7, table >> 6);
        }
        let middle = if self.inst.defs[1].is_some_and(|def| def.is_scalar()) {
            require(
                abs == 0 && !(mods.clamp && self.family == Family::Gfx7),
                Problem::Modifier,
            )?;
            self.defs[1]
        } else {
            abs | u32::from(mods.op_sel & !self.tied_half()) << 3
        };
        let to_exec = layout::compares_to_exec_only(self.inst.opcode, *self.target);
        let result = if to_exec {
            code::EXEC
        } else {
            self.defs[0] & 0xff
        };
        let (number_shift, clamp_shift) = layout::vop3_shifts(self.family);
        let first = prefix::vop3(self.family)
            | self.number << number_shift
            | u32::from(mods.clamp) << clamp_shift;
        Ok(Encoded::two(
            first | middle << 8 | result,
            self.source_fields() | omod << 27 | neg << 29,
        ))
    }

    fn vop3p(&self) -> Result<Encoded, Problem> {
        let mods = self.inst.mods;
        let sources = (1 << self.row.src_count.min(3)) - 1;
        require(
            (mods.neg | mods.abs | mods.op_sel) & !sources == 0,
            Problem::Modifier,
        )?;
        require(mods.has_no_immediate() || mods.has_dpp(), Problem::Modifier)?;
        let op_sel_hi = if layout::ignores_op_sel_hi(self.inst.opcode) {
            7
        } else {
            mods.op_sel_hi | !sources
        };
        let op_sel_hi = u32::from(op_sel_hi & 7);
        let first = prefix::vop3p(self.family)
            | self.number << 16
            | u32::from(mods.clamp) << 15
            | op_sel_hi >> 2 << 14
            | u32::from(mods.op_sel) << 11
            | u32::from(mods.abs) << 8
            | self.defs[0] & 0xff;
        Ok(Encoded::two(
            first,
            self.source_fields() | (op_sel_hi & 3) << 27 | u32::from(mods.neg) << 29,
        ))
    }

    fn mfma(&self) -> Result<Encoded, Problem> {
        let (mods, controls) = (self.inst.mods, self.inst.mods.mfma());
        let is_scaled = self.number & VARIANT != 0;
        let fits = controls.cbsz < 8
            && controls.blgp < 8
            && controls.abid < if is_scaled { 1 } else { 16 };
        require(
            fits && mods.neg | mods.abs == 0 && mods.op_sel < if is_scaled { 4 } else { 1 },
            Problem::Modifier,
        )?;
        let is_constant = self.inst.srcs[2].constant().is_some();
        require(
            !is_constant || !self.target.has(Feature::MfmaInlineLiteralBug),
            Problem::Source(2),
        )?;
        let is_agpr = |operand: Operand| {
            u32::from(operand.reg().is_some_and(|reg| reg.file == RegFile::Agpr))
        };
        let result_is_agpr = if self.family == Family::Gfx908 {
            0
        } else {
            is_agpr(self.inst.defs[0].into())
        };
        let first = prefix::vop3p(self.family)
            | (self.number & !VARIANT) << 16
            | result_is_agpr << 15
            | u32::from(controls.abid | u8::from(is_scaled)) << 11
            | u32::from(controls.cbsz) << 8
            | self.defs[0] & 0xff;
        let second = self.source_fields()
            | is_agpr(self.inst.srcs[0]) << 27
            | is_agpr(self.inst.srcs[1]) << 28
            | u32::from(controls.blgp) << 29;
        if !is_scaled {
            return Ok(Encoded::two(first, second));
        }
        let scales = self.srcs[3] | self.srcs[4] << 9 | u32::from(mods.op_sel_hi & 3) << 27;
        Ok(Encoded {
            words: [
                prefix::MFMA_SCALE | u32::from(mods.op_sel) << 11,
                scales,
                first,
                second,
            ],
            len: 4,
        })
    }
}

/// VOPD holds the fields of two short encodings.
#[inline(never)]
pub(super) fn dual(inst: &Inst, target: Target) -> Result<Encoded, Problem> {
    let halves = inst.halves().ok_or(Problem::NoSuchEncoding)?;
    require(
        target.has(Feature::Vopd) && !target.is_wave64(),
        Problem::NoSuchEncoding,
    )?;
    let number = |half: &Inst, limit| {
        let found = DUAL_OPCODES[..limit]
            .iter()
            .position(|&opcode| opcode == Some(half.opcode));
        found
            .map(|number| number as u32)
            .ok_or(Problem::NoSuchEncoding)
    };
    let numbers = number(&halves[0], 16)? << 22 | number(&halves[1], DUAL_OPCODES.len())? << 17;
    let (mut x, mut y) = (
        Encoder::new(&halves[0], &target)?,
        Encoder::new(&halves[1], &target)?,
    );
    for half in [&mut x, &mut y] {
        half.encode()?;
    }
    require(
        x.literal.zip(y.literal).is_none_or(|(x, y)| x == y),
        Problem::TwoLiterals,
    )?;
    let literal = x.literal.or(y.literal);

    let is_new_scalar = |(position, src): &(usize, &Operand)| {
        src.reg()
            .is_some_and(|reg| reg.is_scalar() && !reg.is_null())
            && !inst.srcs[..*position].contains(src)
    };
    let scalars = inst.srcs.iter().enumerate().filter(is_new_scalar).count();
    require(
        scalars + usize::from(literal.is_some()) <= 2,
        Problem::ConstantBus,
    )?;

    // Two moves on gfx12 read their sources through different ports.
    let are_moves =
        x.family == Family::Gfx12 && halves.iter().all(|half| half.opcode == Opcode::VMovB32);
    let conflict = |position: usize, banks: u8| {
        match halves
            .each_ref()
            .map(|half| half.srcs[position].reg().filter(|reg| reg.is_vector()))
        {
            // gfx12 can give one VGPR to both halves.
            [Some(a), Some(b)] if a == b => x.family != Family::Gfx12,
            [Some(a), Some(b)] => a.index % banks == b.index % banks,
            _ => false,
        }
    };
    let conflicts = conflict(0, 4) && !are_moves || conflict(1, 4) || conflict(2, 2);
    require(
        (x.defs[0] ^ y.defs[0]) & 1 == 1 && !conflicts,
        Problem::DualRegisters,
    )?;

    let sources = |half: &Encoder| half.srcs[0] | (half.srcs[1] & 0xff) << 9;
    let results = (x.defs[0] & 0xff) << 24 | (y.defs[0] & 0xff) >> 1 << 17;
    Ok(
        Encoded::two(prefix::VOPD | numbers | sources(&x), results | sources(&y))
            .followed_by(literal),
    )
}
