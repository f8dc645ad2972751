//! What the benchmarks share.

mod measure;

pub use measure::{geometric_mean, median, microseconds};
use rgcn::builder::{Axis, IntCond, Module, PointerFacts, Space, Type};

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
