//! Collects the source lines of the functions that are read.

use hashbrown::HashMap;
use rgcn_ir::{Position, SourceFile, SourceLine, SourceLines};

use crate::syntax::Body;

#[derive(Default)]
pub(crate) struct Collector {
    files: HashMap<SourceFile, u32>,
}

impl Collector {
    pub fn clear(&mut self) {
        self.files.clear();
    }

    /// `base` is the offset of the body's input among all the sources.
    pub fn add(&mut self, body: &Body, base: usize, out: &mut SourceLines) {
        let mut last_file = None;
        for line in body.lines.iter().filter(|line| line.line > 0) {
            let file = match last_file {
                Some((names, file)) if names == (line.directory, line.file) => file,
                _ => {
                    let [directory, name] = [line.directory, line.file]
                        .map(|text| String::from_utf8_lossy(text.of(&body.strings)).into_owned());
                    *self
                        .files
                        .entry(SourceFile { directory, name })
                        .or_insert_with_key(|file| {
                            out.files.push(file.clone());
                            out.files.len() as u32 - 1
                        })
                }
            };
            last_file = Some(((line.directory, line.file), file));
            let position = Position::at(base + line.at as usize);
            out.lines.push(SourceLine {
                position,
                file,
                line: line.line,
                column: line.column,
            });
        }
    }
}
