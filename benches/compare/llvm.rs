//! LLVM 22 in this process, through its C API. The library is loaded at run time, so building needs
//! no LLVM.

#![allow(unsafe_code)]

use libloading::Library;
use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::null_mut;

type Handle = *mut c_void;
type Text = *const c_char;

const LIBRARY: &str = "libLLVM.so.22.1";
const TRIPLE: &CStr = c"amdgcn-amd-amdhsa";
const POSITION_INDEPENDENT: c_int = 2;
const DEFAULT_CODE_MODEL: c_int = 0;
const OBJECT_FILE: c_int = 1;
const ERROR_SEVERITY: c_int = 0;

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        struct Api {
            $($name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl Api {
            fn load(library: &'static Library) -> Result<Api, libloading::Error> {
                // SAFETY: the signatures are those of LLVM's C headers, and the library is never
                // unloaded.
                unsafe { Ok(Api { $($name: *library.get(stringify!($name).as_bytes())?,)* }) }
            }
        }
    };
}

functions! {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTarget();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUAsmParser();
    LLVMInitializeAMDGPUAsmPrinter();
    LLVMGetTargetFromTriple(Text, *mut Handle, *mut Text) -> c_int;
    LLVMCreateTargetMachine(Handle, Text, Text, Text, c_int, c_int, c_int) -> Handle;
    LLVMContextCreate() -> Handle;
    LLVMContextSetDiagnosticHandler(Handle, extern "C" fn(Handle, &Diagnostics), &'static Diagnostics);
    LLVMGetDiagInfoSeverity(Handle) -> c_int;
    LLVMGetDiagInfoDescription(Handle) -> Text;
    LLVMDisposeMessage(Text);
    LLVMCreateMemoryBufferWithMemoryRangeCopy(*const u8, usize, Text) -> Handle;
    LLVMGetBufferSize(Handle) -> usize;
    LLVMDisposeMemoryBuffer(Handle);
    LLVMParseIRInContext(Handle, Handle, *mut Handle, *mut Text) -> c_int;
    LLVMDisposeModule(Handle);
    LLVMCreatePassBuilderOptions() -> Handle;
    LLVMPassBuilderOptionsSetSLPVectorization(Handle, c_int);
    LLVMRunPasses(Handle, Text, Handle, Handle) -> Handle;
    LLVMConsumeError(Handle);
    LLVMTargetMachineEmitToMemoryBuffer(Handle, Handle, c_int, *mut Text, *mut Handle) -> c_int;
}

impl Api {
    /// Copies a message that LLVM allocated, and frees it.
    unsafe fn take(&self, message: Text) -> String {
        // SAFETY: the caller passes a string that it owns, from LLVM.
        unsafe {
            let text = CStr::from_ptr(message)
                .to_string_lossy()
                .lines()
                .next()
                .unwrap_or_default()
                .to_owned();
            (self.LLVMDisposeMessage)(message);
            text
        }
    }
}

/// Collects errors, for which LLVM would otherwise end the process.
struct Diagnostics {
    api: Api,
    error: RefCell<Option<String>>,
}

extern "C" fn note_error(info: Handle, diagnostics: &Diagnostics) {
    let api = &diagnostics.api;
    // SAFETY: LLVM passes a diagnostic that lives through this call.
    unsafe {
        if (api.LLVMGetDiagInfoSeverity)(info) == ERROR_SEVERITY {
            diagnostics
                .error
                .replace(Some(api.take((api.LLVMGetDiagInfoDescription)(info))));
        }
    }
}

/// One context and one target machine, reused for every module and kept until the process ends.
pub struct Llvm {
    diagnostics: &'static Diagnostics,
    context: Handle,
    machine: Handle,
    pass_options: Handle,
    pipeline: CString,
}

impl Llvm {
    pub fn load(processor: &str, attributes: &str, level: u8) -> Result<Llvm, String> {
        let missing = |error| format!("{error}; install Debian's package `libllvm22`");
        let processor = CString::new(processor).expect("a name without NUL");
        let attributes = CString::new(attributes).expect("a list without NUL");
        // SAFETY: each handle comes from the call that makes it, and each string outlives its call.
        unsafe {
            let library = Box::leak(Box::new(Library::new(LIBRARY).map_err(missing)?));
            let diagnostics = Diagnostics {
                api: Api::load(library).map_err(missing)?,
                error: RefCell::default(),
            };
            let diagnostics = &*Box::leak(Box::new(diagnostics));
            let api = &diagnostics.api;
            (api.LLVMInitializeAMDGPUTargetInfo)();
            (api.LLVMInitializeAMDGPUTarget)();
            (api.LLVMInitializeAMDGPUTargetMC)();
            (api.LLVMInitializeAMDGPUAsmParser)();
            (api.LLVMInitializeAMDGPUAsmPrinter)();
            let (mut back_end, mut message) = (null_mut(), std::ptr::null());
            if (api.LLVMGetTargetFromTriple)(TRIPLE.as_ptr(), &mut back_end, &mut message) != 0 {
                return Err(api.take(message));
            }
            let machine = (api.LLVMCreateTargetMachine)(
                back_end,
                TRIPLE.as_ptr(),
                processor.as_ptr(),
                attributes.as_ptr(),
                level.into(),
                POSITION_INDEPENDENT,
                DEFAULT_CODE_MODEL,
            );
            let context = (api.LLVMContextCreate)();
            (api.LLVMContextSetDiagnosticHandler)(context, note_error, diagnostics);
            let pass_options = (api.LLVMCreatePassBuilderOptions)();
            (api.LLVMPassBuilderOptionsSetSLPVectorization)(pass_options, 1);
            Ok(Llvm {
                diagnostics,
                context,
                machine,
                pass_options,
                pipeline: CString::new(format!("default<O{level}>")).expect("no NUL"),
            })
        }
    }

    /// Parses a module, runs the optimiser if asked to, and generates an object. Returns the
    /// object's size.
    pub fn compile(&mut self, ir: &[u8], optimize: bool) -> Result<usize, String> {
        let api = &self.diagnostics.api;
        let (mut module, mut message) = (null_mut(), std::ptr::null());
        // SAFETY: the parser takes over the buffer, and the module is used only until it is freed.
        let result = unsafe {
            let buffer = (api.LLVMCreateMemoryBufferWithMemoryRangeCopy)(
                ir.as_ptr(),
                ir.len(),
                c"input".as_ptr(),
            );
            if (api.LLVMParseIRInContext)(self.context, buffer, &mut module, &mut message) != 0 {
                return Err(api.take(message));
            }
            let result = self.generate(module, optimize);
            (api.LLVMDisposeModule)(module);
            result
        };
        self.diagnostics.error.take().map_or(result, Err)
    }

    unsafe fn generate(&self, module: Handle, optimize: bool) -> Result<usize, String> {
        let api = &self.diagnostics.api;
        let (mut object, mut message) = (null_mut(), std::ptr::null());
        // SAFETY: the caller passes a live module of this context.
        unsafe {
            if optimize {
                let error = (api.LLVMRunPasses)(
                    module,
                    self.pipeline.as_ptr(),
                    self.machine,
                    self.pass_options,
                );
                if !error.is_null() {
                    (api.LLVMConsumeError)(error);
                    return Err("the optimiser failed".to_owned());
                }
            }
            if (api.LLVMTargetMachineEmitToMemoryBuffer)(
                self.machine,
                module,
                OBJECT_FILE,
                &mut message,
                &mut object,
            ) != 0
            {
                return Err(api.take(message));
            }
            let size = (api.LLVMGetBufferSize)(object);
            (api.LLVMDisposeMemoryBuffer)(object);
            Ok(size)
        }
    }
}
