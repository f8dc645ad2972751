//! Shows how the files compiled in a second grow with the threads, each of which has its own
//! `Compiler`.

use clap::Parser;
use rgcn::{Compiler, Options, Source, Target};
use rgcn_benches::median;
use rgcn_tests::paths;
use std::path::PathBuf;
use std::time::{Duration, Instant};

const ROUNDS: usize = 7;
const ROUND: Duration = Duration::from_millis(500);

/// Compares the throughput of several threads with that of one.
#[derive(Parser)]
struct Command {
    /// A folder of LLVM IR text
    folder: PathBuf,
    /// The processor or target id
    #[arg(long, value_name = "GFX")]
    mcpu: Target,
    #[arg(long, value_name = "N", default_value = "2")]
    threads: usize,
}

fn files_per_second(texts: &[String], options: &Options) -> Result<f64, rgcn::Error> {
    let (mut compiler, start, mut count) = (Compiler::new(), Instant::now(), 0);
    while start.elapsed() < ROUND {
        texts
            .iter()
            .try_for_each(|text| compiler.compile(Source::new(text), options).map(drop))?;
        count += texts.len();
    }
    Ok(count as f64 / start.elapsed().as_secs_f64())
}

fn throughput(threads: usize, texts: &[String], options: &Options) -> Result<f64, rgcn::Error> {
    std::thread::scope(|scope| {
        let running: Vec<_> = (0..threads)
            .map(|_| scope.spawn(|| files_per_second(texts, options)))
            .collect();
        running
            .into_iter()
            .map(|thread| thread.join().expect("compiling does not panic"))
            .sum()
    })
}

fn main() -> Result<(), rgcn::Error> {
    let command = Command::parse();
    let texts: Vec<String> = paths::files(&command.folder, "ll")
        .iter()
        .map(|path| paths::read_text(path))
        .collect();
    let (options, mut alone, mut together) = (Options::new(command.mcpu), Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        alone.push(throughput(1, &texts, &options)?);
        together.push(throughput(command.threads, &texts, &options)?);
    }
    let (alone, together, threads) = (median(alone), median(together), command.threads);
    println!(
        "files in a second: {alone:.0} on one thread, {together:.0} on {threads}; ratio: {:.2}",
        together / alone
    );
    Ok(())
}
