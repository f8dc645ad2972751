//! Takes a module from its reader, through the pipeline, to the emitter.

use crate::calls::Callees;
use crate::pipeline::{Fault, Pipeline};
use crate::timing::{Stage, Stopwatch};
use crate::{CodeObject, CodeObjectVersion, Error, Kernel, Options, Source, parallel, source};
use rgcn_emit::{Emitter, Format, Version};
use rgcn_ir::{FunctionId, Position};
use rgcn_isa::Buffers;
use std::borrow::Cow;

const NO_KERNEL: &str = "the module has no kernel; mark one `amdgpu_kernel`, or pass `--all-kernels` to take every `void` function as one";

/// Compiles modules, one at a time.
///
/// A compiler keeps its buffers from one module to the next, so reuse one, and give each thread its
/// own. What it compiled before has no effect on a result.
#[derive(Default)]
pub struct Compiler {
    readers: source::Readers,
    pipeline: Pipeline,
    /// The pipelines of other threads.
    helpers: Vec<Pipeline>,
    emitter: Emitter,
    /// Where a listing goes, while one is wanted beside the code object.
    listing: Option<String>,
}

impl Compiler {
    /// A compiler with empty buffers.
    pub fn new() -> Compiler {
        Compiler::default()
    }

    /// Compiles a module to a code object that is ready to load.
    pub fn compile(&mut self, source: Source<'_>, options: &Options) -> Result<CodeObject, Error> {
        let result = self.run(source, options, Format::CodeObject);
        self.conclude(result, source, options)
    }

    /// Compiles a module to a relocatable object, for a linker such as `ld.lld -shared`. It offers
    /// the module's external functions to other objects, and may use theirs.
    pub fn relocatable(&mut self, source: Source<'_>, options: &Options) -> Result<Vec<u8>, Error> {
        let result = self.run(source, options, Format::Relocatable);
        self.conclude(result, source, options)
            .map(CodeObject::into_bytes)
    }

    /// Compiles a module to a listing that LLVM's assembler takes.
    pub fn assembly(&mut self, source: Source<'_>, options: &Options) -> Result<String, Error> {
        let result = self.run(source, options, Format::Listing);
        String::from_utf8(self.conclude(result, source, options)?.bytes).map_err(Error::new)
    }

    /// The results of `compile` and `assembly`, from one compilation.
    #[cfg(feature = "tools")]
    #[doc(hidden)]
    pub fn compile_and_list(
        &mut self,
        source: Source<'_>,
        options: &Options,
    ) -> Result<(CodeObject, String), Error> {
        self.listing = Some(String::new());
        let (object, listing) = (self.compile(source, options), self.listing.take());
        Ok((object?, listing.unwrap_or_default()))
    }

    /// Optimises a module for the target and prints it as rgcn's IR, which is also an input format.
    pub fn ir(&mut self, source: Source<'_>, options: &Options) -> Result<String, Error> {
        let optimized = self
            .read(source, options, None)
            .and_then(|(kernels, options)| {
                if self.pipeline.module.functions.is_empty()
                    && self.pipeline.module.globals.is_empty()
                {
                    return Err(source::unplaced(NO_KERNEL));
                }
                self.pipeline
                    .optimize_all(&[kernels, self.pipeline.functions()].concat(), &options)
            });
        let result = optimized.map(|()| rgcn_ir::text::print(&self.pipeline.module));
        self.conclude(result, source, options)
    }

    /// How long the last compilation spent in a stage, if its options asked for timing.
    #[cfg(feature = "tools")]
    #[doc(hidden)]
    pub fn time_in(&self, stage: Stage) -> std::time::Duration {
        self.pipeline.stopwatch.totals[stage as usize]
    }

    /// The text that the last compilation's options asked for with `print_after`.
    #[cfg(feature = "tools")]
    #[doc(hidden)]
    pub fn printed(&self) -> &str {
        &self.pipeline.printed
    }

