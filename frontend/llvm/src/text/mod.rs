//! The parser for LLVM's text form, from LLVM 3.8 on.
//!
//! `scan` reads the top level and steps over function bodies, attribute groups and metadata
//! by their brackets. `load` parses one body, and then the attributes and metadata that it needs.
//! The grammar is recursive descent, and each rule asks the lexer for the token that it expects.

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
mod runs;
mod scope;
mod types;

use hashbrown::HashMap;

use self::lexer::{Lexeme, Lexer, Token};
use self::names::{Names, Numbers};
use rgcn_frontend::Options;
use rgcn_frontend::fault::{Fault, Result, bail, fault, shown};
use rgcn_frontend::syntax::{Body, DataTypes, FunctionFacts, ParamFacts, Ref, Span, TypeId, Unit};

/// Where the parts of one text input are.
#[derive(Default)]
pub(crate) struct TextIndex {
    headers: Vec<Header>,
    params: Vec<Param>,
    named_types: Names<TypeId>,
    /// The vector and pointer types that have been read, by their spelling.
    spelled_types: Names<TypeId>,
    /// The same for the floats and vectors of the function that is being parsed.
    spelled_constants: Names<Option<Ref>>,
    numbered_symbols: HashMap<u64, u32>,
    /// The offsets of `attributes #N` and of `!N`.
    attribute_groups: Numbers<Option<u32>>,
    metadata_nodes: Numbers<Option<u32>>,
    /// What the groups that have been read say by themselves.
    group_facts: HashMap<u32, FunctionFacts>,
    data_types: DataTypes,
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
    name: Option<scope::Name>,
    at: u32,
}

impl rgcn_frontend::Parser for TextIndex {
    fn scan(&mut self, source: &[u8], options: &Options, unit: &mut Unit) -> Result<()> {
        self.headers.clear();
        self.params.clear();
        self.has_checked_traps = false;
        self.named_types.clear(0);
        self.spelled_types.clear(0);
        self.numbered_symbols.clear();
        self.group_facts.clear();
        self.data_types.clear();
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
    /// The last literal structure type, with its text.
    last_structure: Option<(&'a [u8], TypeId)>,
}

impl<'a> Parser<'a> {
    fn new(source: &'a [u8], offset: u32, index: &'a mut TextIndex, unit: &'a mut Unit) -> Self {
        index.pending.clear();
        index.spelled_constants.clear(0);
        Self {
            lexer: Lexer::new(source, offset),
            index,
            unit,
            nesting: 0,
            pointee: None,
            last_structure: None,
        }
    }

    #[cold]
    fn expected(&self, what: &str) -> Fault {
        match self.lexer.lexeme().spelling {
            [] => fault!(self.at(), "expected {what}, found the end of the input"),
            found => fault!(self.at(), "expected {what}, found `{}`", shown(found)),
        }
    }

    #[cold]
    fn expected_token(&self, token: &[u8]) -> Fault {
        self.expected(&format!("`{}`", shown(token)))
    }

    #[inline(always)]
    fn at(&self) -> u32 {
        self.lexer.at()
    }

    #[inline(always)]
    fn peek(&self) -> u8 {
        self.lexer.peek()
    }

    /// The next token if it is a word, or else nothing.
    #[inline]
    fn word(&self) -> &'a [u8] {
        self.lexer.word()
    }

    /// Consumes the word that [`Parser::word`] has given.
    #[inline]
    fn accept(&mut self, word: &[u8]) {
        self.lexer.skip(word.len());
    }

    #[inline(always)]
    fn eat(&mut self, mark: u8) -> bool {
        self.lexer.eat(mark)
    }

    #[inline(always)]
    fn mark(&mut self, mark: u8) -> Result<()> {
        if self.eat(mark) {
            Ok(())
        } else {
            Err(self.expected_token(&[mark]))
        }
    }

    /// The same for a mark that LLVM prints with a space after it.
    #[inline(always)]
    fn spaced_mark(&mut self, mark: u8) -> Result<()> {
        if self.lexer.eat_spelling(&[mark, b' ']) {
            return Ok(());
        }
        self.unspaced_mark(mark)
    }

    #[cold]
    fn unspaced_mark(&mut self, mark: u8) -> Result<()> {
        self.mark(mark)
    }

    #[inline(always)]
    fn eat_word<const N: usize>(&mut self, word: &[u8; N]) -> bool {
        self.lexer.eat_word(word)
    }

    #[inline(always)]
    fn keyword<const N: usize>(&mut self, word: &[u8; N]) -> Result<()> {
        if self.eat_word(word) {
            Ok(())
        } else {
            Err(self.expected_token(word))
        }
    }

    /// Consumes a word that `meaning` knows.
    fn one_of<T>(&mut self, meaning: impl FnOnce(&[u8]) -> Option<T>, what: &str) -> Result<T> {
        let word = self.word();
        let meant = meaning(word).ok_or_else(|| self.expected(what))?;
        self.accept(word);
        Ok(meant)
    }

    /// Consumes a token of the given kind.
    fn take(&mut self, token: Token, what: &str) -> Result<Lexeme<'a>> {
        let lexeme = self.lexer.lexeme();
        if lexeme.token != token {
            return Err(self.expected(what));
        }
        self.lexer.skip(lexeme.spelling.len());
        Ok(lexeme)
    }

