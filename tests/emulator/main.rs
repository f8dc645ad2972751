//! rgcn's code on tinygrad's emulator, an executor that shares nothing with rgcn's simulator.
//!
//! The emulator lacks some instructions and modes, so rgcn's code may fail only where LLVM's code
//! for the same input fails too.

mod bridge;
mod instructions;

use rgcn_gpus::Target;
use rgcn_sim::{CodeObject, Groups};
use rgcn_tests::builds::Build;
use rgcn_tests::corpus::{File, FrontEnd};
use rgcn_tests::piglit::{self, Program, Subtest};
use rgcn_tests::{suite, trial};

const PROCESSORS: [&str; 3] = ["gfx1100", "gfx1201", "gfx950"];

fn targets() -> impl Iterator<Item = Target> {
    PROCESSORS
        .into_iter()
        .map(suite::target)
        .filter(|&target| suite::wants(target))
}

fn builds() -> impl Iterator<Item = Build> {
    Build::selected()
        .into_iter()
        .filter(|&build| build == Build::O2)
}

#[test]
#[ignore = "needs a checkout of tinygrad, LLVM 22 and the outside inputs"]
fn the_tinygrad_corpus_passes_on_the_emulator() {
    let mut files = FrontEnd::Tinygrad.files();
    // Few kernels were made for gfx950, and it runs those made for gfx942.
    files
        .iter_mut()
        .filter(|file| file.target.name() == "gfx942")
        .for_each(|file| file.target = suite::target("gfx950"));
    files.retain(|file| targets().any(|target| target == file.target));
    // tinygrad asks for CU mode, and its emulator lacks the cache invalidations of WGP mode.
    files
        .iter_mut()
        .for_each(|file| file.target = file.target.with_cu_mode(true));
    let files = suite::sample(files, 24, File::name);
    let compared = suite::check_all(&files, File::name, |file| {
        let theirs = file.llvm_code_object()?;
        let mut trial = file.trials_for_emulator().swap_remove(0);
        trial.launch.groups = Groups::Ends(1);
        let expected = trial.run(&mut trial::load(&theirs)?)?;
        let check =
            |code_object: &[u8]| trial.compare(&expected, &bridge::run(code_object, &trial)?);
        let ours =
            builds().try_for_each(|build| check(&build.compile(file.ir.as_bytes(), file.target)?));
        match ours {
            Err(why) if check(&theirs).is_ok() => Err(format!(
                "{why} ({})",
                Build::O2.keep(&file.name(), file.ir.as_bytes(), file.target)
            )),
            Err(why) => {
                println!("{}: {why}, and LLVM's code fails too", file.name());
                Ok(0)
            }
            Ok(()) => Ok(1),
        }
    });
    report(compared.iter().sum(), files.len(), "kernels");
}

#[test]
#[ignore = "needs a checkout of tinygrad, piglit, clang 22 and libclc"]
fn a_piglit_sample_passes_on_the_emulator() {
    let all = piglit::programs();
    let name = |(program, target): &(&Program, Target)| format!("{} on {target}", program.name);
    let items = targets()
        .flat_map(|target| all.iter().map(move |program| (program, target)))
        .collect();
    let items = suite::sample(items, 90, name);
    let counts = suite::check_all(&items, name, |&(program, target)| {
        let ir = program.ir(target)?;
        let (theirs, mut passed) = (program.llvm_code_object(target)?, 0);
        for build in builds() {
            let ours = build.compile(ir.as_bytes(), target)?;
            for subtest in &program.subtests {
                match run_subtest(subtest, &ours) {
                    Ok(()) => passed += 1,
                    Err(why) if run_subtest(subtest, &theirs).is_ok() => {
                        let kept =
                            build.keep(&format!("piglit/{}", program.name), ir.as_bytes(), target);
                        return Err(format!("{}: {why} ({kept})", subtest.kernel));
                    }
                    Err(_) => {}
                }
            }
        }
        Ok(passed)
    });
    report(
        counts.iter().sum(),
        items
            .iter()
            .map(|(program, _)| program.subtests.len())
            .sum(),
        "subtests",
    );
}

fn run_subtest(subtest: &Subtest, code_object: &[u8]) -> Result<(), String> {
    let trial = subtest.trial(&CodeObject::parse(code_object).map_err(|error| error.to_string())?);
    let results = bridge::run(code_object, &trial)?;
    subtest
        .expectations(&trial)
        .try_for_each(|(place, expected)| expected.check(&results[place], None))
}

/// A broken emulator fails LLVM's code too, which must not pass for agreement.
fn report(passed: usize, total: usize, what: &str) {
    println!("rgcn's code passes {passed} of {total} {what} on the emulator");
    assert!(3 * passed >= 2 * total, "too few ran");
}
