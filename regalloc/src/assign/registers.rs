//! Which value is in which register, at the point that the assignment has reached.

use rgcn_isa::mir::{Bank, VReg};
use rgcn_isa::refill;

use super::mask::Mask;
use crate::location::{Location, PhysReg};
use crate::sets::ones;

/// The occupant of a register that holds a duplicate, for the length of one instruction.
pub(super) const DUPLICATE: u32 = u32::MAX;

/// The registers of one bank.
pub(super) struct File {
    pub occupants: [u32; 256],
    pub used: Mask,
    /// For each that is used, whether its value is in its home as well.
    pub is_clean: [bool; 256],
    /// Those that values may be given.
    pub allowed: Mask,
    /// Those that the code so far may name.
    pub touched: Mask,
}

impl Default for File {
    fn default() -> File {
        let none = Mask::EMPTY;
        File {
            occupants: [0; 256],
            used: none,
            is_clean: [false; 256],
            allowed: none,
            touched: none,
        }
    }
}

impl File {
    #[inline]
    pub fn free(&self) -> Mask {
        self.allowed & !self.used
    }
}

/// A live value is in a register, or else in its *home*: a spill slot, or a constant. With neither
/// it is undefined. A value has one home for all its life, and at most one register at a time.
#[derive(Default)]
pub(super) struct Registers {
    files: [File; 3],
    places: Vec<Option<PhysReg>>,
    pub homes: Vec<Location>,
}

impl Registers {
    pub fn reset(&mut self, dwords: usize) {
        for file in &mut self.files {
            (file.used, file.allowed, file.touched) = Default::default();
        }
        refill(&mut self.places, dwords, None);
        refill(&mut self.homes, dwords, Location::Nowhere);
    }

    #[inline]
    pub fn file(&self, bank: Bank) -> &File {
        &self.files[bank as usize]
    }

    #[inline]
    pub fn file_mut(&mut self, bank: Bank) -> &mut File {
        &mut self.files[bank as usize]
    }

    #[inline]
    pub fn place(&self, value: u32) -> Option<PhysReg> {
        self.places[value as usize]
    }

    #[inline]
    pub fn occupant(&self, place: PhysReg) -> u32 {
        self.file(place.bank).occupants[usize::from(place.index)]
    }

    #[inline]
    pub fn is_clean(&self, place: PhysReg) -> bool {
        self.file(place.bank).is_clean[usize::from(place.index)]
    }

    #[inline]
    pub fn is_constant(&self, value: u32) -> bool {
        matches!(self.homes[value as usize], Location::Constant(_))
    }

    /// The cheapest place to read a value from.
    #[inline]
    pub fn location(&self, value: u32) -> Location {
        self.place(value)
            .map_or_else(|| self.homes[value as usize], Location::Register)
    }

    /// The first register of `vreg`, if all of it is in a row that starts on a multiple of
    /// `alignment`.
    #[inline(always)]
    pub fn run(&self, vreg: VReg, alignment: u8) -> Option<PhysReg> {
        let first = self.place(vreg.first())?;
        if vreg.dwords() == 1 {
            return Some(first);
        }
        let places = &self.places[vreg.first() as usize..][..vreg.dwords().into()];
        let follows = |(index, place): (u32, &Option<PhysReg>)| {
            place.is_some_and(|place| index == place.index.into())
        };
        let mut rest = (u32::from(first.index) + 1..).zip(&places[1..]);
        (first.index & (alignment - 1) == 0 && rest.all(follows)).then_some(first)
    }

    #[inline]
    pub fn touch(&mut self, place: PhysReg) {
        self.file_mut(place.bank).touched.insert(place.index);
    }

    #[inline(always)]
    pub fn occupy(&mut self, place: PhysReg, value: u32, is_clean: bool) {
        let file = &mut self.files[place.bank as usize];
        debug_assert!(!file.used.contains(place.index));
        file.occupants[usize::from(place.index)] = value;
        file.used.insert(place.index);
        file.is_clean[usize::from(place.index)] = is_clean;
        if value != DUPLICATE {
            self.places[value as usize] = Some(place);
        }
    }

    /// Frees a register that is in use.
    #[inline]
    pub fn vacate(&mut self, place: PhysReg) {
        let file = &mut self.files[place.bank as usize];
        file.used.remove(place.index);

        let value = file.occupants[usize::from(place.index)];
        if value != DUPLICATE {
            self.places[value as usize] = None;
        }
    }

    /// Frees the register of a value, if it has one.
    #[inline(always)]
    pub fn release(&mut self, value: u32) -> Option<PhysReg> {
        let place = self.places[value as usize].take()?;
        self.files[place.bank as usize].used.remove(place.index);
        Some(place)
    }

    /// Frees the registers of the dwords whose bit is set in `which`.
    #[inline]
    pub fn release_some(&mut self, vreg: VReg, which: u32) {
        for offset in ones(which.into()) {
            self.release(vreg.first() + offset);
        }
    }

    pub fn vacate_all(&mut self, bank: Bank) {
        let file = &mut self.files[bank as usize];
        (file.used.into_iter())
            .for_each(|index| self.places[file.occupants[usize::from(index)] as usize] = None);
        file.used = Mask::EMPTY;
    }
}
