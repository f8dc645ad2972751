//! Writes a module as an ELF file: linked (`ET_DYN`) or relocatable (`ET_REL`).
//!
//! Requires globals that passed [`Image::check_globals`]. The file is planned first and then filled
//! in place, so that it is allocated once.
//!
//! The loaders shape the result. ROCr reads `.symtab` and HIP `.dynsym`, so both are there. ROCr
//! takes the end of the section headers for the end of the file, and skips a `.rela.dyn` whose
//! `sh_info` is not zero. tinygrad takes the start of `.rodata` for the descriptor and refuses any
//! `.rela.dyn`, so empty sections are left out.

mod debug;
mod layout;
mod symbols;

use crate::image::{ENTRY_ALIGN, Image, Placement};
use crate::lines::{self, DebugSection};
use crate::metadata::{self, MessagePack};
use crate::{Error, Format, Options, Version, descriptor};
use layout::{Layout, Section};
use object::elf::{Dyn64, FileHeader64, Ident, NoteHeader64, Rela64};
use object::{I64, LittleEndian as LE, Pod, U16, U32, U64, bytes_of, elf};
use rgcn_gpus::Target;
use rgcn_isa::program::{Binding, Global, GlobalId, Origin};
use symbols::Symbols;

const R_AMDGPU_ABS64: u32 = 3;
const R_AMDGPU_REL64: u32 = 5;
const R_AMDGPU_ABS32: u32 = 6;
const R_AMDGPU_REL32_LO: u32 = 10;
const R_AMDGPU_REL32_HI: u32 = 11;
const R_AMDGPU_RELATIVE64: u32 = 13;
const NT_AMDGPU_METADATA: u32 = 32;
const NOTE_NAME: &[u8] = b"AMDGPU\0";
const RELOCATION_BYTES: u64 = size_of::<Rela64<LE>>() as u64;
/// Each takes two sections, whose numbers must fit 16 bits.
const MAX_CALL_LISTS: usize = 30_000;

#[derive(Default)]
pub(crate) struct Writer {
    /// The section and offset of each global.
    places: Vec<Place>,
    symbols: Symbols,
    metadata: Vec<u8>,
}

#[derive(Clone, Copy)]
struct Place {
    section: Section,
    offset: u64,
}

impl Place {
    fn plus(self, bytes: u64) -> Place {
        Place {
            offset: self.offset + bytes,
            ..self
        }
    }
}

/// For what the linker places, and has no bytes in the file.
const NOWHERE: Place = Place {
    section: Section::Bss,
    offset: 0,
};

fn descriptor_place(kernel: usize) -> Place {
    Place {
        section: Section::Rodata,
        offset: (kernel * descriptor::SIZE) as u64,
    }
}

fn code_place(position: usize) -> Place {
    Place {
        section: Section::Text,
        offset: position as u64,
    }
}

/// Writes records one after another into a planned part of the file.
struct Cursor<'a>(&'a mut [u8]);

impl Cursor<'_> {
    #[inline]
    fn bytes(&mut self, bytes: &[u8]) {
        let (head, rest) = std::mem::take(&mut self.0).split_at_mut(bytes.len());
        head.copy_from_slice(bytes);
        self.0 = rest;
    }

    #[inline]
    fn record(&mut self, record: impl Pod) {
        self.bytes(bytes_of(&record));
    }

    fn relocation(&mut self, address: u64, kind: u32, symbol: u32, addend: i64) {
        self.record(Rela64 {
            r_offset: U64::new(LE, address),
            r_info: Rela64::r_info(LE, false, symbol, kind),
            r_addend: I64::new(LE, addend),
        });
    }
}

struct File {
    bytes: Vec<u8>,
    layout: Layout,
}

impl File {
    fn at(&mut self, place: Place) -> Cursor<'_> {
        Cursor(&mut self.bytes[(self.layout.offset(place.section) + place.offset) as usize..])
    }

    fn section(&mut self, section: Section) -> Cursor<'_> {
        self.at(Place { section, offset: 0 })
    }
}

impl Writer {
    pub fn write(
        &mut self,
        image: &Image,
        globals: &[Global],
        target: Target,
        options: Options,
    ) -> Result<Vec<u8>, Error> {
        let is_linked = options.format == Format::CodeObject;
        self.metadata.clear();
        metadata::write_module(
            &mut MessagePack(&mut self.metadata),
            target,
            &image.printf_formats,
            image.kernels.len(),
            |out| out.0.extend_from_slice(&image.metadata),
        );
        let dwarf = lines::dwarf(image)?;
        let dwarf = dwarf.as_ref().map_or(&[][..], |sections| sections);
        let layout = self.plan(image, globals, dwarf, is_linked)?;
        let mut file = File {
            bytes: vec![0; layout.file_bytes() as usize],
            layout,
        };

        write_header(&mut file, target, options);
        file.layout
            .write_tables(&mut file.bytes, self.symbols.first_exported());
        self.write_contents(&mut file, image, globals);
        debug::write(dwarf, &mut file, is_linked);
        self.symbols.write_static(&mut file);
        if is_linked {
            self.symbols.write_dynamic(&mut file);
            self.link(&mut file, image, globals);
        } else {
            self.write_relocations(&mut file, image, globals);
        }
        Ok(file.bytes)
    }

