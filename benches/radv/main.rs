//! Times rgcn and Mesa's RADV side by side in one process, from SPIR-V in memory to code for
//! gfx900.
//!
//! Each round compiles every shader once with each compiler. A shader's time is its median over the
//! rounds, in CPU time of this thread.

mod vulkan;

use clap::Parser;
use rgcn::{Compiler, Options, Source};
use rgcn_benches::{geometric_mean, median, microseconds};
use rgcn_tests::paths;
use rgcn_tests::shaders::glsl;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use vulkan::Radv;

/// Times rgcn against RADV with ACO. It needs Debian's mesa-vulkan-drivers and glslang-tools, and
/// no GPU.
#[derive(Parser)]
struct Command {
    /// Compute shaders as SPIR-V [default: the GLSL shaders of the test suite]
    inputs: Vec<PathBuf>,
    /// How many times each shader is timed
    #[arg(long, value_name = "N", default_value = "9")]
    rounds: NonZeroUsize,
}

fn main() -> ExitCode {
    match Command::parse().compare() {
        Ok(()) => ExitCode::SUCCESS,
        Err(why) => {
            eprintln!("error: {why}");
            ExitCode::FAILURE
        }
    }
}

impl Command {
    fn shaders(&self) -> Result<Vec<(String, Vec<u8>)>, String> {
        if self.inputs.is_empty() {
            let translate = |case| glsl::module(case, &["--target-env", "vulkan1.2"]);
            return glsl::CASES
                .iter()
                .map(|case| Ok((case.name.to_owned(), translate(case)?)))
                .collect();
        }
        let read = |path: &PathBuf| {
            std::fs::read(path).map_err(|error| format!("{}: {error}", path.display()))
        };
        self.inputs
            .iter()
            .map(|path| Ok((paths::stem(path), read(path)?)))
            .collect()
    }

    fn compare(&self) -> Result<(), String> {
        let radv = Radv::load()?;
        let options = Options::new(
            "gfx900"
                .parse()
                .map_err(|error: rgcn::Error| error.to_string())?,
        );
        let (mut compiler, mut inputs) = (Compiler::new(), Vec::new());
        // This is also the warm-up.
        for (name, module) in self.shaders()? {
            let code = compiler
                .compile(Source::new(&module), &options)
                .map_err(|error| format!("{name}: {error}"))?;
            let shader = radv.prepare(&module, &code.kernels()[0])?;
            radv.compile(&shader)
                .map_err(|why| format!("{name}: {why}"))?;
            inputs.push((name, module, shader, [Vec::new(), Vec::new()]));
        }
        for _ in 0..self.rounds.get() {
            for (_, module, _, times) in &mut inputs {
                times[0].push(microseconds(|| {
                    compiler.compile(Source::new(module), &options)
                }));
            }
            for (_, _, shader, times) in &mut inputs {
                times[1].push(microseconds(|| radv.compile(shader)));
            }
        }

        let row = |name: &str, [ours, theirs]: [f64; 2]| {
            println!("{name:<28}{ours:>12.1}{theirs:>12.0}{:>9.1}", theirs / ours)
        };
        println!(
            "{}\n{:<28}{:>12}{:>12}{:>9}",
            radv.name, "shader", "rgcn µs", "RADV µs", "ratio"
        );
        let times = Vec::from_iter(
            inputs
                .into_iter()
                .map(|(name, _, _, times)| (name, times.map(median))),
        );
        times.iter().for_each(|(name, times)| row(name, *times));
        let column = |side: usize| Vec::from_iter(times.iter().map(|(_, pair)| pair[side]));
        println!();
        row("total", [0, 1].map(|side| column(side).iter().sum()));
        row(
            &format!("geometric mean of {}", times.len()),
            [0, 1].map(|side| geometric_mean(&column(side))),
        );
        let ratios = times.iter().map(|(_, [ours, theirs])| theirs / ours);
        println!("least ratio{:>50.1}", ratios.fold(f64::INFINITY, f64::min));
        Ok(())
    }
}
