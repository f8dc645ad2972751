//! The record of which opcodes and modifiers rgcn has emitted, and which an outside judge has run.
//!
//! The suites that fill it take too long for CI, or need rocjitsu, so it is kept in `tests/judged`.
//! With `RGCN_RECORD` set to some of the lists' names, whatever suites run add to those.

use crate::trial::{self, Run, Trial};
use crate::{forms, hip, paths, suite};
use rgcn_sim::{CodeObject, Device, Statistics};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::sync::Mutex;

/// How many launches of one process may disagree with rocjitsu over a name before it is given up on
/// a processor.
const ATTEMPTS: u32 = 6;

#[derive(Clone, Copy, Debug)]
pub enum List {
    /// rgcn has emitted it.
    Emitted,
    /// LLVM's code has run it on the simulator, and got piglit's answer or the interpreter's.
    Llvm,
    /// A launch has run it on both the simulator and rocjitsu, with the same results.
    Rocjitsu,
}

impl List {
    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    fn path(self) -> PathBuf {
        paths::repository().join(format!("tests/judged/{}.txt", self.name()))
    }

    pub fn read(self) -> BTreeSet<String> {
        paths::read_text(&self.path())
            .lines()
            .map(str::to_owned)
            .collect()
    }

    /// What either judge has run.
    pub fn judged() -> BTreeSet<String> {
        &List::Llvm.read() | &List::Rocjitsu.read()
    }

    pub fn is_recorded(self) -> bool {
        suite::list("RGCN_RECORD").is_some_and(|names| names.contains(&self.name()))
    }

    fn add(self, names: BTreeSet<String>) {
        static WRITING: Mutex<()> = Mutex::new(());
        let (_alone, known) = (WRITING.lock(), self.read());
        if !names.is_subset(&known) {
            let lines: String = known.union(&names).flat_map(|name| [name, "\n"]).collect();
            fs::write(self.path(), lines).expect("a writable repository");
        }
    }
}

/// Notes what rgcn has made of a module, unless inline assembly may have chosen the instructions.
pub fn note_emitted(source: &[u8], object: &CodeObject) {
    if List::Emitted.is_recorded() && !source.windows(4).any(|word| word == b"asm ") {
        List::Emitted.add(forms::names(&forms::instructions(object)));
    }
}

/// Notes a launch of LLVM's code that has given a known answer.
pub fn note_llvm(code_object: &[u8], trial: &Trial) {
    if List::Llvm.is_recorded() {
        let mut device = trial::load(code_object).expect("it has run before");
        let run = trial.run_in_place(&mut device).expect("it has run before");
        List::Llvm.add(executed(&device, trial, &run.statistics));
    }
}

thread_local!(static FILES: RefCell<BTreeMap<u64, Vec<u8>>> = const { RefCell::new(BTreeMap::new()) });

fn key(object: &CodeObject) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(&object.image, object.target.elf_flags().into())
}

/// Keeps the file of a code object that this thread has loaded, since a device does not and HIP
/// needs it.
pub fn note_loaded(object: &CodeObject, file: &[u8]) {
    if List::Rocjitsu.is_recorded() {
        FILES.with_borrow_mut(|files| files.insert(key(object), file.to_vec()));
    }
}

/// Repeats on rocjitsu a launch that has run something unjudged. A difference is printed and
/// proves nothing, since the emulator has many faults.
pub fn ask_rocjitsu(device: &Device, trial: &Trial, run: &Run) {
    static FAILED: Mutex<BTreeMap<(&str, String), u32>> = Mutex::new(BTreeMap::new());
    let object = device.object();
    let Some(file) = FILES.with_borrow(|files| files.get(&key(object)).cloned()) else {
        return;
    };
    let results = &run
        .buffers
        .iter()
        .map(|&buffer| device.read(buffer).to_vec())
        .collect();
    let known = List::judged();
    let (target, names) = (object.target, executed(device, trial, &run.statistics));
    let mut failed = FAILED.lock().expect("no earlier panic");
    let is_open = |name: &&String| {
        failed
            .get(&(target.name(), (*name).clone()))
            .is_none_or(|&it| it < ATTEMPTS)
    };
    let new: Vec<_> = names.difference(&known).filter(is_open).cloned().collect();
    if new.is_empty() || !trial.changed(results) || !hip::can_run(object, trial) {
        return;
    }
    match hip::run(&file, trial).and_then(|outcome| trial.compare(results, &outcome.launched)) {
        Ok(()) => List::Rocjitsu.add(names),
        Err(why) => {
            eprintln!(
                "{} on rocjitsu's {target}, with {}: {why}",
                trial.launch.kernel,
                new.join(" ")
            );
            new.into_iter()
                .for_each(|name| *failed.entry((target.name(), name)).or_default() += 1);
        }
    }
}

/// What a launch has run, in at least one lane if it is a vector instruction.
fn executed(device: &Device, trial: &Trial, statistics: &Statistics) -> BTreeSet<String> {
    let coverage = device
        .coverage(&trial.launch.kernel)
        .expect("the kernel that has run");
    let missed = BTreeSet::from_iter(coverage.missed);
    let addresses = statistics
        .executed
        .iter()
        .map(|it| it.address)
        .filter(|address| !missed.contains(address));
    forms::names(&Vec::from_iter(addresses.filter_map(|address| {
        Some(forms::decode(device.object(), address)?.0)
    })))
}
