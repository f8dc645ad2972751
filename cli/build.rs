//! Links the unwinder statically where the C compiler has it, since loading `libgcc_s` is much of a
//! short run.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let target = env::var("TARGET").unwrap_or_default();
    let is_linked_by_cc =
        env::var("HOST").is_ok_and(|host| host == target) && env::var_os("RUSTC_LINKER").is_none();
    if !(is_linked_by_cc && target.ends_with("-linux-gnu")) {
        return;
    }
    let answer = Command::new("cc")
        .arg("-print-file-name=libgcc_eh.a")
        .output();
    if answer
        .is_ok_and(|answer| Path::new(String::from_utf8_lossy(&answer.stdout).trim()).is_file())
    {
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
}
