//! What the table says about an opcode.

use rgcn_gpus::{Feature, Generation, Target};

use crate::table::{ROWS, Row, ShortForm, Varying, flag};
use crate::{Matrix, OperandClass, OperandSpec, OperandType};

include!(concat!(env!("OUT_DIR"), "/opcode.rs"));

/// A family of encodings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Format {
    Sop1,
    Sop2,
    Sopk,
    Sopc,
    Sopp,
    Smem,
    /// VOP1, VOP2, VOPC and VOP3.
    Valu,
    /// Packed math, dot products and matrix instructions.
    Vop3p,
    Ds,
    Flat,
    Global,
    Scratch,
    Mubuf,
    /// MIMG, and gfx12's VIMAGE and VSAMPLE.
    Image,
}

/// What an instruction does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryKind {
    Load,
    Store,
    Atomic,
    /// Invalidates or writes back a cache.
    CacheControl,
}

/// The opcodes of VOPD, by number. Those from 16 on can only be its second half.
pub(crate) const DUAL_OPCODES: [Option<Opcode>; 19] = {
    use Opcode::*;
    [
        Some(VFmacF32),
        Some(VFmaakF32),
        Some(VFmamkF32),
        Some(VMulF32),
        Some(VAddF32),
        Some(VSubF32),
        Some(VSubrevF32),
        Some(VMulDx9ZeroF32),
        Some(VMovB32),
        Some(VCndmaskB32),
        Some(VMaxF32),
        Some(VMinF32),
        Some(VDot2accF32F16),
        None,
        None,
        None,
        Some(VAddNcU32),
        Some(VLshlrevB32),
        Some(VAndB32),
    ]
};

impl Opcode {
    #[inline]
    pub(crate) fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

