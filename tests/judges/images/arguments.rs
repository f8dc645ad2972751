//! What a loader is told of opaque arguments, and of kernels that enqueue others, is what LLVM tells.

use super::{clang, modules_of};
use rgcn_tests::builds::Build;
use rgcn_tests::tools::READELF;
use rgcn_tests::{llvm, suite};
use std::collections::{BTreeMap, BTreeSet};

const OPAQUE: &str = "
typedef struct { int a; float b; } S;
typedef sampler_t filter;
kernel void images(read_only image1d_t a, write_only image1d_array_t b, read_write image1d_buffer_t c, read_only image2d_t d,
    write_only image2d_array_t e, read_write image3d_t f, read_only image2d_depth_t g, write_only image2d_array_depth_t h,
    sampler_t i, filter j, queue_t k, read_only pipe int l, write_only pipe S m) {}";

const OTHERS: &str = "
kernel void plain(global const volatile int *restrict a, local float4 *b, constant char *c, S d, uint3 e) {}
kernel void parent(global int *o) {
    clk_event_t done;
    enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), 0, 0, &done, ^{ *o = 1; });
    enqueue_kernel(get_default_queue(), 0, ndrange_1D(o[2]), ^(local void *p) { *o = *(local int *)p; }, 16u);
    release_event(done);
    o[1] = get_kernel_work_group_size(^{ *o = 3; });
}";

fn readelf(option: &str, code: &[u8]) -> Result<String, String> {
    Ok(String::from_utf8_lossy(&READELF.run_on_file(&[option], code)?).into_owned())
}

/// By kernel: the lines for its arguments and its handle.
fn described(code: &[u8]) -> Result<BTreeMap<String, Vec<String>>, String> {
    let notes = readelf("--notes", code)?;
    let kernel = |text: &str| {
        let name = text
            .lines()
            .find_map(|line| line.strip_prefix("    .name:"))?;
        let is_kept = |line: &&str| {
            line.starts_with("      ") && line.contains(':')
                || line.contains(".device_enqueue_symbol")
        };
        Some((
            name.trim().to_owned(),
            text.lines()
                .filter(is_kept)
                .map(|line| line.split_whitespace().collect())
                .collect(),
        ))
    };
    Ok(notes.split("\n  - .").filter_map(kernel).collect())
}

/// The size and the name of each handle that a loader can find.
fn handles(code: &[u8]) -> Result<BTreeSet<String>, String> {
    let symbols = readelf("--dyn-syms", code)?;
    let columns = symbols
        .lines()
        .filter(|line| line.ends_with(".handle"))
        .map(|line| Vec::from_iter(line.split_whitespace()));
    Ok(columns
        .map(|columns| format!("{} {}", columns[2], columns[7]))
        .collect())
}

#[test]
#[ignore = "needs LLVM 22 and ROCm's device libraries"]
fn metadata_and_handles_are_llvms() {
    let targets = suite::targets(&["gfx900", "gfx942", "gfx1201"]);
    suite::check_all(
        &targets,
        |&target| suite::label(target),
        |&target| {
            let ir = clang(&format!("{OPAQUE}{OTHERS}"), target, true)?;
            let (ours, theirs) = (
                Build::O2.compile(&ir, target)?,
                llvm::code_object(&ir, target)?,
            );
            assert_eq!(handles(&ours)?, handles(&theirs)?);
            assert_eq!(handles(&ours)?.len(), 3);
            let (ours, theirs) = (described(&ours)?, described(&theirs)?);
            assert!(ours.keys().eq(theirs.keys()));
            for (name, lines) in &theirs {
                // From gfx90a on, LLVM loses track of the library's hidden arguments and asks for all.
                let is_unread = |argument: &&[String]| {
                    target.has(rgcn_gpus::Feature::Gfx90aInsts)
                        && argument
                            .iter()
                            .any(|line| line.contains(":hidden_") && !ours[name].contains(line))
                };
                let arguments = lines
                    .chunk_by(|_, next| !next.starts_with('-') && !next.contains("enqueue_symbol"));
                let read = Vec::from_iter(arguments.filter(|it| !is_unread(it)).flatten().cloned());
                assert_eq!(ours[name], read, "{name}");
            }
            assert!(
                ours["parent"]
                    .iter()
                    .any(|line| line.ends_with("hidden_default_queue"))
            );

            // SPIR-V has no names of types.
            let kinds = |lines: &[String]| {
                Vec::from_iter(
                    lines
                        .iter()
                        .filter(|line| {
                            [".access", ".value_kind", ".is_pipe"]
                                .iter()
                                .any(|key| line.contains(key))
                        })
                        .cloned(),
                )
            };
            for (name, module) in modules_of(OPAQUE)? {
                let portable = described(&Build::O2.compile(&module, target)?)?;
                assert_eq!(
                    kinds(&portable["images"]),
                    kinds(&theirs["images"]),
                    "{name}"
                );
            }
            Ok(())
        },
    );
}
