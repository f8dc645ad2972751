//! A pure-Rust AMDGPU back end: LLVM IR, SPIR-V or rgcn's own IR in, a loadable HSA code object
//! out.
//!
//! ```
//! use rgcn::{Compiler, Options, Source};
//!
//! let text = r#"
//!     define amdgpu_kernel void @fill(ptr addrspace(1) %out) {
//!       %id = call i32 @llvm.amdgcn.workitem.id.x()
//!       %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
//!       store i32 %id, ptr addrspace(1) %slot
//!       ret void
//!     }"#;
//! let options = Options::new("gfx1100".parse()?);
//! let code_object = Compiler::new().compile(Source::new(text), &options)?;
//! assert!(code_object.bytes().starts_with(b"\x7fELF"));
//! assert_eq!(code_object.kernels()[0].name, "fill");
//! # Ok::<(), rgcn::Error>(())
//! ```
//!
//! A runtime that generates kernels can skip the text, and use the [`builder`].
//!
//! # Cargo features
//!
//! - `llvm` (on by default): reads LLVM IR, as text or as bitcode.
//! - `spirv` (on by default): reads SPIR-V.
//! - `simulator`: the module `simulator`, which runs, checks and disassembles code objects.

#![warn(missing_docs)]

mod adjust;
pub mod builder;
mod calls;
mod code_object;
mod compiler;
mod error;
mod graph;
mod kernel;
mod limits;
mod lines;
mod options;
mod origin;
mod parallel;
mod pipeline;
mod saved;
#[cfg(feature = "tools")]
mod settings;
#[cfg(feature = "simulator")]
pub mod simulator;
mod source;
mod target;
mod timing;

pub use code_object::CodeObject;
pub use compiler::Compiler;
pub use error::Error;
pub use kernel::{Argument, ArgumentKind, Kernel, KernelKind, Launch};
pub use limits::Limits;
pub use options::{AddressSpaces, CodeObjectVersion, Denormals, FpContract, OptLevel, Options};
pub use rgcn_gpus::{MatrixElement, MatrixShape};
#[cfg(feature = "tools")]
#[doc(hidden)]
pub use saved::decoded;
#[cfg(any(feature = "llvm", feature = "spirv"))]
pub use source::Library;
pub use source::Source;
pub use target::Target;
#[cfg(feature = "tools")]
#[doc(hidden)]
pub use timing::Stage;

#[cfg(doctest)]
#[doc = include_str!("../docs/builder.md")]
struct BuilderManual;

#[cfg(all(doctest, feature = "llvm"))]
#[doc = include_str!("../docs/rust.md")]
struct Manual;

#[cfg(all(doctest, feature = "llvm", feature = "simulator"))]
#[doc = include_str!("../docs/testing-kernels.md")]
struct TestingKernels;
