//! Cooperative matrices and the mixed dot product, from glslang, give what plain Rust gives.

use rgcn::{MatrixElement, MatrixShape};
use rgcn_gpus::Target;
use rgcn_tests::builds::{self, Build};
use rgcn_tests::element::Element;
use rgcn_tests::shaders::recent_glsl;
use rgcn_tests::suite;
use rgcn_tests::trial::{self, Trial};

const TARGETS: [&str; 8] = [
    "gfx908",
    "gfx90a",
    "gfx942",
    "gfx950",
    "gfx1100",
    "gfx1100-wave64",
    "gfx1201",
    "gfx1201-wave64",
];
/// The elements from one row or column to the next.
const STRIDE: usize = 160;

const HEADER: &str = "#version 450
    #extension GL_KHR_cooperative_matrix : require
    #extension GL_KHR_memory_scope_semantics : require
    #extension GL_EXT_shader_explicit_arithmetic_types : require
    #extension GL_EXT_bfloat16 : require
    #extension GL_EXT_spirv_intrinsics : require
    layout(local_size_x_id = 0) in;
    layout(constant_id = 1) const int M = 16;
    layout(constant_id = 2) const int N = 16;
    layout(constant_id = 3) const int K = 16;
    layout(constant_id = 4) const int ORDER = 0;
    #define A(T) coopmat<T, gl_ScopeSubgroup, M, K, gl_MatrixUseA>
    #define B(T) coopmat<T, gl_ScopeSubgroup, K, N, gl_MatrixUseB>
    #define C(T) coopmat<T, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>
    ";

fn spelled(element: MatrixElement) -> (&'static str, Element) {
    match element {
        MatrixElement::F16 => ("float16_t", Element::F16),
        MatrixElement::BF16 => ("bfloat16_t", Element::Bf16),
        MatrixElement::F32 => ("float", Element::F32),
        MatrixElement::I8 => ("int8_t", Element::I8),
        MatrixElement::U8 => ("uint8_t", Element::U8),
        _ => ("int", Element::I32),
    }
}

/// Small integers, which every type holds exactly, and whose sums do too.
fn input(element: Element, seed: usize) -> Vec<f64> {
    let number = |at: usize| match (((at + seed) * 2_654_435_761) >> 11) % 5 {
        drawn if element == Element::U8 => 50.0 * drawn as f64,
        drawn => drawn as f64 - 2.0,
    };
    (0..STRIDE * STRIDE).map(number).collect()
}

#[derive(Clone, Copy)]
struct Layout {
    sides: [usize; 3],
    by_columns: bool,
}

impl Layout {
    fn at(self, row: usize, column: usize) -> usize {
        match self.by_columns {
            true => column * STRIDE + row,
            false => row * STRIDE + column,
        }
    }
}

