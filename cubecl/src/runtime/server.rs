//! CubeCL's server, the same for both runtimes.
//!
//! A failure stays with the buffers that the work would have written, and a read of one reports it.

use cubecl_common::bytes::Bytes;
use cubecl_common::device::{DeviceId, DeviceService, ServerUtilitiesHandle, ServiceId};
use cubecl_common::profile::ProfileDuration;
use cubecl_core::CubeCount;
use cubecl_core::server::{
    self, BufferBinding, CopyDescriptor, KernelArguments, ProfileError, ProfilingToken,
    ServerError, ServerStorage, ServerUtilities,
};
use cubecl_environment::future::{DynFut, block_on};
use cubecl_environment::stream::StreamId;
use cubecl_server::allocator::ContiguousMemoryLayoutPolicy;
use cubecl_server::command::Command;
use cubecl_server::compiler::{ArtifactId, KernelLoader};
use cubecl_server::config::{CubeClRuntimeConfig, RuntimeConfig};
use cubecl_server::execution::LaunchMode;
use cubecl_server::kernel::CubeKernel;
use cubecl_server::logging::ServerLogger;
use cubecl_server::memory_management::{
    ManagedMemoryHandle, MemoryAllocationMode, StreamMemoryReport,
};
use cubecl_server::storage::ManagedResource;
use cubecl_server::stream::{ExecuteScope, FailureStore, MultiStream, WriteScoped, failed_writing};
use std::fmt;
use std::sync::Arc;

use super::arguments;
use super::backlog;
use super::collectives::{self, Member};
use super::gpu::Gpu;
use super::kernels::{Kernels, Loaded};
use super::profiler::Profiler;
use super::storage::{Region, Storage};
use super::stream::Backend;
use crate::Compiler;
use crate::properties::{self, BUFFER_ALIGNMENT};

pub struct Server<G: Gpu> {
    streams: MultiStream<Backend<G>>,
    kernels: KernelLoader<Kernels<G>>,
    profiler: Profiler<G>,
    pub(super) member: Member,
    pub(super) backlog: Vec<backlog::Entry<G>>,
    utilities: Arc<ServerUtilities>,
    /// A command borrows a context, and needs nothing of it.
    context: (),
}

impl<G: Gpu> DeviceService for Server<G> {
    fn init(id: DeviceId) -> Self {
        // CubeCL has no way to return this error.
        let (gpu, description) = G::open(id).unwrap_or_else(|failure| panic!("{failure}"));
        // CubeCL keeps a server until the process ends.
        let gpu = &*Box::leak(Box::new(gpu));
        let logger = Arc::new(ServerLogger::default());
        let (mut utilities, captures) = ServerUtilities::init(
            ServiceId::of::<Self>(id),
            G::NAME,
            properties::of_device(&description),
            properties::of_target(description.target),
            logger.clone(),
            ContiguousMemoryLayoutPolicy::new(BUFFER_ALIGNMENT),
        );
        utilities.device_transport = Some(collectives::transport());
        let backend = Backend {
            gpu,
            memory: utilities.properties.memory.clone(),
            logger: logger.clone(),
            captures,
        };
        let max_streams = CubeClRuntimeConfig::get().streaming.max_streams;
        Server {
            streams: MultiStream::new(logger, backend, max_streams),
            kernels: KernelLoader::new(Kernels {
                gpu,
                compiler: Compiler::new(description.target),
                properties: utilities.properties.clone(),
            }),
            profiler: Profiler::new(gpu),
            member: Member::new(id),
            backlog: Vec::new(),
            utilities: Arc::new(utilities),
            context: (),
        }
    }

    fn utilities(&self) -> ServerUtilitiesHandle {
        self.utilities.clone()
    }
}

