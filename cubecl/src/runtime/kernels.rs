//! Compiling and loading kernels for CubeCL's cache. Nothing is kept on disk, since compiling a
//! kernel is about as quick as reading it.

use cubecl_core::ir::DeviceProperties;
use cubecl_core::server::LaunchError;
use cubecl_server::compiler::{
    ArtifactCompiler, ArtifactId, CompilationError, CompilationRecording, CompilationTarget,
};
use cubecl_server::kernel::{BufferIOAttr, CubeKernel, define_kernel};
use cubecl_server::logging::ServerLogger;
use cubecl_server::validation::{validate_cube_dim, validate_units};
use std::sync::Arc;

use super::gpu::{Failure, Gpu};
use crate::{Argument, Compiler, Kernel, Options};

pub struct Kernels<G: 'static> {
    pub gpu: &'static G,
    pub compiler: Compiler,
    pub properties: Arc<DeviceProperties>,
}

pub struct Loaded<G: Gpu> {
    pub code: G::Loaded,
    pub arguments: Vec<Argument>,
    pub buffers: Vec<BufferIOAttr>,
}

impl<G: Gpu> ArtifactCompiler for Kernels<G> {
    type Variant = Options;
    type Lowered = Kernel;
    type Artifact = Kernel;

    fn lower(
        &self,
        kernel: &dyn CubeKernel,
        id: &ArtifactId<Options>,
        recording: &mut CompilationRecording,
        logger: &ServerLogger,
    ) -> Result<Kernel, LaunchError> {
        validate_cube_dim(&self.properties, &id.kernel)?;
        validate_units(&self.properties, &id.kernel)?;
        if let Some(source) = kernel.source() {
            let (name, language) = (kernel.name(), source.lang);
            let reason = format!("`{name}` is written in {language}; rgcn takes only CubeCL's IR");
            return Err(CompilationError::from(Failure::Other(reason)).into());
        }
        let definition = define_kernel(kernel)?;
        recording.defined(&definition);
        let compiled = self.compiler.compile_definition(&definition, id.variant)?;
        if logger.compilation_source_activated() {
            logger.log_compilation(&format_args!("{}\n{compiled}", kernel.name()));
        } else if logger.compilation_activated() {
            logger.log_compilation(&format_args!("[Compiling kernel] {}", kernel.name()));
        }
        Ok(compiled)
    }

    fn finalize(&self, _: &ArtifactId<Options>, kernel: Kernel) -> Result<Kernel, LaunchError> {
        Ok(kernel)
    }
}

impl<G: Gpu> CompilationTarget for Kernels<G> {
    type Compiler = Self;
    type Loaded = Arc<Loaded<G>>;

    fn compiler(&self) -> &Self {
        self
    }

    fn load(
        &mut self,
        _: &ArtifactId<Options>,
        kernel: &Kernel,
    ) -> Result<Self::Loaded, CompilationError> {
        Ok(Arc::new(Loaded {
            code: self.gpu.load(kernel)?,
            arguments: kernel.arguments.clone(),
            buffers: kernel.buffers.clone(),
        }))
    }

    fn persists(&self) -> bool {
        false
    }

    fn stored(&mut self, _: &ArtifactId<Options>) -> Option<Kernel> {
        None
    }

    fn store(&mut self, _: &ArtifactId<Options>, _: Kernel, _: Option<&str>) -> bool {
        false
    }
}
