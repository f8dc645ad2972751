//! The table of source lines that a module is given.

use std::ops::Range;

/// Maps the places in `Kernel::positions` to source lines.
#[derive(Clone, Debug, Default)]
pub struct LineTable {
    /// Each file's directory, which may be empty, and its name.
    pub files: Vec<(String, String)>,
    /// Ascending, and without overlaps.
    pub lines: Vec<(Range<u32>, Line)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line {
    /// An index into [`LineTable::files`].
    pub file: u32,
    pub line: u32,
    /// Zero if it is unknown.
    pub column: u32,
}

impl LineTable {
    pub(crate) fn find(&self, position: u32) -> Option<Line> {
        let (range, line) = self.lines.get(
            self.lines
                .partition_point(|(range, _)| range.end <= position),
        )?;
        (range.contains(&position) && (line.file as usize) < self.files.len()).then_some(*line)
    }

    /// A file's directory and name as DWARF can hold them: not empty, and without a zero byte.
    pub(crate) fn names(&self) -> impl Iterator<Item = [String; 2]> {
        let storable = |text: &str, default: &str| {
            if text.is_empty() {
                default.into()
            } else {
                text.replace('\0', "?")
            }
        };
        self.files
            .iter()
            .map(move |(directory, name)| [storable(directory, "."), storable(name, "?")])
    }
}
