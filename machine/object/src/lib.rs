//! Writes ELF files and kernel descriptors, for the emitter and the assembler.
//!
//! Internal to rgcn: this crate has no stable interface.
//!
//! A file is planned first and then filled in place, so that it is allocated once. The caller
//! reserves its contents in a [`Layout`] and lists its [`Symbols`]. [`File::new`] adds all that
//! follows from those, and the caller then writes its contents where the layout has put them.
//!
//! The loaders shape the result. ROCr reads `.symtab` and HIP `.dynsym`, so both are there. ROCr
//! takes the end of the section headers for the end of the file, and skips a `.rela.dyn` whose
//! `sh_info` is not zero. tinygrad takes the start of `.rodata` for the descriptor and refuses any
//! `.rela.dyn`, so empty sections are left out.

pub mod descriptor;
mod file;
mod layout;
mod record;
mod symbols;

pub use file::File;
pub use layout::{Layout, Location, Section};
pub use record::{Cursor, Relocation};
pub use symbols::{Definition, Symbol, SymbolError, Symbols};
