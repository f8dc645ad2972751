//! How long instructions take, as every scheduler assumes.
//!
//! Latencies are those of `llvm-mca-22 -instruction-info`, whose unit before RDNA is a slot of four
//! cycles. The rates of the matrix units, LDS and the vector cache are from AMD's manuals and white
//! papers. The simulator has an estimate of its own, and is the judge of this one.

use rgcn_gpus::{Feature, Generation, Target};

use crate::{Format, MatrixUnit, Mfma, Opcode, OperandType};

/// Hardware that works beside the other units, on one instruction at a time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unit {
    #[default]
    Scalar,
    Vector,
    /// CDNA's matrix cores, or RDNA's transcendental pipeline.
    Side,
    /// These two queue what they are given, so the wave goes on at once.
    Lds,
    Cache,
}

impl Unit {
    pub const ALL: [Unit; 5] = [
        Unit::Scalar,
        Unit::Vector,
        Unit::Side,
        Unit::Lds,
        Unit::Cache,
    ];
    pub const COUNT: usize = Unit::ALL.len();

    pub const fn has_queue(self) -> bool {
        matches!(self, Unit::Lds | Unit::Cache)
    }
}

/// All times are in cycles of the shader clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Timing {
    pub unit: Unit,
    /// Until the wave can issue its next instruction.
    pub issue: u8,
    /// Until the unit can start another.
    pub busy: u16,
    /// From the start until the result can be read, with the wait states that a reader needs.
    pub latency: u16,
}

/// Before RDNA, a wave has its turn once in this many cycles.
const SLOT: u16 = 4;
const LDS_BYTES_PER_CYCLE: u16 = 128;
const SHORT_MEMORY_LATENCY: u16 = 20;
const VECTOR_MEMORY_LATENCY: u16 = 320;

impl Timing {
    pub fn of(opcode: Opcode, target: Target) -> Timing {
        let is_rdna = target.generation() >= Generation::Gfx10;
        let turn = if is_rdna { 1 } else { SLOT };
        let passes = if is_rdna && opcode.is_valu() {
            target.lane_mask_dwords() as u16
        } else {
            1
        };
        let transfer = |bytes_per_cycle: u16, latency: u16| {
            let busy = (bytes_per_wave(opcode, target) / bytes_per_cycle).max(1);
            (busy, latency + busy)
        };
        let (unit, (busy, latency)) = match opcode.format() {
            Format::Smem => (Unit::Scalar, (turn, SHORT_MEMORY_LATENCY)),
            Format::Ds => (
                Unit::Lds,
                transfer(LDS_BYTES_PER_CYCLE, SHORT_MEMORY_LATENCY),
            ),
            _ if opcode.is_vmem() => {
                let line = if is_rdna { 128 } else { 64 };
                (Unit::Cache, transfer(line, VECTOR_MEMORY_LATENCY))
            }
            _ if !opcode.is_valu() => (Unit::Scalar, (turn, turn.max(2))),
            _ if is_rdna => {
                let (unit, busy, latency) = rdna_vector(opcode, target);
                (unit, (busy * passes, latency + busy * (passes - 1)))
            }
            _ => {
                let (unit, busy, waits) = gcn_vector(opcode, target);
                (unit, (SLOT * busy, SLOT * busy.max(1 + waits)))
            }
        };
        Timing {
            unit,
            issue: (turn * passes) as u8,
            busy,
            latency,
        }
    }
}

/// The data that a memory instruction moves.
fn bytes_per_wave(opcode: Opcode, target: Target) -> u16 {
    let stored = || {
        let data = opcode.srcs().iter().skip(1);
        match opcode.format() {
            Format::Ds => data.map(|spec| spec.dwords).sum(),
            _ => data.last().map_or(1, |spec| spec.dwords),
        }
    };
    let dwords = opcode.defs().first().map_or_else(stored, |def| def.dwords);
    4 * u16::from(dwords.max(1)) * target.wave_size() as u16
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Rate {
    Full,
    Conversion,
    Transcendental,
    Multiplication,
    Wide,
    Double,
    DoubleTranscendental,
}

impl Rate {
    fn of(opcode: Opcode, target: Target) -> Rate {
        use Opcode::*;
        let has = |wanted: &[OperandType]| {
            let mut operands = opcode.defs().iter().chain(opcode.srcs());
            operands.any(|spec| wanted.contains(&spec.ty))
        };
        match opcode {
            VRcpF64 | VRsqF64 | VSqrtF64 => Rate::DoubleTranscendental,
            _ if has(&[OperandType::F64]) => Rate::Double,
            VFmaF32 if !target.has(Feature::FastFmaF32) => Rate::Double,
            _ if opcode.is_trans() => Rate::Transcendental,
            VMulLoU32 | VMulHiU32 | VMulHiI32 | VMadU64U32 | VMadI64I32 => Rate::Multiplication,
            VCvtF32Ubyte0 | VCvtF32Ubyte1 | VCvtF32Ubyte2 | VCvtF32Ubyte3 => Rate::Full,
            _ if opcode.name().starts_with("v_cvt") && opcode.has_e32(target) => Rate::Conversion,
            _ if has(&[OperandType::B64, OperandType::I64]) => Rate::Wide,
            _ => Rate::Full,
        }
    }
}

/// The unit, the slots for which it is busy, and the wait states ahead of a reader.
fn gcn_vector(opcode: Opcode, target: Target) -> (Unit, u16, u16) {
    if let Some(matrix) = opcode.matrix() {
        let passes = matrix.passes(Mfma::default(), target) as u16;
        let settling = 3 + u16::from(target.has(Feature::Gfx950Insts));
        return (Unit::Side, passes, passes + settling);
    }
    let busy = match Rate::of(opcode, target) {
        Rate::Full => 1,
        Rate::Multiplication | Rate::Wide | Rate::Double if target.has(Feature::Gfx90aInsts) => 1,
        Rate::Wide => 2,
        Rate::Double => 8,
        Rate::DoubleTranscendental if !target.has(Feature::Gfx90aInsts) => 16,
        _ => 4,
    };
    let writes_mask = || opcode.defs().iter().any(|def| def.ty == OperandType::Mask);
    let waits = match () {
        () if opcode.is_dot() && target.has(Feature::Gfx90aInsts) => 3,
        () if target.has(Feature::ForwardingHazards) && writes_mask() => 2,
        () => 0,
    };
    (Unit::Vector, busy, waits)
}

/// The unit, its busy time and the latency, for 32 lanes.
fn rdna_vector(opcode: Opcode, target: Target) -> (Unit, u16, u16) {
    let is_rdna4 = target.generation() >= Generation::Gfx12;
    if opcode
        .matrix()
        .is_some_and(|it| it.unit == MatrixUnit::Wmma)
    {
        let busy = if is_rdna4 { 16 } else { 32 };
        return (Unit::Vector, busy, busy);
    }
    let double = if target.generation() == Generation::Gfx10 {
        16
    } else {
        32
    };
    match Rate::of(opcode, target) {
        Rate::Full | Rate::Conversion => (Unit::Vector, 1, 5),
        Rate::Wide => (Unit::Vector, 2, 6),
        Rate::Multiplication => (Unit::Vector, 4, 8),
        Rate::Transcendental => (Unit::Side, 4, 10),
        Rate::Double => (Unit::Vector, double, double + 6),
        Rate::DoubleTranscendental => (Unit::Vector, double, double + 8),
    }
}