/// Runs a shader on the buffers `a`, `b` and `c`. `expected` gives each element of the M by N matrix
/// in `c` from the product of the first two and its old value; the rest of `c` must stay.
fn check(
    target: Target,
    types: [MatrixElement; 3],
    layout: Layout,
    body: &str,
    expected: impl Fn(f64, f64) -> f64,
) -> Result<(), String> {
    let [(ta, a), (tb, b), (tc, c)] = types.map(spelled);
    let module = recent_glsl(&format!(
        "{HEADER}
        #define TC {tc}
        layout(binding = 0) buffer BA {{ {ta} a[]; }};
        layout(binding = 1) buffer BB {{ {tb} b[]; }};
        layout(binding = 2) buffer BC {{ {tc} c[]; }};
        void main() {{
            A({ta}) x; B({tb}) y; C({tc}) z;
            coopMatLoad(x, a, 0, {STRIDE}, ORDER);
            coopMatLoad(y, b, 0, {STRIDE}, ORDER);
            coopMatLoad(z, c, 0, {STRIDE}, ORDER);
            {body}
            coopMatStore(z, c, 0, {STRIDE}, ORDER);
        }}"
    ))?;
    let ([m, n, k], lanes) = (layout.sides, target.wave_size());
    let (left, right, mut sums) = (input(a, 0), input(b, 7919), input(c, 104_729));
    let trial = Trial::new("main", [1; 3], [lanes, 1, 1])
        .numbers(a, left.clone())
        .numbers(b, right.clone())
        .numbers(c, sums.clone());
    for (row, column) in (0..m * n).map(|cell| (cell / n, cell % n)) {
        let terms = (0..k).map(|k| left[layout.at(row, k)] * right[layout.at(k, column)]);
        let sum = &mut sums[layout.at(row, column)];
        *sum = expected(terms.sum(), *sum);
    }
    for build in [Build::O0, Build::O2] {
        let mut options = build.options(target);
        let values = [lanes as usize, m, n, k, layout.by_columns.into()];
        options.specialization = (0..).zip(values.map(|value| value as u64)).collect();
        let code = builds::code_object(&module, &options)?;
        if build == Build::O2 && code.kernels()[0].scratch_bytes != 0 {
            return Err("the kernel uses scratch".into());
        }
        let found = trial.run(&mut trial::load(code.bytes())?)?;
        let number = |bits| c.float(bits).unwrap_or(f64::from(bits as i32));
        if let Some((at, (found, sum))) = (c.unpack(&found[2]).map(number).zip(&sums).enumerate())
            .find(|(_, (found, sum))| found != *sum)
        {
            return Err(format!("{build}: c[{at}] is {found}, not {sum}"));
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs a recent glslang"]
fn every_shape_that_a_target_lists_multiplies() {
    let mut items: Vec<(Target, MatrixShape, Layout)> = Vec::new();
    for target in TARGETS.map(suite::target) {
        for shape in rgcn::Target::from(target).matrix_shapes() {
            let own = [shape.m, shape.n, shape.k].map(|side| side as usize);
            for sides in [own, [32, 48, 32], [4, 2, 1], [24, 8, 40]] {
                items.extend(
                    [false, true].map(|by_columns| (target, shape, Layout { sides, by_columns })),
                );
            }
        }
    }
    let name = |(target, shape, layout): &(Target, MatrixShape, Layout)| {
        format!(
            "{} {shape} {:?} {}",
            suite::label(*target),
            layout.sides,
            layout.by_columns
        )
    };
    suite::check_all(
        &suite::sample(items, 60, name),
        name,
        |&(target, shape, layout)| {
            let body = "z = coopMatMulAdd(x, y, z);";
            check(
                target,
                [shape.a, shape.b, shape.c],
                layout,
                body,
                |product, old| product + old,
            )
        },
    );
}

#[test]
#[ignore = "needs a recent glslang"]
fn matrices_convert_and_compute_by_element() {
    use MatrixElement::*;
    type Case = (
        &'static str,
        [MatrixElement; 3],
        &'static str,
        fn(f64, f64) -> f64,
    );
    let cases: [Case; 8] = [
        (
            "another narrow sum",
            [BF16, BF16, F16],
            "z = coopMatMulAdd(x, y, z);",
            |p, z| p + z,
        ),
        (
            "arithmetic",
            [F16, F16, F16],
            "z = -(coopMatMulAdd(x * TC(2), y + y, C(TC)(1)) - z * z) / C(TC)(2);",
            |p, z| (z * z - 4.0 * p - 1.0) / 2.0,
        ),
        (
            "widening",
            [F16, F16, F32],
            "z += C(float)(coopMatMulAdd(x, y, C(float16_t)(0)));",
            |p, z| p + z,
        ),
        (
            "narrowing",
            [I8, I8, F16],
            "z = C(TC)(coopMatMulAdd(x, y, C(int)(z)));",
            |p, z| p + z,
        ),
        (
            "factors",
            [F32, I8, F32],
            "z = coopMatMulAdd(A(bfloat16_t)(A(float16_t)(x)), B(bfloat16_t)(B(float)(y)), z);",
            |p, z| p + z,
        ),
        (
            "elements",
            [F16, F16, F16],
            "z = coopMatMulAdd(x, y, z); for (int i = 0; i < z.length(); i++) z[i] = max(z[i], TC(1));",
            |p, z| (p + z).max(1.0),
        ),
        (
            "loop",
            [F16, F16, F16],
            "C(TC) s[2] = { z, z }; for (uint i = 0; i < 3 * gl_NumWorkGroups.x; i++) s[1] = coopMatMulAdd(x, y, s[1]); z = s[0] + s[1];",
            |p, z| 3.0 * p + 2.0 * z,
        ),
        (
            "saturating",
            [I8, I8, I32],
            "z = coopMatMulAdd(x, y, z + C(int)(0x7ffffffd), gl_MatrixOperandsSaturatingAccumulation);",
            |p, z| (p + z + 2_147_483_645.0).min(i32::MAX.into()),
        ),
    ];
    let items = TARGETS
        .iter()
        .flat_map(|label| cases.map(|case| (*label, case)))
        .collect();
    let name = |(label, case): &(&str, Case)| format!("{label} {}", case.0);
    suite::check_all(
        &suite::sample(items, 28, name),
        name,
        |&(label, (_, types, body, expected))| {
            [[32, 16, 16], [8, 20, 12]]
                .into_iter()
                .try_for_each(|sides| {
                    check(
                        suite::target(label),
                        types,
                        Layout {
                            sides,
                            by_columns: false,
                        },
                        body,
                        expected,
                    )
                })
        },
    );
}

#[test]
#[ignore = "needs a recent glslang"]
fn what_a_target_lacks_is_named() {
    use MatrixElement::*;
    let layout = Layout {
        sides: [16; 3],
        by_columns: false,
    };
    let large = Layout {
        sides: [16, 16, 144],
        ..layout
    };
    for (label, types, layout, body, message) in [
        (
            "gfx1030",
            [F16, F16, F32],
            layout,
            "",
            "matrix instructions, which gfx1030 lacks",
        ),
        (
            "gfx942",
            [U8, I8, I32],
            layout,
            "z = coopMatMulAdd(x, y, z);",
            "no product of u8 and i8",
        ),
        (
            "gfx1100",
            [F32, F32, F32],
            layout,
            "z = coopMatMulAdd(x, y, z);",
            "it has 16x16x16 f16 f16 f32",
        ),
        (
            "gfx1100",
            [F16, F16, F32],
            large,
            "",
            "a side must have 1 to 128",
        ),
    ] {
        let error = check(suite::target(label), types, layout, body, |_, old| old).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}

fn dot_shader(opcode: u32, extension: &str, factor: &str, sum: &str) -> Vec<u8> {
    recent_glsl(&format!(
        "{HEADER}
        layout(binding = 0) buffer Factors {{ {factor} x, y; }};
        layout(binding = 1) buffer Sum {{ {sum} sum; }};
        spirv_instruction(extensions = [\"{extension}\"], capabilities = [6912], id = {opcode})
        {sum} mixed({factor} p, {factor} q, {sum} r);
        void main() {{ sum = mixed(x, y, sum); }}"
    ))
    .unwrap()
}

#[test]
#[ignore = "needs a recent glslang"]
fn mixed_dot_products_work_with_and_without_an_instruction() {
    for (opcode, (factor, narrow), (sum, wide)) in [
        (6916, ("f16vec2", Element::F16), ("float", Element::F32)),
        (6916, ("bf16vec2", Element::Bf16), ("float", Element::F32)),
        (6917, ("f16vec2", Element::F16), ("float16_t", Element::F16)),
        (
            6917,
            ("bf16vec2", Element::Bf16),
            ("bfloat16_t", Element::Bf16),
        ),
    ] {
        let module = dot_shader(opcode, "SPV_VALVE_mixed_float_dot_product", factor, sum);
        let trial = Trial::new("main", [1; 3], [1; 3])
            .numbers(narrow, [1.5, -2.0, 4.0, 0.25])
            .numbers(wide, [10.0, 0.0]);
        for label in ["gfx803", "gfx1030", "gfx1201"] {
            let code = Build::O2.compile(&module, suite::target(label)).unwrap();
            let found = trial.run(&mut trial::load(&code).unwrap()).unwrap();
            assert_eq!(
                wide.unpack(&found[1]).next(),
                Some(wide.encode(15.5)),
                "{label} {factor} {sum}"
            );
        }
    }
}

#[test]
#[ignore = "needs a recent glslang"]
fn integer_dot_products_work_with_and_without_an_instruction() {
    let module = recent_glsl(&format!(
        "{HEADER}
        #extension GL_EXT_integer_dot_product : require
        layout(binding = 0) buffer Data {{ int x, y, sums[5]; }};
        void main() {{
            sums[0] = dotPacked4x8EXT(x, y);
            sums[1] = int(dotPacked4x8EXT(uint(x), uint(y)));
            sums[2] = dotPacked4x8EXT(x, uint(y));
            sums[3] = dotPacked4x8AccSatEXT(x, x, sums[3]);
            sums[4] = dotEXT(ivec2(x, 3), ivec2(2, y));
        }}"
    ))
    .unwrap();
    let [x, y] = [[0xff, 2, 3, 4], [5, 0xfe, 7, 0]].map(i32::from_le_bytes);
    let data =
        |sums: [i32; 5]| Element::I32.pack([x, y].into_iter().chain(sums).map(|it| it as u64));
    let trial = Trial::new("main", [1; 3], [1; 3]).bytes(Element::I32, data([i32::MAX - 9; 5]));
    for label in ["gfx803", "gfx942", "gfx1030", "gfx1201"] {
        let code = Build::O2.compile(&module, suite::target(label)).unwrap();
        let found = trial.run(&mut trial::load(&code).unwrap()).unwrap();
        assert_eq!(
            found[0],
            data([12, 1804, 524, i32::MAX, 2 * x + 3 * y]),
            "{label}"
        );
    }
}

#[test]
#[ignore = "needs a recent glslang"]
fn an_unknown_opcode_is_blamed_on_the_extension() {
    let module = dot_shader(9999, "SPV_ACME_wonders", "f16vec2", "float");
    let error = Build::O2
        .compile(&module, suite::target("gfx1100"))
        .unwrap_err();
    assert!(
        error.ends_with("has the unknown opcode 9999; the module declares `SPV_ACME_wonders`"),
        "{error}"
    );
}
