//! Metadata in text. A node is known by the offset of its first token and parsed only when it is
//! asked for.

use super::lexer::{Lexer, Token, unescape};
use super::{Parser, Result, bail, printed};
use rgcn_frontend::syntax::{Body, Item, Node, Span};

impl Parser<'_> {
    /// Skips `!7`, `!"text"`, `!{...}` or `!DIThing(...)`.
    #[inline]
    pub(super) fn skip_metadata(&mut self) -> Result<()> {
        match self.lexer.token {
            Token::MetadataNumber => self.lexer.advance(),
            Token::Metadata => {
                self.lexer.advance();
                self.skip_parentheses()?;
            }
            Token::Mark(b'!') => {
                self.lexer.advance();
                if self.lexer.token == Token::String {
                    self.lexer.advance()
                } else {
                    self.skip_braces()?
                }
            }
            _ => return Err(self.expected("metadata")),
        }
        Ok(())
    }

    /// `!kind !node`, on instruction `inst` or on the function.
    #[inline]
    pub(super) fn attachment(&mut self, body: &mut Body, inst: Option<u32>) -> Result<()> {
        let kind = crate::meaning::metadata_kind(self.lexer.text);
        self.take(Token::Metadata, "a metadata name")?;
        if let Some(kind) = kind {
            body.attach(inst, kind, self.lexer.at);
        }
        self.skip_metadata()
    }

    pub(super) fn read_node(&mut self, offset: u32, strings: &mut Vec<u8>) -> Result<Node> {
        if let Some(items) =
            printed::node(self.lexer.source, offset, self.index, self.unit, strings)
        {
            return Ok(items);
        }
        self.lexer = Lexer::new(self.lexer.source, offset as usize);
        if self.lexer.token == Token::MetadataNumber {
            let number: u32 = self.number(Token::MetadataNumber)?;
            let Some(definition) = self.index.metadata_nodes.get(number.into()) else {
                bail!(offset, "the metadata `!{number}` is not defined");
            };
            self.lexer = Lexer::new(self.lexer.source, definition as usize);
        }
        let mut items = Node::new();
        if self.eat_mark(b'!') && self.eat_mark(b'{') {
            self.list(b'}', |parser| {
                parser.item(strings).map(|item| items.push(item))
            })?;
        }
        Ok(items)
    }

    fn item(&mut self, strings: &mut Vec<u8>) -> Result<Item> {
        let at = self.lexer.at;
        Ok(match self.lexer.token {
            Token::Mark(b'!') if self.lexer.following() == b'"' => {
                self.lexer.advance();
                Item::Text(Span::append(
                    strings,
                    &unescape(self.take(Token::String, "a string")?),
                ))
            }
            Token::Mark(b'!') | Token::Metadata | Token::MetadataNumber => {
                self.skip_metadata()?;
                Item::Node(at)
            }
            Token::Word if self.lexer.text == b"null" => {
                self.lexer.advance();
                Item::Other
            }
            _ => {
                let constant = self.typed_constant()?;
                Item::of_constant(self.unit.constants[constant.index()].kind)
            }
        })
    }
}
