//! The records of fixed size that fill a file's tables.

use object::elf::{Rela64, Sym64};
use object::{I64, LittleEndian as LE, Pod, U64, bytes_of};

pub(crate) const RELOCATION_BYTES: u64 = size_of::<Rela64<LE>>() as u64;
pub(crate) const SYMBOL_BYTES: u64 = size_of::<Sym64<LE>>() as u64;

/// The `R_AMDGPU_*` types.
#[derive(Clone, Copy)]
pub enum Relocation {
    Abs64 = 3,
    Rel64 = 5,
    Abs32 = 6,
    Rel32Lo = 10,
    Rel32Hi = 11,
    Relative64 = 13,
}

/// Writes records one after another into a planned part of the file.
pub struct Cursor<'a>(pub(crate) &'a mut [u8]);

impl Cursor<'_> {
    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        let (head, rest) = std::mem::take(&mut self.0).split_at_mut(bytes.len());
        head.copy_from_slice(bytes);
        self.0 = rest;
    }

    #[inline]
    pub(crate) fn record(&mut self, record: impl Pod) {
        self.bytes(bytes_of(&record));
    }

    pub fn relocation(&mut self, address: u64, kind: Relocation, symbol: u32, addend: i64) {
        self.record(Rela64 {
            r_offset: U64::new(LE, address),
            r_info: Rela64::r_info(LE, false, symbol, kind as u32),
            r_addend: I64::new(LE, addend),
        });
    }
}
