//! The parser for LLVM's text form, from LLVM 3.8 on.
//!
//! `scan` reads the top level and steps over function bodies, attribute groups and metadata
//! by their brackets. `load` parses one body, and then the attributes and metadata that it needs.
//! Both try the short cut in `printed` ahead of the general grammar, which works on tokens.

mod attributes;
mod constants;
mod function;
mod instructions;
mod lexer;
mod literals;
mod locations;
mod metadata;
mod module;
mod names;
mod printed;
mod runs;
mod scope;
mod types;

use hashbrown::HashMap;

use self::lexer::{Lexer, Token};
use self::names::{Names, Numbers};
use rgcn_frontend::Options;
use rgcn_frontend::fault::{Fault, Result, bail, fault, shown};
use rgcn_frontend::syntax::{Body, ParamFacts, Ref, Span, TypeId, Unit};

/// Where the parts of one text input are.
#[derive(Default)]
pub(crate) struct TextIndex {
    headers: Vec<Header>,
    params: Vec<Param>,
    named_types: Names<TypeId>,
    /// The vector types that have been read, by their spelling.
    vector_types: Names<TypeId>,
    numbered_symbols: HashMap<u32, u32>,
    /// The offsets of `attributes #N` and of `!N`.
    attribute_groups: Numbers<Option<u32>>,
    metadata_nodes: Numbers<Option<u32>>,
    has_checked_traps: bool,
    scope: scope::Scope,
    /// The members of the aggregates and constant expressions that are being parsed.
    pending: Vec<Ref>,
}

/// A defined function, as far as its closing parenthesis.
#[derive(Clone, Copy)]
struct Header {
    result: TypeId,
    returns_sign_extended: bool,
    params: Span,
    /// The offset of what follows the parameters.
    rest: u32,
    /// The offset of what follows the body.
    end: u32,
}

/// The types of a function's result and parameters.
type Signature = smallvec::SmallVec<[TypeId; 32]>;

#[derive(Clone, Copy)]
struct Param {
    ty: TypeId,
    facts: ParamFacts,
    /// The name's token and its text in the source.
    name: Option<(Token, Span)>,
    at: u32,
}

impl rgcn_frontend::Parser for TextIndex {
    fn scan(&mut self, source: &[u8], options: &Options, unit: &mut Unit) -> Result<()> {
        self.headers.clear();
        self.params.clear();
        self.has_checked_traps = false;
        self.named_types.clear(0);
        self.vector_types.clear(0);
        self.numbered_symbols.clear();
        self.attribute_groups.clear(source.len());
        self.metadata_nodes.clear(source.len());
        let start = if source.starts_with(b"\xef\xbb\xbf") {
            3
        } else {
            0
        };
        Parser::new(source, start, self, unit).module(options.spir_address_spaces)
    }

    fn load(&mut self, source: &[u8], number: u32, unit: &mut Unit, body: &mut Body) -> Result<()> {
        let header = self.headers[number as usize];
        let mut parser = Parser::new(source, header.rest, self, unit);
        parser.function(header, body)?;
        parser.check_traps()?;
        if body.wants_lines {
            parser.read_lines(body);
        }
        Ok(())
    }
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    index: &'a mut TextIndex,
    unit: &'a mut Unit,
    nesting: u32,
    /// The pointee of the last typed pointer, which an old `byval` refers to.
    pointee: Option<TypeId>,
}

impl<'a> Parser<'a> {
    fn new(source: &'a [u8], offset: u32, index: &'a mut TextIndex, unit: &'a mut Unit) -> Self {
        index.pending.clear();
        Self {
            lexer: Lexer::new(source, offset as usize),
            index,
            unit,
            nesting: 0,
            pointee: None,
        }
    }

    #[cold]
    fn expected(&self, what: &str) -> Fault {
        match self.lexer.token {
            Token::End => fault!(self.lexer.at, "expected {what}, found the end of the input"),
            _ => fault!(
                self.lexer.at,
                "expected {what}, found `{}`",
                shown(self.lexer.spelling())
            ),
        }
    }

