//! piglit's OpenCL program tests, as a conformance suite.

mod frontend;
mod header;
mod launch;
mod value;

pub use frontend::libclc;
pub use header::{Program, Subtest};
pub use value::Argument;

use crate::{cache, paths};
use std::path::PathBuf;

const FOLDERS: [&str; 2] = ["tests/cl/program/execute", "generated_tests/cl"];

/// The folder in `RGCN_PIGLIT`, or the one that `.ci/install-judges` unpacks, or Debian's installed
/// package.
fn root() -> PathBuf {
    let installed = PathBuf::from(format!(
        "/usr/lib/{}-linux-gnu/piglit",
        std::env::consts::ARCH
    ));
    let candidates = [
        paths::configured("RGCN_PIGLIT", "piglit"),
        cache::folder().join("piglit"),
        installed,
    ];
    candidates.into_iter().find(|root| root.join(FOLDERS[1]).is_dir()).expect(
        "piglit's tests are missing; run .ci/install-judges, install Debian's package `piglit`, or set RGCN_PIGLIT",
    )
}

/// Every program test that needs no images.
pub fn programs() -> Vec<Program> {
    read_all(false)
}

pub fn image_programs() -> Vec<Program> {
    read_all(true)
}

fn read_all(with_images: bool) -> Vec<Program> {
    let root = root();
    let files = FOLDERS.iter().flat_map(|folder| {
        ["cl", "program_test"].map(|extension| paths::files(&root.join(folder), extension))
    });
    let read = |path: PathBuf| {
        Program::read(&path).unwrap_or_else(|why| panic!("{}: {why}", path.display()))
    };
    files
        .flatten()
        .map(read)
        .filter(|program| program.needs_images == with_images)
        .collect()
}
