//! LLVM's own tests of its AMDGPU back end: they compile, and their kernels do what LLVM's code
//! does.

mod launch;
mod undefined;

use rgcn::{Compiler, Source};
use rgcn_gpus::Target;
use rgcn_ir::Module;
use rgcn_sim::Device;
use rgcn_tests::builds::Build;
use rgcn_tests::judged::{self, List};
use rgcn_tests::reference::{self, Mode, Outcome};
use rgcn_tests::trial::{self, Buffers, Trial};
use rgcn_tests::{llvm, paths, suite};
use std::path::{Path, PathBuf};

const LEAST_SHARE_COMPILED: f64 = 0.97;
const LEAST_KERNELS_COMPARED: usize = 2000;

fn files() -> Vec<PathBuf> {
    let folder = paths::input("llvm-tests");
    paths::files(&folder, "ll")
        .into_iter()
        .filter(|path| path.parent() == Some(&folder))
        .collect()
}

#[test]
#[ignore = "needs the outside inputs"]
fn nearly_all_compile_and_the_rest_get_a_clear_error() {
    let (files, options) = (files(), Build::O2.options(suite::target("gfx900")));
    let compiled = suite::check_all(
        &files,
        |path| paths::stem(path),
        |path| {
            let Err(error) =
                Compiler::new().compile(Source::new(&paths::read_text(path)), &options)
            else {
                return Ok(1);
            };
            println!("{}.ll:{error}", paths::stem(path));
            let is_internal = ["internal error", "malformed", "is wrong"]
                .iter()
                .any(|words| error.message().contains(words));
            if error.line().is_none() || is_internal || paths::stem(path) == "fmed3" {
                Err(error.to_string())
            } else {
                Ok(0)
            }
        },
    );
    let count: usize = compiled.iter().sum();
    println!("{count} of {} files compile", files.len());
    assert!(count as f64 >= LEAST_SHARE_COMPILED * files.len() as f64);
}

#[derive(Default)]
struct Tally {
    kernels: usize,
    compared: usize,
    failures: Vec<String>,
}

#[test]
#[ignore = "needs LLVM 22 and the outside inputs"]
fn kernels_agree_with_llvm() {
    let targets = suite::list("RGCN_TARGETS")
        .map_or_else(|| vec![suite::target("gfx900")], |_| suite::targets(&[]));
    for target in targets {
        let files = suite::sample(files(), 40, |path| paths::stem(path));
        let tallies = suite::check_all(
            &files,
            |path| paths::stem(path),
            |path| run_file(path, target),
        );
        let compared: usize = tallies.iter().map(|tally| tally.compared).sum();
        let kernels: usize = tallies.iter().map(|tally| tally.kernels).sum();
        println!(
            "{}: {compared} of {kernels} kernels were compared",
            suite::label(target)
        );
        suite::assert_none(
            &tallies
                .into_iter()
                .flat_map(|tally| tally.failures)
                .collect::<Vec<_>>(),
            kernels,
        );
        assert!(
            compared
                >= if suite::complete() {
                    LEAST_KERNELS_COMPARED
                } else {
                    kernels / 2
                }
        );
    }
}

