//! `libamd_comgr`, with which HIP and OpenCL read code objects, reads ours.

use super::synthetic;
use rgcn_emit::Version;
use rgcn_gpus::Target;
use rgcn_tests::tools::Tool;
use rgcn_tests::{paths, suite};
use serde_json::{Value, json};

const PYTHON: Tool = Tool {
    program: "python3",
    package: "python3",
};

fn read(library: &str, code_object: &[u8]) -> Result<Value, String> {
    let output = PYTHON.run(&["-c", include_str!("comgr.py"), library], code_object)?;
    serde_json::from_slice(&output).map_err(|error| error.to_string())
}

/// Says whether the library knows the processor.
fn check(library: &str, target: Target, version: Version) -> Result<bool, String> {
    let found = read(library, &synthetic::module(target, version)?.code_object)?;
    let processor = json!(format!("amdgcn-amd-amdhsa--{}", target.name()));
    if !found["known"]
        .as_array()
        .is_some_and(|known| known.contains(&processor))
    {
        return Ok(false);
    }
    let kernel = &found["metadata"]["amdhsa.kernels"][1];
    for (what, found, expected) in [
        (
            "ISA name",
            &found["isa"],
            json!(format!("amdgcn-amd-amdhsa--{target}")),
        ),
        (
            "version",
            &found["metadata"]["amdhsa.version"],
            json!(["1", "2"]),
        ),
        ("symbol", &kernel[".symbol"], json!("a kernel: 1.kd")),
        (
            "LDS size",
            &kernel[".group_segment_fixed_size"],
            json!("1000"),
        ),
        (
            "wave size",
            &kernel[".wavefront_size"],
            json!(target.wave_size().to_string()),
        ),
        (
            "third argument",
            &kernel[".args"][2][".value_kind"],
            json!("dynamic_shared_pointer"),
        ),
        (
            "first hidden argument",
            &kernel[".args"][5][".offset"],
            json!("64"),
        ),
        (
            "descriptor's size",
            &found["symbols"]["first.kd"],
            json!(64),
        ),
        ("code's size", &found["symbols"]["first"], json!(4)),
        ("variable's size", &found["symbols"]["counter"], json!(6)),
    ] {
        if *found != expected {
            return Err(format!("the {what} is {found}, not {expected}"));
        }
    }
    Ok(true)
}

#[test]
#[ignore = "needs libamd_comgr"]
fn reads_metadata_symbols_and_isa_name() {
    let library = paths::configured("RGCN_COMGR", "target/comgr/lib/libamd_comgr.so");
    assert!(
        library.exists(),
        "{} is missing: run `micromamba create -p target/comgr -c conda-forge rocm-comgr`, or set RGCN_COMGR",
        library.display()
    );
    let library = library.to_str().expect("a UTF-8 path");
    let mut items: Vec<_> = Target::principal()
        .map(|target| (target, Version::V5))
        .collect();
    items.extend(
        ["gfx90a:sramecc+:xnack-", "gfx11-generic"].map(|id| (suite::target(id), Version::V6)),
    );
    let name = |(target, version): &(Target, Version)| format!("{target} {version:?}");
    let known = suite::check_all(&items, name, |&(target, version)| {
        check(library, target, version)
    });
    let unknown: Vec<_> = items
        .iter()
        .zip(&known)
        .filter(|(_, known)| !**known)
        .map(|(item, _)| name(item))
        .collect();
    println!(
        "libamd_comgr read {} code objects, and does not know {unknown:?}",
        items.len() - unknown.len()
    );
    assert!(
        unknown.len() < items.len() / 2,
        "this libamd_comgr is too old"
    );
}
