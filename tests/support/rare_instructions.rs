//! Single instructions that few kernels have, on the simulator and on another executor.

use crate::element::Element;
use crate::random::Random;
use crate::trial::{self, Buffers, Trial};
use crate::{llvm, suite};
use rgcn_gpus::Target;
use rgcn_isa::{Opcode, samples};

/// Runs a code object somewhere other than on the simulator.
pub type Executor = fn(&[u8], &Trial) -> Result<Buffers, String>;

/// The opcodes with one of these in their names run as [`samples::plain`] has them.
const ARITHMETIC: [&str; 14] = [
    "v_cvt_scalef32",
    "v_cvt_sr",
    "v_cvt_pk_bf16",
    "v_cvt_pk_f16",
    "v_cvt_f32_bf16",
    "v_cvt_off",
    "_fp8_f32",
    "v_prng",
    "v_ashr_pk",
    "v_dot2c_f32_bf16",
    "v_dot2_f16",
    "v_dot4_f32",
    "v_smfmac",
    "v_mqsad_u32",
];

const FILL_LDS: &str = "ds_write_b128 v128, v[64:67]; s_waitcnt lgkmcnt(0)";
const FROM_LDS: &str = "s_waitcnt vmcnt(0); ds_read_b128 v[32:35], v128";

/// Code that has 16 times the lane's number in v128, the input's address in s[20:21], and 0 in M0.
fn by_hand(target: Target) -> Vec<String> {
    let from_lds = |load| format!("{FILL_LDS}; {load}");
    let to_lds = |size| {
        let descriptor = "s_mov_b32 s22, 1024; s_mov_b32 s23, 0x20000";
        let loads = [
            format!("global_load_lds_{size} v128, s[20:21]"),
            format!("{descriptor}; buffer_load_{size} v128, s[20:23], 0 offen lds"),
        ];
        loads.map(|load| format!("{FILL_LDS}; {load}; {FROM_LDS}"))
    };
    match target.name() {
        "gfx950" => [
            "ds_read_b64_tr_b4 v[32:33], v128",
            "ds_read_b96_tr_b6 v[32:34], v128",
            "ds_read_b64_tr_b8 v[32:33], v128",
            "ds_read_b64_tr_b16 v[32:33], v128",
            "ds_append v32 offset:8; ds_read_b32 v33, v128 offset:8",
            "ds_consume v32 offset:8; ds_read_b32 v33, v128 offset:8",
            "v_permlane16_swap_b32 v32, v33",
            "v_permlane32_swap_b32 v32, v33",
            "v_bitop3_b32 v32, v64, v96, v0 bitop3:0x9c",
            "v_cvt_scalef32_pk_fp4_f32 v32, v64, v96, v0 op_sel:[0,0,1,1]",
            "v_cvt_scalef32_sr_fp8_f32 v32, v64, v96, v0 op_sel:[0,0,0,1]",
            "v_cvt_scalef32_f32_fp8 v32, v64, v96 op_sel:[1,0,0]",
        ]
        .map(from_lds)
        .into_iter()
        .chain(["ubyte", "ushort", "dword", "dwordx3", "dwordx4"].into_iter().flat_map(to_lds))
        .collect(),
        _ => Vec::from([
            "global_load_tr_b128 v[32:35], v128, s[20:21]",
            "global_load_tr_b64 v[32:33], v128, s[20:21]",
            "v_permlane16_var_b32 v32, v64, v96",
            "v_permlanex16_var_b32 v32, v64, v96",
            "ds_bpermute_fi_b32 v32, v64, v96",
            "v_dot2_bf16_bf16 v32, v64, v96, v0",
            "v_readlane_b32 s22, v64, 0; s_wqm_b32 s22, s22; v_mov_b32 v32, s22",
            "v_readlane_b32 s22, v64, 0; s_quadmask_b32 s22, s22; v_mov_b32 v32, s22",
            "v_readlane_b32 s22, v64, 0; s_bitreplicate_b64_b32 s[22:23], s22; v_mov_b32 v32, s22",
            "s_round_mode 1; v_mul_f32 v32, v64, v96; s_round_mode 0",
        ].map(|code| code.replace("; ", "; s_wait_alu 0; "))),
    }
}

