//! Modules of any size, in the shapes that make compilers slow.

use crate::random::Random;

/// A family of modules. `generate` takes about how many instructions to write.
#[derive(Clone, Copy)]
pub struct Shape {
    pub name: &'static str,
    pub generate: fn(usize) -> String,
}

pub const ALL: [Shape; 16] = [
    Shape {
        name: "one-block",
        generate: one_block,
    },
    Shape {
        name: "many-blocks",
        generate: many_blocks,
    },
    Shape {
        name: "deep-nesting",
        generate: deep_nesting,
    },
    Shape {
        name: "nested-loops",
        generate: nested_loops,
    },
    Shape {
        name: "irreducible",
        generate: irreducible,
    },
    Shape {
        name: "random-jumps",
        generate: random_jumps,
    },
    Shape {
        name: "many-exits",
        generate: many_exits,
    },
    Shape {
        name: "live-values",
        generate: live_values,
    },
    Shape {
        name: "live-across",
        generate: live_across_blocks,
    },
    Shape {
        name: "may-alias",
        generate: may_alias,
    },
    Shape {
        name: "private-array",
        generate: private_array,
    },
    Shape {
        name: "many-slots",
        generate: many_slots,
    },
    Shape {
        name: "unrolled-nests",
        generate: unrolled_nests,
    },
    Shape {
        name: "call-tree",
        generate: call_tree,
    },
    Shape {
        name: "real-calls",
        generate: real_calls,
    },
    Shape {
        name: "many-kernels",
        generate: many_kernels,
    },
];

pub fn named(name: &str) -> Shape {
    ALL.into_iter()
        .find(|shape| shape.name == name)
        .unwrap_or_else(|| panic!("no shape is called {name}"))
}

fn repeat(count: usize, lines: impl Fn(usize) -> String) -> String {
    (0..count).map(lines).collect()
}

/// A kernel whose body starts from `%v0`, a different number in each lane, and ends by storing
/// `result`.
fn kernel(name: &str, body: &str, result: &str) -> String {
    format!(
        "define amdgpu_kernel void @{name}(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n) \"amdgpu-flat-work-group-size\"=\"1,256\" {{
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %source = getelementptr i32, ptr addrspace(1) %in, i32 %id
  %target = getelementptr i32, ptr addrspace(1) %out, i32 %id
  %v0 = load i32, ptr addrspace(1) %source
{body}  store i32 {result}, ptr addrspace(1) %target
  ret void
}}
"
    )
}

/// Three instructions that make `%v{index + 1}` from `%v{index}`, and that nothing can fold.
fn mix(index: usize) -> String {
    let next = index + 1;
    format!(
        "  %s{index} = lshr i32 %v{index}, {}
  %m{index} = mul i32 %v{index}, {}
  %v{next} = xor i32 %s{index}, %m{index}
",
        index % 13 + 3,
        2 * index + 77
    )
}

fn one_block(size: usize) -> String {
    kernel("k", &repeat(size / 3, mix), &format!("%v{}", size / 3))
}

/// A variable for each value, reached through a pointer that is in a variable too.
fn many_slots(size: usize) -> String {
    let count = size / 10;
    let slots = repeat(count, |i| {
        format!(
            "  %slot{i} = alloca i32, addrspace(5)\n  %holder{i} = alloca ptr addrspace(5), addrspace(5)\n"
        )
    });
    let step = |i: usize| {
        format!(
            "  store ptr addrspace(5) %slot{i}, ptr addrspace(5) %holder{i}
  store i32 %v{i}, ptr addrspace(5) %slot{i}
  br label %b{i}
b{i}:
  %p{i} = load ptr addrspace(5), ptr addrspace(5) %holder{i}
  %x{i} = load i32, ptr addrspace(5) %p{i}
  %s{i} = lshr i32 %x{i}, 5
  %m{i} = mul i32 %x{i}, 77
  %v{} = xor i32 %s{i}, %m{i}
",
            i + 1
        )
    };
    kernel("k", &(slots + &repeat(count, step)), &format!("%v{count}"))
}

