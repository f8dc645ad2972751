//! Reads what the printer writes, a line at a time.

use std::collections::VecDeque;
use std::str::FromStr;

use super::words::{ALIAS_SETS, BANKS, Field, KERNEL_FIELDS, MODIFIERS};
use crate::Opcode;
use crate::mir::{
    AliasSet, Bank, Binding, BlockId, Edge, Function, LaneExit, Op, Operand, Order, Terminator,
    Tie, VReg,
};
use crate::parse::parse_register;
use crate::program::{Condition, GlobalId, Marker, Pending};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct SyntaxError {
    pub line: usize,
    pub message: String,
}

type Result<T> = std::result::Result<T, String>;

impl FromStr for Function {
    type Err = SyntaxError;

    fn from_str(text: &str) -> std::result::Result<Function, SyntaxError> {
        let mut function = Function::default();
        for (line, text) in (1..).zip(text.lines()) {
            let code = text
                .split(';')
                .next()
                .unwrap_or_default()
                .replace('(', " ( ")
                .replace(')', " ) ");
            let words = code
                .split([' ', ','])
                .filter(|word| !word.is_empty())
                .collect();
            let result = Line {
                function: &mut function,
                words,
            }
            .parse();
            result.map_err(|message| SyntaxError { line, message })?;
        }
        if function.layout.is_empty() || function.current.is_some() {
            let message = "the last block must have a terminator".to_owned();
            return Err(SyntaxError {
                line: text.lines().count(),
                message,
            });
        }
        Ok(function)
    }
}

struct Line<'a> {
    function: &'a mut Function,
    words: VecDeque<&'a str>,
}

impl<'a> Line<'a> {
    fn parse(&mut self) -> Result<()> {
        let Some(&first) = self.words.front() else {
            return Ok(());
        };
        if self.eat("kernel") {
            self.header()?;
        } else if self.eat("register") {
            self.vreg()?;
        } else if let Some(label) = first.strip_suffix(':') {
            self.words[0] = label;
            self.start_block()?;
        } else if self.function.current.is_none() {
            return Err("expected a label".into());
        } else if self.eat("lanes") {
            self.lanes()?;
        } else if let Some(terminator) = self.terminator()? {
            self.function.terminate(terminator);
        } else {
            self.instruction()?;
        }
        self.words
            .front()
            .map_or(Ok(()), |extra| Err(format!("unexpected `{extra}`")))
    }

    fn header(&mut self) -> Result<()> {
        self.function.info.name = self.word()?.to_owned();
        self.expect("(")?;
        while !self.eat(")") {
            let Operand::Fixed(vreg, reg) = self.operand()? else {
                return Err("an input needs its register, as in `%v0@v0`".into());
            };
            self.function.inputs.push((vreg, reg));
        }
        while let Some((name, value)) = self.attribute() {
            set(KERNEL_FIELDS, self.function, name, value)?;
        }
        Ok(())
    }

    fn start_block(&mut self) -> Result<()> {
        let block = self.block()?;
        if self.function.current.is_some() {
            return Err("the previous block has no terminator".into());
        }
        self.function.start_block(block);
        Ok(())
    }

    fn lanes(&mut self) -> Result<()> {
        let exit = match self.word()? {
            "begin" => {
                self.function.lanes_begin();
                return Ok(());
            }
            "to" => {
                let first = self.edge()?;
                if self.eat("or") {
                    LaneExit::Branch([first.to, self.block()?])
                } else {
                    LaneExit::Leave(first)
                }
            }
            "stay" => {
                let stay = self.edge()?;
                self.expect("park")?;
                LaneExit::Fork {
                    stay,
                    park: self.edge()?,
                }
            }
            other => return Err(format!("expected `begin`, `to` or `stay`, found `{other}`")),
        };
        self.function.end_body(exit);
        Ok(())
    }

    fn terminator(&mut self) -> Result<Option<Terminator>> {
        if self.eat("end") {
            return Ok(Some(Terminator::End));
        } else if self.eat("jump") {
            return Ok(Some(Terminator::Jump(self.edge()?)));
        } else if !self.eat("if") {
            return Ok(None);
        }
        let (test, taken) = (self.word()?, self.block()?);
        self.expect("else")?;
        let not_taken = self.block()?;
        if test == "no_lanes" {
            return Ok(Some(Terminator::SkipIfNoLanes {
                skip_to: taken,
                body: not_taken,
            }));
        }
        let condition = Condition::ALL
            .into_iter()
            .find(|condition| condition.name() == test);
        let condition = condition.ok_or_else(|| format!("unknown condition `{test}`"))?;
        Ok(Some(Terminator::Branch {
            condition,
            taken,
            not_taken,
        }))
    }

