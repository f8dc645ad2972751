//! Lays a kernel's remaining blocks out as steps.
//!
//! Requires the simplified flow. Guarantees that every item has become real instructions in their shortest
//! encodings, with the conditional branches among them, and counts the registers that they name.

use super::flow::{Exit, Flow};
use super::footprint::Footprint;
use super::matrix::Mfma;
use super::opcodes::Opcodes;
use super::pairs::Half;
use super::step::{Step, Traits};
use super::waits::first_slot;
use super::{Address, Code, Node, Usage};
use rgcn_gpus::{Feature, Target};
use rgcn_isa::program::{Condition, GlobalId, Item, Kernel, Pending};
use rgcn_isa::{Inst, Opcode, Operand, Reg, RegFile};
use std::borrow::Cow;

pub(super) fn lower(
    kernel: &mut Cow<Kernel>,
    flow: &Flow,
    target: Target,
    opcodes: &mut Opcodes,
    code: &mut Code,
) -> Usage {
    code.steps.clear();
    code.steps.reserve_exact(kernel.items.len() + 2 * kernel.blocks.len());
    code.nodes.clear();
    code.addresses.clear();
    code.has_positions = !kernel.positions.is_empty();
    (code.traits, code.frame) = (Traits::empty(), kernel.info.frame);
    let mut lowering = Lowering { code, opcodes, target, ends: [0; 4], uses_vcc: false, position: u32::MAX };
    let has_shift_bug = target.has(Feature::Shift64HighRegBug);
    let (mut passed_positions, mut freed) = (0, 0);
    for (index, exit) in flow.blocks() {
        let numbers = flow.item_numbers(index);
        // Freeing a quarter at a time keeps the moves linear.
        if let Cow::Owned(Kernel { items, .. }) = kernel
            && numbers.start - freed > items.len() / 4
        {
            items.drain(..numbers.start - freed);
            items.shrink_to_fit();
            freed = numbers.start;
        }
        let kernel: &Kernel = kernel;
        let start = lowering.code.steps.len();
        if index == 0 && kernel.info.frame.has_foreign_callers {
            lowering.wait_for_caller();
        }
        for (number, item) in
            (numbers.start as u32..).zip(&kernel.items[numbers.start - freed..numbers.end - freed])
        {
            while let Some(&(first, position)) = kernel.positions.get(passed_positions)
                && first <= number
            {
                (lowering.position, passed_positions) = (position, passed_positions + 1);
            }
            match item {
                Item::Inst(inst) if has_shift_bug && misreads_shift_amount(inst, kernel) => {
                    lowering.shift_by_low_register(*inst)
                }
                Item::Inst(inst) => lowering.push(inst),
                Item::Wait(pending) => lowering.code.steps.push(Step::marker(*pending)),
                &Item::GlobalAddress { sgpr, global, offset } => {
                    lowering.global_address(sgpr, global, offset)
                }
            }
        }
        if flow.enters_loop(kernel, index) {
            // Left in flight, a scalar load would cost a wait for all LDS accesses in every iteration.
            lowering.code.steps.push(Step::marker(Pending::SCALAR));
        }
        let (taken, next) = match exit {
            Exit::Jump(next) => (None, Some(next)),
            Exit::Branch { condition, taken, next } => {
                lowering.push(&Inst::bare(branch_opcode(condition)));
                (Some(taken), Some(next))
            }
            Exit::End => {
                if lowering.code.steps[start..]
                    .last()
                    .is_none_or(|last| last.inst.opcode != Opcode::SSetpcB64)
                {
                    lowering.push(&Inst::bare(Opcode::SEndpgm));
                }
                (None, None)
            }
        };
        lowering.code.nodes.push(Node { steps: start..lowering.code.steps.len(), taken, next });
    }
    let end = |file: RegFile| lowering.ends[file as usize] as u32;
    let vcc_users = Traits::WRITES_VCC | Traits::READS_VCC_IMPLICITLY;
    Usage {
        sgprs: end(RegFile::Sgpr),
        vgprs: end(RegFile::Vgpr),
        agprs: end(RegFile::Agpr),
        uses_vcc: lowering.uses_vcc
            || kernel.info.frame.has_calls
            || lowering.code.traits.intersects(vcc_users),
        instructions: 0,
    }
}

/// Only stores that have a counter of their own may be in flight at a call or a return.
fn settled_at_transfers(target: Target) -> Pending {
    if target.has(Feature::StoreCounter) {
        Pending::LOADS | Pending::LDS | Pending::SCALAR
    } else {
        Pending::ALL
    }
}

fn branch_opcode(condition: Condition) -> Opcode {
    match condition {
        Condition::SccZero => Opcode::SCbranchScc0,
        Condition::SccNonZero => Opcode::SCbranchScc1,
        Condition::VccZero => Opcode::SCbranchVccz,
        Condition::VccNonZero => Opcode::SCbranchVccnz,
        Condition::ExecZero => Opcode::SCbranchExecz,
        Condition::ExecNonZero => Opcode::SCbranchExecnz,
    }
}

/// The erratum `shift-amount`: a 64-bit shift takes its amount from the last VGPR of a group of eight, with none
/// allocated after it.
fn misreads_shift_amount(inst: &Inst, kernel: &Kernel) -> bool {
    matches!(inst.opcode, Opcode::VLshlrevB64 | Opcode::VLshrrevB64 | Opcode::VAshrrevI64)
        && inst.srcs[0].reg().is_some_and(|amount| {
            amount.file == RegFile::Vgpr
                && amount.end() % 8 == 0
                && amount.end() >= kernel.info.registers.vgprs as usize
        })
}

