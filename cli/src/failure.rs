//! How a command fails: what it prints, and its exit status.

use std::fmt::{Display, Write as _};
use std::io::Write as _;
use std::path::Path;
use std::process::ExitCode;

/// How many bytes of a source line are shown on each side of the place.
const CONTEXT: usize = 100;

#[derive(Debug)]
pub struct Failure {
    status: u8,
    text: String,
}

impl Failure {
    /// The command line is wrong.
    pub fn usage(message: impl Display) -> Failure {
        Failure { status: 2, text: format!("error: {message}\n") }
    }

    /// A file cannot be read, used or written.
    pub fn at(path: &Path, message: impl Display) -> Failure {
        Failure { status: 1, text: format!("{}: error: {message}\n", path.display()) }
    }

    /// The module in `source`, which was read from `path`, cannot be compiled.
    pub fn compiling(path: &Path, source: &[u8], error: &rgcn::Error) -> Failure {
        let own_name = path.to_string_lossy();
        let file = error.file().unwrap_or(&own_name);
        let Some((line, column)) = error.line().zip(error.column()) else {
            return Failure::at(Path::new(file), error.message());
        };
        let mut text = format!("{file}:{line}:{column}: error: {}\n", error.message());
        let quoted = source.split(|&byte| byte == b'\n').nth((line as usize).saturating_sub(1));
        if let Some(quoted) = quoted.filter(|_| file == own_name) {
            let (before, after) = quoted.split_at((column as usize).saturating_sub(1).min(quoted.len()));
            let before = printable(&before[before.len().saturating_sub(CONTEXT)..]);
            let after = printable(&after[..after.len().min(CONTEXT)]);
            let _ = writeln!(text, "{before}{}\n{:>2$}", after.trim_end(), "^", before.chars().count() + 1);
        }
        Failure { status: 1, text }
    }

    /// Both failures, in order.
    pub fn and(self, other: Failure) -> Failure {
        Failure { status: self.status.max(other.status), text: self.text + &other.text }
    }

    pub fn report(self) -> ExitCode {
        // With standard error closed there is nowhere left to complain.
        let _ = std::io::stderr().write_all(self.text.as_bytes());
        self.status.into()
    }
}

fn printable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace(char::is_control, " ")
}
