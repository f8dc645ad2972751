//! The common loads and stores, for a whole wave at once: defined data, with all lanes inside one
//! buffer, inside LDS, or at one offset in scratch.
//!
//! Each function that returns false has changed no register and no memory, and leaves the access
//! to the general path, which also makes the reports.

use super::Scratch;
use super::address::Sites;
use crate::alu::Type;
use crate::memory::{Cells, Region};
use crate::races::{Stamp, Touch};
use crate::registers::{Vector, lanes_in};
use crate::wave::Surroundings;

/// Up to four dwords for each lane.
pub(super) struct Rows(pub [[u32; 64]; 4]);

/// Calls a method with the size of an access as its constant.
macro_rules! by_size {
    ($bytes:expr, $rows:ident.$method:ident($($argument:expr),*)) => {
        match $bytes {
            1 => $rows.$method::<1>($($argument),*),
            2 => $rows.$method::<2>($($argument),*),
            4 => $rows.$method::<4>($($argument),*),
            8 => $rows.$method::<8>($($argument),*),
            12 => $rows.$method::<12>($($argument),*),
            16 => $rows.$method::<16>($($argument),*),
            _ => false,
        }
    };
}

/// The lanes that reach memory, and their lowest and highest addresses.
struct Extent {
    lanes: u64,
    lowest: u64,
    highest: u64,
}

impl Extent {
    /// `None` if a range check has left a lane with only a part of its access.
    fn of(sites: &Sites) -> Option<Extent> {
        let lanes = sites.lanes() & !sites.cut;
        let (mut lowest, mut highest) = (u64::MAX, 0);
        for lane in lanes_in(lanes) {
            lowest = lowest.min(sites.addresses[lane]);
            highest = highest.max(sites.addresses[lane]);
        }
        let is_whole = lanes_in(sites.cut).all(|lane| sites.kept[lane] == 0);
        is_whole.then_some(Extent {
            lanes,
            lowest,
            highest,
        })
    }
}

impl Rows {
    #[inline(always)]
    pub fn new() -> Rows {
        Rows([[0; 64]; 4])
    }

    /// Lanes that are out of a buffer's range keep their zeros.
    pub fn load(
        &mut self,
        sites: &Sites,
        scratch: &mut Scratch,
        around: &mut Surroundings,
    ) -> bool {
        by_size!(sites.bytes, self.load_sized(sites, scratch, around))
    }

    fn load_sized<const N: usize>(
        &mut self,
        sites: &Sites,
        scratch: &mut Scratch,
        around: &mut Surroundings,
    ) -> bool {
        let Some(Extent {
            lanes,
            lowest,
            highest,
        }) = Extent::of(sites)
        else {
            return false;
        };
        if lanes == 0 {
            sites.cut != 0
        } else if lanes & !sites.local == 0 {
            around.lds.holds(highest, N as u32) && self.gather::<N>(around.lds, 0, sites, lanes)
        } else if lanes & !sites.global == 0 {
            let Some(region) = around.memory.holding(lowest, highest, N as u32) else {
                return false;
            };
            region.reach_all(lanes_in(lanes).map(|lane| sites.addresses[lane]), N);
            self.gather::<N>(&region.cells, region.start, sites, lanes)
        } else if lanes & !sites.private == 0 && lowest == highest {
            let Some((cells, first, width)) = scratch.row(lowest, N as u32) else {
                return false;
            };
            let mut is_defined = true;
            for (dword, row) in self.0[..N / 4].iter_mut().enumerate() {
                for lane in lanes_in(lanes) {
                    let (bytes, is_whole) = cells.read_array(first + 4 * (dword * width + lane));
                    row[lane] = u32::from_le_bytes(bytes);
                    is_defined &= is_whole;
                }
            }
            is_defined
        } else {
            false
        }
    }

    /// Tells whether all that it read is defined.
    #[inline(always)]
    fn gather<const N: usize>(
        &mut self,
        cells: &Cells,
        start: u64,
        sites: &Sites,
        lanes: u64,
    ) -> bool {
        let mut is_defined = true;
        for lane in lanes_in(lanes) {
            let (bytes, is_whole) = cells.read_array::<N>((sites.addresses[lane] - start) as usize);
            is_defined &= is_whole;
            for (row, bytes) in self.0.iter_mut().zip(bytes.chunks(4)) {
                let mut dword = [0; 4];
                dword[..bytes.len()].copy_from_slice(bytes);
                row[lane] = u32::from_le_bytes(dword);
            }
        }
        is_defined
    }

