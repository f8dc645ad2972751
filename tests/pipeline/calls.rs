//! Calls that are not inlined: which those are, the shapes of frames, and what a kernel is charged
//! for its callees. The random kernels cover arguments, results and control flow.

use rgcn::{Compiler, Source};
use rgcn_gpus::Target;
use rgcn_sim::{CodeObject, Device, Launch};
use rgcn_tests::builds::Build;
use rgcn_tests::suite;

const LANES: u32 = 96;

/// A module whose kernel stores `@f` of each work-item's id, but for every fifth work-item, which
/// makes no call.
fn module(functions: &str) -> String {
    format!(
        "rir 1\n{functions}\nkernel @k(%out: ptr<global>) {{\n%id: i32 = work_item_id x\n%rest: i32 = urem %id, 5\n\
         %skips: i1 = icmp eq %rest, 0\nbranch %skips, done(%id), call\ncall:\n%r: i32 = call @f(%id)\njump done(%r)\n\
         done(%result: i32):\n%bytes: i32 = mul %id, 4\n%offset: i64 = zext %bytes\n%p: ptr<global> = ptradd %out, %offset\n\
         store %p, %result\nreturn\n}}\n"
    )
}

fn run(code: &[u8], expected: impl Fn(u32) -> u32) -> Result<(), String> {
    let mut device = Device::load(code).map_err(|error| error.to_string())?;
    let out = device.alloc(&[0; 4 * LANES as usize]);
    let launch = Launch {
        dynamic_lds: 4 * LANES,
        ..Launch::new("k", [LANES, 1, 1], [LANES, 1, 1]).arg(out)
    };
    device.launch(&launch).map_err(|error| error.to_string())?;
    let results = device
        .read(out)
        .as_chunks()
        .0
        .iter()
        .map(|&word| u32::from_le_bytes(word));
    let expected = |id| if id % 5 == 0 { id } else { expected(id) };
    match (0..)
        .zip(results)
        .find(|&(id, result)| result != expected(id))
    {
        Some((id, result)) => Err(format!("{id} gives {result} and not {}", expected(id))),
        None => Ok(()),
    }
}

fn listing(source: &str, target: Target) -> String {
    Compiler::new()
        .assembly(Source::new(source), &Build::O2.options(target))
        .unwrap()
}

/// Runs the module in every build, and by way of its optimised text and of its listing.
fn check(functions: &str, expected: impl Fn(u32) -> u32 + Sync) {
    let source = module(functions);
    let targets = [
        "gfx700",
        "gfx900",
        "gfx942",
        "gfx1030",
        "gfx1100-wave64",
        "gfx1201",
    ]
    .map(suite::target);
    suite::check_all(
        &targets,
        |&target| suite::label(target),
        |&target| {
            for build in Build::ALL.into_iter().chain(Build::RARE) {
                let code = build.compile(source.as_bytes(), target);
                code.and_then(|code| run(&code, &expected))
                    .map_err(|why| format!("{build}: {why}"))?;
            }
            let text = Compiler::new()
                .ir(Source::new(&source), &Build::O2.options(target))
                .unwrap();
            run(&Build::O2.compile(text.as_bytes(), target)?, &expected)?;
            let listing = listing(&source, target);
            assert!(listing.contains("s_swappc_b64"));
            run(
                &rgcn_asm::assemble(&listing, target).map_err(|error| error.to_string())?,
                &expected,
            )
        },
    );
}

fn compiled(source: &str, target: &str) -> CodeObject {
    CodeObject::parse(
        &Build::O2
            .compile(source.as_bytes(), suite::target(target))
            .unwrap(),
    )
    .unwrap()
}

fn error(source: &str) -> String {
    Build::O2
        .compile(source.as_bytes(), suite::target("gfx900"))
        .unwrap_err()
}

const FACTORIAL: &str = "function @f(%n: i32) -> i32 {\n%low: i32 = and %n, 7\n%ends: i1 = icmp eq %low, 0\n\
    branch %ends, one, more\none:\nreturn 1\nmore:\n%less: i32 = sub %low, 1\n%r: i32 = call @f(%less)\n\
    %product: i32 = mul %r, %low\nreturn %product\n}";

#[test]
fn lanes_recurse_to_different_depths() {
    check(FACTORIAL, |id| (1..=id & 7).product());
}

