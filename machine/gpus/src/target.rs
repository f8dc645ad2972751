//! A processor with its settings.

use crate::{Family, Feature, Generation, Processor};
use std::fmt;

/// What code assumes about XNACK or SRAM ECC. The values are those of the ELF header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Setting {
    /// The processor lacks the feature.
    Unsupported = 0,
    /// The code runs either way.
    Any = 1,
    Off = 2,
    On = 3,
}

impl Setting {
    /// Whether the feature may be on when the code runs.
    pub fn may_be_on(self) -> bool {
        matches!(self, Setting::Any | Setting::On)
    }
}

/// What to generate code for. It prints as a target id, such as `gfx90a:sramecc+:xnack-`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Target {
    pub(crate) processor: &'static Processor,
    pub(crate) generation: Generation,
    pub(crate) family: Family,
    pub(crate) wave_size: u8,
    pub(crate) cu_mode: bool,
    pub(crate) xnack: Setting,
    pub(crate) sramecc: Setting,
}

impl Target {
    /// The processor with LLVM's defaults: waves of 32 and WGP mode where they exist, and code that
    /// runs with XNACK and SRAM ECC on or off.
    pub fn new(processor: &'static Processor) -> Self {
        let any = |feature| {
            if processor.has(feature) {
                Setting::Any
            } else {
                Setting::Unsupported
            }
        };
        let rdna = processor.has(Feature::Wave32);
        Self {
            processor,
            generation: processor.generation,
            family: Family::of(processor),
            wave_size: if rdna { 32 } else { 64 },
            cu_mode: !rdna,
            xnack: any(Feature::Xnack),
            sramecc: any(Feature::SramEcc),
        }
    }

    #[inline]
    pub fn family(self) -> Family {
        self.family
    }

    /// Every supported processor, with its defaults.
    pub fn all() -> impl Iterator<Item = Target> {
        Processor::all().iter().map(Target::new)
    }

    /// One processor for each distinct code generator. The others differ from these only in data.
    pub fn principal() -> impl Iterator<Item = Target> {
        const NAMES: [&str; 12] = [
            "gfx700", "gfx803", "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950",
            "gfx1030", "gfx1100", "gfx1151", "gfx1201",
        ];
        Self::all().filter(|target| NAMES.contains(&target.name()))
    }

    /// The same target with waves of 32 or 64 lanes, if the processor runs those.
    pub fn with_wave_size(self, lanes: u32) -> Option<Self> {
        (lanes == 64 || lanes == 32 && self.has(Feature::Wave32)).then_some(Self {
            wave_size: lanes as u8,
            ..self
        })
    }

    /// The same target in CU mode or WGP mode. Processors before RDNA stay in CU mode.
    pub fn with_cu_mode(self, cu_mode: bool) -> Self {
        Self {
            cu_mode: cu_mode || !self.has(Feature::Wave32),
            ..self
        }
    }

    #[inline]
    pub fn processor(self) -> &'static Processor {
        self.processor
    }

    /// The processor's name, without settings.
    #[inline]
    pub fn name(self) -> &'static str {
        self.processor.name
    }

    #[inline]
    pub fn generation(self) -> Generation {
        self.generation
    }

    #[inline]
    pub fn has(self, feature: Feature) -> bool {
        self.processor.has(feature)
    }

    #[inline]
    pub fn wave_size(self) -> u32 {
        self.wave_size.into()
    }

    #[inline]
    pub fn is_wave64(self) -> bool {
        self.wave_size == 64
    }

    /// How many SGPRs a lane mask takes.
    #[inline]
    pub fn lane_mask_dwords(self) -> u32 {
        self.wave_size() / 32
    }

    /// Whether a work-group stays on one compute unit, and so behind one vector cache.
    #[inline]
    pub fn cu_mode(self) -> bool {
        self.cu_mode
    }

    pub fn xnack(self) -> Setting {
        self.xnack
    }

    pub fn sramecc(self) -> Setting {
        self.sramecc
    }

    /// Whether memory instructions may be replayed, so that they must leave their inputs intact.
    #[inline]
    pub fn xnack_enabled(self) -> bool {
        self.xnack.may_be_on()
    }

    /// Whether a load into one half of a VGPR keeps the other half.
    pub fn d16_loads_keep_other_half(self) -> bool {
        self.has(Feature::D16LoadStore) && !self.sramecc.may_be_on()
    }
}

impl Target {
    /// The pieces of its target id.
    pub fn id_parts(self) -> [&'static str; 3] {
        let spelled = |setting, on, off| match setting {
            Setting::On => on,
            Setting::Off => off,
            Setting::Any | Setting::Unsupported => "",
        };
        [
            self.name(),
            spelled(self.sramecc, ":sramecc+", ":sramecc-"),
            spelled(self.xnack, ":xnack+", ":xnack-"),
        ]
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id_parts()
            .into_iter()
            .try_for_each(|part| f.write_str(part))
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{self} (wave{}, {} mode)",
            self.wave_size,
            if self.cu_mode { "CU" } else { "WGP" }
        )
    }
}
