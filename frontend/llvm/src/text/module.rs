//! The top level of a text module.

use smallvec::SmallVec;

use super::attributes::Prefix;
use super::lexer::{Token, unescape};
use super::{Header, Param, Parser, Result, Signature, bail, runs, shown};
use crate::meaning::{self, ApplyNode};
use rgcn_frontend::syntax::{
    Align, Definition, Function, Item, MetadataKind, Span, Variable, only_comments,
};

const AN_ENTITY: &str = "a definition, a declaration, attributes or metadata";

impl Parser<'_> {
    pub(super) fn module(&mut self, spir: bool) -> Result<()> {
        let (mut triple, mut layout, mut target_at) = (&b""[..], &b""[..], 0);
        let mut lists = SmallVec::<[(u32, ApplyNode); 2]>::new();
        let mut placed = Vec::new();
        loop {
            let at = self.at();
            match *self.lexer.rest() {
                [] => break,
                [b'!', b'0'..=b'9', ..] => {
                    let number: u32 = self.number_after(b"!")?;
                    self.mark(b'=')?;
                    self.eat_word(b"distinct");
                    *self.index.metadata_nodes.entry(number.into()) = Some(self.at());
                    self.skip_metadata()?;
                }
                [b'!', ..] => {
                    let name = self.metadata_name(AN_ENTITY)?;
                    self.mark(b'=')?;
                    lists.extend(meaning::named_list(name).map(|apply| (self.at(), apply)));
                    self.skip_metadata()?;
                }
                [b'@', ..] => self.variable(&mut placed)?,
                [b'%', ..] => self.type_definition()?,
                [b'$', ..] => {
                    self.take(Token::Comdat, AN_ENTITY)?;
                    self.mark(b'=')?;
                    self.keyword(b"comdat")?;
                    if self.take(Token::Word, "a selection kind")?.text != b"any" {
                        bail!(at, "{}", meaning::COMDAT_KIND);
                    }
                }
                [b'^', ..] => self.skip_summary()?,
                _ if self.eat_word(b"define") => self.function_header(true, at)?,
                _ if self.eat_word(b"declare") => self.function_header(false, at)?,
                _ if self.eat_word(b"attributes") => {
                    let number: u32 = self.number_after(b"#")?;
                    self.mark(b'=')?;
                    *self.index.attribute_groups.entry(number.into()) = Some(self.at());
                    self.skip_braces()?;
                }
                _ if self.eat_word(b"target") => {
                    let field = if self.eat_word(b"triple") {
                        &mut triple
                    } else if self.eat_word(b"datalayout") {
                        &mut layout
                    } else {
                        return Err(self.expected("`triple` or `datalayout`"));
                    };
                    self.mark(b'=')?;
                    (*field, target_at) = (self.string("a string")?, at);
                }
                _ if self.eat_word(b"source_filename") => {
                    self.mark(b'=')?;
                    self.string("a string")?;
                }
                _ if self.eat_word(b"module") => {
                    self.keyword(b"asm")?;
                    // From LLVM 23 on, properties may come first, and several strings after them.
                    self.skip_parentheses()?;
                    let mut is_empty = only_comments(&unescape(self.string("a string")?));
                    while self.peek() == b'"' {
                        is_empty &= only_comments(&unescape(self.string("a string")?));
                    }
                    if !is_empty {
                        bail!(at, "{}", meaning::MODULE_ASM);
                    }
                }
                _ if matches!(self.word(), b"uselistorder" | b"uselistorder_bb") => {
                    self.skip_use_list_order()?
                }
                _ => return Err(self.expected(AN_ENTITY)),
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
            while !matches!(self.lexer.rest(), [b',', ..] | []) {
                self.lexer.take();
            }
            self.mark(b',')?;
            if self.peek() == b'{' {
                return self.skip_braces();
            }
        }
    }

    /// `^7 = kind: (...)`, an entry of a ThinLTO summary.
    fn skip_summary(&mut self) -> Result<()> {
        self.number_after::<u32, 1>(b"^")?;
        self.mark(b'=')?;
        self.take(Token::Label, "the kind of a summary entry")?;
        if self.peek().is_ascii_digit() {
            self.lexer.take();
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
        let at = self.at();
        let symbol = self.symbol()?;
        self.mark(b'=')?;
        let mut prefix = self.prefix()?;
        let keyword = self.word();
        if keyword == b"ifunc" {
            bail!(at, "{}", meaning::IFUNC);
        } else if !matches!(keyword, b"global" | b"constant" | b"alias") {
            return Err(self.expected("`global`, `constant` or `alias`"));
        }
        self.accept(keyword);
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
        while self.eat(b',') {
            let word = self.word();
            if self.eat_word(b"align") {
                align = self.alignment()?;
            } else if word.starts_with(b"sanitize_") || word.starts_with(b"no_sanitize_") {
                // These are for passes that have run already.
                self.accept(word);
            } else if !self.symbol_option(prefix)? {
                let kind = self.metadata_name("an option of the variable")?;
                if meaning::metadata_kind(kind) == Some(MetadataKind::AbsoluteSymbol) {
                    place(self.at());
                }
                self.skip_metadata()?;
            }
        }
        self.skip_trailing_attributes()?;
        Ok(align)
    }

    fn skip_attachments(&mut self) -> Result<()> {
        while self.peek() == b'!' {
            self.metadata_name("a metadata name")?;
            self.skip_metadata()?;
        }
        Ok(())
    }

    /// Reads what follows the `define` or `declare` at the offset `at` as far as the parameters,
    /// and steps over the rest.
    fn function_header(&mut self, defined: bool, at: u32) -> Result<()> {
        self.skip_attachments()?;
        let mut prefix = self.prefix()?;
        let result = self.ty()?;
        let symbol = self.symbol()?;
        self.mark(b'(')?;
        let first = self.index.params.len();
        let (mut signature, mut variadic) = (Signature::from_slice(&[result]), false);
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
            let rest = self.at();
            self.function_options(&mut prefix)?;
            self.skip_attachments()?;
            self.skip_brackets(b'{', runs::body)?;
            let (returns_sign_extended, end) = (prefix.sign_extended, self.at());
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
        let at = self.at();
        self.pointee = None;
        let (ty, facts) = (self.ty()?, self.parameter_attributes()?);
        let name = self.lexer.local();
        Ok(Param {
            ty,
            facts,
            name,
            at,
        })
    }
}
