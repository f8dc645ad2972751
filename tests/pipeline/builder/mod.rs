//! Kernels made with the builder run, and misuse of it is an error at the call.

mod across;
mod arithmetic;
mod calls;
mod fragments;
mod hints;
mod images;
mod memory;
mod misuse;
mod reach;

use rgcn::builder::{
    AtomicOp, Axis, FloatCond, IntCond, KernelBuilder, Module, Order, Scope, Space, Type, Value,
};
use rgcn::{Compiler, Source};
use rgcn_tests::builds::Build;
use rgcn_tests::element::Element;
use rgcn_tests::suite;
use rgcn_tests::trial::{self, Buffers, Trial};

const ITEMS: u32 = 128;

const GLOBAL: Type = Type::pointer(Space::Global);
const TARGETS: [&str; 5] = ["gfx700", "gfx900", "gfx942", "gfx1100", "gfx1201-wave64"];
const INTS: [Type; 4] = [Type::I8, Type::I16, Type::I32, Type::I64];
const FLOATS: [Type; 4] = [Type::F16, Type::BF16, Type::F32, Type::F64];

/// How a buffer holds the lanes of a type. Integers are signed.
fn element(ty: Type) -> Element {
    match ty.lane() {
        Type::F16 => Element::F16,
        Type::BF16 => Element::Bf16,
        Type::F32 => Element::F32,
        Type::F64 => Element::F64,
        int => Element::Signed(int.bytes() as u8),
    }
}

/// Runs a trial at both levels on each target, and hands `judge` the buffers, the wave's size and a
/// label.
fn run_on(targets: &[&str], module: &Module, trial: &Trial, judge: impl Fn(Buffers, u32, &str)) {
    for &name in targets {
        for build in [Build::O0, Build::O2] {
            let (target, label) = (suite::target(name), format!("{name} at {build}"));
            let compiled = Compiler::new().compile(Source::from(module), &build.options(target));
            let compiled = compiled.unwrap_or_else(|error| panic!("{label}: {error}"));
            let found = trial.run(&mut trial::load(compiled.bytes()).unwrap());
            let found = found.unwrap_or_else(|error| panic!("{label}: {error}"));
            judge(found, target.wave_size(), &label);
        }
    }
}

/// Checks, on targets of GCN and RDNA, that each work-item's `I32` is `expected(id, wave size)`.
fn check_module(
    mut module: Module,
    body: impl FnOnce(&mut KernelBuilder, Value) -> Value,
    expected: impl Fn(u32, u32) -> u32,
) {
    let mut k = module.kernel("k");
    let out = k.parameter("out", Type::pointer(Space::Global));
    let id = k.global_id(Axis::X);
    let result = body(&mut k, id);
    let slot = k.element(out, Type::I32, id);
    k.store(slot, result);
    k.finish().unwrap();
    for target in [
        "gfx700",
        "gfx900",
        "gfx1030-wave64",
        "gfx1100",
        "gfx1100-wave64",
    ]
    .map(suite::target)
    {
        for build in [Build::O0, Build::O2] {
            let compiled = Compiler::new()
                .compile(Source::from(&module), &build.options(target))
                .unwrap();
            let trial = Trial::new("k", [2, 1, 1], [ITEMS, 1, 1])
                .zeros(Element::I32, 2 * ITEMS as usize)
                .dynamic_lds(4);
            let found = trial
                .run(&mut trial::load(compiled.bytes()).unwrap())
                .unwrap();
            let wanted =
                Element::I32.pack((0..2 * ITEMS).map(|id| expected(id, target.wave_size()).into()));
            trial.compare(&vec![wanted], &found).unwrap();
        }
    }
}

fn check(
    body: impl FnOnce(&mut KernelBuilder, Value) -> Value,
    expected: impl Fn(u32, u32) -> u32,
) {
    check_module(Module::new(), body, expected);
}

#[test]
fn loops_break_and_continue_for_each_lane() {
    let body = |k: &mut KernelBuilder, id| {
        let [zero, one, three, limit] = [0, 1, 3, 500].map(|number| k.int(Type::I32, number));
        let sum = k.variable(zero);
        k.for_range(zero, id, one, |k, i| {
            let remainder = k.urem(i, three);
            let skips = k.icmp(IntCond::Eq, remainder, zero);
            k.if_then(skips, |k| k.continue_loop());
            let old = k.get(sum);
            let is_full = k.icmp(IntCond::Ugt, old, limit);
            k.if_else(is_full, KernelBuilder::break_loop, |k| {
                let new = k.add(old, i);
                k.set(sum, new);
            });
        });
        k.get(sum)
    };
    check(body, |id, _| {
        (0..id)
            .filter(|i| i % 3 != 0)
            .fold(0, |sum, i| if sum > 500 { sum } else { sum + i })
    });
}

