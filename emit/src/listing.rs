//! Writes a module as assembly text, which LLVM's assembler turns into the same code, descriptors
//! and metadata.
//!
//! The instructions are decoded from the finished machine code, so the text cannot drift from it.

use crate::descriptor::Descriptor;
use crate::image::{CodeEnd, ENTRY_ALIGN, GlobalReference, Image, Placement};
use crate::metadata::{self, TRIPLE, Yaml};
use crate::{Error, Line, Version};
use rgcn_gpus::Target;
use rgcn_isa::program::{Global, GlobalId, Origin};
use rgcn_isa::{Inst, decode};
use std::fmt::{self, Display};
use std::ops::Range;

const BYTES_PER_LINE: usize = 16;
/// The list of kernels lies within the document's outermost map.
const KERNEL_DEPTH: usize = 2;

/// Appends a line to a string, which cannot fail.
macro_rules! put {
    ($out:expr, $($format:tt)*) => {{
        use std::fmt::Write;
        writeln!($out, $($format)*).ok();
    }};
}

#[derive(Default)]
pub(crate) struct Listing {
    kernels: usize,
    /// The kernels and functions so far, by which their labels are numbered.
    procedures: usize,
    code: String,
    metadata: String,
}

/// A symbol's name, quoted if the assembler would otherwise misread it.
struct Symbol<'a>(&'a str);

impl Display for Symbol<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_word = self
            .0
            .starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
            && self
                .0
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || "_.$".contains(letter));
        if is_word {
            f.write_str(self.0)
        } else {
            Quoted(self.0).fmt(f)
        }
    }
}

struct Quoted<'a>(&'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "\"{}\"",
            self.0
                .replace('\\', "\\\\")
                .replace('"', "\\\"")
                .replace('\n', "\\n")
        )
    }
}

/// How the text refers to a global. It uses a label of its own, as a name may be missing or be that
/// of a register.
fn label(global: GlobalId) -> String {
    format!(".Lvariable{}", global.0)
}

impl Listing {
    pub fn clear(&mut self) {
        (self.kernels, self.procedures) = (0, 0);
        self.code.clear();
        self.metadata.clear();
    }

    pub fn add_function(
        &mut self,
        name: &str,
        symbol: GlobalId,
        image: &Image,
        code: Range<usize>,
        target: Target,
    ) -> Result<(), Error> {
        let (name, number) = (Symbol(name), self.procedures);
        put!(
            self.code,
            "\n\t.text\n\t.p2align 2\n\t.type {name},@function\n{name}:\n{}:",
            label(symbol)
        );
        self.write_instructions(image, code, target)?;
        put!(
            self.code,
            ".Lend{number}:\n\t.size {name}, .Lend{number}-{name}"
        );
        Ok(())
    }

    pub fn add_kernel(
        &mut self,
        kernel: &Descriptor,
        image: &Image,
        code: Range<usize>,
    ) -> Result<(), Error> {
        let (name, number) = (Symbol(&kernel.info.name), self.procedures);
        put!(
            self.code,
            "\n\t.text\n\t.protected {name}\n\t.globl {name}\n\t.p2align {}",
            ENTRY_ALIGN.ilog2()
        );
        put!(self.code, "\t.type {name},@function\n{name}:");
        self.write_instructions(image, code, kernel.target)?;
        let out = &mut self.code;
        put!(out, ".Lend{number}:\n\t.size {name}, .Lend{number}-{name}");
        put!(
            out,
            "\n\t.section .rodata,\"a\",@progbits\n\t.p2align 6\n\t.amdhsa_kernel {name}"
        );
        for (directive, value) in kernel.directives() {
            put!(out, "\t\t.amdhsa_{} {value}", directive.name());
        }
        put!(out, "\t.end_amdhsa_kernel");
        metadata::write_kernel(&mut Yaml::new(&mut self.metadata, KERNEL_DEPTH), kernel);
        self.kernels += 1;
        Ok(())
    }

    fn write_instructions(
        &mut self,
        image: &Image,
        code: Range<usize>,
        target: Target,
    ) -> Result<(), Error> {
        let mut instructions = Vec::new();
        let mut position = code.start;
        while position < code.end {
            let (inst, bytes) = decode(&image.text[position..code.end], target)
                .map_err(|_| Error::Malformed("an encoded instruction cannot be decoded"))?;
            instructions.push((position, inst));
            position += bytes;
        }
        let mut labels: Vec<usize> = instructions
            .iter()
            .filter_map(|(at, inst)| destination(*at, inst))
            .collect();
        labels.sort_unstable();
        labels.dedup();

        let (out, kernel) = (&mut self.code, self.procedures);
        self.procedures += 1;
        let mut rows = image.rows_in(&code).iter().peekable();
        for (position, inst) in instructions {
            if let Ok(number) = labels.binary_search(&position) {
                put!(out, ".LBB{kernel}_{number}:");
            }
            if let Some((_, Line { file, line, column })) =
                rows.next_if(|(start, _)| *start == position)
            {
                put!(out, "\t.loc {} {line} {column}", file + 1);
            }
            let mnemonic = inst.opcode.mnemonic(target);
            let reference = image
                .references
                .binary_search_by_key(&(position + 4), |reference| reference.literal);
            if let Some(destination) = destination(position, &inst) {
                put!(
                    out,
                    "\t{mnemonic} .LBB{kernel}_{}",
                    labels.partition_point(|&label| label < destination)
                );
            } else if let (Ok(index), Some(reg)) = (reference, inst.defs[0]) {
                let reference @ GlobalReference {
                    global,
                    is_high_half,
                    ..
                } = image.references[index];
                let half = if is_high_half { "hi" } else { "lo" };
                put!(
                    out,
                    "\t{mnemonic} {reg}, {reg}, {}@rel32@{half}{:+}",
                    label(global),
                    reference.addend()
                );
            } else {
                put!(out, "\t{}", inst.display(target));
            }
        }
        Ok(())
    }

