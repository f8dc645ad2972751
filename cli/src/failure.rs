//! How a command fails: what it prints, and its exit status.

use crate::files;
use std::fmt::{self, Display};
use std::path::Path;
use std::process::ExitCode;

/// How many bytes of a source line are shown on each side of the place.
const CONTEXT: usize = 100;

#[derive(Debug)]
pub struct Failure {
    status: u8,
    is_json: bool,
    diagnostics: Vec<Diagnostic>,
}

#[derive(Debug, Default)]
struct Diagnostic {
    message: String,
    file: Option<String>,
    line_and_column: Option<(u32, u32)>,
    /// The source line, before and after the place.
    quote: Option<[String; 2]>,
    /// The place in the program that the IR was made from.
    origin: Option<String>,
}

impl Failure {
    fn new(status: u8, diagnostic: Diagnostic) -> Failure {
        Failure {
            status,
            is_json: false,
            diagnostics: vec![diagnostic],
        }
    }

    /// The command line is wrong.
    pub fn usage(message: impl Display) -> Failure {
        Failure::new(
            2,
            Diagnostic {
                message: message.to_string(),
                ..Diagnostic::default()
            },
        )
    }

    /// A file cannot be read, used or written.
    pub fn at(path: &Path, message: impl Display) -> Failure {
        let file = Some(path.display().to_string());
        Failure::new(
            1,
            Diagnostic {
                message: message.to_string(),
                file,
                ..Diagnostic::default()
            },
        )
    }

    /// The module in `source`, which was read from `path`, cannot be compiled.
    pub fn compiling(path: &Path, source: &[u8], error: &rgcn::Error) -> Failure {
        let line_and_column = error.line().zip(error.column());
        let diagnostic = Diagnostic {
            message: error.message().to_owned(),
            file: Some(
                error
                    .file()
                    .map_or_else(|| path.display().to_string(), str::to_owned),
            ),
            line_and_column,
            // An error that names another file is in a library.
            quote: line_and_column
                .filter(|_| {
                    error
                        .file()
                        .is_none_or(|file| file == path.to_string_lossy())
                })
                .and_then(|place| quote(source, place)),
            origin: error.origin().map(str::to_owned),
        };
        Failure::new(1, diagnostic)
    }

    /// The listing in `source`, which was read from `path`, cannot be assembled.
    pub fn assembling(path: &Path, source: &[u8], error: rgcn_asm::Error) -> Failure {
        let place = (error.line as u32, error.column as u32);
        let diagnostic = Diagnostic {
            message: error.message,
            file: Some(path.display().to_string()),
            line_and_column: Some(place),
            quote: quote(source, place),
            origin: None,
        };
        Failure::new(1, diagnostic)
    }

    /// Both failures, in order.
    pub fn and(mut self, other: Failure) -> Failure {
        self.diagnostics.extend(other.diagnostics);
        Failure {
            status: self.status.max(other.status),
            ..self
        }
    }

    pub fn in_json(self) -> Failure {
        Failure {
            is_json: true,
            ..self
        }
    }

    pub fn report(self) -> ExitCode {
        for diagnostic in &self.diagnostics {
            files::note(&if self.is_json {
                format!("{}\n", diagnostic.json())
            } else {
                diagnostic.to_string()
            });
        }
        self.status.into()
    }
}

impl Diagnostic {
    fn json(&self) -> serde_json::Value {
        let (line, column) = self.line_and_column.unzip();
        serde_json::json!({
            "level": "error",
            "message": self.message,
            "file": self.file,
            "line": line,
            "column": column,
            "origin": self.origin,
        })
    }
}

impl Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line_and_column) {
            (Some(file), Some((line, column))) => write!(f, "{file}:{line}:{column}: ")?,
            (Some(file), None) => write!(f, "{file}: ")?,
            (None, _) => {}
        }
        writeln!(
            f,
            "error: {}",
            self.message
                .replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
        )?;
        if let Some([before, after]) = &self.quote {
            writeln!(
                f,
                "{before}{}\n{:>2$}",
                after.trim_end(),
                "^",
                before.chars().count() + 1
            )?;
        }
        self.origin.as_ref().map_or(Ok(()), |origin| {
            writeln!(f, "{origin}: note: the IR was made from this")
        })
    }
}

fn quote(source: &[u8], (line, column): (u32, u32)) -> Option<[String; 2]> {
    let text = source
        .split(|&byte| byte == b'\n')
        .nth((line as usize).checked_sub(1)?)?;
    // Zero bytes mean UTF-16, whose columns count the decoded text.
    let text = Some(text).filter(|text| !text.contains(&0))?;
    let (before, after) = text.split_at_checked((column as usize).checked_sub(1)?)?;
    let shown = [
        &before[before.len().saturating_sub(CONTEXT)..],
        &after[..after.len().min(CONTEXT)],
    ];
    Some(shown.map(|bytes| String::from_utf8_lossy(bytes).replace(char::is_control, " ")))
}
