//! Bytes with their shadow, and the regions of global memory.

use crate::junk::Junk;
use crate::shadow::Word;
use crate::{Fault, Space};

/// A range of global memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Buffer {
    pub address: u64,
    pub len: usize,
}

/// The address map. The apertures are the high words of flat pointers.
pub(crate) const LOCAL_APERTURE: u32 = 0x1_0000;
pub(crate) const PRIVATE_APERTURE: u32 = 0x2_0000;
pub(crate) const IMAGE_BASE: u64 = 0x7f00_0000_0000;
pub(crate) const KERNARG_BASE: u64 = 0x7e00_0000_0000;
pub(crate) const PACKET_BASE: u64 = 0x7e10_0000_0000;
pub(crate) const QUEUE_BASE: u64 = 0x7e20_0000_0000;
pub(crate) const PRINTF_BASE: u64 = 0x7e30_0000_0000;
/// Just below a multiple of 4 GiB, so that adding a wave's offset carries.
pub(crate) const SCRATCH_BASE: u64 = 0x7d00_ffff_f000;
/// Where buffers end and the simulator's own regions begin.
const RESERVED_BASE: u64 = 0x7d00_0000_0000;

#[derive(Clone, Default)]
pub(crate) struct Cells {
    pub bytes: Vec<u8>,
    /// As long as `bytes`, or empty while all of them are defined.
    pub undefined: Vec<u8>,
}

#[inline]
fn read_le(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => bytes
            .iter()
            .rev()
            .fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
    }
}

#[inline]
fn write_le(bytes: &mut [u8], bits: u64) {
    match <&mut [u8; 4]>::try_from(&mut *bytes) {
        Ok(dword) => *dword = (bits as u32).to_le_bytes(),
        Err(_) => bytes
            .iter_mut()
            .zip(bits.to_le_bytes())
            .for_each(|(byte, new)| *byte = new),
    }
}

impl Cells {
    pub fn defined(bytes: Vec<u8>) -> Cells {
        Cells {
            bytes,
            undefined: Vec::new(),
        }
    }

    pub fn junk(len: usize, junk: &mut Junk) -> Cells {
        let mut cells = Cells::default();
        cells.grow(len, junk);
        cells
    }

    /// Appends junk up to `len` bytes.
    pub fn grow(&mut self, len: usize, junk: &mut Junk) {
        let old = self.bytes.len();
        self.bytes.resize(len, 0);
        junk.fill(&mut self.bytes[old..]);
        self.undefined.resize(old, 0);
        self.undefined.resize(len, !0);
    }

    pub fn define(&mut self, at: usize, bytes: &[u8]) {
        self.bytes[at..][..bytes.len()].copy_from_slice(bytes);
        if let Some(undefined) = self.undefined.get_mut(at..at + bytes.len()) {
            undefined.fill(0);
        }
    }

    /// Whether the `len` bytes from `at` exist.
    #[inline]
    pub fn holds(&self, at: u64, len: u32) -> bool {
        at.saturating_add(len.into()) <= self.bytes.len() as u64
    }

    /// Whether a load may start at `at`. Compilers widen a load to its alignment, so one may run
    /// over the end as far as that; the bytes beyond are undefined.
    #[inline]
    pub fn can_load(&self, at: u64, len: u32) -> bool {
        self.holds(at, len)
            || self.holds(at, 1) && at.is_multiple_of(len.next_power_of_two().into())
    }

    /// Reads up to eight bytes.
    #[inline]
    pub fn read(&self, at: usize, len: usize) -> Word {
        let Some(bytes) = self.bytes.get(at..at + len) else {
            return self.read_over_end(at, len);
        };
        Word {
            bits: read_le(bytes),
            undefined: self.undefined.get(at..at + len).map_or(0, read_le),
        }
    }

    #[cold]
    fn read_over_end(&self, at: usize, len: usize) -> Word {
        (at..at + len).rev().fold(Word::default(), |word, at| {
            let byte = if at < self.bytes.len() {
                self.read(at, 1)
            } else {
                Word::junk(0xa5)
            };
            word.map(|bits| bits << 8).insert(byte, 0xff)
        })
    }

    /// Writes up to eight bytes, and tells whether they changed.
    #[inline]
    pub fn write(&mut self, at: usize, len: usize, word: Word) -> bool {
        let bytes = &mut self.bytes[at..at + len];
        let old = read_le(bytes);
        write_le(bytes, word.bits);
        let changed = old != read_le(bytes);
        if word.undefined != 0 && self.undefined.is_empty() {
            self.undefined = vec![0; self.bytes.len()];
        }
        if let Some(undefined) = self.undefined.get_mut(at..at + len) {
            write_le(undefined, word.undefined);
        }
        changed
    }
}

