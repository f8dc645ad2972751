//! The simulator's speed with every check on. An element of throughput is one wave instruction.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use rgcn_sim::{Device, Launch};
use rgcn_tests::builds::Build;
use rgcn_tests::suite;
use std::time::Duration;

/// A scalar f32 matrix product, ready to launch.
fn sgemm(target: &str, side: u32) -> (Device, Launch) {
    let ir = include_bytes!("../tests/kernels/sgemm.ll");
    let code_object = Build::O2
        .compile(ir, suite::target(target))
        .expect("the kernel compiles");
    let mut device = Device::load(&code_object).expect("the code object loads");
    let matrix =
        Vec::from_iter((0..side * side).flat_map(|index| (index as f32).sin().to_le_bytes()));
    let [c, a, b] = [(); 3].map(|()| device.alloc(&matrix));
    (
        device,
        Launch::new("sgemm", [side, side, 1], [16, 16, 1])
            .arg(c)
            .arg(a)
            .arg(b)
            .arg(side),
    )
}

fn simulate(criterion: &mut Criterion) {
    for (name, side) in [("sgemm", 128), ("one_work_item", 1)] {
        let mut group = criterion.benchmark_group(format!("simulate/{name}"));
        for target in ["gfx900", "gfx1100"] {
            let (mut device, launch) = sgemm(target, side);
            let mut run = || device.launch(&launch).expect("the kernel breaks no rule");
            group.throughput(Throughput::Elements(run().instructions));
            group.bench_function(target, |bencher| bencher.iter(&mut run));
        }
    }
}

fn brief() -> Criterion {
    Criterion::default()
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(2))
        .sample_size(10)
}

criterion_group!(name = benches; config = brief(); targets = simulate);
criterion_main!(benches);
