//! Seeded random kernels, compiled and run on the simulator, against the interpreter.
//!
//! A failing kernel is kept under `target/failures/random`. With `RGCN_REDUCE=1` it is first shrunk,
//! and the result can go into `regressions` as it is. `RGCN_SEEDS=FROM,TO` runs other seeds.

mod body;
mod control;
mod cross_lane;
mod expression;
mod generate;
mod idiom;
mod launch;
mod memory;
mod reduce;

use generate::generate;
use launch::Shape;
use rgcn_gpus::Target;
use rgcn_ir::{Cfg, Op, text};
use rgcn_tests::builds::Build;
use rgcn_tests::trial::{self, Buffers};
use rgcn_tests::{interpreted, paths, suite};
use std::collections::{HashMap, HashSet};

const KERNELS: u64 = 2000;
const SAMPLE: usize = 40;

fn seeds() -> Vec<u64> {
    match suite::list("RGCN_SEEDS") {
        Some(bounds) => (bounds[0].parse().unwrap()..bounds[1].parse().unwrap()).collect(),
        None => suite::sample((0..KERNELS).collect(), SAMPLE, name),
    }
}

fn name(seed: &u64) -> String {
    format!("seed{seed:04}")
}

/// The buffers after a run on the interpreter, provided that no other result would be right.
fn expected(text: &str, wave_size: u32) -> Result<Buffers, String> {
    let run = interpret(text, Shape::of(text), wave_size, true)?;
    if run.summary.raced || run.summary.stored_undefined {
        return Err(format!("the kernel has more than one right result: {:?}", run.summary));
    }
    Ok(run.buffers)
}

fn interpret(text: &str, shape: Shape, wave_size: u32, strict: bool) -> Result<interpreted::Run, String> {
    let settings = interpreted::Settings { wave_size, strict, step_limit: 20_000_000, layout: 0 };
    interpreted::run(&interpreted::parse(text)?, &shape.trial(), settings).map_err(|fault| {
        let line = fault.position.offset().map(|offset| text[..offset].lines().count());
        format!("the interpreter stopped at line {}: {fault}", line.unwrap_or(0))
    })
}

/// Runs the optimiser's output on the interpreter.
fn compare_optimised(text: &str, expected: &Buffers, target: Target, build: Build) -> Result<(), String> {
    let optimised = suite::guarded(|| {
        let mut module = interpreted::parse(text)?;
        let level = if build == Build::O0 { rgcn_opt::Level::O0 } else { rgcn_opt::Level::O2 };
        rgcn_opt::Optimizer::default().run_module(&mut module, target, level).map_err(|e| e.to_string())?;
        rgcn_ir::verify(&module).map_err(|e| e.to_string())?;
        Ok(text::print(&module))
    })?;
    let shape = Shape::of(text);
    shape.trial().compare(expected, &interpret(&optimised, shape, target.wave_size(), false)?.buffers)
}

fn compare(text: &str, expected: &Buffers, target: Target, build: Build) -> Result<(), String> {
    if suite::list("RGCN_OPTIMISER_ONLY").is_some() {
        return compare_optimised(text, expected, target, build);
    }
    let mut trial = Shape::of(text).trial();
    trial.launch.reverse_waves = build == Build::O2;
    let code_object = build.compile(text.as_bytes(), target)?;
    trial.compare(expected, &suite::guarded(|| trial.run(&mut trial::load(&code_object)?))?)
}

/// A failure's first words, which mostly stay the same while its kernel shrinks.
fn symptom(failure: &str) -> Vec<&str> {
    let words = failure.split([' ', '\n', '[']).filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
    words.take(if failure.starts_with("buffer") { 1 } else { 5 }).collect()
}

fn report(name: &str, text: &str, target: Target, build: Build, failure: String) -> String {
    let (mut text, mut failure) = (text.to_owned(), failure);
    if suite::list("RGCN_REDUCE").is_some() {
        let fails =
            |text: &str| compare(text, &expected(text, target.wave_size()).ok()?, target, build).err();
        text =
            reduce::reduce(&text, |text| fails(text).is_some_and(|why| symptom(&why) == symptom(&failure)));
        failure = fails(&text).unwrap_or(failure);
    }
    let label = suite::label(target);
    let path = paths::keep(&format!("random/{name}.{label}.{build}.rir"), text);
    format!("{label} {build}: {failure} (kept as {})", path.display())
}

/// Checks one kernel, which may differ between targets, in every build.
fn check(name: &str, targets: &[Target], text_for: impl Fn(Target) -> String) -> Result<(), String> {
    let mut known = HashMap::new();
    for &target in targets {
        let text = text_for(target);
        let key = (text.clone(), target.wave_size());
        let expected = known.entry(key).or_insert_with(|| expected(&text, target.wave_size()));
        let keep =
            |why| format!("{why} (kept as {})", paths::keep(&format!("random/{name}.rir"), &text).display());
        let expected = expected.as_ref().map_err(keep)?;
        for build in Build::selected() {
            compare(&text, expected, target, build).map_err(|why| report(name, &text, target, build, why))?;
        }
    }
    Ok(())
}

#[test]
fn random_kernels_agree_with_the_interpreter() {
    let targets = suite::targets(&["gfx900", "gfx1100"]);
    suite::check_all(&seeds(), name, |&seed| check(&name(&seed), &targets, |target| generate(seed, target)));
}

#[test]
fn kernels_that_once_failed_agree_with_the_interpreter() {
    let files = paths::files(&paths::repository().join("tests/pipeline/random/regressions"), "rir");
    let files = suite::sample(files, usize::MAX, |path| paths::stem(path));
    suite::check_all(
        &files,
        |path| paths::stem(path),
        |path| {
            let text = paths::read_text(path);
            let named = text.lines().find_map(|line| line.strip_prefix("; targets "));
            let targets = named
                .map_or_else(suite::all_targets, |labels| labels.split(' ').map(suite::target).collect());
            check(&paths::stem(path), &targets, |_| text.clone())
        },
    );
}

#[test]
fn the_generator_covers_the_language_and_its_text_round_trips() {
    let (mut ops, mut irreducible) = (HashSet::new(), 0);
    for (seed, target) in (0..300).zip(["gfx906", "gfx1100"].map(suite::target).into_iter().cycle()) {
        let text = generate(seed, target);
        let module = interpreted::parse(&text).unwrap();
        assert_eq!(Shape::of(&text).comment() + &text::print(&module), text);
        for function in module.functions.values() {
            ops.extend(
                function
                    .blocks
                    .keys()
                    .flat_map(|block| function.insts(block))
                    .map(|&value| function[value].op),
            );
            irreducible += u32::from(!Cfg::new(function).is_reducible());
        }
    }
    let wanted =
        [Op::SRem, Op::FRem, Op::Dot4I8, Op::Dpp, Op::PermlaneX16, Op::CompareSwap, Op::MemMove, Op::Barrier];
    assert!(wanted.iter().all(|op| ops.contains(op)) && ops.len() >= 120, "only {} operations", ops.len());
    assert!(irreducible >= 10, "only {irreducible} irreducible functions");
}

#[test]
fn the_reducer_keeps_the_failure_and_little_else() {
    let target = suite::target("gfx900");
    let has_fault = |text: &str| text.contains("= ctpop %") && text.contains("branch");
    let text = (0..).map(|seed| generate(seed, target)).find(|text| has_fault(text)).unwrap();
    let small = reduce::reduce(&text, |text| has_fault(text) && interpreted::parse(text).is_ok());
    assert!(has_fault(&small) && small.lines().count() < 30, "{small}");
}
