//! SMEM, DS, flat, global, scratch and MUBUF.

use rgcn_gpus::Family;

use super::{Encoded, Encoder, Problem, require};
use crate::layout::{self, Field, MemoryLayout, NO_BASE, SEGMENTS, code};
use crate::table::{VARIANT, Varying, flag};
use crate::{BufferAddressing, Cache, Format, Operand, OperandClass, Reg, RegFile};

impl Encoder<'_> {
    pub(super) fn memory(&self) -> Result<Encoded, Problem> {
        let (format, mods) = (self.row.format, self.inst.mods);
        let layout = MemoryLayout::of(format, self.family);
        let mut encoded = Encoded {
            words: [layout.prefix, 0, 0, 0],
            len: layout.dwords,
        };
        let words = &mut encoded.words;

        let to_lds = self.row.has(flag::LDS) && self.number & VARIANT != 0;
        layout.opcode.put(
            words,
            if to_lds {
                self.number & !VARIANT
            } else {
                self.number
            },
        );
        layout.lds.put(words, to_lds.into());
        self.cache_policy(layout, words)?;
        require(
            layout::offsets(self.inst.opcode, *self.target).contains(mods.offset().into()),
            Problem::Offset,
        )?;
        require(
            format == Format::Mubuf || mods.addressing() == BufferAddressing::Off,
            Problem::Modifier,
        )?;
        layout.result.put(words, self.defs[0]);
        if format == Format::Smem {
            let literal = self.smem(layout, words)?;
            return Ok(encoded.followed_by(literal));
        }

        layout.offset.put(words, mods.offset() as u32);
        layout.address.put(words, self.srcs[0]);
        self.data_file(layout, words)?;
        match format {
            Format::Ds => {
                let swap = usize::from(self.row.has_on(Varying::Swapped, self.family));
                layout.data.put(words, self.srcs[1 + swap]);
                layout.second_data.put(words, self.srcs[2 - swap]);
            }
            Format::Mubuf => self.mubuf(layout, words)?,
            _ => self.flat(layout, words)?,
        }
        Ok(encoded)
    }

    #[inline]
    pub(super) fn cache_policy(
        &self,
        layout: &MemoryLayout,
        words: &mut [u32; 4],
    ) -> Result<(), Problem> {
        let mut cache = self.inst.mods.cache;
        if self.row.has(flag::ATOMIC) && self.row.format != Format::Ds {
            let returns = self.inst.defs[0].is_some();
            require(
                !returns || !self.row.has_on(Varying::NoReturn, self.family),
                Problem::Definition(0),
            )?;
            let is_meaningless = match self.family {
                Family::Gfx90a => cache.contains(Cache::SC1),
                Family::Gfx10 => cache.contains(Cache::DLC),
                // The third bit of the hint defers the operation.
                Family::Gfx12 => returns && cache.contains(Cache::DLC),
                _ => false,
            };
            require(!is_meaningless, Problem::Modifier)?;
            cache.set(Cache::GLC, returns);
        }
        if cache.is_empty() {
            return Ok(());
        }
        if self.row.src_count == 0 {
            let is_scoped = self.family == Family::Gfx12
                || self.family.is_cdna3() && !cache.contains(Cache::NT);
            require(is_scoped && self.inst.opcode.is_vmem(), Problem::Modifier)?;
        }
        let bits = u32::from(cache.bits());
        let [first, second, third] = layout.policy;
        let values = [
            bits & 1,
            bits >> 1 & 1,
            bits >> 2 & 1,
            bits >> 3 & 3,
            bits >> 5,
        ];
        for (field, value) in [first, second, third, layout.scope, layout.sc1]
            .into_iter()
            .zip(values)
        {
            put_checked(field, words, value, Problem::Modifier)?;
        }
        Ok(())
    }

    /// One bit says whether all of the data is in VGPRs or in AGPRs.
    #[inline]
    fn data_file(&self, layout: &MemoryLayout, words: &mut [u32; 4]) -> Result<(), Problem> {
        require(
            self.inst.srcs[0]
                .reg()
                .is_none_or(|reg| reg.file == RegFile::Vgpr),
            Problem::Source(0),
        )?;
        let mut file = self.inst.defs[0].map(|def| def.file);
        for position in 1..self.row.src_count {
            if let Some(reg) = self.inst.srcs[usize::from(position)]
                .reg()
                .filter(|reg| reg.is_vector())
            {
                require(
                    *file.get_or_insert(reg.file) == reg.file,
                    Problem::Source(position),
                )?;
            }
        }
        put_checked(
            layout.acc,
            words,
            u32::from(file == Some(RegFile::Agpr)),
            Problem::NoSuchEncoding,
        )
    }

    fn null(&self) -> Option<u32> {
        Reg::NULL.scalar_code(*self.target)
    }

    /// Returns the literal that holds a long offset on gfx7.
    fn smem(&self, layout: &MemoryLayout, words: &mut [u32; 4]) -> Result<Option<u32>, Problem> {
        let offset = self.inst.mods.offset() as u32;
        if self.row.src_count == 0 {
            return require(offset == 0, Problem::Offset).map(|()| None);
        }
        match self.literal {
            // A prefetch has its constant length in the place of a result.
            Some(length) => {
                require(length < 32, Problem::Constant(2))?;
                require(self.inst.mods.cache.is_empty(), Problem::Modifier)?;
                layout.result.put(words, length);
            }
            None => require(
                self.inst.defs[0].is_some_and(|def| !def.overlaps(Reg::EXEC) && def != Reg::M0),
                Problem::Definition(0),
            )?,
        }
        put_checked(
            layout.base,
            words,
            self.srcs[0] >> layout.base_shift,
            Problem::Source(0),
        )?;
        require(self.srcs[1] < 128, Problem::Source(1))?;
        match (self.inst.srcs[1].reg().map(|_| self.srcs[1]), self.null()) {
            (register, Some(null)) => {
                layout.offset.put(words, offset);
                layout.scalar_offset.put(words, register.unwrap_or(null));
            }
            (Some(register), None) if offset == 0 => layout.offset.put(words, register),
            (Some(register), None) => {
                put_checked(layout.has_scalar_offset, words, 1, Problem::Offset)?;
                layout.is_immediate.put(words, 1);
                layout.offset.put(words, offset);
                layout.scalar_offset.put(words, register);
            }
            (None, None) if self.family == Family::Gfx7 => {
                require(offset.is_multiple_of(4), Problem::Offset)?;
                if !layout.offset.holds(offset / 4) {
                    layout.offset.put(words, code::LITERAL);
                    return Ok(Some(offset / 4));
                }
                layout.is_immediate.put(words, 1);
                layout.offset.put(words, offset / 4);
            }
            (None, None) => {
                layout.is_immediate.put(words, 1);
                layout.offset.put(words, offset);
            }
        }
        Ok(None)
    }

    #[inline]
    fn flat(&self, layout: &MemoryLayout, words: &mut [u32; 4]) -> Result<(), Problem> {
        let format = self.row.format;
        let (has_address, has_base) = (!self.inst.srcs[0].is_none(), !self.inst.srcs[1].is_none());
        layout.segment.put(
            words,
            SEGMENTS
                .iter()
                .position(|&segment| segment == format)
                .unwrap_or(0) as u32,
        );
        layout.data.put(words, self.srcs[2]);
        if format == Format::Scratch {
            let is_either = has_address != has_base || !has_address && self.family == Family::Gfx10;
            require(is_either || layout.has_address.exists(), Problem::Source(1))?;
            layout.has_address.put(words, has_address.into());
        }
        let base = match self.null() {
            null if has_base => {
                Some(self.srcs[1]).filter(|&base| base < NO_BASE && Some(base) != null)
            }
            Some(_)
                if self.family == Family::Gfx10 && format == Format::Scratch && !has_address =>
            {
                Some(NO_BASE)
            }
            Some(null) => Some(null),
            None => Some(if format == Format::Flat { 0 } else { NO_BASE }),
        };
        layout.base.put(words, base.ok_or(Problem::Source(1))?);
        Ok(())
    }

    fn mubuf(&self, layout: &MemoryLayout, words: &mut [u32; 4]) -> Result<(), Problem> {
        use BufferAddressing::*;
        let addressing = self.inst.mods.addressing();
        require(
            (addressing == Off) == self.inst.srcs[0].is_none(),
            Problem::Source(0),
        )?;
        require(self.literal.is_none(), Problem::Literal)?;
        layout
            .offen
            .put(words, matches!(addressing, Offen | Bothen).into());
        layout
            .idxen
            .put(words, matches!(addressing, Idxen | Bothen).into());
        put_checked(
            layout.addr64,
            words,
            (addressing == Addr64).into(),
            Problem::Modifier,
        )?;
        layout.untyped.put(words, 1);
        layout.opcode_high.put(words, self.number >> 8);
        if let (Some(def), Some(data)) = (self.inst.defs[0], self.inst.srcs[3].reg()) {
            require(def.index == data.index, Problem::Definition(0))?;
        }
        if self.row.srcs[3].class != OperandClass::Tied {
            layout.data.put(words, self.srcs[3]);
        }
        require(self.srcs[1] < 124, Problem::Source(1))?;
        layout.base.put(words, self.srcs[1] >> layout.base_shift);
        // gfx12 has no constants here, but null reads as zero.
        let is_zero = self.family == Family::Gfx12 && self.inst.srcs[2] == Operand::imm(0);
        let scalar_offset = self.null().filter(|_| is_zero).unwrap_or(self.srcs[2]);
        put_checked(
            layout.scalar_offset,
            words,
            scalar_offset,
            Problem::Source(2),
        )
    }
}

#[inline]
pub(super) fn put_checked(
    field: Field,
    words: &mut [u32; 4],
    value: u32,
    problem: Problem,
) -> Result<(), Problem> {
    field.put(words, value);
    require(field.holds(value), problem)
}
