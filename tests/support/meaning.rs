//! The modules in `tests/meaning`, each with a construct that changes what it means.
//!
//! A file holds several cases. Each opens with a line `;;; NAME`, and says what must happen in
//! further comments:
//!
//! - `; EXPECT: WORDS`: what the kernel `k` leaves in its one buffer, once the destructors have run
//!   too.
//! - `; ERROR: TEXT`: a part of the message that refuses it.
//! - `; HARMLESS ON GFX12: WHY`: there it is not refused.
//! - `; OBJECT`: the next module starts here. All are compiled apart and then linked.
//! - `; TEXT ONLY: WHY`: LLVM 22 cannot assemble it. `; NOT LLVM: WHY`: its code is no reference.

use rgcn_sim::object::KernelKind;
use rgcn_sim::{Device, Launch};

use crate::{llvm, paths};

const LAYOUT: &str = "target datalayout = \"e-p3:32:32-p5:32:32-i64:64\"\n";

pub struct Case {
    pub name: String,
    /// One for a module that is compiled whole.
    pub modules: Vec<String>,
    pub is_linked: bool,
    pub expected: Result<Vec<u32>, String>,
    pub is_harmless_on_gfx12: bool,
    pub has_bitcode: bool,
    pub is_llvms_too: bool,
}

pub fn cases() -> Vec<Case> {
    let files = paths::files(&paths::repository().join("tests/meaning"), "ll");
    let texts: Vec<String> = files.iter().map(|file| paths::read_text(file)).collect();
    texts
        .iter()
        .flat_map(|text| text.split(";;; ").skip(1))
        .map(Case::parse)
        .collect()
}

impl Case {
    fn parse(text: &str) -> Case {
        let (name, text) = text.split_once('\n').expect("a name");
        let note = |key: &str| text.lines().find_map(|line| line.strip_prefix(key));
        let word = |word: &str| match word.strip_prefix("0x") {
            Some(digits) => u32::from_str_radix(digits, 16).expect("a number"),
            None => word.parse().expect("a number"),
        };
        let is_linked = note("; OBJECT").is_some();
        let modules = text.split("; OBJECT\n").skip(is_linked.into());
        Case {
            name: name.to_owned(),
            modules: modules
                .map(|module| format!("{LAYOUT}target triple = \"{}\"\n{module}", llvm::TRIPLE))
                .collect(),
            is_linked,
            expected: match (note("; EXPECT: "), note("; ERROR: ")) {
                (Some(words), None) => Ok(words.split(' ').map(word).collect()),
                (None, Some(message)) => Err(message.to_owned()),
                _ => panic!("`{name}` needs either EXPECT or ERROR"),
            },
            is_harmless_on_gfx12: note("; HARMLESS ON GFX12: ").is_some(),
            has_bitcode: note("; TEXT ONLY: ").is_none(),
            is_llvms_too: note("; TEXT ONLY: ").or(note("; NOT LLVM: ")).is_none(),
        }
    }

    /// Judges a code object for the case, or the refusal of one.
    pub fn judge(&self, code_object: Result<Vec<u8>, String>) -> Result<(), String> {
        match (&self.expected, code_object) {
            (Ok(expected), Ok(code_object)) => {
                let found = run(&code_object, expected.len()).map_err(|error| error.to_string())?;
                if found == *expected {
                    Ok(())
                } else {
                    Err(format!("gives {found:?}, not {expected:?}"))
                }
            }
            (Err(wanted), Ok(_)) => Err(format!("is not refused with `{wanted}`")),
            (Err(wanted), Err(message)) if message.contains(wanted) => Ok(()),
            (_, Err(message)) => Err(message),
        }
    }
}

fn run(code_object: &[u8], words: usize) -> Result<Vec<u32>, rgcn_sim::Error> {
    let mut device = Device::load(code_object)?;
    let out = device.alloc(&vec![0; 4 * words]);
    let launch = Launch::new("k", [1; 3], [1; 3]).arg(out);
    device.launch(&launch)?;
    device.launch_all(KernelKind::Fini, &launch, &mut Vec::new())?;
    Ok(device
        .read(out)
        .as_chunks()
        .0
        .iter()
        .map(|&bytes| u32::from_le_bytes(bytes))
        .collect())
}
