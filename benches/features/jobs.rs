//! The rows of the table: what each feature does, to which input.

use crate::program::Program;
use rgcn::simulator::Executable;
use rgcn::{Compiler, Library, Options, Source, Target};
use rgcn_tests::paths::device_library;
use rgcn_tests::tools::{CLANG, CLANG_15, LLVM_AS, LLVM_SPIRV, Tool};
use std::path::PathBuf;

pub type Failure = Box<dyn std::error::Error>;

pub const KERNEL: &str = "k0";
/// The value of the kernel's `n`.
pub const TRIPS: u32 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Compile(Emit),
    /// Builds the program, and compiles it.
    Build,
    Check,
    Disassemble,
    Assemble,
    /// Loads a code object, and runs one wave.
    Run,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Emit {
    Hsaco,
    Obj,
    Asm,
}

pub struct Job {
    pub feature: &'static str,
    pub action: Action,
    pub input: Vec<u8>,
    pub target: Target,
    /// Options by the names that all interfaces share.
    pub settings: Vec<(&'static str, &'static str)>,
    pub libraries: Vec<PathBuf>,
    /// How many machine instructions the job writes or reads.
    pub instructions: usize,
}

impl Job {
    pub fn options(&self) -> Result<Options, Failure> {
        let mut options = Options::new(self.target);
        for (name, value) in &self.settings {
            options.set(name, value)?;
        }
        for path in &self.libraries {
            options.libraries.push(Library::new(std::fs::read(path)?));
        }
        Ok(options)
    }
}

fn clang(tool: Tool, more: &str, source: &str) -> Result<Vec<u8>, String> {
    let arguments = format!("-x cl -cl-std=CL2.0 -O2 -emit-llvm -o - - {more}");
    tool.run(&arguments.split(' ').collect::<Vec<_>>(), source.as_bytes())
}

fn count_instructions(code_object: &[u8]) -> Result<usize, Failure> {
    let listing = Executable::parse(code_object)?.disassemble();
    let is_instruction =
        |line: &&str| line.starts_with(char::is_whitespace) && !line.contains("s_code_end");
    Ok(listing.lines().filter(is_instruction).count())
}

/// The jobs for one program. The first is the plain path. `many` is a module of many kernels.
pub fn jobs(program: &Program, many: &[Program], target: Target) -> Result<Vec<Job>, Failure> {
    let source = program.opencl(KERNEL);
    let for_gpu = format!(
        "-S -nogpulib -target amdgcn-amd-amdhsa -mcpu={}",
        target.name()
    );
    let text = clang(CLANG, &for_gpu, &source)?;
    let with_lines = clang(CLANG, &format!("{for_gpu} -gline-tables-only"), &source)?;
    let bitcode = LLVM_AS.run(&["-o", "-"], &text)?;
    let spir = clang(
        CLANG_15,
        "-c -target spir64 -Xclang -no-opaque-pointers",
        &source,
    )?;
    let spirv = LLVM_SPIRV.run(&["-o", "-"], &spir)?;
    let sources = many.iter().enumerate();
    let sources: String = sources
        .map(|(at, each)| each.opencl(&format!("k{at}")))
        .collect();
    let kernels = clang(CLANG, &for_gpu, &sources)?;

    let (mut compiler, options) = (Compiler::new(), Options::new(target));
    let ir = compiler.ir(Source::new(&text), &options)?.into_bytes();
    let listing = compiler
        .assembly(Source::new(&text), &options)?
        .into_bytes();
    let object = compiler.compile(Source::new(&text), &options)?.into_bytes();

    let job = |feature, action, input: &[u8]| Job {
        feature,
        action,
        input: input.to_vec(),
        target,
        settings: Vec::new(),
        libraries: Vec::new(),
        instructions: 0,
    };
    let compile = |feature, input: &[u8]| job(feature, Action::Compile(Emit::Hsaco), input);
    let setting = |name, value, job| Job {
        settings: vec![(name, value)],
        ..job
    };
    let mut jobs = vec![
        compile("Text", &text),
        compile("Bitcode", &bitcode),
        compile("SPIR-V", &spirv),
        compile("`.rir`", &ir),
        job("The builder", Action::Build, &[]),
        setting("opt-level", "0", compile("`-O0`", &text)),
        setting("line-tables", "true", compile("`-g`", &with_lines)),
        Job {
            libraries: ["opencl", "ocml", "ockl"].map(device_library).into(),
            ..compile("`--link`", &text)
        },
        job("`--emit obj`", Action::Compile(Emit::Obj), &text),
        job("`--emit asm`", Action::Compile(Emit::Asm), &text),
        setting(
            "threads",
            "2",
            compile("Many kernels, two threads", &kernels),
        ),
        job("`check`", Action::Check, &object),
        job("`disasm`", Action::Disassemble, &object),
        job("`asm`", Action::Assemble, &listing),
        job("`run`", Action::Run, &object),
    ];
    for job in &mut jobs {
        let options = job.options()?;
        job.instructions = match job.action {
            // It also has the functions that the module exports.
            Action::Compile(Emit::Obj) => {
                count_instructions(&compiler.relocatable(Source::new(&job.input), &options)?)
            }
            Action::Compile(_) => {
                count_instructions(compiler.compile(Source::new(&job.input), &options)?.bytes())
            }
            Action::Build => {
                let module = program.build(KERNEL);
                count_instructions(compiler.compile((&module).into(), &options)?.bytes())
            }
            _ => count_instructions(&object),
        }?;
    }
    Ok(jobs)
}
