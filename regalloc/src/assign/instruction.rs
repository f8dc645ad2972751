//! Places the operands of one instruction, and emits it.
//!
//! First every source is brought into a row. Then the dying ones are freed, and the definitions are
//! placed. If the sources lie so that no window is left, they are packed at the bottom of the file,
//! and it all starts again.

use rgcn_isa::mir::{Bank, Inst, Op, Operand, VReg};
use rgcn_isa::program::Item;
use rgcn_isa::{Opcode, Reg};

use super::mask::Mask;
use super::{Stop, Walk};
use crate::Error;
use crate::constraints::Placement;
use crate::location::{PhysReg, VCC};
use crate::sets::{by_width, ones};
use crate::steps::Traits;

pub(super) const MAX_SRCS: usize = rgcn_isa::Inst::MAX_SRCS;
pub(super) const MAX_DEFS: usize = rgcn_isa::Inst::MAX_DEFS;

/// The operands of the instruction at hand.
#[derive(Default)]
pub(super) struct Operands {
    pub srcs: [Option<Reg>; MAX_SRCS],
    pub defs: [Option<Reg>; MAX_DEFS],
    pub duplicates: Vec<PhysReg>,
    /// The dying sources that have been freed, in case that must be undone.
    released: Vec<(PhysReg, u32)>,
    /// A fork's instruction, saved EXEC and condition. It is emitted with its edges.
    pub fork: Option<(u32, Reg, rgcn_isa::Operand)>,
}

impl Operands {
    pub fn reset(&mut self) {
        self.duplicates.clear();
        self.released.clear();
        self.fork = None;
    }

