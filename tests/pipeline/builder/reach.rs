//! The builder reaches every operation of the IR.

use super::GLOBAL;
use rgcn::builder::{
    AtomicOp, Axis, Dpp, FloatCond, ImageAccess, ImageShape, IntCond, KernelBuilder, Module, Order,
    Scope, Space, Type, Value,
};
use rgcn::{Compiler, Source, Stage};
use rgcn_ir::Op;
use rgcn_tests::builds::Build;
use rgcn_tests::suite;
use std::collections::HashSet;

/// Intrinsics, each with a letter for its result and one for each argument. A digit is that `I32`.
const INTRINSICS: &str = "
    canonicalize:ff stacksave:p stackrestore:vp debugtrap:v readcyclecounter:l
    amdgcn.is.shared:ba amdgcn.is.private:ba amdgcn.struct.buffer.load:idiii0
    amdgcn.global.load.async.lds:vgs400 amdgcn.asyncmark:v amdgcn.wait.asyncmark:v0
    amdgcn.ds.read.tr8.b64:ls amdgcn.ds.append:is0 amdgcn.s.barrier.signal:v- amdgcn.s.barrier.wait:v-
    amdgcn.endpgm:v amdgcn.s.sleep:v1 amdgcn.s.setprio:v1 amdgcn.s.memrealtime:l amdgcn.s.nop:v1
    amdgcn.sched.barrier:v0 amdgcn.sched.group.barrier:v110 amdgcn.iglp.opt:v0
    amdgcn.dispatch.ptr:c amdgcn.queue.ptr:c amdgcn.kernarg.segment.ptr:c amdgcn.dispatch.id:l
    amdgcn.groupstaticsize:i amdgcn.inverse.ballot:bl amdgcn.writelane:iiii amdgcn.mov.dpp8:ii1
    amdgcn.ds.swizzle:ii1 amdgcn.ds.permute:iii amdgcn.ds.bpermute:iii amdgcn.ds.bpermute.fi.b32:iii
    amdgcn.permlane16:iiiii00 amdgcn.permlanex16:iiiii00 amdgcn.permlane16.var:iiii00
    amdgcn.permlanex16.var:iiii00 amdgcn.permlane16.swap:Iii00 amdgcn.permlane32.swap:Iii00
    amdgcn.permlane64:ii amdgcn.strict.wwm:ii amdgcn.set.inactive:iii
    amdgcn.rcp:ff amdgcn.rsq:ff amdgcn.sqrt:ff amdgcn.exp2:ff amdgcn.log:ff amdgcn.sin:ff amdgcn.cos:ff
    amdgcn.fract:ff amdgcn.div.scale:Fff1 amdgcn.div.fmas:ffffb amdgcn.div.fixup:ffff amdgcn.trig.preop:eei
    amdgcn.fmed3:ffff amdgcn.fmul.legacy:fff amdgcn.fmad.ftz:ffff
    amdgcn.cubeid:ffff amdgcn.cubema:ffff amdgcn.cubesc:ffff amdgcn.cubetc:ffff
    amdgcn.mul.u24:iii amdgcn.mul.i24:iii amdgcn.mulhi.u24:iii amdgcn.mulhi.i24:iii
    amdgcn.ubfe:iiii amdgcn.sbfe:iiii amdgcn.sffbh:ii amdgcn.alignbyte:iiii amdgcn.perm:iiii amdgcn.lerp:iiii
    amdgcn.sad.u8:iiii amdgcn.sad.hi.u8:iiii amdgcn.sad.u16:iiii amdgcn.msad.u8:iiii
    amdgcn.cvt.pkrtz:hff amdgcn.cvt.pknorm.i16:wff amdgcn.cvt.pknorm.u16:wff amdgcn.cvt.pk.i16:wii
    amdgcn.cvt.pk.u16:wii amdgcn.cvt.pk.u8.f32:ifii amdgcn.cvt.f32.fp8:fi0 amdgcn.cvt.f32.bf8:fi0
    amdgcn.cvt.pk.fp8.f32:iffi0 amdgcn.cvt.pk.bf8.f32:iffi0 amdgcn.udot8:iiii0 amdgcn.prng.b32:ii";

