//! A sampler's descriptor, and which texels it reads with what weights.

use smallvec::{SmallVec, smallvec};

use super::descriptor::Field;
use crate::Fault;

pub(super) const WRAP: [Field; 3] = [Field(0, 3), Field(3, 3), Field(6, 3)];
const COMPARISON: Field = Field(12, 3);
pub(super) const UNNORMALIZED: Field = Field(15, 1);
const TRUNCATES: Field = Field(27, 1);
const REDUCTION: Field = Field(29, 2);
pub(super) const MAX_LEVEL: Field = Field(44, 12);
pub(super) const MAGNIFY: Field = Field(84, 2);
pub(super) const MINIFY: Field = Field(86, 2);
const DEPTH_FILTER: Field = Field(88, 2);
const BORDER: Field = Field(126, 2);

pub(super) const REPEAT: u32 = 0;
pub(super) const MIRROR: u32 = 1;
pub(super) const TO_EDGE: u32 = 2;
const MIRROR_ONCE_TO_EDGE: u32 = 3;
pub(super) const TO_BORDER: u32 = 6;
const MIRROR_ONCE_TO_BORDER: u32 = 7;

/// A position is rounded to this fraction of a texel.
const STEPS: f64 = 256.0;

#[derive(Clone, Copy)]
pub(crate) struct Filter([u32; 4]);

/// A texel along one axis, or `None` for the border, and its weight.
pub(crate) type Tap = (Option<u32>, f64);

impl Filter {
    pub fn decode(words: [u32; 4]) -> Result<Filter, Fault> {
        let is_plain = WRAP.iter().all(|wrap| !matches!(wrap.small(&words), 4 | 5))
            && [MAGNIFY, MINIFY]
                .iter()
                .all(|filter| filter.get(&words) < 2)
            && REDUCTION.get(&words) == 0
            && BORDER.get(&words) != 3;
        is_plain.then_some(Filter(words)).ok_or_else(|| {
            Fault::Unsupported(
                "a sampler with anisotropy, a reduction, half borders or a table of colours"
                    .to_owned(),
            )
        })
    }

    /// Whether it interpolates, when it magnifies and when it minifies.
    pub fn is_linear(self) -> [bool; 2] {
        [MAGNIFY, MINIFY].map(|filter| filter.get(&self.0) == 1)
    }

    pub fn is_normalized(self) -> bool {
        UNNORMALIZED.get(&self.0) == 0
    }

    /// Whether a channel of the border is 1, and not 0.
    pub fn border(self, channel: usize) -> bool {
        BORDER.small(&self.0) > u32::from(channel < 3)
    }

    /// The three bits allow less, equal and greater.
    pub fn passes(self, reference: f32, texel: f32) -> bool {
        let allowed = COMPARISON.small(&self.0);
        reference
            .partial_cmp(&texel)
            .map_or(allowed == 5 || allowed == 7, |order| {
                allowed >> (order as i32 + 1) & 1 != 0
            })
    }

    /// The texels around a position, which counts texels, along an axis of `size`.
    pub fn taps(
        self,
        axis: usize,
        position: f64,
        size: u32,
        is_linear: bool,
    ) -> SmallVec<[Tap; 2]> {
        let is_linear = match DEPTH_FILTER.small(&self.0) {
            own @ 1.. if axis == 2 => own == 2,
            _ => is_linear,
        };
        let exact = if position.is_nan() {
            0.0
        } else {
            position.clamp(-1e9, 1e9)
        };
        let rounded = (exact * STEPS).round() / STEPS;
        if !is_linear {
            let position = if TRUNCATES.get(&self.0) != 0 {
                exact
            } else {
                rounded
            };
            return smallvec![(self.wrap(axis, position.floor() as i64, size), 1.0)];
        }
        let first = (rounded - 0.5).floor();
        let fraction = rounded - 0.5 - first;
        smallvec![
            (self.wrap(axis, first as i64, size), 1.0 - fraction),
            (self.wrap(axis, first as i64 + 1, size), fraction)
        ]
    }

    fn wrap(self, axis: usize, index: i64, size: u32) -> Option<u32> {
        let (size, reflected) = (i64::from(size), index.max(-1 - index));
        let index = match WRAP[axis].small(&self.0) {
            REPEAT => index.rem_euclid(size),
            MIRROR => (reflected % (2 * size)).min(2 * size - 1 - reflected % (2 * size)),
            TO_EDGE => index.clamp(0, size - 1),
            MIRROR_ONCE_TO_EDGE => reflected.min(size - 1),
            MIRROR_ONCE_TO_BORDER => reflected,
            _ => index,
        };
        (0..size).contains(&index).then_some(index as u32)
    }
}
