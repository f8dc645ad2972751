//! Times rgcn and LLVM 22 side by side in one process, from text in memory to an object in memory.
//!
//! Each round compiles every file once with each compiler, so that neither sees one input twice in
//! a row. A file's time is its median over the rounds, in CPU time of this thread.

mod llvm;
mod processes;

use clap::{Parser, value_parser};
use llvm::Llvm;
use processes::Processes;
use rgcn::{Compiler, Options, Source, Stage};
use rgcn_benches::{build_saxpy, geometric_mean, median, microseconds};
use rgcn_gpus::Target;
use rgcn_tests::paths;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Times rgcn against LLVM 22 on a folder of LLVM IR.
#[derive(Parser)]
struct Command {
    /// Files of LLVM IR text, or folders of them
    #[arg(required_unless_present = "builder")]
    inputs: Vec<PathBuf>,
    /// The processor or target id
    #[arg(long, value_name = "GFX")]
    mcpu: Target,
    /// Whether LLVM runs its optimiser first [default: on NAME.raw.ll, and on modules with no triple,
    /// as tinygrad's are]
    #[arg(long, value_name = "BOOL")]
    llvm_optimizes: Option<bool>,
    /// The level of LLVM's optimiser and code generator
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = value_parser!(u8).range(..=3))]
    llvm_level: u8,
    /// How many times each file is timed
    #[arg(long, value_name = "N", default_value = "5")]
    rounds: NonZeroUsize,
    /// Leave LLVM out, and show the time of each of rgcn's stages
    #[arg(long)]
    stages: bool,
    /// Time a saxpy kernel that rgcn gets through its builder, and LLVM as text
    #[arg(long, conflicts_with_all = ["inputs", "stages"])]
    builder: bool,
    /// Time whole processes by the wall clock: this `rgcn` command against llc-22
    #[arg(long, value_name = "RGCN", conflicts_with_all = ["builder", "stages", "llvm_level"])]
    processes: Option<PathBuf>,
    /// Let the two commands take turns at each file, so that each finds the processor's caches cold
    #[arg(long, requires = "processes")]
    alternate: bool,
}

struct Input {
    /// The folder that it is in, and whether it is from before LLVM's optimiser.
    set: (PathBuf, bool),
    name: String,
    text: String,
    /// The same module in LLVM 22's syntax, without unused copies of its kernels.
    llvm_text: String,
    llvm_optimizes: bool,
}

