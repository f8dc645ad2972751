//! `rgcn asm`.

use crate::failure::Failure;
use crate::files;
use clap::Args;
use rgcn_gpus::Target;
use std::path::PathBuf;

#[derive(Args)]
pub struct Command {
    /// A listing in the syntax of LLVM's assembler, or - for standard input
    file: PathBuf,
    /// The processor or target id [default: the listing's .amdgcn_target]
    #[arg(long, value_name = "GFX")]
    mcpu: Option<String>,
    /// Target attributes: +wavefrontsize64, +cumode, +xnack, -xnack, +sramecc, -sramecc
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    mattr: Vec<String>,
    /// Where the code object goes [default: STEM.hsaco]
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Command {
    pub fn run(&self) -> Result<(), Failure> {
        let named = self
            .mcpu
            .as_deref()
            .map(Target::parse)
            .transpose()
            .map_err(Failure::usage)?;
        let output = self.output()?;
        files::protect([&self.file].into_iter(), std::slice::from_ref(&output))?;
        let source = files::read(&self.file)?;
        let source = rgcn::decoded(&source);
        let text = &*String::from_utf8_lossy(&source);
        let target = named
            .map(|target| rgcn_asm::with_declared_wave_size(text, target))
            .or_else(|| rgcn_asm::declared_target(text));
        let target = target.ok_or_else(|| {
            Failure::usage("the listing names no known target, so --mcpu is needed")
        })?;
        let target = target
            .with_attributes(&self.mattr.join(","))
            .map_err(Failure::usage)?;
        let object = rgcn_asm::assemble(text, target)
            .map_err(|error| Failure::assembling(&self.file, text.as_bytes(), error))?;
        files::write(&output, &object)
    }

    fn output(&self) -> Result<PathBuf, Failure> {
        let stem = self
            .file
            .file_stem()
            .filter(|_| !files::is_standard_stream(&self.file));
        let default = stem.map(|stem| {
            [stem, ".hsaco".as_ref()]
                .into_iter()
                .collect::<std::ffi::OsString>()
                .into()
        });
        self.output
            .clone()
            .or(default)
            .ok_or_else(|| Failure::usage("-o is needed, since the input has no name"))
    }
}
