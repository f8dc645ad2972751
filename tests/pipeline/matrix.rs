//! Matrix instructions, fed by the lane layouts that AMD documents, give the plain matrix product.

use rgcn_tests::builds::Build;
use rgcn_tests::element::Element;
use rgcn_tests::suite;
use rgcn_tests::trial::{self, Trial};

/// A square product with f16 inputs and an f32 result. Lane `l` has row `l % size` of A, and that
/// column of B and C.
pub struct Shape {
    pub intrinsic: &'static str,
    pub controls: &'static str,
    pub size: usize,
    pub depth: usize,
    /// How many elements of A, or of B, each lane has.
    pub inputs: usize,
    /// Given `l / size` and an element's position in the lane: its place along the depth, or its
    /// row of C.
    pub step: fn(usize, usize) -> usize,
    pub row: fn(usize, usize) -> usize,
}

const MFMA: &str = ", i32 0, i32 0, i32 0";
const WMMA: &str = "wmma.f32.16x16x16.f16";

#[rustfmt::skip]
pub const SHAPES: [(&[&str], Shape); 6] = [
    (&["gfx1100", "gfx1151"], Shape {
        intrinsic: WMMA, controls: "", size: 16, depth: 16, inputs: 16,
        step: |_, at| at, row: |group, at| 2 * at + group,
    }),
    (&["gfx1100-wave64"], Shape {
        intrinsic: WMMA, controls: "", size: 16, depth: 16, inputs: 16,
        step: |_, at| at, row: |group, at| 4 * at + group,
    }),
    (&["gfx1201"], Shape {
        intrinsic: WMMA, controls: "", size: 16, depth: 16, inputs: 8,
        step: |group, at| at / 4 * 8 + 4 * group + at % 4, row: |group, at| 8 * group + at,
    }),
    (&["gfx908", "gfx90a", "gfx942", "gfx950"], Shape {
        intrinsic: "mfma.f32.16x16x16f16", controls: MFMA, size: 16, depth: 16, inputs: 4,
        step: |group, at| 4 * group + at, row: |group, at| 4 * group + at,
    }),
    (&["gfx908", "gfx90a", "gfx942", "gfx950"], Shape {
        intrinsic: "mfma.f32.32x32x8f16", controls: MFMA, size: 32, depth: 8, inputs: 4,
        step: |group, at| 4 * group + at, row: |group, at| at / 4 * 8 + 4 * group + at % 4,
    }),
    (&["gfx950"], Shape {
        intrinsic: "mfma.f32.16x16x32.f16", controls: MFMA, size: 16, depth: 32, inputs: 8,
        step: |group, at| 8 * group + at, row: |group, at| 4 * group + at,
    }),
];

/// Sums the products of `tiles` pairs of matrices in a loop, with one accumulator for each of
/// `copies`.
fn module(shape: &Shape, lanes: usize, copies: usize) -> String {
    let Shape {
        intrinsic,
        controls,
        inputs,
        size,
        ..
    } = *shape;
    let (input, result) = (
        format!("<{inputs} x half>"),
        format!("<{} x float>", size * size / lanes),
    );
    let each =
        |line: &dyn Fn(usize) -> String| (0..copies).map(line).collect::<Vec<_>>().join("\n");
    let firsts = each(&|n| {
        format!(
            "%pc{n} = getelementptr [{lanes} x {result}], ptr addrspace(1) %c, i32 {n}, i32 %id
             %first{n} = load {result}, ptr addrspace(1) %pc{n}"
        )
    });
    let sums = each(&|n| format!("%sum{n} = phi {result} [%first{n}, %entry], [%next{n}, %loop]"));
    let products = each(&|n| {
        format!(
            "%next{n} = call {result} @llvm.amdgcn.{intrinsic}({input} %x, {input} %y, {result} %sum{n}{controls})"
        )
    });
    let stores = each(&|n| format!("store {result} %next{n}, ptr addrspace(1) %pc{n}"));
    format!(
        r#"define amdgpu_kernel void @k(ptr addrspace(1) %a, ptr addrspace(1) %b, ptr addrspace(1) %c, i32 %tiles)
            "amdgpu-flat-work-group-size"="1,64" {{
        entry:
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          {firsts}
          br label %loop
        loop:
          %tile = phi i32 [0, %entry], [%following, %loop]
          {sums}
          %pa = getelementptr [{lanes} x {input}], ptr addrspace(1) %a, i32 %tile, i32 %id
          %pb = getelementptr [{lanes} x {input}], ptr addrspace(1) %b, i32 %tile, i32 %id
          %x = load {input}, ptr addrspace(1) %pa
          %y = load {input}, ptr addrspace(1) %pb
          {products}
          %following = add i32 %tile, 1
          %more = icmp ult i32 %following, %tiles
          br i1 %more, label %loop, label %done
        done:
          {stores}
          ret void
        }}"#
    )
}

