//! Bytes with their shadow.

use std::ops::Range;

use crate::junk::Junk;
use crate::shadow::Word;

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

    #[inline(always)]
    pub fn define(&mut self, at: usize, bytes: &[u8]) {
        self.bytes[at..][..bytes.len()].copy_from_slice(bytes);
        if let Some(undefined) = self.undefined.get_mut(at..at + bytes.len()) {
            undefined.fill(0);
        }
    }

    pub(super) fn copy_from(&mut self, other: &Cells, range: Range<usize>) {
        self.define(range.start, &other.bytes[range.clone()]);
        if let Some(undefined) = other.undefined.get(range.clone()) {
            self.undefined.resize(self.bytes.len(), 0);
            self.undefined[range].copy_from_slice(undefined);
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

    /// The `N` bytes at `at`, and whether all are defined.
    #[inline(always)]
    pub fn read_array<const N: usize>(&self, at: usize) -> ([u8; N], bool) {
        let mut bytes = [0; N];
        bytes.copy_from_slice(&self.bytes[at..at + N]);
        let undefined = self.undefined.get(at..at + N);
        (bytes, undefined.is_none_or(|bits| *bits == [0; N]))
    }

    /// Writes defined bytes, and returns the old ones.
    #[inline(always)]
    pub fn replace_array<const N: usize>(&mut self, at: usize, bytes: [u8; N]) -> [u8; N] {
        let (old, _) = self.read_array(at);
        self.define(at, &bytes);
        old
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
