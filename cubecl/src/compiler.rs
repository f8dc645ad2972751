//! From a kernel's definition to a code object.

use cubecl_core::ir::settings::DebugInfo;
use cubecl_core::server::{LaunchError, ResourceLimitError};
use cubecl_environment::backtrace::BackTrace;
use cubecl_server::compiler::CompilationError;
use cubecl_server::kernel::{BufferIOAttr, KernelDefinition};
use rgcn::builder::Module;
use rgcn::simulator::Executable;
use rgcn::{CodeObject, FpContract, Source, Target};
use std::cell::RefCell;
use std::fmt;
use std::ops::Range;

use crate::translate::{Interface, translate};

/// Compiles CubeCL's kernels for one processor. It needs no device.
#[derive(Clone, Debug)]
pub struct Compiler {
    target: Target,
}

/// What the compiler may assume of a launch. The runtimes look at each launch, and set what holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Options {
    /// No two buffers of the launch overlap, so accesses to different ones may be reordered.
    pub buffers_are_disjoint: bool,
    /// There is one cube along Y and Z, so a position is quicker to work out.
    pub cubes_are_in_a_row: bool,
}

/// A compiled kernel. It prints as its disassembly.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Kernel {
    /// It holds this one kernel.
    pub code_object: CodeObject,
    /// The only size of work-group that it takes.
    pub cube_dim: [u32; 3],
    /// What a launch passes, in order.
    pub arguments: Vec<Argument>,
    /// What the kernel does with each buffer.
    pub buffers: Vec<BufferIOAttr>,
}

/// An argument of a [`Kernel`], in terms of CubeCL's `KernelArguments`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Argument {
    /// The address of the buffer at this position.
    Buffer(usize),
    /// These bytes of `info.data`: a scalar, a length or an offset.
    Info(Range<usize>),
    /// The address of a copy of `info.data` from `dynamic_metadata_offset` on, which holds the
    /// tensors' shapes and strides.
    Shapes,
    /// The number of cubes along this axis, as a `u32`.
    CubeCount(usize),
}

thread_local! {
    /// It keeps its buffers from one kernel to the next.
    static BACK_END: RefCell<rgcn::Compiler> = RefCell::default();
}

impl Compiler {
    /// A compiler for a processor, such as `"gfx1100".parse()?`.
    pub fn new(target: Target) -> Compiler {
        Compiler { target }
    }

    /// Compiles a kernel that was defined for the same processor.
    pub fn compile_definition(
        &self,
        definition: &KernelDefinition,
        options: Options,
    ) -> Result<Kernel, LaunchError> {
        let (module, interface) = self.translate(definition, options)?;
        let settings = &definition.settings;
        let mut options = self.back_end_options();
        options.line_tables = settings.debug_info != DebugInfo::None;
        let compiled =
            BACK_END.with_borrow_mut(|rgcn| rgcn.compile(Source::from(&module), &options));
        let code_object = compiled.map_err(|error| CompilationError::Generic {
            reason: format!("{}: {error}", settings.kernel_name),
            backtrace: BackTrace::capture(),
        })?;
        let cube_dim = settings.cube_dim;
        Ok(Kernel {
            code_object,
            cube_dim: [cube_dim.x, cube_dim.y, cube_dim.z],
            arguments: interface.arguments,
            buffers: interface.buffers,
        })
    }

    /// The kernel as a module of rgcn's builder, from which `rgcn::Compiler` gives its IR or its
    /// assembly.
    pub fn module(
        &self,
        definition: &KernelDefinition,
        options: Options,
    ) -> Result<Module, LaunchError> {
        Ok(self.translate(definition, options)?.0)
    }

    /// The options with which rgcn compiles such a module.
    pub fn back_end_options(&self) -> rgcn::Options {
        let mut options = rgcn::Options::new(self.target);
        // As in CubeCL's own compilers for GPUs.
        options.fp_contract = FpContract::Fast;
        options
    }

    fn translate(
        &self,
        definition: &KernelDefinition,
        options: Options,
    ) -> Result<(Module, Interface), LaunchError> {
        let errors = definition.body.pop_errors();
        if !errors.is_empty() {
            return Err(LaunchError::from(CompilationError::Validation {
                reason: errors.join("\n"),
                backtrace: BackTrace::capture(),
            }));
        }
        let mut module = Module::new();
        let translated = translate(&mut module, definition, self.target, options);
        let interface = translated.map_err(|reason| CompilationError::UnsupportedInstruction {
            reason: format!("{}: {reason}", definition.settings.kernel_name),
            backtrace: BackTrace::capture(),
        })?;
        let max = self.target.max_lds_bytes() as usize;
        if interface.shared_bytes > max {
            return Err(LaunchError::from(ResourceLimitError::SharedMemory {
                requested: interface.shared_bytes,
                max,
                backtrace: BackTrace::capture(),
            }));
        }
        Ok((module, interface))
    }
}

impl cubecl_core::Compiler for Compiler {
    type Representation = Kernel;
    type CompilationOptions = Options;

    fn compile(
        &mut self,
        definition: KernelDefinition,
        options: &Options,
    ) -> Result<Kernel, CompilationError> {
        let compiled = self.compile_definition(&definition, *options);
        compiled.map_err(|error| match error {
            LaunchError::CompilationError(error) => error,
            other => CompilationError::Validation {
                reason: other.to_string(),
                backtrace: BackTrace::capture(),
            },
        })
    }

    fn buffer_io(kernel: &Kernel) -> Option<Vec<BufferIOAttr>> {
        Some(kernel.buffers.clone())
    }

    fn extension(&self) -> &'static str {
        "s"
    }

    fn lang_tag(&self) -> &'static str {
        "amdgcn"
    }
}

impl Kernel {
    /// Its name in the code object.
    pub fn name(&self) -> &str {
        &self.code_object.kernels()[0].name
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Executable::parse(self.code_object.bytes()) {
            Ok(executable) => f.write_str(&executable.disassemble()),
            Err(error) => write!(f, "{error}"),
        }
    }
}
