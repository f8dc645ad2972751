//! Places the operands of one instruction, and emits it.
//!
//! First every source is brought into a row. Then the dying ones are freed, and the definitions are placed. If the
//! sources lie so that no window is left, they are packed at the bottom of the file, and it all starts again.

use rgcn_gpus::Generation;
use rgcn_isa::mir::{Bank, Inst, Op, Operand, VReg};
use rgcn_isa::program::Item;
use rgcn_isa::{Format, OperandType, Reg};

use super::mask::Mask;
use super::{Stop, Walk};
use crate::Error;
use crate::constraints::Placement;
use crate::location::{Place, VCC};
use crate::sets::{all_dwords, ones};

pub(super) const MAX_SRCS: usize = rgcn_isa::Inst::MAX_SRCS;
pub(super) const MAX_DEFS: usize = rgcn_isa::Inst::MAX_DEFS;

/// For how many steps the unused part of a load is avoided: writing it would have to wait for the load.
const LOAD_SHADOW: u32 = 48;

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
    is_in_clause: bool,
}

impl Operands {
    pub fn reset(&mut self) {
        self.duplicates.clear();
        (self.fork, self.is_in_clause) = (None, false);
    }

    fn mask_of(regs: &[Option<Reg>], bank: Bank) -> Mask {
        let mut mask = Mask::EMPTY;
        for reg in
            regs.iter().flatten().filter(|&&reg| Place::of(reg).is_some_and(|place| place.bank == bank))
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
    #[inline]
    pub(super) fn instruction(&mut self, index: u32, inst: &Inst) -> Result<(), Stop> {
        if inst.src_range().len() > MAX_SRCS || inst.def_range().len() > MAX_DEFS {
            return Err(Error::Malformed("an instruction has too many operands").into());
        }
        let placement = Placement::of(inst, self.target);
        self.operands.released.clear();
        let sources_are_placed =
            self.find_sources(inst, placement) || self.gather_sources(inst, placement, false)?;
        if !(sources_are_placed && self.place_defs(inst, placement)) {
            self.start_again();
            if !(self.gather_sources(inst, placement, true)? && self.place_defs(inst, placement)) {
                return Err(Stop::Cramped);
            }
        }
        self.flush();
        self.define(inst);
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
            self.registers.occupy(place, value, self.registers.is_constant(value));
        }
    }

