//! Times `rgcn compile` and `llc-22` as whole processes, from a file to a file.

use crate::Input;
use rgcn_gpus::Target;
use std::path::Path;
use std::process::Command;
use std::time::Instant;
use tempfile::TempDir;

const OUTPUT: &str = "output";

/// One input's two commands: rgcn's, and LLVM's, which leaves out `opt` and the linker.
pub struct Processes {
    commands: [Command; 2],
    folder: TempDir,
}

impl Processes {
    pub fn new(rgcn: &Path, target: Target, input: &Input) -> Result<Processes, String> {
        let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
        let llvm_text = input.llvm_text.as_bytes();
        let for_llc = if input.llvm_optimizes {
            rgcn_tests::llvm::optimize(llvm_text)?
        } else {
            llvm_text.to_vec()
        };
        let mut commands = [Command::new(rgcn), Command::new("llc-22")];
        commands[0].args(["compile", "--mcpu", &target.to_string()]);
        commands[1].args([
            "-O2",
            "-mtriple=amdgcn-amd-amdhsa",
            "-filetype=obj",
            "-mcpu",
            target.name(),
        ]);
        let sources = [("ours.ll", input.text.as_bytes()), ("theirs.ll", &for_llc)];
        for (command, (name, text)) in commands.iter_mut().zip(sources) {
            let path = folder.path().join(name);
            std::fs::write(&path, text).map_err(|error| error.to_string())?;
            command.arg(path).arg("-o").arg(folder.path().join(OUTPUT));
        }
        Ok(Processes { commands, folder })
    }

    /// Runs rgcn for `side` 0, and LLVM for 1. Each writes a new file.
    pub fn microseconds(&mut self, side: usize) -> Result<f64, String> {
        let (command, start) = (&mut self.commands[side], Instant::now());
        let status = command
            .status()
            .map_err(|error| format!("{command:?}: {error}"))?;
        let time = start.elapsed().as_secs_f64() * 1e6;
        if !status.success() {
            return Err(format!("{command:?}: {status}"));
        }
        std::fs::remove_file(self.folder.path().join(OUTPUT)).map_err(|error| error.to_string())?;
        Ok(time)
    }
}
