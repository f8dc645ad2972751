//! Launches for Triton's kernels. Sizes are not multiples of a block, so that some lanes are
//! masked.

use super::{File, MatrixProduct, number};
use crate::element::Element::{self, Bf16, F16, F32};
use crate::trial::Trial;

const ROWS: usize = 144;
const COLUMNS: usize = 80;
const INNER: usize = 208;

pub fn trials(file: &File) -> Vec<Trial> {
    let (entry, (kernel, _), name) = (file.launch_entry(), file.signature(), file.stem());
    let on = |x: usize, y: u32| {
        Trial::new(
            kernel,
            [x as u32, y, 1],
            [number(&entry["workgroup_size"]), 1, 1],
        )
        .dynamic_lds(number(&entry["dynamic_lds_bytes"]))
    };
    let matmul = |input: Element, output: Element, block: usize| {
        let largest = if input.is_float() { 1.0 } else { 127.0 };
        on(ROWS.div_ceil(block) * COLUMNS.div_ceil(block), 1)
            .random(input, ROWS * INNER, -largest, largest)
            .random(input, INNER * COLUMNS, -largest, largest)
            .zeros(output, ROWS * COLUMNS)
            .values([ROWS, COLUMNS, INNER].map(|size| size as u32))
    };
    let scatter = |value: Element, index: Element| {
        // Whole numbers add up the same in any order.
        let whole = |low: f64, high: f64| {
            move |random: &mut crate::random::Random| {
                value.encode(random.between(low, high).round())
            }
        };
        [whole(-8.0, 8.0), whole(-8.0, -1.0)].map(|draw| {
            on(2, 1)
                .drawn(value, 400, draw)
                .random(index, 400, 0.0, 63.0)
                .zeros(value, 64)
                .numbers(F32, [-100.0])
                .value(400)
        })
    };
    let trials = match name.as_str() {
        "vector_add" | "vector_add_large" => {
            vec![
                on(3, 1)
                    .random(F32, 2064, -1.0, 1.0)
                    .random(F32, 2064, -1.0, 1.0)
                    .zeros(F32, 2064)
                    .value(2064),
            ]
        }
        "softmax" => {
            vec![
                on(3, 1)
                    .random(F32, 3 * 784, -1.0, 1.0)
                    .zeros(F32, 3 * 784)
                    .value(784),
            ]
        }
        "matmul_f16" => vec![matmul(F16, F16, 128)],
        "matmul_bf16_large" => vec![matmul(Bf16, Bf16, 64)],
        "matmul_i8" => vec![matmul(Element::I8, Element::I32, 64)],
        "matmul_fp8" => vec![matmul(Element::Fp8 { bias: 8 }, F16, 64)],
        "flash_attention" => {
            let count = 2 * 128 * 64;
            let inputs = (0..3).fold(on(2, 2), |trial, _| trial.random(F16, count, -1.0, 1.0));
            vec![inputs.zeros(F16, count).value(128).value(0.5f32)]
        }
        "histogram" => vec![
            on(2, 1)
                .random(Element::I32, 912, 0.0, 63.0)
                .zeros(Element::I32, 64)
                .value(912),
        ],
        "scatter_add_f32" => scatter(F32, Element::I32).into(),
        "scatter_add_f16_large" => scatter(F16, Element::I64).into(),
        "locked_accumulate" => {
            vec![
                on(3, 1)
                    .random(F32, 768, -1.0, 1.0)
                    .zeros(F32, 256)
                    .zeros(Element::I32, 1),
            ]
        }
        "gelu_dropout" => {
            vec![
                on(2, 1)
                    .random(F16, 912, -3.0, 3.0)
                    .zeros(F16, 912)
                    .values([912, 42])
                    .value(0.25f32),
            ]
        }
        _ => Vec::new(),
    };
    // Two pointers to scratch memory, which these kernels do not use, end every argument list.
    trials
        .into_iter()
        .map(|trial| trial.values([0u64; 2]))
        .collect()
}

pub fn product(trial: &Trial) -> Option<MatrixProduct> {
    let product = MatrixProduct {
        buffers: [0, 1, 2],
        inner: INNER,
        columns: COLUMNS,
        is_whole: true,
    };
    (trial.launch.kernel == "matmul").then_some(product)
}
