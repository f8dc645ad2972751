//! Turns `table/*.txt` into the `Opcode` enum and its rows. `table/README.md` gives the syntax.

mod generate;
mod parse;

use std::path::Path;
use std::{env, fs, io};

const FILES: [&str; 10] = [
    "scalar", "vector", "convert", "compare", "packed", "matrix", "lds", "flat", "buffer", "image",
];

fn main() -> io::Result<()> {
    let mut rows = Vec::new();
    for file in FILES {
        let path = format!("table/{file}.txt");
        println!("cargo::rerun-if-changed={path}");
        let parsed = parse::table(&fs::read_to_string(&path)?);
        rows.extend(parsed.map_err(|error| io::Error::other(format!("{path}:{error}")))?);
    }
    let names = generate::Names::of(&rows);
    let folder = env::var_os("OUT_DIR").ok_or_else(|| io::Error::other("OUT_DIR is not set"))?;
    fs::write(
        Path::new(&folder).join("opcode.rs"),
        generate::opcode_enum(&rows),
    )?;
    fs::write(
        Path::new(&folder).join("rows.rs"),
        generate::rows(&rows, &names)
            + &generate::by_number(&rows)
            + &generate::by_name(&rows, &names),
    )
}
