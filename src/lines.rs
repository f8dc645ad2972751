//! Chooses the source lines that a code object's line table names.

use rgcn_emit::{Line, LineTable};
use rgcn_ir::SourceLines;

/// The lines that the input's own debug information gives.
pub(crate) fn of_program(given: &SourceLines) -> LineTable {
    let entry = |line: &rgcn_ir::SourceLine| {
        let position = line.position.offset()? as u32;
        Some((
            position..position + 1,
            Line {
                file: line.file,
                line: line.line,
                column: line.column,
            },
        ))
    };
    let mut lines: Vec<_> = given.lines.iter().filter_map(entry).collect();
    lines.sort_by_key(|(positions, _)| positions.start);
    let files = given
        .files
        .iter()
        .map(|file| (file.directory.clone(), file.name.clone()))
        .collect();
    LineTable { files, lines }
}

/// The lines of the input itself.
pub(crate) fn of_text(name: &str, text: &[u8]) -> LineTable {
    let mut end = 0;
    let lines = (1..)
        .zip(text.split_inclusive(|&byte| byte == b'\n'))
        .map(|(line, contents)| {
            let start = end;
            end += contents.len() as u32;
            (
                start..end,
                Line {
                    file: 0,
                    line,
                    column: 0,
                },
            )
        });
    LineTable {
        files: vec![(String::new(), name.to_owned())],
        lines: lines.collect(),
    }
}
