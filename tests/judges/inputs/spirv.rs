//! Halide's SPIR-V gives the results of the same kernels as LLVM IR, compiled by LLVM.

use rgcn_tests::builds::Build;
use rgcn_tests::corpus::{File, FrontEnd};
use rgcn_tests::{paths, suite, trial};

#[test]
#[ignore = "needs the corpus and LLVM 22"]
fn halide_spirv_agrees_with_its_llvm_twin() {
    suite::check_all(&FrontEnd::Halide.files(), File::name, |twin| {
        let mut theirs = trial::load(&twin.llvm_code_object()?)?;
        for suffix in ["", "_O0"] {
            let path = paths::input(&format!("corpus/halide/spirv/{}{suffix}.spv", paths::stem(&twin.path)));
            let source = std::fs::read(path).map_err(|error| error.to_string())?;
            let mut ours = trial::load(&Build::O2.compile(&source, twin.target)?)?;
            for trial in twin.trials() {
                trial
                    .compare(&trial.run(&mut theirs)?, &trial.run(&mut ours)?)
                    .map_err(|why| format!("{suffix}: {why}"))?;
            }
        }
        Ok(())
    });
}
