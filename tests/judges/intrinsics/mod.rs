//! Every intrinsic in LLVM's table that `llc` compiles in a kernel, rgcn compiles too, and the two
//! compute the same. `families.rs` lists what is left out, and why.
//!
//! `llc` aborts on the first call that it cannot select. So it gets all of an intrinsic's instances
//! at once, and only after a refusal those of each type, and then each one.

mod families;
mod instance;
mod kernel;
mod table;
mod values;

use families::{LEFT_OUT, NOT_COMPARED};
use instance::Instance;
use rgcn_gpus::{Generation, Target};
use rgcn_tests::builds::Build;
use rgcn_tests::tools::{LLC, LLVM_AS, Tool};
use rgcn_tests::{llvm, paths, suite, trial};
use std::collections::BTreeMap;
use table::Intrinsic;

/// Some instances, and LLVM's code object for them.
type Batch = (Vec<Instance>, Vec<u8>);

/// On gfx7 `llc` never finishes with some vectors of 16-bit lanes, so it gets a second of CPU time.
fn llvm_listing(module: &str, target: Target) -> Option<String> {
    const PRLIMIT: Tool = Tool {
        program: "prlimit",
        package: "util-linux",
    };
    if target.generation() >= Generation::Gfx8 {
        return llvm::assembly(module.as_bytes(), target).ok();
    }
    let arguments = [
        "--cpu=1:2",
        LLC.program,
        "-mtriple",
        llvm::TRIPLE,
        "-mcpu",
        target.name(),
        "-relocation-model=pic",
    ];
    String::from_utf8(llvm::cached_run(PRLIMIT, &arguments, module.as_bytes()).ok()?).ok()
}

fn llvm_batch(instances: &[Instance], target: Target) -> Option<Batch> {
    let listing = llvm_listing(&kernel::module(instances, target), target)?;
    let code_object = llvm::link(&llvm::assemble(&listing, target).ok()?).ok()?;
    Some((instances.to_vec(), code_object))
}

/// The instances that LLVM compiles, assembles and links.
fn llvm_batches(by_type: &[Vec<Instance>], target: Target) -> Vec<Batch> {
    let batch = |instances: &[Instance]| llvm_batch(instances, target);
    if let Some(all) = batch(&by_type.concat()) {
        return vec![all];
    }
    let of_type = |instances: &Vec<Instance>| match batch(instances) {
        Some(all) => vec![all],
        // If it refuses the first two choices of constants, then it refuses the type.
        None if instances.chunks(1).take(3).all(|one| batch(one).is_none()) => Vec::new(),
        None => instances.chunks(1).filter_map(batch).collect(),
    };
    by_type.iter().flat_map(of_type).collect()
}

/// A refusal counts only if some kernel passes LLVM's verifier.
fn check_validity(by_type: &[Vec<Instance>], target: Target) -> Result<(), String> {
    let verify = |instances: &Vec<Instance>| {
        let module = kernel::module(&instances[..1], target);
        llvm::cached_run(LLVM_AS, &["-o", "-"], module.as_bytes()).map(drop)
    };
    verify(&by_type[0]).or_else(|why| {
        by_type
            .iter()
            .any(|it| verify(it).is_ok())
            .then_some(())
            .ok_or(why)
    })
}

#[derive(Default)]
struct Verdict {
    compiled: usize,
    compared: usize,
    /// Each with the instance's label.
    failures: Vec<(String, String)>,
}

