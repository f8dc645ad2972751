//! A tiled matrix product on the matrix unit, built with [`rgcn::builder`] and run on the simulator.
//!
//! `C = A * Bᵀ`, as in a linear layer: A has M rows of K `f16`, B has N rows of K `f16`, and C has M
//! rows of N `f32`. A work-group of four waves computes 64 by 64 of C. It copies 32 columns of each
//! factor into LDS at a time, and each wave multiplies its quarter as two by two fragments.
//!
//! ```sh
//! cargo run --release --features simulator --example matmul -- gfx942
//! ```

use half::f16;
use rgcn::builder::{Access, Axis, KernelBuilder, Major, Module, PointerFacts, Role, Space};
use rgcn::builder::{Type, Value};
use rgcn::simulator::{Device, Dispatch};
use rgcn::{Compiler, Options, Source, Target};
use std::error::Error;

/// M and N are multiples of this.
const TILE: u32 = 64;
/// K is a multiple of this.
const DEPTH: u32 = 32;
/// A row in LDS is padded, so that the rows of a fragment fall into different banks.
const STRIDE: u32 = DEPTH + 8;
/// The elements that one access copies.
const CHUNK: u32 = 8;
const WAVES: u32 = 4;
const WIDE: Access = Access::aligned(16);

/// The kernel `matmul(a, b, c, n, k)`, for waves of this size.
pub fn build(wave_size: u32) -> Result<Module, rgcn::Error> {
    let mut module = Module::new();
    module.require_wave_size(wave_size);
    let mut k = module.kernel("matmul");
    k.require_work_group_size([WAVES * wave_size, 1, 1]);
    let facts = PointerFacts::new().no_alias().aligned(16);
    let a = k.pointer_parameter("a", Space::Global, facts.read_only());
    let b = k.pointer_parameter("b", Space::Global, facts.read_only());
    let c = k.pointer_parameter("c", Space::Global, facts);
    let (n, depth) = (k.parameter("n", Type::I32), k.parameter("k", Type::I32));

    // Where the work-group's tile starts in C, and the wave's quarter in the tile.
    let [top, left] = [Axis::Y, Axis::X].map(|axis| {
        let group = k.work_group_id(axis);
        k.mul(group, TILE)
    });
    let item = k.work_item_id(Axis::X);
    let wave = k.udiv(item, wave_size);
    let [wave_top, wave_left] = [k.udiv(wave, 2), k.urem(wave, 2)].map(|half| k.mul(half, 32));

    let [a_tile, b_tile] = [(); 2].map(|()| k.local_array(Type::F16, TILE * STRIDE));
    let tile_stride = k.int(Type::I32, STRIDE.into());
    let mut copies = Vec::new();
    for round in 0..TILE * DEPTH / CHUNK / (WAVES * wave_size) {
        let chunk = k.add(item, round * WAVES * wave_size);
        let (row, within) = (k.udiv(chunk, DEPTH / CHUNK), k.urem(chunk, DEPTH / CHUNK));
        let column = k.mul(within, CHUNK);
        for (matrix, first_row, tile) in [(a, top, a_tile), (b, left, b_tile)] {
            let place = [k.add(first_row, row), column];
            let from = entry(&mut k, matrix, Type::F16, depth, place);
            copies.push((
                from,
                entry(&mut k, tile, Type::F16, tile_stride, [row, column]),
            ));
        }
    }

    let zeros = k.zero(Type::F32.fragment(Role::Accumulator, 32, 32));
    let sum = k.variable(zeros);
    k.for_range(0, depth, DEPTH, |k, start| {
        for &(first, to) in &copies {
            let from = k.element(first, Type::F16, start);
            let halves = k.load_with(Type::F16.vector(CHUNK), from, WIDE);
            k.store_with(to, halves, WIDE);
        }
        k.barrier();
        // The rows of B are the columns of its transpose.
        let factors = [
            (Role::A, a_tile, wave_top, Major::Row),
            (Role::B, b_tile, wave_left, Major::Column),
        ];
        let [a, b] = factors.map(|(role, tile, first_row, major)| {
            let first = k.mul(first_row, STRIDE);
            let from = k.element(tile, Type::F16, first);
            k.load_fragment_with(Type::F16.fragment(role, 32, 32), from, STRIDE, major, WIDE)
        });
        let so_far = k.get(sum);
        let next = k.multiply_fragments(a, b, so_far);
        k.set(sum, next);
        k.barrier();
    });
    let place = [k.add(top, wave_top), k.add(left, wave_left)];
    let (to, sum) = (entry(&mut k, c, Type::F32, n, place), k.get(sum));
    k.store_fragment(to, sum, n, Major::Row);
    k.finish()?;
    Ok(module)
}

