//! One pass over a listing: labels, symbols, instructions and the bytes of the current section.

use std::collections::{BTreeMap, BTreeSet};

use rgcn_gpus::Target;
use rgcn_isa::Encoded;
use rgcn_isa::parse::{self, Cursor, ParseError, Value};
use rgcn_object::descriptor::Descriptor;

use crate::metadata;
use crate::module::{Definition, Module, Part, Pointer};

/// Keeps every distance within a 32-bit literal, and a typing error from exhausting memory.
const MAX_SECTION_BYTES: u64 = 1 << 28;
/// The suffix of the hidden label of a symbol's slot in the table of addresses.
const SLOT: &str = "@slot";

/// For each instruction that an earlier pass has read, its code if that depends on no symbol.
pub(crate) type Known = Vec<Option<Encoded>>;

pub(crate) struct Pass<'a> {
    pub module: Module,
    previous: &'a Module,
    known: &'a mut Known,
    /// How many instructions have been read.
    instructions: usize,
    pub part: Part,
    /// The open `.amdhsa_kernel`, with its kernel's name.
    pub descriptor: Option<(String, Descriptor)>,
    /// How often each numbered label has been defined so far.
    numbered: BTreeMap<String, u32>,
    /// The symbols that code reaches through the table of addresses.
    slots: BTreeSet<String>,
    /// Where the current statement starts in the text.
    start: usize,
    /// The first error that may only be due to addresses that are not yet known.
    doubt: Option<ParseError>,
}

/// Returns the module, and an error that counts only if `previous` had the right addresses. Offsets
/// in errors are from the start of the text.
pub(crate) fn run(
    text: &str,
    target: Target,
    previous: &Module,
    known: &mut Known,
) -> Result<(Module, Option<ParseError>), ParseError> {
    let mut pass = Pass {
        module: Module::new(target),
        previous,
        known,
        instructions: 0,
        part: Part::Text,
        descriptor: None,
        numbered: BTreeMap::new(),
        slots: BTreeSet::new(),
        start: 0,
        doubt: None,
    };
    // YAML has quotes and comments of its own, so the text is cut there before it is split into
    // statements.
    let (before, yaml, after) = metadata::split(text)?;
    for range in [before, after] {
        for (offset, statement) in parse::statements(&text[range.clone()]) {
            pass.start = range.start + offset;
            pass.statement(statement).map_err(|error| ParseError {
                offset: pass.start + error.offset,
                ..error
            })?;
        }
    }
    if pass.descriptor.is_some() {
        return Err(ParseError::new(
            text.len(),
            "`.end_amdhsa_kernel` is missing",
        ));
    }
    pass.module.metadata = match (&previous.metadata, yaml) {
        (None, Some(yaml)) => Some(metadata::pack(text, yaml)?),
        (packed, _) => packed.clone(),
    };
    pass.add_slots().map_err(|error| ParseError {
        offset: text.len(),
        ..error
    })?;
    Ok((pass.module, pass.doubt))
}

/// Reads with a cursor that knows no symbols.
pub(crate) fn plainly<T>(
    text: &str,
    read: impl FnOnce(&mut Cursor) -> Result<T, ParseError>,
) -> Result<T, ParseError> {
    read(&mut Cursor::new(text, &mut |_| None))
}

