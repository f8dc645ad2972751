//! Interprets the instructions that the allocator has added.

use rgcn_isa::mir::Bank;
use rgcn_isa::program::Item;
use rgcn_isa::{Inst, Modifiers, Opcode, Operand, Reg, RegFile};

use super::symbols::Symbol;
use super::{Checker, Verdict};
use crate::cfg::Graph;
use crate::location::{Location, PhysReg};

impl Checker<'_> {
    pub(super) fn interpret_move(&mut self, item: &Item) -> Verdict {
        use Opcode::*;
        let unknown = || Err("this is not a move".to_owned());
        let Item::Inst(inst) = item else {
            return unknown();
        };
        match (inst.opcode, inst.defs[0]) {
            (ScratchLoadB32 | BufferLoadB32, Some(data)) => {
                let slot = self.slot(inst)?;
                let store = if self.is_in_one_lane() {
                    &self.scalars
                } else {
                    &self.active
                };
                self.move_to(data, store.get(&slot).copied().unwrap_or(Symbol::Junk))
            }
            (ScratchStoreB32 | BufferStoreB32, None) => {
                let (slot, symbol) = (
                    self.slot(inst)?,
                    self.source(inst.srcs[inst.opcode.srcs().len() - 1], 0),
                );
                if self.is_in_one_lane() {
                    self.scalars.insert(slot, symbol);
                } else {
                    self.note_vector_move()?;
                    self.active.insert(slot, symbol);
                }
                Ok(())
            }
            _ if inst.mods != Modifiers::NONE => unknown(),
            (
                SMovB32 | SMovB64 | VMovB32 | VMovB64 | VAccvgprReadB32 | VAccvgprWriteB32
                | VAccvgprMovB32,
                Some(to),
            ) => {
                let symbols = [0, 1]
                    .map(|offset| (offset < to.count).then(|| self.source(inst.srcs[0], offset)));
                (0..)
                    .zip(symbols.into_iter().flatten())
                    .try_for_each(|(offset, symbol)| self.move_to(to.part(offset, 1), symbol))
            }
            (VSwapB32, Some(first)) => {
                let Some(second) = inst.defs[1] else {
                    return unknown();
                };
                let (a, b) = (self.read(first), self.read(second));
                self.move_to(first, b)?;
                self.move_to(second, a)
            }
            (VWritelaneB32, Some(vgpr)) => {
                self.check_is_owned(vgpr)?;
                self.lane_registers.insert(vgpr.index);
                self.scalars.insert(
                    self.lane(vgpr.into(), inst.srcs[1])?,
                    self.source(inst.srcs[0], 0),
                );
                Ok(())
            }
            (VReadlaneB32, Some(to)) => {
                let symbol = self.scalars.get(&self.lane(inst.srcs[0], inst.srcs[1])?);
                self.move_to(to, symbol.copied().unwrap_or(Symbol::Junk))
            }
            (VReadfirstlaneB32, Some(to)) if self.is_in_one_lane() => {
                self.move_to(to, self.source(inst.srcs[0], 0))
            }
            (SXorB32 | SXorB64, Some(to))
                if to.overlaps(Reg::EXEC) && inst.srcs[0] == to.into() =>
            {
                self.swap_lanes(inst)
            }
            _ => unknown(),
        }
    }

    /// Makes the lanes on the other side of the fork the active ones.
    fn swap_lanes(&mut self, inst: &Inst) -> Verdict {
        let (Some(saved), false) = (self.saved_exec, self.is_past_body) else {
            return Err("there is no fork here".into());
        };
        self.check_exec_is_restored()?;
        self.check_source(saved.into(), inst.srcs[1])?;
        if let Some(inactive) = &mut self.inactive {
            std::mem::swap(&mut self.active, inactive);
        }
        self.is_swapped = !self.is_swapped;
        Ok(())
    }

    /// The lane that is on among the first 32, if a move has left just one. The others do not
    /// count: they have no scalar slots, and the VGPR that such code writes is taken as lost in
    /// every lane.
    fn only_lane(&self) -> Option<u8> {
        let Symbol::Constant(low) = self.read(Reg::EXEC_LO) else {
            return None;
        };
        low.is_power_of_two().then_some(low.trailing_zeros() as u8)
    }

    fn is_in_one_lane(&self) -> bool {
        self.only_lane().is_some()
    }

    fn source(&self, operand: Operand, offset: u8) -> Symbol {
        match operand {
            // What that lane holds counts as a scalar.
            Operand::Reg(reg) if reg.is_vector() && self.is_in_one_lane() => self
                .scalars
                .get(&Location::Register(PhysReg::new(Bank::Vgpr, reg.index)))
                .copied()
                .unwrap_or(Symbol::Junk),
            Operand::Reg(reg) => self.read(reg.part(offset, 1)),
            Operand::Const(constant) | Operand::Literal(constant) => {
                Symbol::Constant((constant.bits() >> (32 * offset)) as u32)
            }
            Operand::None => Symbol::Junk,
        }
    }

    fn move_to(&mut self, reg: Reg, symbol: Symbol) -> Verdict {
        if reg.overlaps(Reg::EXEC) {
            // What a temporary holds in one lane says nothing of the next.
            for &index in &self.whole_wave_temporaries {
                self.scalars
                    .remove(&Location::Register(PhysReg::new(Bank::Vgpr, index)));
            }
            self.write(reg, symbol);
            return Ok(());
        }
        match PhysReg::of(reg) {
            None => Err(format!("a move writes {reg}")),
            Some(place) if reg.file == RegFile::Vgpr && self.is_in_one_lane() => {
                self.whole_wave_temporaries.insert(reg.index);
                self.active.remove(&Location::Register(place));
                self.scalars.insert(Location::Register(place), symbol);
                self.check_is_owned(reg)
            }
            Some(place) => {
                if place.bank.is_vector() {
                    self.note_vector_move()?;
                    self.scalars.remove(&Location::Register(place));
                }
                self.write_allocated(reg, symbol)
            }
        }
    }

    fn note_vector_move(&mut self) -> Verdict {
        self.has_vector_moves = true;
        if self.is_past_body
            || self.is_awake
            || !self.code.cfg.node(Graph::Lane, self.block).is_reached()
        {
            return Err("a vector moves where EXEC is not the block's lanes".into());
        }
        self.check_exec_is_restored()
    }

    fn lane(&self, vgpr: Operand, lane: Operand) -> Verdict<Location> {
        match (vgpr.reg(), lane.constant()) {
            (Some(vgpr), Some(lane)) if lane < self.code.target.wave_size().into() => {
                Ok(Location::Lane {
                    vgpr: vgpr.index,
                    lane: lane as u8,
                })
            }
            _ => Err("there is no such lane".into()),
        }
    }

    /// The spill slot that a scratch or buffer instruction addresses.
    fn slot(&mut self, inst: &Inst) -> Verdict<Location> {
        let (base, scale) = match inst.opcode.format() {
            rgcn_isa::Format::Mubuf if inst.srcs[1] == Reg::sgpr(0, 4).into() => {
                (inst.srcs[2], self.code.target.wave_size())
            }
            _ => (inst.srcs[1], 1),
        };
        let (frame, index) = (self.kernel.info.frame.base(), inst.srcs[0]);
        let base = match (
            frame,
            self.source(if frame.is_some() { index } else { base }, 0),
        ) {
            (None, _) if base.is_none() && index.is_none() => 0,
            (None, Symbol::Constant(base)) if base % (4 * scale) == 0 && index.is_none() => {
                base / scale
            }
            (Some(frame), _) if base == frame.into() && index.is_none() => 0,
            (Some(frame), Symbol::Constant(index)) if base == frame.into() => index,
            _ => return Err("the address of the slot is not known".into()),
        };
        let (offset, info) = (
            base.wrapping_add_signed(inst.mods.offset()),
            &self.kernel.info,
        );
        let (lane, is_scalar) = (self.only_lane(), self.is_in_one_lane());
        let is_slot = info.inputs.scratch
            && offset % 4 == 0
            && (self.code.function.info.scratch_bytes..info.scratch_bytes).contains(&offset)
            && *self.scratch_kinds.entry(offset).or_insert(is_scalar) == is_scalar;
        match lane {
            _ if !is_slot => Err(format!("scratch offset {offset} is not a slot for this")),
            Some(lane) => Ok(Location::ScalarScratch { offset, lane }),
            None => Ok(Location::Scratch(offset)),
        }
    }
}