    /// Frees the dying sources and chooses the registers of the definitions.
    #[inline]
    fn place_defs(&mut self, inst: &Inst, placement: Placement) -> bool {
        for (src, &dying) in self.function.srcs(inst).iter().zip(&self.demand.dying[inst.src_range()]) {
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
        self.follow_clause(inst);

        let defs = self.function.defs(inst);
        for (position, (def, tie)) in defs.iter().zip(placement.ties).enumerate() {
            let tied = tie.and_then(|source| *self.operands.srcs.get(usize::from(source))?);
            if let (Operand::Virtual(def), Some(reg)) = (def, tied) {
                self.operands.defs[position] = Some(reg.with_count(def.dwords()));
            }
        }
        for (position, &def) in defs.iter().enumerate() {
            if let (Operand::Virtual(def), None) = (def, self.operands.defs[position]) {
                let Some(reg) = self.place_def(inst, placement, position, def) else { return false };
                self.operands.defs[position] = Some(reg);
            }
        }
        true
    }

    /// Keeps [`super::pick::Picker::clause`] up to date.
    #[inline]
    fn follow_clause(&mut self, inst: &Inst) {
        let replays = self.target.xnack_enabled()
            && matches!(inst.op, Op::Machine(opcode) if opcode.is_vmem() || opcode.format() == Format::Smem);
        if replays {
            for bank in [Bank::Sgpr, Bank::Vgpr] {
                self.picker.clause[bank as usize] |= self.operands.read(bank);
            }
        } else if self.operands.is_in_clause {
            self.picker.clause = [Mask::EMPTY; 3];
        }
        self.operands.is_in_clause = replays;
    }

    #[inline]
    fn place_def(&mut self, inst: &Inst, placement: Placement, position: usize, def: VReg) -> Option<Reg> {
        let bank = def.bank();
        let mut barred = if inst.def_range().len() > 1 { self.operands.written(bank) } else { Mask::EMPTY };
        if placement.is_early_clobber {
            if let Some(reg) = self.accumulate_in_place(placement, position, def) {
                return Some(reg);
            }
            barred |= self.operands.read(bank);
        }
        if bank == Bank::Sgpr
            && let Some(reg) = self.place_mask(inst, position, def, &barred)
        {
            return Some(reg);
        }
        let free = self.registers.file(bank).free() & !barred;
        let last_use = self.demand.lives[def.first() as usize].last_use;
        let first = (self.pick_in_group(def, &free))
            .or_else(|| self.addend_register(def, &free, last_use))
            .or_else(|| self.pick(def, free, last_use))
            .or_else(|| {
                let read = self.operands.read(bank);
                self.make_room(def, barred | read & self.registers.file(bank).used, barred | read)
            })?;
        self.registers.file_mut(bank).touched.insert_window(first, def.dwords());
        Some(Place::new(bank, first).reg(def.dwords()))
    }

    /// The accumulator's registers, if it dies here and no other source shares them.
    fn accumulate_in_place(&self, placement: Placement, position: usize, def: VReg) -> Option<Reg> {
        let (srcs, source) =
            (&self.operands.srcs, usize::from(placement.accumulator.filter(|_| position == 0)?));
        let reg =
            srcs.get(source)?.filter(|&reg| Place::of(reg).map(|place| place.bank) == Some(def.bank()))?;
        let is_shared =
            (0..MAX_SRCS).any(|other| other != source && srcs[other].is_some_and(|src| src.overlaps(reg)));
        let free = self.registers.file(def.bank()).free();
        (reg.count == def.dwords() && !is_shared && free.contains_window(reg.index, reg.count)).then_some(reg)
    }

    /// The register of a dying third source, which lets `v_fma` shrink to `v_fmac`.
    #[inline]
    fn addend_register(&self, def: VReg, free: &Mask, last_use: u32) -> Option<u8> {
        let reg = self.operands.srcs[2].filter(|reg| reg.count == def.dwords())?;
        let place = Place::of(reg).filter(|place| place.bank == def.bank())?;
        let is_in_clause = self.picker.clause[def.bank() as usize].contains(place.index);
        (self.fits(def, place.index, free) && !is_in_clause && self.picker.can_lend(place, last_use))
            .then_some(place.index)
    }

    /// VCC for a lane mask that is soon read, since the short encodings imply it; null for one that never is.
    fn place_mask(&self, inst: &Inst, position: usize, def: VReg, barred: &Mask) -> Option<Reg> {
        let Op::Machine(opcode) = inst.op else { return None };
        let vcc = Reg::vcc(self.target.lane_mask_dwords() as u8);
        let is_vector =
            opcode.is_valu() && opcode.defs().get(position).is_some_and(|spec| spec.ty == OperandType::Mask);
        if def.dwords() != vcc.count
            || !(is_vector || opcode.is_salu() && self.operands.srcs.contains(&Some(vcc)))
        {
            return None;
        }
        let is_dead = self.demand.dying[inst.def_range().start + position] == all_dwords(def);
        let is_local = self.demand.lives[def.first() as usize].last_use
            < self.liveness.blocks[self.block as usize].end
            && self.affinities.member(def.first()).is_none();
        let is_free = (self.registers.file(Bank::Sgpr).used | *barred).count_in_window(VCC, vcc.count) == 0;
        let has_null = self.target.generation() >= Generation::Gfx10;
        if is_dead && is_vector && has_null && !(is_free && opcode.has_e32(self.target)) {
            return Some(Reg::NULL);
        }
        (is_free && is_local).then_some(vcc)
    }

    #[inline]
    fn define(&mut self, inst: &Inst) {
        for (position, index) in inst.def_range().enumerate() {
            let (Some(def), Some(first)) =
                (self.function.operands()[index].vreg(), self.operands.defs[position].and_then(Place::of))
            else {
                continue;
            };
            let dead = self.demand.dying[index];
            for (offset, value) in (0..).zip(def.ids()) {
                if dead >> offset & 1 == 0 {
                    self.registers.occupy(first.offset(offset), value, false);
                } else if matches!(inst.op, Op::Machine(opcode) if opcode.memory().is_some()) {
                    self.picker.reserve(first.offset(offset), self.position + LOAD_SHADOW);
                }
            }
            self.settle_group(def, first);
        }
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
        for ((out, src), reg) in srcs.iter_mut().zip(self.function.srcs(inst)).zip(self.operands.srcs) {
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
                Item::Inst(rgcn_isa::Inst { defs, srcs, mods: inst.mods, ..rgcn_isa::Inst::bare(opcode) })
            }
            (Op::Wait(pending), _) => Item::Wait(pending),
            (Op::GlobalAddress(global), Some(def)) => {
                Item::GlobalAddress { sgpr: def.index, global, offset: inst.mods.offset() }
            }
            (Op::Fork { .. }, Some(saved)) => return self.operands.fork = Some((index, saved, srcs[0])),
            (Op::Copy | Op::GlobalAddress(_) | Op::Fork { .. }, _) => return,
        };
        self.note_origin(index);
        self.emit(item);
    }
}
