//! The source line of an address, from a linked object's DWARF.

use std::fmt;

use gimli::{Dwarf, EndianSlice, LittleEndian};

use super::CodeObject;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    /// As the line table names it, without its directory.
    pub file: String,
    pub line: u64,
    /// Zero if it is unknown.
    pub column: u64,
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)?;
        if self.column > 0 {
            write!(f, ":{}", self.column)
        } else {
            Ok(())
        }
    }
}

impl CodeObject {
    /// `None` if there is no line table, or it cannot be read, or it has no line for the address.
    pub fn source_line(&self, address: u64) -> Option<SourceLine> {
        let section = |id: gimli::SectionId| {
            let bytes = self
                .debug_sections
                .iter()
                .find(|(name, _)| name == id.name());
            Ok::<_, ()>(EndianSlice::new(
                bytes.map_or(&[], |(_, bytes)| bytes),
                LittleEndian,
            ))
        };
        let dwarf = Dwarf::load(section).ok()?;
        let mut units = dwarf.units();
        loop {
            let unit = dwarf.unit(units.next().ok()??).ok()?;
            let Some(mut rows) = unit.line_program.clone().map(|program| program.rows()) else {
                continue;
            };
            let mut previous: Option<gimli::LineRow> = None;
            while let Some((header, &row)) = rows.next_row().ok()? {
                if let Some(found) =
                    previous.filter(|found| (found.address()..row.address()).contains(&address))
                {
                    let file = dwarf
                        .attr_string(&unit, found.file(header)?.path_name())
                        .ok()?;
                    let column = match found.column() {
                        gimli::ColumnType::Column(column) => column.get(),
                        gimli::ColumnType::LeftEdge => 0,
                    };
                    return Some(SourceLine {
                        file: file.to_string_lossy().into_owned(),
                        line: found.line()?.get(),
                        column,
                    });
                }
                previous = (!row.end_sequence()).then_some(row);
            }
        }
    }
}
