//! What the fuzz targets demand of the compiler.

pub mod text;

use std::cell::RefCell;

use rgcn::{Compiler, Error, OptLevel, Options, Source};
use rgcn_check::object::CodeObject;

const TARGETS: [&str; 7] = [
    "gfx1100", "gfx900", "gfx942", "gfx700", "gfx1201", "gfx803", "gfx90a",
];

/// The options follow from the input's length, so that the input alone repeats a finding.
fn options(input: &[u8]) -> Options {
    let mut options = Options::new(
        TARGETS[input.len() % TARGETS.len()]
            .parse()
            .expect("a known target"),
    );
    options.opt_level = if input.len().is_multiple_of(3) {
        OptLevel::O0
    } else {
        OptLevel::O2
    };
    options.line_tables = input.len().is_multiple_of(5);
    options.all_kernels = input.len().is_multiple_of(11);
    // Up to the default limit, a few bytes could ask for seconds.
    options.limits.instructions = 1 << 15;
    options.testing.verify = true;
    options
}

fn output(compiler: &mut Compiler, input: &[u8], options: &Options) -> Result<Vec<u8>, Error> {
    if input.len() % 13 < 3 {
        compiler.relocatable(Source::new(input), options)
    } else {
        compiler
            .compile(Source::new(input), options)
            .map(rgcn::CodeObject::into_bytes)
    }
}

/// Compiles with a compiler that has seen all earlier inputs. The result must be a code object in
/// which the static checker finds nothing, or an error that blames the input.
pub fn compile(input: &[u8]) -> Result<Vec<u8>, Error> {
    thread_local!(static COMPILER: RefCell<Compiler> = RefCell::default());
    let options = options(input);
    let result = COMPILER.with_borrow_mut(|compiler| output(compiler, input, &options));
    let bytes = result.inspect_err(|error| {
        assert!(!blames_rgcn(error), "{}: {error}", options.target);
    })?;
    let object = match CodeObject::parse(&bytes) {
        // A GPU has room for larger variables than the loader.
        Err(error) if error.to_string().contains("beyond 1 GiB") => return Ok(bytes),
        loaded => loaded.expect("the code object loads"),
    };
    // Inline assembly may break the rules by itself.
    if let Some(finding) = rgcn_check::check(&object)
        .findings
        .first()
        .filter(|_| !mentions_assembly(input, &options))
    {
        panic!("{}: {}", options.target, finding.describe(&object));
    }
    if input.len().is_multiple_of(4) {
        let fresh = output(&mut Compiler::new(), input, &options);
        assert!(
            fresh.is_ok_and(|fresh| fresh == bytes),
            "a new compiler gives another result"
        );
    }
    Ok(bytes)
}

/// The fuzzer puts what is compared into its inputs, which messages quote. Comparing backwards
/// keeps the words from it.
fn blames_rgcn(error: &Error) -> bool {
    let backwards = |text: &str| text.chars().rev().collect::<String>();
    let message = backwards(error.message());
    ["internal error", "allocation is wrong"]
        .iter()
        .any(|words| message.contains(&backwards(words)))
}

fn mentions_assembly(input: &[u8], options: &Options) -> bool {
    let (mut compiler, mut options) = (Compiler::new(), options.clone());
    options.testing.print_after = Some(rgcn::Stage::Read);
    output(&mut compiler, input, &options).is_ok() && compiler.printed().contains(" assembly \"")
}
