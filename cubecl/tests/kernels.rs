//! What CubeCL's own tests leave out.

use cubecl::prelude::barrier::Barrier;
use cubecl::prelude::*;
use cubecl::server::Handle;
use cubecl_common::{e2m3, e3m2};
use cubecl_core as cubecl;
use half::f16;
use rgcn::simulator;
use rgcn_cubecl::{Argument, Runtime, SimulatorDevice, SimulatorRuntime};
use std::sync::Arc;

const ONE: CubeCount = CubeCount::Static(1, 1, 1);

fn client_for(processor: &str) -> Client {
    SimulatorRuntime::client(&SimulatorDevice::new(processor).unwrap())
}

fn client() -> Client {
    SimulatorRuntime::client(&Default::default())
}

fn buffer<T: CubeElement>(client: &Client, contents: &[T]) -> Handle {
    client.create_from_slice(T::as_bytes(contents))
}

fn argument(buffer: &Handle, len: usize) -> BufferArg {
    unsafe { BufferArg::from_raw_parts(buffer.clone(), len) }
}

fn read<T: CubeElement>(client: &Client, buffer: Handle) -> Vec<T> {
    T::from_bytes(&client.read_one(buffer).unwrap()).to_vec()
}

fn error(client: &Client, buffer: Handle) -> String {
    client.read_one(buffer).unwrap_err().to_string()
}

#[cube(launch)]
fn cube_sum(input: &[f32], output: &mut [f32]) {
    let mut partial = Shared::new_slice(4usize);
    let sum = plane_sum(input[UNIT_POS as usize].sqrt());
    if UNIT_POS_PLANE == 0 {
        partial[PLANE_POS as usize] = sum;
    }
    sync_cube();
    if UNIT_POS == 0 {
        for plane in 0..CUBE_DIM / PLANE_DIM {
            output[0] += partial[plane as usize];
        }
    }
}

#[test]
fn every_processor_runs_a_reduction() {
    let squares = Vec::from_iter((0..128).map(|root| (root * root) as f32));
    for target in rgcn::Target::all() {
        let client = client_for(target.name());
        let (input, output) = (buffer(&client, &squares), buffer(&client, &[0f32]));
        let (from, to) = (argument(&input, 128), argument(&output, 1));
        cube_sum::launch(&client, ONE, CubeDim::new_1d(128), from, to);
        assert_eq!(read::<f32>(&client, output), [8128.0], "{target}");
    }
}

#[cube(launch)]
fn store_then_load(input: &[u32], output: &mut [u32]) {
    let before = input[0];
    output[0] = before + 1;
    output[1] = input[0];
}

#[test]
fn a_buffer_that_is_bound_twice_sees_its_own_stores() {
    let (client, dim) = (client(), CubeDim::new_single());
    let (first, second) = (buffer(&client, &[7u32, 0]), buffer(&client, &[0u32, 0]));
    store_then_load::launch(&client, ONE, dim, argument(&first, 2), argument(&second, 2));
    assert_eq!(read::<u32>(&client, second), [8, 7]);
    store_then_load::launch(&client, ONE, dim, argument(&first, 2), argument(&first, 2));
    assert_eq!(read::<u32>(&client, first), [8, 8]);
}

#[cube(launch, launch_unchecked, debug_symbols)]
fn gather(input: &[u32], output: &mut [u32], index: usize) {
    output[0] = input[index];
}

#[test]
fn an_index_past_the_end_is_clamped_or_reported() {
    let (client, dim) = (client(), CubeDim::new_single());
    let (input, output) = (buffer(&client, &[1u32, 2, 3]), buffer(&client, &[0u32]));
    let arguments = || (argument(&input, 3), argument(&output, 1));
    let (from, to) = arguments();
    gather::launch(&client, ONE, dim, from, to, 1000);
    assert_eq!(read::<u32>(&client, output.clone()), [3]);

    let (from, to) = arguments();
    unsafe { gather::launch_unchecked(&client, ONE, dim, from, to, 64) };
    let report = error(&client, output);
    assert!(report.contains("outside global memory"), "{report}");
    assert!(report.contains("kernels.rs:"), "{report}");
}

