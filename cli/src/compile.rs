//! `rgcn compile`.

use crate::failure::Failure;
use crate::files;
use crate::progress::Progress;
use crate::settings::Settings;
use clap::{Args, ValueEnum};
use rgcn::simulator::Executable;
use rgcn::{CodeObject, Compiler, Options, Source, Stage, Target};
use std::collections::HashMap;
use std::mem::ManuallyDrop;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, thread};

const SMALL_INPUT_BYTES: u64 = 128 * 1024;

/// Compile modules to code objects
#[derive(Args)]
pub struct Command {
    /// LLVM IR as text or bitcode, SPIR-V, or rgcn's IR; each is a module of its own, and `-` is
    /// standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The processor or target id, such as gfx1100 or gfx90a:xnack-
    #[arg(long, value_name = "GFX")]
    mcpu: Target,
    /// Where to write the one input's result; `-` is standard output
    #[arg(short, long, value_name = "FILE", conflicts_with = "out_dir")]
    output: Option<PathBuf>,
    /// Write each result into this folder, named after its input
    #[arg(long, value_name = "DIR")]
    out_dir: Option<PathBuf>,
    /// What to write
    #[arg(long, value_name = "KIND", default_value = "hsaco")]
    emit: Emit,
    /// How many threads share the inputs and their kernels [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Print how long each stage takes, on one thread
    #[arg(long)]
    time_passes: bool,
    /// Print the code after a stage, in a form that is for people and may change
    #[arg(long, value_name = "STAGE")]
    print_after: Option<PrintedStage>,
    /// Print each kernel's control-flow graph for Graphviz, with divergent branches in red, and
    /// write no file
    #[arg(long, conflicts_with_all = ["output", "out_dir", "emit", "print_after", "stats"])]
    dot: bool,
    /// How to report inputs that cannot be compiled
    #[arg(long, value_name = "FORMAT", default_value = "human")]
    message_format: MessageFormat,
    /// Print each kernel's registers, memory, code size and occupancy to standard error
    #[arg(long)]
    stats: bool,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Clone, Copy, ValueEnum)]
enum Emit {
    /// A code object, ready to load
    Hsaco,
    /// A relocatable object, for a linker
    Obj,
    /// A listing that LLVM's assembler takes
    Asm,
    /// rgcn's IR, after optimisation
    Ir,
}

#[derive(Clone, Copy, ValueEnum)]
enum PrintedStage {
    Read,
    Optimize,
    Select,
    Allocate,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum MessageFormat {
    /// The place, the message and the source line
    Human,
    /// One JSON object on each line
    Json,
}

impl Emit {
    fn extension(self) -> &'static str {
        match self {
            Emit::Hsaco => ".hsaco",
            Emit::Obj => ".o",
            Emit::Asm => ".s",
            Emit::Ir => ".rir",
        }
    }
}

impl Command {
    pub fn run(&self) -> Result<(), Failure> {
        let result = self.compile_all();
        result.map_err(|failure| {
            if self.message_format == MessageFormat::Json {
                failure.in_json()
            } else {
                failure
            }
        })
    }

