//! Attributes, linkage and calling conventions in text. `meaning` says what each stands for.

use super::constants::starts_constant;
use super::lexer::{Lexer, decimal, unescape};
use super::types::starts_type;
use super::{Parser, Result, bail};
use crate::meaning::{self, Keyword, refused};
use rgcn_frontend::syntax::{
    Align, Convention, DenormalMode, DenormalModes, FunctionFacts, Linkage, ParamFacts, Placement,
    Span, TypeId,
};

/// The words before the type of a function or variable, or before a call's result type.
#[derive(Default)]
pub(super) struct Prefix {
    pub linkage: Linkage,
    /// Whether the linkage is spelled `external` or `extern_weak`, so that a variable has no
    /// initialiser.
    pub imported: bool,
    pub hidden: bool,
    pub convention: Convention,
    pub space: u32,
    pub externally_initialized: bool,
    /// Of the result.
    pub sign_extended: bool,
    pub placement: Placement,
}

impl<'a> Parser<'a> {
    pub(super) fn prefix(&mut self) -> Result<Prefix> {
        let mut prefix = Prefix::default();
        loop {
            if let Some(space) = self.address_space()? {
                prefix.space = space;
                continue;
            }
            let word = self.word();
            match word {
                b"" | b"global" | b"constant" | b"alias" | b"ifunc" => return Ok(prefix),
                _ if starts_type(word) => return Ok(prefix),
                b"hidden" => prefix.hidden = true,
                b"externally_initialized" => prefix.externally_initialized = true,
                b"thread_local" => prefix.placement.refused = Some(refused::THREAD_LOCAL),
                b"signext" => prefix.sign_extended = true,
                // No loader lets one code object replace another's symbols, and no address is ever
                // merged.
                b"default" | b"protected" | b"dso_local" | b"dso_preemptable" | b"dllimport"
                | b"dllexport" => {}
                b"unnamed_addr" | b"local_unnamed_addr" => {}
                b"cc" => {
                    self.accept(word);
                    prefix.convention = meaning::convention_from_code(self.number()?);
                    continue;
                }
                [b'c', b'c', code @ ..] if decimal(code).is_some() => {
                    prefix.convention = meaning::convention_from_code(decimal(code).unwrap_or(0));
                }
                b"align" => {
                    self.accept(word);
                    self.alignment()?;
                    continue;
                }
                _ if Keyword::from_word(word).is_some_and(|known| known != Keyword::Refused) => {}
                _ => {
                    if let Some(convention) = meaning::convention_from_word(word) {
                        prefix.convention = convention;
                    } else if let Some(linkage) = meaning::linkage_from_word(word) {
                        prefix.linkage = linkage;
                        prefix.imported = matches!(linkage, Linkage::External | Linkage::Optional);
                    } else {
                        return Err(Keyword::refusal(word, self.at()));
                    }
                }
            }
            self.accept(word);
            self.skip_parentheses()?;
        }
    }

    /// What follows `align`: `N` or `(N)`.
    #[inline(always)]
    pub(super) fn alignment(&mut self) -> Result<Align> {
        let (parenthesised, at) = (self.eat(b'('), self.at());
        let Some(align) = Align::from_bytes(self.number()?) else {
            bail!(at, "`align` needs a power of two, up to 2^32");
        };
        if parenthesised {
            self.mark(b')')?;
        }
        Ok(align)
    }

