//! The static checker is silent on whatever the emitter is given: random instructions in random
//! control flow.
//!
//! The two state the wait and hazard rules apart, so this finds a rule that the emitter reads less
//! strictly.

use rgcn_check::object::CodeObject;
use rgcn_emit::Emitter;
use rgcn_gpus::Target;
use rgcn_tests::random_code::{self, Generator};
use rgcn_tests::suite;

fn check(target: Target) -> Result<(), String> {
    let (mut generator, mut emitter) = (Generator::new(target), Emitter::new());
    let mut first_of_each_rule = std::collections::BTreeMap::new();
    for _ in 0..if suite::full() { 3000 } else { 100 } {
        let kernel = generator.kernel();
        let mut emit = |format| random_code::emit(&mut emitter, &kernel, target, format);
        let object = CodeObject::parse(&emit(rgcn_emit::Format::CodeObject)?)
            .map_err(|error| error.to_string())?;
        for finding in rgcn_check::check(&object).findings {
            let rule = finding.rule.name();
            if !first_of_each_rule.contains_key(rule) {
                let listing = emit(rgcn_emit::Format::Listing)?;
                let kept = rgcn_tests::paths::keep(
                    &format!("padding/{}.{rule}.s", suite::label(target)),
                    listing,
                );
                first_of_each_rule.insert(
                    rule,
                    format!("\n  {finding:?} (kept as {})", kept.display()),
                );
            }
        }
    }
    if first_of_each_rule.is_empty() {
        Ok(())
    } else {
        Err(first_of_each_rule.into_values().collect())
    }
}

#[test]
fn the_checker_is_silent_on_random_instructions() {
    let mut targets = suite::all_targets();
    targets.extend(["gfx1201-wave64", "gfx9-4-generic"].map(suite::target));
    targets.retain(|&target| suite::wants(target));
    suite::check_all(
        &targets,
        |&target| suite::label(target),
        |&target| check(target),
    );
}
