//! Lays a kernel's remaining blocks out as steps.
//!
//! Requires the simplified flow. Guarantees that every item has become real instructions in their
//! shortest encodings, with the conditional branches among them, and counts the registers that they
//! name.

use super::flow::{Exit, Flow};
use super::footprint::{Footprint, first_slot};
use super::matrix::Mfma;
use super::opcodes::Opcodes;
use super::pairs::Half;
use super::step::{Code, Node, Step};
use super::traits::Traits;
use crate::resources::Usage;
use rgcn_gpus::{Feature, Target};
use rgcn_isa::program::{Condition, GlobalId, Item, Kernel, Marker, Pending};
use rgcn_isa::{Inst, Opcode, Operand, Reg, RegFile, by_register};

pub(super) fn lower(
    kernel: &mut Kernel,
    flow: &Flow,
    target: Target,
    opcodes: &mut Opcodes,
    code: &mut Code,
) -> Usage {
    rgcn_isa::renew(
        &mut code.steps,
        kernel.items.len() + 2 * kernel.blocks.len(),
    );
    code.nodes.clear();
    code.addresses.clear();
    (code.traits, code.frame) = (Traits::empty(), kernel.info.frame);
    code.keeps_order = false;
    let mut lowering = Lowering {
        code,
        items: &mut kernel.items,
        opcodes,
        target,
        ends: [0; 4],
        uses_vcc: false,
        position: u32::MAX,
        exits: Vec::new(),
    };
    let has_shift_bug = target.has(Feature::Shift64HighRegBug);
    let mut positions = kernel.positions.iter().peekable();
    for (index, exit) in flow.blocks() {
        let start = lowering.code.steps.len();
        if index == 0 && kernel.info.frame.has_foreign_callers {
            lowering.wait_for_caller();
        }
        for number in flow.item_numbers(index) {
            while let Some(&(_, position)) =
                positions.next_if(|&&(first, _)| first as usize <= number)
            {
                lowering.position = position;
            }
            let Item::Inst(inst) = &lowering.items[number] else {
                lowering.pseudo_instruction(number);
                continue;
            };
            if has_shift_bug && misreads_shift_amount(inst, kernel.info.registers.vgprs) {
                lowering.shift_by_low_register(*inst);
            } else {
                lowering.place(number);
            }
        }
        if flow.enters_loop(&kernel.blocks, index) {
            // Left in flight, a scalar load would cost a wait for all LDS accesses in every
            // iteration.
            lowering.code.steps.push(Step::marker(Pending::SCALAR));
        }
        let (taken, next) = match exit {
            Exit::Jump(next) => (None, Some(next)),
            Exit::Branch {
                condition,
                taken,
                next,
            } => {
                lowering.exit(branch_opcode(condition));
                (Some(taken), Some(next))
            }
            Exit::End => {
                let last = lowering.code.steps[start..].last();
                if last.is_none_or(|last| last.inst(lowering.items).opcode != Opcode::SSetpcB64) {
                    lowering.exit(Opcode::SEndpgm);
                }
                (None, None)
            }
        };
        lowering.code.nodes.push(Node {
            steps: start..lowering.code.steps.len(),
            taken,
            next,
        });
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

/// The erratum `shift-amount`: a 64-bit shift takes its amount from the last VGPR of a group of
/// eight, with none allocated after it.
fn misreads_shift_amount(inst: &Inst, vgprs: u32) -> bool {
    matches!(
        inst.opcode,
        Opcode::VLshlrevB64 | Opcode::VLshrrevB64 | Opcode::VAshrrevI64
    ) && inst.srcs[0].reg().is_some_and(|amount| {
        amount.file == RegFile::Vgpr && amount.end() % 8 == 0 && amount.end() >= vgprs as usize
    })
}

/// Adds a register to a footprint and to [`Lowering::ends`], and returns its first slot.
#[inline(always)]
fn name(reg: Reg, footprint: &mut Footprint, ends: &mut [usize; 4]) -> u16 {
    if reg.end() > ends[reg.file as usize] {
        ends[reg.file as usize] = reg.end();
    }
    *footprint |= Footprint::of(reg);
    first_slot(reg)
}

struct Lowering<'a> {
    code: &'a mut Code,
    /// Those that the lowering makes go after the kernel's own.
    items: &'a mut Vec<Item>,
    opcodes: &'a mut Opcodes,
    target: Target,
    /// One past the highest register named so far, for each file.
    ends: [usize; 4],
    uses_vcc: bool,
    position: u32,
    /// The step for each opcode that has ended a block. All that do share its item.
    exits: Vec<(Opcode, Step)>,
}

impl Lowering<'_> {
    #[inline(never)]
    fn push(&mut self, inst: &Inst) {
        self.items.push(Item::Inst(*inst));
        self.place(self.items.len() - 1);
    }

    fn exit(&mut self, opcode: Opcode) {
        if let Some(&(_, step)) = self.exits.iter().find(|(known, _)| *known == opcode) {
            return self.code.steps.push(Step {
                position: self.position,
                ..step
            });
        }
        self.push(&Inst::bare(opcode));
        self.exits
            .extend(self.code.steps.last().map(|&step| (opcode, step)));
    }

    /// Shrinks an instruction, and appends its step.
    #[inline(always)]
    fn place(&mut self, number: usize) {
        let (Item::Inst(inst), target) = (&mut self.items[number], self.target) else {
            return;
        };
        rgcn_isa::shrink(inst, target);
        let mut step = Step {
            item: number as u32,
            position: self.position,
            ..Step::marker(Pending::NONE)
        };
        let (inst, ends) = (&*inst, &mut self.ends);
        let facts = self.opcodes.facts(inst.opcode, &self.target);
        let mut traits = facts.traits.with_operands(inst);
        let (mut reads, mut writes) = (Footprint::NONE, Footprint::NONE);
        for (src, slot) in inst.srcs.iter().zip(&mut step.first_slots[1..]) {
            if let Operand::Reg(reg) = *src {
                *slot = by_register!(reg, name(reg, &mut reads, ends));
            }
        }
        if !inst.srcs[3].is_none() {
            for reg in inst.srcs[3..].iter().filter_map(|src| src.reg()) {
                name(reg, &mut reads, ends);
            }
        }
        if let Some(reg) = inst.defs[0] {
            by_register!(
                reg,
                if !reg.is_null() {
                    step.first_slots[0] = name(reg, &mut writes, ends);
                }
            );
        }
        if let Some(reg) = inst.defs[1]
            && !reg.is_null()
        {
            name(reg, &mut writes, ends);
        }
        if !self.uses_vcc && reads.intersects(Footprint::of(Reg::VCC)) {
            self.uses_vcc = inst.src_regs().any(|reg| reg.overlaps(Reg::VCC));
        }

        reads.scalar |= facts.reads;
        writes.scalar |= facts.writes;
        (step.reads, step.writes) = (reads, writes);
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
        (step.traits, step.turns) = (traits, facts.turns);
        self.code.traits |= traits;
        self.code.steps.push(step);
    }

    #[inline(never)]
    fn pseudo_instruction(&mut self, number: usize) {
        match self.items[number] {
            Item::Inst(_) => {}
            Item::Wait(pending) => self.code.steps.push(Step::marker(pending)),
            Item::Marker(marker) => {
                self.code.keeps_order |= matches!(marker, Marker::Group { .. });
                self.code.steps.push(Step {
                    item: number as u32,
                    ..Step::marker(Pending::NONE)
                });
            }
            Item::GlobalAddress {
                sgpr,
                global,
                offset,
            } => self.global_address(sgpr, global, offset),
        }
    }

    /// LLVM calls with its loads in flight, those of images included.
    fn wait_for_caller(&mut self) {
        self.code
            .steps
            .push(Step::marker(settled_at_transfers(self.target)));
        if self.target.has(Feature::SplitWaitCounters) {
            self.push(&Inst::bare(Opcode::SWaitSamplecnt));
            self.push(&Inst::bare(Opcode::SWaitBvhcnt));
        }
    }

    fn global_address(&mut self, sgpr: u8, global: GlobalId, offset: i32) {
        let pair = Reg::sgpr(sgpr, 2);
        let (low, high) = (pair.part(0, 1), pair.part(1, 1));
        let is_zero_extended = self.target.has(Feature::GetPcZeroExtends);
        let mut push = |inst: Inst, traits: Traits| {
            self.push(&inst);
            self.code
                .steps
                .last_mut()
                .into_iter()
                .for_each(|step| step.traits |= traits | Traits::PINNED);
        };
        push(
            Inst::new(Opcode::SGetpcB64, &[pair], &[]),
            Traits::FORMS_ADDRESS,
        );
        if is_zero_extended {
            push(
                Inst::unary(Opcode::SSextI32I16, high, high),
                Traits::empty(),
            );
        }
        for (opcode, half) in [(Opcode::SAddU32, low), (Opcode::SAddcU32, high)] {
            push(
                Inst::binary(opcode, half, half, Operand::literal(0)),
                Traits::FORMS_ADDRESS,
            );
        }
        self.code.addresses.push((global, offset));
    }

    /// Runs a shift with its amount in a safe place: the result's even register if that is free,
    /// and otherwise one of the first three pairs, which is exchanged for the amount's and back.
    fn shift_by_low_register(&mut self, mut shift: Inst) {
        let (Some(amount), Some(result)) = (shift.srcs[0].reg(), shift.defs[0]) else {
            return;
        };
        if shift.srcs[1].reg() != Some(result) {
            shift.srcs[0] = result.part(0, 1).into();
            self.push(&Inst::unary(Opcode::VMovB32, result.part(0, 1), amount));
            return self.push(&shift);
        }
        let pair = Reg::vgpr(amount.index - 1, 2);
        let is_free = |spare: &Reg| {
            !shift
                .def_regs()
                .chain(shift.src_regs())
                .any(|reg| reg.overlaps(*spare))
        };
        // The value and the result take at most two of the three.
        let spare = [Reg::vgpr(0, 2), Reg::vgpr(2, 2)]
            .into_iter()
            .find(is_free)
            .unwrap_or(Reg::vgpr(4, 2));
        let renamed = |reg: Reg| {
            if reg.overlaps(pair) {
                spare.part(reg.index - pair.index, reg.count)
            } else {
                reg
            }
        };
        shift.defs = shift.defs.map(|def| def.map(renamed));
        shift.srcs = shift
            .srcs
            .map(|src| src.reg().map_or(src, |reg| renamed(reg).into()));

        let swaps = [0, 1].map(|half| {
            let (a, b) = (pair.part(half, 1), spare.part(half, 1));
            Inst::new(Opcode::VSwapB32, &[a, b], &[b.into(), a.into()])
        });
        swaps
            .into_iter()
            .chain([shift])
            .chain(swaps)
            .for_each(|inst| self.push(&inst));
    }
}
