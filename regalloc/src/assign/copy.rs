//! Copies and tuples. A source that dies in the right register costs nothing.

use rgcn_isa::OperandType;
use rgcn_isa::mir::{Inst, Operand, VReg};

use super::mask::Mask;
use super::{Stop, Walk};
use crate::Error;
use crate::constraints::copy_parts;
use crate::location::{Location, PhysReg, VCC};
use crate::sets::{all_dwords, ones};

impl Walk<'_> {
    pub(super) fn copy(&mut self, inst: &Inst) -> Result<(), Stop> {
        let srcs = self.function.srcs(inst);
        let Operand::Virtual(def) = self.function.defs(inst)[0] else {
            return Err(Error::Malformed("a copy defines no virtual register").into());
        };
        if let [Operand::Undef] = srcs {
            return Ok(());
        }
        let needed = all_dwords(def) & !self.liveness.dying[inst.def_range().start];
        let mut sources = [Location::Nowhere; VReg::MAX_DWORDS as usize];
        for (source, offset, dwords) in copy_parts(srcs, def.dwords()) {
            if srcs[source]
                .vreg()
                .is_some_and(|src| src.bank().is_vector() && !def.bank().is_vector())
            {
                return Err(Error::Malformed("a copy from a vector register to an SGPR").into());
            }
            for part in 0..dwords {
                let src = srcs[source].dword(part);
                let from = self.location_of(src);
                sources[usize::from(offset + part)] = from;
                // A copy of a constant is one too.
                let home = src
                    .vreg()
                    .map_or(from, |src| self.registers.homes[src.first() as usize]);
                if matches!(home, Location::Constant(_)) {
                    self.registers.homes[def.dword(offset + part).first() as usize] = home;
                }
            }
        }
        for (src, &dying) in srcs.iter().zip(&self.liveness.dying[inst.src_range()]) {
            if let Some(src) = src.vreg() {
                self.registers.release_some(src, dying);
            }
        }

        let first = PhysReg::new(
            def.bank(),
            self.place_copy(def, needed, &sources)
                .ok_or(Stop::OutOfSpares)?,
        );
        for offset in ones(needed.into()) {
            let (value, place, from) = (
                def.first() + offset,
                first.offset(offset as u8),
                sources[offset as usize],
            );
            if from != Location::Register(place) {
                self.shuffle.add(
                    Location::Register(place),
                    self.inline_constant(value).unwrap_or(from),
                );
            }
            self.registers
                .occupy(place, value, self.registers.is_constant(value));
            self.registers.touch(place);
        }
        self.flush();
        self.settle_group(def, first);
        Ok(())
    }

    /// Where one dword of a copy's source is.
    #[inline]
    pub(super) fn location_of(&self, dword: Operand) -> Location {
        match dword {
            Operand::Virtual(vreg) | Operand::Fixed(vreg, _) => {
                self.registers.location(vreg.first())
            }
            Operand::Const(constant) => Location::Constant(constant.bits() as u32),
            Operand::Physical(reg) => Location::Physical(reg),
            Operand::None | Operand::Undef => Location::Nowhere,
        }
    }

    /// An inline constant is a better source than a register that holds it, and a literal is a
    /// worse one.
    fn inline_constant(&self, value: u32) -> Option<Location> {
        let home = self.registers.homes[value as usize];
        matches!(home, Location::Constant(bits) if OperandType::B32.is_inline(bits.into(), self.target))
            .then_some(home)
    }

    /// The window that needs the fewest moves, now and later.
    fn place_copy(&mut self, def: VReg, needed: u32, sources: &[Location]) -> Option<u8> {
        let (bank, dwords) = (def.bank(), def.dwords());
        let file = self.registers.file(bank);
        // A mask that dies in VCC may stay there.
        let (free, is_mask) = (
            file.free(),
            !bank.is_vector() && u32::from(dwords) == self.target.lane_mask_dwords(),
        );
        let available = if is_mask {
            free | Mask::window(VCC, dwords) & !file.used
        } else {
            free
        };
        let implied = |offset: u32| match sources[offset as usize] {
            Location::Register(place) if place.bank == bank => {
                place.index.checked_sub(offset as u8)
            }
            _ => None,
        };
        let fits = |first: u8| {
            first & (self.alignment(def) - 1) == 0
                && available.bits_from(first) & needed == needed
                && usize::from(first) + usize::from(dwords) <= 256
        };
        let in_place = |first: u8| {
            ones(needed.into())
                .filter(|&offset| implied(offset) == Some(first))
                .count()
        };

        let hint = self.hint(def).filter(|&first| fits(first));
        if hint.is_some() && self.is_hint_binding(def) {
            return hint;
        }
        let mut best = hint.map(|first| (in_place(first), first));
        let mut previous = None;
        for first in ones(needed.into()).filter_map(implied) {
            if previous.replace(first) != Some(first) && Some(first) != hint && fits(first) {
                best = best.max(Some((in_place(first), first)));
            }
        }
        if let Some((_, first)) = best {
            return Some(first);
        }
        let last_use = self.liveness.lives[def.first() as usize].last_use;
        (self
            .pick_in_group(def, &free)
            .or_else(|| self.pick(def, free, last_use)))
        .or_else(|| self.make_room(def, Mask::EMPTY, Mask::EMPTY))
    }
}