    fn mask_of(regs: &[Option<Reg>], bank: Bank) -> Mask {
        let mut mask = Mask::EMPTY;
        for reg in regs
            .iter()
            .flatten()
            .filter(|&&reg| PhysReg::of(reg).is_some_and(|place| place.bank == bank))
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
    #[inline(always)]
    pub(super) fn instruction(
        &mut self,
        index: u32,
        inst: &Inst,
        traits: Traits,
    ) -> Result<(), Stop> {
        // Few have constraints, and the others' copy of the code then asks for none.
        if traits.intersects(Traits::PLACED | Traits::HAS_FIXED_OPERAND) {
            self.constrained_instruction(index, inst, traits)
        } else {
            let traits = traits - Traits::HAS_FIXED_OPERAND;
            self.place_and_emit(index, inst, traits, Placement::default())
        }
    }

    #[inline(never)]
    fn constrained_instruction(
        &mut self,
        index: u32,
        inst: &Inst,
        traits: Traits,
    ) -> Result<(), Stop> {
        let placement = if traits.contains(Traits::PLACED) {
            Placement::of(inst, self.target)
        } else {
            Placement::default()
        };
        self.place_and_emit(index, inst, traits, placement)
    }

    #[inline(always)]
    fn place_and_emit(
        &mut self,
        index: u32,
        inst: &Inst,
        traits: Traits,
        placement: Placement,
    ) -> Result<(), Stop> {
        let (defs, srcs) = (self.function.defs(inst), self.function.srcs(inst));
        if srcs.len() > MAX_SRCS || defs.len() > MAX_DEFS {
            return Err(Error::Malformed("an instruction has too many operands").into());
        }
        let are_in_place =
            !traits.contains(Traits::HAS_FIXED_OPERAND) && self.find_sources(inst, srcs, placement);
        let is_placed = (are_in_place || self.gather_sources(inst, placement, false)?)
            && self.place_defs(inst, (defs, srcs), traits, placement);
        if !is_placed {
            self.place_packed(inst, traits, placement)?;
        }
        self.operands.released.clear();
        self.flush();
        for (position, def) in defs.iter().enumerate() {
            let dead = self.liveness.dying[inst.def_range().start + position];
            match (*def, self.operands.defs[position]) {
                (Operand::Virtual(def) | Operand::Fixed(def, _), Some(reg)) => {
                    by_width!(def, self.define(def, reg, dead, traits))
                }
                (Operand::Physical(reg), _) => self.operands.defs[position] = Some(reg),
                _ => {}
            }
        }
        match inst.op {
            Op::Machine(opcode) => self.emit_machine(index, opcode, inst, srcs),
            _ => self.emit_pseudo(index, inst, srcs),
        }
        Ok(())
    }

    /// Undoes what [`Self::place_defs`] freed, forgets the duplicates, and starts again with the
    /// sources packed.
    #[cold]
    fn place_packed(
        &mut self,
        inst: &Inst,
        traits: Traits,
        placement: Placement,
    ) -> Result<(), Stop> {
        self.flush();
        while let Some(place) = self.operands.duplicates.pop() {
            self.registers.vacate(place);
        }
        while let Some((place, value)) = self.operands.released.pop() {
            self.registers
                .occupy(place, value, self.registers.is_constant(value));
        }
        let operands = (self.function.defs(inst), self.function.srcs(inst));
        let is_placed = self.gather_sources(inst, placement, true)?
            && self.place_defs(inst, operands, traits, placement);
        is_placed.then_some(()).ok_or(Stop::OutOfSpares)
    }

    /// Frees the dying sources and chooses the registers of the definitions.
    #[inline(always)]
    fn place_defs(
        &mut self,
        inst: &Inst,
        (defs, srcs): (&[Operand], &[Operand]),
        traits: Traits,
        placement: Placement,
    ) -> bool {
        let dying = &self.liveness.dying[inst.src_range().start..][..srcs.len()];
        for (src, &dying) in srcs.iter().zip(dying) {
            if dying == 0 {
                continue;
            }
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

        if placement.ties != [None; 2] {
            self.place_tied_defs(defs, placement);
        }
        for (position, &def) in defs.iter().enumerate() {
            if let (Operand::Virtual(def), None) = (def, self.operands.defs[position]) {
                let reg = by_width!(def, self.place_def(inst, traits, placement, position, def));
                if reg.is_none() {
                    return false;
                }
                self.operands.defs[position] = reg;
            }
        }
        true
    }

    fn place_tied_defs(&mut self, defs: &[Operand], placement: Placement) {
        for (position, (def, tie)) in defs.iter().zip(placement.ties).enumerate() {
            let tied = tie.and_then(|source| *self.operands.srcs.get(usize::from(source))?);
            if let (Operand::Virtual(def), Some(reg)) = (def, tied) {
                self.operands.defs[position] = Some(reg.with_count(def.dwords()));
            }
        }
    }

    #[inline(always)]
    fn place_def(
        &mut self,
        inst: &Inst,
        traits: Traits,
        placement: Placement,
        position: usize,
        def: VReg,
    ) -> Option<Reg> {
        let (bank, mut barred) = (def.bank(), Mask::EMPTY);
        if inst.def_range().len() > 1 {
            barred = self.operands.written(bank);
        }
        if placement.is_early_clobber {
            if let Some(reg) = self.accumulate_in_place(placement, position, def) {
                return Some(reg);
            }
            barred |= self.operands.read(bank);
        }
        if let (Bank::Sgpr, Op::Machine(opcode)) = (bank, inst.op) {
            let [first, second, ..] = self.operands.srcs;
            let dead = self.liveness.dying[inst.def_range().start + position];
            let operation = (opcode, [first, second]);
            if let Some(reg) = self.place_mask(def, dead, traits, operation, barred.contains(VCC)) {
                return Some(reg);
            }
        }
        let free = self.registers.file(bank).free() & !barred;
        let first = match self.pick_for_def(def, free, self.operands.srcs[2]) {
            Some(first) => first,
            None => self.make_room_for_def(def, barred)?,
        };
        // Making room for the next definition, or moves that are still to come, may take a
        // register that nothing has touched.
        if inst.def_range().len() > 1 || !self.shuffle.is_empty() {
            let touched = &mut self.registers.file_mut(bank).touched;
            touched.insert_window(first, def.dwords());
        }
        Some(PhysReg::new(bank, first).reg(def.dwords()))
    }

    #[cold]
    fn make_room_for_def(&mut self, def: VReg, barred: Mask) -> Option<u8> {
        let (read, used) = (
            self.operands.read(def.bank()),
            self.registers.file(def.bank()).used,
        );
        self.make_room(def, barred | read & used, barred | read)
    }

    /// The accumulator's registers, if it dies here and no other source shares them.
    fn accumulate_in_place(&self, placement: Placement, position: usize, def: VReg) -> Option<Reg> {
        let (srcs, source) = (
            &self.operands.srcs,
            usize::from(placement.accumulator.filter(|_| position == 0)?),
        );
        let reg = srcs
            .get(source)?
            .filter(|&reg| PhysReg::of(reg).map(|place| place.bank) == Some(def.bank()))?;
        let is_shared = (0..MAX_SRCS)
            .any(|other| other != source && srcs[other].is_some_and(|src| src.overlaps(reg)));
        let free = self.registers.file(def.bank()).free();
        (reg.count == def.dwords() && !is_shared && free.contains_window(reg.index, reg.count))
            .then_some(reg)
    }

    #[inline(always)]
    fn emit_machine(&mut self, index: u32, opcode: Opcode, inst: &Inst, srcs: &[Operand]) {
        self.note_origin(index);
        // Written in its place, since copying what was just stored byte by byte stalls the host.
        self.emit(const { Item::Inst(rgcn_isa::Inst::bare(Opcode::SNop)) });
        if let Some(Item::Inst(out)) = self.kernel.items.last_mut() {
            (out.opcode, out.mods, out.defs) = (opcode, inst.mods, self.operands.defs);
            // Further sources are implicit: VCC, or the old value under a DPP move.
            let explicit = srcs.len().min(opcode.srcs().len());
            for (source, src) in srcs[..explicit].iter().enumerate() {
                match (self.operands.srcs[source], src) {
                    (Some(reg), _) | (_, &Operand::Physical(reg)) => out.srcs[source] = reg.into(),
                    (_, &src) => out.srcs[source] = assigned(src, None),
                }
            }
        }
    }

    fn emit_pseudo(&mut self, index: u32, inst: &Inst, srcs: &[Operand]) {
        let item = match (inst.op, self.operands.defs[0]) {
            (Op::Wait(pending), _) => Item::Wait(pending),
            (Op::Marker(marker), _) => Item::Marker(marker),
            (Op::GlobalAddress(global), Some(def)) => Item::GlobalAddress {
                sgpr: def.index,
                global,
                offset: inst.mods.offset(),
            },
            (Op::Fork { .. }, Some(saved)) => {
                let condition = assigned(srcs[0], self.operands.srcs[0]);
                return self.operands.fork = Some((index, saved, condition));
            }
            _ => return,
        };
        self.note_origin(index);
        self.emit(item);
    }
}

/// A source as the hardware takes it, given the register of a virtual one.
#[inline(always)]
fn assigned(src: Operand, reg: Option<Reg>) -> rgcn_isa::Operand {
    match src {
        Operand::Const(constant) => rgcn_isa::Operand::Const(constant),
        Operand::Physical(reg) => reg.into(),
        _ => reg.into(),
    }
}
