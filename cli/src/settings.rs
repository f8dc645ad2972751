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
    pub link: Vec<PathBuf>,
    /// What LLVM's address space numbers mean
    #[arg(long, value_name = "SCHEME", default_value = "amdgpu")]
    address_spaces: AddressSpaces,
    /// Treat every void function as a kernel, as old LLVM did
    #[arg(long)]
    all_kernels: bool,
    /// Set a SPIR-V specialisation constant to an integer, true, false, or a float such as 0.5f32; may be repeated
    #[arg(long, value_name = "ID=VALUE")]
    specialize: Vec<String>,
    /// Which multiplications and additions may be fused: none, those that the input allows, or any
    #[arg(long, value_name = "MODE", default_value = "on")]
    fp_contract: FpContract,
    /// What to do with denormal f32 values [default: what the input says]
    #[arg(long, value_name = "MODE")]
    f32_denormals: Option<Denormals>,
    /// Cap the registers so that this many waves fit on a SIMD [default: what the input says]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    min_waves: Option<u32>,
    /// Add DWARF line tables
    #[arg(short = 'g')]
    line_tables: bool,
    /// The code object format [default: what the input asks for, or else 5]
    #[arg(long, value_name = "VERSION")]
    code_object_version: Option<CodeObjectVersion>,
    /// Change a limit on the input: input-size, nesting, value-size or instructions; may be repeated
    #[arg(long, value_name = "NAME=N")]
    limit: Vec<String>,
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

#[derive(Clone, Copy, ValueEnum)]
enum FpContract {
    Off,
    On,
    Fast,
}

#[derive(Clone, Copy, ValueEnum)]
enum Denormals {
    Keep,
    Flush,
}

impl Settings {
    pub fn options(&self, target: Target) -> Result<Options, Failure> {
        let mut options =
            self.reading_options(target.with_attributes(&self.mattr.join(",")).map_err(Failure::usage)?)?;
        for path in &self.link {
            options
                .libraries
                .push(Library::new(files::read_source(path, options.limits)?).named(&path.to_string_lossy()));
        }
        Ok(options)
    }

    /// Those that reading one module takes: all but the target's attributes and the libraries.
    pub fn reading_options(&self, target: Target) -> Result<Options, Failure> {
        let mut options = Options::new(target);
        options.opt_level = match self.opt_level {
            OptLevel::O0 => rgcn::OptLevel::O0,
            OptLevel::O2 => rgcn::OptLevel::O2,
        };
        options.address_spaces = match self.address_spaces {
            AddressSpaces::Amdgpu => rgcn::AddressSpaces::Amdgpu,
            AddressSpaces::Spir => rgcn::AddressSpaces::Spir,
        };
        options.all_kernels = self.all_kernels;
        options.line_tables = self.line_tables;
        options.code_object_version = self.code_object_version.map(|version| match version {
            CodeObjectVersion::V5 => rgcn::CodeObjectVersion::V5,
            CodeObjectVersion::V6 => rgcn::CodeObjectVersion::V6,
        });
        options.fp_contract = match self.fp_contract {
            FpContract::Off => rgcn::FpContract::Off,
            FpContract::On => rgcn::FpContract::On,
            FpContract::Fast => rgcn::FpContract::Fast,
        };
        options.f32_denormals = self.f32_denormals.map(|mode| match mode {
            Denormals::Keep => rgcn::Denormals::Keep,
            Denormals::Flush => rgcn::Denormals::Flush,
        });
        options.min_waves = self.min_waves;
        for (name, values) in [("limit", &self.limit), ("specialize", &self.specialize)] {
            values.iter().try_for_each(|value| options.set(name, value)).map_err(Failure::usage)?;
        }
        Ok(options)
    }
}
