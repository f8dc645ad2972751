//! The operands and controls of image instructions.

use std::fmt;

use super::Printer;
use crate::layout::ImageLayout;
use crate::{Dimension, Image, ImageFlags};

impl Printer<'_, '_> {
    pub(super) fn image(&mut self) -> fmt::Result {
        let inst = self.inst;
        let layout = ImageLayout::of(self.family, inst.opcode.has_sampler());
        match inst.defs[0] {
            Some(result) => self.operand(result)?,
            None => self.operand(self.source(2))?,
        }
        let registers = inst.image_address_registers();
        if registers.len() < 2 || inst.image_address().count() == 1 && !layout.always_scatters() {
            self.operand(self.source(0))?;
        } else {
            let (single, tail) =
                registers.split_at(registers.len().min(layout.most_addresses).max(2) - 1);
            self.operand("[")?;
            single
                .iter()
                .try_for_each(|reg| write!(self.f, "{reg}, "))?;
            write!(self.f, "{}]", tail[0].with_count(tail.len() as u8))?;
        }
        self.operand(self.source(1))?;
        if inst.opcode.has_sampler() {
            self.operand(self.source(2))?;
        }
        let Image {
            channels,
            dimension,
            flags,
        } = inst.mods.image();
        self.word_if(channels != 0, format_args!("dmask:{channels:#x}"))?;
        let dimension = Dimension::NAMES[dimension as usize];
        self.word_if(
            layout.dimension.exists(),
            format_args!("dim:SQ_RSRC_IMG_{dimension}"),
        )?;
        for (bit, name) in ImageFlags::NAMES.into_iter().enumerate() {
            self.word_if(flags.bits() >> bit & 1 != 0, name)?;
            if 1 << bit == ImageFlags::UNORM.bits() {
                self.cache_policy()?;
            }
        }
        Ok(())
    }
}