#[test]
fn a_range_ends_where_its_next_index_would_wrap() {
    for (end, step) in [
        (Some(250), Some(100)),
        (Some(255), None),
        (None, Some(100)),
        (None, Some(255)),
        (None, Some(1)),
        (None, Some(4)),
        (None, Some(128)),
        (Some(255), Some(64)),
        (Some(200), Some(56)),
        (None, None),
    ] {
        let number = |constant: Option<u8>, id: u32| constant.unwrap_or(id as u8 | 1);
        let body = |k: &mut KernelBuilder, id| {
            let [zero, one] = [0, 1].map(|number| k.int(Type::I32, number));
            let odd = k.or(id, one);
            let [start, end, step] = [Some(3), end, step].map(|constant| match constant {
                Some(constant) => k.int(Type::I8, constant.into()),
                None => k.trunc(Type::I8, odd),
            });
            let sum = k.variable(zero);
            k.for_range(start, end, step, |k, index| {
                let (old, index) = (k.get(sum), k.zext(Type::I32, index));
                let new = k.add(old, index);
                k.set(sum, new);
            });
            k.get(sum)
        };
        check(body, |id, _| {
            (3..number(end, id))
                .step_by(number(step, id).into())
                .map(u32::from)
                .sum()
        });
    }
}

#[test]
fn blocks_may_form_any_graph_and_lanes_may_return() {
    let body = |k: &mut KernelBuilder, id| {
        let [one, seven, limit] = [1, 7, 300].map(|number| k.int(Type::I32, number));
        let x = k.variable(id);
        let leaves = k.icmp(IntCond::Eq, id, seven);
        k.if_then(leaves, |k| {
            k.return_early();
            let unreached = k.get(x);
            k.set(x, unreached);
        });
        let (double, bump, done) = (k.block(), k.block(), k.block());
        let is_odd = k.trunc(Type::I1, id);
        k.branch(is_odd, double, bump);
        for (block, other) in [(double, bump), (bump, double)] {
            k.start(block);
            let old = k.get(x);
            let new = k.add(old, if block == double { old } else { one });
            k.set(x, new);
            let again = k.icmp(IntCond::Ult, new, limit);
            k.branch(again, other, done);
        }
        k.start(done);
        k.get(x)
    };
    check(body, |id, _| {
        let step =
            |&(x, doubles): &(u32, bool)| Some((if doubles { 2 * x } else { x + 1 }, !doubles));
        let last = std::iter::successors(Some((id, id % 2 == 1)), step)
            .skip(1)
            .find(|(x, _)| *x >= 300);
        if id == 7 { 0 } else { last.unwrap().0 }
    });
}

#[test]
fn a_work_group_shares_local_memory() {
    let body = |k: &mut KernelBuilder, id| {
        let (shared, total) = (k.local_array(Type::I32, ITEMS), k.dynamic_local_array());
        let (item, last, zero) = (
            k.work_item_id(Axis::X),
            k.int(Type::I32, 127),
            k.int(Type::I32, 0),
        );
        let mine = k.element(shared, Type::I32, item);
        k.store(mine, id);
        k.store(total, zero);
        k.barrier();
        k.atomic(AtomicOp::Add, total, item, Order::Relaxed, Scope::WorkGroup);
        k.barrier();
        let mirrored = k.sub(last, item);
        let theirs = k.element(shared, Type::I32, mirrored);
        let (value, sum, groups) = (
            k.load(Type::I32, theirs),
            k.load(Type::I32, total),
            k.work_group_count(Axis::X),
        );
        let both = k.add(value, sum);
        k.mul(both, groups)
    };
    check(body, |id, _| ((id ^ 127) + 127 * 64) * 2);
}

#[test]
fn lanes_exchange_values() {
    let body = |k: &mut KernelBuilder, id| {
        let (lane, one) = (k.lane_id(), k.int(Type::I32, 1));
        let neighbour = k.xor(lane, one);
        let is_odd = k.trunc(Type::I1, id);
        let mask = k.ballot(is_odd);
        let odd_lanes = k.count_ones(mask);
        let terms = [
            k.shuffle(id, neighbour),
            k.read_first_lane(id),
            k.read_lane(id, one),
            k.trunc(Type::I32, odd_lanes),
        ];
        let wave_size = k.wave_size();
        terms
            .into_iter()
            .fold(wave_size, |sum, term| k.add(sum, term))
    };
    check(body, |id, wave| {
        wave + (id ^ 1) + 2 * (id / wave * wave) + 1 + wave / 2
    });
}

#[test]
fn a_shuffle_reaches_the_whole_wave() {
    for idle in [u32::MAX, 40] {
        let body = |k: &mut KernelBuilder, id| {
            let [zero, offset, idle] = [0, 37, idle.into()].map(|number| k.int(Type::I32, number));
            let (result, takes_part) = (k.variable(zero), k.icmp(IntCond::Ne, id, idle));
            k.if_then(takes_part, |k| {
                let lane = k.add(id, offset);
                let fetched = k.shuffle(id, lane);
                k.set(result, fetched);
            });
            k.get(result)
        };
        check(body, |id, wave| {
            let source = id / wave * wave + (id + 37) % wave;
            if id == idle || source == idle {
                0
            } else {
                source
            }
        });
    }
}

