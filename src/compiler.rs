//! The pipeline.

use crate::backend::{Backend, Fault};
use crate::calls::Callees;
use crate::timing::{Stage, Stopwatch};
use crate::{CodeObject, CodeObjectVersion, Error, Kernel, Options, Source, parallel, source};
use rgcn_emit::{Emitter, Format, Version};
use rgcn_ir::{FunctionId, MOST_VALUES_TO_KEEP_BUFFERS, Position};
use rgcn_isa::program;
use std::borrow::Cow;

const NO_KERNEL: &str = "the module has no kernel; mark one `amdgpu_kernel`, or pass `--all-kernels` to take every `void` function as one";

/// Compiles modules, one at a time.
///
/// A compiler keeps its buffers from one module to the next, so reuse one, and give each thread its own. What
/// it compiled before has no effect on a result.
#[derive(Default)]
pub struct Compiler {
    readers: source::Readers,
    backend: Backend,
    /// The back ends of other threads.
    helpers: Vec<Backend>,
    emitter: Emitter,
}

impl Compiler {
    /// A compiler with empty buffers.
    pub fn new() -> Compiler {
        Compiler::default()
    }

    /// Compiles a module to a code object that is ready to load.
    pub fn compile(&mut self, source: Source<'_>, options: &Options) -> Result<CodeObject, Error> {
        self.run(source, options, Format::CodeObject)
            .map_err(|fault| self.readers.explain(fault, source, options))
    }

    /// Compiles a module to a relocatable object, for a linker such as `ld.lld -shared`. It offers the module's
    /// external functions to other objects, and may use theirs.
    pub fn relocatable(&mut self, source: Source<'_>, options: &Options) -> Result<Vec<u8>, Error> {
        let output = self.run(source, options, Format::Relocatable);
        output.map(CodeObject::into_bytes).map_err(|fault| self.readers.explain(fault, source, options))
    }

    /// Compiles a module to a listing that LLVM's assembler takes.
    pub fn assembly(&mut self, source: Source<'_>, options: &Options) -> Result<String, Error> {
        let output = self
            .run(source, options, Format::Listing)
            .map_err(|fault| self.readers.explain(fault, source, options))?;
        String::from_utf8(output.bytes).map_err(Error::new)
    }

    /// Optimises a module for the target and prints it as rgcn's IR, which is also an input format.
    pub fn ir(&mut self, source: Source<'_>, options: &Options) -> Result<String, Error> {
        let optimized = self.read(source, options, None).and_then(|(kernels, options)| {
            if self.backend.module.functions.is_empty() && self.backend.module.globals.is_empty() {
                return Err(source::unplaced(NO_KERNEL));
            }
            self.backend.optimize_all(&[kernels, self.backend.functions()].concat(), &options)
        });
        optimized.map_err(|fault| self.readers.explain(fault, source, options))?;
        Ok(rgcn_ir::text::print(&self.backend.module))
    }

    /// How long the last compilation spent in a stage, if its options asked for timing.
    #[cfg(feature = "tools")]
    #[doc(hidden)]
    pub fn time_in(&self, stage: Stage) -> std::time::Duration {
        self.backend.stopwatch.totals[stage as usize]
    }

    /// The text that the last compilation's options asked for with `print_after`.
    #[cfg(feature = "tools")]
    #[doc(hidden)]
    pub fn printed(&self) -> &str {
        &self.backend.printed
    }

