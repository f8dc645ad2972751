//! Typed-pointer bitcode from clang 15 gives the same code object as its disassembly.

use rgcn::Library;
use rgcn_tests::builds::{self, Build};
use rgcn_tests::tools::{LLVM_DIS, LLVM_DIS_15};
use rgcn_tests::{llvm, piglit, suite};

#[test]
#[ignore = "needs piglit, clang 15, LLVM 15 and 22, and libclc"]
fn typed_pointer_bitcode_compiles_as_its_text_does() {
    let programs = suite::sample(piglit::programs(), 3, |program| program.name.clone());
    let mut options = Build::O2.options(suite::target("gfx900"));
    options
        .libraries
        .push(Library::new(std::fs::read(piglit::libclc()).unwrap()));
    let compared = suite::check_all(
        &programs,
        |program| program.name.clone(),
        |program| {
            // A few tests use what only a later clang has.
            let Ok(bitcode) = program.typed_bitcode(llvm::TRIPLE, "-O2") else {
                return Ok(0);
            };
            let typed = llvm::cached_run(LLVM_DIS_15, &["-opaque-pointers=0"], &bitcode)?;
            let object = builds::compile(&bitcode, &options)?;
            for (reader, text) in [
                ("15", typed),
                ("22", llvm::cached_run(LLVM_DIS, &[], &bitcode)?),
            ] {
                if builds::compile(&text, &options)? != object {
                    return Err(format!(
                        "the text from llvm-dis-{reader} gives another code object"
                    ));
                }
            }
            Ok(1)
        },
    );
    let compared: usize = compared.iter().sum();
    println!(
        "{compared} of {} programs give the same code object from bitcode and from text",
        programs.len()
    );
    assert!(2 * compared > programs.len());
}
