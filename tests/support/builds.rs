//! The ways in which a suite compiles each input.

use crate::{paths, suite};
use rgcn::{Compiler, OptLevel, Options, Source};
use rgcn_gpus::Target;
use std::cell::RefCell;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Build {
    O0,
    O2,
    /// `-O2` with as few registers as will do.
    Spilling,
}

impl Build {
    pub const ALL: [Build; 3] = [Build::O0, Build::O2, Build::Spilling];

    /// Those named in `RGCN_BUILDS`, or else all. With `RGCN_BUILDS=llvm` only LLVM's code runs.
    pub fn selected() -> Vec<Build> {
        let names = suite::list("RGCN_BUILDS");
        let known =
            |name: &String| name == "llvm" || Self::ALL.iter().any(|build| build.to_string() == *name);
        assert!(names.iter().flatten().all(known), "RGCN_BUILDS takes O0, O2, spilling and llvm");
        let named = |build: &Build| names.as_ref().is_none_or(|names| names.contains(&build.to_string()));
        Self::ALL.into_iter().filter(named).collect()
    }

    /// The options of this build, with the IR verifier and the allocation checker on.
    pub fn options(self, target: Target) -> Options {
        let mut options = Options::new(target.into());
        options.opt_level = if self == Build::O0 { OptLevel::O0 } else { OptLevel::O2 };
        options.testing.verify = true;
        options.testing.force_spills = self == Build::Spilling;
        options
    }

    /// rgcn's code object for a module.
    pub fn compile(self, source: &[u8], target: Target) -> Result<Vec<u8>, String> {
        compile(source, &self.options(target))
    }

    /// Keeps a module and rgcn's listing for it under `target/failures`, and says where.
    pub fn keep(self, name: &str, source: &[u8], target: Target) -> String {
        let path = paths::keep(&format!("{name}.ll"), source);
        let listing = suite::guarded(|| {
            Compiler::new()
                .assembly(Source::new(source), &self.options(target))
                .map_err(|error| error.to_string())
        });
        if let Ok(listing) = listing {
            paths::keep(&format!("{name}.{}.{self}.s", suite::label(target)), listing);
        }
        format!("kept as {}", path.display())
    }
}

impl fmt::Display for Build {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Build::O0 => "O0",
            Build::O2 => "O2",
            Build::Spilling => "spilling",
        })
    }
}

/// Compiles with this thread's compiler, so that state left over from another module shows. A panic comes
/// back as an error.
pub fn compile(source: &[u8], options: &Options) -> Result<Vec<u8>, String> {
    thread_local!(static COMPILER: RefCell<Option<Compiler>> = const { RefCell::new(None) });
    suite::guarded(|| {
        let mut compiler = COMPILER.take().unwrap_or_default();
        let result = compiler.compile(Source::new(source), options);
        COMPILER.set(Some(compiler));
        result.map(rgcn::CodeObject::into_bytes).map_err(|error| error.to_string())
    })
}
