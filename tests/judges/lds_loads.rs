//! LLVM's code for a load into LDS, with and without the wait that follows it.

use rgcn_check::Rule;
use rgcn_tests::element::Element;
use rgcn_tests::trial::{self, Trial};
use rgcn_tests::{llvm, suite};

/// Two waves each load their half of a tile, and read the other's.
const REVERSE: &str = r#"
@tile = internal addrspace(3) global [128 x i32] poison
define amdgpu_kernel void @k(ptr addrspace(1) %data) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(1) %data, i32 %id
  %first = call i32 @llvm.amdgcn.readfirstlane(i32 %id)
  %slots = getelementptr i32, ptr addrspace(3) @tile, i32 %first
  call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %own, ptr addrspace(3) %slots, i32 4, i32 0, i32 0)
  call void @llvm.amdgcn.s.waitcnt(i32 0)
  call void @llvm.amdgcn.s.barrier()
  %mirrored = sub i32 127, %id
  %other = getelementptr i32, ptr addrspace(3) @tile, i32 %mirrored
  %value = load i32, ptr addrspace(3) %other
  store i32 %value, ptr addrspace(1) %own
  ret void
}"#;

#[test]
#[ignore = "needs LLVM 22"]
fn both_judges_miss_the_wait_after_a_load_into_lds() {
    let trial = Trial::new("k", [1; 3], [128, 1, 1]).numbers(Element::I32, (0..128).map(f64::from));
    for target in ["gfx90a", "gfx942", "gfx950", "gfx1030"].map(suite::target) {
        let judge = |listing: &str| {
            let mut device = trial::load(&llvm::assemble(listing, target).unwrap()).unwrap();
            let findings = rgcn_check::check(device.object()).findings;
            (
                Vec::from_iter(findings.iter().map(|finding| finding.rule)),
                trial.run(&mut device),
            )
        };
        let listing = llvm::assembly(REVERSE.as_bytes(), target).unwrap();
        assert_eq!(
            judge(&listing),
            (vec![], Ok(vec![Element::I32.pack((0..128).rev())]))
        );

        let lines = listing.lines().filter(|line| !line.contains("vmcnt(0)"));
        let (rules, outcome) = judge(&lines.flat_map(|line| [line, "\n"]).collect::<String>());
        assert_eq!(rules, [Rule::LdsBeforeWait], "{target}");
        assert!(
            outcome.unwrap_err().contains("the load into LDS"),
            "{target}"
        );
    }
}
