//! Compiles kernels with rgcn and with LLVM 22, runs both on the simulator, and compares the code.

mod inputs;
mod table;

use clap::Parser;
use inputs::Module;
use rgcn::{Compiler, Source};
use rgcn_gpus::Target;
use rgcn_sim::{Device, Statistics};
use rgcn_tests::suite;
use rgcn_tests::trial::{self, Buffers, Trial};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;
use table::{Figures, Row};

/// Compares rgcn's code with LLVM 22's, or with the code objects in a folder of production kernels:
/// instructions, estimated cycles, occupancy, registers and size.
#[derive(Parser)]
struct Command {
    /// Files of LLVM IR text, or folders of them [default: the project's own kernels]
    inputs: Vec<PathBuf>,
    /// The processor, for files outside the corpus
    #[arg(long, value_name = "GFX", default_value = "gfx1100")]
    mcpu: Target,
    /// Give rgcn `NAME.raw.ll`, which LLVM has not optimised, where there is one
    #[arg(long)]
    raw: bool,
    /// Show only this many of the worst kernels
    #[arg(long, value_name = "N")]
    worst: Option<usize>,
    /// Rank by executed instructions, not by estimated cycles
    #[arg(long)]
    by_instructions: bool,
    /// Also list the opcodes in which the executed instructions differ most
    #[arg(long)]
    opcodes: bool,
}

fn main() -> ExitCode {
    let command = Command::parse();
    let modules = match inputs::read(&command.inputs, command.mcpu, command.raw) {
        Ok(modules) => modules,
        Err(why) => {
            eprintln!("error: {why}");
            return ExitCode::FAILURE;
        }
    };
    let (mut rows, mut agreeing) = (Vec::new(), 0);
    for (module, outcome) in modules.iter().zip(suite::parallel_map(&modules, |module| {
        suite::guarded(|| compare(module))
    })) {
        match outcome {
            Ok(more) => {
                agreeing += usize::from(!more.is_empty());
                rows.extend(more);
            }
            Err(why) => println!(
                "{} is left out: {}",
                module.name(),
                why.lines().next().unwrap_or_default()
            ),
        }
    }
    let key = if command.by_instructions {
        Row::instructions
    } else {
        Row::cycles
    };
    rows.sort_by(|a, b| key(b).total_cmp(&key(a)));
    table::print_kernels(&rows[..rows.len().min(command.worst.unwrap_or(usize::MAX))]);
    table::print_means(&rows);
    println!(
        "\nThe results of {agreeing} of {} modules agree.",
        modules.len()
    );
    if command.opcodes {
        table::print_opcodes(&rows);
    }
    if rows.is_empty() {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    }
}

/// One row for each kernel, over all of its launches.
fn compare(module: &Module) -> Result<Vec<Row>, String> {
    let theirs = module.llvm_code_object()?;
    let ours = Compiler::new().compile(Source::new(module.ir()), &module.options()?);
    let mut devices = [
        trial::load(ours.map_err(|error| format!("rgcn: {error}"))?.bytes())?,
        trial::load(&theirs)?,
    ];
    let mut kernels = BTreeMap::<String, [Vec<Statistics>; 2]>::new();
    for mut trial in module.trials(devices[1].object())? {
        trial.launch.estimate_cycles = true;
        let (expected, theirs) =
            measure(&trial, &mut devices[1]).map_err(|why| format!("LLVM's code: {why}"))?;
        let (found, ours) =
            measure(&trial, &mut devices[0]).map_err(|why| format!("rgcn's code: {why}"))?;
        module
            .compare(&trial, &expected, &found)
            .map_err(|why| format!("the results differ: {why}"))?;
        let runs = kernels.entry(trial.launch.kernel.clone()).or_default();
        runs[0].push(ours);
        runs[1].push(theirs);
    }
    let several = kernels.len() > 1;
    let row = |(kernel, runs): (String, [Vec<Statistics>; 2])| {
        let [ours, theirs] = runs.map(|runs| Figures::of(&runs));
        let name = if several {
            format!("{}:{kernel}", module.name())
        } else {
            module.name()
        };
        Row {
            name,
            group: module.group(),
            ours,
            theirs,
        }
    };
    Ok(kernels.into_iter().map(row).collect())
}

fn measure(trial: &Trial, device: &mut Device) -> Result<(Buffers, Statistics), String> {
    let run = trial.run_in_place(device)?;
    Ok((
        run.buffers
            .into_iter()
            .map(|buffer| device.read(buffer).to_vec())
            .collect(),
        run.statistics,
    ))
}