/// A row of nests that ask to be unrolled. `size` counts the instructions after that.
fn unrolled_nests(size: usize) -> String {
    let count = size / 50;
    let nest = |i: usize| {
        format!(
            "  br label %start{i}
start{i}:
  br label %outer{i}
outer{i}:
  %i{i} = phi i32 [0, %start{i}], [%i{i}.next, %latch{i}]
  %a{i} = phi i32 [%v{i}, %start{i}], [%v{next}, %latch{i}]
  br label %inner{i}
inner{i}:
  %j{i} = phi i32 [0, %outer{i}], [%j{i}.next, %inner{i}]
  %b{i} = phi i32 [%a{i}, %outer{i}], [%v{next}, %inner{i}]
  %s{i} = lshr i32 %b{i}, %j{i}
  %m{i} = mul i32 %b{i}, 77
  %v{next} = xor i32 %s{i}, %m{i}
  %j{i}.next = add i32 %j{i}, 1
  %j{i}.more = icmp ult i32 %j{i}.next, 4
  br i1 %j{i}.more, label %inner{i}, label %latch{i}, !llvm.loop !0
latch{i}:
  %i{i}.next = add i32 %i{i}, 1
  %i{i}.more = icmp ult i32 %i{i}.next, 4
  br i1 %i{i}.more, label %outer{i}, label %end{i}, !llvm.loop !0
end{i}:
",
            next = i + 1
        )
    };
    kernel("k", &repeat(count, nest), &format!("%v{count}"))
        + "!0 = distinct !{!0, !1}\n!1 = !{!\"llvm.loop.unroll.full\"}\n"
}

/// A row of divergent `if`s, each with a store so that it stays a branch.
fn many_blocks(size: usize) -> String {
    let count = size / 7;
    let diamond = |i: usize| {
        format!(
            "b{i}:
  %v{i}.in = phi i32 {}
  %c{i} = icmp ult i32 %v{i}.in, {}
  br i1 %c{i}, label %t{i}, label %b{next}
t{i}:
  %w{i} = mul i32 %v{i}.in, {}
  store i32 %w{i}, ptr addrspace(1) %target
  br label %b{next}
",
            arrivals(i),
            i * 7919 + 1,
            2 * i + 3,
            next = i + 1
        )
    };
    let body = format!(
        "  br label %b0\n{}b{count}:\n  %last = phi i32 {}\n",
        repeat(count, diamond),
        arrivals(count)
    );
    kernel("k", &body, "%last")
}

fn arrivals(block: usize) -> String {
    match block.checked_sub(1) {
        Some(i) => format!("[ %v{i}.in, %b{i} ], [ %w{i}, %t{i} ]"),
        None => "[ %v0, %entry ]".to_owned(),
    }
}

/// Divergent `if`s inside one another, every eighth of them a loop.
fn deep_nesting(size: usize) -> String {
    let depth = size / 7;
    let open = |i: usize| {
        format!(
            "in{i}:
  %x{i} = load volatile i32, ptr addrspace(1) %source
  %c{i} = icmp ne i32 %x{i}, {i}
  br i1 %c{i}, label %in{}, label %out{i}
",
            i + 1
        )
    };
    let close = |from_inside: usize| {
        let i = depth - 1 - from_inside;
        let outer = i
            .checked_sub(1)
            .map_or("done".to_owned(), |outer| format!("out{outer}"));
        let leave = match i % 8 {
            0 => format!("br i1 %d{i}, label %in{i}, label %{outer}"),
            _ => format!("br label %{outer}"),
        };
        format!(
            "out{i}:
  %y{i} = load volatile i32, ptr addrspace(1) %source
  %d{i} = icmp eq i32 %y{i}, %n
  store i32 %y{i}, ptr addrspace(1) %target
  {leave}
"
        )
    };
    let (opening, closing, last) = (repeat(depth, open), repeat(depth, close), depth - 1);
    kernel(
        "k",
        &format!("  br label %in0\n{opening}in{depth}:\n  br label %out{last}\n{closing}done:\n"),
        "%v0",
    )
}

/// Counted loops inside one another, each of which carries a sum.
fn nested_loops(size: usize) -> String {
    let depth = size / 8;
    let open = |i: usize| {
        let (from, sum) = i
            .checked_sub(1)
            .map_or(("entry".to_owned(), "v0".to_owned()), |outer| {
                (format!("in{outer}"), format!("sum{outer}"))
            });
        format!(
            "in{i}:
  %k{i} = phi i32 [ 0, %{from} ], [ %next{i}, %out{i} ]
  %sum{i} = phi i32 [ %{sum}, %{from} ], [ %w{i}, %out{i} ]
  br label %in{}
",
            i + 1
        )
    };
    let close = |from_inside: usize| {
        let i = depth - 1 - from_inside;
        let outer = i
            .checked_sub(1)
            .map_or("done".to_owned(), |outer| format!("out{outer}"));
        format!(
            "out{i}:
  %m{i} = mul i32 %w{}, %sum{i}
  %w{i} = xor i32 %m{i}, %k{i}
  %next{i} = add i32 %k{i}, 1
  %c{i} = icmp slt i32 %next{i}, %n
  br i1 %c{i}, label %in{i}, label %{outer}
",
            i + 1
        )
    };
    let (opening, closing, last) = (repeat(depth, open), repeat(depth, close), depth - 1);
    let innermost =
        format!("in{depth}:\n  %w{depth} = add i32 %sum{last}, %id\n  br label %out{last}\n");
    kernel(
        "k",
        &format!("  br label %in0\n{opening}{innermost}{closing}done:\n"),
        "%w0",
    )
}

