//! The simulator misses rgcn's waits when they are gone.

use rgcn_tests::builds::Build;
use rgcn_tests::{deleted_waits, suite};

#[test]
fn a_wait_deleted_from_our_code_is_reported() {
    suite::check_all(
        &["gfx900", "gfx1100", "gfx1201"].map(suite::target),
        |&target| suite::label(target),
        |&target| deleted_waits::check(|kernel| Build::O2.compile(kernel.ir.as_bytes(), target)),
    );
}
