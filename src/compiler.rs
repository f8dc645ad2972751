//! The pipeline.

use crate::timing::{Stage, Stopwatch};
use crate::{CodeObject, CodeObjectVersion, Error, Kernel, OptLevel, Options, Source, source};
use rgcn_emit::{Emitter, Format, Version};
use rgcn_ir::{FunctionId, Module, Position, Verifier};
use rgcn_isa::{mir, program};
use rgcn_isel::Selector;
use rgcn_opt::Optimizer;
use rgcn_regalloc::Allocator;

/// An error whose place is still an offset into the inputs.
type Fault = rgcn_ir::Error;

/// Compiles modules, one at a time.
///
/// A compiler keeps its buffers from one module to the next, so reuse one, and give each thread its own. What
/// it compiled before has no effect on a result.
#[derive(Default)]
pub struct Compiler {
    readers: source::Readers,
    optimizer: Optimizer,
    selector: Selector,
    allocator: Allocator,
    emitter: Emitter,
    verifier: Verifier,
    stopwatch: Stopwatch,
    module: Module,
    selected: mir::Function,
    allocated: program::Kernel,
}

impl Compiler {
    /// A compiler with empty buffers.
    pub fn new() -> Compiler {
        Compiler::default()
    }

    /// Compiles a module to a code object that is ready to load.
    pub fn compile(&mut self, source: Source<'_>, options: &Options) -> Result<CodeObject, Error> {
        self.run(source, options, Format::CodeObject).map_err(|fault| source.locate(fault, options))
    }

    /// Compiles a module to a relocatable object, for a linker such as `ld.lld -shared`.
    pub fn relocatable(&mut self, source: Source<'_>, options: &Options) -> Result<Vec<u8>, Error> {
        let output = self.run(source, options, Format::Relocatable);
        output.map(CodeObject::into_bytes).map_err(|fault| source.locate(fault, options))
    }

    /// Compiles a module to a listing that LLVM's assembler takes.
    pub fn assembly(&mut self, source: Source<'_>, options: &Options) -> Result<String, Error> {
        let output =
            self.run(source, options, Format::Listing).map_err(|fault| source.locate(fault, options))?;
        String::from_utf8(output.bytes).map_err(Error::new)
    }

    /// Optimises a module for the target and prints it as rgcn's IR, which is also an input format.
    pub fn ir(&mut self, source: Source<'_>, options: &Options) -> Result<String, Error> {
        let optimized = self
            .read(source, options)
            .and_then(|kernels| kernels.into_iter().try_for_each(|kernel| self.optimize(kernel, options)));
        optimized.map_err(|fault| source.locate(fault, options))?;
        Ok(rgcn_ir::text::print(&self.module))
    }

    /// How long the last compilation spent in a stage, if its options asked for timing.
    #[cfg(feature = "unstable")]
    #[doc(hidden)]
    pub fn time_in(&self, stage: Stage) -> std::time::Duration {
        self.stopwatch.totals[stage as usize]
    }

    /// Every stage, in order. Each kernel goes all the way before the next starts, while it is in the cache.
    fn run(&mut self, source: Source<'_>, options: &Options, format: Format) -> Result<CodeObject, Fault> {
        let mut kernels = Vec::new();
        let ids = self.read(source, options)?;
        self.emitter.begin(options.target.0, rgcn_emit::Options { format, version: self.version(options) });
        for kernel in ids {
            self.optimize(kernel, options)?;
            self.select(kernel, options, false)?;
            let mut allocated = self.allocate(options);
            // Setting scratch up costs registers and instructions, so only a kernel that spills to it pays.
            if allocated == Err(rgcn_regalloc::Error::NeedsScratch) {
                self.select(kernel, options, true)?;
                allocated = self.allocate(options);
            }
            allocated.map_err(|error| self.fault_in(kernel, error))?;
            kernels.push(self.emit(kernel)?);
        }
        Ok(CodeObject { bytes: self.finish()?, kernels })
    }

