//! The modules to compare on, and their launches.

use rgcn_gpus::Target;
use rgcn_sim::object::Kernel;
use rgcn_sim::{Arg, CodeObject};
use rgcn_tests::corpus::{File, FrontEnd};
use rgcn_tests::element::Element;
use rgcn_tests::trial::Trial;
use rgcn_tests::{kernels, llvm, paths, suite};
use std::path::{Path, PathBuf};

pub enum Module {
    /// A file in a folder `FRONT_END/GFX`, which has launches written for it.
    Corpus(File),
    /// Without a trial, launches are guessed from the kernels' arguments.
    Other { name: String, ir: String, target: Target, trial: Option<Box<Trial>> },
}

pub fn read(inputs: &[PathBuf], target: Target) -> Result<Vec<Module>, String> {
    if inputs.is_empty() {
        let own = |kernel: kernels::Kernel| Module::Other {
            name: kernel.name.to_owned(),
            ir: kernel.ir,
            target,
            trial: Some(Box::new(kernel.trial)),
        };
        return Ok(kernels::all().into_iter().map(own).collect());
    }
    let mut modules = Vec::new();
    for input in inputs {
        let input = input.canonicalize().map_err(|error| format!("{}: {error}", input.display()))?;
        let files = if input.is_dir() { paths::files(&input, "ll") } else { vec![input] };
        modules.extend(files.into_iter().map(|path| Module::at(path, target)));
    }
    Ok(modules)
}

impl Module {
    fn at(path: PathBuf, target: Target) -> Module {
        let folder = |level| path.ancestors().nth(level).and_then(Path::file_name)?.to_str();
        let front_end = FrontEnd::ALL.into_iter().find(|front_end| folder(2) == Some(front_end.name()));
        let ir = paths::read_text(&path);
        match front_end.zip(folder(1).and_then(|name| Target::parse(name).ok())) {
            Some((front_end, target)) => Module::Corpus(File { front_end, path, target, ir }),
            None => Module::Other { name: paths::stem(&path), ir, target, trial: None },
        }
    }

    pub fn name(&self) -> String {
        match self {
            Module::Corpus(file) => file.name(),
            Module::Other { name, .. } => name.clone(),
        }
    }

    /// The set of modules whose mean it joins.
    pub fn group(&self) -> String {
        match self {
            Module::Corpus(file) => format!("{}/{}", file.front_end.name(), suite::label(file.target)),
            Module::Other { target, .. } => suite::label(*target),
        }
    }

    pub fn ir(&self) -> &str {
        let (Module::Corpus(File { ir, .. }) | Module::Other { ir, .. }) = self;
        ir
    }

    pub fn target(&self) -> Target {
        let (Module::Corpus(File { target, .. }) | Module::Other { target, .. }) = self;
        *target
    }

    /// A module without a triple is optimised first, as tinygrad's are.
    pub fn llvm_code_object(&self) -> Result<Vec<u8>, String> {
        match self {
            Module::Corpus(file) => file.llvm_code_object(),
            Module::Other { ir, target, .. } if ir.contains("target triple") => {
                llvm::code_object(llvm::without_kernel_twins(&llvm::in_older_syntax(ir)).as_bytes(), *target)
            }
            Module::Other { ir, target, .. } => llvm::code_object(&llvm::optimize(ir.as_bytes())?, *target),
        }
    }

    pub fn trials(&self, object: &CodeObject) -> Vec<Trial> {
        match self {
            Module::Corpus(file) => file.trials(),
            Module::Other { trial: Some(trial), .. } => vec![Trial::clone(trial)],
            Module::Other { trial: None, .. } => object.kernels.iter().filter_map(guess_launch).collect(),
        }
    }
}

/// One work-group, with a buffer of floats for each pointer and 64 for each value.
fn guess_launch(kernel: &Kernel) -> Option<Trial> {
    let metadata = kernel.metadata.as_ref()?;
    let group = metadata.required_group_size.unwrap_or([metadata.max_group_size.min(64), 1, 1]);
    let mut trial = Trial::new(&kernel.name, [1; 3], group);
    (trial.launch.allow_undefined_stores, trial.launch.step_limit) = (true, 10_000_000);
    for argument in metadata.explicit_arguments() {
        trial = match argument.value_kind.as_str() {
            "global_buffer" => trial.random(Element::F32, 1 << 14, 0.5, 2.0),
            _ if argument.is_local() => trial.value(Arg::Local(4096)),
            _ => trial
                .value(Arg::Bytes((0..argument.size).map(|byte| if byte == 0 { 64 } else { 0 }).collect())),
        };
    }
    Some(trial)
}
