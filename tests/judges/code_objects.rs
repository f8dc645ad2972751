//! LLVM's tools and AMD's `libamd_comgr` judge the files that rgcn writes.

mod comgr;
mod descriptors;
mod synthetic;

use object::{Object, ObjectSection};
use rgcn::{Compiler, Options, Source};
use rgcn_gpus::{Generation, Target};
use rgcn_tests::tools::{OBJDUMP, READELF, Tool};
use rgcn_tests::{kernels, llvm, paths, suite};
use std::io::Write;

/// One module in each form that rgcn writes.
pub struct Forms {
    pub code_object: Vec<u8>,
    pub relocatable: Vec<u8>,
    pub listing: String,
}

impl Forms {
    pub fn compile(ir: &str, target: Target) -> Result<Self, String> {
        let (mut compiler, options) = (Compiler::new(), Options::new(target.into()));
        let forms = || {
            Ok(Self {
                code_object: compiler.compile(Source::new(ir), &options)?.into_bytes(),
                relocatable: compiler.relocatable(Source::new(ir), &options)?,
                listing: compiler.assembly(Source::new(ir), &options)?,
            })
        };
        suite::guarded(|| { forms }().map_err(|error: rgcn::Error| error.to_string()))
    }

    /// LLVM's tools read the files without a warning, and its assembler and linker make the same
    /// ones.
    pub fn check(&self, name: &str, target: Target) -> Result<(), String> {
        self.compare_with_llvm(target).map_err(|why| {
            let kept = paths::keep(&format!("{name}.{}.s", suite::label(target)), &self.listing);
            format!("{why} (kept as {})", kept.display())
        })
    }

    fn compare_with_llvm(&self, target: Target) -> Result<(), String> {
        for file in [&self.code_object, &self.relocatable] {
            read_without_warning(READELF, &["--all", "--dyn-syms", "--hash-symbols"], file)?;
            // LLVM has no disassembler for gfx7.
            let code = if target.generation() == Generation::Gfx7 {
                "--full-contents"
            } else {
                "--disassemble"
            };
            let wave = format!("--mattr={}", llvm::attributes(target));
            read_without_warning(OBJDUMP, &["--all-headers", code, &wave], file)?;
        }
        let assembled = llvm::assemble(&self.listing, target)?;
        same_sections("the assembled listing", &self.relocatable, &assembled)?;
        let linked = llvm::link(&self.relocatable)?;
        same_sections("the linked listing", &linked, &llvm::link(&assembled)?)?;
        if section(&self.code_object, ".note")? != section(&linked, ".note")? {
            return Err(
                "the code object and the relocatable object have different metadata".into(),
            );
        }
        Ok(())
    }
}

fn read_without_warning(tool: Tool, arguments: &[&str], contents: &[u8]) -> Result<String, String> {
    let mut file = tempfile::NamedTempFile::new().expect("a temporary file");
    file.write_all(contents).expect("a writable temporary file");
    let path = file.path().to_str().expect("a UTF-8 path");
    let output = tool.output(&[arguments, &[path]].concat(), &[]);
    let (text, complaints) = (
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr),
    );
    let is_trouble = |line: &&str| {
        ["Invalid", "invalid", "<corrupt", "\t.long ", "Warning"]
            .iter()
            .any(|word| line.contains(word))
    };
    match text.lines().find(is_trouble) {
        None if output.status.success() && complaints.is_empty() => Ok(text.into_owned()),
        line => Err(format!(
            "{}: {complaints}{}",
            tool.program,
            line.unwrap_or_default()
        )),
    }
}

/// A section's size and stored bytes, which are zero and none if it is missing.
fn section<'a>(file: &'a [u8], name: &str) -> Result<(u64, &'a [u8]), String> {
    let file = object::File::parse(file).map_err(|error| error.to_string())?;
    let contents = file
        .section_by_name(name)
        .map(|section| Ok((section.size(), section.data()?)));
    contents
        .unwrap_or(Ok((0, &[])))
        .map_err(|error: object::Error| error.to_string())
}

fn same_sections(what: &str, ours: &[u8], theirs: &[u8]) -> Result<(), String> {
    // The machine, the ABI version and the flags.
    if ours[..20] != theirs[..20] || ours[48..52] != theirs[48..52] {
        return Err(format!("{what} has another header"));
    }
    for name in [".text", ".rodata", ".data", ".bss", ".note", ".rela.dyn"] {
        let (ours, theirs) = (section(ours, name)?, section(theirs, name)?);
        if ours != theirs {
            let same = ours
                .1
                .iter()
                .zip(theirs.1)
                .take_while(|(a, b)| a == b)
                .count();
            return Err(format!(
                "{name} of {what} differs at {same:#x}, with {:#x} bytes for {:#x}",
                theirs.0, ours.0
            ));
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs LLVM 22"]
fn own_kernels() {
    let targets = suite::all_targets()
        .into_iter()
        .filter(|&target| suite::wants(target));
    let items = targets.flat_map(|target| {
        kernels::all()
            .into_iter()
            .map(move |kernel| (kernel.name, kernel.ir, target))
    });
    let name =
        |(name, _, target): &(&str, String, Target)| format!("{name} on {}", suite::label(*target));
    let items = suite::sample(items.collect(), 5, name);
    suite::check_all(&items, name, |(name, ir, target)| {
        Forms::compile(ir, *target)?.check(name, *target)
    });
}