    /// Fills the module, inlines its calls, and returns its kernels.
    fn read(&mut self, source: Source<'_>, options: &Options) -> Result<Vec<FunctionId>, Fault> {
        self.stopwatch = Stopwatch::new(options.testing().time_stages);
        self.readers.read(source, options, &mut self.module)?;
        if options.testing().verify {
            self.verifier.module(&self.module).map_err(|fault| blame("reading", fault))?;
        }
        self.stopwatch.lap(Stage::Read);
        self.optimizer.inline_calls(&mut self.module)?;
        Ok(self.module.kernels().map(|(id, _)| id).collect())
    }

    fn optimize(&mut self, kernel: FunctionId, options: &Options) -> Result<(), Fault> {
        let level = match options.opt_level {
            OptLevel::O0 => rgcn_opt::Level::O0,
            OptLevel::O2 => rgcn_opt::Level::O2,
        };
        self.optimizer.run(&mut self.module, kernel, options.target.0, level)?;
        if options.testing().verify {
            let function = &self.module.functions[kernel];
            self.verifier.function(&self.module, function).map_err(|fault| blame("optimising", fault))?;
        }
        self.stopwatch.lap(Stage::Optimize);
        Ok(())
    }

    fn select(&mut self, kernel: FunctionId, options: &Options, reserve_scratch: bool) -> Result<(), Fault> {
        let (target, settings) = (options.target.0, rgcn_isel::Options { reserve_scratch });
        self.selector.select(
            &mut self.module,
            kernel,
            self.optimizer.cfg(),
            target,
            settings,
            &mut self.selected,
        )?;
        self.stopwatch.lap(Stage::Select);
        Ok(())
    }

    fn allocate(&mut self, options: &Options) -> Result<(), rgcn_regalloc::Error> {
        let settings = rgcn_regalloc::Options {
            schedule: options.opt_level != OptLevel::O0,
            check: options.testing().verify,
            stress: options.testing().stress,
        };
        let result =
            self.allocator.allocate(&self.selected, options.target.0, &settings, &mut self.allocated);
        self.stopwatch.lap(Stage::Allocate);
        result
    }

    fn emit(&mut self, kernel: FunctionId) -> Result<Kernel, Fault> {
        let position = self.module.functions[kernel].position;
        let summary = self
            .emitter
            .add_kernel(&self.allocated)
            .map_err(|error| Fault::new(position, error.to_string()))?;
        self.stopwatch.lap(Stage::Emit);
        let info = &self.allocated.info;
        Ok(Kernel {
            name: info.name.clone(),
            sgprs: summary.sgprs,
            vgprs: summary.vgprs,
            agprs: summary.agprs,
            lds_bytes: info.lds_bytes,
            scratch_bytes: info.scratch_bytes,
            kernarg_bytes: info.kernarg_bytes(),
        })
    }

    fn finish(&mut self) -> Result<Vec<u8>, Fault> {
        let bytes = self.emitter.finish(&rgcn_isel::module_data(&self.module)).map_err(|error| {
            use rgcn_emit::Error::{BadSymbolName, DuplicateSymbol, VariableTooLarge};
            let variable = match &error {
                BadSymbolName(name) | DuplicateSymbol(name) | VariableTooLarge(name) => {
                    self.module.globals.values().find(|global| global.name == *name)
                }
                _ => None,
            };
            Fault::new(variable.map_or(Position::UNKNOWN, |global| global.position), error.to_string())
        });
        self.stopwatch.lap(Stage::Emit);
        bytes
    }

    fn version(&self, options: &Options) -> Version {
        match (options.code_object_version, self.module.code_object_version) {
            (Some(CodeObjectVersion::V6), _) | (None, Some(6..)) => Version::V6,
            (Some(CodeObjectVersion::V5) | None, _) => Version::V5,
        }
    }

    fn fault_in(&self, kernel: FunctionId, error: rgcn_regalloc::Error) -> Fault {
        let function = &self.module.functions[kernel];
        Fault::new(function.position, format!("kernel `{}`: {error}", function.name))
    }
}

impl std::fmt::Debug for Compiler {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Compiler").finish_non_exhaustive()
    }
}

fn blame(stage: &str, fault: Fault) -> Fault {
    Fault::new(fault.position, format!("internal error after {stage}: {fault}"))
}
