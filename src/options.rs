//! What steers a compilation.

use crate::timing::Stage;
use crate::{Source, Target};
use std::hash::{DefaultHasher, Hash, Hasher};

/// A digest of the code that rgcn writes for the project's own kernels. A test keeps it current, so
/// that the fingerprint changes with the code even where the version number does not.
const CODE_DIGEST: &str = "b96a19f0";

/// How to compile. Start from [`Options::new`] and set fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The processor, which takes the place of any that the input names, and its settings.
    pub target: Target,
    /// How much to optimise.
    pub opt_level: OptLevel,
    /// What the address space numbers in LLVM IR mean.
    pub address_spaces: AddressSpaces,
    /// Treats every `void` function that LLVM IR defines as a kernel, as old versions of LLVM did.
    pub all_kernels: bool,
    /// Where to find the functions and variables that a module uses and does not define.
    #[cfg(any(feature = "llvm", feature = "spirv"))]
    pub libraries: Vec<crate::Library>,
    /// Values for SPIR-V's specialisation constants: a `SpecId`, and the bits of a value of the
    /// constant's type. An id that the module does not have is ignored.
    pub specialization: Vec<(u32, u64)>,
    /// The version of the code object format. `None` takes the version that the input asks for, or
    /// else 5. A generic processor exists only in version 6.
    pub code_object_version: Option<CodeObjectVersion>,
    /// How much the input may ask for.
    pub limits: crate::Limits,
    /// Which multiplications and additions may be fused.
    pub fp_contract: FpContract,
    /// What every kernel does with denormal `f32` values. `None` follows the input, whose default
    /// is to keep them.
    pub f32_denormals: Option<Denormals>,
    /// Caps each kernel's registers, spilling if need be, so that this many waves fit on one SIMD.
    /// `None` follows the input.
    pub min_waves: Option<u32>,
    /// The bytes of LDS that launches will add to each kernel's own. Registers are then not saved
    /// for waves that would not fit anyway. A launch with another amount is still right.
    pub dynamic_lds: u32,
    /// Adds DWARF line tables, which do not change the code. They name the lines in the input's
    /// debug information, or without any, those of the input itself.
    pub line_tables: bool,
    /// The most threads, the caller's included, that share the kernels of a large module. The
    /// result does not depend on it. The default is 1.
    pub threads: usize,
    #[cfg(feature = "tools")]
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
            #[cfg(any(feature = "llvm", feature = "spirv"))]
            libraries: Vec::new(),
            specialization: Vec::new(),
            code_object_version: None,
            limits: crate::Limits::default(),
            fp_contract: FpContract::default(),
            f32_denormals: None,
            min_waves: None,
            dynamic_lds: 0,
            line_tables: false,
            threads: 1,
            #[cfg(feature = "tools")]
            testing: Testing::default(),
        }
    }

    /// A short text that changes with rgcn's version and code generator, the target, and whatever
    /// else here can change a result, the libraries' contents included. With the input, it makes a
    /// key for a cache of code objects.
    pub fn fingerprint(&self) -> String {
        // Every field is named, so that a new one cannot be forgotten.
        let Options {
            target,
            opt_level,
            address_spaces,
            all_kernels,
            #[cfg(any(feature = "llvm", feature = "spirv"))]
                libraries: _,
            specialization,
            code_object_version,
            fp_contract,
            f32_denormals,
            min_waves,
            dynamic_lds,
            line_tables,
            threads: _,
            limits: _,
            #[cfg(feature = "tools")]
                testing: _,
        } = self;
        let mut hasher = DefaultHasher::new();
        (
            target,
            opt_level,
            address_spaces,
            all_kernels,
            code_object_version,
        )
            .hash(&mut hasher);
        (
            specialization,
            fp_contract,
            f32_denormals,
            min_waves,
            dynamic_lds,
            line_tables,
        )
            .hash(&mut hasher);
        self.library_sources()
            .for_each(|library| library.bytes.hash(&mut hasher));
        format!(
            "rgcn-{}-{CODE_DIGEST}-{}-{:016x}",
            env!("CARGO_PKG_VERSION"),
            target.name(),
            hasher.finish()
        )
    }

    pub(crate) fn library_sources(&self) -> impl Iterator<Item = Source<'_>> {
        #[cfg(any(feature = "llvm", feature = "spirv"))]
        return self.libraries.iter().map(crate::Library::source);
        #[cfg(not(any(feature = "llvm", feature = "spirv")))]
        std::iter::empty()
    }

    pub(crate) fn testing(&self) -> Testing {
        #[cfg(feature = "unstable")]
        return self.testing;
        #[cfg(all(feature = "tools", not(feature = "unstable")))]
        return Testing {
            verify: false,
            stress: rgcn_regalloc::Stress::None,
            linearizes_fully: false,
            ..self.testing
        };
        #[cfg(not(feature = "tools"))]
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

/// Which multiplications and additions may be fused into one operation that rounds once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FpContract {
    /// None. An explicit `fma` stays fused.
    Off,
    /// Those that the input allows, by `contract` flags or `llvm.fmuladd`.
    #[default]
    On,
    /// Any.
    Fast,
}

/// What float operations do with denormal inputs and results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Denormals {
    /// They are exact.
    Keep,
    /// They become zeros of the same sign.
    Flush,
}

/// Switches for rgcn's own tests and tools. Any release may change them. The first two need the
/// feature `unstable`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Testing {
    /// Runs the IR verifier between stages, and the checker after register allocation.
    pub verify: bool,
    /// Sends the register allocator down its rare paths.
    pub stress: rgcn_regalloc::Stress,
    /// Makes the wave stop at every block.
    pub linearizes_fully: bool,
    /// Measures each stage, for `Compiler::time_in`.
    pub time_stages: bool,
    /// Keeps the code as it is after a stage, for `Compiler::printed`.
    pub print_after: Option<Stage>,
    /// Adds each kernel's control-flow graph to that text.
    pub print_graph: bool,
}
