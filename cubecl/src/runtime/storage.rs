//! The pages of device memory that CubeCL's pools divide.

use cubecl_core::server::IoError;
use cubecl_environment::backtrace::BackTrace;
use cubecl_server::storage::{ComputeStorage, StorageHandle, StorageId, StorageUtilization};
use std::collections::HashMap;

use super::gpu::Gpu;
use crate::properties::BUFFER_ALIGNMENT;

/// A range of device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    /// Where it starts on the device.
    pub address: u64,
    /// Its length.
    pub bytes: u64,
}

pub struct Storage<G: 'static> {
    gpu: &'static G,
    pages: HashMap<StorageId, Region>,
    allocated: u64,
}

impl<G> Storage<G> {
    pub fn new(gpu: &'static G) -> Self {
        Storage {
            gpu,
            pages: HashMap::new(),
            allocated: 0,
        }
    }
}

impl<G: Gpu> ComputeStorage for Storage<G> {
    type Resource = Region;

    fn alignment(&self) -> usize {
        BUFFER_ALIGNMENT
    }

    fn get(&mut self, handle: &StorageHandle) -> Result<Region, IoError> {
        let absent = || IoError::StorageHandleNotFound {
            reason: handle.id.to_string().into(),
            backtrace: BackTrace::capture(),
        };
        let page = self.pages.get(&handle.id).ok_or_else(absent)?;
        Ok(Region {
            address: page.address + handle.offset(),
            bytes: handle.size(),
        })
    }

    fn alloc(&mut self, bytes: u64) -> Result<StorageHandle, IoError> {
        // An empty buffer needs an address of its own too.
        let address = self.gpu.alloc(bytes.max(BUFFER_ALIGNMENT as u64))?;
        let id = StorageId::new();
        self.pages.insert(id, Region { address, bytes });
        self.allocated += bytes;
        let whole = StorageUtilization {
            offset: 0,
            size: bytes,
        };
        Ok(StorageHandle::new(id, whole))
    }

    fn dealloc(&mut self, id: StorageId) {
        let Some(page) = self.pages.remove(&id) else {
            return;
        };
        self.allocated -= page.bytes;
        if let Err(failure) = self.gpu.free(page.address) {
            log::warn!("a page of device memory was not freed: {failure}");
        }
    }

    fn flush(&mut self) {}

    fn bytes_allocated(&self) -> u64 {
        self.allocated
    }
}