fn run_file(path: &Path, target: Target) -> Result<Tally, String> {
    // The target is ours to choose, whatever a function asks for.
    let ir = ["target-cpu", "target-features"]
        .into_iter()
        .fold(paths::read_text(path), |ir, name| {
            llvm::without_attribute(&ir, name)
        });
    let mut tally = Tally::default();
    let their_file = llvm::llc(ir.as_bytes(), target, &["-filetype=obj"]).unwrap_or_default();
    let theirs = trial::load(&their_file);
    let (Ok(mut theirs), Ok(_)) = (theirs, Build::O2.compile(ir.as_bytes(), target)) else {
        return Ok(tally);
    };
    let module = reference::read(ir.as_bytes(), target, false)?;
    let load = |build: Build| Ok((build, trial::load(&build.compile(ir.as_bytes(), target)?)?));
    let mut ours = Build::selected()
        .into_iter()
        .map(load)
        .collect::<Result<Vec<_>, String>>()?;

    for kernel in theirs.object().kernels.clone() {
        let mut compared = false;
        let mut trials = launch::STYLES
            .into_iter()
            .filter_map(|style| Some((style, launch::trial(&ir, &kernel, style)?)));
        let result = trials.try_for_each(|(style, trial)| {
            // LLVM's code faults or stores an undefined value, so this launch says nothing.
            let Ok(expected) = trial.run(&mut theirs) else {
                return Ok(());
            };
            let is_answer = |exact: Outcome| {
                trial.changed(&expected) && trial.compare(&exact.buffers, &expected).is_ok()
            };
            if List::Llvm.is_recorded()
                && reference::run(&module, target, &trial, Mode::default()).is_ok_and(is_answer)
            {
                judged::note_llvm(&their_file, &trial);
            }
            let judge = Judge {
                module: &module,
                target,
                trial: &trial,
                expected,
            };
            ours.iter_mut().try_for_each(|(build, device)| {
                compared |= judge
                    .check(device)
                    .map_err(|why| format!("{build}, {style:?}: {why}"))?;
                Ok::<(), String>(())
            })
        });
        tally.kernels += 1;
        tally.compared += usize::from(compared);
        tally.failures.extend(
            result
                .err()
                .map(|why| format!("{}: {}: {why}", paths::stem(path), kernel.name)),
        );
    }
    Ok(tally)
}

struct Judge<'a> {
    module: &'a Module,
    target: Target,
    trial: &'a Trial,
    expected: Buffers,
}

impl Judge<'_> {
    /// Whether the launch was compared. If the results differ, it is set aside only if the
    /// interpreter finds that the IR does not define them, and the kernel is known to be such.
    fn check(&self, device: &mut Device) -> Result<bool, String> {
        let Err(difference) = self
            .trial
            .run(device)
            .and_then(|found| self.trial.compare(&self.expected, &found))
        else {
            return Ok(true);
        };
        let set_aside = |finding: &str| match undefined::is_known(&self.trial.launch.kernel) {
            true => Ok(false),
            false => Err(format!("{difference} (the interpreter finds: {finding})")),
        };
        let interpret = |layout, strict| {
            reference::run(
                self.module,
                self.target,
                self.trial,
                Mode { layout, strict },
            )
        };
        let (exact, moved, strict) =
            match (interpret(0, false), interpret(1, false), interpret(0, true)) {
                (Ok(exact), Ok(moved), Ok(strict)) if !exact.summary.raced => {
                    (exact, moved, strict)
                }
                (Err(fault), ..) | (_, Err(fault), _) | (.., Err(fault)) => {
                    return set_aside(&fault);
                }
                _ => return set_aside("a race"),
            };

        let mut lenient = self.trial.clone();
        lenient.launch.allow_undefined_stores = exact.summary.stored_undefined;
        let found = lenient.run(device)?;
        // Where the IR allows several results, ours may be the interpreter's. Where it defines
        // none, any will do.
        let mut allowed = self.expected.clone();
        let mut defined = true;
        for (index, (element, _)) in self.trial.buffers().enumerate() {
            let size = element.size();
            for range in
                (0..allowed[index].len() / size).map(|place| place * size..(place + 1) * size)
            {
                let part = |buffers: &'_ Buffers| buffers[index][range.clone()].to_vec();
                let is_set =
                    |mask: &Buffers| mask[index][range.clone()].iter().any(|&bits| bits != 0);
                if is_set(&exact.undefined)
                    || exact.buffers[index][range.clone()] != moved.buffers[index][range.clone()]
                {
                    allowed[index][range.clone()].copy_from_slice(&part(&found));
                    defined = false;
                } else if is_set(&strict.undefined) && part(&found) != part(&self.expected) {
                    allowed[index][range.clone()].copy_from_slice(&part(&exact.buffers));
                }
            }
        }
        let agrees = self.trial.compare(&exact.buffers, &found).is_ok();
        self.trial.compare(&allowed, &found).map_err(|_| {
            format!(
                "{difference} (the interpreter {} rgcn)",
                if agrees {
                    "agrees with"
                } else {
                    "differs from"
                }
            )
        })?;
        if defined {
            Ok(true)
        } else {
            set_aside("an undefined result")
        }
    }
}
