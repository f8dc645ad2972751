//! What a callee leaves in every register, in every lane.
//!
//! The caller is one statement of assembly. It fills the registers, calls with some lanes off, and
//! stores them all.

use super::{clobbers, load, object, targets};
use rgcn_gpus::{Generation, Target};
use rgcn_sim::Launch;
use rgcn_tests::builds::Build;
use rgcn_tests::suite;
use std::fmt::Write;
use std::ops::Range;

const VGPRS: u32 = 64;
/// Lane 0 is off, since a spilled SGPR goes there first.
const ACTIVE: u64 = 0x5a5a_0ff0_c33c_3cca;
const SGPR_MARK: u32 = 0x5000_0000;

fn sgprs(target: Target) -> Range<u32> {
    // LLVM compiles the caller, and on gfx7 it reserves the last six for the special registers.
    32..if target.generation() == Generation::Gfx7 {
        98
    } else {
        target.addressable_sgprs()
    }
}

/// The callee overwrites every register, with SGPRs live across that, and has a frame and a call of
/// its own.
fn callee(is_leaf: bool) -> String {
    let scalars = (4..30).chain(34..96);
    let mut text: String = (0..VGPRS)
        .map(|index| format!("v_mov_b32 v{index}, 7\\0A"))
        .collect();
    text.extend(
        scalars
            .clone()
            .map(|index| format!("s_mov_b32 s{index}, 7\\0A")),
    );
    let call = if is_leaf {
        ""
    } else {
        "call void @inner(ptr addrspace(5) %slot)"
    };
    format!(
        "define internal void @inner(ptr addrspace(5) %p) noinline #0 {{\nstore volatile i32 1, ptr addrspace(5) %p\nret void\n}}\n\
         define hidden void @callee() #0 {{\n%slot = alloca i32, addrspace(5)\n\
         %wide = call <16 x i32> asm sideeffect \"s_nop 0\", \"=s\"()\n\
         call void asm sideeffect \"{text}\", \"{},{}\"()\n{call}\n\
         call void asm sideeffect \"s_nop 0\", \"s\"(<16 x i32> %wide)\nret void\n}}\n\
         attributes #0 = {{ \"amdgpu-flat-work-group-size\"=\"1,256\" \"amdgpu-no-dispatch-ptr\" \"amdgpu-no-queue-ptr\" \
         \"amdgpu-no-implicitarg-ptr\" \"amdgpu-no-dispatch-id\" \"amdgpu-no-lds-kernel-id\" }}\n",
        clobbers('v', 0..VGPRS),
        clobbers('s', scalars)
    )
}

/// Each register becomes a row of the buffer: the VGPRs, the SGPRs, and the halves of EXEC. The
/// address is in `v[126:127]`.
fn caller(target: Target) -> String {
    let halves = &["exec_lo", "exec_hi"][..target.lane_mask_dwords() as usize];
    // Whatever is still in flight, by any rule of any target.
    let settle = match target.generation() {
        Generation::Gfx12 => "s_wait_alu 0",
        Generation::Gfx11 => "s_waitcnt_depctr 0",
        _ => "s_nop 7",
    };
    let mut lines = vec![
        settle.to_owned(),
        "v_mbcnt_lo_u32_b32 v125, -1, 0".to_owned(),
    ];
    lines.extend(
        target
            .is_wave64()
            .then(|| "v_mbcnt_hi_u32_b32 v125, -1, v125".to_owned()),
    );
    lines.extend((0..VGPRS).map(|index| format!("v_or_b32 v{index}, {}, v125", (index + 1) << 8)));
    lines.extend(sgprs(target).map(|index| format!("s_mov_b32 s{index}, {}", sgpr_value(index))));
    lines.extend(
        halves
            .iter()
            .zip([ACTIVE as u32, (ACTIVE >> 32) as u32])
            .map(|(half, lanes)| format!("s_mov_b32 {half}, {lanes}")),
    );
    lines.extend([settle, "s_swappc_b64 s[30:31], s[28:29]", settle].map(str::to_owned));
    lines.extend(
        halves
            .iter()
            .zip(4..)
            .map(|(half, index)| format!("s_mov_b32 s{index}, {half}")),
    );
    lines.extend(halves.iter().map(|half| format!("s_mov_b32 {half}, -1")));
    lines.push(settle.to_owned());
    let scalars = sgprs(target)
        .chain(4..4 + halves.len() as u32)
        .map(|index| format!("s{index}"));
    let store = if target.generation() >= Generation::Gfx11 {
        "flat_store_b32"
    } else {
        "flat_store_dword"
    };
    let carry = if target.is_wave64() { "vcc" } else { "vcc_lo" };
    for (row, source) in (0..VGPRS)
        .map(|index| format!("v{index}"))
        .chain(scalars)
        .enumerate()
    {
        lines.push(format!(
            "v_mov_b32 v120, {}\\0Av_mov_b32 v124, {source}",
            4 * row
        ));
        lines.push(format!(
            "v_mad_u64_u32 v[122:123], {carry}, v120, 64, v[126:127]\\0A{store} v[122:123], v124"
        ));
    }
    let mut ir = "declare hidden void @callee()\n\
        define amdgpu_kernel void @k(ptr addrspace(1) %out, i1 %never) \"amdgpu-flat-work-group-size\"=\"1,256\" {\n\
        %id = call i32 @llvm.amdgcn.workitem.id.x()\n%own = getelementptr i32, ptr addrspace(1) %out, i32 %id\n\
        br i1 %never, label %other, label %fill\n\
        other:\ncall void @callee()\nret void\nfill:\n"
        .to_owned();
    let all = [
        clobbers('v', 0..126),
        clobbers('s', (4..28).chain(sgprs(target).skip(2))),
    ]
    .join(",");
    // LLVM's callee may spill to AGPRs.
    let operands = if target.addressable_agprs() > 0 {
        "{v[126:127]},{s[28:29]},~{a63}"
    } else {
        "{v[126:127]},{s[28:29]}"
    };
    writeln!(
        ir,
        "call void asm sideeffect \"{}\", \"{operands},{all},~{{vcc}}\"(ptr addrspace(1) %own, ptr @callee)",
        lines.join("\\0A")
    )
    .unwrap();
    ir + "call void @llvm.amdgcn.endpgm()\nunreachable\n}\n"
}

