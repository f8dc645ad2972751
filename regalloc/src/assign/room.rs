//! Makes room when no free window fits: moves values aside, gives up waves, or evicts.

use rgcn_isa::mir::{Bank, VReg};

use super::Walk;
use super::mask::Mask;
use crate::budget::Budget;
use crate::location::{Location, PhysReg};

/// How much further away a value counts as if evicting it needs no store, and if it needs no load
/// either.
const CLEAN_WEIGHT: u64 = 2;
const CONSTANT_WEIGHT: u64 = 8;

/// The registers that a budget allows.
pub(super) fn within(budget: &Budget, bank: Bank) -> Mask {
    let mut mask = Mask::below(budget.limits[bank as usize]);
    if bank == Bank::Vgpr && budget.withheld_vgprs != 0 {
        let withheld = mask.into_iter().filter(|&index| budget.withholds(index));
        withheld.for_each(|index| mask.remove(index));
    }
    mask
}

impl Walk<'_> {
    /// Empties a window for `vreg` outside `kept`, with moves that are left in the shuffle. Values
    /// do not move to or from `pinned`, which includes `kept`. Returns `None` if `kept` leaves no
    /// window.
    pub(super) fn make_room(&mut self, vreg: VReg, kept: Mask, pinned: Mask) -> Option<u8> {
        let (bank, dwords) = (vreg.bank(), vreg.dwords());
        self.flush();
        while (self.registers.file(bank).free() & !kept).len() < dwords.into() {
            if !self.grow(bank) && !self.evict_one(bank, pinned) {
                return None;
            }
        }
        let file = self.registers.file(bank);
        if let Some(first) = self.pick(vreg, file.free() & !kept, u32::MAX) {
            return Some(first);
        }
        let starts = (file.allowed & !kept).window_starts(dwords, self.alignment(vreg));
        let hint = self.hint(vreg);
        let cost = |&first: &u8| {
            2 * file.used.count_in_window(first, dwords) + u32::from(hint != Some(first))
        };
        let first = starts.into_iter().min_by_key(cost)?;
        self.clear_window(PhysReg::new(bank, first), dwords, pinned);
        Some(first)
    }

    /// Moves or evicts whatever is in a window.
    pub(super) fn clear_window(&mut self, first: PhysReg, dwords: u8, pinned: Mask) {
        let (bank, window) = (first.bank, Mask::window(first.index, dwords));
        self.registers.file_mut(bank).touched |= window;
        for from in window.into_iter().map(|index| PhysReg::new(bank, index)) {
            while self.registers.file(bank).used.contains(from.index) {
                let free = self.registers.file(bank).free() & !pinned & !window;
                match self.pick_in_row(self.registers.occupant(from), free) {
                    Some(refuge) => self.relocate(from, PhysReg::new(bank, refuge)),
                    None if self.grow(bank) || self.evict_one(bank, pinned) => {}
                    None => self.evict(from),
                }
            }
        }
    }

    pub(super) fn relocate(&mut self, from: PhysReg, to: PhysReg) {
        let (value, is_clean) = (self.registers.occupant(from), self.registers.is_clean(from));
        self.registers.vacate(from);
        self.registers.occupy(to, value, is_clean);
        self.registers.touch(to);
        self.shuffle
            .add(Location::Register(to), Location::Register(from));
    }

    /// Raises the limit of a bank, if the kernel may have fewer waves.
    pub(super) fn grow(&mut self, bank: Bank) -> bool {
        let before = self.budget;
        let grew = self.budget.grow(bank);
        for bank in Bank::ALL.into_iter().filter(|_| grew) {
            let gained = within(&self.budget, bank) & !within(&before, bank);
            self.registers.file_mut(bank).allowed |= gained;
        }
        grew
    }

    /// Evicts the value that is needed last.
    fn evict_one(&mut self, bank: Bank, pinned: Mask) -> bool {
        self.build_next_uses();
        let file = self.registers.file(bank);
        let candidates = file.used & file.allowed & !pinned & !self.shuffle.written(bank);
        let (mut victim, mut furthest) = (None, 0);
        for index in candidates {
            let place = PhysReg::new(bank, index);
            let distance = u64::from(self.next_use_at(place) - self.position) + 1;
            let weight = match self.registers.is_clean(place) {
                false => 1,
                true if self.registers.is_constant(self.registers.occupant(place)) => {
                    CONSTANT_WEIGHT
                }
                true => CLEAN_WEIGHT,
            };
            if distance * weight > furthest {
                (victim, furthest) = (Some(place), distance * weight);
            }
        }
        victim.map(|place| self.evict(place)).is_some()
    }

    /// Frees a register whose value is still live. The store is emitted at once, ahead of the
    /// shuffle.
    pub(super) fn evict(&mut self, place: PhysReg) {
        self.store(place);
        self.registers.vacate(place);
    }

    /// Brings the home of a register's value up to date.
    pub(super) fn store(&mut self, place: PhysReg) {
        if !self.registers.is_clean(place) {
            let home = self.ensure_home(self.registers.occupant(place));
            self.lower_move(home, Location::Register(place));
            self.registers.file_mut(place.bank).is_clean[usize::from(place.index)] = true;
        }
    }
}
