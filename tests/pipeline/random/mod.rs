//! Seeded random kernels, compiled and run on the simulator, against the interpreter.
//!
//! A failing kernel is kept under `target/failures/random`. With `RGCN_REDUCE=1` it is first
//! shrunk, and the result can go into `regressions` as it is. `RGCN_SEEDS=FROM,TO` runs other
//! seeds, and `RGCN_ROTATE=1` gives each kernel one of the targets in place of all.

mod body;
mod calls;
mod control;
mod coverage;
mod cross_lane;
mod expression;
mod generate;
mod graphs;
mod idiom;
mod judge;
mod launch;
mod llvm_judge;
mod llvm_text;
mod memory;
mod mutate;
mod products;
mod reduce;
mod twins;

pub use generate::generate;
use judge::Subject;
use rgcn::{Compiler, Source};
use rgcn_gpus::Target;
use rgcn_tests::builds::Build;
use rgcn_tests::{interpreted, paths, suite};

const KERNELS: u64 = 2000;

fn seeds(sample: usize) -> Vec<u64> {
    match suite::list("RGCN_SEEDS") {
        Some(bounds) => (bounds[0].parse().unwrap()..bounds[1].parse().unwrap()).collect(),
        None => suite::sample((0..KERNELS).collect(), sample, name),
    }
}

fn name(seed: &u64) -> String {
    format!("seed{seed:04}")
}

/// A sample gives each kernel one target, in turn.
fn targets_for(seed: u64) -> Vec<Target> {
    let named = suite::list("RGCN_TARGETS").is_some();
    let targets = if named {
        suite::targets(&[])
    } else {
        suite::all_targets()
    };
    let rotates = suite::list("RGCN_ROTATE").is_some() || !named && !suite::full();
    if rotates {
        vec![targets[seed as usize % targets.len()]]
    } else {
        targets
    }
}

/// The usual builds, and one of the rare ones.
fn builds(seed: u64) -> Vec<Subject> {
    let rare = Some(Build::RARE[seed as usize % Build::RARE.len()])
        .filter(|_| suite::list("RGCN_BUILDS").is_none());
    Build::selected()
        .into_iter()
        .chain(rare)
        .map(Subject::Compiled)
        .collect()
}

fn check(seed: u64, subjects: &[Subject]) -> Result<(), String> {
    check_on(seed, &targets_for(seed), subjects)
}

fn check_on(seed: u64, targets: &[Target], subjects: &[Subject]) -> Result<(), String> {
    let for_llvm = subjects
        .iter()
        .any(|subject| matches!(subject, Subject::Llvm | Subject::FromLlvmIr));
    judge::check(&name(&seed), targets, subjects, |target| {
        generate(seed, target, for_llvm)
    })
}

#[test]
fn random_kernels_agree_with_the_interpreter() {
    suite::check_all(&seeds(130), name, |&seed| check(seed, &builds(seed)));
}

#[test]
fn random_graphs_agree_with_the_interpreter() {
    let check = |&seed: &u64| {
        targets_for(seed)
            .into_iter()
            .try_for_each(|target| graphs::check(seed, target))
    };
    suite::check_all(&seeds(130), name, check);
}

#[test]
fn random_matrix_products_agree_with_their_model() {
    suite::check_all(&seeds(66), name, |&seed| products::check(seed));
}

#[test]
fn random_kernels_written_as_llvm_ir_agree() {
    suite::check_all(&seeds(26), name, |&seed| {
        check(seed, &[Subject::FromLlvmIr])
    });
}

#[test]
fn random_kernels_agree_once_optimised() {
    suite::check_all(&seeds(13), name, |&seed| check(seed, &[Subject::Optimised]));
}

/// A file's `; targets` comment limits it to those.
#[test]
fn kernels_that_once_failed_agree_with_the_interpreter() {
    let files = paths::files(
        &paths::repository().join("tests/pipeline/random/regressions"),
        "rir",
    );
    let subjects: Vec<_> = Build::ALL
        .into_iter()
        .chain(Build::RARE)
        .map(Subject::Compiled)
        .collect();
    let name = |path: &std::path::PathBuf| paths::stem(path);
    suite::check_all(&suite::sample(files, usize::MAX, name), name, |path| {
        let text = paths::read_text(path);
        let named = text
            .lines()
            .find_map(|line| line.strip_prefix("; targets "));
        let targets = named.map_or_else(suite::all_targets, |labels| {
            labels.split(' ').map(suite::target).collect()
        });
        judge::check(&name(path), &targets, &subjects, |_| text.clone())
    });
}

#[test]
fn a_new_and_a_reused_compiler_give_the_same_bytes() {
    suite::check_all(&seeds(39), name, |&seed| {
        let target = targets_for(seed)[0];
        let text = generate(seed, target, false);
        // This thread's compiler has seen other modules, the last of them cut short.
        assert!(
            Build::O2
                .compile(&text.as_bytes()[..text.len() / 2], target)
                .is_err()
        );
        let fresh = Compiler::new().compile(Source::new(&text), &Build::O2.options(target));
        let is_same = Build::O2.compile(text.as_bytes(), target)?
            == fresh.map_err(|e| e.to_string())?.into_bytes();
        if is_same {
            Ok(())
        } else {
            Err("the code objects differ".to_owned())
        }
    });
}

#[test]
fn the_reducer_keeps_the_failure_and_little_else() {
    let target = suite::target("gfx900");
    let has_fault = |text: &str| text.contains("= ctpop %") && text.contains("branch");
    let text = (0..)
        .map(|seed| generate(seed, target, false))
        .find(|text| has_fault(text))
        .unwrap();
    let small = reduce::reduce(&text, |text| {
        has_fault(text) && interpreted::parse(text).is_ok()
    });
    assert!(has_fault(&small) && small.lines().count() < 30, "{small}");
}