    /// The whole pipeline. On one thread, each kernel goes all the way while it is in the cache.
    // Never inlined, so that a profiler can count what happens inside.
    #[inline(never)]
    fn run(
        &mut self,
        source: Source<'_>,
        options: &Options,
        format: Format,
    ) -> Result<CodeObject, Fault> {
        let (ids, options) = self.read(source, options, Some(format))?;
        let options = &*options;
        if ids.is_empty() && format != Format::Relocatable {
            return Err(source::unplaced(NO_KERNEL));
        }
        self.emitter.begin(
            options.target.0,
            rgcn_emit::Options {
                format,
                version: self.version(options),
            },
        );
        if self.listing.is_some() {
            self.emitter.also_list();
        }
        self.emitter
            .set_printf_formats(&self.pipeline.module.printf_formats);
        if options.line_tables {
            self.emitter
                .set_line_table(source.line_table(&self.pipeline.module));
        }
        let callees = Callees::compile(
            &mut self.pipeline,
            &mut self.emitter,
            options,
            format == Format::Relocatable,
        )?;
        let helpers = parallel::helpers_for(&self.pipeline.module, &ids, options);
        let mut ready = Vec::new().into_iter();
        if helpers > 0 {
            self.helpers
                .resize_with(self.helpers.len().max(helpers), Pipeline::default);
            ready = parallel::compile(
                &mut self.pipeline,
                &mut self.helpers[..helpers],
                &ids,
                options,
            )
            .into_iter();
        }
        let mut kernels = Vec::with_capacity(ids.len());
        for kernel in ids {
            let size = match ready.next().transpose()? {
                Some(compiled) => {
                    self.pipeline.allocated = compiled.code;
                    compiled.size
                }
                None => self.pipeline.compile_kernel(kernel, options)?,
            };
            self.pipeline.count(kernel, size, options)?;
            callees.charge(kernel, &mut self.pipeline.allocated, options.target.0);
            kernels.push(self.emit(kernel, options)?);
        }
        self.pipeline.end_stage(Stage::Optimize, options);
        Ok(CodeObject {
            bytes: self.finish()?,
            kernels,
        })
    }

    /// Fills the module, and returns its kernels and the options with its own settings. With no
    /// format, it is to be printed as IR.
    fn read<'a>(
        &mut self,
        source: Source<'_>,
        options: &'a Options,
        format: Option<Format>,
    ) -> Result<(Vec<FunctionId>, Cow<'a, Options>), Fault> {
        self.pipeline.stopwatch = Stopwatch::new(options.testing().time_stages);
        self.pipeline.printed.clear();
        self.readers.is_for_linker = format == Some(Format::Relocatable);
        self.readers
            .read(source, options, &mut self.pipeline.module)?;
        if !Buffers::for_size(self.pipeline.module.value_count()).are_kept() {
            self.readers.drop_buffers();
        }
        let (target, mut options) = (
            options.target.for_module(&mut self.pipeline.module)?,
            Cow::Borrowed(options),
        );
        if target.0.wave_size() != options.target.0.wave_size()
            || target.0.cu_mode() != options.target.0.cu_mode()
        {
            options.to_mut().target = target;
        }
        Ok((
            self.pipeline
                .begin(&options, self.readers.is_for_linker || format.is_none())?,
            options,
        ))
    }

    fn emit(&mut self, kernel: FunctionId, options: &Options) -> Result<Kernel, Fault> {
        let Pipeline {
            module,
            allocated,
            stopwatch,
            ..
        } = &mut self.pipeline;
        let summary = self.emitter.add_kernel(allocated);
        let summary = summary
            .map_err(|error| Fault::new(module.functions[kernel].position, error.to_string()))?;
        let described = Kernel::new(&mut allocated.info, summary, options.target.0);
        stopwatch.lap(Stage::Emit);
        Ok(described)
    }

    fn finish(&mut self) -> Result<Vec<u8>, Fault> {
        let globals = rgcn_isel::module_data(&self.pipeline.module);
        let listed = self.listing.as_mut().map_or(Ok(()), |listing| {
            self.emitter.listing(&globals).map(|text| *listing = text)
        });
        let bytes = listed
            .and_then(|()| self.emitter.finish(&globals))
            .map_err(|error| {
                use rgcn_emit::Error::{
                    BadSymbolName, DuplicateSymbol, Undefined, VariableTooLarge,
                };
                let variable = match &error {
                    BadSymbolName(name)
                    | DuplicateSymbol(name)
                    | Undefined(name)
                    | VariableTooLarge(name) => self
                        .pipeline
                        .module
                        .globals
                        .values()
                        .find(|global| global.name == *name),
                    _ => None,
                };
                Fault::new(
                    variable.map_or(Position::UNKNOWN, |global| global.position),
                    error.to_string(),
                )
            });
        self.pipeline.stopwatch.lap(Stage::Emit);
        bytes
    }

    /// Gives a fault its place, and frees what a large module has grown.
    fn conclude<T>(
        &mut self,
        result: Result<T, Fault>,
        source: Source<'_>,
        options: &Options,
    ) -> Result<T, Error> {
        let result = result.map_err(|fault| self.readers.explain(fault, source, options));
        let buffers = self.pipeline.buffers();
        buffers.done_with(&mut self.helpers);
        buffers.done_with(&mut self.emitter);
        if !buffers.are_kept() {
            self.pipeline.drop_buffers();
        }
        result
    }

    fn version(&self, options: &Options) -> Version {
        match (
            options.code_object_version,
            self.pipeline.module.code_object_version,
        ) {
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
