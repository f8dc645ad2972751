//! The operands, offsets and cache policies of memory instructions.

use rgcn_gpus::Family;

use std::fmt;

use super::Printer;
use crate::modifiers::{HINT_NAMES, SCOPE_NAMES};
use crate::table::{VARIANT, Varying};
use crate::{BufferAddressing, Cache, Format, MemoryKind, Operand, OperandClass, Reg};

impl Printer<'_, '_> {
    pub(super) fn memory(&mut self) -> fmt::Result {
        let opcode = self.inst.opcode;
        match opcode.format() {
            Format::Smem => self.smem()?,
            Format::Ds => return self.ds(),
            Format::Image => return self.image(),
            _ if opcode.srcs().is_empty() => {}
            Format::Mubuf => self.mubuf()?,
            _ => self.flat()?,
        }
        self.cache_policy()?;
        let number = opcode.row().number(self.target, self.family).unwrap_or(0);
        self.word_if(opcode.loads_to_lds() && number & VARIANT != 0, "lds")
    }

    fn result(&mut self) -> fmt::Result {
        self.inst.defs[0].map_or(Ok(()), |def| self.operand(def))
    }

    /// A source that the opcode has, which is `off` if the instruction leaves it out.
    fn memory_source(&mut self, position: usize) -> fmt::Result {
        match self.inst.opcode.src(position).class {
            OperandClass::Absent | OperandClass::Tied => Ok(()),
            _ => self.operand(self.source(position)),
        }
    }

    fn smem(&mut self) -> fmt::Result {
        self.result()?;
        if self.inst.opcode.srcs().is_empty() {
            return Ok(());
        }
        self.memory_source(0)?;
        let offset = self.inst.mods.offset() / if self.family == Family::Gfx7 { 4 } else { 1 };
        let (sign, magnitude) = (if offset < 0 { "-" } else { "" }, offset.unsigned_abs());
        if self.inst.opcode.is_prefetch() {
            self.operand(format_args!("{sign}{magnitude:#x}"))?;
            self.operand(self.inst.srcs[1].reg().unwrap_or(Reg::NULL))?;
            return self.memory_source(2);
        }
        if self.inst.srcs[1].is_none() {
            return self.operand(format_args!("{sign}{magnitude:#x}"));
        }
        self.memory_source(1)?;
        self.word_if(offset != 0, format_args!("offset:{sign}{magnitude:#x}"))
    }

    fn ds(&mut self) -> fmt::Result {
        let swap = usize::from(self.inst.opcode.row().has_on(Varying::Swapped, self.family));
        self.result()?;
        [0, 1 + swap, 2 - swap]
            .into_iter()
            .try_for_each(|position| self.memory_source(position))?;
        if self.inst.opcode.has_two_offsets() {
            let [first, second] = self.inst.mods.ds_offsets();
            self.setting("offset0", first)?;
            self.setting("offset1", second)
        } else {
            self.setting("offset", self.inst.mods.offset())
        }
    }

    fn flat(&mut self) -> fmt::Result {
        self.result()?;
        [0, 2, 1]
            .into_iter()
            .try_for_each(|position| self.memory_source(position))?;
        self.setting("offset", self.inst.mods.offset())
    }

    fn mubuf(&mut self) -> fmt::Result {
        match self.inst.srcs[3] {
            Operand::None => self.result()?,
            _ => self.operand(self.source(3))?,
        }
        self.memory_source(0)?;
        self.memory_source(1)?;
        if self.family == Family::Gfx12 && self.inst.srcs[2] == Operand::imm(0) {
            self.operand("null")?;
        } else {
            self.memory_source(2)?;
        }
        self.f.write_str(match self.inst.mods.addressing() {
            BufferAddressing::Off => "",
            BufferAddressing::Offen => " offen",
            BufferAddressing::Idxen => " idxen",
            BufferAddressing::Bothen => " idxen offen",
            BufferAddressing::Addr64 => " addr64",
        })?;
        self.setting("offset", self.inst.mods.offset())
    }

    pub(super) fn cache_policy(&mut self) -> fmt::Result {
        let (kind, mut cache) = (self.inst.opcode.memory(), self.inst.mods.cache);
        if kind == Some(MemoryKind::Atomic) {
            cache.set(Cache::GLC, self.inst.defs[0].is_some());
        }
        if self.family == Family::Gfx12 {
            return self.hint_and_scope(kind, cache.bits());
        }
        let is_cdna3 = self.family.is_cdna3() && self.inst.opcode.is_vmem();
        let names = if is_cdna3 {
            ["sc0", "nt", "dlc", "sc1"]
        } else {
            ["glc", "slc", "dlc", "scc"]
        };
        let mut bits = [Cache::GLC, Cache::SLC, Cache::DLC, Cache::SC1]
            .into_iter()
            .zip(names);
        bits.try_for_each(|(bit, name)| self.word_if(cache.contains(bit), name))
    }

    fn hint_and_scope(&mut self, kind: Option<MemoryKind>, bits: u8) -> fmt::Result {
        let (hint, scope) = (usize::from(bits & 7), usize::from(bits >> 3 & 3));
        let (prefix, names) = HINT_NAMES[match kind {
            Some(MemoryKind::Atomic) => 2,
            Some(MemoryKind::Store) => 1,
            _ => 0,
        }];
        let name = if (hint, scope) == (3, 3) && kind != Some(MemoryKind::Atomic) {
            "BYPASS"
        } else {
            names[hint]
        };
        if name.is_empty() {
            self.setting("th", hint as u8)?;
        } else {
            write!(self.f, " th:{prefix}{name}")?;
        }
        self.word_if(
            scope != 0,
            format_args!("scope:SCOPE_{}", SCOPE_NAMES[scope]),
        )
    }
}
