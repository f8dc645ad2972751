//! Tests of the parsers together with the lowering. Results are checked by running the IR's
//! interpreter.

mod arithmetic;
mod errors;
mod forms;
mod hints;
mod linking;
mod newer;
mod variables;

use rgcn_frontend::{Library, Options, Reader};
use rgcn_ir::interpret::{Argument, Interpreter, Launch};
use rgcn_ir::{Error, Module};

const SAMPLE: &str = include_str!("sample.ll");
const SAMPLE_BITCODE: &[u8] = include_bytes!("sample.bc");

fn options() -> Options {
    Options {
        target: "gfx90a".parse().unwrap(),
        open: Default::default(),
        spir_address_spaces: false,
        all_kernels: false,
        specialization: Vec::new(),
    }
}

fn reader() -> Reader {
    Reader::new(&[crate::BITCODE, crate::TEXT])
}

/// Whatever is read must pass the verifier.
fn read_with(inputs: &[&[u8]], libraries: &[Library], options: &Options) -> Result<Module, Error> {
    let mut module = Module::default();
    reader().read(inputs, libraries, options, &mut module)?;
    rgcn_ir::verify(&module).unwrap();
    Ok(module)
}

fn read(text: impl AsRef<[u8]>) -> Result<Module, Error> {
    read_with(&[text.as_ref()], &[], &options())
}

fn printed(text: impl AsRef<[u8]>) -> String {
    rgcn_ir::text::print(&read(text).unwrap())
}

/// A module whose kernel has `body` and one argument, `%p`.
fn kernel(body: &str) -> String {
    format!("define amdgpu_kernel void @k(ptr addrspace(1) %p) {{\n{body}\nret void\n}}\n")
}

/// Runs the first kernel on a buffer of words, and returns the buffer.
fn run_grid(module: &Module, words: &[u64], adjust: impl FnOnce(&mut Launch)) -> Vec<u64> {
    let mut interpreter = Interpreter::new(module);
    let buffer = interpreter.alloc(
        &words
            .iter()
            .flat_map(|word| word.to_le_bytes())
            .collect::<Vec<_>>(),
    );
    let mut launch = Launch::new(module.kernels().next().unwrap().0, [1; 3], [1; 3], 64);
    launch.args = vec![Argument::pointer(buffer)];
    adjust(&mut launch);
    interpreter.run(&launch).unwrap();
    interpreter
        .read(buffer)
        .as_chunks()
        .0
        .iter()
        .map(|&bytes| u64::from_le_bytes(bytes))
        .collect()
}

fn run(module: &Module, words: &[u64]) -> Vec<u64> {
    run_grid(module, words, |_| {})
}

/// A stream of well-mixed numbers.
fn numbers(mut state: u64) -> impl FnMut() -> u64 {
    move || {
        state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        mixed ^ mixed >> 31
    }
}