/// The address of an element of a matrix whose rows are `stride` elements apart.
fn entry(
    k: &mut KernelBuilder,
    matrix: Value,
    ty: Type,
    stride: Value,
    place: [Value; 2],
) -> Value {
    let row_start = k.mul(place[0], stride);
    let index = k.add(row_start, place[1]);
    k.element(matrix, ty, index)
}

/// Runs a code object of the kernel, checks its product, and gives the estimated cycles.
pub fn run(code: &[u8], wave_size: u32, [m, n, k]: [u32; 3]) -> Result<u64, Box<dyn Error>> {
    // Small whole numbers, whose sums are exact in any order.
    let numbers = |rows: u32, seed: u32| -> Vec<f32> {
        let noise = |index: u32| (index + seed).wrapping_mul(0x9e37_79b9) >> 29;
        (0..rows * k)
            .map(|index| noise(index) as f32 - 4.0)
            .collect()
    };
    let (a, b) = (numbers(m, 1), numbers(n, 99));
    let halves =
        |matrix: &[f32]| Vec::from_iter(matrix.iter().map(|&x| f16::from_f32(x).to_bits()));

    let mut device = Device::new();
    let mut kernel = device.load(code)?;
    let c = device.alloc(&vec![f32::NAN; (m * n) as usize])?;
    let mut dispatch = Dispatch::new("matmul", [n / TILE, m / TILE, 1], [WAVES * wave_size, 1, 1])
        .arg(device.alloc(&halves(&a))?)
        .arg(device.alloc(&halves(&b))?)
        .arg(c)
        .arg(n)
        .arg(k);
    dispatch.estimate_cycles = true;
    let statistics = device.launch(&mut kernel, &dispatch)?;

    let dot = |x: &[f32], y: &[f32]| x.iter().zip(y).map(|(x, y)| x * y).sum::<f32>();
    let rows = a.chunks(k as usize);
    let wanted = rows.flat_map(|row| b.chunks(k as usize).map(move |column| dot(row, column)));
    if !device.read::<f32>(c)?.into_iter().eq(wanted) {
        return Err("the product is wrong".into());
    }
    Ok(statistics.cycles)
}

/// Builds, compiles and runs the kernel.
pub fn cycles_on(target: Target, sides: [u32; 3]) -> Result<u64, Box<dyn Error>> {
    let module = build(target.wave_size())?;
    let code = Compiler::new().compile(Source::from(&module), &Options::new(target))?;
    run(code.bytes(), target.wave_size(), sides)
}

fn main() -> Result<(), Box<dyn Error>> {
    let target: Target = std::env::args()
        .nth(1)
        .unwrap_or("gfx1100".into())
        .parse()?;
    let cycles = cycles_on(target, [128, 128, 512])?;
    println!("The product is right on {target}, in an estimated {cycles} cycles.");
    Ok(())
}

#[test]
fn the_product_is_right() {
    for target in ["gfx942", "gfx1100", "gfx1201"] {
        cycles_on(target.parse().unwrap(), [128, 192, 96]).unwrap();
    }
}
