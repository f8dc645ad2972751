//! For every operation, order, scope and target, rgcn's cache bits, cache operations and waits are
//! LLVM's.
//!
//! Each kernel starts a load, a store and an LDS store, and then does one operation between two
//! `s_sleep`s. Both listings are reduced to the memory instructions there, each with the kinds of
//! access still in flight at it.

use rgcn::{Compiler, Options, Source};
use rgcn_gpus::{Feature, Target};
use rgcn_tests::{llvm, suite};
use std::collections::BTreeSet;

const SCOPES: [&str; 9] = [
    "singlethread",
    "wavefront",
    "workgroup",
    "agent",
    "",
    "wavefront-one-as",
    "workgroup-one-as",
    "agent-one-as",
    "one-as",
];
const POINTERS: [&str; 3] = [
    "ptr addrspace(1) %global",
    "ptr addrspace(3) %local",
    "ptr %flat",
];

/// Each leaves its result, if it has one that is used, in `%result`.
fn operations() -> Vec<String> {
    let mut all = Vec::new();
    for scope in SCOPES.map(|scope| format!("syncscope(\"{scope}\")")) {
        for order in ["monotonic", "acquire", "release", "acq_rel", "seq_cst"] {
            let terms = format!("{scope} {order}");
            if order != "monotonic" {
                all.extend(
                    ["", ", !mmra !1", ", !mmra !2"].map(|only| format!("fence {terms}{only}")),
                );
            }
            for pointer in POINTERS {
                if !order.contains("rel") {
                    all.push(format!(
                        "%result = load atomic i32, {pointer} {terms}, align 4"
                    ));
                }
                if !order.contains("acq") {
                    all.push(format!("store atomic i32 %id, {pointer} {terms}, align 4"));
                }
                all.push(format!(
                    "%result = atomicrmw xchg {pointer}, i32 %id {terms}"
                ));
                all.push(format!(
                    "%unused = atomicrmw add {pointer}, i32 %id {terms}"
                ));
                all.push(format!(
                    "%pair = cmpxchg {pointer}, i32 %id, i32 7 {terms} monotonic\n%result = extractvalue {{i32, i1}} %pair, 0"
                ));
            }
        }
    }
    for pointer in POINTERS {
        for (volatile, hint) in [
            ("volatile", ""),
            ("", ", !nontemporal !0"),
            ("volatile", ", !nontemporal !0"),
        ] {
            all.push(format!("%result = load {volatile} i32, {pointer}{hint}"));
            all.push(format!("store {volatile} i32 %id, {pointer}{hint}"));
        }
    }
    suite::sample(all, 40, String::clone)
}

fn module(operations: &[String]) -> String {
    let kernel = |(index, operation): (usize, &String)| {
        let result = if operation.contains("%result") {
            "%result"
        } else {
            "%id"
        };
        format!(
            r#"define amdgpu_kernel void @k{index}(ptr addrspace(1) %g, ptr addrspace(3) %l, i64 %f) {{
              %id = call i32 @llvm.amdgcn.workitem.id.x()
              %global = getelementptr i32, ptr addrspace(1) %g, i32 %id
              %local = getelementptr i32, ptr addrspace(3) %l, i32 %id
              %base = inttoptr i64 %f to ptr
              %flat = getelementptr i32, ptr %base, i32 %id
              store volatile i64 %f, ptr addrspace(1) %global
              store atomic i32 %id, ptr addrspace(3) %local syncscope("wavefront") monotonic, align 4
              store atomic i32 %id, ptr addrspace(1) %global syncscope("wavefront") monotonic, align 4
              %early = load atomic i32, ptr addrspace(1) %global syncscope("wavefront") monotonic, align 4
              call void @llvm.amdgcn.s.sleep(i32 1)
              {operation}
              call void @llvm.amdgcn.s.sleep(i32 2)
              store volatile i32 %early, ptr addrspace(1) %global
              store volatile i32 {result}, ptr addrspace(1) %global
              ret void
            }}
            "#
        )
    };
    let metadata = r#"!0 = !{i32 1}
        !1 = !{!"amdgpu-synchronize-as", !"local"}
        !2 = !{!"amdgpu-synchronize-as", !"global"}"#;
    operations
        .iter()
        .enumerate()
        .map(kernel)
        .collect::<String>()
        + metadata
}

/// An instruction without its operands, and the kinds of access that may be in flight when it is
/// reached.
type Event = (String, BTreeSet<&'static str>);

/// The kinds of access that a wait instruction completes.
fn completed(line: &str, target: Target) -> Vec<&'static str> {
    let is_zero = line.ends_with(" 0") || line.ends_with(" 0x0");
    let has = |counter: &str| {
        line.contains(&format!("{counter}(0)")) || line.contains(counter) && is_zero
    };
    let stores = if target.has(Feature::StoreCounter) {
        has("vscnt") || has("storecnt")
    } else {
        has("vmcnt")
    };
    let kinds = [
        ("load", has("vmcnt") || has("loadcnt")),
        ("store", stores),
        ("lds", has("lgkmcnt") || has("dscnt")),
    ];
    kinds
        .into_iter()
        .filter_map(|(kind, is_complete)| is_complete.then_some(kind))
        .collect()
}

