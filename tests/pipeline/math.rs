//! Math intrinsics and operations that only the built-in library can answer.

use half::bf16;
use rgcn::{Compiler, Options, Source};
use rgcn_tests::builds::Build;
use rgcn_tests::element::Element;
use rgcn_tests::suite;
use rgcn_tests::trial::{self, Trial};
use std::f64::consts::PI;

#[test]
fn intrinsics_need_no_library() {
    let source = "define amdgpu_kernel void @k(ptr addrspace(1) %values, i32 %n) {
        %x = load <2 x double>, ptr addrspace(1) %values
        %power = call <2 x double> @llvm.powi(<2 x double> %x, i32 %n)
        %radians = call {<2 x double>, <2 x double>} @llvm.sincos(<2 x double> %x)
        %turns = call {<2 x double>, <2 x double>} @llvm.sincospi(<2 x double> %x)
        %short = fptrunc <2 x double> %x to <2 x bfloat>
        %tanh = call <2 x bfloat> @llvm.tanh(<2 x bfloat> %short)
        %long = fpext <2 x bfloat> %tanh to <2 x double>
        store <2 x double> %power, ptr addrspace(1) %values
        %second = getelementptr double, ptr addrspace(1) %values, i32 2
        store {<2 x double>, <2 x double>} %radians, ptr addrspace(1) %second
        %third = getelementptr double, ptr addrspace(1) %values, i32 6
        store {<2 x double>, <2 x double>} %turns, ptr addrspace(1) %third
        %fourth = getelementptr double, ptr addrspace(1) %values, i32 10
        store <2 x double> %long, ptr addrspace(1) %fourth
        ret void
    }";
    let functions: [fn(f64) -> f64; 6] = [
        |x| x.powi(-3),
        f64::sin,
        f64::cos,
        |x| (PI * x).sin(),
        |x| (PI * x).cos(),
        |x| bf16::from_f64(x.tanh()).into(),
    ];
    let x = [-0.75, 1.125];
    let expected = Element::F64.pack(
        functions
            .into_iter()
            .flat_map(|function| x.map(function))
            .map(f64::to_bits),
    );
    let trial = Trial::new("k", [1; 3], [1; 3])
        .numbers(Element::F64, x.repeat(6))
        .value(-3);
    for target in ["gfx900", "gfx1201"] {
        let code = Build::O2
            .compile(source.as_bytes(), suite::target(target))
            .unwrap();
        trial
            .compare(
                &vec![expected.clone()],
                &trial.run(&mut trial::load(&code).unwrap()).unwrap(),
            )
            .unwrap();
    }
}

fn applying(ty: &str, call: &str) -> String {
    format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %values, ptr addrspace(1) %seconds) {{
            %id = call i32 @llvm.amdgcn.workitem.id.x()
            %first = getelementptr {ty}, ptr addrspace(1) %values, i32 %id
            %second = getelementptr {ty}, ptr addrspace(1) %seconds, i32 %id
            %x = load {ty}, ptr addrspace(1) %first
            %y = load {ty}, ptr addrspace(1) %second
            {}
            store {ty} %r, ptr addrspace(1) %first
            ret void
        }}",
        call.replace('T', ty)
    )
}

#[test]
fn sines_and_powers_are_accurate_without_afn() {
    type Function = fn(f64, f64) -> f64;
    let cases: [(&str, Function); 5] = [
        ("%r = call T @llvm.sin(T %x)", |x, _| x.sin()),
        (
            "%r = call nnan ninf nsz contract T @llvm.cos(T %x)",
            |x, _| x.cos(),
        ),
        (
            "%both = call {T, T} @llvm.sincos(T %x)  %r = extractvalue {T, T} %both, 0",
            |x, _| x.sin(),
        ),
        ("%r = call T @llvm.pow(T %x, T %y)", f64::powf),
        (
            "%zero = lshr i32 %id, 9  %n = add i32 %zero, -1  %r = call T @llvm.powi(T %x, i32 %n)",
            |x, _| 1.0 / x,
        ),
    ];
    let types = [
        ("half", Element::F16, 1),
        ("<2 x half>", Element::F16, 2),
        ("float", Element::F32, 1),
    ];
    for (ty, element, lanes) in types.into_iter().chain([("<2 x float>", Element::F32, 2)]) {
        let large = if element == Element::F16 { 1000.0 } else { 1e5 };
        let (xs, ys) = (
            [-2.0, -2.0, large, 1.0, 355.0, 1.03125],
            [2.0, 3.0, 0.5, f64::INFINITY, 1.0, 300.0],
        );
        let trial = Trial::new("k", [1; 3], [6 / lanes, 1, 1])
            .numbers(element, xs)
            .numbers(element, ys);
        for (call, function) in cases {
            let code = Build::O2
                .compile(applying(ty, call).as_bytes(), suite::target("gfx1100"))
                .unwrap();
            let found = trial.run(&mut trial::load(&code).unwrap()).unwrap();
            for ((x, y), bits) in xs.into_iter().zip(ys).zip(element.unpack(&found[0])) {
                let ulps = bits.abs_diff(element.encode(function(x, y)));
                assert!(
                    ulps <= 2,
                    "{ty}: `{call}` of {x} and {y} is {}",
                    element.show(bits)
                );
            }
        }
    }
}

#[test]
fn afn_and_native_functions_use_the_hardware() {
    let uses_hardware = |source: String| {
        let options = Options::new("gfx1100".parse().unwrap());
        let listing = Compiler::new()
            .assembly(Source::new(&source), &options)
            .unwrap();
        listing.contains("v_sin_f32")
    };
    let calling = |call| applying("float", call);
    let native = "%r = call T @_Z10native_sinf(T %x)";
    let definition = "define float @_Z10native_sinf(float %x) {
        %r = call float @llvm.sin(float %x)
        ret float %r
    }";
    assert!(uses_hardware(calling("%r = call afn T @llvm.sin(T %x)")));
    assert!(uses_hardware(
        calling(native) + "declare float @_Z10native_sinf(float)"
    ));
    assert!(uses_hardware(calling(native) + definition));
    assert!(!uses_hardware(calling("%r = call T @llvm.sin(T %x)")));
}
