//! The simulator's device memory.

use crate::value_error;
use pyo3::prelude::*;
use rgcn::simulator::{Buffer, Device, Error};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Its methods name bytes by their address.
#[pyclass(frozen)]
#[derive(Default)]
pub struct Memory(Mutex<Device>);

impl Memory {
    /// Must not be called with the GIL, since a launch may hold the lock for long.
    pub fn lock(&self) -> MutexGuard<'_, Device> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn with<T: Send>(
        &self,
        py: Python<'_>,
        action: impl FnOnce(&mut Device) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        py.detach(|| action(&mut self.lock())).map_err(value_error)
    }
}

#[pymethods]
impl Memory {
    #[new]
    fn new() -> Memory {
        Memory::default()
    }

    /// With no `address`, the byte at `aligned_offset` is aligned.
    fn alloc(
        &self,
        py: Python<'_>,
        contents: &[u8],
        aligned_offset: u64,
        name: Option<&str>,
        address: Option<u64>,
    ) -> PyResult<u64> {
        self.with(py, |memory| {
            let buffer = match address {
                Some(address) => memory.alloc_at(address, contents)?,
                None => memory.alloc_aligned_at(contents, aligned_offset)?,
            };
            name.map_or(Ok(()), |name| memory.name(buffer, name))?;
            Ok(buffer.address)
        })
    }

    fn pad(&self, py: Python<'_>, address: u64) -> PyResult<()> {
        self.with(py, |memory| memory.pad(Buffer { address, len: 0 }))
    }

    fn free(&self, py: Python<'_>, address: u64) -> PyResult<()> {
        self.with(py, |memory| memory.free(Buffer { address, len: 0 }))
    }

    fn read(&self, py: Python<'_>, address: u64, len: usize) -> PyResult<Vec<u8>> {
        self.with(py, |memory| memory.read(Buffer { address, len }))
    }

    fn write(&self, py: Python<'_>, address: u64, contents: &[u8]) -> PyResult<()> {
        let len = contents.len();
        self.with(py, |memory| memory.write(Buffer { address, len }, contents))
    }
}
