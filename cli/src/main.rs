//! The `rgcn` command.

mod asm;
mod check;
mod compile;
mod disasm;
mod failure;
mod files;
mod progress;
mod run;
mod settings;
mod targets;

use clap::{CommandFactory, Parser};
use std::process::ExitCode;

/// An AMDGPU back end: compiles LLVM IR and SPIR-V to HSA code objects, and runs them with no GPU.
#[derive(Parser)]
#[command(
    name = "rgcn",
    version,
    after_help = "Exit status: 0 for success, 1 for a bad input, 2 for wrong usage."
)]
enum Command {
    Compile(compile::Command),
    /// Launch a kernel on the simulator and print its buffers
    Run(run::Command),
    /// Print the instructions of a code object
    Disasm(disasm::Command),
    /// Assemble a listing to a code object
    Asm(asm::Command),
    /// Look for missing waits, hazards and wrong descriptors in code objects
    Check(check::Command),
    /// List the processors that --mcpu takes
    Targets {
        /// Also list each one's cooperative matrices, as MxNxK and the types of A, B and C
        #[arg(long)]
        matrices: bool,
    },
    /// Print a script that completes this command in a shell
    Completions {
        shell: clap_complete::Shell,
    },
}

/// Describing the other subcommands to the parser takes as long as compiling a small kernel.
#[derive(Parser)]
#[command(name = "rgcn")]
enum OnlyCompile {
    Compile(compile::Command),
}

fn parse() -> Command {
    if std::env::args_os()
        .nth(1)
        .is_none_or(|name| name != "compile")
    {
        return Command::parse();
    }
    let OnlyCompile::Compile(command) = OnlyCompile::parse();
    Command::Compile(command)
}

fn main() -> ExitCode {
    let result = match parse() {
        Command::Compile(command) => command.run(),
        Command::Run(command) => command.run(),
        Command::Disasm(command) => command.run(),
        Command::Asm(command) => command.run(),
        Command::Check(command) => command.run(),
        Command::Targets { matrices } => targets::run(matrices),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "rgcn", &mut script);
            files::print(script)
        }
    };
    result.map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS)
}
