//! The regions of global memory.

mod cells;
mod fork;

use std::ops::Range;
use std::sync::Arc;

use crate::shadow::Word;
use crate::{Fault, Space};
pub(crate) use cells::Cells;
use fork::Copied;
pub(crate) use fork::{Changes, Merged};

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
pub(crate) const HOSTCALL_BASE: u64 = 0x7e40_0000_0000;
/// Just below a multiple of 4 GiB, so that adding a wave's offset carries.
pub(crate) const SCRATCH_BASE: u64 = 0x7d00_ffff_f000;
/// Where the buffers end whose addresses the simulator chooses.
const RESERVED_BASE: u64 = 0x7d00_0000_0000;
/// Where the addresses end that a buffer descriptor can hold.
const ADDRESS_LIMIT: u64 = 1 << 48;

/// The addresses that no buffer may have. The gaps let a buffer have the address that the host has
/// given to an array.
fn reserved() -> [Range<u64>; 7] {
    let window = |base: u64| base..base + (1 << 28);
    [
        SCRATCH_BASE - (1 << 34)..SCRATCH_BASE + (1 << 34),
        window(KERNARG_BASE),
        window(PACKET_BASE),
        window(QUEUE_BASE),
        window(PRINTF_BASE),
        window(HOSTCALL_BASE),
        IMAGE_BASE..IMAGE_BASE + (1 << 32),
    ]
}

#[derive(Clone)]
pub(crate) struct Region {
    pub name: String,
    pub start: u64,
    pub cells: Cells,
    pub writable: bool,
    /// The last bytes of `cells`, which only complete a dword. See [`crate::DeviceMemory::pad`].
    pub padding: usize,
    /// The bytes that this dispatch has stored to, or nothing while there are none.
    stored: Vec<bool>,
    copied: Option<Copied>,
}

impl Region {
    pub fn new(name: &str, start: u64, cells: Cells, writable: bool) -> Region {
        Region {
            name: name.to_owned(),
            start,
            cells,
            writable,
            padding: 0,
            stored: Vec::new(),
            copied: None,
        }
    }

    /// Whether the `len` bytes from `at` exist and are no padding.
    #[inline]
    fn holds(&self, at: u64, len: u32) -> bool {
        self.cells.holds(at, len + self.padding as u32)
    }

    fn end(&self) -> u64 {
        self.start + self.cells.bytes.len() as u64
    }

    #[inline]
    pub fn store(&mut self, at: usize, len: usize, word: Word) -> bool {
        self.note_store(at, len);
        self.cells.write(at, len, word)
    }

    #[inline(always)]
    pub fn note_store(&mut self, at: usize, len: usize) {
        if self.stored.is_empty() {
            self.stored = vec![false; self.cells.bytes.len()];
        }
        self.stored[at..at + len].fill(true);
        self.mark_stored(at, len);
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
    /// What a fork copies its regions from.
    origin: Option<Arc<Memory>>,
    has_invalidated: bool,
}

impl Memory {
    /// An address for a new buffer. Each one crosses a multiple of 4 GiB after 256 bytes, which
    /// exposes a lost carry, and is too far from the others for a 32-bit index to reach them.
    /// Once there are about 2,000 buffers, a new one goes in the middle of the widest gap.
    pub fn free_address(&self, len: usize) -> u64 {
        let buffers = &self.regions[..self
            .regions
            .partition_point(|region| region.start < RESERVED_BASE)];
        let slot = buffers.last().map_or(0, Region::end) >> 36;
        let next = ((slot + 1) << 36) + (1 << 32) - 256;
        if next + (len as u64) < RESERVED_BASE - (1 << 36) {
            return next;
        }
        let starts = buffers.iter().map(|region| region.start);
        let gaps = [0]
            .into_iter()
            .chain(buffers.iter().map(Region::end))
            .zip(starts);
        let (start, end) = gaps
            .max_by_key(|(start, end)| end - start)
            .unwrap_or_default();
        let middle = start.midpoint(end.saturating_sub(len as u64));
        let boundary = if end - start > len as u64 + (1 << 34) {
            1 << 32
        } else {
            512
        };
        middle.max(1024).next_multiple_of(boundary) - 256
    }

    pub fn is_free(&self, start: u64, len: usize) -> bool {
        let end = start.saturating_add(len.max(1) as u64);
        let overlaps =
            |other: Range<u64>| other.start < end && start < other.end.max(other.start + 1);
        let is_taken = self
            .below(end - 1)
            .is_some_and(|(region, _)| overlaps(region.start..region.end()));
        start != 0 && end <= ADDRESS_LIMIT && !is_taken && !reserved().into_iter().any(overlaps)
    }

