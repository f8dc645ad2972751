//! The parts of the top level that come in numbers, as LLVM prints them.

use super::super::lexer::{Token, unescape};
use super::super::{Param, Signature, TextIndex, runs};
use super::{Cursor, Word};
use rgcn_frontend::syntax::{Convention, Definition, Function, Item, Node, ParamFacts, Span, Unit};

/// Reads declarations, and notes where attribute groups and metadata nodes are, from the offset
/// `at` on. Returns the offset of the first that it leaves.
pub(in super::super) fn entities(
    source: &[u8],
    at: u32,
    index: &mut TextIndex,
    unit: &mut Unit,
) -> u32 {
    let mut cursor = Cursor::new(source, at, index, unit);
    loop {
        let at = cursor.at();
        let taken = match cursor.rest.first() {
            Some(b'!') if cursor.rest.get(1).is_some_and(u8::is_ascii_alphabetic) => {
                cursor.unused_list()
            }
            Some(b'!') => cursor.metadata_node(),
            Some(b'a') => cursor.attribute_group(),
            _ => cursor.declaration(),
        };
        if taken.is_none() {
            return at;
        }
    }
}

/// The items of the metadata node that is named or written at the offset `at`.
pub(in super::super) fn node(
    source: &[u8],
    at: u32,
    index: &mut TextIndex,
    unit: &mut Unit,
    strings: &mut Vec<u8>,
) -> Option<Node> {
    Cursor::new(source, at, index, unit).node(strings)
}

/// Reads parameters from the offset `at` on into `signature` and the index, and returns the offset
/// of their `)`.
pub(in super::super) fn parameters(
    source: &[u8],
    at: u32,
    index: &mut TextIndex,
    unit: &mut Unit,
    signature: &mut Signature,
) -> Option<u32> {
    let (mut cursor, first) = (Cursor::new(source, at, index, unit), signature.len());
    let params = cursor.index.params.len();
    if cursor.parameters(signature).is_none() {
        signature.truncate(first);
        cursor.index.params.truncate(params);
        return None;
    }
    Some(cursor.at())
}

