//! From a test's OpenCL C to LLVM IR.

use super::Program;
use crate::llvm;
use crate::tools::{CLANG, CLANG_15};
use rgcn_gpus::Target;
use std::path::Path;

const LIBCLC: &str = "/usr/lib/clc/amdgcn-amd-amdhsa.bc";

/// libclc's versions of these three read Mesa's hidden arguments, which are not HSA's.
const WORK_ITEM_FUNCTIONS: &str = "\
#define HSA_HIDDEN(type, offset) ((__constant type *)((__constant char *)__builtin_amdgcn_implicitarg_ptr() + offset))
static inline size_t hsa_global_offset(uint d) { return d < 3 ? HSA_HIDDEN(ulong, 40)[d] : 0; }
static inline size_t hsa_global_id(uint d) {
    return get_group_id(d) * get_local_size(d) + get_local_id(d) + hsa_global_offset(d);
}
#define get_work_dim() ((uint)*HSA_HIDDEN(ushort, 64))
#define get_global_offset hsa_global_offset
#define get_global_id hsa_global_id
#line 1
";

/// The path of libclc's bitcode. Panics if it is missing.
pub fn libclc() -> &'static str {
    assert!(
        Path::new(LIBCLC).exists(),
        "{LIBCLC} is missing; install Debian's package `libclc-22`"
    );
    LIBCLC
}

impl Program {
    /// Optimised IR with libclc linked in.
    ///
    /// clang is run for one processor of each kind that its vectoriser tells apart, and the
    /// attributes that name that processor are removed.
    pub fn ir(&self, target: Target) -> Result<String, String> {
        let processor = match target.name() {
            "gfx700" => "gfx700",
            "gfx90a" | "gfx942" | "gfx950" => "gfx90a",
            _ => "gfx900",
        };
        let source = format!("{WORK_ITEM_FUNCTIONS}{}", self.source);
        let ir = self.clang(
            &source,
            processor,
            &["-Xclang", "-mlink-builtin-bitcode", "-Xclang", libclc()],
        )?;
        Ok(llvm::without_attribute(
            &llvm::without_attribute(&ir, "target-cpu"),
            "target-features",
        ))
    }

    /// Optimised IR that still calls libclc, its work-item functions included.
    pub fn unlinked_ir(&self, target: Target) -> Result<String, String> {
        self.clang(&self.source, target.name(), &[])
    }

    /// LLVM's code for [`Program::ir`].
    pub fn llvm_code_object(&self, target: Target) -> Result<Vec<u8>, String> {
        llvm::code_object(
            llvm::without_kernel_twins(&self.ir(target)?).as_bytes(),
            target,
        )
    }

    /// clang 15's bitcode, with typed pointers and no library linked.
    pub fn typed_bitcode(&self, triple: &str, level: &str) -> Result<Vec<u8>, String> {
        let standard = if self.language_version >= 20 {
            "-cl-std=CL2.0"
        } else {
            "-cl-std=CL1.2"
        };
        let mut arguments = vec![
            "-x",
            "cl",
            standard,
            "-target",
            triple,
            "-nogpulib",
            level,
            "-w",
        ];
        arguments.extend([
            "-Xclang",
            "-no-opaque-pointers",
            "-c",
            "-emit-llvm",
            "-o",
            "-",
            "-",
        ]);
        arguments.extend(self.build_options.iter().map(String::as_str));
        llvm::cached_run(CLANG_15, &arguments, self.source.as_bytes())
    }

    fn clang(&self, source: &str, processor: &str, extra: &[&str]) -> Result<String, String> {
        let standard = if self.language_version >= 20 {
            "-cl-std=CL2.0"
        } else {
            "-cl-std=CL1.2"
        };
        let processor = format!("-mcpu={processor}");
        let mut arguments = vec![
            "-x",
            "cl",
            standard,
            "-target",
            llvm::TRIPLE,
            &processor,
            "-nogpulib",
            "-O2",
        ];
        arguments.extend([
            "-w",
            "-Wno-incompatible-pointer-types",
            "-S",
            "-emit-llvm",
            "-o",
            "-",
            "-",
        ]);
        arguments.extend(extra);
        arguments.extend(self.build_options.iter().map(String::as_str));
        llvm::cached_run(CLANG, &arguments, source.as_bytes())
            .map(|ir| String::from_utf8_lossy(&ir).into_owned())
    }
}
