//! The processor to compile for.

use crate::Error;
use rgcn_ir::Module;
use std::fmt;
use std::str::FromStr;

/// A processor with its settings. It is parsed from a target id, such as `gfx1100` or
/// `gfx90a:sramecc+:xnack-`, and prints as one.
///
/// A module may choose the wave size and the CU mode, unless [`Target::with_attributes`] has set
/// them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target(pub(crate) rgcn_gpus::Target, pub(crate) Chosen);

/// The settings that the caller has made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Chosen {
    pub wave_size: bool,
    pub cu_mode: bool,
}

impl Target {
    /// Every supported processor, with its default settings.
    pub fn all() -> impl Iterator<Item = Target> {
        rgcn_gpus::Target::all().map(|target| Target(target, Chosen::default()))
    }

    /// Applies a list of attributes in LLVM's spelling, such as `+wavefrontsize64,-xnack`. The
    /// attributes are `wavefrontsize32`, `wavefrontsize64`, `cumode`, `xnack` and `sramecc`.
    pub fn with_attributes(self, list: &str) -> Result<Target, Error> {
        let wave_size = self.1.wave_size || list.contains("wavefrontsize");
        let chosen = Chosen {
            wave_size,
            cu_mode: self.1.cu_mode || list.contains("cumode"),
        };
        Ok(Target(
            self.0.with_attributes(list).map_err(Error::new)?,
            chosen,
        ))
    }

    /// The processor's name, without settings.
    pub fn name(self) -> &'static str {
        self.0.name()
    }

    /// How many lanes a wave has, unless a module chooses. [`Kernel::wave_size`](crate::Kernel)
    /// tells the outcome.
    pub fn wave_size(self) -> u32 {
        self.0.wave_size()
    }

    /// The most LDS that a work-group may have.
    pub fn max_lds_bytes(self) -> u32 {
        self.0.max_lds_bytes()
    }

    /// The shapes of cooperative matrix that run at the full rate of the matrix unit, for
    /// `vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR`. There are none without such a unit.
    pub fn matrix_shapes(self) -> impl Iterator<Item = crate::MatrixShape> {
        self.0.matrix_shapes()
    }

    /// The target with the settings that a module asks for, where the caller has made none.
    pub(crate) fn for_module(self, module: &mut Module) -> Result<Target, rgcn_ir::Error> {
        let Target(mut target, chosen) = self;
        if let Some(lanes) = module.wave_size.filter(|_| !chosen.wave_size) {
            target = target.with_wave_size(lanes).ok_or_else(|| {
                let (name, own) = (target.name(), target.wave_size());
                crate::source::unplaced(format!(
                    "the module is for waves of {lanes} lanes (`wave_size`), but {name} has none; if it works with waves of {own} too, pass `--mattr +wavefrontsize{own}`"
                ))
            })?;
        }
        module.wave_size = module.wave_size.and(Some(target.wave_size()));
        module.cu_mode &= !chosen.cu_mode;
        Ok(Target(
            target.with_cu_mode(target.cu_mode() || module.cu_mode),
            chosen,
        ))
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(id: &str) -> Result<Target, Error> {
        rgcn_gpus::Target::parse(id)
            .map(|target| Target(target, Chosen::default()))
            .map_err(Error::new)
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
        Target(
            target,
            Chosen {
                wave_size: true,
                cu_mode: true,
            },
        )
    }
}
