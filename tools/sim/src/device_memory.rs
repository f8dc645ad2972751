//! The buffers of a device, which outlast launches and code objects.

use crate::memory::{Cells, Memory, Region};
use crate::{Buffer, Error};

#[derive(Clone, Default)]
pub struct DeviceMemory {
    pub(crate) memory: Memory,
    /// How many buffers there have been. Reports call them by their numbers.
    count: usize,
}

impl DeviceMemory {
    /// A new buffer that holds `contents`, aligned to 256 bytes.
    pub fn alloc(&mut self, contents: impl Into<Vec<u8>>) -> Result<Buffer, Error> {
        self.alloc_aligned_at(contents, 0)
    }

    /// A new buffer in which the byte at `offset` is aligned to 256 bytes.
    pub fn alloc_aligned_at(
        &mut self,
        contents: impl Into<Vec<u8>>,
        offset: u64,
    ) -> Result<Buffer, Error> {
        let contents = contents.into();
        self.alloc_at(
            self.memory.free_address(contents.len()) - offset % 256,
            contents,
        )
    }

    /// A new buffer at a chosen address, which must be free.
    pub fn alloc_at(
        &mut self,
        address: u64,
        contents: impl Into<Vec<u8>>,
    ) -> Result<Buffer, Error> {
        let cells = Cells::defined(contents.into());
        let len = cells.bytes.len();
        if !self.memory.is_free(address, len) {
            return Err(Error::Memory(format!(
                "the {len} bytes at {address:#x} are not free"
            )));
        }
        let name = format!("buffer {}", self.count);
        self.memory.map(Region::new(&name, address, cells, true));
        self.count += 1;
        Ok(Buffer { address, len })
    }

    /// Sets what reports call a buffer.
    pub fn name(&mut self, buffer: Buffer, name: &str) -> Result<(), Error> {
        let (region, _) = self
            .memory
            .below_mut(buffer.address)
            .ok_or_else(|| absent(buffer))?;
        region.name = name.to_owned();
        Ok(())
    }

    /// Fills up a buffer's last dword with zeros, as a runtime's allocator does. Compilers count on
    /// that for atomics on bytes and halves. An access may not start there, nor may a store end there.
    pub fn pad(&mut self, buffer: Buffer) -> Result<(), Error> {
        let (region, _) = self
            .memory
            .below_mut(buffer.address)
            .ok_or_else(|| absent(buffer))?;
        let cells = &mut region.cells;
        let padding = (region.start + cells.bytes.len() as u64).wrapping_neg() as usize % 4;
        region.padding += padding;
        cells.bytes.resize(cells.bytes.len() + padding, 0);
        if !cells.undefined.is_empty() {
            cells.undefined.resize(cells.bytes.len(), 0);
        }
        Ok(())
    }

    /// Any later access to the buffer is reported, until its address is used again.
    pub fn free(&mut self, buffer: Buffer) -> Result<(), Error> {
        self.memory
            .unmap(buffer.address)
            .map(drop)
            .ok_or_else(|| absent(buffer))
    }

    /// `buffer` may be any part of a buffer, here and below.
    pub fn read(&self, buffer: Buffer) -> Result<&[u8], Error> {
        let (cells, range) = self.memory.find(buffer).ok_or_else(|| absent(buffer))?;
        Ok(&cells.bytes[range])
    }

    /// Replaces the first bytes of a buffer.
    pub fn write(&mut self, buffer: Buffer, contents: &[u8]) -> Result<(), Error> {
        let part = Buffer {
            len: contents.len(),
            ..buffer
        };
        let fits = contents.len() <= buffer.len && self.memory.find(part).is_some();
        let found = self.memory.below_mut(buffer.address).filter(|_| fits);
        let (region, at) = found.ok_or_else(|| absent(part))?;
        region.cells.define(at as usize, contents);
        Ok(())
    }

    /// For each byte of a buffer, the bits that are undefined. `None` if there are none.
    pub fn undefined_bits(&self, buffer: Buffer) -> Option<&[u8]> {
        let (cells, range) = self.memory.find(buffer)?;
        let bits = cells.undefined.get(range);
        bits.filter(|bits| bits.iter().any(|&bits| bits != 0))
    }
}

fn absent(Buffer { address, len }: Buffer) -> Error {
    Error::Memory(format!("no buffer has the {len} bytes at {address:#x}"))
}
