//! piglit's kernels pass when rgcn, not clang, links libclc to them.

use rgcn::Library;
use rgcn_tests::builds::{self, Build};
use rgcn_tests::{piglit, suite, trial};

/// These need rgcn's own work-item functions in place of libclc's.
const ALWAYS: [&str; 3] = ["get-global-id", "global-offset", "get-work-dim"];

#[test]
#[ignore = "needs piglit, clang 22 and libclc"]
fn linked_kernels_pass_what_llvm_passes() {
    let library = Library::new(std::fs::read(piglit::libclc()).unwrap());
    let (mut programs, others): (Vec<_>, _) = piglit::programs()
        .into_iter()
        .partition(|program| ALWAYS.contains(&&*program.name));
    assert_eq!(programs.len(), ALWAYS.len());
    programs.extend(suite::sample(others, 3, |program| program.name.clone()));
    let target = suite::target("gfx1100");
    let mut options = Build::O2.options(target);
    options.libraries.push(library);
    let passed = suite::check_all(
        &programs,
        |program| program.name.clone(),
        |program| {
            let ir = program.unlinked_ir(target)?;
            let mut theirs = trial::load(&program.llvm_code_object(target)?)?;
            let mut ours = trial::load(&builds::compile(ir.as_bytes(), &options)?)?;
            let mut calibrated = program
                .subtests
                .iter()
                .filter(|subtest| subtest.run(&mut theirs, false).is_ok());
            calibrated.try_fold(0, |count, subtest| {
                subtest
                    .run(&mut ours, false)
                    .map(|()| count + 1)
                    .map_err(|why| format!("{}: {why}", subtest.kernel))
            })
        },
    );
    println!(
        "{} subtests pass with libclc linked by rgcn",
        passed.iter().sum::<usize>()
    );
    assert!(passed[..ALWAYS.len()].iter().all(|&count| count > 0));
}
