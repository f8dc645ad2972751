//! The published list of what rgcn can emit and no outside judge has run is complete, and no longer
//! than it must be.

use rgcn_isa::Opcode;
use rgcn_sim::CodeObject;
use rgcn_tests::builds::Build;
use rgcn_tests::judged::List;
use rgcn_tests::{forms, paths, suite};
use std::collections::{BTreeSet, HashSet};
use std::path::Component;

const PAGE: &str = "docs/unjudged.md";

/// The stages are plain code, so an opcode that one of them can choose is mostly named in it.
fn named_by_the_stages() -> impl Iterator<Item = String> {
    let folders =
        ["isel/src", "regalloc/src", "emit/src"].map(|folder| paths::repository().join(folder));
    let is_test =
        |part: Component<'_>| part.as_os_str() == "tests" || part.as_os_str() == "tests.rs";
    let files = folders.iter().flat_map(|folder| {
        paths::files(folder, "rs")
            .into_iter()
            .filter(move |path| !path.strip_prefix(folder).unwrap().components().any(is_test))
    });
    let source: String = files.map(|path| paths::read_text(&path)).collect();
    let words: HashSet<_> = source
        .split(|c: char| !c.is_ascii_alphanumeric())
        .map(str::to_owned)
        .collect();
    let named = Opcode::ALL
        .iter()
        .filter(move |opcode| words.contains(&format!("{opcode:?}")));
    named.map(|opcode| opcode.name().to_owned())
}

/// Modifiers, and opcodes that are computed, show only in code.
fn seen_in_random_kernels() -> BTreeSet<String> {
    let items = Vec::from_iter((0..52).zip(suite::all_targets().into_iter().cycle()));
    let names = suite::parallel_map(&items, |&(seed, target)| {
        let code = Build::O2
            .compile(
                crate::random::generate(seed, target, false).as_bytes(),
                target,
            )
            .unwrap();
        forms::names(&forms::instructions(&CodeObject::parse(&code).unwrap()))
    });
    names.into_iter().flatten().collect()
}

#[test]
fn the_list_is_up_to_date() {
    let mut unjudged = List::Emitted.read();
    unjudged.extend(named_by_the_stages().chain(seen_in_random_kernels()));
    let (emitted, judged) = (unjudged.len(), List::judged());
    unjudged.retain(|name| !judged.contains(name));
    println!(
        "{} of {emitted} opcodes and modifiers have had no outside judge",
        unjudged.len()
    );

    let page = paths::read_text(&paths::repository().join(PAGE));
    let rows = page
        .split_once("## The list")
        .unwrap()
        .1
        .lines()
        .take_while(|line| !line.starts_with('#'))
        .filter_map(|line| line.split('|').nth(2));
    let listed: BTreeSet<_> = rows
        .flat_map(|cell| cell.split('`').skip(1).step_by(2))
        .map(str::to_owned)
        .collect();
    let (missing, stale) = (&unjudged - &listed, &listed - &unjudged);
    assert!(
        missing.is_empty() && stale.is_empty(),
        "{PAGE} lacks {missing:?} and should not have {stale:?}; it tells how to get an opcode judged"
    );
}
