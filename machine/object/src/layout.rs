//! Which sections a file has, where they lie, and the headers that say so.

use crate::record::{Cursor, RELOCATION_BYTES, SYMBOL_BYTES};
use Section::*;
use object::elf::{self, FileHeader64, ProgramHeader64, SectionHeader64};
use object::{LittleEndian as LE, U32, U64};
use std::borrow::Cow;

const PAGE_BYTES: u64 = 0x1000;
const FILE_HEADER_BYTES: u64 = size_of::<FileHeader64<LE>>() as u64;
const SEGMENT_HEADER_BYTES: u64 = size_of::<ProgramHeader64<LE>>() as u64;
const SECTION_HEADER_BYTES: u64 = size_of::<SectionHeader64<LE>>() as u64;

/// In the order of the file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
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

#[derive(Clone, Copy)]
pub struct Location {
    pub section: Section,
    pub offset: u64,
}

impl Section {
    pub const fn at(self, offset: u64) -> Location {
        Location {
            section: self,
            offset,
        }
    }
}

impl Location {
    pub fn plus(self, bytes: u64) -> Location {
        self.section.at(self.offset + bytes)
    }
}

#[derive(Clone)]
struct Row {
    name: Cow<'static, str>,
    kind: u32,
    flags: u32,
    entry_bytes: u64,
    link: Option<Section>,
    /// The section that a relocation section applies to.
    applies_to: Option<Section>,
}

const fn plain(name: &'static str, kind: u32, flags: u32) -> Row {
    Row {
        name: Cow::Borrowed(name),
        kind,
        flags,
        entry_bytes: 0,
        link: None,
        applies_to: None,
    }
}

const fn table(name: &'static str, kind: u32, flags: u32, entry_bytes: u64, link: Section) -> Row {
    Row {
        name: Cow::Borrowed(name),
        kind,
        flags,
        entry_bytes,
        link: Some(link),
        applies_to: None,
    }
}

const fn relocations(name: &'static str, section: Section) -> Row {
    let mut row = table(
        name,
        elf::SHT_RELA,
        elf::SHF_INFO_LINK,
        RELOCATION_BYTES,
        Symtab,
    );
    row.applies_to = Some(section);
    row
}

const READ: u32 = elf::SHF_ALLOC;
const WRITE: u32 = elf::SHF_ALLOC | elf::SHF_WRITE;

const FIXED_SECTIONS: usize = Shstrtab as usize + 1;

