//! The symbol tables, their strings and the hash table.

use super::layout::{Layout, Section};
use super::{Cursor, File, Place, code_place, descriptor_place};
use crate::image::Image;
use crate::metadata::DESCRIPTOR_SUFFIX;
use crate::{Error, descriptor};
use object::elf::{self, Sym64};
use object::{LittleEndian as LE, U16, U32, U64};
use rgcn_isa::program::{Global, GlobalId, Origin};
use std::ops::Range;

pub(super) const SYMBOL_BYTES: u64 = size_of::<Sym64<LE>>() as u64;

struct Symbol {
    name: Range<usize>,
    place: Place,
    size: u64,
    kind: u8,
    origin: Origin,
}

/// The sections' symbols and the other local ones, then each kernel's code and descriptor, then the exported globals.
#[derive(Default)]
pub(super) struct Symbols {
    symbols: Vec<Symbol>,
    locals: usize,
    /// Serves as both string tables.
    strings: Vec<u8>,
    /// Each global's index in `.symtab`.
    global_indices: Vec<u32>,
    /// The System V hash table of `.dynsym`: the first symbol of each bucket, and each symbol's successor.
    buckets: Vec<u32>,
    chains: Vec<u32>,
}

impl Symbols {
    pub fn collect(
        &mut self,
        sections: &[Section],
        image: &Image,
        globals: &[Global],
        places: &[Place],
    ) -> Result<(), Error> {
        self.symbols.clear();
        self.strings.clear();
        self.strings.push(0);
        self.global_indices.resize(globals.len(), 0);

        sections
            .iter()
            .for_each(|&section| self.add("", "", Place { section, offset: 0 }, 0, elf::STT_SECTION));
        self.add_globals(image, globals, places, false);
        self.locals = self.symbols.len();
        for (index, kernel) in image.kernels.iter().enumerate() {
            let (name, code) = (image.name_of(kernel), &kernel.code);
            self.add(name, "", code_place(code.start), code.len() as u64, elf::STT_FUNC);
            self.add(
                name,
                DESCRIPTOR_SUFFIX,
                descriptor_place(index),
                descriptor::SIZE as u64,
                elf::STT_OBJECT,
            );
        }
        self.add_globals(image, globals, places, true);
        self.hash_exported()
    }

    fn add_globals(&mut self, image: &Image, globals: &[Global], places: &[Place], exported: bool) {
        let is_chosen =
            |global: &Global| (global.is_exported || global.origin == Origin::Imported) == exported;
        for (index, global) in globals.iter().enumerate().filter(|(_, global)| is_chosen(global)) {
            let (size, kind) = match global.origin {
                Origin::Data => (global.size, elf::STT_OBJECT),
                Origin::Code { .. } => (image.code_of(index).len() as u64, elf::STT_FUNC),
                Origin::Imported => (0, elf::STT_NOTYPE),
            };
            self.add(&global.name, "", places[index], size, kind);
            self.symbols.last_mut().into_iter().for_each(|symbol| symbol.origin = global.origin);
            self.global_indices[index] = self.symbols.len() as u32;
        }
    }

    fn add(&mut self, name: &str, suffix: &str, place: Place, size: u64, kind: u8) {
        let start = self.strings.len();
        self.strings.extend_from_slice(name.as_bytes());
        self.strings.extend_from_slice(suffix.as_bytes());
        self.symbols.push(Symbol {
            name: start..self.strings.len(),
            place,
            size,
            kind,
            origin: Origin::Data,
        });
        self.strings.push(0);
    }

    /// Builds the hash table, and finds on the way the names that would fail a load.
    fn hash_exported(&mut self) -> Result<(), Error> {
        let exported = &self.symbols[self.locals..];
        let name_of = |index: u32| &self.strings[exported[index as usize - 1].name.clone()];
        for table in [&mut self.buckets, &mut self.chains] {
            table.clear();
            table.resize(exported.len() + 1, 0);
        }
        for index in 1..=exported.len() as u32 {
            let name = name_of(index);
            let text = || String::from_utf8_lossy(name).into_owned();
            if name.is_empty() || name.contains(&0) {
                return Err(Error::BadSymbolName(text()));
            }
            let bucket = &mut self.buckets[elf::hash(name) as usize % self.chains.len()];
            let mut other = *bucket;
            while other != 0 {
                if name_of(other) == name {
                    return Err(Error::DuplicateSymbol(text()));
                }
                other = self.chains[other as usize];
            }
            self.chains[index as usize] = std::mem::replace(bucket, index);
        }
        Ok(())
    }

    pub fn first_exported(&self) -> u32 {
        self.locals as u32 + 1
    }

    /// The symbol of one of the sections that were collected.
    pub fn of_section(index: usize) -> u32 {
        index as u32 + 1
    }

    pub fn of_global(&self, global: GlobalId) -> u32 {
        self.global_indices[global.0 as usize]
    }

    /// The symbol of a kernel's code.
    pub fn of_kernel(&self, kernel: usize) -> u32 {
        self.first_exported() + 2 * kernel as u32
    }

    pub fn reserve(&self, layout: &mut Layout, is_linked: bool) {
        layout.reserve(Section::Symtab, (self.symbols.len() as u64 + 1) * SYMBOL_BYTES, 8);
        layout.reserve(Section::Strtab, self.strings.len() as u64, 1);
        if is_linked {
            layout.reserve(Section::Dynsym, self.chains.len() as u64 * SYMBOL_BYTES, 8);
            layout.reserve(Section::Dynstr, self.strings.len() as u64, 1);
            layout.reserve(Section::Hash, 4 * (2 + self.buckets.len() + self.chains.len()) as u64, 4);
        }
    }

    pub fn write_static(&self, file: &mut File) {
        self.write_table(file, Section::Symtab, Section::Strtab, 0);
    }

    pub fn write_dynamic(&self, file: &mut File) {
        self.write_table(file, Section::Dynsym, Section::Dynstr, self.locals);
        let mut hash = file.section(Section::Hash);
        let lengths = [self.buckets.len() as u32, self.chains.len() as u32];
        for word in lengths.iter().chain(&self.buckets).chain(&self.chains) {
            hash.bytes(&word.to_le_bytes());
        }
    }

    fn write_table(&self, file: &mut File, table: Section, strings: Section, first: usize) {
        file.section(strings).bytes(&self.strings);
        let layout = &file.layout;
        let mut out = Cursor(&mut file.bytes[(layout.offset(table) + SYMBOL_BYTES) as usize..]);
        for (position, symbol) in self.symbols.iter().enumerate().skip(first) {
            // Protected, so that a linker resolves the code's references and leaves none to the loader.
            let (binding, visibility) = match symbol.origin {
                _ if position < self.locals => (elf::STB_LOCAL, elf::STV_DEFAULT),
                Origin::Code { is_weak, is_hidden } => (
                    if is_weak { elf::STB_WEAK } else { elf::STB_GLOBAL },
                    if is_hidden { elf::STV_HIDDEN } else { elf::STV_PROTECTED },
                ),
                Origin::Data | Origin::Imported => (elf::STB_GLOBAL, elf::STV_PROTECTED),
            };
            let is_defined = symbol.origin != Origin::Imported;
            out.record(Sym64 {
                st_name: U32::new(LE, symbol.name.start as u32),
                st_info: binding << 4 | symbol.kind,
                st_other: visibility,
                st_shndx: U16::new(
                    LE,
                    if is_defined { layout.index(symbol.place.section) } else { elf::SHN_UNDEF },
                ),
                st_value: U64::new(LE, layout.address(symbol.place)),
                st_size: U64::new(LE, symbol.size),
            });
        }
    }
}