    /// Widens bytes or halves to dwords.
    pub fn extend(&mut self, element: Type) {
        if let Type::Signed(bits) = element {
            for dword in &mut self.0[0] {
                *dword = ((*dword << (32 - bits)) as i32 >> (32 - bits)) as u32;
            }
        }
    }

    #[inline]
    pub fn deliver(&self, vectors: &mut [Vector], lanes: u64) {
        for (vector, row) in vectors.iter_mut().zip(&self.0) {
            vector.set_lanes(row, lanes);
        }
    }

    /// Takes the data of a store, from bit `shift` on.
    pub fn collect(&mut self, vectors: &[Vector], sites: &Sites, shift: u32) -> bool {
        let (vectors, lanes) = (
            &vectors[..sites.bytes.div_ceil(4) as usize],
            sites.lanes() & !sites.cut,
        );
        for (row, vector) in self.0.iter_mut().zip(vectors) {
            *row = vector.lanes.map(|dword| dword >> shift);
        }
        let stored = crate::shadow::low_bits(8 * sites.bytes.min(4)) << shift;
        vectors
            .iter()
            .all(|vector| vector.is_defined(lanes, stored as u32))
    }

    pub fn store(
        &self,
        sites: &Sites,
        writer: Stamp,
        scratch: &mut Scratch,
        around: &mut Surroundings,
    ) -> bool {
        by_size!(
            sites.bytes,
            self.store_sized(sites, writer, scratch, around)
        )
    }

    fn store_sized<const N: usize>(
        &self,
        sites: &Sites,
        writer: Stamp,
        scratch: &mut Scratch,
        around: &mut Surroundings,
    ) -> bool {
        let Some(Extent {
            lanes,
            lowest,
            highest,
        }) = Extent::of(sites)
        else {
            return false;
        };
        let mut changed = false;
        if lanes & !sites.local == 0 && around.lds.holds(highest, N as u32) {
            for lane in lanes_in(lanes) {
                let (address, new) = (sites.addresses[lane], self.bytes::<N>(lane));
                let old = around.lds.replace_array(address as usize, new);
                changed |= old != new;
                let parts = || old.chunks(4).zip(new.chunks(4));
                if parts().all(|(old, new)| old != new) {
                    around.races.touch(writer, address, N as u32, Touch::Store);
                    continue;
                }
                for (at, (old, new)) in (address..).step_by(4).zip(parts()) {
                    let touch = if old == new {
                        Touch::Repeat
                    } else {
                        Touch::Store
                    };
                    around.races.touch(writer, at, N.min(4) as u32, touch);
                }
            }
        } else if lanes & !sites.global == 0 {
            let region = around.memory.holding(lowest, highest, N as u32);
            let Some(region) = region.filter(|region| region.writable) else {
                return lanes == 0;
            };
            changed = self.scatter::<N>(region, sites, lanes);
        } else if lanes & !sites.private == 0 && lowest == highest {
            let Some((cells, first, width)) = scratch.row(lowest, N as u32) else {
                return false;
            };
            for (dword, row) in self.0[..N / 4].iter().enumerate() {
                for lane in lanes_in(lanes) {
                    let new = row[lane].to_le_bytes();
                    changed |= cells.replace_array(first + 4 * (dword * width + lane), new) != new;
                }
            }
        } else {
            return false;
        }
        *around.changed |= changed;
        true
    }

    /// Tells whether any byte changed.
    #[inline(always)]
    fn scatter<const N: usize>(&self, region: &mut Region, sites: &Sites, lanes: u64) -> bool {
        region.reach_all(lanes_in(lanes).map(|lane| sites.addresses[lane]), N);
        let mut changed = false;
        for lane in lanes_in(lanes) {
            let (at, new) = (
                (sites.addresses[lane] - region.start) as usize,
                self.bytes::<N>(lane),
            );
            region.note_store(at, N);
            changed |= region.cells.replace_array(at, new) != new;
        }
        changed
    }

    #[inline(always)]
    fn bytes<const N: usize>(&self, lane: usize) -> [u8; N] {
        let mut bytes = [0; N];
        for (bytes, row) in bytes.chunks_mut(4).zip(&self.0) {
            bytes.copy_from_slice(&row[lane].to_le_bytes()[..bytes.len()]);
        }
        bytes
    }
}
