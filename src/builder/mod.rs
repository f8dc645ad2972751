//! Builds kernels in memory, with no text to print or parse.
//!
//! ```
//! use rgcn::builder::{Axis, IntCond, Module, Space, Type};
//! use rgcn::{Compiler, Options, Source};
//!
//! let mut module = Module::new();
//! let mut k = module.kernel("saxpy");
//! k.require_work_group_size([64, 1, 1]);
//! let a = k.parameter("a", Type::F32);
//! let x = k.parameter("x", Type::pointer(Space::Global));
//! let y = k.parameter("y", Type::pointer(Space::Global));
//! let n = k.parameter("n", Type::I32);
//! let i = k.global_id(Axis::X);
//! let inside = k.icmp(IntCond::Ult, i, n);
//! k.if_then(inside, |k| {
//!     let (x_slot, y_slot) = (k.element(x, Type::F32, i), k.element(y, Type::F32, i));
//!     let (x_i, y_i) = (k.load(Type::F32, x_slot), k.load(Type::F32, y_slot));
//!     let sum = k.fma(a, x_i, y_i);
//!     k.store(y_slot, sum);
//! });
//! k.finish()?;
//!
//! let code_object = Compiler::new().compile(Source::from(&module), &Options::new("gfx1100".parse()?))?;
//! assert_eq!(code_object.kernels()[0].arguments.len(), 4);
//! # Ok::<(), rgcn::Error>(())
//! ```
//!
//! No method panics on misuse, and none but [`KernelBuilder::finish`] returns an error: that
//! reports the first mistake, at the file, line and column of the call that made it. Errors from
//! compiling name the call too.
//!
//! Integers have no sign of their own; an operation says how it reads them. No operation traps: a
//! division by zero, a shift by the width or more, or a conversion out of range gives an arbitrary
//! value. Arithmetic, comparisons and conversions work on each lane of a vector. Where a method
//! takes an [`Operand`], a Rust number or a [`Variable`] serves as well as a [`Value`].

// The builder writes the form that the readers of LLVM IR and SPIR-V parse their inputs into, and
// checks types as it goes. The front end's lowering turns that into IR when the target is known.
//
// A mistake is placed by `#[track_caller]`, which closures do not pass on. So no method here calls
// another from a closure.

mod atomic;
mod calls;
mod choices;
mod control;
mod convert;
mod debugging;
mod float;
mod image;
mod integer;
mod kernel;
mod launch;
mod matrix;
mod memory;
mod operand;
mod signature;
mod sites;
mod types;
mod vector;
mod wave;

pub use calls::Function;
pub use choices::{
    AtomicOp, Axis, Combine, FastMath, FloatCond, Inlining, IntCond, IntFacts, Order, Scope,
    SmallFloat, Space, Unroll,
};
pub use control::{Block, Variable};
pub use image::{Image, ImageAccess, ImageShape};
pub use kernel::{KernelBuilder, Value};
pub use matrix::{Major, Product, Role};
pub use memory::{Access, Global};
pub use operand::Operand;
pub use signature::PointerFacts;
pub use types::Type;
pub use wave::Dpp;

use rgcn_frontend::built::Built;
use rgcn_ir::Position;
use sites::Sites;
use std::sync::atomic::{AtomicU32, Ordering};

/// Kernels, and the functions and variables that they share. [`Source::from`](crate::Source) makes
/// it an input, and it can be compiled any number of times, for any targets.
pub struct Module {
    built: Built,
    pub(crate) sites: Sites,
    /// The first one that belongs to no kernel. Compiling reports it.
    mistake: Option<rgcn_ir::Error>,
    owner: Owner,
}

impl Module {
    /// An empty module.
    pub fn new() -> Module {
        Module {
            built: Built::default(),
            sites: Sites::new(),
            mistake: None,
            owner: Owner::unique(),
        }
    }

    /// Starts a kernel, which [`KernelBuilder::finish`] adds to the module.
    #[track_caller]
    pub fn kernel(&mut self, name: &str) -> KernelBuilder<'_> {
        KernelBuilder::kernel(self, name)
    }

    /// Asks for waves of 32 or 64 lanes, unless the target's attributes name a size. Compiling for
    /// a target that lacks them is an error.
    pub fn require_wave_size(&mut self, lanes: u32) {
        self.built.wave_size = Some(lanes);
    }

    /// What the front end reads, and the number of its positions.
    pub(crate) fn contents(&self) -> Result<(&Built, usize), rgcn_ir::Error> {
        let contents = (&self.built, self.sites.len());
        self.mistake.clone().map_or(Ok(contents), Err)
    }

    /// Why a new kernel, function or variable cannot have this name, if it cannot.
    fn flaw_of_name(&self, name: &str) -> Option<&'static str> {
        if name.is_empty() || name.contains(['\0', '\u{1}']) {
            return Some("a name cannot be empty, or hold the bytes 0 or 1");
        }
        let is_taken = self.built.unit().find(name.as_bytes()).is_some();
        is_taken.then_some("the module already has a kernel, a function or a variable of this name")
    }

    #[track_caller]
    fn blame(&mut self, complaint: &str) {
        let position = Position::at(self.sites.here() as usize);
        self.mistake
            .get_or_insert_with(|| rgcn_ir::Error::new(position, complaint));
    }
}

impl Default for Module {
    fn default() -> Module {
        Module::new()
    }
}

impl std::fmt::Debug for Module {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let unit = self.built.unit();
        let names = (unit.declared.iter()).map(|&it| String::from_utf8_lossy(unit.name(it)));
        f.debug_tuple("Module")
            .field(&Vec::from_iter(names))
            .finish()
    }
}

/// Tells which module or kernel a handle came from, so that using it in another is an error. It has
/// no effect on the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Owner(u32);

impl Owner {
    fn unique() -> Owner {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        Owner(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}
