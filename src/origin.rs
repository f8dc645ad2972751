//! Finds the place in the user's own program that an instruction of LLVM IR came from. Only an
//! error pays for this, so the reader need not keep debug information.

use rgcn_ir::{Position, SourceLines};

/// How many scopes are followed outward in search of a file.
const MAX_SCOPES: usize = 16;

/// `file:line:column` from the `!dbg` on the line that holds `offset`.
pub(crate) fn find(text: &[u8], offset: usize) -> Option<String> {
    let (text, rest) = (
        String::from_utf8_lossy(text),
        String::from_utf8_lossy(text.get(offset..)?),
    );
    let node = |reference: &str| {
        text.split_once(&format!("\n{reference} = "))?
            .1
            .lines()
            .next()
    };
    let location = node(word(rest.lines().next()?.split_once("!dbg ")?.1))?;
    let scopes = std::iter::successors(Some(location), |scope| node(field(scope, "scope")?));
    let file = node(
        scopes
            .take(MAX_SCOPES)
            .find_map(|scope| field(scope, "file"))?,
    )?;
    let name = file.split_once("filename: \"")?.1.split('"').next()?;
    let line = field(location, "line").filter(|&line| line != "0")?;
    Some(
        field(location, "column").map_or(format!("{name}:{line}"), |column| {
            format!("{name}:{line}:{column}")
        }),
    )
}

/// The same from the locations that a reader has collected.
pub(crate) fn among(known: &SourceLines, position: Position) -> Option<String> {
    let place = known.lines.iter().find(|line| line.position == position)?;
    let name = &known.files.get(place.file as usize)?.name;
    Some(spelled(name, place.line, place.column))
}

/// A column of zero is unknown.
pub(crate) fn spelled(file: &str, line: u32, column: u32) -> String {
    match column {
        0 => format!("{file}:{line}"),
        _ => format!("{file}:{line}:{column}"),
    }
}

fn field<'a>(node: &'a str, name: &str) -> Option<&'a str> {
    node.split([',', '('])
        .find_map(|entry| entry.trim_start().strip_prefix(name)?.strip_prefix(": "))
        .map(word)
}

/// The number or the reference to a node that starts the text.
fn word(text: &str) -> &str {
    text.split(|character: char| character != '!' && !character.is_ascii_digit())
        .next()
        .unwrap_or_default()
}
