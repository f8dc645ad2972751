//! The few functions of HIP's runtime that are needed, found when the program runs.

use libloading::Library;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::runtime::gpu::Failure;

/// The newest first. Only a development package has the name without a version.
#[cfg(not(windows))]
const FILES: [&str; 3] = ["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so"];
#[cfg(windows)]
const FILES: [&str; 3] = ["amdhip64_7.dll", "amdhip64_6.dll", "amdhip64.dll"];
const FOLDER: &str = if cfg!(windows) { "bin" } else { "lib" };

pub const OUT_OF_MEMORY: c_int = 2;
/// After these the device takes no more work: an ECC error, an illegal address, a time-out, a
/// destroyed context, an assertion, and any other fault of a kernel.
const LASTING_ERRORS: [c_int; 6] = [214, 700, 702, 709, 710, 719];

/// A module, function, event or stream.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Handle(*mut c_void);

// SAFETY: HIP's handles may be used from any thread.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

impl Handle {
    pub const NULL: Handle = Handle(std::ptr::null_mut());
}

/// `hipDeviceProp_tR0600`, whose layout is fixed from HIP 6 on.
#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(C)]
pub struct Properties {
    pub name: [u8; 256],
    _ids: [u8; 32],
    pub memory_bytes: u64,
    _limits: [u32; 23],
    pub compute_units: u32,
    _features: [u32; 192],
    pub target_id: [u8; 256],
    _rest: [u64; 7],
}

const _: () = assert!(size_of::<Properties>() == 1472);

macro_rules! functions {
    ($($name:ident($($parameter:ty),*);)*) => {
        #[expect(non_snake_case, reason = "these are HIP's names")]
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> c_int,)*
            hipGetErrorString: unsafe extern "C" fn(c_int) -> *const c_char,
            _library: Library,
        }

        impl Api {
            fn new(library: Library) -> Result<Api, libloading::Error> {
                // SAFETY: these are the signatures in HIP's header, and `Api` keeps the library.
                unsafe {
                    Ok(Api {
                        $($name: *library.get(stringify!($name).as_bytes())?,)*
                        hipGetErrorString: *library.get(b"hipGetErrorString")?,
                        _library: library,
                    })
                }
            }
        }
    };
}

functions! {
    hipGetDeviceCount(*mut c_int);
    hipGetDevicePropertiesR0600(*mut Properties, c_int);
    hipSetDevice(c_int);
    hipDeviceSynchronize();
    hipMalloc(*mut u64, usize);
    hipFree(u64);
    hipMemcpyDtoH(*mut u8, u64, usize);
    hipMemcpyHtoD(u64, *const u8, usize);
    hipMemcpyDtoD(u64, u64, usize);
    hipModuleLoadData(*mut Handle, *const u8);
    hipModuleGetFunction(*mut Handle, Handle, *const c_char);
    hipModuleLaunchKernel(
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle,
        *mut *const u8, *mut *mut c_void
    );
    hipEventCreate(*mut Handle);
    hipEventRecord(Handle, Handle);
    hipEventSynchronize(Handle);
    hipEventElapsedTime(*mut f32, Handle, Handle);
    hipEventDestroy(Handle);
}

impl Api {
    /// Loads the library on the first call.
    pub fn get() -> Result<&'static Api, Failure> {
        static API: OnceLock<Result<Api, String>> = OnceLock::new();
        let api = API.get_or_init(Api::load).as_ref();
        api.map_err(|reason| Failure::Other(reason.clone()))
    }

    fn load() -> Result<Api, String> {
        let named = ["HIP_PATH", "ROCM_PATH"].into_iter();
        let named = named.filter_map(std::env::var_os).map(PathBuf::from);
        // An empty folder leaves the search to the system.
        let folders = named
            .map(|prefix| prefix.join(FOLDER))
            .chain([PathBuf::new(), PathBuf::from("/opt/rocm").join(FOLDER)]);
        let mut reasons = String::new();
        for path in folders.flat_map(|folder| FILES.map(|file| folder.join(file))) {
            // SAFETY: HIP's library is fit to be loaded at any time.
            match unsafe { Library::new(path) }.and_then(Api::new) {
                Ok(api) => return Ok(api),
                Err(error) => reasons += &format!("\n  {error}"),
            }
        }
        Err(format!(
            "HIP's runtime, version 6 or later, was not found; install it or set ROCM_PATH{reasons}"
        ))
    }

    /// Turns the status of a call into a result.
    pub fn check(&self, function: &str, status: c_int) -> Result<(), Failure> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: HIP gives a static string for any status.
        let text = unsafe { CStr::from_ptr((self.hipGetErrorString)(status)) };
        let reason = format!("{function}: {}", text.to_string_lossy());
        Err(match LASTING_ERRORS.contains(&status) {
            true => Failure::Poisoned(reason),
            false => Failure::Other(reason),
        })
    }
}