    fn plan(
        &mut self,
        image: &Image,
        globals: &[Global],
        dwarf: &[DebugSection],
        is_linked: bool,
    ) -> Result<Layout, Error> {
        if globals
            .iter()
            .filter(|global| global.call_list.is_some())
            .count()
            > MAX_CALL_LISTS
        {
            return Err(Error::TooManyPriorities(MAX_CALL_LISTS));
        }
        let mut layout = Layout::new(is_linked);
        let note_bytes = size_of::<NoteHeader64<LE>>() + NOTE_NAME.len().next_multiple_of(4);
        layout.reserve(
            Section::Note,
            (note_bytes + self.metadata.len().next_multiple_of(4)) as u64,
            4,
        );
        let text_align = if image.text.is_empty() {
            4
        } else {
            ENTRY_ALIGN
        };
        layout.reserve(Section::Text, image.text.len() as u64, text_align as u64);
        for _ in &image.kernels {
            layout.reserve(
                Section::Rodata,
                descriptor::SIZE as u64,
                descriptor::SIZE as u64,
            );
        }
        self.places.clear();
        self.places
            .extend(globals.iter().enumerate().map(|(index, global)| {
                if global.origin != Origin::Data {
                    return code_place(image.code_of(index).start);
                }
                if let Some((phase, priority)) = global.call_list.filter(|_| !is_linked) {
                    layout.add_call_list(phase, priority, global.pointers.len() as u64);
                    return NOWHERE;
                } else if global.binding == Binding::Common && !is_linked {
                    return NOWHERE;
                }
                let section = match Placement::of(global) {
                    Placement::ReadOnly => Section::Rodata,
                    Placement::Writable => Section::Data,
                    Placement::Zeroed => Section::Bss,
                };
                // Scalar loads read whole dwords, so each global starts and ends on one.
                layout.reserve(
                    section,
                    global.size.max(1).next_multiple_of(4),
                    global.align.max(4).into(),
                )
            }));
        for (index, global) in globals.iter().enumerate() {
            if let Origin::Alias { to, offset } = global.origin {
                self.places[index] = self.places[to.0 as usize].plus(offset);
            }
        }

        debug::reserve(dwarf, &mut layout, is_linked);
        let sections = if is_linked || dwarf.is_empty() {
            &[][..]
        } else {
            &debug::RELOCATION_TARGETS
        };
        self.symbols
            .collect(sections, image, globals, &self.places, is_linked)?;
        self.symbols.reserve(&mut layout, is_linked);
        let holders = globals
            .iter()
            .zip(&self.places)
            .filter(|(_, place)| place.section == Section::Data);
        let pointers = holders.map(|(global, _)| global.pointers.len()).sum();
        let relocations: &[(Section, usize)] = if is_linked {
            &[(Section::RelaDyn, pointers)]
        } else {
            &[
                (Section::RelaText, image.references.len()),
                (Section::RelaRodata, image.kernels.len()),
                (Section::RelaData, pointers),
            ]
        };
        for &(section, count) in relocations.iter().filter(|(_, count)| *count > 0) {
            layout.reserve(section, count as u64 * RELOCATION_BYTES, 8);
        }
        if is_linked {
            // The last entry stays zero, which ends the list.
            let entries = dynamic_entries(&layout).count() + 1;
            layout.reserve(
                Section::Dynamic,
                (entries * size_of::<Dyn64<LE>>()) as u64,
                8,
            );
        }
        layout.assign_addresses();
        Ok(layout)
    }

    fn write_contents(&self, file: &mut File, image: &Image, globals: &[Global]) {
        let mut note = file.section(Section::Note);
        note.record(NoteHeader64 {
            n_namesz: U32::new(LE, NOTE_NAME.len() as u32),
            n_descsz: U32::new(LE, self.metadata.len() as u32),
            n_type: U32::new(LE, NT_AMDGPU_METADATA),
        });
        note.bytes(NOTE_NAME);
        note.bytes(&[0]);
        note.bytes(&self.metadata);

        file.section(Section::Text).bytes(&image.text);
        for (index, kernel) in image.kernels.iter().enumerate() {
            file.at(descriptor_place(index)).bytes(&kernel.descriptor);
        }
        for (global, &place) in globals.iter().zip(&self.places) {
            if place.section != Section::Bss && global.origin == Origin::Data {
                file.at(place).bytes(&global.bytes);
                global
                    .pointers
                    .iter()
                    .for_each(|pointer| file.at(place.plus(pointer.offset)).bytes(&[0; 8]));
            }
        }
    }

