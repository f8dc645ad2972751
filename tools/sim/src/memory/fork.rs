//! A thread's own view of global memory, for work-groups that run ahead of their turn.
//!
//! A fork copies each page from its origin as it is first touched, and marks the bytes that it
//! touches. Its work is what the same work-groups would have done in their turn, unless an earlier
//! fork of the same origin has stored to one of those bytes.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::{Cells, Memory, Region};

const PAGE: usize = 4096;

/// The marks of a byte.
const TOUCHED: u8 = 1;
const STORED: u8 = 2;

/// What a region has in addition when it is a copy.
#[derive(Clone)]
pub(super) struct Copied {
    origin: Arc<Memory>,
    /// The region's place there.
    index: usize,
    /// The marks of each page that has been copied.
    pages: Vec<Option<Box<[u8; PAGE]>>>,
}

impl Memory {
    pub fn fork(origin: &Arc<Memory>) -> Memory {
        Memory {
            origin: Some(origin.clone()),
            ..Memory::default()
        }
    }

    /// The memory in which read-only regions can be looked up.
    pub fn origin(&self) -> &Memory {
        self.origin.as_deref().unwrap_or(self)
    }

    /// Makes room for a copy of the origin's region at `address`. The host gives it pages only as
    /// they are touched.
    pub(super) fn copy_region(&mut self, address: u64) -> Option<()> {
        let origin = self.origin.as_ref()?;
        let index = origin.index_below(address)?;
        let source = &origin.regions[index];
        let at = self.position(source.start).err()?;
        let cells = Cells {
            bytes: vec![0; source.cells.bytes.len()],
            undefined: vec![0; source.cells.undefined.len()],
        };
        let mut copy = Region::new(&source.name, source.start, cells, source.writable);
        copy.padding = source.padding;
        copy.stored = vec![false; source.stored.len()];
        copy.copied = Some(Copied {
            origin: origin.clone(),
            index,
            pages: vec![None; source.cells.bytes.len().div_ceil(PAGE)],
        });
        self.regions.insert(at, copy);
        Some(())
    }

    /// Ends a fork. `None` if it did something that cannot be merged.
    pub fn into_changes(self) -> Option<Changes> {
        let split = |mut region: Region| Some((region.copied.take()?.pages, region));
        let regions = self.regions.into_iter().filter_map(split).collect();
        (!self.has_invalidated).then_some(Changes(regions))
    }
}

impl Region {
    /// Must come before any use of these bytes, which may run over the end.
    #[inline(always)]
    pub fn reach(&mut self, at: usize, len: usize) {
        if self.copied.is_some() {
            self.mark(at..self.cells.bytes.len().min(at + len), TOUCHED);
        }
    }

    /// The same for each of some addresses.
    #[inline(always)]
    pub fn reach_all(&mut self, addresses: impl Iterator<Item = u64>, len: usize) {
        if self.copied.is_some() {
            addresses.for_each(|address| self.reach((address - self.start) as usize, len));
        }
    }

    #[inline(always)]
    pub(super) fn mark_stored(&mut self, at: usize, len: usize) {
        if self.copied.is_some() {
            self.mark(at..at + len, TOUCHED | STORED);
        }
    }

    #[inline(always)]
    fn mark(&mut self, mut bytes: Range<usize>, mark: u8) {
        while !bytes.is_empty() {
            let (page, at) = (bytes.start / PAGE, bytes.start % PAGE);
            match self
                .copied
                .as_mut()
                .and_then(|copied| copied.pages[page].as_mut())
            {
                Some(marks) => {
                    let len = bytes.len().min(PAGE - at);
                    marks[at..at + len]
                        .iter_mut()
                        .for_each(|marks| *marks |= mark);
                    bytes.start += len;
                }
                None => self.copy_page(page),
            }
        }
    }

    #[cold]
    fn copy_page(&mut self, page: usize) {
        fn copy<T: Copy>(to: &mut [T], from: &[T], page: usize) {
            let range = page * PAGE..from.len().min((page + 1) * PAGE);
            if !from.is_empty() {
                to[range.clone()].copy_from_slice(&from[range]);
            }
        }
        let Some(copied) = &mut self.copied else {
            return;
        };
        let source = &copied.origin.regions[copied.index];
        copy(&mut self.cells.bytes, &source.cells.bytes, page);
        copy(&mut self.cells.undefined, &source.cells.undefined, page);
        copy(&mut self.stored, &source.stored, page);
        copied.pages[page] = Some(Box::new([0; PAGE]));
    }
}

type Marks = Vec<Option<Box<[u8; PAGE]>>>;

/// The regions of a fork that has ended, with their marks.
pub(crate) struct Changes(Vec<(Marks, Region)>);

/// The bytes that the forks merged so far have stored to, by the address of their page.
#[derive(Default)]
pub(crate) struct Merged(HashMap<u64, Box<[u8; PAGE]>>);

impl Changes {
    fn pages(&self) -> impl Iterator<Item = (&Region, usize, &[u8; PAGE])> {
        self.0.iter().flat_map(|(pages, region)| {
            let pages = pages.iter().enumerate();
            pages.filter_map(move |(page, marks)| Some((region, page * PAGE, marks.as_deref()?)))
        })
    }

    pub fn depend_on(&self, earlier: &Merged) -> bool {
        self.pages().any(|(region, at, marks)| {
            earlier
                .0
                .get(&(region.start + at as u64))
                .is_some_and(|stored| {
                    let both = marks.iter().zip(stored.iter());
                    both.fold(0, |any, (&own, &other)| any | own & other >> 1) != 0
                })
        })
    }

    pub fn merge(&self, memory: &mut Memory, merged: &mut Merged) {
        for (copy, start, marks) in self.pages() {
            if marks.iter().fold(0, |any, marks| any | marks) & STORED == 0 {
                continue;
            }
            let Some((region, _)) = memory.below_mut(copy.start) else {
                continue;
            };
            let all = merged
                .0
                .entry(copy.start + start as u64)
                .or_insert_with(|| Box::new([0; PAGE]));
            all.iter_mut()
                .zip(marks)
                .for_each(|(all, marks)| *all |= marks);
            let mut at = start;
            for run in marks.chunk_by(|a, b| a == b) {
                if run[0] & STORED != 0 {
                    region.note_store(at, run.len());
                    region.cells.copy_from(&copy.cells, at..at + run.len());
                }
                at += run.len();
            }
        }
    }
}