#[derive(Clone)]
pub(crate) struct Region {
    pub name: String,
    pub start: u64,
    pub cells: Cells,
    pub writable: bool,
    /// The bytes that this dispatch has stored to, or nothing while there are none.
    stored: Vec<bool>,
}

impl Region {
    pub fn new(name: &str, start: u64, cells: Cells, writable: bool) -> Region {
        Region {
            name: name.to_owned(),
            start,
            cells,
            writable,
            stored: Vec::new(),
        }
    }

    fn end(&self) -> u64 {
        self.start + self.cells.bytes.len() as u64
    }

    #[inline]
    pub fn store(&mut self, at: usize, len: usize, word: Word) -> bool {
        if self.stored.is_empty() {
            self.stored = vec![false; self.cells.bytes.len()];
        }
        self.stored[at..at + len].fill(true);
        self.cells.write(at, len, word)
    }

    /// The address of the first of these bytes that the dispatch has stored to.
    pub fn first_stored(&self, at: usize, len: usize) -> Option<u64> {
        let position = self
            .stored
            .get(at..)?
            .iter()
            .take(len)
            .position(|&stored| stored)?;
        Some(self.start + (at + position) as u64)
    }
}

/// Global memory: regions in order of address, with nothing in between.
#[derive(Clone, Default)]
pub(crate) struct Memory {
    regions: Vec<Region>,
}

impl Memory {
    /// An address for a new buffer. Each one crosses a multiple of 4 GiB after 256 bytes, which
    /// exposes a lost carry, and is too far from the others for a 32-bit index to reach them.
    pub fn free_address(&self) -> u64 {
        let buffers = self
            .regions
            .iter()
            .take_while(|region| region.start < RESERVED_BASE);
        let slot = buffers.last().map_or(0, Region::end) >> 36;
        ((slot + 1) << 36) + (1 << 32) - 256
    }

    pub fn is_free(&self, start: u64, len: usize) -> bool {
        let end = start.saturating_add(len.max(1) as u64);
        let overlaps =
            |region: &Region| region.start < end && start < region.end().max(region.start + 1);
        start != 0 && end <= RESERVED_BASE && !self.regions.iter().any(overlaps)
    }

    /// Adds a region, in place of any that starts at the same address.
    pub fn map(&mut self, region: Region) {
        match self
            .regions
            .binary_search_by_key(&region.start, |region| region.start)
        {
            Ok(index) => self.regions[index] = region,
            Err(index) => self.regions.insert(index, region),
        }
    }

    /// Makes all earlier stores visible to the scalar cache.
    pub fn invalidate_scalar_cache(&mut self) {
        self.regions
            .iter_mut()
            .for_each(|region| region.stored = Vec::new());
    }

    #[inline]
    fn index_below(&self, address: u64) -> Option<usize> {
        self.regions
            .partition_point(|region| region.start <= address)
            .checked_sub(1)
    }

    /// The region that starts last at or below `address`, and the offset from its start.
    #[inline]
    pub fn below(&self, address: u64) -> Option<(&Region, u64)> {
        let region = &self.regions[self.index_below(address)?];
        Some((region, address - region.start))
    }

    pub fn below_mut(&mut self, address: u64) -> Option<(&mut Region, u64)> {
        let index = self.index_below(address)?;
        let region = &mut self.regions[index];
        let offset = address - region.start;
        Some((region, offset))
    }

    #[inline]
    pub fn for_load(&self, address: u64, len: u32) -> Result<(&Region, usize), Fault> {
        match self.below(address) {
            Some((region, at)) if region.cells.can_load(at, len) => Ok((region, at as usize)),
            _ => Err(self.out_of_bounds(address, len)),
        }
    }

    #[inline]
    pub fn for_store(&mut self, address: u64, len: u32) -> Result<(&mut Region, usize), Fault> {
        let holds = |region: &Region| region.cells.holds(address - region.start, len);
        let Some(index) = self
            .index_below(address)
            .filter(|&index| holds(&self.regions[index]))
        else {
            return Err(self.out_of_bounds(address, len));
        };
        let region = &mut self.regions[index];
        let at = (address - region.start) as usize;
        if region.writable {
            Ok((region, at))
        } else {
            Err(Fault::ReadOnly { address })
        }
    }

    #[cold]
    fn out_of_bounds(&self, address: u64, bytes: u32) -> Fault {
        let distance =
            |region: &&Region| address.abs_diff(address.clamp(region.start, region.end()));
        let nearest = self
            .regions
            .iter()
            .min_by_key(distance)
            .filter(|region| distance(region) < 1 << 35);
        let detail = nearest.map_or(
            String::new(),
            |Region {
                 name, start, cells, ..
             }| {
                let offset = address.wrapping_sub(*start) as i64;
                format!(
                    " (offset {offset} in {name} of {} bytes)",
                    cells.bytes.len()
                )
            },
        );
        Fault::OutOfBounds {
            space: Space::Global,
            address,
            bytes,
            detail,
        }
    }
}
