//! What the benchmarks share.

use rgcn::builder::{Axis, IntCond, Module, PointerFacts, Space, Type};
use rustix::time::{ClockId, clock_gettime};
use std::hint::black_box;

/// The CPU time that `work` takes on this thread, freeing its result included.
pub fn microseconds<T>(work: impl FnOnce() -> T) -> f64 {
    let start = clock_gettime(ClockId::ThreadCPUTime);
    drop(black_box(work()));
    let end = clock_gettime(ClockId::ThreadCPUTime);
    (end.tv_sec - start.tv_sec) as f64 * 1e6 + (end.tv_nsec - start.tv_nsec) as f64 / 1e3
}

/// The kernel of `examples/saxpy.ll`, made with the builder.
pub fn build_saxpy() -> Module {
    let mut module = Module::new();
    let mut k = module.kernel("saxpy");
    k.require_work_group_size([64, 1, 1]);
    let a = k.parameter("a", Type::F32);
    let x = k.pointer_parameter(
        "x",
        Space::Global,
        PointerFacts::new().no_alias().read_only(),
    );
    let y = k.pointer_parameter("y", Space::Global, PointerFacts::new().no_alias());
    let n = k.parameter("n", Type::I32);
    let i = k.global_id(Axis::X);
    let inside = k.icmp(IntCond::Ult, i, n);
    k.if_then(inside, |k| {
        let (x_slot, y_slot) = (k.element(x, Type::F32, i), k.element(y, Type::F32, i));
        let (x_i, y_i) = (k.load(Type::F32, x_slot), k.load(Type::F32, y_slot));
        let sum = k.fma(a, x_i, y_i);
        k.store(y_slot, sum);
    });
    k.finish().expect("the kernel is well formed");
    module
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

pub fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}
