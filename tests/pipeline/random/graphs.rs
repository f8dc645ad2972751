//! Kernels whose control flow is any graph at all. The main generator's is mostly structured.

use rgcn_gpus::Target;
use rgcn_tests::builds::Build;
use rgcn_tests::element::Element;
use rgcn_tests::random::Random;
use rgcn_tests::trial::{self, Trial};
use rgcn_tests::{reference, suite};

/// Each block's first edge goes anywhere, and is taken only while fuel lasts. Its second goes
/// forward.
fn edges(random: &mut Random) -> Vec<[usize; 2]> {
    let count = 3 + random.below(40) as usize;
    let reach = [2, 5, count][random.below(3) as usize];
    let mut within =
        |low: usize, high: usize| low + random.below((high.min(count) - low + 1) as u64) as usize;
    let edges = |block: usize| {
        let stride = if within(0, 3) == 0 { reach } else { 1 };
        [
            within(block.saturating_sub(reach).max(1), block + reach),
            within(block + 1, block + stride),
        ]
    };
    (0..count).map(edges).collect()
}

/// Every block takes a count of steps and a hash from its predecessors, and reads its dominator's
/// hash too. It also changes a local variable of its dominator, which that sets anew each time.
fn kernel(seed: u64) -> String {
    let mut random = Random::new(seed);
    let (edges, uniform_share) = (edges(&mut random), random.below(5));
    let successors = |block: u32| {
        edges
            .get(block as usize)
            .into_iter()
            .flatten()
            .map(|&to| to as u32)
    };
    let dominators = rgcn_ir::immediate_dominators(edges.len() + 1, successors);
    let mut text = "define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %fuel) {
        b0:
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          %place = getelementptr i32, ptr addrspace(1) %out, i32 %id
          %steps0 = add i32 %fuel, -20
          %hash0 = load i32, ptr addrspace(1) %place
        "
    .to_owned();
    text.extend(
        (0..=edges.len()).map(|block| format!("%local{block} = alloca i32, addrspace(5)\n")),
    );
    for (block, dominator) in dominators.into_iter().enumerate() {
        if block > 0 {
            let sources = (0..edges.len()).flat_map(|from| edges[from].map(|to| (from, to)));
            let phi = |name: &str| {
                let incoming = sources.clone().filter(|edge| edge.1 == block);
                let list: Vec<_> = incoming
                    .map(|(from, _)| format!("[%{name}{from}, %b{from}]"))
                    .collect();
                if list.is_empty() {
                    "add i32 0, 0".to_owned()
                } else {
                    format!("phi i32 {}", list.join(", "))
                }
            };
            text += &format!(
                "b{block}:
                  %earlier{block} = {}
                  %old{block} = {}
                  %steps{block} = add i32 %earlier{block}, 1
                  %product{block} = mul i32 %old{block}, {}
                  %sum{block} = add i32 %product{block}, %hash{dominator}
                  %kept{block} = load i32, ptr addrspace(5) %local{dominator}
                  %changed{block} = add i32 %kept{block}, %steps{block}
                  store i32 %changed{block}, ptr addrspace(5) %local{dominator}
                  %hash{block} = xor i32 %sum{block}, %changed{block}
                ",
                phi("steps"),
                phi("hash"),
                random.below(1 << 30) * 2 + 1
            );
        }
        text += &format!("store i32 %steps{block}, ptr addrspace(5) %local{block}\n");
        if block == edges.len() || random.below(3) == 0 {
            text += &format!("store i32 %hash{block}, ptr addrspace(1) %place\n");
        }
        let Some([anywhere, forward]) = edges.get(block) else {
            break;
        };
        let source = if random.below(4) < uniform_share {
            "steps"
        } else {
            "hash"
        };
        text += &format!(
            "%coin{block} = mul i32 %{source}{block}, {}
             %wants{block} = icmp slt i32 %coin{block}, 0
             %may{block} = icmp ult i32 %steps{block}, %fuel
             %jumps{block} = and i1 %wants{block}, %may{block}
             br i1 %jumps{block}, label %b{anywhere}, label %b{forward}
            ",
            random.below(1 << 31)
        );
    }
    text + "ret void\n}"
}

pub fn check(seed: u64, target: Target) -> Result<(), String> {
    let ir = kernel(seed);
    let trial = Trial::new("k", [1; 3], [40, 1, 1])
        .noise(Element::I32, 40)
        .value(20 + seed as u32 % 3);
    let module = reference::read(ir.as_bytes(), target, false)?;
    let expected = reference::run(&module, target, &trial, reference::Mode::default())?.buffers;
    [Build::O0, Build::O2, Build::Spilling, Build::Linearized]
        .into_iter()
        .try_for_each(|build| {
            let code = build.compile(ir.as_bytes(), target);
            let found = code.and_then(|code| trial.run(&mut trial::load(&code)?));
            found
                .and_then(|found| trial.compare(&expected, &found))
                .map_err(|why| {
                    let kept = build.keep(&format!("graph-{seed}"), ir.as_bytes(), target);
                    format!("{} {build}: {why}; {kept}", suite::label(target))
                })
        })
}
