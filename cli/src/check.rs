//! `rgcn check`.

use crate::failure::Failure;
use crate::files;
use clap::Args;
use rgcn::simulator::{Executable, Finding};
use std::path::{Path, PathBuf};

#[derive(Args)]
pub struct Command {
    /// Code objects or relocatable objects, from any compiler or assembler
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

impl Command {
    pub fn run(&self) -> Result<(), Failure> {
        self.files
            .iter()
            .filter_map(|file| check(file).err())
            .reduce(Failure::and)
            .map_or(Ok(()), Err)
    }
}

fn check(file: &Path) -> Result<(), Failure> {
    let findings = Executable::parse(&files::read(file)?)
        .and_then(|object| object.check())
        .map_err(|error| Failure::at(file, error))?;
    if findings.is_empty() {
        return Ok(());
    }
    let describe = |finding: &Finding| format!("{}: {finding}\n", file.display());
    files::print(findings.iter().map(describe).collect::<String>())?;
    let count = findings.len();
    Err(Failure::at(
        file,
        format_args!("{count} {}", if count == 1 { "fault" } else { "faults" }),
    ))
}
