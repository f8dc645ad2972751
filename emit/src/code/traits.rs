//! What kind of instruction one is, as the passes ask it.

use bitflags::bitflags;
use rgcn_gpus::{Feature, Target};
use rgcn_isa::{
    Format, Inst, MatrixUnit, MemoryKind, Modifiers, Opcode, Operand, Reg, RegFile, SdwaSelect,
    by_register,
};

bitflags! {
    /// What the passes ask about an instruction, worked out once. Those that every step is asked
    /// for come first, where the host tests them with one instruction.
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub(super) struct Traits: u64 {
        /// Not an instruction, only a place for a wait.
        const MARKER = 1 << 0;
        const SALU = 1 << 1;
        /// Matrix instructions included.
        const VALU = 1 << 2;
        /// A VALU instruction other than an MFMA.
        const PLAIN_VALU = 1 << 3;
        const SCALAR_MEMORY = 1 << 4;
        const MESSAGE = 1 << 5;
        const LDS = 1 << 6;
        const VECTOR_MEMORY = 1 << 7;
        const FLAT = 1 << 8;
        /// A vector store or atomic.
        const VECTOR_STORE = 1 << 9;
        /// One with more than 64 bits of data.
        const WIDE_STORE = 1 << 10;
        const CACHE_CONTROL = 1 << 11;
        const BARRIER = 1 << 12;
        /// A call or a return.
        const TRANSFER = 1 << 13;

        const READS_SCC = 1 << 14;
        const WRITES_SCC = 1 << 15;
        /// More than its operands, SCC and the order of memory instructions keeps it in its place.
        const PINNED = 1 << 16;
        /// It may be half of a VOPD pair, if it has its short encoding.
        const PAIRS = 1 << 17;

        /// Its only result is one register, and is the first.
        const ONE_RESULT = 1 << 18;
        const WRITES_VECTOR = 1 << 19;
        const WRITES_VCC = 1 << 20;
        const WRITES_EXEC = 1 << 21;
        const WRITES_M0 = 1 << 22;
        const VALU_WRITES_VECTOR = 1 << 23;
        /// An SGPR, VCC or EXEC.
        const VALU_WRITES_SCALAR = 1 << 24;
        const VALU_WRITES_EXEC = 1 << 25;
        /// Merges its result into a chosen byte or half of a VGPR.
        const PARTIAL_WRITE = 1 << 26;
        /// Takes M0 by a path that has no interlock.
        const READS_M0_LATE = 1 << 27;

        const BRANCH_ON_VCC = 1 << 28;
        const DIV_FMAS = 1 << 29;
        /// `v_readlane`, `v_readfirstlane` or `v_writelane`.
        const LANE_ACCESS = 1 << 30;
        const PERMLANE = 1 << 31;
        const DPP = 1 << 32;
        const TRANS = 1 << 33;
        const DOT = 1 << 34;
        const MFMA = 1 << 35;
        const WMMA = 1 << 36;
        const AGPR_READ = 1 << 37;
        const AGPR_WRITE = 1 << 38;
        const FMA_F64 = 1 << 39;
        const SETREG = 1 << 40;
        const GETREG = 1 << 41;
        const NOP = 1 << 42;
        /// A branch, a barrier, a trap, a change of mode or another instruction with only an
        /// immediate.
        const PROGRAM_CONTROL = 1 << 43;
        /// As half of a VOPD pair, its first two sources may change places.
        const COMMUTES_IN_PAIR = 1 << 44;
        const FLOAT_ATOMIC = 1 << 45;
        const DENORM_MODE = 1 << 46;
        /// `op_sel` chooses the byte of its result.
        const PICKS_BYTE = 1 << 47;
        /// The `s_getpc_b64` or one of the two additions that compute the address of a global.
        const FORMS_ADDRESS = 1 << 48;
        /// It reads an image through a sampler.
        const SAMPLE = 1 << 49;

        const LANE_MEMORY = Self::LDS.bits() | Self::VECTOR_MEMORY.bits();
        /// Whatever raises a wait counter.
        const COUNTED = Self::LANE_MEMORY.bits() | Self::SCALAR_MEMORY.bits() | Self::MESSAGE.bits();
        const READS_VCC_IMPLICITLY = Self::BRANCH_ON_VCC.bits() | Self::DIV_FMAS.bits();
    }
}