impl Cursor<'_> {
    #[inline(never)]
    fn parameters(&mut self, signature: &mut Signature) -> Option<()> {
        let mut is_first = true;
        while self.rest.first() != Some(&b')') {
            (std::mem::take(&mut is_first) || self.eat(b", ")).then_some(())?;
            let mut param = Param {
                at: self.at(),
                ty: self.ty()?,
                facts: ParamFacts::default(),
                name: None,
            };
            if self.eat(b" ") {
                param.facts = self.parameter_attributes()?;
            }
            if self.eat(b"%") {
                let (token, len) = match self.rest.first()? {
                    b'0'..=b'9' => (Token::LocalNumber, runs::digits(self.rest)),
                    _ => (Token::Local, runs::name(self.rest)),
                };
                param.name = Some((
                    token,
                    Span {
                        start: self.at(),
                        len: len as u32,
                    },
                ));
                self.skip(len).filter(|()| len > 0)?;
            }
            signature.push(param.ty);
            self.index.params.push(param);
        }
        Some(())
    }

    /// `declare`, with no linkage, convention or attribute that the compiler uses.
    #[inline(never)]
    fn declaration(&mut self) -> Option<()> {
        let at = self.at();
        self.expect(b"declare ")?;
        if self.eat(b"!dbg !") {
            self.rare_number()?;
            self.expect(b" ")?;
        }
        let word = self.rare_word();
        let mut signature = Signature::from_slice(&[self.result_type(word)?]);
        let (symbol, first) = (self.symbol()?, self.index.params.len());
        let listed = self
            .expect(b"(")
            .and_then(|()| self.parameters(&mut signature));
        let is_plain = !self.index.params[first..]
            .iter()
            .any(|param| param.facts.affects_calls());
        self.index.params.truncate(first);
        listed
            .filter(|()| is_plain)
            .and_then(|()| self.expect(b")"))?;
        if self.eat(b" #") {
            self.rare_number()?;
        }
        self.expect(b"\n")?;
        self.skip(runs::blank(self.rest))?;
        // A `#` or a string would be one more attribute.
        self.rest
            .first()
            .filter(|&&next| next == b'!' || next.is_ascii_lowercase())?;
        let ty = self.unit.types.function(&signature, false);
        let entry = &mut self.unit.symbols[symbol as usize];
        matches!(entry.definition, Definition::Missing).then_some(())?;
        entry.definition = Definition::Function(Function {
            ty,
            convention: Convention::Ordinary,
            body: None,
        });
        entry.at = at;
        self.unit.declared.push(symbol);
        Some(())
    }

    /// `!name = !{...}`
    fn unused_list(&mut self) -> Option<()> {
        self.skip(1)?;
        self.take(runs::name(self.rest))
            .filter(|&name| crate::meaning::named_list(name).is_none())?;
        self.expect(b" = !{")?;
        self.skip(runs::group(self.rest, b'{', b'}')?)?;
        self.skip(runs::blank(self.rest))
    }

    fn node(&mut self, strings: &mut Vec<u8>) -> Option<Node> {
        if !self.eat(b"!{") {
            self.expect(b"!")?;
            let number = self.rare_number()?;
            self.rest = self
                .source
                .get(self.index.metadata_nodes.get(number)? as usize..)?;
            self.expect(b"!{")?;
        }
        let mut items = Node::new();
        loop {
            let at = self.at();
            items.push(if self.eat(b"!\"") {
                let text = self.take(runs::until(self.rest, b'"'))?;
                self.expect(b"\"")?;
                Item::Text(Span::append(strings, &unescape(text)))
            } else if self.eat(b"!") {
                self.rare_number().map(|_| Item::Node(at))?
            } else {
                let constant = self.typed_constant()?;
                Item::of_constant(self.unit.constants[constant.index()].kind)
            });
            if !self.eat(b", ") {
                return self.eat(b"}").then_some(items);
            }
        }
    }

    fn attribute_group(&mut self) -> Option<()> {
        self.expect(b"attributes #")?;
        let number = self.rare_number()?;
        self.expect(b" = {")?;
        let at = self.at() - 1;
        self.skip(runs::group(self.rest, b'{', b'}')?)?;
        *self.index.attribute_groups.entry(number) = Some(at);
        self.eat(b"\n");
        Some(())
    }

    #[inline(always)]
    fn metadata_node(&mut self) -> Option<()> {
        self.expect(b"!")?;
        let number = self.rare_number()?;
        self.expect(b" = ")?;
        self.eat(b"distinct ");
        let at = self.at();
        let [open, close] = if self.eat(b"!{") {
            *b"{}"
        } else {
            self.expect(b"!D")?;
            self.skip(runs::name(self.rest))?;
            self.expect(b"(")?;
            *b"()"
        };
        self.skip(runs::group(self.rest, open, close)?)?;
        *self.index.metadata_nodes.entry(number) = Some(at);
        self.eat(b"\n");
        Some(())
    }

    /// Reads attributes, and the space after each, up to anything else.
    #[inline(never)]
    pub(super) fn parameter_attributes(&mut self) -> Option<ParamFacts> {
        let mut facts = ParamFacts::default();
        loop {
            let before = self.rest;
            match self.rare_word() {
                Word::Attribute => {}
                Word::InRegister => facts.in_register = true,
                Word::NoAlias => facts.no_alias = true,
                Word::ReadOnly => facts.never_written = true,
                Word::WriteOnly => facts.never_read = true,
                Word::ReadNone => (facts.never_read, facts.never_written) = (true, true),
                Word::Align => {
                    self.expect(b" ")?;
                    facts.align = self.alignment()?;
                    self.end_attribute()?;
                    continue;
                }
                _ => {
                    self.rest = before;
                    return Some(facts);
                }
            }
            self.skip_attribute()?;
        }
    }
}
