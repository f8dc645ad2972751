//! The text of inline assembly, once its operands have registers.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};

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

/// Keeps its memory from one template to the next, since a kernel may have thousands.
#[derive(Default)]
pub struct Expander {
    steps: Vec<Step>,
    line: Line,
}

/// A statement with its operands written out.
#[derive(Default)]
struct Line {
    text: String,
    /// For each byte, the offset that it came from.
    origins: Vec<usize>,
}

impl Expander {
    /// The steps of a template whose operands, outputs first, are these. A constant is signed. An
    /// error quotes the line.
    pub fn expand(
        &mut self,
        template: &str,
        operands: &[Operand],
        target: Target,
    ) -> Result<&[Step], String> {
        self.steps.clear();
        match read(self, template, operands, target) {
            Ok(()) => Ok(&self.steps),
            Err(fault) => Err(describe(template, fault)),
        }
    }
}

fn describe(template: &str, (offset, message): Fault) -> String {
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
}

fn read(
    Expander { steps, line }: &mut Expander,
    template: &str,
    operands: &[Operand],
    target: Target,
) -> Result<(), Fault> {
    // For each name, the numbers of the labels that have it.
    let mut labels: BTreeMap<String, Vec<u32>> = BTreeMap::new();
    let (mut label_count, mut branches) = (0, Vec::new());
    for (start, statement) in parse::statements(template) {
        substitute(statement, operands, line).map_err(|(at, why)| (start + at, why))?;
        let Line { text, origins } = &*line;
        let place = |offset: usize| start + origins.get(offset).copied().unwrap_or(statement.len());
        let mut no_symbols = |_: &str| None;
        let mut cursor = Cursor::new(text, &mut no_symbols);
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
    Ok(())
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

fn substitute(
    statement: &str,
    operands: &[Operand],
    Line { text, origins }: &mut Line,
) -> Result<(), Fault> {
    text.clear();
    origins.clear();
    let mut at = 0;
    while at < statement.len() {
        let rest = &statement[at..];
        let Some(reference) = rest.strip_prefix('$') else {
            let plain = &rest[..rest.bytes().take_while(|&byte| byte != b'$').count()];
            text.push_str(plain);
            origins.extend(at..at + plain.len());
            at += plain.len();
            continue;
        };
        let digits = reference.bytes().take_while(u8::is_ascii_digit).count();
        let ((name, modifier), length) = match reference
            .strip_prefix('{')
            .and_then(|braced| braced.split_once('}'))
        {
            Some((name, _)) => (name.split_once(':').unwrap_or((name, "")), name.len() + 2),
            None if reference.starts_with('$') => (("$", ""), 1),
            None => ((&reference[..digits], ""), digits),
        };
        write_operand(name, modifier, operands, text)
            .ok_or_else(|| (at, format!("`{}` is not an operand", &rest[..=length])))?;
        origins.resize(text.len(), at);
        at += 1 + length;
    }
    Ok(())
}

fn write_operand(
    name: &str,
    modifier: &str,
    operands: &[Operand],
    text: &mut String,
) -> Option<()> {
    let written: &dyn Display = match (name, modifier) {
        ("$", "") => &"$",
        // Labels are local to a statement anyway.
        ("", "uid") => &"0",
        ("", "private") => &".L",
        _ => match (operands.get(name.parse::<usize>().ok()?)?, modifier) {
            (Operand::Reg(reg), "" | "r") => reg,
            (Operand::Const(constant), "" | "r" | "c") => &(constant.bits() as i64),
            (Operand::Const(constant), "n") => &(constant.bits() as i64).wrapping_neg(),
            _ => return None,
        },
    };
    write!(text, "{written}").ok()
}
