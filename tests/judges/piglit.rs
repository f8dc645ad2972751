//! piglit's OpenCL tests. LLVM's code calibrates the simulator, and rgcn must pass whatever LLVM
//! passes.

use rgcn_gpus::Target;
use rgcn_tests::builds::Build;
use rgcn_tests::piglit::{self, Program, Subtest};
use rgcn_tests::{judged, paths, suite, trial};

/// How many subtests LLVM's code must pass on each target, when all of them run.
const LEAST_PASSED_BY_LLVM: usize = 3900;

/// The same for a sample, as a share.
const LEAST_SHARE_PASSED_BY_LLVM: f64 = 0.85;

/// How many programs run on each target by default. Each target has a sample of its own.
const SAMPLE: usize = 16;

#[derive(Default)]
struct Outcome {
    passed_by_llvm: usize,
    llvm_failures: Vec<String>,
    /// How many subtests rgcn passed in every build.
    passed_by_rgcn: usize,
    rgcn_failures: Vec<String>,
}

#[test]
#[ignore = "needs piglit, clang 22 and libclc"]
fn rgcn_passes_what_llvm_passes() {
    let all = piglit::programs();
    let (mut failures, mut total) = (Vec::new(), 0);
    for target in suite::targets(&["gfx900", "gfx942", "gfx1100"]) {
        let label = suite::label(target);
        let programs = suite::sample(all.iter().collect(), SAMPLE, |program| {
            format!("{}.{label}", program.name)
        });
        let outcomes = suite::parallel_map(&programs, |program| run_program(program, target));
        let subtests: usize = programs.iter().map(|program| program.subtests.len()).sum();
        let by_llvm: usize = outcomes.iter().map(|outcome| outcome.passed_by_llvm).sum();
        let by_rgcn: usize = outcomes.iter().map(|outcome| outcome.passed_by_rgcn).sum();
        let log = |name: &str, lines: Vec<&str>| {
            paths::keep(&format!("piglit/{label}.{name}.log"), lines.join("\n"))
        };
        let theirs = log(
            "llvm",
            outcomes
                .iter()
                .flat_map(|outcome| &outcome.llvm_failures)
                .map(String::as_str)
                .collect(),
        );
        log(
            "rgcn",
            outcomes
                .iter()
                .flat_map(|outcome| &outcome.rgcn_failures)
                .map(String::as_str)
                .collect(),
        );
        println!(
            "{label}: of {subtests} subtests LLVM passes {by_llvm} and rgcn {by_rgcn} (see {})",
            theirs.display()
        );

        let least = if suite::complete() {
            LEAST_PASSED_BY_LLVM
        } else {
            (subtests as f64 * LEAST_SHARE_PASSED_BY_LLVM) as usize
        };
        if by_llvm < least {
            failures.push(format!(
                "{label}: LLVM's code passes {by_llvm} subtests, fewer than {least}"
            ));
        }
        failures.extend(
            outcomes
                .into_iter()
                .flat_map(|outcome| outcome.rgcn_failures),
        );
        total += programs.len();
    }
    suite::assert_none(&failures, total);
}

fn run_program(program: &Program, target: Target) -> Outcome {
    let name = format!("{} on {}", program.name, suite::label(target));
    let mut outcome = Outcome::default();
    let mut calibrated = Vec::new();
    let mut theirs = program.llvm_code_object(target).and_then(|code_object| {
        let device = trial::load(&code_object)?;
        Ok((code_object, device))
    });
    for subtest in &program.subtests {
        let result = theirs
            .as_mut()
            .map_err(|why| why.clone())
            .and_then(|(_, device)| suite::guarded(|| subtest.run(device, false)));
        match result {
            Ok(()) => {
                calibrated.push(subtest);
                theirs.iter().for_each(|(code, device)| {
                    judged::note_llvm(code, &subtest.trial(device.object()))
                });
            }
            Err(why) => outcome.llvm_failures.push(format!(
                "{name}: {} ({}): {why}",
                subtest.kernel, subtest.name
            )),
        }
    }
    outcome.passed_by_llvm = calibrated.len();
    if let (Ok((code_object, _)), false) = (&theirs, outcome.llvm_failures.is_empty()) {
        paths::keep(
            &format!(
                "piglit/{}.{}.llvm.hsaco",
                program.name,
                suite::label(target)
            ),
            code_object,
        );
    }

    let builds = Build::selected();
    let ir = program.ir(target).unwrap_or_default();
    if calibrated.is_empty() || builds.is_empty() {
        return outcome;
    }
    let failed = builds.into_iter().find_map(|build| {
        let result =
            suite::guarded(|| run_rgcn(&build.compile(ir.as_bytes(), target)?, build, &calibrated));
        let why = result.err()?;
        Some(format!(
            "{name}: {build}: {why} ({})",
            build.keep(&format!("piglit/{}", program.name), ir.as_bytes(), target)
        ))
    });
    outcome.passed_by_rgcn = if failed.is_none() {
        calibrated.len()
    } else {
        0
    };
    outcome.rgcn_failures.extend(failed);
    outcome
}

/// Runs each subtest, and unless spills are forced, once more with the approximate instructions
/// perturbed.
fn run_rgcn(code_object: &[u8], build: Build, subtests: &[&Subtest]) -> Result<(), String> {
    let mut device = trial::load(code_object)?;
    for subtest in subtests {
        for perturb in [false, true]
            .into_iter()
            .take(if build == Build::Spilling { 1 } else { 2 })
        {
            let mode = if perturb { ", perturbed" } else { "" };
            subtest
                .run(&mut device, perturb)
                .map_err(|why| format!("{} ({}{mode}): {why}", subtest.kernel, subtest.name))?;
        }
    }
    Ok(())
}
