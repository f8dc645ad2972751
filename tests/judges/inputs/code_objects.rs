//! LLVM's tools judge the files that rgcn writes for the corpus.

use crate::code_objects::Forms;
use rgcn_tests::corpus::{File, FrontEnd};
use rgcn_tests::suite;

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
        Forms::compile(&file.ir, file.target)?.check(&file.name(), file.target)
    });
    println!(
        "{} modules are read, assembled and linked alike",
        files.len()
    );
}
