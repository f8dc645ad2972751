//! Choosing a suite's items, running them in parallel, and reporting all their failures at once.

use crate::random::Random;
use rgcn_gpus::{Feature, Target};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, thread};

/// How many failures are printed in full.
const DETAILED_FAILURES: usize = 200;

/// Whether `RGCN_FULL` asks for every item in place of a sample.
pub fn full() -> bool {
    env::var_os("RGCN_FULL").is_some_and(|value| !value.is_empty() && value != "0")
}

/// Whether every item runs: only then do totals mean anything.
pub fn complete() -> bool {
    full() && list("RGCN_FILTER").is_none()
}

/// The comma-separated words of an environment variable.
pub fn list(variable: &str) -> Option<Vec<String>> {
    let value = env::var(variable).ok().filter(|value| !value.is_empty())?;
    Some(value.split(',').map(str::to_owned).collect())
}

/// The items to run: those whose name contains one of the words in `RGCN_FILTER`; or else all under
/// `RGCN_FULL`; or else a fixed sample of `size`. An item's place in the sample depends on its name
/// alone.
pub fn sample<T>(mut items: Vec<T>, size: usize, name: impl Fn(&T) -> String) -> Vec<T> {
    if let Some(words) = list("RGCN_FILTER") {
        items.retain(|item| words.iter().any(|word| name(item).contains(word)));
    } else if !full() && items.len() > size {
        items.sort_by_cached_key(|item| Random::named(&name(item)).next_u64());
        items.truncate(size);
        items.sort_by_cached_key(&name);
    }
    items
}

/// A target's name in reports and in `RGCN_TARGETS`: its id, and `-wave64` where that is not the
/// default.
pub fn label(target: Target) -> String {
    let wide = target.is_wave64() && target.has(Feature::Wave32);
    format!("{target}{}", if wide { "-wave64" } else { "" })
}

/// The target that a label names.
pub fn target(label: &str) -> Target {
    let (id, attributes) = label
        .strip_suffix("-wave64")
        .map_or((label, ""), |id| (id, "+wavefrontsize64"));
    Target::parse(id)
        .and_then(|target| target.with_attributes(attributes))
        .unwrap_or_else(|error| panic!("{error}"))
}

/// The twelve principal targets and gfx1100 in waves of 64.
pub fn all_targets() -> Vec<Target> {
    Target::principal()
        .chain([target("gfx1100-wave64")])
        .collect()
}

/// The targets to run on: those in `RGCN_TARGETS`; or else all under `RGCN_FULL`; or else
/// `sampled`.
pub fn targets(sampled: &[&str]) -> Vec<Target> {
    match list("RGCN_TARGETS") {
        Some(labels) if labels == ["all"] => all_targets(),
        Some(labels) => labels.iter().map(|label| target(label)).collect(),
        None if full() => all_targets(),
        None => sampled.iter().map(|label| target(label)).collect(),
    }
}

/// Whether `RGCN_TARGETS` allows a target, for suites whose inputs fix their targets.
pub fn wants(target: Target) -> bool {
    list("RGCN_TARGETS").is_none_or(|labels| labels == ["all"] || labels.contains(&label(target)))
}

/// Maps the items on `RGCN_JOBS` threads, by default one for each core, and keeps their order.
pub fn parallel_map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let jobs = env::var("RGCN_JOBS")
        .ok()
        .and_then(|jobs| jobs.parse().ok());
    let jobs = jobs.unwrap_or_else(|| thread::available_parallelism().map_or(1, usize::from));
    let next = AtomicUsize::new(0);
    let worker = || {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        indices
            .map_while(|index| Some((index, work(items.get(index)?))))
            .collect::<Vec<_>>()
    };
    let mut results: Vec<(usize, R)> = thread::scope(|scope| {
        let workers: Vec<_> = (0..jobs.max(1)).map(|_| scope.spawn(worker)).collect();
        let join = |worker: thread::ScopedJoinHandle<'_, _>| {
            worker
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        workers.into_iter().flat_map(join).collect()
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Turns a panic into an error, so that one item does not hide the others' results.
pub fn guarded<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        Err(format!("panic: {}", text.unwrap_or("no message")))
    })
}

/// Checks every item in parallel and returns the results. Panics with the failures if there are
/// any, or if there is nothing to check though nothing was filtered out.
pub fn check_all<T: Sync, R: Send>(
    items: &[T],
    name: impl Fn(&T) -> String + Sync,
    check: impl Fn(&T) -> Result<R, String> + Sync,
) -> Vec<R> {
    let narrowed = list("RGCN_FILTER").is_some() || list("RGCN_TARGETS").is_some();
    assert!(narrowed || !items.is_empty(), "the suite has no items");
    let results = parallel_map(items, |item| {
        guarded(|| check(item)).map_err(|why| format!("{}: {why}", name(item)))
    });
    let (mut passed, mut failures) = (Vec::new(), Vec::new());
    for result in results {
        match result {
            Ok(value) => passed.push(value),
            Err(failure) => failures.push(failure),
        }
    }
    assert_none(&failures, items.len());
    passed
}

/// Panics with the failures, if there are any among `total` items.
pub fn assert_none(failures: &[String], total: usize) {
    let shown = &failures[..failures.len().min(DETAILED_FAILURES)];
    assert!(
        failures.is_empty(),
        "\n{}\n\n{} of {total} failed; RGCN_FILTER=NAME and RGCN_TARGETS=GFX rerun one",
        shown.join("\n"),
        failures.len()
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parallel_results_keep_their_order() {
        let items: Vec<u32> = (0..100).collect();
        assert_eq!(
            parallel_map(&items, |item| item * 2),
            (0..100).map(|item| item * 2).collect::<Vec<_>>()
        );
    }

    #[test]
    fn a_failure_and_a_panic_both_fail_the_suite() {
        let check = |&item: &u32| match item {
            1 => Err("wrong".to_owned()),
            2 => panic!("broken"),
            _ => Ok(()),
        };
        let report = guarded(|| Ok(check_all(&[0, 1, 2], u32::to_string, check))).unwrap_err();
        assert!(
            report.contains("1: wrong\n2: panic: broken\n\n2 of 3 failed"),
            "{report}"
        );
    }

    #[test]
    fn labels_name_their_targets() {
        assert_eq!(all_targets().len(), 13);
        for each in all_targets() {
            assert_eq!(target(&label(each)), each);
        }
    }
}
