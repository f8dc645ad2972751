//! MIMG, VIMAGE and VSAMPLE.

use smallvec::SmallVec;

use super::{Decoder, vector_file};
use crate::layout::{ImageLayout, code};
use crate::{Cache, Dimension, Format, Image, ImageFlags, Inst, MemoryKind, RegFile};

impl Decoder {
    pub(super) fn image(&mut self) -> Option<Inst> {
        let layout = [false, true]
            .map(|has_sampler| ImageLayout::of(self.family, has_sampler))
            .into_iter()
            .find(|layout| (layout.memory.prefix ^ self.words[0]) >> 26 == 0)?;
        let (memory, more) = (&layout.memory, self.field(layout.address_dwords) as usize);
        self.dwords = usize::from(memory.dwords) + more;
        let mut inst = self.find(Format::Image, self.field(memory.opcode))?;
        let has_sampler = inst.opcode.has_sampler();
        let flags =
            (layout.flags.iter().rev()).fold(0, |flags, &field| flags << 1 | self.field(field));
        let flags = ImageFlags::from_bits_retain(flags as u8);
        let is_own = ImageLayout::of(self.family, has_sampler).memory.prefix == memory.prefix;
        let is_known = self.field(memory.unsupported) == 0 && self.dwords <= self.words.len();
        (is_own && is_known && !flags.contains(ImageFlags::R128)).then_some(())?;
        inst.mods = inst
            .mods
            .with_cache(self.cache_policy(memory))
            .with_image(Image {
                channels: self.field(layout.channels) as u8,
                dimension: Dimension::from_bits(self.field(layout.dimension)),
                flags,
            });

        let vector =
            |number: u32, dwords, file| self.register(code::FIRST_VGPR + number, dwords, file);
        let file = vector_file(self.field(memory.acc) != 0);
        let data = vector(
            self.field(memory.data),
            inst.image_data_dwords(self.target),
            file,
        )?;
        match inst.opcode.memory()? {
            MemoryKind::Load => inst.defs[0] = Some(data),
            MemoryKind::Atomic => {
                inst.defs[0] = inst.mods.cache.contains(Cache::GLC).then_some(data);
                inst.mods.cache.remove(Cache::GLC);
                inst.srcs[2] = data.into();
            }
            _ => inst.srcs[2] = data.into(),
        }
        let count = inst.image_address_dwords(self.target);
        if more == 0 && !layout.always_scatters() {
            inst.srcs[0] = vector(self.field(memory.address), count, RegFile::Vgpr)?.into();
        } else {
            let named = usize::from(count).min(layout.most_addresses);
            (layout.always_scatters() || more == (named - 1).div_ceil(4)).then_some(())?;
            let registers = (0..usize::from(count)).map(|index| {
                let last = index.min(named - 1);
                vector(
                    self.field(layout.address(last)) + (index - last) as u32,
                    1,
                    RegFile::Vgpr,
                )
            });
            let registers: SmallVec<[_; 12]> = registers.collect::<Option<_>>()?;
            inst.scatter_image_address(&registers)?;
        }
        self.set_scalar(&mut inst, 1, self.field(memory.base) << memory.base_shift)?;
        if has_sampler {
            self.set_scalar(
                &mut inst,
                2,
                self.field(layout.sampler) << memory.base_shift,
            )?;
        }
        Some(inst)
    }
}