/// A row of cycles of two blocks, each of which is entered at both.
fn irreducible(size: usize) -> String {
    let count = size / 10;
    let cycle = |i: usize| {
        let side = |own: char, other: char| {
            format!(
                "{own}{i}:
  %{own}.x{i} = load volatile i32, ptr addrspace(1) %source
  store i32 %{own}.x{i}, ptr addrspace(1) %target
  %{own}.c{i} = icmp eq i32 %{own}.x{i}, {}
  br i1 %{own}.c{i}, label %{other}{i}, label %e{}
",
                i + own as usize,
                i + 1
            )
        };
        let entry = format!(
            "e{i}:\n  %c{i} = icmp ult i32 %v0, {}\n  br i1 %c{i}, label %l{i}, label %r{i}\n",
            i + 1
        );
        entry + &side('l', 'r') + &side('r', 'l')
    };
    kernel(
        "k",
        &format!("  br label %e0\n{}e{count}:\n", repeat(count, cycle)),
        "%v0",
    )
}

/// Blocks that jump to any other by a hash of a counter, until that reaches `%n`.
fn random_jumps(size: usize) -> String {
    let (count, mut random) = (size / 9, Random::new(1));
    let block = |i: usize| {
        format!(
            "b{i}:
  %old{i} = load i32, ptr addrspace(5) %counter
  %new{i} = add i32 %old{i}, 1
  store i32 %new{i}, ptr addrspace(5) %counter
  %hash{i} = mul i32 %new{i}, {}
  store i32 %hash{i}, ptr addrspace(1) %source
  %wants{i} = icmp slt i32 %hash{i}, %v0
  %may{i} = icmp ult i32 %new{i}, %n
  %jumps{i} = and i1 %wants{i}, %may{i}
  br i1 %jumps{i}, label %b{}, label %b{}
",
            random.below(1 << 31),
            random.below(count as u64),
            i + 1
        )
    };
    let body = format!(
        "  %counter = alloca i32, addrspace(5)
  store i32 0, ptr addrspace(5) %counter
  br label %b0
{}b{count}:
  %steps = load i32, ptr addrspace(5) %counter
",
        (0..count).map(block).collect::<String>()
    );
    kernel("k", &body, "%steps")
}

/// A nest of `if`s around a loop, whose many exits jump past all of them.
fn many_exits(size: usize) -> String {
    let count = size / 9;
    let after = |name: &str, i: usize| {
        format!("{name}{i}:\n  store volatile i32 {i}, ptr addrspace(1) %target\n")
    };
    let open = |i: usize| {
        let (next, join) = (i + 1, count - 1 - i);
        format!(
            "in{i}:\n  %c{i} = icmp ugt i32 %v0, {i}\n  br i1 %c{i}, label %in{next}, label %join{join}\n"
        )
    };
    let test = |i: usize| {
        let (next, key) = (i + 1, 3 * i);
        format!(
            "test{i}:\n  %d{i} = icmp eq i32 %key, {key}\n  br i1 %d{i}, label %exit{i}, label %test{next}\n"
        )
    };
    let row = |name: &str| {
        repeat(count, |i| {
            format!("{}  br label %{name}{}\n", after(name, i), i + 1)
        })
    };
    let body = format!(
        "  br label %in0
{}in{count}:
  %key = phi i32 [ %id, %in{} ], [ %next, %test{count} ]
  br label %test0
{}test{count}:
  %next = add i32 %key, 1
  br label %in{count}
{}join{count}:
  br label %exit0
{}exit{count}:
",
        repeat(count, open),
        count - 1,
        repeat(count, test),
        row("join"),
        row("exit")
    );
    kernel("k", &body, "%id")
}

/// A chain of values that are all used again, in reverse order.
fn live_values(size: usize) -> String {
    let count = size / 5;
    let gather = |i: usize| {
        format!(
            "  %p{i} = mul i32 %g{i}, 31\n  %g{} = add i32 %p{i}, %v{}\n",
            i + 1,
            count - 1 - i
        )
    };
    let body = format!(
        "{}  %g0 = add i32 %v{count}, %n\n{}",
        repeat(count, mix),
        repeat(count, gather)
    );
    kernel("k", &body, &format!("%g{count}"))
}

