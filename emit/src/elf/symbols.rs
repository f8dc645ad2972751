//! Which symbols a module has, and how each binds.

use super::{code_place, descriptor_place};
use crate::image::Image;
use crate::metadata::DESCRIPTOR_SUFFIX;
use object::elf;
use rgcn_isa::program::{Binding, Global, GlobalId, Origin};
use rgcn_object::{Definition, Location, Section, Symbol, descriptor};

/// A runtime reads the formats of only one of the objects in a file, and the others' records would
/// print as its text. So each object with formats defines this name, and a linker that meets two
/// stops with it.
const PRINTF_CLAIM: &str =
    "only one of the linked objects may call printf; link their modules before compiling";

/// The sections' symbols and the other local ones, then each kernel's code and descriptor, then the
/// exported globals.
#[derive(Default)]
pub(super) struct Symbols {
    pub table: rgcn_object::Symbols,
    /// Each global's index in `.symtab`.
    global_indices: Vec<u32>,
}

fn local(location: Location, size: u64, kind: u8) -> Symbol {
    Symbol {
        definition: Definition::At(location),
        size,
        kind,
        binding: elf::STB_LOCAL,
        visibility: elf::STV_DEFAULT,
    }
}

/// Protected unless hidden, so that a linker resolves the code's references and leaves none to the
/// loader.
fn exported(symbol: Symbol, is_weak: bool, is_hidden: bool) -> Symbol {
    Symbol {
        binding: if is_weak {
            elf::STB_WEAK
        } else {
            elf::STB_GLOBAL
        },
        visibility: if is_hidden {
            elf::STV_HIDDEN
        } else {
            elf::STV_PROTECTED
        },
        ..symbol
    }
}

impl Symbols {
    pub fn collect(
        &mut self,
        sections: &[Section],
        image: &Image,
        globals: &[Global],
        places: &[Location],
        is_linked: bool,
    ) {
        self.table.begin();
        self.global_indices.resize(globals.len(), 0);

        for section in sections {
            self.table
                .add(&[], local(section.at(0), 0, elf::STT_SECTION));
        }
        self.add_globals(image, globals, places, is_linked, false);
        for (index, kernel) in image.kernels.iter().enumerate() {
            let (name, code) = (image.name_of(kernel), &kernel.code);
            let entry = local(code_place(code.start), code.len() as u64, elf::STT_FUNC);
            let size = descriptor::SIZE as u64;
            let descriptor = local(descriptor_place(index), size, elf::STT_OBJECT);
            for (suffix, symbol) in [("", entry), (DESCRIPTOR_SUFFIX, descriptor)] {
                self.table
                    .add(&[name, suffix], exported(symbol, kernel.is_weak, false));
            }
        }
        self.add_globals(image, globals, places, is_linked, true);
        if !is_linked && !image.printf_formats.is_empty() {
            let claim = local(Section::Note.at(0), 0, elf::STT_NOTYPE);
            self.table
                .add(&[PRINTF_CLAIM], exported(claim, false, true));
        }
    }

    fn add_globals(
        &mut self,
        image: &Image,
        globals: &[Global],
        places: &[Location],
        is_linked: bool,
        are_exported: bool,
    ) {
        let is_exported = |global: &Global| {
            global.is_exported && !(is_linked && global.is_hidden)
                || global.origin == Origin::Imported
        };
        for (index, global) in globals
            .iter()
            .enumerate()
            .filter(|(_, global)| is_exported(global) == are_exported)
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
            let mut symbol = local(places[index], size, kind);
            let binding = if is_linked {
                Binding::Strong
            } else {
                global.binding
            };
            if binding == Binding::Common {
                let align = global.align.max(4).into();
                symbol.definition = Definition::Common { align };
            } else if global.origin == Origin::Imported {
                symbol.definition = Definition::Undefined;
            }
            if are_exported {
                symbol = exported(symbol, binding == Binding::Weak, global.is_hidden);
            }
            self.global_indices[index] = self.table.add(&[&global.name], symbol);
        }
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
        self.table.first_exported() + 2 * kernel as u32
    }
}
