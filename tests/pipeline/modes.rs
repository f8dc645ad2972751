//! What must hold in every rounding mode.

use rgcn_sim::{Device, Launch};
use rgcn_tests::builds::Build;
use rgcn_tests::random::Random;
use rgcn_tests::suite;

const ITEMS: usize = 4096;

fn division(bits: u32, mode: u32) -> String {
    format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %pairs) {{
  call void @llvm.set.rounding(i32 {mode})
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %first = shl i32 %group, 8
  %index = add i32 %first, %item
  %pa = getelementptr [2 x i64], ptr addrspace(1) %pairs, i32 %index, i32 0
  %pb = getelementptr [2 x i64], ptr addrspace(1) %pairs, i32 %index, i32 1
  %a = load i{bits}, ptr addrspace(1) %pa
  %b = load i{bits}, ptr addrspace(1) %pb
  %unsigned = udiv i{bits} %a, %b
  %signed = srem i{bits} %a, %b
  store i{bits} %unsigned, ptr addrspace(1) %pa
  store i{bits} %signed, ptr addrspace(1) %pb
  ret void
}}"
    )
}

/// Integers are divided by way of a float's reciprocal.
#[test]
fn integer_division_is_exact_in_every_rounding_mode() {
    let cases =
        Vec::from_iter((0..4).flat_map(|mode| [8, 16, 24, 32, 64].map(|bits| (bits, mode))));
    suite::check_all(
        &cases,
        |case| format!("{case:?}"),
        |&(bits, mode)| {
            let (mut random, mask) = (
                Random::named(&format!("{bits} {mode}")),
                u64::MAX >> (64 - bits),
            );
            let pairs = Vec::from_iter((0..ITEMS).map(|_| {
                let b = ((random.next_u64() & mask) >> random.below(bits.into())).max(1);
                // The hardest numerators are large, and lie beside a multiple.
                let a = (random.next_u64() | !(mask >> random.below(12).min(7))) & mask;
                [(a - a % b).wrapping_sub(random.below(2)) & mask, b]
            }));
            let code =
                Build::O2.compile(division(bits, mode).as_bytes(), suite::target("gfx942"))?;
            let mut device = Device::load(&code).unwrap();
            let buffer = device.alloc(&Vec::from_iter(
                pairs
                    .as_flattened()
                    .iter()
                    .flat_map(|word| word.to_le_bytes()),
            ));
            let launch = Launch::new("k", [ITEMS as u32, 1, 1], [256, 1, 1]).arg(buffer);
            device.launch(&launch).map_err(|error| error.to_string())?;
            let signed = |x: u64| (x << (64 - bits)) as i64 >> (64 - bits);
            for (&[a, b], found) in pairs.iter().zip(device.read(buffer).chunks(16)) {
                let expected =
                    [a / b, signed(a).wrapping_rem(signed(b)) as u64 & mask].map(u64::to_le_bytes);
                if found != expected.as_flattened() {
                    return Err(format!("{a} and {b} give {found:x?}"));
                }
            }
            Ok(())
        },
    );
}
