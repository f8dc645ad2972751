//! tinygrad's kernels write under HIP what LLVM's code writes on the simulator.

use crate::faults;
use rgcn_gpus::Target;
use rgcn_sim::Groups;
use rgcn_tests::builds::Build;
use rgcn_tests::corpus::{File, FrontEnd};
use rgcn_tests::trial::{self, Trial};
use rgcn_tests::{hip, suite};
use std::collections::BTreeMap;

/// The kernels that were made for a processor, and those of its nearest relative whose instructions
/// it has.
fn files(target: Target) -> Vec<File> {
    let (relative, lacks) = match target.name() {
        "gfx90a" | "gfx950" => ("gfx942", None),
        "gfx1030" => ("gfx1100", Some(".wmma.")),
        own => (own, None),
    };
    let suits = |file: &File| {
        file.target == target
            || file.target.name() == relative && lacks.is_none_or(|it| !file.ir.contains(it))
    };
    FrontEnd::Tinygrad
        .files()
        .into_iter()
        .filter(suits)
        .map(|file| File { target, ..file })
        .collect()
}

fn name(file: &File) -> String {
    format!("{} on {}", file.name(), file.target)
}

/// HIP cannot skip work-groups, and the emulator is slow, so the grid ends after two along each
/// axis.
fn cut(mut trial: Trial) -> Trial {
    let launch = &mut trial.launch;
    launch.groups = Groups::All;
    launch.grid = std::array::from_fn(|axis| launch.grid[axis].min(2 * launch.group[axis]));
    trial
}

/// Gives the emulator's fault, if one keeps the kernel from passing.
fn check(file: &File) -> Result<Option<&'static str>, String> {
    let (theirs, ours) = (
        file.llvm_code_object()?,
        Build::O2.compile(file.ir.as_bytes(), file.target)?,
    );
    let mut is_telling = false;
    for trial in file.trials_for_emulator().into_iter().map(cut) {
        let expected = trial.run(&mut trial::load(&theirs)?)?;
        is_telling |= trial.changed(&expected);
        let checked = hip::run(&ours, &trial).and_then(|outcome| {
            trial.compare(&expected, &outcome.launched)?;
            file.product(&trial)
                .map_or(Ok(()), |product| product.check(&trial, &outcome.launched))
        });
        let kept = |why| {
            format!(
                "{why} ({})",
                Build::O2.keep(&file.name(), file.ir.as_bytes(), file.target)
            )
        };
        if let Some(fault) = faults::excuse(&name(file), &ours, checked).map_err(kept)? {
            return Ok(Some(fault));
        }
    }
    if is_telling {
        Ok(None)
    } else {
        Err("the launches change nothing".to_owned())
    }
}

#[test]
#[ignore = "needs HIP, rocjitsu, LLVM 22 and the outside inputs"]
fn the_tinygrad_corpus_passes_on_the_emulator() {
    let mut files = suite::sample(
        hip::targets().into_iter().flat_map(files).collect(),
        36,
        name,
    );
    // Each change of processor starts another process.
    files.sort_by_key(|file| file.target.name());
    let mut counts = BTreeMap::new();
    for (file, fault) in files.iter().zip(suite::check_all(&files, name, check)) {
        *counts.entry((file.target.name(), fault)).or_insert(0) += 1;
    }
    for ((processor, fault), count) in &counts {
        println!(
            "{processor}: {count} {}",
            fault.map_or("pass".to_owned(), |it| format!("fail, since {it}"))
        );
    }
    assert!(
        files.is_empty() || counts.keys().any(|(_, fault)| fault.is_none()),
        "the emulator runs nothing"
    );
}
