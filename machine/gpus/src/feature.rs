//! What a processor has, lacks or gets wrong.

/// A property of a processor. Whatever follows from the generation alone is asked with
/// [`Target::generation`](crate::Target::generation) instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Feature {
    // Settings that a target id or `--mattr` may change.
    /// Runs waves of 32 lanes as well as 64, and has a work-group processor (WGP) mode.
    Wave32,
    /// Can replay memory instructions after a page fault. See
    /// [`Target::xnack_enabled`](crate::Target).
    Xnack,
    /// Can protect its register files with ECC.
    SramEcc,

    // Families of arithmetic instructions.
    /// 16-bit integer and float arithmetic.
    Insts16Bit,
    /// `v_pk_*` on pairs of 16-bit values (VOP3P).
    PackedMath,
    /// `v_pk_add_f32`, `v_pk_mul_f32`, `v_pk_fma_f32` and `v_pk_mov_b32`.
    PackedF32,
    /// `v_add_u32` and `v_sub_u32` without a carry out.
    AddNoCarry,
    /// 1/(2 pi) is an inline constant.
    Inv2PiInline,
    /// VOP3 instructions may hold a literal.
    Vop3Literal,
    /// Sub-dword addressing.
    Sdwa,
    /// SDWA sources may be SGPRs and inline constants.
    SdwaScalar,
    /// Data-parallel primitives within rows of 16 lanes.
    Dpp,
    /// DPP wave shifts, wave rotations and row broadcasts.
    DppBroadcasts,
    /// DPP8, and the `row_share` and `row_xmask` controls.
    Dpp8,
    /// `ds_permute_b32` and `ds_bpermute_b32`.
    DsPermute,
    /// `v_permlane16_b32` and `v_permlanex16_b32`.
    Permlane16,
    /// `v_permlane64_b32`.
    Permlane64,
    /// `v_permlane16_swap_b32` and `v_permlane32_swap_b32`.
    PermlaneSwap,
    /// `v_mad_f32` and `v_mac_f32`.
    MadF32,
    /// `v_fmac_f32` and `v_xnor_b32`.
    FmacF32,
    /// `v_fma_f32` runs at full rate.
    FastFmaF32,
    /// `v_mad_mix*`.
    MadMix,
    /// `v_fma_mix*`.
    FmaMix,
    /// Float arithmetic and conversions on the scalar unit.
    SaluFloat,
    /// Two vector operations in one instruction, in waves of 32.
    Vopd,
    /// 16-bit operands name either half of a VGPR, so their short encodings reach only v0 to v127.
    True16,
    /// `v_dot2_f32_f16`, `v_dot4_u32_u8` and `v_dot8_u32_u4`.
    Dot,
    /// `v_dot2_i32_i16`, `v_dot2_u32_u16`, `v_dot4_i32_i8` and `v_dot8_i32_i4`.
    DotSigned,
    /// `v_dot4_i32_iu8`, `v_dot8_i32_iu4`, `v_dot2_f16_f16` and `v_dot2_bf16_bf16`.
    DotMixedSign,
    /// `v_dot2_f32_bf16`.
    DotBf16,
    /// Conversions to and from fp8 and bf8.
    Fp8Conversions,
    /// Matrix instructions of the MFMA family, and AGPRs.
    Mfma,
    /// MFMA on fp8 and bf8.
    MfmaFp8,
    /// MFMA on xf32.
    MfmaXf32,
    /// Matrix instructions of the WMMA family.
    Wmma,
    /// What CDNA 2 added: f64 MFMA, `v_fmac_f64`, `buffer_wbl2`, AGPRs as memory operands.
    Gfx90aInsts,
    /// What CDNA 3 added: `v_mov_b64`, `v_lshl_add_u64`, the `sc0`, `sc1` and `nt` cache bits.
    Gfx940Insts,
    /// What CDNA 4 added: scaled MFMA and conversions, `v_bitop3`, `v_cvt_pk_bf16_f32`, transposing
    /// loads.
    Gfx950Insts,

    // Memory.
    /// Buffer instructions take a 64-bit address.
    BufferAddr64,
    /// `global_*` and `scratch_*` exist, and flat instructions have an immediate offset.
    GlobalInsts,
    /// The hardware sets scratch up, so that `scratch_*` needs no prologue and no descriptor.
    ArchitectedScratch,
    /// Loads and stores of one half of a VGPR.
    D16LoadStore,
    /// Scalar loads of 8, 16 and 96 bits.
    ScalarSubDwordLoads,
    /// Image instructions.
    Images,
    /// Each 16-bit channel of an image takes a whole VGPR.
    UnpackedD16,
    /// LDS and scratch accesses may be unaligned.
    UnalignedLdsAndScratch,
    /// M0 bounds every LDS access and must be set to -1.
    LdsNeedsM0,
    /// `src_shared_base` and `src_private_base` hold the apertures.
    ApertureRegisters,
    /// `ds_add_f32`.
    LdsAtomicAddF32,
    /// `ds_add_f64`.
    LdsAtomicAddF64,
    /// `ds_pk_add_f16` and `ds_pk_add_bf16`.
    LdsAtomicPackedAdd,
    /// Global and buffer f32 atomic add without a result.
    AtomicAddF32NoReturn,
    /// Global and buffer f32 atomic add with a result.
    AtomicAddF32,
    /// `flat_atomic_add_f32`.
    FlatAtomicAddF32,
    /// Global, flat and buffer f64 atomic add.
    AtomicAddF64,
    /// Global and buffer packed f16 atomic add with a result.
    AtomicPackedAddF16,
    /// Global packed bf16 atomic add, and flat packed f16 and bf16 atomic add.
    AtomicPackedAddBf16,
    /// Global, flat and buffer f32 atomic minimum and maximum.
    AtomicMinMaxF32,
    /// Global, flat and buffer f64 atomic minimum and maximum.
    AtomicMinMaxF64,
    /// Float atomics of agent scope work on fine-grained memory.
    FineGrainedAgentAtomics,

    // Registers, kernel entry and waits.
    /// VGPRs and AGPRs share one file of 512.
    UnifiedVgprFile,
    /// Tuples of VGPRs and of AGPRs start at even numbers.
    AlignedVgprTuples,
    /// The VGPR file is half as large again as its generation's.
    LargeVgprFile,
    /// A 16-bit result leaves the upper half of its VGPR as it was.
    KeepsHigh16Bits,
    /// The three work-item ids share v0, ten bits each.
    PackedWorkItemIds,
    /// The work-group ids arrive in ttmp9 and ttmp7.
    WorkGroupIdsInTtmps,
    /// Stores count on a counter of their own.
    StoreCounter,
    /// Each counter has its own wait instruction, and scalar loads and LDS count apart.
    SplitWaitCounters,
    /// Memory operations may stay in flight across a barrier.
    BackOffBarrier,
    /// A barrier is `s_barrier_signal` and `s_barrier_wait`.
    SplitBarriers,

    // Bugs and hazards.
    /// Dependencies between instructions need counted wait states.
    WaitStateHazards,
    /// The further wait states of CDNA 3: forwarding of SGPRs, transcendental results and partial
    /// writes.
    ForwardingHazards,
    /// A 64-bit shift misreads an amount in the last VGPR of a group of eight.
    Shift64HighRegBug,
    /// Packed f32 arithmetic goes wrong when its low result takes the high half of certain sources.
    PackedF32OpSelBug,
    /// A dot product cannot choose the halves of its sources.
    DotOpSelBug,
    /// `s_denorm_mode` may overtake a float atomic just before it.
    FpAtomicToDenormModeHazard,
    /// A VOPD pair may lose the interlock for one of two like-numbered sources that have the same
    /// parity.
    VopdInterlockHazard,
    /// fp8 and bf8 must be converted to f32 in the SDWA form.
    CvtFp8Vop1Bug,
    /// The accumulator input of an MFMA may not be an inline constant.
    MfmaInlineLiteralBug,
    /// VCCZ is stale after a write to one half of VCC.
    PartialVccWriteBug,
    /// VCCZ is stale after a write to VCC while a scalar load is in flight.
    ScalarLoadVcczBug,
    /// A VALU may read a transcendental result too early.
    TransUseHazard,
    /// In waves of 64, a VALU may misread two VGPRs written on either side of a change to EXEC.
    PartialForwardingHazard,
    /// In waves of 64, a write to an SGPR pair may overtake its use as a lane mask.
    MaskWriteHazard,
    /// `v_permlane*` may miss the EXEC of a `v_cmpx` just before it.
    CmpxPermlaneHazard,
    /// An SGPR pair that a VALU has read needs a wait between later writes and reads.
    SgprReadHazard,
    /// The result of `v_mad_u64_u32` or `v_mad_i64_i32` may not overlap a source.
    MadIntraForwardBug,
    /// `s_trap 2` may do nothing.
    TrapNopBug,
    /// In waves of 32, the user and system SGPRs must number at least 16.
    UserSgprInit16Bug,
    /// A negative scratch offset beside an SGPR faults.
    NegativeScratchOffsetBug,
    /// A scratch address of an SGPR and a VGPR goes wrong when their sum carries out of bit 1.
    ScratchSwizzleBug,
    /// A sample without filtering may take the path of a load, and overtake other samples.
    PointSampleShortcut,
    /// `s_getpc_b64` zero-extends a 48-bit address.
    GetPcZeroExtends,
}

/// A set of features.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Features([u64; 2]);

impl Features {
    pub(crate) const NONE: Self = Self([0; 2]);

    #[inline]
    pub(crate) const fn contains(&self, feature: Feature) -> bool {
        self.0[feature as usize / 64] >> (feature as usize % 64) & 1 != 0
    }

    pub(crate) const fn with(mut self, mut features: &[Feature]) -> Self {
        while let [feature, rest @ ..] = features {
            self.0[*feature as usize / 64] |= 1 << (*feature as usize % 64);
            features = rest;
        }
        self
    }

    pub(crate) const fn without(self, features: &[Feature]) -> Self {
        let removed = Self::NONE.with(features);
        Self([self.0[0] & !removed.0[0], self.0[1] & !removed.0[1]])
    }
}
