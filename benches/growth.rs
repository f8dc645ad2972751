//! Shows how time and memory grow with the size of the input, for each shape that makes compilers
//! slow.
//!
//! Each module is compiled by a new process, which reads it from a file, as the command would.

use clap::Parser;
use rgcn::{Compiler, Options, Source, Stage, Target};
use rgcn_benches::microseconds;
use rgcn_tests::shapes::{self, Shape};
use std::error::Error;
use std::path::{Path, PathBuf};

/// A time is the least of this many processes'.
const RUNS: usize = 5;

/// Shows how rgcn's time and memory grow with the size of the input.
#[derive(Parser)]
struct Command {
    /// Only the shapes with these names
    shapes: Vec<String>,
    /// The processor or target id
    #[arg(long, value_name = "GFX", default_value = "gfx1100")]
    mcpu: Target,
    /// About how many instructions each module has
    #[arg(long, value_delimiter = ',', default_value = "1000,10000,100000")]
    sizes: Vec<usize>,
    /// Where the modules are written
    #[arg(long, value_name = "DIR", default_value = "target/growth")]
    folder: PathBuf,
    /// Compile this file alone, and print the figures for the parent process
    #[arg(long, hide = true)]
    child: Option<PathBuf>,
}

struct Figures {
    milliseconds: f64,
    megabytes: f64,
    slowest_stage: String,
}

fn main() -> Result<(), Box<dyn Error>> {
    let command = Command::parse();
    if let Some(path) = &command.child {
        return command.compile(path);
    }
    std::fs::create_dir_all(&command.folder)?;
    println!(
        "{:<15}{:>8}{:>10}{:>8}{:>9}{:>8}  slowest stage",
        "shape", "size", "ms", "growth", "peak MB", "growth"
    );
    let is_wanted = |shape: &Shape| {
        command.shapes.is_empty() || command.shapes.iter().any(|name| name == shape.name)
    };
    shapes::ALL
        .into_iter()
        .filter(is_wanted)
        .try_for_each(|shape| command.show(shape))
}

impl Command {
    fn show(&self, shape: Shape) -> Result<(), Box<dyn Error>> {
        let mut previous: Option<Figures> = None;
        for &size in &self.sizes {
            let path = self.folder.join(format!("{}-{size}.ll", shape.name));
            std::fs::write(&path, (shape.generate)(size))?;
            let runs = (0..RUNS)
                .map(|_| self.measure(&path))
                .collect::<Result<Vec<_>, _>>()?;
            let best = runs
                .into_iter()
                .min_by(|a, b| a.milliseconds.total_cmp(&b.milliseconds))
                .ok_or("no run")?;
            let growth = |figure: fn(&Figures) -> f64| {
                previous.as_ref().map_or(String::new(), |smaller| {
                    format!("{:.1}", figure(&best) / figure(smaller))
                })
            };
            let (slower, larger) = (
                growth(|figures| figures.milliseconds),
                growth(|figures| figures.megabytes),
            );
            let Figures {
                milliseconds,
                megabytes,
                slowest_stage,
            } = &best;
            println!(
                "{:<15}{size:>8}{milliseconds:>10.2}{slower:>8}{megabytes:>9.1}{larger:>8}  {slowest_stage}",
                shape.name
            );
            previous = Some(best);
        }
        Ok(())
    }

    fn measure(&self, path: &Path) -> Result<Figures, Box<dyn Error>> {
        let mut child = std::process::Command::new(std::env::current_exe()?);
        let output = child
            .args(["--mcpu", &self.mcpu.to_string(), "--child"])
            .arg(path)
            .output()?;
        match String::from_utf8(output.stdout)?
            .split_whitespace()
            .collect::<Vec<_>>()[..]
        {
            [time, memory, stage] => Ok(Figures {
                milliseconds: time.parse()?,
                megabytes: memory.parse()?,
                slowest_stage: stage.to_owned(),
            }),
            _ => Err(format!(
                "{}: {}",
                path.display(),
                String::from_utf8_lossy(&output.stderr).trim()
            )
            .into()),
        }
    }

    fn compile(&self, path: &Path) -> Result<(), Box<dyn Error>> {
        let (text, mut options) = (std::fs::read(path)?, Options::new(self.mcpu));
        options.testing.time_stages = true;
        let (mut compiler, mut result) = (Compiler::new(), Ok(()));
        let time =
            microseconds(|| result = compiler.compile(Source::new(&text), &options).map(drop));
        result?;
        let status = std::fs::read_to_string("/proc/self/status")?;
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"));
        let kibibytes: f64 = peak
            .ok_or("the system does not tell the peak of resident memory")?
            .parse()?;
        let slowest = Stage::ALL
            .into_iter()
            .max_by_key(|&stage| compiler.time_in(stage))
            .map_or("", Stage::name);
        println!("{} {} {slowest}", time / 1e3, kibibytes * 1024.0 / 1e6);
        Ok(())
    }
}