    /// Consumes a string, and returns what lies between its quotes.
    fn string(&mut self, what: &str) -> Result<&'a [u8]> {
        self.lexer.string().ok_or_else(|| self.expected(what))
    }

    /// Consumes an unsigned number.
    #[inline(always)]
    fn number<T: TryFrom<u64>>(&mut self) -> Result<T> {
        self.number_after(b"")
    }

    /// Consumes a token such as `!7` or `#7`.
    #[inline(always)]
    fn number_after<T: TryFrom<u64>, const N: usize>(&mut self, sigil: &[u8; N]) -> Result<T> {
        let start = self.lexer;
        if start.rest().starts_with(sigil)
            && let Some(Ok(value)) = self.lexer.number(N).map(T::try_from)
        {
            return Ok(value);
        }
        self.lexer = start;
        Err(self.expected("an unsigned number in range"))
    }

    /// Parses items separated by commas, up to and including `close`.
    #[inline(always)]
    fn list(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.eat(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if !(self.lexer.eat_spelling(b", ") || self.eat(b',')) {
                return self.mark(close);
            }
        }
    }

    /// Runs a rule that may hold itself.
    fn nested<T: Send>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T> + Send) -> Result<T> {
        let deepest = self.unit.types.limits.nesting;
        if self.nesting >= deepest {
            bail!(
                self.at(),
                "types and constants may nest only {deepest} deep (limit `nesting`)"
            );
        }
        self.nesting += 1;
        let result = rgcn_frontend::nesting::descend(self.nesting, self.at(), || rule(self));
        self.nesting -= 1;
        result
    }

    /// Skips `(...)` if it is next.
    #[inline]
    fn skip_parentheses(&mut self) -> Result<()> {
        if self.peek() != b'(' {
            return Ok(());
        }
        self.skip_brackets(b'(', |text| runs::group(text, b'(', b')'))
    }

    /// Skips `{...}`, which must be next.
    fn skip_braces(&mut self) -> Result<()> {
        self.skip_brackets(b'{', |text| runs::group(text, b'{', b'}'))
    }

    /// Skips the bracket `open`, and what `inside` measures after it.
    fn skip_brackets(&mut self, open: u8, inside: fn(&[u8]) -> Option<usize>) -> Result<()> {
        if self.peek() != open {
            return Err(self.expected_token(&[open]));
        }
        if !self.lexer.skip_brackets(inside) {
            bail!(self.at(), "this `{}` is never closed", char::from(open));
        }
        Ok(())
    }
}
