//! From the bytes of an ELF file to an image with sections and symbols.

use std::collections::HashMap;

use object::read::elf::{FileHeader, ProgramHeader, Rela, SectionHeader, SectionTable, Sym};
use object::{LittleEndian as LE, elf};
use rgcn_gpus::Target;

use super::relocation::{Relocation, UNDEFINED_ADDRESS};
use super::{CodeObject, LoadError, Section, Symbol, SymbolKind, Value};

type Header = elf::FileHeader64<LE>;

const MAX_IMAGE_BYTES: u64 = 1 << 30;
const MAX_DEBUG_SECTIONS: usize = 16;
const NT_AMDGPU_METADATA: u32 = 32;
const ELFOSABI_AMDGPU_HSA: u8 = 64;

impl From<object::Error> for LoadError {
    fn from(error: object::Error) -> LoadError {
        LoadError::Malformed(error.to_string())
    }
}

pub(super) fn read(bytes: &[u8]) -> Result<CodeObject, LoadError> {
    let header =
        Header::parse(bytes).map_err(|_| LoadError::NotCodeObject("not a 64-bit ELF file"))?;
    if !header.is_little_endian() || header.e_machine(LE) != elf::EM_AMDGPU {
        return Err(LoadError::NotCodeObject(
            "the ELF file is for another machine",
        ));
    }
    if header.e_ident.os_abi != ELFOSABI_AMDGPU_HSA {
        return Err(LoadError::NotCodeObject(
            "the ELF file is for another runtime than amdhsa",
        ));
    }
    let version = header.e_ident.abi_version.saturating_add(2);
    if !(4..=6).contains(&version) {
        return Err(LoadError::Unsupported(format!(
            "version {version}; 4 to 6 can be read"
        )));
    }
    let flags = header.e_flags(LE);
    let target = Target::from_elf_flags(flags)
        .ok_or_else(|| LoadError::Unsupported(format!("processor number {:#x}", flags & 0xff)))?;
    let linked = match header.e_type(LE) {
        elf::ET_DYN => true,
        elf::ET_REL => false,
        _ => {
            return Err(LoadError::NotCodeObject(
                "neither a shared nor a relocatable object",
            ));
        }
    };
    let object = CodeObject {
        target,
        version,
        linked,
        image: Vec::new(),
        sections: Vec::new(),
        symbols: Vec::new(),
        undefined: Vec::new(),
        kernels: Vec::new(),
        metadata: None,
        printf_tables: 0,
        absolute: Vec::new(),
        debug_sections: Vec::new(),
    };
    let mut reader = Reader {
        bytes,
        header,
        table: header.sections(LE, bytes)?,
        starts: Vec::new(),
        commons: HashMap::new(),
        object,
    };
    reader.load_sections()?;
    reader.place_commons()?;
    reader.read_symbols()?;
    reader.relocate()?;
    if linked {
        reader.keep_debug_sections();
    }
    Ok(reader.object)
}

struct Reader<'a> {
    bytes: &'a [u8],
    header: &'a Header,
    table: SectionTable<'a, Header>,
    /// The address of each section that is loaded.
    starts: Vec<Option<u64>>,
    /// The address of each common symbol, by where its name is.
    commons: HashMap<u32, u64>,
    object: CodeObject,
}

fn malformed(what: &str) -> LoadError {
    LoadError::Malformed(what.to_owned())
}

