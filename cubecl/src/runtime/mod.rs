//! The two runtimes. They share a server, and differ in its [`Gpu`](gpu::Gpu).

mod arguments;
mod backlog;
mod collectives;
mod gpu;
mod hip;
mod kernels;
mod profiler;
mod server;
mod simulator;
mod storage;
mod stream;

pub(crate) use gpu::Description;
pub use hip::HipRuntime;
pub use simulator::{SimulatorDevice, SimulatorRuntime};
pub use storage::Region;
