//! Files as people save them: in another encoding, cut short, or not IR at all.

use std::borrow::Cow;

/// Text that starts with a byte-order mark, as UTF-8 without one. Anything else stays as it is.
pub fn decoded(bytes: &[u8]) -> Cow<'_, [u8]> {
    match encoding_rs::Encoding::for_bom(bytes) {
        Some((encoding, _)) => encoding.decode(bytes).0.into_owned().into_bytes().into(),
        None => bytes.into(),
    }
}

/// How much of a file is searched for signs of another language.
const SEARCHED_BYTES: usize = 1 << 20;

const HIP: &str = "HIP or CUDA source; turn it into LLVM IR with \
    `clang -x hip --cuda-device-only --offload-arch=GFX -emit-llvm -c`";
const OPENCL: &str = "OpenCL C source; turn it into LLVM IR with \
    `clang -x cl -target amdgcn-amd-amdhsa -mcpu=GFX -emit-llvm -c`";
const PTX: &str = "PTX, which is for NVIDIA's GPUs; compile its source for AMDGPU";
const ASSEMBLY: &str = "AMDGPU assembly, which needs no compiler; see `rgcn asm`";
const SPIRV_TEXT: &str = "SPIR-V assembly text; turn it into binary SPIR-V with `spirv-as`";
const C_FAMILY: &str =
    "C, C++ or a shading language; rgcn starts from IR, so run a front end such as clang first";

/// The first bytes of binary files that are often given by mistake.
const MAGIC_NUMBERS: [(&[u8], &str); 8] = [
    (
        b"\x7fELF\x02\x01\x01\x40",
        "an ELF file for AMDGPU, which is compiled already; see `rgcn run` and `rgcn disasm`",
    ),
    (
        b"\x7fELF",
        "an ELF file for the host; give rgcn the kernels' IR",
    ),
    (
        b"__CLANG_OFFLOAD_BUNDLE__",
        "an offload bundle; take the device's IR out with `clang-offload-bundler`",
    ),
    (
        b"CCOB",
        "a compressed offload bundle; take the device's IR out with `clang-offload-bundler`",
    ),
    (b"!<arch>\n", "an archive; extract its members with `ar x`"),
    (b"\x1f\x8b", "compressed with gzip; unpack it"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it"),
    (b"PK\x03\x04", "a zip archive; unpack it"),
];

/// How lines of other languages begin, the most telling first. No line of IR begins so.
const OPENINGS: [(&str, &str); 15] = [
    ("__global__", HIP),
    ("extern \"C\" __global__", HIP),
    ("#include <hip", HIP),
    ("#include <cuda", HIP),
    ("__kernel", OPENCL),
    ("kernel void", OPENCL),
    ("#pragma OPENCL", OPENCL),
    (".visible .entry", PTX),
    (".target sm_", PTX),
    (".amdgcn_target", ASSEMBLY),
    (".amdhsa_kernel", ASSEMBLY),
    ("OpCapability", SPIRV_TEXT),
    ("#include", C_FAMILY),
    ("#define", C_FAMILY),
    ("#version", C_FAMILY),
];

/// Words of other languages, the most telling first. IR may hold them too, in names and comments.
const SIGNS: [(&str, &str); 10] = [
    ("__global__", HIP),
    ("threadIdx", HIP),
    ("blockIdx", HIP),
    ("__kernel", OPENCL),
    ("get_global_id", OPENCL),
    (".entry ", PTX),
    ("OpEntryPoint", SPIRV_TEXT),
    ("s_endpgm", ASSEMBLY),
    ("main(", C_FAMILY),
    ("return ", C_FAMILY),
];

/// A line that begins so marks a file as IR.
const IR_OPENINGS: [&str; 6] = ["@", "define ", "define\t", "declare ", "target ", "rir "];

/// For a file that no reader accepts: what it seems to be instead, and what to do about that.
pub(crate) fn mistaken_for(bytes: &[u8]) -> Option<&'static str> {
    let lines = bytes[..bytes.len().min(SEARCHED_BYTES)]
        .split(|&byte| byte == b'\n')
        .map(<[u8]>::trim_ascii_start);
    let opens_a_line = |opening: &str| {
        lines
            .clone()
            .any(|line| line.starts_with(opening.as_bytes()))
    };
    let magic = MAGIC_NUMBERS
        .iter()
        .find(|(magic, _)| bytes.starts_with(magic))
        .map(|&(_, what)| what);
    let opening = OPENINGS
        .iter()
        .find(|(opening, _)| opens_a_line(opening))
        .map(|&(_, what)| what);
    let is_ir_or_binary = bytes.iter().take(SEARCHED_BYTES).any(|&byte| byte == 0)
        || IR_OPENINGS.into_iter().any(opens_a_line);
    let code = lines
        .clone()
        .filter(|line| !is_ir_or_binary && !line.starts_with(b";"));
    let holds = |sign: &str| {
        code.clone()
            .any(|line| line.windows(sign.len()).any(|part| part == sign.as_bytes()))
    };
    let sign = || {
        SIGNS
            .iter()
            .find(|(sign, _)| holds(sign))
            .map(|&(_, what)| what)
    };
    magic
        .or(opening.filter(|&what| what != C_FAMILY))
        .or_else(sign)
        .or(opening)
}

/// Whether text ends inside the body of a function.
pub(crate) fn seems_cut_off(text: &[u8]) -> bool {
    let lines = text.rsplit(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    let opens = |line: &[u8]| {
        ["define ", "kernel @", "function @"]
            .iter()
            .any(|word| line.starts_with(word.as_bytes()))
    };
    let closes = |line: &[u8]| line.starts_with(b"}") || line.ends_with(b"}");
    lines
        .into_iter()
        .find(|line| opens(line) || closes(line))
        .is_some_and(|line| !closes(line))
}
