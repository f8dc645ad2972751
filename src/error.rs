//! Why a compilation failed, and where.

use std::fmt;

/// Why an input cannot be compiled. It prints as `file:line:column: message`, without the parts
/// that are not known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    message: String,
    file: Option<String>,
    line_and_column: Option<(u32, u32)>,
    origin: Option<String>,
}

impl Error {
    pub(crate) fn new(message: impl ToString) -> Error {
        Error {
            message: message.to_string(),
            file: None,
            line_and_column: None,
            origin: None,
        }
    }

    pub(crate) fn at(self, line_and_column: Option<(u32, u32)>) -> Error {
        Error {
            line_and_column,
            ..self
        }
    }

    pub(crate) fn in_file(self, name: Option<&str>) -> Error {
        Error {
            file: name.map(str::to_owned),
            ..self
        }
    }

    pub(crate) fn generated_from(self, origin: Option<String>) -> Error {
        Error { origin, ..self }
    }

    /// What is wrong, without its place.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The name of the [`Source`](crate::Source) or library at fault, if it has one. For a built
    /// module, it is the Rust file that called the builder.
    pub fn file(&self) -> Option<&str> {
        self.file.as_deref()
    }

    /// The line, counted from 1. Binary input has none.
    pub fn line(&self) -> Option<u32> {
        self.line_and_column.map(|(line, _)| line)
    }

    /// The column in bytes, counted from 1.
    pub fn column(&self) -> Option<u32> {
        self.line_and_column.map(|(_, column)| column)
    }

    /// Where in the user's own program the IR at fault came from, as `file:line` or
    /// `file:line:column`, if the IR has debug locations.
    pub fn origin(&self) -> Option<&str> {
        self.origin.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(file) = &self.file {
            write!(f, "{file}:")?;
        }
        if let Some((line, column)) = self.line_and_column {
            write!(f, "{line}:{column}:")?;
        }
        let has_place = self.file.is_some() || self.line_and_column.is_some();
        write!(f, "{}{}", if has_place { " " } else { "" }, self.message)?;
        self.origin
            .as_ref()
            .map_or(Ok(()), |origin| write!(f, " (from {origin})"))
    }
}

impl std::error::Error for Error {}
