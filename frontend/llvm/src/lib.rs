//! The parsers for LLVM IR, as text and as bitcode. `rgcn-frontend` links and lowers what they
//! parse.
//!
//! Internal to rgcn: this crate has no stable interface.

mod bitcode;
mod meaning;
#[cfg(test)]
mod tests;
mod text;

use rgcn_frontend::Format;

/// LLVM bitcode, bare or wrapped.
pub const BITCODE: Format = Format {
    recognizes: bitcode::is_bitcode,
    has_lines: false,
    parser: || Box::new(bitcode::BitcodeIndex::default()),
};

/// LLVM IR as text. It has no magic number and so takes any input; list it last.
pub const TEXT: Format = Format {
    recognizes: |_| true,
    has_lines: true,
    parser: || Box::new(text::TextIndex::default()),
};