    pub fn finish(
        &self,
        image: &Image,
        globals: &[Global],
        target: Target,
        version: Version,
    ) -> String {
        let mut out = String::with_capacity(self.code.len() + self.metadata.len());
        put!(
            out,
            "\t.amdgcn_target \"{TRIPLE}{target}\"\n\t.amdhsa_code_object_version {}",
            version as u32
        );
        for (number, [directory, name]) in (1..).zip(image.line_table.names()) {
            put!(
                out,
                "\t.file {number} {} {}",
                Quoted(&directory),
                Quoted(&name)
            );
        }
        out.push_str(&self.code);
        if let Some(CodeEnd { align, bytes, word }) = CodeEnd::of(target) {
            put!(
                out,
                "\n\t.text\n\t.p2alignl {}, {word:#x}\n\t.fill {}, 4, {word:#x}",
                align.ilog2(),
                bytes / 4
            );
        }
        for (index, global) in (0..)
            .zip(globals)
            .filter(|(_, global)| global.origin == Origin::Data)
        {
            write_global(&mut out, GlobalId(index), global);
        }
        for (index, global) in (0..).zip(globals) {
            if let Origin::Alias { to, offset } = global.origin {
                put!(
                    out,
                    "\n\t.set {}, {}+{offset}",
                    label(GlobalId(index)),
                    label(to)
                );
                if global.is_exported && !global.is_hidden {
                    put!(
                        out,
                        "\t.set {}, {}",
                        Symbol(&global.name),
                        label(GlobalId(index))
                    );
                    write_export(&mut out, global);
                }
            }
        }
        out.push_str("\n\t.amdgpu_metadata\n---");
        metadata::write_module(
            &mut Yaml::new(&mut out, 0),
            target,
            &image.printf_formats,
            self.kernels,
            |yaml| yaml.splice(&self.metadata),
        );
        out.push_str("\n...\n\t.end_amdgpu_metadata\n");
        out
    }
}

/// Where a branch goes.
fn destination(position: usize, inst: &Inst) -> Option<usize> {
    inst.opcode
        .is_branch()
        .then(|| (position + 4).wrapping_add_signed(4 * isize::from(inst.mods.simm16() as i16)))
}

fn write_export(out: &mut String, global: &Global) {
    let name = Symbol(&global.name);
    put!(
        out,
        "\t.protected {name}\n\t.globl {name}\n\t.type {name},@object\n\t.size {name}, {}",
        global.size
    );
}

fn write_global(out: &mut String, id: GlobalId, global: &Global) {
    let placement = Placement::of(global);
    let section = match placement {
        Placement::ReadOnly => ".rodata,\"a\",@progbits",
        Placement::Writable => ".data,\"aw\",@progbits",
        Placement::Zeroed => ".bss,\"aw\",@nobits",
    };
    put!(
        out,
        "\n\t.section {section}\n\t.p2align {}",
        global.align.max(4).ilog2()
    );
    let name = Symbol(&global.name);
    if global.is_exported && !global.is_hidden {
        write_export(out, global);
        put!(out, "{name}:");
    }
    put!(out, "{}: ; {name}", label(id));

    let bytes = if placement == Placement::Zeroed {
        &[]
    } else {
        &global.bytes[..]
    };
    let mut pointers = global.pointers.clone();
    pointers.sort_by_key(|pointer| pointer.offset);
    let mut position = 0;
    for pointer in pointers {
        write_bytes(out, bytes, position..pointer.offset);
        put!(out, "\t.quad {}{:+}", label(pointer.to), pointer.addend);
        position = pointer.offset + 8;
    }
    write_bytes(out, bytes, position..global.size.max(1).next_multiple_of(4));
}

/// Writes a range of an initial value, which is zero past the end of `bytes`.
fn write_bytes(out: &mut String, bytes: &[u8], range: Range<u64>) {
    let stored = bytes
        .get(range.start as usize..bytes.len().min(range.end as usize))
        .unwrap_or_default();
    for chunk in stored.chunks(BYTES_PER_LINE) {
        put!(
            out,
            "\t.byte {}",
            chunk
                .iter()
                .map(u8::to_string)
                .collect::<Vec<_>>()
                .join(", ")
        );
    }
    let zeros = range.end.saturating_sub(range.start + stored.len() as u64);
    if zeros > 0 {
        put!(out, "\t.zero {zeros}");
    }
}
