//! The short way for most instructions: no ties, the sources in place, and a free register for the
//! result.

use rgcn_isa::mir::{Inst, Op, Operand, VReg};
use rgcn_isa::program::Item;
use rgcn_isa::{Opcode, Reg};

use super::Walk;
use super::instruction::{MAX_DEFS, MAX_SRCS};
use crate::location::Place;
use crate::steps::Traits;

const MAX_NARROW_SRCS: usize = 3;

impl Walk<'_> {
    /// As [`Self::plain_instruction`], for one that is [`Traits::NARROW`].
    #[inline]
    pub(super) fn narrow_instruction(&mut self, index: u32, inst: &Inst, traits: Traits) -> bool {
        let operands = inst.def_range().start..inst.src_range().end;
        let (Op::Machine(opcode), [Operand::Virtual(def), srcs @ ..], [dead, dying @ ..]) = (
            inst.op,
            &self.function.operands()[operands.clone()],
            &self.liveness.dying[operands],
        ) else {
            return false;
        };
        if srcs.len() > MAX_NARROW_SRCS || self.registers.file(def.bank()).is_full() {
            return false;
        }
        let mut regs = [None; MAX_NARROW_SRCS];
        for (reg, src) in regs.iter_mut().zip(srcs) {
            if let Operand::Virtual(src) = *src {
                let Some(place) = self.registers.place(src.first()) else {
                    return false;
                };
                *reg = Some(place.reg(1));
            }
        }
        for (src, &dying) in srcs.iter().zip(dying) {
            if let (1.., Operand::Virtual(src)) = (dying, src) {
                self.registers.release(src.first());
            }
        }
        if self.tracks_clauses {
            self.follow_clause(traits, regs.into_iter().flatten());
        }
        let result = match self.place_single(def.dword(0), *dead, traits, regs) {
            Some(place) => Some(place.reg(1)),
            None => self.plain_def(*def, *dead, traits, opcode, regs),
        };
        self.note_origin(index);
        // Written in its place, since copying what was just stored byte by byte stalls the host.
        self.emit(const { Item::Inst(rgcn_isa::Inst::bare(Opcode::SNop)) });
        if let Some(Item::Inst(out)) = self.kernel.items.last_mut() {
            (out.opcode, out.mods, out.defs[0]) = (opcode, inst.mods, result);
            for ((out, src), reg) in out.srcs.iter_mut().zip(srcs).zip(regs) {
                *out = if let Operand::Const(constant) = *src {
                    rgcn_isa::Operand::Const(constant)
                } else {
                    reg.into()
                };
            }
        }
        true
    }

    /// Gives a live value of no group that is not a lane mask the register that [`Self::plain_def`]
    /// would.
    #[inline(always)]
    fn place_single(
        &mut self,
        def: VReg,
        dead: u32,
        traits: Traits,
        regs: [Option<Reg>; 3],
    ) -> Option<Place> {
        let may_be_mask =
            || traits.contains(Traits::DEFINES_MASK) || regs[..2].contains(&Some(Reg::VCC_LO));
        if dead != 0
            || !def.bank().is_vector() && may_be_mask()
            || self.affinities.member(def.first()).is_some()
        {
            return None;
        }
        let index = regs[2]
            .and_then(|addend| {
                self.addend_register(def, &self.registers.file(def.bank()).free(), Some(addend))
            })
            .or_else(|| self.pick_first_free(def.bank()))?;
        let place = Place::new(def.bank(), index);
        self.registers.touch(place);
        self.registers.occupy(place, def.first(), false);
        Some(place)
    }

    /// Emits the instruction, or changes nothing and returns `false`.
    pub(super) fn plain_instruction(&mut self, index: u32, inst: &Inst, traits: Traits) -> bool {
        let (Op::Machine(opcode), defs, srcs) =
            (inst.op, self.function.defs(inst), self.function.srcs(inst))
        else {
            return false;
        };
        if srcs.len() > MAX_SRCS || defs.len() > MAX_DEFS {
            return false;
        }
        let mut out = rgcn_isa::Inst {
            mods: inst.mods,
            ..rgcn_isa::Inst::bare(opcode)
        };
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
        for (position, (&def, &dead)) in defs
            .iter()
            .zip(&self.liveness.dying[inst.def_range()])
            .enumerate()
        {
            out.defs[position] = match def {
                Operand::Virtual(def) => self.plain_def(
                    def,
                    dead,
                    traits,
                    opcode,
                    [0, 1, 2].map(|at| out.srcs[at].reg()),
                ),
                Operand::Physical(reg) => Some(reg),
                _ => None,
            };
        }
        self.note_origin(index);
        self.emit(out);
        true
    }

    /// Whether each definition has a window even before any source has died. They are in different
    /// banks.
    #[inline]
    fn has_room_for(&self, defs: &[Operand]) -> bool {
        let has_room = |def: &Operand| {
            let Operand::Virtual(def) = *def else {
                return true;
            };
            let file = self.registers.file(def.bank());
            if def.dwords() == 1 {
                !file.is_full()
            } else {
                file.free()
                    .first_window(def.dwords(), self.alignment(def))
                    .is_some()
            }
        };
        match defs {
            [def] => has_room(def),
            [Operand::Virtual(first), Operand::Virtual(second)]
                if first.bank() == second.bank() =>
            {
                false
            }
            _ => defs.iter().all(has_room),
        }
    }

    fn plain_def(
        &mut self,
        def: VReg,
        dead: u32,
        traits: Traits,
        opcode: Opcode,
        regs: [Option<Reg>; 3],
    ) -> Option<Reg> {
        let mask = (!def.bank().is_vector())
            .then(|| self.place_mask(def, dead, traits, (opcode, [regs[0], regs[1]]), false))
            .flatten();
        let reg = match mask {
            Some(reg) => reg,
            None => {
                let free = self.registers.file(def.bank()).free();
                Place::new(def.bank(), self.pick_for_def(def, free, regs[2])?).reg(def.dwords())
            }
        };
        self.define(def, reg, dead, traits);
        Some(reg)
    }
}
