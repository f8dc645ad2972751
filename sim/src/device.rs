//! A loaded code object with its memory.

use crate::{Buffer, CodeObject, Coverage, Error, Launch, Statistics};

#[derive(Clone)]
pub struct Device {
    object: CodeObject,
    buffers: Vec<(u64, Vec<u8>)>,
}

impl Device {
    pub fn load(code_object: &[u8]) -> Result<Device, Error> {
        let object = CodeObject::parse(code_object)?;
        Ok(Device { buffers: vec![(1 << 32, object.relocated(1 << 32))], object })
    }

    pub fn object(&self) -> &CodeObject {
        &self.object
    }

    /// A new buffer that holds `contents`, aligned to 256 bytes.
    pub fn alloc(&mut self, contents: &[u8]) -> Buffer {
        let address = (self.buffers.len() as u64 + 1) << 32;
        self.buffers.push((address, contents.to_vec()));
        Buffer { address, len: contents.len() }
    }

    /// A new buffer at a chosen address, which must be free.
    pub fn alloc_at(&mut self, address: u64, contents: &[u8]) -> Result<Buffer, Error> {
        self.buffers.push((address, contents.to_vec()));
        Ok(Buffer { address, len: contents.len() })
    }

    /// Frees every buffer, and gives the variables their initial values again.
    pub fn reset(&mut self) {
        self.buffers = vec![(1 << 32, self.object.relocated(1 << 32))];
    }

    /// The memory of a variable of the code object.
    pub fn variable(&self, name: &str) -> Option<Buffer> {
        let symbol = self.object.symbol(name)?;
        Some(Buffer { address: (1 << 32) + symbol.address, len: symbol.size as usize })
    }

    fn find(&self, buffer: Buffer) -> (usize, usize) {
        let holds =
            |(start, bytes): &(u64, Vec<u8>)| buffer.address.wrapping_sub(*start) <= bytes.len() as u64;
        let index = self.buffers.iter().position(holds).expect("the buffer belongs to this device");
        (index, (buffer.address - self.buffers[index].0) as usize)
    }

    pub fn read(&self, buffer: Buffer) -> &[u8] {
        let (index, offset) = self.find(buffer);
        &self.buffers[index].1[offset..][..buffer.len]
    }

    /// Replaces the first bytes of a buffer.
    pub fn write(&mut self, buffer: Buffer, contents: &[u8]) {
        let (index, offset) = self.find(buffer);
        self.buffers[index].1[offset..][..contents.len()].copy_from_slice(contents);
    }

    /// For each byte of a buffer, the bits that are undefined. `None` if there are none.
    pub fn undefined_bits(&self, _buffer: Buffer) -> Option<&[u8]> {
        None
    }

    pub fn launch(&mut self, _launch: &Launch) -> Result<Statistics, Error> {
        Err(Error::Launch("the simulator cannot execute instructions yet".to_owned()))
    }

    /// What all launches of a kernel on this device have covered.
    pub fn coverage(&self, _kernel: &str) -> Result<Coverage, Error> {
        Err(Error::Launch("the simulator cannot decode instructions yet".to_owned()))
    }
}
