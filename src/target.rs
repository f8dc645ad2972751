//! The processor to compile for.

use crate::Error;
use std::fmt;
use std::str::FromStr;

/// A processor with its settings. It is parsed from a target id, such as `gfx1100` or
/// `gfx90a:sramecc+:xnack-`, and prints as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target(pub(crate) rgcn_gpus::Target);

impl Target {
    /// Every supported processor, with its default settings.
    pub fn all() -> impl Iterator<Item = Target> {
        rgcn_gpus::Target::all().map(Target)
    }

    /// Applies a list of attributes in LLVM's spelling, such as `+wavefrontsize64,-xnack`. The attributes are
    /// `wavefrontsize32`, `wavefrontsize64`, `cumode`, `xnack` and `sramecc`.
    pub fn with_attributes(self, list: &str) -> Result<Target, Error> {
        self.0.with_attributes(list).map(Target).map_err(Error::new)
    }

    /// The processor's name, without settings.
    pub fn name(self) -> &'static str {
        self.0.name()
    }

    /// How many lanes a wave has.
    pub fn wave_size(self) -> u32 {
        self.0.wave_size()
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(id: &str) -> Result<Target, Error> {
        rgcn_gpus::Target::parse(id).map(Target).map_err(Error::new)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(feature = "unstable")]
#[doc(hidden)]
impl From<rgcn_gpus::Target> for Target {
    fn from(target: rgcn_gpus::Target) -> Target {
        Target(target)
    }
}
