//! The DWARF that maps a module's code to source lines.

use crate::Error;
use crate::image::Image;
use crate::lines::Line;
use gimli::write::{
    Address, AttributeValue, DwarfUnit, EndianVec, LineProgram, LineString, RelocateWriter,
    Relocation, Sections,
};
use gimli::{Encoding, Format, LineEncoding, LittleEndian};

/// One section of DWARF. A relocation against a symbol is against the start of the code.
#[derive(Clone)]
pub(crate) struct DebugSection {
    pub bytes: EndianVec<LittleEndian>,
    pub relocations: Vec<Relocation>,
}

impl RelocateWriter for DebugSection {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
    }
}

/// `.debug_abbrev`, `.debug_info` and `.debug_line`, or `None` if no code has a line.
pub(crate) fn sections(image: &Image) -> Result<Option<[DebugSection; 3]>, Error> {
    let names: Vec<_> = image.line_table.names().collect();
    let Some(&(_, first)) = image.rows.first() else {
        return Ok(None);
    };
    let end = image
        .procedures()
        .map(|(_, code)| code.end)
        .max()
        .unwrap_or(0);
    let encoding = Encoding {
        format: Format::Dwarf32,
        version: 4,
        address_size: 8,
    };
    let string = |text: &String| LineString::String(text.clone().into_bytes());
    let address = |position: usize| Address::Symbol {
        symbol: 0,
        addend: position as i64,
    };
    let [directory, name] = &names[first.file as usize];

    let line_encoding = LineEncoding {
        minimum_instruction_length: 4,
        ..LineEncoding::default()
    };
    let mut program = LineProgram::new(
        encoding,
        line_encoding,
        string(directory),
        None,
        string(name),
        None,
    );
    let mut files = Vec::new();
    for [directory, name] in &names {
        let directory = program.add_directory(string(directory));
        files.push(program.add_file(string(name), directory, None));
    }
    for (_, code) in image.procedures() {
        program.begin_sequence(Some(address(code.start)));
        for &(position, Line { file, line, column }) in image.rows_in(&code) {
            let row = program.row();
            row.address_offset = (position - code.start) as u64;
            (row.file, row.line, row.column) = (files[file as usize], line.into(), column.into());
            program.generate_row();
        }
        program.end_sequence(code.len() as u64);
    }

    let mut dwarf = DwarfUnit::new(encoding);
    let unit = &mut dwarf.unit;
    unit.line_program = program;
    let root = unit.root();
    unit.get_mut(root).set(
        gimli::DW_AT_producer,
        AttributeValue::String(b"rgcn".into()),
    );
    unit.get_mut(root).set(
        gimli::DW_AT_comp_dir,
        AttributeValue::String(directory.clone().into()),
    );
    let procedures = image
        .procedures()
        .map(|(name, code)| (Some(root), name, code));
    for (parent, name, code) in std::iter::once((None, name.as_str(), 0..end)).chain(procedures) {
        let entry = parent.map_or(root, |parent| unit.add(parent, gimli::DW_TAG_subprogram));
        let entry = unit.get_mut(entry);
        entry.set(
            gimli::DW_AT_name,
            AttributeValue::String(name.replace('\0', "?").into()),
        );
        entry.set(
            gimli::DW_AT_low_pc,
            AttributeValue::Address(address(code.start)),
        );
        entry.set(
            gimli::DW_AT_high_pc,
            AttributeValue::Udata(code.len() as u64),
        );
    }
    let mut sections = Sections::new(DebugSection {
        bytes: EndianVec::new(LittleEndian),
        relocations: Vec::new(),
    });
    dwarf
        .write(&mut sections)
        .map_err(|_| Error::Malformed("the line table cannot be written"))?;
    Ok(Some([
        sections.debug_abbrev.0,
        sections.debug_info.0,
        sections.debug_line.0,
    ]))
}