/// The events of each kernel.
fn events(listing: &str, target: Target) -> Vec<Vec<Event>> {
    let kernel = |text: &str| {
        let (mut events, mut in_flight) = (Vec::new(), BTreeSet::from(["load", "store", "lds"]));
        for line in text
            .lines()
            .map(|line| line.split(';').next().unwrap().trim())
            .take_while(|line| *line != "s_sleep 2")
        {
            let mut words = line.split([' ', ',']);
            let mnemonic = words.next().unwrap_or_default();
            if mnemonic.starts_with("s_wait") {
                completed(line, target)
                    .iter()
                    .for_each(|kind| _ = in_flight.remove(kind));
            }
            let Some((family @ ("buffer" | "global" | "flat" | "ds"), name)) =
                mnemonic.split_once('_')
            else {
                continue;
            };
            let is_bit = |word: &&str| {
                ["glc", "slc", "dlc", "sc0", "sc1", "nt"].contains(word)
                    || word.starts_with("th:")
                    || word.starts_with("scope:")
            };
            let bits = words.filter(is_bit).collect::<Vec<_>>().join(" ");
            let returns = ["glc", "sc0", "RETURN"]
                .iter()
                .any(|bit| bits.contains(bit));
            // The two compilers may reach global memory with different families of instruction.
            let (name, kind) = match name.split('_').next().unwrap() {
                _ if family == "ds" => ("lds", Some("lds")),
                "load" => ("load", Some("load")),
                "store" => ("store", Some("store")),
                "atomic" => ("atomic", Some(if returns { "load" } else { "store" })),
                "wb" | "wbl2" => (name, Some("store")),
                _ => (name, None),
            };
            events.push((format!("{name} {bits}"), in_flight.clone()));
            in_flight.extend(kind);
        }
        events.push(("end".into(), in_flight));
        events
    };
    listing.split("s_sleep 1").skip(1).map(kernel).collect()
}

/// Returns how many operations rgcn waits for more than LLVM in.
fn check(target: Target) -> Result<usize, String> {
    let operations = operations();
    let ir = module(&operations);
    let ours = Compiler::new()
        .assembly(Source::new(&ir), &Options::new(target.into()))
        .map_err(|it| it.to_string())?;
    let (ours, theirs) = (
        events(&ours, target),
        events(&llvm::assembly(ir.as_bytes(), target)?, target),
    );
    assert_eq!(
        (ours.len(), theirs.len()),
        (operations.len(), operations.len())
    );

    let is_as_strict = |ours: &[Event], theirs: &[Event]| {
        ours.len() == theirs.len()
            && ours
                .iter()
                .zip(theirs)
                .all(|(a, b)| a.0 == b.0 && a.1.is_subset(&b.1))
    };
    let (mut wrong, mut stricter) = (Vec::new(), Vec::new());
    for ((operation, ours), theirs) in operations
        .iter()
        .zip(&ours)
        .zip(&theirs)
        .filter(|((_, a), b)| a != b)
    {
        let list = if is_as_strict(ours, theirs) {
            &mut stricter
        } else {
            &mut wrong
        };
        list.push(format!(
            "{operation}\n    rgcn: {ours:?}\n    LLVM: {theirs:?}"
        ));
    }
    rgcn_tests::paths::keep(
        &format!("memory_model/{}.log", name(&target)),
        [&wrong[..], &stricter].concat().join("\n"),
    );
    match wrong.first() {
        Some(first) => Err(format!(
            "{} operations differ, such as {first}",
            wrong.len()
        )),
        None => Ok(stricter.len()),
    }
}

fn name(target: &Target) -> String {
    let is_cu_mode = target.cu_mode() && target.has(Feature::Wave32);
    suite::label(*target) + if is_cu_mode { "-cumode" } else { "" }
}

#[test]
#[ignore = "needs LLVM 22"]
fn sequences_are_llvms() {
    let mut targets = suite::targets(&[
        "gfx700", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201",
    ]);
    let rdna: Vec<_> = targets
        .iter()
        .filter(|target| target.has(Feature::Wave32))
        .copied()
        .collect();
    targets.extend(rdna.iter().map(|target| target.with_cu_mode(true)));
    for (target, stricter) in targets
        .iter()
        .zip(suite::check_all(&targets, name, |&target| check(target)))
    {
        println!(
            "{}: {} operations agree; in {stricter} rgcn waits for more",
            name(target),
            operations().len()
        );
    }
}
