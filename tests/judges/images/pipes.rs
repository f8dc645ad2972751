//! A producer and a consumer pass packets through a pipe, in LLVM's code with ROCm's library and in
//! rgcn's.

use super::code_objects;
use rgcn_sim::{Device, Launch};
use rgcn_tests::element::Element;
use rgcn_tests::{suite, trial};

const CAPACITY: u32 = 300;
const GROUP: u32 = 128;

/// A work-item notes in `o` what it has moved, or 0.
const SOURCE: &str = "
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
typedef struct { uint number; ushort check[3]; } Packet;
#define START uint i = get_global_id(0); Packet v = {first + i, {1, 2, first + i}}
#define END(ok) o[i] = (ok) && v.check[2] == (ushort)v.number ? v.number : 0
#define RESERVED(name, way, group, count, index) kernel void name##_##way(way##_only pipe Packet p, global uint *o, uint first) { \\
    START; reserve_id_t r = group##reserve_##way##_pipe(p, count); bool ok = is_valid_reserve_id(r); \\
    if (ok) { way##_pipe(p, r, index, &v); group##commit_##way##_pipe(p, r); } END(ok); }
#define SIDE(way) kernel void plain_##way(way##_only pipe Packet p, global uint *o, uint first) { START; int failed = way##_pipe(p, &v); END(!failed); } \\
    RESERVED(item, way, , 1, 0) RESERVED(group, way, work_group_, get_local_size(0), get_local_id(0)) \\
    RESERVED(wave, way, sub_group_, get_sub_group_size(), get_sub_group_local_id())
SIDE(read) SIDE(write)
kernel void count(read_only pipe Packet p, global uint *o, uint first) { o[0] = get_pipe_num_packets(p); o[1] = get_pipe_max_packets(p); }
";

/// Fills the pipe beyond its capacity and drains it, three times so that it wraps round.
fn check(device: &mut Device, party: &str, together: u32) -> Result<(), String> {
    device.reset();
    let pipe = device.alloc_pipe(12, CAPACITY);
    let mut launch = |kernel: &str, groups: u32, first: u32| {
        let out = device.alloc(&vec![0; 4 * (groups * GROUP) as usize]);
        let mut launch = Launch::of_groups(kernel, [groups, 1, 1], [GROUP, 1, 1]);
        launch.args = vec![pipe.into(), out.into(), first.into()];
        // A packet has padding.
        launch.allow_undefined_stores = true;
        device
            .launch(&launch)
            .map_err(|error| format!("{kernel}: {error}"))?;
        let mut moved = Vec::from_iter(
            Element::I32
                .unpack(device.read(out))
                .filter(|&number| number != 0),
        );
        moved.sort_unstable();
        Ok::<_, String>(moved)
    };
    let fitting = u64::from(CAPACITY / together * together);
    for first in [1000, 2000, 3000] {
        let written = launch(&format!("{party}_write"), 3, first)?;
        let counts = launch("count", 1, 0)?;
        let mut read = launch(&format!("{party}_read"), 1, 0)?;
        read.extend(launch(&format!("{party}_read"), 2, 0)?);
        read.sort_unstable();
        if written.len() as u64 != fitting
            || counts != [fitting, CAPACITY.into()]
            || read != written
        {
            return Err(format!(
                "{} were written, the counts were {counts:?}, and {} were read",
                written.len(),
                read.len()
            ));
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs clang and ROCm's device libraries"]
fn a_consumer_reads_what_a_producer_wrote() {
    // ROCm's functions need a permute across the whole wave.
    let mut targets = suite::targets(&["gfx942", "gfx1201"]);
    targets.retain(|&target| !matches!(&*suite::label(target), "gfx700" | "gfx1100-wave64"));
    suite::check_all(
        &targets,
        |&target| suite::label(target),
        |&target| {
            for (maker, code) in code_objects(SOURCE, target)? {
                let mut device = trial::load(&code)?;
                for (party, together) in [
                    ("plain", 1),
                    ("item", 1),
                    ("group", GROUP),
                    ("wave", target.wave_size()),
                ] {
                    check(&mut device, party, together)
                        .map_err(|why| format!("{maker}: {party}: {why}"))?;
                }
            }
            Ok(())
        },
    );
}
