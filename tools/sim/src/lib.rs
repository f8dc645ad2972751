//! The strict simulator: runs an HSA code object on the CPU, and stops where a GPU might go wrong
//! silently.
//!
//! Internal to rgcn: this crate has no stable interface.
//!
//! ```text
//! let mut device = Device::load(&code_object)?;
//! let out = device.alloc(&[0; 256]);
//! let statistics = device.launch(&Launch::new("kernel", [64, 1, 1], [64, 1, 1]).arg(out).arg(7u32))?;
//! let bytes = device.read(out);
//! ```
//!
//! A [`Device`] is one [`Module`] with its own [`DeviceMemory`]. Apart, many modules share buffers.

mod access;
mod alu;
mod barriers;
mod control;
mod cross_lane;
mod device;
mod device_memory;
mod dispatch;
mod entry;
mod float;
mod global_races;
mod hardware_registers;
mod hostcall;
pub mod image;
mod indexing;
mod junk;
mod launch;
mod matrix;
mod memory;
mod mode;
mod module;
mod printf;
mod program;
mod races;
mod registers;
mod report;
mod rounding;
mod scheduler;
mod shadow;
mod statistics;
mod step;
#[cfg(test)]
mod tests;
mod timing;
mod trace;
mod wave;

pub use device::Device;
pub use device_memory::DeviceMemory;
pub use launch::{Arg, Groups, Launch, WaveOrder};
pub use memory::Buffer;
pub use module::Module;
pub use report::{Error, Fault, Report, Space, Use};
pub use rgcn_check::object::{self, CodeObject, LoadError};
pub use statistics::{Coverage, Executed, Statistics};
pub use timing::{Footprint, Limit};
pub use trace::Trace;
