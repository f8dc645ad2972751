//! Runs a kernel on a GPU if HIP has one, and otherwise on the simulator.

use cubecl::prelude::*;
use cubecl_core as cubecl;
use rgcn_cubecl::{HipRuntime, Runtime, SimulatorRuntime};

#[cube(launch)]
fn softplus(input: &[f32], output: &mut [f32]) {
    if ABSOLUTE_POS < input.len() {
        output[ABSOLUTE_POS] = input[ABSOLUTE_POS].exp().log1p();
    }
}

fn main() {
    let client = match HipRuntime::is_available() {
        true => HipRuntime::client(&Default::default()),
        false => SimulatorRuntime::client(&Default::default()),
    };
    let numbers = [-1.0, 0.0, 1.0, 20.0];
    let input = client.create_from_slice(f32::as_bytes(&numbers));
    let output = client.empty(size_of_val(&numbers));
    softplus::launch(
        &client,
        CubeCount::new_single(),
        CubeDim::new_1d(64),
        // SAFETY: each buffer holds this many elements.
        unsafe { BufferArg::from_raw_parts(input, numbers.len()) },
        unsafe { BufferArg::from_raw_parts(output.clone(), numbers.len()) },
    );
    let bytes = client.read_one(output).expect("the launch succeeds");
    println!("{}: {:.4?}", client.name(), f32::from_bytes(&bytes));
}
