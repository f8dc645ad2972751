//! One row for each processor.

use crate::feature::Feature::{self, *};
use crate::feature::Features;
use Generation::*;

/// An encoding family, in order of age. CDNA is `Gfx9`, and `Gfx10` means RDNA 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generation {
    Gfx7,
    Gfx8,
    Gfx9,
    Gfx10,
    Gfx11,
    Gfx12,
}

/// A chip, or a generic family of chips.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Processor {
    /// The name that `--mcpu` takes.
    pub name: &'static str,
    /// The architecture's marketing name.
    pub architecture: &'static str,
    pub generation: Generation,
    /// The `EF_AMDGPU_MACH` value in an ELF header.
    pub(crate) machine: u8,
    pub(crate) features: Features,
}

impl Processor {
    /// Every supported processor, oldest first, and then the generic families.
    pub fn all() -> &'static [Processor] {
        PROCESSORS
    }

    #[inline]
    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(feature)
    }

    /// Whether this is a family of chips, which only code object v6 can name.
    pub fn is_generic(&self) -> bool {
        self.name.ends_with("-generic")
    }
}

const GCN: Features = Features::NONE.with(&[Images, MadF32, WaitStateHazards, PartialVccWriteBug]);
const GFX7: Features = GCN.with(&[
    BufferAddr64,
    LdsNeedsM0,
    ScalarLoadVcczBug,
    AtomicMinMaxF32,
    AtomicMinMaxF64,
]);

const SINCE_GFX8: &[Feature] = &[Insts16Bit, Inv2PiInline, Dpp, DsPermute, LdsAtomicAddF32];
const GFX8: Features = GCN
    .with(SINCE_GFX8)
    .with(&[Sdwa, DppBroadcasts, LdsNeedsM0]);

const SINCE_GFX9: &[Feature] = &[
    PackedMath,
    AddNoCarry,
    FastFmaF32,
    GlobalInsts,
    D16LoadStore,
    UnalignedLdsAndScratch,
    ApertureRegisters,
];
const GFX9: Features = GFX8.without(&[LdsNeedsM0]).with(SINCE_GFX9).with(&[
    Xnack,
    SdwaScalar,
    NegativeScratchOffsetBug,
]);
const GFX900: Features = GFX9.with(&[MadMix]);
const GFX906: Features = GFX9.with(&[SramEcc, FmaMix, FmacF32, Dot, DotSigned]);
const CDNA: Features = GFX906.with(&[Mfma, AtomicAddF32NoReturn]);
const CDNA2: Features = CDNA.with(&[
    Gfx90aInsts,
    PackedF32,
    UnifiedVgprFile,
    AlignedVgprTuples,
    PackedWorkItemIds,
    BackOffBarrier,
    LdsAtomicAddF64,
    AtomicAddF32,
    AtomicAddF64,
    AtomicPackedAddF16,
    AtomicMinMaxF64,
    Shift64HighRegBug,
]);
const CDNA3: Features = CDNA2.without(&[Images, MadF32]).with(&[
    Gfx940Insts,
    ArchitectedScratch,
    ForwardingHazards,
    DotOpSelBug,
    LdsAtomicPackedAdd,
    FlatAtomicAddF32,
    AtomicPackedAddBf16,
    FineGrainedAgentAtomics,
]);
const GFX942: Features = CDNA3.with(&[Fp8Conversions, MfmaFp8, MfmaXf32, CvtFp8Vop1Bug]);
const GFX950: Features = CDNA3.with(&[
    Fp8Conversions,
    MfmaFp8,
    Gfx950Insts,
    PermlaneSwap,
    DotBf16,
    PackedF32OpSelBug,
]);

const RDNA: Features = Features::NONE.with(SINCE_GFX8).with(SINCE_GFX9).with(&[
    Images,
    Wave32,
    Vop3Literal,
    Dpp8,
    Permlane16,
    FmaMix,
    FmacF32,
    Dot,
    KeepsHigh16Bits,
    StoreCounter,
    BackOffBarrier,
    AtomicMinMaxF32,
]);
const GFX103: Features = RDNA.with(&[
    Sdwa,
    SdwaScalar,
    DotSigned,
    AtomicMinMaxF64,
    FpAtomicToDenormModeHazard,
]);

const SINCE_GFX11: &[Feature] = &[
    Permlane64,
    Vopd,
    True16,
    DotMixedSign,
    DotBf16,
    Wmma,
    ArchitectedScratch,
    PackedWorkItemIds,
    AtomicAddF32NoReturn,
    AtomicAddF32,
    FlatAtomicAddF32,
    CmpxPermlaneHazard,
    DotOpSelBug,
];
const GFX11: Features = RDNA.with(SINCE_GFX11).with(&[
    PartialForwardingHazard,
    MaskWriteHazard,
    ScratchSwizzleBug,
    VopdInterlockHazard,
]);
const GFX110: Features = GFX11.with(&[TransUseHazard, MadIntraForwardBug, TrapNopBug]);
const GFX115: Features = GFX11.with(&[SaluFloat, PointSampleShortcut]);
const GFX12: Features = RDNA.with(SINCE_GFX11).with(&[
    SaluFloat,
    Fp8Conversions,
    ScalarSubDwordLoads,
    LdsAtomicPackedAdd,
    AtomicPackedAddF16,
    AtomicPackedAddBf16,
    FineGrainedAgentAtomics,
    LargeVgprFile,
    WorkGroupIdsInTtmps,
    SplitWaitCounters,
    SplitBarriers,
    SgprReadHazard,
    GetPcZeroExtends,
]);

