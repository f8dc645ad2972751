//! Compiling.

use crate::boundary::{free, give, guard, required, slice, text};
use crate::error::rgcn_error;
use crate::options::rgcn_options;
use crate::output::rgcn_output;
use rgcn::{Compiler, Source};
use std::ffi::{c_char, c_void};
use std::ptr::null_mut;

/// Makes `rgcn_compile` give a code object that is ready to load.
pub const RGCN_EMIT_CODE_OBJECT: u32 = 0;
/// Makes it give a relocatable object, for a linker.
pub const RGCN_EMIT_RELOCATABLE: u32 = 1;
/// Makes it give a listing that LLVM's assembler takes.
pub const RGCN_EMIT_ASSEMBLY: u32 = 2;
/// Makes it give rgcn's IR after optimisation.
pub const RGCN_EMIT_IR: u32 = 3;

/// Compiles modules one at a time, and keeps its buffers in between. Give each thread its own.
pub struct rgcn_compiler {
    /// Absent at first, and after a panic may have left it in any state.
    warm: Option<Box<Compiler>>,
}

/// A new compiler.
#[unsafe(no_mangle)]
pub extern "C" fn rgcn_compiler_new() -> *mut rgcn_compiler {
    give(rgcn_compiler { warm: None })
}

/// Compiles a module of LLVM IR as text or bitcode, of SPIR-V, or of rgcn's IR. Errors cite `name`,
/// which may be NULL. `emit` is one of the `RGCN_EMIT` values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rgcn_compile(
    compiler: *mut rgcn_compiler,
    options: *const rgcn_options,
    source: *const c_void,
    size: usize,
    name: *const c_char,
    emit: u32,
    error: *mut *mut rgcn_error,
) -> *mut rgcn_output {
    let (compiler, options) = unsafe { (compiler.as_mut(), options.as_ref()) };
    let (source, name) = unsafe { (slice(source.cast::<u8>(), size, "source"), text(name)) };
    let work = || {
        let (slot, options) = (
            &mut required(compiler, "compiler")?.warm,
            &required(options, "options")?.0,
        );
        let source = name
            .iter()
            .fold(Source::new(source?), |source, name| source.named(name));
        let mut compiler = slot.take().unwrap_or_default();
        let output = match emit {
            RGCN_EMIT_CODE_OBJECT => compiler
                .compile(source, options)
                .map(rgcn_output::of_code_object),
            RGCN_EMIT_RELOCATABLE => compiler
                .relocatable(source, options)
                .map(rgcn_output::of_bytes),
            RGCN_EMIT_ASSEMBLY => compiler
                .assembly(source, options)
                .map(rgcn_output::of_bytes),
            RGCN_EMIT_IR => compiler.ir(source, options).map(rgcn_output::of_bytes),
            _ => return Err(rgcn_error::new("`emit` is not one of the RGCN_EMIT values")),
        };
        *slot = Some(compiler);
        Ok(output?)
    };
    unsafe { guard(error, work) }.map_or(null_mut(), give)
}

/// Frees a compiler. Its outputs live on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rgcn_compiler_free(compiler: *mut rgcn_compiler) {
    unsafe { free(compiler) }
}