impl<G: Gpu> Server<G> {
    /// Work on a stream that uses these buffers.
    fn command<'a>(
        &mut self,
        stream: StreamId,
        buffers: impl IntoIterator<Item = &'a BufferBinding>,
    ) -> Result<Command<'_, Backend<G>>, ServerError> {
        let streams = self.streams.resolve(stream, buffers.into_iter())?;
        let service = self.utilities.service;
        Ok(Command::new(&mut self.context, streams, service))
    }

    pub(super) fn read_now(
        &mut self,
        copies: Vec<CopyDescriptor>,
        stream: StreamId,
    ) -> DynFut<Result<Vec<Bytes>, ServerError>> {
        let buffers = copies.iter().map(|copy| &copy.handle);
        let checked = self.streams.ensure_written(buffers.clone());
        match checked.and_then(|()| self.command(stream, buffers)) {
            Ok(mut command) => Box::pin(command.read_async(copies)),
            Err(error) => Box::pin(async { Err(error) }),
        }
    }

    pub(super) fn write_now(&mut self, copies: Vec<(CopyDescriptor, Bytes)>, stream: StreamId) {
        for (copy, bytes) in copies {
            ExecuteScope::over(self, stream, vec![copy.handle.clone()]).execute(|server| {
                let mut command = server.command(stream, [&copy.handle])?;
                Ok(command.write_to_gpu(copy, bytes)?)
            });
        }
    }

    fn launch_now(
        &mut self,
        kernel: Box<dyn CubeKernel>,
        count: CubeCount,
        bindings: KernelArguments,
        stream: StreamId,
        mode: LaunchMode,
    ) {
        let options = arguments::options(&bindings, &count);
        if mode == LaunchMode::Queue {
            return self.kernels.enqueue(kernel, options);
        }
        let id = ArtifactId {
            kernel: kernel.id(),
            variant: options,
        };
        let loaded = match self.kernels.load(&*kernel, &id, &self.utilities.logger) {
            Ok(_) if mode.discards_launch() => return,
            Ok(loaded) => loaded,
            Err(error) if mode.discards_launch() => return self.profiler.fail(&error.into()),
            Err(error) => return self.fail(error.into(), None, &bindings, stream),
        };
        #[cfg(feature = "record")]
        crate::record::note(kernel, options);
        let cubes = match self.cube_count(count, stream) {
            Ok(cubes) if cubes.contains(&0) => return,
            Ok(cubes) => cubes,
            Err(error) => return self.fail(error, Some(&loaded), &bindings, stream),
        };
        let uses = Some(&loaded.buffers[..]);
        let read = bindings.buffers_read(uses);
        let written = bindings.buffers_written(uses).cloned().collect();
        ExecuteScope::launching(self, id.kernel.clone(), stream, read, written).execute(|server| {
            let mut command = server.command(stream, bindings.buffers())?;
            let mut packed = arguments::pack(&mut command, &loaded.arguments, &bindings, cubes)?;
            Ok(command.kernel(&id.kernel, &loaded.code, cubes.into(), &mut packed.values)?)
        });
    }

    fn cube_count(&mut self, count: CubeCount, stream: StreamId) -> Result<[u32; 3], ServerError> {
        let buffer = match count {
            CubeCount::Static(x, y, z) => return Ok([x, y, z]),
            CubeCount::Dynamic(buffer) => buffer,
        };
        let counts = CopyDescriptor::new(buffer, [3].into(), [1].into(), size_of::<u32>());
        let bytes = block_on(self.read_now(vec![counts], stream))?;
        Ok(bytemuck::pod_read_unaligned(&bytes[0]))
    }

    /// Leaves an error on the buffers that a launch would have written.
    fn fail(
        &mut self,
        error: ServerError,
        kernel: Option<&Loaded<G>>,
        bindings: &KernelArguments,
        stream: StreamId,
    ) {
        let uses = kernel.map(|kernel| &kernel.buffers[..]);
        let written = bindings.buffers_written(uses).cloned().collect();
        failed_writing(self, stream, written, error);
    }
}

impl<G: Gpu> server::Server for Server<G> {
    fn logger(&self) -> Arc<ServerLogger> {
        self.utilities.logger.clone()
    }

    fn utilities(&self) -> Arc<ServerUtilities> {
        self.utilities.clone()
    }

    fn initialize_memory(
        &mut self,
        memory: ManagedMemoryHandle,
        size: u64,
        stream: StreamId,
    ) -> Result<(), ServerError> {
        self.command(stream, [])
            .and_then(|mut command| Ok(command.initialize_memory(memory.clone(), size)?))
            .inspect_err(|error| self.streams.fail_unallocated(&memory, error.clone()))
    }

    fn staging(&mut self, sizes: &[usize], stream: StreamId) -> Result<Vec<Bytes>, ServerError> {
        let mut command = self.command(stream, [])?;
        let buffers = sizes.iter().map(|&size| command.reserve_cpu(size, None));
        Ok(buffers.collect())
    }

