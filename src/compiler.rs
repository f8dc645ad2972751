//! The pipeline.

use crate::{CodeObject, Error, Options, Source};

/// Compiles modules, one at a time.
#[derive(Default)]
pub struct Compiler {
    stopwatch: crate::timing::Stopwatch,
}

impl Compiler {
    /// A compiler with empty buffers.
    pub fn new() -> Compiler {
        Compiler::default()
    }

    /// Compiles a module to a code object that is ready to load.
    pub fn compile(&mut self, source: Source<'_>, options: &Options) -> Result<CodeObject, Error> {
        self.stopwatch = crate::timing::Stopwatch::new(false);
        self.stopwatch.lap(crate::timing::Stage::Read);
        let _ = (source.bytes, options.testing());
        Err(Error::new("the stages are not connected").at(None).in_file(source.name))
    }

    /// Compiles a module to a relocatable object, for a linker such as `ld.lld -shared`.
    pub fn relocatable(&mut self, source: Source<'_>, options: &Options) -> Result<Vec<u8>, Error> {
        self.compile(source, options).map(CodeObject::into_bytes)
    }

    /// Compiles a module to a listing that LLVM's assembler takes.
    pub fn assembly(&mut self, source: Source<'_>, options: &Options) -> Result<String, Error> {
        self.compile(source, options).map(|_| String::new())
    }

    /// How long the last compilation spent in a stage, if its options asked for timing.
    #[cfg(feature = "unstable")]
    #[doc(hidden)]
    pub fn time_in(&self, stage: crate::Stage) -> std::time::Duration {
        self.stopwatch.totals[stage as usize]
    }

    /// Optimises a module and prints it as rgcn's IR.
    pub fn ir(&mut self, source: Source<'_>, options: &Options) -> Result<String, Error> {
        self.assembly(source, options)
    }
}