    /// The whole pipeline. On one thread, each kernel goes all the way while it is in the cache.
    // Never inlined, so that a profiler can count what happens inside.
    #[inline(never)]
    fn run(&mut self, source: Source<'_>, options: &Options, format: Format) -> Result<CodeObject, Fault> {
        let (ids, options) = self.read(source, options, Some(format))?;
        let options = &*options;
        if ids.is_empty() && format != Format::Relocatable {
            return Err(source::unplaced(NO_KERNEL));
        }
        self.emitter.begin(options.target.0, rgcn_emit::Options { format, version: self.version(options) });
        self.emitter.set_printf_formats(&self.backend.module.printf_formats);
        if options.line_tables {
            self.emitter.set_line_table(source.line_table(&self.backend.module));
        }
        let callees =
            Callees::compile(&mut self.backend, &mut self.emitter, options, format == Format::Relocatable)?;
        let helpers = parallel::helpers_for(&self.backend.module, &ids, options);
        let mut ready = Vec::new().into_iter();
        if helpers > 0 {
            self.helpers.resize_with(self.helpers.len().max(helpers), Backend::default);
            ready =
                parallel::compile(&mut self.backend, &mut self.helpers[..helpers], &ids, options).into_iter();
        }
        let mut kernels = Vec::with_capacity(ids.len());
        for kernel in ids {
            let size = match ready.next().transpose()? {
                Some(compiled) => {
                    (self.backend.allocated, self.backend.is_huge) = (compiled.code, compiled.is_huge);
                    compiled.size
                }
                None => self.backend.compile(kernel, options)?,
            };
            self.backend.count(kernel, size)?;
            callees.charge(kernel, &mut self.backend.allocated, options.target.0);
            kernels.push(self.emit(kernel, options)?);
        }
        self.backend.end_stage(Stage::Optimize, options);
        Ok(CodeObject { bytes: self.finish()?, kernels })
    }

    /// Fills the module, and returns its kernels and the options with its own settings. With no format, it is to be
    /// printed as IR.
    fn read<'a>(
        &mut self,
        source: Source<'_>,
        options: &'a Options,
        format: Option<Format>,
    ) -> Result<(Vec<FunctionId>, Cow<'a, Options>), Fault> {
        self.backend.stopwatch = Stopwatch::new(options.testing().time_stages);
        self.backend.printed.clear();
        self.readers.is_for_linker = format == Some(Format::Relocatable);
        self.readers.read(source, options, &mut self.backend.module)?;
        let values: usize =
            self.backend.module.functions.values().map(|function| function.value_count()).sum();
        if values > MOST_VALUES_TO_KEEP_BUFFERS {
            self.readers.release_buffers();
        }
        let (target, mut options) =
            (options.target.for_module(&mut self.backend.module)?, Cow::Borrowed(options));
        if target.0.wave_size() != options.target.0.wave_size()
            || target.0.cu_mode() != options.target.0.cu_mode()
        {
            options.to_mut().target = target;
        }
        Ok((self.backend.prepare(&options, self.readers.is_for_linker || format.is_none())?, options))
    }

    fn emit(&mut self, kernel: FunctionId, options: &Options) -> Result<Kernel, Fault> {
        let Backend { module, allocated, is_huge, stopwatch, .. } = &mut self.backend;
        let summary = if *is_huge {
            let described = program::Kernel { info: allocated.info.clone(), ..Default::default() };
            self.emitter.add_huge_kernel(std::mem::replace(allocated, described))
        } else {
            self.emitter.add_kernel(allocated)
        };
        let summary =
            summary.map_err(|error| Fault::new(module.functions[kernel].position, error.to_string()))?;
        let described = Kernel::new(&allocated.info, summary, options.target.0);
        stopwatch.lap(Stage::Emit);
        Ok(described)
    }

    fn finish(&mut self) -> Result<Vec<u8>, Fault> {
        let bytes = self.emitter.finish(&rgcn_isel::module_data(&self.backend.module)).map_err(|error| {
            use rgcn_emit::Error::{BadSymbolName, DuplicateSymbol, Undefined, VariableTooLarge};
            let variable = match &error {
                BadSymbolName(name) | DuplicateSymbol(name) | Undefined(name) | VariableTooLarge(name) => {
                    self.backend.module.globals.values().find(|global| global.name == *name)
                }
                _ => None,
            };
            Fault::new(variable.map_or(Position::UNKNOWN, |global| global.position), error.to_string())
        });
        self.backend.stopwatch.lap(Stage::Emit);
        bytes
    }

    fn version(&self, options: &Options) -> Version {
        match (options.code_object_version, self.backend.module.code_object_version) {
            (Some(CodeObjectVersion::V6), _) | (None, Some(6..)) => Version::V6,
            (Some(CodeObjectVersion::V5) | None, _) => Version::V5,
        }
    }
}

impl std::fmt::Debug for Compiler {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Compiler").finish_non_exhaustive()
    }
}