#[test]
fn a_table_of_functions_is_called_by_each_lanes_own_index() {
    let table = "variable @table constant immutable align(8) {\npointer @twice\npointer @square\npointer @twice\n}\n\
        function @twice(%x: i32) -> i32 {\n%r: i32 = add %x, %x\nreturn %r\n}\n\
        function @square(%x: i32) -> i32 {\n%r: i32 = mul %x, %x\nreturn %r\n}\n\
        function @through(%to: ptr<flat>, %x: i32) -> i32 indirect\n\
        function @f(%x: i32) -> i32 {\n%index: i32 = urem %x, 3\n%bytes: i32 = mul %index, 8\n%offset: i64 = zext %bytes\n\
        %entry: ptr<constant> = ptradd @table, %offset\n%to: ptr<flat> = load %entry\n%r: i32 = call @through(%to, %x)\n\
        return %r\n}";
    check(table, |id| if id % 3 == 1 { id * id } else { 2 * id });
}

#[test]
fn a_function_returns_although_it_has_ways_that_never_do() {
    let function = "function @f(%x: i32) -> i32 no_inline {\n%a: i1 = icmp ult %x, 1000\nbranch %a, fine, odd\n\
        odd:\n%b: i1 = icmp eq %x, 1001\nbranch %b, stop, forever\nstop:\ntrap\nunreachable\n\
        forever:\nsleep time(1)\njump forever\n\
        fine:\n%c: i1 = icmp ult %x, 40\nbranch %c, low, high\nlow:\nreturn 1\nhigh:\nreturn %x\n}";
    check(function, |id| if id < 40 { 1 } else { id });
}

/// The spill slots and the saved registers lie beyond what an instruction's offset reaches.
#[test]
fn a_large_frame_with_a_very_aligned_slot() {
    let loads: String = (0..50).map(|at| format!("%p{at}: ptr<private> = ptradd $wide, {}\nstore %p{at}, %x volatile\n%v{at}: i32 = load %p{at} volatile\n", 180 * at)).collect();
    let sums: String = (0..50)
        .map(|at| format!("%s{}: i32 = add %s{at}, %v{at}\n", at + 1))
        .collect();
    let functions = format!(
        "function @misalignment(%p: ptr<private>) -> i32 no_inline {{\nslot $own size(8)\nstore $own, i32 9 volatile\n\
         %bits: i32 = bitcast %p\n%r: i32 = and %bits, 255\nreturn %r\n}}\n\
         function @inner(%x: i32) -> i32 no_inline {{\nslot $wide size(9000) align(256)\n{loads}\
         %s0: i32 = call @misalignment($wide)\n{sums}return %s50\n}}\n\
         function @f(%x: i32) -> i32 no_inline {{\n%r: i32 = call @inner(%x)\n%sum: i32 = add %r, %x\nreturn %sum\n}}"
    );
    check(&functions, |id| 51 * id);
}

/// No VGPR is left to save the SGPRs in.
#[test]
fn a_callee_overwrites_every_register() {
    let registers = || {
        (0..60)
            .map(|index| format!("v{index}"))
            .chain((4..96).map(|index| format!("s{index}")))
    };
    let text: String = registers()
        .map(|reg| format!("{}_mov_b32 {reg}, 0\\0a", &reg[..1]))
        .collect();
    let clobbers = registers()
        .map(|reg| format!("~{{{reg}}}"))
        .collect::<Vec<_>>()
        .join(",");
    let functions = format!(
        "function @wipe() assembly \"{text}\" \"{clobbers}\" effect\n\
         function @leaf() no_inline {{\nreturn\n}}\n\
         function @inner() no_inline {{\ncall @wipe()\ncall @top()\ncall @leaf()\nreturn\n}}\n\
         function @top() assembly \"v_mov_b32 v60, 0\\0av_mov_b32 v61, 0\\0av_mov_b32 v62, 0\\0av_mov_b32 v63, 0\" \
         \"~{{v[60:63]}}\" effect\n\
         function @f(%x: i32) -> i32 no_inline {{\n%group: i32 = work_group_id x\ncall @inner()\n\
         %r: i32 = add %x, %group\n%s: i32 = add %r, 3\nreturn %s\n}}"
    );
    check(&functions, |id| id + 3);
}

