//! Whatever can change a module's meaning is honoured or refused. `tests/judges/meaning.rs` takes the same cases
//! through bitcode and through a linker.

use rgcn::{Compiler, Source};
use rgcn_tests::builds::Build;
use rgcn_tests::{meaning, suite};

#[test]
fn each_construct_is_honoured_or_refused() {
    let cases: Vec<_> = meaning::cases().into_iter().filter(|case| !case.is_linked).collect();
    suite::check_all(
        &cases,
        |case| case.name.clone(),
        |case| {
            let text = &case.modules[0];
            for (target, build) in [("gfx803", Build::O2), ("gfx942", Build::O0), ("gfx1100", Build::O2)] {
                let target = suite::target(target);
                case.judge(build.compile(text.as_bytes(), target))
                    .map_err(|why| format!("{target}: {why}"))?;
                // What the optimiser prints must mean the same.
                if let Ok(printed) = Compiler::new().ir(Source::new(text), &build.options(target)) {
                    case.judge(build.compile(printed.as_bytes(), target))
                        .map_err(|why| format!("{why}:\n{printed}"))?;
                }
            }
            Ok(())
        },
    );
}