struct Lowering<'a> {
    code: &'a mut Code,
    opcodes: &'a mut Opcodes,
    target: Target,
    /// One past the highest register named so far, for each file.
    ends: [usize; 4],
    uses_vcc: bool,
    position: u32,
}

impl Lowering<'_> {
    fn push(&mut self, inst: &Inst) {
        let (index, target) = (self.code.steps.len(), self.target);
        // Filled in its place, since a copy by way of the stack stalls the host.
        self.code.steps.push(Step::marker(Pending::NONE));
        let step = &mut self.code.steps[index];
        step.inst = *inst;
        step.position = self.position;
        rgcn_isa::shrink(&mut step.inst, target);
        let (inst, ends) = (&step.inst, &mut self.ends);
        let mut traits = self.opcodes.traits(inst.opcode, target).with_operands(inst);
        let mut name = |reg: Reg| {
            ends[reg.file as usize] = ends[reg.file as usize].max(reg.end());
            Footprint::of(reg)
        };
        let (mut reads, mut writes) = (Footprint::NONE, Footprint::NONE);
        for (src, slot) in inst.srcs.iter().zip(&mut step.first_slots[1..]) {
            if let Operand::Reg(reg) = *src {
                (reads, *slot) = (reads | name(reg), first_slot(reg));
            }
        }
        if !inst.srcs[3].is_none() {
            inst.srcs[3..].iter().filter_map(|src| src.reg()).for_each(|reg| reads |= name(reg));
        }
        if let Some(reg) = inst.defs[0].filter(|reg| !reg.is_null()) {
            (writes, step.first_slots[0]) = (name(reg), first_slot(reg));
        }
        writes |= inst.defs[1].filter(|reg| !reg.is_null()).map_or(Footprint::NONE, name);
        if !self.uses_vcc && reads.intersects(Footprint::of(Reg::VCC)) {
            self.uses_vcc = inst.src_regs().any(|reg| reg.overlaps(Reg::VCC));
        }

        let implied = |kind, footprint| if traits.intersects(kind) { footprint } else { Footprint::NONE };
        let [scc, vcc] = [Reg::SCC, Reg::VCC].map(Footprint::of);
        step.reads = reads | implied(Traits::READS_SCC, scc) | implied(Traits::READS_VCC_IMPLICITLY, vcc);
        step.writes =
            writes | implied(Traits::WRITES_SCC, scc) | implied(Traits::COUNTED, Step::MEMORY_ORDER);
        if traits.contains(Traits::PAIRS) && inst.is_e32(target) {
            step.half = Half::of(inst, traits, target);
        } else {
            traits -= Traits::PAIRS;
        }
        if traits.contains(Traits::MFMA) {
            step.mfma = Mfma::of(inst, target);
        }
        if traits.contains(Traits::TRANSFER) {
            step.ordering = settled_at_transfers(target);
        }
        step.traits = traits;
        self.code.traits |= traits;
    }

    /// LLVM calls with its loads in flight, those of images included.
    fn wait_for_caller(&mut self) {
        self.code.steps.push(Step::marker(settled_at_transfers(self.target)));
        if self.target.has(Feature::SplitWaitCounters) {
            self.push(&Inst::bare(Opcode::SWaitSamplecnt));
            self.push(&Inst::bare(Opcode::SWaitBvhcnt));
        }
    }

    fn global_address(&mut self, sgpr: u8, global: GlobalId, offset: i32) {
        let pair = Reg::sgpr(sgpr, 2);
        let (low, high) = (pair.part(0, 1), pair.part(1, 1));
        let base = self.code.steps.len();
        self.push(&Inst::new(Opcode::SGetpcB64, &[pair], &[]));
        if self.target.has(Feature::GetPcZeroExtends) {
            self.push(&Inst::unary(Opcode::SSextI32I16, high, high));
        }
        self.code.addresses.push(Address { base, low: self.code.steps.len(), global, offset });

        for (opcode, half) in [(Opcode::SAddU32, low), (Opcode::SAddcU32, high)] {
            self.push(&Inst::binary(opcode, half, half, Operand::literal(0)));
        }
        self.code.steps[base..].iter_mut().for_each(|step| step.traits |= Traits::PINNED);
    }

    /// Runs a shift with its amount in a safe place: the result's even register if that is free, and otherwise one
    /// of the first three pairs, which is exchanged for the amount's and back.
    fn shift_by_low_register(&mut self, mut shift: Inst) {
        let (Some(amount), Some(result)) = (shift.srcs[0].reg(), shift.defs[0]) else { return };
        if shift.srcs[1].reg() != Some(result) {
            shift.srcs[0] = result.part(0, 1).into();
            self.push(&Inst::unary(Opcode::VMovB32, result.part(0, 1), amount));
            return self.push(&shift);
        }
        let pair = Reg::vgpr(amount.index - 1, 2);
        let is_free = |spare: &Reg| !shift.def_regs().chain(shift.src_regs()).any(|reg| reg.overlaps(*spare));
        // The value and the result take at most two of the three.
        let spare = [Reg::vgpr(0, 2), Reg::vgpr(2, 2)].into_iter().find(is_free).unwrap_or(Reg::vgpr(4, 2));
        let renamed =
            |reg: Reg| if reg.overlaps(pair) { spare.part(reg.index - pair.index, reg.count) } else { reg };
        shift.defs = shift.defs.map(|def| def.map(renamed));
        shift.srcs = shift.srcs.map(|src| src.reg().map_or(src, |reg| renamed(reg).into()));

        let swaps = [0, 1].map(|half| {
            let (a, b) = (pair.part(half, 1), spare.part(half, 1));
            Inst::new(Opcode::VSwapB32, &[a, b], &[b.into(), a.into()])
        });
        swaps.into_iter().chain([shift]).chain(swaps).for_each(|inst| self.push(&inst));
    }
}
