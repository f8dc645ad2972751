//! What a compilation gives.

use crate::boundary::{c_string, free, guard, required, slice};
use crate::error::rgcn_error;
use rgcn::{ArgumentKind, CodeObject, Kernel, KernelKind, Launch};
use std::ffi::{CString, c_char, c_void};
use std::ptr::{from_ref, null};

/// An argument that is a number, vector or structure.
pub const RGCN_ARGUMENT_VALUE: u32 = 0;
/// An argument that is the address of a buffer.
pub const RGCN_ARGUMENT_BUFFER: u32 = 1;
/// An argument that is an address in LDS, after the kernel's own.
pub const RGCN_ARGUMENT_LOCAL: u32 = 2;

/// A kernel that the program launches.
pub const RGCN_KERNEL_NORMAL: u32 = 0;
/// A kernel that the runtime launches on one work-item, once it has loaded the code object.
pub const RGCN_KERNEL_INIT: u32 = 1;
/// A kernel that the runtime launches on one work-item, before it unloads the code object.
pub const RGCN_KERNEL_FINI: u32 = 2;

/// A kernel of a code object. Only the library makes these, and later versions may add fields at
/// the end.
#[repr(C)]
pub struct rgcn_kernel {
    /// The name that a runtime looks it up by.
    name: *const c_char,
    /// The number of explicit arguments.
    argument_count: usize,
    /// The size of the argument block, hidden arguments included.
    kernarg_bytes: u32,
    sgprs: u32,
    vgprs: u32,
    agprs: u32,
    /// Static LDS for each work-group.
    lds_bytes: u32,
    /// Scratch memory for each work-item.
    scratch_bytes: u32,
    /// The most work-items that a work-group may have.
    max_work_group_size: u32,
    /// The only shape that a work-group may have, or zeros.
    required_work_group_size: [u32; 3],
    /// How many waves fit on one SIMD.
    occupancy: u32,
    /// Whether the depth of its stack is unknown, so that a launch must add room to
    /// `scratch_bytes`.
    uses_dynamic_stack: bool,
    /// How many lanes its waves have.
    wave_size: u32,
    /// One of the `RGCN_KERNEL` values.
    kind: u32,
}

/// An explicit argument of a kernel. Later versions may add fields at the end.
#[repr(C)]
pub struct rgcn_argument {
    /// The name in the input, or "".
    name: *const c_char,
    /// Where it lies in the argument block.
    offset: u32,
    size: u32,
    /// One of the `RGCN_ARGUMENT` values.
    kind: u32,
    /// For `RGCN_ARGUMENT_LOCAL`, what the address must be a multiple of.
    local_align: u32,
}

/// The bytes that a compilation gave, and for a code object its kernels.
pub struct rgcn_output {
    /// With a NUL after them, so that text is a string.
    bytes: Vec<u8>,
    kernels: Vec<(Kernel, rgcn_kernel, Vec<rgcn_argument>)>,
    /// What the names point into.
    strings: Vec<CString>,
}

impl rgcn_output {
    pub(crate) fn of_bytes(bytes: impl Into<Vec<u8>>) -> rgcn_output {
        let mut bytes = bytes.into();
        bytes.push(0);
        rgcn_output {
            bytes,
            kernels: Vec::new(),
            strings: Vec::new(),
        }
    }

    pub(crate) fn of_code_object(code_object: CodeObject) -> rgcn_output {
        let kernels = code_object.kernels().to_vec();
        let mut output = rgcn_output::of_bytes(code_object.into_bytes());
        kernels.into_iter().for_each(|kernel| output.add(kernel));
        output
    }

    fn keep(&mut self, text: &str) -> *const c_char {
        self.strings.push(c_string(text));
        self.strings[self.strings.len() - 1].as_ptr()
    }

