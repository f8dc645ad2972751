//! rgcn's code for the corpus writes the same buffers as LLVM's, on the simulator.

use rgcn_gpus::Generation;
use rgcn_sim::Device;
use rgcn_tests::builds::Build;
use rgcn_tests::corpus::{File, FrontEnd};
use rgcn_tests::trial::{self, Buffers, Trial};
use rgcn_tests::{paths, suite};

/// How much of LLVM's code for a kernel its launches must run.
const LEAST_COVERAGE: f64 = 0.9;

#[test]
#[ignore = "needs LLVM 22 and the outside inputs"]
fn tinygrad() {
    let own = FrontEnd::Tinygrad.files();
    // Without matrix instructions, the kernels made for one processor suit any.
    let portable = own
        .iter()
        .filter(|file| file.target.name() == "gfx1100" && !file.ir.contains(".wmma."));
    let others: Vec<_> = suite::targets(&["gfx900"])
        .into_iter()
        .filter(|target| suite::label(*target) != "gfx1100")
        .collect();
    let moved = portable.flat_map(|file| {
        others.iter().map(|&target| File {
            target,
            ..file.clone()
        })
    });
    // Before gfx9 LLVM is no judge of them: it crashes on some, and reaches LDS without setting M0
    // in others.
    let moved = moved.filter(|file| file.target.generation() >= Generation::Gfx9);
    check_files(moved.chain(own.iter().cloned()).collect(), 24);
}

#[test]
#[ignore = "needs LLVM 22 and the outside inputs"]
fn hip() {
    check_files(FrontEnd::Hip.files(), 8);
}

#[test]
#[ignore = "needs LLVM 22 and the outside inputs"]
fn halide() {
    check_files(FrontEnd::Halide.files(), 3);
}

#[test]
#[ignore = "needs LLVM 22 and the outside inputs"]
fn triton() {
    check_files(FrontEnd::Triton.files(), 4);
}

fn name(file: &File) -> String {
    format!("{} on {}", file.name(), suite::label(file.target))
}

fn check_files(mut files: Vec<File>, sample: usize) {
    files.retain(|file| suite::wants(file.target));
    let files = suite::sample(files, sample, name);
    suite::check_all(&files, name, check_file);
    println!("{} modules agree with LLVM", files.len());
}

fn check_file(file: &File) -> Result<(), String> {
    let trials = file.trials();
    let theirs = file.llvm_code_object()?;
    let expected = run_llvm(file, &theirs, &trials).map_err(|why| {
        let kept = paths::keep(
            &format!("{}.{}.llvm.hsaco", file.name(), suite::label(file.target)),
            &theirs,
        );
        format!("LLVM's code: {why} (kept as {})", kept.display())
    })?;
    for build in Build::selected() {
        run_rgcn(file, build, &trials, &expected).map_err(|why| {
            format!(
                "{build}: {why} ({})",
                build.keep(&file.name(), file.ir.as_bytes(), file.target)
            )
        })?;
    }
    Ok(())
}

/// Runs LLVM's code, and checks that the launches are worth comparing.
fn run_llvm(file: &File, code_object: &[u8], trials: &[Trial]) -> Result<Vec<Buffers>, String> {
    let mut device = trial::load(code_object)?;
    let mut results = Vec::new();
    for trial in trials {
        let buffers = trial.run(&mut device)?;
        if !trial.changed(&buffers) {
            return Err(format!(
                "{} leaves its output unchanged",
                trial.launch.kernel
            ));
        }
        file.product(trial)
            .map_or(Ok(()), |product| product.check(trial, &buffers))?;
        results.push(buffers);
    }
    // Halide adds an empty kernel to each module.
    for kernel in device
        .object()
        .kernels
        .iter()
        .map(|kernel| &kernel.name)
        .filter(|name| *name != "_at_least_one_kernel")
    {
        let covered = coverage(&device, kernel)?;
        if covered < LEAST_COVERAGE {
            return Err(format!(
                "the launches run only {:.0}% of {kernel}",
                covered * 100.0
            ));
        }
    }
    Ok(results)
}

/// The share of a kernel's instructions that have run, apart from the stub that loads its arguments
/// on firmware that cannot preload them.
fn coverage(device: &Device, name: &str) -> Result<f64, String> {
    let mut coverage = device.coverage(name).map_err(|error| error.to_string())?;
    let kernel = device
        .object()
        .kernel(name)
        .filter(|kernel| kernel.descriptor.kernarg_preload().1 != 0);
    let stub = kernel.map_or(0..0, |kernel| kernel.code.start..kernel.code.start + 256);
    coverage.total -= coverage
        .missed
        .extract_if(.., |address| stub.contains(address))
        .count();
    Ok(coverage.fraction())
}

fn run_rgcn(
    file: &File,
    build: Build,
    trials: &[Trial],
    expected: &[Buffers],
) -> Result<(), String> {
    let mut device = trial::load(&build.compile(file.ir.as_bytes(), file.target)?)?;
    for (index, (trial, expected)) in trials.iter().zip(expected).enumerate() {
        let checked = trial.run(&mut device).and_then(|found| {
            trial.compare(expected, &found)?;
            file.product(trial)
                .map_or(Ok(()), |product| product.check(trial, &found))
        });
        checked.map_err(|why| format!("launch {index} ({}): {why}", trial.launch.kernel))?;
    }
    Ok(())
}
