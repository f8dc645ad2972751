//! The buffer descriptor through which targets without architected scratch reach private memory.

use rgcn_gpus::{Feature, Target};

use super::{Bank, Function, Operand, Order};
use crate::{Opcode, Reg, RegFile};

impl Function {
    pub const SCRATCH_DESCRIPTOR: Reg = Reg::sgpr(0, 4);

    pub fn has_scratch_descriptor(&self, target: Target) -> bool {
        let inputs = self.info.inputs;
        (inputs.scratch || inputs.flat_scratch) && !target.has(Feature::ArchitectedScratch)
    }

    /// Appends the code that moves the descriptor to this wave's part of the queue's scratch.
    pub fn offset_scratch_descriptor(&mut self, wave_offset: Operand) {
        for (half, opcode, addend) in
            [(0, Opcode::SAddU32, wave_offset), (1, Opcode::SAddcU32, Operand::imm(0))]
        {
            let base = Self::SCRATCH_DESCRIPTOR.part(half, 1).into();
            self.push(opcode, &[base], &[base, addend]).set_order(Order::Fixed);
        }
    }

    /// Gives a finished kernel the descriptor, if it lacks one that it would need to spill. The hardware puts that
    /// ahead of the other inputs.
    pub fn add_scratch_descriptor(&mut self, target: Target) {
        if self.has_scratch_descriptor(target) || target.has(Feature::ArchitectedScratch) {
            return;
        }
        self.info.inputs.scratch = true;
        for (_, reg) in self.inputs.iter_mut().filter(|(_, reg)| reg.file == RegFile::Sgpr) {
            reg.index += Self::SCRATCH_DESCRIPTOR.count;
        }
        let wave_offset = self.vreg(Bank::Sgpr, 1);
        let place = self.info.inputs.layout(target).scratch_wave_offset;
        self.inputs.extend(place.map(|index| (wave_offset, Reg::sgpr(index, 1))));

        let (entry, old_len) = (self.layout[0], self.insts.len());
        self.current = Some(entry);
        self.offset_scratch_descriptor(wave_offset.into());
        self.current = None;
        let added = self.insts.len() - old_len;
        self.insts.rotate_right(added);
        let spans = self.blocks.iter_mut().flat_map(|block| [&mut block.insts, &mut block.body]);
        let bounds = spans.flat_map(|span| [&mut span.start, &mut span.end]);
        bounds
            .chain(self.positions.iter_mut().map(|(first, _)| first))
            .for_each(|index| *index += added as u32);
        self.blocks[entry.index()].insts.start = 0;
    }
}
