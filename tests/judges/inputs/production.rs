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

fn prints(kernel: &Kernel) -> bool {
    kernel.name().ends_with("/print_values")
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
    kernels.retain(|kernel| kernel.has_launch() && !prints(kernel));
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

#[test]
#[ignore = "needs the outside inputs"]
fn hostcalls_print_what_the_makers_code_prints() {
    let mut kernels = kernels();
    kernels.retain(prints);
    suite::check_all(&kernels, Kernel::name, |kernel| {
        let printed = |code_object: &[u8]| {
            let mut device = trial::load(code_object)?;
            kernel.trial(device.object())?.run(&mut device)?;
            String::from_utf8(device.printed()).map_err(|error| error.to_string())
        };
        let expected = printed(&kernel.makers_code_object()?)?;
        if !expected.starts_with("pid (0, 0, 0) idx ( 0) x: 0.9375") {
            return Err(format!("the maker's code prints {expected}"));
        }
        from_both_forms(|is_raw| match printed(&compile(kernel, is_raw)?)? {
            found if found == expected => Ok(()),
            found => Err(format!("it prints {found}")),
        })
    });
}
