//! Crossing between C and Rust: pointers are checked for NULL, and neither an error nor a panic
//! gets through.

use crate::error::rgcn_error;
use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs `work`. If it fails or panics, stores the reason in `error` unless that is NULL.
pub unsafe fn guard<T>(
    error: *mut *mut rgcn_error,
    work: impl FnOnce() -> Result<T, rgcn_error>,
) -> Option<T> {
    let result = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        Err(rgcn_error::new(&format!(
            "internal error: {}",
            text.unwrap_or("a panic")
        )))
    });
    result
        .map_err(|reason| unsafe { error.as_mut() }.map(|slot| *slot = give(reason)))
        .ok()
}

/// Hands an object to C.
pub fn give<T>(object: T) -> *mut T {
    Box::into_raw(Box::new(object))
}

/// Takes an object back from C, and frees it.
pub unsafe fn free<T>(object: *mut T) {
    if !object.is_null() {
        drop(unsafe { Box::from_raw(object) });
    }
}

pub fn required<T>(object: Option<T>, name: &str) -> Result<T, rgcn_error> {
    object.ok_or_else(|| rgcn_error::new(&format!("`{name}` is NULL")))
}

pub unsafe fn slice<'a, T>(start: *const T, len: usize, name: &str) -> Result<&'a [T], rgcn_error> {
    match len {
        0 => Ok(&[]),
        _ => required(
            (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start, len) }),
            name,
        ),
    }
}

/// The text of a string, with any bytes that are not UTF-8 replaced, or `None` for NULL.
pub unsafe fn text(string: *const c_char) -> Option<String> {
    (!string.is_null()).then(|| {
        unsafe { CStr::from_ptr(string) }
            .to_string_lossy()
            .into_owned()
    })
}

pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\00")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::rgcn_error_message;

    #[test]
    fn a_panic_becomes_an_error() {
        let mut error = std::ptr::null_mut();
        unsafe {
            assert_eq!(guard::<()>(&mut error, || panic!("the reason")), None);
            assert_eq!(
                text(rgcn_error_message(error)).unwrap(),
                "internal error: the reason"
            );
            free(error);
        }
    }
}
