//! The HIP and Halide kernels give the same code object as bitcode and as that bitcode's
//! disassembly.

use rgcn_tests::builds::Build;
use rgcn_tests::corpus::{File, FrontEnd};
use rgcn_tests::tools::{LLVM_AS, LLVM_DIS};
use rgcn_tests::{llvm, suite};

#[test]
#[ignore = "needs the corpus and LLVM 22"]
fn bitcode_compiles_as_its_text_does() {
    let files = [FrontEnd::Hip, FrontEnd::Halide]
        .into_iter()
        .flat_map(FrontEnd::files);
    let files = suite::sample(files.collect(), 3, File::name);
    suite::check_all(
        &files,
        File::name,
        |File {
             ir: original,
             target,
             ..
         }| {
            let bitcode = llvm::cached_run(LLVM_AS, &["-o", "-"], original.as_bytes())?;
            let text = llvm::cached_run(LLVM_DIS, &[], &bitcode)?;
            for build in [Build::O0, Build::O2] {
                if build.compile(&bitcode, *target)? != build.compile(&text, *target)? {
                    return Err(format!("the code objects differ at {build:?}"));
                }
            }
            Ok(())
        },
    );
    println!(
        "{} files give the same code object from bitcode and from text",
        files.len()
    );
}
