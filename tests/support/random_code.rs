//! Random machine instructions in random control flow, for the emitter to pad.

use crate::random::Random;
use crate::suite;
use rgcn_emit::{Emitter, Options};
use rgcn_gpus::{Feature, Target};
use rgcn_isa::program::{Condition, Kernel, Terminator};
use rgcn_isa::*;

/// Few registers, so that most pairs of instructions meet in one.
const SGPRS: u8 = 12;
const VGPRS: u8 = 12;

/// Kinds of instruction, each as likely as the next however many opcodes it has.
const KINDS: [fn(Opcode) -> bool; 17] = [
    |opcode| opcode.format() == Format::Valu,
    |opcode| opcode.format() == Format::Valu && !opcode.is_compare(),
    |opcode| opcode.format() == Format::Vop3p && opcode.matrix().is_none(),
    |opcode| opcode.matrix().is_some(),
    |opcode| {
        opcode.matrix().is_some() || opcode.name().contains("accvgpr") && opcode.matrix().is_none()
    },
    |opcode| opcode.name().contains("accvgpr"),
    Opcode::is_trans,
    Opcode::is_dot,
    |opcode| opcode.is_valu() && opcode.name().contains("lane"),
    |opcode| {
        [
            "cndmask",
            "_co_",
            "div_fmas",
            "div_scale",
            "rev_b64",
            "fma_f64",
        ]
        .iter()
        .any(|it| opcode.name().contains(it))
    },
    |opcode| matches!(opcode.format(), Format::Sop1 | Format::Sop2) && opcode.defs().len() == 1,
    |opcode| {
        matches!(
            opcode,
            Opcode::SMovB32
                | Opcode::SMovB64
                | Opcode::SSetregB32
                | Opcode::SGetregB32
                | Opcode::SBarrier
        )
    },
    |opcode| opcode.format() == Format::Smem && opcode.memory() == Some(MemoryKind::Load),
    |opcode| opcode.format() == Format::Ds,
    |opcode| opcode.is_vmem() && opcode.memory() == Some(MemoryKind::Load),
    |opcode| opcode.is_vmem() && opcode.memory() == Some(MemoryKind::Store),
    Opcode::is_vmem,
];

/// Instructions that rgcn never selects, and whose operands are not all named.
const UNUSED: [&str; 10] = [
    "pc_b64", "rel", "barrier_", "sendmsg", "gpr_idx", "_rfe", "addtid", "append", "consume",
    "ds_nop",
];

pub struct Generator {
    random: Random,
    target: Target,
    kinds: Vec<Vec<Opcode>>,
    /// Keeps to what LLVM's passes judge exactly: one block, of instructions that suit them.
    pub is_tame: bool,
}

impl Generator {
    pub fn new(target: Target) -> Self {
        let usable = |opcode: &Opcode| {
            opcode.is_available(target) && !UNUSED.iter().any(|it| opcode.name().contains(it))
        };
        let all = Opcode::ALL.iter().copied().filter(usable);
        let kinds = KINDS.iter().map(|kind| {
            all.clone()
                .filter(|&opcode| kind(opcode))
                .collect::<Vec<_>>()
        });
        Self {
            random: Random::named(&suite::label(target)),
            target,
            kinds: kinds.filter(|kind| !kind.is_empty()).collect(),
            is_tame: false,
        }
    }

    fn below(&mut self, bound: usize) -> usize {
        self.random.below(bound as u64) as usize
    }

    fn scalar(&mut self, dwords: u8) -> Reg {
        match self.below(12) {
            0..3 if dwords <= 2 => Reg::vcc(dwords),
            3 if dwords <= 2 => Reg::exec(dwords),
            4 if dwords == 1 => [Reg::M0, Reg::VCC_HI][self.below(2)],
            _ => Reg::sgpr(
                self.below(SGPRS.into()) as u8
                    & !(self.target.sgpr_alignment(dwords.into()) as u8 - 1),
                dwords,
            ),
        }
    }

