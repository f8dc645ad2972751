//! Errors, and the places in the input that they name.

/// A place in the input: a byte offset into the inputs of a compilation, laid end to end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Position(u32);

impl Position {
    pub const UNKNOWN: Position = Position(0);

    /// Offsets of 4 GiB and more become unknown.
    #[inline]
    pub fn at(offset: usize) -> Position {
        Position(u32::try_from(offset + 1).unwrap_or(0))
    }

    pub fn offset(self) -> Option<usize> {
        (self.0 as usize).checked_sub(1)
    }
}

/// Why a module cannot be read or compiled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub message: Box<str>,
    pub position: Position,
}

impl Error {
    #[cold]
    pub fn new(position: Position, message: impl Into<String>) -> Error {
        Error {
            message: message.into().into(),
            position,
        }
    }

    #[cold]
    pub fn too_large(position: Position, most: usize) -> Error {
        Error::new(
            position,
            format!("the module expands to more than {most} instructions (limit `instructions`)"),
        )
    }
}
