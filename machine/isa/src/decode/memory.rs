//! SMEM, DS, flat, global, scratch and MUBUF.

use rgcn_gpus::Family;

use super::{Decoder, vector_file};
use crate::layout::{self, Field, MemoryLayout, NO_BASE, SEGMENTS, code};
use crate::table::{VARIANT, Varying};
use crate::{BufferAddressing, Cache, Format, Inst, MemoryKind, Operand, Reg, RegFile};

impl Decoder {
    pub(super) fn memory(&mut self, mut format: Format) -> Option<Inst> {
        let layout = MemoryLayout::of(format, self.family);
        self.dwords = layout.dwords.into();
        if format == Format::Flat {
            format = *SEGMENTS.get(self.field(layout.segment) as usize)?;
        }
        let to_lds = self.field(layout.lds) != 0;
        let mut inst = self.find(
            format,
            self.field(layout.opcode)
                | self.field(layout.opcode_high) << 8
                | if to_lds { VARIANT } else { 0 },
        )?;
        (self.field(layout.unsupported) == 0).then_some(())?;

        inst.mods.cache = self.cache_policy(layout);
        let is_signed = layout::offsets(inst.opcode, self.target).min < 0;
        let offset = if is_signed {
            layout.offset.get_signed(&self.words)
        } else {
            self.field(layout.offset) as i32
        };
        inst.mods = inst.mods.with_offset(offset);

        let file = vector_file(self.field(layout.acc) != 0);
        let is_atomic = inst.opcode.memory() == Some(MemoryKind::Atomic) && format != Format::Ds;
        if !is_atomic || inst.mods.cache.contains(Cache::GLC) {
            self.set_def(&mut inst, 0, self.field(layout.result), file)?;
        }
        if is_atomic {
            inst.mods.cache.remove(Cache::GLC);
        }
        if !inst.opcode.srcs().is_empty() {
            match format {
                Format::Smem => self.smem(&mut inst, layout),
                Format::Ds => self.ds(&mut inst, layout, file),
                Format::Mubuf => self.mubuf(&mut inst, layout, file),
                _ => self.flat(&mut inst, layout, file),
            }?;
        }
        Some(inst)
    }

    pub(super) fn cache_policy(&self, layout: &MemoryLayout) -> Cache {
        let [first, second, third] = layout.policy.map(|field| self.field(field));
        let cache = first
            | second << 1
            | third << 2
            | self.field(layout.scope) << 3
            | self.field(layout.sc1) << 5;
        Cache::from_bits_retain(cache as u8)
    }

    pub(super) fn field(&self, field: Field) -> u32 {
        field.get(&self.words)
    }

    fn set_vector(
        &mut self,
        inst: &mut Inst,
        position: usize,
        field: Field,
        file: RegFile,
    ) -> Option<()> {
        self.set_src(inst, position, code::FIRST_VGPR + self.field(field), file)
    }

    pub(super) fn set_scalar(&mut self, inst: &mut Inst, position: usize, code: u32) -> Option<()> {
        self.set_src(inst, position, code, RegFile::Sgpr)
    }

    fn is_null(&self, code: u32) -> bool {
        Reg::NULL.scalar_code(self.target) == Some(code)
    }

    fn smem(&mut self, inst: &mut Inst, layout: &MemoryLayout) -> Option<()> {
        self.set_scalar(inst, 0, self.field(layout.base) << layout.base_shift)?;
        let (field, scalar_offset) = (self.field(layout.offset), self.field(layout.scalar_offset));
        let has_scalar_offset = self.field(layout.has_scalar_offset) != 0;
        let (offset, register) = match (self.family, self.field(layout.is_immediate) != 0) {
            (Family::Gfx7, true) => (field as i32 * 4, None),
            (Family::Gfx7, false) if field == code::LITERAL => {
                (i32::try_from(self.literal()?).ok()?.checked_mul(4)?, None)
            }
            _ if !layout.is_immediate.exists() => (inst.mods.offset(), Some(scalar_offset)),
            (_, true) => (
                inst.mods.offset(),
                has_scalar_offset.then_some(scalar_offset),
            ),
            (_, false) => (
                0,
                Some(if has_scalar_offset {
                    scalar_offset
                } else {
                    field & 0x7f
                }),
            ),
        };
        inst.mods = inst.mods.with_offset(offset);
        if inst.opcode.is_prefetch() {
            inst.srcs[2] = Operand::imm(self.field(layout.result) & 31);
        }
        register
            .filter(|&code| !self.is_null(code))
            .map_or(Some(()), |code| self.set_scalar(inst, 1, code))
    }

    fn ds(&mut self, inst: &mut Inst, layout: &MemoryLayout, file: RegFile) -> Option<()> {
        let swap = usize::from(inst.opcode.row().has_on(Varying::Swapped, self.family));
        self.set_vector(inst, 0, layout.address, RegFile::Vgpr)?;
        self.set_vector(inst, 1 + swap, layout.data, file)?;
        self.set_vector(inst, 2 - swap, layout.second_data, file)
    }

    fn flat(&mut self, inst: &mut Inst, layout: &MemoryLayout, file: RegFile) -> Option<()> {
        let base = self.field(layout.base);
        if base != NO_BASE && !self.is_null(base) {
            self.set_scalar(inst, 1, base)?;
        }
        let has_address = match inst.opcode.format() {
            Format::Scratch if layout.has_address.exists() => self.field(layout.has_address) != 0,
            Format::Scratch if self.family == Family::Gfx10 => self.is_null(base),
            Format::Scratch => base == NO_BASE,
            _ => true,
        };
        if has_address {
            self.set_vector(inst, 0, layout.address, RegFile::Vgpr)?;
        }
        self.set_vector(inst, 2, layout.data, file)
    }

    fn mubuf(&mut self, inst: &mut Inst, layout: &MemoryLayout, file: RegFile) -> Option<()> {
        let addressing =
            match [layout.offen, layout.idxen, layout.addr64].map(|field| self.field(field)) {
                [0, 0, 0] => BufferAddressing::Off,
                [1, 0, 0] => BufferAddressing::Offen,
                [0, 1, 0] => BufferAddressing::Idxen,
                [1, 1, 0] => BufferAddressing::Bothen,
                [0, 0, 1] => BufferAddressing::Addr64,
                _ => return None,
            };
        inst.mods = inst.mods.with_addressing(addressing);
        if addressing != BufferAddressing::Off {
            self.set_vector(inst, 0, layout.address, RegFile::Vgpr)?;
        }
        self.set_scalar(inst, 1, self.field(layout.base) << layout.base_shift)?;
        match self.field(layout.scalar_offset) {
            code if self.family == Family::Gfx12 && self.is_null(code) => {
                inst.srcs[2] = Operand::imm(0)
            }
            code => self.set_scalar(inst, 2, code)?,
        }
        self.set_vector(inst, 3, layout.data, file)
    }
}
