//! Reading and writing files. `-` stands for standard input or output.

use crate::failure::Failure;
use std::collections::HashSet;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, process};

pub fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}

/// Reads a module or a library, and stops as soon as it proves too large.
pub fn read_source(path: &Path, limits: rgcn::Limits) -> Result<Vec<u8>, Failure> {
    let most = limits.most_input_bytes() as u64;
    let too_large = || {
        Failure::at(
            path,
            format_args!("it has more than {most} bytes (limit `input-size`)"),
        )
    };
    let unreadable = |error| Failure::at(path, format_args!("cannot read: {error}"));
    let mut contents = Vec::new();
    if is_standard_stream(path) {
        io::stdin()
            .take(most + 1)
            .read_to_end(&mut contents)
            .map_err(unreadable)?;
    } else {
        let file = fs::File::open(path).map_err(unreadable)?;
        // A pipe or a device has no size.
        let size = file.metadata().map_or(0, |metadata| metadata.len());
        if size > most {
            return Err(too_large());
        }
        contents.reserve_exact(size as usize + 1);
        file.take(most + 1)
            .read_to_end(&mut contents)
            .map_err(unreadable)?;
    }
    if contents.len() as u64 > most {
        Err(too_large())
    } else {
        Ok(contents)
    }
}

/// Fails if writing one of `outputs` would replace one of `inputs`.
pub fn protect<'a>(
    inputs: impl Iterator<Item = &'a PathBuf>,
    outputs: &[PathBuf],
) -> Result<(), Failure> {
    let existing = outputs
        .iter()
        .filter(|output| !is_standard_stream(output) && output.is_file());
    let replaced: HashSet<_> = existing
        .filter_map(|output| fs::canonicalize(output).ok())
        .collect();
    // Where the system has this link, it names the file that standard input comes from.
    let real = |input: &Path| {
        fs::canonicalize(if is_standard_stream(input) {
            Path::new("/dev/stdin")
        } else {
            input
        })
    };
    match inputs
        .filter(|_| !replaced.is_empty())
        .find(|input| real(input).is_ok_and(|input| replaced.contains(&input)))
    {
        Some(input) => Err(Failure::usage(format_args!(
            "the result would replace the input {}",
            input.display()
        ))),
        None => Ok(()),
    }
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

/// Replaces a file's contents whole, or not at all. A stream, a device or a pipe gets them where it
/// stands.
pub fn write(path: &Path, contents: &[u8]) -> Result<(), Failure> {
    if is_standard_stream(path) {
        return print(contents);
    }
    let result = Destination::of(path).and_then(|destination| match destination {
        Destination::File(path) => replace(&path, contents),
        Destination::Descriptor(number) => duplicate(number)?.write_all(contents),
        Destination::Stream => fs::File::options()
            .append(true)
            .open(path)?
            .write_all(contents),
    });
    match result {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::at(path, format_args!("cannot write: {error}")))
        }
        _ => Ok(()),
    }
}

/// What the name of an output leads to.
pub enum Destination {
    /// A plain file, which need not exist yet, by its canonical path.
    File(PathBuf),
    /// One of this process's descriptors. Opening its name again would lose its position and its
    /// mode.
    Descriptor(i32),
    /// A device, a pipe or another process's descriptor.
    Stream,
}

impl Destination {
    /// Follows links one at a time, since the name of a descriptor is a link too, to the file
    /// behind it.
    pub fn of(path: &Path) -> io::Result<Destination> {
        const MOST_LINKS: usize = 40;
        let mut path = std::path::absolute(path)?;
        for _ in 0..MOST_LINKS {
            let names_folder = path.to_string_lossy().ends_with(std::path::is_separator);
            let (Some(folder), Some(name), false) = (path.parent(), path.file_name(), names_folder)
            else {
                return Err(ErrorKind::IsADirectory.into());
            };
            let folder = fs::canonicalize(folder)?;
            let entry = folder.join(name);
            let kind = fs::symlink_metadata(&entry).map(|metadata| metadata.file_type());
            if folder == Path::new("/dev/fd")
                || folder.starts_with("/proc") && folder.ends_with("fd")
            {
                kind?;
                let is_own = folder.starts_with("/dev")
                    || folder.starts_with(fs::canonicalize("/proc/self")?);
                let number = name.to_string_lossy().parse().ok().filter(|_| is_own);
                return Ok(number.map_or(Destination::Stream, Destination::Descriptor));
            }
            match kind {
                Ok(kind) if kind.is_symlink() => path = folder.join(fs::read_link(&entry)?),
                Ok(kind) if !kind.is_file() => return Ok(Destination::Stream),
                _ => return Ok(Destination::File(entry)),
            }
        }
        Err(io::Error::other("too many levels of symbolic links"))
    }
}

#[cfg(unix)]
#[allow(unsafe_code)]
fn duplicate(descriptor: i32) -> io::Result<fs::File> {
    // SAFETY: the system has just listed the descriptor as open, and it is only borrowed to be
    // duplicated.
    Ok(unsafe { std::os::fd::BorrowedFd::borrow_raw(descriptor) }
        .try_clone_to_owned()?
        .into())
}

#[cfg(not(unix))]
fn duplicate(_: i32) -> io::Result<fs::File> {
    Err(ErrorKind::Unsupported.into())
}

fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let permissions = fs::metadata(path)
        .ok()
        .map(|existing| existing.permissions());
    // The name is short, since the result's own may be as long as the system allows.
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let temporary = path.with_file_name(format!(
        ".rgcn.{}.{}.tmp",
        process::id(),
        COUNT.fetch_add(1, Ordering::Relaxed)
    ));
    let mut file = fs::File::create_new(&temporary)?;
    let written = file
        .write_all(contents)
        .and_then(|()| permissions.map_or(Ok(()), |kept| file.set_permissions(kept)));
    drop(file);
    written
        .and_then(|()| fs::rename(&temporary, path))
        .inspect_err(|_| drop(fs::remove_file(&temporary)))
}
