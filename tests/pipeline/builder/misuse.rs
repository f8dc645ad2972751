//! Misuse of the builder is an error at the call, and never a panic.

use super::{GLOBAL, TARGETS};
use rgcn::builder::{
    Access, AtomicOp, Axis, Combine, Dpp, FloatCond, Image, ImageAccess, ImageShape, IntCond,
    KernelBuilder, Major, Module, Order, Role, Scope, SmallFloat, Space, Type, Unroll, Value,
};
use rgcn::{Compiler, Error, Source};
use rgcn_tests::builds::Build;
use rgcn_tests::random::Random;
use rgcn_tests::suite;

/// The error for a kernel, given an `I32`, an `F32` and a pointer.
fn mistake(body: impl FnOnce(&mut KernelBuilder, [Value; 3])) -> Error {
    let mut module = Module::new();
    let mut k = module.kernel("k");
    let values = [Type::I32, Type::F32, Type::pointer(Space::Global)].map(|ty| k.parameter("", ty));
    body(&mut k, values);
    let error = k.finish().unwrap_err();
    module.kernel("k").finish().unwrap();
    error
}

#[test]
fn misuse_is_an_error_at_the_call() {
    let mut other = Module::new();
    let foreign_table = other.table(&[1]);
    let (foreign_type, foreign_function) =
        (other.structure(&[]), other.declare("f", &[], Type::VOID));
    let mut k = other.kernel("other");
    let (foreign_value, foreign_block) = (k.int(Type::I32, 1), k.block());
    let foreign_variable = k.variable(foreign_value);
    let escaped = |k: &mut KernelBuilder, i: Value| {
        let (condition, mut inner) = (k.trunc(Type::I1, i), i);
        k.if_then(condition, |k| inner = k.add(i, i));
        inner
    };
    #[rustfmt::skip]
    let errors = [
        (line!(), mistake(|k, [i, f, _]| _ = k.add(i, f))),
        (line!(), mistake(|k, [i, ..]| _ = k.fadd(i, i))),
        (line!(), mistake(|k, [i, ..]| _ = k.load(Type::I32, i))),
        (line!(), mistake(|k, [i, f, _]| _ = k.element(f, Type::I32, i))),
        (line!(), mistake(|k, [.., p]| _ = k.load(Type::F32.vector(99), p))),
        (line!(), mistake(|k, [i, ..]| _ = k.extract(i, 3))),
        (line!(), mistake(|k, _| _ = k.vector(&[]))),
        (line!(), mistake(|k, [i, ..]| _ = k.zext(Type::I8, i))),
        (line!(), mistake(|k, _| _ = k.int(Type::F32, 1))),
        (line!(), mistake(|k, _| _ = k.parameter("", Type::I1))),
        (line!(), mistake(|k, [i, ..]| k.if_then(i, |_| {}))),
        (line!(), mistake(|k, [i, f, _]| k.for_range(i, f, i, |_, _| {}))),
        (line!(), mistake(|k, [i, f, _]| { let x = k.variable(i); k.set(x, f) })),
        (line!(), mistake(|k, [i, _, p]| { let inner = escaped(k, i); k.store(p, inner) })),
        (line!(), mistake(|k, _| k.break_loop())),
        (line!(), mistake(|k, _| _ = k.block())),
        (line!(), mistake(|k, _| { let block = k.block(); k.start(block); k.start(block) })),
        (line!(), mistake(|k, _| k.require_work_group_size([64, 64, 1]))),
        (line!(), mistake(|k, [i, ..]| _ = k.matrix("wmma.none", &[i]))),
        (line!(), mistake(|k, [i, ..]| _ = k.matrix("mfma.f32.16x16x16f16", &[i; 6]))),
        (line!(), mistake(|k, [i, ..]| _ = k.add(i, foreign_value))),
        (line!(), mistake(|k, _| _ = k.get(foreign_variable))),
        (line!(), mistake(|k, _| k.start(foreign_block))),
        (line!(), mistake(|k, _| _ = k.address_of(foreign_table))),
        (line!(), mistake(|k, [i, ..]| _ = k.add(i, 0.5))),
        (line!(), mistake(|k, [i, ..]| _ = k.add(i, 1u64 << 32))),
        (line!(), mistake(|k, [i, ..]| _ = k.tanh(i))),
        (line!(), mistake(|k, [_, f, _]| _ = k.math("tangent", &[f]))),
        (line!(), mistake(|k, [_, f, _]| _ = k.math("rootn", &[f, f]))),
        (line!(), mistake(|k, [_, f, _]| _ = k.fconvert(Type::F16.vector(2), f))),
        (line!(), mistake(|k, [_, f, _]| _ = k.wave_reduce(Combine::Add, f))),
        (line!(), mistake(|k, [i, ..]| _ = k.dpp(Dpp::RowShiftLeft(16), i, i))),
        (line!(), mistake(|k, [i, ..]| _ = k.member(i, 0))),
        (line!(), mistake(|k, [i, ..]| { let ty = k.array(Type::I32, 2); k.aggregate(ty, &[i]); })),
        (line!(), mistake(|k, _| _ = k.zero(foreign_type))),
        (line!(), mistake(|k, [i, ..]| k.cases(i, &[1, 1], |_, _| {}))),
        (line!(), mistake(|k, [i, _, p]| _ = k.atomic_with(AtomicOp::Add, p, i, Access::aligned(4)))),
        (line!(), mistake(|k, [i, ..]| { let table = k.table(&[0; 4]); k.store(table, i) })),
        (line!(), mistake(|k, [.., p]| _ = k.load(Type::F16.fragment(Role::A, 16, 16), p))),
        (line!(), mistake(|k, [i, ..]| _ = k.multiply_fragments(i, i, i))),
        (line!(), mistake(|k, _| _ = k.intrinsic("amdgcn.none", Type::VOID, &[]))),
        (line!(), mistake(|k, _| _ = k.call(foreign_function, &[]))),
        (line!(), mistake(|k, [i, ..]| { let f = k.declare("f", &[], Type::VOID); k.call(f, &[i]); })),
        (line!(), mistake(|k, _| { let f = k.declare("f", &[], Type::VOID); let none = k.call(f, &[]); k.freeze(none); })),
        (line!(), mistake(|k, _| _ = k.declare("", &[], Type::VOID))),
        (line!(), mistake(|k, [i, ..]| k.return_value(i))),
        (line!(), mistake(|k, _| k.unroll(Unroll::Full))),
        (line!(), mistake(|k, _| k.export())),
    ];
    for (line, error) in errors {
        assert_eq!(
            (error.file(), error.line()),
            (Some(file!()), Some(line)),
            "{error}"
        );
    }
}