/// One lane frees its allocation while the others, which wait, still need theirs.
#[test]
fn lanes_free_their_dynamic_stack_apart() {
    let functions = "function @scribble() no_inline {\nslot $s size(64)\nmemset $s, i8 -1, i32 64 volatile\nreturn\n}\n\
        function @f(%x: i32) -> i32 {\n%mark: ptr<private> = stack_save\n%size: i32 = add %x, 4\n\
        %p: ptr<private> = alloca %size\nstore %p, %x\n%odd: i1 = trunc %x\nbranch %odd, frees, keeps\n\
        frees:\nstack_restore %mark\ncall @scribble()\nreturn 1\nkeeps:\ncall @scribble()\n%r: i32 = load %p\nreturn %r\n}";
    check(functions, |id| if id % 2 == 1 { 1 } else { id });
}

const LDS_USERS: &str = "variable @tile local size(384)\nvariable @other local size(1000)\nvariable @rest local dynamic align(16)\n\
    function @uses_other() no_inline {\nstore @other, i32 1\nreturn\n}\n\
    function @f(%x: i32) -> i32 no_inline {\n%offset: i32 = mul %x, 4\n%a: ptr<local> = ptradd @tile, %offset\n\
    %b: ptr<local> = ptradd @rest, %offset\nstore %a, %x volatile\nstore %b, i32 7 volatile\n\
    %c: i32 = load %a volatile\n%d: i32 = load %b volatile\n%r: i32 = add %c, %d\nreturn %r\n}\n\
    kernel @second() {\ncall @uses_other()\nreturn\n}\nkernel @plain() {\nreturn\n}";

#[test]
fn what_lives_through_a_loop_of_calls_is_not_moved_within_it() {
    let each = |line: &dyn Fn(u32) -> String| (1..=8).map(line).collect::<String>();
    let functions = format!(
        "function @next(%x: i32) -> i32 no_inline {{\n%r: i32 = add %x, 64\nreturn %r\n}}\n\
         function @f(%x: i32) -> i32 {{\n%k0: i32 = or %x, 1\n{}jump loop(%x)\n\
         loop(%at: i32):\n%a0: i32 = call @next(%at)\n{}%low: i32 = and %a8, 0xffff\n\
         %ends: i1 = icmp ult %low, 0x8000\nbranch %ends, done, loop(%a8)\ndone:\nreturn %a8\n}}",
        each(&|n| format!("%k{n}: i32 = mul %k{}, %k0\n", n - 1)),
        each(&|n| format!(
            "%b{n}: i32 = mul %a{}, %k{n}\n%a{n}: i32 = add %b{n}, 1\n",
            n - 1
        )),
    );
    let step = |x: u32, at: u32| {
        (2..=9).fold(at.wrapping_add(64), |a, n| {
            a.wrapping_mul((x | 1).wrapping_pow(n)).wrapping_add(1)
        })
    };
    check(&functions, |x| {
        std::iter::successors(Some(step(x, x)), |&at| Some(step(x, at)))
            .find(|at| at & 0x8000 == 0)
            .unwrap()
    });
    let listing = listing(&module(&functions), suite::target("gfx900"));
    let after_call = listing
        .split_once("s_swappc_b64")
        .unwrap()
        .1
        .split_once("s_cbranch")
        .unwrap()
        .0;
    assert!(after_call.matches("v_mov_b32").count() <= 2, "{listing}");
}

#[test]
fn a_kernel_has_the_lds_of_the_functions_that_it_reaches() {
    check(LDS_USERS, |id| id + 7);
    let object = compiled(&module(LDS_USERS), "gfx900");
    assert_eq!(
        ["k", "second", "plain"].map(|name| object.kernel(name).unwrap().descriptor.lds_bytes()),
        [384, 1000, 0]
    );
}

#[test]
fn the_stack_is_the_deepest_chain_of_frames_and_is_dynamic_where_that_is_unknown() {
    let frame = |name: &str, bytes: u32, calls: &str| {
        format!(
            "function @{name}(%x: i32) -> i32 no_inline {{\nslot $s size({bytes})\nstore $s, %x volatile\n{calls}return %x\n}}\n"
        )
    };
    let chains = frame("a", 1000, "")
        + &frame("b", 3000, "")
        + &frame("f", 200, "call @a(%x)\ncall @b(%x)\n");
    let allocates = "function @f(%x: i32) -> i32 {\n%p: ptr<private> = alloca %x\nreturn %x\n}";
    for target in ["gfx900", "gfx1100"] {
        let stack = |functions: &str| {
            let descriptor = compiled(&module(functions), target)
                .kernel("k")
                .unwrap()
                .descriptor;
            (descriptor.scratch_bytes(), descriptor.uses_dynamic_stack())
        };
        assert!(
            matches!(stack(&chains), (3200..3300, false)),
            "{:?}",
            stack(&chains)
        );
        assert!(stack(FACTORIAL).1 && stack(allocates).1);
        assert_eq!(
            stack("function @f(%x: i32) -> i32 no_inline {\nreturn %x\n}"),
            (0, false)
        );
    }
    assert!(
        error(&module(
            &(frame("a", 100_000, "") + &frame("f", 100_000, "call @a(%x)\n"))
        ))
        .contains("scratch")
    );
}

