//! The `rgcn` command.

use clap::Parser;

/// A pure-Rust AMDGPU back end.
#[derive(Parser)]
#[command(name = "rgcn", version)]
enum Command {
    /// List the processors that rgcn compiles for.
    Targets,
}

fn main() {
    match Command::parse() {
        Command::Targets => rgcn_gpus::Target::all().for_each(|target| println!("{target}")),
    }
}
