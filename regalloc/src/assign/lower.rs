//! The instructions that move dwords between two locations. None of them touches SCC or M0.

use rgcn_gpus::Feature;
use rgcn_isa::mir::Bank;
use rgcn_isa::{BufferAddressing, Inst, Modifiers, Opcode, Operand, OperandType, Reg};

use super::Walk;
use super::moves::Move;
use super::spares::Temporary;
use crate::location::{Location, PhysReg};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Load,
    Store,
}

impl Walk<'_> {
    /// Emits the first move, together with any that follow it and fit in the same instruction.
    /// Returns how many.
    pub(super) fn lower_leading_moves(&mut self, moves: &[Move]) -> usize {
        if let [low, high, ..] = *moves
            && let Some(inst) = self.paired(low, high)
        {
            self.emit(inst);
            return 2;
        }
        self.lower_move(moves[0].to, moves[0].from);
        1
    }

    fn paired(&self, low: Move, high: Move) -> Option<Inst> {
        let pair = |low: Reg, high: Reg| {
            (low.index.is_multiple_of(2) && (high.file, high.index) == (low.file, low.index + 1))
                .then(|| low.with_count(2))
        };
        let (Location::Register(first), Location::Register(second)) = (low.to, high.to) else {
            return None;
        };
        let to = pair(first.reg(1), second.reg(1))?;
        let opcode = match first.bank {
            Bank::Sgpr => Opcode::SMovB64,
            Bank::Vgpr if Opcode::VMovB64.is_available(self.target) => Opcode::VMovB64,
            _ => return None,
        };
        let from = match (low.from, high.from) {
            (Location::Register(low), Location::Register(high)) if low.bank != Bank::Agpr => {
                pair(low.reg(1), high.reg(1))?.into()
            }
            (Location::Physical(Reg::EXEC_LO), Location::Physical(Reg::EXEC_HI)) => {
                Reg::EXEC.into()
            }
            (Location::Constant(low), Location::Constant(high)) => {
                let bits = u64::from(high) << 32 | u64::from(low);
                OperandType::I64
                    .is_inline(bits, self.target)
                    .then_some(Operand::imm64(bits))?
            }
            _ => return None,
        };
        Some(Inst::unary(opcode, to, from))
    }

    pub(super) fn lower_move(&mut self, to: Location, from: Location) {
        match (to, from) {
            (Location::Register(to), _) => self.fill(to, from),
            (Location::Lane { vgpr, lane }, _) => {
                let (data, vgpr) = (self.in_sgpr(from), Reg::vgpr(vgpr, 1));
                let srcs = [data.into(), Operand::imm(lane.into()), vgpr.into()];
                self.emit(Inst::new(Opcode::VWritelaneB32, &[vgpr], &srcs));
            }
            (Location::Scratch(offset), Location::Register(data))
                if self.reaches_memory(data.bank) =>
            {
                self.access_scratch(Access::Store, data, offset);
            }
            (Location::Scratch(offset), _) => {
                let data = self.through_vgpr(from);
                self.access_scratch(Access::Store, data, offset);
            }
            (Location::ScalarScratch { offset, lane }, _) => {
                let scalar = self.in_sgpr(from);
                self.in_one_lane(lane, |walk, vgpr| {
                    walk.emit(Inst::unary(Opcode::VMovB32, vgpr.reg(1), scalar));
                    walk.access_scratch(Access::Store, vgpr, offset);
                });
            }
            (Location::Nowhere | Location::Constant(_) | Location::Physical(_), _) => {}
        }
    }

    fn fill(&mut self, to: PhysReg, from: Location) {
        let (direct, from_bank) = match from {
            Location::Register(place) => (place.reg(1).into(), Some(place.bank)),
            Location::Constant(bits) => (Operand::imm(bits), None),
            Location::Physical(reg) => (reg.into(), None),
            _ => (Operand::None, None),
        };
        let is_cdna2 = self.target.has(Feature::Gfx90aInsts);
        let (opcode, src) = match (to.bank, from) {
            (_, Location::Nowhere) => return,
            (Bank::Sgpr, Location::Lane { vgpr, lane }) => {
                let lane = Operand::imm(lane.into());
                return self.emit(Inst::binary(
                    Opcode::VReadlaneB32,
                    to.reg(1),
                    Reg::vgpr(vgpr, 1),
                    lane,
                ));
            }
            (Bank::Sgpr, Location::ScalarScratch { offset, lane }) => {
                return self.in_one_lane(lane, |walk, vgpr| {
                    walk.access_scratch(Access::Load, vgpr, offset);
                    walk.emit(Inst::unary(
                        Opcode::VReadfirstlaneB32,
                        to.reg(1),
                        vgpr.reg(1),
                    ));
                });
            }
            (bank, Location::Scratch(offset)) if self.reaches_memory(bank) => {
                return self.access_scratch(Access::Load, to, offset);
            }
            (Bank::Sgpr, _) => (Opcode::SMovB32, direct),
            (Bank::Vgpr, Location::Lane { .. } | Location::ScalarScratch { .. }) => {
                (Opcode::VMovB32, self.in_sgpr(from).into())
            }
            (Bank::Vgpr, _) if from_bank == Some(Bank::Agpr) => (Opcode::VAccvgprReadB32, direct),
            (Bank::Vgpr, _) => (Opcode::VMovB32, direct),
            (Bank::Agpr, _) if from_bank == Some(Bank::Agpr) && is_cdna2 => {
                (Opcode::VAccvgprMovB32, direct)
            }
            (Bank::Agpr, _)
                if from_bank == Some(Bank::Vgpr) || from_bank == Some(Bank::Sgpr) && is_cdna2 =>
            {
                (Opcode::VAccvgprWriteB32, direct)
            }
            (Bank::Agpr, Location::Constant(bits))
                if OperandType::B32.is_inline(bits.into(), self.target) =>
            {
                (Opcode::VAccvgprWriteB32, direct)
            }
            (Bank::Agpr, _) => (
                Opcode::VAccvgprWriteB32,
                self.through_vgpr(from).reg(1).into(),
            ),
        };
        self.emit(Inst::unary(opcode, to.reg(1), src));
    }

    fn reaches_memory(&self, bank: Bank) -> bool {
        bank == Bank::Vgpr || bank == Bank::Agpr && self.target.has(Feature::Gfx90aInsts)
    }

    fn in_sgpr(&mut self, from: Location) -> Reg {
        if let Location::Register(place) = from {
            return place.reg(1);
        }
        let temporary = self.temporary(Temporary::Scalar);
        self.fill(temporary, from);
        temporary.reg(1)
    }

    fn through_vgpr(&mut self, from: Location) -> PhysReg {
        let temporary = self.temporary(Temporary::Vector);
        self.fill(temporary, from);
        temporary
    }

    /// Emits code for which this lane is the first that is on, whichever were, and gives it a VGPR
    /// to work with. Lanes past the first 32 may run it too. That does no harm, as their part of
    /// the scratch holds no slot.
    fn in_one_lane(&mut self, lane: u8, body: impl FnOnce(&mut Self, PhysReg)) {
        let saved = self.temporary(Temporary::Exec).reg(1);
        if self.exec_restored_at == Some((self.position, self.kernel.items.len())) {
            // Two in a row, as for the halves of a mask, save and restore EXEC once.
            self.kernel.items.pop();
        } else {
            self.emit(Inst::unary(Opcode::SMovB32, saved, Reg::EXEC_LO));
        }
        self.emit(Inst::unary(
            Opcode::SMovB32,
            Reg::EXEC_LO,
            Operand::imm(1 << lane),
        ));
        let vgpr = self.temporary(Temporary::Vector);
        self.note_whole_wave(vgpr);
        body(self, vgpr);
        self.emit(Inst::unary(Opcode::SMovB32, Reg::EXEC_LO, saved));
        self.exec_restored_at = Some((self.position, self.kernel.items.len()));
    }

    fn note_whole_wave(&mut self, vgpr: PhysReg) {
        if !self.whole_wave.contains(&vgpr.index) {
            self.whole_wave.push(vgpr.index);
        }
    }

    fn access_scratch(&mut self, access: Access, data: PhysReg, offset: u32) {
        let is_architected = self.target.has(Feature::ArchitectedScratch);
        let reach = if is_architected {
            self.target.scratch_offsets()
        } else {
            self.target.buffer_offsets()
        };
        let immediate = offset % (reach.max as u32 + 1);
        let (frame, mut mods) = (
            self.function.info.frame.base(),
            Modifiers::NONE.with_offset(immediate as i32),
        );
        // Adding to the frame's base would overwrite SCC.
        let index = (frame.is_some() && offset > immediate).then(|| {
            let index = self.temporary(Temporary::VectorCycle);
            self.note_whole_wave(index);
            self.emit(Inst::unary(
                Opcode::VMovB32,
                index.reg(1),
                Operand::imm(offset - immediate),
            ));
            mods = if is_architected {
                mods
            } else {
                mods.with_addressing(BufferAddressing::Offen)
            };
            index.reg(1)
        });
        let base = (frame.is_none() && offset > immediate).then(|| {
            // A buffer's scalar offset is not swizzled, so it counts the bytes of the whole wave.
            let scale = if is_architected {
                1
            } else {
                self.target.wave_size()
            };
            let base = self.temporary(Temporary::Offset).reg(1);
            self.emit(Inst::unary(
                Opcode::SMovB32,
                base,
                Operand::imm((offset - immediate).wrapping_mul(scale)),
            ));
            Operand::Reg(base)
        });
        let base = base.or(frame.map(Operand::Reg));
        let (data, descriptor) = (
            data.reg(1),
            rgcn_isa::mir::Function::SCRATCH_DESCRIPTOR.into(),
        );
        let (off, saddr, soffset) = (
            index.into(),
            base.unwrap_or_default(),
            base.unwrap_or(Operand::imm(0)),
        );
        let inst = match (access, is_architected) {
            (Access::Load, true) => Inst::new(Opcode::ScratchLoadB32, &[data], &[off, saddr]),
            (Access::Store, true) => {
                Inst::new(Opcode::ScratchStoreB32, &[], &[off, saddr, data.into()])
            }
            (Access::Load, false) => {
                Inst::new(Opcode::BufferLoadB32, &[data], &[off, descriptor, soffset])
            }
            (Access::Store, false) => Inst::new(
                Opcode::BufferStoreB32,
                &[],
                &[off, descriptor, soffset, data.into()],
            ),
        };
        self.emit(inst.with_mods(mods));
    }
}
