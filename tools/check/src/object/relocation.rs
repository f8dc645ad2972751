//! The relocations of the AMDGPU ELF ABI.

use super::{CodeObject, LoadError, Section};

/// Where undefined symbols are taken to be, relative to the image: far from anything that is
/// mapped.
pub(super) const UNDEFINED_ADDRESS: u64 = 0x7000_0000;

/// Which bits of a value a relocation stores.
#[derive(Clone, Copy, Debug)]
enum Part {
    Low,
    High,
    Whole,
    /// The distance of a branch, in dwords from the next instruction.
    Branch,
}

impl Part {
    fn bytes(self) -> usize {
        match self {
            Part::Branch => 2,
            Part::Low | Part::High => 4,
            Part::Whole => 8,
        }
    }

    fn store(self, image: &mut [u8], place: usize, value: u64) {
        let value = match self {
            Part::Low | Part::Whole => value,
            Part::High => value >> 32,
            Part::Branch => value.wrapping_sub(4) >> 2,
        };
        image[place..place + self.bytes()].copy_from_slice(&value.to_le_bytes()[..self.bytes()]);
    }
}

/// A relocation that waits for the load address.
#[derive(Clone, Debug)]
pub(super) struct Absolute {
    place: usize,
    part: Part,
    offset: u64,
}

impl Absolute {
    pub(super) fn apply(&self, image: &mut [u8], base: u64) {
        self.part
            .store(image, self.place, base.wrapping_add(self.offset));
    }
}

pub(super) struct Relocation {
    pub kind: u32,
    pub place: u64,
    pub symbol: u64,
    /// Whether `symbol` is a plain number, which does not move with the image.
    pub fixed: bool,
    pub addend: i64,
}

enum Base {
    Absolute,
    Place,
    GotFromPlace,
    Image,
}

impl CodeObject {
    pub(super) fn relocate(&mut self, relocation: &Relocation) -> Result<(), LoadError> {
        let &Relocation {
            kind,
            place,
            symbol,
            fixed,
            addend,
        } = relocation;
        let (base, part) = match kind {
            0 if !self.linked => return Ok(()),
            1 | 6 => (Base::Absolute, Part::Low),
            2 => (Base::Absolute, Part::High),
            3 => (Base::Absolute, Part::Whole),
            13 => (Base::Image, Part::Whole),
            _ if self.linked => {
                return Err(LoadError::Unsupported(format!(
                    "runtimes reject dynamic relocation {kind}"
                )));
            }
            4 | 10 => (Base::Place, Part::Low),
            11 => (Base::Place, Part::High),
            5 => (Base::Place, Part::Whole),
            14 => (Base::Place, Part::Branch),
            7 | 8 => (Base::GotFromPlace, Part::Low),
            9 => (Base::GotFromPlace, Part::High),
            _ => return Err(LoadError::Unsupported(format!("relocation type {kind}"))),
        };
        if place.saturating_add(part.bytes() as u64) > self.image.len() as u64 {
            return Err(LoadError::Malformed(format!(
                "a relocation at {place:#x} is outside the image"
            )));
        }
        let target = match base {
            Base::GotFromPlace => self.got_entry(symbol, fixed),
            Base::Image => 0,
            Base::Absolute | Base::Place => symbol,
        };
        let (offset, at) = (target.wrapping_add_signed(addend), place as usize);
        match base {
            Base::Absolute if fixed => part.store(&mut self.image, at, offset),
            Base::Absolute | Base::Image => self.absolute.push(Absolute {
                place: at,
                part,
                offset,
            }),
            Base::Place | Base::GotFromPlace => {
                part.store(&mut self.image, at, offset.wrapping_sub(place))
            }
        }
        Ok(())
    }

    /// The slot that holds the address of `symbol`, in the table that a linker would have made.
    fn got_entry(&mut self, symbol: u64, fixed: bool) -> u64 {
        const NAME: &str = ".got";
        if self
            .sections
            .last()
            .is_none_or(|section| section.name != NAME)
        {
            let start = self.image.len().next_multiple_of(256);
            self.image.resize(start, 0);
            let range = start as u64..start as u64;
            self.sections.push(Section {
                name: NAME.to_owned(),
                range,
                writable: false,
                executable: false,
            });
        }
        let last = self.sections.len() - 1;
        let table = &mut self.sections[last].range;
        let mut slots = self
            .absolute
            .iter()
            .filter(|slot| table.contains(&(slot.place as u64)));
        if let Some(slot) = slots.find(|slot| slot.offset == symbol && !fixed) {
            return slot.place as u64;
        }
        let place = self.image.len();
        self.image.resize(place + 8, 0);
        table.end = self.image.len() as u64;
        if fixed {
            Part::Whole.store(&mut self.image, place, symbol);
        } else {
            self.absolute.push(Absolute {
                place,
                part: Part::Whole,
                offset: symbol,
            });
        }
        place as u64
    }
}
