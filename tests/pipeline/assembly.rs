//! Inline assembly: each kind of constraint, on the simulator, which also checks the waits and
//! hazards that were added.

use rgcn::{Compiler, Source};
use rgcn_gpus::{Feature, Target};
use rgcn_sim::{Device, Launch};
use rgcn_tests::builds::Build;
use rgcn_tests::suite;

const LANES: u32 = 64;
const SCALAR: u32 = 1000;

/// A kernel that stores `%r ^ %x` for each lane, so that `%x` is live across the body. `%x` is
/// three times the lane's id, `%s` is uniform, and `%p` is the lane's word of the buffer, which
/// starts as 7.
fn module(body: &str) -> String {
    format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %s) \"amdgpu-flat-work-group-size\"=\"1,64\" {{\nentry:\n\
         %id = call i32 @llvm.amdgcn.workitem.id.x()\n%x = mul i32 %id, 3\n\
         %p = getelementptr i32, ptr addrspace(1) %out, i32 %id\n{body}\n\
         %mixed = xor i32 %r, %x\nstore i32 %mixed, ptr addrspace(1) %p\nret void\n}}"
    )
}

fn run(code: &[u8], expected: impl Fn(u32) -> u32) -> Result<(), String> {
    let mut device = Device::load(code).map_err(|error| error.to_string())?;
    let out = device.alloc(&7u32.to_le_bytes().repeat(LANES as usize));
    let launch = Launch::new("k", [LANES, 1, 1], [LANES, 1, 1])
        .arg(out)
        .arg(SCALAR);
    device.launch(&launch).map_err(|error| error.to_string())?;
    let results = device
        .read(out)
        .as_chunks()
        .0
        .iter()
        .map(|&word| u32::from_le_bytes(word));
    match (0..)
        .step_by(3)
        .zip(results)
        .find(|&(x, result)| result ^ x != expected(x))
    {
        Some((x, result)) => Err(format!("{x} gives {} and not {}", result ^ x, expected(x))),
        None => Ok(()),
    }
}

/// Runs a body in every build, and once more through the IR's text form.
fn check_on(is_wanted: impl Fn(Target) -> bool, body: &str, expected: impl Fn(u32) -> u32 + Sync) {
    let source = module(body);
    let targets = [
        "gfx803",
        "gfx900",
        "gfx942",
        "gfx950",
        "gfx1100",
        "gfx1100-wave64",
        "gfx1201",
    ]
    .map(suite::target);
    let targets: Vec<Target> = targets
        .into_iter()
        .filter(|&target| is_wanted(target))
        .collect();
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
                .map_err(|error| error.to_string())?;
            run(&Build::O2.compile(text.as_bytes(), target)?, &expected)
        },
    );
}

fn check(body: &str, expected: impl Fn(u32) -> u32 + Sync) {
    check_on(|_| true, body, expected);
}

#[test]
fn registers_and_constants() {
    let body = r#"%r = call i32 asm "v_mad_u32_u24 $0, $1, $2, ${3:n}", "=v,v,s,n"(i32 %x, i32 %s, i32 -5)"#;
    check(body, |x| x * SCALAR + 5);
}

#[test]
fn a_tied_input_outlives_the_statement() {
    check(
        r#"%r = call i32 asm "v_xor_b32 $0, 1, $0\0Av_mul_u32_u24 $0, $0, $2", "=v,0,v"(i32 %x, i32 %x)"#,
        |x| (x ^ 1) * x,
    );
}

#[test]
fn many_outputs_and_inputs() {
    let text: String = (0..5)
        .map(|at| format!("v_mul_u32_u24 ${at}, ${}, ${}\\0A", 5 + at, 10 + at))
        .collect();
    let factors: String = (1..=5).map(|factor| format!(", i32 {factor}")).collect();
    let mut body = format!(
        "%all = call {{i32, i32, i32, i32, i32}} asm \"{text}\", \"{}v,v,v,v,v,v,v,v,v,v\"(i32 %x, i32 %id, i32 %s, i32 %x, i32 %s{factors})\n%sum0 = add i32 0, 0",
        "=&v,".repeat(5)
    );
    for at in 0..5 {
        body += &format!(
            "\n%part{at} = extractvalue {{i32, i32, i32, i32, i32}} %all, {at}\n%sum{} = add i32 %sum{at}, %part{at}",
            at + 1
        );
    }
    check(&(body + "\n%r = add i32 %sum5, 0"), |x| {
        5 * x + x / 3 * 2 + 8 * SCALAR
    });
}

#[test]
fn fixed_registers_and_clobbers() {
    let body = r#"%r = call i32 asm sideeffect "s_lshl_b32 s9, s20, 1\0Av_mov_b32 v0, s9\0Av_mov_b32 v1, 0\0Av_mov_b32 v2, 0\0Av_xor_b32 v3, v0, v40",
        "={v3},{v40},{s20},~{v[0:2]},~{s4},~{s5},~{s6},~{s7},~{s8},~{s9}"(i32 %x, i32 %s)"#;
    check(body, |x| x ^ (2 * SCALAR));
}

