//! Runs one kernel on the interpreter and on what is being judged, and reports any difference.

use super::launch::Shape;
use super::{llvm_text, reduce};
use rgcn_gpus::Target;
use rgcn_sim::{Fault, WaveOrder};
use rgcn_tests::builds::Build;
use rgcn_tests::judged::{self, List};
use rgcn_tests::trial::{self, Buffers};
use rgcn_tests::{interpreted, llvm, paths, suite};
use std::collections::HashMap;
use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    /// rgcn's code.
    Compiled(Build),
    /// rgcn's code for the same kernel written as LLVM IR.
    FromLlvmIr,
    /// The optimiser's output, on the interpreter.
    Optimised,
    /// LLVM's code.
    Llvm,
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Subject::Compiled(build) => build.fmt(f),
            Subject::FromLlvmIr => f.write_str("from-llvm-ir"),
            Subject::Optimised => f.write_str("optimised"),
            Subject::Llvm => f.write_str("llvm"),
        }
    }
}

impl Subject {
    fn run(self, text: &str, target: Target) -> Result<Buffers, String> {
        let as_llvm_ir =
            || interpreted::parse(text).map(|module| llvm_text::print(&module).into_bytes());
        let shape = Shape::of(text);
        let code_object = match self {
            Subject::Compiled(build) => build.compile(text.as_bytes(), target)?,
            Subject::FromLlvmIr => Build::O2.compile(&as_llvm_ir()?, target)?,
            Subject::Llvm => llvm::llc(&as_llvm_ir()?, target, &["-filetype=obj"])
                .and_then(|o| llvm::link(&o))?,
            Subject::Optimised => {
                let optimised =
                    rgcn::Compiler::new().ir(rgcn::Source::new(text), &Build::O2.options(target));
                let optimised = optimised.map_err(|error| error.to_string())?;
                return Ok(interpret(&optimised, shape, target.wave_size(), false)?.buffers);
            }
        };
        let mut trial = shape.trial();
        trial.launch.wave_order = match self {
            Subject::Compiled(Build::O2) => WaveOrder::Reverse,
            Subject::Compiled(Build::Spilling) => WaveOrder::Shuffled,
            _ => WaveOrder::Forward,
        };
        trial.launch.perturb = self == Subject::Compiled(Build::O0);
        let mut device = trial::load(&code_object)?;
        let run = trial.run_in_place(&mut device)?;
        match run
            .statistics
            .warnings
            .iter()
            .find(|warning| !matches!(warning.fault, Fault::Hazard(_)))
        {
            Some(race) => Err(race.to_string()),
            None => Ok(run
                .buffers
                .into_iter()
                .map(|buffer| device.read(buffer).to_vec())
                .collect()),
        }
    }

    fn compare(self, text: &str, expected: &Buffers, target: Target) -> Result<(), String> {
        let trial = Shape::of(text).trial();
        trial.compare(expected, &suite::guarded(|| self.run(text, target))?)?;
        if self == Subject::Llvm && List::Llvm.is_recorded() {
            let ir = llvm_text::print(&interpreted::parse(text)?);
            judged::note_llvm(&llvm::code_object(ir.as_bytes(), target)?, &trial);
        }
        Ok(())
    }
}

fn interpret(
    text: &str,
    shape: Shape,
    wave_size: u32,
    strict: bool,
) -> Result<interpreted::Run, String> {
    let settings = interpreted::Settings {
        wave_size,
        strict,
        step_limit: 20_000_000,
        layout: 0,
    };
    interpreted::run(&interpreted::parse(text)?, &shape.trial(), settings).map_err(|fault| {
        let line = fault
            .position
            .offset()
            .map(|offset| text[..offset].lines().count());
        format!(
            "the interpreter stopped at line {}: {fault}",
            line.unwrap_or(0)
        )
    })
}

/// The buffers after a run on the interpreter, provided that no other result would be right.
fn expected(text: &str, wave_size: u32) -> Result<Buffers, String> {
    let run = interpret(text, Shape::of(text), wave_size, true)?;
    if run.summary.raced || run.summary.stored_undefined {
        return Err(format!(
            "the kernel has more than one right result: {:?}",
            run.summary
        ));
    }
    Ok(run.buffers)
}

/// A failure's first words, which mostly stay the same while its kernel shrinks.
fn symptom(failure: &str) -> Vec<&str> {
    let words = failure
        .split([' ', '\n', '['])
        .filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
    words
        .take(if failure.starts_with("buffer") { 1 } else { 5 })
        .collect()
}

fn report(name: &str, text: &str, target: Target, subject: Subject, failure: String) -> String {
    let (mut text, mut failure) = (text.to_owned(), failure);
    if suite::list("RGCN_REDUCE").is_some() {
        let fails = |text: &str| {
            subject
                .compare(text, &expected(text, target.wave_size()).ok()?, target)
                .err()
        };
        text = reduce::reduce(&text, |text| {
            fails(text).is_some_and(|why| symptom(&why) == symptom(&failure))
        });
        failure = fails(&text).unwrap_or(failure);
    }
    let label = suite::label(target);
    let stem = format!("random/{name}.{label}.{subject}");
    if let (Subject::Llvm | Subject::FromLlvmIr, Ok(module)) = (subject, interpreted::parse(&text))
    {
        paths::keep(&format!("{stem}.ll"), llvm_text::print(&module));
    }
    let path = paths::keep(&format!("{stem}.rir"), text);
    // A long sweep shows its failures as they come.
    eprintln!("{name} on {label} {subject}: {failure}");
    format!("{label} {subject}: {failure} (kept as {})", path.display())
}

/// The generator has written a kernel that cannot be judged.
fn report_unfit(name: &str, text: &str, target: Target, failure: &str) -> String {
    let reason = |failure: &str| failure.replace(|c: char| c.is_ascii_digit(), "");
    let is_unfit = |text: &str| {
        expected(text, target.wave_size()).is_err_and(|why| reason(&why) == reason(failure))
    };
    let text = if suite::list("RGCN_REDUCE").is_some() {
        reduce::reduce(text, is_unfit)
    } else {
        text.to_owned()
    };
    format!(
        "{failure} (kept as {})",
        paths::keep(&format!("random/{name}.rir"), text).display()
    )
}

/// Checks one kernel, whose text may differ between targets, up to its first failure.
pub fn check(
    name: &str,
    targets: &[Target],
    subjects: &[Subject],
    text_for: impl Fn(Target) -> String,
) -> Result<(), String> {
    let mut known = HashMap::new();
    for &target in targets {
        let text = text_for(target);
        let key = (text.clone(), target.wave_size());
        let expected = known
            .entry(key)
            .or_insert_with(|| expected(&text, target.wave_size()));
        let expected = expected
            .as_ref()
            .map_err(|why| report_unfit(name, &text, target, why))?;
        for &subject in subjects {
            subject
                .compare(&text, expected, target)
                .map_err(|why| report(name, &text, target, subject, why))?;
        }
    }
    Ok(())
}
