//! CubeCL's streams. Each has its own pools of memory, and all feed the device's one queue.

use cubecl_common::bytes::Bytes;
use cubecl_core::ir::MemoryDeviceProperties;
use cubecl_core::server::{
    BufferBinding, DeviceCaptures, Handle, IoError, LaunchError, ServerError,
};
use cubecl_server::command::{CopyLayout, DeviceStream, Driver};
use cubecl_server::id::KernelId;
use cubecl_server::logging::ServerLogger;
use cubecl_server::memory_management::drop_queue::{self, PendingDropQueue};
use cubecl_server::memory_management::{
    ErrorGraph, FailureId, ManagedMemoryBinding, MemoryAllocationMode, MemoryManagement,
    MemoryManagementOptions,
};
use cubecl_server::metadata_cache::{MetadataCachePolicy, MetadataInfoCache};
use cubecl_server::storage::{
    BytesResource, BytesStorage, PinnedMemoryAllocController, PinnedMemoryResource,
};
use cubecl_server::stream::{EventStreamBackend, StreamCapture, StreamMemory};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::gpu::Gpu;
use super::storage::{Region, Storage};

/// Makes a device's streams, and carries out their transfers and launches.
#[derive(Debug)]
pub struct Backend<G: 'static> {
    pub gpu: &'static G,
    pub memory: MemoryDeviceProperties,
    pub logger: Arc<ServerLogger>,
    pub captures: DeviceCaptures,
}

pub struct Stream<G: Gpu> {
    gpu: &'static G,
    device_memory: MemoryManagement<Storage<G>>,
    host_memory: MemoryManagement<BytesStorage>,
    drop_queue: PendingDropQueue<Fence<G>>,
    capture: StreamCapture,
    shapes: MetadataInfoCache<Handle>,
}

/// Stands for all the work in the queue.
pub struct Fence<G: 'static>(&'static G);

impl<G: Gpu> drop_queue::Fence for Fence<G> {
    fn wait(self) -> Result<(), ServerError> {
        Ok(self.0.synchronize()?)
    }
}

impl<G: Gpu> EventStreamBackend for Backend<G> {
    type Stream = Stream<G>;
    type Event = Fence<G>;

    fn create_stream(&self) -> Result<Stream<G>, ServerError> {
        let mut device_options = MemoryManagementOptions::new("Device memory");
        if !matches!(G::ALLOCATION, MemoryAllocationMode::Auto) {
            device_options = device_options.mode(G::ALLOCATION);
        }
        let host =
            MemoryDeviceProperties::new(self.memory.max_page_size, BytesStorage::ALIGNMENT as u64);
        Ok(Stream {
            gpu: self.gpu,
            device_memory: MemoryManagement::from_configuration(
                Storage::new(self.gpu),
                &self.memory,
                Default::default(),
                self.logger.clone(),
                device_options,
            ),
            host_memory: MemoryManagement::from_configuration(
                BytesStorage::default(),
                &host,
                Default::default(),
                self.logger.clone(),
                MemoryManagementOptions::new("Staging memory").mode(MemoryAllocationMode::Auto),
            ),
            drop_queue: PendingDropQueue::new(Default::default()),
            capture: StreamCapture::new(&self.captures),
            shapes: MetadataInfoCache::new(MetadataCachePolicy::default()),
        })
    }

    fn handle_cursor(stream: &Stream<G>, binding: &BufferBinding) -> u64 {
        let cursor = stream.device_memory.get_cursor(binding.memory.clone());
        cursor.unwrap_or(u64::MAX)
    }

    fn flush(stream: &mut Stream<G>, _: &mut ErrorGraph) -> Fence<G> {
        Fence(stream.gpu)
    }

    /// The queue is in order already.
    fn wait_event(_: &mut Stream<G>, _: Fence<G>) -> Result<(), ServerError> {
        Ok(())
    }

    fn wait_event_sync(fence: Fence<G>) -> Result<(), ServerError> {
        drop_queue::Fence::wait(fence)
    }
}

impl<G: Gpu> Driver for Backend<G> {
    type Backend = Self;
    type Stream = Stream<G>;
    type Context = ();
    type LaunchArgs = [Vec<u8>];
    type Loaded = G::Loaded;

