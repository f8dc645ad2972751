//! The `.rir` text form, which `docs/ir.md` describes.
//!
//! Users store these files, so a spelling that has been released is read for ever. No number that
//! belongs to the IR's layout in memory appears in the text.

mod body;
mod callable;
mod lexer;
mod literal;
mod parse;
mod print;
mod resolve;
mod spelling;

pub use parse::{is_rir, parse};
pub use print::{print, print_with_ids};

/// The newest version of the format, which the printer writes.
pub const VERSION: u32 = 1;

#[cfg(test)]
mod tests;
