//! Assembles a listing, in the syntax of LLVM's assembler, to a linked code object.
//!
//! Internal to rgcn: this crate has no stable interface.
//!
//! The text is read again and again, each pass with the addresses that the one before it found,
//! until they settle. Nothing's size may depend on an address, so three passes usually do.

mod directives;
mod elf;
mod metadata;
mod module;
mod pass;
#[cfg(test)]
mod tests;

use rgcn_gpus::Target;
use rgcn_isa::parse::{Cursor, ParseError, statements};

use module::Module;

/// Each pass resolves one more link of a chain of forward references.
const MAX_PASSES: usize = 32;

/// What is wrong with a listing. Lines and columns count from one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
pub struct Error {
    pub line: usize,
    pub column: usize,
    pub message: String,
}

impl Error {
    fn new(text: &str, error: ParseError) -> Error {
        let before = &text.as_bytes()[..error.offset.min(text.len())];
        let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
        let column = 1 + before
            .iter()
            .rev()
            .take_while(|&&byte| byte != b'\n')
            .count();
        Error {
            line,
            column,
            message: error.message,
        }
    }
}

/// The target that a listing names with `.amdgcn_target`, in the wave size of its first descriptor.
pub fn declared_target(text: &str) -> Option<Target> {
    let id = declaration(text, ".amdgcn_target", |cursor| cursor.name())?;
    Target::parse(&id)
        .ok()
        .map(|target| with_declared_wave_size(text, target))
}

/// The target in the wave size that the listing's first descriptor asks for, if it says.
pub fn with_declared_wave_size(text: &str, target: Target) -> Target {
    let is_wave32 = declaration(text, ".amdhsa_wavefront_size32", |cursor| {
        cursor.integer(0..=1)
    });
    is_wave32
        .and_then(|is_wave32| target.with_wave_size(64 >> is_wave32))
        .unwrap_or(target)
}

fn declaration<T>(
    text: &str,
    directive: &str,
    read: impl Fn(&mut Cursor) -> Result<T, ParseError>,
) -> Option<T> {
    let rest = statements(text)
        .find_map(|(_, statement)| statement.trim_start().strip_prefix(directive))?;
    read(&mut Cursor::new(rest, &mut |_| None)).ok()
}

/// The bytes of the code object.
pub fn assemble(text: &str, target: Target) -> Result<Vec<u8>, Error> {
    let (mut previous, mut known) = (Module::new(target), pass::Known::new());
    for _ in 0..MAX_PASSES {
        let (mut module, doubt) = pass::run(text, target, &previous, &mut known)
            .map_err(|error| Error::new(text, error))?;
        let bytes = elf::write(&mut module)
            .map_err(|why| Error::new(text, ParseError::new(text.len(), why)))?;
        if module.symbols == previous.symbols && module.addresses == previous.addresses {
            return doubt.map_or(Ok(bytes), |error| Err(Error::new(text, error)));
        }
        previous = module;
    }
    Err(Error::new(
        text,
        ParseError::new(text.len(), "the values of the symbols do not settle"),
    ))
}
