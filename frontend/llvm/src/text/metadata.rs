//! Metadata in text. A node is known by the offset of its first token and parsed only when it is
//! asked for.

use super::lexer::{Lexer, unescape};
use super::{Parser, Result, bail, runs};
use rgcn_frontend::syntax::{Body, Item, Node, Span};

impl<'a> Parser<'a> {
    /// Skips `!7`, `!"text"`, `!{...}` or `!DIThing(...)`.
    #[inline(always)]
    pub(super) fn skip_metadata(&mut self) -> Result<()> {
        if self.peek() == b'!' && self.lexer.number(1).is_some() {
            return Ok(());
        }
        self.skip_unnumbered_metadata()
    }

    #[inline(never)]
    fn skip_unnumbered_metadata(&mut self) -> Result<()> {
        match *self.lexer.rest() {
            [b'!', next, ..] if runs::is_in_name(next) => {
                self.lexer.skip(1 + runs::name(&self.lexer.rest()[1..]));
                self.skip_parentheses()
            }
            _ if !self.eat(b'!') => Err(self.expected("metadata")),
            _ if self.lexer.string().is_some() => Ok(()),
            _ => self.skip_braces(),
        }
    }

    /// Consumes `!name`.
    pub(super) fn metadata_name(&mut self, what: &str) -> Result<&'a [u8]> {
        match self.lexer.rest() {
            [b'!', name @ ..]
                if name
                    .first()
                    .is_some_and(|&first| runs::is_in_name(first) && !first.is_ascii_digit()) =>
            {
                let name = &name[..runs::name(name)];
                self.lexer.skip(1 + name.len());
                Ok(name)
            }
            _ => Err(self.expected(what)),
        }
    }

    /// `!kind !node`, on instruction `inst` or on the function.
    #[inline(always)]
    pub(super) fn attachment(&mut self, body: &mut Body, inst: Option<u32>) -> Result<()> {
        // `locations` reads `!dbg`, if that is wanted.
        let kind = match self.eat_word(b"!dbg") {
            true => None,
            false => crate::meaning::metadata_kind(self.metadata_name("a metadata name")?),
        };
        let Some(kind) = kind else {
            return self.skip_metadata();
        };
        self.reference().map(|node| body.attach(inst, kind, node))
    }

    /// Skips a node, and gives where it is defined, so that all references to it are equal.
    #[inline]
    fn reference(&mut self) -> Result<u32> {
        let at = self.at();
        if self.peek() == b'!'
            && let Some(number) = self.lexer.number(1)
        {
            return Ok(self.index.metadata_nodes.get(number).unwrap_or(at));
        }
        self.skip_unnumbered_metadata().map(|()| at)
    }

    pub(super) fn read_node(&mut self, offset: u32, strings: &mut Vec<u8>) -> Result<Node> {
        self.lexer = Lexer::new(self.lexer.source, offset);
        if self.peek() == b'!'
            && let Some(number) = self.lexer.number(1)
        {
            let Some(definition) = self.index.metadata_nodes.get(number) else {
                bail!(offset, "the metadata `!{number}` is not defined");
            };
            self.lexer = Lexer::new(self.lexer.source, definition);
        }
        let mut items = Node::new();
        if self.eat(b'!') && self.eat(b'{') {
            self.list(b'}', |parser| {
                parser.item(strings).map(|item| items.push(item))
            })?;
        }
        Ok(items)
    }

    pub(super) fn item(&mut self, strings: &mut Vec<u8>) -> Result<Item> {
        Ok(match self.lexer.rest() {
            [b'!', b'"', ..] => {
                self.lexer.skip(1);
                Item::Text(Span::append(strings, &unescape(self.string("a string")?)))
            }
            [b'!', ..] => Item::Node(self.reference()?),
            _ if self.eat_word(b"null") => Item::Other,
            _ => {
                let constant = self.typed_constant()?;
                Item::of_constant(self.unit.constants[constant.index()].kind)
            }
        })
    }
}