    /// Resolves every relative address, and leaves the absolute ones to the loader.
    fn link(&self, file: &mut File, image: &Image, globals: &[Global]) {
        let layout = file.layout.clone();
        let address_of = |global: GlobalId| layout.address(self.places[global.0 as usize]) as i64;
        for (index, kernel) in image.kernels.iter().enumerate() {
            let place = descriptor_place(index);
            let distance = layout
                .address(code_place(kernel.code.start))
                .wrapping_sub(layout.address(place));
            file.at(place.plus(descriptor::ENTRY_OFFSET as u64))
                .bytes(&distance.to_le_bytes());
        }
        for reference in &image.references {
            let base = layout.address(code_place(reference.base)) as i64;
            let distance = address_of(reference.global) + i64::from(reference.offset) - base;
            let half = if reference.is_high_half {
                distance >> 32
            } else {
                distance
            } as u32;
            file.at(code_place(reference.literal))
                .bytes(&half.to_le_bytes());
        }
        let mut relocations = file.section(Section::RelaDyn);
        for (global, place) in globals.iter().zip(&self.places) {
            for pointer in &global.pointers {
                let value = address_of(pointer.to).wrapping_add(pointer.addend);
                relocations.relocation(
                    layout.address(place.plus(pointer.offset)),
                    R_AMDGPU_RELATIVE64,
                    0,
                    value,
                );
            }
        }
        let mut dynamic = file.section(Section::Dynamic);
        for (tag, value) in dynamic_entries(&layout) {
            dynamic.record(Dyn64 {
                d_tag: U64::new(LE, tag.into()),
                d_val: U64::new(LE, value),
            });
        }
    }

    fn write_relocations(&self, file: &mut File, image: &Image, globals: &[Global]) {
        let mut text = file.section(Section::RelaText);
        for reference in &image.references {
            let kind = if reference.is_high_half {
                R_AMDGPU_REL32_HI
            } else {
                R_AMDGPU_REL32_LO
            };
            let symbol = self.symbols.of_global(reference.global);
            text.relocation(reference.literal as u64, kind, symbol, reference.addend());
        }
        let mut rodata = file.section(Section::RelaRodata);
        for index in 0..image.kernels.len() {
            // The relocation measures from the field, and the field from the start of the
            // descriptor.
            let field = descriptor::ENTRY_OFFSET as u64;
            let symbol = self.symbols.of_kernel(index);
            rodata.relocation(
                descriptor_place(index).offset + field,
                R_AMDGPU_REL64,
                symbol,
                field as i64,
            );
        }
        let write_pointers = |out: &mut Cursor, global: &Global, start: u64| {
            for pointer in &global.pointers {
                let symbol = self.symbols.of_global(pointer.to);
                out.relocation(
                    start + pointer.offset,
                    R_AMDGPU_ABS64,
                    symbol,
                    pointer.addend,
                );
            }
        };
        let mut data = file.section(Section::RelaData);
        for (global, place) in globals
            .iter()
            .zip(&self.places)
            .filter(|(global, _)| global.call_list.is_none())
        {
            write_pointers(&mut data, global, place.offset);
        }
        let lists = globals.iter().filter(|global| global.call_list.is_some());
        for (list, offset) in lists.zip(file.layout.call_list_relocations()) {
            write_pointers(&mut Cursor(&mut file.bytes[offset as usize..]), list, 0);
        }
    }
}

fn dynamic_entries(layout: &Layout) -> impl Iterator<Item = (u32, u64)> + use<> {
    let address = |section| layout.address(Place { section, offset: 0 });
    let entries = [
        (elf::DT_SYMTAB, address(Section::Dynsym)),
        (elf::DT_SYMENT, symbols::SYMBOL_BYTES),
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

fn write_header(file: &mut File, target: Target, options: Options) {
    let layout = &file.layout;
    let is_linked = options.format == Format::CodeObject;
    let header_bytes = size_of::<FileHeader64<LE>>() as u16;
    let header = FileHeader64 {
        e_ident: Ident {
            magic: elf::ELFMAG,
            class: elf::ELFCLASS64,
            data: elf::ELFDATA2LSB,
            version: elf::EV_CURRENT,
            os_abi: 64,
            abi_version: match options.version {
                Version::V5 => 3,
                Version::V6 => 4,
            },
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
    };
    Cursor(&mut file.bytes).record(header);
}
