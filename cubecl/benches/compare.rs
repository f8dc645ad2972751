//! Times rgcn and LLVM 22 on every kernel that CubeCL's tests launch.
//!
//! Only the test harness can run those tests. With `--test-threads 1` it goes by name, so
//! `then_compare` comes after `suite`.

#[path = "../../benches/compare/llvm.rs"]
mod llvm;
#[path = "../../tests/pipeline/random/llvm_text.rs"]
#[expect(dead_code, reason = "it serves the random tests too")]
mod llvm_text;
#[path = "../../opt/src/math.rs"]
mod math;
#[path = "../../benches/support/measure.rs"]
mod measure;
// Without the suite, a lint is quick.
#[cfg(not(debug_assertions))]
#[path = "../tests/suite/mod.rs"]
mod suite;

use cubecl_core::prelude::KernelDefinition;
use measure::{geometric_mean, median, microseconds};
use rgcn::{Source, Stage, Target};
use rgcn_cubecl::{Compiler, Options};
use std::collections::HashSet;

#[cfg(not(debug_assertions))]
type TestRuntime = rgcn_cubecl::SimulatorRuntime;

const ROUNDS: usize = 3;

struct Subject {
    name: &'static str,
    definition: KernelDefinition,
    options: Options,
    llvm_ir: String,
    /// For each round, in microseconds.
    ours: Vec<f64>,
    theirs: Vec<f64>,
}

/// The kernel as rgcn's optimiser gets it, spelled as LLVM IR.
fn llvm_ir(compiler: &Compiler, definition: &KernelDefinition, options: Options) -> String {
    let module = compiler.module(definition, options).unwrap();
    let (mut back_end, mut options) = (rgcn::Compiler::new(), compiler.back_end_options());
    options.testing.print_after = Some(Stage::Read);
    back_end.compile(Source::from(&module), &options).unwrap();
    let mut read = rgcn_ir::Module::default();
    rgcn_ir::text::parse(back_end.printed().as_bytes(), 0, &mut read).unwrap();
    // LLVM has no math library of its own.
    math::call_library(&mut read);
    llvm_text::print(&read)
}

#[test]
#[cfg_attr(debug_assertions, ignore = "needs `--release` and LLVM 22")]
fn then_compare() {
    let name = std::env::var("RGCN_SIMULATOR_TARGET").unwrap_or("gfx1100".into());
    let target: Target = name.parse().unwrap();
    let compiler = Compiler::new(target);
    let mut llvm = llvm::Llvm::load(target.name(), "", 2).unwrap();

    // Many tests launch the same kernel under several names.
    let (mut ids, mut texts) = (HashSet::new(), HashSet::new());
    let mut subjects = Vec::new();
    for (kernel, options) in rgcn_cubecl::record::take() {
        if !ids.insert((kernel.id(), options)) {
            continue;
        }
        let definition = kernel.define();
        let llvm_ir = llvm_ir(&compiler, &definition, options);
        if texts.insert(llvm_ir.clone()) {
            subjects.push(Subject {
                name: kernel.name(),
                definition,
                options,
                llvm_ir,
                ours: Vec::new(),
                theirs: Vec::new(),
            });
        }
    }
    assert!(!subjects.is_empty(), "run with `--test-threads 1`");
    // LLVM ends the process on some errors, and these files then help.
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR"));
    for (index, subject) in subjects.iter().enumerate() {
        std::fs::write(folder.join(format!("{index}.ll")), &subject.llvm_ir).unwrap();
    }

    for _ in 0..ROUNDS {
        for subject in &mut subjects {
            let compile = || compiler.compile_definition(&subject.definition, subject.options);
            subject.ours.push(microseconds(|| compile().unwrap()));
        }
        for subject in &mut subjects {
            let mut compile = || llvm.compile(subject.llvm_ir.as_bytes(), true);
            let refusal = |error| panic!("{}: {error}\n{}", subject.name, subject.llvm_ir);
            subject
                .theirs
                .push(microseconds(|| compile().unwrap_or_else(refusal)));
        }
    }
    report(target, &subjects);
}

fn report(target: Target, subjects: &[Subject]) {
    let ours = Vec::from_iter(subjects.iter().map(|it| median(it.ours.clone())));
    let theirs = Vec::from_iter(subjects.iter().map(|it| median(it.theirs.clone())));
    let mut order = Vec::from_iter(0..subjects.len());
    let ratio = |index: usize| theirs[index] / ours[index];
    order.sort_by(|&a, &b| ratio(a).total_cmp(&ratio(b)));

    println!("\n{} kernels for {target}", subjects.len());
    println!("| | rgcn, µs | LLVM, µs | Ratio |\n|---|---|---|---|");
    let row = |name: &str, ours: f64, theirs: f64| {
        println!(
            "| {name} | {ours:.0} | {theirs:.0} | {:.1} |",
            theirs / ours
        );
    };
    row(
        "Geometric mean",
        geometric_mean(&ours),
        geometric_mean(&theirs),
    );
    row("Sum", ours.iter().sum(), theirs.iter().sum());
    for &index in order.iter().take(10) {
        row(subjects[index].name, ours[index], theirs[index]);
    }
}