#[test]
fn mistakes_outside_a_kernel_are_errors_too() {
    let compile = |module: &Module| {
        let options = Build::O2.options(suite::target("gfx942"));
        Compiler::new().compile(Source::from(module), &options)
    };
    type Misuse = fn(&mut Module) -> Result<(), Error>;
    #[rustfmt::skip]
    let misuses: [(u32, Misuse); 7] = [
        (line!(), |module| { module.device_variable("x", &[1]); module.device_variable("x", &[2]); Ok(()) }),
        (line!(), |module| { module.declare("f", &[], Type::I8); module.declare("f", &[], Type::I16); Ok(()) }),
        (line!(), |module| { let f = module.declare("f", &[Type::VOID], Type::VOID); module.define(f).finish() }),
        (line!(), |module| { let f = module.declare("f", &[], Type::I32); module.define(f).finish() }),
        (line!(), |module| { let f = module.declare("f", &[], Type::VOID); module.define(f).finish()?; module.define(f).finish() }),
        (line!(), |module| { let mut k = module.kernel("g"); let f = k.declare("f", &[], Type::VOID); k.call(f, &[]); k.finish() }),
        (line!(), |module| module.kernel("k").finish()),
    ];
    for (line, misuse) in misuses {
        let mut module = Module::new();
        module.kernel("k").finish().unwrap();
        let error = misuse(&mut module)
            .and_then(|()| compile(&module))
            .unwrap_err();
        assert_eq!(
            (error.file(), error.line()),
            (Some(file!()), Some(line)),
            "{error}"
        );
    }
}

type Call = fn(&mut KernelBuilder, Type, [Value; 3], u32) -> Value;

const RELAXED: Access = Access::aligned(8).atomic(Order::Relaxed, Scope::Agent);
const COMBINES: [Combine; 4] = [Combine::Add, Combine::Xor, Combine::FMax, Combine::SMin];
const ATOMICS: [AtomicOp; 4] = [AtomicOp::Swap, AtomicOp::Add, AtomicOp::FAdd, AtomicOp::Inc];

fn image(address: Value) -> Image {
    Image::new(address, ImageShape::D1, ImageAccess::ReadWrite)
}

