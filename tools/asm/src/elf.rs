//! Places a module's sections and labels in a shared object.

use object::elf;
use rgcn_object::{File, Layout, Relocation, Section, SymbolError, Symbols};

use crate::module::{Definition, Module, Part};

/// What a kernel's entry needs, for a listing that does not ask for it.
const TEXT_ALIGN: u64 = 256;

/// Indexed by [`Part`].
const SECTIONS: [Section; 4] = [Section::Rodata, Section::Text, Section::Data, Section::Bss];

/// The labels that go in the symbol table, the local ones first.
fn labels(module: &Module) -> Vec<(&str, Part, rgcn_object::Symbol)> {
    let mut labels = Vec::new();
    for (name, symbol) in &module.symbols {
        let Some(Definition::Label { part, offset }) = symbol.definition else {
            continue;
        };
        let is_temporary = name.starts_with(".L")
            || name.ends_with("@slot")
            || name.contains('\0')
            || name.is_empty();
        if is_temporary || part == Part::Discarded {
            continue;
        }
        let is_hidden = symbol.visibility == elf::STV_HIDDEN;
        let symbol = rgcn_object::Symbol {
            definition: rgcn_object::Definition::At(SECTIONS[part as usize].at(offset)),
            size: symbol.size,
            kind: symbol.kind,
            binding: if is_hidden {
                elf::STB_LOCAL
            } else {
                symbol.binding
            },
            visibility: symbol.visibility,
        };
        labels.push((name.as_str(), part, symbol));
    }
    labels.sort_by_key(|(_, _, symbol)| symbol.binding != elf::STB_LOCAL);
    labels
}

/// Returns the file, and records in the module where its sections went.
pub(crate) fn write(module: &mut Module) -> Result<Vec<u8>, SymbolError> {
    let (mut layout, mut symbols) = (Layout::new(true), Symbols::default());
    symbols.begin();
    layout.reserve(Section::Text, 0, TEXT_ALIGN);
    for (name, part, symbol) in labels(module) {
        // A label needs its section, even an empty one.
        layout.reserve(SECTIONS[part as usize], 0, 1);
        symbols.add(&[name], symbol);
    }
    for (&section, contents) in SECTIONS.iter().zip(&module.sections) {
        if contents.size > 0 {
            layout.reserve(section, contents.size, contents.alignment.max(1));
        }
    }
    layout.reserve_relocations(Section::RelaDyn, module.pointers.len());

    let metadata = module.metadata.as_deref();
    let mut file = File::new(
        layout,
        &mut symbols,
        metadata,
        module.target,
        module.version,
    )?;
    for (part, section) in SECTIONS.into_iter().enumerate() {
        module.addresses[part] = file.layout().address(section.at(0));
        file.section(section).bytes(&module.sections[part].bytes);
    }
    let mut relocations = file.section(Section::RelaDyn);
    for pointer in &module.pointers {
        let address = module.addresses[Part::Data as usize] + pointer.offset;
        relocations.relocation(address, Relocation::Relative64, 0, pointer.to);
    }
    Ok(file.into_bytes())
}
