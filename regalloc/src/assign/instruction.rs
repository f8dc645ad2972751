//! Places the operands of one instruction, and emits it.
//!
//! First every source is brought into a row. Then the dying ones are freed, and the definitions are
//! placed. If the sources lie so that no window is left, they are packed at the bottom of the file,
//! and it all starts again.

use rgcn_isa::Reg;
use rgcn_isa::mir::{Bank, Inst, Op, Operand, VReg};
use rgcn_isa::program::Item;

use super::mask::Mask;
use super::{Stop, Walk};
use crate::Error;
use crate::constraints::Placement;
use crate::location::{Place, VCC};
use crate::sets::ones;
use crate::steps::Traits;

pub(super) const MAX_SRCS: usize = rgcn_isa::Inst::MAX_SRCS;
pub(super) const MAX_DEFS: usize = rgcn_isa::Inst::MAX_DEFS;

/// The operands of the instruction at hand.
#[derive(Default)]
pub(super) struct Operands {
    pub srcs: [Option<Reg>; MAX_SRCS],
    pub defs: [Option<Reg>; MAX_DEFS],
    pub duplicates: Vec<Place>,
    /// The dying sources that have been freed, in case that must be undone.
    released: Vec<(Place, u32)>,
    /// A fork's instruction, saved EXEC and condition. It is emitted with its edges.
    pub fork: Option<(u32, Reg, rgcn_isa::Operand)>,
}

impl Operands {
    pub fn reset(&mut self) {
        self.duplicates.clear();
        self.fork = None;
    }

    fn mask_of(regs: &[Option<Reg>], bank: Bank) -> Mask {
        let mut mask = Mask::EMPTY;
        for reg in regs
            .iter()
            .flatten()
            .filter(|&&reg| Place::of(reg).is_some_and(|place| place.bank == bank))
        {
            mask.insert_window(reg.index, reg.count);
        }
        mask
    }

    pub fn read(&self, bank: Bank) -> Mask {
        Operands::mask_of(&self.srcs, bank)
    }

    pub fn written(&self, bank: Bank) -> Mask {
        Operands::mask_of(&self.defs, bank)
    }
}

