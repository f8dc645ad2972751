//! Target ids and attribute lists, as LLVM spells them.

use crate::processors::{ALIASES, UNSUPPORTED};
use crate::{Feature, Processor, Setting, Target};
use std::str::FromStr;

/// Why a target id or an attribute list names no target.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TargetError {
    #[error("unknown processor `{name}`; the nearest is `{nearest}`")]
    UnknownProcessor { name: String, nearest: &'static str },
    #[error("`{0}` is an AMD GPU that rgcn does not support")]
    UnsupportedProcessor(String),
    #[error(
        "unknown setting `{0}` in the target id; expected `xnack` or `sramecc`, followed by `+` or `-`"
    )]
    UnknownSetting(String),
    #[error(
        "unknown attribute `{0}`; expected `+` or `-`, followed by `wavefrontsize32`, `wavefrontsize64`, \
         `cumode`, `xnack` or `sramecc`"
    )]
    UnknownAttribute(String),
    #[error("{processor} does not have `{feature}`")]
    MissingFeature {
        processor: &'static str,
        feature: &'static str,
    },
}

impl Target {
    /// Reads a target id such as `gfx1100` or `gfx90a:xnack-:sramecc+`, with or without the triple
    /// before it.
    pub fn parse(id: &str) -> Result<Self, TargetError> {
        let mut parts = id
            .strip_prefix("amdgcn-amd-amdhsa--")
            .unwrap_or(id)
            .split(':');
        let mut target = Target::new(find_processor(parts.next().unwrap_or_default())?);
        for part in parts {
            target = match part {
                "xnack+" | "xnack-" => target.with_xnack(part.ends_with('+'))?,
                "sramecc+" | "sramecc-" => target.with_sramecc(part.ends_with('+'))?,
                _ => return Err(TargetError::UnknownSetting(part.into())),
            };
        }
        Ok(target)
    }

    /// Applies a list such as `+wavefrontsize64,-xnack`, from left to right.
    pub fn with_attributes(mut self, list: &str) -> Result<Self, TargetError> {
        for attribute in list
            .split(',')
            .map(str::trim)
            .filter(|attribute| !attribute.is_empty())
        {
            let on = !attribute.starts_with('-');
            self = match attribute.strip_prefix(['+', '-']).unwrap_or(attribute) {
                name @ ("wavefrontsize32" | "wavefrontsize64") => {
                    let lanes = if on == (name == "wavefrontsize64") {
                        64
                    } else {
                        32
                    };
                    self.with_wave_size(lanes)
                        .ok_or(self.lacks("wavefrontsize32"))?
                }
                "cumode" => self.with_cu_mode(on),
                // Runtimes pass these for every chip, and where there is no such feature it is off.
                "xnack" if !on && !self.has(Feature::Xnack) => self,
                "sramecc" if !on && !self.has(Feature::SramEcc) => self,
                "xnack" => self.with_xnack(on)?,
                "sramecc" => self.with_sramecc(on)?,
                _ => return Err(TargetError::UnknownAttribute(attribute.into())),
            };
        }
        Ok(self)
    }

    fn with_xnack(self, on: bool) -> Result<Self, TargetError> {
        Ok(Self {
            xnack: self.xnack.switched(on).ok_or(self.lacks("xnack"))?,
            ..self
        })
    }

    fn with_sramecc(self, on: bool) -> Result<Self, TargetError> {
        Ok(Self {
            sramecc: self.sramecc.switched(on).ok_or(self.lacks("sramecc"))?,
            ..self
        })
    }

    fn lacks(self, feature: &'static str) -> TargetError {
        TargetError::MissingFeature {
            processor: self.name(),
            feature,
        }
    }
}

impl FromStr for Target {
    type Err = TargetError;

    fn from_str(id: &str) -> Result<Self, TargetError> {
        Self::parse(id)
    }
}

impl Setting {
    fn switched(self, on: bool) -> Option<Self> {
        (self != Setting::Unsupported).then_some(if on { Setting::On } else { Setting::Off })
    }
}

impl Processor {
    /// The processor with this name or alias.
    pub fn named(name: &str) -> Option<&'static Processor> {
        let find = |name: &str| {
            Processor::all()
                .iter()
                // Most names have the same length and start, and differ in their last letters.
                .find(|processor| processor.name.bytes().rev().eq(name.bytes().rev()))
        };
        find(name).or_else(|| find(ALIASES.iter().find(|(alias, _)| *alias == name)?.1))
    }
}

fn find_processor(name: &str) -> Result<&'static Processor, TargetError> {
    if let Some(processor) = Processor::named(name) {
        return Ok(processor);
    }
    if UNSUPPORTED.contains(&name) {
        return Err(TargetError::UnsupportedProcessor(name.into()));
    }
    let lower = name.to_ascii_lowercase();
    let shared_prefix = |known: &str| {
        known
            .bytes()
            .zip(lower.bytes())
            .take_while(|(a, b)| a == b)
            .count()
    };
    let nearest = Processor::all()
        .iter()
        .map(|processor| processor.name)
        .min_by_key(|known| {
            (
                edit_distance(known, &lower),
                std::cmp::Reverse(shared_prefix(known)),
            )
        });
    Err(TargetError::UnknownProcessor {
        name: name.into(),
        nearest: nearest.unwrap_or_default(),
    })
}

fn edit_distance(a: &str, b: &str) -> usize {
    let mut row: Vec<usize> = (0..=a.len()).collect();
    for y in b.bytes() {
        let mut diagonal = row[0];
        row[0] += 1;
        for (i, x) in a.bytes().enumerate() {
            let best = (diagonal + usize::from(x != y))
                .min(row[i] + 1)
                .min(row[i + 1] + 1);
            diagonal = std::mem::replace(&mut row[i + 1], best);
        }
    }
    row[a.len()]
}
