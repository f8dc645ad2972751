//! What the server needs of a device.

use cubecl_common::device::DeviceId;
use cubecl_core::server::{IoError, LaunchError, ServerError};
use cubecl_environment::backtrace::BackTrace;
use cubecl_server::compiler::CompilationError;
use cubecl_server::driver::DevicePoison;
use cubecl_server::memory_management::MemoryAllocationMode;
use std::fmt::Debug;
use std::time::Duration;

use crate::Kernel;

/// A device with one queue, which works in order. So CubeCL's streams need no events between them.
pub trait Gpu: Debug + Send + Sync + Sized + 'static {
    /// The runtime's name.
    const NAME: &'static str;
    /// How buffers are allocated, unless the program asks otherwise.
    const ALLOCATION: MemoryAllocationMode;

    type Loaded: Send + Sync;
    /// A point in the queue, with the device's time there.
    type Timestamp: Send;

    fn open(id: DeviceId) -> Result<(Self, Description), Failure>;

    fn alloc(&self, bytes: u64) -> Result<u64, Failure>;
    /// Waits for the work that may use the memory.
    fn free(&self, address: u64) -> Result<(), Failure>;
    /// The host's side of a transfer is complete when it returns.
    fn read(&self, address: u64, into: &mut [u8]) -> Result<(), Failure>;
    fn write(&self, address: u64, bytes: &[u8]) -> Result<(), Failure>;
    fn copy(&self, from: u64, to: u64, bytes: u64) -> Result<(), Failure>;

    fn load(&self, kernel: &Kernel) -> Result<Self::Loaded, Failure>;
    fn launch(
        &self,
        kernel: &Self::Loaded,
        cubes: [u32; 3],
        arguments: &[Vec<u8>],
    ) -> Result<(), Failure>;
    fn synchronize(&self) -> Result<(), Failure>;

    fn timestamp(&self) -> Result<Self::Timestamp, Failure>;
    /// Waits for the queue, and gives the device's time since `start`.
    fn elapsed(&self, start: Self::Timestamp) -> Result<Duration, Failure>;
}

pub struct Description {
    pub name: String,
    pub target: rgcn::Target,
    pub memory_bytes: u64,
    pub compute_units: Option<u32>,
}

/// Why a device refused a call.
#[derive(Debug)]
pub enum Failure {
    OutOfMemory {
        bytes: u64,
    },
    /// A kernel has faulted, and the device takes no more work.
    Poisoned(String),
    Other(String),
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Failure::OutOfMemory { bytes } => write!(f, "the device has no room for {bytes} bytes"),
            Failure::Poisoned(reason) | Failure::Other(reason) => f.write_str(reason),
        }
    }
}

impl From<Failure> for IoError {
    fn from(failure: Failure) -> IoError {
        let backtrace = BackTrace::capture();
        match failure {
            Failure::OutOfMemory { bytes: size } => IoError::OutOfMemory { size, backtrace },
            Failure::Poisoned(reason) => DevicePoison::new(reason).into(),
            Failure::Other(description) => IoError::Unknown {
                description,
                backtrace,
            },
        }
    }
}

impl From<Failure> for ServerError {
    fn from(failure: Failure) -> ServerError {
        match failure {
            Failure::Poisoned(reason) => DevicePoison::new(reason).into(),
            _ => IoError::from(failure).into(),
        }
    }
}

impl From<Failure> for LaunchError {
    fn from(failure: Failure) -> LaunchError {
        match failure {
            Failure::Poisoned(reason) => DevicePoison::new(reason).into(),
            _ => LaunchError::Unknown {
                reason: failure.to_string(),
                backtrace: BackTrace::capture(),
            },
        }
    }
}

impl From<Failure> for CompilationError {
    fn from(failure: Failure) -> CompilationError {
        match failure {
            Failure::Poisoned(reason) => DevicePoison::new(reason).into(),
            _ => CompilationError::Generic {
                reason: failure.to_string(),
                backtrace: BackTrace::capture(),
            },
        }
    }
}
