//! Times a job through each interface. The answer is in microseconds, or `None` if the interface
//! lacks the feature.

use crate::jobs::{Action, Emit, Failure, Job, KERNEL, TRIPS};
use crate::program::{ELEMENTS, Program};
use rgcn::simulator::{Device, Dispatch, Executable};
use rgcn::{Compiler, Source};
use rgcn_benches::median;
use rgcn_tests::paths::repository;
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_millis(200);
const LEAST_ROUNDS: usize = 5;

/// The median time of `work` by the wall clock, since some jobs have threads or processes.
pub fn time<T>(mut work: impl FnMut() -> Result<T, Failure>) -> Result<Option<f64>, Failure> {
    let (begun, mut times) = (Instant::now(), Vec::new());
    while times.len() < LEAST_ROUNDS || begun.elapsed() < PATIENCE {
        let start = Instant::now();
        drop(black_box(work()?));
        times.push(start.elapsed().as_secs_f64() * 1e6);
    }
    Ok(Some(median(times)))
}

pub fn rust(job: &Job, program: &Program) -> Result<Option<f64>, Failure> {
    let (mut compiler, options) = (Compiler::new(), job.options()?);
    let (input, source) = (&job.input, Source::new(&job.input));
    match job.action {
        Action::Compile(Emit::Hsaco) => time(|| Ok(compiler.compile(source, &options)?)),
        Action::Compile(Emit::Obj) => time(|| Ok(compiler.relocatable(source, &options)?)),
        Action::Compile(Emit::Asm) => time(|| Ok(compiler.assembly(source, &options)?)),
        Action::Build => time(|| Ok(compiler.compile((&program.build(KERNEL)).into(), &options)?)),
        Action::Check => time(|| Ok(Executable::parse(input)?.check()?)),
        Action::Disassemble => time(|| Ok(Executable::parse(input)?.disassemble())),
        Action::Assemble => Ok(None),
        Action::Run => time(|| {
            let mut device = Device::new();
            let mut executable = device.load(input)?;
            let dispatch = Dispatch::new(KERNEL, [1; 3], [32, 1, 1])
                .arg(device.alloc_zeroed(4 * ELEMENTS)?)
                .arg(device.alloc_zeroed(4 * ELEMENTS)?)
                .arg(TRIPS);
            Ok(device.launch(&mut executable, &dispatch)?)
        }),
    }
}

/// The release builds of the other interfaces, and a folder for their files.
pub struct Products {
    pub release: PathBuf,
    folder: TempDir,
}

fn output(command: &mut Command) -> Result<Vec<u8>, Failure> {
    let output = command.stderr(Stdio::inherit()).output()?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(format!("{command:?}: {}", output.status).into()),
    }
}

impl Products {
    pub fn build() -> Result<Products, Failure> {
        let this = std::env::current_exe()?;
        let targets = this.ancestors().nth(2).ok_or("not in Cargo's folder")?;
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(repository());
        cargo.args([
            "build",
            "--release",
            "-prgcn-cli",
            "-prgcn-capi",
            "-prgcn-python",
        ]);
        output(cargo.arg("--target-dir").arg(targets))?;
        let (release, folder) = (targets.join("release"), tempfile::tempdir()?);
        let package = folder.path().join("rgcn");
        std::fs::create_dir(&package)?;
        for entry in std::fs::read_dir(repository().join("python/rgcn"))? {
            let entry = entry?;
            if entry.path().extension().is_some_and(|found| found == "py") {
                std::fs::copy(entry.path(), package.join(entry.file_name()))?;
            }
        }
        std::fs::copy(
            release.join("librgcn_python.so"),
            package.join("_native.abi3.so"),
        )?;
        Ok(Products { release, folder })
    }

    fn input(&self, job: &Job) -> Result<PathBuf, Failure> {
        let path = self.folder.path().join("input");
        std::fs::write(&path, &job.input)?;
        Ok(path)
    }

    pub fn python(&self, job: &Job) -> Result<Option<f64>, Failure> {
        let call = match job.action {
            Action::Compile(Emit::Hsaco) => "compile",
            Action::Compile(Emit::Obj) => "relocatable",
            Action::Compile(Emit::Asm) => "assembly",
            Action::Check => "check",
            Action::Disassemble => "disassemble",
            Action::Run => "run",
            Action::Build | Action::Assemble => return Ok(None),
        };
        let settings: std::collections::HashMap<_, _> = job.settings.iter().copied().collect();
        let description = serde_json::json!({
            "call": call,
            "input": self.input(job)?,
            "target": job.target.to_string(),
            "settings": settings,
            "libraries": job.libraries,
            "elements": ELEMENTS,
            "trips": TRIPS,
            "seconds": PATIENCE.as_secs_f64(),
            "rounds": LEAST_ROUNDS,
        });
        let mut python = Command::new("python3");
        python.env("PYTHONPATH", self.folder.path());
        python.arg(repository().join("benches/features/time_call.py"));
        let printed = output(python.arg(description.to_string()))?;
        Ok(Some(serde_json::from_slice(&printed)?))
    }

    pub fn command(&self, job: &Job) -> Result<Option<f64>, Failure> {
        let words = match job.action {
            Action::Compile(Emit::Hsaco) => "compile",
            Action::Compile(Emit::Obj) => "compile --emit obj",
            Action::Compile(Emit::Asm) => "compile --emit asm",
            Action::Check => "check",
            Action::Disassemble => "disasm",
            Action::Assemble => "asm",
            Action::Run => "run --group-size 32",
            Action::Build => return Ok(None),
        };
        let mut command = Command::new(self.release.join("rgcn"));
        command.args(words.split(' ')).arg(self.input(job)?);
        if matches!(job.action, Action::Compile(_) | Action::Assemble) {
            command.args(["--mcpu", &job.target.to_string(), "-o", "-"]);
        }
        if job.action == Action::Run {
            let buffer = format!("f32x{ELEMENTS}");
            command.args([&buffer, &buffer, &format!("u32={TRIPS}")]);
        }
        for &(name, value) in &job.settings {
            command.arg(match name {
                "opt-level" => format!("-O{value}"),
                "threads" => format!("-j{value}"),
                "line-tables" => "-g".to_owned(),
                _ => return Err(format!("no flag is known for {name}").into()),
            });
        }
        for library in job.libraries.iter().map(PathBuf::as_path) {
            command.args([Path::new("--link"), library]);
        }
        command.stdout(Stdio::null());
        time(|| match command.status()? {
            status if status.success() => Ok(()),
            status => Err(format!("{command:?}: {status}").into()),
        })
    }
}