/// The stack starts a little way in.
fn sgpr_value(index: u32) -> u32 {
    if index == 32 { 1024 } else { SGPR_MARK + index }
}

fn check(target: Target, build: Option<Build>, is_leaf: bool) -> Result<(), String> {
    let mut device = load(&[
        &object(&caller(target), None, target)?,
        &object(&callee(is_leaf), build, target)?,
    ])?;
    let (lanes, out) = (target.wave_size(), device.alloc(&[0; 256 * 256]));
    let launch = Launch::new("k", [lanes, 1, 1], [lanes, 1, 1])
        .arg(out)
        .arg(rgcn_sim::Arg::Bytes(vec![0]));
    // What a callee may overwrite, it may leave undefined.
    device
        .launch(&Launch {
            allow_undefined_stores: true,
            ..launch
        })
        .map_err(|error| error.to_string())?;
    let word = |row: u32, lane: u32| {
        u32::from_le_bytes(device.read(out).as_chunks().0[(64 * row + lane) as usize])
    };

    let is_callee_saved = |index: u32| index >= 40 && index % 16 >= 8;
    for (index, lane) in (0..VGPRS).flat_map(|index| (0..lanes).map(move |lane| (index, lane))) {
        let (is_kept, is_active) = (
            word(index, lane) == (index + 1) << 8 | lane,
            ACTIVE >> lane & 1 != 0,
        );
        if !is_kept && (!is_active || is_callee_saved(index)) {
            return Err(format!(
                "lane {lane} of v{index} has become {:#x}",
                word(index, lane)
            ));
        }
    }
    if word(30, ACTIVE.trailing_zeros()) != 7 {
        return Err("the callee did not run".into());
    }
    for (row, index) in (VGPRS..)
        .zip(sgprs(target))
        .filter(|&(_, index)| index % 16 < 8 || index >= 96)
    {
        if word(row, 0) != sgpr_value(index) {
            return Err(format!("s{index} has become {:#x}", word(row, 0)));
        }
    }
    let exec = (0..target.lane_mask_dwords())
        .map(|half| u64::from(word(VGPRS + sgprs(target).len() as u32 + half, 0)) << (32 * half));
    if exec.sum::<u64>() == ACTIVE & u64::MAX >> (64 - lanes) {
        Ok(())
    } else {
        Err("EXEC has changed".into())
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn callees_keep_the_saved_registers_and_all_inactive_lanes() {
    suite::check_all(
        &targets(),
        |&target| suite::label(target),
        |&target| {
            // LLVM's own callee shows that the test asks for what the convention gives.
            for build in
                std::iter::once(None).chain(Build::ALL.into_iter().chain(Build::RARE).map(Some))
            {
                for is_leaf in [true, false] {
                    check(target, build, is_leaf)
                        .map_err(|why| format!("{build:?}, leaf {is_leaf}: {why}"))?;
                }
            }
            Ok(())
        },
    );
}
