//! File tests: small pieces of IR in `tests/files`, with the instructions that they must or must
//! not become.
//!
//! Comments directly above a kernel or function state the expectations:
//!
//! ```text
//! ; gfx900 gfx942: ds_read2_b32, 2 * v_add_f32, global_load_dword .. offset:16, !v_mul
//! ; uniform gfx900: s_add_i32
//! ```
//!
//! A pattern matches a line that starts with its first part and holds its other parts, in order. A
//! number asks for exactly that many lines, and `!` for none. A function is called from two
//! kernels: one whose lanes have different arguments, and one, which `uniform` refers to, where
//! they agree. Every kernel also runs on each target that its file names, and must give the
//! interpreter's results.

mod execute;

use rgcn::{Compiler, Source};
use rgcn_ir::{Block, Function, Module};
use rgcn_tests::builds::Build;
use rgcn_tests::{paths, suite};
use std::collections::BTreeSet;

struct Expectation {
    kernel: String,
    target: String,
    patterns: Vec<String>,
}

fn expectations(text: &str) -> Vec<Expectation> {
    let (mut all, mut pending) = (Vec::new(), Vec::new());
    for line in text.lines() {
        let directive = line
            .strip_prefix("; ")
            .and_then(|line| line.split_once(": "));
        if let Some((targets, patterns)) = directive.filter(|(targets, _)| targets.contains("gfx"))
        {
            pending.push((targets, patterns));
        } else if let Some((kind @ ("kernel" | "function"), rest)) = line.split_once(" @") {
            let name = rest.split('(').next().unwrap();
            for (targets, patterns) in pending.drain(..) {
                let kernel = match (kind, targets.starts_with("uniform ")) {
                    ("kernel", _) => name.to_owned(),
                    (_, true) => format!("{name}_uniform"),
                    (_, false) => format!("{name}_divergent"),
                };
                all.extend(
                    targets
                        .split(' ')
                        .filter(|&word| word != "uniform")
                        .map(|target| Expectation {
                            kernel: kernel.clone(),
                            target: target.to_owned(),
                            patterns: patterns.split(", ").map(str::to_owned).collect(),
                        }),
                );
            }
        }
    }
    all
}

/// A kernel that loads a function's arguments, calls it and stores its result, 16 bytes apart.
fn caller(function: &Function, suffix: &str, id: &str) -> String {
    let name = &function.name;
    let mut text = format!(
        "kernel @{name}_{suffix}(%out: ptr<global> no_alias, %in: ptr<global> no_alias read_only) \
         max_work_group_size(128) {{\n%id: i32 = {id} x\n%row: i32 = mul %id, 64\n%offset: i64 = zext %row\n\
         %from: ptr<global> = ptradd inbounds %in, %offset\n%to: ptr<global> = ptradd inbounds %out, %offset\n"
    );
    let params = function.params(Block::ENTRY);
    for (position, &param) in params.iter().enumerate() {
        let (offset, ty) = (16 * position, function.ty(param));
        text += &format!("%p{position}: ptr<global> = ptradd inbounds %from, {offset}\n");
        text += &format!("%a{position}: {ty} = load %p{position} align(16)\n");
    }
    let arguments: Vec<_> = (0..params.len())
        .map(|position| format!("%a{position}"))
        .collect();
    let (result, arguments) = (function.results[0], arguments.join(", "));
    text + &format!(
        "%r: {result} = call @{name}({arguments})\nstore %to, %r align(16)\nreturn\n}}\n"
    )
}

fn parse(text: &str) -> Result<Module, String> {
    let mut module = Module::default();
    rgcn_ir::text::parse(text.as_bytes(), 0, &mut module).map_err(|error| {
        let line = text[..error.position.offset().unwrap_or(0)].lines().count();
        format!("line {line}: {error}")
    })?;
    Ok(module)
}

fn with_callers(mut text: String) -> Result<String, String> {
    for function in parse(&text)?
        .functions
        .values()
        .filter(|function| function.kernel.is_none())
    {
        text += &caller(function, "divergent", "work_item_id");
        text += &caller(function, "uniform", "work_group_id");
    }
    Ok(text)
}

fn matches(line: &str, pattern: &str) -> bool {
    let mut parts = pattern.split(" .. ");
    let rest = line.strip_prefix(parts.next().unwrap());
    parts
        .fold(rest, |rest, part| Some(rest?.split_once(part)?.1))
        .is_some()
}

fn check(listing: &str, expectation: &Expectation) -> Result<(), String> {
    let label = format!("{}:", expectation.kernel);
    let lines = listing
        .lines()
        .map(str::trim)
        .skip_while(|&line| line != label);
    let halves = lines
        .take_while(|line| !line.starts_with(".Lend"))
        .flat_map(|line| line.split(" :: "));
    let code: Vec<_> = halves.map(|half| half.replace("v_dual_", "v_")).collect();
    for pattern in &expectation.patterns {
        let count = |pattern| code.iter().filter(|line| matches(line, pattern)).count();
        let holds = match (pattern.strip_prefix('!'), pattern.split_once(" * ")) {
            (Some(pattern), _) => count(pattern) == 0,
            (_, Some((number, pattern))) => count(pattern) == number.parse::<usize>().unwrap(),
            _ => count(pattern) > 0,
        };
        if !holds || code.is_empty() {
            return Err(format!(
                "`{pattern}` does not hold for {}",
                code.join("\n    ")
            ));
        }
    }
    Ok(())
}

fn run_file(text: String) -> Result<(), String> {
    let expectations = expectations(&text);
    let text = with_callers(text)?;
    let module = parse(&text)?;
    let labels: BTreeSet<_> = expectations
        .iter()
        .map(|expectation| &expectation.target)
        .collect();
    assert!(!labels.is_empty(), "the file expects nothing");
    let mut failures = Vec::new();
    for label in labels {
        let target = suite::target(label);
        let listing =
            Compiler::new().assembly(Source::new(text.as_bytes()), &Build::O2.options(target));
        let listing = listing.map_err(|error| format!("{label}: {error}"))?;
        let checks = expectations
            .iter()
            .filter(|expectation| expectation.target == *label);
        let runs = Build::ALL.map(|build| {
            let object = build.compile(text.as_bytes(), target)?;
            execute::compare_kernels(&module, &object, target)
                .map_err(|error| format!("{build}: {error}"))
        });
        let results = checks
            .map(|expectation| check(&listing, expectation))
            .chain(runs);
        failures.extend(
            results
                .filter_map(Result::err)
                .map(|failure| format!("{label}: {failure}")),
        );
    }
    if failures.is_empty() {
        Ok(())
    } else {
        Err(failures.join("\n"))
    }
}

#[test]
fn file_tests_hold() {
    let files = paths::files(&paths::repository().join("tests/files"), "rir");
    let files = suite::sample(files, usize::MAX, |path| paths::stem(path));
    suite::check_all(
        &files,
        |path| paths::stem(path),
        |path| run_file(paths::read_text(path)),
    );
}
