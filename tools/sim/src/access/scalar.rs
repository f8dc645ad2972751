//! Loads through the scalar cache, which does not see the stores of the same dispatch.

use rgcn_check::waits::Reach;
use rgcn_gpus::Target;
use rgcn_isa::Inst;

use super::buffer::Resource;
use crate::alu::{Name, Type};
use crate::memory::Memory;
use crate::registers::{Layout, Registers, Storage};
use crate::report::Outcome;
use crate::shadow::Word;
use crate::{Fault, Space, Use};

#[derive(Clone)]
pub(crate) struct ScalarLoad {
    target: Target,
    result: Storage,
    bytes: u32,
    element: Type,
    /// An address, or a descriptor if `is_buffer`.
    base: Storage,
    is_buffer: bool,
    register_offset: Storage,
    offset: i32,
}

impl ScalarLoad {
    pub fn new(inst: &Inst, layout: &Layout) -> ScalarLoad {
        let name = Name::parse(inst.opcode.name(), layout.target);
        let element = if name.source().bits() < 32 {
            name.source()
        } else {
            Type::U32
        };
        ScalarLoad {
            target: layout.target,
            result: layout.place(inst.defs[0]),
            bytes: u32::from(inst.opcode.def_dwords(0, layout.target)) * element.bits() / 8,
            element,
            base: layout.place(inst.srcs[0]),
            is_buffer: name.stem.starts_with("buffer"),
            register_offset: layout.place(inst.srcs[1]),
            offset: inst.mods.offset(),
        }
    }

    /// Also returns the first address that is stale, if the load `may_race`.
    pub fn run(
        &self,
        registers: &mut Registers,
        memory: &mut Memory,
        may_race: bool,
    ) -> Outcome<(Reach, Option<u64>)> {
        let register_offset = registers.require(self.register_offset, Use::Address)?;
        let offset = register_offset as i64 + i64::from(self.offset);
        // A negative immediate alone has had its warning, `negative-scalar-offset`: rgcn's first
        // release wrote those.
        if offset < 0 && (self.is_buffer || self.register_offset != Storage::NONE) {
            return Err(Fault::Illegal(
                "the offset of this scalar load may not be negative".to_owned(),
            )
            .into());
        }
        let size = self.bytes.min(4);
        let (base, bytes) = if self.is_buffer {
            let resource = Resource::read(registers, self.base, self.target)?;
            let room = resource
                .bytes()
                .saturating_sub(offset as u64)
                .min(self.bytes.into());
            (resource.base, room as u32 / size * size)
        } else {
            (registers.require(self.base, Use::Address)?, self.bytes)
        };
        let address = base.wrapping_add_signed(offset);
        // The hardware drops the low bits of each part, not those of the sum.
        if (base | register_offset | self.offset as u64) & u64::from(size - 1) != 0 {
            return Err(Fault::Misaligned {
                space: Space::Global,
                address,
                alignment: size,
            }
            .into());
        }
        let source = if bytes == 0 {
            None
        } else {
            Some(memory.for_load(address, bytes)?)
        };
        let stale = source.and_then(|(region, at)| region.first_stored(at, bytes as usize));
        if let Some(address) = stale.filter(|_| !may_race) {
            return Err(Fault::StaleScalarLoad { address }.into());
        }
        for dword in 0..self.bytes.div_ceil(4) as usize {
            let inside = source.filter(|_| 4 * dword < bytes as usize);
            let word = inside.map_or(Word::default(), |(region, at)| {
                region.cells.read(at + 4 * dword, size as usize)
            });
            registers.write_scalar(
                self.result.dword(dword),
                word.map(|bits| self.element.integer(bits) as u64),
            )?;
        }
        let bytes = address..address.wrapping_add(bytes.into());
        Ok((
            Reach {
                bytes,
                ..Reach::default()
            },
            stale,
        ))
    }
}
