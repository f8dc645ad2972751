//! AMD's HIP as a CubeCL runtime. All work goes to the device's default stream.

mod api;

use cubecl_common::device::DeviceId;
use cubecl_core::ir::TargetProperties;
use cubecl_core::zspace::{Shape, Strides, striding::has_pitched_row_major_strides};
use cubecl_server::device::AmdDevice;
use cubecl_server::memory_management::MemoryAllocationMode;
use cubecl_server::runtime::Runtime;
use std::ffi::{CStr, CString, c_int};
use std::fmt;
use std::time::Duration;

use super::gpu::{Description, Failure, Gpu};
use super::server::Server;
use crate::{Kernel, properties};
use api::{Api, Handle, Properties};

/// Runs kernels on a GPU. It loads `libamdhip64` on first use, and never calls HIP's compiler.
#[derive(Clone, Debug)]
pub struct HipRuntime;

impl Runtime for HipRuntime {
    type Server = Server<Hip>;
    type Device = AmdDevice;

    fn can_read_tensor(shape: &Shape, strides: &Strides) -> bool {
        shape.is_empty() || has_pitched_row_major_strides(shape, strides)
    }

    fn target_properties() -> TargetProperties {
        let first = Hip::open(DeviceId::new(0, 0));
        let target = first.map(|(_, description)| description.target);
        target.map(properties::of_target).unwrap_or_default()
    }

    fn enumerate_devices(_: u16) -> Vec<DeviceId> {
        let mut count = 0;
        // SAFETY: it writes one integer.
        let status = Api::get().map(|api| unsafe { (api.hipGetDeviceCount)(&mut count) });
        let count = if matches!(status, Ok(0)) { count } else { 0 };
        Vec::from_iter((0..count).map(|index| DeviceId::new(0, index as u16)))
    }
}

pub struct Hip {
    api: &'static Api,
    index: c_int,
}

/// Its module stays loaded, since a launch may be in the queue when CubeCL lets go of it.
pub struct Loaded {
    function: Handle,
    cube_dim: [u32; 3],
}

pub struct Event {
    api: &'static Api,
    handle: Handle,
}

/// Calls a function on this device, which HIP selects for each thread. Every pointer that is
/// passed is to a local or a slice of the size that the function expects, and HIP keeps none.
macro_rules! call {
    ($hip:expr, $function:ident($($argument:expr),*)) => {
        $hip.select().and_then(|()| {
            // SAFETY: see above.
            let status = unsafe { ($hip.api.$function)($($argument),*) };
            $hip.api.check(stringify!($function), status)
        })
    };
}

impl Hip {
    fn select(&self) -> Result<(), Failure> {
        // SAFETY: it takes a number.
        let status = unsafe { (self.api.hipSetDevice)(self.index) };
        self.api.check("hipSetDevice", status)
    }
}

fn text(bytes: &[u8]) -> String {
    let text = CStr::from_bytes_until_nul(bytes).unwrap_or_default();
    text.to_string_lossy().into_owned()
}

impl Gpu for Hip {
    const NAME: &'static str = "rgcn-hip";
    const ALLOCATION: MemoryAllocationMode = MemoryAllocationMode::Auto;

    type Loaded = Loaded;
    type Timestamp = Event;

    fn open(id: DeviceId) -> Result<(Self, Description), Failure> {
        let hip = Hip {
            api: Api::get()?,
            index: id.index_id.into(),
        };
        let mut found: Properties = bytemuck::Zeroable::zeroed();
        call!(hip, hipGetDevicePropertiesR0600(&mut found, hip.index))?;
        let target = text(&found.target_id).parse();
        let description = Description {
            name: text(&found.name),
            target: target.map_err(|error: rgcn::Error| Failure::Other(error.to_string()))?,
            memory_bytes: found.memory_bytes,
            compute_units: Some(found.compute_units),
        };
        Ok((hip, description))
    }

    fn alloc(&self, bytes: u64) -> Result<u64, Failure> {
        self.select()?;
        let mut address = 0;
        // SAFETY: it writes one pointer.
        match unsafe { (self.api.hipMalloc)(&mut address, bytes as usize) } {
            api::OUT_OF_MEMORY => Err(Failure::OutOfMemory { bytes }),
            status => self.api.check("hipMalloc", status).map(|()| address),
        }
    }

    fn free(&self, address: u64) -> Result<(), Failure> {
        call!(self, hipFree(address))
    }

    fn read(&self, address: u64, into: &mut [u8]) -> Result<(), Failure> {
        call!(self, hipMemcpyDtoH(into.as_mut_ptr(), address, into.len()))
    }

    fn write(&self, address: u64, bytes: &[u8]) -> Result<(), Failure> {
        call!(self, hipMemcpyHtoD(address, bytes.as_ptr(), bytes.len()))
    }

    fn copy(&self, from: u64, to: u64, bytes: u64) -> Result<(), Failure> {
        call!(self, hipMemcpyDtoD(to, from, bytes as usize))
    }

    fn load(&self, kernel: &Kernel) -> Result<Loaded, Failure> {
        let name = CString::new(kernel.name()).map_err(|nul| Failure::Other(nul.to_string()))?;
        // Some versions of HIP read the image for as long as the module is loaded.
        let image = kernel.code_object.bytes().to_vec().leak();
        let (mut module, mut function) = (Handle::NULL, Handle::NULL);
        call!(self, hipModuleLoadData(&mut module, image.as_ptr()))?;
        call!(
            self,
            hipModuleGetFunction(&mut function, module, name.as_ptr())
        )?;
        Ok(Loaded {
            function,
            cube_dim: kernel.cube_dim,
        })
    }

    fn launch(
        &self,
        kernel: &Loaded,
        [x, y, z]: [u32; 3],
        arguments: &[Vec<u8>],
    ) -> Result<(), Failure> {
        let [width, height, depth] = kernel.cube_dim;
        let mut pointers = Vec::from_iter(arguments.iter().map(Vec::as_ptr));
        let (dynamic_lds, stream, extra) = (0, Handle::NULL, std::ptr::null_mut());
        call!(
            self,
            hipModuleLaunchKernel(
                kernel.function,
                x,
                y,
                z,
                width,
                height,
                depth,
                dynamic_lds,
                stream,
                pointers.as_mut_ptr(),
                extra
            )
        )
    }

    fn synchronize(&self) -> Result<(), Failure> {
        call!(self, hipDeviceSynchronize())
    }

    fn timestamp(&self) -> Result<Event, Failure> {
        let mut handle = Handle::NULL;
        call!(self, hipEventCreate(&mut handle))?;
        let api = self.api;
        let event = Event { api, handle };
        call!(self, hipEventRecord(handle, Handle::NULL))?;
        Ok(event)
    }

    fn elapsed(&self, start: Event) -> Result<Duration, Failure> {
        let end = self.timestamp()?;
        call!(self, hipEventSynchronize(end.handle))?;
        let mut milliseconds = 0.0;
        call!(
            self,
            hipEventElapsedTime(&mut milliseconds, start.handle, end.handle)
        )?;
        Ok(Duration::try_from_secs_f32(milliseconds / 1e3).unwrap_or_default())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is live, and nothing else holds it.
        unsafe { (self.api.hipEventDestroy)(self.handle) };
    }
}

impl fmt::Debug for Hip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HIP device {}", self.index)
    }
}
