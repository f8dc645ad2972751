//! Launches for the HIP kernels. Sizes are not multiples of a work-group, so that edge cases run.

use crate::element::Element::{self, F16, F32, F64};
use crate::random::Random;
use crate::trial::Trial;
use rgcn_gpus::Target;

const I32: Element = Element::I32;

pub fn trials(name: &str, target: Target) -> Vec<Trial> {
    let wave = target.wave_size();
    match name {
        "bitonic" => vec![row("bitonic", 2, 256).noise(Element::I64, 1024)],
        "black_scholes" => vec![
            black_scholes("black_scholes_f32", F32)
                .values([0.05f32, 0.3])
                .value(500),
            black_scholes("black_scholes_f64", F64)
                .values([0.05f64, 0.3])
                .value(500),
        ],
        "histogram" => [(2, 96, 700), (1, 320, 90), (1, 1, 9)]
            .map(|(groups, size, count)| {
                let input = row("histogram", groups, size).noise(Element::U8, count);
                input
                    .zeros(Element::I64, 256)
                    .zeros(I32, 1)
                    .value(count as u32)
            })
            .into(),
        "mandelbrot" => {
            let image =
                Trial::new("mandelbrot", [2, 3, 1], [16, 8, 1]).noise(Element::U8, 3 * 30 * 21);
            vec![
                image
                    .values([30, 21])
                    .values([-2.0f64, -1.2, 0.11])
                    .value(37),
            ]
        }
        "quant_dot" => vec![quantised_product(wave), quantise()],
        "raytrace" => [0.1, -0.2, 140_000.0 * std::f64::consts::TAU]
            .map(raytrace)
            .into(),
        "reduce" => vec![
            // One group, because LLVM starts its compare-and-swap loop with a scalar load. A stale
            // value there is harmless, but the simulator reports it.
            row("reduce_atomic", 1, 256)
                .random(F32, 1000, 0.0, 1.0)
                .zeros(F32, 1)
                .value(1000u64),
            row("reduce_last_block", 5, 128)
                .random(F32, 600, 0.0, 1.0)
                .zeros(F32, 5)
                .zeros(F32, 1)
                .value(600),
        ],
        "rmsnorm_dpp" => {
            let inputs = row("rmsnorm_dpp", 3, wave)
                .random(F16, 900, -1.0, 1.0)
                .random(F16, 300, 0.5, 1.5);
            vec![inputs.zeros(F16, 900).value(150).value(1e-5f32)]
        }
        "sgemm" => {
            let (m, n, k) = (70, 75, 21);
            let product = Trial::new("sgemm", [2, 2, 1], [16, 16, 1]);
            let product = [m * k, k * n, m * n]
                .into_iter()
                .fold(product, |trial, count| trial.random(F32, count, -1.0, 1.0));
            vec![
                product
                    .values([m, n, k].map(|size| size as u32))
                    .values([1.5f32, -0.5]),
            ]
        }
        "spmv" => sparse_products(wave).into(),
        "transpose" => [
            ("_Z9transposeIfEvPKT_PS0_ii", I32),
            ("_Z9transposeItEvPKT_PS0_ii", Element::U16),
        ]
        .map(|(kernel, element)| {
            let tiles = Trial::new(kernel, [2, 2, 1], [32, 8, 1]);
            tiles
                .noise(element, 45 * 37)
                .zeros(element, 45 * 37)
                .values([45, 37])
        })
        .into(),
        _ => Vec::new(),
    }
}

fn row(kernel: &str, groups: u32, size: u32) -> Trial {
    Trial::new(kernel, [groups, 1, 1], [size, 1, 1])
}

/// Short and long terms take `erfc` through all its ranges.
fn black_scholes(kernel: &str, element: Element) -> Trial {
    let prices = row(kernel, 4, 128)
        .random(element, 500, 0.5, 3.0)
        .random(element, 500, 0.5, 3.0);
    let years = prices.drawn(element, 500, |random| {
        element.encode(random.between(-7.0, 1.0).exp())
    });
    // Each price is a difference of two products.
    years
        .zeros(element, 500)
        .zeros(element, 500)
        .cancelling(1.0)
}

/// Structures that begin with `halves` floats and go on with `bytes` random bytes.
fn blocks(count: usize, halves: usize, bytes: usize) -> Vec<u8> {
    let mut random = Random::new(bytes as u64);
    let words = (0..count).flat_map(|_| 0..halves + bytes / 2);
    F16.pack(words.map(|word| {
        if word < halves {
            F16.encode(random.between(0.01, 0.1))
        } else {
            random.next_u64()
        }
    }))
}

fn quantised_product(wave: u32) -> Trial {
    let (rows, count) = (3, 75);
    let weights =
        row("matvec_q4_q8", rows as u32, wave).bytes(Element::U8, blocks(rows * count, 1, 16));
    weights
        .bytes(Element::U8, blocks(count, 2, 32))
        .random(F32, rows, 50.0, 100.0)
        .value(count as u32)
}

fn quantise() -> Trial {
    let mut random = Random::new(8);
    let values = (0..256).map(|index| {
        if index / 32 == 5 {
            0.0
        } else {
            random.between(-4.0, 4.0)
        }
    });
    row("quantise_q8", 2, 128)
        .numbers(F32, values)
        .zeros(Element::U8, 8 * 36)
}

/// A large `yaw` takes sine and cosine through their long argument reduction.
fn raytrace(yaw: f64) -> Trial {
    // Centre, radius, colour and mirror.
    let spheres = [
        [0.0, -101.0, 4.0, 100.0, 0.8, 0.8, 0.3, 0.25],
        [-0.9, 0.0, 4.0, 1.0, 0.9, 0.2, 0.2, 0.75],
        [1.1, 0.0, 4.5, 1.0, 0.2, 0.9, 0.2, 0.5],
        [0.2, -0.7, 2.5, 0.3, 0.2, 0.2, 0.9, 0.0],
    ];
    let camera = F32.pack([0.0, 0.0, 0.0, 0.48, 0.8, -0.36, yaw].map(|number| F32.encode(number)));
    let scene = Trial::new("raytrace", [2, 2, 1], [16, 8, 1])
        .numbers(F32, spheres.concat())
        .value(4);
    scene
        .value(camera.as_slice())
        .zeros(Element::U8, 4 * 22 * 14)
        .values([22, 14, 6])
}

fn sparse_products(wave: u32) -> [Trial; 2] {
    let starts = [0.0, 3.0, 3.0, 150.0, 214.0, 300.0];
    let by_rows = row("spmv_csr", 3, 2 * wave)
        .numbers(I32, starts)
        .random(I32, 300, 0.0, 49.0);
    let by_entries = row("spmv_coo", 3, 128)
        .random(I32, 300, 0.0, 19.0)
        .random(I32, 300, 0.0, 49.0);
    [
        by_rows
            .random(F32, 300, -1.0, 1.0)
            .random(F32, 50, -1.0, 1.0)
            .zeros(F32, 5)
            .value(5),
        by_entries
            .random(F64, 300, -1.0, 1.0)
            .random(F64, 50, -1.0, 1.0)
            .zeros(F64, 20)
            .value(300),
    ]
}