    /// The attributes between a parameter's type and its name, or an argument's type and its value.
    pub(super) fn parameter_attributes(&mut self) -> Result<ParamFacts> {
        let mut facts = ParamFacts::default();
        loop {
            if self.peek() == b'"' {
                let (at, (key, value)) = (self.at(), self.string_attribute()?);
                meaning::parameter_string_attribute(key, value, at)?;
                continue;
            }
            let word = self.word();
            let keyword = match Keyword::from_word(word) {
                None if word.is_empty() || starts_constant(word) => return Ok(facts),
                None | Some(Keyword::Refused) => return Err(Keyword::refusal(word, self.at())),
                Some(keyword) => keyword,
            };
            self.accept(word);
            match keyword {
                Keyword::Align => facts.align = self.alignment()?,
                Keyword::ByValue => facts.by_value = Some(self.attribute_type()?),
                Keyword::ByReference => facts.by_reference = Some(self.attribute_type()?),
                _ => {
                    keyword.describe_parameter(&mut facts);
                    self.skip_parentheses()?;
                }
            }
        }
    }

    /// The type of `byval(T)`, or the pointee for a bare `byval`.
    fn attribute_type(&mut self) -> Result<TypeId> {
        if !self.eat(b'(') {
            return self.pointee.ok_or_else(|| self.expected("`(` and a type"));
        }
        let ty = self.ty()?;
        self.mark(b')')?;
        Ok(ty)
    }

    /// `"key"` or `"key"="value"`.
    fn string_attribute(&mut self) -> Result<(&'a [u8], &'a [u8])> {
        let key = self.string("a string")?;
        let value = if self.eat(b'=') {
            self.string("the attribute's value")?
        } else {
            &[]
        };
        Ok((key, value))
    }

    /// Skips the attributes after a call or a declaration. A word on a new line starts the next
    /// construct.
    #[inline]
    pub(super) fn skip_trailing_attributes(&mut self) -> Result<()> {
        loop {
            match self.lexer.rest() {
                [b'#', b'0'..=b'9', ..] => drop(self.number_after::<u32, 1>(b"#")?),
                [b'"', ..] => drop(self.string_attribute()?),
                [b'a'..=b'z', ..] if !self.lexer.starts_line() => match self.word() {
                    b"" | b"to" => return Ok(()),
                    word if starts_construct(word) => return Ok(()),
                    word => self.skip_keyword(word)?,
                },
                _ => return Ok(()),
            }
        }
    }

