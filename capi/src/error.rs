//! Errors as values.

use crate::boundary::{c_string, free};
use std::ffi::{CString, c_char};

/// Why a call failed.
pub struct rgcn_error {
    message: CString,
    line: u32,
    column: u32,
}

impl rgcn_error {
    pub(crate) fn new(message: &str) -> rgcn_error {
        rgcn_error {
            message: c_string(message),
            line: 0,
            column: 0,
        }
    }
}

impl From<rgcn::Error> for rgcn_error {
    fn from(error: rgcn::Error) -> rgcn_error {
        rgcn_error {
            line: error.line().unwrap_or(0),
            column: error.column().unwrap_or(0),
            ..rgcn_error::new(&error.to_string())
        }
    }
}

/// The whole message, which starts with as much of "file:line:column: " as is known.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rgcn_error_message(error: *const rgcn_error) -> *const c_char {
    unsafe { error.as_ref() }.map_or(c"".as_ptr(), |error| error.message.as_ptr())
}

/// The line at fault, counted from 1, or 0 if there is none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rgcn_error_line(error: *const rgcn_error) -> u32 {
    unsafe { error.as_ref() }.map_or(0, |error| error.line)
}

/// The column at fault, in bytes and counted from 1, or 0 if there is none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rgcn_error_column(error: *const rgcn_error) -> u32 {
    unsafe { error.as_ref() }.map_or(0, |error| error.column)
}

/// Frees an error. Like the other freeing functions, it takes NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rgcn_error_free(error: *mut rgcn_error) {
    unsafe { free(error) }
}