impl Pass<'_> {
    fn statement(&mut self, mut text: &str) -> Result<(), ParseError> {
        loop {
            self.start += text.len() - text.trim_start().len();
            text = text.trim();
            let Ok((name, after)) = plainly(text, |cursor| Ok((cursor.name()?, cursor.offset())))
            else {
                return if text.is_empty() {
                    Ok(())
                } else {
                    Err(ParseError::new(0, "expected a statement"))
                };
            };
            match text.as_bytes().get(after) {
                Some(b':') => self.label(&name)?,
                Some(b'=') => {
                    return self.within(text, after + 1, |pass, value| pass.set(&name, value));
                }
                _ if name.starts_with('.') => return self.directive(&name, text, after),
                _ => return self.instruction(text),
            }
            self.start += after + 1;
            text = &text[after + 1..];
        }
    }

    /// Works on the end of a statement, so that errors are placed there.
    pub fn within<T>(
        &mut self,
        text: &str,
        from: usize,
        work: impl FnOnce(&mut Self, &str) -> Result<T, ParseError>,
    ) -> Result<T, ParseError> {
        self.start += from;
        let result = work(self, &text[from..]);
        self.start -= from;
        result.map_err(|error| ParseError {
            offset: from + error.offset,
            ..error
        })
    }

    pub fn doubt(&mut self, message: impl std::fmt::Display) {
        self.doubt
            .get_or_insert_with(|| ParseError::new(self.start, message));
    }

    pub fn offset(&self) -> u64 {
        self.module.sections[self.part as usize].size
    }

    pub fn address(&self) -> i64 {
        (self.previous.addresses[self.part as usize] + self.offset()) as i64
    }

    pub fn label(&mut self, name: &str) -> Result<(), ParseError> {
        let mut name = name.to_owned();
        if name.bytes().all(|byte| byte.is_ascii_digit()) {
            let count = self.numbered.entry(name.clone()).or_default();
            *count += 1;
            name = format!(".L{name}@{count}");
        }
        let here = Definition::Label {
            part: self.part,
            offset: self.offset(),
        };
        match self.module.symbol(&name).definition.replace(here) {
            Some(_) => Err(ParseError::new(
                0,
                format_args!("`{name}` is already defined"),
            )),
            None => Ok(()),
        }
    }

    pub fn set(&mut self, name: &str, expression: &str) -> Result<(), ParseError> {
        let (value, is_address, end) = self.relocatable(expression)?;
        self.within(expression, end, |_, rest| {
            plainly(rest, |cursor| cursor.expect_end())
        })?;
        match self
            .module
            .symbol(name)
            .definition
            .replace(Definition::Number { value, is_address })
        {
            Some(Definition::Label { .. }) => Err(ParseError::new(
                0,
                format_args!("`{name}` is already a label"),
            )),
            _ => Ok(()),
        }
    }

    /// The value of a symbol if the image is loaded at `base`.
    pub fn look_up(&mut self, name: &str, base: i64) -> Value {
        let (definition, is_behind) = match self.module.definition(name) {
            _ if name == "." => (
                Some(Definition::Label {
                    part: self.part,
                    offset: self.offset(),
                }),
                true,
            ),
            None => (self.previous.definition(name), false),
            behind => (behind, true),
        };
        let number = match definition {
            Some(Definition::Number {
                value,
                is_address: false,
            }) => {
                return Value {
                    is_fixed: value.is_fixed && is_behind,
                    ..value
                };
            }
            Some(Definition::Number { value, .. }) => value.number,
            Some(Definition::Label { part, offset }) => {
                (self.previous.addresses[part as usize] + offset) as i64
            }
            None => {
                self.doubt(format_args!(
                    "`{}` is not defined",
                    name.trim_end_matches(SLOT)
                ));
                return Value {
                    number: 0,
                    is_fixed: false,
                };
            }
        };
        Value {
            number: number.wrapping_add(base),
            is_fixed: false,
        }
    }

    /// Reads with a cursor that knows the symbols.
    pub fn read<T>(
        &mut self,
        text: &str,
        read: impl FnOnce(&mut Cursor) -> Result<T, ParseError>,
    ) -> Result<T, ParseError> {
        read(&mut Cursor::new(text, &mut |name| {
            Some(self.look_up(name, 0))
        }))
    }

    /// The expression that a text starts with, whether its value moves with the image, and where it
    /// ends.
    pub fn relocatable(&mut self, text: &str) -> Result<(Value, bool, usize), ParseError> {
        const ELSEWHERE: i64 = 0x1234_5678_9000;
        let (value, end) = self.read(text, |cursor| Ok((cursor.expression()?, cursor.offset())))?;
        let moved =
            Cursor::new(text, &mut |name| Some(self.look_up(name, ELSEWHERE))).expression()?;
        let distance = moved.number.wrapping_sub(value.number);
        if distance != 0 && distance != ELSEWHERE {
            self.doubt("this is neither a constant nor an address plus a constant");
        }
        Ok((value, distance == ELSEWHERE, end))
    }

    fn instruction(&mut self, text: &str) -> Result<(), ParseError> {
        if self.part != Part::Text || self.descriptor.is_some() || !self.offset().is_multiple_of(4)
        {
            return Err(ParseError::new(
                0,
                "an instruction must be in `.text`, at a multiple of four bytes",
            ));
        }
        self.instructions += 1;
        if let Some(&Some(encoded)) = self.known.get(self.instructions - 1) {
            return self.append_words(encoded.words());
        }
        let (target, address) = (self.module.target, self.address());
        let (mut wants_high_half, mut names_symbol) = (false, false);
        let mut look_up = |name: &str| {
            names_symbol = true;
            let (name, relocation) = name.split_once('@').unwrap_or((name, ""));
            wants_high_half |= relocation.ends_with("@hi");
            let value = match relocation {
                "" => return Some(self.look_up(name, 0)),
                "rel32" | "rel32@lo" | "rel32@hi" => self.look_up(name, 0),
                "gotpcrel" | "gotpcrel32@lo" | "gotpcrel32@hi" => {
                    self.look_up(name, 0);
                    self.slots.insert(name.to_owned());
                    self.look_up(&format!("{name}{SLOT}"), 0)
                }
                _ => return None,
            };
            // The distance is from the literal, which follows the instruction's first dword.
            Some(Value {
                number: value.number.wrapping_sub(address + 4),
                is_fixed: false,
            })
        };
        let parse::Parsed { mut inst, label } =
            parse::parse_with(Cursor::new(text, &mut look_up), target)?;
        if let Some(label) = label {
            inst.mods = inst.mods.with_simm16(self.branch_distance(label) as u16);
        }
        let encoded = Encoded::of(&inst, target).map_err(|error| ParseError::new(0, error))?;
        if self.known.len() < self.instructions {
            self.known
                .push((!names_symbol && label.is_none()).then_some(encoded));
        }
        match encoded.words() {
            [first @ .., literal] if wants_high_half => {
                self.append_words(first)?;
                self.append_words(&[(*literal as i32 >> 31) as u32])
            }
            words => self.append_words(words),
        }
    }

    fn append_words(&mut self, words: &[u32]) -> Result<(), ParseError> {
        words
            .iter()
            .try_for_each(|word| self.append(&word.to_le_bytes(), 1))
    }

    fn branch_distance(&mut self, label: &str) -> i16 {
        let name = match label.split_at(label.len() - 1) {
            (digits, direction @ ("b" | "f")) if digits.parse::<u32>().is_ok() => {
                format!(
                    ".L{digits}@{}",
                    self.numbered.get(digits).unwrap_or(&0) + u32::from(direction == "f")
                )
            }
            _ => label.to_owned(),
        };
        if self
            .module
            .definition(&name)
            .or(self.previous.definition(&name))
            .is_none()
        {
            self.doubt(format_args!("`{label}` is not defined"));
        }
        let to = self.look_up(&name, 0);
        let bytes = to.number.wrapping_sub(self.address() + 4);
        let distance = if to.is_fixed {
            Some(to.number)
        } else {
            (bytes % 4 == 0).then_some(bytes / 4)
        };
        distance
            .and_then(|distance| distance.try_into().ok())
            .unwrap_or_else(|| {
                self.doubt(format_args!("a branch cannot reach `{label}`"));
                0
            })
    }

    /// Adds `count` copies of some bytes to the current section.
    pub fn append(&mut self, bytes: &[u8], count: u64) -> Result<(), ParseError> {
        let section = &mut self.module.sections[self.part as usize];
        section.size = section
            .size
            .saturating_add(count.saturating_mul(bytes.len() as u64));
        match self.part {
            Part::Zeros if bytes.iter().any(|&byte| byte != 0) => {
                Err(ParseError::new(0, "this section holds only zeros"))
            }
            _ if section.size > MAX_SECTION_BYTES << (2 * u32::from(self.part == Part::Zeros)) => {
                Err(ParseError::new(0, "the section is too large"))
            }
            Part::Zeros | Part::Discarded => Ok(()),
            _ => {
                section.bytes.extend(bytes.repeat(count as usize));
                Ok(())
            }
        }
    }

    /// Pads to a power of two with as many whole copies of some bytes as fit, after zeros.
    pub fn align(&mut self, alignment: u64, filler: &[u8]) -> Result<(), ParseError> {
        let section = &mut self.module.sections[self.part as usize];
        section.alignment = section.alignment.max(alignment);
        let (gap, unit) = (
            section.size.next_multiple_of(alignment) - section.size,
            filler.len() as u64,
        );
        self.append(&[0], gap % unit)?;
        self.append(filler, gap / unit)
    }

    pub fn append_pointer(&mut self, to: i64) -> Result<(), ParseError> {
        if self.part != Part::Data {
            self.doubt("the loader writes addresses only into a writable section of data");
        }
        let pointer = Pointer {
            offset: self.offset(),
            to,
        };
        self.module
            .pointers
            .extend((self.part == Part::Data).then_some(pointer));
        self.append(&[0], 8)
    }

    fn add_slots(&mut self) -> Result<(), ParseError> {
        self.part = Part::Data;
        for name in std::mem::take(&mut self.slots) {
            self.align(8, &[0])?;
            self.label(&format!("{name}{SLOT}"))?;
            let address = self.look_up(&name, 0);
            self.append_pointer(address.number)?;
        }
        Ok(())
    }
}
