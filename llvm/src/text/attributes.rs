//! Attributes, linkage and calling conventions in text. A word that is not known is skipped with its
//! parenthesised arguments, since each LLVM release adds some.

use super::constants::starts_constant;
use super::lexer::{Lexer, Token, unescape};
use super::types::starts_type;
use super::{Parser, Result, bail};
use rgcn_frontend::syntax::{Align, Convention, FunctionFacts, Inlining, Linkage, ParamFacts, TypeId};

/// The words before the type of a function or variable, or before a call's result type.
pub(super) struct Prefix {
    pub linkage: Linkage,
    /// Whether the linkage is spelled `external` or `extern_weak`, so that a variable has no initialiser.
    pub imported: bool,
    pub hidden: bool,
    pub convention: Convention,
    pub space: u32,
    pub externally_initialized: bool,
    /// Of the result.
    pub sign_extended: bool,
}

impl Parser<'_> {
    pub(super) fn prefix(&mut self) -> Result<Prefix> {
        let mut prefix = Prefix {
            linkage: Linkage::External,
            imported: false,
            hidden: false,
            convention: Convention::Ordinary,
            space: 0,
            externally_initialized: false,
            sign_extended: false,
        };
        loop {
            match self.word() {
                b"" | b"global" | b"constant" | b"alias" | b"ifunc" => return Ok(prefix),
                word if starts_type(word) => return Ok(prefix),
                b"private" | b"internal" => prefix.linkage = Linkage::Internal,
                b"weak" => prefix.linkage = Linkage::Weak,
                b"weak_odr" => prefix.linkage = Linkage::WeakOdr,
                b"common" => prefix.linkage = Linkage::Common,
                b"linkonce" => prefix.linkage = Linkage::LinkOnce,
                b"linkonce_odr" => prefix.linkage = Linkage::LinkOnceOdr,
                b"available_externally" => prefix.linkage = Linkage::AvailableExternally,
                b"appending" => prefix.linkage = Linkage::Appending,
                b"extern_weak" => (prefix.linkage, prefix.imported) = (Linkage::Optional, true),
                b"external" => prefix.imported = true,
                b"hidden" => prefix.hidden = true,
                b"externally_initialized" => prefix.externally_initialized = true,
                b"amdgpu_kernel" | b"spir_kernel" => prefix.convention = Convention::Kernel,
                b"signext" => prefix.sign_extended = true,
                b"amdgpu_gfx" | b"amdgpu_gfx_whole_wave" => prefix.convention = Convention::Unusual,
                b"amdgpu_vs"
                | b"amdgpu_gs"
                | b"amdgpu_ps"
                | b"amdgpu_cs"
                | b"amdgpu_hs"
                | b"amdgpu_ls"
                | b"amdgpu_es"
                | b"amdgpu_cs_chain"
                | b"amdgpu_cs_chain_preserve" => {
                    prefix.convention = Convention::Shader;
                }
                b"cc" => {
                    self.lexer.advance();
                    prefix.convention = Convention::from_code(self.number(Token::Number)?);
                    continue;
                }
                [b'c', b'c', code @ ..] if super::lexer::decimal(code).is_some() => {
                    prefix.convention = Convention::from_code(super::lexer::decimal(code).unwrap_or(0));
                }
                b"addrspace" => {
                    prefix.space = self.address_space()?;
                    continue;
                }
                b"align" => {
                    self.alignment()?;
                    continue;
                }
                _ => {}
            }
            self.lexer.advance();
            self.skip_parentheses()?;
        }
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
                self.string_attribute()?;
                continue;
            }
            match self.word() {
                b"" => return Ok(facts),
                b"noundef" => {}
                b"signext" => facts.sign_extended = true,
                b"inreg" => facts.in_register = true,
                b"noalias" => facts.no_alias = true,
                b"readonly" => facts.never_written = true,
                b"writeonly" => facts.never_read = true,
                b"readnone" => (facts.never_read, facts.never_written) = (true, true),
                b"align" => {
                    facts.align = self.alignment()?;
                    continue;
                }
                b"byval" => {
                    facts.by_value = Some(self.attribute_type()?);
                    continue;
                }
                b"byref" => {
                    facts.by_reference = Some(self.attribute_type()?);
                    continue;
                }
                word if starts_constant(word) => return Ok(facts),
                _ => {}
            }
            self.lexer.advance();
            self.skip_parentheses()?;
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
    fn string_attribute(&mut self) -> Result<(&[u8], &[u8])> {
        let key = self.take(Token::String, "a string")?;
        let value =
            if self.eat_mark(b'=') { self.take(Token::String, "the attribute's value")? } else { &[] };
        Ok((key, value))
    }

    /// Skips the attributes after a call or a declaration. A word on a new line starts the next construct.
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

    /// Reads function attributes up to the first token that is none. Groups are read only if `follow` is
    /// set, since they may be defined later in the file.
    pub(super) fn function_attributes(&mut self, facts: &mut FunctionFacts, follow: bool) -> Result<()> {
        loop {
            let at = self.lexer.at;
            match self.lexer.token {
                Token::String => {
                    // Optimised modules have dozens of these, and none is used.
                    self.lexer.absorb_strings(b"amdgpu-no-");
                    let (key, value) = self.string_attribute()?;
                    facts.set(key, &unescape(value), at)?;
                }
                Token::Hash => {
                    let number: u32 = self.number(Token::Hash)?;
                    // LLVM takes a group that is never defined as empty.
                    if let Some(offset) = self.index.attribute_groups.get(number.into()).filter(|_| follow) {
                        let group = Lexer::new(self.lexer.source, offset as usize + 1);
                        let rest = std::mem::replace(&mut self.lexer, group);
                        self.function_attributes(facts, false)?;
                        self.mark(b'}')?;
                        self.lexer = rest;
                    }
                }
                Token::Word if matches!(self.lexer.text, b"prefix" | b"prologue" | b"personality") => {
                    bail!(at, "`{}` is not supported", super::shown(self.lexer.text));
                }
                Token::Word if self.lexer.text == b"denormal_fpenv" => self.denormal_environment(facts)?,
                Token::Word => {
                    match self.lexer.text {
                        b"noinline" => facts.inlining = Inlining::Never,
                        b"alwaysinline" => facts.inlining = Inlining::Always,
                        _ => {}
                    }
                    self.lexer.advance();
                    self.skip_parentheses()?;
                    self.eat_mark(b'=');
                    if self.lexer.token == Token::Number {
                        self.lexer.advance();
                    }
                }
                _ => return Ok(()),
            }
        }
    }

    /// `denormal_fpenv(MODE, float: MODE)`, where a mode is `OUTPUT` or `OUTPUT|INPUT`.
    fn denormal_environment(&mut self, facts: &mut FunctionFacts) -> Result<()> {
        self.lexer.advance();
        self.mark(b'(')?;
        self.list(b')', |parser| {
            let only_f32 = parser.lexer.token == Token::Label;
            if only_f32 {
                parser.lexer.advance();
            }
            let flushes = parser.take(Token::Word, "a denormal mode")? == b"preservesign";
            if parser.eat_mark(b'|') {
                parser.take(Token::Word, "a denormal mode")?;
            }
            if only_f32 {
                facts.flush_f32_denormals = Some(flushes)
            } else {
                facts.flush_denormals = flushes
            }
            Ok(())
        })
    }
}

/// Whether an instruction without a result, or a top-level entity, starts with this word.
fn starts_construct(word: &[u8]) -> bool {
    matches!(word, b"ret" | b"br" | b"switch" | b"unreachable" | b"store" | b"fence" | b"call" | b"tail")
        || matches!(word, b"define" | b"declare" | b"attributes" | b"target")
}
