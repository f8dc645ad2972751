//! Statements that start with a dot.

use object::elf;
use rgcn_gpus::Target;
use rgcn_isa::parse::{Cursor, ParseError};
use rgcn_object::descriptor::{Descriptor, Directive};

use crate::module::Part;
use crate::pass::{Pass, plainly};

const S_NOP: u32 = 0xbf80_0000;
/// The loader promises only 256 bytes, but files ask for more.
const MAX_ALIGNMENT_LOG2: i64 = 16;

/// Those that say nothing about what is loaded.
const IGNORED: [&str; 6] = [
    ".file",
    ".loc",
    ".ident",
    ".addrsig",
    ".addrsig_sym",
    ".no_dead_strip",
];

impl Pass<'_> {
    /// Carries out the directive whose operands start at `from`.
    pub fn directive(&mut self, name: &str, text: &str, from: usize) -> Result<(), ParseError> {
        match self.within(text, from, |pass, operands| {
            pass.known_directive(name, operands)
        })? {
            true => Ok(()),
            false if self.descriptor.is_some() => Err(ParseError::new(
                0,
                format_args!(
                    "a descriptor for {} has no `{name}`",
                    self.module.target.name()
                ),
            )),
            false => Err(ParseError::new(
                0,
                format_args!("the directive `{name}` is not supported"),
            )),
        }
    }

    /// Returns whether there is such a directive.
    fn known_directive(&mut self, name: &str, text: &str) -> Result<bool, ParseError> {
        if self.descriptor.is_some() {
            return self.descriptor_directive(name, text);
        }
        let is_data = [
            "byte", "short", "long", "quad", "leb128", "asci", "string", "zero",
        ]
        .iter()
        .any(|word| name.contains(word));
        if is_data && self.part == Part::Discarded {
            return Ok(true);
        }
        match name {
            ".text" | ".data" | ".rodata" | ".bss" => self.part = part_of(name, None),
            ".section" => self.part = plainly(text, section)?,
            ".globl" | ".global" | ".weak" | ".local" | ".protected" | ".hidden" | ".internal" => {
                self.attribute(name, text)?
            }
            ".type" | ".size" | ".set" | ".equ" => {
                let (symbol, from) = plainly(text, |cursor| {
                    Ok((
                        cursor.name()?,
                        cursor.expect(",").map(|()| cursor.offset())?,
                    ))
                })?;
                self.within(text, from, |pass, value| {
                    pass.property(name, &symbol, value)
                })?;
            }
            ".byte" => self.integers(text, 1)?,
            ".short" | ".2byte" => self.integers(text, 2)?,
            ".long" | ".int" | ".4byte" => self.integers(text, 4)?,
            ".quad" | ".8byte" => self.integers(text, 8)?,
            ".ascii" | ".asciz" | ".string" => {
                let bytes = plainly(text, |cursor| whole(cursor, Cursor::string))?;
                self.append(&bytes, 1)?;
                self.append(&[0], (name != ".ascii").into())?;
            }
            ".zero" | ".space" | ".skip" | ".fill" => self.fill(name == ".fill", text)?,
            ".p2align" | ".p2alignl" | ".balign" | ".align" => self.alignment(name, text)?,
            ".amdgcn_target" => self.check_target(text)?,
            ".amdhsa_code_object_version" => {
                let oldest = if self.module.target.processor().is_generic() {
                    6
                } else {
                    4
                };
                self.module.version = plainly(text, |cursor| {
                    whole(cursor, |cursor| cursor.integer(oldest..=6))
                })? as u8;
            }
            ".amdhsa_kernel" => {
                let kernel = plainly(text, |cursor| whole(cursor, Cursor::name))?;
                self.descriptor = Some((kernel, Descriptor::new(self.module.target)));
            }
            _ => return Ok(IGNORED.contains(&name) || name.starts_with(".cfi_")),
        }
        Ok(true)
    }

    fn descriptor_directive(&mut self, name: &str, text: &str) -> Result<bool, ParseError> {
        let Some((kernel, mut descriptor)) = self.descriptor.take() else {
            return Ok(false);
        };
        if name != ".end_amdhsa_kernel" {
            let value = self.read(text, |cursor| whole(cursor, Cursor::expression))?;
            let outcome = name
                .strip_prefix(".amdhsa_")
                .and_then(|name| Directive::named(name, self.module.target))
                .map(|directive| descriptor.set(directive, value.number));
            self.descriptor = Some((kernel, descriptor));
            if let Some(Err(why)) = &outcome {
                self.doubt(why);
            }
            return Ok(outcome.is_some());
        }
        self.align(64, &[0])?;
        let entry = self.look_up(&kernel, 0).number.wrapping_sub(self.address());
        let bytes = descriptor.bytes(entry).unwrap_or_else(|why| {
            self.doubt(why);
            [0; 64]
        });
        let (name, kernel) = (format!("{kernel}.kd"), self.module.symbol(&kernel).clone());
        self.label(&name)?;
        let symbol = self.module.symbol(&name);
        (symbol.binding, symbol.visibility) =
            (symbol.binding.max(kernel.binding), kernel.visibility);
        (symbol.kind, symbol.size) = (elf::STT_OBJECT, 64);
        self.append(&bytes, 1).map(|()| true)
    }

    fn check_target(&self, text: &str) -> Result<(), ParseError> {
        let id = plainly(text, |cursor| whole(cursor, Cursor::name))?;
        let (declared, target) = (
            Target::parse(&id).map_err(|error| ParseError::new(0, error))?,
            self.module.target,
        );
        if declared.elf_flags() != target.elf_flags() {
            return Err(ParseError::new(
                0,
                format_args!("the listing is for {declared}, not for {target}"),
            ));
        }
        Ok(())
    }

    fn attribute(&mut self, attribute: &str, text: &str) -> Result<(), ParseError> {
        plainly(text, |cursor| {
            loop {
                let symbol = self.module.symbol(&cursor.name()?);
                match attribute {
                    ".weak" => symbol.binding = elf::STB_WEAK,
                    ".local" => symbol.binding = elf::STB_LOCAL,
                    ".protected" => symbol.visibility = elf::STV_PROTECTED,
                    ".hidden" | ".internal" => symbol.visibility = elf::STV_HIDDEN,
                    _ => symbol.binding = elf::STB_GLOBAL,
                }
                if !cursor.eat(",") {
                    return cursor.expect_end();
                }
            }
        })
    }

    fn property(&mut self, directive: &str, name: &str, text: &str) -> Result<(), ParseError> {
        match (directive, text.trim_start_matches(['@', '%'])) {
            (".type", "function") => self.module.symbol(name).kind = elf::STT_FUNC,
            (".type", "object") => self.module.symbol(name).kind = elf::STT_OBJECT,
            (".type", _) => return Err(ParseError::new(0, "expected `@function` or `@object`")),
            (".size", _) => {
                self.module.symbol(name).size = self
                    .read(text, |cursor| whole(cursor, Cursor::expression))?
                    .number as u64
            }
            _ => self.set(name, text)?,
        }
        Ok(())
    }

    fn integers(&mut self, text: &str, size: usize) -> Result<(), ParseError> {
        let mut from = 0;
        loop {
            from += self.within(text, from, |pass, text| {
                let (value, is_address, end) = pass.relocatable(text)?;
                if is_address && size == 8 {
                    return pass.append_pointer(value.number).map(|()| end);
                }
                let fits =
                    size == 8 || (-1 << (8 * size - 1)..1 << (8 * size)).contains(&value.number);
                if is_address || !fits {
                    pass.doubt(format_args!("this does not fit in {} bits", 8 * size));
                }
                pass.append(&value.number.to_le_bytes()[..size], 1)
                    .map(|()| end)
            })?;
            match text.as_bytes().get(from) {
                Some(b',') => from += 1,
                Some(_) => return Err(ParseError::new(from, "expected `,`")),
                None => return Ok(()),
            }
        }
    }

    /// `count, value`, or `count, size, value`.
    fn fill(&mut self, has_size: bool, text: &str) -> Result<(), ParseError> {
        let (count, size, value) = self.read(text, |cursor| {
            let count = cursor.integer(0..=u32::MAX.into())?;
            let size = if has_size && cursor.eat(",") {
                cursor.integer(1..=8)?
            } else {
                1
            };
            let value = if cursor.eat(",") {
                cursor.integer(i64::MIN..=i64::MAX)?
            } else {
                0
            };
            cursor.expect_end().map(|()| (count, size, value))
        })?;
        self.append(&value.to_le_bytes()[..size as usize], count as u64)
    }

    fn alignment(&mut self, name: &str, text: &str) -> Result<(), ParseError> {
        let (alignment, filler) = self.read(text, |cursor| {
            let alignment = if name.starts_with(".p2") {
                1 << cursor.integer(0..=MAX_ALIGNMENT_LOG2)?
            } else {
                cursor.integer(1..=1 << MAX_ALIGNMENT_LOG2)?
            };
            let filler = if cursor.eat(",") {
                Some(cursor.integer(0..=u32::MAX.into())? as u32)
            } else {
                None
            };
            cursor.expect_end().map(|()| (alignment as u64, filler))
        })?;
        match filler {
            _ if !alignment.is_power_of_two() => {
                Err(ParseError::new(0, "the alignment must be a power of two"))
            }
            Some(word) if name == ".p2alignl" => self.align(alignment, &word.to_le_bytes()),
            None if self.part == Part::Text => self.align(alignment, &S_NOP.to_le_bytes()),
            byte => self.align(alignment, &[byte.unwrap_or(0) as u8]),
        }
    }
}

