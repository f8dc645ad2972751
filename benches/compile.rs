//! The time to compile the project's own kernels, as a whole and stage by stage, and larger
//! generated ones.

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use rgcn::{Compiler, OptLevel, Options, Source, Stage};
use rgcn_tests::{kernels, shapes, suite};
use std::time::Duration;

const TARGETS: [&str; 2] = ["gfx900", "gfx1100"];

fn whole(criterion: &mut Criterion) {
    for (target, level) in TARGETS
        .into_iter()
        .flat_map(|target| [(target, OptLevel::O0), (target, OptLevel::O2)])
    {
        let mut group = criterion.benchmark_group(format!("whole/{target}/{level:?}"));
        let (mut compiler, mut options) =
            (Compiler::new(), Options::new(suite::target(target).into()));
        options.opt_level = level;
        for kernel in kernels::all() {
            group.bench_function(kernel.name, |bencher| {
                bencher.iter(|| {
                    compiler
                        .compile(Source::new(&kernel.ir), &options)
                        .expect("the kernel compiles")
                });
            });
        }
    }
}

/// A stage's input is the previous stage's output, so the whole pipeline runs and one stage is
/// timed.
fn stages(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("stage");
    let (mut compiler, mut options) = (
        Compiler::new(),
        Options::new(suite::target("gfx1100").into()),
    );
    options.testing.time_stages = true;
    for stage in Stage::ALL {
        for kernel in kernels::all() {
            let mut once = |_| {
                compiler
                    .compile(Source::new(&kernel.ir), &options)
                    .expect("the kernel compiles");
                compiler.time_in(stage)
            };
            group.bench_function(BenchmarkId::new(stage.name(), kernel.name), |bencher| {
                bencher.iter_custom(|iterations| (0..iterations).map(&mut once).sum());
            });
        }
    }
}

fn builder(criterion: &mut Criterion) {
    let (mut compiler, options) = (
        Compiler::new(),
        Options::new(suite::target("gfx1100").into()),
    );
    criterion.bench_function("builder/saxpy", |bencher| {
        bencher.iter(|| {
            compiler
                .compile(Source::from(&rgcn_benches::build_saxpy()), &options)
                .expect("the kernel compiles")
        });
    });
}

fn growth(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("growth");
    let (mut compiler, options) = (
        Compiler::new(),
        Options::new(suite::target("gfx1100").into()),
    );
    for (shape, size) in shapes::ALL
        .into_iter()
        .flat_map(|shape| [(shape, 1000), (shape, 10_000)])
    {
        let text = (shape.generate)(size);
        group
            .throughput(Throughput::Elements(size as u64))
            .bench_function(BenchmarkId::new(shape.name, size), |bencher| {
                bencher.iter(|| {
                    compiler
                        .compile(Source::new(&text), &options)
                        .expect("the module compiles")
                });
            });
    }
}

fn brief() -> Criterion {
    Criterion::default()
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(500))
        .sample_size(20)
}

criterion_group!(name = benches; config = brief(); targets = whole, stages, builder, growth);
criterion_main!(benches);