#[test]
fn only_large_functions_with_many_callers_stay_unasked() {
    let calls_left = |size: u32, callers: u32, attribute: &str| {
        let body: String = (0..size)
            .map(|at| format!("%x{} = mul i32 %x{at}, %x{}\n", at + 1, at / 2))
            .collect();
        let calls: String = (0..callers)
            .map(|at| format!("%y{} = call i32 @f(i32 %y{at})\n", at + 1))
            .collect();
        let source = format!(
            "define i32 @f(i32 %x0) {attribute} {{\n{body}ret i32 %x{size}\n}}\n\
             define amdgpu_kernel void @k(i32 %y0, ptr addrspace(1) %p) {{\n{calls}store i32 %y{callers}, ptr addrspace(1) %p\nret void\n}}"
        );
        listing(&source, suite::target("gfx900"))
            .matches("s_swappc_b64")
            .count()
    };
    assert_eq!(
        [calls_left(3, 1, "noinline"), calls_left(600, 12, "")],
        [1, 12]
    );
    assert_eq!(
        [
            calls_left(100, 60, ""),
            calls_left(600, 2, ""),
            calls_left(600, 12, "alwaysinline")
        ],
        [0; 3]
    );
}

#[test]
fn a_function_serves_one_denormal_mode() {
    let flushing = "kernel @flushes(%x: i32) flush_f32 {\ncall @f(%x)\nreturn\n}\n";
    let wished = module(&format!(
        "{flushing}function @f(%x: i32) -> i32 no_inline {{\nreturn %x\n}}"
    ));
    assert!(!listing(&wished, suite::target("gfx900")).contains("s_swappc_b64"));
    assert!(
        error(&module(&format!("{flushing}{FACTORIAL}"))).contains("treat denormals differently")
    );
}

#[test]
fn only_a_relocatable_object_exports_and_imports() {
    let source = "@tile = internal addrspace(3) global i32 poison\n@count = external addrspace(1) global i32\n\
        declare void @elsewhere(i32)\ndefine internal void @own() noinline {\nret void\n}\n\
        define void @offered() {\n%x = load i32, ptr addrspace(1) @count\ncall void @own()\ncall void @elsewhere(i32 %x)\nret void\n}\n\
        define internal void @needs_lds() {\nstore i32 1, ptr addrspace(3) @tile\nret void\n}\n";
    let object = Compiler::new()
        .relocatable(
            Source::new(source),
            &Build::O2.options(suite::target("gfx900")),
        )
        .unwrap();
    let object = CodeObject::parse(&object).unwrap();
    let mut names: Vec<_> = object
        .functions()
        .map(|function| function.name.as_str())
        .collect();
    names.sort_unstable();
    assert_eq!(names, ["offered", "own"]);
    assert!(rgcn_check::check(&object).findings.is_empty());
    let kernel = "define amdgpu_kernel void @k() {\ncall void @offered()\nret void\n}";
    assert!(error(&format!("{source}{kernel}")).contains("is not defined"));
    let imports = "rir 1\nvariable @x global imported\nkernel @k() {\nstore @x, i32 1\nreturn\n}";
    assert!(error(imports).contains("`x` is not defined"));
}

#[test]
fn the_checker_follows_calls() {
    let target = suite::target("gfx900");
    let listing = listing(&module(FACTORIAL), target);
    let findings = |listing: &str| {
        let object = CodeObject::parse(&rgcn_asm::assemble(listing, target).unwrap()).unwrap();
        rgcn_check::check(&object)
            .findings
            .into_iter()
            .map(|finding| (finding.rule, finding.root))
            .collect::<Vec<_>>()
    };
    assert_eq!(findings(&listing), []);
    // The function's last wait is for the registers that it restores, which only its callers read.
    let (before, after) = listing.split_at(
        listing[..listing.find("s_setpc_b64").unwrap()]
            .rfind("\ts_waitcnt")
            .unwrap(),
    );
    let hasty = findings(&format!("{before}{}", after.split_once('\n').unwrap().1));
    assert!(
        hasty.contains(&(rgcn_check::Rule::ReadBeforeWait, "k".to_owned())),
        "{hasty:?}"
    );
    let greedy = listing.replacen("\ts_setpc_b64", "\tv_mov_b32 v200, 0\n\ts_setpc_b64", 1);
    assert!(findings(&greedy).contains(&(rgcn_check::Rule::RegisterCount, "k".to_owned())));
}

