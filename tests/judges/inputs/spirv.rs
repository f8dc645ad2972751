//! Halide's SPIR-V gives the results of the same kernels as LLVM IR, compiled by LLVM.

use rgcn_tests::builds::{self, Build};
use rgcn_tests::corpus::{File, FrontEnd};
use rgcn_tests::{paths, suite, trial};

/// Halide's preamble makes this a C99 `inline` function, which clang at `-O0` calls and does not
/// define.
const INLINE_HELPER: &str =
    "define float @float_from_bits(i32 %bits) { %f = bitcast i32 %bits to float ret float %f }";

#[test]
#[ignore = "needs the corpus and LLVM 22"]
fn halide_spirv_agrees_with_its_llvm_twin() {
    suite::check_all(
        &suite::sample(FrontEnd::Halide.files(), 2, File::name),
        File::name,
        |twin| {
            let mut theirs = trial::load(&twin.llvm_code_object()?)?;
            let mut options = Build::O2.options(twin.target);
            options.libraries.push(rgcn::Library::new(INLINE_HELPER));
            for suffix in ["", "_O0"] {
                let path = paths::input(&format!(
                    "corpus/halide/spirv/{}{suffix}.spv",
                    paths::stem(&twin.path)
                ));
                let source = std::fs::read(path).map_err(|error| error.to_string())?;
                let mut ours = trial::load(&builds::compile(&source, &options)?)?;
                for trial in twin.trials() {
                    trial
                        .compare(&trial.run(&mut theirs)?, &trial.run(&mut ours)?)
                        .map_err(|why| format!("{suffix}: {why}"))?;
                }
            }
            Ok(())
        },
    );
}
