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
//! value.

mod arithmetic;
mod control;
mod debugging;
mod kernel;
mod memory;
mod types;
mod wave;

pub use control::{Block, Variable};
pub use kernel::{KernelBuilder, PointerFacts, Value};
pub use memory::{Access, Global};
pub use types::{AtomicOp, Axis, FastMath, FloatCond, IntCond, Order, Scope, Space, Type};

use crate::Error;
use rgcn_ir::Position;
use std::panic::Location;
use std::sync::atomic::{AtomicU32, Ordering};

/// Kernels and the variables that they share. [`Source::from`](crate::Source) makes it an input,
/// and it can be compiled any number of times, for any targets.
#[derive(Debug)]
pub struct Module {
    pub(crate) ir: rgcn_ir::Module,
    /// The calls that built the module. A position in the IR is an index here.
    pub(crate) calls: Vec<&'static Location<'static>>,
    owner: Owner,
}

impl Module {
    /// An empty module.
    pub fn new() -> Module {
        Module {
            ir: rgcn_ir::Module::default(),
            calls: Vec::new(),
            owner: Owner::unique(),
        }
    }

    /// Starts a kernel, which [`KernelBuilder::finish`] adds to the module.
    #[track_caller]
    pub fn kernel(&mut self, name: &str) -> KernelBuilder<'_> {
        KernelBuilder::new(self, name)
    }

    /// The position that stands for the outside caller.
    #[track_caller]
    fn here(&mut self) -> Position {
        let call = Location::caller();
        if !self
            .calls
            .last()
            .is_some_and(|&last| std::ptr::eq(last, call))
        {
            self.calls.push(call);
        }
        Position::at(self.calls.len() - 1)
    }

    pub(crate) fn locate(&self, fault: &rgcn_ir::Error) -> Error {
        let call = fault
            .position
            .offset()
            .and_then(|index| self.calls.get(index));
        Error::new(fault)
            .in_file(call.map(|call| call.file()))
            .at(call.map(|call| (call.line(), call.column())))
    }
}

impl Default for Module {
    fn default() -> Module {
        Module::new()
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
