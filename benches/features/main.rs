//! Times every feature through every interface, on a small and a large random kernel, and prints
//! the time for each machine instruction beside that of the plain path: compiling LLVM's text.

mod c;
mod interfaces;
mod jobs;
mod program;

use clap::Parser;
use interfaces::Products;
use jobs::Failure;
use program::Program;
use rgcn::Target;

/// The statements in the kernel, and the number of small kernels in the module that has many.
const SIZES: [(&str, usize, usize); 2] = [("Small", 20, 100), ("Large", 2000, 2000)];
/// A cell that is more than this many times slower than the plain path is in bold.
const TOLERATED: f64 = 2.0;

/// Prints the table of features and interfaces.
#[derive(Parser)]
struct Command {
    /// The processor
    #[arg(long, value_name = "GFX", default_value = "gfx1100")]
    mcpu: Target,
    /// Chooses the kernels
    #[arg(long, value_name = "N", default_value = "0")]
    seed: u64,
    /// Also writes each job's input into this folder, for a profiler
    #[arg(long, value_name = "FOLDER")]
    keep: Option<std::path::PathBuf>,
}

fn main() -> Result<(), Failure> {
    let command = Command::parse();
    let products = Products::build()?;
    for (size, steps, kernels) in SIZES {
        let program = Program::new(command.seed, steps);
        let seeds = (command.seed..).take(kernels);
        let many: Vec<_> = seeds.map(|seed| Program::new(seed, SIZES[0].1)).collect();
        println!(
            "| {size} input, ns for each instruction | Instructions | Rust | C | Python | Command |"
        );
        println!("|---|---|---|---|---|---|");
        let mut plain = None;
        for job in jobs::jobs(&program, &many, command.mcpu)? {
            if let Some(folder) = &command.keep {
                let name = job.feature.replace(|c: char| !c.is_alphanumeric(), "");
                std::fs::write(folder.join(format!("{size}-{name}")), &job.input)?;
            }
            let times = [
                interfaces::rust(&job, &program)?,
                c::c(&products.release, &job)?,
                products.python(&job)?,
                products.command(&job)?,
            ];
            let times = times.map(|time| time.map(|time| 1e3 * time / job.instructions as f64));
            let cells = times.iter().zip(*plain.get_or_insert(times));
            let cells = cells.map(|(time, plain)| match time.zip(plain) {
                Some((time, plain)) if time > TOLERATED * plain => format!("**{time:.0}**"),
                Some((time, _)) => format!("{time:.0}"),
                None => String::new(),
            });
            let cells = cells.collect::<Vec<_>>().join(" | ");
            println!("| {} | {} | {cells} |", job.feature, job.instructions);
        }
        println!();
    }
    Ok(())
}