/// The same values, with a divergent `if` between any two of their last uses.
fn live_across_blocks(size: usize) -> String {
    let count = size / 8;
    let gather = |i: usize| {
        format!(
            "b{i}:
  %g{next} = add i32 %g{i}, %v{}
  %c{i} = icmp eq i32 %g{next}, %n
  br i1 %c{i}, label %t{i}, label %b{next}
t{i}:
  store i32 %g{i}, ptr addrspace(1) %target
  br label %b{next}
",
            count - 1 - i,
            next = i + 1
        )
    };
    let start = format!(
        "{}  %g0 = add i32 %v{count}, %n\n  br label %b0\n",
        repeat(count, mix)
    );
    kernel(
        "k",
        &format!("{start}{}b{count}:\n", repeat(count, gather)),
        &format!("%g{count}"),
    )
}

/// Loads and stores in turn, through two pointers that may be the same.
fn may_alias(size: usize) -> String {
    let count = size / 5;
    let step = |i: usize| {
        format!(
            "  %from{i} = getelementptr i32, ptr addrspace(1) %source, i32 {}
  %x{i} = load i32, ptr addrspace(1) %from{i}
  %v{next} = add i32 %x{i}, %v{i}
  %to{i} = getelementptr i32, ptr addrspace(1) %target, i32 {i}
  store i32 %v{next}, ptr addrspace(1) %to{i}
",
            i * 3,
            next = i + 1
        )
    };
    kernel("k", &repeat(count, step), &format!("%v{count}"))
}

/// An array that is filled element by element, and read at a place that only the launch knows.
fn private_array(size: usize) -> String {
    let count = size / 5;
    let fill = |i: usize| {
        let slot = format!("  %slot{i} = getelementptr i32, ptr addrspace(5) %array, i32 {i}\n");
        format!(
            "{}{slot}  store i32 %v{i}, ptr addrspace(5) %slot{i}\n",
            mix(i)
        )
    };
    let body = format!(
        "  %array = alloca [{count} x i32], addrspace(5)
{}  %chosen = getelementptr i32, ptr addrspace(5) %array, i32 %n
  %last = load i32, ptr addrspace(5) %chosen
",
        repeat(count, fill)
    );
    kernel("k", &body, "%last")
}

/// A chain of functions, each of which calls the next one and a leaf.
fn call_tree(size: usize) -> String {
    let depth = size / 10;
    let function = |i: usize| {
        let deeper = if i + 1 < depth {
            format!("@f{}", i + 1)
        } else {
            "@leaf".to_owned()
        };
        format!(
            "define internal i32 @f{i}(i32 %v{i}) {{
{}  %left = call i32 {deeper}(i32 %v{})
  %right = call i32 @leaf(i32 %left)
  ret i32 %right
}}
",
            mix(i),
            i + 1
        )
    };
    let leaf = format!(
        "define internal i32 @leaf(i32 %v0) {{\n{}  ret i32 %v1\n}}\n",
        mix(0)
    );
    leaf + &repeat(depth, function) + &kernel("k", "  %last = call i32 @f0(i32 %v0)\n", "%last")
}

/// A binary tree of functions that are not inlined, each with a variable.
fn real_calls(size: usize) -> String {
    let count = size / 10;
    let function = |i: usize| {
        let [left, right] = [2 * i + 1, 2 * i + 2].map(|child| child.min(count));
        format!(
            "@g{i} = internal addrspace(1) global i32 0
define internal i32 @f{i}(i32 %v{i}) noinline {{
{}  %left = call i32 @f{left}(i32 %v{})
  %right = call i32 @f{right}(i32 %left)
  %old = load i32, ptr addrspace(1) @g{i}
  store i32 %right, ptr addrspace(1) @g{i}
  %sum = add i32 %old, %left
  ret i32 %sum
}}
",
            mix(i),
            i + 1
        )
    };
    let leaf = format!("define internal i32 @f{count}(i32 %v0) noinline {{\n  ret i32 %v0\n}}\n");
    leaf + &repeat(count, function) + &kernel("k", "  %last = call i32 @f0(i32 %v0)\n", "%last")
}

fn many_kernels(size: usize) -> String {
    repeat(size / 100, |index| {
        kernel(&format!("k{index}"), &repeat(31, mix), "%v31")
    })
}
