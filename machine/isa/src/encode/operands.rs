//! Checks operands against the table and finds their codes.

use rgcn_gpus::{Family, Feature};

use super::{Encoder, Problem, require};
use crate::layout::{self, code};
use crate::table::flag;
use crate::{Format, Opcode, Operand, OperandClass, Reg, RegFile, by_register};

impl Encoder<'_> {
    #[inline(always)]
    pub(super) fn read_operands(&mut self) -> Result<(), Problem> {
        let (inst, row) = (self.inst, self.row);
        self.defs[0] = self.definition(0).ok_or(Problem::Definition(0))?;
        if inst.defs[1].is_some() || !row.defs[1].optional {
            self.defs[1] = self.definition(1).ok_or(Problem::Definition(1))?;
        }
        // A source that the opcode lacks has a class that takes nothing.
        self.srcs[0] = self.source(0)?;
        self.srcs[1] = self.source(1)?;
        self.srcs[2] = self.source(2)?;
        if row.src_count > 3 || inst.srcs[3..].iter().any(|src| !src.is_none()) {
            self.read_further_sources()?;
        }
        self.check_exceptions()
    }

    #[inline(never)]
    fn read_further_sources(&mut self) -> Result<(), Problem> {
        let count = self.srcs.len();
        for position in 3..count {
            self.srcs[position] = self.source(position)?;
        }
        let is_last = self.inst.srcs[count..].iter().all(|src| src.is_none());
        require(is_last, Problem::Source(count as u8))
    }

    /// The few sources that take less than their class allows.
    #[inline(always)]
    fn check_exceptions(&self) -> Result<(), Problem> {
        use Opcode::*;
        let [first, second, ..] = self.srcs;
        let is_scalar_reg = || self.inst.srcs[0].reg().is_some_and(Reg::is_scalar);
        match self.inst.opcode {
            VReadlaneB32 | VWritelaneB32 => require(second != code::LITERAL, Problem::Source(1)),
            VAccvgprWriteB32 => require(
                !is_scalar_reg() || self.family != Family::Gfx908,
                Problem::Source(0),
            ),
            VPkFmacF16 => require(
                !layout::has_splat_float(self.inst.opcode, first, self.family),
                Problem::Source(0),
            ),
            SBarrierSignal
            | SBarrierSignalIsfirst
            | SGetBarrierState
            | SBarrierInit
            | SBarrierJoin => require(
                self.inst.srcs[0] == Reg::M0.into() || !is_scalar_reg() && first != code::LITERAL,
                Problem::Source(0),
            ),
            SWaitcntVscnt | SWaitcntVmcnt | SWaitcntExpcnt | SWaitcntLgkmcnt => require(
                self.family == Family::Gfx10 || self.inst.src_regs().all(Reg::is_null),
                Problem::Source(0),
            ),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn definition(&self, position: usize) -> Option<u32> {
        let dwords = self.inst.opcode.def_dwords(position, *self.target);
        let spec = &self.row.defs[position];
        match self.inst.defs[position] {
            Some(reg) => by_register!(reg, self.written_register(reg, spec.class, dwords)),
            None => (spec.optional || dwords == 0).then_some(0),
        }
    }

    #[inline(always)]
    fn written_register(&self, reg: Reg, class: OperandClass, dwords: u8) -> Option<u32> {
        if reg.is_scalar() {
            let is_written = !reg.is_read_only() && dwords != 0;
            return self
                .scalar_register(reg, class, dwords)
                .filter(|_| is_written);
        }
        let needs_agpr = class == OperandClass::VgprOrAgpr && self.family == Family::Gfx908;
        if needs_agpr && reg.file != RegFile::Agpr {
            return None;
        }
        self.vector_register(reg, class, dwords)
    }

    #[inline(always)]
    fn source(&mut self, position: usize) -> Result<u32, Problem> {
        let src = &self.inst.srcs[position];
        let code = if let Operand::Reg(reg) = *src {
            by_register!(reg, self.read_register(position, reg))
        } else if let Some(bits) = src.constant() {
            return self.constant(position, bits, matches!(src, Operand::Const(_)));
        } else {
            self.row.srcs[position].optional.then_some(0)
        };
        code.ok_or(Problem::Source(position as u8))
    }

    #[inline(always)]
    fn read_register(&mut self, position: usize, reg: Reg) -> Option<u32> {
        let class = self.row.srcs[position].class;
        if class == OperandClass::Tied {
            self.scalar_reads += 1;
            let def = self.inst.defs[usize::from(self.row.tied != Some(position as u8))];
            return (def == Some(reg)).then_some(0);
        }
        let dwords = (self.row.regular_src_dwords(position))
            .unwrap_or_else(|| self.inst.irregular_src_dwords(position, *self.target));
        if reg.is_scalar() {
            self.scalar_reads += 1;
            self.scalar_register(reg, class, dwords)
        } else {
            self.vector_register(reg, class, dwords)
        }
    }

    #[inline(always)]
    pub(super) fn scalar_register(&self, reg: Reg, class: OperandClass, dwords: u8) -> Option<u32> {
        use OperandClass::*;
        let code = reg.scalar_code(*self.target)?;
        let is_aligned = code & (self.target.sgpr_alignment(dwords.into()) - 1) == 0;
        let fits = reg.count == dwords && is_aligned || reg.is_null() || reg.is_read_only();
        (fits && matches!(class, ScalarReg | Scalar | Any)).then_some(code)
    }

    #[inline(always)]
    pub(super) fn vector_register(&self, reg: Reg, class: OperandClass, dwords: u8) -> Option<u32> {
        use OperandClass::*;
        let is_allowed = reg.file == RegFile::Vgpr && matches!(class, Vgpr | Any)
            || self.takes_for_matrix(class, reg.file);
        let is_placed = reg.count == 1
            || reg.count > 1
                && reg.end() <= 256
                && (reg.index.is_multiple_of(2)
                    || !self.target.has(Feature::AlignedVgprTuples)
                    || self.inst.opcode == Opcode::DsLoadB96TrB6);
        (is_allowed && is_placed && reg.count == dwords)
            .then_some(code::FIRST_VGPR + u32::from(reg.index))
    }

    /// Whether a class takes a vector file in the ways that came with matrix instructions.
    #[cold]
    fn takes_for_matrix(&self, class: OperandClass, file: RegFile) -> bool {
        match class {
            OperandClass::VgprOrAgpr => true,
            OperandClass::Accumulator => self.inst.defs[0].is_some_and(|def| def.file == file),
            OperandClass::Agpr => file == RegFile::Agpr,
            // The encoder of memory instructions narrows this to their data.
            OperandClass::Vgpr => self.row.format >= Format::Ds,
            _ => false,
        }
    }

    #[inline(always)]
    fn constant(&mut self, position: usize, bits: u64, may_inline: bool) -> Result<u32, Problem> {
        use OperandClass::*;
        let (class, ty) = (self.row.srcs[position].class, self.inst.src_type(position));
        require(
            matches!(class, Scalar | Any | Accumulator | Constant),
            Problem::Source(position as u8),
        )?;
        if may_inline
            && class != Constant
            && let Some(code) = ty.inline_code(bits, *self.target)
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
            + u32::from(opcode.reads_m0(*self.target));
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
