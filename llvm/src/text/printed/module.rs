//! The parts of the top level that come in numbers, as LLVM prints them.

use super::super::lexer::Token;
use super::super::{Param, TextIndex, runs};
use super::{Cursor, Word};
use rgcn_frontend::syntax::{ParamFacts, Span, Unit};

/// Notes where each `!7 = ...` from the offset `at` on is, and returns the offset of what follows them.
pub(in super::super) fn metadata_nodes(
    source: &[u8],
    at: u32,
    index: &mut TextIndex,
    unit: &mut Unit,
) -> u32 {
    let mut cursor = Cursor::new(source, at, index, unit);
    loop {
        let at = cursor.at();
        if cursor.metadata_node().is_none() {
            return at;
        }
    }
}

/// The parameter at the offset `at`, and the offset of the `,` or `)` after it.
pub(in super::super) fn parameter(
    source: &[u8],
    at: u32,
    index: &mut TextIndex,
    unit: &mut Unit,
) -> Option<(Param, u32)> {
    let mut cursor = Cursor::new(source, at, index, unit);
    let mut param = Param { ty: cursor.ty()?, facts: ParamFacts::default(), name: None, at };
    if cursor.eat(b" ") {
        param.facts = cursor.parameter_attributes()?;
        cursor.expect(b"%")?;
        let (token, len) = match cursor.rest.first()? {
            b'0'..=b'9' => (Token::LocalNumber, runs::digits(cursor.rest)),
            _ => (Token::Local, runs::name(cursor.rest)),
        };
        param.name = Some((token, Span { start: cursor.at(), len: len as u32 }));
        cursor.skip(len).filter(|()| len > 0)?;
    }
    matches!(cursor.rest.first()?, b',' | b')').then(|| (param, cursor.at()))
}

impl Cursor<'_> {
    #[inline(always)]
    fn metadata_node(&mut self) -> Option<()> {
        self.expect(b"!")?;
        let number = u32::try_from(self.number()?).ok()?;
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
        *self.index.metadata_nodes.entry(number.into()) = Some(at);
        self.eat(b"\n");
        Some(())
    }

    /// Reads attributes, each with a space after it, up to anything else.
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
                    self.expect(b" ")?;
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
