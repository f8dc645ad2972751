//! Where inputs are read and by-products are kept.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// The root of the repository.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("this package is a folder of the repository")
}

/// The path in an environment variable, or a default. Relative paths start at the repository's
/// root.
pub fn configured(variable: &str, default: &str) -> PathBuf {
    repository().join(env::var_os(variable).unwrap_or_else(|| default.into()))
}

/// A file or folder of the outside inputs, such as `corpus/hip/gfx900`. Panics if it is missing.
pub fn input(relative: &str) -> PathBuf {
    let path = configured("RGCN_INPUTS", "../shared").join(relative);
    assert!(
        path.exists(),
        "{} is missing; set RGCN_INPUTS to the folder of outside inputs",
        path.display()
    );
    path
}

/// Every file with this extension in a folder and below it, sorted.
pub fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let (mut found, mut folders) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in
            fs::read_dir(&folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()))
        {
            let path = entry.expect("a readable folder").path();
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|found| found == extension) {
                found.push(path);
            }
        }
    }
    found.sort();
    found
}

/// A file's name without its folder and extension.
pub fn stem(path: &Path) -> String {
    path.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// A file's text, with any bytes that are not UTF-8 replaced.
pub fn read_text(path: &Path) -> String {
    let bytes = fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Writes a file under `target/failures`, so that a failure can be looked into, and returns its
/// path.
pub fn keep(relative: &str, contents: impl AsRef<[u8]>) -> PathBuf {
    let path = repository().join("target/failures").join(relative);
    fs::create_dir_all(path.parent().expect("a path below the root"))
        .expect("a writable target folder");
    fs::write(&path, contents).expect("a writable target folder");
    path
}

/// The bitcode of one of ROCm's device libraries, such as `ocml`. Panics if it is missing.
pub fn device_library(name: &str) -> PathBuf {
    let path = configured("RGCN_OCML", "target/device-libs/lib/amdgcn/bitcode/ocml.bc")
        .with_file_name(format!("{name}.bc"));
    assert!(
        path.exists(),
        "{} is missing: install conda-forge's rocm-device-libs, or set RGCN_OCML",
        path.display()
    );
    path
}
