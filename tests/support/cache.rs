//! A cache on disk for the outside tools' answers, keyed by everything that decides them.

use crate::{paths, tools};
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use xxhash_rust::xxh3::Xxh3;

pub fn folder() -> PathBuf {
    paths::configured("RGCN_CACHE", "target/judge-cache")
}

/// The stored answer for `key`, or else `compute`'s. Refusals are stored too. `kind` names a
/// subfolder, and LLVM's version is part of every key.
pub fn cached(
    kind: &str,
    key: &[&[u8]],
    compute: impl FnOnce() -> Result<Vec<u8>, String>,
) -> Result<Vec<u8>, String> {
    let mut hasher = Xxh3::new();
    for part in key.iter().chain([&tools::llvm_version().as_bytes()]) {
        hasher.update(&(part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    let folder = folder().join(kind);
    let answer_path = folder.join(format!("{:032x}", hasher.digest128()));
    let refusal_path = answer_path.with_extension("error");
    if let Ok(answer) = fs::read(&answer_path) {
        return Ok(answer);
    }
    if let Ok(refusal) = fs::read_to_string(&refusal_path) {
        return Err(refusal);
    }

    let result = compute();
    let (path, contents) = match &result {
        Ok(answer) => (answer_path, answer.as_slice()),
        Err(refusal) => (refusal_path, refusal.as_bytes()),
    };
    // Renaming is atomic, so processes that share the cache never read half an entry.
    fs::create_dir_all(&folder).expect("a writable cache");
    let mut file = tempfile::NamedTempFile::new_in(&folder).expect("a writable cache");
    file.write_all(contents).expect("room in the cache");
    file.persist(path).expect("a writable cache");
    result
}
