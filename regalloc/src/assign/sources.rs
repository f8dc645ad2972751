//! Brings the sources of an instruction into registers, each in an aligned row.

use rgcn_isa::Reg;
use rgcn_isa::mir::{Inst, Operand, VReg};

use super::Walk;
use super::instruction::{MAX_DEFS, MAX_SRCS};
use super::mask::Mask;
use super::registers::DUPLICATE;
use crate::Error;
use crate::constraints::Placement;
use crate::location::{Location, PhysReg};
use crate::sets::{all_dwords, by_width};

/// What is wanted of one source that is not where it can be read.
struct Request {
    src: VReg,
    /// The first register, if there is no choice.
    window: Option<u8>,
    /// The registers of the operands that have been placed.
    kept: Mask,
    /// Whether the value stays where it is, and the instruction reads a duplicate.
    duplicate: bool,
    /// The definition that takes the duplicate's registers over.
    tied_def: Option<VReg>,
}

impl Walk<'_> {
    /// Notes where the sources are, and says whether all can be read from there. No operand may
    /// be fixed.
    #[inline(always)]
    pub(super) fn find_sources(
        &mut self,
        inst: &Inst,
        srcs: &[Operand],
        placement: Placement,
    ) -> bool {
        (self.operands.srcs, self.operands.defs) = ([None; MAX_SRCS], [None; MAX_DEFS]);
        for (source, src) in srcs.iter().enumerate() {
            if let Operand::Virtual(src) = *src {
                let Some(reg) = by_width!(src, self.in_a_row(src)) else {
                    return false;
                };
                self.operands.srcs[source] = Some(reg);
            }
        }
        let mut tied = placement.ties.into_iter().flatten();
        !tied.any(|source| self.needs_duplicate(inst, placement, source.into()))
    }

    /// The registers of `src`, if an instruction can name them.
    #[inline(always)]
    fn in_a_row(&self, src: VReg) -> Option<Reg> {
        let first = self.registers.run(src, self.alignment(src))?;
        debug_assert_eq!(first.bank, src.bank());
        Some(PhysReg::new(src.bank(), first.index).reg(src.dwords()))
    }

    /// Whether a definition overwrites this source while its value is still needed.
    fn needs_duplicate(&self, inst: &Inst, placement: Placement, source: usize) -> bool {
        let Some(tied) = placement
            .ties
            .iter()
            .position(|&tie| tie == Some(source as u8))
        else {
            return false;
        };
        let Some(def) = self
            .function
            .defs(inst)
            .get(tied)
            .and_then(|def| def.vreg())
        else {
            return false;
        };
        let srcs = self.function.srcs(inst);
        let Some(src) = srcs.get(source).and_then(|src| src.vreg()) else {
            return false;
        };
        let overlaps = |other: VReg| other.first() < src.ids().end && src.first() < other.ids().end;
        let is_shared = (placement.is_early_clobber || tied == 1)
            && (0..srcs.len())
                .any(|other| other != source && srcs[other].vreg().is_some_and(overlaps));
        is_shared
            || !src
                .ids()
                .take(def.dwords().into())
                .all(|value| self.dies_at(inst, value))
    }

    fn dies_at(&self, inst: &Inst, value: u32) -> bool {
        self.function
            .srcs(inst)
            .iter()
            .zip(&self.liveness.dying[inst.src_range()])
            .any(|(src, dying)| {
                src.vreg().is_some_and(|src| {
                    src.ids().contains(&value) && dying >> (value - src.first()) & 1 != 0
                })
            })
    }

    /// Brings each source into a row, the fixed and the widest first. With `pack`, as low as each
    /// can go.
    pub(super) fn gather_sources(
        &mut self,
        inst: &Inst,
        placement: Placement,
        pack: bool,
    ) -> Result<bool, Error> {
        let (srcs, dying) = (
            self.function.srcs(inst),
            &self.liveness.dying[inst.src_range()],
        );
        (self.operands.srcs, self.operands.defs) = ([None; MAX_SRCS], [None; MAX_DEFS]);
        self.clear_fixed_defs(inst)?;

        let key = |source: usize| {
            let is_in_a_row = srcs[source]
                .vreg()
                .is_some_and(|src| self.registers.run(src, self.alignment(src)).is_some());
            let is_ready = !pack && is_in_a_row && !self.needs_duplicate(inst, placement, source);
            (
                !matches!(srcs[source], Operand::Fixed(..)),
                !is_ready,
                u8::MAX - srcs[source].dwords(),
                source as u8,
            )
        };
        let mut order = [Default::default(); MAX_SRCS];
        let order = &mut order[..srcs.len()];
        (order.iter_mut().enumerate()).for_each(|(source, entry)| *entry = key(source));
        order.sort_unstable();
        for source in order.iter().map(|&(.., source)| usize::from(source)) {
            let Some(src) = srcs[source].vreg() else {
                continue;
            };
            let current = self.registers.run(src, self.alignment(src));
            let kept = self.operands.read(src.bank()) | self.operands.written(src.bank());
            let duplicate = self.needs_duplicate(inst, placement, source);
            let tied = placement
                .ties
                .iter()
                .position(|&tie| duplicate && tie == Some(source as u8));
            let tied_def = tied
                .and_then(|def| self.function.defs(inst)[def].vreg())
                .filter(|def| def.dwords() == src.dwords());
            let mut request = Request {
                src,
                window: None,
                kept,
                duplicate,
                tied_def,
            };
            if let Operand::Fixed(_, reg) = srcs[source] {
                let place = fixed_place(src, reg)?;
                request.duplicate |= current != Some(place) && dying[source] != all_dwords(src);
                request.window = Some(place.index);
            } else if pack {
                let allowed = self.registers.file(src.bank()).allowed & !kept;
                request.window = allowed
                    .window_starts(src.dwords(), self.alignment(src))
                    .first();
            }
            let stays = |first: &u8| {
                !request.duplicate && request.window.is_none_or(|window| window == *first)
            };
            let Some(first) = current
                .map(|place| place.index)
                .filter(stays)
                .or_else(|| self.gather(&request))
            else {
                return Ok(false);
            };
            self.operands.srcs[source] = Some(PhysReg::new(src.bank(), first).reg(src.dwords()));
        }
        Ok(true)
    }

    /// Moves what outlives the instruction out of the registers that its definitions are fixed to.
    fn clear_fixed_defs(&mut self, inst: &Inst) -> Result<(), Error> {
        for (position, &def) in self.function.defs(inst).iter().enumerate() {
            let Operand::Fixed(def, reg) = def else {
                continue;
            };
            let first = fixed_place(def, reg)?;
            let window = Mask::window(first.index, reg.count);
            self.registers.file_mut(first.bank).touched |= window;
            for place in window
                .into_iter()
                .map(|index| PhysReg::new(first.bank, index))
            {
                if !self.dies_at(inst, self.registers.occupant(place)) {
                    self.clear_window(place, 1, window);
                }
            }
            self.operands.defs[position] = Some(reg);
        }
        self.flush();
        Ok(())
    }

    /// Moves a source into a row. The dwords that another operand reads where they are get
    /// duplicated.
    fn gather(&mut self, request: &Request) -> Option<u8> {
        let (src, bank) = (request.src, request.src.bank());
        let mut sources = [Location::Nowhere; VReg::MAX_DWORDS as usize];
        let (mut moving, mut clean) = (0u32, 0u32);
        for (offset, value) in src.ids().enumerate() {
            let place = self.registers.place(value);
            sources[offset] = self.registers.location(value);
            if !request.duplicate && !place.is_some_and(|place| request.kept.contains(place.index))
            {
                moving |= 1 << offset;
                let has_home = self.registers.homes[value as usize] != Location::Nowhere;
                clean |= u32::from(place.map_or(has_home, |place| self.registers.is_clean(place)))
                    << offset;
                self.registers.release(value);
            }
        }

        if let Some(first) = request.window {
            self.clear_window(PhysReg::new(bank, first), src.dwords(), request.kept);
        }
        let first = request
            .window
            .or_else(|| self.find_row(request.tied_def.unwrap_or(src), &sources, request.kept));
        for (offset, value) in (0..).zip(src.ids()) {
            let (from, moves, is_clean) = (
                sources[usize::from(offset)],
                moving >> offset & 1 != 0,
                clean >> offset & 1 != 0,
            );
            let Some(first) = first else {
                // There was no window, so nothing has been moved either.
                if let (Location::Register(place), true) =
                    (from, moves && from != self.registers.homes[value as usize])
                {
                    self.registers.occupy(place, value, is_clean);
                }
                continue;
            };
            let place = PhysReg::new(bank, first + offset);
            self.shuffle.add(Location::Register(place), from);
            self.registers
                .occupy(place, if moves { value } else { DUPLICATE }, is_clean);
            self.registers.touch(place);
            if !moves {
                self.operands.duplicates.push(place);
            }
        }
        self.flush();
        first
    }

    /// A window for `vreg`: where some of it already is, where its group wants it, or anywhere.
    fn find_row(&mut self, vreg: VReg, sources: &[Location], kept: Mask) -> Option<u8> {
        let free = self.registers.file(vreg.bank()).free() & !kept;
        let implied = (0..vreg.dwords()).filter_map(|offset| match sources[usize::from(offset)] {
            Location::Register(place) if place.bank == vreg.bank() => {
                place.index.checked_sub(offset)
            }
            _ => None,
        });
        let last_use = self.liveness.lives[vreg.first() as usize].last_use;
        let nearby = implied
            .chain(self.hint(vreg))
            .find(|&first| self.fits(vreg, first, &free));
        nearby
            .or_else(|| self.pick(vreg, free, last_use))
            .or_else(|| self.make_room(vreg, kept, kept))
    }
}

fn fixed_place(vreg: VReg, reg: Reg) -> Result<PhysReg, Error> {
    let place =
        PhysReg::of(reg).filter(|place| (place.bank, reg.count) == (vreg.bank(), vreg.dwords()));
    place.ok_or(Error::Malformed(
        "an operand does not match the register that it is fixed to",
    ))
}