fn main() -> ExitCode {
    let command = Command::parse();
    let result = match command {
        Command { stages: true, .. } => command.show_stages(),
        Command { builder: true, .. } => command.compare_builder(),
        Command {
            processes: Some(ref rgcn),
            ..
        } => command.compare_processes(rgcn),
        _ => command.compare(),
    };
    result.map_or_else(
        |why| {
            eprintln!("error: {why}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

impl Command {
    fn llvm(&self) -> Result<Llvm, String> {
        let attributes = rgcn_tests::llvm::attributes(self.mcpu);
        Llvm::load(self.mcpu.name(), &attributes, self.llvm_level)
    }

    fn read(&self, path: &Path) -> Input {
        let text = paths::read_text(path);
        let is_newer = text.contains("target triple = \"amdgpu");
        let older = if is_newer {
            rgcn_tests::llvm::in_older_syntax(&text)
        } else {
            text.clone()
        };
        let is_raw = path.to_string_lossy().ends_with(".raw.ll");
        Input {
            set: (path.parent().unwrap_or(path).to_owned(), is_raw),
            name: paths::stem(path),
            llvm_text: rgcn_tests::llvm::without_kernel_twins(&older),
            llvm_optimizes: self
                .llvm_optimizes
                .unwrap_or(is_raw || !text.contains("target triple")),
            text,
        }
    }

    /// The inputs that `compile` accepts. Trying them is also the warm-up.
    fn inputs(
        &self,
        mut compile: impl FnMut(&Input) -> Result<(), String>,
    ) -> Result<Vec<Input>, String> {
        if let Some(missing) = self.inputs.iter().find(|path| !path.exists()) {
            return Err(format!("{} does not exist", missing.display()));
        }
        let files = self.inputs.iter().flat_map(|path| {
            if path.is_dir() {
                paths::files(path, "ll")
            } else {
                vec![path.clone()]
            }
        });
        let mut inputs: Vec<Input> = files.map(|path| self.read(&path)).collect();
        inputs.sort_by_key(|input| input.set.1);
        inputs.retain(|input| {
            compile(input)
                .map_err(|why| println!("{} is left out: {why}", input.name))
                .is_ok()
        });
        if inputs.is_empty() {
            Err("there is nothing to time".to_owned())
        } else {
            Ok(inputs)
        }
    }

    fn compare(&self) -> Result<(), String> {
        let (mut compiler, options) = (Compiler::new(), Options::new(self.mcpu.into()));
        let mut llvm = self.llvm()?;
        let mut ours = |input: &Input| compiler.compile(Source::new(&input.text), &options);
        let mut theirs =
            |input: &Input| llvm.compile(input.llvm_text.as_bytes(), input.llvm_optimizes);
        let inputs = self.inputs(|input| {
            ours(input).map_err(|error| format!("rgcn: {error}"))?;
            theirs(input)
                .map(drop)
                .map_err(|why| format!("LLVM: {why}"))
        })?;

        let mut times = vec![[Vec::new(), Vec::new()]; inputs.len()];
        for _ in 0..self.rounds.get() {
            inputs
                .iter()
                .zip(&mut times)
                .for_each(|(input, times)| times[0].push(microseconds(|| ours(input))));
            inputs
                .iter()
                .zip(&mut times)
                .for_each(|(input, times)| times[1].push(microseconds(|| theirs(input))));
        }
        print_tables(&inputs, times);
        Ok(())
    }

    fn compare_processes(&self, rgcn: &Path) -> Result<(), String> {
        let mut all = Vec::new();
        let inputs = self.inputs(|input| {
            let mut processes = Processes::new(rgcn, self.mcpu, input)?;
            (0..2).try_for_each(|side| processes.microseconds(side).map(drop))?;
            all.push(processes);
            Ok(())
        })?;
        let mut turns: Vec<_> = (0..all.len())
            .flat_map(|file| [(file, 0), (file, 1)])
            .collect();
        if !self.alternate {
            turns.sort_by_key(|&(_, side)| side);
        }
        let mut times = vec![[Vec::new(), Vec::new()]; inputs.len()];
        for _ in 0..self.rounds.get() {
            for &(file, side) in &turns {
                times[file][side].push(all[file].microseconds(side)?);
            }
        }
        print_tables(&inputs, times);
        Ok(())
    }

    fn compare_builder(&self) -> Result<(), String> {
        let (mut compiler, options) = (Compiler::new(), Options::new(self.mcpu.into()));
        let (mut llvm, text) = (self.llvm()?, include_bytes!("../../examples/saxpy.ll"));
        let mut ours = || compiler.compile(Source::from(&build_saxpy()), &options);
        ours().map_err(|error| error.to_string())?;
        llvm.compile(text, false)?;
        let ours = median(
            (0..100 * self.rounds.get())
                .map(|_| microseconds(&mut ours))
                .collect(),
        );
        let theirs = median(
            (0..10 * self.rounds.get())
                .map(|_| microseconds(|| llvm.compile(text, false)))
                .collect(),
        );
        println!(
            "rgcn, building included: {ours:.1} µs; LLVM: {theirs:.0} µs; ratio: {:.0}",
            theirs / ours
        );
        Ok(())
    }

    /// Stages are timed by the wall clock, so each takes its least time over the rounds.
    fn show_stages(&self) -> Result<(), String> {
        let (mut compiler, mut options) = (Compiler::new(), Options::new(self.mcpu.into()));
        options.testing.time_stages = true;
        let mut run = |input: &Input| {
            compiler
                .compile(Source::new(&input.text), &options)
                .map_err(|error| error.to_string())?;
            Ok(Stage::ALL.map(|stage| compiler.time_in(stage).as_secs_f64() * 1e6))
        };
        let inputs = self.inputs(|input| run(input).map(drop))?;
        let mut times = vec![Stage::ALL.map(|_| f64::INFINITY); inputs.len()];
        for _ in 0..self.rounds.get() {
            for (input, least) in inputs.iter().zip(&mut times) {
                least
                    .iter_mut()
                    .zip(run(input)?)
                    .for_each(|(least, time)| *least = least.min(time));
            }
        }

        let row = |name: &str, cells: Vec<String>| {
            println!(
                "{name:<28}{}",
                cells
                    .iter()
                    .map(|cell| format!("{cell:>10}"))
                    .collect::<String>()
            )
        };
        let numbers = |times: &[f64]| times.iter().map(|time| format!("{time:.1}")).collect();
        row("µs", Stage::ALL.map(|stage| stage.name().to_owned()).into());
        inputs
            .iter()
            .zip(&times)
            .for_each(|(input, times)| row(&input.name, numbers(times)));
        let column = |stage: Stage| {
            times
                .iter()
                .map(|times| times[stage as usize])
                .collect::<Vec<_>>()
        };
        row(
            "geometric mean",
            numbers(&Stage::ALL.map(|stage| geometric_mean(&column(stage)))),
        );
        Ok(())
    }
}

/// Prints a table for each folder. `times` has rgcn's and LLVM's for each input, one for each
/// round.
fn print_tables(inputs: &[Input], times: Vec<[Vec<f64>; 2]>) {
    let mut times = times.into_iter().map(|pair| pair.map(median));
    for set in inputs.chunk_by(|first, second| first.set == second.set) {
        let (folder, is_raw) = &set[0].set;
        println!(
            "# {}{}",
            folder.display(),
            if *is_raw { ", raw" } else { "" }
        );
        print_table(set, &times.by_ref().take(set.len()).collect::<Vec<_>>());
    }
}

fn print_table(inputs: &[Input], times: &[[f64; 2]]) {
    let row = |name: &str, [ours, theirs]: [f64; 2]| {
        println!("{name:<28}{ours:>12.1}{theirs:>12.0}{:>9.1}", theirs / ours)
    };
    println!(
        "{:<28}{:>12}{:>12}{:>9}",
        "file", "rgcn µs", "LLVM µs", "ratio"
    );
    inputs
        .iter()
        .zip(times)
        .for_each(|(input, &times)| row(&input.name, times));
    let column = |side: usize| times.iter().map(|pair| pair[side]).collect::<Vec<_>>();
    println!();
    row("total", [0, 1].map(|side| column(side).iter().sum()));
    row("median", [0, 1].map(|side| median(column(side))));
    row(
        &format!("geometric mean of {}", inputs.len()),
        [0, 1].map(|side| geometric_mean(&column(side))),
    );
    println!(
        "least ratio{:>50.1}",
        times
            .iter()
            .map(|[ours, theirs]| theirs / ours)
            .fold(f64::INFINITY, f64::min)
    );
}
