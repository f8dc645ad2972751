//! Finding and running outside programs.

use std::ffi::{OsStr, OsString};
use std::io::{ErrorKind, Write};
use std::process::{Command, Output, Stdio};
use std::sync::OnceLock;
use std::thread;

/// A program on `PATH`, and the Debian package that has it. Running a missing one panics and names
/// the package.
#[derive(Clone, Copy, Debug)]
pub struct Tool {
    pub program: &'static str,
    pub package: &'static str,
}

pub const LLC: Tool = Tool {
    program: "llc-22",
    package: "llvm-22",
};
pub const OPT: Tool = Tool {
    program: "opt-22",
    package: "llvm-22",
};
pub const LLVM_AS: Tool = Tool {
    program: "llvm-as-22",
    package: "llvm-22",
};
pub const LLVM_DIS: Tool = Tool {
    program: "llvm-dis-22",
    package: "llvm-22",
};
pub const LLVM_MC: Tool = Tool {
    program: "llvm-mc-22",
    package: "llvm-22",
};
pub const OBJDUMP: Tool = Tool {
    program: "llvm-objdump-22",
    package: "llvm-22",
};
pub const READELF: Tool = Tool {
    program: "llvm-readelf-22",
    package: "llvm-22",
};
pub const LLD: Tool = Tool {
    program: "ld.lld-22",
    package: "lld-22",
};
pub const CLANG: Tool = Tool {
    program: "clang-22",
    package: "clang-22",
};
pub const CLANG_15: Tool = Tool {
    program: "clang-15",
    package: "clang-15",
};
pub const LLVM_SPIRV: Tool = Tool {
    program: "llvm-spirv-15",
    package: "llvm-spirv-15",
};
pub const GLSLANG: Tool = Tool {
    program: "glslangValidator",
    package: "glslang-tools",
};
pub const SPIRV_OPT: Tool = Tool {
    program: "spirv-opt",
    package: "spirv-tools",
};
pub const SPIRV_AS: Tool = Tool {
    program: "spirv-as",
    package: "spirv-tools",
};
pub const NAGA: Tool = Tool {
    program: "naga",
    package: "naga-cli",
};
pub const LLVM_DIS_15: Tool = Tool {
    program: "llvm-dis-15",
    package: "llvm-15",
};

impl Tool {
    /// Runs the program with `input` as its standard input, and returns all that it did.
    pub fn output(self, arguments: &[impl AsRef<OsStr>], input: &[u8]) -> Output {
        let mut command = Command::new(self.program);
        command
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        // A crash is an answer like any other, and symbolising its stack takes seconds.
        command.env("LLVM_DISABLE_SYMBOLIZATION", "1");
        let mut child = command.spawn().unwrap_or_else(|error| match error.kind() {
            ErrorKind::NotFound => {
                panic!(
                    "`{}` is not on PATH; install Debian's package `{}`",
                    self.program, self.package
                )
            }
            _ => panic!("cannot start `{}`: {error}", self.program),
        });
        let mut stdin = child.stdin.take().expect("a piped standard input");
        thread::scope(|scope| {
            // A program that stops reading early says why in its exit status.
            scope.spawn(move || stdin.write_all(input).ok());
            child
                .wait_with_output()
                .expect("a child that can be waited for")
        })
    }

    /// The program's standard output if it succeeds, and its complaint if not.
    pub fn run(self, arguments: &[impl AsRef<OsStr>], input: &[u8]) -> Result<Vec<u8>, String> {
        let output = self.output(arguments, input);
        if output.status.success() {
            return Ok(output.stdout);
        }
        let complaint = String::from_utf8_lossy(&output.stderr);
        // An exit without a word is an interruption, which must not pass for the tool's verdict.
        assert!(
            !complaint.is_empty(),
            "`{}` ended with {}",
            self.program,
            output.status
        );
        Err(format!("{}: {}", self.program, complaint.trim_end()))
    }

    /// As [`Tool::run`], for a program that wants its input as a file. The file's path is the last
    /// argument.
    pub fn run_on_file(self, arguments: &[&str], contents: &[u8]) -> Result<Vec<u8>, String> {
        let mut file = tempfile::NamedTempFile::new().expect("a temporary file");
        file.write_all(contents).expect("a writable temporary file");
        let mut arguments: Vec<OsString> = arguments.iter().map(OsString::from).collect();
        arguments.push(file.path().into());
        self.run(&arguments, &[])
    }
}

/// The line of `llc --version` that names the release.
pub fn llvm_version() -> &'static str {
    static VERSION: OnceLock<String> = OnceLock::new();
    VERSION.get_or_init(|| {
        let text = LLC
            .run(&["--version"], &[])
            .expect("llc prints its version");
        let text = String::from_utf8_lossy(&text);
        text.lines()
            .find(|line| line.contains("version"))
            .expect("a version line")
            .trim()
            .to_owned()
    })
}
