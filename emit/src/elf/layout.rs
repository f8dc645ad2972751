//! Which sections a file has, where they lie, and the headers that say so.

use super::symbols::SYMBOL_BYTES;
use super::{Cursor, Place, RELOCATION_BYTES};
use Section::*;
use object::elf::{self, FileHeader64, ProgramHeader64, SectionHeader64};
use object::{LittleEndian as LE, U32, U64};

const PAGE_BYTES: u64 = 0x1000;
const FILE_HEADER_BYTES: u64 = size_of::<FileHeader64<LE>>() as u64;
const SEGMENT_HEADER_BYTES: u64 = size_of::<ProgramHeader64<LE>>() as u64;
const SECTION_HEADER_BYTES: u64 = size_of::<SectionHeader64<LE>>() as u64;

/// In the order of the file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Section {
    Note,
    Dynsym,
    Hash,
    Dynstr,
    RelaDyn,
    Rodata,
    Text,
    Dynamic,
    Data,
    Bss,
    DebugAbbrev,
    DebugInfo,
    DebugLine,
    RelaDebugInfo,
    RelaDebugLine,
    RelaText,
    RelaRodata,
    RelaData,
    Symtab,
    Strtab,
    Shstrtab,
}

struct Row {
    name: &'static str,
    kind: u32,
    flags: u32,
    entry_bytes: u64,
    link: Option<Section>,
    /// The section that a relocation section applies to.
    applies_to: Option<Section>,
}

const fn plain(name: &'static str, kind: u32, flags: u32) -> Row {
    Row { name, kind, flags, entry_bytes: 0, link: None, applies_to: None }
}

const fn table(name: &'static str, kind: u32, flags: u32, entry_bytes: u64, link: Section) -> Row {
    Row { name, kind, flags, entry_bytes, link: Some(link), applies_to: None }
}

const fn relocations(name: &'static str, section: Section) -> Row {
    Row {
        applies_to: Some(section),
        ..table(name, elf::SHT_RELA, elf::SHF_INFO_LINK, RELOCATION_BYTES, Symtab)
    }
}

const READ: u32 = elf::SHF_ALLOC;
const WRITE: u32 = elf::SHF_ALLOC | elf::SHF_WRITE;

/// Indexed by [`Section`].
const ROWS: [Row; Shstrtab as usize + 1] = [
    plain(".note", elf::SHT_NOTE, READ),
    table(".dynsym", elf::SHT_DYNSYM, READ, SYMBOL_BYTES, Dynstr),
    table(".hash", elf::SHT_HASH, READ, 4, Dynsym),
    plain(".dynstr", elf::SHT_STRTAB, READ),
    table(".rela.dyn", elf::SHT_RELA, READ, RELOCATION_BYTES, Dynsym),
    plain(".rodata", elf::SHT_PROGBITS, READ),
    plain(".text", elf::SHT_PROGBITS, READ | elf::SHF_EXECINSTR),
    table(".dynamic", elf::SHT_DYNAMIC, WRITE, 16, Dynstr),
    plain(".data", elf::SHT_PROGBITS, WRITE),
    plain(".bss", elf::SHT_NOBITS, WRITE),
    plain(".debug_abbrev", elf::SHT_PROGBITS, 0),
    plain(".debug_info", elf::SHT_PROGBITS, 0),
    plain(".debug_line", elf::SHT_PROGBITS, 0),
    relocations(".rela.debug_info", DebugInfo),
    relocations(".rela.debug_line", DebugLine),
    relocations(".rela.text", Text),
    relocations(".rela.rodata", Rodata),
    relocations(".rela.data", Data),
    table(".symtab", elf::SHT_SYMTAB, 0, SYMBOL_BYTES, Strtab),
    plain(".strtab", elf::SHT_STRTAB, 0),
    plain(".shstrtab", elf::SHT_STRTAB, 0),
];

/// Each segment's type, flags, and first and last possible section. The first also holds the file's headers.
const SEGMENTS: [(u32, u32, Section, Section); 5] = [
    (elf::PT_LOAD, elf::PF_R, Note, Rodata),
    (elf::PT_LOAD, elf::PF_R | elf::PF_X, Text, Text),
    (elf::PT_LOAD, elf::PF_R | elf::PF_W, Dynamic, Bss),
    (elf::PT_DYNAMIC, elf::PF_R | elf::PF_W, Dynamic, Dynamic),
    (elf::PT_NOTE, elf::PF_R, Note, Note),
];

#[derive(Clone, Copy, Default)]
struct Extent {
    size: u64,
    /// Zero for a section that the file does not have.
    align: u64,
    offset: u64,
    address: u64,
    index: u16,
}

#[derive(Clone)]
pub(super) struct Layout {
    extents: [Extent; ROWS.len()],
    is_linked: bool,
}

impl Layout {
    pub fn new(is_linked: bool) -> Self {
        Self { extents: Default::default(), is_linked }
    }

    /// Sets aside room at the end of a section, which thereby exists.
    pub fn reserve(&mut self, section: Section, bytes: u64, align: u64) -> Place {
        let extent = &mut self.extents[section as usize];
        let offset = align_up(extent.size, align);
        extent.size = offset + bytes;
        extent.align = extent.align.max(align);
        Place { section, offset }
    }