fn lettered(k: &mut KernelBuilder, letter: char) -> Type {
    match letter {
        'v' => Type::VOID,
        'b' => Type::I1,
        'i' => Type::I32,
        'l' => Type::I64,
        'f' => Type::F32,
        'e' => Type::F64,
        'h' => Type::F16.vector(2),
        'w' => Type::I16.vector(2),
        'd' => Type::I32.vector(4),
        'I' => k.structure(&[Type::I32; 2]),
        'F' => k.structure(&[Type::F32, Type::I1]),
        'a' => Type::pointer(Space::Flat),
        'c' => Type::pointer(Space::Constant),
        'g' => GLOBAL,
        's' => Type::pointer(Space::Local),
        _ => Type::pointer(Space::Private),
    }
}

/// A value that the front end cannot fold.
fn unknown(k: &mut KernelBuilder, ty: Type) -> Value {
    let pointer = k.parameter("", GLOBAL);
    k.load(ty, pointer)
}

fn call(k: &mut KernelBuilder, entry: &str) -> Vec<Value> {
    let (name, letters) = entry.split_once(':').unwrap();
    let mut letters = letters.chars();
    let result = lettered(k, letters.next().unwrap());
    let arguments = letters.map(|letter| match (letter, letter.to_digit(10)) {
        ('-', _) => k.int(Type::I32, -1),
        (_, Some(digit)) => k.int(Type::I32, digit.into()),
        _ => {
            let ty = lettered(k, letter);
            unknown(k, ty)
        }
    });
    let arguments: Vec<_> = arguments.collect();
    vec![k.intrinsic(name, result, &arguments)]
}

#[rustfmt::skip]
const METHODS: &[fn(&mut KernelBuilder) -> Vec<Value>] = &[
    |k| {
        let [a, b] = [(); 2].map(|()| unknown(k, Type::I32));
        let less = k.icmp(IntCond::Ult, a, b);
        vec![
            k.add(a, b), k.sub(a, b), k.mul(a, b), k.umul_high(a, b), k.smul_high(a, b), k.udiv(a, b), k.sdiv(a, b),
            k.urem(a, b), k.srem(a, b), k.and(a, b), k.or(a, b), k.xor(a, b), k.shl(a, b), k.lshr(a, b), k.ashr(a, b),
            k.rotate_left(a, b), k.rotate_right(a, b), k.smin(a, b), k.smax(a, b), k.umin(a, b), k.umax(a, b), k.abs(a),
            k.uadd_sat(a, b), k.sadd_sat(a, b), k.usub_sat(a, b), k.ssub_sat(a, b), k.leading_zeros(a),
            k.trailing_zeros(a), k.count_ones(a), k.reverse_bits(a), k.swap_bytes(a), k.select(less, a, b), k.freeze(a),
            k.opaque(a), k.trunc(Type::I8, a), k.zext(Type::I64, a), k.sext(Type::I64, a), k.vector(&[a, b]),
            k.signed_to_float(Type::F32, a), k.unsigned_to_float(Type::F32, a), k.bitcast(Type::F32, a),
            k.ballot(less), k.read_first_lane(a), k.read_lane(a, 1), k.shuffle(a, b), k.dpp(Dpp::RowMirror, a, b),
            k.undefined(Type::I32), k.allocate(a),
        ]
    },
    |k| {
        let [a, b] = [(); 2].map(|()| unknown(k, Type::F32));
        vec![
            k.fadd(a, b), k.fsub(a, b), k.fmul(a, b), k.fdiv(a, b), k.frem(a, b), k.fma(a, b, a), k.fneg(a), k.fabs(a),
            k.copysign(a, b), k.fmin(a, b), k.fmax(a, b), k.fminimum(a, b), k.fmaximum(a, b), k.floor(a), k.ceil(a),
            k.ftrunc(a), k.round_even(a), k.round(a), k.sqrt(a), k.exp(a), k.exp2(a), k.exp10(a), k.log(a), k.log2(a),
            k.log10(a), k.sin(a), k.cos(a), k.pow(a, b), k.ldexp(a, 3), k.frexp(a).0, k.is_nan(a), k.tanh(a),
            k.fcmp(FloatCond::Olt, a, b), k.fconvert(Type::F64, a), k.float_to_signed(Type::I32, a),
            k.float_to_unsigned(Type::I32, a),
        ]
    },
    |k| {
        let (pointer, word) = (k.parameter("", GLOBAL), unknown(k, Type::I32));
        let (shared, own, buffer) = (k.local_array(Type::I32, 64), k.private_array(Type::I32, 4), k.buffer(pointer, word));
        k.copy(own, pointer, word, 4);
        k.move_bytes(own, own, word, 4);
        k.fill(own, 0, word, 4);
        k.load_to_local(shared, buffer, 4);
        k.barrier();
        k.wave_barrier();
        k.trap();
        vec![
            k.atomic(AtomicOp::Add, pointer, word, Order::Relaxed, Scope::Agent),
            k.compare_swap(pointer, word, word, Order::Relaxed, Scope::Agent),
            k.space_cast(Type::pointer(Space::Flat), shared), k.space_cast(GLOBAL, buffer),
        ]
    },
    |k| vec![k.global_id(Axis::X), k.wave_size(), k.lane_id(), k.wave_id()],
    |k| {
        let [halves, brains, shorts, bytes] = [Type::F16, Type::BF16, Type::I16, Type::I8].map(|lane| unknown(k, lane.vector(4)));
        let (sums, zero) = (unknown(k, Type::F32.vector(4)), k.zero(Type::I32));
        vec![
            k.fdot(halves, halves, 0.0), k.fdot(brains, brains, 0.0), k.sdot(shorts, shorts, 0), k.udot(bytes, bytes, 0),
            k.matrix("mfma.f32.16x16x16f16", &[halves, halves, sums, zero, zero, zero]),
        ]
    },
    |k| {
        let (image, sampler) = (k.image_parameter("", ImageShape::D2, ImageAccess::ReadWrite), k.sampler_parameter(""));
        let [place, point, word] = [Type::I32.vector(2), Type::F32.vector(2), Type::I32].map(|ty| unknown(k, ty));
        k.write_image(image, place, word);
        vec![
            k.read_image(Type::F32, image, place), k.sample_image(Type::F32, image, sampler, point),
            k.gather_image(Type::F32.vector(4), image, sampler, point, 0), k.image_size(image.at_level(word)),
            k.image_atomic(AtomicOp::Add, image, place, word),
        ]
    },
];

