//! `rgcn disasm`.

use crate::failure::Failure;
use crate::files;
use clap::Args;
use rgcn_sim::CodeObject;
use std::path::PathBuf;

#[derive(Args)]
pub struct Command {
    /// A code object or a relocatable object, from any compiler
    file: PathBuf,
}

impl Command {
    pub fn run(&self) -> Result<(), Failure> {
        let object = CodeObject::parse(&files::read(&self.file)?)
            .map_err(|error| Failure::at(&self.file, error))?;
        files::print(rgcn_check::disassemble(&object))
    }
}
