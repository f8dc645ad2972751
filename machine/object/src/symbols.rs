//! The symbol tables, their strings and the hash table.

use std::ops::Range;

use object::elf::{self, Sym64};
use object::{LittleEndian as LE, U16, U32, U64};

use crate::record::{Cursor, SYMBOL_BYTES};
use crate::{Layout, Location, Section};

#[derive(Clone, Copy)]
pub enum Definition {
    At(Location),
    /// The linker places it.
    Common {
        align: u64,
    },
    Undefined,
}

#[derive(Clone, Copy)]
pub struct Symbol {
    pub definition: Definition,
    pub size: u64,
    /// `STT_*`, `STB_*` and `STV_*`.
    pub kind: u8,
    pub binding: u8,
    pub visibility: u8,
}

/// The name of an exported symbol that would fail a load.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SymbolError {
    #[error("{0:?} cannot be the name of a symbol")]
    BadName(String),
    #[error("the symbol `{0}` is defined twice")]
    Duplicate(String),
}

#[derive(Default)]
pub struct Symbols {
    /// Each with its name in `strings`.
    symbols: Vec<(Range<usize>, Symbol)>,
    locals: usize,
    /// Serves as both string tables.
    strings: Vec<u8>,
    /// The System V hash table of `.dynsym`: the first symbol of each bucket, and each symbol's
    /// successor.
    buckets: Vec<u32>,
    chains: Vec<u32>,
}

impl Symbols {
    /// Starts a file's list.
    pub fn begin(&mut self) {
        self.symbols.clear();
        self.locals = 0;
        self.strings.clear();
        self.strings.push(0);
    }

    /// Adds a symbol whose name is the `pieces` joined, and returns its index in `.symtab`. The
    /// local symbols must come first.
    #[inline]
    pub fn add(&mut self, pieces: &[&str], symbol: Symbol) -> u32 {
        let start = self.strings.len();
        for piece in pieces {
            self.strings.extend_from_slice(piece.as_bytes());
        }
        if symbol.binding == elf::STB_LOCAL {
            debug_assert_eq!(self.locals, self.symbols.len());
            self.locals += 1;
        }
        self.symbols.push((start..self.strings.len(), symbol));
        self.strings.push(0);
        self.symbols.len() as u32
    }

    pub fn first_exported(&self) -> u32 {
        self.locals as u32 + 1
    }

    /// Builds the hash table, and finds on the way the names that would fail a load.
    pub(crate) fn hash_exported(&mut self) -> Result<(), SymbolError> {
        let exported = &self.symbols[self.locals..];
        let name_of = |index: u32| &self.strings[exported[index as usize - 1].0.clone()];
        for table in [&mut self.buckets, &mut self.chains] {
            table.clear();
            table.resize(exported.len() + 1, 0);
        }
        for index in 1..=exported.len() as u32 {
            let name = name_of(index);
            let text = || String::from_utf8_lossy(name).into_owned();
            if name.is_empty() || name.contains(&0) {
                return Err(SymbolError::BadName(text()));
            }
            let bucket = &mut self.buckets[elf::hash(name) as usize % self.chains.len()];
            let mut other = *bucket;
            while other != 0 {
                if name_of(other) == name {
                    return Err(SymbolError::Duplicate(text()));
                }
                other = self.chains[other as usize];
            }
            self.chains[index as usize] = std::mem::replace(bucket, index);
        }
        Ok(())
    }

    pub(crate) fn reserve(&self, layout: &mut Layout) {
        layout.reserve(
            Section::Symtab,
            (self.symbols.len() as u64 + 1) * SYMBOL_BYTES,
            8,
        );
        layout.reserve(Section::Strtab, self.strings.len() as u64, 1);
        if layout.is_linked {
            layout.reserve(Section::Dynsym, self.chains.len() as u64 * SYMBOL_BYTES, 8);
            layout.reserve(Section::Dynstr, self.strings.len() as u64, 1);
            layout.reserve(
                Section::Hash,
                4 * (2 + self.buckets.len() + self.chains.len()) as u64,
                4,
            );
        }
    }

    pub(crate) fn write(&self, layout: &Layout, file: &mut [u8]) {
        let start = |section| layout.offset(section) as usize;
        let mut write_table = |table, strings, symbols: &[(Range<usize>, Symbol)]| {
            Cursor(&mut file[start(strings)..]).bytes(&self.strings);
            let mut out = Cursor(&mut file[start(table) + SYMBOL_BYTES as usize..]);
            for (name, symbol) in symbols {
                out.record(symbol.record(name.start as u32, layout));
            }
        };
        write_table(Section::Symtab, Section::Strtab, &self.symbols);
        if !layout.is_linked {
            return;
        }
        write_table(
            Section::Dynsym,
            Section::Dynstr,
            &self.symbols[self.locals..],
        );
        let mut hash = Cursor(&mut file[start(Section::Hash)..]);
        let lengths = [self.buckets.len() as u32, self.chains.len() as u32];
        for word in lengths.iter().chain(&self.buckets).chain(&self.chains) {
            hash.bytes(&word.to_le_bytes());
        }
    }
}

impl Symbol {
    fn record(&self, name: u32, layout: &Layout) -> Sym64<LE> {
        let (section, value) = match self.definition {
            Definition::At(location) => (layout.index(location.section), layout.address(location)),
            Definition::Common { align } => (elf::SHN_COMMON, align),
            Definition::Undefined => (elf::SHN_UNDEF, 0),
        };
        Sym64 {
            st_name: U32::new(LE, name),
            st_info: self.binding << 4 | self.kind,
            st_other: self.visibility,
            st_shndx: U16::new(LE, section),
            st_value: U64::new(LE, value),
            st_size: U64::new(LE, self.size),
        }
    }
}