/// Adds the operations that a kernel has after a stage, on each of some targets that compile it.
fn note(
    build: impl FnOnce(&mut KernelBuilder) -> Vec<Value>,
    stage: Stage,
    seen: &mut HashSet<Op>,
) {
    let mut module = Module::new();
    let mut k = module.kernel("k");
    for result in build(&mut k).into_iter().filter(|it| it.ty() != Type::VOID) {
        let out = k.parameter("", GLOBAL);
        k.store(out, result);
    }
    k.finish().unwrap();
    let mut refusals = Vec::new();
    for target in ["gfx900", "gfx950", "gfx1201"] {
        let (mut compiler, mut options) =
            (Compiler::new(), Build::O2.options(suite::target(target)));
        options.testing.print_after = Some(stage);
        if let Err(error) = compiler.compile(Source::from(&module), &options) {
            refusals.push(error.to_string());
            continue;
        }
        let mut parsed = rgcn_ir::Module::default();
        rgcn_ir::text::parse(compiler.printed().as_bytes(), 0, &mut parsed).unwrap();
        // The math library's own functions do not count.
        let (_, kernel) = parsed.kernels().next().unwrap();
        seen.extend(
            (0..kernel.value_count() as u32).map(|it| kernel[rgcn_ir::Value::from_u32(it)].op),
        );
    }
    assert!(refusals.len() < 3, "{refusals:#?}");
}

#[test]
fn every_operation_of_the_ir_is_reached() {
    let mut seen = HashSet::new();
    for build in METHODS {
        note(build, Stage::Read, &mut seen);
    }
    for entry in INTRINSICS.split_whitespace() {
        note(|k| call(k, entry), Stage::Read, &mut seen);
    }
    // No input language has a name for this step of a division.
    let mut expanded = HashSet::new();
    let flushing_division = |k: &mut KernelBuilder| {
        k.flush_f32_denormals();
        let [a, b] = [(); 2].map(|()| unknown(k, Type::F32));
        vec![k.fdiv(a, b)]
    };
    note(flushing_division, Stage::Optimize, &mut expanded);
    seen.extend(expanded.take(&Op::FmaDenormal));

    let missed = Op::ALL
        .iter()
        .filter(|op| !op.is_internal() && !seen.contains(op));
    assert_eq!(Vec::from_iter(missed), [] as [&Op; 0]);
}
