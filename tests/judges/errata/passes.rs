//! LLVM's machine verifier, and its passes that insert waits and no-ops, as judges of finished
//! code.
//!
//! They know nothing of the memory model here, since the instructions carry no orderings or
//! addresses.

use super::disassembly::{Function, attributes};
use super::mir;
use super::padding::Padding;
use rgcn_gpus::Target;
use rgcn_tests::llvm;
use rgcn_tests::tools::LLC;
use std::collections::{BTreeMap, BTreeSet};

/// The wait pass merges adjacent waits, which would take wait states away from the others, so it
/// comes last.
const PASSES: &str = "-run-pass=post-RA-hazard-rec,amdgpu-wait-sgpr-hazards,si-insert-waitcnts";

/// Something that LLVM adds before the instruction of this index, or its verifier's objection to
/// the function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Complaint {
    pub index: usize,
    pub text: String,
}

/// The complaints about each function.
pub fn judge(functions: &[Function], target: Target) -> Result<Vec<Vec<Complaint>>, String> {
    // Of gfx9-4-generic's members gfx950 needs the longest waits, which LLVM does not give the
    // family.
    let processor = if target.name() == "gfx9-4-generic" {
        "gfx950"
    } else {
        target.name()
    };
    let (cpu, attributes) = (format!("-mcpu={processor}"), attributes(target));
    let input = mir::module(functions, target)?;
    let arguments = [
        "-mtriple",
        llvm::TRIPLE,
        &cpu,
        &attributes,
        "-x",
        "mir",
        PASSES,
        "-simplify-mir",
        "-o",
        "-",
    ];
    let output = LLC.output(&arguments, input.as_bytes());
    if !output.status.success() {
        // The verifier stops at the first function that it objects to.
        let errors = String::from_utf8_lossy(&output.stderr);
        let (number, complaint) =
            objection(&errors).ok_or_else(|| format!("llc: {errors:.2000}"))?;
        let (before, after) = (
            judge(&functions[..number], target)?,
            judge(&functions[number + 1..], target)?,
        );
        return Ok([before, vec![vec![complaint]], after].concat());
    }
    let output = String::from_utf8_lossy(&output.stdout);
    let bodies = |text| str::split(text, "\nbody:").skip(1);
    if bodies(&output).count() != functions.len() {
        return Err("llc did not print every function".to_owned());
    }
    let compare = |((function, before), after)| {
        additions(
            &Body::of(before, function, target),
            Body::of(after, function, target),
        )
    };
    Ok(functions
        .iter()
        .zip(bodies(&input))
        .zip(bodies(&output))
        .map(compare)
        .collect())
}

/// The function that the verifier objects to, and its first objection.
fn objection(errors: &str) -> Option<(usize, Complaint)> {
    let (reason, rest) = errors
        .split_once("*** Bad machine code: ")?
        .1
        .split_once(" ***")?;
    let field = |name: &str| {
        rest.lines()
            .find_map(|line| line.strip_prefix(name))
            .map(str::trim)
    };
    let number = field("- function:")?.strip_prefix('f')?.parse().ok()?;
    let index = field("- instruction:").and_then(index_of).unwrap_or(0);
    Some((
        number,
        Complaint {
            index,
            text: format!("LLVM's verifier says: {reason}"),
        },
    ))
}

/// The index that [`mir::module`] gave an instruction.
fn index_of(line: &str) -> Option<usize> {
    let digits = line
        .split_once("debug-instr-number ")?
        .1
        .split([' ', ','])
        .next()?;
    digits.parse::<usize>().ok()?.checked_sub(1)
}

/// Where padding stands: before the instruction of this index, or else at the end of the block
/// before that one's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    index: usize,
    is_in_same_block: bool,
}

/// A function's machine IR, without the instructions that it had to begin with.
#[derive(Default)]
struct Body {
    padding: BTreeMap<Place, Padding>,
    /// The instructions that are neither numbered nor padding.
    others: Vec<Complaint>,
}

impl Body {
    fn of(text: &str, function: &Function, target: Target) -> Body {
        let starts = mir::blocks(function);
        let mut body = Body::default();
        let (mut padding, mut others) = (None::<Padding>, Vec::new());
        let lines = text
            .lines()
            .skip(1)
            .map(str::trim)
            .take_while(|line| *line != "...");
        for line in lines.filter(|line| !line.is_empty() && !line.starts_with("successors:")) {
            let block = line
                .strip_prefix("bb.")
                .and_then(|rest| rest.split([':', ' ', '.']).next()?.parse::<usize>().ok());
            if block == Some(starts.len()) {
                break;
            }
            if let Some(index) = block.map(|block| starts[block]).or_else(|| index_of(line)) {
                body.padding.extend(padding.take().map(|padding| {
                    (
                        Place {
                            index,
                            is_in_same_block: block.is_none(),
                        },
                        padding,
                    )
                }));
                body.others
                    .extend(others.drain(..).map(|text| Complaint { index, text }));
                continue;
            }
            let mut words = line.split([' ', ',']);
            match words.next() {
                Some(opcode) if Padding::is_made_of(opcode) => {
                    let immediate = words
                        .filter_map(|word| word.parse().ok())
                        .next_back()
                        .unwrap_or(0);
                    padding
                        .get_or_insert_default()
                        .add(opcode, immediate, target);
                }
                _ => others.push(format!("LLVM adds {line}")),
            }
        }
        body
    }
}

fn additions(before: &Body, after: Body) -> Vec<Complaint> {
    let (mut complaints, none) = (after.others, Padding::default());
    // In waves of 64 on gfx11 LLVM may move an ALU wait down its block to join another. That adds
    // nothing.
    let mut moved = BTreeSet::new();
    for place in before
        .padding
        .keys()
        .chain(after.padding.keys())
        .collect::<BTreeSet<_>>()
    {
        let [old, new] =
            [&before.padding, &after.padding].map(|all| all.get(place).unwrap_or(&none));
        let mut added = new.beyond(old);
        added.retain(|wait| !moved.remove(wait));
        moved.extend(
            old.beyond(new)
                .into_iter()
                .filter(|wait| wait.starts_with("va_") || wait.starts_with("sa_")),
        );
        if !added.is_empty() {
            complaints.push(Complaint {
                index: place.index,
                text: format!("LLVM adds {}", added.join(" ")),
            });
        }
    }
    complaints
}