/// Reads one thing that must end the statement.
fn whole<'a, 's, T>(
    cursor: &mut Cursor<'a, 's>,
    read: impl FnOnce(&mut Cursor<'a, 's>) -> Result<T, ParseError>,
) -> Result<T, ParseError> {
    let value = read(cursor)?;
    cursor.expect_end().map(|()| value)
}

/// `name, "flags", @type`, of which the name is enough for the usual sections.
fn section(cursor: &mut Cursor) -> Result<Part, ParseError> {
    let mut fields = cursor
        .rest()
        .split(',')
        .map(|field| field.trim().trim_matches('"'));
    let name = fields
        .next()
        .filter(|name| !name.is_empty())
        .ok_or_else(|| cursor.error("expected a name"))?;
    let flags = fields.next().filter(|flags| !flags.starts_with('#'));
    Ok(if fields.next() == Some("@nobits") {
        Part::Zeros
    } else {
        part_of(name, flags)
    })
}

fn part_of(name: &str, flags: Option<&str>) -> Part {
    match (name.split('.').nth(1), flags) {
        (Some("text"), _) => Part::Text,
        (Some("bss"), _) => Part::Zeros,
        (Some("data"), _) => Part::Data,
        (Some("rodata"), _) => Part::ReadOnly,
        (_, Some(flags)) if flags.contains('x') => Part::Text,
        (_, Some(flags)) if flags.contains('w') => Part::Data,
        (_, Some(flags)) if flags.contains('a') => Part::ReadOnly,
        _ => Part::Discarded,
    }
}
