//! Every row of the instruction table, with each kind of operand and modifier, against LLVM's
//! assembler.

use std::collections::BTreeSet;

use rgcn_gpus::{Generation, Target};
use rgcn_isa::{Encoded, Inst, Opcode, decode, encode, parse, samples};
use rgcn_tests::tools::LLVM_MC;
use rgcn_tests::{llvm, suite};

/// What the assembler makes of each line: its bytes, or its complaint.
fn assemble(
    lines: &[String],
    target: Target,
    more_attributes: &str,
) -> Vec<Result<Vec<u8>, String>> {
    let source: String = lines
        .iter()
        .enumerate()
        .map(|(index, line)| format!("l{index}: {line}\n"))
        .collect();
    let cpu = format!("-mcpu={}", target.name());
    let attributes = format!("-mattr={},{more_attributes}", llvm::attributes(target));
    let output = LLVM_MC.output(
        &["-triple", llvm::TRIPLE, &cpu, &attributes, "-show-encoding"],
        source.as_bytes(),
    );

    let mut results = vec![Err("no output".to_owned()); lines.len()];
    let mut current = 0;
    for line in String::from_utf8_lossy(&output.stdout).lines() {
        if let Some(index) = line
            .strip_prefix('l')
            .and_then(|label| label.strip_suffix(':')?.parse().ok())
        {
            current = index;
        } else if let Some((_, list)) = line.split_once("encoding: [") {
            let bytes = list
                .trim_end_matches(']')
                .split(',')
                .map(|byte| u8::from_str_radix(&byte[2..], 16));
            results[current] = bytes
                .collect::<Result<_, _>>()
                .map_err(|_| format!("a fix-up in {list}"));
        }
    }
    for line in String::from_utf8_lossy(&output.stderr).lines() {
        let place = line
            .strip_prefix("<stdin>:")
            .and_then(|rest| rest.split_once(':'));
        if let Some((number, complaint)) =
            place.filter(|(_, complaint)| complaint.contains("error"))
        {
            results[number.parse::<usize>().unwrap() - 1] = Err(complaint.to_owned());
        }
    }
    results
}

fn judge(inst: &Inst, target: Target, assembled: &Result<Vec<u8>, String>) -> Result<(), String> {
    let mut bytes = Vec::new();
    encode(inst, target, &mut bytes).map_err(|error| error.to_string())?;
    let assembled = assembled.as_ref()?;
    if bytes != *assembled {
        return Err(format!("we encode {bytes:02x?} and LLVM {assembled:02x?}"));
    }
    let text = inst.display(target).to_string();
    let parsed = parse::parse(&text, target).map_err(|error| format!("does not parse: {error}"))?;
    if Encoded::of(&parsed.inst, target) != Encoded::of(inst, target) {
        return Err(format!("parses as {}", parsed.inst.display(target)));
    }
    match decode(assembled, target) {
        Ok(decoded) if decoded == (*inst, bytes.len()) => Ok(()),
        Ok((decoded, size)) => Err(format!(
            "decodes as {size} bytes of {}",
            decoded.display(target)
        )),
        Err(error) => Err(error.to_string()),
    }
}

/// The number of instructions judged on a target, and the failures among them.
fn judge_target(target: Target) -> (usize, Vec<String>) {
    let opcodes = Opcode::ALL
        .iter()
        .copied()
        .filter(|opcode| opcode.is_available(target))
        .collect();
    let opcodes = suite::sample(opcodes, 150, |opcode: &Opcode| opcode.name().to_owned());
    let insts: Vec<Inst> = opcodes
        .into_iter()
        .flat_map(|opcode| samples::variations(opcode, target))
        .collect();
    let lines: Vec<String> = insts
        .iter()
        .map(|inst| inst.display(target).to_string())
        .collect();
    let mut assembled = assemble(&lines, target, "");
    if target.generation() == Generation::Gfx12 {
        let with_halves = assemble(&lines, target, "+real-true16");
        for (index, result) in with_halves.into_iter().enumerate() {
            if lines[index].contains(".l") || lines[index].contains(".h") {
                assembled[index] = result;
            }
        }
    }
    let failures =
        insts
            .iter()
            .zip(&lines)
            .zip(&assembled)
            .filter_map(|((inst, line), assembled)| {
                judge(inst, target, assembled)
                    .err()
                    .map(|why| format!("{}: {line}: {why}", suite::label(target)))
            });
    (insts.len(), failures.collect())
}

