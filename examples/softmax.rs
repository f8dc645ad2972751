//! The softmax of each row of a matrix, built with [`rgcn::builder`] and run on the simulator.
//!
//! A work-group takes a row of any length. Each work-item keeps a running maximum and a sum that it
//! rescales as the maximum grows, so the row is read only twice.
//!
//! ```sh
//! cargo run --release --features simulator --example softmax -- gfx1201
//! ```

use rgcn::builder::{Axis, Combine, FastMath, Module, PointerFacts, Space, Type};
use rgcn::simulator::{Device, Dispatch};
use rgcn::{Compiler, Options, Source, Target};
use std::error::Error;

const ITEMS: u32 = 256;

/// The kernel `softmax(input, output, columns)`, for any target.
fn build() -> Result<Module, rgcn::Error> {
    let mut module = Module::new();
    let mut k = module.kernel("softmax");
    k.require_work_group_size([ITEMS, 1, 1]);
    k.set_fast_math(FastMath::APPROXIMATE | FastMath::CONTRACT);
    let facts = PointerFacts::new().no_alias();
    let input = k.pointer_parameter("input", Space::Global, facts.read_only());
    let output = k.pointer_parameter("output", Space::Global, facts.write_only());
    let columns = k.parameter("columns", Type::I32);

    let (row, item) = (k.work_group_id(Axis::X), k.work_item_id(Axis::X));
    let [row, length] = [row, columns].map(|it| k.zext(Type::I64, it));
    let first = k.mul(row, length);
    let [input, output] = [input, output].map(|matrix| k.element(matrix, Type::F32, first));

    // A finite start keeps a masked element, which is minus infinity, from making a NaN.
    let (largest, sum) = (k.variable(f32::MIN), k.variable(0f32));
    k.for_range(item, columns, ITEMS, |k, column| {
        let slot = k.element(input, Type::F32, column);
        let x = k.load(Type::F32, slot);
        let new_largest = k.fmax(largest, x);
        let [rescale, term] = [k.get(largest), x].map(|exponent| {
            let shifted = k.fsub(exponent, new_largest);
            k.exp(shifted)
        });
        let new_sum = k.fma(sum, rescale, term);
        k.set(largest, new_largest);
        k.set(sum, new_sum);
    });

    let own_largest = k.get(largest);
    let largest = k.work_group_reduce(Combine::FMax, own_largest);
    let shift = k.fsub(own_largest, largest);
    let rescale = k.exp(shift);
    let share = k.fmul(sum, rescale);
    let total = k.work_group_reduce(Combine::FAdd, share);
    let scale = k.fdiv(1.0, total);

    k.for_range(item, columns, ITEMS, |k, column| {
        let [from, to] = [input, output].map(|row| k.element(row, Type::F32, column));
        let x = k.load(Type::F32, from);
        let shifted = k.fsub(x, largest);
        let term = k.exp(shifted);
        let probability = k.fmul(term, scale);
        k.store(to, probability);
    });
    k.finish()?;
    Ok(module)
}

/// Runs the kernel on three rows, and gives the largest relative error.
fn error_on(target: Target, columns: u32) -> Result<f64, Box<dyn Error>> {
    // Without the shift by the maximum, these would overflow.
    let logit = |index: u32| match index % columns {
        5 => f32::NEG_INFINITY,
        _ => 100.0 + (index.wrapping_mul(0x9e37_79b9) >> 24) as f32 / 16.0,
    };
    let logits: Vec<f32> = (0..3 * columns).map(logit).collect();

    let code = Compiler::new().compile(Source::from(&build()?), &Options::new(target))?;
    let mut device = Device::new();
    let mut kernel = device.load(code.bytes())?;
    let (input, output) = (device.alloc(&logits)?, device.alloc(&logits)?);
    let dispatch = Dispatch::new("softmax", [3, 1, 1], [ITEMS, 1, 1]);
    device.launch(&mut kernel, &dispatch.arg(input).arg(output).arg(columns))?;

    let wanted = logits.chunks(columns as usize).flat_map(|row| {
        let terms = row.iter().map(|&x| f64::from(x).exp());
        let total: f64 = terms.clone().sum();
        terms.map(move |term| term / total)
    });
    let errors = (device.read::<f32>(output)?.into_iter().zip(wanted))
        .map(|(found, wanted)| ((f64::from(found) - wanted) / wanted.max(1e-30)).abs());
    Ok(errors.max_by(f64::total_cmp).unwrap_or(0.0))
}

fn main() -> Result<(), Box<dyn Error>> {
    let target: Target = std::env::args()
        .nth(1)
        .unwrap_or("gfx1100".into())
        .parse()?;
    let error = error_on(target, 1000)?;
    println!("The largest relative error on {target} is {error:.1e}.");
    Ok(())
}

#[test]
fn rows_of_any_length_become_probabilities() {
    for target in ["gfx942", "gfx1100", "gfx1201"] {
        for columns in [1, 70, 256, 1000] {
            let error = error_on(target.parse().unwrap(), columns).unwrap();
            assert!(error < 1e-5, "{target}, {columns} columns: {error}");
        }
    }
}