#[test]
fn a_sine_and_a_cosine_are_accurate_for_large_angles() {
    let body = |k: &mut KernelBuilder, id| {
        let [scale, thousand] = [1e5, 1e3].map(|number| k.float(Type::F32, number));
        let count = k.unsigned_to_float(Type::F32, id);
        let angle = k.fmul(count, scale);
        let (sine, cosine) = (k.sin(angle), k.cos(angle));
        let difference = k.fsub(sine, cosine);
        let scaled = k.fmul(difference, thousand);
        k.float_to_signed(Type::I32, scaled)
    };
    check(body, |id, _| {
        let angle = f64::from(id as f32 * 1e5);
        ((angle.sin() - angle.cos()) * 1e3) as i32 as u32
    });
}

#[test]
fn floats_vectors_tables_and_private_arrays_work() {
    let mut module = Module::new();
    let table = module
        .table(&Element::F32.pack([1.0, 4.0, 9.0, 16.0].map(|number| Element::F32.encode(number))));
    let body = |k: &mut KernelBuilder, id| {
        let (table, copy) = (k.address_of(table), k.private_array(Type::F32, 4));
        let squares = k.load(Type::F32.vector(4), table);
        let lanes = [3, 2, 1, 0].map(|lane| k.extract(squares, lane));
        let reversed = k.vector(&lanes);
        k.store(copy, reversed);
        let three = k.int(Type::I32, 3);
        let index = k.and(id, three);
        let slot = k.element(copy, Type::F32, index);
        let square = k.load(Type::F32, slot);
        let (root, half, x) = (
            k.sqrt(square),
            k.float(Type::F16, 2.5),
            k.unsigned_to_float(Type::F32, id),
        );
        let factor = k.fconvert(Type::F32, half);
        let scaled = k.fma(root, factor, x);
        let is_small = k.fcmp(FloatCond::Olt, root, factor);
        let negated = k.fneg(scaled);
        let chosen = k.select(is_small, negated, scaled);
        k.float_to_signed(Type::I32, chosen)
    };
    check_module(module, body, |id, _| {
        let root = (4 - id % 4) as f32;
        ((root * 2.5 + id as f32) * if root < 2.5 { -1.0 } else { 1.0 }) as i32 as u32
    });
}

fn product_of_ones(name: &str, lanes: [u32; 2], controls: usize) -> Module {
    let mut module = Module::new();
    let mut k = module.kernel("k");
    let out = k.parameter("out", Type::pointer(Space::Global));
    let (one, start, zero) = (
        k.float(Type::F16, 1.0),
        k.float(Type::F32, 0.5),
        k.int(Type::I32, 0),
    );
    let (ones, sums) = (
        k.vector(&vec![one; lanes[0] as usize]),
        k.vector(&vec![start; lanes[1] as usize]),
    );
    let product = k.matrix(name, &[ones, ones, sums, zero, zero, zero][..3 + controls]);
    let first = k.extract(product, 0);
    k.store(out, first);
    k.finish().unwrap();
    module
}

#[test]
fn a_matrix_product_runs_where_it_exists_and_names_its_call_elsewhere() {
    let modules = [
        (
            "gfx1100",
            product_of_ones("wmma.f32.16x16x16.f16", [16, 8], 0),
        ),
        ("gfx942", product_of_ones("mfma.f32.16x16x16f16", [4, 4], 3)),
    ];
    for (target, module) in modules {
        let compile = |name| {
            Compiler::new().compile(
                Source::from(&module),
                &Build::O2.options(suite::target(name)),
            )
        };
        let trial = Trial::new("k", [1; 3], [64, 1, 1]).zeros(Element::F32, 1);
        assert_eq!(
            trial
                .run(&mut trial::load(compile(target).unwrap().bytes()).unwrap())
                .unwrap(),
            [16.5f32.to_le_bytes()]
        );
        let error = compile("gfx900").unwrap_err();
        assert!(
            error.message().contains(target) && error.file() == Some(file!()),
            "{error}"
        );
    }
}

fn listing(module: &Module, target: &str) -> String {
    let options = Build::O2.options(suite::target(target));
    Compiler::new()
        .assembly(Source::from(module), &options)
        .unwrap()
}

#[test]
fn a_switch_takes_each_lane_to_its_case() {
    let keys = [3, -1, 4, 5, 40, 41, 42, 60, 61, 70, 90, 200];
    let body = |k: &mut KernelBuilder, id| {
        let (sum, byte) = (k.variable(0), k.trunc(Type::I8, id));
        k.for_range(0, 3, 1, |k, _| {
            k.cases(byte, &keys, |k, case| match case {
                Some(0) => k.break_loop(),
                Some(1) => k.continue_loop(),
                Some(case) => {
                    let next = k.add(sum, case);
                    k.set(sum, next);
                }
                None => {}
            });
            let next = k.add(sum, 100);
            k.set(sum, next);
        });
        let (low, never) = (k.and(id, 1), k.block());
        let done = k.block();
        k.switch(low, &[(0, done), (1, done)], never);
        k.start(never);
        k.unreachable();
        k.start(done);
        k.get(sum)
    };
    check(body, |id, _| {
        match keys.iter().position(|&key| key as u8 == id as u8) {
            Some(0 | 1) => 0,
            case => 3 * (100 + case.unwrap_or(0) as u32),
        }
    });
}