    /// The place of the token's text in the source.
    #[inline]
    fn span(&self) -> Span {
        let start = self.lexer.text.as_ptr().addr() - self.lexer.source.as_ptr().addr();
        Span::between(start, start + self.lexer.text.len())
    }

    /// The current word, or nothing if the token is not one.
    #[inline]
    fn word(&self) -> &'a [u8] {
        if self.lexer.token == Token::Word {
            self.lexer.text
        } else {
            &[]
        }
    }

    #[inline]
    fn at_mark(&self, mark: u8) -> bool {
        self.lexer.token == Token::Mark(mark)
    }

    #[inline]
    fn eat_mark(&mut self, mark: u8) -> bool {
        let found = self.at_mark(mark);
        if found {
            self.lexer.advance();
        }
        found
    }

    #[inline]
    fn mark(&mut self, mark: u8) -> Result<()> {
        if self.eat_mark(mark) {
            Ok(())
        } else {
            Err(self.expected_token(&[mark]))
        }
    }

    #[inline]
    fn eat_word<const N: usize>(&mut self, word: &[u8; N]) -> bool {
        let found = self.word() == word;
        if found {
            self.lexer.advance();
        }
        found
    }

    #[inline]
    fn keyword<const N: usize>(&mut self, word: &[u8; N]) -> Result<()> {
        if self.eat_word(word) {
            Ok(())
        } else {
            Err(self.expected_token(word))
        }
    }

    #[cold]
    fn expected_token(&self, token: &[u8]) -> Fault {
        self.expected(&format!("`{}`", shown(token)))
    }

    /// Consumes a token of the given kind and returns its text.
    fn take(&mut self, token: Token, what: &str) -> Result<&'a [u8]> {
        if self.lexer.token != token {
            return Err(self.expected(what));
        }
        let text = self.lexer.text;
        self.lexer.advance();
        Ok(text)
    }

    /// Consumes an unsigned number, or a token of the kind `token` whose text is one.
    #[inline]
    fn number<T: TryFrom<u64>>(&mut self, token: Token) -> Result<T> {
        match lexer::decimal(self.lexer.text).and_then(|value| T::try_from(value).ok()) {
            Some(value) if self.lexer.token == token => {
                self.lexer.advance();
                Ok(value)
            }
            _ => Err(self.expected("an unsigned number in range")),
        }
    }

    /// Parses items separated by commas, up to and including `close`.
    #[inline]
    fn list(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.eat_mark(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if !self.eat_mark(b',') {
                return self.mark(close);
            }
        }
    }

    /// Runs a rule that may hold itself.
    fn nested<T: Send>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T> + Send) -> Result<T> {
        let deepest = self.unit.types.limits.nesting;
        if self.nesting >= deepest {
            bail!(
                self.lexer.at,
                "types and constants may nest only {deepest} deep (limit `nesting`)"
            );
        }
        self.nesting += 1;
        let result = rgcn_frontend::nesting::descend(self.nesting, self.lexer.at, || rule(self));
        self.nesting -= 1;
        result
    }

    /// Skips `(...)` if it is next.
    fn skip_parentheses(&mut self) -> Result<()> {
        if self.at_mark(b'(') && !self.lexer.skip_group(b'(', b')') {
            bail!(self.lexer.at, "this `(` is never closed");
        }
        Ok(())
    }

    /// Skips `{...}`, which must be next.
    fn skip_braces(&mut self) -> Result<()> {
        self.skip_braces_by(|lexer| lexer.skip_group(b'{', b'}'))
    }

    fn skip_braces_by(&mut self, skip: fn(&mut Lexer<'a>) -> bool) -> Result<()> {
        if !self.at_mark(b'{') {
            return Err(self.expected("`{`"));
        }
        if !skip(&mut self.lexer) {
            bail!(self.lexer.at, "this `{{` is never closed");
        }
        Ok(())
    }
}