const fn row(
    name: &'static str,
    architecture: &'static str,
    generation: Generation,
    machine: u8,
    features: Features,
) -> Processor {
    Processor {
        name,
        architecture,
        generation,
        machine,
        features,
    }
}

static PROCESSORS: &[Processor] = &[
    row("gfx700", "GCN 2", Gfx7, 0x22, GFX7),
    row("gfx701", "GCN 2", Gfx7, 0x23, GFX7.with(&[FastFmaF32])),
    row("gfx702", "GCN 2", Gfx7, 0x24, GFX7.with(&[FastFmaF32])),
    row("gfx703", "GCN 2", Gfx7, 0x25, GFX7),
    row("gfx704", "GCN 2", Gfx7, 0x26, GFX7),
    row("gfx705", "GCN 2", Gfx7, 0x3b, GFX7),
    row(
        "gfx801",
        "GCN 3",
        Gfx8,
        0x28,
        GFX8.with(&[Xnack, FastFmaF32, UnpackedD16]),
    ),
    row("gfx803", "GCN 3/4", Gfx8, 0x2a, GFX8.with(&[UnpackedD16])),
    row("gfx810", "GCN 3", Gfx8, 0x2b, GFX8.with(&[Xnack])),
    row("gfx900", "GCN 5", Gfx9, 0x2c, GFX900),
    row("gfx902", "GCN 5", Gfx9, 0x2d, GFX900),
    row("gfx904", "GCN 5", Gfx9, 0x2e, GFX9.with(&[FmaMix])),
    row("gfx906", "GCN 5", Gfx9, 0x2f, GFX906),
    row(
        "gfx908",
        "CDNA",
        Gfx9,
        0x30,
        CDNA.with(&[MfmaInlineLiteralBug]),
    ),
    row("gfx909", "GCN 5", Gfx9, 0x31, GFX900),
    row("gfx90a", "CDNA 2", Gfx9, 0x3f, CDNA2),
    row("gfx90c", "GCN 5", Gfx9, 0x32, GFX900),
    row("gfx942", "CDNA 3", Gfx9, 0x4c, GFX942),
    row("gfx950", "CDNA 4", Gfx9, 0x4f, GFX950),
    row("gfx1030", "RDNA 2", Gfx10, 0x36, GFX103),
    row("gfx1031", "RDNA 2", Gfx10, 0x37, GFX103),
    row("gfx1032", "RDNA 2", Gfx10, 0x38, GFX103),
    row("gfx1033", "RDNA 2", Gfx10, 0x39, GFX103),
    row("gfx1034", "RDNA 2", Gfx10, 0x3e, GFX103),
    row("gfx1035", "RDNA 2", Gfx10, 0x3d, GFX103),
    row("gfx1036", "RDNA 2", Gfx10, 0x45, GFX103),
    row(
        "gfx1100",
        "RDNA 3",
        Gfx11,
        0x41,
        GFX110.with(&[LargeVgprFile, UserSgprInit16Bug]),
    ),
    row(
        "gfx1101",
        "RDNA 3",
        Gfx11,
        0x46,
        GFX110.with(&[LargeVgprFile]),
    ),
    row(
        "gfx1102",
        "RDNA 3",
        Gfx11,
        0x47,
        GFX110.with(&[UserSgprInit16Bug]),
    ),
    row("gfx1103", "RDNA 3", Gfx11, 0x44, GFX110),
    row("gfx1150", "RDNA 3.5", Gfx11, 0x43, GFX115),
    row(
        "gfx1151",
        "RDNA 3.5",
        Gfx11,
        0x4a,
        GFX115.with(&[LargeVgprFile]),
    ),
    row("gfx1152", "RDNA 3.5", Gfx11, 0x55, GFX115),
    row("gfx1153", "RDNA 3.5", Gfx11, 0x58, GFX115),
    row("gfx1200", "RDNA 4", Gfx12, 0x48, GFX12),
    row("gfx1201", "RDNA 4", Gfx12, 0x4e, GFX12),
    row("gfx9-generic", "GCN 5", Gfx9, 0x51, GFX9),
    row(
        "gfx9-4-generic",
        "CDNA 3/4",
        Gfx9,
        0x5f,
        CDNA3.with(&[PackedF32OpSelBug]),
    ),
    row("gfx10-3-generic", "RDNA 2", Gfx10, 0x53, GFX103),
    row(
        "gfx11-generic",
        "RDNA 3/3.5",
        Gfx11,
        0x54,
        GFX110.with(&[UserSgprInit16Bug, PointSampleShortcut]),
    ),
    row("gfx12-generic", "RDNA 4", Gfx12, 0x59, GFX12),
];

/// Older names that LLVM still accepts.
pub(crate) const ALIASES: &[(&str, &str)] = &[
    ("kaveri", "gfx700"),
    ("hawaii", "gfx701"),
    ("kabini", "gfx703"),
    ("mullins", "gfx703"),
    ("bonaire", "gfx704"),
    ("carrizo", "gfx801"),
    ("fiji", "gfx803"),
    ("polaris10", "gfx803"),
    ("polaris11", "gfx803"),
    ("stoney", "gfx810"),
];

/// Real processors that rgcn has no code generator for.
pub(crate) const UNSUPPORTED: &[&str] = &[
    "gfx600",
    "gfx601",
    "gfx602",
    "tahiti",
    "pitcairn",
    "verde",
    "hainan",
    "oland",
    "gfx802",
    "gfx805",
    "iceland",
    "tonga",
    "tongapro",
    "gfx940",
    "gfx941",
    "gfx1010",
    "gfx1011",
    "gfx1012",
    "gfx1013",
    "gfx10-1-generic",
    "gfx1250",
    "gfx1251",
];