    fn read(
        &mut self,
        copies: Vec<CopyDescriptor>,
        stream: StreamId,
    ) -> DynFut<Result<Vec<Bytes>, ServerError>> {
        let streams = backlog::streams(stream, copies.iter().map(|copy| &copy.handle));
        self.answer_in_order(streams, move |server| server.read_now(copies, stream))
    }

    fn write(&mut self, copies: Vec<(CopyDescriptor, Bytes)>, stream: StreamId) {
        let streams = backlog::streams(stream, copies.iter().map(|(copy, _)| &copy.handle));
        self.in_order(streams, None, move |server| {
            server.write_now(copies, stream)
        });
    }

    unsafe fn launch(
        &mut self,
        kernel: Box<dyn CubeKernel>,
        count: CubeCount,
        bindings: KernelArguments,
        stream: StreamId,
        mode: LaunchMode,
    ) {
        let mut streams = backlog::streams(stream, bindings.buffers());
        if let CubeCount::Dynamic(buffer) = &count {
            streams.push(buffer.stream);
        }
        self.in_order(streams, None, move |server| {
            server.launch_now(kernel, count, bindings, stream, mode);
        });
    }

    fn compile_queued(&mut self) {
        self.kernels.compile_queued(&self.utilities.logger);
    }

    fn check(&mut self, buffers: Vec<BufferBinding>, _: StreamId) -> Result<(), ServerError> {
        self.streams.ensure_written(buffers.iter())
    }

    fn sync(
        &mut self,
        buffers: Vec<BufferBinding>,
        stream: StreamId,
    ) -> DynFut<Result<(), ServerError>> {
        self.answer_in_order(backlog::streams(stream, &buffers), move |server| {
            let checked = server.streams.ensure_written(buffers.iter());
            match checked.and_then(|()| server.command(stream, [])) {
                Ok(mut command) => command.sync(),
                Err(error) => Box::pin(async { Err(error) }),
            }
        })
    }

    fn flush(&mut self, stream: StreamId) -> Result<(), ServerError> {
        self.catch_up();
        self.command(stream, [])?.flush_drops();
        Ok(())
    }

    fn memory_report(&mut self, stream: StreamId) -> Option<StreamMemoryReport> {
        self.streams.try_stream_mut(&stream)?;
        Some(self.command(stream, []).ok()?.memory_report())
    }

    fn stream_ids(&self) -> Vec<StreamId> {
        self.streams.stream_ids().collect()
    }

    fn memory_cleanup(&mut self, stream: StreamId) -> Result<(), ServerError> {
        self.command(stream, [])?.memory_cleanup()
    }

    fn allocation_mode(&mut self, mode: MemoryAllocationMode, stream: StreamId) {
        // If there is no stream, the next allocation says why.
        if let Ok(mut command) = self.command(stream, []) {
            command.allocation_mode(mode);
        }
    }

    fn start_profile(&mut self, _: StreamId) -> Result<ProfilingToken, ServerError> {
        self.profiler.start()
    }

    fn end_profile(
        &mut self,
        _: StreamId,
        token: ProfilingToken,
    ) -> Result<ProfileDuration, ProfileError> {
        self.profiler.stop(token)
    }

    fn abandon_profile(&mut self, _: StreamId, token: ProfilingToken) {
        self.profiler.abandon(token);
    }
}

impl<G: Gpu> ServerStorage for Server<G> {
    type Storage = Storage<G>;

    fn get_resource(
        &mut self,
        buffer: BufferBinding,
        stream: StreamId,
    ) -> Result<ManagedResource<Region>, ServerError> {
        self.streams.ensure_written([&buffer].into_iter())?;
        let mut command = self.command(stream, [&buffer])?;
        Ok(command.managed_resource(buffer)?)
    }
}

impl<G: Gpu> WriteScoped for Server<G> {
    type Streams = MultiStream<Backend<G>>;

    fn write_streams(&mut self) -> &mut Self::Streams {
        &mut self.streams
    }

    fn on_failure(&mut self, _: StreamId, error: &ServerError) {
        self.profiler.fail(error);
    }
}

impl<G: Gpu> fmt::Debug for Server<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(G::NAME).finish_non_exhaustive()
    }
}