impl Reader<'_> {
    fn keep_debug_sections(&mut self) {
        let sections = self.table.iter().filter_map(|section| {
            let name = str::from_utf8(self.table.section_name(LE, section).ok()?).ok()?;
            name.starts_with(".debug_")
                .then_some((name, section.data(LE, self.bytes).ok()?))
        });
        // Sections may overlap, so without a bound a small file could fill the memory.
        let kept = sections
            .take(MAX_DEBUG_SECTIONS)
            .map(|(name, bytes)| (name.to_owned(), bytes.to_vec()));
        self.object.debug_sections = kept.collect();
    }

    fn load_sections(&mut self) -> Result<(), LoadError> {
        for section in self.table.iter() {
            if let Some(mut notes) = section.notes(LE, self.bytes)? {
                while let Some(note) = notes.next()? {
                    if note.name() == b"AMDGPU" && note.n_type(LE) == NT_AMDGPU_METADATA {
                        let document = Value::parse(note.desc())?;
                        self.object.printf_tables +=
                            usize::from(document.get("amdhsa.printf").is_some());
                        match &mut self.object.metadata {
                            Some(earlier) => join_metadata(earlier, document),
                            none => *none = Some(document),
                        }
                    }
                }
            }
            let loaded = section.sh_flags(LE) & u64::from(elf::SHF_ALLOC) != 0;
            let start = loaded.then(|| self.load_section(section)).transpose()?;
            self.starts.push(start);
        }
        Ok(())
    }

    fn load_section(&mut self, section: &elf::SectionHeader64<LE>) -> Result<u64, LoadError> {
        let name = String::from_utf8_lossy(self.table.section_name(LE, section)?).into_owned();
        let start = if self.object.linked {
            section.sh_addr(LE)
        } else {
            (self.object.image.len() as u64)
                .next_multiple_of(section.sh_addralign(LE).clamp(256, 1 << 16))
        };
        let end = start.saturating_add(section.sh_size(LE));
        if end > MAX_IMAGE_BYTES {
            return Err(LoadError::Unsupported(format!(
                "section `{name}` ends beyond 1 GiB"
            )));
        }
        let data = section.data(LE, self.bytes)?;
        if self.object.linked && start < end && !self.is_mapped(section)? {
            return Err(LoadError::Malformed(format!(
                "no segment loads section `{name}` at its address"
            )));
        }
        let image = &mut self.object.image;
        image.resize(image.len().max(end as usize), 0);
        image[start as usize..][..data.len()].copy_from_slice(data);
        let has = |flag| section.sh_flags(LE) & u64::from(flag) != 0;
        let (writable, executable) = (has(elf::SHF_WRITE), has(elf::SHF_EXECINSTR));
        self.object.sections.push(Section {
            name,
            range: start..end,
            writable,
            executable,
        });
        Ok(start)
    }

    /// Whether a runtime that copies segments gets the same bytes as one that copies sections.
    fn is_mapped(&self, section: &elf::SectionHeader64<LE>) -> Result<bool, LoadError> {
        let segments = self.header.program_headers(LE, self.bytes)?;
        Ok(segments
            .iter()
            .filter(|segment| segment.p_type(LE) == elf::PT_LOAD)
            .any(|segment| {
                let Some(skipped) = section.sh_addr(LE).checked_sub(segment.p_vaddr(LE)) else {
                    return false;
                };
                let end = skipped + section.sh_size(LE);
                match section.file_range(LE) {
                    Some((offset, _)) => {
                        end <= segment.p_filesz(LE)
                            && segment.p_offset(LE).wrapping_add(skipped) == offset
                    }
                    None => end <= segment.p_memsz(LE),
                }
            }))
    }

    /// Gives the common symbols of an object that is not linked the zeros that a linker would.
    fn place_commons(&mut self) -> Result<(), LoadError> {
        let start = self.object.image.len() as u64;
        let mut end = start;
        for symbol in self
            .table
            .symbols(LE, self.bytes, elf::SHT_SYMTAB)?
            .iter()
            .filter(|it| it.is_common(LE))
        {
            let address = end.next_multiple_of(symbol.st_value(LE).clamp(4, 1 << 16));
            end = address.saturating_add(symbol.st_size(LE).saturating_add(3) & !3);
            if end > MAX_IMAGE_BYTES {
                return Err(LoadError::Unsupported(
                    "the common symbols end beyond 1 GiB".to_owned(),
                ));
            }
            self.commons.insert(symbol.st_name(LE), address);
        }
        if end > start {
            self.object.image.resize(end as usize, 0);
            let name = "COMMON".to_owned();
            self.object.sections.push(Section {
                name,
                range: start..end,
                writable: true,
                executable: false,
            });
        }
        Ok(())
    }

    fn address_of(&self, symbol: &elf::Sym64<LE>) -> Option<u64> {
        if symbol.is_common(LE) {
            return self.commons.get(&symbol.st_name(LE)).copied();
        }
        let start = (*self.starts.get(usize::from(symbol.st_shndx(LE)))?)?;
        Some(
            symbol
                .st_value(LE)
                .saturating_add(if self.object.linked { 0 } else { start }),
        )
    }

    fn read_symbols(&mut self) -> Result<(), LoadError> {
        let mut table = self.table.symbols(LE, self.bytes, elf::SHT_SYMTAB)?;
        if table.is_empty() {
            table = self.table.symbols(LE, self.bytes, elf::SHT_DYNSYM)?;
        }
        for symbol in table.iter() {
            let kind = match symbol.st_type() {
                elf::STT_FUNC => SymbolKind::Function,
                elf::STT_OBJECT => SymbolKind::Object,
                elf::STT_NOTYPE => SymbolKind::Label,
                _ => continue,
            };
            let name = String::from_utf8_lossy(table.symbol_name(LE, symbol)?).into_owned();
            let Some(address) = self.address_of(symbol).filter(|_| !name.is_empty()) else {
                continue;
            };
            let mut size = symbol.st_size(LE);
            if kind == SymbolKind::Object
                && let Some(section) = self.object.section_at(address)
            {
                // LLVM gives an alias of a part of a variable the size of the whole.
                size = size.min(section.range.end - address);
            }
            if address.saturating_add(size) <= self.object.image.len() as u64 {
                self.object.symbols.push(Symbol {
                    name,
                    kind,
                    address,
                    size,
                    global: !symbol.is_local(),
                });
            } else if size != 0 {
                return Err(LoadError::Malformed(format!(
                    "symbol `{name}` is outside the image"
                )));
            }
        }
        self.object.symbols.sort_by_key(|symbol| symbol.address);
        Ok(())
    }

    fn relocate(&mut self) -> Result<(), LoadError> {
        for section in self.table.iter() {
            if section.sh_type(LE) == elf::SHT_REL {
                return Err(LoadError::Unsupported(
                    "relocations without addends".to_owned(),
                ));
            }
            let Some((entries, link)) = section.rela(LE, self.bytes)? else {
                continue;
            };
            let start = match (self.object.linked, section.sh_info(LE) as usize) {
                (true, 0) => 0,
                // Runtimes skip these too: they are what `--emit-relocs` leaves behind.
                (true, _) => continue,
                (false, target) => match self.starts.get(target) {
                    Some(&Some(start)) => start,
                    Some(None) => continue,
                    None => {
                        return Err(malformed(
                            "relocations apply to a section that does not exist",
                        ));
                    }
                },
            };
            let symbols = self.table.symbol_table_by_index(LE, self.bytes, link)?;
            for entry in entries {
                let (symbol, fixed) = match entry.symbol(LE, false) {
                    None => (0, true),
                    Some(index) => {
                        let symbol = symbols.symbol(index)?;
                        self.resolve(symbol, symbols.symbol_name(LE, symbol)?)
                    }
                };
                let (kind, addend) = (entry.r_type(LE, false), entry.r_addend(LE));
                let place = start.saturating_add(entry.r_offset(LE));
                self.object.relocate(&Relocation {
                    kind,
                    place,
                    symbol,
                    fixed,
                    addend,
                })?;
            }
        }
        Ok(())
    }

    /// The value of a symbol, and whether it is independent of the load address.
    fn resolve(&mut self, symbol: &elf::Sym64<LE>, name: &[u8]) -> (u64, bool) {
        if let Some(address) = self.address_of(symbol) {
            return (address, false);
        }
        if symbol.st_shndx(LE) == elf::SHN_ABS {
            return (symbol.st_value(LE), true);
        } else if symbol.is_weak() {
            return (0, true);
        }
        let name = String::from_utf8_lossy(name).into_owned();
        if !self.object.undefined.contains(&name) {
            self.object.undefined.push(name);
        }
        (UNDEFINED_ADDRESS, false)
    }
}

/// A linker keeps each object's note. Their kernels and their formats together are the file's.
fn join_metadata(earlier: &mut Value, later: Value) {
    let (Value::Map(entries), Value::Map(more)) = (earlier, later) else {
        return;
    };
    for (key, value) in more {
        let is_list = matches!(key.as_str(), Some("amdhsa.kernels" | "amdhsa.printf"));
        match (entries.iter_mut().find(|(known, _)| *known == key), value) {
            (Some((_, Value::Array(items))), Value::Array(more)) if is_list => items.extend(more),
            (Some(_), _) => {}
            (None, value) => entries.push((key, value)),
        }
    }
}
