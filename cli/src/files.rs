//! Reading and writing files. `-` stands for standard input or output.

use crate::failure::Failure;
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;
use std::{fs, process};

pub fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    let mut piped = Vec::new();
    let contents = if is_standard_stream(path) {
        io::stdin().read_to_end(&mut piped).map(|_| piped)
    } else {
        fs::read(path)
    };
    contents.map_err(|error| Failure::at(path, format_args!("cannot read: {error}")))
}

/// Writes to standard output. A reader that has gone away, as `head` does, is no failure.
pub fn print(contents: impl AsRef<[u8]>) -> Result<(), Failure> {
    let mut out = io::stdout().lock();
    match out.write_all(contents.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::at(Path::new("standard output"), error))
        }
        _ => Ok(()),
    }
}

/// Writes to standard error. If that fails, there is nowhere left to complain.
pub fn note(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Replaces a file's contents whole, or not at all.
pub fn write(path: &Path, contents: &[u8]) -> Result<(), Failure> {
    if is_standard_stream(path) {
        return print(contents);
    }
    let result = match fs::metadata(path) {
        // Renaming would replace a device or a pipe with a plain file.
        Ok(existing) if !existing.is_file() => fs::write(path, contents),
        Ok(existing) => {
            fs::canonicalize(path).and_then(|path| replace(&path, contents, Some(existing.permissions())))
        }
        Err(_) => replace(path, contents, None),
    };
    result.map_err(|error| Failure::at(path, format_args!("cannot write: {error}")))
}

fn replace(path: &Path, contents: &[u8], permissions: Option<fs::Permissions>) -> io::Result<()> {
    let mut temporary = path.as_os_str().to_owned();
    temporary.push(format!(".{}.tmp", process::id()));
    let mut file = fs::File::create_new(&temporary)?;
    let written =
        file.write_all(contents).and_then(|()| permissions.map_or(Ok(()), |kept| file.set_permissions(kept)));
    drop(file);
    written.and_then(|()| fs::rename(&temporary, path)).inspect_err(|_| drop(fs::remove_file(&temporary)))
}