    /// Reads one option of a function or variable that bears on its symbol, and says whether there
    /// was one.
    pub(super) fn symbol_option(&mut self, prefix: &mut Prefix) -> Result<bool> {
        let (word, placement) = (self.word(), &mut prefix.placement);
        match word {
            b"section" | b"partition" | b"gc" | b"code_model" => {
                self.accept(word);
                let name = unescape(self.string("a string")?);
                match word {
                    b"section" => placement.section = Span::append(&mut self.unit.strings, &name),
                    b"gc" => placement.refused = Some(refused::COLLECTOR),
                    _ => {}
                }
            }
            b"comdat" => {
                prefix.linkage = prefix.linkage.in_comdat();
                self.accept(word);
                self.skip_parentheses()?;
            }
            // A personality is for exceptions, and every instruction that could catch one is
            // refused.
            b"prefix" | b"prologue" | b"personality" => {
                match word {
                    b"prefix" => placement.refused = Some(refused::PREFIX),
                    b"prologue" => placement.refused = Some(refused::PROLOGUE),
                    _ => {}
                }
                self.accept(word);
                self.typed_constant()?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Steps over what follows a function's parameters, and takes in what bears on its symbol. The
    /// attributes count only once the function is reached, and their groups may be defined later in
    /// the file.
    pub(super) fn function_options(&mut self, prefix: &mut Prefix) -> Result<()> {
        loop {
            match (self.peek(), self.word()) {
                (b'"', _) => drop(self.string_attribute()?),
                (b'#', _) => drop(self.lexer.take()),
                (_, b"") => return Ok(()),
                _ if self.eat_word(b"align") => prefix.placement.align = self.alignment()?,
                _ if self.symbol_option(prefix)? => {}
                (_, word) => self.skip_keyword(word)?,
            }
        }
    }

    /// Skips the word that is next, with its operands.
    fn skip_keyword(&mut self, word: &[u8]) -> Result<()> {
        self.accept(word);
        self.skip_parentheses()?;
        self.eat(b'=');
        self.lexer.number(0);
        Ok(())
    }

    /// Reads function attributes up to the first token that is none. A group cannot name another.
    pub(super) fn function_attributes(
        &mut self,
        facts: &mut FunctionFacts,
        is_group: bool,
    ) -> Result<()> {
        loop {
            let at = self.at();
            match self.peek() {
                b'"' => {
                    let (key, value) = self.string_attribute()?;
                    // Optimised modules have dozens of these, and all are harmless.
                    if !key.starts_with(b"amdgpu-no-") {
                        meaning::string_attribute(facts, key, &unescape(value), at)?;
                    }
                }
                b'#' if !is_group => {
                    let number = self.number_after(b"#")?;
                    self.attribute_group(facts, number)?;
                }
                _ => match self.word() {
                    b"" => return Ok(()),
                    word => self.function_keyword(facts, word)?,
                },
            }
        }
    }

    /// Most functions have one group and nothing else, and share it with many others.
    fn attribute_group(&mut self, facts: &mut FunctionFacts, number: u32) -> Result<()> {
        let is_first = *facts == FunctionFacts::default();
        if let Some(known) = self.index.group_facts.get(&number).filter(|_| is_first) {
            *facts = *known;
        } else if let Some(offset) = self.index.attribute_groups.get(number.into()) {
            // LLVM takes a group that is never defined as empty.
            let group = Lexer::new(self.lexer.source, offset + 1);
            let rest = std::mem::replace(&mut self.lexer, group);
            self.function_attributes(facts, true)?;
            self.mark(b'}')?;
            self.lexer = rest;
            self.index
                .group_facts
                .extend(is_first.then_some((number, *facts)));
        }
        Ok(())
    }

    fn function_keyword(&mut self, facts: &mut FunctionFacts, word: &[u8]) -> Result<()> {
        match Keyword::from_word(word) {
            Some(Keyword::Denormals) => {
                self.accept(word);
                self.denormal_environment(facts)
            }
            Some(keyword) if keyword != Keyword::Refused => {
                keyword.describe_function(facts);
                self.skip_keyword(word)
            }
            None if matches!(word, b"unnamed_addr" | b"local_unnamed_addr" | b"addrspace") => {
                self.skip_keyword(word)
            }
            // The symbol has these already.
            None if self.symbol_option(&mut Prefix::default())? => Ok(()),
            _ => Err(Keyword::refusal(word, self.at())),
        }
    }

    /// `denormal_fpenv(MODE, float: MODE)`, where a mode is `OUTPUT` or `OUTPUT|INPUT`.
    fn denormal_environment(&mut self, facts: &mut FunctionFacts) -> Result<()> {
        self.mark(b'(')?;
        self.list(b')', |parser| {
            let only_f32 = parser.lexer.lexeme().spelling == b"float:";
            if only_f32 {
                parser.lexer.take();
            }
            let results = parser.denormal_mode()?;
            let inputs = if parser.eat(b'|') {
                parser.denormal_mode()?
            } else {
                results
            };
            if only_f32 {
                facts.f32_denormals = Some(DenormalModes { results, inputs });
            } else {
                facts.denormals = DenormalModes { results, inputs };
            }
            Ok(())
        })
    }

    fn denormal_mode(&mut self) -> Result<DenormalMode> {
        let mode = |word: &[u8]| DenormalMode::from_name(word).filter(|_| !word.is_empty());
        self.one_of(mode, "a denormal mode")
    }
}

/// Whether an instruction without a result, or a top-level entity, starts with this word.
fn starts_construct(word: &[u8]) -> bool {
    matches!(
        word,
        b"ret" | b"br" | b"switch" | b"unreachable" | b"store" | b"fence" | b"call" | b"tail"
    ) || matches!(word, b"define" | b"declare" | b"attributes" | b"target")
}
