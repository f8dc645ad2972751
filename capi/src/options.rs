//! Options.

use crate::boundary::{free, give, guard, required, slice, text};
use crate::error::rgcn_error;
use rgcn::{Library, Options};
use std::ffi::{c_char, c_void};
use std::ptr::null_mut;

/// How to compile.
pub struct rgcn_options(pub(crate) Options);

/// The default options for a target id, such as "gfx1100" or "gfx90a:xnack-".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rgcn_options_new(
    target: *const c_char,
    error: *mut *mut rgcn_error,
) -> *mut rgcn_options {
    let work = || {
        Ok(rgcn_options(Options::new(
            required(unsafe { text(target) }, "target")?.parse()?,
        )))
    };
    unsafe { guard(error, work) }.map_or(null_mut(), give)
}

/// Sets an option by name, such as "opt-level" to "0" or "mattr" to "+wavefrontsize64". The manual
/// lists them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rgcn_options_set(
    options: *mut rgcn_options,
    name: *const c_char,
    value: *const c_char,
    error: *mut *mut rgcn_error,
) -> bool {
    let (options, name, value) = unsafe { (options.as_mut(), text(name), text(value)) };
    let work = || {
        Ok(required(options, "options")?
            .0
            .set(&required(name, "name")?, &required(value, "value")?)?)
    };
    unsafe { guard(error, work) }.is_some()
}

/// Adds a copy of a library of LLVM bitcode or text, from which only what is called is read. Errors
/// cite `name`, which may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rgcn_options_add_library(
    options: *mut rgcn_options,
    contents: *const c_void,
    size: usize,
    name: *const c_char,
    error: *mut *mut rgcn_error,
) -> bool {
    let (options, contents, name) = unsafe {
        (
            options.as_mut(),
            slice(contents.cast::<u8>(), size, "contents"),
            text(name),
        )
    };
    let work = || {
        let library = name
            .iter()
            .fold(Library::new(contents?), |library, name| library.named(name));
        required(options, "options")?.0.libraries.push(library);
        Ok(())
    };
    unsafe { guard(error, work) }.is_some()
}

/// Writes a text that changes with rgcn's version and with whatever in the options can change a
/// result. With the input, it makes a key for a cache. Like `snprintf`, this returns the whole
/// length and writes what fits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rgcn_options_fingerprint(
    options: *const rgcn_options,
    buffer: *mut c_char,
    size: usize,
) -> usize {
    let fingerprint = unsafe { options.as_ref() }
        .map(|options| options.0.fingerprint())
        .unwrap_or_default();
    if let Some(room) = size.checked_sub(1).filter(|_| !buffer.is_null()) {
        let written = room.min(fingerprint.len());
        unsafe {
            buffer.copy_from_nonoverlapping(fingerprint.as_ptr().cast(), written);
            buffer.add(written).write(0);
        }
    }
    fingerprint.len()
}

/// Frees options.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rgcn_options_free(options: *mut rgcn_options) {
    unsafe { free(options) }
}
