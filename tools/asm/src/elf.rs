//! Lays a module out as a shared object. Each loaded byte's address is its offset in the file.

use object::write::elf::{
    FileHeader, ProgramHeader, Rel, SectionHeader, SectionIndex, Sym, Writer,
};
use object::{Endianness, elf};

use crate::module::{Definition, Module, Part};

const PAGE: usize = 0x1000;
const ELFOSABI_AMDGPU_HSA: u8 = 64;
const NT_AMDGPU_METADATA: u32 = 32;
const R_AMDGPU_RELATIVE64: u32 = 13;
const DYNAMIC_ENTRIES: usize = 9;
const RELOCATION_BYTES: usize = 24;
const SYMBOL_BYTES: u64 = 24;

const SECTIONS: [(Part, &str, u32, u32); 4] = [
    (Part::ReadOnly, ".rodata", elf::SHT_PROGBITS, elf::SHF_ALLOC),
    (
        Part::Text,
        ".text",
        elf::SHT_PROGBITS,
        elf::SHF_ALLOC | elf::SHF_EXECINSTR,
    ),
    (
        Part::Data,
        ".data",
        elf::SHT_PROGBITS,
        elf::SHF_ALLOC | elf::SHF_WRITE,
    ),
    (
        Part::Zeros,
        ".bss",
        elf::SHT_NOBITS,
        elf::SHF_ALLOC | elf::SHF_WRITE,
    ),
];

fn note(metadata: &[u8]) -> Vec<u8> {
    let header = [7, metadata.len() as u32, NT_AMDGPU_METADATA].map(u32::to_le_bytes);
    let mut note = [header.as_flattened(), b"AMDGPU\0\0", metadata].concat();
    note.resize(note.len().next_multiple_of(4), 0);
    note
}

/// A label that goes in the symbol table.
struct Entry<'a> {
    name: &'a [u8],
    part: Part,
    /// Without its name and section, and with its offset for a value.
    symbol: Sym,
}

/// The locals, and then the others.
fn entries(module: &Module) -> Vec<Entry<'_>> {
    let entry = |(name, symbol): (&'_ String, &crate::module::Symbol)| {
        let Some(Definition::Label { part, offset }) = symbol.definition else {
            return None;
        };
        let is_hidden = name.starts_with(".L")
            || name.ends_with("@slot")
            || name.contains('\0')
            || name.is_empty();
        let binding = if symbol.visibility == elf::STV_HIDDEN {
            elf::STB_LOCAL
        } else {
            symbol.binding
        };
        let (st_info, st_other) = (binding << 4 | symbol.kind, symbol.visibility);
        let symbol = Sym {
            name: None,
            section: None,
            st_info,
            st_other,
            st_shndx: 0,
            st_value: offset,
            st_size: symbol.size,
        };
        (!is_hidden && part != Part::Discarded).then_some((part, symbol))
    };
    let entries = module.symbols.iter().filter_map(|pair| {
        entry(pair).map(|(part, symbol)| Entry {
            name: pair.0.as_bytes(),
            part,
            symbol,
        })
    });
    let mut entries: Vec<Entry> = entries.collect();
    entries.sort_by_key(|entry| entry.symbol.st_info >> 4 != elf::STB_LOCAL);
    entries
}

/// Returns the file, and records in the module where its sections went.
pub(crate) fn write(module: &mut Module) -> Result<Vec<u8>, object::write::Error> {
    let mut bytes = Vec::new();
    module.addresses = write_to(&mut bytes, module)?;
    Ok(bytes)
}

