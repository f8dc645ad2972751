//! rgcn's code meets no erratum that LLVM knows. LLVM 22's own passes judge what they can, and a
//! scan of its disassembly the rest.

mod disassembly;
mod mir;
mod opcodes;
mod padding;
mod passes;
mod planted;
mod scan;

pub use disassembly::{Code, Function, disassemble};
pub use passes::judge as llvms_complaints;

use rgcn_check::object::CodeObject;
use rgcn_emit::{Emitter, Format};
use rgcn_gpus::Target;
use rgcn_tests::builds::Build;
use rgcn_tests::random_code::{self, Generator};
use rgcn_tests::{kernels, paths, piglit, suite};
use std::collections::HashSet;

/// About how much code one run of LLVM takes, which bounds its memory.
const BATCH_BYTES: usize = 400_000;

/// rgcn's functions for a module, in each selected build. The static checker has passed them.
pub fn compile(
    name: &str,
    compile: impl Fn(Build) -> Result<Vec<u8>, String>,
) -> Result<Vec<Code>, String> {
    let mut codes = Vec::new();
    for build in Build::selected() {
        let object = CodeObject::parse(&compile(build)?).map_err(|error| error.to_string())?;
        codes.extend(Code::all(&format!("{name}, {build}"), &object));
    }
    Ok(codes)
}

/// The first complaint of each judge about each distinct function. Prints how much was judged.
pub fn judge(what: &str, mut codes: Vec<Code>, target: Target) -> Vec<String> {
    let mut seen = HashSet::new();
    codes.retain(|code| seen.insert((code.is_kernel, code.bytes.clone())));
    let mut room = BATCH_BYTES;
    let batches: Vec<&[Code]> = codes
        .split_inclusive(|code| {
            room = room.checked_sub(code.bytes.len()).unwrap_or(BATCH_BYTES);
            room == BATCH_BYTES
        })
        .collect();
    let judge_batch = |batch: &&[Code]| {
        let functions = disassemble(batch, target)?;
        let mut failures = Vec::new();
        for (function, complaints) in functions.iter().zip(passes::judge(&functions, target)?) {
            let scanned = scan::scan(function, target.name());
            if !complaints.is_empty() || !scanned.is_empty() {
                let lines = function
                    .instructions
                    .iter()
                    .map(|it| format!("{:#06x}  {}\n", it.offset, it.text));
                let name = function.name.replace(|c: char| !c.is_alphanumeric(), "_");
                paths::keep(
                    &format!("errata/{}/{name:.200}.s", suite::label(target)),
                    String::from_iter(lines),
                );
            }
            let firsts = [complaints.first(), scanned.first()].into_iter().flatten();
            failures.extend(
                firsts.map(|complaint| function.describe(complaint.index, &complaint.text)),
            );
        }
        Ok::<_, String>((
            functions
                .iter()
                .map(|function| function.instructions.len())
                .sum(),
            failures,
        ))
    };
    let (label, mut instructions, mut failures) = (suite::label(target), 0, Vec::new());
    for outcome in suite::parallel_map(&batches, judge_batch) {
        let (count, found) = outcome.unwrap_or_else(|why| (0, vec![why]));
        instructions += count;
        failures.extend(
            found
                .into_iter()
                .map(|failure| format!("{label}: {failure}")),
        );
    }
    println!(
        "{what} on {label}: {} distinct functions, {instructions} instructions, {} complaints",
        codes.len(),
        failures.len()
    );
    failures
}

#[test]
#[ignore = "needs LLVM 22 with its libraries"]
fn own_kernels() {
    let (targets, mut failures) = (
        suite::targets(&["gfx700", "gfx950", "gfx1030", "gfx1100-wave64", "gfx1201"]),
        Vec::new(),
    );
    for &target in &targets {
        let compile = |kernel: &kernels::Kernel| {
            compile(kernel.name, |build| {
                build.compile(kernel.ir.as_bytes(), target)
            })
        };
        let codes =
            suite::check_all(&kernels::all(), |kernel| kernel.name.to_owned(), compile).concat();
        failures.extend(judge("the project's kernels", codes, target));
    }
    suite::assert_none(&failures, targets.len());
}

/// Far more pairs of instructions meet here than in compiled code.
#[test]
#[ignore = "needs LLVM 22 with its libraries"]
fn random_instructions() {
    let (targets, mut failures) = (
        suite::targets(&["gfx908", "gfx950", "gfx1100-wave64", "gfx1201"]),
        Vec::new(),
    );
    for &target in &targets {
        let (mut generator, mut emitter) = (Generator::new(target), Emitter::new());
        generator.is_tame = true;
        let compile = |number: usize| {
            let bytes = random_code::emit(
                &mut emitter,
                &generator.kernel(),
                target,
                Format::CodeObject,
            )
            .unwrap();
            Code::all(
                &format!("kernel {number}"),
                &CodeObject::parse(&bytes).unwrap(),
            )
        };
        let codes = (0..if suite::full() { 1000 } else { 50 })
            .flat_map(compile)
            .collect();
        failures.extend(judge("random instructions", codes, target));
    }
    suite::assert_none(&failures, targets.len());
}

/// Whether an error is a refusal of the input, which other suites judge, and not a fault of the
/// compiler.
pub fn is_refusal(error: &str) -> bool {
    !error.contains("internal error") && !error.starts_with("panic")
}

/// Judges those of some named modules that rgcn compiles for a target, and prints how many it
/// refuses.
pub fn judge_modules<T: Sync>(
    what: &str,
    modules: &[(String, T)],
    target: Target,
    compile_one: impl Fn(&T, Build) -> Result<Vec<u8>, String> + Sync,
) -> Vec<String> {
    let outcomes = suite::parallel_map(modules, |(name, module)| {
        compile(name, |build| compile_one(module, build)).map_err(|why| (name.clone(), why))
    });
    let (mut codes, mut failures, mut refused) = (Vec::new(), Vec::new(), Vec::new());
    for outcome in outcomes {
        match outcome {
            Ok(functions) => codes.extend(functions),
            Err((name, why)) if is_refusal(&why) => refused.push(format!("{name}: {why}\n")),
            Err((name, why)) => failures.push(format!("{}: {name}: {why}", suite::label(target))),
        }
    }
    paths::keep(
        &format!("errata/{what}.{}.refused", suite::label(target)),
        refused.concat(),
    );
    if codes.is_empty() && !modules.is_empty() {
        failures.push(format!(
            "{}: nothing of {what} compiles",
            suite::label(target)
        ));
    }
    let what = format!(
        "{what} ({} of {} modules)",
        modules.len() - refused.len(),
        modules.len()
    );
    failures.extend(judge(&what, codes, target));
    failures
}

#[test]
#[ignore = "needs LLVM 22 with its libraries, piglit and libclc"]
fn piglit() {
    let (all, mut failures) = (piglit::programs(), Vec::new());
    let targets = suite::targets(&["gfx900", "gfx942", "gfx1100"]);
    for &target in &targets {
        // A part of the sample that the suite `piglit` compiles anyway.
        let programs = suite::sample(all.iter().collect(), 4, |program| {
            format!("{}.{}", program.name, suite::label(target))
        });
        let programs: Vec<_> = programs
            .into_iter()
            .map(|program| (program.name.clone(), program))
            .collect();
        let compile = |program: &&piglit::Program, build: Build| {
            build.compile(program.ir(target)?.as_bytes(), target)
        };
        failures.extend(judge_modules("piglit", &programs, target, compile));
    }
    suite::assert_none(&failures, targets.len());
}
