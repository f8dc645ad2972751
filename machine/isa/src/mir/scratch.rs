//! The buffer descriptor through which targets without architected scratch reach private memory.

use rgcn_gpus::{Feature, Target};

use super::{Assembly, Bank, Function, Op, Operand, Order};
use crate::{Opcode, Reg, RegFile};

impl Function {
    pub const SCRATCH_DESCRIPTOR: Reg = Reg::sgpr(0, 4);

    pub fn has_scratch_descriptor(&self, target: Target) -> bool {
        let inputs = self.info.inputs;
        (inputs.scratch || inputs.flat_scratch) && !target.has(Feature::ArchitectedScratch)
    }

    /// Appends the code that moves the descriptor to this wave's part of the queue's scratch.
    pub fn offset_scratch_descriptor(&mut self, wave_offset: Operand) {
        for (half, opcode, addend) in [
            (0, Opcode::SAddU32, wave_offset),
            (1, Opcode::SAddcU32, Operand::imm(0)),
        ] {
            let base = Self::SCRATCH_DESCRIPTOR.part(half, 1).into();
            self.push(opcode, &[base], &[base, addend])
                .set_order(Order::Fixed);
        }
    }

    /// Appends a copy of each dword of some SGPRs that are not allocated.
    pub fn save_in_vgprs(&mut self, sgprs: Reg) -> Vec<(Reg, Operand)> {
        let dwords = (0..sgprs.count).map(|offset| sgprs.part(offset, 1));
        dwords
            .map(|sgpr| {
                (
                    sgpr,
                    self.compute(Opcode::VMovB32, Bank::Vgpr, 1, &[sgpr.into()])
                        .into(),
                )
            })
            .collect()
    }

    /// Spill code needs such SGPRs, so a statement that clobbers them puts them back itself.
    pub fn restore_within_assembly(&mut self, index: usize, saved: &[(Reg, Operand)]) {
        let inst = &mut self.insts[index];
        let Op::Assembly(number) = inst.op else {
            return;
        };
        let operands = inst.def_range().start..inst.src_range().end;
        inst.first_operand = self.operands.len() as u32;
        self.operands.extend_from_within(operands);
        for &(sgpr, copy) in saved {
            let position = inst.def_count + inst.src_count;
            self.assemblies[number as usize].text +=
                &format!("\nv_readfirstlane_b32 {sgpr}, ${position}");
            self.operands.push(copy);
            inst.src_count += 1;
        }
    }

    /// A statement that wants an operand where the descriptor goes.
    pub fn assembly_in_the_way_of_scratch(&self) -> Option<&Assembly> {
        let is_in_the_way = |operand: &Operand| matches!(operand, Operand::Fixed(_, reg) if reg.overlaps(Self::SCRATCH_DESCRIPTOR));
        self.insts.iter().enumerate().find_map(|(index, inst)| {
            let mut operands = self.defs(inst).iter().chain(self.srcs(inst));
            self.assembly_at(index)
                .filter(|_| operands.any(is_in_the_way))
        })
    }

    fn assembly_at(&self, index: usize) -> Option<&Assembly> {
        let Op::Assembly(number) = self.insts[index].op else {
            return None;
        };
        Some(&self.assemblies[number as usize])
    }

    /// Gives a finished kernel the descriptor, which the hardware puts ahead of the other inputs.
    pub fn add_scratch_descriptor(&mut self, target: Target) {
        self.info.inputs.scratch = true;
        for (_, reg) in self
            .inputs
            .iter_mut()
            .filter(|(_, reg)| reg.file == RegFile::Sgpr)
        {
            reg.index += Self::SCRATCH_DESCRIPTOR.count;
        }
        let wave_offset = self.vreg(Bank::Sgpr, 1);
        let place = self.info.inputs.layout(target).scratch_wave_offset;
        self.inputs
            .extend(place.map(|index| (wave_offset, Reg::sgpr(index, 1))));

        let (entry, old_len) = (self.layout[0], self.insts.len());
        self.current = Some(entry);
        self.offset_scratch_descriptor(wave_offset.into());
        let clobbers = |assembly: &Assembly| {
            assembly
                .clobbers
                .iter()
                .any(|reg| reg.overlaps(Self::SCRATCH_DESCRIPTOR))
        };
        if self.assemblies.iter().any(clobbers) {
            let saved = self.save_in_vgprs(Self::SCRATCH_DESCRIPTOR);
            for index in 0..old_len {
                if self.assembly_at(index).is_some_and(clobbers) {
                    self.restore_within_assembly(index, &saved);
                }
            }
        }
        self.current = None;
        let added = self.insts.len() - old_len;
        self.insts.rotate_right(added);
        let spans = self
            .blocks
            .iter_mut()
            .flat_map(|block| [&mut block.insts, &mut block.body]);
        let bounds = spans.flat_map(|span| [&mut span.start, &mut span.end]);
        bounds
            .chain(self.positions.iter_mut().map(|(first, _)| first))
            .for_each(|index| *index += added as u32);
        let entry = &mut self.blocks[entry.index()];
        (entry.insts.start, entry.body.start) = (0, 0);
    }
}
