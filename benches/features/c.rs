//! Times a job through the C interface, in the shared library that C programs link.

#![allow(unsafe_code)]

use crate::interfaces::time;
use crate::jobs::{Action, Emit, Failure, Job};
use libloading::Library;
use std::ffi::{CString, c_char, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};

type Handle = *mut c_void;
type Text = *const c_char;
type Free = unsafe extern "C" fn(Handle);

pub fn c(release: &Path, job: &Job) -> Result<Option<f64>, Failure> {
    // The header's `RGCN_EMIT` values.
    let emit = match job.action {
        Action::Compile(Emit::Hsaco) => 0,
        Action::Compile(Emit::Obj) => 1,
        Action::Compile(Emit::Asm) => 2,
        _ => return Ok(None),
    };
    let refused = |what: &str| format!("{}: the C interface refuses {what}", job.feature);
    // SAFETY: the types are those of rgcn.h, each pointer outlives its call, and the place for an
    // error may be null.
    unsafe {
        let rgcn = Library::new(release.join("librgcn.so"))?;
        let new_compiler = rgcn.get::<unsafe extern "C" fn() -> Handle>(b"rgcn_compiler_new")?;
        let new_options =
            rgcn.get::<unsafe extern "C" fn(Text, Handle) -> Handle>(b"rgcn_options_new")?;
        let set = rgcn
            .get::<unsafe extern "C" fn(Handle, Text, Text, Handle) -> bool>(b"rgcn_options_set")?;
        let add = rgcn
            .get::<unsafe extern "C" fn(Handle, *const u8, usize, Text, Handle) -> bool>(
                b"rgcn_options_add_library",
            )?;
        let compile = rgcn.get::<unsafe extern "C" fn(
            Handle,
            Handle,
            *const u8,
            usize,
            Text,
            u32,
            Handle,
        ) -> Handle>(b"rgcn_compile")?;
        let free_output = rgcn.get::<Free>(b"rgcn_output_free")?;

        let compiler = new_compiler();
        let options = new_options(CString::new(job.target.to_string())?.as_ptr(), null_mut());
        for &(name, value) in &job.settings {
            let texts = (CString::new(name)?, CString::new(value)?);
            if !set(options, texts.0.as_ptr(), texts.1.as_ptr(), null_mut()) {
                return Err(refused(name).into());
            }
        }
        for path in &job.libraries {
            let library = std::fs::read(path)?;
            if !add(options, library.as_ptr(), library.len(), null(), null_mut()) {
                return Err(refused("a library").into());
            }
        }
        let (source, size) = (job.input.as_ptr(), job.input.len());
        let took = time(|| {
            let output = compile(compiler, options, source, size, null(), emit, null_mut());
            free_output(output);
            match output.is_null() {
                true => Err(refused("the input").into()),
                false => Ok(()),
            }
        });
        rgcn.get::<Free>(b"rgcn_options_free")?(options);
        rgcn.get::<Free>(b"rgcn_compiler_free")?(compiler);
        took
    }
}