#[test]
fn the_compiler_alone_gives_what_a_launch_needs() {
    let mode = ExecutionMode::Validate;
    let settings = KernelSettings::new(*CubeDim::new_single(), mode, AddressType::U32);
    let properties = Arc::new(client().properties().clone());
    let unbound = || BufferCompilationArg { inplace: None };
    let kernel = gather::Gather::new(
        settings,
        properties,
        Arc::default(),
        unbound(),
        unbound(),
        (),
    );
    let compiler = rgcn_cubecl::Compiler::new("gfx1201".parse().unwrap());
    let compiled = compiler.compile_definition(&kernel.define(), Default::default());
    let compiled = compiled.unwrap();
    assert!(compiled.buffers[0].is_readable() && !compiled.buffers[0].is_writable());
    assert!(!compiled.buffers[1].is_readable() && compiled.buffers[1].is_writable());

    let mut device = simulator::Device::new();
    let buffers = [&[1u32, 2, 3][..], &[0]].map(|contents| device.alloc(contents).unwrap());
    // The index, padding, and the buffers' lengths.
    let info = u32::as_bytes(&[7, 0, 3, 1]);
    let mut dispatch = simulator::Dispatch::new(compiled.name(), [1; 3], compiled.cube_dim);
    for argument in &compiled.arguments {
        dispatch = match argument {
            Argument::Buffer(position) => dispatch.arg(buffers[*position]),
            Argument::Info(range) => dispatch.arg(&info[range.clone()]),
            other => panic!("{other:?} is not needed"),
        };
    }
    let mut executable = device.load(compiled.code_object.bytes()).unwrap();
    device.launch(&mut executable, &dispatch).unwrap();
    assert_eq!(device.read::<u32>(buffers[1]).unwrap(), [3]);
    let printed = String::from_utf8(executable.take_printed()).unwrap();
    assert!(
        printed.ends_with("index 7 is outside buffer 0, of length 3\n"),
        "{printed}"
    );
}

#[cube(launch)]
#[allow(clippy::needless_range_loop)]
fn first_above(input: &[u32], output: &mut [u32], #[comptime] len: usize) {
    #[unroll]
    for index in 0..len {
        if input[index] > output[0] {
            output[1] = index as u32;
            break;
        }
    }
}

#[test]
fn each_unrolled_break_may_nest_deeper() {
    const LEN: usize = 300;
    let (client, dim) = (client(), CubeDim::new_single());
    let input = buffer(&client, &Vec::from_iter(0..LEN as u32));
    let output = buffer(&client, &[280u32, 0]);
    let (from, to) = (argument(&input, LEN), argument(&output, 2));
    first_above::launch(&client, ONE, dim, from, to, LEN);
    assert_eq!(read::<u32>(&client, output), [280, 281]);
}

#[cube(launch)]
fn two_stages(output: &mut [u32], #[comptime] frees: bool) {
    let mut first = Shared::new_slice(12_000usize);
    first[11_999] = output[0] + 1;
    output[1] = first[output[0] as usize];
    if frees {
        unsafe { first.free() };
    }
    let mut second = Shared::new_slice(10_000usize);
    second[UNIT_POS as usize] = 5u32;
    output[2] = second[output[2] as usize];
}

#[test]
fn shared_memory_that_is_freed_is_used_again() {
    let (client, dim) = (client_for("gfx1100"), CubeDim::new_single());
    let output = buffer(&client, &[11_999u32, 0, 0]);
    two_stages::launch(&client, ONE, dim, argument(&output, 3), true);
    assert_eq!(read::<u32>(&client, output.clone()), [11_999, 12_000, 5]);
    two_stages::launch(&client, ONE, dim, argument(&output, 3), false);
    assert!(error(&client, output).contains("88000"));
}

#[cube(launch)]
fn narrow<T: Scalar>(input: &[f32], codes: &mut [u8], output: &mut [f32]) {
    let narrowed = T::cast_from(input[ABSOLUTE_POS]);
    codes[ABSOLUTE_POS] = u8::reinterpret(narrowed);
    output[ABSOLUTE_POS] = f32::cast_from(narrowed);
}

/// Tries each value of a format of 6 bits, each tie, and the neighbours of each tie.
fn check_six_bits<T: Scalar>(fraction_bits: i32, bias: i32) {
    let value = |code: u8| {
        let (exponent, fraction) = (
            i32::from(code) >> fraction_bits,
            code % (1 << fraction_bits),
        );
        let lead = if exponent > 0 { 1 << fraction_bits } else { 0 };
        f32::from(lead + fraction) * 2f32.powi(exponent.max(1) - bias - fraction_bits)
    };
    let mut cases = vec![(1e9, 31), (f32::INFINITY, 31), (1e-30, 0), (value(31), 31)];
    for code in 0..31 {
        let tie = (value(code) + value(code + 1)) / 2.0;
        cases.extend([(value(code), code), (tie.next_down(), code)]);
        cases.extend([(tie, code + code % 2), (tie.next_up(), code + 1)]);
    }
    cases.extend(cases.clone().iter().map(|&(x, code)| (-x, code | 32)));
    let (inputs, expected): (Vec<f32>, Vec<u8>) = cases.into_iter().unzip();

    let (client, len) = (client(), inputs.len());
    let buffers = [
        buffer(&client, &inputs),
        client.empty(len),
        client.empty(4 * len),
    ];
    let [input, codes, output] = buffers.each_ref().map(|buffer| argument(buffer, len));
    narrow::launch::<T>(
        &client,
        ONE,
        CubeDim::new_1d(len as u32),
        input,
        codes,
        output,
    );
    let [_, codes, output] = buffers;
    assert_eq!(read::<u8>(&client, codes), expected);
    let signed = |&code: &u8| value(code & 31) * if code < 32 { 1.0 } else { -1.0 };
    assert_eq!(
        read::<f32>(&client, output),
        Vec::from_iter(expected.iter().map(signed))
    );
}

