//! The text of inline assembly, once its operands have registers.

use std::collections::BTreeMap;

use rgcn_gpus::Target;

use super::errata;
use crate::Opcode::*;
use crate::parse::{self, Cursor};
use crate::program::Condition;
use crate::{Inst, Operand};

/// One piece of a statement of inline assembly. Its labels are numbered from zero, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Inst(Inst),
    Label,
    Branch {
        condition: Option<Condition>,
        label: u32,
    },
    End,
}

/// What is wrong, at an offset in the template.
type Fault = (usize, String);

/// The steps of a template whose operands, outputs first, are these. A constant is signed. An error
/// quotes the line.
pub fn expand(template: &str, operands: &[Operand], target: Target) -> Result<Vec<Step>, String> {
    steps(template, operands, target).map_err(|(offset, message)| {
        let before = &template.as_bytes()[..offset.min(template.len())];
        let number = before.iter().filter(|&&byte| byte == b'\n').count();
        let column = 1 + before
            .iter()
            .rev()
            .take_while(|&&byte| byte != b'\n')
            .count();
        let line = template.split('\n').nth(number).unwrap_or_default().trim();
        format!(
            "{message}, at {}:{column} of the inline assembly: `{line}`",
            number + 1
        )
    })
}

fn steps(template: &str, operands: &[Operand], target: Target) -> Result<Vec<Step>, Fault> {
    let mut steps = Vec::new();
    // For each name, the numbers of the labels that have it.
    let mut labels: BTreeMap<String, Vec<u32>> = BTreeMap::new();
    let (mut label_count, mut branches) = (0, Vec::new());
    for (start, statement) in parse::statements(template) {
        let (text, origins) =
            substitute(statement, operands).map_err(|(at, why)| (start + at, why))?;
        let place = |offset: usize| start + origins.get(offset).copied().unwrap_or(statement.len());
        let mut no_symbols = |_: &str| None;
        let mut cursor = Cursor::new(&text, &mut no_symbols);
        while let (name, after) = cursor.peek_word()
            && !name.is_empty()
            && after.starts_with(':')
        {
            let numbers = labels.entry(name.to_owned()).or_default();
            if !numbers.is_empty() && name.parse::<u32>().is_err() {
                return Err((
                    place(cursor.offset()),
                    format!("`{name}` is already defined"),
                ));
            }
            numbers.push(label_count);
            label_count += 1;
            steps.push(Step::Label);
            cursor.eat(name);
            cursor.eat(":");
        }
        let here = place(cursor.offset());
        if cursor.rest().starts_with('.') {
            return Err((here, "directives are not supported".into()));
        } else if cursor.rest().is_empty() {
            continue;
        }
        let parsed = parse::parse_with(cursor, target)
            .map_err(|error| (place(error.offset), error.message))?;
        let step = step(parsed).map_err(|why| (here, why.to_owned()))?;
        branches.extend(
            parsed
                .label
                .map(|name| (steps.len(), name.to_owned(), label_count, here)),
        );
        if let Some(Step::Inst(inst)) = step {
            let safe = errata::avoid(inst, target).map_err(|why| (here, why.to_owned()))?;
            steps.extend(safe.into_iter().map(Step::Inst));
        } else {
            steps.extend(step);
        }
    }
    for (index, name, labels_before, here) in branches {
        let found = find_label(&labels, &name, labels_before)
            .ok_or_else(|| (here, format!("there is no label `{name}`")))?;
        if let Step::Branch { label, .. } = &mut steps[index] {
            *label = found;
        }
    }
    Ok(steps)
}

fn find_label(labels: &BTreeMap<String, Vec<u32>>, name: &str, labels_before: u32) -> Option<u32> {
    if !name.starts_with(|c: char| c.is_ascii_digit()) {
        return labels.get(name)?.first().copied();
    }
    let (digits, direction) = name.split_at(name.len() - 1);
    let numbers = labels.get(digits)?;
    let next = numbers.partition_point(|&number| number < labels_before);
    numbers
        .get(next.checked_sub(usize::from(direction == "b"))?)
        .copied()
}

fn step(parsed: parse::Parsed) -> Result<Option<Step>, &'static str> {
    let condition = match parsed.inst.opcode {
        SBranch => None,
        SCbranchScc0 => Some(Condition::SccZero),
        SCbranchScc1 => Some(Condition::SccNonZero),
        SCbranchVccz => Some(Condition::VccZero),
        SCbranchVccnz => Some(Condition::VccNonZero),
        SCbranchExecz => Some(Condition::ExecZero),
        SCbranchExecnz => Some(Condition::ExecNonZero),
        SEndpgm => return Ok(Some(Step::End)),
        SSetpcB64 | SSwappcB64 | SCallB64 => {
            return Err("calls and computed jumps are not supported");
        }
        // These count the instructions that follow, among which the emitter may put waits. It adds
        // its own.
        SClause | SDelayAlu => return Ok(None),
        _ => return Ok(Some(Step::Inst(parsed.inst))),
    };
    parsed
        .label
        .map(|_| {
            Some(Step::Branch {
                condition,
                label: 0,
            })
        })
        .ok_or("a branch must name a label")
}

/// A statement with its operands written out, and for each of its bytes the offset that it came
/// from.
fn substitute(statement: &str, operands: &[Operand]) -> Result<(String, Vec<usize>), Fault> {
    let (mut text, mut origins, mut at) = (String::new(), Vec::new(), 0);
    while at < statement.len() {
        let rest = &statement[at..];
        let Some(reference) = rest.strip_prefix('$') else {
            let plain = &rest[..rest.find('$').unwrap_or(rest.len())];
            text += plain;
            origins.extend(at..at + plain.len());
            at += plain.len();
            continue;
        };
        let digits = reference.bytes().take_while(u8::is_ascii_digit).count();
        let (name, length) = match reference
            .strip_prefix('{')
            .and_then(|braced| braced.split_once('}'))
        {
            Some((name, _)) => (name, name.len() + 2),
            None if reference.starts_with('$') => ("$", 1),
            None => (&reference[..digits], digits),
        };
        text += &operand_text(name, operands)
            .ok_or_else(|| (at, format!("`{}` is not an operand", &rest[..=length])))?;
        origins.resize(text.len(), at);
        at += 1 + length;
    }
    Ok((text, origins))
}

fn operand_text(name: &str, operands: &[Operand]) -> Option<String> {
    Some(match name.split_once(':').unwrap_or((name, "")) {
        ("$", "") => "$".into(),
        // Labels are local to a statement anyway.
        ("", "uid") => "0".into(),
        ("", "private") => ".L".into(),
        (number, modifier) => match (operands.get(number.parse::<usize>().ok()?)?, modifier) {
            (Operand::Reg(reg), "" | "r") => reg.to_string(),
            (Operand::Const(constant), "" | "r" | "c") => (constant.bits() as i64).to_string(),
            (Operand::Const(constant), "n") => (constant.bits() as i64).wrapping_neg().to_string(),
            _ => return None,
        },
    })
}
