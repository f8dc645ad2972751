//! Every row of the instruction table, with each kind of operand and modifier, against LLVM's
//! assembler.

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