impl Traits {
    /// What follows from the opcode alone.
    pub fn of_opcode(opcode: Opcode, target: Target) -> Self {
        let mut traits = match opcode.format() {
            Format::Valu | Format::Vop3p => Self::of_valu(opcode),
            Format::Smem => Self::SCALAR_MEMORY,
            Format::Ds => Self::LDS,
            Format::Flat | Format::Global | Format::Scratch | Format::Mubuf | Format::Image => {
                Self::of_vector_memory(opcode)
            }
            Format::Sop1 | Format::Sop2 | Format::Sopk | Format::Sopc => Self::of_salu(opcode),
            Format::Sopp => Self::of_salu(opcode) | Self::PROGRAM_CONTROL,
        };
        let (is_valu, reads_m0) = (traits.contains(Self::VALU), opcode.reads_m0(target));
        // An LDS access reads M0 as its limit, which is interlocked.
        let is_limit = traits.contains(Self::LDS) && target.has(Feature::LdsNeedsM0);
        traits.set(Self::READS_M0_LATE, reads_m0 && !is_valu && !is_limit);
        if opcode.writes_exec() {
            traits |= traits.of_result(Reg::EXEC);
        }
        traits.set(Self::READS_SCC, opcode.reads_scc());
        traits.set(Self::WRITES_SCC, opcode.writes_scc());
        traits.set(
            Self::PAIRS,
            opcode.is_dual_y() && target.has(Feature::Vopd) && !target.is_wave64(),
        );
        let commutes = |other: Opcode| other == opcode || other.is_dual_x();
        traits.set(
            Self::COMMUTES_IN_PAIR,
            opcode.commuted(target).is_some_and(commutes),
        );

        let is_movable = match opcode {
            Opcode::SGetpcB64
            | Opcode::SSwappcB64
            | Opcode::SCallB64
            | Opcode::SGetregB32
            | Opcode::VNop => false,
            _ if opcode.writes_m0()
                || traits.intersects(Self::MESSAGE | Self::BARRIER | Self::CACHE_CONTROL) =>
            {
                false
            }
            _ if traits.intersects(Self::LANE_MEMORY) => true,
            _ if traits.contains(Self::SCALAR_MEMORY) => opcode.memory() == Some(MemoryKind::Load),
            _ => !reads_m0 && (!opcode.defs().is_empty() || opcode.writes_scc()),
        };
        traits
            | if is_movable {
                Self::empty()
            } else {
                Self::PINNED
            }
    }

    /// Adds to the traits of an opcode what follows from an instruction's operands and modifiers.
    #[inline(always)]
    pub fn with_operands(self, inst: &Inst) -> Self {
        let mut traits = self;
        if let Some(first) = inst.defs[0] {
            by_register!(first, {
                traits |= self.of_result(first);
                traits.set(Self::ONE_RESULT, first.count == 1);
            });
        }
        if let Some(second) = inst.defs[1] {
            traits = (traits | self.of_result(second)) - Self::ONE_RESULT;
        }
        if self.contains(Self::VECTOR_STORE) {
            traits.set(
                Self::WIDE_STORE,
                store_data(inst).reg().is_some_and(|data| data.count > 2)
                    // With a descriptor of eight dwords, the data has been read in time.
                    && inst.opcode.format() != Format::Image,
            );
        } else if self.contains(Self::VALU) && !inst.mods.is_none() {
            let mods = inst.mods;
            let selectors = if self.contains(Self::PICKS_BYTE) {
                !0
            } else {
                Modifiers::DST_HIGH
            };
            let is_partial = mods.op_sel & selectors != 0
                || mods
                    .sdwa()
                    .is_some_and(|sdwa| sdwa.dst != SdwaSelect::Dword);
            traits |= if is_partial {
                Self::PARTIAL_WRITE
            } else {
                Self::empty()
            };
            traits.set(Self::DPP, mods.has_dpp());
            traits -= Self::PAIRS;
        }
        traits
    }

    /// What an instruction with these traits gains by writing a register.
    #[inline(always)]
    fn of_result(self, reg: Reg) -> Self {
        let (by_any, by_valu) = match reg.file {
            RegFile::Vgpr | RegFile::Agpr => (Self::WRITES_VECTOR, Self::VALU_WRITES_VECTOR),
            RegFile::Sgpr => (Self::empty(), Self::VALU_WRITES_SCALAR),
            RegFile::Special if reg.overlaps(Reg::VCC) => {
                (Self::WRITES_VCC, Self::VALU_WRITES_SCALAR)
            }
            RegFile::Special if reg.is_null() => (Self::empty(), Self::empty()),
            RegFile::Special if reg.overlaps(Reg::EXEC) => (
                Self::WRITES_EXEC | Self::PINNED,
                Self::VALU_WRITES_SCALAR | Self::VALU_WRITES_EXEC,
            ),
            RegFile::Special if reg == Reg::M0 => {
                (Self::WRITES_M0 | Self::PINNED, Self::VALU_WRITES_SCALAR)
            }
            RegFile::Special => (Self::PINNED, Self::VALU_WRITES_SCALAR),
        };
        if self.contains(Self::VALU) {
            by_any | by_valu
        } else {
            by_any
        }
    }