#[test]
#[ignore = "needs llvm-mc-22"]
fn every_row_assembles_to_our_bytes_and_decodes_back() {
    let mut targets = suite::all_targets();
    targets.extend(["gfx1030-wave64", "gfx1201-wave64"].map(suite::target));
    if suite::full() {
        targets.extend(
            Target::all()
                .filter(|&target| Target::principal().all(|principal| principal != target)),
        );
    }
    targets.retain(|&target| suite::wants(target));
    let results = suite::parallel_map(&targets, |&target| judge_target(target));
    let total = results.iter().map(|(count, _)| count).sum();
    let failures: Vec<String> = results
        .into_iter()
        .flat_map(|(_, failures)| failures)
        .collect();
    println!("{total} instructions on {} targets", targets.len());
    rgcn_tests::paths::keep("encodings.log", failures.join("\n"));
    suite::assert_none(&failures, total);
}

/// The names that an instruction may go by, from the table and from LLVM's habits.
fn candidate_spellings(opcode: Opcode) -> BTreeSet<String> {
    const HABITS: [(&str, &str); 12] = [
        ("_nc_", "_"),
        ("_co_", "_"),
        ("_num_", "_"),
        ("_t_", "_tru_"),
        ("_ne_", "_lg_"),
        ("_iu", "_i"),
        ("_lo_u", "_lo_i"),
        ("rsub", "subrev"),
        ("b96", "dwordx3"),
        ("_b32", ""),
        ("_1k", ""),
        ("_pk_", "_pk"),
    ];
    let variants = |name: &str| {
        let without_one_underscore = name.match_indices('_').skip(1);
        let joined = without_one_underscore.map(|(at, _)| [&name[..at], &name[at + 1..]].concat());
        let changed = HABITS.map(|(from, to)| name.replace(from, to));
        Vec::from_iter(joined.chain(changed).chain([name.to_owned()]))
    };
    opcode.spellings().flat_map(variants).collect()
}

/// How many other spellings LLVM takes on a target, and those of them that we read differently.
fn judge_spellings(target: Target) -> (usize, Vec<String>) {
    let opcodes = Opcode::ALL.iter().copied();
    let opcodes = Vec::from_iter(opcodes.filter(|opcode| opcode.is_available(target)));
    let mnemonics = BTreeSet::from_iter(opcodes.iter().map(|opcode| opcode.mnemonic(target)));
    let mut lines = Vec::new();
    for opcode in suite::sample(opcodes, 400, |opcode: &Opcode| opcode.name().to_owned()) {
        let text = samples::plain(opcode, target).display(target).to_string();
        let names = candidate_spellings(opcode).into_iter();
        let others = names.filter(|name| !mnemonics.contains(name.as_str()));
        lines.extend(others.map(|name| text.replacen(opcode.mnemonic(target), &name, 1)));
    }
    let (mut taken, mut failures) = (0, Vec::new());
    for (line, assembled) in lines.iter().zip(assemble(&lines, target, "")) {
        // An instruction that the table lacks is no other spelling of ours.
        let Some(theirs) = assembled.ok().filter(|bytes| decode(bytes, target).is_ok()) else {
            continue;
        };
        taken += 1;
        let mut ours = Vec::new();
        let parsed = parse::parse(line, target);
        let outcome = parsed.map(|parsed| encode(&parsed.inst, target, &mut ours));
        if ours != theirs {
            let target = suite::label(target);
            failures.push(format!(
                "{target}: {line}: {outcome:?}, {ours:02x?}, not {theirs:02x?}"
            ));
        }
    }
    (taken, failures)
}

#[test]
#[ignore = "needs llvm-mc-22"]
fn other_spellings_of_mnemonics_assemble_as_llvm_has_them() {
    let targets = suite::targets(&["gfx942", "gfx1201"]);
    let results = suite::parallel_map(&targets, |&target| judge_spellings(target));
    let (counts, failures): (Vec<_>, Vec<_>) = results.into_iter().unzip();
    let total = counts.iter().sum();
    println!("{total} other spellings on {} targets", targets.len());
    assert!(total > 0 || !suite::complete());
    suite::assert_none(&failures.concat(), total);
}
