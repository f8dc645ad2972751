//! Checks operands against the table and finds their codes.

use rgcn_gpus::Feature;

use super::{COMMON_SGPRS, Encoder, Problem, require};
use crate::layout::{self, code};
use crate::table::{Family, flag};
use crate::{Format, Opcode, Operand, OperandClass, OperandSpec, OperandType, Reg, RegFile};

impl Encoder<'_> {
    #[inline(always)]
    pub(super) fn read_operands(&mut self) -> Result<(), Problem> {
        let (inst, row) = (self.inst, self.row);
        for position in 0..2 {
            let common = match inst.defs[position] {
                Some(reg) => self.common_register(reg, row.defs[position], position),
                None => row.defs[position].optional.then_some(0),
            };
            self.defs[position] = common
                .or_else(|| self.definition(position))
                .ok_or(Problem::Definition(position as u8))?;
        }
        let count = usize::from(row.src_count).min(row.srcs.len());
        for (position, spec) in row.srcs[..count].iter().enumerate() {
            let common = match inst.srcs[position] {
                Operand::None if spec.optional => continue,
                Operand::Reg(reg) => self.common_register(reg, *spec, 2 + position),
                _ => None,
            };
            let code = common.map_or_else(|| self.source(position), Ok)?;
            self.srcs[position] = code;
            self.scalar_reads +=
                u32::from(code < code::FIRST_VGPR && inst.srcs[position].reg().is_some());
        }
        if let Some(extra) = inst.srcs[count..].iter().position(|src| !src.is_none()) {
            return Err(Problem::Source((count + extra) as u8));
        }
        self.check_exceptions()
    }

    /// A short cut for VGPRs, SGPRs and VCC in their usual places. It accepts less than
    /// [`Self::register`] does.
    #[inline(always)]
    fn common_register(&self, reg: Reg, spec: OperandSpec, operand: usize) -> Option<u32> {
        use OperandClass::*;
        let (index, count) = (u32::from(reg.index), u32::from(reg.count));
        let dwords = if spec.ty == OperandType::Mask {
            self.target.lane_mask_dwords()
        } else {
            spec.dwords.into()
        };
        if count != dwords || self.row.regular >> operand & 1 == 0 {
            return None;
        }
        if reg.file == RegFile::Vgpr {
            let is_aligned = count == 1 || index.is_multiple_of(2) && index + count <= 256;
            return (is_aligned && matches!(spec.class, Vgpr | Any))
                .then_some(code::FIRST_VGPR + index);
        }
        let exists = match reg.file {
            RegFile::Sgpr => {
                index + count <= COMMON_SGPRS.into()
                    && index & (self.target.sgpr_alignment(count) - 1) == 0
            }
            _ => reg.file == RegFile::Special && index == code::VCC && count <= 2,
        };
        (exists && matches!(spec.class, ScalarReg | Scalar | Any)).then_some(index)
    }

    /// The few sources that take less than their class allows.
    #[inline(always)]
    fn check_exceptions(&self) -> Result<(), Problem> {
        use Opcode::*;
        let [first, second, ..] = self.srcs;
        let is_scalar_reg = self.inst.srcs[0].reg().is_some_and(Reg::is_scalar);
        match self.inst.opcode {
            VReadlaneB32 | VWritelaneB32 => require(second != code::LITERAL, Problem::Source(1)),
            VAccvgprWriteB32 => require(
                !is_scalar_reg || self.family != Family::Gfx908,
                Problem::Source(0),
            ),
            VPkFmacF16 => require(
                !layout::has_splat_float(self.inst.opcode, first, self.family),
                Problem::Source(0),
            ),
            SBarrierSignal | SBarrierSignalIsfirst => require(
                self.inst.srcs[0] == Reg::M0.into() || !is_scalar_reg && first != code::LITERAL,
                Problem::Source(0),
            ),
            SWaitcntVscnt | SWaitcntVmcnt | SWaitcntExpcnt | SWaitcntLgkmcnt => require(
                self.family == Family::Gfx10 || self.inst.src_regs().all(Reg::is_null),
                Problem::Source(0),
            ),
            _ => Ok(()),
        }
    }

    #[inline(never)]
    fn definition(&self, position: usize) -> Option<u32> {
        let (spec, dwords) = (
            self.row.defs[position],
            self.inst.opcode.def_dwords(position, self.target),
        );
        match self.inst.defs[position] {
            None => (spec.optional || dwords == 0).then_some(0),
            Some(reg) if reg.is_read_only() || dwords == 0 => None,
            Some(reg)
                if spec.class == OperandClass::VgprOrAgpr && self.family == Family::Gfx908 =>
            {
                self.register(reg, OperandClass::Agpr, dwords)
            }
            Some(reg) => self.register(reg, spec.class, dwords),
        }
    }

    #[inline(never)]
    fn source(&mut self, position: usize) -> Result<u32, Problem> {
        let (spec, wrong) = (self.row.srcs[position], Problem::Source(position as u8));
        match self.inst.srcs[position] {
            Operand::None => spec.optional.then_some(0).ok_or(wrong),
            Operand::Reg(reg) if spec.class == OperandClass::Tied => {
                let def = self.inst.defs[usize::from(self.row.tied != Some(position as u8))];
                (def == Some(reg)).then_some(0).ok_or(wrong)
            }
            Operand::Reg(reg) => self
                .register(reg, spec.class, self.inst.src_dwords(position, self.target))
                .ok_or(wrong),
            Operand::Const(constant) => self.constant(position, constant.bits(), true),
            Operand::Literal(constant) => self.constant(position, constant.bits(), false),
        }
    }

    #[inline]
    fn register(&self, reg: Reg, class: OperandClass, dwords: u8) -> Option<u32> {
        use OperandClass::*;
        if reg.is_scalar() {
            let code = reg.scalar_code(self.target)?;
            let is_run = !reg.is_null() && !reg.is_read_only();
            let fits = !is_run
                || reg.count == dwords
                    && code & (self.target.sgpr_alignment(dwords.into()) - 1) == 0;
            return (fits && matches!(class, ScalarReg | Scalar | Any)).then_some(code);
        }
        let allowed = match class {
            VgprOrAgpr => true,
            Accumulator => self.inst.defs[0].is_some_and(|def| def.file == reg.file),
            Agpr => reg.file == RegFile::Agpr,
            // The encoder of memory instructions narrows this to their data.
            Vgpr if self.row.format >= Format::Ds => true,
            Vgpr | Any => reg.file == RegFile::Vgpr,
            _ => false,
        };
        let aligned = dwords == 1
            || reg.index.is_multiple_of(2)
            || !self.target.has(Feature::AlignedVgprTuples);
        (allowed && aligned && reg.count == dwords && reg.end() <= 256)
            .then_some(code::FIRST_VGPR + u32::from(reg.index))
    }

    #[inline]
    fn constant(&mut self, position: usize, bits: u64, may_inline: bool) -> Result<u32, Problem> {
        use OperandClass::*;
        let (class, ty) = (self.row.srcs[position].class, self.inst.src_type(position));
        require(
            matches!(class, Scalar | Any | Accumulator | Constant),
            Problem::Source(position as u8),
        )?;
        if let Some(code) = ty
            .inline_code(bits, self.target)
            .filter(|_| may_inline && class != Constant)
        {
            return Ok(code);
        }
        let dword = ty
            .literal(bits)
            .filter(|_| class != Accumulator)
            .ok_or(Problem::Constant(position as u8))?;
        require(
            *self.literal.get_or_insert(dword) == dword,
            Problem::TwoLiterals,
        )?;
        Ok(if class == Constant { 0 } else { code::LITERAL })
    }

    /// Checks the number of distinct scalar registers and literals that a VALU instruction reads.
    #[inline(always)]
    pub(super) fn check_constant_bus(&self) -> Result<(), Problem> {
        let at_most = self.scalar_reads
            + u32::from(self.literal.is_some())
            + u32::from(self.row.has(flag::RVCC | flag::RM0));
        if at_most <= 1 {
            Ok(())
        } else {
            self.count_constant_bus()
        }
    }

    fn count_constant_bus(&self) -> Result<(), Problem> {
        let opcode = self.inst.opcode;
        let mut reads = u32::from(self.literal.is_some())
            + u32::from(opcode.reads_vcc())
            + u32::from(opcode.reads_m0(self.target));
        for (position, src) in self.inst.srcs[..3].iter().enumerate() {
            let Operand::Reg(reg) = *src else { continue };
            let is_free = reg.is_vector()
                || reg.is_null()
                || self.inst.srcs[..position].contains(src)
                || opcode == Opcode::VWritelaneB32 && reg == Reg::M0
                || opcode.reads_vcc() && reg == Reg::vcc(self.target.lane_mask_dwords() as u8);
            reads += u32::from(!is_free);
        }
        let is_wide_shift = matches!(
            opcode,
            Opcode::VLshlrevB64 | Opcode::VLshrrevB64 | Opcode::VAshrrevI64
        );
        let limit = if is_wide_shift {
            1
        } else {
            self.target.constant_bus_limit()
        };
        require(reads <= limit, Problem::ConstantBus)
    }

    /// The sources that may be negated, or have their absolute value taken, outside VOP3P.
    pub(super) fn float_sources(&self) -> u8 {
        if matches!(self.inst.opcode, Opcode::VCndmaskB32 | Opcode::VCndmaskB16) {
            return 0b11;
        }
        // The conversions of 32 elements at once have no modifiers, even for their scale.
        if self.row.srcs[0].dwords > 4 {
            return 0;
        }
        let is_float = |position: &usize| {
            let spec = self.row.srcs[*position];
            spec.ty.is_float() && matches!(spec.class, OperandClass::Any | OperandClass::Scalar)
        };
        (0..3).filter(is_float).map(|position| 1 << position).sum()
    }
}
