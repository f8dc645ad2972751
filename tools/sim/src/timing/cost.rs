//! What one instruction costs, in cycles of the shader clock.
//!
//! Arithmetic follows the scheduling models that `llvm-mca` 22 shows. GCN's count in slots of four
//! cycles.

use rgcn_gpus::{Feature, Generation, Target};
use rgcn_isa::{Format, Inst, Matrix, MatrixUnit, Opcode, OperandType, Reg, RegFile};
use smallvec::SmallVec;

use super::Unit;

/// A register's place in a table of all registers.
pub(super) type Slot = u16;

pub(super) const SLOTS: usize = 1024;
const SCC: Slot = 253;

#[derive(Clone)]
pub(crate) struct Cost {
    /// Until the wave can issue again.
    pub(super) issue: u32,
    /// The unit that it holds, and for how long. A memory instruction's time depends on its
    /// addresses.
    pub(super) unit: Option<(Unit, u32)>,
    /// From its issue until its result can be used.
    pub(super) latency: u32,
    pub(super) reads: SmallVec<[Slot; 8]>,
    /// Empty for memory instructions, whose results the wait counters cover.
    pub(super) writes: SmallVec<[Slot; 4]>,
    pub(super) is_valu: bool,
    /// The immediate of `s_delay_alu`.
    pub(super) hint: Option<u16>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Plain,
    Convert,
    Transcendental,
    Multiply,
    Shift64,
    Double,
    DoubleTranscendental,
}

impl Class {
    fn of(opcode: Opcode, target: Target) -> Class {
        use Opcode::*;
        let is_double = opcode
            .defs()
            .iter()
            .chain(opcode.srcs())
            .any(|spec| spec.ty == OperandType::F64);
        match opcode {
            VRcpF64 | VRsqF64 | VSqrtF64 | VRcpClampF64 | VRsqClampF64 | VTrigPreopF64 => {
                Class::DoubleTranscendental
            }
            _ if opcode.is_trans() => Class::Transcendental,
            _ if is_double => Class::Double,
            VMulLoU32 | VMulHiU32 | VMulHiI32 | VMadU64U32 | VMadI64I32 => Class::Multiply,
            // Where FMA is slow it takes as long as a double.
            VFmaF32 | VDivFmasF32 if !target.has(Feature::FastFmaF32) => Class::Double,
            _ if opcode.name().starts_with("v_cvt") => Class::Convert,
            _ if opcode
                .srcs()
                .iter()
                .any(|spec| matches!(spec.ty, OperandType::B64 | OperandType::I64)) =>
            {
                Class::Shift64
            }
            _ => Class::Plain,
        }
    }

    /// The cycles for which it holds its unit, and its latency.
    fn cycles(self, target: Target) -> (u32, u32) {
        if target.generation() < Generation::Gfx10 {
            let slots = match (self, target.has(Feature::Gfx90aInsts)) {
                (Class::Plain, _) | (Class::Multiply | Class::Shift64 | Class::Double, true) => 1,
                (Class::Shift64, false) => 2,
                (Class::Double, false) => 8,
                (Class::DoubleTranscendental, false) => 16,
                _ => 4,
            };
            return (4 * slots, 4 * slots);
        }
        // RDNA's pipeline is four cycles deep, and a wave of 64 goes through it twice.
        let double = if target.generation() == Generation::Gfx10 {
            16
        } else {
            32
        };
        let (busy, latency) = match self {
            Class::Plain | Class::Convert => (1, 5),
            Class::Shift64 => (2, 6),
            Class::Multiply => (4, 8),
            Class::Transcendental => (4, 10),
            Class::Double => (double, double + 6),
            Class::DoubleTranscendental => (double, double + 8),
        };
        (
            busy * target.lane_mask_dwords(),
            latency + busy * (target.lane_mask_dwords() - 1),
        )
    }
}

fn wmma_cycles(inst: &Inst, shape: Matrix, target: Target) -> u32 {
    // The time goes with the bytes of A, except that RDNA 3 is no faster on eight bits than on
    // sixteen.
    let dwords = u32::from(inst.opcode.src_dwords(0, target));
    match target.generation() {
        Generation::Gfx11 => {
            if dwords > 2 {
                32
            } else {
                16
            }
        }
        _ => 4 * dwords * target.lane_mask_dwords() * u32::from(shape.blocks),
    }
}

fn slots(reg: Reg) -> impl Iterator<Item = Slot> {
    let first = match reg.file {
        RegFile::Sgpr | RegFile::Special => 0,
        RegFile::Vgpr => 256,
        RegFile::Agpr => 512,
    };
    reg.indices()
        .map(move |index| first + index as Slot)
        .filter(move |_| !reg.is_null())
}

impl Cost {
    /// After a jump, until the wave issues again.
    pub(super) const JUMP: u64 = 32;

    pub fn of(inst: &Inst, target: Target) -> Cost {
        let opcode = inst.opcode;
        let is_gcn = target.generation() < Generation::Gfx10;
        let slot = if is_gcn { 4 } else { 1 };
        let (issue, unit, latency) = match (opcode.format(), opcode.matrix()) {
            (_, Some(shape)) if shape.unit == MatrixUnit::Mfma => {
                // Wait states cover the use of its result.
                (
                    slot,
                    Some((Unit::Side, 4 * shape.passes(inst.mods.mfma(), target))),
                    slot,
                )
            }
            (_, Some(shape)) => {
                let cycles = wmma_cycles(inst, shape, target);
                (cycles, Some((Unit::Vector, cycles)), cycles)
            }
            (Format::Valu | Format::Vop3p, _) => {
                let class = Class::of(opcode, target);
                let (busy, latency) = class.cycles(target);
                let beside = class == Class::Transcendental && !is_gcn;
                if beside {
                    (busy / 4, Some((Unit::Side, busy)), latency)
                } else {
                    (busy, Some((Unit::Vector, busy)), latency)
                }
            }
            (Format::Smem, _) => (slot, Some((Unit::Scalar, slot)), 20),
            (Format::Ds, _) => (slot, None, 20),
            (format, _) if format >= Format::Flat => (slot, None, 320),
            _ if opcode == Opcode::SNop => {
                (slot * (u32::from(inst.mods.simm16() & 15) + 1), None, 0)
            }
            _ if matches!(opcode, Opcode::SDelayAlu | Opcode::SClause) => (0, None, 0),
            (Format::Sopp, _) if !opcode.is_branch() => (slot, None, 0),
            _ => (
                slot,
                Some((Unit::Scalar, slot)),
                if is_gcn || opcode.src(0).ty.is_float() {
                    4
                } else {
                    2
                },
            ),
        };
        let implicit =
            |used: bool, reg: Reg| used.then_some(reg.with_count(target.lane_mask_dwords() as u8));
        let reads = inst
            .src_regs()
            .chain(implicit(opcode.reads_vcc(), Reg::VCC))
            .chain(implicit(opcode.reads_exec(), Reg::EXEC));
        let writes = inst
            .def_regs()
            .chain(implicit(opcode.writes_exec(), Reg::EXEC));
        let writes = writes.filter(|_| opcode.is_salu() || opcode.is_valu());
        Cost {
            issue,
            unit,
            latency,
            reads: reads
                .flat_map(slots)
                .chain(opcode.reads_scc().then_some(SCC))
                .collect(),
            writes: writes
                .flat_map(slots)
                .chain(opcode.writes_scc().then_some(SCC))
                .collect(),
            is_valu: opcode.is_valu(),
            hint: (opcode == Opcode::SDelayAlu).then(|| inst.mods.simm16()),
        }
    }
}
