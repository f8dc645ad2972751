//! `rgcn disasm`.

use crate::failure::Failure;
use crate::files;
use clap::Args;
use rgcn::simulator::Executable;
use std::path::PathBuf;

#[derive(Args)]
pub struct Command {
    /// A code object or a relocatable object, from any compiler
    file: PathBuf,
}

impl Command {
    pub fn run(&self) -> Result<(), Failure> {
        let object = Executable::parse(&files::read(&self.file)?)
            .map_err(|error| Failure::at(&self.file, error))?;
        files::print(object.disassemble())
    }
}
