//! Places a module's code, descriptors and variables in an ELF file, linked or relocatable.
//!
//! Requires globals that passed [`Image::check_globals`]. Guarantees that a linked file leaves only
//! absolute addresses to the loader.

mod debug;
mod symbols;

use crate::dwarf::{self, DebugSection};
use crate::image::{ENTRY_ALIGN, Image, Placement};
use crate::metadata::{self, MessagePack};
use crate::{Error, Format, Options, Version};
use rgcn_gpus::Target;
use rgcn_isa::program::{Binding, Global, GlobalId, Origin, Phase};
use rgcn_object::{Cursor, File, Layout, Location, Relocation, Section, SymbolError, descriptor};
use symbols::Symbols;

/// Each takes two sections, whose numbers must fit 16 bits.
const MAX_CALL_LISTS: usize = 30_000;

#[derive(Default)]
pub(crate) struct Writer {
    /// The section and offset of each global.
    places: Vec<Location>,
    symbols: Symbols,
    metadata: Vec<u8>,
}

/// For what the linker places, and has no bytes in the file.
const NOWHERE: Location = Section::Bss.at(0);

fn descriptor_place(kernel: usize) -> Location {
    Section::Rodata.at((kernel * descriptor::SIZE) as u64)
}

fn code_place(position: usize) -> Location {
    Section::Text.at(position as u64)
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
        let dwarf = dwarf::sections(image)?;
        let dwarf = dwarf.as_ref().map_or(&[][..], |sections| sections);
        let layout = self.plan(image, globals, dwarf, is_linked)?;
        let version = match options.version {
            Version::V5 => 5,
            Version::V6 => 6,
        };
        let (symbols, metadata) = (&mut self.symbols.table, Some(&self.metadata[..]));
        let file = File::new(layout, symbols, metadata, target, version);
        let mut file = file.map_err(|error| match error {
            SymbolError::BadName(name) => Error::BadSymbolName(name),
            SymbolError::Duplicate(name) => Error::DuplicateSymbol(name),
        })?;

        self.write_contents(&mut file, image, globals);
        debug::write(dwarf, &mut file, is_linked);
        if is_linked {
            self.link(&mut file, image, globals);
        } else {
            self.write_relocations(&mut file, image, globals);
        }
        Ok(file.into_bytes())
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
                    let count = global.pointers.len() as u64;
                    layout.add_call_list(phase == Phase::Init, priority, count);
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
            .collect(sections, image, globals, &self.places, is_linked);
        let holders = globals
            .iter()
            .zip(&self.places)
            .filter(|(_, place)| place.section == Section::Data);
        let pointers = holders.map(|(global, _)| global.pointers.len()).sum();
        if is_linked {
            layout.reserve_relocations(Section::RelaDyn, pointers);
        } else {
            layout.reserve_relocations(Section::RelaText, image.references.len());
            layout.reserve_relocations(Section::RelaRodata, image.kernels.len());
            layout.reserve_relocations(Section::RelaData, pointers);
        }
        Ok(layout)
    }

    fn write_contents(&self, file: &mut File, image: &Image, globals: &[Global]) {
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
        let layout = file.layout().clone();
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
                    Relocation::Relative64,
                    0,
                    value,
                );
            }
        }
    }

    fn write_relocations(&self, file: &mut File, image: &Image, globals: &[Global]) {
        let mut text = file.section(Section::RelaText);
        for reference in &image.references {
            let kind = if reference.is_high_half {
                Relocation::Rel32Hi
            } else {
                Relocation::Rel32Lo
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
                Relocation::Rel64,
                symbol,
                field as i64,
            );
        }
        let write_pointers = |out: &mut Cursor, global: &Global, start: u64| {
            for pointer in &global.pointers {
                let symbol = self.symbols.of_global(pointer.to);
                out.relocation(
                    start + pointer.offset,
                    Relocation::Abs64,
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
        for (number, list) in lists.enumerate() {
            write_pointers(&mut file.call_list_relocations(number), list, 0);
        }
    }
}
