//! The options that steer the compiler, which `compile` and `run` share.

use crate::failure::Failure;
use crate::files;
use clap::Args;
use clap::builder::PossibleValuesParser;
use rgcn::{Library, Options, Target};
use std::path::PathBuf;

#[derive(Args)]
pub struct Settings {
    /// Target attributes: +wavefrontsize64, +cumode, +xnack, -xnack, +sramecc, -sramecc
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    mattr: Vec<String>,
    /// How much to optimise
    #[arg(short = 'O', value_name = "LEVEL", default_value = "2", overrides_with = "opt_level", value_parser = choices("opt-level"))]
    opt_level: Option<String>,
    /// A library of LLVM IR or SPIR-V, from which only what is called is read; may be repeated
    #[arg(long, value_name = "LIB")]
    pub link: Vec<PathBuf>,
    /// What LLVM's address space numbers mean
    #[arg(long, value_name = "SCHEME", default_value = "amdgpu", value_parser = choices("address-spaces"))]
    address_spaces: Option<String>,
    /// Treat every void function as a kernel, as old LLVM did
    #[arg(long)]
    all_kernels: bool,
    /// Set a SPIR-V specialisation constant to an integer, true, false, or a float such as 0.5f32;
    /// may be repeated
    #[arg(long, value_name = "ID=VALUE")]
    specialize: Vec<String>,
    /// Which multiplications and additions may be fused: none, those that the input allows, or any
    #[arg(long, value_name = "MODE", default_value = "on", value_parser = choices("fp-contract"))]
    fp_contract: Option<String>,
    /// What to do with denormal f32 values [default: what the input says]
    #[arg(long, value_name = "MODE", value_parser = choices("f32-denormals"))]
    f32_denormals: Option<String>,
    /// Cap the registers so that this many waves fit on a SIMD [default: what the input says]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    min_waves: Option<u32>,
    /// The LDS that a launch adds to the kernel's own
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    pub dynamic_lds: u32,
    /// Add DWARF line tables
    #[arg(short = 'g')]
    line_tables: bool,
    /// The code object format [default: what the input asks for, or else 5]
    #[arg(long, value_name = "VERSION", value_parser = choices("code-object-version"))]
    code_object_version: Option<String>,
    /// Change a limit on the input: input-size, nesting, value-size or instructions; may be
    /// repeated
    #[arg(long, value_name = "NAME=N")]
    limit: Vec<String>,
}

fn choices(option: &str) -> PossibleValuesParser {
    PossibleValuesParser::new(Options::choices(option))
}

impl Settings {
    pub fn options(&self, target: Target) -> Result<Options, Failure> {
        let mut options = self.reading_options(
            target
                .with_attributes(&self.mattr.join(","))
                .map_err(Failure::usage)?,
        )?;
        for path in &self.link {
            options.libraries.push(
                Library::new(files::read_source(path, options.limits)?)
                    .named(&path.to_string_lossy()),
            );
        }
        Ok(options)
    }

    /// Those that reading one module takes: all but the target's attributes and the libraries.
    pub fn reading_options(&self, target: Target) -> Result<Options, Failure> {
        let mut options = Options::new(target);
        options.all_kernels = self.all_kernels;
        options.line_tables = self.line_tables;
        options.min_waves = self.min_waves;
        options.dynamic_lds = self.dynamic_lds;
        for (name, values) in [
            ("opt-level", self.opt_level.as_slice()),
            ("address-spaces", self.address_spaces.as_slice()),
            ("code-object-version", self.code_object_version.as_slice()),
            ("fp-contract", self.fp_contract.as_slice()),
            ("f32-denormals", self.f32_denormals.as_slice()),
            ("limit", &self.limit),
            ("specialize", &self.specialize),
        ] {
            values
                .iter()
                .try_for_each(|value| options.set(name, value))
                .map_err(Failure::usage)?;
        }
        Ok(options)
    }
}
