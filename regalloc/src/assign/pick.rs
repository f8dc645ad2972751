//! Chooses among the free registers.
//!
//! Once a group has a window, the registers that its later members will want are *reserved*. That
//! is advice: other values keep away from them while they can.

use std::ops::Range;

use rgcn_isa::mir::{Bank, VReg};
use rgcn_isa::refill;

use super::Walk;
use super::mask::Mask;
use super::registers::DUPLICATE;
use crate::Stress;
use crate::affinity::{Group, Groups};
use crate::constraints::alignment;
use crate::location::PhysReg;

/// With fewer VGPRs live than this, every target has room to spare.
const CROWDED: u32 = 16;

#[derive(Clone, Copy, Default)]
pub(super) struct Window {
    pub base: Option<u8>,
    /// A block has its parameters here, and an edge to it is still to come up to this position.
    pub anchored_until: Option<u32>,
}

pub(super) struct Picker {
    /// For each group.
    pub windows: Vec<Window>,
    reserved: [Mask; 3],
    reserved_until: [u32; PhysReg::COUNT],
    /// No reservation ends before this position.
    next_expiry: u32,
    /// What the present run of memory instructions reads. With XNACK, writing one of these splits
    /// the clause.
    pub clause: [Mask; 3],
    /// Wide tuples of VGPRs fill this from the top, and other values fill the file from the bottom.
    /// Mixed, a single value would take the place of a tuple's dead element and keep the next tuple
    /// out.
    tuple_area: Mask,
}

impl Default for Picker {
    fn default() -> Picker {
        let none = [Mask::EMPTY; 3];
        Picker {
            windows: Vec::new(),
            reserved: none,
            reserved_until: [0; PhysReg::COUNT],
            next_expiry: 0,
            clause: none,
            tuple_area: Mask::EMPTY,
        }
    }
}

impl Picker {
    pub fn reset(&mut self, groups: &Groups, peak_vgprs: u32) {
        let is_crowded = peak_vgprs >= CROWDED;
        self.tuple_area = Mask::below(if is_crowded {
            (peak_vgprs + peak_vgprs / 8).next_multiple_of(8)
        } else {
            0
        });
        refill(&mut self.windows, groups.list.len(), Window::default());
        (self.reserved, self.clause, self.next_expiry) =
            ([Mask::EMPTY; 3], [Mask::EMPTY; 3], u32::MAX);
    }

    /// Keeps other values away from a register up to and including the position `until`.
    #[inline]
    pub fn reserve(&mut self, place: PhysReg, until: u32) {
        let (mask, end) = (
            &mut self.reserved[place.bank as usize],
            &mut self.reserved_until[place.number()],
        );
        *end = if mask.contains(place.index) {
            until.max(*end)
        } else {
            until
        };
        mask.insert(place.index);
        self.next_expiry = self.next_expiry.min(until);
    }

    /// Whether a value whose last use is at `last_use` would be gone before the register is wanted.
    #[inline]
    pub fn can_lend(&self, place: PhysReg, last_use: u32) -> bool {
        !self.reserved[place.bank as usize].contains(place.index)
            || last_use <= self.reserved_until[place.number()]
    }

    /// Ends the reservations that have run out.
    fn expire(&mut self, position: u32) {
        self.next_expiry = u32::MAX;
        for bank in Bank::ALL {
            for index in self.reserved[bank as usize] {
                match self.reserved_until[PhysReg::new(bank, index).number()] {
                    until if until < position => self.reserved[bank as usize].remove(index),
                    until => self.next_expiry = self.next_expiry.min(until),
                }
            }
        }
    }

    /// Ends a register's reservation if it was only until now.
    #[inline]
    pub fn redeem(&mut self, place: PhysReg, position: u32) {
        if self.reserved_until[place.number()] <= position {
            self.reserved[place.bank as usize].remove(place.index);
        }
    }
}

/// Most reservations are redeemed. The rest are looked for once in this many steps.
const EXPIRY_INTERVAL: u32 = 16;

