use rgcn_check::object::CodeObject;
use rgcn_gpus::Target;

use crate::{assemble, declared_target};

const KERNEL: &str = r#"
.amdgcn_target "amdgcn-amd-amdhsa--gfx900"
LANES = 4 * 16
.globl k
.p2align 8
.type k,@function
k:  s_getpc_b64 s[0:1]
    s_add_u32 s0, s0, table@rel32@lo+4
    s_addc_u32 s1, s1, table@rel32@hi+12
1:  s_sub_u32 s2, s2, LANES // inline
    s_cbranch_scc1 1f
    s_branch 1b
1:  s_endpgm
.size k, . - k

.rodata
.amdhsa_kernel k
  .amdhsa_next_free_vgpr k.vgprs
  .amdhsa_next_free_sgpr 3
.end_amdhsa_kernel
table: .short 1, -2
.data
.globl pointer
pointer: .quad table + 2
.set k.vgprs, max(5, 9)

.amdgpu_metadata
amdhsa.kernels: []
note: 'it''s; "fine'
.end_amdgpu_metadata
"#;

#[test]
fn a_kernel_with_data_loads() {
    let object =
        CodeObject::parse(&assemble(KERNEL, declared_target(KERNEL).unwrap()).unwrap()).unwrap();
    let (kernel, table) = (
        object.kernel("k").unwrap(),
        object.symbol("table").unwrap().address,
    );
    assert_eq!(kernel.descriptor.allocated_vectors(kernel.target), (12, 0));
    let code = &object.image[kernel.code.start as usize..kernel.code.end as usize];
    let words: Vec<u32> = code
        .as_chunks()
        .0
        .iter()
        .map(|&word| u32::from_le_bytes(word))
        .collect();
    let distance = table.wrapping_sub(kernel.code.start + 4) as u32;
    assert_eq!(
        words[2..],
        [
            distance,
            0x8201_ff01,
            u32::MAX,
            0x8082_c002,
            0xbf85_0001,
            0xbf82_fffd,
            0xbf81_0000
        ]
    );
    assert_eq!(object.image[table as usize..][..4], [1, 0, 0xfe, 0xff]);
    let pointer = object.symbol("pointer").unwrap().address as usize;
    assert_eq!(
        object.relocated(1 << 40)[pointer..][..8],
        ((1 << 40) + table + 2).to_le_bytes()
    );
    assert_eq!(
        object.metadata.unwrap().get("note").unwrap().as_str(),
        Some("it's; \"fine")
    );
}

#[test]
fn an_error_has_its_line_and_column() {
    for (text, expected) in [
        ("s_nop 0\n a: v_frob", "2:5: unknown instruction `v_frob`"),
        ("s_branch nowhere", "1:1: `nowhere` is not defined"),
        (
            "s_branch far\n.fill 40000, 4\nfar:",
            "1:1: a branch cannot reach `far`",
        ),
        ("a:\na:", "2:1: `a` is already defined"),
        (".macro m", "1:1: the directive `.macro` is not supported"),
        (".byte 1, 256", "1:9: this does not fit in 8 bits"),
        (".zero 0xffffffff", "1:7: the section is too large"),
        (
            ".rodata\ns_nop 0",
            "2:1: an instruction must be in `.text`, at a multiple of four bytes",
        ),
        (
            ".rodata\na: .quad a",
            "2:10: the loader writes addresses only into a writable section of data",
        ),
        (
            ".amdgcn_target \"gfx906\"",
            "1:16: the listing is for gfx906, not for gfx900",
        ),
        (
            "k:\n.amdhsa_kernel k\n.amdhsa_tg_split 1",
            "3:1: a descriptor for gfx900 has no `.amdhsa_tg_split`",
        ),
        (
            ".set a, b + 1\n.set b, a + 1",
            "2:14: the values of the symbols do not settle",
        ),
        (
            ".amdgpu_metadata\na: &x 1\nb: *x\n.end_amdgpu_metadata",
            "3:4: YAML aliases are not supported",
        ),
    ] {
        assert_eq!(
            assemble(text, Target::parse("gfx900").unwrap())
                .unwrap_err()
                .to_string(),
            expected
        );
    }
}

#[test]
fn a_truncated_listing_is_an_error_or_a_file_that_loads() {
    let target = declared_target(KERNEL).unwrap();
    for end in 0..KERNEL.len() {
        if let Ok(bytes) = assemble(&KERNEL[..end], target) {
            assert!(CodeObject::parse(&bytes).is_ok(), "{}", &KERNEL[..end]);
        }
    }
}
