//! What the scheduler and the spiller make of kernels with many values.

use rgcn::{Compiler, Kernel, Options, Source};
use rgcn_tests::builds::Build;
use rgcn_tests::suite;

fn options(target: &str) -> Options {
    Build::O2.options(suite::target(target))
}

/// A kernel with this body, where `%own` is each lane's place in memory. Returns its mnemonics.
fn compile(params: &str, body: &str, options: &Options) -> (Kernel, Vec<String>) {
    let text = format!(
        "rir 1\nkernel @k(%p: ptr<global>{params}) max_work_group_size(256) {{
%id: i32 = work_item_id x\n%row: i32 = shl %id, 12\n%offset: i64 = zext %row
%own: ptr<global> = ptradd %p, %offset\n{body}return\n}}\n"
    );
    let mut compiler = Compiler::new();
    let object = compiler.compile(Source::new(&text), options).unwrap();
    let listing = compiler.assembly(Source::new(&text), options).unwrap();
    let words = listing
        .lines()
        .filter_map(|line| line.split_whitespace().next());
    (
        object.kernels()[0].clone(),
        words.map(str::to_owned).collect(),
    )
}

fn each(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|n| line(n) + "\n").collect()
}

fn count(mnemonics: &[String], start: &str) -> usize {
    mnemonics.iter().filter(|it| it.starts_with(start)).count()
}

/// 320 dwords that must all be held at once.
fn quads() -> String {
    each(80, |n| format!("%v{n}: i32x4 = load %own volatile"))
        + &each(80, |n| format!("store %own, %v{n} volatile"))
}

#[test]
fn tuples_spill_whole() {
    let (_, code) = compile("", &quads(), &options("gfx1100"));
    let wide = count(&code, "scratch_store_b128");
    assert!((16..32).contains(&wide), "{wide}");
    assert_eq!(count(&code, "scratch_"), 2 * wide);
}

#[test]
fn agprs_fill_before_scratch() {
    let (kernel, _) = compile("", &quads(), &options("gfx942"));
    assert!(
        kernel.agprs >= 64 && kernel.scratch_bytes == 0,
        "{kernel:?}"
    );
}

#[test]
fn cheap_values_are_made_again() {
    let sums = each(300, |n| {
        format!(
            "%v{n}: i32 = xor %id, {}\nstore %own, %v{n} volatile",
            n + 1
        )
    });
    let body = sums + &each(300, |n| format!("store %own, %v{n} volatile"));
    let (kernel, code) = compile("", &body, &options("gfx1100"));
    assert_eq!(kernel.scratch_bytes, 0);
    assert!(count(&code, "v_xor_b32") > 300);
}

#[test]
fn accumulators_keep_their_bank_around_a_loop() {
    for tiles in [36, 72] {
        let list = |prefix: &str, suffix: &str| {
            let items: Vec<_> = (0..tiles).map(|n| format!("{prefix}{n}{suffix}")).collect();
            items.join(", ")
        };
        let body = each(tiles, |n| format!("%s{n}: f32x4 = load %own volatile"))
            + &format!(
                "jump again(0, {})\nagain(%i: i32, {}) unroll(1):\n",
                list("%s", ""),
                list("%c", ": f32x4")
            )
            + "%a: f16x4 = load %own volatile\n"
            + &each(tiles, |n| {
                format!("%d{n}: f32x4 = matrix mfma.f32.16x16x16f16 %a, %a, %c{n}")
            })
            + "%next: i32 = add %i, 1\n%more: i1 = icmp ne %next, %n\n"
            + &format!(
                "branch %more, again(%next, {}), done\ndone:\n",
                list("%d", "")
            )
            + &each(tiles, |n| format!("store %own, %d{n} volatile"));
        let (kernel, code) = compile(", %n: i32", &body, &options("gfx942"));
        let end = code.iter().position(|it| it.starts_with("s_cbranch"));
        assert_eq!(
            (
                count(&code[..end.unwrap()], "v_accvgpr"),
                kernel.scratch_bytes
            ),
            (0, 0),
            "{tiles}"
        );
        assert_eq!(kernel.agprs > 0, tiles > 64);
    }
}

#[test]
fn groups_are_issued_in_the_order_that_they_ask_for() {
    let work =
        "%a: f16x4 = load %own\n%c: f32x4 = build 0.0, 0.0, 0.0, 0.0\n%d0: f32x4 = freeze %c\n"
            .to_owned()
            + &each(4, |n| {
                format!(
                    "%at{n}: ptr<local> = ptradd %tile, {}\n%v{n}: i32x4 = load %at{n} align(16)",
                    4096 * n
                )
            })
            + &each(4, |n| {
                format!(
                    "%d{}: f32x4 = matrix mfma.f32.16x16x16f16 %a, %a, %d{n}",
                    n + 1
                )
            });
    let results = each(4, |n| format!("store %own, %v{n} volatile")) + "store %own, %d4 volatile\n";
    let order = |requests: String| {
        let body = format!("{work}{requests}{results}");
        let (_, code) = compile(", %tile: ptr<local>", &body, &options("gfx942"));
        let letter = |it: &String| match it.split('_').nth(1) {
            Some("mfma") => Some('M'),
            Some("read") => Some('r'),
            _ => None,
        };
        code.iter().filter_map(letter).collect::<String>()
    };
    let groups = |size: usize| {
        each(8 / size, |n| {
            format!(
                "schedule_group mask({}) size({size}) id(0)",
                [8, 0x100][n % 2]
            )
        })
    };
    assert_eq!(order(String::new()), "rrrrMMMM");
    assert_eq!(order(groups(1)), "MrMrMrMr");
    assert_eq!(order(groups(2)), "MMrrMMrr");
}

#[test]
fn no_registers_are_saved_for_waves_that_dynamic_lds_rules_out() {
    let body = "%s0: i32 = freeze %id\n".to_owned()
        + &each(200, |n| {
            format!(
                "%at{n}: ptr<global> = ptradd %own, {}\n%v{n}: i32 = load %at{n}\n%s{}: i32 = mul %s{n}, %v{n}",
                16 * n,
                n + 1
            )
        })
        + "store %own, %s200\n";
    let mut options = options("gfx900");
    let (squeezed, _) = compile("", &body, &options);
    options.dynamic_lds = 65536;
    let (roomy, _) = compile("", &body, &options);
    assert!(roomy.vgprs > squeezed.vgprs, "{roomy:?} {squeezed:?}");
}

#[test]
fn a_function_loads_no_further_ahead_than_it_can_without_saving_registers() {
    let chain = each(100, |n| {
        format!(
            "%at{n}: ptr<global> = ptradd %own, {}\n%v{n}: i32 = load %at{n}\n%s{}: i32 = mul %s{n}, %v{n}",
            16 * n,
            n + 1
        )
    });
    let body = format!(
        "%r: i32 = call @f(%own, %id)\nstore %own, %r\nreturn\n}}
function @f(%own: ptr<global>, %s0: i32) -> i32 no_inline {{\n{chain}return %s100\n}}\nfunction @rest() {{\n"
    );
    assert_eq!(compile("", &body, &options("gfx1100")).0.scratch_bytes, 0);
}