#[test]
fn every_sgpr_may_be_clobbered() {
    let text: String = (0..102)
        .map(|index| format!("s_mov_b32 s{index}, -1\\0A"))
        .collect();
    let clobbers: Vec<String> = (0..102).map(|index| format!("~{{s{index}}}")).collect();
    check(
        &format!(
            "call void asm sideeffect \"{text}\", \"{}\"()\n%r = add i32 %s, %x",
            clobbers.join(",")
        ),
        |x| SCALAR + x,
    );
}

#[test]
fn an_operand_may_take_the_scratch_descriptors_place_unless_the_kernel_spills() {
    let body = r#"%all = load volatile <32 x i32>, ptr addrspace(1) %p
        %r = call i32 asm sideeffect "s_mov_b32 $0, 1", "={s1}"()
        store volatile <32 x i32> %all, ptr addrspace(1) %p"#;
    let compile = |build: Build| build.compile(module(body).as_bytes(), suite::target("gfx900"));
    compile(Build::O2).unwrap();
    assert!(
        compile(Build::Spilling)
            .unwrap_err()
            .contains("s[0:3] cannot hold an operand")
    );
}

#[test]
fn wide_operands_and_scalar_results() {
    let body = r#"%wide = zext i32 %s to i64
        %shifted = call i64 asm "s_lshl_b64 $0, $1, 30", "=s,s"(i64 %wide)
        %count = and i32 %x, 7
        %both = call <2 x i32> asm "v_lshrrev_b64 $0, $1, $2", "=v,v,v"(i32 %count, i64 %shifted)
        %r = extractelement <2 x i32> %both, i32 1"#;
    check(body, |x| SCALAR >> 2 >> (x & 7));
}

#[test]
fn lane_masks() {
    let body = r#"%small = call i1 asm "v_cmp_gt_u32_e64 $0, 50, $1", "=s,v"(i32 %x)
        %odd = trunc i32 %x to i1
        %either = or i1 %small, %odd
        %r = call i32 asm "v_cndmask_b32_e64 $0, 4, 9, $1", "=v,s"(i1 %either)"#;
    check(body, |x| if x < 50 || x % 2 == 1 { 9 } else { 4 });
}

#[test]
fn loops_and_labels() {
    let body = r#"%pair = call {i32, i32} asm "s_mov_b32 $1, 4\0A1: v_lshlrev_b32 $0, 1, $0\0As_sub_u32 $1, $1, 1\0As_cbranch_scc1 done${:uid}\0As_branch 1b\0Adone${:uid}:", "=v,=s,0"(i32 %x)
        %r = extractvalue {i32, i32} %pair, 0"#;
    check(body, |x| x << 5);
}

#[test]
fn a_scalar_result_leaves_a_divergent_loop() {
    let body = r#"br label %loop
        loop:
        %count = phi i32 [0, %entry], [%r, %loop]
        %r = call i32 asm "s_add_u32 $0, $1, 8", "=s,s"(i32 %count)
        %again = icmp ult i32 %r, %x
        br i1 %again, label %loop, label %exit
        exit:"#;
    check(body, |x| x.next_multiple_of(8).max(8));
}

#[test]
fn waits_and_wait_states_are_added() {
    let text =
        r"flat_load_dword $0, $1\0Av_xor_b32 $0, $0, $2\0Av_mov_b32 $0, $0 quad_perm:[1,0,3,2]";
    let body = format!(
        r#"%r = call i32 asm "{text}", "=&v,v,v,~{{memory}}"(ptr addrspace(1) %p, i32 %x)"#
    );
    check(&body, |x| 7 ^ (((x / 3) ^ 1) * 3));
}

#[test]
fn a_memory_clobber_is_seen() {
    let body = r#"%before = load i32, ptr addrspace(1) %p
        call void asm "flat_store_dword $0, $1", "v,v,~{memory}"(ptr addrspace(1) %p, i32 %x)
        %after = load i32, ptr addrspace(1) %p
        %r = add i32 %before, %after"#;
    check(body, |x| 7 + x);
}

#[test]
fn m0_and_agprs() {
    check(
        r#"%r = call i32 asm "v_xor_b32 $0, $1, $2", "=v,{m0},v"(i32 %s, i32 %x)"#,
        |x| SCALAR ^ x,
    );
    let body = r#"%r = call i32 asm "v_accvgpr_mov_b32 $0, $1", "=a,a"(i32 %id)"#;
    check_on(|target| target.has(Feature::Mfma), body, |x| x / 3);
}

fn listing(body: &str, label: &str) -> String {
    let options = Build::O2.options(suite::target(label));
    Compiler::new()
        .assembly(Source::new(&module(body)), &options)
        .unwrap()
}