    /// The mnemonic that the variant is named after.
    pub fn name(self) -> &'static str {
        self.row().name()
    }

    /// The mnemonic in the target's assembly language, without a suffix for the encoding.
    pub fn mnemonic(self, target: Target) -> &'static str {
        self.row().mnemonic(target.family())
    }

    /// Every mnemonic that the parser takes for it.
    pub fn spellings(self) -> impl Iterator<Item = &'static str> {
        self.row().names().map(|(_, name)| name)
    }

    #[inline]
    pub fn is_available(self, target: Target) -> bool {
        self.row().number(target, target.family()).is_some()
    }

    #[inline]
    pub fn format(self) -> Format {
        self.row().format
    }

    /// Scalar arithmetic and SOPP, but not scalar memory.
    #[inline]
    pub fn is_salu(self) -> bool {
        self.format() <= Format::Sopp
    }

    /// Vector arithmetic, matrix instructions included.
    #[inline]
    pub fn is_valu(self) -> bool {
        matches!(self.format(), Format::Valu | Format::Vop3p)
    }

    /// Flat, global, scratch, buffer or image.
    #[inline]
    pub fn is_vmem(self) -> bool {
        self.format() >= Format::Flat
    }

    /// Whether it reads an image through a sampler.
    #[inline]
    pub fn has_sampler(self) -> bool {
        self.format() == Format::Image && self.src(2).class == OperandClass::ScalarReg
    }

    /// Whether the target has it as VOP1, VOP2 or VOPC.
    #[inline]
    pub fn has_e32(self, target: Target) -> bool {
        let family = target.family();
        self.format() == Format::Valu
            && self
                .row()
                .number(target, family)
                .is_some_and(|number| ShortForm::of(number, family).is_some())
    }

    /// Whether the target has it as VOP3 or VOP3P.
    #[inline]
    pub fn has_vop3(self, target: Target) -> bool {
        self.is_valu()
            && self.is_available(target)
            && !self.row().has_on(Varying::Short, target.family())
    }

    pub fn has_sdwa(self, target: Target) -> bool {
        // Only gfx8 can accumulate into part of a register.
        let accumulates = self.tied_source().is_some() && target.generation() != Generation::Gfx8;
        self.row().has(flag::SDWA)
            && target.has(Feature::Sdwa)
            && self.has_e32(target)
            && !accumulates
    }

    /// Whether it takes DPP: in its 32-bit encoding, or from gfx11 in any.
    pub fn has_dpp(self, target: Target) -> bool {
        let row = self.row();
        let wide = row
            .defs
            .iter()
            .chain(&row.srcs)
            .any(|spec| spec.dwords > 1 && spec.ty != OperandType::Mask);
        row.has(flag::DPP)
            && target.has(Feature::Dpp)
            && (!wide || target.has(Feature::Gfx90aInsts))
            && if target.generation() >= Generation::Gfx11 {
                self.is_available(target)
            } else {
                self.has_e32(target) && !self.is_compare()
            }
    }

    pub fn has_clamp(self, target: Target) -> bool {
        self.row().has_on(Varying::Clamp, target.family())
    }

    pub fn has_omod(self, target: Target) -> bool {
        self.row().has_on(Varying::Omod, target.family())
    }

    pub fn has_op_sel(self, target: Target) -> bool {
        self.row().has_on(Varying::OpSel, target.family())
            || self.format() == Format::Vop3p && self.matrix().is_none()
    }

    /// Whether it has an immediate in [`Modifiers::simm16`](crate::Modifiers::simm16).
    #[inline]
    pub fn has_simm16(self) -> bool {
        self.row().has(flag::IMM)
    }

    /// Whether it can be the first half of a VOPD instruction.
    pub fn is_dual_x(self) -> bool {
        DUAL_OPCODES[..16].contains(&Some(self))
    }

    /// Whether it can be the second half of a VOPD instruction.
    pub fn is_dual_y(self) -> bool {
        DUAL_OPCODES.contains(&Some(self))
    }

    /// The definitions. `v_cmpx` lists a mask, but has none from gfx10.
    #[inline]
    pub fn defs(self) -> &'static [OperandSpec] {
        &self.row().defs[..self.row().def_count.into()]
    }

    #[inline]
    pub fn srcs(self) -> &'static [OperandSpec] {
        &self.row().srcs[..self.row().src_count.into()]
    }

    /// The description of one source, which is [`OperandSpec::ABSENT`] past the last.
    #[inline]
    pub fn src(self, position: usize) -> OperandSpec {
        self.row()
            .srcs
            .get(position)
            .copied()
            .unwrap_or(OperandSpec::ABSENT)
    }

    /// How many registers a definition takes: zero if there is none.
    #[inline(always)]
    pub fn def_dwords(self, position: usize, target: Target) -> u8 {
        match self.row().defs.get(position) {
            None => 0,
            Some(spec) if self.row().regular >> position & 1 != 0 => spec.dwords,
            Some(&spec) => self.irregular_def_dwords(position, spec, target),
        }
    }

    #[inline(never)]
    fn irregular_def_dwords(self, position: usize, spec: OperandSpec, target: Target) -> u8 {
        let row = self.row();
        match row.matrix {
            Some(matrix) if position == 0 => matrix.dwords(spec.dwords, false, target),
            _ if matches!(self, Opcode::GlobalLoadTrB64 | Opcode::GlobalLoadTrB128) => {
                spec.dwords / target.lane_mask_dwords() as u8
            }
            _ if spec.ty != OperandType::Mask => spec.dwords,
            _ if row.has(flag::WEXEC) && target.generation() >= Generation::Gfx10 => 0,
            _ => target.lane_mask_dwords() as u8,
        }
    }

    /// How many registers a source takes. [`Inst::src_dwords`](crate::Inst::src_dwords) also knows
    /// the widths that depend on the addressing mode or the modifiers.
    #[inline]
    pub fn src_dwords(self, position: usize, target: Target) -> u8 {
        let spec = self.src(position);
        match self.row().matrix {
            Some(matrix) if spec.dwords > 0 => matrix.dwords(spec.dwords, position < 2, target),
            _ if spec.ty == OperandType::Mask => target.lane_mask_dwords() as u8,
            _ => spec.dwords,
        }
    }

    /// Whether a constant needs no literal as that source.
    #[inline]
    pub fn is_inline(self, position: usize, bits: u64, target: Target) -> bool {
        let spec = self.src(position);
        matches!(
            spec.class,
            OperandClass::Any | OperandClass::Scalar | OperandClass::Accumulator
        ) && spec.ty.is_inline(bits, target)
    }

    /// The source that must be the same register as the first definition. (`v_swap` and
    /// `v_permlane*_swap` tie their other source to their second definition.)
    #[inline]
    pub fn tied_source(self) -> Option<usize> {
        self.row().tied.map(usize::from)
    }

    /// Whether the first definition may not overlap a source. That of a matrix instruction may
    /// still be exactly its C.
    #[inline]
    pub fn is_early_clobber(self, target: Target) -> bool {
        self.row().has(flag::EARLY)
            || matches!(self, Opcode::VMadU64U32 | Opcode::VMadI64I32)
                && target.has(Feature::MadIntraForwardBug)
    }

    /// The opcode that gives the same result when the first two sources change places.
    #[inline]
    pub fn commuted(self, target: Target) -> Option<Opcode> {
        self.row()
            .commuted
            .filter(|&other| other == self || other.is_available(target))
    }

    #[inline]
    pub fn reads_scc(self) -> bool {
        self.row().has(flag::RSCC)
    }

    #[inline]
    pub fn writes_scc(self) -> bool {
        self.row().has(flag::WSCC)
    }

    /// Whether it depends on EXEC without naming it, as nearly every vector instruction does.
    #[inline]
    pub fn reads_exec(self) -> bool {
        let is_vector = self.format() >= Format::Valu;
        is_vector && !matches!(self, Opcode::VReadlaneB32 | Opcode::VWritelaneB32)
            || self.row().has(flag::REXEC)
    }

    /// Whether it writes EXEC without naming it.
    #[inline]
    pub fn writes_exec(self) -> bool {
        self.row().has(flag::WEXEC)
    }

    /// Whether it reads VCC without naming it. Nothing writes VCC that way.
    #[inline]
    pub fn reads_vcc(self) -> bool {
        self.row().has(flag::RVCC)
    }

    /// Whether it reads M0 without naming it.
    #[inline]
    pub fn reads_m0(self, target: Target) -> bool {
        self.row().has(flag::RM0)
            || self.format() == Format::Ds
                && self.memory().is_some()
                && target.has(Feature::LdsNeedsM0)
    }

    /// Whether it writes M0 without naming it.
    #[inline]
    pub fn writes_m0(self) -> bool {
        self.row().has(flag::WM0)
    }

    /// `None` also for `ds_swizzle` and `ds_permute`, which only pass through the LDS hardware.
    #[inline]
    pub fn memory(self) -> Option<MemoryKind> {
        match self.row().flags & (flag::LOAD | flag::STORE | flag::ATOMIC | flag::CACHE) {
            flag::LOAD => Some(MemoryKind::Load),
            flag::STORE => Some(MemoryKind::Store),
            flag::ATOMIC => Some(MemoryKind::Atomic),
            flag::CACHE => Some(MemoryKind::CacheControl),
            _ => None,
        }
    }

    /// Whether it is a load whose data goes to LDS.
    #[inline]
    pub fn loads_to_lds(self) -> bool {
        self.row().has(flag::LDS)
    }

    /// Whether it is a scalar prefetch, which returns nothing.
    #[inline]
    pub fn is_prefetch(self) -> bool {
        matches!(
            self,
            Opcode::SPrefetchInst | Opcode::SPrefetchData | Opcode::SBufferPrefetchData
        )
    }

    /// Whether it is a `2addr` DS instruction.
    #[inline]
    pub fn has_two_offsets(self) -> bool {
        self.row().has(flag::TWO)
    }

    /// Whether it is `s_branch` or `s_cbranch_*`.
    #[inline]
    pub fn is_branch(self) -> bool {
        self.row().has(flag::BRANCH)
    }

    /// Whether it is `v_cmp_*` or `v_cmpx_*`.
    #[inline]
    pub fn is_compare(self) -> bool {
        self.row().has(flag::COMPARE)
    }

    /// Whether it runs on the transcendental unit.
    #[inline]
    pub fn is_trans(self) -> bool {
        self.row().has(flag::TRANS)
    }

    /// Whether it is `v_dot*`.
    #[inline]
    pub fn is_dot(self) -> bool {
        self.row().has(flag::DOT)
    }

    /// Whether it is `v_fma_mix*` or `v_mad_mix*`.
    #[inline]
    pub fn is_mix(self) -> bool {
        self.row().has(flag::MIX)
    }

    #[inline]
    pub fn matrix(self) -> Option<Matrix> {
        self.row().matrix
    }
}