    fn register(&mut self, spec: OperandSpec, dwords: u8, is_scalar_unit: bool) -> Reg {
        let file = match spec.class {
            _ if spec.ty == OperandType::Mask || is_scalar_unit => return self.scalar(dwords),
            OperandClass::ScalarReg | OperandClass::Scalar => return self.scalar(dwords),
            OperandClass::Any if self.below(4) == 0 => return self.scalar(dwords),
            OperandClass::Agpr => RegFile::Agpr,
            OperandClass::VgprOrAgpr | OperandClass::Accumulator if self.below(2) == 0 => {
                RegFile::Agpr
            }
            _ => RegFile::Vgpr,
        };
        let index = self.below(usize::from(VGPRS.max(2 * dwords))) as u8;
        Reg::new(
            file,
            index & !(self.target.vgpr_alignment(dwords.into()) as u8 - 1),
            dwords,
        )
    }

    fn modifiers(&mut self, opcode: Opcode) -> Modifiers {
        let dpp = Dpp {
            control: 0x111,
            row_mask: 15,
            bank_mask: 15,
            bound_ctrl: true,
            fetch_inactive: false,
        };
        match self.below(6) {
            _ if opcode.format() == Format::Mubuf && opcode.srcs().len() > 1 => {
                Modifiers::NONE.with_addressing(BufferAddressing::Offen)
            }
            _ if opcode.is_dot() && opcode.format() == Format::Vop3p => Modifiers::PACKED,
            _ if opcode.has_simm16() => Modifiers::NONE.with_simm16(1),
            0 if opcode.has_dpp(self.target) => Modifiers::NONE.with_dpp(dpp),
            1 if opcode.has_sdwa(self.target) => Modifiers::NONE.with_sdwa(Sdwa {
                dst: SdwaSelect::Word1,
                ..Sdwa::default()
            }),
            2 if opcode.has_op_sel(self.target) => Modifiers::NONE.with_op_sel(Modifiers::DST_HIGH),
            _ => Modifiers::NONE,
        }
    }

    /// Random operands, if they are ones that the register allocator could have given.
    fn attempt(&mut self, opcode: Opcode) -> Option<Inst> {
        let (target, is_scalar_unit) = (
            self.target,
            opcode.is_salu() || opcode.format() == Format::Smem,
        );
        let mut inst = Inst::bare(opcode).with_mods(self.modifiers(opcode));
        for (at, &spec) in opcode.defs().iter().enumerate() {
            let dwords = opcode.def_dwords(at, target);
            if dwords > 0 && (!spec.optional || self.below(2) == 0) {
                inst.defs[at] = Some(self.register(spec, dwords, is_scalar_unit));
            }
        }
        for (at, &spec) in opcode.srcs().iter().enumerate().rev() {
            let dwords = inst.src_dwords(at, target);
            inst.srcs[at] = match spec.class {
                OperandClass::Tied => {
                    inst.defs[usize::from(opcode.tied_source() != Some(at))].into()
                }
                OperandClass::Accumulator if self.below(2) == 0 => inst.defs[0].into(),
                OperandClass::Constant => Operand::imm(1000),
                _ if dwords == 0 || spec.optional && self.below(2) == 0 => Operand::None,
                _ => self.register(spec, dwords, is_scalar_unit).into(),
            };
        }
        if self.is_tame && opcode.name().starts_with("v_div_scale") {
            inst.srcs[1] = inst.srcs[0];
        }
        let is_early = opcode.is_early_clobber(target) || opcode.format() == Format::Smem;
        let overlaps = |def: Reg| {
            let is_accumulator =
                |at: usize, src: Reg| opcode.matrix().is_some() && at >= 2 && src == def;
            inst.srcs.iter().enumerate().any(|(at, src)| {
                src.reg()
                    .is_some_and(|src| src.overlaps(def) && !is_accumulator(at, src))
            })
        };
        let loads_special = opcode.format() == Format::Smem
            && inst
                .def_regs()
                .any(|def| def.file == RegFile::Special && !def.overlaps(Reg::VCC));
        let needs_sdwa = target.has(Feature::CvtFp8Vop1Bug)
            && opcode.has_sdwa(target)
            && opcode.name().ends_with("8");
        let is_allowed = !(needs_sdwa && !inst.mods.has_sdwa()
            || loads_special
            || self.is_tame && !suits_llvm(&inst, target)
            || is_early && inst.def_regs().any(overlaps));
        (is_allowed && Encoded::of(&inst, target).is_ok()).then_some(inst)
    }

