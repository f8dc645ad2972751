//! The simulator accepts LLVM's waits, and misses them when they are gone.

use rgcn_tests::{deleted_waits, llvm, suite};

#[test]
#[ignore = "needs LLVM 22"]
fn a_wait_deleted_from_llvms_code_is_reported() {
    suite::check_all(
        &suite::targets(&["gfx700", "gfx900", "gfx1100", "gfx1201"]),
        |&target| suite::label(target),
        |&target| {
            deleted_waits::check(|kernel| {
                llvm::code_object(&llvm::optimize(kernel.ir.as_bytes())?, target)
            })
        },
    );
}
