//! Compiling with LLVM 22, through the cache.

use crate::cache::cached;
use crate::tools::{LLC, LLD, LLVM_MC, OPT, Tool};
use rgcn_gpus::{Feature, Setting, Target};
use std::ffi::OsString;

pub const TRIPLE: &str = "amdgcn-amd-amdhsa";

/// A tool's standard output for these arguments and this standard input. The arguments must name no
/// file that can change.
pub fn cached_run(tool: Tool, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>, String> {
    cached(
        tool.program,
        &[arguments.join("\0").as_bytes(), input],
        || tool.run(arguments, input),
    )
}

/// The target's settings that differ from the processor's defaults, as a value for `-mattr`.
pub fn attributes(target: Target) -> String {
    let mut list = Vec::new();
    if target.has(Feature::Wave32) {
        list.extend(target.is_wave64().then_some("+wavefrontsize64"));
        list.extend(target.cu_mode().then_some("+cumode"));
    }
    for (setting, on, off) in [
        (target.xnack(), "+xnack", "-xnack"),
        (target.sramecc(), "+sramecc", "-sramecc"),
    ] {
        list.extend((setting == Setting::On).then_some(on));
        list.extend((setting == Setting::Off).then_some(off));
    }
    list.join(",")
}

/// The output of `llc` for the target. It is assembly unless `extra` says otherwise.
pub fn llc(ir: &[u8], target: Target, extra: &[&str]) -> Result<Vec<u8>, String> {
    let (cpu, attributes) = (
        format!("-mcpu={}", target.name()),
        format!("-mattr={}", attributes(target)),
    );
    let arguments = [
        &[
            "-mtriple",
            TRIPLE,
            &cpu,
            &attributes,
            "-relocation-model=pic",
            "-o",
            "-",
        ],
        extra,
    ];
    cached_run(LLC, &arguments.concat(), ir)
}

/// LLVM's assembly listing for a module.
pub fn assembly(ir: &[u8], target: Target) -> Result<String, String> {
    llc(ir, target, &[]).map(|text| String::from_utf8_lossy(&text).into_owned())
}

/// LLVM's linked code object for a module.
pub fn code_object(ir: &[u8], target: Target) -> Result<Vec<u8>, String> {
    link(&llc(ir, target, &["-filetype=obj"])?)
}

/// Assembles a listing to a relocatable object.
pub fn assemble(listing: &str, target: Target) -> Result<Vec<u8>, String> {
    let (cpu, attributes) = (
        format!("-mcpu={}", target.name()),
        format!("-mattr={}", attributes(target)),
    );
    cached_run(
        LLVM_MC,
        &[
            "-triple",
            TRIPLE,
            &cpu,
            &attributes,
            "-filetype=obj",
            "-o",
            "-",
        ],
        listing.as_bytes(),
    )
}

/// Links a relocatable object to a code object.
pub fn link(object: &[u8]) -> Result<Vec<u8>, String> {
    cached(LLD.program, &[object], || {
        LLD.run_on_file(
            &["-shared", "--no-undefined", "--threads=1", "-o", "-"],
            object,
        )
    })
}

/// Links several relocatable objects to one code object.
pub fn link_all(objects: &[&[u8]]) -> Result<Vec<u8>, String> {
    cached(LLD.program, objects, || {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let mut arguments = ["-shared", "--no-undefined", "--threads=1", "-o", "-"]
            .map(OsString::from)
            .to_vec();
        for (index, object) in objects.iter().enumerate() {
            let path = folder.path().join(format!("{index}.o"));
            std::fs::write(&path, object).expect("a writable temporary folder");
            arguments.push(path.into());
        }
        LLD.run(&arguments, &[])
    })
}

/// `opt -O2` with no triple, which is how tinygrad prepares its IR for the code generator.
pub fn optimize(ir: &[u8]) -> Result<Vec<u8>, String> {
    cached_run(OPT, &["-O2", "-S", "-disable-verify", "-o", "-"], ir)
}

/// Makes clang's exported second copy of each OpenCL kernel internal, so that LLVM drops the unused
/// ones.
pub fn without_kernel_twins(ir: &str) -> String {
    ir.replace(
        "define protected void @__clang_ocl_kern_imp_",
        "define internal void @__clang_ocl_kern_imp_",
    )
}

/// Respells the triple and the float literals of LLVM 24, as Triton writes them, for LLVM 22.
pub fn in_older_syntax(ir: &str) -> String {
    let mut pieces = ir.split(" f0x");
    let mut older = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (digits, rest) =
            piece.split_at(piece.bytes().take_while(u8::is_ascii_hexdigit).count());
        let bits = match u32::from_str_radix(digits, 16) {
            Ok(bits) if digits.len() == 8 => {
                format!("{:016X}", f64::from(f32::from_bits(bits)).to_bits())
            }
            _ => digits.to_owned(),
        };
        older.extend([" 0x", &bits, rest]);
    }
    let respell = |line: &str| match line.strip_prefix("target triple") {
        Some(_) => format!("target triple = \"{TRIPLE}\"\n"),
        None => {
            let line = line
                .replace(" -inf", " 0xFFF0000000000000")
                .replace(" +inf", " 0x7FF0000000000000")
                .replace(" +qnan", " 0x7FF8000000000000");
            with_exact_floats(&line.replace("bfloat +nan(0x3F)", "bfloat 0xR7FFF")) + "\n"
        }
    };
    older.lines().map(respell).collect()
}

/// Newer versions round a decimal to `float`, and LLVM 22 wants it exact.
fn with_exact_floats(line: &str) -> String {
    let is_single = line.contains("float")
        && !["double", "half", "bfloat"]
            .iter()
            .any(|ty| line.contains(ty));
    let respell = |word: &str| {
        let digits = word.trim_end_matches([',', ')', '>']);
        match digits.parse::<f32>() {
            Ok(number)
                if is_single && digits.contains('.') && digits.parse() != Ok(f64::from(number)) =>
            {
                format!(
                    "0x{:016X}{}",
                    f64::from(number).to_bits(),
                    &word[digits.len()..]
                )
            }
            _ => word.to_owned(),
        }
    };
    line.split(' ').map(respell).collect::<Vec<_>>().join(" ")
}

/// Removes every string attribute of this name.
pub fn without_attribute(ir: &str, name: &str) -> String {
    let opening = format!(" \"{name}\"=\"");
    let mut pieces = ir.split(&opening);
    let first = pieces.next().into_iter();
    first
        .chain(pieces.map(|piece| piece.split_once('"').map_or(piece, |(_, rest)| rest)))
        .collect()
}