    /// Places the sections, once everything is reserved.
    pub fn assign_addresses(&mut self) {
        self.reserve(Shstrtab, 1, 1);
        self.extents[Shstrtab as usize].size +=
            self.present().map(|(row, _)| row.name.len() as u64 + 1).sum::<u64>();

        let mut offset = FILE_HEADER_BYTES + u64::from(self.segment_count()) * SEGMENT_HEADER_BYTES;
        let (mut address, mut permissions) = (offset, READ);
        let present = ROWS.iter().zip(&mut self.extents).filter(|(_, extent)| extent.align > 0);
        for (index, (row, extent)) in (1..).zip(present) {
            if self.is_linked && row.flags & elf::SHF_ALLOC != 0 {
                if row.flags != permissions {
                    // A new segment gets pages of its own, at the same place in a page as in the file.
                    address = align_up(address, PAGE_BYTES) + offset % PAGE_BYTES;
                    permissions = row.flags;
                }
                extent.address = align_up(address, extent.align);
                extent.offset =
                    offset + if row.kind == elf::SHT_NOBITS { 0 } else { extent.address - address };
                address = extent.address + extent.size;
            } else {
                extent.offset =
                    if row.kind == elf::SHT_NOBITS { offset } else { align_up(offset, extent.align) };
            }
            extent.index = index;
            offset = extent.offset + stored_bytes(row, extent);
        }
    }

    fn present(&self) -> impl Iterator<Item = (&'static Row, &Extent)> {
        ROWS.iter().zip(&self.extents).filter(|(_, extent)| extent.align > 0)
    }

    pub fn size(&self, section: Section) -> u64 {
        self.extents[section as usize].size
    }

    pub fn offset(&self, section: Section) -> u64 {
        self.extents[section as usize].offset
    }

    pub fn index(&self, section: Section) -> u16 {
        self.extents[section as usize].index
    }

    /// In a relocatable file, every section starts at zero.
    pub fn address(&self, place: Place) -> u64 {
        self.extents[place.section as usize].address + place.offset
    }

    pub fn segment_count(&self) -> u16 {
        if self.is_linked { 1 + SEGMENTS.len() as u16 } else { 0 }
    }

    pub fn section_count(&self) -> u16 {
        self.index(Shstrtab) + 1
    }

    pub fn section_headers_offset(&self) -> u64 {
        align_up(self.offset(Shstrtab) + self.size(Shstrtab), 8)
    }

    pub fn file_bytes(&self) -> u64 {
        self.section_headers_offset() + u64::from(self.section_count()) * SECTION_HEADER_BYTES
    }

    /// Writes the segment headers, the section headers and the sections' names.
    pub fn write_tables(&self, file: &mut [u8], first_exported_symbol: u32) {
        if self.is_linked {
            self.write_segment_headers(Cursor(&mut file[FILE_HEADER_BYTES as usize..]));
        }
        let (contents, headers) = file.split_at_mut(self.section_headers_offset() as usize);
        let mut names = Cursor(&mut contents[self.offset(Shstrtab) as usize + 1..]);
        let mut headers = Cursor(&mut headers[SECTION_HEADER_BYTES as usize..]);
        let index = |section: Option<Section>| section.map_or(0, |section| self.index(section).into());
        let mut name = 1;
        for (row, extent) in self.present() {
            let info = match row.kind {
                elf::SHT_SYMTAB => first_exported_symbol,
                elf::SHT_DYNSYM => 1,
                _ => index(row.applies_to),
            };
            headers.record(SectionHeader64 {
                sh_name: U32::new(LE, name),
                sh_type: U32::new(LE, row.kind),
                sh_flags: U64::new(LE, row.flags.into()),
                sh_addr: U64::new(LE, extent.address),
                sh_offset: U64::new(LE, extent.offset),
                sh_size: U64::new(LE, extent.size),
                sh_link: U32::new(LE, index(row.link)),
                sh_info: U32::new(LE, info),
                sh_addralign: U64::new(LE, extent.align),
                sh_entsize: U64::new(LE, row.entry_bytes),
            });
            names.bytes(row.name.as_bytes());
            names.bytes(&[0]);
            name += row.name.len() as u32 + 1;
        }
    }

    fn write_segment_headers(&self, mut out: Cursor) {
        let mut segment = |kind, flags, start: Extent, file_bytes, memory_bytes, align| {
            out.record(ProgramHeader64 {
                p_type: U32::new(LE, kind),
                p_flags: U32::new(LE, flags),
                p_offset: U64::new(LE, start.offset),
                p_vaddr: U64::new(LE, start.address),
                p_paddr: U64::new(LE, start.address),
                p_filesz: U64::new(LE, file_bytes),
                p_memsz: U64::new(LE, memory_bytes),
                p_align: U64::new(LE, align),
            })
        };
        let headers = Extent { offset: FILE_HEADER_BYTES, address: FILE_HEADER_BYTES, ..Extent::default() };
        let header_bytes = u64::from(self.segment_count()) * SEGMENT_HEADER_BYTES;
        segment(elf::PT_PHDR, elf::PF_R, headers, header_bytes, header_bytes, 8);

        for (position, (kind, flags, first, last)) in SEGMENTS.into_iter().enumerate() {
            let (first, last) = (first as usize, last as usize);
            let start = if position == 0 { Extent::default() } else { self.extents[first] };
            let last = (first..=last).rfind(|&section| self.extents[section].align > 0).unwrap_or(first);
            let end = &self.extents[last];
            let file_bytes = end.offset + stored_bytes(&ROWS[last], end) - start.offset;
            let align = if kind == elf::PT_LOAD { PAGE_BYTES } else { start.align };
            segment(kind, flags, start, file_bytes, end.address + end.size - start.address, align);
        }
    }
}

fn stored_bytes(row: &Row, extent: &Extent) -> u64 {
    if row.kind == elf::SHT_NOBITS { 0 } else { extent.size }
}

/// `next_multiple_of` for a power of two, without its division.
fn align_up(value: u64, align: u64) -> u64 {
    (value + align - 1) & !(align - 1)
}
