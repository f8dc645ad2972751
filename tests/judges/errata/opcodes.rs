//! The opcode of LLVM's code generator for each encoding that its disassembler names.

use rgcn_tests::cache::cached;
use rgcn_tests::tools::{CLANG, Tool};
use std::collections::HashMap;
use std::process::Command;
use std::sync::OnceLock;

const LLVM_CONFIG: Tool = Tool {
    program: "llvm-config-22",
    package: "llvm-22-dev",
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// It takes a register, and perhaps constants too.
    Register,
    Immediate,
    /// The same as the operand at that position.
    Tied(usize),
}

#[derive(Clone, Debug)]
pub struct Opcode {
    pub name: String,
    pub definitions: usize,
    /// The explicit ones, definitions included.
    pub operands: Vec<Slot>,
    /// As MIR spells them.
    pub implicit: Vec<String>,
}

/// The pseudo-instruction that is encoded so, or else the encoding itself, which the code generator
/// then uses as it is.
pub fn for_encoding(name: &str) -> Option<&'static Opcode> {
    static TABLE: OnceLock<HashMap<String, Opcode>> = OnceLock::new();
    TABLE
        .get_or_init(|| table(&listing().unwrap_or_else(|why| panic!("{why}"))))
        .get(name)
}

/// What `opcodes.cpp` prints.
fn listing() -> Result<String, String> {
    let source = include_bytes!("opcodes.cpp");
    let build_and_run = || {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let program = folder.path().join("opcodes");
        let query = [
            "--cppflags",
            "--ldflags",
            "--link-static",
            "--libs",
            "amdgpudesc",
            "amdgpuinfo",
            "amdgpuutils",
        ];
        let flags = String::from_utf8_lossy(&LLVM_CONFIG.run(&query, &[])?).into_owned();
        let mut arguments = vec![
            "--driver-mode=g++",
            "-std=c++17",
            "-fno-rtti",
            "-x",
            "c++",
            "-",
        ];
        arguments.extend(flags.split_whitespace());
        // Without unused code it needs none of the libraries that LLVM's own depend on.
        arguments.extend([
            "-fuse-ld=lld-22",
            "-Wl,--gc-sections",
            "-o",
            program.to_str().expect("a plain path"),
        ]);
        CLANG
            .run(&arguments, source)
            .expect("a compiler and Debian's package `llvm-22-dev`");
        let output = Command::new(&program)
            .output()
            .expect("a program that was just built");
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(output.stdout)
    };
    cached("opcodes", &[source], build_and_run)
        .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

fn table(listing: &str) -> HashMap<String, Opcode> {
    let (mut all, mut pseudos) = (HashMap::new(), HashMap::<&str, Vec<&str>>::new());
    for line in listing.lines() {
        let fields: Vec<&str> = line.split('\t').collect();
        let [name, definitions, operands, written, read, encodings] = fields[..] else {
            panic!("not a row of opcodes: {line}")
        };
        let spell = |kind: &str, list: &str| -> Vec<String> {
            list.split_whitespace()
                .map(|register| format!("{kind} ${}", register.to_lowercase()))
                .collect()
        };
        let slot = |word: &str| match word {
            "r" => Slot::Register,
            "-" => Slot::Immediate,
            position => Slot::Tied(position.parse().expect("a position")),
        };
        let opcode = Opcode {
            name: name.to_owned(),
            definitions: definitions.parse().expect("a count"),
            operands: operands.split_whitespace().map(slot).collect(),
            implicit: [spell("implicit-def", written), spell("implicit", read)].concat(),
        };
        all.insert(name.to_owned(), opcode);
        encodings
            .split_whitespace()
            .for_each(|encoding| pseudos.entry(encoding).or_default().push(name));
    }
    for (encoding, candidates) in pseudos {
        // The variants of a pseudo-instruction add to its name. Of WMMA's, that with three
        // addresses takes any operands.
        let shared = |name: &str| {
            name.bytes()
                .zip(encoding.bytes())
                .take_while(|(a, b)| a == b)
                .count()
        };
        let rank = |name: &&str| {
            (
                !name.contains("threeaddr"),
                shared(name) < name.len(),
                encoding.contains("VBUFFER") != name.contains("VBUFFER"),
                name.len(),
            )
        };
        let best = candidates
            .into_iter()
            .min_by_key(rank)
            .expect("a candidate");
        all.insert(encoding.to_owned(), all[best].clone());
    }
    all
}
