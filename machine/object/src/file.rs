//! A file whose headers and tables are written, and whose contents are still to come.

use object::elf::{self, Dyn64, FileHeader64, Ident, NoteHeader64};
use object::{LittleEndian as LE, U16, U32, U64};
use rgcn_gpus::Target;

use crate::record::{Cursor, RELOCATION_BYTES, SYMBOL_BYTES};
use crate::{Layout, Location, Section, SymbolError, Symbols};

const ELFOSABI_AMDGPU_HSA: u8 = 64;
const NT_AMDGPU_METADATA: u32 = 32;
const NOTE_NAME: &[u8] = b"AMDGPU\0";

pub struct File {
    bytes: Vec<u8>,
    layout: Layout,
}

impl File {
    /// Lays out a code object of this `version`. `metadata` is its note, as MessagePack.
    pub fn new(
        mut layout: Layout,
        symbols: &mut Symbols,
        metadata: Option<&[u8]>,
        target: Target,
        version: u8,
    ) -> Result<File, SymbolError> {
        symbols.hash_exported()?;
        symbols.reserve(&mut layout);
        if let Some(metadata) = metadata {
            let header = size_of::<NoteHeader64<LE>>() + NOTE_NAME.len().next_multiple_of(4);
            let bytes = header + metadata.len().next_multiple_of(4);
            layout.reserve(Section::Note, bytes as u64, 4);
        }
        if layout.is_linked {
            // The last entry stays zero, which ends the list.
            let entries = dynamic_entries(&layout).count() + 1;
            let bytes = entries * size_of::<Dyn64<LE>>();
            layout.reserve(Section::Dynamic, bytes as u64, 8);
        }
        layout.assign_addresses();

        let mut bytes = vec![0; layout.file_bytes() as usize];
        Cursor(&mut bytes).record(header(&layout, target, version));
        layout.write_tables(&mut bytes, symbols.first_exported());
        symbols.write(&layout, &mut bytes);
        let mut file = File { bytes, layout };
        if let Some(metadata) = metadata {
            file.write_note(metadata);
        }
        if file.layout.is_linked {
            file.write_dynamic();
        }
        Ok(file)
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    #[inline]
    pub fn at(&mut self, location: Location) -> Cursor<'_> {
        let offset = self.layout.offset(location.section) + location.offset;
        Cursor(&mut self.bytes[offset as usize..])
    }

    #[inline]
    pub fn section(&mut self, section: Section) -> Cursor<'_> {
        self.at(section.at(0))
    }

    /// The relocations of the list that [`Layout::add_call_list`] added in this turn.
    pub fn call_list_relocations(&mut self, list: usize) -> Cursor<'_> {
        Cursor(&mut self.bytes[self.layout.call_list_relocations(list) as usize..])
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    fn write_note(&mut self, metadata: &[u8]) {
        let mut note = self.section(Section::Note);
        note.record(NoteHeader64 {
            n_namesz: U32::new(LE, NOTE_NAME.len() as u32),
            n_descsz: U32::new(LE, metadata.len() as u32),
            n_type: U32::new(LE, NT_AMDGPU_METADATA),
        });
        note.bytes(NOTE_NAME);
        note.bytes(&[0]);
        note.bytes(metadata);
    }

    fn write_dynamic(&mut self) {
        let entries = dynamic_entries(&self.layout);
        let mut dynamic = self.section(Section::Dynamic);
        for (tag, value) in entries {
            dynamic.record(Dyn64 {
                d_tag: U64::new(LE, tag.into()),
                d_val: U64::new(LE, value),
            });
        }
    }
}

fn dynamic_entries(layout: &Layout) -> impl Iterator<Item = (u32, u64)> + use<> {
    let address = |section: Section| layout.address(section.at(0));
    let entries = [
        (elf::DT_SYMTAB, address(Section::Dynsym)),
        (elf::DT_SYMENT, SYMBOL_BYTES),
        (elf::DT_STRTAB, address(Section::Dynstr)),
        (elf::DT_STRSZ, layout.size(Section::Dynstr)),
        (elf::DT_HASH, address(Section::Hash)),
        (elf::DT_RELA, address(Section::RelaDyn)),
        (elf::DT_RELASZ, layout.size(Section::RelaDyn)),
        (elf::DT_RELAENT, RELOCATION_BYTES),
    ];
    let unused = if layout.size(Section::RelaDyn) == 0 {
        3
    } else {
        0
    };
    entries.into_iter().take(entries.len() - unused)
}

fn header(layout: &Layout, target: Target, version: u8) -> FileHeader64<LE> {
    let is_linked = layout.is_linked;
    let header_bytes = size_of::<FileHeader64<LE>>() as u16;
    FileHeader64 {
        e_ident: Ident {
            magic: elf::ELFMAG,
            class: elf::ELFCLASS64,
            data: elf::ELFDATA2LSB,
            version: elf::EV_CURRENT,
            os_abi: ELFOSABI_AMDGPU_HSA,
            abi_version: version - 2,
            padding: [0; 7],
        },
        e_type: U16::new(LE, if is_linked { elf::ET_DYN } else { elf::ET_REL }),
        e_machine: U16::new(LE, elf::EM_AMDGPU),
        e_version: U32::new(LE, elf::EV_CURRENT.into()),
        e_entry: U64::new(LE, 0),
        e_phoff: U64::new(LE, if is_linked { header_bytes.into() } else { 0 }),
        e_shoff: U64::new(LE, layout.section_headers_offset()),
        e_flags: U32::new(LE, target.elf_flags()),
        e_ehsize: U16::new(LE, header_bytes),
        e_phentsize: U16::new(
            LE,
            if is_linked {
                size_of::<elf::ProgramHeader64<LE>>() as u16
            } else {
                0
            },
        ),
        e_phnum: U16::new(LE, layout.segment_count()),
        e_shentsize: U16::new(LE, size_of::<elf::SectionHeader64<LE>>() as u16),
        e_shnum: U16::new(LE, layout.section_count()),
        e_shstrndx: U16::new(LE, layout.index(Section::Shstrtab)),
    }
}