#[rustfmt::skip]
const CALLS: &[Call] = &[
    |k, ty, _, n| k.bits(ty, n.into()), |k, ty, _, _| k.float(ty, f64::NAN), |k, ty, _, _| k.zero(ty),
    |k, ty, _, _| k.undefined(ty), |k, ty, _, _| k.parameter("", ty),
    |k, _, [a, b, _], _| k.sdiv(a, b), |k, _, [a, ..], n| k.shl(a, n), |k, _, [a, b, _], _| k.smul_high(a, b),
    |k, _, [a, ..], _| k.swap_bytes(a), |k, _, [a, b, _], _| k.rotate_left(a, b), |k, _, [a, b, _], _| k.smul_overflow(a, b).1,
    |k, _, [a, b, c], _| k.sudot(a, b, c), |k, _, [a, b, c], _| k.fdot(a, b, c), |k, _, [a, b, c], _| k.select(a, b, c),
    |k, _, [a, b, _], _| k.icmp(IntCond::Slt, a, b), |k, _, [a, b, _], _| k.fcmp(FloatCond::Une, a, b),
    |k, _, [a, ..], _| k.fneg(a), |k, _, [a, b, c], _| k.mul_add(a, b, c), |k, _, [a, b, _], _| k.ldexp(a, b),
    |k, _, [a, ..], _| k.frexp(a).1, |k, _, [a, ..], _| k.is_nan(a), |k, _, [a, ..], _| k.rsqrt(a),
    |k, _, [a, ..], _| k.math("sincospi", &[a]), |k, _, [a, ..], _| k.math("ilogb", &[a]),
    |k, _, [a, ..], _| k.opaque(a), |k, _, [a, ..], _| k.freeze(a),
    |k, ty, [a, ..], _| k.resize_signed(ty, a), |k, ty, [a, ..], _| k.fconvert(ty, a), |k, ty, [a, ..], _| k.bitcast(ty, a),
    |k, ty, [a, ..], _| k.space_cast(ty, a), |k, ty, [a, ..], _| k.float_to_signed_sat(ty, a),
    |k, ty, [a, ..], _| k.float_to_unsigned(ty, a), |k, ty, [a, ..], _| k.unsigned_to_float(ty, a),
    |k, ty, [a, ..], _| k.small_to_float(SmallFloat::E2M1, ty, a), |k, _, [a, ..], _| k.float_to_small(SmallFloat::E3M2, a),
    |k, _, parts, n| k.vector(&parts[..n as usize % 4]), |k, ty, [a, ..], _| k.splat(ty, a), |k, _, [a, ..], n| k.extract(a, n),
    |k, _, [a, b, _], _| k.extract_at(a, b), |k, _, [a, b, c], _| k.insert_at(a, b, c),
    |k, _, [a, ..], n| k.swizzle(a, &[0, 1, 0][..n as usize % 4]), |k, _, [a, ..], n| k.reduce(COMBINES[n as usize % 4], a),
    |k, _, [a, ..], n| k.member(a, n), |k, _, [a, b, _], n| k.with_member(a, n, b),
    |k, _, members, _| { let ty = k.structure(&members.map(Value::ty)); k.aggregate(ty, &members) },
    |k, ty, _, n| k.local_array(ty, n), |k, ty, _, n| k.private_array(ty, n), |k, _, [a, ..], _| k.allocate(a),
    |k, ty, [a, b, _], _| k.element(a, ty, b), |k, ty, [a, ..], n| k.member_address(a, ty, n), |k, _, [a, b, _], _| k.offset(a, b),
    |k, _, [a, b, _], _| k.buffer(a, b), |k, _, [a, ..], _| k.buffer_from_descriptor(a),
    |k, ty, [a, ..], _| k.load(ty, a), |k, ty, [a, ..], _| k.load_with(ty, a, RELAXED),
    |k, _, [a, b, _], _| { k.store(a, b); a }, |k, _, [a, b, _], _| { k.store_with(a, b, RELAXED); a },
    |k, _, [a, b, c], n| { k.move_bytes(a, b, c, n); a }, |k, _, [a, b, c], n| { k.fill(a, b, c, n); a },
    |k, _, [a, b, _], n| { k.load_to_local(a, b, n); a },
    |k, _, [a, b, _], n| k.atomic_with(ATOMICS[n as usize % 4], a, b, RELAXED), |k, _, [a, b, c], _| k.compare_swap_with(a, b, c, RELAXED),
    |k, _, [a, ..], _| k.ballot(a), |k, _, [a, ..], _| k.read_first_lane(a), |k, _, [a, b, _], _| k.shuffle_xor(a, b),
    |k, _, [a, b, _], n| k.dpp(Dpp::RowShiftRight(n as u8), a, b), |k, _, [a, ..], n| k.wave_exclusive_scan(COMBINES[n as usize % 4], a),
    |k, _, [a, ..], n| k.wave_reduce_clusters(Combine::Or, a, n), |k, _, [a, ..], n| k.work_group_reduce(COMBINES[n as usize % 4], a),
    |k, ty, [a, b, _], _| k.load_fragment(ty, a, b, Major::Row), |k, _, [a, b, c], _| { k.store_fragment(a, b, c, Major::Column); a },
    |k, _, [a, b, c], _| k.multiply_fragments(a, b, c), |k, ty, [a, ..], _| k.fragment_position(ty, a).0,
    |k, _, [a, ..], _| k.printf("%d", &[a]), |k, ty, [a, b, _], _| k.call_indirect(ty, a, &[b]),
    |k, ty, [a, ..], _| k.intrinsic("amdgcn.readfirstlane", ty, &[a]), |k, ty, [a, ..], _| k.assembly("", "=v,0", ty, &[a]),
    |k, ty, [a, b, _], _| k.read_image(ty, image(a), b), |k, _, [a, b, c], _| k.image_atomic(AtomicOp::Add, image(a), b, c),
    |k, _, [a, b, _], _| k.image_size(image(a).at_level(b)),
    |k, _, [a, b, _], _| {
        let (kept, id) = (k.variable(a), k.work_item_id(Axis::X));
        k.cases(id, &[3], |k, case| if case.is_some() { k.set(kept, b) });
        k.get(kept)
    },
    |k, _, [a, b, _], n| { k.for_range(a, b, n, |k, _| k.unroll(Unroll::By(n))); a },
];

