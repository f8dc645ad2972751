//! Samples and gathers: the texels that a sampler picks, and their weighted sum.

use rgcn_isa::{Image, ImageFlags, ImageOperation, Level};
use smallvec::{SmallVec, smallvec};

use super::image::Address;
use super::texels::{Texel, Texels};
use crate::Fault;
use crate::image::descriptor::Surface;
use crate::image::filter::{Filter, Tap};
use crate::image::format::whole_dword;
use crate::shadow::{Word, sign_extend};
use crate::wave::Surroundings;

pub(super) struct Lookup<'a> {
    pub surface: &'a Surface,
    pub texels: Texels,
    pub filter: Filter,
    pub operation: ImageOperation,
    pub controls: Image,
}

impl Lookup<'_> {
    /// The result, and the address of a texel that it read.
    pub fn sample(
        &self,
        address: &Address,
        around: &mut Surroundings,
    ) -> Result<(Texel, Option<u64>), Fault> {
        let is_linear = self.operation.gathers || self.is_linear(address)?;
        let [xs, ys, zs] = [0, 1, 2].map(|axis| self.taps(axis, address, is_linear));
        let mut first = None;
        let mut fetch = |[x, y, z]: [Tap; 3]| {
            let at =
                x.0.zip(y.0)
                    .zip(z.0)
                    .map(|((x, y), z)| self.surface.address([x, y, z]));
            first = first.or(at);
            self.texel(at, address, around)
        };
        if self.operation.gathers {
            let (channel, mut result) = (
                self.controls.channels.trailing_zeros() as usize % 4,
                Texel::default(),
            );
            for (word, (x, y)) in result.iter_mut().zip([(0, 1), (1, 1), (1, 0), (0, 0)]) {
                *word = fetch([xs[x], ys[y.min(ys.len() - 1)], zs[0]])?[channel];
            }
            return Ok((result, first));
        } else if xs.len() * ys.len() * zs.len() == 1 {
            let texel = fetch([xs[0], ys[0], zs[0]])?;
            return Ok((texel, first));
        } else if self.texels.format.is_integer() {
            return Err(Fault::Illegal(
                "integer texels cannot be interpolated".to_owned(),
            ));
        }
        let mut sums = [(0.0, 0); 4];
        for taps in zs
            .iter()
            .flat_map(|&z| ys.iter().map(move |&y| (y, z)))
            .flat_map(|(y, z)| xs.iter().map(move |&x| [x, y, z]))
        {
            let weight: f64 = taps.iter().map(|tap| tap.1).product();
            if weight != 0.0 {
                for ((sum, undefined), word) in sums.iter_mut().zip(fetch(taps)?) {
                    *sum += weight * f64::from(f32::from_bits(word.bits as u32));
                    *undefined |= word.undefined;
                }
            }
        }
        Ok((
            sums.map(|(sum, undefined)| whole_dword(undefined, (sum as f32).to_bits().into())),
            first,
        ))
    }

    /// With one level, the level of detail only chooses between the two filters.
    fn is_linear(&self, address: &Address) -> Result<bool, Fault> {
        let [magnifying, minifying] = self.filter.is_linear();
        match self.operation.level {
            Level::Given if f32::from_bits(address.level) > 0.0 => Ok(minifying),
            Level::Derivatives | Level::Implicit if magnifying != minifying => Err(
                Fault::Unsupported("a choice between two filters by derivatives".to_owned()),
            ),
            _ => Ok(magnifying),
        }
    }

    fn taps(&self, axis: usize, address: &Address, is_linear: bool) -> SmallVec<[Tap; 2]> {
        let (coordinate, size) = (
            f64::from(f32::from_bits(address.place[axis])),
            self.surface.size[axis],
        );
        if axis >= usize::from(self.surface.dimension.axes()) {
            return smallvec![(
                Some((coordinate.round_ties_even() as u32).min(size - 1)),
                1.0
            )];
        }
        let is_normalized =
            self.filter.is_normalized() && !self.controls.flags.contains(ImageFlags::UNORM);
        let offset = sign_extend(u64::from(address.offsets >> (8 * axis) & 63), 6);
        let position = coordinate * if is_normalized { size.into() } else { 1.0 } + offset as f64;
        self.filter.taps(axis, position, size, is_linear)
    }

    /// Without an address it is the border.
    fn texel(
        &self,
        at: Option<u64>,
        address: &Address,
        around: &mut Surroundings,
    ) -> Result<Texel, Fault> {
        let border = |channel| match self.texels.component(channel) {
            Some(_) if self.filter.border(channel) => self.texels.format.one(),
            Some(_) => Word::default(),
            None => self.texels.constant(channel),
        };
        let texel = at.map_or_else(
            || Ok(std::array::from_fn(border)),
            |at| self.texels.load(at, around),
        )?;
        if !self.operation.compares {
            return Ok(texel);
        }
        let passes = self.filter.passes(
            f32::from_bits(address.reference),
            f32::from_bits(texel[0].bits as u32),
        );
        Ok([whole_dword(texel[0].undefined, f32::from(passes).to_bits().into()); 4])
    }
}
