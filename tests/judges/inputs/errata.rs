//! The judges of [`crate::errata`], on rgcn's code for the corpus and for the kernels of production
//! size.

use crate::errata::judge_modules;
use rgcn::FpContract;
use rgcn_gpus::Target;
use rgcn_tests::builds::{self, Build};
use rgcn_tests::corpus::{File, FrontEnd};
use rgcn_tests::tools::Tool;
use rgcn_tests::{paths, suite};
use std::collections::HashSet;
use std::path::{Path, PathBuf};

const TAR: Tool = Tool {
    program: "tar",
    package: "tar",
};

/// The modules that were made for a target; and of the others, which it may refuse, one of each
/// name.
fn for_target<T>(mut modules: Vec<(Target, String, T)>, target: Target) -> Vec<(String, T)> {
    let likeness = |own: Target| {
        (
            own.name() == target.name(),
            own.wave_size() == target.wave_size(),
            own.generation() == target.generation(),
        )
    };
    modules.sort_by_key(|&(own, ..)| std::cmp::Reverse(likeness(own)));
    let mut names = HashSet::new();
    modules.retain(|(own, name, _)| names.insert(name.replace(own.name(), "")));
    modules
        .into_iter()
        .map(|(_, name, module)| (name, module))
        .collect()
}

#[test]
#[ignore = "needs LLVM 22 with its libraries, and the outside inputs"]
fn corpus() {
    let files: Vec<File> = FrontEnd::ALL
        .into_iter()
        .flat_map(FrontEnd::files)
        .collect();
    let (targets, mut failures) = (
        suite::targets(&["gfx950", "gfx1100", "gfx1201"]),
        Vec::new(),
    );
    for &target in &targets {
        let modules = for_target(
            files
                .iter()
                .map(|file| (file.target, file.name(), file))
                .collect(),
            target,
        );
        let modules = suite::sample(modules, 4, |(name, _)| name.clone());
        failures.extend(judge_modules("corpus", &modules, target, |file, build| {
            build.compile(file.ir.as_bytes(), target)
        }));
    }
    suite::assert_none(&failures, targets.len());
}

/// Whether the `launch.json` beside a module asks for `--fp-contract fast`.
fn contracts(path: &Path) -> bool {
    let launches: serde_json::Value =
        serde_json::from_str(&paths::read_text(&path.with_file_name("launch.json"))).unwrap();
    let options = &launches[paths::stem(path).trim_end_matches(".raw")]["compile"];
    options
        .as_array()
        .is_some_and(|options| options.iter().any(|option| option == "fast"))
}

#[test]
#[ignore = "needs LLVM 22 with its libraries, and the outside inputs"]
fn production() {
    let folder = tempfile::tempdir().unwrap();
    let archive = paths::input("production/kernels.tar.xz");
    TAR.run(
        &[
            "-xf".as_ref(),
            archive.as_os_str(),
            "-C".as_ref(),
            folder.path().as_os_str(),
        ],
        &[],
    )
    .unwrap();
    let module = |path: PathBuf| {
        let name = path
            .strip_prefix(folder.path())
            .unwrap()
            .display()
            .to_string();
        (
            suite::target(&paths::stem(path.parent().unwrap())),
            name,
            path,
        )
    };
    let all: Vec<_> = paths::files(folder.path(), "ll")
        .into_iter()
        .map(module)
        .collect();
    let (targets, mut failures) = (suite::targets(&["gfx942"]), Vec::new());
    for &target in &targets {
        let modules = suite::sample(for_target(all.clone(), target), 2, |(name, _)| name.clone());
        let compile = |path: &PathBuf, build: Build| {
            let mut options = build.options(target);
            if contracts(path) {
                options.fp_contract = FpContract::Fast;
            }
            builds::compile(paths::read_text(path).as_bytes(), &options)
        };
        failures.extend(judge_modules("production", &modules, target, compile));
    }
    suite::assert_none(&failures, targets.len());
}
