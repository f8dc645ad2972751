//! The modules to compare on, and their launches.

use rgcn::Options;
use rgcn_gpus::Target;
use rgcn_sim::object::Kernel;
use rgcn_sim::{Arg, CodeObject};
use rgcn_tests::corpus::{File, FrontEnd};
use rgcn_tests::element::Element;
use rgcn_tests::trial::{Buffers, Trial};
use rgcn_tests::{kernels, llvm, paths, production, suite};
use std::path::{Path, PathBuf};

pub enum Module {
    /// A file in a folder `FRONT_END/GFX`, which has launches written for it.
    Corpus(File),
    /// One that comes with its maker's code object, and the form of its IR that is wanted.
    Production(production::Kernel, String),
    Other {
        name: String,
        set: String,
        ir: String,
        /// What rgcn compiles in its place.
        raw: Option<String>,
        target: Target,
        launches: Launches,
    },
}

pub enum Launches {
    Written(Box<Trial>),
    /// From the kernels' arguments, and from the module's entry in a `launch.json` beside it.
    Guessed(serde_json::Value),
}

pub fn read(inputs: &[PathBuf], target: Target, is_raw: bool) -> Result<Vec<Module>, String> {
    if inputs.is_empty() {
        let own = |kernel: kernels::Kernel| Module::Other {
            name: kernel.name.to_owned(),
            set: suite::label(target),
            ir: kernel.ir,
            raw: None,
            target,
            launches: Launches::Written(Box::new(kernel.trial)),
        };
        return Ok(kernels::all().into_iter().map(own).collect());
    }
    let mut modules = Vec::new();
    for input in inputs {
        let input = input
            .canonicalize()
            .map_err(|error| format!("{}: {error}", input.display()))?;
        let is_folder = input.is_dir();
        let files = if is_folder {
            paths::files(&input, "ll")
        } else {
            vec![input]
        };
        for path in files {
            let optimized = path.with_extension("").with_extension("ll");
            match production::Kernel::at(&optimized) {
                // A folder has each kernel in both forms.
                Some(kernel) if !kernel.has_launch() || is_folder && path != optimized => {}
                Some(kernel) => {
                    let ir = kernel.ir(is_raw || path != optimized);
                    modules.push(Module::Production(kernel, ir));
                }
                None if is_folder && path != optimized && optimized.exists() => {}
                None => modules.push(Module::at(path, target, is_raw)),
            }
        }
    }
    Ok(modules)
}

impl Module {
    fn at(path: PathBuf, target: Target, is_raw: bool) -> Module {
        let folder = |level| {
            path.ancestors()
                .nth(level)
                .and_then(Path::file_name)?
                .to_str()
        };
        let front_end = FrontEnd::ALL
            .into_iter()
            .find(|front_end| folder(2) == Some(front_end.name()));
        let ir = paths::read_text(&path);
        let (set, target) = match (
            front_end,
            folder(1).and_then(|name| Target::parse(name).ok()),
        ) {
            (Some(front_end), Some(target)) => {
                return Module::Corpus(File {
                    front_end,
                    path,
                    target,
                    ir,
                });
            }
            (_, Some(target)) => (
                format!("{}/{}", folder(2).unwrap_or(""), suite::label(target)),
                target,
            ),
            (_, None) => (suite::label(target), target),
        };
        let (stem, entries) = (
            paths::stem(&path),
            std::fs::read(path.with_file_name("launch.json")),
        );
        let entries = entries
            .ok()
            .and_then(|text| serde_json::from_slice::<serde_json::Value>(&text).ok());
        let launches = Launches::Guessed(entries.unwrap_or_default()[&stem].take());
        Module::Other {
            name: format!("{set}/{stem}"),
            set,
            ir,
            raw: Some(path.with_extension("raw.ll"))
                .filter(|raw| is_raw && raw.exists())
                .map(|raw| paths::read_text(&raw)),
            target,
            launches,
        }
    }

    pub fn name(&self) -> String {
        match self {
            Module::Corpus(file) => file.name(),
            Module::Production(kernel, _) => kernel.name(),
            Module::Other { name, .. } => name.clone(),
        }
    }