    /// The place of the region that starts at an address, or else the place for one.
    fn position(&self, start: u64) -> Result<usize, usize> {
        self.regions
            .binary_search_by_key(&start, |region| region.start)
    }

    /// Adds a region, in place of any that starts at the same address.
    pub fn map(&mut self, region: Region) {
        match self.position(region.start) {
            Ok(index) => self.regions[index] = region,
            Err(index) => self.regions.insert(index, region),
        }
    }

    pub fn unmap(&mut self, start: u64) -> Option<Region> {
        Some(self.regions.remove(self.position(start).ok()?))
    }

    /// Takes the regions of a code object for a launch.
    pub fn attach(&mut self, image: &mut Memory) {
        image.regions.drain(..).for_each(|region| self.map(region));
    }

    /// Gives them back, and drops the launch's own regions.
    pub fn detach(&mut self, image: &mut Memory) {
        self.invalidate_scalar_cache();
        let reserved = reserved();
        let is_own =
            |region: &mut Region| reserved.iter().any(|range| range.contains(&region.start));
        let own = self.regions.extract_if(.., is_own);
        image
            .regions
            .extend(own.filter(|region| region.start >= IMAGE_BASE));
    }

    /// The cells that hold all of a buffer, and its place in them.
    pub fn find(&self, buffer: Buffer) -> Option<(&Cells, Range<usize>)> {
        let (region, at) = self.below(buffer.address)?;
        let range = at as usize..(at as usize).checked_add(buffer.len)?;
        (range.end <= region.cells.bytes.len()).then_some((&region.cells, range))
    }

    /// Makes all earlier stores visible to the scalar cache.
    pub fn invalidate_scalar_cache(&mut self) {
        if self.origin.is_some() {
            self.has_invalidated = true;
            return;
        }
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

    /// The same, for an access by the kernel.
    #[inline]
    fn index_for_access(&mut self, address: u64) -> Option<usize> {
        if self.origin.is_some() {
            self.copy_region(address);
        }
        self.index_below(address)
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

    /// The region that holds `len` bytes at both addresses. Its user calls [`Region::reach`].
    #[inline]
    pub fn holding(&mut self, lowest: u64, highest: u64, len: u32) -> Option<&mut Region> {
        let index = self.index_for_access(lowest)?;
        let region = &mut self.regions[index];
        region
            .holds(highest.checked_sub(region.start)?, len)
            .then_some(region)
    }

    #[inline]
    pub fn for_load(&mut self, address: u64, len: u32) -> Result<(&Region, usize), Fault> {
        self.index_for_access(address);
        if let Some((region, at)) = self
            .below_mut(address)
            .filter(|(region, _)| region.copied.is_some())
        {
            region.reach(at.min(ADDRESS_LIMIT) as usize, len as usize);
        }
        self.for_constant(address, len)
    }

    /// A load that a fork need not know of.
    #[inline]
    pub fn for_constant(&self, address: u64, len: u32) -> Result<(&Region, usize), Fault> {
        match self.below(address) {
            Some((region, at)) if region.cells.can_load(at, len) && region.holds(at, 1) => {
                Ok((region, at as usize))
            }
            _ => Err(self.out_of_bounds(address, len)),
        }
    }

    #[inline]
    pub fn for_store(&mut self, address: u64, len: u32) -> Result<(&mut Region, usize), Fault> {
        self.for_change(address, len, len)
    }

    /// The same for an atomic, which may end in padding.
    pub fn for_update(&mut self, address: u64, len: u32) -> Result<(&mut Region, usize), Fault> {
        self.for_change(address, len, 1)
    }

    /// The first `unpadded` bytes may not be padding.
    #[inline]
    fn for_change(
        &mut self,
        address: u64,
        len: u32,
        unpadded: u32,
    ) -> Result<(&mut Region, usize), Fault> {
        let holds = |region: &Region| {
            let at = address - region.start;
            region.cells.holds(at, len) && region.holds(at, unpadded)
        };
        let Some(index) = self
            .index_for_access(address)
            .filter(|&index| holds(&self.regions[index]))
        else {
            return Err(self.out_of_bounds(address, len));
        };
        let region = &mut self.regions[index];
        let at = (address - region.start) as usize;
        if region.writable {
            region.reach(at, len as usize);
            Ok((region, at))
        } else {
            Err(Fault::ReadOnly { address })
        }
    }

    /// An address that some region holds.
    pub fn describe(&self, address: u64) -> String {
        match self.below(address) {
            Some((region, at)) => format!("offset {at} in {}", region.name),
            None => format!("address {address:#x}"),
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
                 name,
                 start,
                 cells,
                 padding,
                 ..
             }| {
                let offset = address.wrapping_sub(*start) as i64;
                format!(
                    " (offset {offset} in {name} of {} bytes)",
                    cells.bytes.len() - padding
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
