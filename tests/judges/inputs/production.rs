//! The kernels of production front ends compile, from before and after LLVM's optimiser, and give
//! what their makers' code gives.

use rgcn_tests::builds::{self, Build};
use rgcn_tests::production::{self, Kernel};
use rgcn_tests::{suite, trial};

fn kernels() -> Vec<Kernel> {
    let mut kernels = production::kernels();
    kernels.retain(|kernel| suite::wants(kernel.target));
    kernels
}

fn compile(kernel: &Kernel, is_raw: bool) -> Result<Vec<u8>, String> {
    let options = kernel.options(Build::O2.options(kernel.target))?;
    builds::compile(kernel.ir(is_raw).as_bytes(), &options)
}

fn from_both_forms(check: impl Fn(bool) -> Result<(), String>) -> Result<(), String> {
    check(false)?;
    check(true).map_err(|why| format!("from the raw IR: {why}"))
}

#[test]
#[ignore = "needs the outside inputs"]
fn every_kernel_compiles() {
    let kernels = suite::sample(kernels(), usize::MAX, Kernel::name);
    suite::check_all(&kernels, Kernel::name, |kernel| {
        from_both_forms(|is_raw| compile(kernel, is_raw).map(drop))
    });
}

#[test]
#[ignore = "needs the outside inputs"]
fn results_are_the_makers() {
    let mut kernels = kernels();
    // This one prints through the runtime's hostcall buffer, which the simulator does not serve.
    kernels.retain(|kernel| kernel.has_launch() && !kernel.name().ends_with("/print_values"));
    suite::check_all(
        &suite::sample(kernels, 8, Kernel::name),
        Kernel::name,
        |kernel| {
            let mut makers = trial::load(&kernel.makers_code_object()?)?;
            let trial = kernel.trial(makers.object())?;
            let expected = trial
                .run(&mut makers)
                .map_err(|why| format!("the maker's code: {why}"))?;
            if !trial.changed(&expected) {
                return Err("the launch leaves its output unchanged".to_owned());
            }
            from_both_forms(|is_raw| {
                let found = trial.run(&mut trial::load(&compile(kernel, is_raw)?)?)?;
                production::compare(&trial, &expected, &found)
            })
        },
    );
}