    unsafe fn pinned_bytes(
        binding: ManagedMemoryBinding,
        resource: BytesResource,
        size: usize,
    ) -> Bytes {
        let (ptr, _) = resource.get_write_ptr_and_length();
        let memory = PinnedMemoryResource { ptr, size };
        let controller = PinnedMemoryAllocController::init(binding, memory);
        // SAFETY: the caller promises that these bytes are initialised, and `binding` keeps them.
        unsafe { Bytes::from_controller(Box::new(controller), size) }
    }

    unsafe fn copy_to_host(
        region: &Region,
        layout: &CopyLayout<'_>,
        bytes: &mut Bytes,
        stream: &Stream<G>,
    ) -> Result<(), IoError> {
        for (address, row) in rows(region, layout, bytes.len())? {
            stream.gpu.read(address, &mut bytes[row])?;
        }
        Ok(())
    }

    unsafe fn copy_to_device(
        region: &Region,
        layout: &CopyLayout<'_>,
        bytes: &[u8],
        stream: &Stream<G>,
    ) -> Result<(), IoError> {
        for (address, row) in rows(region, layout, bytes.len())? {
            stream.gpu.write(address, &bytes[row])?;
        }
        Ok(())
    }

    unsafe fn copy_on_device(from: &Region, to: &Region, gpu: &'static G) -> Result<(), IoError> {
        Ok(gpu.copy(from.address, to.address, from.bytes)?)
    }

    fn launch(
        (): &mut (),
        stream: &mut Stream<G>,
        _: &KernelId,
        kernel: &G::Loaded,
        cubes: (u32, u32, u32),
        arguments: &mut [Vec<u8>],
    ) -> Result<(), LaunchError> {
        Ok(stream.gpu.launch(kernel, cubes.into(), arguments)?)
    }
}

/// The contiguous parts of a transfer of `len` bytes: where each is on the device and on the host.
fn rows(
    region: &Region,
    layout: &CopyLayout<'_>,
    len: usize,
) -> Result<impl Iterator<Item = (u64, Range<usize>)> + use<>, IoError> {
    let (width, stride) = match layout.pitch {
        Some(pitch) => (pitch.width_bytes.max(1), pitch.stride_bytes),
        None => (len.max(1), len),
    };
    let span = len
        .checked_sub(1)
        .map_or(0, |last| last / width * stride + last % width + 1);
    if span as u64 > region.bytes {
        let reason = format!("{span} bytes do not fit in a buffer of {}", region.bytes);
        return Err(super::gpu::Failure::Other(reason).into());
    }
    let base = region.address;
    Ok((0..len)
        .step_by(width)
        .enumerate()
        .map(move |(row, start)| (base + (row * stride) as u64, start..len.min(start + width))))
}

impl<G: Gpu> DeviceStream for Stream<G> {
    type Fence = Fence<G>;
    type DeviceStorage = Storage<G>;
    type HostStorage = BytesStorage;
    type Signal = &'static G;

    fn device_memory(&mut self) -> &mut MemoryManagement<Storage<G>> {
        &mut self.device_memory
    }

    fn host_memory(&mut self) -> &mut MemoryManagement<BytesStorage> {
        &mut self.host_memory
    }

    fn drop_queue(&mut self) -> &mut PendingDropQueue<Fence<G>> {
        &mut self.drop_queue
    }

    fn capturing(&mut self) -> &mut StreamCapture {
        &mut self.capture
    }

    fn info_cache(&mut self) -> &mut MetadataInfoCache<Handle> {
        &mut self.shapes
    }

    fn signal(&self) -> &'static G {
        self.gpu
    }

    fn fence(gpu: &'static G) -> Fence<G> {
        Fence(gpu)
    }
}

impl<G: Gpu> StreamMemory for Stream<G> {
    fn failure(&self, binding: &BufferBinding) -> Option<FailureId> {
        self.device_memory.failure(&binding.memory, binding.range())
    }

    fn taint(&mut self, binding: &BufferBinding, failure: FailureId, graph: &mut ErrorGraph) {
        let memory = &mut self.device_memory;
        memory.taint(&binding.memory, binding.range(), failure, graph);
    }

    fn written(&mut self, binding: &BufferBinding, graph: &mut ErrorGraph) {
        let memory = &mut self.device_memory;
        memory.written(&binding.memory, binding.range(), graph);
    }
}

impl<G: Gpu> fmt::Debug for Stream<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").finish_non_exhaustive()
    }
}