    pub fn kernel(&mut self) -> Kernel {
        use Condition::*;
        let mut kernel = Kernel::default();
        kernel.info.name = "k".into();
        kernel.info.max_work_group_size = Some(128);
        kernel.info.inputs.flat_scratch = true;
        // As in a real prologue.
        if self.target.has(Feature::LdsNeedsM0) {
            kernel
                .items
                .push(Inst::unary(Opcode::SMovB32, Reg::M0, Operand::imm(u32::MAX)).into());
        }
        let blocks = if self.is_tame { 1 } else { 1 + self.below(8) };
        for block in 0..blocks as u32 {
            for _ in 0..self.below(if self.is_tame { 50 } else { 8 }) {
                let kind = self.below(self.kinds.len());
                let opcode = self.below(self.kinds[kind].len());
                let opcode = self.kinds[kind][opcode];
                let inst = (0..40).find_map(|_| self.attempt(opcode));
                kernel.items.extend(inst.map(program::Item::Inst));
            }
            let (other, condition) = (
                self.below(blocks + 1) as u32,
                [SccZero, VccZero, ExecZero][self.below(3)],
            );
            let end = match self.below(4) {
                _ if self.is_tame => Terminator::Jump(1),
                0 => Terminator::Jump(other.max(block + 1)),
                _ => Terminator::Branch {
                    condition,
                    taken: other,
                    not_taken: block + 1,
                },
            };
            kernel.end_block(end, false);
        }
        kernel.end_block(Terminator::End, false);
        kernel
    }
}

/// Whether LLVM's code generator can express an instruction, and its passes ask no more of it than
/// the hardware does.
fn suits_llvm(inst: &Inst, target: Target) -> bool {
    let opcode = inst.opcode;
    let names = |special: Reg| {
        inst.def_regs()
            .chain(inst.src_regs())
            .any(|reg| reg.overlaps(special))
    };
    let is_inexpressible = (names(Reg::EXEC) || names(Reg::M0))
        && !matches!(opcode, Opcode::SMovB32 | Opcode::SMovB64)
        || inst.mods.op_sel != 0 && !opcode.defs().first().is_some_and(|def| def.ty.is_16_bit())
        || inst.mods.has_sdwa() && opcode.name().ends_with('8');
    // LLVM waits before every invalidation, takes a flat access or a load into LDS to be in flight
    // until both counters have drained, and a buffer's compare-and-swap to overwrite all its data.
    let is_overrated_access = opcode.memory() == Some(MemoryKind::CacheControl)
        || opcode.format() == Format::Flat
        || opcode.loads_to_lds()
        || opcode.name().starts_with("buffer_atomic_cmpswap");
    let vcc = Reg::vcc(target.lane_mask_dwords() as u8);
    let names_other_vcc = inst
        .def_regs()
        .chain(inst.src_regs())
        .any(|reg| reg.overlaps(Reg::VCC) && reg != vcc);
    // It tracks VCC as a whole, has DPP read its destination, and on gfx908 gives each MFMA the
    // latency of the longest.
    let is_overrated = is_overrated_access
        || names_other_vcc
        || inst.mods.has_dpp() && target.has(Feature::Vopd)
        || !target.has(Feature::Gfx90aInsts)
            && opcode.matrix().is_some_and(|matrix| matrix.size != 16);
    !is_inexpressible && !is_overrated
}

/// What the emitter makes of one of those kernels.
pub fn emit(
    emitter: &mut Emitter,
    kernel: &Kernel,
    target: Target,
    format: rgcn_emit::Format,
) -> Result<Vec<u8>, String> {
    emitter.begin(
        target,
        Options {
            format,
            ..Options::default()
        },
    );
    emitter
        .add_kernel(&mut kernel.clone())
        .and_then(|_| emitter.finish(&[]))
        .map_err(|error| error.to_string())
}
