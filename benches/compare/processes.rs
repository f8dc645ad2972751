//! Times `rgcn compile` and `llc-22` as whole processes, from a file to a file.

use crate::Input;
use rgcn_gpus::Target;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

fn run(command: &mut Command) -> Result<f64, String> {
    let start = Instant::now();
    let status = command.status().map_err(|error| format!("{command:?}: {error}"))?;
    let time = start.elapsed().as_secs_f64() * 1e6;
    if status.success() { Ok(time) } else { Err(format!("{command:?}: {status}")) }
}

/// rgcn's time and LLVM's, which leaves out `opt` and the linker.
pub fn microseconds(rgcn: &Path, target: Target, input: &Input) -> Result<[f64; 2], String> {
    let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
    let llvm_text = input.llvm_text.as_bytes();
    let for_llc =
        if input.llvm_optimizes { rgcn_tests::llvm::optimize(llvm_text)? } else { llvm_text.to_vec() };
    for (name, text) in [("ours.ll", input.text.as_bytes()), ("theirs.ll", &for_llc)] {
        std::fs::write(folder.path().join(name), text).map_err(|error| error.to_string())?;
    }
    let [ours, theirs] = ["ours", "theirs"].map(|name| folder.path().join(name));
    let mut compile = Command::new(rgcn);
    compile
        .args(["compile", "--mcpu", &target.to_string()])
        .arg(ours.with_extension("ll"))
        .arg("-o")
        .arg(ours);
    let mut llc = Command::new("llc-22");
    llc.args(["-O2", "-mtriple=amdgcn-amd-amdhsa", "-filetype=obj", "-mcpu", target.name()]);
    llc.arg(theirs.with_extension("ll")).arg("-o").arg(theirs);
    Ok([run(&mut compile)?, run(&mut llc)?])
}