    /// The set of modules whose mean it joins.
    pub fn group(&self) -> String {
        match self {
            Module::Corpus(file) => {
                format!("{}/{}", file.front_end.name(), suite::label(file.target))
            }
            Module::Production(kernel, _) => kernel.group(),
            Module::Other { set, .. } => set.clone(),
        }
    }

    pub fn ir(&self) -> &str {
        let (Module::Corpus(File { ir, .. })
        | Module::Production(_, ir)
        | Module::Other { raw: Some(ir), .. }
        | Module::Other { ir, .. }) = self;
        ir
    }

    pub fn target(&self) -> Target {
        let (Module::Corpus(File { target, .. })
        | Module::Production(production::Kernel { target, .. }, _)
        | Module::Other { target, .. }) = self;
        *target
    }

    pub fn options(&self) -> Result<Options, String> {
        let options = Options::new(self.target().into());
        match self {
            Module::Production(kernel, _) => kernel.options(options),
            _ => Ok(options),
        }
    }

    pub fn compare(
        &self,
        trial: &Trial,
        expected: &Buffers,
        found: &Buffers,
    ) -> Result<(), String> {
        match self {
            Module::Production(..) => production::compare(trial, expected, found),
            _ => trial.compare(expected, found),
        }
    }

    /// A module without a triple is optimised first, as tinygrad's are.
    pub fn llvm_code_object(&self) -> Result<Vec<u8>, String> {
        match self {
            Module::Corpus(file) => file.llvm_code_object(),
            Module::Production(kernel, _) => kernel.makers_code_object(),
            Module::Other { ir, target, .. } if ir.contains("target triple") => llvm::code_object(
                llvm::without_kernel_twins(&llvm::in_older_syntax(ir)).as_bytes(),
                *target,
            ),
            Module::Other { ir, target, .. } => {
                llvm::code_object(&llvm::optimize(ir.as_bytes())?, *target)
            }
        }
    }

    pub fn trials(&self, object: &CodeObject) -> Result<Vec<Trial>, String> {
        Ok(match self {
            Module::Corpus(file) => file.trials(),
            Module::Production(kernel, _) => vec![kernel.trial(object)?],
            Module::Other {
                launches: Launches::Written(trial),
                ..
            } => vec![Trial::clone(trial)],
            Module::Other {
                launches: Launches::Guessed(entry),
                ..
            } => object
                .kernels
                .iter()
                .filter_map(|kernel| guess_launch(kernel, entry))
                .collect(),
        })
    }
}

/// One work-group, with 64 for each value and a buffer for each pointer: of floats, unless `entry`
/// names its elements.
fn guess_launch(kernel: &Kernel, entry: &serde_json::Value) -> Option<Trial> {
    let metadata = kernel.metadata.as_ref()?;
    let size = if metadata.max_group_size <= 256 {
        metadata.max_group_size
    } else {
        64
    };
    let mut trial = Trial::new(
        &kernel.name,
        [1; 3],
        metadata.required_group_size.unwrap_or([size, 1, 1]),
    )
    .dynamic_lds(entry["dynamic_lds_bytes"].as_u64().unwrap_or(0) as u32);
    (trial.launch.allow_undefined_stores, trial.launch.step_limit) = (true, 10_000_000);
    for (position, argument) in metadata.explicit_arguments().enumerate() {
        trial = match (
            argument.value_kind.as_str(),
            entry["elements"][position].as_str(),
        ) {
            ("global_buffer", Some("i8")) => trial.random(Element::I8, 1 << 14, 0.0, 99.0),
            ("global_buffer", Some("i32")) => trial.random(Element::I32, 1 << 14, 0.0, 99.0),
            ("global_buffer", Some("fp16")) => trial.random(Element::F16, 1 << 14, 0.5, 2.0),
            ("global_buffer", Some("bf16")) => trial.random(Element::Bf16, 1 << 14, 0.5, 2.0),
            ("global_buffer", _) => trial.random(Element::F32, 1 << 14, 0.5, 2.0),
            _ if argument.is_local() => trial.value(Arg::Local(4096)),
            _ => trial.value(Arg::Bytes(
                (0..argument.size)
                    .map(|byte| if byte == 0 { 64 } else { 0 })
                    .collect(),
            )),
        };
    }
    Some(trial)
}
