//! What steers a compilation.

use crate::{Source, Target};

/// How to compile. Start from [`Options::new`] and set fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The processor and its settings. They take the place of any that the input names.
    pub target: Target,
    /// How much to optimise.
    pub opt_level: OptLevel,
    /// What the address space numbers in LLVM IR mean.
    pub address_spaces: AddressSpaces,
    /// Treats every `void` function that LLVM IR defines as a kernel, as old versions of LLVM did.
    pub all_kernels: bool,
    /// Where to find the functions and variables that LLVM IR uses and does not define.
    #[cfg(feature = "llvm")]
    pub libraries: Vec<crate::Library>,
    /// The version of the code object format. `None` takes the version that the input asks for, or else 5.
    /// A generic processor exists only in version 6.
    pub code_object_version: Option<CodeObjectVersion>,
    #[cfg(feature = "unstable")]
    #[doc(hidden)]
    pub testing: Testing,
}

impl Options {
    /// The defaults for a target.
    pub fn new(target: Target) -> Options {
        Options {
            target,
            opt_level: OptLevel::default(),
            address_spaces: AddressSpaces::default(),
            all_kernels: false,
            #[cfg(feature = "llvm")]
            libraries: Vec::new(),
            code_object_version: None,
            #[cfg(feature = "unstable")]
            testing: Testing::default(),
        }
    }

    pub(crate) fn library_sources(&self) -> impl Iterator<Item = Source<'_>> {
        #[cfg(feature = "llvm")]
        return self.libraries.iter().map(crate::Library::source);
        #[cfg(not(feature = "llvm"))]
        std::iter::empty()
    }

    pub(crate) fn testing(&self) -> Testing {
        #[cfg(feature = "unstable")]
        return self.testing;
        #[cfg(not(feature = "unstable"))]
        Testing::default()
    }
}

/// How much to optimise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OptLevel {
    /// Only the passes that code generation needs.
    O0,
    /// All passes.
    #[default]
    O2,
}

/// What the address space numbers in LLVM IR mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AddressSpaces {
    /// 0 flat, 1 global, 3 local, 4 constant, 5 private, 7 and 8 buffers.
    #[default]
    Amdgpu,
    /// 0 private, 1 global, 2 constant, 3 local, 4 generic, as in SPIR and old versions of LLVM.
    Spir,
}

/// A version of the HSA code object format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CodeObjectVersion {
    /// Version 5.
    V5,
    /// Version 6, which adds the generic processors.
    V6,
}

/// Switches for rgcn's own tests. Any release may change them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Testing {
    /// Runs the IR verifier between stages, and the checker after register allocation.
    pub verify: bool,
    /// Sends the register allocator down its rare paths.
    pub stress: rgcn_regalloc::Stress,
    /// Measures each stage, for `Compiler::time_in`.
    pub time_stages: bool,
}