fn write_to(
    bytes: &mut Vec<u8>,
    module: &Module,
) -> Result<[u64; Part::COUNT], object::write::Error> {
    let entries = entries(module);
    let locals = entries.partition_point(|entry| entry.symbol.st_info >> 4 == elf::STB_LOCAL);
    let exported = &entries[locals..];
    let note = module.metadata.as_deref().map(note).unwrap_or_default();
    let section = |part: Part| &module.sections[part as usize];
    let is_present =
        |part: Part| section(part).size > 0 || entries.iter().any(|entry| entry.part == part);
    let present: Vec<_> = SECTIONS
        .into_iter()
        .filter(|row| is_present(row.0))
        .collect();
    let mut writer = Writer::new(Endianness::Little, true, bytes);

    // Sections and names.
    writer.reserve_null_section_index();
    let note_name = (!note.is_empty()).then(|| {
        (
            writer.reserve_section_index(),
            writer.add_section_name(b".note"),
        )
            .1
    });
    let dynsym_index = writer.reserve_dynsym_section_index();
    writer.reserve_hash_section_index();
    writer.reserve_dynstr_section_index();
    let rela_name = (!module.pointers.is_empty()).then(|| {
        (
            writer.reserve_section_index(),
            writer.add_section_name(b".rela.dyn"),
        )
            .1
    });
    let mut indices = [SectionIndex(0); Part::COUNT];
    let mut names = Vec::new();
    for &(part, name, ..) in &present {
        indices[part as usize] = writer.reserve_section_index();
        names.push(writer.add_section_name(name.as_bytes()));
    }
    writer.reserve_dynamic_section_index();
    writer.reserve_symtab_section_index();
    writer.reserve_strtab_section_index();
    writer.reserve_shstrtab_section_index();
    writer.reserve_null_dynamic_symbol_index();
    writer.require_dynstr();
    writer.reserve_null_symbol_index();
    let dynamic_names: Vec<_> = exported
        .iter()
        .map(|entry| {
            (
                writer.reserve_dynamic_symbol_index(),
                writer.add_dynamic_string(entry.name),
            )
                .1
        })
        .collect();
    let symbol_names: Vec<_> = entries
        .iter()
        .map(|entry| {
            (
                writer.reserve_symbol_index(None),
                writer.add_string(entry.name),
            )
                .1
        })
        .collect();

    // Offsets.
    let chains = exported.len() as u32 + 1;
    writer.reserve_file_header();
    writer.reserve_program_headers(4 + u32::from(!note.is_empty()));
    let note_at = writer.reserve(note.len(), 4) as u64;
    let dynsym_at = writer.reserve_dynsym() as u64;
    let hash_at = writer.reserve_hash(chains, chains) as u64;
    let dynstr_at = writer.reserve_dynstr() as u64;
    let dynstr_bytes = writer.dynstr_len() as u64;
    let rela_at = writer.reserve_relocations(module.pointers.len(), true);
    let mut addresses = [0; Part::COUNT];
    let mut place = |writer: &mut Writer, part: Part, least: usize| {
        let alignment = least.max(section(part).alignment as usize);
        addresses[part as usize] = writer.reserve(section(part).bytes.len(), alignment) as u64;
    };
    place(&mut writer, Part::ReadOnly, 1);
    let read_only_end = writer.reserved_len() as u64;
    place(&mut writer, Part::Text, PAGE);
    writer.reserve(0, PAGE);
    let dynamic_at = writer.reserve_dynamic(DYNAMIC_ENTRIES) as u64;
    place(&mut writer, Part::Data, 1);
    let data_end = writer.reserved_len() as u64;
    addresses[Part::Zeros as usize] =
        data_end.next_multiple_of(section(Part::Zeros).alignment.max(1));
    writer.reserve_symtab();
    writer.reserve_strtab();
    writer.reserve_shstrtab();
    writer.reserve_section_headers();
    let address = |part: Part| addresses[part as usize];

    // Headers.
    writer.write_file_header(&FileHeader {
        os_abi: ELFOSABI_AMDGPU_HSA,
        abi_version: module.version - 2,
        e_type: elf::ET_DYN,
        e_machine: elf::EM_AMDGPU,
        e_entry: 0,
        e_flags: module.target.elf_flags(),
    })?;
    writer.write_align_program_headers();
    let (text_bytes, writable) = (section(Part::Text).size, elf::PF_R | elf::PF_W);
    let zeros = address(Part::Zeros) + section(Part::Zeros).size - data_end;
    let segments = [
        (elf::PT_LOAD, elf::PF_R, 0, read_only_end, 0, PAGE),
        (
            elf::PT_LOAD,
            elf::PF_R | elf::PF_X,
            address(Part::Text),
            text_bytes,
            0,
            PAGE,
        ),
        (
            elf::PT_LOAD,
            writable,
            dynamic_at,
            data_end - dynamic_at,
            zeros,
            PAGE,
        ),
        (
            elf::PT_DYNAMIC,
            writable,
            dynamic_at,
            16 * DYNAMIC_ENTRIES as u64,
            0,
            8,
        ),
        (elf::PT_NOTE, elf::PF_R, note_at, note.len() as u64, 0, 4),
    ];
    for &(p_type, p_flags, at, p_filesz, zeros, alignment) in
        &segments[..4 + usize::from(!note.is_empty())]
    {
        let (p_memsz, p_align) = (p_filesz + zeros, alignment as u64);
        writer.write_program_header(&ProgramHeader {
            p_type,
            p_flags,
            p_offset: at,
            p_vaddr: at,
            p_paddr: at,
            p_filesz,
            p_memsz,
            p_align,
        });
    }

    // Contents.
    let symbol = |entry: &Entry, name| Sym {
        name: Some(name),
        section: Some(indices[entry.part as usize]),
        st_value: address(entry.part) + entry.symbol.st_value,
        ..entry.symbol
    };
    let put = |writer: &mut Writer, at: u64, bytes: &[u8]| {
        writer.pad_until(at as usize);
        writer.write(bytes);
    };
    put(&mut writer, note_at, &note);
    writer.write_null_dynamic_symbol();
    exported
        .iter()
        .zip(dynamic_names)
        .for_each(|(entry, name)| writer.write_dynamic_symbol(&symbol(entry, name)));
    writer.write_hash(chains, chains, |index| {
        Some(elf::hash(
            exported.get(index.checked_sub(1)? as usize)?.name,
        ))
    });
    writer.write_dynstr();
    writer.pad_until(rela_at);
    for pointer in &module.pointers {
        let r_offset = address(Part::Data) + pointer.offset;
        writer.write_relocation(
            true,
            &Rel {
                r_offset,
                r_sym: 0,
                r_type: R_AMDGPU_RELATIVE64,
                r_addend: pointer.to,
            },
        );
    }
    [Part::ReadOnly, Part::Text]
        .into_iter()
        .for_each(|part| put(&mut writer, address(part), &section(part).bytes));
    writer.pad_until(dynamic_at as usize);
    let rela_bytes = (RELOCATION_BYTES * module.pointers.len()) as u64;
    let dynamic: [_; DYNAMIC_ENTRIES] = [
        (elf::DT_SYMTAB, dynsym_at),
        (elf::DT_SYMENT, SYMBOL_BYTES),
        (elf::DT_STRTAB, dynstr_at),
        (elf::DT_STRSZ, dynstr_bytes),
        (elf::DT_HASH, hash_at),
        (elf::DT_RELA, rela_at as u64),
        (elf::DT_RELASZ, rela_bytes),
        (elf::DT_RELAENT, RELOCATION_BYTES as u64),
        (elf::DT_NULL, 0),
    ];
    dynamic
        .into_iter()
        .for_each(|(tag, value)| writer.write_dynamic(tag, value));
    put(&mut writer, address(Part::Data), &section(Part::Data).bytes);
    writer.write_null_symbol();
    entries
        .iter()
        .zip(symbol_names)
        .for_each(|(entry, name)| writer.write_symbol(&symbol(entry, name)));
    writer.write_strtab();
    writer.write_shstrtab();

    // Section headers, in the order of their indices.
    let header = |name, sh_type, flags: u32, at, sh_size, sh_addralign| SectionHeader {
        name: Some(name),
        sh_type,
        sh_flags: flags.into(),
        sh_addr: at,
        sh_offset: at,
        sh_size,
        sh_link: 0,
        sh_info: 0,
        sh_addralign,
        sh_entsize: 0,
    };
    writer.write_null_section_header();
    if let Some(name) = note_name {
        writer.write_section_header(&header(
            name,
            elf::SHT_NOTE,
            elf::SHF_ALLOC,
            note_at,
            note.len() as u64,
            4,
        ));
    }
    writer.write_dynsym_section_header(dynsym_at, 1);
    writer.write_hash_section_header(hash_at);
    writer.write_dynstr_section_header(dynstr_at);
    if let Some(name) = rela_name {
        let plain = header(
            name,
            elf::SHT_RELA,
            elf::SHF_ALLOC,
            rela_at as u64,
            rela_bytes,
            8,
        );
        writer.write_section_header(&SectionHeader {
            sh_link: dynsym_index.0,
            sh_entsize: RELOCATION_BYTES as u64,
            ..plain
        });
    }
    for (&(part, _, kind, flags), name) in present.iter().zip(names) {
        let plain = header(
            name,
            kind,
            flags,
            address(part),
            section(part).size,
            section(part).alignment.max(1),
        );
        writer.write_section_header(&SectionHeader {
            sh_offset: plain.sh_offset.min(data_end),
            ..plain
        });
    }
    writer.write_dynamic_section_header(dynamic_at);
    writer.write_symtab_section_header(locals as u32 + 1);
    writer.write_strtab_section_header();
    writer.write_shstrtab_section_header();
    Ok(addresses)
}