fn judge(intrinsic: &Intrinsic, target: Target) -> Verdict {
    let mut verdict = Verdict::default();
    let by_type = instance::instances(intrinsic);
    let batches = llvm_batches(&by_type, target);
    if batches.is_empty()
        && let Err(why) = check_validity(&by_type, target)
    {
        verdict.failures.push((
            by_type[0][0].label(),
            format!("no kernel is valid IR: {why}"),
        ));
    }
    for (instances, theirs) in batches {
        let mut llvm = trial::load(&theirs);
        for (index, instance) in instances.iter().enumerate() {
            let is_listed = |name: &str| families::rows(NOT_COMPARED, name).next().is_some();
            // In a wave of 32 this instruction does nothing, and LLVM's result is a stale register.
            let is_stale = instance.name == "amdgcn.permlane64" && !target.is_wave64();
            let is_compared = !is_stale
                && !is_listed(&instance.name)
                && !is_listed(&instance.callee()["llvm.".len()..]);
            let module = kernel::module(std::slice::from_ref(instance), target);
            let mut check = |build: Build| {
                let ours = build.compile(module.as_bytes(), target)?;
                if !is_compared {
                    return Ok(());
                }
                let llvm = llvm.as_mut().map_err(|why| format!("LLVM's code: {why}"))?;
                let kernels = [
                    (llvm, format!("k{index}")),
                    (&mut trial::load(&ours)?, "k0".into()),
                ];
                values::compare(instance, kernels, target)
            };
            let checked = suite::guarded(|| check(Build::O2).and_then(|()| check(Build::O0)));
            verdict.compiled += 1;
            verdict.compared += usize::from(is_compared);
            if let Err(why) = checked {
                let name = instance
                    .label()
                    .replace(|c: char| !c.is_alphanumeric() && c != '.', "_");
                paths::keep(
                    &format!("intrinsics/{}/{name}.ll", suite::label(target)),
                    &module,
                );
                verdict.failures.push((instance.label(), why));
            }
        }
    }
    verdict
}

fn check_table(is_amdgcn: bool, sample: usize) {
    let mut table = table::intrinsics();
    table.retain(|intrinsic| {
        intrinsic.name.starts_with("amdgcn.") == is_amdgcn
            && families::rows(LEFT_OUT, &intrinsic.name).next().is_none()
    });
    // Not only the sample must have types that fit the table.
    suite::check_all(
        &table,
        |it| it.name.clone(),
        |it| Ok(instance::instances(it).len()),
    );
    let targets = suite::targets(&["gfx803", "gfx950", "gfx1201"]);
    let items = table
        .iter()
        .flat_map(|it| targets.iter().map(move |&target| (it, target)));
    let items = suite::sample(items.collect(), sample, |(intrinsic, target)| {
        format!("llvm.{} on {}", intrinsic.name, suite::label(*target))
    });
    let verdicts = suite::parallel_map(&items, |&(intrinsic, target)| judge(intrinsic, target));

    // One line for each instance, with the targets where it fails and the first one's reason.
    let mut failures: BTreeMap<&str, (Vec<String>, &str)> = BTreeMap::new();
    for ((_, target), verdict) in items.iter().zip(&verdicts) {
        for (label, why) in &verdict.failures {
            let (targets, _) = failures.entry(label).or_insert((Vec::new(), why));
            targets.push(suite::label(*target));
        }
    }
    for (label, (targets, why)) in &failures {
        println!(
            "{label} on {}: {}",
            targets.join(" "),
            why.lines().next().unwrap_or_default()
        );
    }
    let total = |count: fn(&Verdict) -> usize| verdicts.iter().map(count).sum::<usize>();
    let compiled = total(|it| it.compiled);
    println!(
        "LLVM compiles {compiled} instances, of which {} are run",
        total(|it| it.compared)
    );
    assert!(
        compiled > 0 || suite::list("RGCN_FILTER").is_some(),
        "LLVM compiles none of the kernels"
    );
    assert!(
        failures.is_empty(),
        "{} instances fail; their kernels are in target/failures/intrinsics",
        total(|it| it.failures.len())
    );
}

#[test]
#[ignore = "needs LLVM 22"]
fn amdgcn_intrinsics_compile_and_agree_with_llvm() {
    check_table(true, 90);
}

#[test]
#[ignore = "needs LLVM 22"]
fn generic_intrinsics_compile_and_agree_with_llvm() {
    check_table(false, 40);
}