    fn add(&mut self, kernel: Kernel) {
        let describe = |argument: &rgcn::Argument| {
            let (kind, local_align) = match argument.kind {
                ArgumentKind::Buffer => (RGCN_ARGUMENT_BUFFER, 0),
                ArgumentKind::Local { align } => (RGCN_ARGUMENT_LOCAL, align),
                _ => (RGCN_ARGUMENT_VALUE, 0),
            };
            rgcn_argument {
                name: self.keep(&argument.name),
                offset: argument.offset,
                size: argument.size,
                kind,
                local_align,
            }
        };
        let arguments = kernel.arguments.iter().map(describe).collect();
        let described = rgcn_kernel {
            name: self.keep(&kernel.name),
            argument_count: kernel.arguments.len(),
            kernarg_bytes: kernel.kernarg_bytes,
            sgprs: kernel.sgprs,
            vgprs: kernel.vgprs,
            agprs: kernel.agprs,
            lds_bytes: kernel.lds_bytes,
            scratch_bytes: kernel.scratch_bytes,
            max_work_group_size: kernel.max_work_group_size,
            required_work_group_size: kernel.required_work_group_size.unwrap_or_default(),
            occupancy: kernel.occupancy,
            uses_dynamic_stack: kernel.uses_dynamic_stack,
            wave_size: kernel.wave_size,
            kind: match kernel.kind {
                KernelKind::Init => RGCN_KERNEL_INIT,
                KernelKind::Fini => RGCN_KERNEL_FINI,
                _ => RGCN_KERNEL_NORMAL,
            },
        };
        self.kernels.push((kernel, described, arguments));
    }
}

/// The bytes. A NUL follows them, so text is also a string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rgcn_output_data(output: *const rgcn_output) -> *const c_void {
    unsafe { output.as_ref() }.map_or(null(), |output| output.bytes.as_ptr().cast())
}

/// The number of bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rgcn_output_size(output: *const rgcn_output) -> usize {
    unsafe { output.as_ref() }.map_or(0, |output| output.bytes.len() - 1)
}

/// A kernel, counted from 0 in the order of the input, or NULL past the last. Only a code object
/// has kernels.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rgcn_output_kernel(
    output: *const rgcn_output,
    kernel: usize,
) -> *const rgcn_kernel {
    unsafe { output.as_ref() }
        .and_then(|output| output.kernels.get(kernel))
        .map_or(null(), |(_, described, _)| described)
}

/// An argument of a kernel, or NULL past the last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rgcn_output_argument(
    output: *const rgcn_output,
    kernel: usize,
    argument: usize,
) -> *const rgcn_argument {
    unsafe { output.as_ref() }
        .and_then(|output| output.kernels.get(kernel)?.2.get(argument))
        .map_or(null(), from_ref)
}

/// Fills `block`, of the kernel's `kernarg_bytes`, with the explicit and the hidden arguments of a
/// launch. `values` has a pointer to each explicit argument's bytes. `grid` counts work-items, and
/// it and `work_group_size` have three numbers each. This fails for a kernel that reads what only a
/// full runtime can supply, such as the apertures on gfx7 and gfx8.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rgcn_output_pack_arguments(
    output: *const rgcn_output,
    kernel: usize,
    values: *const *const c_void,
    grid: *const u32,
    work_group_size: *const u32,
    dynamic_lds_bytes: u32,
    block: *mut c_void,
    error: *mut *mut rgcn_error,
) -> bool {
    let work = || unsafe {
        let found = required(output.as_ref(), "output")?.kernels.get(kernel);
        let (kernel, ..) = found.ok_or_else(|| rgcn_error::new("there is no such kernel"))?;
        let pairs = slice(values, kernel.arguments.len(), "values")?
            .iter()
            .zip(&kernel.arguments);
        let values = pairs
            .map(|(value, argument)| slice(value.cast::<u8>(), argument.size as usize, "a value"));
        let sizes =
            |sizes: *const u32, name| required(sizes.cast::<[u32; 3]>().as_ref().copied(), name);
        let mut launch = Launch::new(
            sizes(grid, "grid")?,
            sizes(work_group_size, "work_group_size")?,
        );
        launch.dynamic_lds_bytes = dynamic_lds_bytes;
        let packed = kernel.pack_arguments(&values.collect::<Result<Vec<_>, _>>()?, &launch)?;
        if !packed.is_empty() {
            let block = required(std::ptr::NonNull::new(block.cast::<u8>()), "block")?;
            block
                .as_ptr()
                .copy_from_nonoverlapping(packed.as_ptr(), packed.len());
        }
        Ok(())
    };
    unsafe { guard(error, work) }.is_some()
}

/// Frees an output.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rgcn_output_free(output: *mut rgcn_output) {
    unsafe { free(output) }
}
