//! `rgcn check`.

use crate::failure::Failure;
use crate::files;
use clap::Args;
use rgcn_check::object::CodeObject;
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
    let object =
        CodeObject::parse(&files::read(file)?).map_err(|error| Failure::at(file, error))?;
    let report = rgcn_check::check(&object);
    if report.findings.is_empty() {
        return match report.instructions {
            0 => Err(Failure::at(
                file,
                "there is no kernel or function symbol, so nothing was checked",
            )),
            _ => Ok(()),
        };
    }
    let describe = |finding: &rgcn_check::Finding| {
        format!("{}: {}\n", file.display(), finding.describe(&object))
    };
    files::print(report.findings.iter().map(describe).collect::<String>())?;
    let count = report.findings.len();
    Err(Failure::at(
        file,
        format_args!("{count} {}", if count == 1 { "fault" } else { "faults" }),
    ))
}