impl Walk<'_> {
    pub(super) fn instruction(
        &mut self,
        index: u32,
        inst: &Inst,
        traits: Traits,
    ) -> Result<(), Stop> {
        if inst.src_range().len() > MAX_SRCS || inst.def_range().len() > MAX_DEFS {
            return Err(Error::Malformed("an instruction has too many operands").into());
        }
        let placement = Placement::of(inst, self.target);
        self.operands.released.clear();
        let sources_are_placed =
            self.find_sources(inst, placement) || self.gather_sources(inst, placement, false)?;
        if !(sources_are_placed && self.place_defs(inst, traits, placement)) {
            self.start_again();
            if !(self.gather_sources(inst, placement, true)?
                && self.place_defs(inst, traits, placement))
            {
                return Err(Stop::Cramped);
            }
        }
        self.flush();
        for (position, (def, &dead)) in self
            .function
            .defs(inst)
            .iter()
            .zip(&self.liveness.dying[inst.def_range()])
            .enumerate()
        {
            if let (Some(def), Some(reg)) = (def.vreg(), self.operands.defs[position]) {
                self.define(def, reg, dead, traits);
            }
        }
        self.emit_instruction(index, inst);
        Ok(())
    }

    /// Undoes what [`Self::place_defs`] freed, and forgets the duplicates.
    #[cold]
    fn start_again(&mut self) {
        self.flush();
        while let Some(place) = self.operands.duplicates.pop() {
            self.registers.vacate(place);
        }
        while let Some((place, value)) = self.operands.released.pop() {
            self.registers
                .occupy(place, value, self.registers.is_constant(value));
        }
    }

    /// Frees the dying sources and chooses the registers of the definitions.
    #[inline]
    fn place_defs(&mut self, inst: &Inst, traits: Traits, placement: Placement) -> bool {
        for (src, &dying) in self
            .function
            .srcs(inst)
            .iter()
            .zip(&self.liveness.dying[inst.src_range()])
        {
            let Some(src) = src.vreg() else { continue };
            for value in ones(dying.into()).map(|offset| src.first() + offset) {
                if let Some(place) = self.registers.release(value) {
                    self.operands.released.push((place, value));
                }
            }
        }
        while let Some(place) = self.operands.duplicates.pop() {
            self.registers.vacate(place);
        }
        if self.tracks_clauses {
            self.follow_clause(traits, self.operands.srcs.into_iter().flatten());
        }

        let defs = self.function.defs(inst);
        for (position, (def, tie)) in defs.iter().zip(placement.ties).enumerate() {
            let tied = tie.and_then(|source| *self.operands.srcs.get(usize::from(source))?);
            if let (Operand::Virtual(def), Some(reg)) = (def, tied) {
                self.operands.defs[position] = Some(reg.with_count(def.dwords()));
            }
        }
        for (position, &def) in defs.iter().enumerate() {
            if let (Operand::Virtual(def), None) = (def, self.operands.defs[position]) {
                let Some(reg) = self.place_def(inst, traits, placement, position, def) else {
                    return false;
                };
                self.operands.defs[position] = Some(reg);
            }
        }
        true
    }

    fn place_def(
        &mut self,
        inst: &Inst,
        traits: Traits,
        placement: Placement,
        position: usize,
        def: VReg,
    ) -> Option<Reg> {
        let bank = def.bank();
        let mut barred = self.operands.written(bank);
        if placement.is_early_clobber {
            if let Some(reg) = self.accumulate_in_place(placement, position, def) {
                return Some(reg);
            }
            barred |= self.operands.read(bank);
        }
        if let (Bank::Sgpr, Op::Machine(opcode), true) =
            (bank, inst.op, traits.contains(Traits::DEFINES_MASK))
        {
            let dead = self.liveness.dying[inst.def_range().start + position];
            if let Some(reg) =
                self.place_mask(def, dead, traits, (opcode, [None; 2]), barred.contains(VCC))
            {
                return Some(reg);
            }
        }
        let free = self.registers.file(bank).free() & !barred;
        let first = self
            .pick_for_def(def, free, self.operands.srcs[2])
            .or_else(|| {
                let read = self.operands.read(bank);
                self.make_room(
                    def,
                    barred | read & self.registers.file(bank).used,
                    barred | read,
                )
            })?;
        self.registers
            .file_mut(bank)
            .touched
            .insert_window(first, def.dwords());
        Some(Place::new(bank, first).reg(def.dwords()))
    }

    /// The accumulator's registers, if it dies here and no other source shares them.
    fn accumulate_in_place(&self, placement: Placement, position: usize, def: VReg) -> Option<Reg> {
        let (srcs, source) = (
            &self.operands.srcs,
            usize::from(placement.accumulator.filter(|_| position == 0)?),
        );
        let reg = srcs
            .get(source)?
            .filter(|&reg| Place::of(reg).map(|place| place.bank) == Some(def.bank()))?;
        let is_shared = (0..MAX_SRCS)
            .any(|other| other != source && srcs[other].is_some_and(|src| src.overlaps(reg)));
        let free = self.registers.file(def.bank()).free();
        (reg.count == def.dwords() && !is_shared && free.contains_window(reg.index, reg.count))
            .then_some(reg)
    }

    #[inline]
    fn emit_instruction(&mut self, index: u32, inst: &Inst) {
        let mut defs = self.operands.defs;
        for (reg, def) in defs.iter_mut().zip(self.function.defs(inst)) {
            if let Operand::Physical(physical) = *def {
                *reg = Some(physical);
            }
        }
        let mut srcs = [rgcn_isa::Operand::None; MAX_SRCS];
        for ((out, src), reg) in srcs
            .iter_mut()
            .zip(self.function.srcs(inst))
            .zip(self.operands.srcs)
        {
            *out = match *src {
                Operand::Const(constant) => rgcn_isa::Operand::Const(constant),
                Operand::Physical(reg) => reg.into(),
                _ => reg.into(),
            };
        }
        let item = match (inst.op, defs[0]) {
            (Op::Machine(opcode), _) => {
                // Further sources are implicit: VCC, or the old value under a DPP move.
                srcs[opcode.srcs().len()..].fill(rgcn_isa::Operand::None);
                Item::Inst(rgcn_isa::Inst {
                    defs,
                    srcs,
                    mods: inst.mods,
                    ..rgcn_isa::Inst::bare(opcode)
                })
            }
            (Op::Wait(pending), _) => Item::Wait(pending),
            (Op::GlobalAddress(global), Some(def)) => Item::GlobalAddress {
                sgpr: def.index,
                global,
                offset: inst.mods.offset(),
            },
            (Op::Fork { .. }, Some(saved)) => {
                return self.operands.fork = Some((index, saved, srcs[0]));
            }
            (
                Op::Copy | Op::GlobalAddress(_) | Op::Fork { .. } | Op::Assembly(_) | Op::Call(_),
                _,
            ) => return,
        };
        self.note_origin(index);
        self.emit(item);
    }
}
