//! Runs, checks and disassembles code objects with no GPU. They may come from any compiler.
//!
//! A [`Device`] holds memory that lasts between launches. It loads an [`Executable`], and runs a
//! [`Dispatch`] of one of its kernels. The simulator is stricter than a GPU: where hardware would
//! carry on with a wrong value, the launch fails with a [`Report`].
//!
//! ```
//! use rgcn::simulator::{Device, Dispatch};
//! use rgcn::{Compiler, Options, Source};
//!
//! let text = std::fs::read("examples/saxpy.ll")?;
//! let code = Compiler::new().compile(Source::new(&text), &Options::new("gfx942".parse()?))?;
//! let mut device = Device::new();
//! let mut saxpy = device.load(code.bytes())?;
//! let (x, y) = (device.alloc(&[1f32, 2.0])?, device.alloc(&[10f32, 20.0])?);
//! let dispatch = Dispatch::new("saxpy", [1, 1, 1], [64, 1, 1]);
//! device.launch(&mut saxpy, &dispatch.arg(3f32).arg(x).arg(y).arg(2u32))?;
//! assert_eq!(device.read::<f32>(y)?, [13.0, 26.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod device;
mod dispatch;
mod executable;
mod outcome;

pub use device::Device;
pub use dispatch::Dispatch;
pub use executable::{Executable, Finding, LoadedKernel};
pub use outcome::{Error, Report, ReportKind, Statistics};
pub use rgcn_sim::{Arg, Buffer, Trace, WaveOrder};

/// Images, samplers and pipes. [`Device::alloc_image`] makes an image. A sampler or a pipe is a
/// buffer that holds [`Sampler::descriptor`](image::Sampler::descriptor) or
/// [`empty_pipe`](image::empty_pipe).
pub mod image {
    pub use rgcn_sim::image::{
        Addressing, ChannelOrder, ChannelType, Geometry, Image, ImageShape, Sampler, empty_pipe,
    };
}