#[test]
fn floats_of_six_bits_round_to_even_and_saturate() {
    check_six_bits::<e2m3>(3, 1);
    check_six_bits::<e3m2>(2, 3);
}

/// `X * X + row - column`.
#[cube(launch)]
fn mapped_product(input: &[f16], output: &mut [f32]) {
    use cmma::{Matrix, MatrixIdent, MatrixLayout};
    let rows = comptime![MatrixLayout::RowMajor];
    let a = Matrix::<f16>::from_slice(MatrixIdent::A, 16usize, 16usize, 16usize, rows, input, 16);
    let b = Matrix::<f16>::from_slice(MatrixIdent::B, 16usize, 16usize, 16usize, rows, input, 16);
    let none = comptime![MatrixLayout::Undefined];
    let sum = Matrix::<f32>::from_value(
        MatrixIdent::Accumulator,
        16usize,
        16usize,
        16usize,
        none,
        0.0,
    );
    cmma::execute(&a, &b, &sum, &sum);
    cmma::execute_elementwise_op(&sum, &sum, |row, column, x| {
        x + f32::cast_from(row) - f32::cast_from(column)
    });
    cmma::store(output, &sum, 16, rows);
}

#[test]
fn a_closure_learns_the_place_of_each_element() {
    let x = Vec::from_iter((0..256).map(|at| (at * 7 % 5) as f32 - 2.0));
    let expected = Vec::from_iter((0..256).map(|at| {
        let (row, column) = (at / 16, at % 16);
        let terms = (0..16).map(|k| x[row * 16 + k] * x[k * 16 + column]);
        terms.sum::<f32>() + row as f32 - column as f32
    }));
    for processor in ["gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"] {
        let client = client_for(processor);
        let input = buffer(
            &client,
            &Vec::from_iter(x.iter().map(|&x| f16::from_f32(x))),
        );
        let output = client.empty(4 * 256);
        let plane = CubeDim::new_1d(client.properties().hardware.plane_size_max);
        mapped_product::launch(
            &client,
            ONE,
            plane,
            argument(&input, 256),
            argument(&output, 256),
        );
        assert_eq!(read::<f32>(&client, output), expected, "{processor}");
    }
}

#[cube(launch)]
fn positions(output: &mut [u32]) {
    if UNIT_POS == 1 {
        output[ABSOLUTE_POS] = CUBE_POS_Z * 100 + CUBE_POS_Y * 10 + CUBE_POS_X;
    } else {
        output[ABSOLUTE_POS] = CUBE_COUNT as u32 + CUBE_COUNT_Y;
    }
    output[ABSOLUTE_POS] += 1000 * CUBE_POS as u32;
}

#[test]
fn one_kernel_runs_in_a_row_of_cubes_and_in_a_grid() {
    let client = client();
    for (x, y, z) in [(12, 1, 1), (2, 3, 2), (1, 1, 12), (12, 1, 1)] {
        let output = client.empty(4 * 24);
        let (count, dim) = (CubeCount::Static(x, y, z), CubeDim::new_1d(2));
        positions::launch(&client, count, dim, argument(&output, 24));
        let expected = (0..12).flat_map(|cube| {
            let place = cube / x / y * 100 + cube / x % y * 10 + cube % x;
            [12 + y, place].map(|value| value + 1000 * cube)
        });
        assert_eq!(read::<u32>(&client, output), Vec::from_iter(expected));
    }
}

#[cube(launch)]
fn sieve(output: &mut [u32]) {
    let mut is_composite = Array::<bool>::new(32usize);
    for number in 0..32usize {
        is_composite[number] = false;
    }
    for number in 2..output[0] as usize {
        if !is_composite[number] {
            output[1] += number as u32;
            for multiple in range_stepped(2 * number, 32usize, number) {
                is_composite[multiple] = true;
            }
        }
    }
}

#[test]
fn an_array_holds_booleans() {
    let client = client();
    let output = buffer(&client, &[32u32, 0]);
    sieve::launch(&client, ONE, CubeDim::new_single(), argument(&output, 2));
    assert_eq!(read::<u32>(&client, output), [32, 160]);
}

#[cube(launch, debug_symbols)]
fn waits(output: &mut [u32]) {
    let barrier = Barrier::local();
    barrier.arrive_and_wait();
    output[0] = 1;
}

#[test]
fn what_the_hardware_lacks_is_an_error_with_its_place() {
    let client = client();
    let output = buffer(&client, &[0u32]);
    waits::launch(&client, ONE, CubeDim::new_single(), argument(&output, 1));
    let text = error(&client, output);
    for part in ["waits", ".rs:", "barrier", "not supported"] {
        assert!(text.contains(part), "{text}");
    }
}

#[test]
fn an_unknown_processor_is_an_error() {
    assert!(
        SimulatorDevice::new("sm_90")
            .unwrap_err()
            .contains("gfx942")
    );
}
