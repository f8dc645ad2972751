//! Functions, libraries, intrinsics and inline assembly.

use super::{GLOBAL, TARGETS, check, check_module, listing, run_on};
use rgcn::builder::{Axis, Inlining, IntCond, KernelBuilder, Module, Type};
use rgcn::{Compiler, Library, Source};
use rgcn_tests::builds::Build;
use rgcn_tests::element::Element;
use rgcn_tests::suite;
use rgcn_tests::trial::{self, Trial};

#[test]
fn functions_recurse_return_structures_and_are_called_through_pointers() {
    let mut module = Module::new();
    let pair = module.structure(&[Type::I32, Type::I64]);
    let fibonacci = module.declare("fibonacci", &[Type::I32], pair);
    let mut f = module.define(fibonacci);
    let n = f.argument(0);
    let is_first = f.icmp(IntCond::Eq, n, 0);
    f.if_else(
        is_first,
        |f| {
            let members = [f.int(Type::I32, 0), f.int(Type::I64, 1)];
            let start = f.aggregate(pair, &members);
            f.return_value(start);
        },
        |f| {
            let less = f.sub(n, 1);
            let before = f.call(fibonacci, &[less]);
            let (low, high) = (f.member(before, 0), f.member(before, 1));
            let low = f.zext(Type::I64, low);
            let members = [f.trunc(Type::I32, high), f.add(low, high)];
            let next = f.aggregate(pair, &members);
            f.return_value(next);
        },
    );
    f.finish().unwrap();
    let scalings = [("double", 2), ("triple", 3)].map(|(name, factor)| {
        let function = module.declare(name, &[Type::I32], Type::I32);
        let mut f = module.define(function);
        let (given, id) = (f.argument(0), f.global_id(Axis::X));
        let product = f.mul(given, factor);
        let sum = f.add(product, id);
        f.return_value(sum);
        f.finish().unwrap();
        function
    });
    let body = |k: &mut KernelBuilder, id| {
        let n = k.urem(id, 11);
        let both = k.call(fibonacci, &[n]);
        let (number, is_odd) = (k.member(both, 0), k.trunc(Type::I1, id));
        let [double, triple] = scalings.map(|function| k.function_address(function));
        let chosen = k.select(is_odd, triple, double);
        k.call_indirect(Type::I32, chosen, &[number])
    };
    check_module(module, body, |id, _| {
        [0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55][id as usize % 11] * (2 + id % 2) + id
    });
}

#[test]
fn a_function_is_inlined_as_it_asks() {
    for (inlining, is_called) in [(Inlining::Always, false), (Inlining::Never, true)] {
        let mut module = Module::new();
        let clear = module.declare("clear", &[GLOBAL], Type::VOID);
        let mut f = module.define(clear);
        f.set_inlining(inlining);
        let (out, zero) = (f.argument(0), f.zero(Type::I32));
        f.store(out, zero);
        f.finish().unwrap();
        let mut k = module.kernel("k");
        let out = k.parameter("", GLOBAL);
        k.call(clear, &[out]);
        k.finish().unwrap();
        assert_eq!(listing(&module, "gfx942").contains("s_swappc"), is_called);
    }
}

#[test]
fn a_library_and_the_module_call_each_other() {
    let mut module = Module::new();
    let offset = module.declare("offset", &[], Type::I32);
    let mut f = module.define(offset);
    f.export();
    f.return_value(1000);
    f.finish().unwrap();
    let mut k = module.kernel("k");
    let (out, id) = (k.parameter("", GLOBAL), k.global_id(Axis::X));
    let square = k.declare("square_and_offset", &[Type::I32], Type::I32);
    let built_in = k.declare("__ockl_popcount_u32", &[Type::I32], Type::I32);
    let ones = k.call(built_in, &[id]);
    let (result, slot) = (k.call(square, &[ones]), k.element(out, Type::I32, id));
    k.store(slot, result);
    k.finish().unwrap();

    let text = "declare i32 @offset()
        define i32 @square_and_offset(i32 %x) {
          %square = mul i32 %x, %x
          %offset = call i32 @offset()
          %sum = add i32 %square, %offset
          ret i32 %sum
        }";
    let mut options = Build::O2.options(suite::target("gfx1100"));
    let mut compiler = Compiler::new();
    assert!(
        compiler
            .relocatable(Source::from(&module), &options)
            .is_ok()
    );
    let missing = compiler
        .compile(Source::from(&module), &options)
        .unwrap_err();
    assert!(missing.message().contains("square_and_offset") && missing.file() == Some(file!()));

    options.libraries = vec![Library::new(text.replace("mul", "fmul")).named("broken.ll")];
    let broken = compiler
        .compile(Source::from(&module), &options)
        .unwrap_err();
    assert_eq!((broken.file(), broken.line()), (Some("broken.ll"), Some(3)));

    options.libraries = vec![Library::new(text)];
    let code = compiler.compile(Source::from(&module), &options).unwrap();
    let trial = Trial::new("k", [1; 3], [64, 1, 1]).zeros(Element::I32, 64);
    let found = trial.run(&mut trial::load(code.bytes()).unwrap()).unwrap();
    let wanted = (0..64u64).map(|id| u64::from(id.count_ones().pow(2)) + 1000);
    assert_eq!(found[0], Element::I32.pack(wanted));
}

#[test]
fn assembly_and_intrinsics_give_their_results() {
    let body = |k: &mut KernelBuilder, id| {
        let pair = k.structure(&[Type::I32; 2]);
        let both = k.assembly(
            "v_not_b32 $0, $2\nv_lshlrev_b32 $1, 3, $2",
            "=&v,=&v,v",
            pair,
            &[id],
        );
        let (inverse, eightfold) = (k.member(both, 0), k.member(both, 1));
        let mixed = k.pure_assembly(
            "v_xor_b32 $0, $1, $2",
            "=v,v,v",
            Type::I32,
            &[inverse, eightfold],
        );
        let [offset, width] = [2, 9].map(|number| k.int(Type::I32, number));
        let field = k.intrinsic("amdgcn.ubfe", Type::I32, &[mixed, offset, width]);
        let (barely_more, upward) = (k.float(Type::F32, 2048.25), k.text_argument("round.upward"));
        let half = k.intrinsic("fptrunc.round", Type::F16, &[barely_more, upward]);
        let rounded = k.float_to_unsigned(Type::I32, half);
        k.add(field, rounded)
    };
    check(body, |id, _| ((!id ^ (8 * id)) >> 2) % 512 + 2050);
}

#[test]
fn memory_is_allocated_as_the_kernel_runs() {
    let mut module = Module::new();
    let counter = module.device_variable("counter", &[7, 0, 0, 0, 0, 0, 0, 0, 9]);
    let mut k = module.kernel("k");
    let (out, id, counter) = (
        k.parameter("", GLOBAL),
        k.global_id(Axis::X),
        k.address_of(counter),
    );
    let (last, bytes) = (k.offset(counter, 8), k.add(id, 1));
    let (array, byte) = (k.allocate(bytes), k.load(Type::I8, last));
    k.fill(array, byte, bytes, 16);
    let (from, to) = (k.offset(array, id), k.element(out, Type::I8, id));
    k.copy(to, from, 1, 1);
    k.finish().unwrap();
    let trial = Trial::new("k", [1; 3], [64, 1, 1]).zeros(Element::I8, 64);
    run_on(&TARGETS, &module, &trial, |found, _, label| {
        assert_eq!(found[0], [9; 64], "{label}")
    });
}