/// Most of these calls are mistakes. The others must compile, or fail for a reason that the user can
/// mend.
#[test]
fn any_call_with_any_types_compiles_or_blames_the_caller() {
    let mut random = Random::named("misuse");
    let (mut compiler, mut compiled) = (Compiler::new(), vec![0; CALLS.len()]);
    for round in 0..400 * CALLS.len() {
        let mut module = Module::new();
        let pointers = [
            Space::Flat,
            Space::Global,
            Space::Constant,
            Space::Local,
            Space::Buffer,
        ];
        let mut types = Vec::from(pointers.map(Type::pointer));
        for lane in [
            Type::I1,
            Type::I8,
            Type::I32,
            Type::I64,
            Type::F16,
            Type::BF16,
            Type::F32,
            Type::F64,
        ] {
            types.extend([
                lane,
                lane.vector(4),
                lane.vector(16),
                lane.fragment(Role::A, 16, 16),
            ]);
        }
        types.extend([
            Type::VOID,
            Type::I8.vector(0),
            module.structure(&[]),
            module.array(Type::I1, 2),
        ]);
        types.push(module.structure(&[
            Type::I32,
            Type::pointer(Space::Buffer),
            Type::F16.vector(3),
        ]));
        // Few types in one call make it likelier that they agree.
        let mut below = |bound: usize| (random.next_u64() % bound as u64) as usize;
        let own = types[below(types.len())];
        let few = [
            own,
            own,
            own,
            own.lane(),
            own.with_lane(Type::F32),
            types[below(types.len())],
            types[below(5)],
            Type::I32,
        ];
        let mut k = module.kernel("k");
        let (out, id) = (k.parameter("", GLOBAL), k.global_id(Axis::X));
        let place = k.element(out, Type::I64, id);
        let operands = [(); 3].map(|()| match few[below(8)] {
            ty if ty.bytes() == 0 || below(4) == 0 => k.zero(ty),
            ty => k.load(ty, place),
        });
        let result = CALLS[round % CALLS.len()](&mut k, few[below(8)], operands, below(5) as u32);
        match result.ty() {
            ty if ty.bytes() == 0 && ty != ty.lane() => {
                k.store_fragment(out, result, 16, Major::Row)
            }
            Type::VOID => {}
            _ => k.store(place, result),
        }
        let options = [Build::O0, Build::O2][below(2)].options(suite::target(TARGETS[below(5)]));
        let finished = k.finish();
        let compile = |()| compiler.compile(Source::from(&module), &options);
        let outcome = suite::guarded(|| Ok(finished.and_then(compile)));
        let case = format!(
            "call {} with {:?}",
            round % CALLS.len(),
            operands.map(Value::ty)
        );
        match outcome.unwrap_or_else(|panic| panic!("{case}: {panic}")) {
            Ok(_) => compiled[round % CALLS.len()] += 1,
            Err(error) => assert!(
                error.file() == Some(file!()) && !error.message().contains("internal"),
                "{case}: {error}"
            ),
        }
    }
    assert!(
        compiled.iter().filter(|&&count| count == 0).count() < CALLS.len() / 8,
        "{compiled:?}"
    );
}
