//! Attributes, linkage and calling conventions in text. `meaning` says what each stands for.

use super::constants::starts_constant;
use super::lexer::{Lexer, Token, unescape};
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
            match self.word() {
                b"" | b"global" | b"constant" | b"alias" | b"ifunc" => return Ok(prefix),
                word if starts_type(word) => return Ok(prefix),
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
                    self.lexer.advance();
                    prefix.convention = meaning::convention_from_code(self.number(Token::Number)?);
                    continue;
                }
                [b'c', b'c', code @ ..] if super::lexer::decimal(code).is_some() => {
                    prefix.convention =
                        meaning::convention_from_code(super::lexer::decimal(code).unwrap_or(0));
                }
                b"addrspace" => {
                    prefix.space = self.address_space()?;
                    continue;
                }
                b"align" => {
                    self.alignment()?;
                    continue;
                }
                word => {
                    if let Some(convention) = meaning::convention_from_word(word) {
                        prefix.convention = convention;
                    } else if let Some(linkage) = meaning::linkage_from_word(word) {
                        prefix.linkage = linkage;
                        prefix.imported = matches!(linkage, Linkage::External | Linkage::Optional);
                    } else {
                        self.keyword_attribute()?;
                    }
                }
            }
            self.lexer.advance();
            self.skip_parentheses()?;
        }
    }

    /// What the current word means as an attribute.
    #[inline]
    fn keyword_attribute(&self) -> Result<Keyword> {
        let keyword =
            Keyword::from_word(self.lexer.text).filter(|&keyword| keyword != Keyword::Refused);
        keyword.ok_or_else(|| Keyword::refusal(self.lexer.text, self.lexer.at))
    }

    /// `align N` or `align(N)`.
    #[inline]
    pub(super) fn alignment(&mut self) -> Result<Align> {
        self.lexer.advance();
        let (parenthesised, at) = (self.eat_mark(b'('), self.lexer.at);
        let Some(align) = Align::from_bytes(self.number(Token::Number)?) else {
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
            if self.lexer.token == Token::String {
                let (at, (key, value)) = (self.lexer.at, self.string_attribute()?);
                meaning::parameter_string_attribute(key, value, at)?;
                continue;
            }
            let word = self.word();
            match Keyword::from_word(word) {
                None if word.is_empty() || starts_constant(word) => return Ok(facts),
                None | Some(Keyword::Refused) => return Err(Keyword::refusal(word, self.lexer.at)),
                Some(Keyword::Align) => facts.align = self.alignment()?,
                Some(Keyword::ByValue) => facts.by_value = Some(self.attribute_type()?),
                Some(Keyword::ByReference) => facts.by_reference = Some(self.attribute_type()?),
                Some(keyword) => {
                    keyword.describe_parameter(&mut facts);
                    self.lexer.advance();
                    self.skip_parentheses()?;
                }
            }
        }
    }

    /// The type of `byval(T)`, or the pointee for a bare `byval`.
    fn attribute_type(&mut self) -> Result<TypeId> {
        self.lexer.advance();
        if !self.eat_mark(b'(') {
            return self.pointee.ok_or_else(|| self.expected("`(` and a type"));
        }
        let ty = self.ty()?;
        self.mark(b')')?;
        Ok(ty)
    }

    /// `"key"` or `"key"="value"`.
    fn string_attribute(&mut self) -> Result<(&'a [u8], &'a [u8])> {
        let key = self.take(Token::String, "a string")?;
        let value = if self.eat_mark(b'=') {
            self.take(Token::String, "the attribute's value")?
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
            match self.lexer.token {
                Token::Hash if !self.lexer.text.starts_with(b"dbg_") => self.lexer.advance(),
                Token::String => drop(self.string_attribute()?),
                Token::Word if !self.lexer.starts_line() && !starts_construct(self.lexer.text) => {
                    self.lexer.advance();
                    self.skip_parentheses()?;
                    if self.lexer.token == Token::Number {
                        self.lexer.advance();
                    }
                }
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
                self.lexer.advance();
                let name = unescape(self.take(Token::String, "a string")?);
                match word {
                    b"section" => placement.section = Span::append(&mut self.unit.strings, &name),
                    b"gc" => placement.refused = Some(refused::COLLECTOR),
                    _ => {}
                }
            }
            b"comdat" => {
                prefix.linkage = prefix.linkage.in_comdat();
                self.lexer.advance();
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
                self.lexer.advance();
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
            let token = self.lexer.token;
            match token {
                Token::String => drop(self.string_attribute()?),
                Token::Hash => self.lexer.advance(),
                Token::Word if self.lexer.text == b"align" => {
                    prefix.placement.align = self.alignment()?
                }
                Token::Word if self.symbol_option(prefix)? => {}
                Token::Word => self.skip_keyword()?,
                _ => return Ok(()),
            }
        }
    }

    /// Skips a word with its operands.
    fn skip_keyword(&mut self) -> Result<()> {
        self.lexer.advance();
        self.skip_parentheses()?;
        self.eat_mark(b'=');
        if self.lexer.token == Token::Number {
            self.lexer.advance();
        }
        Ok(())
    }

    /// Reads function attributes up to the first token that is none. A group cannot name another.
    pub(super) fn function_attributes(
        &mut self,
        facts: &mut FunctionFacts,
        is_group: bool,
    ) -> Result<()> {
        loop {
            let at = self.lexer.at;
            match self.lexer.token {
                Token::String => {
                    // Optimised modules have dozens of these, and all are harmless.
                    self.lexer.absorb_strings(b"amdgpu-no-");
                    let (key, value) = self.string_attribute()?;
                    meaning::string_attribute(facts, key, &unescape(value), at)?;
                }
                Token::Hash if !is_group => {
                    let number: u32 = self.number(Token::Hash)?;
                    // LLVM takes a group that is never defined as empty.
                    if let Some(offset) = self.index.attribute_groups.get(number.into()) {
                        let group = Lexer::new(self.lexer.source, offset as usize + 1);
                        let rest = std::mem::replace(&mut self.lexer, group);
                        self.function_attributes(facts, true)?;
                        self.mark(b'}')?;
                        self.lexer = rest;
                    }
                }
                Token::Word => match Keyword::from_word(self.lexer.text) {
                    Some(Keyword::Denormals) => self.denormal_environment(facts)?,
                    Some(keyword) if keyword != Keyword::Refused => {
                        keyword.describe_function(facts);
                        self.skip_keyword()?;
                    }
                    None if matches!(
                        self.lexer.text,
                        b"unnamed_addr" | b"local_unnamed_addr" | b"addrspace"
                    ) =>
                    {
                        self.skip_keyword()?
                    }
                    // The symbol has these already.
                    None if self.symbol_option(&mut Prefix::default())? => {}
                    _ => return Err(Keyword::refusal(self.lexer.text, at)),
                },
                _ => return Ok(()),
            }
        }
    }

    /// `denormal_fpenv(MODE, float: MODE)`, where a mode is `OUTPUT` or `OUTPUT|INPUT`.
    fn denormal_environment(&mut self, facts: &mut FunctionFacts) -> Result<()> {
        self.lexer.advance();
        self.mark(b'(')?;
        self.list(b')', |parser| {
            let only_f32 = parser.lexer.token == Token::Label && parser.lexer.text == b"float";
            if only_f32 {
                parser.lexer.advance();
            }
            let results = parser.denormal_mode()?;
            let inputs = if parser.eat_mark(b'|') {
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
        let mode = DenormalMode::from_name(self.word()).filter(|_| self.lexer.token == Token::Word);
        let mode = mode.ok_or_else(|| self.expected("a denormal mode"))?;
        self.lexer.advance();
        Ok(mode)
    }
}

/// Whether an instruction without a result, or a top-level entity, starts with this word.
fn starts_construct(word: &[u8]) -> bool {
    matches!(
        word,
        b"ret" | b"br" | b"switch" | b"unreachable" | b"store" | b"fence" | b"call" | b"tail"
    ) || matches!(word, b"define" | b"declare" | b"attributes" | b"target")
}
