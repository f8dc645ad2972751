//! MIMG, VIMAGE and VSAMPLE.

use super::memory::put_checked;
use super::{Encoded, Encoder, Problem, require};
use crate::image::ADDRESS_SOURCES;
use crate::layout::ImageLayout;
use crate::{Encoding, Image, ImageFlags, MemoryKind, Modifiers, OperandClass, Reg, RegFile};

impl Encoder<'_> {
    #[cold]
    pub(super) fn image(&self) -> Result<Encoded, Problem> {
        let inst = self.inst;
        let layout = ImageLayout::of(self.family, inst.opcode.has_sampler());
        let memory = &layout.memory;
        require(inst.encoding == Encoding::Full, Problem::NoSuchEncoding)?;
        let mut encoded = Encoded {
            words: [memory.prefix, 0, 0, 0],
            len: memory.dwords,
        };
        encoded.len += self.image_address(layout, &mut encoded.words)?;
        let words = &mut encoded.words;
        memory.opcode.put(words, self.number);
        self.image_controls(layout, words)?;
        self.cache_policy(memory, words)?;

        let scalar = |position: usize| {
            let dwords = inst.src_dwords(position, *self.target);
            let reg = inst.srcs[position]
                .reg()
                .filter(|reg| reg.is_scalar() && reg.count == dwords);
            let code =
                reg.and_then(|reg| self.scalar_register(reg, OperandClass::ScalarReg, dwords));
            code.map(|code| code >> memory.base_shift)
                .ok_or(Problem::Source(position as u8))
        };
        memory.base.put(words, scalar(1)?);
        let data = if inst.opcode.memory() == Some(MemoryKind::Load) {
            match inst.opcode.has_sampler() {
                true => layout.sampler.put(words, scalar(2)?),
                false => require(inst.srcs[2].is_none(), Problem::Source(2))?,
            }
            self.image_data(inst.defs[0])
                .ok_or(Problem::Definition(0))?
        } else {
            let data = self
                .image_data(inst.srcs[2].reg())
                .ok_or(Problem::Source(2))?;
            let may_return = |def| def == data && inst.opcode.memory() == Some(MemoryKind::Atomic);
            require(inst.defs[0].is_none_or(may_return), Problem::Definition(0))?;
            data
        };
        require(inst.defs[1].is_none(), Problem::Definition(1))?;
        memory.data.put(words, data.index.into());
        put_checked(
            memory.acc,
            words,
            (data.file == RegFile::Agpr).into(),
            Problem::NoSuchEncoding,
        )?;
        Ok(encoded)
    }

    fn image_data(&self, reg: Option<Reg>) -> Option<Reg> {
        let dwords = self.inst.image_data_dwords(*self.target);
        reg.filter(|&reg| {
            reg.is_vector()
                && self
                    .vector_register(reg, OperandClass::Vgpr, dwords)
                    .is_some()
        })
    }

    fn image_controls(&self, layout: &ImageLayout, words: &mut [u32; 4]) -> Result<(), Problem> {
        let (opcode, mods) = (self.inst.opcode, self.inst.mods);
        let Image {
            channels,
            dimension,
            flags,
        } = mods.image();
        let suits = match opcode.memory() {
            Some(MemoryKind::Atomic) => {
                let widths = if opcode.name().ends_with("cmpswap") {
                    [3, 15]
                } else {
                    [1, 3]
                };
                widths.contains(&channels) && !flags.intersects(ImageFlags::D16 | ImageFlags::TFE)
            }
            Some(MemoryKind::Store) => !flags.contains(ImageFlags::TFE),
            _ => opcode.image().is_some_and(|operation| {
                (!operation.gathers || channels.is_power_of_two())
                    && (operation.has_coordinates || !flags.contains(ImageFlags::D16))
            }),
        };
        let own = Modifiers::NONE
            .with_image(mods.image())
            .with_cache(mods.cache);
        // A short descriptor would change the width of its operand.
        require(
            suits && mods == own && !flags.contains(ImageFlags::R128),
            Problem::Modifier,
        )?;
        put_checked(layout.channels, words, channels.into(), Problem::Modifier)?;
        put_checked(layout.dimension, words, dimension as u32, Problem::Modifier)?;
        (layout.flags.into_iter().zip(0..)).try_for_each(|(field, bit)| {
            put_checked(
                field,
                words,
                (flags.bits() >> bit & 1).into(),
                Problem::Modifier,
            )
        })
    }

    /// Returns the number of dwords that it adds.
    fn image_address(&self, layout: &ImageLayout, words: &mut [u32; 4]) -> Result<u8, Problem> {
        let inst = self.inst;
        let pieces = inst.image_address().count();
        for (index, position) in ADDRESS_SOURCES.into_iter().enumerate() {
            let fits = |piece: Reg| {
                let is_tuple_allowed = pieces == 1 || index + 1 == ADDRESS_SOURCES.len();
                piece.file == RegFile::Vgpr
                    && (piece.count == 1 || is_tuple_allowed)
                    && self
                        .vector_register(piece, OperandClass::Vgpr, piece.count)
                        .is_some()
            };
            let src = inst.srcs[position];
            let suits = if index < pieces {
                src.reg().is_some_and(fits)
            } else {
                src.is_none()
            };
            require(suits, Problem::Source(position as u8))?;
        }
        let (registers, needed) = (
            inst.image_address_registers(),
            usize::from(inst.image_address_dwords(*self.target)),
        );
        let has_width =
            registers.len() == needed || registers.len() > needed && !layout.dimension.exists();
        require(has_width, Problem::Source(0))?;
        let named = match pieces {
            1 if !layout.always_scatters() => 1,
            _ => registers.len().min(layout.most_addresses),
        };
        let ends_in_tuple = layout.most_addresses <= 5;
        require(
            pieces == 1 || named > 1 && (ends_in_tuple || named == registers.len()),
            Problem::Source(3),
        )?;
        for (index, register) in registers[..named].iter().enumerate() {
            layout.address(index).put(words, register.index.into());
        }
        let more = if layout.always_scatters() {
            0
        } else {
            (named - 1).div_ceil(4)
        };
        layout.address_dwords.put(words, more as u32);
        Ok(more as u8)
    }
}
