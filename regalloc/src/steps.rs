//! A *step* is an instruction that is needed, or one of the two exits that every block has. The
//! index of a step is the *position* that the passes speak of.

use bitflags::bitflags;
use rgcn_gpus::Target;
use rgcn_isa::mir::{Inst, Op, Order, Tie};
use rgcn_isa::{Format, Opcode, OperandType, Reg, Timing, refill};

use crate::constraints::Placement;

pub(crate) const LANE_EXIT: u32 = u32::MAX - 1;
pub(crate) const WAVE_EXIT: u32 = u32::MAX;

bitflags! {
    /// What the passes ask about an instruction, worked out once.
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub(crate) struct Traits: u32 {
        const READS_SCC = 1;
        const WRITES_SCC = 1 << 1;
        const SCC_IS_LIVE_BEFORE = 1 << 2;
        /// Of a register that is not allocated, other than SCC and EXEC.
        const READS_PHYSICAL = 1 << 3;
        const WRITES_PHYSICAL = 1 << 4;
        /// Nothing moves across it.
        const PINNED = 1 << 5;
        const READS_MEMORY = 1 << 6;
        /// A store, or anything else that loads may not cross.
        const WRITES_MEMORY = 1 << 7;
        const SMEM = 1 << 8;
        const DS = 1 << 9;
        const VMEM = 1 << 10;
        const VALU = 1 << 11;
        const MATRIX = 1 << 12;
        const COPY = 1 << 13;
        /// It has a [`Placement`] to obey.
        const PLACED = 1 << 14;
        const HAS_FIXED_OPERAND = 1 << 15;
        /// A VALU instruction with a lane mask as its last definition.
        const DEFINES_MASK = 1 << 16;
        /// It defines more than two dwords.
        const WIDE = 1 << 17;
        const MACHINE = 1 << 18;
        /// A later instruction needs its result in a fixed register.
        const FEEDS_FIXED_OPERAND = 1 << 19;

        const MEMORY_UNIT = Self::SMEM.bits() | Self::DS.bits() | Self::VMEM.bits();
        const EFFECTS = Self::WRITES_PHYSICAL.bits() | Self::PINNED.bits() | Self::WRITES_MEMORY.bits();
        /// More than its virtual registers keeps it among its neighbours.
        const ORDERED = Self::READS_PHYSICAL.bits() | Self::WRITES_PHYSICAL.bits()
            | Self::READS_MEMORY.bits() | Self::WRITES_MEMORY.bits()
            | Self::HAS_FIXED_OPERAND.bits() | Self::FEEDS_FIXED_OPERAND.bits();
    }
}

impl Traits {
    #[inline(never)]
    fn of_pseudo(op: Op) -> Traits {
        match op {
            Op::Copy => Traits::COPY,
            Op::GlobalAddress(_) => Traits::WRITES_SCC,
            Op::Assembly(_) | Op::Call(_) => Traits::WRITES_SCC | Traits::PLACED,
            Op::Fork { .. } => Traits::WRITES_SCC | Traits::PINNED | Traits::PLACED,
            Op::Machine(_) | Op::Wait(_) | Op::Marker(_) => Traits::empty(),
        }
    }

    #[inline]
    pub fn of_physical_def(reg: Reg) -> Traits {
        match reg {
            Reg::M0 => Traits::WRITES_PHYSICAL,
            _ if reg.is_null() => Traits::empty(),
            // Instructions read the others without naming them.
            _ => Traits::PINNED,
        }
    }

    #[inline]
    pub fn of_physical_src(reg: Reg) -> Traits {
        match reg {
            Reg::SCC => Traits::READS_SCC,
            Reg::M0 => Traits::READS_PHYSICAL,
            _ => Traits::empty(),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Step {
    /// The index of the instruction, [`LANE_EXIT`] or [`WAVE_EXIT`].
    pub inst: u32,
    pub traits: Traits,
    /// For each bank, how many more values are live after the step than before it.
    pub growth: [i32; 3],
    /// How many more registers it needs while it runs than before it.
    pub peak_growth: [u8; 3],
}

impl Step {
    pub const fn exit(inst: u32) -> Step {
        Step {
            inst,
            traits: Traits::PINNED,
            growth: [0; 3],
            peak_growth: [0; 3],
        }
    }
}

/// The traits and the timing of each opcode on one target, filled in as the opcodes are met.
#[derive(Default)]
pub(crate) struct OpcodeTraits {
    target: Option<Target>,
    traits: Vec<Traits>,
    timings: Vec<Timing>,
}

impl OpcodeTraits {
    pub fn set_target(&mut self, target: Target) {
        if self.target.replace(target) != Some(target) {
            refill(&mut self.traits, Opcode::COUNT, Traits::empty());
            refill(&mut self.timings, Opcode::COUNT, Timing::default());
        }
    }

    /// Requires that [`Self::of`] has met the opcode.
    #[inline]
    pub fn timing(&self, opcode: Opcode) -> Timing {
        self.timings[opcode as usize]
    }

    /// All that does not depend on the operands.
    #[inline]
    pub fn of(&mut self, inst: &Inst, target: Target) -> Traits {
        let mut traits = match inst.op {
            Op::Machine(opcode) => match self.traits[opcode as usize] {
                known if !known.is_empty() => known,
                _ => self.learn(opcode, target),
            },
            op => Traits::of_pseudo(op),
        };
        traits |= match inst.order {
            Order::Free => Traits::empty(),
            Order::Read(_) | Order::Reload(_) => Traits::READS_MEMORY,
            Order::Write(_) | Order::Spill(_) | Order::Ordered => Traits::WRITES_MEMORY,
            Order::Fixed => Traits::PINNED,
        };
        if inst.tie == Tie::None {
            traits
        } else {
            traits | Traits::PLACED
        }
    }

    #[cold]
    fn learn(&mut self, opcode: Opcode, target: Target) -> Traits {
        let placement = Placement::of_opcode(opcode, target);
        let defines_mask = opcode
            .defs()
            .last()
            .is_some_and(|def| def.ty == OperandType::Mask);
        let facts = [
            (opcode.reads_scc(), Traits::READS_SCC),
            (opcode.writes_scc(), Traits::WRITES_SCC),
            (opcode.reads_m0(target), Traits::READS_PHYSICAL),
            (opcode.writes_m0(), Traits::WRITES_PHYSICAL),
            (opcode.writes_exec(), Traits::PINNED),
            (opcode.format() == Format::Smem, Traits::SMEM),
            (opcode.format() == Format::Ds, Traits::DS),
            (opcode.is_vmem(), Traits::VMEM),
            (opcode.is_valu(), Traits::VALU),
            (opcode.matrix().is_some(), Traits::MATRIX),
            (
                placement.is_early_clobber || placement.ties[0].is_some(),
                Traits::PLACED,
            ),
            (opcode.is_valu() && defines_mask, Traits::DEFINES_MASK),
        ];
        let traits = facts
            .iter()
            .filter(|fact| fact.0)
            .fold(Traits::MACHINE, |all, fact| all | fact.1);
        self.traits[opcode as usize] = traits;
        self.timings[opcode as usize] = Timing::of(opcode, target);
        traits
    }
}