#[test]
fn threads_and_line_tables_do_not_change_the_code() {
    let sums: String = (0..2500)
        .map(|at| format!("%x{}: i32 = mul %x{at}, %x0\n", at + 1))
        .collect();
    let kernel = |name| format!("kernel @{name}(%x0: i32) {{\n{sums}call @f(%x2500)\nreturn\n}}\n");
    let source = module(&(kernel("a") + &kernel("b") + FACTORIAL));
    let compile = |change: fn(&mut rgcn::Options)| {
        let mut options = Build::O2.options(suite::target("gfx1100"));
        change(&mut options);
        Compiler::new()
            .compile(Source::new(&source), &options)
            .unwrap()
            .into_bytes()
    };
    let plain = compile(|options| options.threads = 1);
    assert_eq!(compile(|options| options.threads = 2), plain);
    let [plain, with_lines] = [plain, compile(|options| options.line_tables = true)]
        .map(|bytes| CodeObject::parse(&bytes).unwrap());
    let function = |object: &CodeObject| {
        let function = object
            .functions()
            .find(|function| function.name == "f")
            .unwrap();
        (
            function.address,
            object.code_at(function.address).unwrap()[..function.size as usize].to_vec(),
        )
    };
    assert_eq!(function(&plain).1, function(&with_lines).1);
    assert!(
        with_lines
            .source_line(function(&with_lines).0 + 40)
            .is_some()
    );
}

#[test]
fn a_leaf_passes_over_the_vgprs_that_it_would_have_to_save() {
    let each = |line: &dyn Fn(u32) -> String| (1..=43).map(line).collect::<String>();
    let functions = format!(
        "variable @cell global size(4) align(4)\nfunction @f(%s0: i32) -> i32 no_inline {{\n\
         %at: ptr<flat> = spacecast @cell\n{}{}return %s0\n}}",
        each(&|n| format!("%v{n}: i32 = load %at volatile\n")),
        each(&|n| format!("store %at, %v{n} volatile\n")),
    );
    let text = listing(&module(&functions), suite::target("gfx942"));
    assert!(
        text.contains("v48") && !text.contains("scratch_store"),
        "{text}"
    );
    check(&functions, |id| id);
}

/// A flat atomic of 64 bits has a path for private memory, which no lane takes here.
#[test]
fn a_callee_without_a_frame_may_access_scratch() {
    let functions = "variable @cell global size(8) align(8)\n\
        function @count(%p: ptr<flat>) no_inline {\n\
        %old: i64 = atomic add %p, 1 relaxed(agent)\nreturn\n}\n\
        function @f(%n: i32) -> i32 {\n%p: ptr<flat> = spacecast @cell\ncall @count(%p)\nreturn %n\n}";
    let source = module(functions);
    assert!(listing(&source, suite::target("gfx1201")).contains("scratch_load_b64"));
    check(functions, |id| id);
}

#[test]
fn only_a_kernel_that_may_reach_another_object_gets_its_printf_buffer() {
    let has_buffer = |callee_body: &str| {
        let ir = format!(
            "declare void @elsewhere()
             define internal void @callee(ptr addrspace(1) %out) noinline {{
               %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
               %groups = load i32, ptr addrspace(4) %hidden
               store i32 %groups, ptr addrspace(1) %out
               {callee_body}
               ret void
             }}
             define amdgpu_kernel void @k(ptr addrspace(1) %out) {{
               call void @callee(ptr addrspace(1) %out)
               ret void
             }}"
        );
        let options = Build::O2.options(suite::target("gfx1100"));
        let object = rgcn::Compiler::new().relocatable(rgcn::Source::new(&ir), &options);
        String::from_utf8_lossy(&object.unwrap()).contains("hidden_printf_buffer")
    };
    assert!(has_buffer("call void @elsewhere()"));
    assert!(!has_buffer(""));
}
