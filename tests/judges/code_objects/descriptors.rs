//! Descriptors and metadata agree field by field with LLVM's for the same IR.

use super::{Forms, read_without_warning, section};
use rgcn_gpus::Target;
use rgcn_tests::tools::{OPT, READELF};
use rgcn_tests::{llvm, suite};

/// The metadata that depends on the code that was generated.
const CODE_DEPENDENT_KEYS: [&str; 6] = [
    ".sgpr_count",
    ".vgpr_count",
    ".agpr_count",
    ".sgpr_spill_count",
    ".vgpr_spill_count",
    ".private_segment_fixed_size",
];

/// The same for the descriptor: a name, a dword and its bits.
const CODE_DEPENDENT_FIELDS: [(&str, usize, u32); 5] = [
    ("scratch size", 1, !0),
    ("entry offset, low", 4, !0),
    ("entry offset, high", 5, !0),
    ("ACCUM_OFFSET or INST_PREF_SIZE", 11, 0xfff),
    ("VGPR and SGPR counts", 12, 0x3ff),
];

const KERNELS: [(&str, &str); 6] = [
    ("empty", "define amdgpu_kernel void @k() { ret void }"),
    (
        "arguments",
        r#"define amdgpu_kernel void @k(ptr addrspace(1) noalias writeonly %out, i8 %byte, ptr addrspace(3) align 8 %lds,
            i16 %short, ptr %flat, ptr addrspace(4) noalias readonly %table, <3 x i32> %vector, double %real,
            ptr addrspace(4) byref({i32, i64}) align 16 %record, i1 %flag) {
          store i8 %byte, ptr addrspace(1) %out
          ret void
        }"#,
    ),
    (
        "attributes",
        r#"@shared = internal addrspace(3) global [100 x i32] poison
        define amdgpu_kernel void @k(i32 %index) #0 !reqd_work_group_size !0 {
          %slot = getelementptr i32, ptr addrspace(3) @shared, i32 %index
          store volatile i32 1, ptr addrspace(3) %slot
          ret void
        }
        attributes #0 = { "uniform-work-group-size"="true" "amdgpu-flat-work-group-size"="128,128"
                          "denormal-fp-math-f32"="preserve-sign,preserve-sign" }
        !0 = !{i32 16, i32 4, i32 2}"#,
    ),
    (
        "ids",
        r#"define amdgpu_kernel void @k(ptr addrspace(1) %out) "amdgpu-flat-work-group-size"="1,256" {
          %item = call i32 @llvm.amdgcn.workitem.id.y()
          %group = call i32 @llvm.amdgcn.workgroup.id.z()
          %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
          %word = load i32, ptr addrspace(4) %packet
          %partial = add i32 %item, %group
          %sum = add i32 %partial, %word
          store i32 %sum, ptr addrspace(1) %out
          ret void
        }"#,
    ),
    (
        "hidden",
        r#"define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %odd) {
          %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
          %blocks = load i32, ptr addrspace(4) %hidden
          store i32 %blocks, ptr addrspace(1) %out
          ret void
        }"#,
    ),
    (
        "scratch",
        r#"define amdgpu_kernel void @k(i32 %index) {
          %array = alloca [200 x i32], addrspace(5)
          %slot = getelementptr i32, ptr addrspace(5) %array, i32 %index
          store volatile i32 1, ptr addrspace(5) %slot
          ret void
        }"#,
    ),
];

fn metadata(code_object: &[u8]) -> Result<Vec<String>, String> {
    let notes = read_without_warning(READELF, &["--notes"], code_object)?;
    let mask = |line: &str| match line.split_once(':') {
        Some((key, _))
            if CODE_DEPENDENT_KEYS
                .iter()
                .any(|dependent| key.ends_with(dependent)) =>
        {
            key.to_owned()
        }
        _ => line.to_owned(),
    };
    Ok(notes
        .lines()
        .skip_while(|line| !line.contains("amdhsa.kernels"))
        .map(mask)
        .collect())
}

fn descriptor(code_object: &[u8]) -> Result<Vec<u32>, String> {
    let dwords = section(code_object, ".rodata")?.1[..64].chunks(4);
    let mut dwords: Vec<u32> = dwords
        .map(|bytes| u32::from_le_bytes(bytes.try_into().unwrap()))
        .collect();
    CODE_DEPENDENT_FIELDS
        .iter()
        .for_each(|&(_, dword, bits)| dwords[dword] &= !bits);
    Ok(dwords)
}

/// Without scratch, LLVM still asks for the four SGPRs of a scratch descriptor, and rgcn does not.
fn drop_unused_scratch_descriptor(dwords: &mut [u32]) {
    const RSRC2: usize = 13;
    const PROPERTIES: usize = 14;
    if dwords[PROPERTIES] & 1 != 0 && dwords[RSRC2] & 1 == 0 {
        dwords[PROPERTIES] &= !1;
        dwords[RSRC2] -= 4 << 1;
    }
}

fn check(ir: &str, target: Target) -> Result<(), String> {
    let ours = Forms::compile(ir, target)?.code_object;
    // This pass finds the inputs that a kernel does not use.
    let cpu = format!("-mcpu={}", target.name());
    let inferred = llvm::cached_run(
        OPT,
        &["-mtriple", llvm::TRIPLE, &cpu, "-passes=amdgpu-attributor"],
        ir.as_bytes(),
    )?;
    let theirs = llvm::code_object(&inferred, target)?;

    let (our_lines, their_lines) = (metadata(&ours)?, metadata(&theirs)?);
    if our_lines != their_lines || our_lines.is_empty() {
        let same = our_lines
            .iter()
            .zip(&their_lines)
            .take_while(|(a, b)| a == b)
            .count();
        return Err(format!(
            "the metadata has {:?} where LLVM's has {:?}",
            our_lines.get(same),
            their_lines.get(same)
        ));
    }
    let (ours, mut theirs) = (descriptor(&ours)?, descriptor(&theirs)?);
    drop_unused_scratch_descriptor(&mut theirs);
    if ours == theirs {
        Ok(())
    } else {
        Err(format!(
            "the descriptor is {ours:x?}, and LLVM's {theirs:x?}"
        ))
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn agree_with_llvm() {
    let targets = suite::all_targets()
        .into_iter()
        .filter(|&target| suite::wants(target));
    let items: Vec<_> = targets
        .flat_map(|target| KERNELS.map(|(name, ir)| (name, ir, target)))
        .collect();
    let name =
        |(name, _, target): &(&str, &str, Target)| format!("{name} on {}", suite::label(*target));
    let items = suite::sample(items, 16, name);
    suite::check_all(&items, name, |&(_, ir, target)| check(ir, target));
}
