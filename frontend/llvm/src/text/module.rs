//! The top level of a text module.

use smallvec::SmallVec;

use super::attributes::Prefix;
use super::lexer::{Lexer, Token, unescape};
use super::{Header, Param, Parser, Result, Signature, bail, printed, shown};
use crate::meaning::{self, ApplyNode};
use rgcn_frontend::syntax::{
    Align, Definition, Function, Item, MetadataKind, Span, Variable, only_comments,
};

impl Parser<'_> {
    pub(super) fn module(&mut self, spir: bool) -> Result<()> {
        let (mut triple, mut layout, mut target_at) = (&b""[..], &b""[..], 0);
        let mut lists = SmallVec::<[(u32, ApplyNode); 2]>::new();
        let mut placed = Vec::new();
        loop {
            let end = printed::entities(self.lexer.source, self.lexer.at, self.index, self.unit);
            if end != self.lexer.at {
                self.lexer.resume(end);
            }
            let at = self.lexer.at;
            match (self.lexer.token, self.lexer.text) {
                (Token::End, _) => break,
                (Token::MetadataNumber, _) => {
                    let number: u32 = self.number(Token::MetadataNumber)?;
                    self.mark(b'=')?;
                    self.eat_word(b"distinct");
                    *self.index.metadata_nodes.entry(number.into()) = Some(self.lexer.at);
                    self.skip_metadata()?;
                }
                (Token::Metadata, name) => {
                    self.assigned()?;
                    lists.extend(meaning::named_list(name).map(|apply| (self.lexer.at, apply)));
                    self.skip_metadata()?;
                }
                (Token::Word, b"define") => self.function_header(true)?,
                (Token::Word, b"declare") => self.function_header(false)?,
                (Token::Word, b"attributes") => {
                    self.lexer.advance();
                    let number: u32 = self.number(Token::Hash)?;
                    self.mark(b'=')?;
                    *self.index.attribute_groups.entry(number.into()) = Some(self.lexer.at);
                    self.skip_braces()?;
                }
                (Token::Global | Token::GlobalNumber, _) => self.variable(&mut placed)?,
                (Token::Local | Token::LocalNumber, _) => self.type_definition()?,
                (Token::Word, b"target") => {
                    self.lexer.advance();
                    let field = match self.word() {
                        b"triple" => &mut triple,
                        b"datalayout" => &mut layout,
                        _ => return Err(self.expected("`triple` or `datalayout`")),
                    };
                    self.assigned()?;
                    (*field, target_at) = (self.take(Token::String, "a string")?, at);
                }
                (Token::Word, b"source_filename") => {
                    self.assigned()?;
                    self.take(Token::String, "a string")?;
                }
                (Token::Word, b"module") => {
                    self.lexer.advance();
                    self.keyword(b"asm")?;
                    if !only_comments(&unescape(self.take(Token::String, "a string")?)) {
                        bail!(at, "{}", meaning::MODULE_ASM);
                    }
                }
                (Token::Comdat, _) => {
                    self.assigned()?;
                    self.keyword(b"comdat")?;
                    if self.take(Token::Word, "a selection kind")? != b"any" {
                        bail!(at, "{}", meaning::COMDAT_KIND);
                    }
                }
                (Token::Word, b"uselistorder" | b"uselistorder_bb") => {
                    self.skip_use_list_order()?
                }
                (Token::Mark(b'^'), _) => self.skip_summary()?,
                _ => {
                    return Err(
                        self.expected("a definition, a declaration, attributes or metadata")
                    );
                }
            }
        }
        meaning::target(self.unit, spir, triple, layout, target_at)?;
        self.unit.keep_constants();
        for (symbol, node) in placed {
            let range = self.read_node(node, &mut Vec::new())?;
            meaning::absolute_symbol(self.unit, symbol, &range);
        }
        lists
            .into_iter()
            .try_for_each(|(offset, apply)| self.named_list(offset, apply))
    }

    /// The attributes of calls are not read, so once a function has a trap, the one that matters
    /// there is looked for.
    pub(super) fn check_traps(&mut self) -> Result<()> {
        let (source, key) = (self.lexer.source, meaning::TRAP_HANDLER);
        if self.index.has_checked_traps || self.unit.find(b"llvm.trap").is_none() {
            return Ok(());
        }
        if let Some(at) = memchr::memmem::find_iter(source, key)
            .find(|&at| source[at + key.len()..].starts_with(b"\"="))
        {
            return Err(meaning::refusal(key, b"", at.saturating_sub(1) as u32));
        }
        self.index.has_checked_traps = true;
        Ok(())
    }

    /// Consumes a name and the `=` after it.
    fn assigned(&mut self) -> Result<()> {
        self.lexer.advance();
        self.mark(b'=')
    }

    fn named_list(&mut self, offset: u32, apply: ApplyNode) -> Result<()> {
        let mut strings = Vec::new();
        for item in self.read_node(offset, &mut strings)? {
            if let Item::Node(node) = item {
                let items = self.read_node(node, &mut strings)?;
                apply(self.unit, &items, &strings, node)?;
            }
        }
        Ok(())
    }

    pub(super) fn skip_use_list_order(&mut self) -> Result<()> {
        loop {
            while !matches!(self.lexer.token, Token::Mark(b',') | Token::End) {
                self.lexer.advance();
            }
            self.mark(b',')?;
            if self.at_mark(b'{') {
                return self.skip_braces();
            }
        }
    }

    /// `^7 = kind: (...)`, an entry of a ThinLTO summary.
    fn skip_summary(&mut self) -> Result<()> {
        self.lexer.advance();
        self.assigned()?;
        self.take(Token::Label, "the kind of a summary entry")?;
        if self.lexer.token == Token::Number {
            self.lexer.advance();
        }
        self.skip_parentheses()
    }

    fn declare(
        &mut self,
        symbol: u32,
        prefix: &Prefix,
        definition: Definition,
        at: u32,
    ) -> Result<()> {
        let entry = &mut self.unit.symbols[symbol as usize];
        if !matches!(entry.definition, Definition::Missing) {
            bail!(at, "`@{}` is declared twice", shown(self.unit.name(symbol)));
        }
        (entry.definition, entry.linkage, entry.hidden, entry.at) =
            (definition, prefix.linkage, prefix.hidden, at);
        self.unit.declared.push(symbol);
        self.unit.place(symbol, prefix.placement);
        Ok(())
    }

    /// `@name = ... global TYPE VALUE, ...`, or an alias. `placed` gains it, with the node, if it
    /// has `!absolute_symbol`.
    fn variable(&mut self, placed: &mut Vec<(u32, u32)>) -> Result<()> {
        let at = self.lexer.at;
        let symbol = self.symbol()?;
        self.mark(b'=')?;
        let mut prefix = self.prefix()?;
        let keyword = self.word();
        if keyword == b"ifunc" {
            bail!(at, "{}", meaning::IFUNC);
        } else if !matches!(keyword, b"global" | b"constant" | b"alias") {
            return Err(self.expected("`global`, `constant` or `alias`"));
        }
        self.lexer.advance();
        let ty = self.ty()?;
        let value = if keyword == b"alias" {
            self.mark(b',')?;
            Some(self.alias_target()?)
        } else {
            (!prefix.imported).then(|| self.constant(ty)).transpose()?
        };
        let align = self.variable_options(&mut prefix, |node| placed.push((symbol, node)))?;
        let definition = match value {
            Some(target) if keyword == b"alias" => Definition::Alias { ty, target },
            initializer => Definition::Variable(Variable {
                ty,
                space: prefix.space,
                align,
                initializer,
                constant: keyword == b"constant",
                externally_initialized: prefix.externally_initialized,
            }),
        };
        self.declare(symbol, &prefix, definition, at)
    }

    fn variable_options(
        &mut self,
        prefix: &mut Prefix,
        mut place: impl FnMut(u32),
    ) -> Result<Align> {
        let mut align = Align::UNSTATED;
        while self.eat_mark(b',') {
            let token = self.lexer.token;
            match token {
                Token::Word if self.lexer.text == b"align" => align = self.alignment()?,
                Token::Word if self.symbol_option(prefix)? => {}
                // `no_sanitize_address` and its kin are for passes that have run already.
                Token::Word
                    if self
                        .lexer
                        .text
                        .strip_prefix(b"no_")
                        .unwrap_or(self.lexer.text)
                        .starts_with(b"sanitize_") =>
                {
                    self.lexer.advance();
                }
                _ => {
                    let kind = self.take(Token::Metadata, "an option of the variable")?;
                    if meaning::metadata_kind(kind) == Some(MetadataKind::AbsoluteSymbol) {
                        place(self.lexer.at);
                    }
                    self.skip_metadata()?;
                }
            }
        }
        self.skip_trailing_attributes()?;
        Ok(align)
    }

    fn skip_attachments(&mut self) -> Result<()> {
        while self.lexer.token == Token::Metadata {
            self.lexer.advance();
            self.skip_metadata()?;
        }
        Ok(())
    }

    /// Reads `define` or `declare` as far as the parameters, and steps over the rest.
    fn function_header(&mut self, defined: bool) -> Result<()> {
        let at = self.lexer.at;
        self.lexer.advance();
        self.skip_attachments()?;
        let mut prefix = self.prefix()?;
        let result = self.ty()?;
        let symbol = self.symbol()?;
        self.mark(b'(')?;
        let first = self.index.params.len();
        let (mut signature, mut variadic) = (Signature::from_slice(&[result]), false);
        if let Some(end) = printed::parameters(
            self.lexer.source,
            self.lexer.at,
            self.index,
            self.unit,
            &mut signature,
        ) {
            self.lexer.resume(end);
        }
        self.list(b')', |parser| {
            variadic = parser.eat_word(b"...");
            if !variadic {
                let param = parser.parameter()?;
                signature.push(param.ty);
                parser.index.params.push(param);
            }
            Ok(())
        })?;
        let body = defined.then_some(self.index.headers.len() as u32);
        if defined {
            let params = Span::between(first, self.index.params.len());
            let rest = self.lexer.at;
            self.function_options(&mut prefix)?;
            self.skip_attachments()?;
            self.skip_braces_by(Lexer::skip_body)?;
            let (returns_sign_extended, end) = (prefix.sign_extended, self.lexer.at);
            self.index.headers.push(Header {
                result,
                returns_sign_extended,
                params,
                rest,
                end,
            });
        } else {
            let params = (0..)
                .zip(self.index.params.drain(first..))
                .filter(|(_, param)| param.facts.affects_calls());
            self.unit
                .declared_params
                .extend(params.map(|(number, param)| ((symbol, number), param.facts)));
            self.skip_trailing_attributes()?;
        }
        let ty = self.unit.types.function(&signature, variadic);
        self.declare(
            symbol,
            &prefix,
            Definition::Function(Function {
                ty,
                convention: prefix.convention,
                body,
            }),
            at,
        )
    }

    fn parameter(&mut self) -> Result<Param> {
        let at = self.lexer.at;
        self.pointee = None;
        let (ty, facts) = (self.ty()?, self.parameter_attributes()?);
        let named = matches!(self.lexer.token, Token::Local | Token::LocalNumber);
        let name = named.then(|| (self.lexer.token, self.span()));
        if named {
            self.lexer.advance();
        }
        Ok(Param {
            ty,
            facts,
            name,
            at,
        })
    }
}
