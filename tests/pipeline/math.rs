//! LLVM's math intrinsics that only the built-in library can answer.

use half::bf16;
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
    let expected =
        Element::F64.pack(functions.into_iter().flat_map(|function| x.map(function)).map(f64::to_bits));
    let trial = Trial::new("k", [1; 3], [1; 3]).numbers(Element::F64, x.repeat(6)).value(-3);
    for target in ["gfx900", "gfx1201"] {
        let code = Build::O2.compile(source.as_bytes(), suite::target(target)).unwrap();
        trial
            .compare(&vec![expected.clone()], &trial.run(&mut trial::load(&code).unwrap()).unwrap())
            .unwrap();
    }
}