/// Each lane has 32 dwords of input at each of v0, v32, v64 and v96, and stores those at v32.
fn module(code: &str) -> String {
    let code = code.replace(';', "\\0A");
    format!(
        r#"@lds = addrspace(3) global [512 x i32] poison, align 16
        define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) #0 {{
          %lane = call i32 @llvm.amdgcn.workitem.id.x()
          %offset = shl i32 %lane, 4
          %from = getelementptr [4 x <32 x i32>], ptr addrspace(1) %in, i32 %lane
          %a = load <32 x i32>, ptr addrspace(1) %from
          %from.b = getelementptr <32 x i32>, ptr addrspace(1) %from, i32 1
          %b = load <32 x i32>, ptr addrspace(1) %from.b
          %from.c = getelementptr <32 x i32>, ptr addrspace(1) %from, i32 2
          %c = load <32 x i32>, ptr addrspace(1) %from.c
          %to = getelementptr <32 x i32>, ptr addrspace(1) %out, i32 %lane
          %old = load <32 x i32>, ptr addrspace(1) %to
          %new = call <32 x i32> asm sideeffect "s_waitcnt 0\0As_nop 7\0As_mov_b32 m0, $7\0As_nop 7\0A{code}\0As_waitcnt 0\0As_nop 15\0As_nop 7",
            "={{v[32:63]}},0,{{v[64:95]}},{{v[96:127]}},{{v[0:31]}},{{v128}},{{s[20:21]}},{{s24}},~{{s[22:23]}}"
            (<32 x i32> %old, <32 x i32> %a, <32 x i32> %b, <32 x i32> %c, i32 %offset, ptr addrspace(1) %in, ptr addrspace(3) @lds)
          store <32 x i32> %new, ptr addrspace(1) %to
          ret void
        }}
        attributes #0 = {{ "amdgpu-no-implicitarg-ptr" "amdgpu-flat-work-group-size"="1,64" }}"#
    )
}

/// A dword that is finite and of modest size in every float format, from f32 down to fp8.
fn modest(random: &mut Random) -> u64 {
    let mut half = || random.next_u64() & 0x80bf | (0x3e + random.next_u64() % 3) << 8;
    half() << 16 | half()
}

/// The outer error is ours or LLVM's, and the inner one a difference.
fn compare(target: Target, code: &str, executor: Executor) -> Result<Result<(), String>, String> {
    let lanes = target.wave_size();
    // Sums of floats are rounded in another order there.
    let (element, cancelled) = match code {
        _ if code.contains("v_dot2_f16") => (Element::F16, 4.0),
        _ if code.contains("mac_f32") || code.contains("_f32_") && code.contains("v_dot") => {
            (Element::F32, 64.0)
        }
        _ => (Element::I32, 0.0),
    };
    let mut random = Random::named("instructions");
    let mut dwords = |count| Element::I32.pack((0..count * lanes).map(|_| modest(&mut random)));
    let trial = Trial::new("k", [1; 3], [lanes, 1, 1])
        .bytes(Element::I32, dwords(128))
        .bytes(element, dwords(32))
        .cancelling(cancelled);
    let code_object = llvm::code_object(module(code).as_bytes(), target)?;
    let ours = trial.run(&mut trial::load(&code_object)?)?;
    assert!(trial.changed(&ours), "{code}");
    Ok(executor(&code_object, &trial).and_then(|theirs| trial.compare(&ours, &theirs)))
}

/// Runs the cases whose names contain one of `chosen`. Each of `differences` is also a part of some
/// names, with what the executor does in those. They must differ, and the rest agree.
pub fn compare_all(executor: Executor, chosen: &[&str], differences: &[(&str, &str)]) {
    let mut cases = Vec::new();
    for target in ["gfx950", "gfx1201"].map(suite::target) {
        let is_chosen = |opcode: &&Opcode| {
            opcode.is_available(target)
                && ARITHMETIC.iter().any(|word| opcode.name().contains(word))
        };
        let texts = Opcode::ALL.iter().filter(is_chosen).map(|&opcode| {
            let text = samples::plain(opcode, target).display(target).to_string();
            text.replace(" a[", " v[").replace(".l", "")
        });
        cases.extend(texts.chain(by_hand(target)).map(|code| (target, code)));
    }
    let name = |(target, code): &(Target, String)| format!("{target}: {code}");
    cases
        .retain(|case| suite::wants(case.0) && chosen.iter().any(|part| name(case).contains(part)));
    let cases = suite::sample(cases, usize::MAX, name);
    let agreed = suite::check_all(&cases, name, |case| {
        let known = differences
            .iter()
            .find(|(part, _)| name(case).contains(part));
        match (compare(case.0, &case.1, executor)?, known) {
            (Ok(()), Some((_, why))) => Err(format!("agrees, although {why}")),
            (Err(_), Some(_)) => Ok(0),
            (agreement, None) => agreement.map(|()| 1),
        }
    });
    println!(
        "{} of {} cases agree",
        agreed.iter().sum::<usize>(),
        cases.len()
    );
}