    fn compile_all(&self) -> Result<(), Failure> {
        let outputs = self.outputs()?;
        let mut options = self.settings.options(self.mcpu)?;
        let jobs = self.jobs();
        let threads = jobs.min(self.inputs.len());
        options.threads = jobs / threads;
        options.testing.time_stages = self.time_passes;
        options.testing.print_graph = self.dot;
        options.testing.print_after = self.print_after.map(|stage| Stage::ALL[stage as usize]);
        let is_quiet = self.time_passes
            || self.print_after.is_some()
            || self.message_format == MessageFormat::Json;
        let progress = Progress::new(if is_quiet { 0 } else { self.inputs.len() });
        if let Some(folder) = &self.out_dir {
            fs::create_dir_all(folder)
                .map_err(|error| Failure::at(folder, format_args!("cannot create: {error}")))?;
        }

        let next = AtomicUsize::new(0);
        let work = || {
            // The process ends with the batch, so freeing the buffers would only take time.
            let mut compiler = ManuallyDrop::new(Compiler::new());
            let mut failures = Vec::new();
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some(input) = self.inputs.get(index) else {
                    return failures;
                };
                let result = self
                    .compile(&mut compiler, input, &options)
                    .and_then(|bytes| files::write(&outputs[index], &bytes));
                progress.advance();
                failures.extend(result.err().map(|failure| (index, failure)));
            }
        };
        let mut failures = thread::scope(|scope| {
            // If the system refuses a thread, the others do its share.
            let helpers: Vec<_> = (1..threads)
                .map_while(|_| thread::Builder::new().spawn_scoped(scope, work).ok())
                .collect();
            let mut failures = work();
            for helper in helpers {
                failures.extend(
                    helper
                        .join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                );
            }
            failures
        });
        failures.sort_by_key(|(index, _)| *index);
        failures
            .into_iter()
            .map(|(_, failure)| failure)
            .reduce(Failure::and)
            .map_or(Ok(()), Err)
    }

    fn jobs(&self) -> usize {
        if self.time_passes || self.dot || self.print_after.is_some() {
            return 1;
        }
        // Asking the system for its cores takes as long as compiling a small kernel.
        let is_small =
            |input: &PathBuf| fs::metadata(input).is_ok_and(|file| file.len() < SMALL_INPUT_BYTES);
        let is_worth_asking = !matches!(self.inputs.as_slice(), [only] if is_small(only));
        self.jobs
            .or_else(|| is_worth_asking.then(thread::available_parallelism)?.ok())
            .map_or(1, usize::from)
    }

    fn compile(
        &self,
        compiler: &mut Compiler,
        input: &Path,
        options: &Options,
    ) -> Result<Vec<u8>, Failure> {
        let contents = files::read_source(input, options.limits)?;
        let name = input.display().to_string();
        let source = Source::new(&contents).named(&name);
        let result = match self.emit {
            _ if self.dot => compiler
                .compile(source, options)
                .map(|_| compiler.printed().into()),
            Emit::Hsaco => compiler
                .compile(source, options)
                .map(CodeObject::into_bytes),
            Emit::Obj => compiler.relocatable(source, options),
            Emit::Asm => compiler.assembly(source, options).map(String::into_bytes),
            Emit::Ir => compiler.ir(source, options).map(String::into_bytes),
        };
        if !self.dot {
            files::note(compiler.printed());
        }
        if self.time_passes {
            let time = |stage: Stage| compiler.time_in(stage).as_secs_f64() * 1e6;
            let stages: String = Stage::ALL
                .map(|stage| format!("{} {:.0}, ", stage.name(), time(stage)))
                .concat();
            files::note(&format!(
                "{}: {stages}total {:.0} µs\n",
                input.display(),
                Stage::ALL.map(time).iter().sum::<f64>()
            ));
        }
        let result = result.map_err(|error| Failure::compiling(input, &contents, &error))?;
        if self.stats && matches!(self.emit, Emit::Hsaco | Emit::Obj) {
            print_stats(input, &result)?;
        } else if self.stats {
            let compiled = compiler.compile(Source::new(&contents), options);
            print_stats(
                input,
                compiled
                    .map_err(|error| Failure::compiling(input, &contents, &error))?
                    .bytes(),
            )?;
        }
        Ok(result)
    }

    /// Where each input's result goes.
    fn outputs(&self) -> Result<Vec<PathBuf>, Failure> {
        if self.dot {
            return Ok(vec!["-".into(); self.inputs.len()]);
        }
        if self.output.is_some() && self.inputs.len() > 1 {
            return Err(Failure::usage(
                "-o takes one input; use --out-dir for several",
            ));
        }
        let outputs = self
            .inputs
            .iter()
            .map(|input| self.output_for(input))
            .collect::<Result<Vec<_>, _>>()?;
        let mut writers = HashMap::new();
        for (input, output) in self.inputs.iter().zip(&outputs) {
            // Links can give one file two names.
            let file = match files::Destination::of(output) {
                Ok(files::Destination::File(file)) => file,
                _ => output.clone(),
            };
            if let Some(other) = writers.insert(file, input) {
                let (other, input, output) = (other.display(), input.display(), output.display());
                return Err(Failure::usage(format_args!(
                    "{other} and {input} would both be written to {output}"
                )));
            }
        }
        files::protect(self.inputs.iter().chain(&self.settings.link), &outputs)?;
        Ok(outputs)
    }

    fn output_for(&self, input: &Path) -> Result<PathBuf, Failure> {
        if let Some(output) = &self.output {
            return Ok(output.clone());
        }
        if matches!(self.emit, Emit::Asm | Emit::Ir)
            && self.out_dir.is_none()
            && self.inputs.len() == 1
        {
            return Ok("-".into());
        }
        if files::is_standard_stream(input) {
            return Err(Failure::usage(
                "standard input has no name to give its result; use -o",
            ));
        }
        let mut name = input.file_stem().unwrap_or_default().to_owned();
        name.push(self.emit.extension());
        Ok(self.out_dir.clone().unwrap_or_default().join(name))
    }
}

fn print_stats(input: &Path, code_object: &[u8]) -> Result<(), Failure> {
    let object = Executable::parse(code_object).map_err(|error| Failure::at(input, error))?;
    for kernel in object.kernels() {
        files::note(&format!("{}: {kernel}\n", input.display()));
    }
    Ok(())
}
