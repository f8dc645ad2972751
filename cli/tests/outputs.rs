//! Outputs that are no plain files: descriptors, links, devices and pipes.
#![cfg(target_os = "linux")]

use std::fs;
use std::process::Command;
use tempfile::TempDir;

/// Runs a shell script once for each command that writes a file, with `write` standing for that
/// command and its `-o`. The file `result` holds what it writes.
fn holds(script: &str) {
    for command in ["compile k.ll --mcpu gfx900", "asm k.s"] {
        let folder = TempDir::new().unwrap();
        fs::write(
            folder.path().join("k.ll"),
            include_str!("../../examples/saxpy.ll"),
        )
        .unwrap();
        let prelude = format!(
            r#"write() {{ "$0" {command} -o "$1"; }}
            fails() {{ if "$@"; then exit 1; fi; }}
            "$0" compile k.ll --mcpu gfx900 --emit asm -o k.s
            write result"#
        );
        let output = Command::new("sh")
            .args([
                "-exc",
                &format!("{prelude}\n{script}"),
                env!("CARGO_BIN_EXE_rgcn"),
            ])
            .current_dir(folder.path())
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{command}:\n{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
}

#[test]
fn a_descriptor_is_written_where_it_stands() {
    holds(
        "{ echo before; cat result; echo after; } >expected
        ln -s /dev/stdout link
        ln -s /dev/fd descriptors
        for name in /dev/stdout /dev/fd/1 /proc/self/fd/1 /proc/thread-self/fd/1 link descriptors/1; do
            { echo before; write $name; echo after; } >found
            cmp expected found
            echo before >found; write $name >>found; echo after >>found
            cmp expected found
            write $name | cmp result
        done
        { echo before >&7; write /dev/fd/7; echo after >&7; } 7>found
        cmp expected found
        (set +x; { echo before >&2; write /dev/stderr; echo after >&2; } 2>found)
        cmp expected found
        echo before >found; exec 7>>found; write /proc/$$/fd/7; echo after >&7
        cmp expected found",
    );
}

#[test]
fn a_descriptor_that_cannot_be_written_is_an_error() {
    holds(
        "echo kept >file
        fails write /dev/stdin <file
        fails write /dev/fd/9
        fails write /dev/stdout >/dev/full
        test $(cat file) = kept",
    );
}

#[test]
fn a_link_stays_and_its_target_is_written() {
    holds(
        "mkdir folder; echo old >folder/existing; chmod 640 folder/existing
        for name in existing missing; do
            ln -s $name folder/to-$name; ln -s folder/to-$name $name
            write $name
            test -L $name -a -L folder/to-$name
            cmp result folder/$name
        done
        test $(stat -c %a folder/existing) = 640
        ln -s loop loop
        fails write loop
        test -L loop
        fails write folder
        fails write new/
        test ! -e new",
    );
}

#[test]
fn two_results_cannot_share_a_file_through_a_link() {
    holds(
        r#"cp k.ll other.ll; ln -s k.hsaco other.hsaco
        fails "$0" compile k.ll other.ll --mcpu gfx900
        test ! -e k.hsaco"#,
    );
}

#[test]
fn a_pipe_stays_a_pipe() {
    holds("mkfifo pipe; timeout 60 cmp result pipe & write pipe; wait $!; test -p pipe");
}
