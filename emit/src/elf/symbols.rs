//! The symbol tables, their strings and the hash table.

use super::layout::{Layout, Section};
use super::{Cursor, File, Place, code_place, descriptor_place};
use crate::image::Image;
use crate::metadata::DESCRIPTOR_SUFFIX;
use crate::{Error, descriptor};
use object::elf::{self, Sym64};
use object::{LittleEndian as LE, U16, U32, U64};
use rgcn_isa::program::{Binding, Global, GlobalId, Origin};
use std::ops::Range;

/// A runtime reads the formats of only one of the objects in a file, and the others' records would
/// print as its text. So each object with formats defines this name, and a linker that meets two
/// stops with it.
const PRINTF_CLAIM: &str =
    "only one of the linked objects may call printf; link their modules before compiling";

pub(super) const SYMBOL_BYTES: u64 = size_of::<Sym64<LE>>() as u64;

struct Symbol {
    name: Range<usize>,
    place: Place,
    size: u64,
    kind: u8,
    binding: Binding,
    is_hidden: bool,
    is_defined: bool,
}

/// The sections' symbols and the other local ones, then each kernel's code and descriptor, then the
/// exported globals.
#[derive(Default)]
pub(super) struct Symbols {
    symbols: Vec<Symbol>,
    locals: usize,
    /// Serves as both string tables.
    strings: Vec<u8>,
    /// Each global's index in `.symtab`.
    global_indices: Vec<u32>,
    /// The System V hash table of `.dynsym`: the first symbol of each bucket, and each symbol's
    /// successor.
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
        is_linked: bool,
    ) -> Result<(), Error> {
        self.symbols.clear();
        self.strings.clear();
        self.strings.push(0);
        self.global_indices.resize(globals.len(), 0);

        for &section in sections {
            self.add("", "", Place { section, offset: 0 }, 0, elf::STT_SECTION);
        }
        self.add_globals(image, globals, places, is_linked, false);
        self.locals = self.symbols.len();
        for (index, kernel) in image.kernels.iter().enumerate() {
            let (name, code) = (image.name_of(kernel), &kernel.code);
            let binding = if kernel.is_weak {
                Binding::Weak
            } else {
                Binding::Strong
            };
            self.add(
                name,
                "",
                code_place(code.start),
                code.len() as u64,
                elf::STT_FUNC,
            )
            .binding = binding;
            self.add(
                name,
                DESCRIPTOR_SUFFIX,
                descriptor_place(index),
                descriptor::SIZE as u64,
                elf::STT_OBJECT,
            )
            .binding = binding;
        }
        self.add_globals(image, globals, places, is_linked, true);
        if !is_linked && !image.printf_formats.is_empty() {
            self.add(
                PRINTF_CLAIM,
                "",
                Place {
                    section: Section::Note,
                    offset: 0,
                },
                0,
                elf::STT_NOTYPE,
            )
            .is_hidden = true;
        }
        self.hash_exported()
    }

    fn add_globals(
        &mut self,
        image: &Image,
        globals: &[Global],
        places: &[Place],
        is_linked: bool,
        exported: bool,
    ) {
        let is_exported = |global: &Global| {
            global.is_exported && !(is_linked && global.is_hidden)
                || global.origin == Origin::Imported
        };
        for (index, global) in globals
            .iter()
            .enumerate()
            .filter(|(_, global)| is_exported(global) == exported)
        {
            if global.call_list.is_some() && !is_linked {
                continue;
            }
            let defining = if let Origin::Alias { to, .. } = global.origin {
                to.0 as usize
            } else {
                index
            };
            let (size, kind) = match globals[defining].origin {
                Origin::Code => (image.code_of(defining).len() as u64, elf::STT_FUNC),
                Origin::Imported => (0, elf::STT_NOTYPE),
                Origin::Data | Origin::Alias { .. } => (global.size, elf::STT_OBJECT),
            };
            let symbol = self.add(&global.name, "", places[index], size, kind);
            symbol.is_hidden = global.is_hidden;
            symbol.is_defined = global.origin != Origin::Imported;
            if !is_linked {
                symbol.binding = global.binding;
            }
            if symbol.binding == Binding::Common {
                // The linker places it, and finds the alignment where others have their offsets.
                symbol.place.offset = global.align.max(4).into();
            }
            self.global_indices[index] = self.symbols.len() as u32;
        }
    }

    fn add(&mut self, name: &str, suffix: &str, place: Place, size: u64, kind: u8) -> &mut Symbol {
        let (start, index) = (self.strings.len(), self.symbols.len());
        self.strings.extend_from_slice(name.as_bytes());
        self.strings.extend_from_slice(suffix.as_bytes());
        self.symbols.push(Symbol {
            name: start..self.strings.len(),
            place,
            size,
            kind,
            binding: Binding::Strong,
            is_hidden: false,
            is_defined: true,
        });
        self.strings.push(0);
        &mut self.symbols[index]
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
        layout.reserve(
            Section::Symtab,
            (self.symbols.len() as u64 + 1) * SYMBOL_BYTES,
            8,
        );
        layout.reserve(Section::Strtab, self.strings.len() as u64, 1);
        if is_linked {
            layout.reserve(Section::Dynsym, self.chains.len() as u64 * SYMBOL_BYTES, 8);
            layout.reserve(Section::Dynstr, self.strings.len() as u64, 1);
            layout.reserve(
                Section::Hash,
                4 * (2 + self.buckets.len() + self.chains.len()) as u64,
                4,
            );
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
            // Protected, so that a linker resolves the code's references and leaves none to the
            // loader.
            let visibility = if symbol.is_hidden {
                elf::STV_HIDDEN
            } else {
                elf::STV_PROTECTED
            };
            let (binding, visibility) = match symbol.binding {
                _ if position < self.locals => (elf::STB_LOCAL, elf::STV_DEFAULT),
                Binding::Weak => (elf::STB_WEAK, visibility),
                Binding::Strong | Binding::Common => (elf::STB_GLOBAL, visibility),
            };
            let section = match symbol.binding {
                Binding::Common => elf::SHN_COMMON,
                _ if symbol.is_defined => layout.index(symbol.place.section),
                _ => elf::SHN_UNDEF,
            };
            out.record(Sym64 {
                st_name: U32::new(LE, symbol.name.start as u32),
                st_info: binding << 4 | symbol.kind,
                st_other: visibility,
                st_shndx: U16::new(LE, section),
                st_value: U64::new(LE, layout.address(symbol.place)),
                st_size: U64::new(LE, symbol.size),
            });
        }
    }
}