/// Indexed by [`Section`].
static ROWS: [Row; FIXED_SECTIONS] = [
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

/// Each segment's type, flags, and first and last possible section. The first also holds the file's
/// headers.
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
pub struct Layout {
    extents: [Extent; FIXED_SECTIONS],
    /// The lists of constructors and destructors, each followed by its relocations. They come after
    /// all others.
    call_lists: Vec<(Row, Extent)>,
    pub(crate) is_linked: bool,
}

impl Layout {
    pub fn new(is_linked: bool) -> Self {
        Self {
            extents: Default::default(),
            call_lists: Vec::new(),
            is_linked,
        }
    }

    /// Sets aside room at the end of a section, which thereby exists.
    pub fn reserve(&mut self, section: Section, bytes: u64, align: u64) -> Location {
        let extent = &mut self.extents[section as usize];
        let offset = align_up(extent.size, align);
        extent.size = offset + bytes;
        extent.align = extent.align.max(align);
        section.at(offset)
    }

    /// Sets aside room in a section of relocations, unless there are none.
    pub fn reserve_relocations(&mut self, section: Section, count: usize) {
        if count > 0 {
            self.reserve(section, count as u64 * RELOCATION_BYTES, 8);
        }
    }

    /// Adds a section for the addresses of `count` constructors, or else destructors. A linker
    /// sorts such sections by their names.
    pub fn add_call_list(&mut self, are_constructors: bool, priority: u16, count: u64) {
        let (stem, kind) = if are_constructors {
            (".init_array", elf::SHT_INIT_ARRAY)
        } else {
            (".fini_array", elf::SHT_FINI_ARRAY)
        };
        let name = if priority == u16::MAX {
            stem.to_owned()
        } else {
            format!("{stem}.{priority}")
        };
        let entries = |bytes| Extent {
            size: count * bytes,
            align: 8,
            ..Extent::default()
        };
        let own = Row {
            name: format!(".rela{name}").into(),
            applies_to: None,
            ..relocations("", Data)
        };
        self.call_lists.push((
            Row {
                name: name.into(),
                ..plain("", kind, WRITE)
            },
            entries(8),
        ));
        self.call_lists.push((own, entries(RELOCATION_BYTES)));
    }

    /// Where in the file the relocations of one of those lists start.
    pub(crate) fn call_list_relocations(&self, list: usize) -> u64 {
        self.call_lists[2 * list + 1].1.offset
    }

    /// Places the sections, once everything is reserved.
    pub(crate) fn assign_addresses(&mut self) {
        self.reserve(Shstrtab, 1, 1);
        self.extents[Shstrtab as usize].size += self
            .present()
            .map(|(row, _)| row.name.len() as u64 + 1)
            .sum::<u64>();

        let mut offset = FILE_HEADER_BYTES + u64::from(self.segment_count()) * SEGMENT_HEADER_BYTES;
        let (mut address, mut permissions) = (offset, READ);
        let present = ROWS
            .iter()
            .zip(&mut self.extents)
            .filter(|(_, extent)| extent.align > 0);
        let present = present.chain(
            self.call_lists
                .iter_mut()
                .map(|(row, extent)| (&*row, extent)),
        );
        for (index, (row, extent)) in (1..).zip(present) {
            if self.is_linked && row.flags & elf::SHF_ALLOC != 0 {
                if row.flags != permissions {
                    // A new segment gets pages of its own, at the same place in a page as in the
                    // file.
                    address = align_up(address, PAGE_BYTES) + offset % PAGE_BYTES;
                    permissions = row.flags;
                }
                extent.address = align_up(address, extent.align);
                extent.offset = offset
                    + if row.kind == elf::SHT_NOBITS {
                        0
                    } else {
                        extent.address - address
                    };
                address = extent.address + extent.size;
            } else {
                extent.offset = if row.kind == elf::SHT_NOBITS {
                    offset
                } else {
                    align_up(offset, extent.align)
                };
            }
            extent.index = index;
            offset = extent.offset + stored_bytes(row, extent);
        }
    }

    fn present(&self) -> impl Iterator<Item = (&Row, &Extent)> {
        let fixed = ROWS
            .iter()
            .zip(&self.extents)
            .filter(|(_, extent)| extent.align > 0);
        fixed.chain(self.call_lists.iter().map(|(row, extent)| (row, extent)))
    }

    fn last(&self) -> &Extent {
        self.call_lists
            .last()
            .map_or(&self.extents[Shstrtab as usize], |(_, extent)| extent)
    }

    pub(crate) fn size(&self, section: Section) -> u64 {
        self.extents[section as usize].size
    }

    pub(crate) fn offset(&self, section: Section) -> u64 {
        self.extents[section as usize].offset
    }

    pub(crate) fn index(&self, section: Section) -> u16 {
        self.extents[section as usize].index
    }

    /// In a relocatable file, every section starts at zero.
    pub fn address(&self, location: Location) -> u64 {
        self.extents[location.section as usize].address + location.offset
    }

    pub(crate) fn segment_count(&self) -> u16 {
        if self.is_linked {
            1 + SEGMENTS.len() as u16
        } else {
            0
        }
    }

    pub(crate) fn section_count(&self) -> u16 {
        self.last().index + 1
    }

    pub(crate) fn section_headers_offset(&self) -> u64 {
        align_up(self.last().offset + self.last().size, 8)
    }

    pub(crate) fn file_bytes(&self) -> u64 {
        self.section_headers_offset() + u64::from(self.section_count()) * SECTION_HEADER_BYTES
    }

    /// Writes the segment headers, the section headers and the sections' names.
    pub(crate) fn write_tables(&self, file: &mut [u8], first_exported_symbol: u32) {
        if self.is_linked {
            self.write_segment_headers(Cursor(&mut file[FILE_HEADER_BYTES as usize..]));
        }
        let (contents, headers) = file.split_at_mut(self.section_headers_offset() as usize);
        let mut names = Cursor(&mut contents[self.offset(Shstrtab) as usize + 1..]);
        let mut headers = Cursor(&mut headers[SECTION_HEADER_BYTES as usize..]);
        let index =
            |section: Option<Section>| section.map_or(0, |section| self.index(section).into());
        let mut name = 1;
        for (row, extent) in self.present() {
            let info = match row.kind {
                elf::SHT_SYMTAB => first_exported_symbol,
                elf::SHT_DYNSYM => 1,
                elf::SHT_RELA if extent.index > self.index(Shstrtab) => u32::from(extent.index) - 1,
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
        let headers = Extent {
            offset: FILE_HEADER_BYTES,
            address: FILE_HEADER_BYTES,
            ..Extent::default()
        };
        let header_bytes = u64::from(self.segment_count()) * SEGMENT_HEADER_BYTES;
        segment(
            elf::PT_PHDR,
            elf::PF_R,
            headers,
            header_bytes,
            header_bytes,
            8,
        );

        for (position, (kind, flags, first, last)) in SEGMENTS.into_iter().enumerate() {
            let (first, last) = (first as usize, last as usize);
            let start = if position == 0 {
                Extent::default()
            } else {
                self.extents[first]
            };
            let last = (first..=last)
                .rfind(|&section| self.extents[section].align > 0)
                .unwrap_or(first);
            let end = &self.extents[last];
            let file_bytes = end.offset + stored_bytes(&ROWS[last], end) - start.offset;
            let align = if kind == elf::PT_LOAD {
                PAGE_BYTES
            } else {
                start.align
            };
            segment(
                kind,
                flags,
                start,
                file_bytes,
                end.address + end.size - start.address,
                align,
            );
        }
    }
}

fn stored_bytes(row: &Row, extent: &Extent) -> u64 {
    if row.kind == elf::SHT_NOBITS {
        0
    } else {
        extent.size
    }
}

/// `next_multiple_of` for a power of two, without its division.
fn align_up(value: u64, align: u64) -> u64 {
    (value + align - 1) & !(align - 1)
}