    fn of_salu(opcode: Opcode) -> Self {
        use Opcode::*;
        Self::SALU
            | match opcode {
                SCbranchVccz | SCbranchVccnz => Self::BRANCH_ON_VCC,
                SBarrier | SBarrierSignal | SBarrierWait | SBarrierLeave | SBarrierInit
                | SBarrierJoin => Self::BARRIER,
                // These answer as a message does, some time later.
                SBarrierSignalIsfirst | SGetBarrierState => Self::BARRIER | Self::MESSAGE,
                SSendmsg | SSendmsghalt | SSendmsgRtnB32 | SSendmsgRtnB64 => Self::MESSAGE,
                SSetregB32 | SSetregImm32B32 => Self::SETREG,
                SSleepVar => Self::PROGRAM_CONTROL,
                SGetregB32 => Self::GETREG,
                SDenormMode => Self::DENORM_MODE,
                SSwappcB64 | SSetpcB64 => Self::TRANSFER,
                _ => Self::empty(),
            }
    }

    fn of_valu(opcode: Opcode) -> Self {
        use Opcode::*;
        let mut traits = Self::VALU
            | match opcode {
                VDivFmasF32 | VDivFmasF64 => Self::DIV_FMAS,
                VReadlaneB32 | VReadfirstlaneB32 | VWritelaneB32 => Self::LANE_ACCESS,
                VPermlane16B32 | VPermlanex16B32 | VPermlane64B32 | VPermlane16VarB32
                | VPermlanex16VarB32 | VPermlane16SwapB32 | VPermlane32SwapB32 => Self::PERMLANE,
                VAccvgprReadB32 => Self::AGPR_READ,
                VAccvgprWriteB32 => Self::AGPR_WRITE,
                VNop => Self::NOP,
                VFmaF64 | VFmacF64 => Self::FMA_F64,
                VFmaMixloF16 | VFmaMixhiF16 => Self::PARTIAL_WRITE,
                _ if !opcode.name().starts_with("v_cvt_") => Self::empty(),
                _ if opcode.name().contains("_fp4_") => Self::PARTIAL_WRITE,
                _ if ["_sr_fp8_", "_sr_bf8_"]
                    .iter()
                    .any(|kind| opcode.name().contains(kind)) =>
                {
                    Self::PICKS_BYTE
                }
                _ => Self::empty(),
            };
        traits.set(Self::TRANS, opcode.is_trans());
        traits.set(Self::DOT, opcode.is_dot());
        match opcode.matrix().map(|matrix| matrix.unit) {
            Some(MatrixUnit::Mfma) => traits | Self::MFMA,
            Some(MatrixUnit::Wmma) => traits | Self::WMMA | Self::PLAIN_VALU,
            None => traits | Self::PLAIN_VALU,
        }
    }

    fn of_vector_memory(opcode: Opcode) -> Self {
        let family = if opcode.format() == Format::Flat {
            Self::VECTOR_MEMORY | Self::FLAT
        } else {
            Self::VECTOR_MEMORY
        };
        let is_float = ["f16", "f32", "f64", "fmin", "fmax"]
            .iter()
            .any(|suffix| opcode.name().ends_with(suffix));
        match opcode.memory() {
            Some(MemoryKind::Atomic) if is_float => {
                family | Self::VECTOR_STORE | Self::FLOAT_ATOMIC
            }
            Some(MemoryKind::Store | MemoryKind::Atomic) => family | Self::VECTOR_STORE,
            Some(MemoryKind::CacheControl) => family | Self::CACHE_CONTROL,
            _ if opcode.has_sampler() => family | Self::SAMPLE,
            Some(MemoryKind::Load) | None => family,
        }
    }

    /// Whether running the instruction with EXEC at zero can neither fault nor be seen, and takes
    /// little time.
    pub fn is_harmless_without_lanes(self, inst: &Inst) -> bool {
        const HARMFUL: Traits = Traits::SCALAR_MEMORY
            .union(Traits::MESSAGE)
            .union(Traits::BARRIER)
            .union(Traits::CACHE_CONTROL)
            .union(Traits::LANE_ACCESS)
            .union(Traits::MFMA)
            .union(Traits::WMMA)
            .union(Traits::SETREG)
            .union(Traits::TRANSFER)
            .union(Traits::PROGRAM_CONTROL);
        let may_enable_every_lane = self.contains(Self::SALU | Self::WRITES_EXEC)
            && inst.srcs.iter().any(|src| src.constant().is_some());
        !self.intersects(HARMFUL) && !may_enable_every_lane
    }
}

pub(super) fn store_data(inst: &Inst) -> Operand {
    inst.srcs[if inst.opcode.format() == Format::Mubuf {
        3
    } else {
        2
    }]
}
