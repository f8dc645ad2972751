//! The project's own kernels, each with a launch and the result that plain Rust gives for it.

use crate::element::Element::{self, F32};
use crate::trial::{Buffers, Trial};

pub struct Kernel {
    pub name: &'static str,
    pub ir: String,
    pub trial: Trial,
    pub expected: Buffers,
}

pub fn all() -> Vec<Kernel> {
    vec![saxpy(), reduce(), collatz(), softmax(), matmul()]
}

/// `reference` gets the trial's buffers as numbers, and returns those of buffer `output`.
fn kernel(
    name: &'static str,
    ir: &str,
    trial: Trial,
    output: usize,
    reference: impl Fn(&[Vec<f64>]) -> Vec<f64>,
) -> Kernel {
    let numbers = |(element, bytes): (Element, &[u8])| {
        element
            .unpack(bytes)
            .map(|bits| element.number(bits))
            .collect()
    };
    let result = reference(&trial.buffers().map(numbers).collect::<Vec<_>>());
    let contents = |(index, (element, bytes)): (usize, (Element, &[u8]))| match index == output {
        true => element.pack(result.iter().map(|&number| element.encode(number))),
        false => bytes.to_vec(),
    };
    let expected = trial.buffers().enumerate().map(contents).collect();
    Kernel {
        name,
        ir: ir.to_owned(),
        trial,
        expected,
    }
}

fn saxpy() -> Kernel {
    let trial = Trial::new("saxpy", [2, 1, 1], [64, 1, 1]).value(2.5f32);
    let trial = trial
        .random(F32, 100, -1.0, 1.0)
        .random(F32, 100, -1.0, 1.0)
        .value(100);
    kernel(
        "saxpy",
        include_str!("../../examples/saxpy.ll"),
        trial,
        1,
        |buffers| {
            buffers[0]
                .iter()
                .zip(&buffers[1])
                .map(|(x, y)| 2.5 * x + y)
                .collect()
        },
    )
}

fn reduce() -> Kernel {
    let trial = Trial::new("reduce", [2, 1, 1], [256, 1, 1]).zeros(Element::I32, 1);
    let trial = trial
        .random(Element::I32, 1300, -1e5, 1e5)
        .values([1300, 512]);
    kernel(
        "reduce",
        include_str!("../kernels/reduce.ll"),
        trial,
        0,
        |buffers| vec![buffers[1].iter().sum()],
    )
}

fn collatz() -> Kernel {
    let trial = Trial::new("collatz", [1, 1, 1], [100, 1, 1]).zeros(Element::I32, 100);
    let trial = trial.random(Element::I64, 100, 1.0, 1e10).values([200, 97]);
    let next = |&n: &u64| Some(if n % 2 == 1 { 3 * n + 1 } else { n / 2 });
    let steps = |&start: &f64| {
        std::iter::successors(Some(start as u64), next)
            .take_while(|&n| n != 1)
            .take(200)
            .count()
    };
    kernel(
        "collatz",
        include_str!("../kernels/collatz.ll"),
        trial,
        0,
        |buffers| {
            buffers[1]
                .iter()
                .map(|start| (steps(start) % 97) as f64)
                .collect()
        },
    )
}

fn softmax() -> Kernel {
    let trial = Trial::new("softmax", [1, 1, 1], [70, 1, 1])
        .zeros(F32, 70 * 16)
        .random(F32, 70 * 16, -2.0, 2.0);
    kernel(
        "softmax",
        include_str!("../kernels/softmax.ll"),
        trial,
        0,
        |buffers| {
            let total = |row: &[f64]| row.iter().map(|x| x.exp()).sum::<f64>();
            buffers[1]
                .chunks(16)
                .flat_map(|row| row.iter().map(move |x| x.exp() / total(row)))
                .collect()
        },
    )
}

/// The side of the matrices, and of the tile that one work-item computes.
const SIDE: usize = 32;
const TILE: usize = 4;

fn matmul() -> Kernel {
    let (count, items) = (SIDE * SIDE, (SIDE / TILE) as u32);
    let trial = Trial::new("matmul", [1, 1, 1], [items, items, 1]).zeros(F32, count);
    // The reference rounds each product, and the kernel may fuse them.
    let trial = trial
        .random(F32, count, -1.0, 1.0)
        .random(F32, count, -1.0, 1.0)
        .cancelling(1.0);
    kernel("matmul", &matmul_ir(), trial, 0, |buffers| {
        let term = |place: usize, k: usize| {
            buffers[1][place / SIDE * SIDE + k] * buffers[2][k * SIDE + place % SIDE]
        };
        (0..count)
            .map(|place| (0..SIDE).map(|k| term(place, k)).sum())
            .collect()
    })
}

/// A matrix product as a simple generator writes it: flat pointers, sums on the stack, and nothing
/// shared.
fn matmul_ir() -> String {
    let cells = |lines: &dyn Fn(usize, usize, usize) -> String| -> String {
        (0..TILE * TILE)
            .map(|cell| lines(cell, cell / TILE, cell % TILE))
            .collect()
    };
    let clear = cells(&|n, _, _| {
        format!(
            "  %sum{n} = getelementptr inbounds float, ptr %sums, i32 {n}
  store float 0.0, ptr %sum{n}\n"
        )
    });
    let accumulate = cells(&|n, row, column| {
        format!(
            "  %a.index{n} = add nsw i32 %a.first, {}
  %a.slot{n} = getelementptr inbounds float, ptr %a, i32 %a.index{n}
  %a{n} = load float, ptr %a.slot{n}
  %b.index{n} = add nsw i32 %b.first, {column}
  %b.slot{n} = getelementptr inbounds float, ptr %b, i32 %b.index{n}
  %b{n} = load float, ptr %b.slot{n}
  %old{n} = load float, ptr %sum{n}
  %term{n} = fmul contract float %a{n}, %b{n}
  %new{n} = fadd contract float %old{n}, %term{n}
  store float %new{n}, ptr %sum{n}\n",
            row * SIDE
        )
    });
    let write = cells(&|n, row, column| {
        format!(
            "  %c.index{n} = add nsw i32 %c.first, {}
  %c.slot{n} = getelementptr inbounds float, ptr %c, i32 %c.index{n}
  %c{n} = load float, ptr %sum{n}
  store float %c{n}, ptr %c.slot{n}\n",
            row * SIDE + column
        )
    });
    format!(
        "define amdgpu_kernel void @matmul(ptr noalias align 16 %c, ptr noalias align 16 %a, ptr noalias align 16 %b) {{
entry:
  %sums = alloca [{cell_count} x float]
  %x = call i32 @llvm.amdgcn.workitem.id.x()
  %y = call i32 @llvm.amdgcn.workitem.id.y()
  %left = mul nsw i32 %x, {TILE}
  %top = mul nsw i32 %y, {tile_rows}
{clear}  br label %test
test:
  %k = phi i32 [ 0, %entry ], [ %k.next, %body ]
  %more = icmp ult i32 %k, {SIDE}
  br i1 %more, label %body, label %done
body:
  %a.first = add nsw i32 %top, %k
  %b.row = mul nsw i32 %k, {SIDE}
  %b.first = add nsw i32 %b.row, %left
{accumulate}  %k.next = add i32 %k, 1
  br label %test
done:
  %c.first = add nsw i32 %top, %left
{write}  ret void
}}
",
        cell_count = TILE * TILE,
        tile_rows = TILE * SIDE,
    )
}
