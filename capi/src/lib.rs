//! The C interface. The header is generated from these files, and its opening comment states what
//! every function requires of its caller: each pointer is NULL, or valid for what its name and
//! length say.

#![allow(unsafe_code, non_camel_case_types, clippy::missing_safety_doc)]

mod boundary;
mod compiler;
mod error;
mod options;
mod output;

use std::ffi::c_char;

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn rgcn_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
