//! The private memory of a wave.

use rgcn_gpus::{Feature, Generation, Target};

use crate::junk::Junk;
use crate::memory::{Cells, SCRATCH_BASE};
use crate::registers::{Registers, Storage};
use crate::shadow::Word;
use crate::{Fault, Space};

pub(crate) struct Scratch {
    /// The lanes' dwords interleaved, as far as they have been touched.
    cells: Cells,
    lanes: usize,
    /// The bytes that each lane has.
    size: u32,
    /// Where this wave's part starts, from [`SCRATCH_BASE`].
    pub wave_offset: u32,
}

impl Scratch {
    pub fn new(size: u32, wave: u32, target: Target) -> Scratch {
        let wave_offset = 0x1000 + wave * (size * target.wave_size()).next_multiple_of(1024);
        Scratch {
            cells: Cells::default(),
            lanes: target.wave_size() as usize,
            size,
            wave_offset,
        }
    }

    fn base(&self) -> u64 {
        SCRATCH_BASE + u64::from(self.wave_offset)
    }

    /// Flat and scratch instructions find the wave's part through FLAT_SCRATCH, which the kernel
    /// must have set.
    pub fn check_flat_scratch(&self, registers: &Registers, target: Target) -> Result<(), Fault> {
        let expected = match target.generation() {
            Generation::Gfx7 | Generation::Gfx8 => {
                u64::from(self.size) | u64::from(self.wave_offset >> 8) << 32
            }
            _ => self.base(),
        };
        if target.has(Feature::ArchitectedScratch)
            || registers.read(Storage::FLAT_SCRATCH, 0) == Word::defined(expected)
        {
            return Ok(());
        }
        Err(Fault::Illegal(
            "FLAT_SCRATCH does not point to this wave's scratch".to_owned(),
        ))
    }

    /// The lane and the offset within its memory that a swizzled address stands for.
    pub fn unswizzle(&self, address: u64) -> (usize, u64) {
        let offset = address.wrapping_sub(self.base()) as i64;
        let dword = offset >> 2;
        (
            dword as usize & (self.lanes - 1),
            (dword >> self.lanes.ilog2() << 2 | offset & 3) as u64,
        )
    }

    /// Checks the bounds of an access, and makes its bytes exist.
    pub fn reach(&mut self, address: u64, bytes: u32, junk: &mut Junk) -> Result<(), Fault> {
        let end = address.saturating_add(bytes.into());
        if end > self.size.into() {
            let detail = format!(" ({} bytes for each lane)", self.size);
            return Err(Fault::OutOfBounds {
                space: Space::Private,
                address,
                bytes,
                detail,
            });
        }
        let needed = (end as usize).next_multiple_of(4) * self.lanes;
        if needed > self.cells.bytes.len() {
            self.cells.grow(needed, junk);
        }
        Ok(())
    }

    fn position(&self, lane: usize, offset: usize) -> usize {
        (offset / 4 * self.lanes + lane) * 4 + offset % 4
    }

    /// The cells, the place in them of lane 0's dword at `offset`, and the number of lanes. `None`
    /// unless the `bytes` there are whole dwords that exist already.
    pub fn row(&mut self, offset: u64, bytes: u32) -> Option<(&mut Cells, usize, usize)> {
        let end = offset.checked_add(bytes.into())?;
        let exists = end <= self.size.into() && end as usize * self.lanes <= self.cells.bytes.len();
        let is_aligned = (offset | u64::from(bytes)).is_multiple_of(4);
        (exists && is_aligned).then(|| (&mut self.cells, offset as usize * self.lanes, self.lanes))
    }

    /// Reads up to four bytes.
    pub fn read(&self, lane: usize, offset: usize, len: usize) -> Word {
        let first = len.min(4 - offset % 4);
        let low = self.cells.read(self.position(lane, offset), first);
        if first == len {
            return low;
        }
        let high = self
            .cells
            .read(self.position(lane, offset + first), len - first);
        low.insert(high.map(|bits| bits << (8 * first)), !0 << (8 * first))
    }

    /// Writes up to four bytes, and tells whether they changed.
    pub fn write(&mut self, lane: usize, offset: usize, len: usize, word: Word) -> bool {
        let first = len.min(4 - offset % 4);
        let changed = self.cells.write(self.position(lane, offset), first, word);
        let rest = word.map(|bits| bits >> (8 * first));
        changed
            | (first < len
                && self
                    .cells
                    .write(self.position(lane, offset + first), len - first, rest))
    }
}
