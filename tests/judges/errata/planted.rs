//! The judges notice faults that are put there on purpose.

use super::disassembly::attributes;
use super::{Code, Function, disassemble, passes, scan};
use rgcn_check::object::CodeObject;
use rgcn_gpus::Target;
use rgcn_tests::builds::Build;
use rgcn_tests::tools::LLVM_MC;
use rgcn_tests::{kernels, llvm, suite};

/// A kernel of these instructions, which have semicolons between them, as LLVM assembles and
/// disassembles it.
fn kernel(code: &str, target: Target) -> Function {
    let (cpu, attributes) = (format!("-mcpu={}", target.name()), attributes(target));
    let listing = format!("{}\ns_endpgm\n", code.replace(';', "\n"));
    let arguments = [
        "-triple",
        llvm::TRIPLE,
        &cpu,
        &attributes,
        "-filetype=obj",
        "-o",
        "-",
    ];
    let object = llvm::cached_run(LLVM_MC, &arguments, listing.as_bytes()).unwrap();
    let file = object::File::parse(&*object).unwrap();
    let text = object::Object::section_by_name(&file, ".text").unwrap();
    let bytes = object::ObjectSection::data(&text).unwrap().to_vec();
    disassemble(
        &[Code {
            name: "k".to_owned(),
            is_kernel: true,
            bytes,
        }],
        target,
    )
    .unwrap()
    .remove(0)
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_scan_finds_each_erratum() {
    let dense = "v_mfma_f32_16x16x16_f16 v[0:3], v[4:5], v[6:7], v[0:3]";
    let single = "v_mfma_f32_16x16x4_f32 v[0:3], v4, v5, v[0:3]";
    // Each is wrong with the first text in place of `@`, and right with the second.
    let cases = [
        (
            "vopd-parity",
            "gfx1100",
            "v_dual_add_f32 v1, 1.0, v5 :: v_dual_add_f32 v2, 1.0, @",
            "v7",
            "v6",
        ),
        (
            "vopd-parity",
            "gfx1151",
            "v_dual_mov_b32 v1, v4 :: v_dual_mov_b32 v2, @",
            "v6",
            "s6",
        ),
        (
            "packed-f32-op-sel",
            "gfx950",
            "v_pk_mul_f32 v[0:1], v[2:3], v[4:5] op_sel:@",
            "[0,1]",
            "[1,1]",
        ),
        (
            "packed-f32-op-sel",
            "gfx950",
            "v_pk_fma_f32 v[0:1], v[2:3], v[4:5], v[6:7] op_sel:@",
            "[0,0,1]",
            "[1,0,0]",
        ),
        (
            "dot-op-sel",
            "gfx1100",
            "v_dot2_f32_f16 v0, v1, v2, v3 op_sel_hi:@",
            "[1,0,1]",
            "[1,1,1]",
        ),
        (
            "scalar-trans-constant",
            "gfx1201",
            ".long 0xd6810000, @",
            "0xf2",
            "0x1",
        ),
        (
            "negative-scalar-offset",
            "gfx900",
            "s_load_dword s0, s[2:3], @",
            "-16",
            "16",
        ),
        (
            "negative-scalar-offset",
            "gfx1201",
            "s_load_b32 s0, s[2:3], @",
            "-16",
            "s4 offset:-16",
        ),
        (
            "shift-amount",
            "gfx942",
            "v_lshlrev_b64 v[2:3], v7, v[2:3]; v_mov_b32 @, 0",
            "v6",
            "v8",
        ),
        (
            "mfma-chain",
            "gfx942",
            &format!("{dense}; s_nop @; {single}"),
            "3",
            "4",
        ),
        (
            "mfma-chain",
            "gfx950",
            &format!("{dense}; s_cbranch_scc0 1f; s_nop 7; 1: s_nop @; {single}"),
            "3",
            "4",
        ),
        (
            "partial-write",
            "gfx942",
            "v_fma_mixlo_f16 v1, v0, v0, v0; v_add_u32 v0, 1, @",
            "v1",
            "v2",
        ),
        (
            "wide-store-data",
            "gfx950",
            "buffer_store_dwordx4 v[4:7], off, s[0:3], s4; v_mov_b32 @, 0",
            "v7",
            "v8",
        ),
        (
            "vmem-scalar",
            "gfx700",
            "v_readfirstlane_b32 s4, v0; s_nop @; buffer_load_dword v1, off, s[0:3], s4",
            "3",
            "4",
        ),
    ];
    let find = |&(rule, name, code, wrong, right): &(&str, &str, &str, &str, &str)| {
        let rules = |text| -> Vec<String> {
            let function = kernel(&code.replace('@', text), suite::target(name));
            scan::scan(&function, name)
                .into_iter()
                .map(|complaint| complaint.text)
                .collect()
        };
        let found = [rules(wrong), rules(right)];
        if found == [vec![rule], vec![]] {
            Ok(())
        } else {
            Err(format!("found {found:?}"))
        }
    };
    suite::check_all(&cases, |case| format!("{} on {}", case.0, case.1), find);
}

#[test]
#[ignore = "needs LLVM 22 with its libraries"]
fn each_of_llvms_passes_has_its_say() {
    let cases = [
        (
            "gfx700",
            "s_load_dword s0, s[2:3], 0x1000; @; s_mov_b32 s1, s0",
            "s_waitcnt 0",
            "lgkmcnt(0)",
        ),
        (
            "gfx900",
            "s_mov_b32 vcc_lo, 0; @; s_cbranch_vccz 1f; s_nop 0; 1:",
            "s_mov_b64 vcc, vcc",
            "S_MOV_B64",
        ),
        (
            "gfx1030",
            "global_atomic_fmax v[0:1], v2, off; @; s_denorm_mode 15",
            "s_nop 2",
            "s_nop 2",
        ),
        (
            "gfx1100",
            "v_rcp_f32 v0, v1; @; v_mul_f32 v2, v0, v0",
            "s_waitcnt_depctr 0xfff",
            "va_vdst(0)",
        ),
        (
            "gfx1201",
            "1: @; v_mov_b32 v0, s2; s_mov_b32 s2, 0; s_cbranch_scc0 1b",
            "s_wait_alu 0xfffe",
            "sa_sdst(0)",
        ),
    ];
    let judge = |&(name, code, cure, added): &(&str, &str, &str, &str)| {
        let target = suite::target(name);
        let found = passes::judge(
            &["", cure].map(|text| kernel(&code.replace('@', text), target)),
            target,
        )?;
        match [&found[0][..], &found[1][..]] {
            [[complaint], []] if complaint.text.contains(added) => Ok(()),
            _ => Err(format!("found {found:?}")),
        }
    };
    suite::check_all(&cases, |case| case.0.to_owned(), judge);

    // `v_add_f32 v0, s0, s1`, with two SGPRs on the constant bus.
    let target = suite::target("gfx900");
    let functions = ["", "s_nop 0; .long 0xd1010000, 0x200", ""].map(|code| kernel(code, target));
    let found = passes::judge(&functions, target).unwrap();
    assert_eq!(found.iter().map(Vec::len).collect::<Vec<_>>(), [0, 1, 0]);
    assert!(
        found[1][0].index == 1 && found[1][0].text.contains("constant bus"),
        "{found:?}"
    );
}

#[test]
#[ignore = "needs LLVM 22 with its libraries"]
fn llvm_restores_the_waits_and_nops_deleted_from_our_code() {
    let target = suite::target("gfx942");
    let softmax = kernels::all()
        .into_iter()
        .find(|kernel| kernel.name == "softmax")
        .unwrap();
    let object =
        CodeObject::parse(&Build::O2.compile(softmax.ir.as_bytes(), target).unwrap()).unwrap();
    let intact = disassemble(&Code::all("softmax", &object), target)
        .unwrap()
        .remove(0);
    let without = |gap: usize| {
        let mut function = intact.clone();
        function.instructions.remove(gap);
        let targets = function
            .instructions
            .iter_mut()
            .filter_map(|instruction| instruction.target.as_mut());
        targets.for_each(|target| *target -= usize::from(*target > gap));
        function
    };
    for mnemonic in ["s_waitcnt", "s_nop"] {
        let gaps: Vec<usize> = (0..intact.instructions.len())
            .filter(|&at| intact.instructions[at].mnemonic() == mnemonic)
            .collect();
        assert!(gaps.len() > 1, "the kernel needs several of {mnemonic}");
        let found = passes::judge(
            &Vec::from_iter(gaps.iter().map(|&gap| without(gap))),
            target,
        )
        .unwrap();
        for (gap, complaints) in gaps.into_iter().zip(found) {
            assert!(
                !complaints.is_empty(),
                "{}",
                intact.describe(gap, "LLVM does not miss this")
            );
        }
    }
}