#[test]
fn a_pair_whose_sources_share_a_parity_is_split_on_gfx11() {
    // The second half reads what the first overwrites.
    let body = r#"%two = call {i32, i32} asm "v_dual_mov_b32 v10, v12 :: v_dual_mov_b32 v11, v10", "={v10},={v11},{v12},0"(i32 %x, i32 %s)
        %a = extractvalue {i32, i32} %two, 0
        %b = extractvalue {i32, i32} %two, 1
        %r = sub i32 %b, %a"#;
    check_on(
        |target| target.has(Feature::Vopd) && !target.is_wave64(),
        body,
        |x| SCALAR - x,
    );
    let pair = "v_dual_mov_b32 v10, v12 :: v_dual_mov_b32 v11, v10";
    assert_eq!(
        ["gfx1100", "gfx1201"].map(|label| listing(body, label).contains(pair)),
        [false, true]
    );
}

#[test]
fn a_faulty_op_sel_is_replaced_on_gfx950() {
    let body = |text: &str| {
        format!(
            r#"%f = uitofp i32 %x to float
            %v = insertelement <2 x float> <float 2.0, float poison>, float %f, i32 1
            %w = call <2 x float> asm "{text}", "=v,v"(<2 x float> %v)
            %low = extractelement <2 x float> %w, i32 0
            %high = extractelement <2 x float> %w, i32 1
            %sum = call float @llvm.fma.f32(float %high, float 3.0, float %low)
            %r = fptosi float %sum to i32"#
        )
    };
    let has_packed_f32 = |target: Target| target.has(Feature::PackedF32);
    let product = body("v_pk_mul_f32 $0, $1, $1 op_sel:[0,1]");
    check_on(has_packed_f32, &product, |x| 2 * x + 3 * x * x);
    assert!(listing(&product, "gfx950").contains("op_sel:[1,0]"));
    let fma = body("v_pk_fma_f32 $0, $1, $1, $1 op_sel:[0,0,1] op_sel_hi:[1,1,0] neg_lo:[1,0,0]");
    check_on(has_packed_f32, &fma, |x| (x + 3 * (x * x + 2)) - 4);
    assert_eq!(
        ["gfx942", "gfx950"].map(|label| listing(&fma, label).contains("v_pk_fma")),
        [true, false]
    );
}

#[test]
fn releasing_the_vgprs_follows_a_nop() {
    let body = r#"%r = call i32 asm sideeffect "s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)", "=s"()"#;
    assert!(listing(body, "gfx1100").contains("s_nop 0\n\ts_sendmsg"));
}

#[test]
fn an_instruction_that_meets_an_erratum_is_refused_where_it_does() {
    for (text, faulty, sound, rule) in [
        (
            "v_dot2_f32_f16 $0, $1, $1, 0 op_sel:[1,0,0]",
            "gfx942",
            "gfx906",
            "dot-op-sel",
        ),
        (
            "scratch_load_dword $0, off, s8 offset:-4",
            "gfx900",
            "gfx1030",
            "negative-scratch-offset",
        ),
    ] {
        let source = module(&format!("%r = call i32 asm \"{text}\", \"=v,v\"(i32 %x)"));
        let compile = |label| {
            Compiler::new().compile(
                Source::new(&source),
                &Build::O2.options(suite::target(label)),
            )
        };
        assert!(
            compile(faulty).unwrap_err().message().contains(rule),
            "{text}"
        );
        compile(sound).unwrap();
    }
    for (source, is_refused) in [("1.0", true), ("0x1234", false), ("s8", false)] {
        let source = module(&format!(
            "%r = call i32 asm \"v_s_rcp_f16 $0, {source}\", \"=s\"()"
        ));
        let error = Build::O2
            .compile(source.as_bytes(), suite::target("gfx1201"))
            .err();
        assert_eq!(
            error.is_some_and(|error| error.contains("scalar-trans-constant")),
            is_refused
        );
    }
}

#[test]
fn faults_are_errors_with_a_place() {
    for (text, constraints, expected) in [
        (
            r"s_nop 0\0A  v_frob $0",
            "=v,v",
            "unknown instruction `v_frob`, at 2:3 of the inline assembly: `v_frob $0`",
        ),
        (
            "s_mov_b32 $0, ${1}",
            "=s,v",
            "at 1:15 of the inline assembly",
        ),
        ("v_mov_b32 $0, $2", "=v,v", "`$2` is not an operand"),
        ("s_branch away", "=v,v", "there is no label `away`"),
        (
            "s_load_dword s8, s[4:5], -4",
            "=v,v",
            "offset must not be negative",
        ),
        ("s_nop 0", "=v,n", "must be a constant"),
        ("s_nop 0", "=v,q", "the constraint `q`"),
        ("s_nop 0", "=v", "the constraints do not match"),
        ("s_nop 0", "=a,v", "gfx900 has no AGPRs"),
        ("s_nop 0", "={v[0:1]},v", "v[0:1] cannot hold"),
    ] {
        let source = module(&format!(
            "%r = call i32 asm \"{text}\", \"{constraints}\"(i32 %x)"
        ));
        let error = Build::O2
            .compile(source.as_bytes(), suite::target("gfx900"))
            .unwrap_err();
        assert!(
            error.starts_with("6:") && error.contains(expected),
            "{error}"
        );
    }
}