    fn instruction(&mut self) -> Result<()> {
        let mut defs = Vec::new();
        while self.words.contains(&"=") && !self.eat("=") {
            defs.push(self.operand()?);
        }
        let op = match self.word()? {
            "copy" => Op::Copy,
            "wait" => Op::Wait(Pending::from_bits(number(self.word()?)?)),
            "marker" => {
                let marker = Marker::parse(self.word()?, || number(self.word().ok()?).ok());
                Op::Marker(marker.ok_or("malformed marker")?)
            }
            "address" => Op::GlobalAddress(GlobalId(number(self.word()?)?)),
            "fork" => Op::Fork {
                invert: self.eat("not"),
            },
            name => {
                let opcode = Opcode::ALL.iter().find(|opcode| opcode.name() == name);
                Op::Machine(*opcode.ok_or_else(|| format!("unknown instruction `{name}`"))?)
            }
        };
        let mut srcs = Vec::new();
        while self
            .words
            .front()
            .is_some_and(|word| split_attribute(word).is_none())
        {
            srcs.push(self.operand()?);
        }
        self.function.push_op(op, &defs, &srcs);
        while let Some((name, value)) = self.attribute() {
            let inst = self.function.last_inst();
            match (name, value) {
                ("order", "ordered") => inst.order = Order::Ordered,
                ("order", "fixed") => inst.order = Order::Fixed,
                ("read", _) => inst.order = Order::Read(alias_set(value)?),
                ("write", _) => inst.order = Order::Write(alias_set(value)?),
                ("spill", _) => inst.order = Order::Spill(number(value)?),
                ("reload", _) => inst.order = Order::Reload(number(value)?),
                ("tie", "early_clobber") => inst.tie = Tie::EarlyClobber,
                ("tie", _) => inst.tie = Tie::Source(number(value)?),
                ("accumulator", _) => inst.tie = Tie::Accumulator(number(value)?),
                _ => set(MODIFIERS, &mut inst.mods, name, value)?,
            }
        }
        Ok(())
    }

    fn edge(&mut self) -> Result<Edge> {
        let (to, mut bindings) = (self.block()?, Vec::new());
        if self.eat("(") {
            while !self.eat(")") {
                let param = self.vreg()?;
                self.expect("=")?;
                bindings.push(Binding::new(param, self.operand()?));
            }
        }
        Ok(self.function.edge(to, &bindings))
    }

    fn block(&mut self) -> Result<BlockId> {
        let word = self.word()?;
        let index: u16 = number(
            word.strip_prefix('b')
                .ok_or_else(|| format!("expected a block, found `{word}`"))?,
        )?;
        while self.function.block_count() <= index.into() {
            self.function.new_block();
        }
        Ok(BlockId(index.into()))
    }

    fn operand(&mut self) -> Result<Operand> {
        let register = |word| {
            parse_register(word).ok_or_else(|| format!("expected an operand, found `{word}`"))
        };
        Ok(match self.word()? {
            "off" => Operand::None,
            "undef" => Operand::Undef,
            word if word.starts_with('%') => match word.split_once('@') {
                Some((vreg, reg)) => self.named_vreg(vreg)?.fixed(register(reg)?),
                None => self.named_vreg(word)?.into(),
            },
            word if word.starts_with(|first: char| first.is_ascii_digit()) => {
                Operand::imm64(number(word)?)
            }
            word => register(word)?.into(),
        })
    }

    fn vreg(&mut self) -> Result<VReg> {
        let word = self.word()?;
        self.named_vreg(word)
    }

    /// A dword belongs to the widest run that names it.
    fn named_vreg(&mut self, word: &str) -> Result<VReg> {
        let named = BANKS
            .iter()
            .find_map(|&(prefix, bank)| Some((word.strip_prefix(prefix)?, bank)));
        let (range, bank) =
            named.ok_or_else(|| format!("expected a virtual register, found `{word}`"))?;
        let (first, last) = range
            .trim_matches(['[', ']'])
            .split_once(':')
            .unwrap_or((range, range));
        let (first, last): (u16, u16) = (number(first)?, number(last)?);
        let dwords = last
            .checked_sub(first)
            .filter(|&more| more < VReg::MAX_DWORDS.into());
        let dwords =
            dwords.ok_or_else(|| format!("`{word}` must have 1 to {} dwords", VReg::MAX_DWORDS))?;
        let vreg = VReg {
            first: first.into(),
            dwords: dwords as u8 + 1,
            bank,
        };
        while self.function.dword_count() <= last.into() {
            self.function.vreg(Bank::Sgpr, 1);
        }
        for owner in &mut self.function.owners[usize::from(first)..=last.into()] {
            if owner.dwords <= vreg.dwords {
                *owner = vreg;
            }
        }
        Ok(vreg)
    }

    fn attribute(&mut self) -> Option<(&'a str, &'a str)> {
        let attribute = split_attribute(self.words.front()?)?;
        self.words.pop_front();
        Some(attribute)
    }

    fn word(&mut self) -> Result<&'a str> {
        self.words
            .pop_front()
            .ok_or_else(|| "the line ends too soon".to_owned())
    }

    fn eat(&mut self, word: &str) -> bool {
        self.words.front() == Some(&word) && self.words.pop_front().is_some()
    }

    fn expect(&mut self, word: &str) -> Result<()> {
        if self.eat(word) {
            Ok(())
        } else {
            Err(format!("expected `{word}`"))
        }
    }
}

fn split_attribute(word: &str) -> Option<(&str, &str)> {
    word.split_once(':').filter(|(name, _)| !name.contains('['))
}

fn set<T>(fields: &[Field<T>], target: &mut T, name: &str, value: &str) -> Result<()> {
    let field = fields
        .iter()
        .find(|field| field.name == name)
        .ok_or_else(|| format!("unknown attribute `{name}`"))?;
    (field.set)(target, number(value)?);
    Ok(())
}

fn alias_set(word: &str) -> Result<AliasSet> {
    let named = ALIAS_SETS.iter().find(|(name, _)| *name == word);
    named.map_or_else(|| number(word).map(AliasSet), |&(_, set)| Ok(set))
}

fn number<T: TryFrom<i128>>(word: &str) -> Result<T> {
    let value = word
        .strip_prefix("0x")
        .map_or_else(|| word.parse(), |digits| i128::from_str_radix(digits, 16));
    value
        .ok()
        .and_then(|value| value.try_into().ok())
        .ok_or_else(|| format!("`{word}` is not a number that fits"))
}