impl Walk<'_> {
    #[inline]
    pub(super) fn expire_reservations(&mut self) {
        if self.position.is_multiple_of(EXPIRY_INTERVAL) && self.position > self.picker.next_expiry
        {
            self.picker.expire(self.position);
        }
    }

    #[inline]
    pub(super) fn alignment(&self, vreg: VReg) -> u8 {
        if vreg.dwords() == 1 {
            1
        } else {
            alignment(vreg.bank(), vreg.dwords(), self.target)
        }
    }

    /// Whether `vreg` could be given the registers from `first` on.
    #[inline]
    pub(super) fn fits(&self, vreg: VReg, first: u8, free: &Mask) -> bool {
        first & (self.alignment(vreg) - 1) == 0 && free.contains_window(first, vreg.dwords())
    }

    /// Where its group would have `vreg`.
    #[inline]
    pub(super) fn hint(&self, vreg: VReg) -> Option<u8> {
        let (group, offset) = self.groups.member(vreg.first())?;
        Some(self.picker.windows[group].base? + offset)
    }

    #[inline]
    fn is_anchored(&self, group: usize) -> bool {
        self.picker.windows[group]
            .anchored_until
            .is_some_and(|until| self.position <= until)
    }

    /// Whether ignoring the hint would cost a move later on, and not just shift the whole group.
    pub(super) fn is_hint_binding(&self, vreg: VReg) -> bool {
        self.groups.member(vreg.first()).is_some_and(|(group, _)| {
            self.is_anchored(group) || self.groups.list[group].root.dwords() > vreg.dwords()
        })
    }

    /// The place of `vreg` in its group's window, which is chosen now if it has none or may as well
    /// move.
    #[inline(always)]
    pub(super) fn pick_in_group(&mut self, vreg: VReg, free: &Mask) -> Option<u8> {
        let (group, offset) = self.groups.member(vreg.first())?;
        self.pick_for_member(vreg, free, group, offset)
    }

    #[inline(never)]
    fn pick_for_member(&mut self, vreg: VReg, free: &Mask, group: usize, offset: u8) -> Option<u8> {
        if let Some(base) = self.picker.windows[group].base {
            if self.fits(vreg, base + offset, free) {
                return Some(base + offset);
            }
            if self.is_anchored(group)
                || self.has_other_members(group, base, offset..offset + vreg.dwords())
            {
                return None;
            }
        }
        let base = self.pick(self.groups.list[group].root, *free, u32::MAX)?;
        self.move_group(group, base);
        self.fits(vreg, base + offset, free)
            .then_some(base + offset)
    }

    fn has_other_members(&self, group: usize, base: u8, own: Range<u8>) -> bool {
        let root = self.groups.list[group].root;
        let file = self.registers.file(root.bank());
        (0..root.dwords())
            .filter(|offset| !own.contains(offset))
            .any(|offset| {
                let occupant = file.occupants[usize::from(base + offset)];
                file.used.contains(base + offset)
                    && occupant != DUPLICATE
                    && self.groups.member(occupant) == Some((group, offset))
            })
    }

    /// Lets a group follow a member to wherever that has ended up, if it can.
    #[inline]
    pub(super) fn settle_group(&mut self, vreg: VReg, place: PhysReg) {
        if let Some((group, offset)) = self.groups.member(vreg.first()) {
            self.settle_member(vreg, place, group, offset);
        }
    }

    fn settle_member(&mut self, vreg: VReg, place: PhysReg, group: usize, offset: u8) {
        let (window, root) = (self.picker.windows[group], self.groups.list[group].root);
        if let Some(base) = window.base {
            let wanted = PhysReg::new(place.bank, base + offset);
            (0..vreg.dwords())
                .for_each(|part| self.picker.redeem(wanted.offset(part), self.position));
            if wanted == place || self.is_anchored(group) {
                return;
            }
        }
        if root.dwords() == vreg.dwords() {
            self.move_group(group, place.index);
        } else if let (None, Some(base)) = (window.base, place.index.checked_sub(offset)) {
            let free =
                self.registers.file(place.bank).free() | Mask::window(place.index, vreg.dwords());
            if self.fits(root, base, &free) {
                self.move_group(group, base);
            }
        }
    }

    fn move_group(&mut self, group: usize, base: u8) {
        let Group { root, first_cell } = self.groups.list[group];
        let old_base = self.picker.windows[group].base.replace(base);
        let (cells, position) = (
            &self.groups.cells[first_cell as usize..][..root.dwords().into()],
            self.position,
        );
        let wanted = (0..)
            .zip(cells)
            .filter(|(_, cell)| cell.last_claim > position);
        if let Some(old_base) = old_base {
            wanted.clone().for_each(|(offset, _)| {
                self.picker.reserved[root.bank() as usize].remove(old_base + offset)
            });
        }
        for (offset, cell) in wanted {
            self.picker
                .reserve(PhysReg::new(root.bank(), base + offset), cell.last_claim);
        }
    }

    /// The first of the `free` registers that nothing else has its eye on.
    #[inline(always)]
    pub(super) fn pick_first(&self, bank: Bank, free: Mask) -> Option<u8> {
        let (reserved, clause) = (
            &self.picker.reserved[bank as usize],
            &self.picker.clause[bank as usize],
        );
        Mask::first_of(|word| free.word(word) & !reserved.word(word) & !clause.word(word))
            .filter(|_| self.stress != Stress::Scatter)
    }

    /// The best window among the `free` registers for something as wide as `vreg`, that dies at
    /// `last_use`.
    #[inline(always)]
    pub(super) fn pick(&self, vreg: VReg, free: Mask, last_use: u32) -> Option<u8> {
        if vreg.dwords() == 1
            && let Some(first) = self.pick_first(vreg.bank(), free)
        {
            return Some(first);
        }
        self.pick_window(vreg, free, last_use)
    }

    #[inline(never)]
    fn pick_window(&self, vreg: VReg, free: Mask, last_use: u32) -> Option<u8> {
        let (bank, alignment) = (vreg.bank() as usize, self.alignment(vreg));
        if self.stress == Stress::Scatter {
            return self.pick_anywhere(free.window_starts(vreg.dwords(), alignment));
        }
        let best = free & !(self.picker.reserved[bank] | self.picker.clause[bank]);
        if vreg.dwords() > 2 && vreg.bank() == Bank::Vgpr {
            let natural = vreg.dwords().next_power_of_two().min(8);
            if let Some(first) = (best & self.picker.tuple_area)
                .window_starts(vreg.dwords(), natural)
                .last()
            {
                return Some(first);
            }
        }
        best.first_window(vreg.dwords(), alignment)
            .or_else(|| self.pick_second_best(vreg, free, last_use))
    }

    fn pick_second_best(&self, vreg: VReg, free: Mask, last_use: u32) -> Option<u8> {
        let first_window = |mask: Mask| {
            mask.window_starts(vreg.dwords(), self.alignment(vreg))
                .first()
        };
        let any = first_window(free)?;
        let reserved = free & self.picker.reserved[vreg.bank() as usize];
        let mut lendable = free & !reserved;
        first_window(lendable).or_else(|| {
            let lends = |&index: &u8| {
                let until = self.picker.reserved_until[PhysReg::new(vreg.bank(), index).number()];
                until < self.position || last_use <= until
            };
            reserved
                .into_iter()
                .filter(lends)
                .for_each(|index| lendable.insert(index));
            first_window(lendable).or(Some(any))
        })
    }

    #[cold]
    fn pick_anywhere(&self, starts: Mask) -> Option<u8> {
        let scrambled = self.position.wrapping_mul(0x9e37_79b9) >> 16;
        starts
            .into_iter()
            .nth(scrambled.checked_rem(starts.len())? as usize)
    }

    /// A free register for one dword that keeps it in a row with the rest of its tuple, if that can
    /// be had.
    pub(super) fn pick_in_row(&self, value: u32, free: Mask) -> Option<u8> {
        let owner = self.function.owner(value);
        let own = owner.dword((value - owner.first()) as u8);
        let beside = || {
            self.registers
                .place(value.checked_sub(1).filter(|_| value > owner.first())?)?
                .index
                .checked_add(1)
        };
        let whole = || (value == owner.first()).then(|| self.pick(owner, free, u32::MAX))?;
        let is_free = |&index: &u8| free.contains(index);
        (self
            .hint(own)
            .filter(is_free)
            .or_else(|| beside().filter(is_free)))
        .or_else(whole)
        .or_else(|| self.pick(own, free, u32::MAX))
    }
}
