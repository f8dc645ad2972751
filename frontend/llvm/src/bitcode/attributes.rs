//! Attribute groups and lists in bitcode.

use super::{BlockPlace, Parser};
use crate::meaning::{self, Keyword};
use rgcn_frontend::fault::{Result, bail};
use rgcn_frontend::syntax::{
    Align, Body, DenormalMode, DenormalModes, FunctionFacts, ParamFacts, Span,
};

const LIST: u32 = 2;
const GROUP: u32 = 3;

const FUNCTION_INDEX: u32 = u32::MAX;

/// The attributes of a function or of one parameter.
#[derive(Clone, Copy, Default)]
pub(super) struct Group {
    /// 0 for the result, from 1 for the parameters, or [`FUNCTION_INDEX`].
    index: u32,
    function: FunctionFacts,
    param: ParamFacts,
    /// The number of the type, since groups come before the table of types. It is missing from an
    /// old `byval`.
    by_value: Option<Option<u64>>,
    by_reference: Option<u64>,
    /// Which of the table's refusals a function that has it meets, once it is reached.
    refusal: Option<u32>,
}

impl Group {
    fn affects_calls(&self) -> bool {
        self.param.affects_calls() || matches!(self.by_value, Some(Some(_)))
    }
}

impl Parser<'_> {
    pub(super) fn attribute_groups(&mut self, block: BlockPlace) -> Result<()> {
        let mut cursor = self.stream.enter(block);
        while let Some(code) = self.next_record(&mut cursor)? {
            if code == GROUP {
                let (number, mut group) = (
                    self.number()?,
                    Group {
                        index: self.number()? as u32,
                        ..Group::default()
                    },
                );
                while let Some(form) = self.optional() {
                    if let Err(refusal) = self.attribute(form, &mut group)? {
                        group.refusal = Some(self.tables.refusals.len() as u32);
                        self.tables.refusals.push(refusal.0.1);
                    }
                }
                self.tables.groups.insert(number, group);
            }
        }
        Ok(())
    }

    /// The inner error is for an attribute that is well formed and refused.
    fn attribute(&mut self, form: u64, group: &mut Group) -> Result<Result<()>> {
        let at = self.stream.at;
        if matches!(form, 3 | 4) {
            let key = self.terminated_text()?;
            let value = if form == 4 {
                self.terminated_text()?
            } else {
                Default::default()
            };
            self.tables.has_trap_handler |= key[..] == *meaning::TRAP_HANDLER;
            return Ok(match group.index {
                FUNCTION_INDEX => meaning::string_attribute(&mut group.function, &key, &value, at),
                _ => meaning::parameter_string_attribute(&key, &value, at),
            });
        }
        let key = self.number()?;
        let value = match form {
            0 | 5 => None,
            1 | 6 => Some(self.number()?),
            7 => self.skip_ranges(1).and(Ok(None))?,
            8 => self
                .number()
                .and_then(|count| self.skip_ranges(count))
                .and(Ok(None))?,
            _ => return Err(self.malformed("an unknown form of attribute")),
        };
        match Keyword::from_code(key) {
            Some((_, Keyword::Align)) => {
                group.param.align = value.and_then(Align::from_bytes).unwrap_or(Align::UNSTATED)
            }
            Some((_, Keyword::ByValue)) => group.by_value = Some(value),
            Some((_, Keyword::ByReference)) => group.by_reference = value,
            Some((_, Keyword::Denormals)) => {
                let modes = |code| DenormalModes {
                    results: DenormalMode::from_code(code),
                    inputs: DenormalMode::from_code(code >> 2),
                };
                let code = value.unwrap_or(0);
                (group.function.denormals, group.function.f32_denormals) =
                    (modes(code), Some(modes(code >> 4)));
            }
            Some((word, Keyword::Refused)) => return Ok(Err(Keyword::refusal(word, at))),
            Some((_, keyword)) => {
                keyword.describe_parameter(&mut group.param);
                keyword.describe_function(&mut group.function);
            }
            None => {
                return Ok(Err(Keyword::refusal(
                    format!("number {key}").as_bytes(),
                    at,
                )));
            }
        }
        Ok(Ok(()))
    }

    fn terminated_text(&mut self) -> Result<smallvec::SmallVec<[u8; 64]>> {
        let text = self.text(
            self.rest()
                .iter()
                .position(|&character| character == 0)
                .unwrap_or(usize::MAX),
        )?;
        self.field += 1;
        Ok(text)
    }

    /// Skips a width and `count` ranges of integers that wide.
    pub(super) fn skip_ranges(&mut self, count: u64) -> Result<()> {
        let bits = self.number()?;
        for _ in 0..count {
            let words = if bits > 64 {
                self.number()
                    .map(|both| (both & 0xffff_ffff) + (both >> 32))?
            } else {
                2
            };
            (0..words).try_for_each(|_| self.number().map(drop))?;
        }
        Ok(())
    }

    pub(super) fn attribute_lists(&mut self, block: BlockPlace) -> Result<()> {
        let mut cursor = self.stream.enter(block);
        while let Some(code) = self.next_record(&mut cursor)? {
            if code != LIST {
                return Err(self.malformed("a list of attributes has an unknown form"));
            }
            let (start, tables) = (self.tables.listed_groups.len(), &mut *self.tables);
            tables.listed_groups.extend(
                self.stream
                    .record
                    .iter()
                    .filter_map(|number| tables.groups.get(number)),
            );
            tables
                .attribute_lists
                .push(Span::between(start, tables.listed_groups.len()));
        }
        Ok(())
    }

    /// The groups of a list. Lists are numbered from 1, and 0 is empty.
    fn groups(&self, list: u64) -> &[Group] {
        let list = self
            .tables
            .attribute_lists
            .get((list as usize).wrapping_sub(1));
        list.map_or(&[], |list| list.of(&self.tables.listed_groups))
    }

    fn accept(&self, group: &Group) -> Result<()> {
        match group.refusal {
            Some(index) => bail!(self.stream.at, "{}", self.tables.refusals[index as usize]),
            None => Ok(()),
        }
    }

    fn param_facts(&self, group: &Group) -> Result<ParamFacts> {
        self.accept(group)?;
        let by_reference = group
            .by_reference
            .map(|ty| self.type_numbered(ty))
            .transpose()?;
        let by_value = match group.by_value {
            Some(Some(ty)) => Some(self.type_numbered(ty)?),
            Some(None) => bail!(
                self.stream.at,
                "`byval` in bitcode from before LLVM 9 is not supported"
            ),
            None => None,
        };
        Ok(ParamFacts {
            by_reference,
            by_value,
            ..group.param
        })
    }

    /// Fills the facts of the function and of its parameters.
    pub(super) fn apply_attributes(&self, list: u64, body: &mut Body) -> Result<()> {
        let mut returns_sign_extended = false;
        for group in self.groups(list) {
            self.accept(group)?;
            if group.index == FUNCTION_INDEX {
                body.facts = group.function;
            } else if group.index == 0 {
                returns_sign_extended = group.param.sign_extended;
            } else if let Some(param) = body.params.get_mut(group.index as usize - 1) {
                *param = self.param_facts(group)?;
            }
        }
        body.facts.returns_sign_extended = returns_sign_extended;
        Ok(())
    }

    /// Notes how calls pass the parameters of a function that has no body.
    pub(super) fn apply_declared_attributes(&mut self, list: u64, symbol: u32) -> Result<()> {
        for index in 0..self.groups(list).len() {
            let group = &self.groups(list)[index];
            if group.affects_calls() && (1..FUNCTION_INDEX).contains(&group.index) {
                let (number, facts) = (group.index - 1, self.param_facts(group)?);
                self.unit.declared_params.insert((symbol, number), facts);
            }
        }
        Ok(())
    }

    /// Notes the attributes of the arguments of a call whose callee is the operand at `callee`.
    pub(super) fn apply_call_attributes(
        &self,
        list: u64,
        callee: usize,
        body: &mut Body,
    ) -> Result<()> {
        let firsts = (body.argument_aligns.len(), body.argument_facts.len());
        let args = 1..(body.operands.len() - callee) as u32;
        for group in self
            .groups(list)
            .iter()
            .filter(|group| args.contains(&group.index))
        {
            self.accept(group)?;
            if group.param.align != Align::UNSTATED {
                body.argument_aligns
                    .push((callee as u32 + group.index, group.param.align));
            }
            if group.affects_calls() {
                body.argument_facts
                    .push((callee as u32 + group.index, self.param_facts(group)?));
            }
        }
        body.argument_aligns[firsts.0..].sort_by_key(|entry| entry.0);
        body.argument_facts[firsts.1..].sort_by_key(|entry| entry.0);
        Ok(())
    }
}
