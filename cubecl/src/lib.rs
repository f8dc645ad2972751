//! [CubeCL](https://github.com/tracel-ai/cubecl) on AMD's GPUs, with no LLVM, hiprtc or C++ at
//! build time or at run time.
//!
//! [`HipRuntime`] runs kernels on a GPU, and [`SimulatorRuntime`] runs the same machine code with
//! none. Both use [`Compiler`], which turns CubeCL's IR into a code object.

#![warn(missing_docs)]

mod compiler;
mod properties;
#[cfg(feature = "record")]
#[doc(hidden)]
pub mod record;
mod runtime;
mod translate;

pub use compiler::{Argument, Compiler, Kernel, Options};
pub use cubecl_server::device::AmdDevice;
pub use cubecl_server::runtime::Runtime;
pub use rgcn;
pub use runtime::{HipRuntime, Region, SimulatorDevice, SimulatorRuntime};
