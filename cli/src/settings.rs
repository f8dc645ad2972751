//! The options that steer the compiler, which `compile` and `run` share.

use crate::failure::Failure;
use crate::files;
use clap::{Args, ValueEnum};
use rgcn::{Library, Options, Target};
use std::path::PathBuf;

#[derive(Args)]
pub struct Settings {
    /// Target attributes: +wavefrontsize64, +cumode, +xnack, -xnack, +sramecc, -sramecc
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    mattr: Vec<String>,
    /// How much to optimise
    #[arg(short = 'O', value_name = "LEVEL", default_value = "2", overrides_with = "opt_level")]
    opt_level: OptLevel,
    /// A library of LLVM bitcode or text, from which only what is called is read; may be repeated
    #[arg(long, value_name = "LIB")]
    link: Vec<PathBuf>,
    /// What LLVM's address space numbers mean
    #[arg(long, value_name = "SCHEME", default_value = "amdgpu")]
    address_spaces: AddressSpaces,
    /// Treat every void function as a kernel, as old LLVM did
    #[arg(long)]
    all_kernels: bool,
    /// The code object format [default: what the input asks for, or else 5]
    #[arg(long, value_name = "VERSION")]
    code_object_version: Option<CodeObjectVersion>,
}

#[derive(Clone, Copy, ValueEnum)]
enum OptLevel {
    #[value(name = "0")]
    O0,
    #[value(name = "2")]
    O2,
}

#[derive(Clone, Copy, ValueEnum)]
enum AddressSpaces {
    Amdgpu,
    Spir,
}

#[derive(Clone, Copy, ValueEnum)]
enum CodeObjectVersion {
    #[value(name = "5")]
    V5,
    #[value(name = "6")]
    V6,
}

impl Settings {
    pub fn options(&self, target: Target) -> Result<Options, Failure> {
        let mut options =
            Options::new(target.with_attributes(&self.mattr.join(",")).map_err(Failure::usage)?);
        options.opt_level = match self.opt_level {
            OptLevel::O0 => rgcn::OptLevel::O0,
            OptLevel::O2 => rgcn::OptLevel::O2,
        };
        options.address_spaces = match self.address_spaces {
            AddressSpaces::Amdgpu => rgcn::AddressSpaces::Amdgpu,
            AddressSpaces::Spir => rgcn::AddressSpaces::Spir,
        };
        options.all_kernels = self.all_kernels;
        options.code_object_version = self.code_object_version.map(|version| match version {
            CodeObjectVersion::V5 => rgcn::CodeObjectVersion::V5,
            CodeObjectVersion::V6 => rgcn::CodeObjectVersion::V6,
        });
        for path in &self.link {
            options.libraries.push(Library::new(files::read(path)?).named(&path.to_string_lossy()));
        }
        Ok(options)
    }
}
