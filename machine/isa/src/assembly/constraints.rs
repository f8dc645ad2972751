//! The list that says where each operand of inline assembly must be, such as `=&v,s,0,~{vcc}`.

use crate::Reg;
use crate::mir::Bank;
use crate::parse::parse_register;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constraint {
    Anywhere(Bank),
    Fixed(Reg),
}

/// Every output is treated as an early clobber: it shares a register only with an input that asks
/// for that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Output {
    pub place: Constraint,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Input {
    pub place: Option<Constraint>,
    /// The output whose register it starts in.
    pub tie: Option<u8>,
    /// Whether a constant is written into the text, and not put in a register.
    pub takes_constant: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Constraints {
    pub outputs: Vec<Output>,
    pub inputs: Vec<Input>,
    pub clobbers: Vec<Reg>,
}

/// Clobbers that name no register of ours. Every statement is taken to overwrite SCC.
const OTHER_CLOBBERS: [&str; 7] = ["memory", "cc", "scc", "mode", "dirflag", "fpsr", "flags"];

impl Constraints {
    pub fn parse(text: &str) -> Result<Constraints, String> {
        let mut all = Constraints::default();
        for constraint in text.split(',').filter(|_| !text.is_empty()) {
            all.add(constraint)
                .ok_or_else(|| format!("the constraint `{constraint}` is not supported here"))?;
        }
        Ok(all)
    }

    fn add(&mut self, constraint: &str) -> Option<()> {
        if let Some(name) = constraint.strip_prefix('~') {
            if !OTHER_CLOBBERS.contains(&braced(name)?) {
                self.clobbers.push(register(name)?);
            }
        } else if let Some(choices) = constraint.strip_prefix('=') {
            let choice =
                input(choices.trim_start_matches('&')).filter(|_| self.inputs.is_empty())?;
            self.outputs.push(Output {
                place: choice.place?,
            });
        } else {
            let mut input = input(constraint.trim_start_matches('%'))?;
            if let Some(Constraint::Fixed(_)) = input.place {
                input.tie = self
                    .outputs
                    .iter()
                    .position(|output| Some(output.place) == input.place)
                    .map(|at| at as u8);
            }
            if let Some(tie) = input.tie {
                input.place = Some(self.outputs.get(usize::from(tie))?.place);
                self.inputs
                    .iter()
                    .all(|other| other.tie != input.tie)
                    .then_some(())?;
            }
            self.inputs.push(input);
        }
        Some(())
    }
}

fn braced(text: &str) -> Option<&str> {
    text.strip_prefix('{')?.strip_suffix('}')
}

fn register(text: &str) -> Option<Reg> {
    parse_register(
        &braced(text)?
            .to_ascii_lowercase()
            .replace("vgpr", "v")
            .replace("sgpr", "s")
            .replace("agpr", "a"),
    )
}

/// Of several kinds of register, the first is taken.
fn input(choices: &str) -> Option<Input> {
    if choices.starts_with('{') {
        return Some(Input {
            place: Some(Constraint::Fixed(register(choices)?)),
            ..Input::default()
        });
    }
    if let Ok(output) = choices.parse() {
        return Some(Input {
            tie: Some(output),
            ..Input::default()
        });
    }
    let mut input = Input::default();
    let mut letters = choices.chars();
    while let Some(mut letter) = letters.next() {
        if letter == 'V' && letters.next()? == 'A' {
            letter = 'v';
        }
        match letter {
            'v' => input.place = input.place.or(Some(Constraint::Anywhere(Bank::Vgpr))),
            's' | 'r' => input.place = input.place.or(Some(Constraint::Anywhere(Bank::Sgpr))),
            'a' => input.place = input.place.or(Some(Constraint::Anywhere(Bank::Agpr))),
            'n' | 'i' | 'I' | 'J' | 'A' | 'B' | 'C' | 'D' => input.takes_constant = true,
            '|' | '^' => {}
            _ => return None,
        }
    }
    Some(input).filter(|input| *input != Input::default())
}