fn check(label: &str, shape: &Shape, copies: usize) -> Result<(), String> {
    const TILES: usize = 3;
    let target = suite::target(label);
    let (lanes, size, depth) = (target.wave_size() as usize, shape.size, shape.depth);
    // Small integers, so that every sum is exact.
    let a = |row: usize, step: usize| ((row * 7 + step * 3 + row * step) % 11) as f64 - 5.0;
    let b = |column: usize, step: usize| ((column * 5 + step * step) % 13) as f64 - 6.0;
    let c = |copy: usize, row: usize, column: usize| (copy + 32 * row + column) as f64;
    let places = |count: usize, each: usize| {
        (0..count * lanes * each).map(move |n| (n / each / lanes, n / each % lanes, n % each))
    };
    let factor = |element: fn(usize, usize) -> f64| {
        places(TILES, shape.inputs).map(move |(tile, lane, at)| {
            element(lane % size, tile * depth + (shape.step)(lane / size, at))
        })
    };
    let cells = || {
        places(copies, size * size / lanes)
            .map(|(n, lane, at)| (n, (shape.row)(lane / size, at), lane % size))
    };
    let trial = Trial::new("k", [1; 3], [lanes as u32, 1, 1])
        .numbers(Element::F16, factor(a))
        .numbers(Element::F16, factor(b))
        .numbers(
            Element::F32,
            cells().map(|(copy, row, column)| c(copy, row, column)),
        )
        .value(TILES as u32);
    let product = |(copy, row, column)| {
        c(copy, row, column)
            + (0..TILES * depth)
                .map(|step| a(row, step) * b(column, step))
                .sum::<f64>()
    };
    let expected: Vec<u8> = cells()
        .flat_map(|cell| (product(cell) as f32).to_le_bytes())
        .collect();

    let ir = module(shape, lanes, copies);
    Build::ALL.into_iter().try_for_each(|build| {
        let found = build
            .compile(ir.as_bytes(), target)
            .and_then(|code| trial.run(&mut trial::load(&code)?));
        let checked = found.and_then(|found| {
            if found[2] == expected {
                Ok(())
            } else {
                Err("wrong product".into())
            }
        });
        checked.map_err(|why| {
            format!(
                "{build}: {why} ({})",
                build.keep(shape.intrinsic, ir.as_bytes(), target)
            )
        })
    })
}

#[test]
fn products_are_right_with_few_accumulators_and_with_many() {
    let on_targets = SHAPES
        .iter()
        .flat_map(|(labels, shape)| labels.iter().map(move |&label| (label, shape)));
    let items: Vec<_> = on_targets
        .flat_map(|(label, shape)| [1, 10].map(|copies| (label, shape, copies)))
        .collect();
    let name = |(label, shape, copies): &(&str, &Shape, usize)| {
        format!("{copies} of {} on {label}", shape.intrinsic)
    };
    suite::check_all(&items, name, |&(label, shape, copies)| {
        check(label, shape, copies)
    });
}

#[test]
fn a_missing_instruction_names_the_targets_that_have_it() {
    let error = Build::O2
        .compile(
            module(&SHAPES[5].1, 64, 1).as_bytes(),
            suite::target("gfx942"),
        )
        .unwrap_err();
    assert!(
        error.contains("gfx942 lacks `mfma.f32.16x16x32.f16`, which needs one of gfx950"),
        "{error}"
    );
}

#[test]
fn operands_for_another_generation_are_an_error() {
    let error = Build::O2
        .compile(
            module(&SHAPES[0].1, 32, 1).as_bytes(),
            suite::target("gfx1201"),
        )
        .unwrap_err();
    assert!(
        error.contains("takes 128 bits of A from each lane, not f16x16"),
        "{error}"
    );
}

#[test]
fn a_result_in_agprs_feeds_the_short_forms_of_fma() {
    let source = "define amdgpu_kernel void @k(ptr addrspace(1) %out) {
        %id = call i32 @llvm.amdgcn.workitem.id.x()
        %x = uitofp i32 %id to float
        %ones = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float 1.0, float 1.0, <4 x float> zeroinitializer, i32 0, i32 0, i32 0)
        %four = extractelement <4 x float> %ones, i32 1
        %other = extractelement <4 x float> %ones, i32 2
        %scaled = call float @llvm.fma(float %four, float 0.125, float %x)
        %sum = call float @llvm.fma(float %scaled, float %other, float 100.0)
        %slot = getelementptr float, ptr addrspace(1) %out, i32 %id
        store float %sum, ptr addrspace(1) %slot
        ret void
    }";
    let trial = Trial::new("k", [1; 3], [64, 1, 1]).zeros(Element::F32, 64);
    let code = Build::O2
        .compile(source.as_bytes(), suite::target("gfx908"))
        .unwrap();
    let expected =
        Element::F32.pack((0..64).map(|id| Element::F32.encode(f64::from(4 * id + 102))));
    assert_eq!(
        trial.run(&mut trial::load(&code).unwrap()).unwrap(),
        [expected]
    );
}
