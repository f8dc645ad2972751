//! Shows how time and memory grow with the size of the input, for each shape that makes compilers slow.

use clap::Parser;
use peak_alloc::PeakAlloc;
use rgcn::{Compiler, Options, Source, Stage, Target};
use rgcn_benches::microseconds;
use rgcn_tests::shapes::{self, Shape};
use std::path::PathBuf;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

/// A shape whose next size would take longer than this is not taken further.
const PATIENCE_MICROSECONDS: f64 = 20e6;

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
    /// Write the modules into this folder, and time nothing
    #[arg(long, value_name = "DIR")]
    write: Option<PathBuf>,
}

fn main() -> std::io::Result<()> {
    let command = Command::parse();
    let is_wanted =
        |shape: &Shape| command.shapes.is_empty() || command.shapes.iter().any(|name| name == shape.name);
    if let Some(folder) = &command.write {
        std::fs::create_dir_all(folder)?;
        for (shape, &size) in shapes::ALL
            .into_iter()
            .filter(is_wanted)
            .flat_map(|shape| command.sizes.iter().map(move |size| (shape, size)))
        {
            std::fs::write(folder.join(format!("{}-{size}.ll", shape.name)), (shape.generate)(size))?;
        }
        return Ok(());
    }
    println!(
        "{:<15}{:>8}{:>10}{:>8}{:>9}{:>8}  slowest stage",
        "shape", "size", "ms", "growth", "heap MB", "growth"
    );
    shapes::ALL.into_iter().filter(is_wanted).for_each(|shape| command.measure(shape));
    Ok(())
}

impl Command {
    fn measure(&self, shape: Shape) {
        let mut options = Options::new(self.mcpu);
        options.testing.time_stages = true;
        let mut previous: Option<(f64, f64)> = None;
        for &size in &self.sizes {
            let text = (shape.generate)(size);
            let before = HEAP.current_usage();
            HEAP.reset_peak_usage();
            let (mut compiler, mut error) = (Compiler::new(), None);
            let mut once = || microseconds(|| error = compiler.compile(Source::new(&text), &options).err());
            let first = once();
            let megabytes = (HEAP.peak_usage() - before) as f64 / 1e6;
            let time = (0..if first < 1e6 { 4 } else { 0 }).map(|_| once()).fold(first, f64::min);
            if let Some(error) = error {
                return println!("{:<15}{size:>8}  {error}", shape.name);
            }

            let growth = previous.map(|(earlier, smaller)| (time / earlier, megabytes / smaller));
            let [slower, larger] =
                growth.map_or_else(Default::default, |(a, b)| [a, b].map(|ratio| format!("{ratio:.1}")));
            let slowest =
                Stage::ALL.into_iter().max_by_key(|&stage| compiler.time_in(stage)).map_or("", Stage::name);
            println!(
                "{:<15}{size:>8}{:>10.2}{slower:>8}{megabytes:>9.1}{larger:>8}  {slowest}",
                shape.name,
                time / 1e3
            );
            if time * growth.map_or(1.0, |(slower, _)| slower) > PATIENCE_MICROSECONDS {
                return;
            }
            previous = Some((time, megabytes));
        }
    }
}
