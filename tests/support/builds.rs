//! The ways in which a suite compiles each input.

use crate::{judged, paths, suite};
use rgcn::{Compiler, OptLevel, Options, Source};
use rgcn_gpus::Target;
use rgcn_regalloc::Stress;
use std::cell::RefCell;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Build {
    O0,
    O2,
    /// `-O2` with as few registers as will do.
    Spilling,
    /// The same, with every spill in scratch memory.
    SpillingToMemory,
    /// `-O2` with values placed all over a full register file.
    Scattered,
    /// `-O2` with fully linearised control flow.
    Linearized,
}

impl Build {
    /// The builds that every suite runs.
    pub const ALL: [Build; 3] = [Build::O0, Build::O2, Build::Spilling];
    /// Further ways into rare paths.
    pub const RARE: [Build; 3] = [Build::SpillingToMemory, Build::Scattered, Build::Linearized];

    /// Those named in `RGCN_BUILDS`, or else [`Build::ALL`]. With `RGCN_BUILDS=llvm` only LLVM's
    /// code runs.
    pub fn selected() -> Vec<Build> {
        let Some(names) = suite::list("RGCN_BUILDS") else {
            return Self::ALL.into();
        };
        let named = |name: &String| {
            let found = Self::ALL
                .into_iter()
                .chain(Self::RARE)
                .find(|build| build.to_string() == *name);
            found.unwrap_or_else(|| panic!("RGCN_BUILDS: there is no build `{name}`"))
        };
        names
            .iter()
            .filter(|name| *name != "llvm")
            .map(named)
            .collect()
    }

    /// The options of this build, with the IR verifier and the allocation checker on.
    pub fn options(self, target: Target) -> Options {
        let mut options = Options::new(target.into());
        options.opt_level = if self == Build::O0 {
            OptLevel::O0
        } else {
            OptLevel::O2
        };
        options.testing.verify = true;
        options.testing.linearizes_fully = self == Build::Linearized;
        options.testing.stress = match self {
            Build::O0 | Build::O2 | Build::Linearized => Stress::None,
            Build::Spilling => Stress::Spill,
            Build::SpillingToMemory => Stress::SpillToMemory,
            Build::Scattered => Stress::Scatter,
        };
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
            paths::keep(
                &format!("{name}.{}.{self}.s", suite::label(target)),
                listing,
            );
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
            Build::SpillingToMemory => "spilling-to-memory",
            Build::Scattered => "scattered",
            Build::Linearized => "linearized",
        })
    }
}

/// The bytes of [`code_object`].
pub fn compile(source: &[u8], options: &Options) -> Result<Vec<u8>, String> {
    code_object(source, options).map(rgcn::CodeObject::into_bytes)
}

/// Compiles with this thread's compiler, so that state left over from another module shows, and
/// passes the result through the static checker. A panic comes back as an error.
pub fn code_object(source: &[u8], options: &Options) -> Result<rgcn::CodeObject, String> {
    thread_local!(static COMPILER: RefCell<Option<Compiler>> = const { RefCell::new(None) });
    suite::guarded(|| {
        let mut compiler = COMPILER.take().unwrap_or_default();
        let result = compiler.compile(Source::new(source), options);
        COMPILER.set(Some(compiler));
        let code = result.map_err(|error| error.to_string())?;
        let object = rgcn_sim::CodeObject::parse(code.bytes())
            .map_err(|error| format!("internal error: {error}"))?;
        judged::note_emitted(source, &object);
        match rgcn_check::check(&object).findings.first() {
            Some(finding) => Err(format!(
                "internal error: the static checker reports {}",
                finding.describe(&object)
            )),
            None => Ok(code),
        }
    })
}
