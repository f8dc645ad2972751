//! LLVM's tools judge the files that rgcn writes for the corpus.

use crate::code_objects::Forms;
use rgcn_tests::corpus::{File, FrontEnd};
use rgcn_tests::suite;

/// A relocatable object also holds the functions that it exports, which a listing does not.
fn internalized(ir: &str) -> String {
    let line = |line: &str| match line.strip_prefix("define ") {
        Some(rest) if !rest.contains("amdgpu_kernel") && !rest.starts_with("internal") => {
            format!("define internal {}", rest.trim_start_matches("protected "))
        }
        _ => line.to_owned(),
    };
    ir.split_inclusive('\n').map(line).collect()
}

#[test]
#[ignore = "needs LLVM 22 and the outside inputs"]
fn corpus() {
    let mut files: Vec<File> = FrontEnd::ALL
        .into_iter()
        .flat_map(FrontEnd::files)
        .collect();
    files.retain(|file| suite::wants(file.target));
    let files = suite::sample(files, 8, File::name);
    suite::check_all(&files, File::name, |file| {
        Forms::compile(&internalized(&file.ir), file.target)?.check(&file.name(), file.target)
    });
    println!(
        "{} modules are read, assembled and linked alike",
        files.len()
    );
}
