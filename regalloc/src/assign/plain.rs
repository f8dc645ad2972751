//! The short way for most instructions: no ties, the sources in place, and a free register for the result.

use rgcn_isa::Reg;
use rgcn_isa::mir::{Inst, Op, Operand, VReg};

use super::Walk;
use super::instruction::{MAX_DEFS, MAX_SRCS};
use crate::location::Place;
use crate::steps::Traits;

impl Walk<'_> {
    /// As [`Self::plain_instruction`], for one that is [`Traits::NARROW`].
    #[inline]
    pub(super) fn narrow_instruction(&mut self, index: u32, inst: &Inst, traits: Traits) -> bool {
        let operands = inst.def_range().start..inst.src_range().end;
        let (Op::Machine(opcode), [Operand::Virtual(def), srcs @ ..], [dead, dying @ ..]) =
            (inst.op, &self.function.operands()[operands.clone()], &self.liveness.dying[operands])
        else {
            return false;
        };
        if srcs.len() > MAX_SRCS || self.registers.file(def.bank()).free().is_empty() {
            return false;
        }
        let mut out = rgcn_isa::Inst { mods: inst.mods, ..rgcn_isa::Inst::bare(opcode) };
        for (out, src) in out.srcs.iter_mut().zip(srcs) {
            if let Operand::Virtual(src) = *src {
                let Some(place) = self.registers.place(src.first()) else { return false };
                *out = rgcn_isa::Operand::Reg(place.reg(1));
            } else if let Operand::Const(constant) = *src {
                *out = rgcn_isa::Operand::Const(constant);
            }
        }
        for (src, &dying) in srcs.iter().zip(dying) {
            if let (1.., Operand::Virtual(src)) = (dying, src) {
                self.registers.release(src.first());
            }
        }
        if self.tracks_clauses {
            self.follow_clause(traits, out.src_regs());
        }
        out.defs[0] = match self.place_single(def.dword(0), *dead, &out) {
            Some(place) => Some(place.reg(1)),
            None => self.plain_def(*def, *dead, traits, &out),
        };
        self.note_origin(index);
        self.emit(out);
        true
    }

    /// Gives a live VGPR of no group the register that [`Self::plain_def`] would.
    #[inline]
    fn place_single(&mut self, def: VReg, dead: u32, out: &rgcn_isa::Inst) -> Option<Place> {
        let is_simple = dead == 0 && def.bank().is_vector();
        if !is_simple || self.affinities.member(def.first()).is_some() {
            return None;
        }
        let free = self.registers.file(def.bank()).free();
        let index = self
            .addend_register(def, &free, out.srcs[2].reg())
            .or_else(|| self.pick_first(def.bank(), free))?;
        let place = Place::new(def.bank(), index);
        self.registers.touch(place);
        self.registers.occupy(place, def.first(), false);
        Some(place)
    }

    /// Emits the instruction, or changes nothing and returns `false`.
    pub(super) fn plain_instruction(&mut self, index: u32, inst: &Inst, traits: Traits) -> bool {
        let (Op::Machine(opcode), defs, srcs) = (inst.op, self.function.defs(inst), self.function.srcs(inst))
        else {
            return false;
        };
        if srcs.len() > MAX_SRCS || defs.len() > MAX_DEFS {
            return false;
        }
        let mut out = rgcn_isa::Inst { mods: inst.mods, ..rgcn_isa::Inst::bare(opcode) };
        for (out, src) in out.srcs.iter_mut().zip(srcs) {
            *out = match *src {
                Operand::Virtual(src) => match self.registers.run(src, self.alignment(src)) {
                    Some(first) => rgcn_isa::Operand::Reg(first.reg(src.dwords())),
                    None => return false,
                },
                Operand::Const(constant) => rgcn_isa::Operand::Const(constant),
                Operand::Physical(reg) => rgcn_isa::Operand::Reg(reg),
                _ => continue,
            };
        }
        if !self.has_room_for(defs) {
            return false;
        }

        for (src, &dying) in srcs.iter().zip(&self.liveness.dying[inst.src_range()]) {
            if let (1.., Operand::Virtual(src)) = (dying, src) {
                self.registers.release_some(*src, dying);
            }
        }
        if self.tracks_clauses {
            self.follow_clause(traits, out.src_regs());
        }
        for (position, (&def, &dead)) in defs.iter().zip(&self.liveness.dying[inst.def_range()]).enumerate() {
            out.defs[position] = match def {
                Operand::Virtual(def) => self.plain_def(def, dead, traits, &out),
                Operand::Physical(reg) => Some(reg),
                _ => None,
            };
        }
        self.note_origin(index);
        self.emit(out);
        true
    }

    /// Whether each definition has a window even before any source has died. They are in different banks.
    #[inline]
    fn has_room_for(&self, defs: &[Operand]) -> bool {
        let has_room = |def: &Operand| {
            let Operand::Virtual(def) = *def else { return true };
            let free = self.registers.file(def.bank()).free();
            !free.window_starts(def.dwords(), self.alignment(def)).is_empty()
        };
        match defs {
            [def] => has_room(def),
            [Operand::Virtual(first), Operand::Virtual(second)] if first.bank() == second.bank() => false,
            _ => defs.iter().all(has_room),
        }
    }

    fn plain_def(&mut self, def: VReg, dead: u32, traits: Traits, out: &rgcn_isa::Inst) -> Option<Reg> {
        let mask =
            (!def.bank().is_vector()).then(|| self.place_mask(def, dead, traits, out, false)).flatten();
        let reg = match mask {
            Some(reg) => reg,
            None => {
                let free = self.registers.file(def.bank()).free();
                Place::new(def.bank(), self.pick_for_def(def, free, out.srcs[2].reg())?).reg(def.dwords())
            }
        };
        self.define(def, reg, dead, traits);
        Some(reg)
    }
}
